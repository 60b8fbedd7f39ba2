//! What the board's firmware leaves in an Ethernet tile's L1.

use ttsim_base::{Breach, EventLog, L1, Origin};
use ttsim_isa::Arch;

/// What the core of a linked tile runs on Wormhole, from address 0. `firmware/base/wormhole.S` is its source.
pub(crate) const BASE_FIRMWARE: &[u8] = include_bytes!("../../../../../firmware/base/wormhole.bin");

/// Addresses, each with its word when there is no link and when there is one.
type Results = &'static [(u32, [u32; 2])];

/// Fields of `boot_results_t` in the vendor's `eth_fw_api.h`.
const BLACKHOLE: Results = &[
    // postcode: initialisation passed
    (0x7_CC00, [0xC0DE_A000; 2]),
    // port_status
    (0x7_CC04, [2, 1]),
    // eth_fw_ver: 1.6.0
    (0x7_CFBC, [0x01_06_00; 2]),
];

/// Those that tt-umd's `wormhole_eth.hpp`, and the vendor's `eth_fw_api.h`, name.
const WORMHOLE: Results = &[
    // Where the queues for remote chips are
    (0x170, [0, 0x1_1000]),
    // The firmware's version: 6.15.0
    (0x210, [0x0006_F000; 2]),
    // The training status
    (0x1104, [3, 1]),
    // link_status
    (0x1ED4, [0, 6]),
];

pub(super) fn write_results(arch: Arch, is_linked: bool, l1: &mut L1) -> Result<(), Breach> {
    arch.pick(BLACKHOLE, WORMHOLE).iter().try_for_each(|(address, words)| {
        l1.write(&mut EventLog::default(), Origin::HOST, *address, &words[usize::from(is_linked)].to_le_bytes())
    })
}
