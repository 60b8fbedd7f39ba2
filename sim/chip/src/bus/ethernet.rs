//! What sets an Ethernet tile apart, as far as a host stack with one chip needs it. `EthernetTile/README.md`
//!
//! The links, and the board's firmware that trains them, are not modelled: every link reports that it is down.

use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use ttsim_base::{Breach, CoreKind, EventLog, L1, Origin};
use ttsim_isa::Arch;

struct Variant {
    /// Registers that only hold a value.
    registers: Range<u32>,
    /// Those of them that say where each core starts.
    reset_pcs: &'static [u32],
    /// Words of L1, as firmware leaves them when no cable is plugged in.
    boot_results: &'static [(u32, u32)],
}

/// The results are fields of `boot_results_t` in the vendor's `eth_fw_api.h`.
const BLACKHOLE: Variant = Variant {
    // The cores' reset addresses, then the interrupt controller's configuration.
    registers: 0xFFB1_4000..0xFFB1_4064,
    reset_pcs: &[0xFFB1_4000, 0xFFB1_4008],
    boot_results: &[
        // postcode: initialisation passed
        (0x7_CC00, 0xC0DE_A000),
        // port_status: down
        (0x7_CC04, 2),
        // eth_fw_ver: 1.6.0
        (0x7_CFBC, 0x01_06_00),
    ],
};

/// `TileControlDebugStatus.md` and `SoftReset.md`. The results are those that tt-umd's `wormhole_eth.hpp` names.
const WORMHOLE: Variant = Variant {
    // From the scratch registers to the reset address.
    registers: 0xFFB9_4084..0xFFB9_40A0,
    reset_pcs: &[0xFFB9_409C],
    boot_results: &[
        // The firmware's version: 6.15.0
        (0x210, 0x0006_F000),
        // The training status: not connected
        (0x1104, 3),
    ],
};

impl Variant {
    fn of(arch: Arch) -> &'static Self {
        arch.pick(&BLACKHOLE, &WORMHOLE)
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct EthernetRegisters {
    arch: Arch,
    words: [u32; 25],
}

impl EthernetRegisters {
    pub(crate) fn boot(arch: Arch, l1: &mut L1) -> Result<Self, Breach> {
        for &(address, value) in Variant::of(arch).boot_results {
            l1.write(&mut EventLog::default(), Origin::HOST, address, &value.to_le_bytes())?;
        }
        Ok(Self { arch, words: [0; 25] })
    }

    fn index(&self, address: u32) -> Option<usize> {
        let registers = &Variant::of(self.arch).registers;
        registers.contains(&address).then(|| (address - registers.start) as usize / 4)
    }

    pub(crate) fn register(&mut self, address: u32) -> Option<&mut u32> {
        self.index(address).map(|index| &mut self.words[index])
    }

    /// Where a core starts, unless that is in the board's firmware. That has address 0, until a host puts a jump there.
    pub(crate) fn reset_pc(&self, core: CoreKind, l1: &L1) -> Option<u32> {
        let &register = Variant::of(self.arch).reset_pcs.get(core.index())?;
        let jumps = || core == CoreKind::Erisc0 && !l1.peek().starts_with(&[0; 4]);
        Some(self.words[self.index(register)?]).filter(|&pc| pc != 0 || jumps())
    }
}
