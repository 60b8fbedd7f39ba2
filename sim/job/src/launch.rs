//! The launch block, as `firmware/runtime/launch.h` declares it.
//!
//! Borsh lays these structures out as C does, since none of them has padding.

use crate::job::{Job, MAX_CBS, MAX_SEMAPHORES, MAX_TENSORS, PlacedTensor};
use crate::kernel::{MAX_ARGS, PlacedKernel};
use crate::placement::Placement;
use crate::range::Rectangle;
use crate::ring::{Ring, directed_links};
use borsh::BorshSerialize;
use std::array;
use std::ops::Range;
use ttsim_base::{ChipId, CoreKind, TileId};
use ttsim_chip::{Cluster, LinkEnd};
use ttsim_traces::LogicalCoord;

pub(crate) const LAUNCH_ADDRESS: u32 = 0x1000;

const MAX_GRID: usize = 16;
const MAX_DRAM_BANKS: usize = 16;

#[derive(BorshSerialize)]
struct Launch {
    magic: [u8; 4],
    version: u32,
    tile: (u8, u8),
    grid: (u8, u8),
    dram_banks: u32,
    tensor_count: u32,
    free: [u32; 2],
    clock_mhz: u32,
    noc_x: [u8; MAX_GRID],
    noc_y: [u8; MAX_GRID],
    dram: [[(u8, u8); MAX_DRAM_BANKS]; 2],
    dram_offset: [u32; MAX_DRAM_BANKS],
    semaphores: [[u32; 4]; MAX_SEMAPHORES],
    cbs: [Cb; MAX_CBS],
    tensors: [Tensor; MAX_TENSORS],
    kernels: [Kernel; CoreKind::ALL.len()],
}

/// It follows [`Launch`] if there are several chips.
#[derive(BorshSerialize)]
struct Chips {
    version: u32,
    chip: u32,
    count: u32,
    ring_size: u32,
    ring_place: u32,
    next: Link,
    previous: Link,
    own: Link,
    ring: [u8; Cluster::MOST_CHIPS],
}

#[derive(Default, BorshSerialize)]
struct Link {
    tile: (u8, u8),
    peer: u8,
    exists: bool,
}

#[derive(Clone, Copy, Default, BorshSerialize)]
struct Cb {
    address: u32,
    page_bytes: u32,
    pages: u32,
    format: u32,
}

#[derive(Default, BorshSerialize)]
struct Tensor {
    address: u32,
    page_bytes: u32,
    page_stride: u32,
    format: u32,
    layout: u32,
    sharded: u32,
    batches_rows_columns: [u32; 3],
    page_grid: [u32; 2],
    shard_pages: [u32; 2],
    tiles: Rectangle,
    reserved: [u32; 2],
}

#[derive(BorshSerialize)]
struct Kernel {
    tiles: Rectangle,
    index: u32,
    arg_count: u32,
    reserved: u32,
    args: [u32; MAX_ARGS],
}

/// The addresses of the launch block's semaphores, and its end.
pub(crate) fn layout(job: &Job) -> (Range<u32>, u32) {
    const HEADER_BYTES: usize = 32;
    let semaphores = LAUNCH_ADDRESS as usize + HEADER_BYTES + 2 * MAX_GRID + 8 * MAX_DRAM_BANKS;
    let rest = semaphores + 16 * MAX_SEMAPHORES;
    let tables =
        MAX_CBS * size_of::<Cb>() + MAX_TENSORS * size_of::<Tensor>() + CoreKind::ALL.len() * size_of::<Kernel>();
    let chips = if job.cluster.chips().len() > 1 { size_of::<Chips>() } else { 0 };
    (semaphores as u32..rest as u32, (rest + tables + chips) as u32)
}

/// Where the launch block has room for a core's arguments.
pub(crate) fn arguments(job: &Job, core: CoreKind) -> Range<u32> {
    let kernels = layout(job).0.end as usize + MAX_CBS * size_of::<Cb>() + MAX_TENSORS * size_of::<Tensor>();
    let end = (kernels + (core.index() + 1) * size_of::<Kernel>()) as u32;
    end - 4 * MAX_ARGS as u32..end
}

