//! Gives each tensor and circular buffer its address, which is the same on all of its chips.

use crate::error::{Result, ensure};
use crate::job::{Job, PlacedTensor, Shards};
use crate::kernel::PlacedKernel;
use crate::program::l1_bytes;
use crate::range::{Chips, Rectangle};
use crate::tensor::PAGE_ALIGNMENT;
use std::collections::HashMap;
use std::ops::Range;
use ttsim_base::{ChipId, CoreKind, TileId};
use ttsim_chip::{ChipSpec, Cluster};
use ttsim_traces::LogicalCoord;

// The map of L1, as `firmware/runtime/launch.h` declares it.
const RUNTIME_ADDRESS: u32 = 0x4000;
const CODE_ADDRESS: u32 = 0x1_0000;
const BUFFERS_ADDRESS: u32 = 0x3_8000;
const STACK_BYTES: u32 = 0x4000;
/// Start-up code written for Linux reads argc and argv from the stack, and here finds so many zeros.
const STACK_ARGUMENT_BYTES: u32 = 16;

/// Where tensors start in each DRAM bank, so that none has a null address.
const DRAM_START: usize = 0x1_0000;

/// Addresses, in the order of the job's tensors and buffers.
pub(crate) struct Placement {
    pub tensors: Vec<u32>,
    pub buffers: Vec<u32>,
    /// L1 that is unused on every worker, and on every Ethernet tile.
    pub free: Range<u32>,
    pub ethernet_free: Range<u32>,
}

impl Placement {
    pub fn of(job: &Job) -> Result<Self> {
        let mut l1 = L1Allocator::new(job);
        let mut dram_next = DRAM_START;
        let mut tensors = Vec::new();
        for (index, placed) in job.tensors.iter().enumerate() {
            tensors.push(match placed.shards {
                Some(Shards { tiles, pages: [rows, columns] }) => l1.take(
                    (placed.chips, tiles),
                    rows * columns * placed.first().page_stride(),
                    &format!("the shard of tensor {index}"),
                )?,
                None => {
                    let banks = placed.chips.specs(&job.cluster).iter().map(ChipSpec::dram_channels).min().unwrap_or(1);
                    let bytes = placed.first().page_count().div_ceil(banks) * placed.first().page_stride();
                    dram_next += bytes;
                    (dram_next - bytes) as u32
                }
            });
        }
        let buffers = job.buffers.iter().map(|buffer| match buffer.tensor {
            Some(tensor) => Ok(tensors[tensor]),
            None => {
                let bytes = buffer.pages as usize * buffer.page_bytes as usize;
                l1.take((buffer.chips, buffer.tiles), bytes, &format!("circular buffer {}", buffer.index))
            }
        });
        let buffers = buffers.collect::<Result<_>>()?;
        let used = l1.next.values().copied().max().unwrap_or(BUFFERS_ADDRESS);
        Ok(Self { tensors, buffers, free: used.min(l1.end)..l1.end, ethernet_free: ethernet_free(job) })
    }
}

/// The first aligned address above a kernel's program.
fn program_end(spec: &ChipSpec, placed: &PlacedKernel) -> u32 {
    let end = placed.kernel.program.l1_ranges(spec).map(|range| range.end).max().unwrap_or(0);
    end.next_multiple_of(PAGE_ALIGNMENT as u32)
}

/// An Ethernet tile's L1 is small, so all of it above the programs is offered.
fn ethernet_free(job: &Job) -> Range<u32> {
    let (spec, kernels) = (job.cluster.first(), job.kernels.iter().filter(|placed| placed.workers().is_none()));
    let end = spec.ethernet_l1_bytes - CoreKind::ETHERNET.len() as u32 * STACK_BYTES;
    kernels.map(|placed| program_end(spec, placed)).fold(CODE_ADDRESS, u32::max).min(end)..end
}

