//! Races on words of L1. A word is a flag if it is a semaphore, if an atomic changes it, or once a core has
//! [polled](super::polls) it. A load from a flag races with nothing, and orders its core after the writer.

use super::calls::Trace;
use super::clock::{Clock, CoreIndex, Stamp};
use super::finding::{Cause, Side};
use super::memory::{Access, Agent, Memory, NOT_AWAITED, NOT_RESERVED, Touch, Verdict, Written};
use super::polls::Purpose;
use super::signals::SignalKey;
use super::transfers::{LINE_BYTES, SIGNAL_BYTES, Transfer, TransferId};
use super::words::Run;
use super::{Kind, State};
use std::ops::Range;
use ttsim_base::Verb;

/// A NoC read of no more than this may be a poll.
pub(super) const FLAG_READ_BYTES: u64 = 64;

pub(super) const READ_AND_WRITE: &str =
    "read by one side and written by the other, with no synchronisation between them";
pub(super) const TWO_WRITES: &str =
    "written by both sides with no synchronisation between them, so either value may remain";
pub(super) const LOST_SIGNAL: &str =
    "written with no synchronisation against an atomic on the same word, so the atomic's signal may be lost";

/// The race of a write with an earlier write or read.
pub(super) fn race(earlier: Side<'static>, both_write: bool) -> Verdict {
    Verdict::Race(Kind::DataRace, earlier, if both_write { TWO_WRITES } else { READ_AND_WRITE })
}

pub(super) fn touch_of(run: &Run, tile: u16) -> Touch {
    let agent = if run.is_direct { Agent::Core } else { Agent::Scalar };
    Touch { side: (agent.deed(run.write), run.trace(tile)), stamp: run.first(tile), is_stray: run.is_stray }
}

