//! Each access, held against the last write, the last read and the pending transfers of the same bytes.

use super::calls::Trace;
use super::clock::{Clock, Stamp};
use super::finding::Side;
use super::links;
use super::signals::SignalKey;
use super::transfers::{Channel, FABRIC_WRITE, SIGNAL_BYTES, Transfer, TransferId, transfer_name};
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
        let name = match (self.agent, self.write) {
            (Agent::Core, false) => "the load",
            (Agent::Core, true) => "the store",
            (Agent::Unpacker(_), _) => "the unpack",
            (Agent::Packer(_), _) => "the pack",
            (Agent::Scalar, _) => "the coprocessor's access",
            (Agent::Noc { channel, verb, .. }, _) => transfer_name(channel, verb),
        };
        self.sender.map_or((name, self.trace), |sender| (FABRIC_WRITE, sender))
    }

    /// "2048 bytes at 0x1000 of DRAM channel 2".
    pub(super) fn bytes(&self) -> String {
        let memory = match self.memory {
            Memory::L1(tile) if tile == self.trace.core.tile => String::new(),
            Memory::L1(_) => " of another tile".into(),
            Memory::Dram(_, channel) => format!(" of DRAM channel {channel}"),
        };
        format!(
            "{} at {:#x}{memory}",
            crate::report::count(self.range.end - self.range.start, "byte"),
            self.range.start
        )
    }
}

/// An access that took effect at once.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub(super) side: Side<'static>,
    pub(super) stamp: Stamp,
    /// It was to a page that its core had already pushed or popped.
    is_stray: bool,
}

#[derive(Clone)]
pub(super) enum Written {
    Transfer(TransferId),
    /// With the code of the format.
    Packed(Touch, u8),
    /// With what the core had done before, since the bytes may be a flag.
    Stored(Touch, Clock),
}

/// What is known of a memory's bytes.
#[derive(Default)]
pub(super) struct Shadow {
    pub(super) written: Spans<Written>,
    /// The sources of NoC writes.
    pub(super) leaving: Spans<TransferId>,
    /// Kept only within circular buffers.
    read: Spans<Touch>,
    /// The other reads, if there are other chips.
    pub(super) read_elsewhere: Spans<Touch>,
}

impl Shadow {
    pub(super) fn forget(&mut self, range: &Range<u64>) {
        self.written.remove(range);
        self.leaving.remove(range);
        self.read.remove(range);
        self.read_elsewhere.remove(range);
    }
}

/// What an access makes of an earlier one.
pub(super) enum Verdict {
    Race(Kind, Side<'static>, &'static str),
    /// A core has read a flag, and now comes after its writer and after this transfer.
    Learns(Clock, Option<(Channel, u32)>),
}

