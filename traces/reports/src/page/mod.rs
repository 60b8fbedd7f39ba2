//! The profile: one HTML page with its data, style and script inside.
//!
//! Its size is bounded. Each kind of data has a budget, which goes first to the first launch of each class and then
//! to the longest. A launch's data is a block of its own, which the script parses only when it is shown.

mod samples;

pub use samples::Samples;

use crate::Report;
use crate::launch::{Cause, ChannelStats, LaunchStats, LinkPort, Summary, TileStats};
use crate::totals::Totals;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, Write};
use ttsim_traces::{LogicalCoord, Noc0Coord};

const SUMMARY_BYTES: usize = 8 << 20;
const DETAIL_BYTES: usize = 16 << 20;
const TIMELINE_BYTES: usize = 8 << 20;
/// Later classes of launch are not told apart.
const MAX_CLASSES: usize = 1 << 16;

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

/// The chip, as the page draws it.
#[derive(Clone, Debug, Serialize)]
pub struct Floorplan {
    /// Routers in a row.
    pub width: u8,
    /// The places, row by row.
    pub places: Vec<Place>,
    /// The clock.
    pub clock_mhz: u32,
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

/// All that is shown of a launch but its summary and the timelines of its other tiles.
#[derive(Serialize)]
struct Detail<'a> {
    tiles: &'a [TileStats],
    /// The fields of [`crate::LinkStats`], without their names.
    links: Vec<(u8, Noc0Coord, LinkPort, u64, u64)>,
    dram: &'a [ChannelStats],
    lines: Vec<Line>,
    focus: usize,
    timeline: Option<&'a Timeline>,
}

/// Whether a launch was timed, whether it is the first of its class, its cycles, and its index.
type Rank = (bool, bool, u64, u64);

fn rank(launch: &Summary, like: Option<u64>) -> Rank {
    (launch.measured.is_some(), like.is_none(), launch.cycles().unwrap_or(0), launch.index)
}

/// The blocks of JSON of the highest rank that fit in some bytes.
struct TopBlocks {
    room: isize,
    blocks: BTreeMap<Rank, String>,
}

impl TopBlocks {
    fn new(bytes: usize) -> Self {
        Self { room: bytes as isize, blocks: BTreeMap::new() }
    }

    /// Whether a block of this rank is worth making.
    fn wants(&self, rank: Rank) -> bool {
        self.blocks.first_key_value().is_none_or(|(&least, block)| rank > least || self.room > block.len() as isize)
    }

    fn add(&mut self, rank: Rank, value: &impl Serialize) -> io::Result<()> {
        json(value).map(|block| self.insert(rank, block))
    }

    fn insert(&mut self, rank: Rank, block: String) {
        self.room -= block.len() as isize;
        self.blocks.insert(rank, block);
        while self.room < 0
            && let Some((_, dropped)) = self.blocks.pop_first()
        {
            self.room += dropped.len() as isize;
        }
    }
}

/// JSON that can stand inside a `script` element, whatever its strings hold.
fn json(value: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}

/// What the `run` block of a page has summed over its launches.
#[derive(Deserialize)]
struct Sums {
    launches: u64,
    launch_cycles: u64,
    dram: (u64, f64),
}

