//! From a chip to its descriptors.

use ttsim_chip::{Arch, ChipSpec, DramView, Harvesting};
use ttsim_traces::Noc0Coord;

/// How the host stack knows a chip.
struct HostView {
    /// In lower case.
    name: &'static str,
    /// The board of a chip for which none was named.
    board: &'static str,
}

impl HostView {
    fn of(arch: Arch) -> Self {
        match arch {
            Arch::Blackhole => Self { name: "blackhole", board: "p150" },
            Arch::Wormhole => Self { name: "wormhole_b0", board: "n150" },
        }
    }
}

/// The die, with the tiles that are fused off.
pub(super) fn soc_descriptor(spec: &ChipSpec) -> String {
    let (layout, plan, host) = (&spec.layout, spec.layout.floorplan, HostView::of(spec.arch));
    let is_worker = |place: &Noc0Coord| plan.worker_columns.contains(&place.x) && plan.worker_rows.contains(&place.y);
    let others = [plan.dram.as_flattened(), plan.ethernet, plan.pcie, &[layout.arc]].concat();
    let dram_bytes = spec.usable_dram_bytes();
    let views_each = (plan.dram_views.len() / plan.dram.len()) as u64;
    let view = |(index, DramView { channel, for_workers, for_ethernet }): (u64, &DramView)| {
        format!(
            "\n  - {{channel: {channel}, eth_endpoint: {for_ethernet:?}, \
             worker_endpoint: {for_workers:?}, address_offset: {}}}",
            index % views_each * (dram_bytes / views_each)
        )
    };
    let keys = [
        ("arch_name", host.name.to_uppercase()),
        ("grid", format!("{{x_size: {}, y_size: {}}}", layout.width, layout.height)),
        ("functional_workers", list(layout.places().filter(is_worker))),
        ("harvested_workers", list([])),
        ("eth", list(plan.ethernet.iter().copied())),
        ("pcie", list(plan.pcie.iter().copied())),
        ("arc", list([layout.arc])),
        ("router_only", list(layout.places().filter(|place| !is_worker(place) && !others.contains(place)))),
        ("dram", plan.dram.iter().map(|&endpoints| format!("\n  - {}", list(endpoints))).collect()),
        ("dram_views", (0..).zip(plan.dram_views).map(view).collect()),
        ("dram_view_size", (dram_bytes / views_each).to_string()),
        ("dram_bank_size", dram_bytes.to_string()),
        ("worker_l1_size", spec.l1_bytes.to_string()),
        ("eth_l1_size", spec.ethernet_l1_bytes.to_string()),
        ("features", FEATURES.into()),
    ];
    keys.map(|(key, value)| format!("{key}: {value}\n")).concat()
}

/// Unit versions, which are the same for Wormhole and Blackhole.
const FEATURES: &str = "{noc: {translation_id_enabled: true}, overlay: {version: 2}, unpacker: {version: 2}, \
                        math: {dst_size_alignment: 32768}, packer: {version: 2}}";

fn list(places: impl IntoIterator<Item = Noc0Coord>) -> String {
    let places: Vec<_> = places.into_iter().map(|Noc0Coord { x, y }| format!("{x}-{y}")).collect();
    format!("[{}]", places.join(", "))
}

/// One card with no links, and what is fused off in it.
pub(super) fn cluster_descriptor(spec: &ChipSpec) -> String {
    let host = HostView::of(spec.arch);
    let Harvesting { tensix, dram, ethernet, pcie } = spec.layout.harvesting;
    let (arch, id, board) = (host.name, spec.board_id(), spec.board.map_or(host.board, |board| board.name));
    format!(
        "\
arch: {{0: {arch}}}
chips: {{0: [0, 0, 0, 0]}}
chip_unique_ids: {{0: {id}}}
chips_with_mmio: [{{0: 0}}]
ethernet_connections: []
asic_locations: {{0: 0}}
boards: [[{{board_id: {id}}}, {{board_type: {board}}}, {{chips: [0]}}]]
harvesting:
  0:
    noc_translation: true
    harvest_mask: {tensix}
    dram_harvesting_mask: {dram}
    eth_harvesting_mask: {ethernet}
    pcie_harvesting_mask: {pcie}
"
    )
}
