//! What a recording holds after its header: the host's events.

use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{ChipId, TileId};
use ttsim_debug::{HostProgram, KernelNumber};
use ttsim_traces::Noc0Coord;

/// Longer reads and writes are stored in parts.
pub(super) const PART_BYTES: usize = 256 << 10;
/// An access of at most this length is taken for a flag or a pointer, and a longer one for data.
pub(super) const WORD_BYTES: usize = 4;
/// The most that one program may take, and all of them together.
pub(super) const PROGRAM_BYTES: usize = 32 << 20;
pub(super) const ALL_PROGRAM_BYTES: usize = 2 << 30;
/// The most that one annotation may take.
pub(super) const ANNOTATION_BYTES: usize = 16 << 20;
/// What each program counts for beyond its size, which bounds their number.
const PROGRAM_OVERHEAD_BYTES: usize = 32 << 10;

/// An address in the tile at a physical place, on the chip that the last [`Event::Chip`] has named.
#[derive(Clone, Copy, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub(super) struct Target {
    pub place: Noc0Coord,
    pub address: u64,
}

impl Target {
    pub fn tile(self, chip: ChipId) -> TileId {
        chip.tile(self.place)
    }
}

/// A read, and what it returned.
#[derive(Clone, Copy, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) struct RecordedRead {
    pub target: Target,
    pub bytes: u32,
    pub digest: u32,
}

/// When a replay's chip has written a range of the host's memory as the recorded one had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) enum WrittenKind {
    /// Data that was written once: as soon as all of it has arrived, right or wrong.
    Once,
    /// A flag, or data that was written over: when it has the recorded value.
    Latest,
    /// A word that follows data. It tells how much has arrived, so its steps depend on the timings: when it has the
    /// recorded value, or has been written after that data.
    Pointer,
}

/// A range of the host's memory that the chip has written, and what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) struct WrittenRange {
    pub address: u64,
    pub bytes: u32,
    pub digest: u32,
    pub kind: WrittenKind,
}

/// The value of up to four bytes, and the CRC-32 of more.
pub(super) fn digest(data: &[u8]) -> u32 {
    if data.len() > WORD_BYTES {
        crc32fast::hash(data)
    } else {
        data.iter().rev().fold(0, |word, &it| word << 8 | u32::from(it))
    }
}

/// How a recorded run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Ending {
    /// The host closed the device, or ended.
    Closed,
    /// A launch hung.
    Hung,
    /// The simulator ended the process for another reason: a fault, the limit of cycles, an interrupt.
    Stopped,
    /// The file just ends, as when the process is killed.
    Cut,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) enum Event {
    Write(Target, Vec<u8>),
    /// A write of the data that is remembered in this slot.
    Rewrite(Target, u8),
    /// The host waits until it reads this.
    Await(RecordedRead),
    /// Time passes: what the host would take in any case, and what it spent polling.
    Pass {
        own: u64,
        polling: u64,
    },
    /// The run has not got beyond this cycle, unless another such event follows.
    Horizon(u64),
    Program(HostProgram),
    End(Ending),
    Number(KernelNumber),
    /// The speed has changed, so the recorded cycles are nominal from here on.
    Nominal,
    /// The speed at which the next write was made.
    Speed {
        instant: bool,
    },
    /// What the host has told of its own work. The recording does not look into it.
    Annotation(Vec<u8>),
    /// The chip has read this data at this address of the host's memory.
    Fetch(u64, Vec<u8>),
    /// The host waits until the chip has written this.
    AwaitWritten(WrittenRange),
    /// The host waits until it reads this word, or the chip has fetched more than so many bytes. The word may be a
    /// queue's read pointer, which a faster chip has already moved on.
    AwaitProgress(RecordedRead, u64),
    /// The host waits until so many bytes are zero, as they were when it wrote them next. A chip frees a slot of a queue
    /// by clearing it.
    AwaitZero(Target, u8),
    /// The targets that follow are on this chip. Until the first such event, they are on chip 0.
    Chip(ChipId),
    /// The host has written this word of that chip's iATU, at this address of its BARs.
    Iatu(u64, u32),
}

/// Adds a program to the bytes that those before it take, unless that would pass a limit.
pub(super) fn try_count_program(total: &mut usize, program: &HostProgram) -> bool {
    let sum = *total + program.bytes() + PROGRAM_OVERHEAD_BYTES;
    let fits = program.bytes() <= PROGRAM_BYTES && sum <= ALL_PROGRAM_BYTES;
    *total = if fits { sum } else { *total };
    fits
}
