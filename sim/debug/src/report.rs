//! Places and faults, in words. A report has several lines and no final newline.

use crate::backtrace::MOST_CALLERS;
use crate::code::Code;
use crate::image::Frame;
use crate::sources::Sources;
use std::fmt::Write;
use ttsim_base::{CoreKind, Fault, Site, TileId};
use ttsim_chip::{Cluster, TileView};
use ttsim_machine::Machine;
use ttsim_reports::table::printable;
use ttsim_traces::{Cycle, Noc0Coord};

/// Possible callers shown.
const MAX_CHOICES: usize = 6;

/// A tile by its logical column and row, if it is a worker, and by its coordinates on NoC 0. Among several chips, the
/// name has the chip too, and an Ethernet tile's channel.
pub fn tile_name(cluster: &Cluster, tile: TileId) -> String {
    let (spec, Noc0Coord { x, y }) = (cluster.chips().get(tile.chip.index()), tile.place);
    let chip = if cluster.chips().len() > 1 { format!(" on chip {}", tile.chip.0) } else { String::new() };
    match (spec.and_then(|spec| spec.logical(tile.place)), channel(cluster, tile)) {
        (Some(logical), _) => format!("tile {logical} (NoC {x},{y}){chip}"),
        (_, Some(channel)) if !chip.is_empty() => format!("Ethernet tile {channel} (NoC {x},{y}){chip}"),
        _ => format!("tile at NoC {x},{y}{chip}"),
    }
}

/// The number of an Ethernet tile, as `--link` takes it.
pub(crate) fn channel(cluster: &Cluster, tile: TileId) -> Option<usize> {
    cluster.chips().get(tile.chip.index())?.layout.ethernet.iter().position(|&place| place == tile.place)
}

/// "cycle 12", or "nominal cycle 12" on a clock that has run at the instant speed.
pub fn cycle_name(machine: &Machine, at: Cycle) -> String {
    cycle_name_on(machine.has_nominal_clock(), at)
}

pub(crate) fn cycle_name_on(is_nominal: bool, at: Cycle) -> String {
    format!("{}cycle {at}", if is_nominal { "nominal " } else { "" })
}

pub(crate) fn site_name(cluster: &Cluster, tile: TileId, site: Site) -> String {
    match site {
        Site::HOST => format!("{}, from the host", tile_name(cluster, tile)),
        _ => format!("{}, {}, PC {:#x}", tile_name(cluster, tile), site.core, site.pc),
    }
}

/// "1 page", "2 pages".
pub(crate) fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A line for each frame, each after a newline, and what to do if they tell too little.
pub(crate) fn frame_lines(code: Option<&Code>, pc: u32, frames: &[Frame]) -> String {
    let mut text = String::new();
    for (depth, frame) in frames.iter().enumerate() {
        let link = match (depth, frame.holds_inline) {
            (0, _) => "in",
            (_, true) => "inlined into",
            (_, false) => "called from",
        };
        let _ = write!(text, "\n    {link} {frame}");
    }
    text.extend(code.and_then(|code| hint(code, pc, frames)).map(|hint| format!("\n    {hint}")));
    text
}

fn hint(code: &Code, pc: u32, frames: &[Frame]) -> Option<String> {
    let name = printable(code.image.name());
    // The function that the innermost frames are inlined into.
    let function = frames.get(frames.iter().skip(1).take_while(|frame| frame.holds_inline).count());
    if !code.contains(pc) {
        let cause = if pc == 0 { ": a null function was called, or _start returned without the exit call" } else { "" };
        Some(format!("this address is outside {name}{cause}"))
    } else if function.and_then(|frame| frame.function.as_deref()) == Some("_cstart") {
        Some("picolibc's default start-up code loops when main returns; link with --crt0=hosted".into())
    } else {
        let has_lines = frames.iter().any(|frame| frame.source.is_some());
        (!has_lines).then(|| format!("{name} has no source line for this address; build it with -g"))
    }
}

/// The calls that led to an instruction, from a search of the code.
#[derive(Default)]
pub(crate) struct Callers {
    /// The frames that are certain, innermost first.
    pub(crate) frames: Vec<Frame>,
    /// The frames of each call that may have led to those.
    choices: Vec<Vec<Frame>>,
}

impl Callers {
    pub(crate) fn find(code: &Code, pc: u32, word: impl Fn(u32) -> Option<u32>) -> Self {
        let (mut frames, mut calls) = (Vec::new(), vec![pc]);
        for _ in 0..=MOST_CALLERS {
            let [pc] = calls[..] else { break };
            frames.extend(code.frames(pc));
            calls = code.calls_to(pc, &word);
        }
        let mut choices: Vec<_> = calls.into_iter().map(|pc| code.frames(pc)).collect();
        choices.sort();
        choices.dedup();
        if choices.len() == 1 {
            frames.extend(choices.remove(0));
        }
        Self { frames, choices }
    }

    pub(crate) fn lines(&self, code: &Code, pc: u32) -> String {
        let choice = |frames: &Vec<Frame>| frame_lines(None, 0, frames).replacen("in", "perhaps called from", 1);
        frame_lines(Some(code), pc, &self.frames)
            + &self.choices.iter().take(MAX_CHOICES).map(choice).collect::<String>()
    }
}

impl Sources {
    /// The lines of a site's frames. Without the core's registers there, a caller may be one of several.
    pub(crate) fn source_lines(&self, tile: TileView, site: Site, registers: Option<[u32; 32]>) -> String {
        let Some(code) = self.code(tile, site) else { return String::new() };
        let word = |address| tile.word(site.core, address);
        match registers {
            Some(registers) => frame_lines(Some(&code), site.pc, &code.backtrace(site.pc, registers, word)),
            None => Callers::find(&code, site.pc, word).lines(&code, site.pc),
        }
    }

    /// The broken rule, then the tile, core, cycle, PC and backtrace, and the op.
    pub fn fault(&self, machine: &Machine, fault: &Fault) -> String {
        let Fault { at, tile: place, breach } = fault;
        let at = cycle_name(machine, *at);
        let Some((tile, site)) = machine.tile(*place).zip(breach.site()) else {
            let op = self.op_lines(machine.tile(*place).map(|tile| self.launch_number(tile, CoreKind::Brisc, None)));
            return format!("{breach}\n  {}, {at}{op}", tile_name(machine.cluster(), *place));
        };
        // The core has moved on if it is the coprocessor or the NoC that failed.
        let registers = tile.registers(site.core).filter(|it| it.pc == site.pc).map(|it| it.x);
        let lines = self.source_lines(tile, site, registers) + &self.op_lines([self.launch_number_at(tile, site)]);
        format!("{breach}\n  {}, {at}{lines}", site_name(machine.cluster(), *place, site))
    }
}
