//! Parking: a core in a loop that changes nothing costs nothing until a word that it reads changes.
//!
//! At backward branches the core is compared with an earlier snapshot of itself. If nothing differs but the time, and
//! it changed no memory meanwhile, it will repeat that round for as long as the words that it read stay the same. On
//! waking it is credited the whole rounds, and runs the rest of the last one on the old values.
//!
//! The accesses of a spinning core are exempt from L1's arbitration, the store queue and the L0 cache's random flush.
//! Reference mode detects spinning in the same way and grants the same exemption, but executes every round.

use super::{Core, Pause, Predictor, State, l0::Tags};
use crate::bus::{Bus, Region};
use arrayvec::ArrayVec;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{L1, ROW_BYTES};
use ttsim_traces::Cycle;

/// A loop that reads more words than this is not parked.
const MOST_WATCHES: usize = 32;
/// A round of more backward branches than this is not recognised.
const LONGEST_ROUND: u32 = 1024;

/// The state of a core that decides what it does next, with times counted from the present.
#[derive(Clone, Copy, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub(super) struct Snapshot {
    pc: u32,
    x: [u32; 32],
    waits: [u8; 32],
    memory_waits: [u8; 5],
    /// Until all results are ready, and until just after the prefetcher has its next line.
    other_waits: [u8; 2],
    queued: u8,
    predictor: Predictor,
    l0: Tags,
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub(super) struct Spin {
    /// Backward branches since the core last did something that a parked core cannot.
    quiet_branches: u32,
    /// The core has come back to `snapshot`, and the tile has yet to check the words that it read.
    suspected: bool,
    /// The registers have come back to `snapshot` at least once. Stores then rewrite what is there, and are not queued.
    repeats: bool,
    /// Since `snapshot`, something took a time that it may not take again.
    varied: bool,
    /// A register that differed last time, which makes most comparisons a single one.
    busy_register: u8,
    /// Loads before this cycle belong to a spin.
    exempt_until: Cycle,
    /// When `snapshot` was taken or, once the core spins, when it was seen again.
    time: Cycle,
    retired: u64,
    round_cycles: u64,
    round_instructions: u64,
    /// The words read since `snapshot`, and their values.
    watches: ArrayVec<(u32, u32), MOST_WATCHES>,
    snapshot: Snapshot,
}

/// What a backward branch calls for.
pub(super) struct Round {
    /// The core may be back at the snapshot.
    may_repeat: bool,
    /// It is time for a new one.
    renew: bool,
}

/// The count of quiet branches at which the first snapshot is taken; most loops that store never get there.
const FIRST_SNAPSHOT: u32 = 2;

impl Spin {
    /// The core did something that a parked core cannot.
    #[inline]
    pub(super) fn disturb(&mut self) {
        (self.quiet_branches, self.repeats) = (0, false);
    }

    /// The same without a branch, since whether a store changes anything is hard to predict.
    #[inline(always)]
    pub(super) fn disturb_if(&mut self, condition: bool) {
        self.quiet_branches &= u32::from(condition).wrapping_sub(1);
        self.repeats &= !condition;
    }

    /// An access met a queue or a conflict.
    #[inline]
    pub(super) fn vary(&mut self) {
        self.varied = true;
    }

    #[inline]
    pub(super) fn repeats(&self) -> bool {
        self.repeats
    }

    /// The backward branches towards the next snapshot, unless the core is in a spin or near one in cycle `now`.
    pub(super) fn quiet_branches(&self, now: Cycle) -> Option<u32> {
        (!(self.repeats || self.suspected || self.is_exempt(now))).then_some(self.quiet_branches)
    }

    /// Follows instructions that were skipped and are no spin. The snapshot is then older than it should be.
    pub(super) fn skip_to(&mut self, quiet_branches: u32) {
        (self.quiet_branches, self.snapshot.pc) = (quiet_branches, u32::MAX);
    }

    /// When the spin was recognised.
    pub(super) fn since(&self) -> Cycle {
        self.time
    }

    /// Something outside the core has changed it, so a round that it has just seen may not repeat.
    pub(super) fn forget(&mut self) {
        self.suspected = false;
        self.disturb();
    }

    #[inline]
    pub(super) fn is_suspected(&self) -> bool {
        self.suspected
    }

