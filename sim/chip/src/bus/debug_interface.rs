//! The registers through which an agent pauses and inspects a core. `WormholeB0/TensixTile/BabyRISCV/DebugInterface.md`
//!
//! This is the agent's side. The core's is in `core/probe.rs`.

use super::Signals;
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::RangeInclusive;
use ttsim_base::CoreKind;

/// `RISC_DBG_CNTL_0`, by its address.
pub const DEBUG_CONTROL: u32 = 0xFFB1_2080;
const WRITE_DATA: u32 = DEBUG_CONTROL + 4;
const ECHO: u32 = DEBUG_CONTROL + 8;
const READ_DATA: u32 = DEBUG_CONTROL + 12;

const TRIGGER: u32 = 1 << 31;
const READ_VALID: u32 = 1 << 30;
const IS_WRITE: u32 = 1 << 16;
const REGISTER_NUMBER: u32 = 0x7FF;

// The numbers of the `DR` registers.
const STATUS: usize = 0;
const COMMAND: usize = 1;
const INDEX: usize = 2;
const DATA: usize = 3;
const RESULT: usize = 4;
const MODES: usize = 5;
const FIRST_ADDRESS: usize = 10;
const COMPARATORS: usize = 8;

// The bits of `DR(0)`.
const PAUSED: u32 = 1;
const AT_BREAKPOINT: u32 = 1 << 1;
const AT_WATCHPOINT: u32 = 1 << 2;
const AT_EBREAK: u32 = 1 << 3;
const FIRST_HIT: u32 = 1 << 8;

bitflags::bitflags! {
    /// The bits of `DR(1)`.
    #[derive(Clone, Copy)]
    pub(crate) struct Actions: u32 {
        const PAUSE = 1 << 0;
        const STEP = 1 << 1;
        const RESUME = 1 << 2;
        const READ_REGISTER = 1 << 3;
        const WRITE_REGISTER = 1 << 4;
        const READ_MEMORY = 1 << 5;
        const WRITE_MEMORY = 1 << 6;
        const CLEAR_REGISTERS = 1 << 7;
        const WRITE_PC = 1 << 8;
        const SLOW_MODE = 1 << 31;
    }
}

/// A write to `DR(1)`, with its arguments.
pub(crate) struct DebugCommand {
    pub(crate) actions: Actions,
    pub(crate) index: u32,
    pub(crate) data: u32,
}

/// One core's debug registers.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct DebugUnit {
    registers: [u32; FIRST_ADDRESS + COMPARATORS],
    /// The actions that the core has yet to see.
    actions: u32,
    /// The modes and addresses that the core has seen; `None` until it has noticed the agent.
    comparators: Option<(u32, [u32; COMPARATORS])>,
    /// Step commands that have not added up to a step yet.
    steps: u32,
    stepping: bool,
}

impl DebugUnit {
    pub(crate) fn is_paused(&self) -> bool {
        self.registers[STATUS] & PAUSED != 0
    }

    /// Whether the core has noticed an agent.
    pub(crate) fn is_attached(&self) -> bool {
        self.comparators.is_some()
    }

    /// Shows the core what has been written.
    pub(crate) fn take_command(&mut self) -> DebugCommand {
        let addresses = std::array::from_fn(|index| self.registers[FIRST_ADDRESS + index]);
        self.comparators = Some((self.registers[MODES], addresses));
        let actions = Actions::from_bits_truncate(std::mem::take(&mut self.actions));
        DebugCommand { actions, index: self.registers[INDEX], data: self.registers[DATA] }
    }

    pub(crate) fn answer(&mut self, value: u32) {
        self.registers[RESULT] = value;
    }

    pub(crate) fn pause(&mut self) {
        self.registers[STATUS] |= PAUSED;
        (self.steps, self.stepping) = (0, false);
    }

    pub(crate) fn pause_at_ebreak(&mut self) {
        self.registers[STATUS] |= AT_EBREAK;
        self.pause();
    }

    pub(crate) fn resume(&mut self) {
        (self.registers[STATUS], self.stepping) = (0, false);
    }

