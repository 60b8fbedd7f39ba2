//! A debugger's access to a tile, between two windows.

use super::Tile;
use super::io::Io;
use crate::chip::Setup;
use crate::core::InstructionRam;
use crate::spec::LOCAL_RAM_BASE;
use ttsim_base::{Breach, CoreKind};
use ttsim_traces::Cycle;

impl Io {
    /// Whether a core has to run through `core/probe.rs`.
    #[inline]
    pub(crate) fn is_probed(&self, core: CoreKind) -> bool {
        (self.logged | self.debug.accessed) >> core as u8 & 1 != 0
    }

    /// The memory in which a core finds `address`, if that is L1 or one of its own RAMs, with its first address.
    pub(crate) fn memory_at(&self, core: CoreKind, address: u32) -> (u32, &[u8]) {
        if core == CoreKind::Ncrisc && InstructionRam::ADDRESSES.contains(&address) {
            (InstructionRam::ADDRESSES.start, self.instruction_ram.bytes())
        } else if address >= LOCAL_RAM_BASE {
            (LOCAL_RAM_BASE, self.local_ram(core))
        } else {
            (0, self.l1.peek())
        }
    }

    /// The word around `address` in that memory.
    pub(crate) fn ram_word(&self, core: CoreKind, address: u32) -> Option<u32> {
        let (base, memory) = self.memory_at(core, address);
        let offset = address - base;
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
