//! The strides of a packer's address generators.

use super::fields::{INPUT, INPUT_X_STRIDE, Strides};

use crate::adc::{Axis, Channel};
use crate::config::View;
use ttsim_isa::Arch;

/// A base and a stride for each axis, in bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Generator {
    pub(super) arch: Arch,
    pub(super) base: u32,
    pub(super) strides: [u32; 4],
}

impl Generator {
    #[inline]
    pub(super) fn new(config: View, fields: &Strides, x_stride: u32) -> Self {
        let strides = [x_stride, config.get(fields.y), config.get(fields.z), config.get(fields.w)];
        Self { arch: config.arch, base: config.get(fields.base), strides }
    }

    #[inline]
    pub(super) fn input(config: View) -> Self {
        Self::new(config, &INPUT, config.get(INPUT_X_STRIDE))
    }

    #[inline]
    pub(super) fn address(&self, channel: &Channel) -> u32 {
        let term = |axis| channel.get_on(self.arch, axis) * self.strides[axis as usize];
        self.base + term(Axis::X) + term(Axis::Y) + term(Axis::Z) + term(Axis::W)
    }
}
