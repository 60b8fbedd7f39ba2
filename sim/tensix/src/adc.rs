//! The address counters of the unpackers and packers. `ADCs.md`

use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::Arch;

/// A dimension of a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Axis {
    X,
    Y,
    Z,
    W,
}

impl Axis {
    /// In the order that instructions number them.
    pub(crate) const ALL: [Self; 4] = [Self::X, Self::Y, Self::Z, Self::W];

    /// The bits that a counter keeps on Blackhole. Counters only add, so Wormhole's are cut when they are read.
    #[inline]
    fn mask(self) -> u32 {
        const WIDTHS: [u32; 4] = [18, 13, 13, 13];
        (1 << WIDTHS[self as usize]) - 1
    }
}

/// Four counters, each with the value that a carriage return goes back to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Channel {
    counters: [u32; 4],
    returns: [u32; 4],
}

impl Channel {
    #[inline]
    pub(crate) fn get(&self, axis: Axis) -> u32 {
        self.counters[axis as usize]
    }

    /// The counter as the chip's address generators see it: Wormhole's Z and W have eight bits.
    #[inline]
    pub(crate) fn get_on(&self, arch: Arch, axis: Axis) -> u32 {
        self.get(axis) & if matches!(axis, Axis::Z | Axis::W) { arch.pick(u32::MAX, 0xFF) } else { u32::MAX }
    }

    pub(crate) fn carriage(&self, axis: Axis) -> u32 {
        self.returns[axis as usize]
    }

    /// Sets the counter and its carriage-return value.
    #[inline]
    pub(crate) fn set(&mut self, axis: Axis, value: u32) {
        self.counters[axis as usize] = value & axis.mask();
        self.returns[axis as usize] = value & axis.mask();
    }

    /// Sets either the counter or its carriage-return value.
    pub(crate) fn set_one(&mut self, axis: Axis, is_return: bool, value: u32) {
        (if is_return { &mut self.returns } else { &mut self.counters })[axis as usize] = value & axis.mask();
    }

    /// Adds to the counter alone.
    #[inline]
    pub(crate) fn increment(&mut self, axis: Axis, amount: u32) {
        self.counters[axis as usize] = self.get(axis).wrapping_add(amount) & axis.mask();
    }

    /// Adds to the carriage-return value, and moves the counter there.
    #[inline]
    pub(crate) fn carriage_return(&mut self, axis: Axis, amount: u32) {
        self.set(axis, self.returns[axis as usize].wrapping_add(amount));
    }
}

/// One unit's two channels: 0 forms input addresses; 1 forms output addresses, and its X ends the input.
pub(crate) type Adc = [Channel; 2];

/// The index of the packers' counters; 0 and 1 are the unpackers'. Instructions select with the bit `1 << index`.
pub(crate) const PACKERS: usize = 2;

/// Every counter, by thread and then by unit.
#[derive(Clone, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Adcs([[Adc; 3]; 3]);

impl Adcs {
    #[inline]
    pub(crate) fn of(&self, thread: usize, unit: usize) -> &Adc {
        &self.0[thread][unit]
    }

    #[inline]
    pub(crate) fn of_mut(&mut self, thread: usize, unit: usize) -> &mut Adc {
        &mut self.0[thread][unit]
    }
}