/// A block of JSON is one line of the page: the first of these, its name, the second, its text, and the third.
const BLOCK: [&str; 3] = [r#"<script type="application/json" id=""#, r#"">"#, "</script>"];

/// The page of `--profile` as it grows.
pub struct Page {
    floor: Floorplan,
    /// The first launch of each class: with the same kernels and tiles, and about as long.
    classes: HashMap<(Vec<String>, u32, u32), u64>,
    launches: u64,
    launch_cycles: u64,
    /// The bytes that DRAM has moved, and the cycles that they took of all its channels together.
    dram: (u64, f64),
    summaries: TopBlocks,
    details: TopBlocks,
    timelines: TopBlocks,
}

impl Page {
    /// A page with no launches.
    pub fn new(floor: Floorplan) -> Self {
        let [summaries, details, timelines] = [SUMMARY_BYTES, DETAIL_BYTES, TIMELINE_BYTES].map(TopBlocks::new);
        let classes = HashMap::new();
        Self { floor, classes, launches: 0, launch_cycles: 0, dram: (0, 0.0), summaries, details, timelines }
    }

    /// Adds a launch, with a timeline for each of its tiles. The one at `focus` is shown first, and kept longest.
    pub fn add(
        &mut self,
        launch: &LaunchStats,
        (timelines, focus): (&[&Timeline], usize),
        lines: impl FnOnce() -> Vec<Line>,
    ) -> io::Result<()> {
        let summary = &launch.summary;
        self.launches += 1;
        let Some(cycles) = summary.cycles() else {
            return self.summaries.add(rank(summary, None), &(summary, None::<u64>));
        };
        self.launch_cycles += cycles;
        for channel in &launch.dram {
            self.dram.0 += channel.read_bytes + channel.written_bytes;
            self.dram.1 += channel.busy_cycles as f64 / launch.dram.len() as f64;
        }
        let class = (summary.kernels.clone(), summary.tile_count, (cycles.max(1) as f64).log(1.5) as u32);
        let like = self.classes.get(&class).copied();
        if like.is_none() && self.classes.len() < MAX_CLASSES {
            self.classes.insert(class, summary.index);
        }
        let rank = rank(summary, like);
        self.summaries.add(rank, &(summary, like))?;
        if self.details.wants(rank) {
            let links = launch.links.iter().map(|it| (it.noc, it.place, it.port, it.flits, it.stalled_cycles));
            let (LaunchStats { tiles, dram, .. }, timeline) = (launch, timelines.get(focus).copied());
            let detail = Detail { tiles, links: links.collect(), dram, lines: lines(), focus, timeline };
            self.details.add(rank, &detail)?;
        }
        if self.timelines.wants(rank) {
            self.timelines.add(rank, &timelines)?;
        }
        Ok(())
    }

    /// Adds the launches of a page that has been written. They compete for the same budgets.
    fn add_page(&mut self, page: &mut dyn BufRead) -> io::Result<()> {
        let mut ranks = HashMap::new();
        for line in page.lines() {
            let line = line?;
            let block = line.strip_prefix(BLOCK[0]).and_then(|rest| rest.strip_suffix(BLOCK[2])?.split_once(BLOCK[1]));
            match block {
                Some(("run", text)) => {
                    let Sums { launches, launch_cycles, dram } = serde_json::from_str(text)?;
                    self.launches += launches;
                    self.launch_cycles += launch_cycles;
                    self.dram = (self.dram.0 + dram.0, self.dram.1 + dram.1);
                }
                Some(("summaries", text)) => {
                    for (summary, like) in serde_json::from_str::<Vec<(Summary, Option<u64>)>>(text)? {
                        let rank = rank(&summary, like);
                        ranks.insert(summary.index.to_string(), rank);
                        self.summaries.add(rank, &(summary, like))?;
                    }
                }
                Some((name, text)) => {
                    let (kind, index) = name.split_once('-').unwrap_or_default();
                    let kept = if kind == "detail" { &mut self.details } else { &mut self.timelines };
                    if let Some(&rank) = ranks.get(index) {
                        kept.insert(rank, text.into());
                    }
                }
                None => {}
            }
        }
        Ok(())
    }
}

impl Report for Page {
    fn write(&mut self, totals: &Totals, earlier: Option<&mut dyn BufRead>, to: &mut dyn Write) -> io::Result<()> {
        earlier.map(|page| self.add_page(page)).transpose()?;
        let run = serde_json::json!({
            "totals": totals.keys(),
            "floor": self.floor,
            "groups": Cause::GROUPS.map(Cause::group),
            "launches": self.launches,
            "launch_cycles": self.launch_cycles,
            "dram": self.dram,
            "dram_bytes_per_cycle": self.dram.0 as f64 / self.dram.1.max(1.0),
        });
        write!(to, "{}<style>\n{}</style>\n", include_str!("page.html"), include_str!("page.css"))?;
        let mut block = |id: &str, text: &str| writeln!(to, "{}{id}{}{text}{}", BLOCK[0], BLOCK[1], BLOCK[2]);
        let summaries: Vec<_> = self.summaries.blocks.values().map(String::as_str).collect();
        block("run", &json(&run)?)?;
        block("summaries", &format!("[{}]", summaries.join(",")))?;
        for (name, kept) in [("detail", &self.details), ("timelines", &self.timelines)] {
            kept.blocks.iter().try_for_each(|((.., index), text)| block(&format!("{name}-{index}"), text))?;
        }
        let script = concat!(include_str!("parts.js"), include_str!("draw.js"), include_str!("page.js"));
        write!(to, "<script>\n{script}</script>\n")
    }
}
