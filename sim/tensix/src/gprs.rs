//! The general-purpose registers, which the Scalar and Configuration Units share.

/// One thread's general-purpose registers.
pub(crate) type Gprs = [u32; 64];

#[inline]
pub(crate) fn half(gprs: &Gprs, index: usize) -> u16 {
    (gprs[index / 2] >> (index % 2 * 16)) as u16
}

#[inline]
pub(crate) fn set_half(gprs: &mut Gprs, index: usize, value: u16) {
    let shift = index % 2 * 16;
    gprs[index / 2] = gprs[index / 2] & !(0xFFFF << shift) | u32::from(value) << shift;
}
