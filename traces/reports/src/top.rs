//! The tables of `--top`: regions, ops, lines, chips, a timeline, and the longest launches.

use crate::breakdown::{Breakdown, LineTotals, OpTotals, Region, RegionTotals, Sums, region_totals};
use crate::launch::{Measurements, Spread, Summary};
use crate::mesh::{ChipTotals, MeshFacts};
use crate::op::{Op, SourceLine};
use crate::table::{
    NOT_TIMED, WIDTH, add_wrapped, aligned, counted, figure, grouped, percent, printable, shortened, size, time,
};
use crate::timeline::Load;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::fmt::Write;

/// The names of regions that are listed, unless `--top` asks for more.
const REGION_ROWS: usize = 40;
/// The same for chips.
const CHIP_ROWS: usize = 8;
/// The room for an op's name beside its figures.
const NAME_CHARACTERS: usize = 24;
/// The room for a line's.
const LINE_CHARACTERS: usize = 50;
/// The names and callers that are shown with a line.
const MOST_PARTS: usize = 3;
/// The indent of the text under a row.
const REMARK_INDENT: usize = 10;
/// The columns of the timeline, after its labels.
const TIMELINE_COLUMNS: usize = WIDTH - 12;

/// What `--top` shows of a run.
#[derive(Serialize, Deserialize)]
pub struct Top {
    most: usize,
    /// `None` once openings with different clocks have been added up.
    clock_mhz: Option<u32>,
    breakdown: Breakdown,
    longest: Vec<Summary>,
    has_ops: bool,
    /// The machine, if it has several chips.
    mesh: Option<MeshFacts>,
}

/// A row of a table, and the text that goes under it.
type Row<const N: usize> = ([String; N], String);

fn add_table<const N: usize>(to: &mut String, head: [&str; N], sides: &[u8; N], rows: Vec<Row<N>>) {
    let (cells, remarks): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    to.push('\n');
    for (line, remark) in aligned(head, sides, &cells).iter().zip([String::new()].iter().chain(&remarks)) {
        let _ = write!(to, "\n  {line}");
        add_wrapped(to, REMARK_INDENT, remark);
    }
}

/// Some shares of cycles, the largest first. Once any has cycles, those that were never timed are left out.
fn ranked<K>(shares: &[(K, u64)]) -> Vec<&(K, u64)> {
    let is_timed = shares.iter().any(|(_, cycles)| *cycles > 0);
    let mut shares = Vec::from_iter(shares.iter().filter(|(_, cycles)| *cycles > 0 || !is_timed));
    shares.sort_by_key(|(_, cycles)| Reverse(*cycles));
    shares
}

/// The first of some parts, and the number of the others.
fn listed(parts: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let more = parts.len().saturating_sub(most);
    let first = shortened(&Vec::from_iter(parts.take(most)).join(", "), 2 * WIDTH);
    if more == 0 { first } else { format!("{first} and {more} more") }
}

/// A name for the last column. One that is too long, such as a list of kernels, is also given for the text under the row.
fn name_cell(name: &str) -> (String, String) {
    match name.chars().count() <= NAME_CHARACTERS {
        true => (printable(name), String::new()),
        false => {
            (shortened(name.split(' ').next().unwrap_or(name), NAME_CHARACTERS), shortened(name, 2 * WIDTH) + ". ")
        }
    }
}

/// A sentence on the chip whose figures a timed launch has, if the machine has several.
fn slowest_chip(launch: &Summary) -> Option<String> {
    let (chip, Spread { chips, least_cycles }) =
        launch.chip.zip(launch.spread).filter(|_| launch.measured.is_some())?;
    Some(match chips {
        1 => format!("Only on chip {chip}. "),
        _ => format!("Chip {chip} is the slowest of {chips}, and the fastest takes {} cycles. ", grouped(least_cycles)),
    })
}

impl Top {
    /// Tables of this many rows, with no launches.
    pub fn new(most: usize, clock_mhz: u32, mesh: Option<MeshFacts>) -> Self {
        let (breakdown, longest) = Default::default();
        Self { most, clock_mhz: Some(clock_mhz), breakdown, longest, has_ops: false, mesh }
    }

