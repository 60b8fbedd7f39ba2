//! The cycle in which a hung machine last got further, which can be long before the hang is noticed.

use super::livelock::Loops;
use crate::code::Code;
use crate::metalium::kernel_name;
use crate::sources::Sources;
use ttsim_chip::{Activity, TileView};
use ttsim_machine::Machine;
use ttsim_traces::Cycle;

/// The latest cycle in which a core began to wait, exited or fetched new code, or a packet arrived. `None` if unknown.
pub(super) fn began(sources: &Sources, machine: &Machine, loops: &Loops) -> Option<Cycle> {
    let has_polls = loops.values().any(|it| it.uses_noc);
    let is_stuck =
        |tile: TileView, core| tile.activity(core) != Activity::Running || loops.contains_key(&tile.id().core(core));
    let progress = |tile: TileView| {
        let cores = tile.cores().filter(move |core| is_stuck(tile, core.kind));
        let cores = cores.map(|core| tile.progressed_at(core.kind, loops.contains_key(&core)));
        // Under a host, the dispatcher may go on polling the tile.
        cores.chain((sources.is_loaded(tile.id()) && !has_polls).then(|| tile.last_arrival())).max()
    };
    machine.tiles().filter(|&tile| is_workers(sources, tile)).filter_map(progress).max().filter(|&at| at > Cycle::ZERO)
}

/// Whether each core is in a user's kernel, or in the firmware that waits for one. The dispatcher and routers never stop.
fn is_workers(sources: &Sources, tile: TileView) -> bool {
    let is_firmware = |code: Code| tile.logical().is_some() && kernel_name(code.image.name().as_ref()).is_none();
    let mut cores = tile.cores().filter(|core| tile.activity(core.kind) != Activity::Stopped);
    sources.is_loaded(tile.id())
        || cores.all(|core| {
            let site = tile.site(core.kind);
            sources.is_kernel(tile, site) || sources.code(tile, site).is_some_and(is_firmware)
        })
}
