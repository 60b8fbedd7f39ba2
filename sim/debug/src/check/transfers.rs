//! NoC transfers. One is pending until its issuer has read a counter that covers it, however early it really ended.
//! A send over a link is a transfer too, which only a signal from the other end completes.

use super::calls::{Stack, Trace};
use super::clock::{Clock, CoreIndex, Stamp};
use super::finding::{Cause, Side};
use super::memory::{Access, Agent, Memory};
use super::races::FLAG_READ_BYTES;
use super::signals::SignalKey;
use super::{Kind, State};
use std::ops::Range;
use ttsim_base::{Request, Ticket, Verb};
use ttsim_chip::{Progress, TileView};

/// The commands that each NIU remembers. Older ones count as complete.
const REMEMBERED: usize = 512;
/// A write of no more than this is a signal and no data; one of up to a line may be either.
pub(super) const SIGNAL_BYTES: u64 = 4;
pub(super) const LINE_BYTES: u64 = 16;
/// In place of a NoC's number, this stands for an Ethernet tile's link.
pub(super) const LINK: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TransferId {
    tile: u16,
    noc: u8,
    pub(super) serial: u32,
}

/// A way from one NIU on which packets for the same tile stay in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Channel {
    tile: u16,
    noc: u8,
    lane: Lane,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    Fixed(u8),
    /// The routers choose, so a command keeps order only with itself. This is its place among those remembered.
    Alone(u16),
}

pub(super) struct Transfer {
    serial: u32,
    pub(super) trace: Trace,
    pub(super) verb: Verb,
    pub(super) bytes: u64,
    /// The address after its last byte at the far end.
    pub(super) far_end: u64,
    /// If a router has issued it, the kernel's write that it passes on.
    pub(super) sender: Option<Trace>,
    /// What it has in common with all transfers that the same barrier would cover.
    pub(super) batch: Cause,
    is_routed: bool,
    pub(super) channel: Channel,
    /// The far end, or one of them.
    pub(super) far: Option<Memory>,
    /// The other tiles that a multicast reaches.
    further: Box<[u16]>,
    /// What its issuer had done before it.
    pub(super) clock: Clock,
    /// Where an atomic's old value lands, unless no kernel may read it there.
    answer: Option<u32>,
    transaction: u8,
    posted: bool,
    packets_unsent: u32,
    responses_due: u32,
    pub(super) has_landed: bool,
    /// It is an atomic that has left its word as it was.
    pub(super) is_idle: bool,
    /// When the issuer learnt that it has left, and that it is complete.
    pub(super) flushed: Option<Stamp>,
    pub(super) done: Option<Stamp>,
    /// Its issuer pushed or popped the pages that it uses before that.
    pub(super) handed_over: bool,
}

pub(super) const FABRIC_WRITE: &str = "the write into the fabric";

impl Channel {
    pub(super) fn is_link(self) -> bool {
        self.noc == LINK
    }

    pub(super) fn transfer(self, serial: u32) -> TransferId {
        TransferId { tile: self.tile, noc: self.noc, serial }
    }
}

pub(super) fn transfer_name(is_link: bool, verb: Verb) -> &'static str {
    match verb {
        _ if is_link => "the send over the link",
        Verb::Read => "the NoC read",
        Verb::Write => "the NoC write",
        Verb::Atomic => "the NoC atomic",
    }
}

impl Transfer {
    pub(super) fn issued(&self) -> Stamp {
        Stamp { core: self.trace.core, epoch: self.clock.epoch(self.trace.core.kind) }
    }

    pub(super) fn name(&self) -> &'static str {
        transfer_name(self.channel.is_link(), self.verb)
    }

    /// As a side of a finding, in which the user's kernel tells more than a router.
    pub(super) fn side(&self) -> Side<'static> {
        self.sender.map_or((self.name(), self.trace), |sender| (FABRIC_WRITE, sender))
    }

    pub(super) fn far_range(&self) -> Range<u64> {
        self.far_end - self.bytes..self.far_end
    }

    /// Whether a router or a link has brought it. Only the [rules for other chips](super::links) apply to its data.
    pub(super) fn is_from_afar(&self) -> bool {
        self.is_routed || self.channel.is_link()
    }

    pub(super) fn is_counted_by(&self, progress: Progress) -> bool {
        match progress {
            Progress::Answered(verb) => verb == self.verb,
            Progress::Sent { posted } => posted == self.posted && self.verb == Verb::Write,
            Progress::Outstanding(transaction) | Progress::Outgoing(transaction) => transaction == self.transaction,
        }
    }
}