const NOT_AWAITED: &str = "read with no wait for the producer's push, or written after that push";
const NOT_RESERVED: &str = "overwritten with no wait for the consumer's pop, or read after that pop";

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
            self.share(tile, &access.range, access.write);
        }
        self.check_bounds(access);
        self.check_format(access);
        let (core, queue) = (access.trace.core, self.queue_at(access));
        if !access.write && access.agent.uses_flags() {
            self.acquire(core, SignalKey::word(access.range.start));
        }
        for verdict in self.judge(access, queue.is_some()) {
            match verdict {
                Verdict::Race(..) if self.is_within_fabric(access) => {}
                Verdict::Race(kind, earlier, what) => self.reports.report(kind, access.side(), Some(earlier), || {
                    let buffer = queue.map(|index| format!(" in circular buffer {index}")).unwrap_or_default();
                    format!("{}{buffer}: {what}", access.bytes())
                }),
                Verdict::Learns(clock, transfer) => {
                    self.core_mut(core).clock.join(&clock);
                    let stamp = self.stamp(core);
                    transfer
                        .into_iter()
                        .for_each(|(by, serial)| self.tile_mut(core.tile).channels.see(by, serial, stamp));
                }
            }
        }
        self.record(access, queue.is_some());
        if queue.is_none() {
            self.make_private(access);
        }
    }

    fn judge(&self, access: &Access, in_queue: bool) -> Vec<Verdict> {
        let (shadow, clock) = (self.shadow(access.memory), &self.core(access.trace.core).clock);
        let may_poll = !access.write && access.agent.uses_flags();
        let mut verdicts = Vec::new();
        for written in shadow.written.within(&access.range) {
            verdicts.extend(match written {
                &Written::Transfer(id) => self.transfer(id).and_then(|it| self.judge_landing(access, id, it, in_queue)),
                Written::Packed(touch, _) | Written::Stored(touch, _) if self.follows(access, touch) => None,
                Written::Packed(touch, _) | Written::Stored(touch, _) if in_queue => {
                    (!access.write).then_some(Verdict::Race(Kind::BufferProtocol, touch.side, NOT_AWAITED))
                }
                Written::Stored(_, before) if may_poll => Some(Verdict::Learns(before.clone(), None)),
                _ => None,
            });
        }
        if access.write {
            for transfer in shadow.leaving.within(&access.range).filter_map(|&id| self.transfer(id)) {
                let earlier = (transfer.name(), transfer.trace);
                if !clock.knows(transfer.issued()) {
                    verdicts.extend(in_queue.then_some(Verdict::Race(Kind::BufferProtocol, earlier, NOT_RESERVED)));
                } else if !self.has_left(transfer, clock) || self.was_handed_over(access, transfer) {
                    let what = match transfer.channel.is_link() {
                        true => links::SOURCE_REUSED,
                        false => "the source of a NoC write is overwritten before a flush or barrier",
                    };
                    verdicts.push(Verdict::Race(Kind::SourceReused, earlier, what));
                }
            }
            let unordered = shadow.read.within(&access.range).filter(|touch| in_queue && !self.follows(access, touch));
            verdicts.extend(unordered.map(|touch| Verdict::Race(Kind::BufferProtocol, touch.side, NOT_RESERVED)));
            if self.has_links {
                verdicts.extend(self.judge_early_reads(access));
            }
        }
        verdicts
    }

    /// A count that is read late tells of later pushes and pops too, which would hide that a touch was stray.
    fn follows(&self, access: &Access, &Touch { stamp, is_stray, .. }: &Touch) -> bool {
        let core = access.trace.core;
        // The threads of a compute kernel share buffers by rules of their own.
        let is_own = core == stamp.core || core.kind.thread().and(stamp.core.kind.thread()).is_some();
        self.core(core).clock.knows(stamp) && (!is_stray || is_own || self.finished.knows(stamp))
    }

    /// Likewise, such a count would hide that a push or pop came too early.
    fn was_handed_over(&self, access: &Access, transfer: &Transfer) -> bool {
        transfer.handed_over && access.trace.core != transfer.trace.core && !self.finished.knows(transfer.issued())
    }

    /// An access to the destination of a transfer.
    fn judge_landing(&self, access: &Access, id: TransferId, transfer: &Transfer, in_queue: bool) -> Option<Verdict> {
        let (clock, earlier) = (&self.core(access.trace.core).clock, transfer.side());
        let reads = transfer.verb == Verb::Read;
        let follows = matches!(access.agent, Agent::Noc { channel, far, verb, .. }
            if channel == transfer.channel && if reads { verb == Verb::Read && far == transfer.far } else { far == Some(access.memory) || access.write });
        let early = reads && self.was_handed_over(access, transfer);
        if follows || !early && self.has_arrived(transfer, Some(access.memory), clock) {
            return None;
        }
        let is_announced = clock.knows(transfer.issued());
        if let Some(race) = self.judge_remote_data(access, transfer, is_announced) {
            return Some(race);
        }
        Some(match (reads, is_announced) {
            (false, _) | (true, false) if access.write => return None,
            (true, true) => Verdict::Race(
                Kind::ReadBeforeBarrier,
                earlier,
                "the destination of a NoC read is used before its barrier",
            ),
            (false, true) => Verdict::Race(
                Kind::SignalBeforeData,
                earlier,
                "read while a NoC write to them may still be on its way; a write is sure to have landed only after its \
                 barrier, or for whoever sees a later signal to the same tile on the same NoC and virtual channel",
            ),
            (false, false) if access.agent.uses_flags() && !in_queue => {
                let arrival = Some((transfer.channel, id.serial));
                return transfer.has_landed.then(|| Verdict::Learns(transfer.clock.clone(), arrival));
            }
            (_, false) if in_queue => Verdict::Race(Kind::BufferProtocol, earlier, NOT_AWAITED),
            (true, false) => Verdict::Race(
                Kind::ReadBeforeBarrier,
                earlier,
                "read with no signal from the core whose NoC read fills them",
            ),
            (false, false) => Verdict::Race(
                Kind::SignalBeforeData,
                earlier,
                "read with no signal from the core whose NoC write fills them",
            ),
        })
    }

    fn record(&mut self, access: &Access, in_queue: bool) {
        let (core, range) = (access.trace.core, &access.range);
        let touch = Touch { side: access.side(), stamp: self.stamp(core), is_stray: in_queue && self.is_stray(access) };
        let continues = |earlier: &Touch| {
            (earlier.stamp, earlier.is_stray, earlier.side.1.pc) == (touch.stamp, touch.is_stray, touch.side.1.pc)
        };
        let before = (access.write && access.agent.uses_flags()).then(|| {
            // Within a queue a store is data, and only the push is a signal.
            if in_queue { self.core(core).clock.clone() } else { self.snapshot(core) }
        });
        let (has_links, is_within_fabric) = (self.has_links, self.is_within_fabric(access));
        let shadow = self.shadow_mut(access.memory);
        if access.write {
            shadow.leaving.remove(range);
            shadow.read.remove(range);
            shadow.read_elsewhere.remove(range);
        } else if is_within_fabric {
            return;
        } else if has_links && !in_queue {
            shadow.read_elsewhere.append(range, touch, continues);
        }
        match (access.agent, before) {
            (Agent::Noc { verb: Verb::Write, id, .. }, _) if !access.write => shadow.leaving.insert(range, id),
            _ if !access.write && in_queue => shadow.read.append(range, touch, continues),
            _ if !access.write => {}
            (Agent::Noc { verb, id, .. }, _) if verb == Verb::Read || range.end - range.start > SIGNAL_BYTES => {
                shadow.written.insert(range, Written::Transfer(id));
            }
            (Agent::Packer(format), _) => {
                let like = |it: &Written| matches!(it, Written::Packed(it, code) if *code == format && it.stamp == touch.stamp);
                shadow.written.append(range, Written::Packed(touch, format), like);
            }
            (_, Some(before)) => shadow.written.append(range, Written::Stored(touch, before), |it| {
                matches!(it, Written::Stored(it, _) if continues(it) || it.stamp == Stamp { epoch: touch.stamp.epoch - 1, core } && !in_queue)
            }),
            _ => {}
        }
    }
}
