//! A debugger's access to one of a tile's cores, between two windows.

use super::Tile;
use crate::core::{DecodeCache, Registers};
use crate::setup::Setup;
use crate::spec::LOCAL_RAM_BASE;
use ttsim_base::{Breach, CoreKind};
use ttsim_traces::Cycle;

impl Tile {
    /// Writes a core's own RAM, L1 or registers. The caches of all cores forget what they held.
    pub fn write_as(
        &mut self,
        setup: &Setup,
        code: &mut DecodeCache,
        core: CoreKind,
        now: Cycle,
        address: u32,
        data: &[u8],
    ) -> Result<(), Breach> {
        (0..self.cores.len()).for_each(|index| self.start_afresh(setup, code, index, now));
        let offset = address.wrapping_sub(LOCAL_RAM_BASE) as usize;
        let Some(place) = self.io.local_ram_mut(core).get_mut(offset..offset + data.len()) else {
            return self.write(setup, now, address.into(), data);
        };
        place.copy_from_slice(data);
        Ok(())
    }

    /// Sets a core's registers.
    pub fn set_registers(
        &mut self,
        setup: &Setup,
        code: &mut DecodeCache,
        core: CoreKind,
        now: Cycle,
        registers: &Registers,
    ) {
        self.start_afresh(setup, code, core.index(), now);
        self.cores[core.index()].set_registers(registers);
    }

    /// Brings a parked core up to cycle `now`.
    pub fn follow_spin(&mut self, setup: &Setup, code: &mut DecodeCache, core: CoreKind, now: Cycle) {
        let (cores, _, mut bus) = self.split(setup);
        cores[core.index()].spin_until(&mut bus, code, now);
    }

    fn start_afresh(&mut self, setup: &Setup, code: &mut DecodeCache, index: usize, now: Cycle) {
        let (cores, _, mut bus) = self.split(setup);
        cores[index].start_afresh(&mut bus, code, now);
        self.update_core(index);
    }
}