    /// Keeps a launch if it is among the longest. Each op and shape has one place, since a model repeats them all.
    pub fn add(&mut self, launch: &Summary) {
        self.has_ops |= launch.op.is_some();
        let rank = self.longest.partition_point(|kept| kept.cycles() >= launch.cycles());
        if rank >= self.most {
            return;
        }
        let is_alike = |kept: &Summary| {
            kept.op.as_ref().zip(launch.op.as_ref()).is_some_and(|(a, b)| a.name == b.name && a.shapes() == b.shapes())
        };
        match self.longest.iter().position(is_alike) {
            Some(alike) if alike < rank => return,
            Some(alike) => _ = self.longest.remove(alike),
            None => {}
        }
        self.longest.insert(rank, launch.clone());
        self.longest.truncate(self.most);
    }

    /// Sets the totals of the launches that have been added.
    pub fn set_breakdown(&mut self, breakdown: Breakdown) {
        self.breakdown = breakdown;
    }

    /// Takes a later opening of the device into account.
    pub fn append(&mut self, later: &Self) {
        if self.breakdown.all.timed == 0 {
            self.clock_mhz = later.clock_mhz;
        } else if later.breakdown.all.timed > 0 && self.clock_mhz != later.clock_mhz {
            self.clock_mhz = None;
        }
        self.breakdown.append(&later.breakdown);
        self.has_ops |= later.has_ops;
        if let Some(later) = &later.mesh {
            let mesh = self.mesh.get_or_insert_default();
            let new = Vec::from_iter(later.link_changes.iter().filter(|it| !mesh.link_changes.contains(it)).cloned());
            mesh.chips = mesh.chips.max(later.chips);
            mesh.link_changes.extend(new);
        }
        later.longest.iter().for_each(|launch| self.add(launch));
    }

    /// The tables that have something to tell; `None` if there was no launch.
    pub fn text(&self) -> Option<String> {
        let (all, regions) = (&self.breakdown.all, self.breakdown.regions());
        if all.launches == 0 {
            return None;
        }
        let mut text = self.heading();
        self.add_regions(&mut text, &regions);
        if self.most > 0 {
            if all.launches > 1 {
                self.add_ops(&mut text);
                self.add_lines(&mut text);
            }
            self.add_chips(&mut text);
            if all.timed > 1 {
                self.add_timeline(&mut text, &regions);
            }
            self.add_longest(&mut text);
        }
        Some(text)
    }

    fn seconds(&self, cycles: f64) -> Option<f64> {
        self.clock_mhz.map(|mhz| cycles / (f64::from(mhz) * 1e6))
    }

    /// A time, or cycles if the run has no one clock.
    fn time(&self, cycles: f64) -> String {
        self.seconds(cycles).map_or_else(|| format!("{} cyc", grouped(cycles as u64)), time)
    }

    fn share(&self, cycles: u64) -> String {
        format!("{:.1}%", 100.0 * cycles as f64 / self.breakdown.cycles().max(1) as f64)
    }

    fn heading(&self) -> String {
        let (all, gaps) = (&self.breakdown.all, self.breakdown.gaps);
        let launches = |count| counted(count, "launch", "launches");
        let timed = format!("{} of {} cycles in all", launches(all.timed), grouped(all.cycles));
        let mut text = match all.launches - all.timed {
            0 => timed,
            all_of_them if all.timed == 0 => {
                return format!("{} in instant mode, which counts no cycles", launches(all_of_them));
            }
            others => format!("{timed}, and {} in instant mode", grouped(others)),
        };
        let clock = self.clock_mhz.map_or("several clock rates".into(), |mhz| format!("{} MHz", grouped(mhz.into())));
        let mut account = format!("Device time is {} at {clock}", self.time(self.breakdown.cycles() as f64));
        if gaps.dispatches > 0 {
            let count = counted(gaps.dispatches, "dispatch gap", "dispatch gaps");
            let cycles = self.time(gaps.dispatch_cycles as f64);
            let _ = write!(account, ", including {cycles} in {count}");
        }
        if gaps.host_waits > 0 {
            let waits = counted(gaps.host_waits, "wait", "waits");
            let _ = write!(account, ". It excludes {waits} for the host, whose length on a card is not known");
        }
        if let Some(MeshFacts { chips, link_changes }) = &self.mesh {
            let _ = write!(account, ". A launch counts once, with the time of the slowest of the {chips} chips");
            if !link_changes.is_empty() {
                let _ = write!(account, ". --link has changed {}", listed(link_changes.iter().cloned(), MOST_PARTS));
            }
        }
        add_wrapped(&mut text, 2, &(account + "."));
        text
    }

