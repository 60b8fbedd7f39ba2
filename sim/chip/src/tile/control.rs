//! Tile control, debug and status registers. `TileControlDebugStatus.md`, `SoftReset.md`

use super::Signals;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, CoreKind};
use ttsim_traces::Cycle;

// Offsets, from `tensix.h` of TT-Metalium.
pub(super) const CREG_READ: u32 = 0x58;
pub(super) const FEATURE_DISABLE: u32 = 0x68;
pub(super) const CREG_DATA: u32 = 0x78;
const PC_BUF_OVERRIDE: u32 = 0x90;
pub(super) const SOFT_RESET: u32 = 0x1B0;
const WALL_CLOCK_LOW: u32 = 0x1F0;
const WALL_CLOCK_HIGH: u32 = 0x1F4;
const WALL_CLOCK_LATCHED: u32 = 0x1F8;
const DISABLE_RESET: u32 = 0x224;
const TRISC_RESET_PC: u32 = 0x228;
const TRISC_RESET_PC_OVERRIDE: u32 = 0x234;
const NCRISC_RESET_PC: u32 = 0x238;
const NCRISC_RESET_PC_OVERRIDE: u32 = 0x23C;
/// Clock gating, which changes nothing but power.
const CLOCK_GATING: [u32; 6] = [0x70, 0x74, 0x7C, 0x240, 0x244, 0x248];
const WORDS: usize = 0x24C / 4;

/// A core's bit in `SOFT_RESET_0`.
pub(super) fn reset_bit(core: CoreKind) -> u32 {
    1 << [11, 12, 13, 14, 18][core as usize]
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct ControlRegisters([u32; WORDS]);

impl ControlRegisters {
    /// As a board's firmware leaves them: the cores in reset, and all else running.
    pub(super) fn new() -> Self {
        let mut registers = Self([0; WORDS]);
        registers.set(SOFT_RESET, CoreKind::ALL.into_iter().map(reset_bit).sum());
        registers
    }

    pub(super) fn get(&self, offset: u32) -> u32 {
        self.0[offset as usize / 4]
    }

    pub(super) fn set(&mut self, offset: u32, value: u32) {
        self.0[offset as usize / 4] = value;
    }

    /// Whether the register holds what was last written to it.
    fn holds(offset: u32) -> bool {
        matches!(
            offset,
            CREG_READ | FEATURE_DISABLE | PC_BUF_OVERRIDE | SOFT_RESET | DISABLE_RESET..=NCRISC_RESET_PC_OVERRIDE
        ) || CLOCK_GATING.contains(&offset)
    }

    pub(super) fn peek(&self, offset: u32) -> Option<u32> {
        (Self::holds(offset) || offset == CREG_DATA).then(|| self.get(offset))
    }

    pub(super) fn load(&mut self, now: Cycle, offset: u32) -> Result<u32, Breach> {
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
    pub(super) fn store(&mut self, now: Cycle, offset: u32, value: u32) -> Result<Signals, Breach> {
        match offset {
            WALL_CLOCK_LOW | WALL_CLOCK_HIGH | WALL_CLOCK_LATCHED => self.load(now, offset).map(drop)?,
            _ if Self::holds(offset) => self.set(offset, value),
            _ => return Err(unknown(offset)),
        }
        Ok(Signals::CONTROL
            | match offset {
                SOFT_RESET => Signals::RESET,
                CREG_READ | FEATURE_DISABLE => Signals::TENSIX_DEBUG,
                _ => Signals::empty(),
            })
    }

    pub(super) fn pc_buf_override(&self, thread: usize) -> u32 {
        self.get(PC_BUF_OVERRIDE) >> (10 * thread)
    }

    pub(super) fn reset_keeps_local_ram(&self, core: CoreKind) -> bool {
        self.get(DISABLE_RESET) >> [6, 0, 2, 4, 8][core as usize] & 1 != 0
    }

    /// Where a Tensix tile's core starts.
    pub(super) fn reset_pc(&self, core: CoreKind) -> u32 {
        let (overridden, register) = match core.thread() {
            Some(thread) => (self.get(TRISC_RESET_PC_OVERRIDE) >> thread, TRISC_RESET_PC + 4 * thread as u32),
            None if core == CoreKind::Ncrisc => (self.get(NCRISC_RESET_PC_OVERRIDE), NCRISC_RESET_PC),
            None => return 0,
        };
        if overridden & 1 != 0 { self.get(register) } else { [0, 0x6000, 0xA000, 0xE000, 0x1_2000][core as usize] }
    }
}

fn unknown(offset: u32) -> Breach {
    Breach::not_modelled(format!("the tile control register at offset {offset:#x}"))
}
