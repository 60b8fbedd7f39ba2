//! The statistics of one launch, as `--stats` writes them.

use crate::ethernet::{EthernetLink, EthernetTotals};
use crate::op::{Op, RegionId};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::collections::BTreeMap;
use std::fmt;
use ttsim_traces::{LogicalCoord, Noc0Coord, Utilisation};

/// Where a core's cycles go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    /// Executing instructions, with the stalls of its own pipeline.
    Running,
    /// Waiting for an instruction.
    CacheMiss,
    /// Stalled by an access that found its bank of L1 taken.
    L1Conflict,
    /// Waiting for NoC transfers to leave or to be answered.
    NocBarrier,
    /// Waiting for an NIU to take a command.
    NocIssue,
    /// Waiting for a word of L1 or of a stream to change.
    Semaphore,
    /// Waiting for room in the Tensix instruction FIFO.
    TensixFifo,
    /// Waiting for its Tensix thread, or for a Tensix semaphore.
    TensixSync,
    /// Waiting on a mailbox to another core.
    Mailbox,
    /// Waiting for pages in this circular buffer.
    Data(u8),
    /// Waiting for room in this circular buffer.
    Space(u8),
}

impl Cause {
    /// One cause of each group.
    pub const GROUPS: [Self; 11] = [
        Self::Running,
        Self::CacheMiss,
        Self::L1Conflict,
        Self::NocBarrier,
        Self::NocIssue,
        Self::Semaphore,
        Self::TensixFifo,
        Self::TensixSync,
        Self::Mailbox,
        Self::Data(0),
        Self::Space(0),
    ];

    /// Its name without the number of a buffer.
    pub fn group(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::CacheMiss => "cache_miss",
            Self::L1Conflict => "l1_conflict",
            Self::NocBarrier => "noc_barrier",
            Self::NocIssue => "noc_issue",
            Self::Semaphore => "semaphore",
            Self::TensixFifo => "tensix_fifo",
            Self::TensixSync => "tensix_sync",
            Self::Mailbox => "mailbox",
            Self::Data(_) => "cb_data",
            Self::Space(_) => "cb_space",
        }
    }

    fn named(name: &str) -> Option<Self> {
        match name.strip_prefix("cb").and_then(|rest| rest.split_once('_')) {
            Some((index, "data")) => index.parse().ok().map(Self::Data),
            Some((index, "space")) => index.parse().ok().map(Self::Space),
            _ => Self::GROUPS.into_iter().find(|cause| cause.group() == name),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data(index) => write!(f, "cb{index}_data"),
            Self::Space(index) => write!(f, "cb{index}_space"),
            _ => f.write_str(self.group()),
        }
    }
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Cause {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::named(&name).ok_or_else(|| serde::de::Error::custom(format_args!("unknown cause {name:?}")))
    }
}

/// Cycles by cause. Causes with no cycles are left out.
pub type Causes = BTreeMap<Cause, u64>;

/// What limits a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bottleneck {
    /// The bandwidth of DRAM, or of one channel.
    Dram,
    /// One link of a NoC.
    Link,
    /// An Ethernet link, or waits for what comes over such links.
    Ethernet,
    /// The Matrix and Vector Units.
    Math,
    /// The unpackers.
    Unpack,
    /// The packers.
    Pack,
    /// A circular buffer too shallow for its two ends to work at once.
    Buffer,
    /// The rate at which a core issues NoC commands.
    Issue,
    /// A core's own instructions.
    Core,
    /// The round trip of NoC transfers, of which too few are in flight.
    Latency,
    /// The hand-overs and hazards between the coprocessor's units.
    Coprocessor,
    /// Waits for other tiles.
    Semaphore,
    /// Nothing in particular.
    Mixed,
}

impl fmt::Display for Bottleneck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A launch's bottleneck.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// What it is.
    pub kind: Bottleneck,
    /// A sentence that names it, with the evidence.
    pub text: String,
}

/// A figure for each unit of a tile's coprocessor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Units<T> {
    /// The unpackers.
    pub unpack: T,
    /// The Matrix Unit.
    pub fpu: T,
    /// The Vector Unit.
    pub sfpu: T,
    /// The packers.
    pub pack: T,
}

impl<T> From<[T; 4]> for Units<T> {
    fn from([unpack, fpu, sfpu, pack]: [T; 4]) -> Self {
        Self { unpack, fpu, sfpu, pack }
    }
}

/// Why no kernel ran for a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GapCause {
    /// The device had been given the next launch, and was dispatching it. A card takes this time too.
    Dispatch,
    /// The device waited for the host. The cycles only say how the host polled.
    Host,
}

