//! What sets an Ethernet tile apart, as far as a host stack with one chip needs it. `EthernetTile/README.md`
//!
//! Its two cores take the places of BRISC and TRISC0, whose reset bits they share. The links, and the board's
//! firmware that trains them, are not modelled: every link reports that it is down.

use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, CoreKind, L1, Origin};

pub(super) const LOCAL_RAM_BYTES: [u32; 5] = [8 << 10, 8 << 10, 0, 0, 0];
/// The cores' reset addresses, then the interrupt controller's configuration.
pub(super) const REGISTERS: std::ops::Range<u32> = 0xFFB1_4000..0xFFB1_4064;

/// Fields of `boot_results_t` in `eth_fw_api.h` of TT-Metalium, as firmware leaves them when no cable is plugged in.
const BOOT_RESULTS: [(u32, u32); 3] = [
    // postcode: initialisation passed
    (0x7_CC00, 0xC0DE_A000),
    // port_status: down
    (0x7_CC04, 2),
    // eth_fw_ver: 1.6.0
    (0x7_CFBC, 0x01_06_00),
];

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct EthernetRegisters([u32; 25]);

impl EthernetRegisters {
    pub(super) fn boot(l1: &mut L1) -> Result<Self, Breach> {
        BOOT_RESULTS.iter().try_for_each(|&(address, value)| l1.write(Origin::HOST, address, &value.to_le_bytes()))?;
        Ok(Self::default())
    }

    pub(super) fn register(&mut self, address: u32) -> Option<&mut u32> {
        REGISTERS.contains(&address).then(|| &mut self.0[(address - REGISTERS.start) as usize / 4])
    }

    /// Where a core starts, unless that is in the board's firmware.
    pub(super) fn reset_pc(&self, core: CoreKind) -> Option<u32> {
        let pc = match core {
            CoreKind::Brisc => self.0[0],
            CoreKind::Trisc0 => self.0[2],
            _ => 0,
        };
        (pc != 0).then_some(pc)
    }
}
