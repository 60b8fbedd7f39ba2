//! Which tiles are in a kernel.

use crate::sources::Sources;
use ttsim_chip::{Activity, TileView};
use ttsim_machine::Machine;

/// Whether any core or Tensix thread is in a user's kernel.
pub fn runs_a_kernel(sources: &Sources, machine: &Machine) -> bool {
    machine.tiles().any(|tile| has_kernel(sources, tile))
}

pub(super) fn has_kernel(sources: &Sources, tile: TileView) -> bool {
    let cores = tile.cores().map(|core| core.kind).filter(|&core| tile.activity(core) != Activity::Stopped);
    let threads = (0..3).filter_map(|thread| Some(tile.thread(thread)?.site));
    cores.map(|core| tile.site(core)).chain(threads).any(|site| sources.is_kernel(tile, site))
}
