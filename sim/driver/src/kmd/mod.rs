//! The driver's state: the open files, and the windows, locks and memory that each holds.

mod abi;
mod chip;
mod dma;
mod ioctl;

pub(crate) use abi::MAGIC;
pub(crate) use dma::PAGE_BYTES;

use crate::memory_map::{self, FileId};
use crate::simulator::Simulator;
use chip::{Chip, Window};
use dma::{Regions, Source};
use rustix::io::Errno;
use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;

/// The offsets that `mmap` takes are in parts of this size: six for the BARs, two for windows, and then the buffers.
const PART_BYTES: u64 = 1 << 36;
const FIRST_WINDOW_PART: u64 = 6;
const BUFFERS: u64 = 8 * PART_BYTES;
const BUFFER_STRIDE: u64 = 1 << 32;

/// An open device, as a call names it.
#[derive(Clone, Copy)]
pub(crate) struct Handle {
    pub(crate) file: FileId,
    /// The number of its node.
    pub(crate) device: u8,
}

#[derive(Default)]
struct OpenFile {
    device: u8,
    windows: Vec<Window>,
    /// A bit for each of the device's 64 locks that it holds.
    locks: u64,
    cleanup: Option<abi::Cleanup>,
    /// Another file has reset the device since this one was opened.
    is_stale: bool,
}

/// What an offset of `mmap` stands for.
pub(crate) enum MapTarget {
    /// A physical address, and the window that it is mapped as.
    Bar(u64, Option<u32>),
    /// An offset in a buffer's file.
    Buffer(RawFd, u64),
}

pub(crate) struct Kmd {
    simulator: Simulator,
    /// By the numbers of their nodes.
    chips: Vec<Chip>,
    files: BTreeMap<FileId, OpenFile>,
    regions: Regions,
}

impl Kmd {
    pub(crate) fn new(simulator: Simulator) -> Self {
        Self { simulator, chips: Chip::all(simulator), files: BTreeMap::new(), regions: Regions::default() }
    }

    /// The file and its chip. The driver learns of a file at its first use.
    fn open(&mut self, handle: Handle) -> Result<(&mut OpenFile, &Chip), Errno> {
        if !self.files.contains_key(&handle.file) {
            self.release_closed_files();
        }
        let chip = self.chips.get(usize::from(handle.device)).ok_or(Errno::NODEV)?;
        let file = self.files.entry(handle.file).or_insert(OpenFile { device: handle.device, ..OpenFile::default() });
        if file.is_stale { Err(Errno::NODEV) } else { Ok((file, chip)) }
    }

    fn files_of(&self, device: u8) -> impl Iterator<Item = &OpenFile> {
        self.files.values().filter(move |file| file.device == device)
    }

    /// Frees what is held by files that no descriptor and no mapping refers to. There are too many ways to close a file
    /// to catch them all, so this is done before each call that could tell the difference.
    fn release_closed_files(&mut self) {
        let Ok(descriptors) = std::fs::read_dir("/proc/thread-self/fd") else { return };
        let inodes = descriptors.flatten().filter_map(|entry| Some(std::fs::metadata(entry.path()).ok()?.ino()));
        let mut open = BTreeSet::from_iter(inodes);
        open.extend(memory_map::lock().mappings.iter().map(|(_, mapping)| mapping.file));
        for (_, file) in self.files.iter().filter(|(id, _)| !open.contains(id)) {
            if let Some(abi::Cleanup { noc, tile, address, word, .. }) = file.cleanup {
                // As in the driver, nobody is left to hear of a bad address.
                let _ = self.chips[usize::from(file.device)].write_tile(noc, tile, address, word as u32);
            }
        }
        self.files.retain(|id, _| open.contains(id));
        self.regions.remove(&self.chips, |region| !open.contains(&region.file));
    }

    /// To be called before an access, which must find the writes that closed files have left behind.
    pub(crate) fn make_cleanup_writes(&mut self) {
        if self.files.values().any(|file| file.cleanup.is_some()) {
            self.release_closed_files();
        }
    }

    /// The offset at which a window is mapped uncached. One part later, it is write-combining.
    fn window_offset(chip: &Chip, window: &Window) -> u64 {
        let in_bar_4 = window.address.checked_sub(chip.bars[2]).map(|offset| chip.variant.bar_bytes[0] + offset);
        FIRST_WINDOW_PART * PART_BYTES + in_bar_4.unwrap_or(window.address - chip.bars[0])
    }

    pub(crate) fn map_target(&mut self, handle: Handle, offset: u64, bytes: u64) -> Result<MapTarget, Errno> {
        let (file, chip) = self.open(handle)?;
        let (part, within) = (offset / PART_BYTES, offset % PART_BYTES);
        let fits = |start: u64, size: u64| start.checked_add(bytes).is_some_and(|end| end <= size);
        if part < FIRST_WINDOW_PART {
            let bar = part as usize / 2;
            let target =
                fits(within, chip.variant.bar_bytes[bar]).then(|| MapTarget::Bar(chip.bars[bar] + within, None));
            return target.ok_or(Errno::INVAL);
        }
        if offset < BUFFERS {
            let is_there = |window: &Window| Self::window_offset(chip, window) % PART_BYTES == within;
            let window = chip.windows().find(is_there).filter(|window| fits(0, window.bytes)).ok_or(Errno::INVAL)?;
            let is_own = file.windows.iter().any(|own| own.id == window.id);
            return is_own.then_some(MapTarget::Bar(window.address, Some(window.id))).ok_or(Errno::PERM);
        }
        let (number, within) = ((offset - BUFFERS) / BUFFER_STRIDE, offset % BUFFER_STRIDE);
        let buffer = self.regions.of(handle.file).find_map(|region| match &region.source {
            Source::Buffer { index, file, .. } if u64::from(*index) == number && fits(within, region.bytes()) => {
                Some(MapTarget::Buffer(file.as_raw_fd(), within))
            }
            _ => None,
        });
        buffer.ok_or(Errno::INVAL)
    }
}
