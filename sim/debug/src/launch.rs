//! What software has made of a tile's memory.

use std::ops::Range;
use ttsim_base::CoreKind;
use ttsim_chip::{Register, TileView};
use ttsim_isa::formats::DataFormat;

/// A circular buffer. By the convention of both runtimes, the stream with its index counts the pages pushed in
/// `STREAM_REMOTE_DEST_BUF_SIZE` and those popped in `STREAM_REMOTE_DEST_BUF_START`, modulo 2^16.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// Its index.
    pub index: u8,
    /// Its bytes of L1.
    pub memory: Range<u32>,
    /// The size of a page.
    pub page_bytes: u32,
    /// Its capacity.
    pub pages: u32,
    /// The format that was declared for it, if that is known.
    pub format: Option<DataFormat>,
}

impl Buffer {
    /// The pages that have been pushed to it and popped from it.
    pub fn counts(&self, tile: TileView) -> [u16; 2] {
        let counters = [Register::StreamSize(self.index), Register::StreamStart(self.index)];
        counters.map(|register| tile.stream_register(register).unwrap_or(0) as u16)
    }
}

/// How a tile's firmware lets kernels in.
#[derive(Clone, Debug)]
pub struct LaunchProtocol {
    /// The firmware's instructions.
    pub firmware: Range<u32>,
    /// The bytes of L1 on which kernels wait for their go message.
    pub go: Range<u32>,
    /// The value that they wait for.
    pub go_value: u8,
    /// The address of the word of L1 that says which launch message the tile is at.
    pub slot: u32,
}

impl LaunchProtocol {
    /// Whether a kernel begins as the instruction at `pc` loads `byte` from `address`.
    pub fn begins_kernel(&self, pc: u32, address: u32, byte: u8) -> bool {
        self.go.contains(&address) && byte == self.go_value && !self.firmware.contains(&pc)
    }

    /// Whether a kernel ends as the instruction at `pc` returns to `target`.
    pub fn ends_kernel(&self, pc: u32, target: u32) -> bool {
        self.firmware.contains(&target) && !self.firmware.contains(&pc)
    }
}

/// A list of run-time arguments, each a word of L1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arguments {
    /// Those that have been set.
    pub set: Range<u32>,
    /// From there to here, L1 holds nothing but other kernels' arguments.
    pub room_end: u32,
    /// Whether all tiles of the kernel share the list.
    pub is_common: bool,
}

/// The programs that run together on one tile, and their use of its memory.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The cores that have a kernel.
    pub cores: Vec<CoreKind>,
    /// The circular buffers.
    pub buffers: Vec<Buffer>,
    /// The semaphores, each in a line of 16 bytes.
    pub semaphores: Range<u32>,
    /// Addresses below this are reached only through a null pointer.
    pub null_bytes: u32,
    /// L1 that no kernel may write, and what it holds.
    pub protected: Vec<(Range<u32>, &'static str)>,
    /// For each core, the lowest address of each place that its stack may be in.
    pub stack_floors: [Vec<u32>; 5],
    /// Whether the cores add up their counts of NoC commands, so that they may share an NIU's counters.
    pub shares_noc_counts: bool,
    /// The L1 to which a loader has given a value, besides the tensors.
    pub loaded: Vec<Range<u32>>,
    /// The arguments that a loader has given each core.
    pub arguments: [Option<Arguments>; 5],
}

impl Launch {
    /// What [`Self::protected`] calls a kernel's instructions.
    pub const CODE: &str = "a kernel's code";
    pub(crate) const SEMAPHORE_BYTES: u32 = 16;

    pub(crate) fn buffer(&self, index: u8) -> Option<&Buffer> {
        self.buffers.iter().find(|buffer| buffer.index == index)
    }

    /// The buffers that hold `address`. Several indices may name the same memory.
    pub(crate) fn buffers_at(&self, address: u64) -> impl Iterator<Item = &Buffer> + Clone {
        let address = u32::try_from(address).unwrap_or(u32::MAX);
        self.buffers.iter().filter(move |buffer| buffer.memory.contains(&address))
    }

    /// The index of the semaphore at `address`.
    pub(crate) fn semaphore(&self, address: u32) -> Option<u32> {
        self.semaphores.contains(&address).then(|| (address - self.semaphores.start) / Self::SEMAPHORE_BYTES)
    }
}

/// What one core has been told to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OrderedKernel {
    /// An address of L1 among its instructions.
    pub address: u32,
    /// The host's number for it, which tells it from kernels with the same instructions.
    pub number: Option<u16>,
}

/// What a tile has been told to run.
#[derive(Clone, Debug, Default)]
pub struct Order {
    /// A number that the host gives to all tiles of a launch; 0 if it gives none.
    pub id: u32,
    /// The kernel of each core that is known to have one.
    pub kernels: [Option<OrderedKernel>; 5],
    /// The circular buffers.
    pub buffers: Vec<Buffer>,
}
