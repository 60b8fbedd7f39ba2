//! The chip's description, in the form that tt-umd and TT-Metalium read.

use ttsim_chip::{ChipSpec, Coord, TileKind};

/// The top of each DRAM channel, which the board's firmware keeps for itself.
const RESERVED_DRAM_BYTES: u64 = 16 << 20;

/// The text of `soc_descriptor.yaml`.
pub fn soc_descriptor(spec: &ChipSpec) -> String {
    let layout = spec.layout;
    let workers = layout.places().filter(|&place| matches!(layout.kind(place), Some(TileKind::Tensix(_))));
    let routers = layout.places().filter(|&place| layout.kind(place) == Some(TileKind::Other));
    let view = |(channel, endpoints): (usize, &[usize; 2])| {
        format!(
            "\n  - {{channel: {channel}, eth_endpoint: {endpoints:?}, \
             worker_endpoint: {endpoints:?}, address_offset: 0}}"
        )
    };
    let dram_bytes = spec.dram_channel_bytes - RESERVED_DRAM_BYTES;
    let keys = [
        ("arch_name", spec.name.to_uppercase()),
        ("grid", format!("{{x_size: {}, y_size: {}}}", layout.width, layout.height)),
        ("functional_workers", list(workers)),
        ("harvested_workers", list([])),
        ("eth", list(layout.ethernet.iter().copied())),
        ("pcie", list(layout.pcie.iter().copied())),
        ("arc", list([layout.arc])),
        ("router_only", list(routers.filter(|place| !layout.pcie.contains(place)))),
        ("dram", layout.dram.iter().map(|&endpoints| format!("\n  - {}", list(endpoints))).collect()),
        ("dram_views", layout.dram_endpoint_by_noc.iter().enumerate().map(view).collect()),
        ("dram_view_size", dram_bytes.to_string()),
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

fn list(places: impl IntoIterator<Item = Coord>) -> String {
    let places: Vec<_> = places.into_iter().map(|Coord { x, y }| format!("{x}-{y}")).collect();
    format!("[{}]", places.join(", "))
}
