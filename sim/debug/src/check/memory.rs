//! Each access, held against the last write, the last read and the pending transfers of the same bytes.

use super::calls::Trace;
use super::clock::{CoreIndex, Stamp};
use super::finding::{Cause, Side};
use super::links;
use super::races::{LOST_SIGNAL, READ_AND_WRITE, race};
use super::signals::SignalKey;
use super::transfers::{Channel, FABRIC_WRITE, LINE_BYTES, SIGNAL_BYTES, Transfer, TransferId, transfer_name};
use super::words::{Run, Words};
use super::{Kind, State};
use crate::spans::Spans;
use std::ops::Range;
use ttsim_base::{ChipId, Verb};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Memory {
    /// That of the tile with this index.
    L1(u16),
    Dram(ChipId, usize),
}

impl Memory {
    /// "2048 bytes at 0x1000 of DRAM channel 2", as seen from a tile.
    pub(super) fn bytes(self, range: &Range<u64>, from: u16) -> String {
        let memory = match self {
            Self::L1(tile) if tile == from => String::new(),
            Self::L1(_) => " of another tile".into(),
            Self::Dram(_, channel) => format!(" of DRAM channel {channel}"),
        };
        format!("{} at {:#x}{memory}", crate::report::count(range.end - range.start, "byte"), range.start)
    }
}

/// What makes an access. Unpackers and packers come with the code of their format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Agent {
    Core,
    Unpacker(u8),
    Packer(u8),
    /// The Scalar Unit or the Mover.
    Scalar,
    Noc {
        id: TransferId,
        channel: Channel,
        far: Option<Memory>,
        verb: Verb,
    },
}

impl Agent {
    /// Whether what it reads or writes may be a flag, and not only data.
    pub(super) fn uses_flags(self) -> bool {
        matches!(self, Self::Core | Self::Scalar)
    }

    pub(super) fn deed(self, write: bool) -> &'static str {
        match (self, write) {
            (Self::Core, false) => "the load",
            (Self::Core, true) => "the store",
            (Self::Unpacker(_), _) => "the unpack",
            (Self::Packer(_), _) => "the pack",
            (Self::Scalar, _) => "the coprocessor's access",
            (Self::Noc { channel, verb, .. }, _) => transfer_name(channel.is_link(), verb),
        }
    }
}

pub(super) struct Access {
    pub(super) trace: Trace,
    /// If a router makes it, the kernel's write that it passes on.
    pub(super) sender: Option<Trace>,
    pub(super) agent: Agent,
    pub(super) memory: Memory,
    pub(super) range: Range<u64>,
    pub(super) write: bool,
}

impl Access {
    pub(super) fn side(&self) -> Side<'static> {
        self.sender.map_or((self.agent.deed(self.write), self.trace), |sender| (FABRIC_WRITE, sender))
    }

    /// "2048 bytes at 0x1000 of DRAM channel 2".
    pub(super) fn bytes(&self) -> String {
        self.memory.bytes(&self.range, self.trace.core.tile)
    }

    /// Whether it is the far end of an atomic or a small write, which is judged when it lands.
    fn is_signal(&self) -> bool {
        matches!(self.agent, Agent::Noc { verb: Verb::Write | Verb::Atomic, .. })
            && self.write
            && self.range.end - self.range.start <= SIGNAL_BYTES
    }
}

/// An access that took effect at once.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub(super) side: Side<'static>,
    pub(super) stamp: Stamp,
    /// It was to a page that its core had already pushed or popped.
    pub(super) is_stray: bool,
}

#[derive(Clone)]
pub(super) enum Written {
    Transfer(TransferId),
    /// With the code of the format.
    Packed(Touch, u8),
}

impl Written {
    pub(super) fn transfer(&self) -> Option<TransferId> {
        if let &Self::Transfer(id) = self { Some(id) } else { None }
    }
}

/// What is known of a memory's bytes.
#[derive(Default)]
pub(super) struct Shadow {
    /// The accesses of the tile's own cores. The other fields are for those of transfers, packers and unpackers.
    pub(super) words: Words,
    pub(super) written: Spans<Written>,
    /// The sources of NoC writes, and in L1 those of NoC reads.
    pub(super) leaving: Spans<TransferId>,
    pub(super) fetched: Spans<TransferId>,
    /// What unpackers and packers have read.
    pub(super) read: Spans<Touch>,
    /// All reads outside circular buffers, if there are other chips.
    pub(super) read_elsewhere: Spans<Touch>,
}

impl Shadow {
    pub(super) fn forget(&mut self, range: &Range<u64>) {
        self.words.remove(range);
        self.forget_bulk(range);
    }

