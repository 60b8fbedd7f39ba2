//! A packer's output buffers, which gather bits into whole units of L1. `Packers/OutputAddressGenerator.md`

use borsh::{BorshDeserialize, BorshSerialize};

/// A packer writes L1 in aligned units of this size.
pub(super) const UNIT_BYTES: u32 = 16;

/// A part of a tile in L1, in order of address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) enum Section {
    RowStarts,
    Exponents,
    Data,
}

/// One section's bytes that are not yet in L1.
#[derive(Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Stream {
    /// Those on their way, oldest first, then those still in the buffer.
    pub(super) bytes: Vec<u8>,
    /// How many are on their way.
    sent: usize,
    /// Bits of the last byte that are not yet used.
    spare_bits: u32,
    /// Where the buffer's first byte will go.
    pub(super) address: u32,
}

impl Stream {
    #[inline]
    pub(super) fn ends_on_a_byte(&self) -> bool {
        self.spare_bits == 0
    }

    /// Appends a value of 2, 4, 8, 16 or 32 bits.
    pub(super) fn push(&mut self, value: u32, bits: u32) {
        match self.bytes.last_mut() {
            Some(last) if bits <= self.spare_bits => {
                *last |= (value << (8 - self.spare_bits)) as u8;
                self.spare_bits -= bits;
            }
            _ => {
                self.bytes.extend_from_slice(&value.to_le_bytes()[..bits.div_ceil(8) as usize]);
                self.spare_bits = bits.wrapping_neg() % 8;
            }
        }
    }

    /// Fills the last unit with zeros.
    #[inline]
    pub(super) fn pad(&mut self) {
        self.bytes.resize(self.bytes.len().next_multiple_of(UNIT_BYTES as usize), 0);
        self.spare_bits = 0;
    }

    /// Sends every whole unit on its way, and returns their address and size.
    #[inline]
    pub(super) fn send(&mut self) -> Option<(u32, u32)> {
        let whole = (self.bytes.len() - self.sent) as u32 - u32::from(!self.ends_on_a_byte());
        let (address, bytes) = (self.address, whole - whole % UNIT_BYTES);
        self.sent += bytes as usize;
        self.address = address.saturating_add(bytes);
        (bytes != 0).then_some((address, bytes))
    }

    /// Forgets the oldest `bytes` bytes, which have arrived.
    #[inline]
    pub(super) fn retire(&mut self, bytes: usize) {
        self.bytes.drain(..bytes);
        self.sent -= bytes;
    }
}
