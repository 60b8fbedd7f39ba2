//! Memory that a host gives to the chips: pages of its own that it pins, and buffers that the driver allocates.

use super::chip::{Chip, IATU_REGIONS};
use crate::memory_map::{self, FileId, Pinned};
use memmap2::MmapRaw;
use rangemap::RangeSet;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Errno;
use rustix::mm::{Advice, madvise};
use std::fs::File;
use std::ops::Range;

pub(crate) const PAGE_BYTES: u64 = 4096;
/// The bus addresses of buffers, which Wormhole's firmware takes in 32 bits, and those of pinned pages.
const BUFFER_ADDRESSES: Range<u64> = 1 << 28..1 << 32;
const PAGE_ADDRESSES: Range<u64> = 1 << 44..1 << 56;

/// The end of the PCIe tile's outbound addresses from which some are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Bottom,
    Top,
}

pub(super) enum Source {
    /// The host's pages at this address.
    Pages(u64),
    /// A buffer with the host's number for it. The host maps the same file.
    Buffer { index: u8, file: File, _own: MmapRaw },
}

pub(super) struct Region {
    pub(super) file: FileId,
    pub(super) device: u8,
    pub(super) source: Source,
    pub(super) bus: Range<u64>,
    /// Its region of the chip's iATU, and where the NoC finds it in the PCIe tile.
    outbound: Option<(usize, Range<u64>)>,
}

impl Region {
    pub(super) fn bytes(&self) -> u64 {
        self.bus.end - self.bus.start
    }

    pub(super) fn noc_address(&self) -> u64 {
        self.outbound.as_ref().map_or(0, |(_, range)| range.start)
    }
}

/// Who asks for a region, and how the chip is to reach it.
pub(super) struct Request<'a> {
    pub(super) file: FileId,
    pub(super) device: u8,
    pub(super) chip: &'a Chip,
    pub(super) bytes: u64,
    /// `None` if it needs no address on the NoC.
    pub(super) side: Option<Side>,
}

fn find_room(within: &Range<u64>, used: RangeSet<u64>, bytes: u64, side: Side) -> Result<Range<u64>, Errno> {
    let mut gaps = used.gaps(within).filter(|gap| gap.end - gap.start >= bytes);
    let start =
        if side == Side::Top { gaps.last().map(|gap| gap.end - bytes) } else { gaps.next().map(|gap| gap.start) };
    start.map(|start| start..start + bytes).ok_or(Errno::NOMEM)
}

/// Those of all chips, which share one space of bus addresses.
#[derive(Default)]
pub(super) struct Regions(Vec<Region>);

impl Regions {
    pub(super) fn of(&self, file: FileId) -> impl Iterator<Item = &Region> {
        self.0.iter().filter(move |region| region.file == file)
    }

    pub(super) fn pin(&mut self, request: &Request, address: u64, is_writable: bool) -> Result<&Region, Errno> {
        // This fails unless all the pages are mapped. It also gives them an entry of their own in `/proc/self/smaps`.
        // SAFETY: the advice changes no memory.
        unsafe { madvise(address as *mut _, request.bytes as usize, Advice::Random) }.map_err(|_| Errno::FAULT)?;
        self.add(request, Source::Pages(address), address, is_writable)
    }

    pub(super) fn allocate(&mut self, request: &Request, index: u8) -> Result<&Region, Errno> {
        let file = File::from(memfd_create("tenstorrent-dma", MemfdFlags::CLOEXEC)?);
        let own = file.set_len(request.bytes).and_then(|()| MmapRaw::map_raw(&file)).map_err(|_| Errno::NOMEM)?;
        let address = own.as_ptr() as u64;
        self.add(request, Source::Buffer { index, file, _own: own }, address, true)
    }

    fn add(&mut self, request: &Request, source: Source, address: u64, is_writable: bool) -> Result<&Region, Errno> {
        let &Request { file, device, chip, bytes, side } = request;
        let space = if matches!(source, Source::Pages(_)) { PAGE_ADDRESSES } else { BUFFER_ADDRESSES };
        let bus = find_room(&space, self.0.iter().map(|region| region.bus.clone()).collect(), bytes, Side::Bottom)?;
        let outbound = side.map(|side| self.find_outbound(request, side)).transpose()?;
        if let Some((region, range)) = &outbound {
            chip.set_region(*region, Some((range.clone(), bus.start)));
        }
        let pinned = Pinned { to_virtual: address.wrapping_sub(bus.start), is_writable };
        memory_map::lock().pinned.insert(bus.clone(), pinned);
        self.0.push(Region { file, device, source, bus, outbound });
        Ok(&self.0[self.0.len() - 1])
    }

    fn find_outbound(&self, request: &Request, side: Side) -> Result<(usize, Range<u64>), Errno> {
        let used = || self.0.iter().filter(|it| it.device == request.device).filter_map(|it| it.outbound.clone());
        let range = find_room(&request.chip.variant.outbound, used().map(|it| it.1).collect(), request.bytes, side)?;
        let region = (0..IATU_REGIONS).find(|&region| used().all(|it| it.0 != region));
        Ok((region.ok_or(Errno::NOSPC)?, range))
    }

    /// Takes regions away from the chips, and tells how many.
    pub(super) fn remove(&mut self, chips: &[Chip], mut is_chosen: impl FnMut(&Region) -> bool) -> usize {
        let release = |region: &Region| {
            region.outbound.iter().for_each(|(index, _)| chips[usize::from(region.device)].set_region(*index, None));
            memory_map::lock().pinned.remove(region.bus.clone());
        };
        self.0.extract_if(.., |region| is_chosen(region)).inspect(release).count()
    }
}
