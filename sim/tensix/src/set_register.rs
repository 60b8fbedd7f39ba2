//! The window through which Tensix instructions reach the tile's registers. `TDMA-RISC.md`, `PACR_SETREG.md`

use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use ttsim_base::{EventLog, Site};

pub(crate) const WINDOW: u32 = 0xFFB0_0000;
/// Lower addresses of the window lead nowhere.
pub(crate) const FIRST_REGISTER: u32 = 0xFFB1_1000;
/// What `PACR_SETREG` and `UNPACR_NOP` can write.
const REGISTERS: Range<u32> = FIRST_REGISTER..0xFFB8_0000;

/// A unit's two values of `SetRegBase`, packed as TDMA-RISC takes them.
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct RegisterBases(pub(crate) u32);

impl RegisterBases {
    /// The address that an instruction's `AddrSel` and `AddrMid` name.
    pub(crate) fn address(self, select: bool, middle: u32) -> u32 {
        let select = u32::from(select);
        let (low, high) = (self.0 >> (10 * select) & 0x3FF, self.0 >> (20 + 2 * select) & 3);
        WINDOW | high << 18 | middle << 12 | low << 2
    }

    /// Whether a write to `address` reaches a register. One below the registers is undefined, says `page`.
    pub(crate) fn reaches(address: u32, site: Site, page: &'static str, events: &mut EventLog) -> bool {
        if address < REGISTERS.start {
            events.undefined(site, page, "a Tensix instruction writes to an address below the tile's registers");
        }
        REGISTERS.contains(&address)
    }
}
