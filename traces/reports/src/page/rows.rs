//! What the page has of every launch, and of the whole run.

use crate::breakdown::{Breakdown, region_totals};
use crate::ethernet::EthernetTotals;
use crate::launch::{Gap, Spread, Summary, TileStats, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::HashMap;
use ttsim_traces::Utilisation;

/// A launch in the list. Texts that the host has not told are empty.
#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    pub(super) index: u64,
    pub(super) name: String,
    pub(super) shapes: String,
    call: String,
    /// The path and the number of the line that called its op.
    line: String,
    /// The same for reading, with that line's caller.
    site: String,
    regions: Vec<String>,
    pub(super) kernels: Vec<String>,
    pub(super) tile_count: u32,
    pub(super) timing: Option<Timing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    chip: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spread: Option<Spread>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Timing {
    start: u64,
    /// The device time of the run before it.
    pub(super) offset: u64,
    pub(super) cycles: u64,
    gap: Option<Gap>,
    verdict: Verdict,
    utilisation: Utilisation,
    hottest_link: f64,
    /// Those of its FPUs and SFPUs, summed over its tiles.
    math_cycles: u64,
    dram_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    ethernet: Option<EthernetTotals>,
    /// The first launch of its class, if that is another.
    pub(super) like: Option<u64>,
}

impl Row {
    /// `end` is the device time of the run up to the launch's end.
    pub(super) fn new(summary: &Summary, tiles: &[TileStats], end: u64) -> Self {
        let op = summary.op.as_ref();
        let site = op.and_then(|op| op.call_site());
        Self {
            index: summary.index,
            name: summary.name(),
            shapes: op.map(|op| op.shapes()).unwrap_or_default(),
            call: op.and_then(|op| op.call.clone()).unwrap_or_default(),
            line: site.as_ref().map(|site| format!("{}:{}", site.line.file, site.line.line)).unwrap_or_default(),
            site: site.as_ref().map(ToString::to_string).unwrap_or_default(),
            regions: summary.regions.iter().map(|region| region.name.clone()).collect(),
            kernels: summary.kernels.clone(),
            tile_count: summary.tile_count,
            timing: summary.measured.as_ref().map(|measured| Timing {
                start: measured.start,
                offset: end.saturating_sub(measured.cycles),
                cycles: measured.cycles,
                gap: summary.gap,
                verdict: measured.verdict.clone(),
                utilisation: measured.utilisation,
                hottest_link: measured.hottest_link,
                math_cycles: tiles.iter().map(|tile| tile.busy.fpu + tile.busy.sfpu).sum(),
                dram_bytes: measured.dram_read_bytes + measured.dram_written_bytes,
                ethernet: measured.ethernet,
                like: None,
            }),
            chip: summary.chip,
            spread: summary.spread,
        }
    }
}

/// The totals in the order and the terms of the script's `RunTotals`.
pub(super) fn run_totals(breakdown: &Breakdown) -> Value {
    let ops = breakdown.ops().into_iter().map(|op| {
        let site = op.line().map(ToString::to_string).unwrap_or_default();
        json!({ "name": op.name, "shapes": op.shapes, "sums": op.sums, "site": site, "sites": op.lines.len() })
    });
    let (regions, mut depths) = (breakdown.regions(), HashMap::new());
    let passes = regions.iter().filter_map(|region| {
        let depth = region.parent.and_then(|parent| depths.get(&(region.opening, parent))).map_or(0, |outer| outer + 1);
        depths.insert((region.opening, region.index), depth);
        Some(json!({ "name": region.name, "depth": depth, "offset": region.offset?, "cycles": region.cycles? }))
    });
    json!({
        "cycles": breakdown.cycles(),
        "all": breakdown.all,
        "gaps": breakdown.gaps,
        "ops": Vec::from_iter(ops),
        "lines": breakdown.lines(),
        "regions": region_totals(&regions),
        "passes": Vec::from_iter(passes),
        "chips": breakdown.chips,
        "slices": breakdown.timeline.slices(),
    })
}
