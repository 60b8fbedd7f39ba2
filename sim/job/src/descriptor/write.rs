//! From chips to their descriptors.

use std::collections::BTreeMap;
use ttsim_chip::{Arch, ChipSpec, Cluster, DramView, Harvesting, Socket};
use ttsim_traces::Noc0Coord;

/// How the host stack spells a chip, in lower case.
fn host_name(arch: Arch) -> &'static str {
    arch.pick("blackhole", "wormhole_b0")
}

/// The die, with the tiles that are fused off.
pub(super) fn soc_descriptor(spec: &ChipSpec) -> String {
    let (layout, plan) = (&spec.layout, spec.layout.floorplan);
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
        ("arch_name", host_name(spec.arch).to_uppercase()),
        ("grid", format!("{{x_size: {}, y_size: {}}}", layout.width, layout.height)),
        ("functional_workers", list(layout.places().filter(is_worker))),
        ("harvested_workers", list([])),
        ("eth", list(plan.ethernet.iter().copied())),
        ("pcie", list(plan.pcie.iter().copied())),
        ("arc", list([layout.arc])),
        ("router_only", list(layout.places().filter(|place| !is_worker(place) && !others.contains(place)))),
        ("noc0_x_to_noc1_x", mirrored(layout.width)),
        ("noc0_y_to_noc1_y", mirrored(layout.height)),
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

/// NoC 1 numbers the columns, or the rows, from the other end.
fn mirrored(count: u8) -> String {
    format!("{:?}", Vec::from_iter((0..count).rev()))
}

fn list(places: impl IntoIterator<Item = Noc0Coord>) -> String {
    let places: Vec<_> = places.into_iter().map(|Noc0Coord { x, y }| format!("{x}-{y}")).collect();
    format!("[{}]", places.join(", "))
}

/// The chips, what is fused off in each, and their links.
pub(super) fn cluster_descriptor(cluster: &Cluster) -> String {
    let chips = || cluster.chips().iter().zip(cluster.sockets()).enumerate();
    let map = |value: &dyn Fn(&ChipSpec, &Socket) -> Option<String>| {
        block("{}", chips().filter_map(|(chip, (spec, socket))| Some(format!("{chip}: {}", value(spec, socket)?))))
    };
    let masks = |spec: &ChipSpec| {
        let Harvesting { tensix, dram, ethernet, pcie } = spec.layout.harvesting;
        format!(
            "{{noc_translation: true, harvest_mask: {tensix}, dram_harvesting_mask: {dram}, \
             eth_harvesting_mask: {ethernet}, pcie_harvesting_mask: {pcie}}}"
        )
    };
    let mut cards = BTreeMap::<_, Vec<_>>::new();
    chips().for_each(|(chip, (_, socket))| cards.entry((socket.card_id, &socket.card)).or_default().push(chip));
    let cards = cards
        .iter()
        .map(|((id, kind), chips)| format!("- [{{board_id: {id}}}, {{board_type: {kind}}}, {{chips: {chips:?}}}]"));
    let on_pcie = chips().filter(|(_, (_, socket))| socket.is_on_pcie).map(|(chip, _)| format!("- {{{chip}: {chip}}}"));
    let links = cluster.links().iter().map(|link| {
        let [a, b] = link.ends.map(|end| format!("{{chip: {}, chan: {}}}", end.chip.0, end.channel));
        format!("- [{a}, {b}]")
    });
    let alone = (cluster.chips().len() == 1).then_some([0; 4]);
    let keys = [
        ("arch", map(&|spec, _| Some(host_name(spec.arch).into()))),
        ("chips", map(&|_, socket| Some(format!("{:?}", socket.position.or(alone)?)))),
        ("chip_unique_ids", map(&|_, socket| Some(socket.unique_id.to_string()))),
        ("chips_with_mmio", block("[]", on_pcie)),
        ("ethernet_connections", block("[]", links)),
        ("asic_locations", map(&|_, socket| Some(socket.location.to_string()))),
        ("chip_to_bus_id", map(&|_, socket| Some(format!("\"{:#04x}\"", socket.bus?)))),
        ("boards", block("[]", cards)),
        ("harvesting", map(&|spec, _| Some(masks(spec)))),
    ];
    keys.map(|(key, value)| format!("{key}:{value}\n")).concat()
}

/// The lines of a map or a list, which is written as `empty` if there are none.
fn block(empty: &str, lines: impl Iterator<Item = String>) -> String {
    lines
        .map(|line| format!("\n  {line}"))
        .reduce(|earlier, line| earlier + &line)
        .unwrap_or_else(|| format!(" {empty}"))
}
