//! The NIU's counters, and when they move. `NoC/Counters.md`

use super::Progress;
use crate::network::{Kind, Packet};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Verb;

/// A counter's index. Where there is one for posted requests too, it is the next.
#[derive(Clone, Copy)]
enum Counter {
    AtomicResponsesReceived = 0,
    AcknowledgementsReceived = 1,
    ReadResponsesReceived = 2,
    ReadWordsReceived = 3,
    CommandsAccepted = 4,
    ReadsSent = 5,
    AtomicsSent = 6,
    WriteWordsSent = 8,
    WritesSent = 10,
    WritesStarted = 12,
    ReadsStarted = 14,
    AtomicsStarted = 15,
    AtomicResponsesSent = 48,
    AcknowledgementsSent = 49,
    ReadResponsesSent = 50,
    ReadWordsSent = 51,
    RequestsAccepted = 52,
    ReadsReceived = 53,
    AtomicsReceived = 54,
    WriteWordsReceived = 56,
    WritesReceived = 58,
    WritesArriving = 60,
}

/// The first of 16 counters of 8 bits, one for each transaction ID.
const OUTSTANDING: usize = 16;
const OUTGOING: usize = 32;

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Counters {
    pub(super) values: [u32; 64],
    /// `NIU_TRANS_COUNT_RTZ_SOURCE`: the transaction IDs whose outstanding count has returned to zero.
    pub(super) returned_to_zero: u16,
    word_bytes: u32,
}

impl Counters {
    pub(super) fn new(word_bytes: u32) -> Self {
        Self { values: [0; 64], returned_to_zero: 0, word_bytes }
    }

    fn words(&self, packet: &Packet) -> u32 {
        (packet.bytes + self.word_bytes - 1) >> self.word_bytes.trailing_zeros()
    }

    pub(super) fn progress(index: usize) -> Option<Progress> {
        let within =
            |first: usize, count: usize| index.checked_sub(first).filter(|&nth| nth < count).map(|nth| nth as u8);
        let answered = [
            (Counter::ReadResponsesReceived, Verb::Read),
            (Counter::AcknowledgementsReceived, Verb::Write),
            (Counter::AtomicResponsesReceived, Verb::Atomic),
        ];
        (answered.into_iter().find(|&(counter, _)| counter as usize == index).map(|(_, verb)| Progress::Answered(verb)))
            .or_else(|| within(Counter::WritesSent as usize, 2).map(|nth| Progress::Sent { posted: nth == 1 }))
            .or_else(|| within(OUTSTANDING, 16).map(Progress::Outstanding))
            .or_else(|| within(OUTGOING, 16).map(Progress::Outgoing))
    }

    fn add(&mut self, counter: Counter, posted: bool, amount: u32) {
        let value = &mut self.values[counter as usize + usize::from(posted)];
        *value = value.wrapping_add(amount);
    }

    fn count(&mut self, counter: Counter) {
        self.add(counter, false, 1);
    }

    fn add_for_transaction(&mut self, first: usize, packet: &Packet, amount: u32) -> u32 {
        let value = &mut self.values[first + usize::from(packet.transaction % 16)];
        *value = value.wrapping_add(amount) & 0xFF;
        *value
    }

    pub(super) fn clear_outstanding(&mut self, transactions: u32) {
        (0..16).filter(|id| transactions >> id & 1 != 0).for_each(|id| self.values[OUTSTANDING + id] = 0);
    }

    /// Software has asked for `packets` requests like this one.
    pub(super) fn commanded(&mut self, packet: &Packet, packets: u32) {
        if packet.reply.is_some() {
            self.add_for_transaction(OUTSTANDING, packet, packets);
        }
        if let Kind::Write { .. } = packet.kind {
            self.add_for_transaction(OUTGOING, packet, packets);
        }
    }

    /// A request has been given its virtual channel.
    pub(super) fn started(&mut self, packet: &Packet) {
        let posted = packet.reply.is_none();
        self.count(Counter::CommandsAccepted);
        match packet.kind {
            Kind::Read { .. } => self.count(Counter::ReadsStarted),
            Kind::Write { .. } | Kind::InlineWrite { .. } => self.add(Counter::WritesStarted, posted, 1),
            _ => self.add(Counter::AtomicsStarted, false, u32::from(!posted)),
        }
    }

    /// A packet's last flit has been read and sent. The manual lets the counts of writes move sooner, but
    /// The vendor's kernels reuse a source as soon as they do.
    pub(super) fn sent(&mut self, packet: &Packet) {
        let posted = packet.reply.is_none();
        match packet.kind {
            Kind::Read { .. } => self.count(Counter::ReadsSent),
            Kind::Write { .. } => {
                self.add(Counter::WritesSent, posted, 1);
                self.add(Counter::WriteWordsSent, posted, self.words(packet));
                self.add_for_transaction(OUTGOING, packet, u32::MAX);
            }
            Kind::InlineWrite { .. } => self.add(Counter::WritesSent, posted, 1),
            Kind::Atomic(_) => self.add(Counter::AtomicsSent, posted, 1),
            Kind::ReadResponse => {
                self.count(Counter::ReadResponsesSent);
                self.add(Counter::ReadWordsSent, false, self.words(packet));
            }
            Kind::WriteAcknowledgement => self.count(Counter::AcknowledgementsSent),
            Kind::AtomicResponse(_) => self.count(Counter::AtomicResponsesSent),
        }
    }

    /// A packet has arrived whole, and its data has been written.
    pub(super) fn received(&mut self, packet: &Packet) {
        let posted = packet.reply.is_none();
        let response = match packet.kind {
            Kind::Read { .. } => {
                self.count(Counter::RequestsAccepted);
                return self.count(Counter::ReadsReceived);
            }
            Kind::Write { .. } | Kind::InlineWrite { .. } => {
                self.add(Counter::WritesArriving, posted, 1);
                self.add(Counter::WritesReceived, posted, 1);
                return self.add(Counter::WriteWordsReceived, posted, self.words(packet).max(1));
            }
            Kind::Atomic(_) => {
                self.count(Counter::RequestsAccepted);
                return self.add(Counter::AtomicsReceived, posted, 1);
            }
            Kind::ReadResponse => {
                self.add(Counter::ReadWordsReceived, false, self.words(packet));
                Counter::ReadResponsesReceived
            }
            Kind::WriteAcknowledgement => Counter::AcknowledgementsReceived,
            Kind::AtomicResponse(_) => Counter::AtomicResponsesReceived,
        };
        self.count(response);
        if self.add_for_transaction(OUTSTANDING, packet, u32::MAX) == 0 {
            self.returned_to_zero |= 1 << (packet.transaction % 16);
        }
    }
}