#[derive(Default)]
pub(super) struct Niu {
    /// By serial number, modulo the length.
    transfers: Vec<Option<Transfer>>,
    /// For each core, its writes that have left and its transfers that are complete, of which it does not know yet.
    sent: [Vec<u32>; 5],
    answered: [Vec<u32>; 5],
    /// For each core, the serial numbers of its present kernel's first and last commands.
    serials: [Option<(u32, u32)>; 5],
    /// For each core and verb, the first command since it last read a counter of them.
    batches: [[Option<(Stack, u32)>; 3]; 5],
    /// The atomics of the last launch whose responses were still due when their kernels ended.
    unanswered: Vec<u32>,
}

fn find(transfers: &mut [Option<Transfer>], serial: u32) -> Option<&mut Transfer> {
    transfers.get_mut(serial as usize % REMEMBERED)?.as_mut().filter(|transfer| transfer.serial == serial)
}

fn remember(serials: &mut Vec<u32>, serial: u32) {
    if serials.len() == 2 * REMEMBERED {
        serials.drain(..REMEMBERED);
    }
    serials.push(serial);
}

impl State {
    fn niu(&mut self, tile: u16, noc: u8) -> &mut Niu {
        &mut self.tile_mut(tile).nius[usize::from(noc)]
    }

    fn id(&self, Ticket { tile, noc, serial }: Ticket) -> Option<TransferId> {
        Some(TransferId { tile: self.tile_at(tile)?, noc, serial })
    }

    pub(super) fn transfer(&self, TransferId { tile, noc, serial }: TransferId) -> Option<&Transfer> {
        let slot = self.tile(tile).nius[usize::from(noc)].transfers.get(serial as usize % REMEMBERED)?;
        slot.as_ref().filter(|transfer| transfer.serial == serial)
    }

    pub(super) fn transfer_mut(&mut self, id: TransferId) -> Option<&mut Transfer> {
        find(&mut self.niu(id.tile, id.noc).transfers, id.serial)
    }

    pub(super) fn command(&mut self, trace: Trace, request: &Request) {
        let (tile, Ticket { noc, serial, .. }) = (trace.core.tile, request.ticket);
        let slot = serial as usize % REMEMBERED;
        let channel = Channel { tile, noc, lane: request.channel.map_or(Lane::Alone(slot as u16), Lane::Fixed) };
        let (id, reads) = (TransferId { tile, noc, serial }, request.verb == Verb::Read);
        let far = request.ends.first().and_then(|&end| self.memory_at(end));
        let agent = Agent::Noc { id, channel, far, verb: request.verb };
        let (bytes, is_routed) = (request.far.end - request.far.start, self.is_router(trace.core));
        let sender = is_routed.then(|| self.sender_of(tile, &request.near)).flatten();
        // A link cannot send less than a line, so that is a signal.
        if !channel.is_link() || bytes > LINE_BYTES {
            let near =
                Access { trace, sender, agent, memory: Memory::L1(tile), range: request.near.clone(), write: reads };
            self.access(&near);
            for &end in &request.ends {
                if let Some(memory) = self.memory_at(end) {
                    self.access(&Access { memory, range: request.far.clone(), write: !reads, ..near });
                }
            }
        }
        self.check_command(id, trace, request);
        let null_bytes = self.tile(tile).launch.as_ref().map_or(0, |launch| launch.null_bytes);
        let (niu, core) = (self.niu(tile, noc), trace.core.kind.index());
        niu.serials[core].get_or_insert((serial, serial)).1 = serial;
        let batch = *niu.batches[core][request.verb as usize].get_or_insert(trace.line());
        let transfer = Transfer {
            batch: Cause::Batch(
                sender.map_or(if is_routed || channel.is_link() { trace.line() } else { batch }, |it| it.line()),
            ),
            serial,
            trace,
            verb: request.verb,
            bytes,
            far_end: request.far.end,
            sender,
            is_routed,
            channel,
            far,
            further: request.ends.iter().skip(1).filter_map(|&end| self.tile_at(end)).collect(),
            clock: self.snapshot(trace.core),
            answer: request.answer.filter(|&answer| answer >= null_bytes && !is_routed),
            transaction: request.transaction,
            posted: !request.answered,
            packets_unsent: request.packets,
            responses_due: if request.answered { request.packets * request.ends.len() as u32 } else { 0 },
            has_landed: false,
            is_idle: false,
            flushed: None,
            done: None,
            handed_over: false,
        };
        let transfers = &mut self.niu(tile, noc).transfers;
        transfers.resize_with(transfers.len().max(slot + 1), || None);
        transfers[slot] = Some(transfer);
    }

