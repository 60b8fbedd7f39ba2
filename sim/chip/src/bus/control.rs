//! Tile control, debug and status registers. `TileControlDebugStatus.md`, `SoftReset.md`

use super::Signals;
use super::variant::Variant;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, CoreKind};
use ttsim_isa::Arch;
use ttsim_tensix::Coprocessor;
use ttsim_traces::Cycle;

// Offsets, from the vendor's `tensix.h`.
pub(crate) const CREG_READ: u32 = 0x58;
pub(crate) const FEATURE_DISABLE: u32 = 0x68;
pub(crate) const CREG_DATA: u32 = 0x78;
const PC_BUF_OVERRIDE: u32 = 0x90;
pub(crate) const SOFT_RESET: u32 = 0x1B0;
const WALL_CLOCK_LOW: u32 = 0x1F0;
/// The address of that register.
pub(crate) const WALL_CLOCK: u32 = 0xFFB1_2000 + WALL_CLOCK_LOW;
const WALL_CLOCK_HIGH: u32 = 0x1F4;
const WALL_CLOCK_LATCHED: u32 = 0x1F8;
const DISABLE_RESET: u32 = 0x224;
/// Six words: each TRISC's address, a bit for each that enables it, and the same for NCRISC.
const RESET_PCS: u32 = 0x228;
/// Where those words are in the coprocessor's configuration, if the tile has no registers for them.
const RESET_PCS_IN_CONFIGURATION: usize = 158;
/// Clock gating, which changes nothing but power. More of it follows the reset addresses.
const CLOCK_GATING: [u32; 3] = [0x70, 0x74, 0x7C];
const END: u32 = 0x24C;
const WORDS: usize = END as usize / 4;

/// A core's bit in `SOFT_RESET_0`, which goes by its index in an Ethernet tile too.
pub(crate) fn reset_bit(core: CoreKind) -> u32 {
    1 << [11, 12, 13, 14, 18][core.index()]
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct ControlRegisters {
    arch: Arch,
    words: [u32; WORDS],
}

impl ControlRegisters {
    /// As a board's firmware leaves them: the cores in reset, and all else running.
    pub(crate) fn new(arch: Arch) -> Self {
        let mut registers = Self { arch, words: [0; WORDS] };
        registers.set(SOFT_RESET, CoreKind::ALL.into_iter().map(reset_bit).sum());
        registers
    }

    pub(crate) fn get(&self, offset: u32) -> u32 {
        self.words[offset as usize / 4]
    }

    pub(crate) fn set(&mut self, offset: u32, value: u32) {
        self.words[offset as usize / 4] = value;
    }

    /// Whether the register holds what was last written to it.
    fn holds(&self, offset: u32) -> bool {
        match offset {
            CREG_READ | FEATURE_DISABLE | PC_BUF_OVERRIDE | SOFT_RESET => true,
            DISABLE_RESET..END => Variant::of(self.arch).reset_registers,
            _ => CLOCK_GATING.contains(&offset),
        }
    }

    pub(crate) fn peek(&self, offset: u32) -> Option<u32> {
        (self.holds(offset) || offset == CREG_DATA).then(|| self.get(offset))
    }

    pub(crate) fn load(&mut self, now: Cycle, offset: u32) -> Result<u32, Breach> {
        Ok(match offset {
            WALL_CLOCK_LOW => {
                self.set(WALL_CLOCK_LATCHED, (now.0 >> 32) as u32);
                now.0 as u32
            }
            WALL_CLOCK_HIGH => (now.0 >> 32) as u32,
            WALL_CLOCK_LATCHED => self.get(offset),
            _ => self.peek(offset).ok_or_else(|| unknown(offset))?,
        })
    }

    /// Returns what the rest of the tile has to act on.
    pub(crate) fn store(&mut self, now: Cycle, offset: u32, value: u32) -> Result<Signals, Breach> {
        match offset {
            WALL_CLOCK_LOW | WALL_CLOCK_HIGH | WALL_CLOCK_LATCHED => self.load(now, offset).map(drop)?,
            _ if self.holds(offset) => self.set(offset, value),
            _ => return Err(unknown(offset)),
        }
        Ok(Signals::CONTROL
            | match offset {
                SOFT_RESET => Signals::RESET,
                CREG_READ | FEATURE_DISABLE => Signals::TENSIX_DEBUG,
                _ => Signals::empty(),
            })
    }

    pub(crate) fn pc_buf_override(&self, thread: usize) -> u32 {
        self.get(PC_BUF_OVERRIDE) >> (10 * thread)
    }

    pub(crate) fn reset_keeps_local_ram(&self, core: CoreKind) -> bool {
        !Variant::of(self.arch).clears_local_ram || self.get(DISABLE_RESET) >> [6, 0, 2, 4, 8][core.index()] & 1 != 0
    }

    /// Where a Tensix tile's core starts.
    pub(crate) fn reset_pc(&self, core: CoreKind, tensix: &Coprocessor) -> u32 {
        let word = |index: usize| match Variant::of(self.arch).reset_registers {
            true => self.get(RESET_PCS + 4 * index as u32),
            false => tensix.config_word(0, RESET_PCS_IN_CONFIGURATION + index),
        };
        let (overridden, pc) = match core.thread() {
            Some(thread) => (word(3) >> thread, word(thread)),
            None if core == CoreKind::Ncrisc => (word(5), word(4)),
            None => return 0,
        };
        if overridden & 1 != 0 { pc } else { [0, 0x6000, 0xA000, 0xE000, 0x1_2000][core.index()] }
    }
}

fn unknown(offset: u32) -> Breach {
    Breach::not_modelled(format!("the tile control register at offset {offset:#x}"))
}
