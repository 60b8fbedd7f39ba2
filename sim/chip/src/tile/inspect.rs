//! A debugger's access to a tile, between two windows.

use super::Tile;
use super::io::Io;
use crate::chip::Setup;
use crate::spec::LOCAL_RAM_BASE;
use ttsim_base::{Breach, CoreKind};
use ttsim_traces::Cycle;

impl Io {
    /// Whether a core has to run through `core/probe.rs`.
    #[inline]
    pub(crate) fn is_probed(&self, core: CoreKind) -> bool {
        (self.logged | self.debug.accessed) >> core as u8 & 1 != 0
    }

    /// The word around `address`, if that is in L1 or one of the core's own RAMs.
    pub(crate) fn ram_word(&self, core: CoreKind, address: u32) -> Option<u32> {
        if let Some(word) = self.instruction_ram.word(address).filter(|_| core == CoreKind::Ncrisc) {
            return Some(word);
        }
        let (memory, offset) = match address.checked_sub(LOCAL_RAM_BASE) {
            Some(offset) => (self.local_ram(core), offset),
            None => (self.l1.peek(), address),
        };
        memory.get(offset as usize & !3..)?.first_chunk().copied().map(u32::from_le_bytes)
    }
}

impl Tile {
    pub(crate) fn write_as(
        &mut self,
        setup: &Setup,
        core: CoreKind,
        now: Cycle,
        address: u32,
        data: &[u8],
    ) -> Result<(), Breach> {
        CoreKind::ALL.into_iter().for_each(|core| self.start_afresh(setup, core, now));
        let offset = address.wrapping_sub(LOCAL_RAM_BASE) as usize;
        let Some(place) = self.io.local_ram_mut(core).get_mut(offset..offset + data.len()) else {
            return self.write(setup, now, address.into(), data);
        };
        place.copy_from_slice(data);
        Ok(())
    }

    pub(crate) fn follow_spin(&mut self, setup: &Setup, core: CoreKind, now: Cycle) {
        let (cores, mut bus) = self.split(setup);
        cores[core as usize].spin_until(&mut bus, now);
    }

    pub(crate) fn start_afresh(&mut self, setup: &Setup, core: CoreKind, now: Cycle) {
        let (cores, mut bus) = self.split(setup);
        cores[core as usize].start_afresh(&mut bus, now);
        self.note_core(core as usize);
    }
}
