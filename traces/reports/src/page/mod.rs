//! The profile: one HTML page with its data, style and script inside.
//!
//! Its size is bounded. Each kind of data has a budget, which goes first to the first launch of each class and then
//! to the longest. A launch's detail is a block of its own, which the script unpacks only when it is shown. On several
//! chips that is the slowest chip's, and each other chip has a further block.

mod blocks;
mod mesh;
mod rows;
mod samples;

pub use mesh::{Mesh, MeshChip, MeshEnd, MeshLink};
pub use samples::Samples;

use crate::Report;
use crate::breakdown::Breakdown;
use crate::ethernet::EthernetLink;
use crate::launch::{Cause, ChannelStats, LaunchStats, LinkPort, Summary, TileStats};
use crate::op::{HostRegion, Op};
use crate::totals::Totals;
use blocks::Budget;
use rows::Row;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, Write};
use ttsim_traces::{LogicalCoord, Noc0Coord};

/// Of JSON, which is about 50,000 rows. They take a tenth of that in the page.
const ROW_BYTES: usize = 40 << 20;
/// Of the page.
const DETAIL_BYTES: usize = 3 << 20;
const TIMELINE_BYTES: usize = 2 << 20;
/// Later classes of launch are not told apart.
const MAX_CLASSES: usize = 1 << 16;

const SCRIPT: &str = concat!(
    include_str!("parts.js"),
    include_str!("address.js"),
    include_str!("list.js"),
    include_str!("totals.js"),
    include_str!("run_timeline.js"),
    include_str!("map.js"),
    include_str!("mesh.js"),
    include_str!("roofline.js"),
    include_str!("tile.js"),
    include_str!("launch.js"),
    include_str!("page.js"),
);

/// What a place of the grid holds.
#[derive(Clone, Debug, Serialize)]
pub struct Place {
    /// `tensix`, `dram`, `ethernet`, `pcie` or `other`.
    pub kind: &'static str,
    /// A worker's logical column and row.
    pub tile: Option<LogicalCoord>,
    /// A DRAM endpoint's channel.
    pub channel: Option<usize>,
}

/// A constant that differs from the real chip's.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// Its name.
    pub key: &'static str,
    /// The value that was simulated.
    pub value: u32,
    /// The real chip's.
    pub real: u32,
}

/// The chip, as the page draws it.
#[derive(Clone, Debug, Serialize)]
pub struct Floorplan {
    /// The chip's name, with its board's.
    pub name: String,
    /// Routers in a row.
    pub width: u8,
    /// The places, row by row.
    pub places: Vec<Place>,
    /// The clock.
    pub clock_mhz: u32,
    /// The number of DRAM channels. Each may have several controllers.
    pub dram_channels: usize,
    /// The most that they move together.
    pub dram_bytes_per_cycle: f64,
    /// What `--set` has changed.
    pub changes: Vec<Change>,
    /// The seed of `--jitter`, as text since a script's numbers are too short for it.
    pub jitter: Option<String>,
    /// All chips, if there are several.
    pub mesh: Option<Mesh>,
}

/// The cycles spent on one source line, by all cores that ran it.
#[derive(Clone, Debug, Serialize)]
pub struct Line {
    /// The kernel's name.
    pub kernel: String,
    /// The core's name.
    pub core: &'static str,
    /// The file and line, or else the function or the address.
    pub place: String,
    /// The line's text, or else the function that is inlined there.
    pub text: String,
    /// The cycles.
    pub cycles: u64,
    /// Those of the kernel on such cores.
    pub kernel_cycles: u64,
}

/// One tile over the time of a launch.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Timeline {
    /// For each core, by name, the [code](Self::code) of its cause while it is not running.
    pub cores: BTreeMap<&'static str, Samples>,
    /// How busy the unpackers, the Matrix Unit, the Vector Unit and the packers are, in per cent.
    pub units: [Samples; 4],
    /// The pages in each circular buffer, by index.
    pub buffers: BTreeMap<u8, Samples>,
}

impl Timeline {
    /// A cause as a sample: its place among [`Cause::GROUPS`], and 16 times the index of its buffer.
    pub fn code(cause: Cause) -> u16 {
        let (group, index) = match cause {
            Cause::Data(index) => (Cause::Data(0), index),
            Cause::Space(index) => (Cause::Space(0), index),
            _ => (cause, 0),
        };
        Cause::GROUPS.iter().position(|&it| it == group).unwrap_or(0) as u16 + 16 * u16::from(index)
    }
}

