//! A core's timing with the time taken out. A loop that comes back to the same phase repeats its cycles too.

use super::counting::CountingLoop;
use super::load_store::LoadStoreUnit;
use super::spin::Snapshot;
use super::{Core, State};
use crate::bus::Bus;
use ttsim_base::Client;
use ttsim_traces::Cycle;

/// A store from the queue may book L1 for a cycle that has passed, but not by more than this.
const STORE_LAG: u32 = 256;

/// All that decides when a core that has L1 to itself executes its next instructions.
#[derive(PartialEq, Eq)]
pub(crate) struct Phase {
    snapshot: Snapshot,
    quiet_branches: u32,
    memory: LoadStoreUnit,
    l0_random: u32,
    /// Until the next instruction starts, and until L1 has done all accesses.
    waits: [u64; 2],
}

impl Phase {
    /// The same for a caller that keeps the count towards the search for spins itself.
    pub(crate) fn without_quiet_branches(self) -> Self {
        Self { quiet_branches: 0, ..self }
    }
}

impl Core {
    pub(crate) fn retired(&self) -> u64 {
        self.retired
    }

    /// The first cycle in which its next instruction can start.
    pub(crate) fn time(&self) -> Cycle {
        self.time
    }

    /// A number that changes whenever its instruction cache does.
    pub(crate) fn cache_fills(&self) -> u32 {
        self.icache.fills
    }

    /// Its phase between two turns, unless it is stalled or may be about to be parked.
    pub(crate) fn phase(&self, bus: &Bus) -> Option<Phase> {
        Some(Phase {
            snapshot: self.snapshot([0; 32]),
            quiet_branches: self.spin.quiet_branches(self.time).filter(|_| self.state == State::Running)?,
            memory: self.memory.relative_to(self.time, STORE_LAG),
            l0_random: self.l0.random,
            waits: [self.due.since(self.time), (bus.io.l1.booked_until() + STORE_LAG).since(self.time)],
        })
    }

    /// Skips two or more `rounds` of a loop, which take `cycles` and end in the same phase.
    pub(crate) fn skip_to_same_phase(&mut self, bus: &mut Bus, counting: &CountingLoop, rounds: u64, cycles: u64) {
        self.skip_counting(bus, counting, rounds);
        self.keep_phase(bus, cycles, rounds * counting.instructions());
    }

    /// Moves all of its times on, for skipped instructions that take `cycles` and end in the same phase.
    pub(crate) fn keep_phase(&mut self, bus: &mut Bus, cycles: u64, instructions: u64) {
        bus.io.l1.delay_bookings(Client::Core(self.kind), cycles);
        self.memory.delay_stores(cycles);
        self.delay(cycles, instructions);
        (self.due.0, self.acted_at.0) = (self.due.0 + cycles, self.acted_at.0 + cycles);
    }
}