/// The bytes of one tile's launch block.
pub(crate) fn block(job: &Job, placement: &Placement, tile: TileId) -> Vec<u8> {
    let (spec, logical) = (job.spec(tile.chip), job.logical(tile));
    let (columns, rows) = spec.worker_grid();
    let endpoint = |noc: usize, bank: usize| {
        let endpoint = spec.layout.dram_endpoint_by_noc.get(bank).map(|by_noc| spec.dram_endpoint(bank, by_noc[noc]));
        endpoint.map_or((0, 0), |coord| (coord.x, coord.y))
    };
    let mut cbs = [Cb::default(); MAX_CBS];
    for (buffer, &address) in job.buffers.iter().zip(&placement.buffers).filter(|it| it.0.is_on(tile.chip, logical)) {
        let (page_bytes, pages) = (buffer.page_bytes, buffer.pages);
        cbs[buffer.index] = Cb { address, page_bytes, pages, format: buffer.format as u32 };
    }
    let translated = |column, row| Some(spec.layout.translated(spec.worker(LogicalCoord { column, row })?));
    let free = if logical.is_some() { &placement.free } else { &placement.ethernet_free };
    let launch = Launch {
        magic: *b"TTLB",
        version: 1,
        tile: logical.map_or((u8::MAX, u8::MAX), |it| (it.column, it.row)),
        grid: (columns, rows),
        dram_banks: spec.dram_channels() as u32,
        tensor_count: job.tensors.len() as u32,
        free: [free.start, free.end],
        clock_mhz: spec.clock_mhz,
        noc_x: array::from_fn(|column| translated(column as u8, 0).map_or(0, |it| it.x)),
        noc_y: array::from_fn(|row| translated(0, row as u8).map_or(0, |it| it.y)),
        dram: array::from_fn(|noc| array::from_fn(|bank| endpoint(noc, bank))),
        dram_offset: [0; MAX_DRAM_BANKS],
        semaphores: array::from_fn(|index| [job.semaphores.get(index).copied().unwrap_or(0), 0, 0, 0]),
        cbs,
        tensors: array::from_fn(|index| {
            let placed = job.tensors.get(index).filter(|placed| placed.chips.contains(tile.chip));
            placed.map(|placed| tensor(placed, placement.tensors[index])).unwrap_or_default()
        }),
        kernels: job.kernels_by_core(tile).map(|placed| kernel(placed, tile.chip, logical)),
    };
    let bytes =
        if job.cluster.chips().len() > 1 { borsh::to_vec(&(launch, chips(job, tile))) } else { borsh::to_vec(&launch) };
    bytes.expect("a vector takes any write")
}

fn chips(job: &Job, tile: TileId) -> Chips {
    let (cluster, ring) = (&job.cluster, job.ring.as_ref().filter(|ring| ring.next(tile.chip).is_some()));
    let link = |is_wanted: &dyn Fn(LinkEnd) -> bool| {
        let found = directed_links(cluster).find(|&[near, _]| is_wanted(near)).map(|[near, far]| {
            let coord = job.spec(tile.chip).layout.translated(cluster.tile(near).place);
            Link { tile: (coord.x, coord.y), peer: far.chip.0, exists: true }
        });
        found.unwrap_or_default()
    };
    let [next, previous] = [Ring::next, Ring::previous].map(|end| ring.and_then(|ring| end(ring, tile.chip)));
    let order = Vec::from_iter(ring.into_iter().flat_map(Ring::order));
    Chips {
        version: 1,
        chip: tile.chip.0.into(),
        count: cluster.chips().len() as u32,
        ring_size: order.len() as u32,
        ring_place: order.iter().position(|&chip| chip == tile.chip).unwrap_or(0) as u32,
        next: link(&|end| Some(end) == next),
        previous: link(&|end| Some(end) == previous),
        own: link(&|end| cluster.tile(end) == tile),
        ring: array::from_fn(|place| order.get(place).map_or(0, |chip| chip.0)),
    }
}

fn tensor(placed: &PlacedTensor, address: u32) -> Tensor {
    let (tensor, word) = (placed.first(), |size: usize| size as u32);
    Tensor {
        address,
        page_bytes: word(tensor.page_bytes),
        page_stride: word(tensor.page_stride()),
        format: tensor.format as u32,
        layout: tensor.layout as u32,
        sharded: placed.shards.is_some().into(),
        batches_rows_columns: [tensor.matrices.batches, tensor.matrices.rows, tensor.matrices.columns].map(word),
        page_grid: tensor.page_grid().map(word),
        shard_pages: placed.shards.map(|shards| shards.pages.map(word)).unwrap_or_default(),
        tiles: placed.shards.map(|shards| shards.tiles).unwrap_or_default(),
        reserved: [0; 2],
    }
}

fn kernel(placed: Option<&PlacedKernel>, chip: ChipId, tile: Option<LogicalCoord>) -> Kernel {
    let mut entry = Kernel { tiles: Rectangle::default(), index: 0, arg_count: 0, reserved: 0, args: [0; MAX_ARGS] };
    if let Some(placed) = placed {
        let tiles = placed.workers().unwrap_or_default();
        let index = tile.and_then(|tile| tiles.index_of(tile)).unwrap_or(0);
        let args = placed.args(chip, index);
        entry.args[..args.len()].copy_from_slice(&args);
        (entry.tiles, entry.index, entry.arg_count) = (tiles, index as u32, args.len() as u32);
    }
    entry
}