impl fmt::Display for GapCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The time from the end of all earlier launches to the start of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// Its length.
    pub cycles: u64,
    /// What it was spent on.
    pub cause: GapCause,
}

/// How the parts of a launch differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spread {
    /// The number of parts.
    pub chips: u32,
    /// The cycles of the shortest.
    pub least_cycles: u64,
}

/// The totals of a launch, or of its part on one of several chips.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "SummaryKeys", into = "SummaryKeys")]
pub struct Summary {
    /// The number of launches that began before it.
    pub index: u64,
    /// Under a host, the opening of the device that it ran in. Each has its own cycle 0.
    pub opening: u32,
    /// Its chip, if the machine has several. For a whole launch that is the slowest.
    pub chip: Option<u8>,
    /// Only for a whole launch on a machine with several chips.
    pub spread: Option<Spread>,
    /// The op that it belongs to, if the host has told.
    pub op: Option<Op>,
    /// The regions that it ran in, the outermost first.
    pub regions: Vec<RegionId>,
    /// The names of its kernels, compute kernels first.
    pub kernels: Vec<String>,
    /// Whether every kernel ran to its end.
    pub finished: bool,
    /// The tiles that it ran on.
    pub tile_count: u32,
    /// `None` unless all of it was timed.
    pub measured: Option<Measurements>,
    /// The gap before it. `None` unless both it and the launch before were timed, and they do not overlap.
    pub gap: Option<Gap>,
}

impl Summary {
    /// The short name of its op, or else its kernels' names.
    pub fn name(&self) -> String {
        self.op.as_ref().map_or_else(|| self.kernels.join(" "), |op| op.short_name().into())
    }

    /// Its duration, if all of it was timed.
    pub fn cycles(&self) -> Option<u64> {
        self.measured.as_ref().map(|measured| measured.cycles)
    }
}

/// The totals that only a timed launch has.
#[derive(Clone, Debug, PartialEq)]
pub struct Measurements {
    /// The cycle in which the first kernel began.
    pub start: u64,
    /// From there to the end of the last kernel.
    pub cycles: u64,
    /// What limits it.
    pub verdict: Verdict,
    /// Shares of its cycles, with the units' averaged over its tiles.
    pub utilisation: Utilisation,
    /// The share of its cycles in which the busiest link carried a flit.
    pub hottest_link: f64,
    /// Bytes read from DRAM.
    pub dram_read_bytes: u64,
    /// Bytes written to DRAM.
    pub dram_written_bytes: u64,
    /// Accesses to L1 that found a bank taken.
    pub l1_bank_conflicts: u64,
    /// The sum over its cores.
    pub causes: Causes,
    /// Its chip's links, if the machine has several chips.
    pub ethernet: Option<EthernetTotals>,
}

/// A [`Summary`] as files have it: flat, with null for what was not measured.
#[derive(Serialize, Deserialize)]
struct SummaryKeys {
    index: u64,
    #[serde(default, skip_serializing_if = "is_first")]
    opening: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    chip: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spread: Option<Spread>,
    op: Option<Op>,
    #[serde(default)]
    regions: Vec<RegionId>,
    kernels: Vec<String>,
    start: Option<u64>,
    /// It may be null, but not missing.
    #[serde(deserialize_with = "Option::deserialize")]
    cycles: Option<u64>,
    gap: Option<Gap>,
    finished: bool,
    tile_count: u32,
    verdict: Option<Verdict>,
    utilisation: Option<Utilisation>,
    hottest_link: Option<f64>,
    dram_read_bytes: Option<u64>,
    dram_written_bytes: Option<u64>,
    l1_bank_conflicts: Option<u64>,
    causes: Option<Causes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ethernet: Option<EthernetTotals>,
}

impl From<Summary> for SummaryKeys {
    fn from(summary: Summary) -> Self {
        let Summary { index, opening, chip, spread, op, regions, kernels, finished, tile_count, measured, gap } =
            summary;
        let measured = measured.as_ref();
        Self {
            index,
            opening,
            chip,
            spread,
            op,
            regions,
            kernels,
            start: measured.map(|it| it.start),
            cycles: measured.map(|it| it.cycles),
            gap,
            finished,
            tile_count,
            verdict: measured.map(|it| it.verdict.clone()),
            utilisation: measured.map(|it| it.utilisation),
            hottest_link: measured.map(|it| it.hottest_link),
            dram_read_bytes: measured.map(|it| it.dram_read_bytes),
            dram_written_bytes: measured.map(|it| it.dram_written_bytes),
            l1_bank_conflicts: measured.map(|it| it.l1_bank_conflicts),
            causes: measured.map(|it| it.causes.clone()),
            ethernet: measured.and_then(|it| it.ethernet),
        }
    }
}

