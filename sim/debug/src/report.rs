//! Places and faults, in words. A report has several lines and no final newline.

use crate::frames::{Callers, frame_lines};
use crate::sources::Sources;
use ttsim_base::{CoreKind, Fault, Site, TileId};
use ttsim_chip::{Cluster, TileView};
use ttsim_machine::Machine;
use ttsim_traces::{Cycle, Noc0Coord};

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

/// "cycle 12", or "nominal cycle 12" on a clock that has run in instant mode.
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

/// The closing line of a report, after a newline.
pub(crate) fn fix_line(fix: &str) -> String {
    format!("\n  usual fix: {fix}")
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
        let (at, fix) = (cycle_name(machine, *at), breach.fix().map(fix_line).unwrap_or_default());
        let Some((tile, site)) = machine.tile(*place).zip(breach.site()) else {
            let op = self.op_lines(machine.tile(*place).map(|tile| self.launch_number(tile, CoreKind::Brisc, None)));
            return format!("{breach}\n  {}, {at}{op}{fix}", tile_name(machine.cluster(), *place));
        };
        // The core has moved on if it is the coprocessor or the NoC that failed.
        let registers = tile.registers(site.core).filter(|it| it.pc == site.pc).map(|it| it.x);
        let lines = self.source_lines(tile, site, registers) + &self.op_lines([self.launch_number_at(tile, site)]);
        format!("{breach}\n  {}, {at}{lines}{fix}", site_name(machine.cluster(), *place, site))
    }
}
