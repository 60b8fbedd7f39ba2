//! The register word counters and their address modifiers. `RWCs.md`

use crate::config::{Field, ThreadField, View};
use crate::{dst::DST_ROWS, src::SRC_ROWS};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::Arch;

pub(crate) const DEST_TARGET_MATH_OFFSET: ThreadField = ThreadField::new(1, 0, 12);
const DEST_REGW_BASE: Field = Field::new(6, 0, 16);
/// `ADDR_MOD_SET_Base`
const UPPER_ADDR_MODS: ThreadField = ThreadField::new(2, 0, 1).only(Arch::Wormhole);

/// `ADDR_MOD_AB_SEC`
#[inline(always)]
const fn src_modifier(section: u8) -> ThreadField {
    ThreadField::new(12 + section, 0, 16).wormhole_word(7 + 2 * section)
}

/// `ADDR_MOD_DST_SEC`
#[inline(always)]
const fn dst_modifier(section: u8) -> ThreadField {
    ThreadField::new(28 + section, 0, 16).wormhole_word(23 + section)
}

/// `ADDR_MOD_BIAS_SEC`, which has no effect on Blackhole.
#[inline(always)]
const fn bias_modifier(section: u8) -> ThreadField {
    ThreadField::new(48 + section, 0, 5).only(Arch::Wormhole)
}

/// A row counter that wraps at `ROWS`, and the value to which a carriage return goes back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Counter<const ROWS: usize> {
    value: u16,
    carriage: u16,
}

impl<const ROWS: usize> Counter<ROWS> {
    #[inline]
    pub(crate) fn get(self) -> usize {
        self.value.into()
    }

    #[inline]
    pub(crate) fn carriage(self) -> usize {
        self.carriage.into()
    }

    /// Sets the counter and its carriage return value.
    #[inline]
    pub(crate) fn set(&mut self, value: usize) {
        self.value = (value % ROWS) as u16;
        self.carriage = self.value;
    }

    /// Adds to the counter, or with `carriage_return` adds to the carriage return value and goes there.
    #[inline]
    pub(crate) fn step(&mut self, increment: usize, carriage_return: bool) {
        if carriage_return {
            self.set(self.carriage() + increment);
        } else {
            self.value = ((self.get() + increment) % ROWS) as u16;
        }
    }
}

/// One thread's counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) struct Rwc {
    pub(crate) dst: Counter<DST_ROWS>,
    /// SrcA, then SrcB.
    pub(crate) src: [Counter<SRC_ROWS>; 2],
    pub(crate) fidelity_phase: u8,
    /// The ten-bit stack pointer of the Vector Unit's loads and stores.
    pub(crate) sp: u16,
    /// Wormhole's `ExtraAddrModBit`, which selects the upper four modifiers as its instructions cannot.
    upper_addr_mods: bool,
}

/// The counters of the three threads.
pub(crate) type Rwcs = [Rwc; 3];

impl Rwc {
    /// What an instruction adds to its Dst row: the counter, the thread's offset and the configured base.
    #[inline]
    pub(crate) fn dst_base(&self, config: View) -> usize {
        self.dst.get() + (config.own(DEST_TARGET_MATH_OFFSET) + config.get(DEST_REGW_BASE)) as usize
    }

    /// The rows of SrcA and SrcB.
    #[inline]
    pub(crate) fn src_rows(&self) -> [usize; 2] {
        [self.src[0].get(), self.src[1].get()]
    }

    /// The modifier that an instruction's `AddrMod` selects.
    #[inline(always)]
    fn section(&self, config: View, addr_mod: usize) -> u8 {
        (addr_mod % 8) as u8 | u8::from(self.upper_addr_mods || config.own(UPPER_ADDR_MODS) != 0) << 2
    }

    /// `ApplyPartialAddrMod`: what the Vector Unit's loads and stores do.
    #[inline]
    pub(crate) fn apply_partial_addr_mod(&mut self, config: View, addr_mod: usize) {
        let section = self.section(config, addr_mod);
        let bias = config.own(bias_modifier(section));
        if bias != 0 {
            self.upper_addr_mods = bias & 0x10 == 0 && self.upper_addr_mods ^ (bias & 3 != 0);
        }
        let sources = config.own(src_modifier(section)).to_le_bytes();
        for (src, counter) in self.src.iter_mut().enumerate() {
            let modifier = sources[src];
            let (increment, carriage_return, clear) = (modifier & 0x3F, modifier & 0x40 != 0, modifier & 0x80 != 0);
            if clear { counter.set(0) } else { counter.step(increment.into(), carriage_return) }
        }
        let modifier = config.own(dst_modifier(section)) as usize;
        let bit = |bit: u32| modifier >> bit & 1 != 0;
        let (increment, carriage_return, clear, to_carriage) = (modifier & 0x3FF, bit(10), bit(11), bit(12));
        if clear {
            self.dst.set(0);
        } else if to_carriage {
            self.dst.set(self.dst.get() + increment);
        } else {
            self.dst.step(increment, carriage_return);
        }
    }

    /// `ApplyAddrMod`, which also moves the fidelity phase.
    #[inline]
    pub(crate) fn apply_addr_mod(&mut self, config: View, addr_mod: usize) {
        let modifier = config.own(dst_modifier(self.section(config, addr_mod)));
        self.apply_partial_addr_mod(config, addr_mod);
        let (increment, clear) = ((modifier >> 13) as u8 & 3, modifier >> 15 != 0);
        self.fidelity_phase = if clear { 0 } else { (self.fidelity_phase + increment) & 3 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn a_carriage_return_steps_from_the_start_of_the_line() {
        let (mut config, mut rwc) = (Config::new(Arch::Blackhole), Rwc::default());
        config.write_own(0, 12, 8 | 40 << 8);
        config.write_own(0, 28, 8 | 1 << 13);
        config.write_own(0, 12 + 5, 0x40 | 16 | 0x80 << 8);
        config.write_own(0, 28 + 5, 0x1000 | 0x3FF);
        rwc.apply_addr_mod(config.view(0), 0);
        rwc.apply_partial_addr_mod(config.view(0), 0);
        assert_eq!((rwc.src[0].get(), rwc.src[1].get(), rwc.dst.get(), rwc.fidelity_phase), (16, 16, 16, 1));
        rwc.apply_addr_mod(config.view(0), 5);
        assert_eq!((rwc.src[0].get(), rwc.src[1].get(), rwc.dst.get(), rwc.dst.carriage()), (16, 0, 15, 15));
    }

    #[test]
    fn wormhole_reaches_its_upper_modifiers_through_the_bias_bit_or_the_base() {
        let (mut config, mut rwc) = (Config::new(Arch::Wormhole), Rwc::default());
        // Modifier 1 adds 1 to SrcA and toggles the bit; modifier 5 adds 8 and clears it.
        for (word, value) in [(9, 1), (49, 1), (17, 8), (53, 0x10)] {
            config.write_own(0, word, value);
        }
        let mut step = |config: &Config| {
            rwc.apply_addr_mod(config.view(0), 1);
            rwc.src[0].get()
        };
        assert_eq!([(); 4].map(|()| step(&config)), [1, 9, 10, 18]);
        config.write_own(0, 2, 1);
        assert_eq!([(); 2].map(|()| step(&config)), [26, 34]);
    }
}
