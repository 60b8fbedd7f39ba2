//! The tile control registers that reach into the coprocessor: the debug bus, reads of Dst, pushes of instructions and
//! the performance counters. `DebugDaisychain.md`, `BabyRISCV/PushTensixInstruction.md`

use super::{Port, Signals};
use ttsim_base::{Breach, Client, CoreKind, Origin, Site};
use ttsim_tensix::Coprocessor;

// Offsets, from the vendor's `tensix.h`.
const L1_FIRST_ROW: u32 = 0x48;
const L1_WRITE: u32 = 0x50;
const BUS_CONTROL: u32 = 0x54;
const BUS_DATA: u32 = 0x5C;
const ARRAY_ENABLE: u32 = 0x60;
const ARRAY_COMMAND: u32 = 0x64;
const ARRAY_DATA: u32 = 0x6C;
const PUSH_CONTROL: u32 = 0xA0;
const PUSH_WORD: u32 = 0xA4;
const PUSH_STATUS: u32 = 0xA8;

const BUS_ENABLED: u32 = 1 << 29;
const SELF_TEST: u32 = 255;
/// The part of the bus for the cores, and each core's group A in it. Its group B is the next.
const CORES_DAISY: u32 = 7;
const TENSIX_GROUPS: [u32; CoreKind::ALL.len()] = [10, 12, 14, 16, 24];
/// The same in an Ethernet tile. That of Blackhole's second core is from tt-exalens.
const ETHERNET_GROUPS: [u32; CoreKind::ETHERNET.len()] = [18, 20];
const DST_ARRAY: u32 = 2;
const WRITE_TRIGGER: u32 = 1 << 12;

/// Whether the tile control register at `offset` is one of these.
pub(crate) fn has(offset: u32) -> bool {
    matches!(offset, L1_FIRST_ROW..=BUS_CONTROL | BUS_DATA..=ARRAY_COMMAND | ARRAY_DATA | PUSH_CONTROL..=PUSH_STATUS)
        || Coprocessor::is_perf_register(offset)
}

fn out_of_reach() -> Breach {
    Breach::not_modelled(
        "access to the coprocessor through debug registers, from an Ethernet tile or from the coprocessor itself,",
    )
}

impl Port<'_> {
    /// The 128 bits on the bus.
    fn signals(&self) -> Result<u128, Breach> {
        let control = self.io.control.get(BUS_CONTROL);
        let (daisy, selector) = (control >> 16 & 0xFF, control & 0xFFFF);
        if control & BUS_ENABLED == 0 {
            return Ok(0);
        }
        if selector == SELF_TEST {
            return Ok(0xA5A5_A5A5_5A5A_5A5A_A5A5_A5A5 << 32 | u128::from(daisy));
        }
        let groups: &[u32] = match self.io.ethernet {
            Some(_) => &ETHERNET_GROUPS[..self.spec.ethernet_local_ram_bytes.len()],
            None => &TENSIX_GROUPS,
        };
        let core = groups.iter().position(|&group| (CORES_DAISY, group) == (daisy, selector & !1));
        match core.map(|core| u128::from(self.io.pcs[core])) {
            // Group A has 31 bits of the `pc` that retires next, and 30 of the one to fetch. Group B has 30 of one too.
            Some(pc) if selector & 1 == 0 => Ok(pc & 0x7FFF_FFFF | (pc & 0x3FFF_FFFF) << 64),
            Some(pc) => Ok((pc & 0x3FFF_FFFF) << 32),
            None => (self.tensix.as_ref().ok_or_else(out_of_reach)?.debug_signals(daisy, selector)).ok_or_else(|| {
                Breach::not_modelled(format!("signal group {selector} of the debug bus's daisy chain {daisy}"))
            }),
        }
    }

    pub(crate) fn load_debug(&mut self, site: Site, offset: u32) -> Result<u32, Breach> {
        let (control, tensix) = (&self.io.control, self.tensix.as_deref_mut().ok_or_else(out_of_reach));
        Ok(match offset {
            BUS_DATA => (self.signals()? >> (32 * (self.io.control.get(BUS_CONTROL) >> 25 & 3))) as u32,
            ARRAY_DATA if control.get(ARRAY_ENABLE) & 1 == 0 => 0,
            // The fields are those of `ckernel_debug.h`, which reads SrcA by moving it to Dst.
            ARRAY_DATA => match control.get(ARRAY_COMMAND) as usize {
                command if command >> 16 & 7 == DST_ARRAY as usize => {
                    tensix?.debug_dst_word(command & 0xFFF, command >> 12 & 15)
                }
                _ => return Err(Breach::not_modelled("a debug read of a register array other than Dst")),
            },
            PUSH_STATUS => tensix?.instruction_buffer_status(),
            _ if Coprocessor::is_perf_register(offset) => {
                tensix?.load_perf_register(self.now, site, offset, &mut self.io.events)
            }
            _ => control.get(offset),
        })
    }

    pub(crate) fn store_debug(&mut self, site: Site, offset: u32, value: u32) -> Result<Signals, Breach> {
        if Coprocessor::is_perf_register(offset) {
            self.tensix.as_mut().ok_or_else(out_of_reach)?.store_perf_register(self.now, offset, value);
            return Ok(Signals::empty());
        }
        let value = if offset == PUSH_CONTROL { value & 0xFF } else { value };
        let risen = value & !self.io.control.get(offset);
        self.io.control.set(offset, value);
        match offset {
            L1_WRITE if risen & WRITE_TRIGGER != 0 => self.write_signals(site, value & 15)?,
            L1_FIRST_ROW => self.io.debug_row = value,
            PUSH_CONTROL => {
                let tensix = self.tensix.as_mut().ok_or_else(out_of_reach)?;
                tensix.set_debug_control(value);
                for thread in (0..3).filter(|thread| (value & risen >> 4) >> thread & 1 != 0) {
                    if !tensix.debug_push(self.now, site, thread, self.io.control.get(PUSH_WORD)) {
                        let what = "the debug bus pushed an instruction to a full FIFO, so the instruction is lost";
                        self.io.events.undefined(site, "BabyRISCV/PushTensixInstruction.md", what);
                    }
                }
                return Ok(Signals::TENSIX);
            }
            _ => {}
        }
        Ok(Signals::empty())
    }

    /// Writes the bus to L1: in mode 0 always to the same row, and in mode 1 to one row after another.
    fn write_signals(&mut self, site: Site, mode: u32) -> Result<(), Breach> {
        if mode > 1 {
            return Err(Breach::not_modelled(format!("mode {mode} of the debug bus's writes to L1")));
        }
        let (signals, row) = (self.signals()?, self.io.debug_row & 0xFFFF);
        self.io.debug_row = row + mode;
        self.io.l1.write(
            &mut self.io.events,
            Origin { client: Client::Core(site.core), site },
            16 * row,
            &signals.to_le_bytes(),
        )
    }
}