    /// Takes a step command, of which the chip needs `commands` for one instruction.
    pub(crate) fn step(&mut self, commands: u32) {
        self.steps += 1;
        if self.steps >= commands {
            (self.registers[STATUS], self.stepping) = (0, true);
        }
    }

    /// Pauses if an instruction that has just retired calls for that.
    pub(crate) fn retired(&mut self, pc: u32, loaded: Option<u32>, stored: Option<u32>) {
        let Some((modes, addresses)) = self.comparators else { return };
        for (index, address) in addresses.into_iter().enumerate() {
            let (read, written) = (loaded == Some(address), stored == Some(address));
            self.registers[STATUS] |= match (modes >> (4 * index) & 15, read, written) {
                (8, ..) if pc == address => AT_BREAKPOINT | FIRST_HIT << index,
                (9 | 11, true, _) | (10 | 11, _, true) => AT_WATCHPOINT | FIRST_HIT << index,
                _ => 0,
            };
        }
        if self.stepping || self.registers[STATUS] != 0 {
            self.pause();
        }
    }
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct DebugInterface {
    control: u32,
    write_data: u32,
    read_data: u32,
    read_valid: bool,
    /// A bit for each core whose registers an agent has ever accessed.
    accessed: u8,
    /// NCRISC has none.
    units: [DebugUnit; 4],
}

impl DebugInterface {
    pub(crate) const ADDRESSES: RangeInclusive<u32> = DEBUG_CONTROL..=READ_DATA;

    /// Whether an agent has ever accessed a core's registers.
    #[inline]
    pub(crate) fn is_accessed(&self, core: CoreKind) -> bool {
        self.accessed >> core.index() & 1 != 0
    }

    /// The registers of a core, if an agent has accessed them.
    pub(crate) fn unit(&mut self, core: CoreKind) -> Option<&mut DebugUnit> {
        self.units.get_mut(core.index()).filter(|_| self.accessed >> core.index() & 1 != 0)
    }

    /// The index of the core that the last transfer was for.
    pub(crate) fn selected(&self) -> usize {
        (self.control >> 17 & 3) as usize
    }

    pub(crate) fn load(&self, address: u32) -> u32 {
        match address {
            DEBUG_CONTROL => self.control,
            WRITE_DATA => self.write_data,
            ECHO => {
                let writes = u32::from(self.control & IS_WRITE != 0) << (13 + self.selected());
                self.control & (TRIGGER | REGISTER_NUMBER) | writes | if self.read_valid { READ_VALID } else { 0 }
            }
            _ => self.read_data,
        }
    }

    /// Returns what the rest of the tile has to act on.
    pub(crate) fn store(&mut self, address: u32, value: u32) -> Signals {
        match address {
            WRITE_DATA => self.write_data = value,
            DEBUG_CONTROL if value & !std::mem::replace(&mut self.control, value) & TRIGGER != 0 => {
                return self.transfer();
            }
            _ => {}
        }
        Signals::empty()
    }

    fn transfer(&mut self) -> Signals {
        let (core, number) = (self.selected(), (self.control & REGISTER_NUMBER) as usize);
        let (unit, first_access) = (&mut self.units[core], self.accessed >> core & 1 == 0);
        self.accessed |= 1 << core;
        self.read_valid = self.control & IS_WRITE == 0;
        let (mut has_changed, value) = (first_access, self.write_data);
        if self.read_valid {
            self.read_data = unit.registers.get(number).copied().unwrap_or(0);
        } else if matches!(number, COMMAND | INDEX | DATA | MODES | FIRST_ADDRESS..) && number < unit.registers.len() {
            unit.registers[number] = value;
            unit.actions |= if number == COMMAND { value } else { 0 };
            has_changed |= !matches!(number, INDEX | DATA);
        }
        if has_changed { Signals::DEBUG } else { Signals::empty() }
    }

    /// A core that is reset forgets its pause and its commands, but not its breakpoints.
    pub(crate) fn reset(&mut self, core: CoreKind) {
        if let Some(unit) = self.unit(core) {
            unit.resume();
            unit.actions = 0;
        }
    }
}