    #[inline]
    pub(super) fn is_exempt(&self, cycle: Cycle) -> bool {
        cycle < self.exempt_until
    }

    /// Notes that the core read `values` from the words at `address`.
    #[inline]
    pub(super) fn watch(&mut self, address: u32, values: &[u32]) {
        if self.repeats {
            self.add_watches(address, values);
        }
    }

    #[inline(never)]
    fn add_watches(&mut self, first: u32, values: &[u32]) {
        for (index, &value) in (0..).zip(values) {
            let address = first + 4 * index;
            match self.watched(address) {
                Some(seen) if seen == value => {}
                None if !self.watches.is_full() => self.watches.push((address, value)),
                _ => return self.disturb(),
            }
        }
    }

    /// Replaces the words at `first` with what the spin read there.
    #[inline(never)]
    pub(super) fn recall(&self, first: u32, values: &mut [u32]) {
        for (index, value) in (0..).zip(values) {
            *value = self.watched(first + 4 * index).unwrap_or(*value);
        }
    }

    /// The value that the spin reads at `address`.
    #[inline]
    pub(super) fn watched(&self, address: u32) -> Option<u32> {
        self.watches.iter().find(|watch| watch.0 == address).map(|watch| watch.1)
    }
}

impl Core {
    /// Called after a backward branch. Tells whether [`Self::look_for_spin`] has anything to do.
    #[inline(always)]
    pub(super) fn count_round(&mut self, pc: u32, at: Cycle) -> Option<Round> {
        let spin = &mut self.spin;
        if spin.is_exempt(at) {
            return None;
        }
        spin.quiet_branches = spin.quiet_branches.wrapping_add(1);
        let (count, register) = (spin.quiet_branches, usize::from(spin.busy_register) % 32);
        if count < FIRST_SNAPSHOT {
            return None;
        }
        let may_repeat =
            count > FIRST_SNAPSHOT && pc == spin.snapshot.pc && self.x[register] == spin.snapshot.x[register];
        // At each power of two, and then at each multiple of the longest round.
        let renew = count & (count - 1).min(LONGEST_ROUND - 1) == 0;
        (may_repeat || renew).then_some(Round { may_repeat, renew })
    }

    /// Gives way if the core seems to spin. Most loops never come back to the same registers, so until this one has,
    /// only those are looked at.
    #[inline(never)]
    pub(super) fn look_for_spin(&mut self, Round { may_repeat, renew }: Round) -> Result<(), Pause> {
        let (spin, x) = (&mut self.spin, &self.x[..32]);
        // One test for all registers, which the host makes in a few vector instructions.
        let same = may_repeat && x.iter().zip(&spin.snapshot.x).fold(0, |bits, (now, then)| bits | now ^ then) == 0;
        if may_repeat && !same {
            spin.busy_register = x.iter().zip(&spin.snapshot.x).position(|(now, then)| now != then).unwrap_or(0) as u8;
        }
        if same {
            spin.varied |= !std::mem::replace(&mut spin.repeats, true);
            return if self.compare_snapshots(renew) { Err(Pause::Disturbed) } else { Ok(()) };
        }
        if renew {
            (spin.snapshot.pc, spin.varied) = (self.pc, true);
            spin.snapshot.x.copy_from_slice(x);
        }
        Ok(())
    }

    /// For a core whose registers are those of the snapshot.
    #[inline(never)]
    fn compare_snapshots(&mut self, renew: bool) -> bool {
        // In instant mode, nothing but the registers decides what a core does next.
        let snapshot = (!self.instant).then(|| self.snapshot(self.spin.snapshot.x));
        let (time, retired, spin) = (self.time, self.retired, &mut self.spin);
        if !spin.varied && snapshot.as_ref().is_none_or(|snapshot| *snapshot == spin.snapshot) {
            (spin.round_cycles, spin.round_instructions) = (time - spin.time, retired - spin.retired);
            (spin.suspected, spin.time, spin.retired) = (true, time, retired);
            return true;
        }
        if renew || spin.varied {
            (spin.time, spin.retired, spin.varied) = (time, retired, false);
            snapshot.into_iter().for_each(|snapshot| spin.snapshot = snapshot);
            spin.watches.clear();
        }
        false
    }