/// All that is shown of a launch but its row and the timelines of its other tiles.
#[derive(Serialize)]
struct Detail<'a> {
    op: Option<&'a Op>,
    tiles: &'a [TileStats],
    /// The fields of [`crate::LinkStats`], without their names.
    links: Vec<(u8, Noc0Coord, LinkPort, u64, u64)>,
    dram: &'a [ChannelStats],
    lines: Vec<Line>,
    focus: usize,
    timeline: Option<&'a Timeline>,
    /// Each chip's row and Ethernet links, if this is the slowest of several chips.
    parts: Vec<(Row, &'a [EthernetLink])>,
}

/// A launch on one chip.
pub struct Part<'a> {
    /// Its statistics.
    pub stats: &'a LaunchStats,
    /// A timeline for each of its tiles.
    pub timelines: Vec<&'a Timeline>,
    /// The place among them of the one that is shown first, and kept longest.
    pub focus: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_timed: bool,
    is_first_of_class: bool,
    /// Whether it is of the slowest chip, or of the only one.
    is_slowest: bool,
    cycles: u64,
    index: u64,
    /// The chip, unless it is that one.
    chip: u8,
}

impl Rank {
    fn of(row: &Row) -> Self {
        let (is_first_of_class, cycles) = row.timing.as_ref().map_or((true, 0), |it| (it.like.is_none(), it.cycles));
        Self { is_timed: row.timing.is_some(), is_first_of_class, is_slowest: true, cycles, index: row.index, chip: 0 }
    }

    /// The rank of the same launch on a chip that is not the slowest.
    fn on(self, other_chip: Option<u8>) -> Self {
        Self { is_slowest: other_chip.is_none(), chip: other_chip.unwrap_or(0), ..self }
    }

    fn block_name(&self, kind: &str) -> String {
        let Self { index, chip, .. } = self;
        if self.is_slowest { format!("{kind}-{index}") } else { format!("{kind}-{index}-{chip}") }
    }
}

/// Launches of one class have the same op, shapes, kernels and number of tiles, and are about as long.
type Class = ([String; 2], Vec<String>, u32, u32);

/// The page of `--profile` as it grows.
pub struct Page {
    floor: Floorplan,
    /// The first launch of each.
    classes: HashMap<Class, u64>,
    breakdown: Breakdown,
    rows: Budget<Rank, Row>,
    details: Budget<Rank, String>,
    timelines: Budget<Rank, String>,
}

impl Page {
    /// A page with no launches.
    pub fn new(floor: Floorplan) -> Self {
        let (classes, breakdown) = Default::default();
        let [details, timelines] = [DETAIL_BYTES, TIMELINE_BYTES].map(Budget::new);
        Self { floor, classes, breakdown, rows: Budget::new(ROW_BYTES), details, timelines }
    }

    /// Adds a launch with its `parts`, which are one for each chip. `lines` gives those of the nth part.
    pub fn add(
        &mut self,
        launch: &Summary,
        parts: &[Part],
        mut lines: impl FnMut(usize) -> Vec<Line>,
    ) -> io::Result<()> {
        self.breakdown.add(launch);
        parts.iter().for_each(|part| self.breakdown.add_part(part.stats, launch));
        let (slowest, end) =
            (parts.iter().find(|part| part.stats.summary.chip == launch.chip), self.breakdown.cycles());
        let mut row = Row::new(launch, slowest.map_or(&[], |part| &part.stats.tiles), end);
        if let Some(timing) = &mut row.timing {
            let length = (timing.cycles.max(1) as f64).log(1.5) as u32;
            let class = ([row.name.clone(), row.shapes.clone()], row.kernels.clone(), row.tile_count, length);
            timing.like = self.classes.get(&class).copied();
            if timing.like.is_none() && self.classes.len() < MAX_CLASSES {
                self.classes.insert(class, row.index);
            }
        }
        let rank = self.add_row(row)?;
        for (nth, &Part { stats, ref timelines, focus }) in parts.iter().enumerate().filter(|_| rank.is_timed) {
            let LaunchStats { summary, tiles, links, dram, .. } = stats;
            let rank = rank.on(summary.chip.filter(|_| summary.chip != launch.chip));
            if self.details.wants(&rank) {
                let links = links.iter().map(|it| (it.noc, it.place, it.port, it.flits, it.stalled_cycles)).collect();
                let listed = parts.iter().map(|part| part.stats).filter(|_| rank.is_slowest && launch.chip.is_some());
                let parts = listed.map(|it| (Row::new(&it.summary, &it.tiles, end), &it.ethernet_links[..])).collect();
                let (op, timeline) = (summary.op.as_ref(), timelines.get(focus).copied());
                let detail = Detail { op, tiles, links, dram, lines: lines(nth), focus, timeline, parts };
                blocks::pack(&detail).map(|text| self.details.insert(rank, text.len(), text))?;
            }
            if timelines.len() > 1 && self.timelines.wants(&rank) {
                blocks::pack(timelines).map(|text| self.timelines.insert(rank, text.len(), text))?;
            }
        }
        Ok(())
    }

