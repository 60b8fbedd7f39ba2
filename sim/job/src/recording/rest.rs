//! Tells when a replay waits in vain, on a chip that is never quite idle.
//!
//! Wormhole's firmware counts a heartbeat on the Ethernet cores, and under fast dispatch a core of the dispatcher keeps
//! reading the clock. Neither will bring what the host waits for.

use ttsim_chip::{Activity, Chip, TileView};
use ttsim_debug::Sources;
use ttsim_machine::Machine;
use ttsim_traces::Cycle;

/// Such a chip is at rest after this many cycles, and after this many times as long as the recorded host waited.
const REST_CYCLES: u64 = 1 << 20;
const REST_FACTOR: u64 = 16;
/// The cycles between two looks.
const LOOK_CYCLES: u32 = 16_384;

#[derive(Default)]
pub(super) struct RestWatch {
    next_look: Cycle,
    /// The packets so far and the workers' resting points, and since when they have been so.
    state: Option<((u64, u64), Cycle)>,
}

impl RestWatch {
    /// The host has written to the chip.
    pub(super) fn disturb(&mut self) {
        self.state = None;
    }

    /// Whether nothing else has moved for long, given the cycles that the recorded host waited.
    pub(super) fn is_at_rest(&mut self, machine: &Machine, sources: &Sources, waited: u64) -> bool {
        let now = machine.now();
        if now >= self.next_look {
            self.next_look = now + LOOK_CYCLES;
            let packets = machine.chips().iter().map(Chip::packets_delivered).sum::<Option<u64>>();
            let workers = machine.tiles().filter(|tile| tile.logical().is_some());
            let points =
                workers.map(|tile| tile.resting_point().or_else(|| runs_system_code(sources, tile).then_some(0)));
            let state = packets.and_then(|packets| Some((packets, points.sum::<Option<u64>>()?)));
            if state != self.state.map(|(before, _)| before) {
                self.state = state.map(|state| (state, now));
            }
        }
        self.state.is_some_and(|(_, since)| now.since(since) >= REST_CYCLES.max(REST_FACTOR * waited))
    }
}

fn runs_system_code(sources: &Sources, tile: TileView) -> bool {
    let mut cores = tile.cores().filter(|core| tile.activity(core.kind) != Activity::Stopped);
    cores.all(|core| sources.code(tile, tile.site(core.kind)).is_some_and(|code| code.is_system))
}