    pub(super) fn sent(&mut self, ticket: Ticket) -> Option<()> {
        let niu = self.niu(self.id(ticket)?.tile, ticket.noc);
        let transfer = find(&mut niu.transfers, ticket.serial)?;
        transfer.packets_unsent = transfer.packets_unsent.checked_sub(1)?;
        (transfer.packets_unsent == 0 && transfer.verb == Verb::Write)
            .then(|| remember(&mut niu.sent[transfer.trace.core.kind.index()], ticket.serial))
    }

    pub(super) fn answered(&mut self, ticket: Ticket) -> Option<()> {
        let niu = self.niu(self.id(ticket)?.tile, ticket.noc);
        let transfer = find(&mut niu.transfers, ticket.serial)?;
        transfer.responses_due = transfer.responses_due.checked_sub(1)?;
        let Transfer { trace: Trace { core, .. }, verb, far, answer, responses_due: 0, .. } = *transfer else {
            return None;
        };
        let range = transfer.far_range();
        remember(&mut niu.answered[core.kind.index()], ticket.serial);
        match (verb, far?, answer) {
            (Verb::Read, memory, _) if (1..=FLAG_READ_BYTES).contains(&(range.end - range.start)) => {
                self.read_flags(core, memory, &range);
            }
            (Verb::Atomic, Memory::L1(tile), Some(answer)) => self.copy_flag(core, (tile, &range), answer),
            _ => {}
        }
        Some(())
    }

    pub(super) fn landed(&mut self, (view, tile): (TileView, u16), ticket: Ticket, address: u32, bytes: u16) {
        let (range, is_unchanged) = (&(address.into()..u64::from(address) + u64::from(bytes)), self.is_unchanged);
        let Some((id, transfer)) = self.id(ticket).and_then(|id| Some((id, self.transfer_mut(id)?))) else {
            // It is the dispatcher's, and so the host's.
            self.end_sweeps(tile, range);
            return self.tile_mut(tile).shadow.forget(range);
        };
        transfer.has_landed |= !transfer.channel.is_link() || range.end == transfer.far_end;
        transfer.is_idle = transfer.verb == Verb::Atomic && is_unchanged;
        if transfer.bytes <= LINE_BYTES {
            self.share(tile, range, true);
            self.check_signal(tile, id, range);
            range.clone().step_by(4).for_each(|address| self.arrive(tile, SignalKey::at(view, address as u32), id));
        }
    }

    /// A core reads a counter of an NIU.
    pub(super) fn observe(&mut self, core: CoreIndex, noc: u8, progress: Progress) {
        let (stamp, Niu { transfers, sent, answered, batches, .. }) = (self.stamp(core), self.niu(core.tile, noc));
        let complete = matches!(progress, Progress::Answered(_) | Progress::Outstanding(_));
        (if complete { answered } else { sent })[core.kind.index()].retain(|&serial| {
            let Some(transfer) = find(transfers, serial) else { return false };
            let counted = transfer.is_counted_by(progress);
            if counted {
                batches[core.kind.index()][transfer.verb as usize] = None;
                transfer.flushed.get_or_insert(stamp);
                transfer.done = transfer.done.or(complete.then_some(stamp));
            }
            !counted
        });
    }