    /// Whether anything but this core has read any of these bytes since they were last written.
    pub(super) fn is_read_by_another(&self, core: CoreIndex, range: &Range<u64>) -> bool {
        self.words.within(range).any(|(_, run)| !run.write && run.first(core.tile).core != core)
            || self.read.within(range).any(|touch| touch.stamp.core != core)
            || self.leaving.within(range).chain(self.fetched.within(range)).next().is_some()
    }

    pub(super) fn forget_bulk(&mut self, range: &Range<u64>) {
        self.written.remove(range);
        self.forget_bulk_reads(range);
    }

    fn forget_bulk_reads(&mut self, range: &Range<u64>) {
        self.leaving.remove(range);
        self.fetched.remove(range);
        self.read.remove(range);
        self.read_elsewhere.remove(range);
    }
}

/// What an access makes of an earlier one.
pub(super) enum Verdict {
    Race(Kind, Side<'static>, &'static str),
    /// The same where a barrier or flush is missing after this transfer.
    Pending(Kind, TransferId, &'static str),
    /// The word at this address serves as a flag.
    Flag(u64),
    /// A core has read a flag, and now comes after the store or the transfer that wrote it.
    FollowsStore(Stamp),
    FollowsTransfer(TransferId),
}

pub(super) const NOT_AWAITED: &str = "read without waiting for the producer's push, or written after that push";
pub(super) const NOT_RESERVED: &str = "overwritten without waiting for the consumer's pop, or read after that pop";

impl State {
    pub(super) fn shadow(&self, memory: Memory) -> &Shadow {
        match memory {
            Memory::L1(tile) => &self.tile(tile).shadow,
            Memory::Dram(chip, channel) => &self.dram[chip.index()][channel],
        }
    }

    fn shadow_mut(&mut self, memory: Memory) -> &mut Shadow {
        match memory {
            Memory::L1(tile) => &mut self.tile_mut(tile).shadow,
            Memory::Dram(chip, channel) => &mut self.dram[chip.index()][channel],
        }
    }

    pub(super) fn access(&mut self, access: &Access) {
        let is_register = matches!(access.memory, Memory::L1(_)) && access.range.start >= self.l1_bytes;
        if access.range.is_empty() || is_register {
            return;
        }
        if let Memory::L1(tile) = access.memory {
            self.end_sweeps(tile, &access.range);
        }
        self.check_bounds(access);
        self.check_format(access);
        let (core, queue, mut verdicts) = (access.trace.core, self.queue_at(access), Vec::new());
        if access.agent.uses_flags() {
            self.judge_signals(access, &mut verdicts);
            if !access.write {
                self.acquire(core, SignalKey::word(access.range.start));
            }
        } else if let Memory::L1(tile) = access.memory {
            self.share(tile, &access.range, access.write);
        }
        self.judge(access, queue.is_some(), &mut verdicts);
        for verdict in verdicts {
            self.apply(access, queue, verdict);
        }
        let is_stray = queue.is_some() && self.is_stray(access).unwrap_or(false);
        self.record(access, self.stamp(core), queue.is_some(), is_stray);
        if !is_stray {
            self.make_private(access);
        }
    }

    fn apply(&mut self, access: &Access, queue: Option<u8>, verdict: Verdict) {
        let core = access.trace.core;
        match verdict {
            Verdict::Race(kind, earlier, what) => {
                let gap = Cause::gap(core, &self.core(core).clock, earlier.1.core);
                self.report_race(access, queue, (kind, earlier, what), gap);
            }
            Verdict::Pending(kind, id, what) => {
                let Some(transfer) = self.transfer(id) else { return };
                let earlier =
                    if kind == Kind::SourceReused { (transfer.name(), transfer.trace) } else { transfer.side() };
                self.report_race(access, queue, (kind, earlier, what), transfer.batch);
            }
            Verdict::Flag(address) => {
                if let Memory::L1(tile) = access.memory {
                    self.tile_mut(tile).flags.insert(SignalKey::word(address));
                }
            }
            Verdict::FollowsStore(store) => {
                let clock = self.publish_store(store);
                self.core_mut(core).clock.join(&clock);
            }
            Verdict::FollowsTransfer(id) => {
                let Some((clock, channel)) = self.transfer(id).map(|it| (it.clock.clone(), it.channel)) else { return };
                self.core_mut(core).clock.join(&clock);
                let stamp = self.stamp(core);
                self.tile_mut(core.tile).channels.see(channel, id.serial, stamp);
            }
        }
    }