    /// The figures are those of an average pass.
    fn region_row(&self, region: &RegionTotals) -> Row<7> {
        let passes = if region.passes > 1 { format!(" (x{})", grouped(region.passes)) } else { String::new() };
        let indent = "  ".repeat(region.depth.min(4));
        let name = shortened(&region.name, 24_usize.saturating_sub(indent.len() + passes.len()).max(9));
        let averaged = if region.timed > 0 { region.timed } else { region.passes } as f64;
        let cycles = (region.cycles > 0).then(|| region.cycles as f64 / averaged);
        let (device, host) = (cycles.and_then(|it| self.seconds(it)), region.host_seconds.map(|it| it / averaged));
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
        let cells = [
            indent + &name + &passes,
            grouped(region.launches.div_ceil(region.passes)),
            if region.timed == 0 { NOT_TIMED.into() } else { or_dash(cycles.map(|cycles| self.time(cycles))) },
            or_dash(device.map(|seconds| figure(1.0 / seconds))),
            or_dash(cycles.map(|_| percent(region.gaps.dispatch_cycles as f64 / region.cycles as f64))),
            or_dash(host.map(time)),
            or_dash(device.zip(host).map(|(device, host)| if host > device { "host" } else { "device" }.into())),
        ];
        (cells, String::new())
    }

    fn add_regions(&self, to: &mut String, regions: &[Region]) {
        let (totals, most) = (region_totals(regions), REGION_ROWS.max(self.most));
        if totals.is_empty() {
            return;
        }
        // Of too many, those that were timed are worth more, and then the outer ones.
        let mut shown = Vec::from_iter(0..totals.len());
        shown.sort_by_key(|&at| (totals[at].cycles == 0, totals[at].depth, at.min(totals.len() - 1 - at)));
        shown.truncate(most);
        shown.sort_unstable();
        let rows = shown.iter().map(|&at| self.region_row(&totals[at])).collect();
        add_table(to, ["region", "launches", "device", "passes/s", "gaps", "host", "limit"], b"<>>>>><", rows);
        if totals.len() > most {
            let _ = write!(to, "\n  and {} more, which --stats lists", grouped((totals.len() - most) as u64));
        }
    }

    /// The share, the time and the launches.
    fn cost(&self, sums: &Sums) -> [String; 3] {
        match sums.timed {
            0 => ["-".into(), NOT_TIMED.into(), grouped(sums.launches)],
            timed => [self.share(sums.cycles), self.time(sums.cycles as f64), grouped(timed)],
        }
    }

