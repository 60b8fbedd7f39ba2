//! A launch's NoC commands in the JSON that tt-npe reads: one flat array, sorted by tile, core and time.
//!
//! The fields are those that tt-npe's `ingestWorkload.cpp` takes from TT-Metalium's NoC traces.

use std::io::{self, Write};
use std::path::Path;
use ttsim_traces::{LaunchStats, Noc0Coord};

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

/// The name of a launch's file, after the pattern of TT-Metalium's own.
pub fn file_name(launch: &LaunchStats) -> String {
    let name = launch.summary.kernels.first().map_or("", String::as_str).chars().take(64);
    let name: String = name.map(|character| if character.is_ascii_alphanumeric() { character } else { '_' }).collect();
    format!("noc_trace_dev0_{name}_ID{}.json", launch.summary.index)
}

/// Whether [`file_name`] could give this.
pub fn is_file_name(path: &Path) -> bool {
    path.to_str().is_some_and(|name| name.starts_with("noc_trace_") && name.ends_with(".json"))
}

/// Writes a launch, given the commands of the core with a name at a place. Each kernel is a zone around its commands.
pub fn write<'a>(
    launch: &LaunchStats,
    commands: impl Fn(Noc0Coord, &str) -> &'a [Command],
    to: &mut dyn Write,
) -> io::Result<()> {
    let mut cores: Vec<_> =
        launch.tiles.iter().flat_map(|tile| tile.cores.iter().map(|core| (tile.place, core))).collect();
    cores.sort_by_key(|(place, core)| (*place, core.core));
    to.write_all(b"[")?;
    for (nth, (place @ Noc0Coord { x, y }, core)) in cores.into_iter().enumerate() {
        let processor = core.core.to_uppercase().replace("TRISC", "TRISC_");
        let source = format!(r#""proc":"{processor}","sx":{x},"sy":{y},"src_device_id":0"#);
        let zone = |phase: &str, at: u64| {
            let (zone, at) = (processor.split('_').next().unwrap_or_default(), at - launch.summary.start);
            format!(r#"{{{source},"zone":"{zone}-KERNEL","zone_phase":"{phase}","timestamp":{at}}}"#)
        };
        write!(to, "{}\n{}", if nth == 0 { "" } else { "," }, zone("ZONE_START", core.start))?;
        for &Command { at, noc, channel, bytes, action } in commands(place, core.core) {
            write!(to, ",\n{{{source},\"noc\":\"NOC_{noc}\",")?;
            let mut unicast = |kind, Noc0Coord { x, y }: Noc0Coord| write!(to, r#""type":"{kind}","dx":{x},"dy":{y}"#);
            match action {
                Action::Read(end) => unicast("READ", end),
                Action::Write(end) => unicast("WRITE_", end),
                Action::Atomic(end) => unicast("SEMAPHORE_INC", end),
                Action::Multicast(least, greatest) => {
                    // A rectangle starts at its upstream corner.
                    let (Noc0Coord { x: x0, y: y0 }, Noc0Coord { x: x1, y: y1 }) =
                        if noc == 0 { (least, greatest) } else { (greatest, least) };
                    write!(to, r#""type":"WRITE_MULTICAST","mcast_start_x":{x0},"mcast_start_y":{y0},"#)?;
                    write!(to, r#""mcast_end_x":{x1},"mcast_end_y":{y1}"#)
                }
            }?;
            let (channel, at) = (channel.map_or(-1, i32::from), at.saturating_sub(launch.summary.start));
            write!(to, r#","dst_device_id":0,"vc":{channel},"num_bytes":{bytes},"timestamp":{at}}}"#)?;
        }
        write!(to, ",\n{}", zone("ZONE_END", core.start + core.cycles))?;
    }
    to.write_all(b"\n]\n")
}
