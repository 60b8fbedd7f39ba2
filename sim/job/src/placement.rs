//! Gives each tensor and circular buffer its address.

use crate::error::{Result, ensure};
use crate::job::{Job, PlacedTensor, Shards};
use crate::range::Rectangle;
use crate::tensor::PAGE_ALIGNMENT;
use std::collections::HashMap;
use std::ops::Range;
use ttsim_base::{ChipId, CoreKind, TileId};
use ttsim_chip::ChipSpec;
use ttsim_traces::LogicalCoord;

// The map of L1, as `firmware/runtime/launch.h` declares it.
const BUFFERS_ADDRESS: u32 = 0x3_8000;
pub(crate) const STACK_BYTES: u32 = 0x4000;

/// Where tensors start in each DRAM bank, so that none has a null address.
const DRAM_START: usize = 0x1_0000;

/// Addresses, in the order of the job's tensors and buffers.
pub(crate) struct Placement {
    pub tensors: Vec<u32>,
    pub buffers: Vec<u32>,
    /// L1 that is unused on every tile.
    pub free: Range<u32>,
}

impl Placement {
    pub fn of(job: &Job) -> Result<Self> {
        let mut l1 = L1Allocator::new(job);
        let mut dram_next = DRAM_START;
        let mut tensors = Vec::new();
        for (index, placed) in job.tensors.iter().enumerate() {
            tensors.push(match placed.shards {
                Some(Shards { tiles, pages: [rows, columns] }) => l1.take(
                    tiles,
                    rows * columns * placed.tensor.page_stride(),
                    &format!("the shard of tensor {index}"),
                )?,
                None => {
                    let bytes =
                        placed.tensor.page_count().div_ceil(job.spec.dram_channels()) * placed.tensor.page_stride();
                    dram_next += bytes;
                    (dram_next - bytes) as u32
                }
            });
        }
        let buffers = job.buffers.iter().map(|buffer| match buffer.tensor {
            Some(tensor) => Ok(tensors[tensor]),
            None => {
                let bytes = buffer.pages as usize * buffer.page_bytes as usize;
                l1.take(buffer.tiles, bytes, &format!("circular buffer {}", buffer.index))
            }
        });
        let buffers = buffers.collect::<Result<_>>()?;
        let used = l1.next.values().copied().max().unwrap_or(BUFFERS_ADDRESS);
        Ok(Self { tensors, buffers, free: used.min(l1.end)..l1.end })
    }
}

/// Hands out the L1 between the programs and the stacks.
struct L1Allocator {
    next: HashMap<LogicalCoord, u32>,
    end: u32,
}

impl L1Allocator {
    fn new(job: &Job) -> Self {
        let mut next = HashMap::new();
        for placed in &job.kernels {
            let end = placed.kernel.program.l1_ranges(&job.spec).map(|range| range.end).max().unwrap_or(0);
            for tile in placed.tiles.tiles() {
                let next = next.entry(tile).or_insert(BUFFERS_ADDRESS);
                *next = end.next_multiple_of(PAGE_ALIGNMENT as u32).max(*next);
            }
        }
        Self { next, end: stacks(&job.spec).start }
    }

    /// An address that is free on all the tiles.
    fn take(&mut self, tiles: Rectangle, bytes: usize, what: &str) -> Result<u32> {
        let address = tiles.tiles().filter_map(|tile| self.next.get(&tile).copied()).max().unwrap_or(BUFFERS_ADDRESS);
        let left = self.end.saturating_sub(address);
        ensure!(bytes <= left as usize, "L1 is full: {what} needs {bytes} bytes, and {left} are left");
        self.next.extend(tiles.tiles().map(|tile| (tile, address + bytes.next_multiple_of(PAGE_ALIGNMENT) as u32)));
        Ok(address)
    }
}

fn stacks(spec: &ChipSpec) -> Range<u32> {
    spec.l1_bytes - CoreKind::ALL.len() as u32 * STACK_BYTES..spec.l1_bytes
}

/// A core's first stack pointer: at the top of L1, or of its local RAM if a program lies there.
pub(crate) fn stack_pointer(job: &Job, tile: LogicalCoord, core: CoreKind) -> u32 {
    let top = job.spec.l1_bytes - core.index() as u32 * STACK_BYTES;
    let mut programs = job.kernels_on(tile).flat_map(|placed| placed.kernel.program.l1_ranges(&job.spec));
    let taken = programs.any(|range| range.start < top && top - STACK_BYTES < range.end);
    // Start-up code written for Linux reads argc and argv from the stack, and here finds zeros.
    (if taken { job.spec.local_ram(core).end } else { top }) - 16
}

/// A worker of the chip that runs the job.
pub(crate) fn worker(spec: &ChipSpec, tile: LogicalCoord) -> TileId {
    ChipId::FIRST.tile(spec.worker(tile).expect("ranges are checked against the grid"))
}

/// The tile and address of each page of a tensor at `address`, in the tensor's order.
pub(crate) fn page_addresses(
    spec: &ChipSpec,
    placed: &PlacedTensor,
    address: u32,
) -> impl Iterator<Item = (TileId, u64)> {
    let banks: Vec<TileId> = match placed.shards {
        Some(shards) => shards.tiles.tiles().map(|tile| worker(spec, tile)).collect(),
        None => spec.layout.dram.iter().map(|endpoints| ChipId::FIRST.tile(endpoints[0])).collect(),
    };
    let [_, page_columns] = placed.tensor.page_grid();
    (0..placed.tensor.page_count()).map(move |page| {
        let (bank, slot) = match placed.shards {
            Some(Shards { pages: [rows, columns], .. }) => {
                let (row, column) = (page / page_columns, page % page_columns);
                (
                    row / rows * page_columns.div_ceil(columns) + column / columns,
                    row % rows * columns + column % columns,
                )
            }
            None => (page % banks.len(), page / banks.len()),
        };
        (banks[bank], u64::from(address) + (slot * placed.tensor.page_stride()) as u64)
    })
}
