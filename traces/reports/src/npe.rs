//! A launch's NoC commands in the JSON that tt-npe reads: one flat array, sorted by tile, core and time.
//!
//! The fields are those that tt-npe's `npeWorkloadIngest.cpp` takes from TT-Metalium's NoC traces. The names of the files
//! and the topology follow its `npe_analyze_noc_trace_dir.py` and `fabric_post_process.py`.

use crate::chip::{ChipFacts, ChipModel};
use crate::launch::{LaunchStats, Summary};
use serde::Serialize;
use serde::ser::{SerializeSeq, Serializer};
use serde_json::ser::Formatter;
use serde_json::{Value, json};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::ops::Range;
use std::path::Path;
use ttsim_traces::{Noc0Coord, whole_file};

/// What a command does, in physical coordinates of NoC 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Reads from a tile.
    Read(Noc0Coord),
    /// Writes to a tile.
    Write(Noc0Coord),
    /// An atomic on a tile.
    Atomic(Noc0Coord),
    /// Writes to the tiles from the least coordinates to the greatest.
    Multicast(Noc0Coord, Noc0Coord),
}

/// A NoC command.
#[derive(Clone, Copy, Debug)]
pub struct Command {
    /// The cycle in which it was issued.
    pub at: u64,
    /// The NoC.
    pub noc: u8,
    /// Its virtual channel, if that is fixed.
    pub channel: Option<u8>,
    /// Its length.
    pub bytes: u32,
    /// What it does.
    pub action: Action,
}

/// The file that tells tt-npe which chip the traces beside it are of.
pub const TOPOLOGY: &str = "topology.json";
/// The value of the key `generator`, which tells our topology from one of TT-Metalium's.
const GENERATOR: &str = "ttsim";

/// The number by which Tenstorrent's tools know a launch. tt-npe skips the number 0, and takes the low 10 bits for the
/// device. ttnn-visualizer finds an op's traffic by the same number.
pub(crate) fn runtime_id(launch: &Summary) -> u64 {
    (launch.index + 1) << 10 | u64::from(launch.chip.unwrap_or(0))
}

/// TT-Metalium's names for a core, and for the zone of its kernel.
pub(crate) fn processor_and_zone(core: &str) -> (String, String) {
    let processor = core.to_uppercase().replace("TRISC", "TRISC_");
    let zone = format!("{}-KERNEL", processor.split('_').next().unwrap_or_default());
    (processor, zone)
}

/// The name of a launch's file, after the pattern of TT-Metalium's own.
pub fn file_name(LaunchStats { summary, .. }: &LaunchStats) -> String {
    let name = summary.op.as_ref().map(|op| &op.name).or(summary.kernels.first()).map_or("", String::as_str);
    let safe = |character: char| if character.is_ascii_alphanumeric() { character } else { '_' };
    let name = String::from_iter(name.chars().take(64).map(safe));
    format!("noc_trace_dev{}_{name}_ID{}.json", summary.chip.unwrap_or(0), runtime_id(summary))
}

/// Whether [`file_name`] could give this, or it is the [`TOPOLOGY`].
pub fn is_file_name(path: &Path) -> bool {
    path.to_str().is_some_and(|name| name == TOPOLOGY || name.starts_with("noc_trace_") && name.ends_with(".json"))
}

/// Writes the topology of a row of chips with no fabric. Returns false if the folder has another's file of that name, which
/// is left alone.
pub fn write_topology(folder: &Path, chip: ChipFacts) -> io::Result<bool> {
    let path = folder.join(TOPOLOGY);
    let read = || serde_json::from_reader::<_, Value>(BufReader::new(File::open(&path).ok()?)).ok();
    let is_ours = path.is_file() && read().is_some_and(|found| found["generator"] == GENERATOR);
    if path.symlink_metadata().is_ok() && !is_ours {
        return Ok(false);
    }
    // The smallest machine that tt-npe knows and that has enough chips.
    let cluster_type = match (chip.model, chip.count) {
        (ChipModel::N150, 1) => "N150",
        (ChipModel::N150, 2) => "N300",
        (ChipModel::N150, ..=8) => "T3K",
        (ChipModel::N150, _) => "GALAXY",
        (ChipModel::P100, 1) => "P100",
        (ChipModel::P150, 1) => "P150",
        (_, 2) => "P300",
        (_, ..=8) => "P150_X8",
        _ => "BLACKHOLE_GALAXY",
    };
    let nodes = Value::from_iter((0..chip.count).map(|chip| (chip.to_string(), json!([0, chip]))));
    let topology = json!({
        "generator": GENERATOR,
        "version": 1,
        "cluster_type": cluster_type,
        "fabric_config": "DISABLED",
        "mesh_shapes": [{ "mesh_id": 0, "shape": [1, chip.count] }],
        "device_id_to_fabric_node_id": nodes,
    });
    whole_file::write(&path, |file| writeln!(file, "{topology:#}")).map(|()| true)
}

