//! Where the cores are under a host whose programs are unknown, as those that tt-exalens loads.

use crate::report::tile_name;
use crate::sources::{Sources, is_base_firmware};
use std::collections::BTreeMap;
use ttsim_chip::Activity;
use ttsim_machine::Machine;

const MAX_LINES: usize = 20;

/// A line, after a newline, for each core and PC on the tiles without TT-Metalium's firmware.
///
/// Under TT-Metalium that leaves the Ethernet tiles, whose idle loops would be in every report, so they are left out.
pub fn unknown_positions(sources: &Sources, machine: &Machine) -> String {
    let mut tiles_at = BTreeMap::<_, Vec<_>>::new();
    let (known, unknown): (Vec<_>, Vec<_>) = machine.tiles().partition(|&tile| sources.launch_protocol(tile).is_some());
    for tile in unknown.into_iter().filter(|tile| known.is_empty() || tile.logical().is_some()) {
        let is_shown = |&core: &_| tile.activity(core) != Activity::Stopped && !is_base_firmware(tile, tile.site(core));
        for core in tile.cores().map(|core| core.kind).filter(is_shown) {
            tiles_at.entry((core, tile.site(core).pc)).or_default().push(tile.id());
        }
    }
    let more = |count: usize, text: &str| if count == 0 { String::new() } else { format!("{text}and {count} more") };
    let lines = tiles_at.iter().take(MAX_LINES).map(|((core, pc), tiles)| {
        format!(
            "\n  {core} is at PC {pc:#x} on {}{}",
            tile_name(machine.cluster(), tiles[0]),
            more(tiles.len() - 1, " ")
        )
    });
    lines.chain([more(tiles_at.len().saturating_sub(MAX_LINES), "\n  ")]).collect()
}
