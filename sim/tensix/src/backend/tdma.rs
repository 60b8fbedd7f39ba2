//! The TDMA-RISC registers, and the units' own accesses to the tile's registers. `TDMA-RISC.md`

use super::{Backend, reset};
use crate::{Blocked, TileBus};
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use std::task::Poll;
use ttsim_base::{Breach, EventLog, Site};
use ttsim_traces::Cycle;

pub(crate) const TDMA_REGISTERS: Range<u32> = 0xFFB1_1000..0xFFB1_2000;

const LAST_PARAMETER: u32 = 0x0C;
const COMMAND: u32 = 0x10;
const STATUS: u32 = 0x14;
const CLOCK_GATE_ENABLE: u32 = 0x24;
const CLOCK_GATE_HYSTERESIS: u32 = 0x28;
const MOVER_BASE: u32 = 0x2C;
/// The packers have their registers up to here. Those of packers that the chip lacks read as zero.
const END_OF_PACKERS: u32 = 0x400;

/// Clock gating is not modelled, but these registers' high bits configure the unpackers' and packers' register writes.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Registers {
    clock_gate_enable: u32,
    clock_gate_hysteresis: u32,
}

fn unmapped(address: u32) -> Blocked {
    Breach::rule(format!("TDMA-RISC has no register at {address:#x}")).into()
}

impl Backend {
    pub(crate) fn load_tdma(&mut self, site: Site, address: u32) -> Result<u32, Blocked> {
        let offset = address - TDMA_REGISTERS.start;
        match self.packers.read_register(offset, self.unpackers.register_sums()) {
            Some(Poll::Ready(value)) => return Ok(value),
            Some(Poll::Pending) => return Err(Blocked::Retry),
            None => {}
        }
        Ok(match offset {
            STATUS => self.mover.status(),
            CLOCK_GATE_ENABLE => self.tdma.clock_gate_enable,
            CLOCK_GATE_HYSTERESIS => self.tdma.clock_gate_hysteresis,
            MOVER_BASE => self.mover.base(site.core),
            ..END_OF_PACKERS => 0,
            _ => return Err(unmapped(address)),
        })
    }

    pub(crate) fn store_tdma(
        &mut self,
        now: Cycle,
        site: Site,
        address: u32,
        value: u32,
        events: &mut EventLog,
    ) -> Result<(), Blocked> {
        let offset = address - TDMA_REGISTERS.start;
        if self.soft_reset & reset::TDMA != 0 || self.packers.write_register(offset, value) {
            return Ok(());
        }
        match offset {
            _ if offset <= LAST_PARAMETER => self.mover.parameters[offset as usize / 4] = value,
            COMMAND if !self.mover.enqueue(now, site, value, events) => return Err(Blocked::Retry),
            CLOCK_GATE_ENABLE => {
                self.tdma.clock_gate_enable = value & 0xFFFF_FF7F;
                self.unpackers.set_register_bases(value);
            }
            CLOCK_GATE_HYSTERESIS => {
                self.tdma.clock_gate_hysteresis = value & 0x01FF_007F;
                self.packers.set_scaler(3, value >> 16);
            }
            MOVER_BASE => self.mover.set_base(site.core, value),
            ..END_OF_PACKERS => {}
            _ => return Err(unmapped(address)),
        }
        Ok(())
    }

    pub(super) fn load_register(&mut self, site: Site, address: u32, bus: &mut impl TileBus) -> Result<u32, Breach> {
        match TDMA_REGISTERS.contains(&address) {
            true => self.load_tdma(site, address).map_err(cannot_wait),
            false => bus.load_register(site, address),
        }
        .map_err(|breach| breach.at(site))
    }

    pub(super) fn store_register(
        &mut self,
        now: Cycle,
        site: Site,
        address: u32,
        value: u32,
        bus: &mut impl TileBus,
    ) -> Result<(), Breach> {
        self.streams_changed(now);
        match TDMA_REGISTERS.contains(&address) {
            true => self.store_tdma(now, site, address, value, bus.memory().1).map_err(cannot_wait),
            false => bus.store_register(site, address, value),
        }
        .map_err(|breach| breach.at(site))
    }
}

fn cannot_wait(blocked: Blocked) -> Breach {
    match blocked {
        Blocked::Retry => Breach::not_modelled("a Tensix instruction that has to wait for a TDMA-RISC queue"),
        Blocked::Breach(breach) => breach,
    }
}
