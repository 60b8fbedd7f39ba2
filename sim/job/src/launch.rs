//! The launch block, as `firmware/runtime/launch.h` declares it.
//!
//! Borsh lays these structures out as C does, since none of them has padding.

use crate::job::{Job, MAX_ARGS, MAX_CBS, MAX_SEMAPHORES, MAX_TENSORS, PlacedKernel, PlacedTensor};
use crate::placement::{Placement, worker};
use crate::range::Rectangle;
use borsh::BorshSerialize;
use std::array;
use std::ops::Range;
use ttsim_base::CoreKind;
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
pub(crate) fn layout() -> (Range<u32>, u32) {
    const HEADER_BYTES: usize = 32;
    let semaphores = LAUNCH_ADDRESS as usize + HEADER_BYTES + 2 * MAX_GRID + 8 * MAX_DRAM_BANKS;
    let rest = semaphores + 16 * MAX_SEMAPHORES;
    let tables =
        MAX_CBS * size_of::<Cb>() + MAX_TENSORS * size_of::<Tensor>() + CoreKind::ALL.len() * size_of::<Kernel>();
    (semaphores as u32..rest as u32, (rest + tables) as u32)
}

/// The bytes of one tile's launch block.
pub(crate) fn block(job: &Job, placement: &Placement, tile: LogicalCoord) -> Vec<u8> {
    let spec = &job.spec;
    let (columns, rows) = spec.worker_grid();
    let endpoint = |noc: usize, bank: usize| {
        let endpoint = spec.layout.dram_endpoint_by_noc.get(bank).map(|by_noc| spec.dram_endpoint(bank, by_noc[noc]));
        endpoint.map_or((0, 0), |coord| (coord.x, coord.y))
    };
    let mut cbs = [Cb::default(); MAX_CBS];
    for (buffer, &address) in job.buffers.iter().zip(&placement.buffers).filter(|it| it.0.tiles.contains(tile)) {
        let (page_bytes, pages) = (buffer.page_bytes, buffer.pages);
        cbs[buffer.index] = Cb { address, page_bytes, pages, format: buffer.format as u32 };
    }
    let translated = |column, row| spec.layout.translated(worker(spec, LogicalCoord { column, row }).place);
    let launch = Launch {
        magic: *b"TTLB",
        version: 1,
        tile: (tile.column, tile.row),
        grid: (columns, rows),
        dram_banks: spec.dram_channels() as u32,
        tensor_count: job.tensors.len() as u32,
        free: [placement.free.start, placement.free.end],
        clock_mhz: spec.clock_mhz,
        noc_x: array::from_fn(|column| if column < columns.into() { translated(column as u8, 0).x } else { 0 }),
        noc_y: array::from_fn(|row| if row < rows.into() { translated(0, row as u8).y } else { 0 }),
        dram: array::from_fn(|noc| array::from_fn(|bank| endpoint(noc, bank))),
        dram_offset: [0; MAX_DRAM_BANKS],
        semaphores: array::from_fn(|index| [job.semaphores.get(index).copied().unwrap_or(0), 0, 0, 0]),
        cbs,
        tensors: array::from_fn(|index| {
            job.tensors.get(index).map(|placed| tensor(placed, placement.tensors[index])).unwrap_or_default()
        }),
        kernels: CoreKind::ALL.map(|core| kernel(job.kernel_of(tile, core), tile)),
    };
    borsh::to_vec(&launch).expect("a vector takes any write")
}

fn tensor(placed: &PlacedTensor, address: u32) -> Tensor {
    let (tensor, word) = (&placed.tensor, |size: usize| size as u32);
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

fn kernel(placed: Option<&PlacedKernel>, tile: LogicalCoord) -> Kernel {
    let mut entry = Kernel { tiles: Rectangle::default(), index: 0, arg_count: 0, reserved: 0, args: [0; MAX_ARGS] };
    if let Some(PlacedKernel { kernel, tiles, .. }) = placed {
        let index = tiles.index_of(tile).unwrap_or(0);
        let args = [&kernel.args[..], kernel.tile_args.get(index).map_or(&[], Vec::as_slice)].concat();
        entry.args[..args.len()].copy_from_slice(&args);
        (entry.tiles, entry.index, entry.arg_count) = (*tiles, index as u32, args.len() as u32);
    }
    entry
}