/// Hands out the L1 between the programs and the stacks.
struct L1Allocator {
    next: HashMap<(ChipId, LogicalCoord), u32>,
    end: u32,
}

impl L1Allocator {
    fn new(job: &Job) -> Self {
        let (spec, mut next) = (job.cluster.first(), HashMap::new());
        for placed in &job.kernels {
            let end = program_end(spec, placed);
            for tile in placed.workers().into_iter().flat_map(|tiles| on_each_chip((placed.chips, tiles))) {
                let next = next.entry(tile).or_insert(BUFFERS_ADDRESS);
                *next = end.max(*next);
            }
        }
        Self { next, end: spec.l1_bytes - CoreKind::ALL.len() as u32 * STACK_BYTES }
    }

    /// An address that is free on all the tiles.
    fn take(&mut self, tiles: (Chips, Rectangle), bytes: usize, what: &str) -> Result<u32> {
        let address = on_each_chip(tiles).filter_map(|it| self.next.get(&it).copied()).max().unwrap_or(BUFFERS_ADDRESS);
        let left = self.end.saturating_sub(address);
        ensure!(bytes <= left as usize, "L1 is full: {what} needs {bytes} bytes, and {left} are left");
        self.next
            .extend(on_each_chip(tiles).map(|tile| (tile, address + bytes.next_multiple_of(PAGE_ALIGNMENT) as u32)));
        Ok(address)
    }
}

fn on_each_chip((chips, tiles): (Chips, Rectangle)) -> impl Iterator<Item = (ChipId, LogicalCoord)> {
    chips.iter().flat_map(move |chip| tiles.tiles().map(move |tile| (chip, tile)))
}

/// The L1 that is kept for a core's stack.
pub(crate) fn stack(spec: &ChipSpec, core: CoreKind) -> Range<u32> {
    let top = l1_bytes(spec, core) - core.index() as u32 * STACK_BYTES;
    top - STACK_BYTES..top
}

/// A core's first stack pointer: at the top of L1, or of its local RAM if a program lies there.
pub(crate) fn stack_pointer(job: &Job, tile: TileId, core: CoreKind) -> u32 {
    let spec = job.spec(tile.chip);
    let stack = stack(spec, core);
    let mut programs = job.kernels_on(tile).flat_map(|placed| placed.kernel.program.l1_ranges(spec));
    let taken = programs.any(|range| range.start < stack.end && stack.start < range.end);
    (if taken { spec.local_ram(core).end } else { stack.end }) - STACK_ARGUMENT_BYTES
}

/// The L1 of a tile that has a value at the start, besides the launch block and the tensors. It is zero where the
/// programs give no other.
pub(crate) fn loaded_l1(job: &Job, tile: TileId) -> Vec<Range<u32>> {
    let spec = job.spec(tile.chip);
    let programs = job.kernels_on(tile).flat_map(|placed| placed.kernel.program.l1_ranges(spec));
    let tops = job.kernels_on(tile).flat_map(|placed| &placed.cores).map(|&core| stack(spec, core).end);
    programs.chain(tops.map(|top| top - STACK_ARGUMENT_BYTES..top)).chain(Some(RUNTIME_ADDRESS..CODE_ADDRESS)).collect()
}

/// The tile and address of each page that a chip has of a tensor at `address`, in the tensor's order.
pub(crate) fn page_addresses(
    cluster: &Cluster,
    chip: ChipId,
    placed: &PlacedTensor,
    address: u32,
) -> impl Iterator<Item = (TileId, u64)> {
    let banks: Vec<TileId> = match placed.shards {
        Some(shards) => shards.tiles.workers(cluster, chip).collect(),
        None => cluster.chips()[chip.index()].layout.dram.iter().map(|endpoints| chip.tile(endpoints[0])).collect(),
    };
    let [_, page_columns] = placed.first().page_grid();
    (0..placed.first().page_count()).map(move |page| {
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
        (banks[bank], u64::from(address) + (slot * placed.first().page_stride()) as u64)
    })
}
