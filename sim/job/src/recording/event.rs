//! What a recording holds: a header, and the host's events.

use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{ChipId, TileId};
use ttsim_chip::Choice;
use ttsim_debug::{HostProgram, KernelNumber};
use ttsim_traces::Noc0Coord;

/// Longer reads and writes are stored in parts.
pub(super) const PART_BYTES: usize = 256 << 10;
/// The most that one program may take, and all of them together.
pub(super) const PROGRAM_BYTES: usize = 32 << 20;
pub(super) const ALL_PROGRAM_BYTES: usize = 2 << 30;
/// The most that one annotation may take.
pub(super) const ANNOTATION_BYTES: usize = 16 << 20;
/// What each program counts for beyond its size, which bounds their number.
const PROGRAM_OVERHEAD_BYTES: usize = 32 << 10;

/// The chip that was recorded.
#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Header {
    pub chip: Choice,
    /// As `--set` takes them.
    pub overrides: String,
    pub jitter: Option<u64>,
    /// The speed at the start.
    pub instant: bool,
}

/// An address in the tile at a physical place.
#[derive(Clone, Copy, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub(super) struct Target {
    pub place: Noc0Coord,
    pub address: u64,
}

impl Target {
    /// A recording is of one chip.
    pub fn tile(self) -> TileId {
        ChipId::FIRST.tile(self.place)
    }
}

/// A read, and what it returned.
#[derive(Clone, Copy, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) struct RecordedRead {
    pub target: Target,
    pub bytes: u32,
    pub digest: u32,
}

/// The value of up to four bytes, and the CRC-32 of more.
pub(super) fn digest(data: &[u8]) -> u32 {
    if data.len() > 4 {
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
}

/// Adds a program to the bytes that those before it take, unless that would pass a limit.
pub(super) fn try_count_program(total: &mut usize, program: &HostProgram) -> bool {
    let sum = *total + program.bytes() + PROGRAM_OVERHEAD_BYTES;
    let fits = program.bytes() <= PROGRAM_BYTES && sum <= ALL_PROGRAM_BYTES;
    *total = if fits { sum } else { *total };
    fits
}