    /// Takes in what is known only at the end of an opening: its regions, and the seed of `--jitter`.
    pub fn finish(&mut self, opening: u32, regions: &[HostRegion], jitter: Option<u64>) {
        regions.iter().for_each(|region| self.breakdown.add_region(opening, region));
        self.floor.jitter = jitter.map(|seed| seed.to_string());
    }

    fn add_row(&mut self, row: Row) -> io::Result<Rank> {
        let rank = Rank::of(&row);
        self.rows.insert(rank, serde_json::to_vec(&row)?.len(), row);
        Ok(rank)
    }

    /// Puts the launches of a page that has been written before its own. They compete for the same budgets.
    fn add_page(&mut self, page: &mut dyn BufRead) -> io::Result<()> {
        let mut ranks = HashMap::<_, Rank>::new();
        for line in page.lines() {
            match blocks::find(&line?) {
                Some(("breakdown", text)) => {
                    let later = std::mem::replace(&mut self.breakdown, blocks::unpack(text)?);
                    let timings = self.rows.iter_mut().filter_map(|(_, row)| row.timing.as_mut());
                    timings.for_each(|timing| timing.offset += self.breakdown.cycles());
                    self.breakdown.append(&later);
                }
                Some(("launches", text)) => {
                    for row in blocks::unpack::<Vec<Row>>(text)? {
                        ranks.insert(row.index.to_string(), self.add_row(row)?);
                    }
                }
                Some((name, text)) => {
                    let mut words = name.split('-');
                    let kept = if words.next() == Some("detail") { &mut self.details } else { &mut self.timelines };
                    if let Some(rank) = words.next().and_then(|index| ranks.get(index)) {
                        kept.insert(rank.on(words.next().and_then(|chip| chip.parse().ok())), text.len(), text.into());
                    }
                }
                None => {}
            }
        }
        Ok(())
    }
}

impl Report for Page {
    fn write(&mut self, _: &Totals, earlier: Option<&mut dyn BufRead>, to: &mut dyn Write) -> io::Result<()> {
        earlier.map(|page| self.add_page(page)).transpose()?;
        let mut run = rows::run_totals(&self.breakdown);
        run["chip"] = serde_json::to_value(&self.floor)?;
        run["groups"] = Cause::GROUPS.map(Cause::group).into();
        write!(to, "{}<style>\n{}</style>\n", include_str!("page.html"), include_str!("page.css"))?;
        blocks::write(to, "run", &blocks::pack(&run)?)?;
        // Only a later opening reads this one, and needs it before the rows.
        blocks::write(to, "breakdown", &blocks::pack(&self.breakdown)?)?;
        // In the order of rank, like launches are neighbours, and compress well.
        blocks::write(to, "launches", &blocks::pack(&Vec::from_iter(self.rows.iter_mut().map(|(_, row)| row)))?)?;
        for (kind, kept) in [("detail", &mut self.details), ("timelines", &mut self.timelines)] {
            kept.iter_mut().try_for_each(|(rank, text)| blocks::write(to, &rank.block_name(kind), text))?;
        }
        write!(to, "<script>\n{SCRIPT}</script>\n")
    }
}