    /// The groups to list, and the sums of the others. Once any launch is timed, groups with none are of no interest.
    fn split<'a, T>(&self, mut groups: Vec<&'a T>, sums: fn(&T) -> &Sums) -> (Vec<&'a T>, Option<(u64, Sums)>) {
        groups.retain(|group| sums(group).timed > 0 || self.breakdown.all.timed == 0);
        let (others, mut sum) = (groups.split_off(self.most.min(groups.len())), Sums::default());
        others.iter().for_each(|group| sum.add(sums(group)));
        (groups, (!others.is_empty()).then_some((others.len() as u64, sum)))
    }

    fn op_row(&self, sums: &Sums, name: String, remark: String) -> Row<7> {
        let [share, time, launches] = self.cost(sums);
        let load = |cycles: f64| if sums.cycles == 0 { "-".into() } else { percent(cycles / sums.cycles as f64) };
        let verdict = sums.verdict().map_or("-".into(), |kind| kind.to_string());
        ([share, time, launches, load(sums.math_cycles), load(sums.dram_cycles), verdict, name], remark)
    }

    fn add_ops(&self, to: &mut String) {
        let (ops, others) = self.split(self.breakdown.ops(), |op| &op.sums);
        let row = |op: &&OpTotals| {
            let sites = ranked(&op.lines).into_iter().map(|(site, _)| format!(" at {site}"));
            let (name, whole_name) = name_cell(&op.name);
            self.op_row(&op.sums, name, whole_name + &shortened(&op.shapes, 2 * WIDTH) + &listed(sites, 1))
        };
        let mut rows = Vec::from_iter(ops.iter().map(row));
        let gaps = self.breakdown.gaps;
        if gaps.dispatches > 0 {
            let (cycles, rank) =
                (gaps.dispatch_cycles, ops.partition_point(|op| op.sums.cycles >= gaps.dispatch_cycles));
            let mut cells = [""; 7].map(String::from);
            (cells[0], cells[1], cells[6]) = (self.share(cycles), self.time(cycles as f64), "gaps between ops".into());
            let each = self.time(cycles as f64 / gaps.dispatches as f64);
            rows.insert(rank, (cells, format!("{} of {each} on average", counted(gaps.dispatches, "gap", "gaps"))));
        }
        rows.extend(others.map(|(count, sums)| self.op_row(&sums, counted(count, "other", "others"), String::new())));
        let name = if self.has_ops { "op and shape" } else { "kernels" };
        add_table(to, ["share", "time", "launches", "math", "DRAM", "limit", name], b">>>>><<", rows);
    }

    fn add_lines(&self, to: &mut String) {
        let (lines, others) = self.split(self.breakdown.lines(), |line| &line.sums);
        let row = |sums: &Sums, name: String, remark: String| {
            let [share, time, launches] = self.cost(sums);
            ([share, time, launches, name], remark)
        };
        let line_row = |LineTotals { line, sums, ops, callers }: &LineTotals| {
            let place = shortened(&format!("{line} in {}", line.function), LINE_CHARACTERS);
            let ops = listed(ranked(ops).into_iter().map(|(name, _)| name.clone()), MOST_PARTS);
            let (name, mut remark) = match place.chars().count() + ": ".len() + ops.chars().count() {
                ..=LINE_CHARACTERS => (format!("{place}: {ops}"), String::new()),
                _ => (place, ops),
            };
            // The callers tell apart the uses of a helper.
            if let callers @ [_, _, ..] = &ranked(callers)[..]
                && sums.timed > 0
            {
                let caller = |(caller, cycles): &&(SourceLine, u64)| match caller.file == line.file {
                    true => format!(":{} ({})", caller.line, self.share(*cycles)),
                    false => format!("{caller} ({})", self.share(*cycles)),
                };
                let _ = write!(remark, " from {}", listed(callers.iter().map(caller), MOST_PARTS));
            }
            row(sums, name, remark)
        };
        let mut rows = Vec::from_iter(lines.into_iter().map(line_row));
        rows.extend(others.map(|(count, sums)| row(&sums, counted(count, "other", "others"), String::new())));
        if !rows.is_empty() {
            add_table(to, ["share", "time", "launches", "line"], b">>><", rows);
        }
    }

    /// Of too many chips, those are listed that spend most time in kernels.
    fn add_chips(&self, to: &mut String) {
        let mut chips = Vec::from_iter(&self.breakdown.chips);
        chips.sort_by_key(|(_, totals)| Reverse(totals.cycles));
        let others = chips.split_off(CHIP_ROWS.max(self.most).min(chips.len()));
        chips.sort_by_key(|(chip, _)| **chip);
        let row = |(chip, ChipTotals { launches, cycles, slowest, sent }): (&u8, &ChipTotals)| {
            let busiest = sent.iter().rev().max_by_key(|(_, [_, busy])| *busy);
            let cells = [
                chip.to_string(),
                self.share(*cycles),
                self.time(*cycles as f64),
                grouped(*launches),
                grouped(*slowest),
                size(sent.values().map(|[bytes, _]| bytes).sum()),
                busiest
                    .map_or("-".into(), |(channel, [_, busy])| format!("{} on channel {channel}", self.share(*busy))),
            ];
            (cells, String::new())
        };
        if !chips.is_empty() {
            let head = ["chip", "share", "time", "launches", "slowest in", "sent", "busiest Ethernet link"];
            add_table(to, head, b">>>>>><", chips.into_iter().map(row).collect());
        }
        if !others.is_empty() {
            let _ = write!(to, "\n  and {} more, with less time in kernels", others.len());
        }
    }

    /// A bar where each region begins, and as much of its name as fits. The regions are the outermost that divide the run.
    fn ruler(&self, regions: &[Region]) -> Option<String> {
        let inside = |parent: Option<&Region>| {
            let is_inside = |region: &Region| match parent {
                Some(parent) => (region.opening, region.parent) == (parent.opening, Some(parent.index)),
                None => region.parent.is_none(),
            };
            Vec::from_iter(regions.iter().filter(|region| region.offset.is_some() && is_inside(region)))
        };
        let mut level = inside(None);
        while let [only] = level[..]
            && let inner @ [_, ..] = &inside(Some(only))[..]
            && inner[0].index > only.index
        {
            level = inner.to_vec();
        }
        level.sort_by_key(|region| region.offset);
        let scale = TIMELINE_COLUMNS as f64 / self.breakdown.cycles().max(1) as f64;
        let column = |cycles: u64| ((cycles as f64 * scale).round() as usize).min(TIMELINE_COLUMNS);
        let mut ruler = [' '; TIMELINE_COLUMNS];
        for region in &level {
            let start = region.offset?;
            let end = region.cycles.map_or(TIMELINE_COLUMNS, |cycles| column(start.saturating_add(cycles)));
            let label = format!("|{}", shortened(&region.name, WIDTH));
            let label = label.chars().chain(std::iter::repeat('-'));
            ruler[column(start)..end].iter_mut().zip(label).for_each(|(cell, character)| *cell = character);
        }
        (!level.is_empty()).then(|| String::from_iter(ruler))
    }

    fn add_timeline(&self, to: &mut String, regions: &[Region]) {
        let loads = self.breakdown.timeline.resampled(TIMELINE_COLUMNS);
        let bars = |share: fn(&Load) -> f32| {
            let bar = |load| [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][((8.0 * share(load) + 0.9) as usize).min(8)];
            Some(String::from_iter(loads.iter().map(bar)))
        };
        let axis = format!("0{:>1$}", self.time(self.breakdown.cycles() as f64), TIMELINE_COLUMNS - 1);
        let gaps = bars(|load| 1.0 - load.kernels).filter(|_| self.breakdown.gaps.dispatches > 0);
        to.push('\n');
        for (label, line) in [
            ("timeline", Some(axis)),
            ("math", bars(|load| load.math)),
            ("DRAM", bars(|load| load.dram)),
            ("gaps", gaps),
            ("region", self.ruler(regions)),
        ] {
            to.extend(line.map(|line| format!("\n  {label:8}  {line}").trim_end().to_owned()));
        }
    }

    /// Each launch has its verdict under its row. Those that were not timed come last, in their order.
    fn add_longest(&self, to: &mut String) {
        let row = |launch: &Summary| {
            let measured = launch.measured.as_ref();
            let share = |of: fn(&Measurements) -> f64| measured.map(of).map_or("-".into(), percent);
            let (name, whole_name) = name_cell(&launch.name());
            let cells = [
                launch.index.to_string(),
                launch.cycles().map_or(NOT_TIMED.into(), grouped),
                launch.cycles().map_or("-".into(), |cycles| self.share(cycles)),
                launch.tile_count.to_string(),
                share(|it| it.utilisation.fpu),
                share(|it| it.utilisation.sfpu),
                share(|it| it.utilisation.dram),
                share(|it| it.hottest_link),
                name,
            ];
            let call = |op: &Op| {
                let line = op.call_site().map(|site| format!(" at {site}")).unwrap_or_default();
                Some(shortened(&(op.shapes() + &line), 2 * WIDTH) + ". ").filter(|text| text.len() > 2)
            };
            let call = launch.op.as_ref().and_then(call).unwrap_or_default();
            (
                cells,
                whole_name
                    + &call
                    + &slowest_chip(launch).unwrap_or_default()
                    + measured.map_or("", |it| &it.verdict.text),
            )
        };
        let name = if self.has_ops { "op" } else { "kernels" };
        let head = ["launch", "cycles", "share", "tiles", "FPU", "SFPU", "DRAM", "link", name];
        add_table(to, head, b">>>>>>>><", self.longest.iter().map(row).collect());
    }
}
