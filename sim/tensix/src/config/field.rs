//! Where a field of the configuration is on each chip.

use ttsim_isa::Arch;

/// Where a field is on one chip.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) word: u8,
    /// The lowest bit.
    pub(crate) shift: u8,
    /// Zero if the chip lacks the field, which then reads as zero.
    pub(crate) width: u8,
}

impl Place {
    /// The field's value in its word.
    #[inline(always)]
    pub(crate) const fn of(self, word: u32) -> u32 {
        word >> self.shift & ((1_u64 << self.width) - 1) as u32
    }

    #[cfg(test)]
    pub(super) const fn inserted(self, word: u32, value: u32) -> u32 {
        word ^ Self { shift: 0, ..self }.of(self.of(word) ^ value) << self.shift
    }
}

/// A field's place on each chip, in a shared bank or in a thread's `OWN` words.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Places<const OWN: bool> {
    blackhole: Place,
    wormhole: Place,
}

/// A field of a shared bank.
pub(crate) type Field = Places<false>;
/// A field of a thread's own configuration.
pub(crate) type ThreadField = Places<true>;

impl<const OWN: bool> Places<OWN> {
    /// A field with one word, lowest bit and width on both chips.
    #[inline(always)]
    pub(crate) const fn new(word: u8, shift: u8, width: u8) -> Self {
        let place = Place { word, shift, width };
        Self { blackhole: place, wormhole: place }
    }

    /// Wormhole has it somewhere else.
    #[inline(always)]
    pub(crate) const fn on_wormhole(self, word: u8, shift: u8, width: u8) -> Self {
        Self { wormhole: Place { word, shift, width }, ..self }
    }

    /// Wormhole has it in the same bits of another word.
    #[inline(always)]
    pub(crate) const fn wormhole_word(self, word: u8) -> Self {
        self.on_wormhole(word, self.wormhole.shift, self.wormhole.width)
    }

    /// The other chip lacks it.
    #[inline(always)]
    pub(crate) const fn only(self, arch: Arch) -> Self {
        let (present, absent) = (self.place(arch), Place { width: 0, ..self.place(arch) });
        Self { blackhole: arch.pick(present, absent), wormhole: arch.pick(absent, present) }
    }

    /// Each part is picked by itself, so that whatever a constant's two places share costs nothing.
    #[inline(always)]
    pub(crate) const fn place(self, arch: Arch) -> Place {
        let Self { blackhole, wormhole } = self;
        Place {
            word: arch.pick(blackhole.word, wormhole.word),
            shift: arch.pick(blackhole.shift, wormhole.shift),
            width: arch.pick(blackhole.width, wormhole.width),
        }
    }
}