    #[inline(always)]
    pub(super) fn snapshot(&self, x: [u32; 32]) -> Snapshot {
        let (pc, time, retired) = (self.pc, self.time, self.retired);
        let wait = |ready: Cycle| ready.since(time).min(u8::MAX.into()) as u8;
        let mut waits = [0; 32];
        if time < self.all_ready {
            waits.iter_mut().zip(&self.ready).for_each(|(place, &ready)| *place = wait(ready));
        }
        Snapshot {
            pc,
            x,
            waits,
            memory_waits: self.memory.pending().map(wait),
            other_waits: [self.all_ready, self.icache.next_fill() + 1].map(wait),
            queued: self.queued.destination(retired),
            predictor: self.predictor,
            l0: self.l0.tags,
        }
    }

    /// Parks a suspected core if what it read still holds, and tells whether it did.
    pub(super) fn confirm_spin(&mut self, bus: &Bus, now: Cycle) -> bool {
        if now < self.time {
            self.due = self.time;
            return true;
        }
        self.spin.suspected = false;
        self.spin.disturb();
        if self.requests != 0 || self.spin_is_over(bus) {
            return false;
        }
        (self.state, self.spin.exempt_until) = (State::Spinning, Cycle::NEVER);
        self.due = if bus.options.plain && !self.instant { now } else { Cycle::NEVER };
        true
    }

    /// Whether a word that the spin reads has changed.
    pub(crate) fn spin_is_over(&self, bus: &Bus) -> bool {
        self.spin.watches.iter().any(|&(address, value)| bus.peek(self.kind, address) != Some(value))
    }

    /// The words that a spinning core reads, with their values.
    pub(crate) fn watches(&self) -> &[(u32, u32)] {
        &self.spin.watches
    }

    /// The rows of L1 that a spinning core loads in [`L1::POLL_CYCLES`] cycles.
    pub(crate) fn poll_rate(&self) -> u32 {
        // A load through the L0 cache reads, and watches, a whole row.
        let rows = self.spin.watches.chunk_by(|a, b| a.0 / ROW_BYTES == b.0 / ROW_BYTES);
        let loads = rows.filter(|words| Region::of(words[0].0) == Region::L1).count() as u32;
        loads * L1::POLL_CYCLES / self.spin.round_cycles.clamp(1, u32::MAX.into()) as u32
    }

    /// Ends a spin: loads from cycle `at` on see the tile as it is.
    pub(crate) fn wake(&mut self, at: Cycle) {
        let parked = self.due == Cycle::NEVER;
        (self.state, self.spin.exempt_until) = (State::Running, at);
        self.spin.disturb();
        if parked {
            self.skip_rounds(at);
            self.due = at;
        }
    }

    /// Credits a parked core with the whole rounds that fit before cycle `at`.
    #[inline]
    pub(super) fn skip_rounds(&mut self, at: Cycle) {
        let rounds = at.since(self.time) / self.spin.round_cycles;
        self.retired += rounds * self.spin.round_instructions;
        self.delay(rounds * self.spin.round_cycles, rounds * self.spin.round_instructions);
    }

    /// Moves the times of a snapshot on, for instructions that were skipped.
    #[inline]
    pub(super) fn delay(&mut self, cycles: u64, instructions: u64) {
        self.time.0 += cycles;
        if self.instant {
            return;
        }
        self.ready[..32].iter_mut().for_each(|ready| ready.0 += cycles);
        self.all_ready.0 += cycles;
        self.memory.delay(cycles);
        self.icache.delay(cycles);
        self.queued.skip(instructions);
    }

    /// The cycles in a round, if the core spins or seems to.
    pub(crate) fn spin_period(&self) -> Option<u64> {
        (self.state == State::Spinning || self.spin.suspected).then_some(self.spin.round_cycles)
    }

    /// Instructions retired by cycle `now`. Of a spin that still goes on, only whole rounds count.
    pub(crate) fn instructions(&self, now: Cycle) -> u64 {
        match self.state {
            State::Spinning => {
                self.spin.retired + now.since(self.spin.time) / self.spin.round_cycles * self.spin.round_instructions
            }
            _ => self.retired,
        }
    }
}
