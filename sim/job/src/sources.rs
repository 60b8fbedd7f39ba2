//! Tells reports and checkers of a job's programs, and of what the loader has made of each tile's memory.

use crate::Program;
use crate::job::Job;
use crate::launch::{self, LAUNCH_ADDRESS};
use crate::placement::{Placement, stack};
use std::sync::Arc;
use ttsim_base::{CoreKind, TileId};
use ttsim_debug::{Buffer, Image, Launch, Sources};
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
    sources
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
        ..Launch::default()
    };
    let (semaphores, end) = launch::layout(job);
    let segments = || job.kernels_on(tile).flat_map(|placed| placed.kernel.program.l1_ranges(spec));
    // A plain program that lies lower has the memory to itself.
    if segments().all(|segment| segment.start >= end) {
        let around = [LAUNCH_ADDRESS..semaphores.start, semaphores.end..end];
        described.protected.extend(around.map(|part| (part, "the launch block")));
        (described.semaphores, described.null_bytes) = (semaphores, LAUNCH_ADDRESS);
    }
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