    fn report_race(
        &mut self,
        access: &Access,
        queue: Option<u8>,
        (kind, earlier, what): (Kind, Side, &str),
        cause: Cause,
    ) {
        let is_link = matches!(access.agent, Agent::Noc { channel, .. } if channel.is_link());
        let is_fabrics = is_link || self.is_router(access.trace.core) || self.is_router(earlier.1.core);
        let (kind, what, cause) = match (kind, queue) {
            _ if self.is_within_fabric(access) => return,
            (Kind::DataRace, _) if is_fabrics && what != LOST_SIGNAL => return,
            (Kind::DataRace, _) if self.is_runtimes_race(access.memory, access.range.start) => return,
            (Kind::BufferProtocol, _) if !self.is_in_used_queue(access) => (Kind::DataRace, READ_AND_WRITE, cause),
            (Kind::BufferProtocol, Some(index)) => (kind, what, Cause::Buffer(index)),
            _ => (kind, what, cause),
        };
        self.reports.report_on(&[cause], kind, access.side(), Some(earlier), || {
            let buffer = queue.map(|index| format!(" in circular buffer {index}")).unwrap_or_default();
            format!("{}{buffer}: {what}", access.bytes())
        });
    }

    /// Forgets what finished launches have done to a tile's L1, which keeps the searches short.
    pub(super) fn forget_finished(&mut self, tile: u16) {
        self.end_sweeps(tile, &(0..self.l1_bytes));
        let mut shadow = std::mem::take(&mut self.tile_mut(tile).shadow);
        let is_open =
            |&id: &TransferId| self.transfer(id).is_some_and(|it| it.done.is_none_or(|it| !self.finished.knows(it)));
        shadow.written.retain(|written| match written {
            Written::Transfer(id) => is_open(id),
            Written::Packed(touch, _) => !self.finished.knows(touch.stamp),
        });
        shadow.leaving.retain(is_open);
        shadow.fetched.retain(is_open);
        shadow.read.retain(|touch| !self.finished.knows(touch.stamp));
        self.tile_mut(tile).shadow = shadow;
    }

    pub(super) fn judge(&self, access: &Access, in_queue: bool, verdicts: &mut Vec<Verdict>) {
        let (shadow, core) = (self.shadow(access.memory), access.trace.core);
        let unordered = |earlier, what| match in_queue {
            true => Verdict::Race(Kind::BufferProtocol, earlier, what),
            false => race(earlier, false),
        };
        if shadow.words.may_have(&access.range) && !access.is_signal() {
            self.judge_words(access, in_queue, verdicts);
        }
        for written in shadow.written.within(&access.range) {
            verdicts.extend(match written {
                &Written::Transfer(id) => self.transfer(id).and_then(|it| self.judge_landing(access, id, it, in_queue)),
                Written::Packed(touch, _) if self.follows(core, touch) => None,
                Written::Packed(touch, _) if access.write => Some(race(touch.side, true)),
                Written::Packed(touch, _) => Some(unordered(touch.side, NOT_AWAITED)),
            });
        }
        if !access.write {
            return;
        }
        let clock = &self.core(core).clock;
        let sources = shadow.leaving.within(&access.range).chain(shadow.fetched.within(&access.range));
        for (id, transfer) in sources.filter_map(|&id| Some((id, self.transfer(id)?))) {
            // A count or a flag may be stored again while it is being sent.
            if access.agent == Agent::Core && self.is_unchanged && transfer.bytes <= LINE_BYTES {
                continue;
            }
            let earlier = (transfer.name(), transfer.trace);
            if !clock.knows(transfer.issued()) {
                verdicts.extend((in_queue || !transfer.is_from_afar()).then(|| unordered(earlier, NOT_RESERVED)));
            } else if !self.has_left(transfer, clock) || self.was_handed_over(core, transfer) {
                let what = match transfer.verb {
                    _ if transfer.channel.is_link() => links::SOURCE_REUSED,
                    Verb::Read => "the source of a NoC read is overwritten before its barrier",
                    _ => "the source of a NoC write is overwritten before a flush or barrier",
                };
                verdicts.push(Verdict::Pending(Kind::SourceReused, id, what));
            }
        }
        let reads = shadow.read.within(&access.range).filter(|touch| !self.follows(core, touch));
        verdicts.extend(reads.map(|touch| unordered(touch.side, NOT_RESERVED)));
        if self.has_links {
            verdicts.extend(self.judge_early_reads(access));
        }
    }

    /// A count that is read late tells of later pushes and pops too, which would hide that a touch was stray.
    pub(super) fn follows(&self, core: CoreIndex, &Touch { stamp, is_stray, .. }: &Touch) -> bool {
        // The threads of a compute kernel share buffers by rules of their own.
        let is_own = core == stamp.core || core.kind.thread().and(stamp.core.kind.thread()).is_some();
        self.core(core).clock.knows(stamp) && (!is_stray || is_own || self.finished.knows(stamp))
    }

    /// Likewise, such a count would hide that a push or pop came too early.
    pub(super) fn was_handed_over(&self, core: CoreIndex, transfer: &Transfer) -> bool {
        transfer.handed_over && core != transfer.trace.core && !self.finished.knows(transfer.issued())
    }

