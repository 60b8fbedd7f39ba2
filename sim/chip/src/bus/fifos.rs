//! The queues between cores: mailboxes and PCBufs. `BabyRISCV/Mailboxes.md`, `BabyRISCV/PCBufs.md`

use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::VecDeque;

/// Values that the four mailboxes from one core hold in all.
const MAILBOX_VALUES: usize = 4;
const PC_BUF_VALUES: usize = 16;
/// Stores that wait in a core's store queue for room, without stalling the core.
const WAITING_STORES: usize = 4;

/// The queues of a Tensix tile.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Fifos {
    pub(crate) mailboxes: Mailboxes,
    pub(crate) pc_bufs: [PcBuf; 3],
}

/// By writer and then by reader, for BRISC and the TRISCs.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Mailboxes([[VecDeque<u32>; 4]; 4]);

impl Mailboxes {
    /// Tells whether there was room.
    pub(crate) fn push(&mut self, from: usize, to: usize, value: u32) -> bool {
        let room = self.0[from].iter().map(VecDeque::len).sum::<usize>() < MAILBOX_VALUES + WAITING_STORES;
        self.0[from][to].extend(room.then_some(value));
        room
    }

    pub(crate) fn pop(&mut self, from: usize, to: usize) -> Option<u32> {
        self.0[from][to].pop_front()
    }

    pub(crate) fn has_value(&self, from: usize, to: usize) -> bool {
        !self.0[from][to].is_empty()
    }

    pub(crate) fn discard_from(&mut self, from: usize) {
        self.0.get_mut(from).into_iter().flatten().for_each(VecDeque::clear);
    }
}

/// The queue from BRISC to one TRISC.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct PcBuf {
    values: VecDeque<u32>,
    reader_waits: bool,
}

impl PcBuf {
    /// Tells whether there was room.
    pub(crate) fn push(&mut self, value: u32) -> bool {
        let room = self.values.len() < PC_BUF_VALUES + WAITING_STORES;
        self.values.extend(room.then_some(value));
        room
    }

    /// The TRISC's read. `setting` is this PCBuf's part of `TRISC_PC_BUF_OVERRIDE`.
    pub(crate) fn pop(&mut self, setting: u32) -> Option<u32> {
        let value = self.values.pop_front().or((setting & 1 != 0).then_some(setting >> 2 & 0xFF));
        self.reader_waits = value.is_none();
        value
    }

    pub(crate) fn reader_waits(&self) -> bool {
        self.reader_waits
    }

    /// Whether BRISC's read returns.
    pub(crate) fn is_done(&self, setting: u32, thread_idle: bool) -> bool {
        setting & 3 == 3 || self.values.is_empty() && self.reader_waits && thread_idle
    }
}
