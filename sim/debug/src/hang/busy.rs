//! Which tiles are in a kernel.

use crate::sources::Sources;
use ttsim_chip::{Activity, TileView};
use ttsim_machine::Machine;

/// Whether any core or Tensix thread is in a user's kernel.
pub fn runs_a_kernel(sources: &Sources, machine: &Machine) -> bool {
    machine.tiles().any(|tile| has_kernel(sources, tile))
}

/// Whether all that runs is known to be TT-Metalium's own: its firmware, its dispatchers and its routers.
pub fn runs_only_system_code(sources: &Sources, machine: &Machine) -> bool {
    let is_known = |tile: TileView| tile.logical().is_none() || sources.firmware(tile).is_some();
    let is_in_use = |tile: &TileView| tile.cores().any(|core| tile.activity(core.kind) != Activity::Stopped);
    let in_use = || machine.tiles().filter(is_in_use);
    in_use().any(|tile| tile.logical().is_some()) && in_use().all(|tile| is_known(tile) && !has_kernel(sources, tile))
}

pub(super) fn has_kernel(sources: &Sources, tile: TileView) -> bool {
    let cores = tile.cores().map(|core| core.kind).filter(|&core| tile.activity(core) != Activity::Stopped);
    let threads = (0..3).filter_map(|thread| Some(tile.thread(thread)?.site));
    cores.map(|core| tile.site(core)).chain(threads).any(|site| sources.is_kernel(tile, site))
}