    /// An access to the destination of a transfer.
    fn judge_landing(&self, access: &Access, id: TransferId, transfer: &Transfer, in_queue: bool) -> Option<Verdict> {
        let (clock, earlier) = (&self.core(access.trace.core).clock, transfer.side());
        let reads = transfer.verb == Verb::Read;
        let follows = matches!(access.agent, Agent::Noc { channel, far, verb, .. }
            if channel == transfer.channel && if reads { verb == Verb::Read && far == transfer.far } else { far == Some(access.memory) || access.write });
        let early = reads && self.was_handed_over(access.trace.core, transfer);
        if follows || !early && self.has_arrived(transfer, Some(access.memory), clock) {
            return None;
        }
        let is_announced = clock.knows(transfer.issued());
        if let Some(race) = self.judge_remote_data(access, transfer, is_announced) {
            return Some(race);
        }
        if access.may_poll_for(transfer, is_announced) {
            return None;
        }
        let is_direct = access.agent == Agent::Core;
        let may_be_flag = !reads && !access.write && access.agent.uses_flags() && (is_direct || !in_queue);
        let is_unchecked = transfer.is_from_afar() && !is_announced && !in_queue;
        if may_be_flag && (is_unchecked || self.loads_flag(access.trace, is_direct, access.range.start)) {
            return transfer.has_landed.then_some(Verdict::FollowsTransfer(id));
        }
        Some(match (reads, is_announced) {
            (false, _) | (true, false) if access.write => {
                return (!transfer.is_from_afar()).then(|| race(earlier, true));
            }
            (true, true) => Verdict::Pending(
                Kind::ReadBeforeBarrier,
                id,
                "the destination of a NoC read is used before its barrier",
            ),
            (false, true) => Verdict::Pending(
                Kind::SignalBeforeData,
                id,
                "read while a NoC write to these bytes may still be in flight; a write is only certain to have arrived \
                 after its barrier, or once a later signal arrives at the same tile on the same NoC and virtual \
                 channel",
            ),
            (_, false) if in_queue => Verdict::Race(Kind::BufferProtocol, earlier, NOT_AWAITED),
            (true, false) => Verdict::Race(
                Kind::ReadBeforeBarrier,
                earlier,
                "read without waiting for a signal from the core whose NoC read fills these bytes",
            ),
            (false, false) => Verdict::Race(
                Kind::SignalBeforeData,
                earlier,
                "read without waiting for a signal from the core whose NoC write fills these bytes",
            ),
        })
    }

    pub(super) fn record(&mut self, access: &Access, stamp: Stamp, in_queue: bool, is_stray: bool) {
        let (core, range) = (access.trace.core, &access.range);
        if access.agent.uses_flags() {
            let mut run = Run::new(access.trace, stamp.epoch, access.write, self.is_unchanged);
            let tile = self.tile_mut(core.tile);
            let state = &mut tile.cores[core.kind.index()];
            (run.is_direct, run.is_stray) = (access.agent == Agent::Core, is_stray);
            tile.shadow.words.add(range, run, state.published);
            if access.write {
                state.history.end_epoch(&mut state.clock, core.kind);
                if !run.is_unchanged {
                    tile.shadow.forget_bulk_reads(range);
                }
                tile.shadow.written.remove(range);
            }
            return;
        }
        let touch = Touch { side: access.side(), stamp, is_stray };
        let continues = |earlier: &Touch| {
            (earlier.stamp, earlier.is_stray, earlier.side.1.pc) == (touch.stamp, touch.is_stray, touch.side.1.pc)
        };
        let (has_links, is_within_fabric) = (self.has_links, self.is_within_fabric(access));
        let (shadow, in_l1) = (self.shadow_mut(access.memory), matches!(access.memory, Memory::L1(_)));
        if access.write {
            shadow.forget_bulk_reads(range);
            if access.is_signal() && in_l1 {
                return;
            }
            shadow.words.remove(range);
        } else if is_within_fabric {
            return;
        } else if has_links && !in_queue {
            shadow.read_elsewhere.append(range, touch, continues);
        }
        match (access.agent, access.write) {
            (Agent::Noc { id, .. }, true) => shadow.written.insert(range, Written::Transfer(id)),
            (Agent::Noc { verb: Verb::Write, id, .. }, false) => shadow.leaving.insert(range, id),
            (Agent::Noc { id, .. }, false) if in_l1 && (in_queue || !access.may_poll_over_noc()) => {
                shadow.fetched.insert(range, id);
            }
            (Agent::Noc { .. }, false) => {}
            (Agent::Packer(format), true) => {
                let like = |it: &Written| matches!(it, Written::Packed(it, code) if *code == format && it.stamp == touch.stamp);
                shadow.written.append(range, Written::Packed(touch, format), like);
            }
            _ => shadow.read.append(range, touch, continues),
        }
    }
}