fn intersect(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

impl State {
    /// The coprocessor's scalar accesses count as atomic, since some are and the events do not tell which.
    fn purpose(&self, trace: Trace, is_direct: bool) -> Purpose {
        if is_direct { self.purposes.of(&self.reports.calls, trace) } else { Purpose::Atomic }
    }

    /// Whether a load of a core's own L1 is from a flag.
    pub(super) fn loads_flag(&self, load: Trace, is_direct: bool, address: u64) -> bool {
        let tile = self.tile(load.core.tile);
        tile.launch.as_ref().is_some_and(|launch| launch.semaphores.contains(&(address as u32)))
            || tile.flags.contains(&SignalKey::word(address))
            || self.purpose(load, is_direct) != Purpose::Data
    }

    /// Whether a race is among the runtime's own affairs: in a router's memory, or in a mailbox for the host.
    pub(super) fn is_runtimes_race(&self, memory: Memory, address: u64) -> bool {
        let Memory::L1(tile) = memory else { return true };
        let tile = self.tile(tile);
        let mut mailboxes = tile.firmware.iter().flatten().flat_map(|firmware| &firmware.host_mailboxes);
        tile.cores.iter().any(|core| core.role.is_router()) || mailboxes.any(|range| range.contains(&(address as u32)))
    }

    /// Holds an access against the loads and stores of its bytes.
    pub(super) fn judge_words(&self, access: &Access, in_queue: bool, verdicts: &mut Vec<Verdict>) {
        let (Memory::L1(tile), core) = (access.memory, access.trace.core) else { return };
        let is_direct = access.agent == Agent::Core;
        for (address, run) in self.tile(tile).shadow.words.within(&access.range) {
            if !run.write && !access.write || !run.is_stray && self.core(core).clock.knows(run.first(tile)) {
                continue;
            }
            let earlier = touch_of(run, tile);
            if self.follows(core, &earlier) {
                continue;
            }
            let is_atomic = || run.write && self.purpose(earlier.side.1, run.is_direct) == Purpose::Atomic;
            let is_polled = || self.loads_flag(access.trace, is_direct, address);
            // What the coprocessor moves in a queue is data.
            let may_be_flag = !in_queue || run.is_direct && access.agent != Agent::Scalar;
            match (run.write, access.write) {
                (true, false) if access.agent.uses_flags() && may_be_flag && (is_polled() || is_atomic()) => {
                    verdicts.extend([Verdict::Flag(address), Verdict::FollowsStore(run.last(tile))]);
                    continue;
                }
                (true, false) if access.may_poll_over_noc() && !self.is_in_used_queue(access) => continue,
                (false, _) if may_be_flag && self.loads_flag(earlier.side.1, run.is_direct, address) => {
                    verdicts.push(Verdict::Flag(address));
                    continue;
                }
                (_, true) if access.agent.uses_flags() => {
                    let both_atomic = self.purpose(access.trace, is_direct) == Purpose::Atomic && may_be_flag;
                    // Two stores of one value may come in either order, and a failed try for a lock changes nothing.
                    let is_idle = if is_atomic() { run.is_unchanged } else { self.is_unchanged };
                    if both_atomic || run.write && (!run.is_direct || is_idle) {
                        continue;
                    }
                }
                _ => {}
            }
            if !in_queue && self.is_common_value(access, run, tile) {
                continue;
            }
            verdicts.push(match (run.write, access.write) {
                (true, true) if is_atomic() => Verdict::Race(Kind::DataRace, earlier.side, LOST_SIGNAL),
                (true, false) if in_queue => Verdict::Race(Kind::BufferProtocol, earlier.side, NOT_AWAITED),
                (false, _) if in_queue => Verdict::Race(Kind::BufferProtocol, earlier.side, NOT_RESERVED),
                _ => race(earlier.side, run.write && access.write),
            });
        }
    }

    /// Whether a read meets a store of what several cores have stored there, so that their order cannot matter.
    fn is_common_value(&self, access: &Access, earlier: &Run, tile: u16) -> bool {
        let is_loaders = |run: &Run| run.write && (run.is_common || run.first(tile).core == earlier.first(tile).core);
        let mut runs = self.tile(tile).shadow.words.within(&access.range);
        match (earlier.write, access.write) {
            (true, false) => earlier.is_common,
            (false, true) => access.agent == Agent::Core && self.is_unchanged && runs.any(|(_, run)| is_loaders(run)),
            _ => false,
        }
    }

    /// Holds a core's load or store against the signals that have landed on its word since it last looked.
    pub(super) fn judge_signals(&self, access: &Access, verdicts: &mut Vec<Verdict>) {
        let (core, address) = (access.trace.core, access.range.start);
        let Some(signal) = self.tile(core.tile).signals.at(address) else { return };
        if !signal.has_news(core.kind) || access.agent != Agent::Core {
            return;
        }
        if !access.write && self.loads_flag(access.trace, true, address) {
            return verdicts.push(Verdict::Flag(address));
        }
        for transfer in signal.news(core.kind).filter_map(|id| self.transfer(id)) {
            let is_harmless = match transfer.verb {
                Verb::Atomic => !access.write || self.purpose(access.trace, true) == Purpose::Atomic,
                _ => access.write && self.is_unchanged,
            };
            if !is_harmless
                && transfer.is_checked_signal()
                && intersect(&transfer.far_range(), &access.range)
                && !self.has_arrived(transfer, Some(access.memory), &self.core(core).clock)
            {
                verdicts.push(match transfer.verb {
                    Verb::Atomic => Verdict::Race(Kind::DataRace, transfer.side(), LOST_SIGNAL),
                    _ => race(transfer.side(), access.write),
                });
            }
        }
    }

    /// Holds a signal that lands against the loads, the store and the other signals that its word has had.
    pub(super) fn check_signal(&mut self, tile: u16, id: TransferId, range: &Range<u64>) -> Option<()> {
        let transfer = self.transfer(id).filter(|it| it.bytes <= SIGNAL_BYTES && range.start < self.l1_bytes)?;
        let is_atomic = transfer.verb == Verb::Atomic;
        if !transfer.is_checked_signal() {
            return None;
        }
        // Two writes of one value may come in either order.
        let conflict = |other_is_atomic| match (is_atomic, other_is_atomic) {
            (true, true) => None,
            (false, false) => (!self.is_unchanged).then_some(TWO_WRITES),
            _ => Some(LOST_SIGNAL),
        };
        let runs = self.tile(tile).shadow.words.within(range).filter(|(_, run)| !transfer.clock.knows(run.first(tile)));
        let with_runs = runs.filter_map(|(address, run)| {
            let side = touch_of(run, tile).side;
            let what = match run.write {
                true => conflict(self.purpose(side.1, run.is_direct) == Purpose::Atomic)?,
                false if is_atomic || self.loads_flag(side.1, run.is_direct, address) => return None,
                false => READ_AND_WRITE,
            };
            Some((side, what))
        });
        let signal = self.tile(tile).signals.at(range.start);
        let rivals = signal.into_iter().flat_map(|signal| signal.rivals(is_atomic)).filter_map(|id| self.transfer(id));
        let is_unordered = |other: &&Transfer| {
            other.channel != transfer.channel
                && other.is_checked_signal()
                && intersect(&other.far_range(), range)
                && !self.has_arrived(other, Some(Memory::L1(tile)), &transfer.clock)
        };
        let with_signals =
            rivals.filter(is_unordered).filter_map(|it| Some((it.side(), conflict(it.verb == Verb::Atomic)?)));
        let (earlier, what) = with_runs.chain(with_signals).next()?;
        let (side, memory) = (transfer.side(), Memory::L1(tile));
        let gap = Cause::gap(transfer.trace.core, &transfer.clock, earlier.1.core);
        if !self.is_runtimes_race(memory, range.start) {
            self.reports.report_on(&[gap], Kind::DataRace, side, Some(earlier), || {
                format!("{}: {what}", memory.bytes(range, side.1.core.tile))
            });
        }
        Some(())
    }

    /// What its core had done at a store, which another core has read as a flag.
    pub(super) fn publish_store(&mut self, store: Stamp) -> Clock {
        self.snapshot(store.core);
        self.core(store.core).history.at(store)
    }

    /// The stores to some bytes that `reader` does not come after.
    fn unknown_stores(&self, reader: CoreIndex, tile: u16, range: &Range<u64>) -> Vec<Stamp> {
        let stores = self.tile(tile).shadow.words.within(range).filter(|(_, run)| run.write);
        stores.map(|(_, run)| run.last(tile)).filter(|&store| !self.core(reader).clock.knows(store)).collect()
    }

    /// A small NoC read has brought `reader` the flags that these bytes may hold.
    pub(super) fn read_flags(&mut self, reader: CoreIndex, memory: Memory, range: &Range<u64>) {
        let Memory::L1(tile) = memory else {
            let signals = self.shadow(memory).written.within(range).filter_map(Written::transfer);
            let signals = signals.filter_map(|id| self.transfer(id)).filter(|it| it.bytes <= SIGNAL_BYTES);
            let clocks = Vec::from_iter(signals.map(|signal| signal.clock.clone()));
            return clocks.iter().for_each(|clock| self.core_mut(reader).clock.join(clock));
        };
        for store in self.unknown_stores(reader, tile, range) {
            let clock = self.publish_store(store);
            self.core_mut(reader).clock.join(&clock);
        }
        self.acquire_from_afar(reader, tile, range);
    }

    /// An atomic has brought the old value of a word to `answer` in its own tile. Whoever loads that reads a flag.
    pub(super) fn copy_flag(&mut self, issuer: CoreIndex, (tile, word): (u16, &Range<u64>), answer: u32) {
        let signal = self.tile(tile).signals.at(word.start);
        let mut clocks = Vec::from_iter(signal.map(|signal| signal.clock.clone()));
        clocks.extend(self.unknown_stores(issuer, tile, word).into_iter().map(|store| self.publish_store(store)));
        self.share(issuer.tile, &(answer.into()..u64::from(answer) + SIGNAL_BYTES), true);
        for clock in clocks {
            self.change(issuer.tile, SignalKey::Word(answer), &clock);
        }
    }
}

impl Transfer {
    /// The writes that routers make to a word are credits, which the fabric keeps in order by rules of its own.
    fn is_checked_signal(&self) -> bool {
        if self.verb == Verb::Atomic { !self.is_idle } else { !self.is_from_afar() }
    }
}

impl Access {
    pub(super) fn may_poll_over_noc(&self) -> bool {
        matches!(self.agent, Agent::Noc { verb: Verb::Read, .. })
            && !self.write
            && self.range.end - self.range.start <= FLAG_READ_BYTES
    }

    /// Whether it may be such a poll of the flag that a transfer writes. Nothing tells when that lands in DRAM.
    pub(super) fn may_poll_for(&self, transfer: &Transfer, is_announced: bool) -> bool {
        self.may_poll_over_noc()
            && transfer.verb == Verb::Write
            && match self.memory {
                Memory::L1(_) => transfer.bytes <= LINE_BYTES && !is_announced,
                Memory::Dram(..) => transfer.bytes <= SIGNAL_BYTES,
            }
    }
}
