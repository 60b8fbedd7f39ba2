//! Tells reports and checkers of a job's programs, and of what the loader has made of each tile's memory.

use crate::job::{Job, PlacedTensor};
use crate::launch::{self, LAUNCH_ADDRESS};
use crate::placement::{Placement, loaded_l1, stack};
use crate::{Layout, Program};
use std::sync::Arc;
use ttsim_base::{CoreKind, TileId};
use ttsim_chip::ChipSpec;
use ttsim_debug::{Allocation, Arguments, Buffer, Image, Launch, Place, Sources};
use ttsim_isa::formats::DataFormat;

/// The most that the compressed debugging information of all of a job's programs may unpack to.
const MAX_INFLATED_BYTES: usize = 256 << 20;

pub(crate) fn sources(job: &Job, placement: &Placement) -> Sources {
    let share = MAX_INFLATED_BYTES / job.programs.len();
    let image = |program: &Program| Arc::new(Image::inflating_at_most(program.name().into(), program.file(), share));
    let (images, mut sources) = (Vec::from_iter(job.programs.iter().map(image)), Sources::default());
    for tile in job.tiles_in_use() {
        let images = job.kernels_by_core(tile).map(|placed| placed.map(|placed| images[placed.program].clone()));
        let launch = describe(job, placement, tile, &images);
        sources.add(tile, images, launch);
    }
    for (index, (placed, &address)) in job.tensors.iter().zip(&placement.tensors).enumerate() {
        sources.annotations().add_tensor(index, allocation(job, placed, address));
    }
    sources
}

fn allocation(job: &Job, placed: &PlacedTensor, address: u32) -> Allocation {
    let (tensor, is_sharded) = (placed.first(), placed.shards.is_some());
    let banks = placed.chips.specs(&job.cluster).iter().map(ChipSpec::dram_channels).min().unwrap_or(1);
    let bank_pages = placed.shards.map_or(tensor.page_count().div_ceil(banks), |shards| shards.pages.iter().product());
    let place = Place {
        address: address.into(),
        pages: tensor.page_count() as u32,
        page_bytes: tensor.page_bytes as u32,
        page_stride: tensor.page_stride() as u32,
        bank_pages: bank_pages as u32,
        banks: if is_sharded { 0 } else { banks as u32 },
    };
    let shape = Vec::from_iter(tensor.shape().iter().map(|&size| size as u64));
    let mut padded_shape = shape.clone();
    for (size, unit) in padded_shape.iter_mut().rev().zip(tensor.page_shape().into_iter().rev()) {
        *size = size.next_multiple_of(unit as u64);
    }
    let described = ttsim_reports::Tensor {
        shape,
        padded_shape,
        dtype: tensor.format.to_string(),
        layout: if tensor.layout == Layout::Tiled { "TILE" } else { "ROW_MAJOR" }.into(),
        buffer_type: if is_sharded { "L1" } else { "DRAM" }.into(),
        memory_layout: if is_sharded { "SHARDED" } else { "INTERLEAVED" }.into(),
    };
    Allocation::loaded(placed.name.clone(), is_sharded, place, described)
}

fn describe(job: &Job, placement: &Placement, tile: TileId, images: &[Option<Arc<Image>>; 5]) -> Launch {
    let (spec, logical) = (job.spec(tile.chip), job.logical(tile));
    let cores: &[_] = if logical.is_some() { &CoreKind::ALL } else { &CoreKind::ETHERNET };
    let buffers = job.buffers.iter().zip(&placement.buffers).filter(|(buffer, _)| buffer.is_on(tile.chip, logical));
    let buffers = buffers.map(|(buffer, &address)| Buffer {
        index: buffer.index as u8,
        memory: address..address + buffer.pages * buffer.page_bytes,
        page_bytes: buffer.page_bytes,
        pages: buffer.pages,
        format: DataFormat::from_code(buffer.format as u32),
    });
    let text = images.iter().flatten().flat_map(|image| image.text());
    let mut described = Launch {
        cores: cores.iter().copied().filter(|&core| images[core.index()].is_some()).collect(),
        buffers: buffers.collect(),
        protected: text.map(|text| (text.clone(), Launch::CODE)).collect(),
        loaded: loaded_l1(job, tile),
        ..Launch::default()
    };
    let (semaphores, end) = launch::layout(job);
    let segments = || job.kernels_on(tile).flat_map(|placed| placed.kernel.program.l1_ranges(spec));
    // A plain program that lies lower has the memory to itself.
    if segments().all(|segment| segment.start >= end) {
        let around = [LAUNCH_ADDRESS..semaphores.start, semaphores.end..end];
        described.protected.extend(around.map(|part| (part, "the launch block")));
        (described.semaphores, described.null_bytes) = (semaphores, LAUNCH_ADDRESS);
        for &core in &described.cores {
            let Some(placed) = job.kernels_by_core(tile)[core.index()] else { continue };
            let index = logical.and_then(|tile| placed.workers()?.index_of(tile)).unwrap_or(0);
            let (room, bytes) = (launch::arguments(job, core), 4 * placed.args(tile.chip, index).len() as u32);
            described.arguments[core.index()] =
                Some(Arguments { set: room.start..room.start + bytes, room_end: room.end, is_common: false });
        }
    }
    described.loaded.push(LAUNCH_ADDRESS..end);
    for &core in &described.cores {
        let local = spec.local_ram(core);
        let data = job.kernels_by_core(tile)[core.index()]
            .into_iter()
            .flat_map(|placed| placed.kernel.program.ranges(local.clone()));
        let local_floor = data.map(|segment| segment.end).max().unwrap_or(local.start);
        let l1_floor = stack(spec, core).start;
        // A C library's start-up code moves the stack to above its heap.
        let heap = images[core.index()].as_ref().and_then(|image| image.symbol("__heap_start"));
        described.stack_floors[core.index()] = [local_floor, l1_floor].into_iter().chain(heap).collect();
    }
    described
}
