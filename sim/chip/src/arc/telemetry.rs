//! What the ARC's firmware tells of the chip. `WormholeB0/ARCTile/Telemetry.md`, and tt-umd's `telemetry.hpp`

use crate::spec::ChipSpec;

/// Bundle 18.5.
const FIRMWARE: u32 = 18 << 24 | 5 << 16;
/// The temperature that the chip reports.
const CELSIUS: u32 = 45;

/// A bit for each column or row of Tensix tiles that is fused off, in the order of the fuses.
pub(super) fn fuses(spec: &ChipSpec) -> u32 {
    let plan = spec.layout.floorplan;
    let fused = (0..).zip(plan.lines()).filter(|(bit, _)| spec.layout.harvesting.tensix >> bit & 1 != 0);
    fused.filter_map(|(_, line)| plan.fuse_order.iter().position(|other| other == line)).map(|bit| 1 << bit).sum()
}

/// Tags and values.
pub(super) fn tagged(spec: &ChipSpec) -> [(u32, u32); 19] {
    let (plan, harvesting) = (spec.layout.floorplan, spec.layout.harvesting);
    let working = |count: usize, fused: u32| ((1_u32 << count) - 1) & !fused;
    let dram = working(plan.dram.len(), harvesting.dram);
    [
        // BOARD_ID_HIGH and _LOW
        (1, (spec.board_id() >> 32) as u32),
        (2, spec.board_id() as u32),
        // ASIC_ID, HARVESTING_STATE
        (3, 1),
        (4, 0),
        // ASIC_TEMPERATURE, in 16.16 fixed point
        (11, CELSIUS << 16),
        // AICLK, AICLK_LIMIT_MAX
        (14, spec.clock_mhz),
        (63, spec.clock_mhz),
        // ETH_LIVE_STATUS: no link is up
        (21, 0),
        // GDDR_STATUS: two bits a channel, 1 for trained
        (22, (0..plan.dram.len()).map(|channel| (dram >> channel & 1) << (2 * channel)).sum()),
        // FLASH_BUNDLE_VERSION
        (28, FIRMWARE),
        // TIMER_HEARTBEAT
        (32, 1),
        // ENABLED_TENSIX_COL, ENABLED_ETH, ENABLED_GDDR
        (34, working(plan.fuse_order.len(), fuses(spec))),
        (35, working(plan.ethernet.len(), harvesting.ethernet)),
        (36, dram),
        // PCIE_USAGE: two bits a tile, 1 for an endpoint
        (38, 1 << (2 * harvesting.pcie.trailing_ones())),
        // NOC_TRANSLATION, ASIC_LOCATION, ASIC_ID_HIGH and _LOW
        (40, 1),
        (52, 0),
        (61, 0),
        (62, 1),
    ]
}

/// Indices and values of the older array, which Wormhole has as well.
pub(super) fn legacy(spec: &ChipSpec) -> [(u32, u32); 8] {
    [
        (0, 0xBA5E_0001),
        (4, (spec.board_id() >> 32) as u32),
        (5, spec.board_id() as u32),
        // The ARC's own firmware: 2.33.1
        (6, 0x0221_0100),
        // Six trained channels, at 12 GT/s
        (14, 0x0222_2222),
        (24, spec.clock_mhz << 16 | spec.clock_mhz),
        (29, CELSIUS << 4),
        (49, FIRMWARE),
    ]
}
