//! Tells when a replay waits in vain, on a chip that is never quite idle.
//!
//! Wormhole's firmware counts a heartbeat on the Ethernet cores, and the fabric's routers go round their loops there.
//! Under fast dispatch a core of the dispatcher keeps reading the clock, and with `DPRINT` another polls the tiles over
//! the NoC. None will bring what the host waits for.

use ttsim_chip::{Activity, Chip, TileView};
use ttsim_debug::Sources;
use ttsim_machine::Machine;
use ttsim_traces::Cycle;

/// Such a chip is at rest after this many cycles, and after this many times as long as the recorded host waited.
const REST_CYCLES: u64 = 1 << 20;
const REST_FACTOR: u64 = 16;
/// The first of these while the dispatcher's packets go on.
const POLLING_REST_CYCLES: u64 = 1 << 22;
/// The cycles between two looks.
const LOOK_CYCLES: u32 = 16_384;

/// A count that grows while something moves, and since when it has stood still.
#[derive(Clone, Default)]
struct Standstill(Option<(u64, Cycle)>);

impl Standstill {
    fn see(&mut self, count: Option<u64>, now: Cycle) {
        if count != self.0.map(|(before, _)| before) {
            self.0 = count.map(|count| (count, now));
        }
    }

    fn cycles(&self, now: Cycle) -> u64 {
        self.0.map_or(0, |(_, since)| now.since(since))
    }
}

#[derive(Clone, Default)]
pub(super) struct RestWatch {
    next_look: Cycle,
    /// Of the workers, and of the traffic with the host's memory. The dispatcher is no worker.
    work: Standstill,
    packets: Standstill,
    has_dispatcher: bool,
}

impl RestWatch {
    /// The host has written to the chip.
    pub(super) fn disturb(&mut self) {
        self.work = Standstill::default();
    }

    /// Whether nothing else has moved for long. `traffic` counts the chip's accesses to the host's memory, and `waited`
    /// is how long the recorded host waited.
    pub(super) fn is_at_rest(&mut self, machine: &Machine, sources: &Sources, traffic: u64, waited: u64) -> bool {
        let now = machine.now();
        if now >= self.next_look {
            let is_dispatcher = |tile: &TileView| traffic != 0 && runs_system_code(sources, *tile);
            let is_router = |tile| !machine.cluster().links().is_empty() && only_routes(sources, tile);
            let tiles = machine.tiles().filter(|&tile| tile.logical().is_some() && !is_router(tile));
            let (dispatchers, workers): (Vec<_>, Vec<_>) = tiles.partition(is_dispatcher);
            // The rounds of a spin do not count.
            let instructions: u64 = workers.iter().map(|tile| tile.instructions(Cycle::ZERO)).sum();
            self.work.see(Some(instructions + traffic), now);
            self.packets.see(machine.chips().iter().map(Chip::packets_delivered).sum(), now);
            (self.next_look, self.has_dispatcher) = (now + LOOK_CYCLES, !dispatchers.is_empty());
        }
        let still = if self.has_dispatcher && self.work.cycles(now) >= POLLING_REST_CYCLES {
            self.work.cycles(now)
        } else {
            self.work.cycles(now).min(self.packets.cycles(now))
        };
        still >= REST_CYCLES.max(REST_FACTOR * waited)
    }
}

/// Whether a core of the tile is running, and none is in a user's kernel.
fn runs_system_code(sources: &Sources, tile: TileView) -> bool {
    let mut cores = tile.cores().map(|core| core.kind).filter(|&core| tile.activity(core) != Activity::Stopped);
    tile.cores().any(|core| tile.activity(core.kind) == Activity::Running)
        && cores.all(|core| sources.code(tile, tile.site(core)).is_some_and(|code| code.is_system))
}

/// Whether a worker has running cores, and all are in the fabric's routers. Whatever work it does shows in the packets.
fn only_routes(sources: &Sources, tile: TileView) -> bool {
    let cores = tile.cores().map(|core| core.kind).filter(|&core| tile.activity(core) == Activity::Running);
    let mut codes = cores.map(|core| sources.code(tile, tile.site(core))).peekable();
    codes.peek().is_some() && codes.all(|code| code.is_some_and(|code| code.is_router))
}