    /// Whether `clock` comes after the arrival of a transfer's data in `memory`.
    pub(super) fn has_arrived(&self, transfer: &Transfer, memory: Option<Memory>, clock: &Clock) -> bool {
        // As a kernel's writes are complete when it ends, so are a router's when the launch that awaited them does.
        let is_past = || self.finished.knows(transfer.issued()) && clock.knows(transfer.issued());
        transfer.done.is_some_and(|done| clock.knows(done))
            || transfer.is_routed && is_past()
            || transfer.verb != Verb::Read
                && matches!(memory, Some(Memory::L1(tile)) if self.tile(tile).channels.has_seen(transfer.channel, transfer.serial, clock))
    }

    /// Whether `clock` comes after the last use of a write's source.
    pub(super) fn has_left(&self, transfer: &Transfer, clock: &Clock) -> bool {
        transfer.flushed.is_some_and(|flushed| clock.knows(flushed))
            || self.has_arrived(transfer, transfer.far, clock)
            || transfer.further.iter().any(|&tile| self.has_arrived(transfer, Some(Memory::L1(tile)), clock))
    }

    /// Reports what a kernel leaves in flight, and from then on takes all of its transfers for complete.
    pub(super) fn end_kernel(&mut self, end: Trace) {
        let (core, stamp) = (end.core, self.stamp(end.core));
        let mut ids = Vec::new();
        for (noc, niu) in (0..).zip(&mut self.tile_mut(core.tile).nius) {
            niu.batches[core.kind.index()] = Default::default();
            let Some((first, last)) = niu.serials[core.kind.index()].take() else { continue };
            let ages = (0..=last.wrapping_sub(first).min(REMEMBERED as u32 - 1)).rev();
            ids.extend(ages.map(|age| TransferId { tile: core.tile, noc, serial: last.wrapping_sub(age) }));
        }
        ids.retain(|&id| self.transfer(id).is_some_and(|it| it.trace.core == core && it.done.is_none()));
        let clock = &self.core(core).clock;
        let in_flight = |transfer: &&Transfer| match transfer.verb {
            _ if transfer.is_from_afar() => false,
            Verb::Read => true,
            // If the peer has answered the signal, only the NoC's response is left, which `check_responses` awaits.
            Verb::Atomic => transfer.responses_due > 0 && !self.has_arrived(transfer, transfer.far, clock),
            Verb::Write if transfer.bytes <= SIGNAL_BYTES => transfer.packets_unsent > 0,
            Verb::Write => !self.has_left(transfer, clock),
        };
        let open = ids.iter().filter_map(|&id| self.transfer(id));
        for (name, trace, verb, batch) in
            Vec::from_iter(open.filter(in_flight).map(|it| (it.name(), it.trace, it.verb, it.batch)))
        {
            self.reports.report_on(
                &[batch],
                Kind::InFlightAtExit,
                (name, trace),
                Some(("the kernel's end", end)),
                || {
                    let missing = if verb == Verb::Write { "flush or barrier" } else { "barrier" };
                    format!("a kernel ends with no {missing} after {}", name.replacen("the", "a", 1))
                },
            );
        }
        for id in ids {
            let Some(transfer) = self.transfer_mut(id) else { continue };
            (transfer.flushed, transfer.done) = (transfer.flushed.or(Some(stamp)), Some(stamp));
            if transfer.verb == Verb::Atomic && transfer.responses_due > 0 && !transfer.is_from_afar() {
                self.niu(id.tile, id.noc).unanswered.push(id.serial);
            }
        }
    }

    /// A kernel starts by reading the NIU's counts, so a response that comes later breaks its barriers.
    pub(super) fn check_responses(&mut self, tile: u16) {
        for noc in 0..LINK {
            for serial in std::mem::take(&mut self.niu(tile, noc).unanswered) {
                let late = self.transfer(TransferId { tile, noc, serial }).filter(|it| it.responses_due > 0);
                if let Some((side, batch)) = late.map(|it| ((it.name(), it.trace), it.batch)) {
                    self.reports.report_on(&[batch], Kind::InFlightAtExit, side, None, || {
                        "a kernel ends with no barrier after a NoC atomic, and the next kernel starts before the \
                         response arrives"
                            .into()
                    });
                }
            }
        }
    }
}
