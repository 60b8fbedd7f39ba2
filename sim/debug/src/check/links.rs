//! Data from other chips. It comes so late that a read without a wait usually comes first, so reads are remembered.

use super::calls::Trace;
use super::clock::CoreIndex;
use super::memory::{Access, Agent, Memory, Touch, Verdict};
use super::races::touch_of;
use super::transfers::{LINE_BYTES, LINK, Transfer};
use super::{Kind, State, widen};
use std::ops::Range;
use ttsim_base::{LinkRequest, LinkTicket, Request, Ticket, Verb};
use ttsim_chip::Progress;

/// The offset of `ETH_TXQ_PKT_END_CNT` in a TX queue. Its other registers do not tell that a source has been read.
const PACKETS_ENDED: u32 = 0x3C;
const QUEUE_BYTES: u32 = 0x1000;

pub(super) const SOURCE_REUSED: &str = "the source of a send is overwritten while the link may still read it; wait \
    until the other end signals that it has the data";
const NO_SIGNAL: &str = "read without waiting for a signal that the other chip sends after its data";
const READ_TOO_EARLY: &str = "another chip's data overwrites bytes that were read, with no synchronisation: either the \
    reader must wait for a signal sent after the data, or the sender for a signal that the bytes are free";
const ON_ANOTHER_WAY: &str = "read while another chip's data may still be in flight; the signal must follow the data \
    over the same link, and on the fabric it must also go to the same tile or request a flush";

pub(super) fn as_ticket(LinkTicket { tile, serial }: LinkTicket) -> Ticket {
    Ticket { tile, noc: LINK, serial }
}

impl State {
    /// A link keeps order as one virtual channel of a NoC does. Raw packets, which have no address, are not followed.
    pub(super) fn send(&mut self, trace: Trace, send: &LinkRequest) -> Option<()> {
        let request = Request {
            ticket: as_ticket(send.ticket),
            site: send.site,
            verb: Verb::Write,
            ends: vec![send.peer],
            far: widen(send.far.as_ref()?),
            near: widen(&send.near),
            packets: 1,
            answered: false,
            channel: Some(0),
            transaction: 0,
            initiator: 0,
            answer: None,
        };
        self.command(trace, &request);
        Some(())
    }

    pub(super) fn read_transmitter(&mut self, core: CoreIndex, address: u32) {
        if address % QUEUE_BYTES == PACKETS_ENDED {
            self.observe(core, LINK, Progress::Sent { posted: true });
        }
    }

    /// The kernel's write that has put the end of a packet, and so its payload, into these bytes of a router.
    pub(super) fn sender_of(&self, tile: u16, packet: &Range<u64>) -> Option<Trace> {
        let last = packet.clone().next_back()?;
        let line = last - last % LINE_BYTES..packet.end;
        let transfer = self.tile(tile).shadow.written.within(&line).find_map(|it| self.transfer(it.transfer()?))?;
        transfer.sender.or(Some(transfer.trace).filter(|trace| !self.is_router(trace.core)))
    }

    /// Whether a transfer, or the write that it passes on, is from another chip than its destination.
    fn crosses_chips(&self, issuer: Trace, sender: Option<Trace>, memory: Memory) -> bool {
        let chip = match memory {
            Memory::L1(tile) => self.tile(tile).chip,
            Memory::Dram(chip, _) => chip,
        };
        self.tile(sender.unwrap_or(issuer).core.tile).chip != chip
    }

    /// Whether an access is a router's, to its own buffers or those of the next.
    pub(super) fn is_within_fabric(&self, Access { trace, memory, .. }: &Access) -> bool {
        self.has_links
            && self.is_router(trace.core)
            && matches!(*memory, Memory::L1(tile) if tile == trace.core.tile || self.tile(tile).is_ethernet)
    }

    /// The race, if a read is of another chip's data that is not sure to be there. Its last line may be polled as a flag.
    pub(super) fn judge_remote_data(&self, read: &Access, transfer: &Transfer, is_announced: bool) -> Option<Verdict> {
        let may_poll = read.agent.uses_flags() && !is_announced && read.range.start + LINE_BYTES >= transfer.far_end;
        let what = if is_announced { ON_ANOTHER_WAY } else { NO_SIGNAL };
        (!read.write && !may_poll && self.crosses_chips(transfer.trace, transfer.sender, read.memory))
            .then(|| Verdict::Race(Kind::SignalBeforeData, transfer.side(), what))
    }

    /// The races of a write from another chip with the reads of its own op, and of others that are still running.
    pub(super) fn judge_early_reads(&self, write: &Access) -> Vec<Verdict> {
        if !matches!(write.agent, Agent::Noc { .. }) || !self.crosses_chips(write.trace, write.sender, write.memory) {
            return Vec::new();
        }
        let data = write.range.start..write.range.end.saturating_sub(LINE_BYTES);
        let clock = &self.core(write.trace.core).clock;
        let shadow = self.shadow(write.memory);
        let tile = if let Memory::L1(tile) = write.memory { tile } else { 0 };
        let loads = shadow.words.within(&data).filter(|(_, run)| !run.write).map(|(_, run)| touch_of(run, tile));
        let loads = loads.filter(|load| !self.is_router(load.stamp.core) && self.queue_at(write).is_none());
        let reads = shadow.read_elsewhere.within(&data).filter(|_| !data.is_empty()).copied().chain(loads);
        let is_of_same_op =
            |read: &Touch| write.sender.is_some_and(|sender| self.reports.share_op(sender, read.side.1));
        let is_open = |read: &Touch| !self.finished.knows(read.stamp) || is_of_same_op(read);
        let unordered = reads.filter(|read| !clock.knows(read.stamp)).filter(is_open);
        unordered.map(|read| Verdict::Race(Kind::SignalBeforeData, read.side, READ_TOO_EARLY)).collect()
    }
}
