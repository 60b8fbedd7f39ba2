//! What the ARC's firmware tells of the chip. `WormholeB0/ARCTile/Telemetry.md`, and tt-umd's `telemetry.hpp`

use crate::spec::{ChipSpec, Socket};

/// The version of the firmware bundle that the chips report.
pub const FIRMWARE_BUNDLE: [u8; 4] = [18, 5, 0, 0];
pub(super) const FIRMWARE: u32 = u32::from_be_bytes(FIRMWARE_BUNDLE);
/// The ARC's own part of that bundle on Wormhole: 2.33.1.
pub(super) const ARC_FIRMWARE: u32 = 0x0221_0100;
/// The Ethernet tiles' part on Wormhole: 6.15.0.
const ETHERNET_FIRMWARE: u32 = 0x0006_F000;

// The tags of the values that change.
pub(super) const AICLK: u32 = 14;
pub(super) const HEARTBEAT: u32 = 32;
/// The index of the same two in the older array. The high half of the first has the highest clock rate.
pub(super) const LEGACY_AICLK: u32 = 24;
pub(super) const LEGACY_HEARTBEAT: u32 = 19;

/// The temperature and the core voltage that the chip reports. Neither is modelled.
const CELSIUS: u32 = 45;
const MILLIVOLTS: u32 = 800;

/// A bit for each column or row of Tensix tiles that is fused off, in the order of the fuses.
pub(super) fn fuses(spec: &ChipSpec) -> u32 {
    let plan = spec.layout.floorplan;
    let fused = (0..).zip(plan.lines()).filter(|(bit, _)| spec.layout.harvesting.tensix >> bit & 1 != 0);
    fused.filter_map(|(_, line)| plan.fuse_order.iter().position(|other| other == line)).map(|bit| 1 << bit).sum()
}

/// Tags and values.
pub(super) fn tagged(spec: &ChipSpec, socket: &Socket) -> Vec<(u32, u32)> {
    let (plan, harvesting) = (spec.layout.floorplan, spec.layout.harvesting);
    let working = |count: usize, fused: u32| ((1_u32 << count) - 1) & !fused;
    let dram = working(plan.dram.len(), harvesting.dram);
    let mut tagged = vec![
        // BOARD_ID_HIGH and _LOW
        (1, (socket.card_id >> 32) as u32),
        (2, socket.card_id as u32),
        // ASIC_ID, HARVESTING_STATE
        (3, 1),
        (4, 0),
        // ASIC_TEMPERATURE, in 16.16 fixed point
        (11, CELSIUS << 16),
        // AICLK, AICLK_LIMIT_MAX
        (AICLK, spec.clock_mhz),
        (63, spec.clock_mhz),
        // ETH_LIVE_STATUS: no link is up
        (21, 0),
        // GDDR_STATUS: two bits a channel, 1 for trained
        (22, (0..plan.dram.len()).map(|channel| (dram >> channel & 1) << (2 * channel)).sum()),
        // FLASH_BUNDLE_VERSION
        (28, FIRMWARE),
        // TIMER_HEARTBEAT
        (HEARTBEAT, 1),
        // ENABLED_TENSIX_COL, ENABLED_ETH, ENABLED_GDDR
        (34, working(plan.fuse_order.len(), fuses(spec))),
        (35, working(plan.ethernet.len(), harvesting.ethernet)),
        (36, dram),
        // PCIE_USAGE: two bits a tile, 1 for an endpoint
        (38, 1 << (2 * harvesting.pcie.trailing_ones())),
        // NOC_TRANSLATION, ASIC_LOCATION, ASIC_ID_HIGH and _LOW
        (40, 1),
        (52, socket.location.into()),
        (61, (socket.unique_id >> 32) as u32),
        (62, socket.unique_id as u32),
        // VCORE
        (6, MILLIVOLTS),
        // FAN_SPEED: no fan is under the firmware's control
        (31, u32::MAX),
    ];
    // AXICLK, ARCCLK, GDDR_SPEED, ETH_FW_VERSION and CM_FW_VERSION, which the manual gives only for Wormhole
    tagged.extend(
        spec.arch.pick(&[][..], &[(15, 900), (16, 540), (23, 12_000), (24, ETHERNET_FIRMWARE), (29, ARC_FIRMWARE)]),
    );
    tagged
}

/// Indices and values of the older array, which Wormhole has as well.
pub(super) fn legacy(spec: &ChipSpec, socket: &Socket) -> [(u32, u32); 13] {
    [
        (0, 0xBA5E_0001),
        (4, (socket.card_id >> 32) as u32),
        (5, socket.card_id as u32),
        (6, ARC_FIRMWARE),
        (11, ETHERNET_FIRMWARE),
        // Six trained channels, at 12 GT/s
        (14, 0x0222_2222),
        (LEGACY_HEARTBEAT, 1),
        (LEGACY_AICLK, spec.clock_mhz << 16 | spec.clock_mhz),
        // AXICLK, ARCCLK
        (25, 900),
        (26, 540),
        (28, MILLIVOLTS),
        (29, CELSIUS << 4),
        (49, FIRMWARE),
    ]
}