impl TryFrom<SummaryKeys> for Summary {
    type Error = String;

    fn try_from(keys: SummaryKeys) -> Result<Self, String> {
        let SummaryKeys { index, opening, chip, spread, op, regions, kernels, gap, finished, tile_count, .. } = keys;
        let measured = |cycles| {
            Some(Measurements {
                start: keys.start?,
                cycles,
                verdict: keys.verdict?,
                utilisation: keys.utilisation?,
                hottest_link: keys.hottest_link?,
                dram_read_bytes: keys.dram_read_bytes?,
                dram_written_bytes: keys.dram_written_bytes?,
                l1_bank_conflicts: keys.l1_bank_conflicts?,
                causes: keys.causes?,
                ethernet: keys.ethernet,
            })
        };
        let incomplete = || format!("launch {index} has a cycle count, but its other measurements are missing");
        let measured = keys.cycles.map(measured).map(|measured| measured.ok_or_else(incomplete)).transpose()?;
        Ok(Self { index, opening, chip, spread, op, regions, kernels, finished, tile_count, measured, gap })
    }
}

fn is_first(opening: &u32) -> bool {
    *opening == 0
}

/// One kernel on one core.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CoreStats {
    /// The core's name, in lower case.
    pub core: &'static str,
    /// The kernel's name.
    pub kernel: String,
    /// The cycle in which it began.
    pub start: u64,
    /// Its length, which is the sum of `causes`.
    pub cycles: u64,
    /// Where the cycles went.
    pub causes: Causes,
    /// The NoC commands that it issued.
    pub noc_commands: u64,
    /// The bytes that they asked for.
    pub noc_bytes: u64,
    /// The part of its waits on semaphores that a linked Ethernet tile ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ethernet_wait_cycles: Option<u64>,
}

/// One circular buffer of one tile.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BufferStats {
    /// Its index.
    pub index: u8,
    /// Its capacity.
    pub pages: u32,
    /// The most pages that it held.
    pub peak: u32,
    /// The pages that it held, on average over the launch.
    pub mean: f64,
}

/// One tile in a launch.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TileStats {
    /// Its logical column and row.
    pub tile: LogicalCoord,
    /// Its physical x and y on NoC 0.
    pub place: Noc0Coord,
    /// The cycles in which each unit worked.
    pub busy: Units<u64>,
    /// Accesses to L1 that found a bank taken.
    pub l1_bank_conflicts: u64,
    /// Cycles that they waited.
    pub l1_conflict_cycles: u64,
    /// The cores that had a kernel.
    pub cores: Vec<CoreStats>,
    /// The circular buffers that were pushed to.
    pub buffers: Vec<BufferStats>,
}

/// One of a router's links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LinkPort {
    /// To the next router of its row.
    X,
    /// To the next router of its column.
    Y,
    /// To its tile.
    Ejection,
    /// From its tile.
    Injection,
}

/// One link that carried something in a launch.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LinkStats {
    /// The NoC.
    pub noc: u8,
    /// The router's physical x and y on NoC 0.
    pub place: Noc0Coord,
    /// Which of its links.
    pub port: LinkPort,
    /// Flits, each of which took the link for a cycle.
    pub flits: u64,
    /// Backpressure: the cycles for which flits waited for the link, summed over the router's buffers.
    pub stalled_cycles: u64,
}

/// One DRAM channel in a launch. On Wormhole, each of a channel's two controllers counts as one.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ChannelStats {
    /// Bytes read.
    pub read_bytes: u64,
    /// Bytes written.
    pub written_bytes: u64,
    /// The cycles that they took.
    pub busy_cycles: u64,
    /// The bandwidth over the launch, in 10^9 bytes a second.
    pub gb_per_s: f64,
}

/// All that is known of a launch. Its lists are empty unless all of it was timed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct LaunchStats {
    /// Its totals.
    #[serde(flatten)]
    pub summary: Summary,
    /// Its tiles, row by row.
    pub tiles: Vec<TileStats>,
    /// The links that carried a flit.
    pub links: Vec<LinkStats>,
    /// Every channel, in order.
    pub dram: Vec<ChannelStats>,
    /// Its chip's Ethernet links that carried anything.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ethernet_links: Vec<EthernetLink>,
}