/// Writes a launch, given the commands of the core with a name at a place. Each kernel is a zone around its commands.
///
/// `span` has the cycles of the launch on all chips, so that their files are on one clock.
pub fn write<'a>(
    launch: &LaunchStats,
    span: &Range<u64>,
    commands: impl Fn(Noc0Coord, &str) -> &'a [Command],
    to: &mut dyn Write,
) -> io::Result<()> {
    let mut cores: Vec<_> =
        launch.tiles.iter().flat_map(|tile| tile.cores.iter().map(|core| (tile.place, core))).collect();
    cores.sort_by_key(|(place, core)| (*place, core.core));
    // tt-npe drops all that follows a timestamp of over twice the one before, so the first is the launch's length.
    let (start, first) = (span.start, span.end - span.start);
    let chip = launch.summary.chip.unwrap_or(0);
    let mut file = serde_json::Serializer::with_formatter(BufWriter::new(to), ElementPerLine);
    let mut events = file.serialize_seq(None)?;
    for (place, core) in cores {
        let (proc, zone) = processor_and_zone(core.core);
        let mut add = |what, at: u64| {
            let timestamp = first + at.saturating_sub(start);
            events.serialize_element(&Event {
                proc: &proc,
                sx: place.x,
                sy: place.y,
                src_device_id: chip,
                what,
                timestamp,
            })
        };
        add(What::Zone { zone: &zone, zone_phase: "ZONE_START" }, core.start)?;
        commands(place, core.core).iter().try_for_each(|command| add(What::command(command, chip), command.at))?;
        add(What::Zone { zone: &zone, zone_phase: "ZONE_END" }, core.start + core.cycles)?;
    }
    events.end()?;
    file.into_inner().flush()
}

/// An element of the file's array.
#[derive(Serialize)]
struct Event<'a> {
    proc: &'a str,
    sx: u8,
    sy: u8,
    src_device_id: u8,
    #[serde(flatten)]
    what: What<'a>,
    timestamp: u64,
}

#[derive(Serialize)]
#[serde(untagged)]
enum What<'a> {
    Zone {
        zone: &'a str,
        zone_phase: &'static str,
    },
    Command {
        noc: &'static str,
        r#type: &'static str,
        #[serde(flatten)]
        destination: Destination,
        dst_device_id: u8,
        vc: i16,
        num_bytes: u32,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Destination {
    Tile { dx: u8, dy: u8 },
    Rectangle { mcast_start_x: u8, mcast_start_y: u8, mcast_end_x: u8, mcast_end_y: u8 },
}

impl What<'_> {
    fn command(&Command { noc, channel, bytes, action, .. }: &Command, chip: u8) -> Self {
        let tile = |Noc0Coord { x, y }| Destination::Tile { dx: x, dy: y };
        let (r#type, destination) = match action {
            Action::Read(end) => ("READ", tile(end)),
            Action::Write(end) => ("WRITE_", tile(end)),
            Action::Atomic(end) => ("SEMAPHORE_INC", tile(end)),
            Action::Multicast(least, greatest) => {
                // A rectangle starts at its upstream corner.
                let (start, end) = if noc == 0 { (least, greatest) } else { (greatest, least) };
                let ([mcast_start_x, mcast_start_y], [mcast_end_x, mcast_end_y]) = (start.into(), end.into());
                ("WRITE_MULTICAST", Destination::Rectangle { mcast_start_x, mcast_start_y, mcast_end_x, mcast_end_y })
            }
        };
        let (noc, vc) = (if noc == 0 { "NOC_0" } else { "NOC_1" }, channel.map_or(-1, i16::from));
        Self::Command { noc, r#type, destination, dst_device_id: chip, vc, num_bytes: bytes }
    }
}

/// Compact JSON, with a line for each element of an array.
struct ElementPerLine;

impl Formatter for ElementPerLine {
    fn begin_array_value<W: Write + ?Sized>(&mut self, to: &mut W, is_first: bool) -> io::Result<()> {
        to.write_all(if is_first { b"\n" } else { b",\n" })
    }

    fn end_array<W: Write + ?Sized>(&mut self, to: &mut W) -> io::Result<()> {
        to.write_all(b"\n]\n")
    }
}
