//! From a core's PC to the program that it is in.

use crate::image::{Frame, Image};
use crate::launch::Launch;
use crate::metalium::{Firmware, Installation};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use ttsim_base::{Site, TileId};
use ttsim_chip::TileView;

/// A program where it has been loaded.
#[derive(Clone)]
pub struct Code {
    /// Its ELF.
    pub image: Arc<Image>,
    /// What has been added to the link addresses of its instructions, modulo 2^32.
    pub offset: u32,
    /// Whether it is a runtime's own, and no user's kernel: firmware, or a kernel that dispatches others.
    pub is_system: bool,
}

impl Code {
    /// The addresses of its instructions.
    pub fn text(&self) -> impl Iterator<Item = Range<u32>> {
        self.image.text().iter().map(|text| text.start.wrapping_add(self.offset)..text.end.wrapping_add(self.offset))
    }

    /// Whether `pc` is one of them.
    pub fn contains(&self, pc: u32) -> bool {
        self.text().any(|text| text.contains(&pc))
    }

    /// The function at `pc`, then each one that it is inlined into.
    pub fn frames(&self, pc: u32) -> Vec<Frame> {
        if self.contains(pc) { self.image.frames(pc.wrapping_sub(self.offset)) } else { Vec::new() }
    }
}

/// The programs on a chip. Clones are cheap.
#[derive(Clone, Default)]
pub struct Sources {
    loaded: Arc<HashMap<TileId, Loaded>>,
    host: Option<Arc<Mutex<Installation>>>,
}

#[derive(Clone)]
struct Loaded {
    images: [Option<Arc<Image>>; 5],
    launch: Arc<Launch>,
}

impl Sources {
    /// Finds by itself the ELFs of the TT-Metalium host that this process is, as they are needed.
    pub fn of_host() -> Self {
        Self::of_installation(Installation::of_this_process())
    }

    pub(crate) fn of_installation(host: Installation) -> Self {
        Self { loaded: Arc::default(), host: Some(Arc::new(Mutex::new(host))) }
    }

    /// Tells what a loader has put on a tile: each core's program, and the use of memory.
    pub fn add(&mut self, tile: TileId, images: [Option<Arc<Image>>; 5], launch: Launch) {
        Arc::make_mut(&mut self.loaded).insert(tile, Loaded { images, launch: Arc::new(launch) });
    }

    pub(crate) fn host(&self) -> Option<MutexGuard<'_, Installation>> {
        self.host.as_ref().map(|host| host.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The program that a core was given or, under a host, whose instructions now lie around the site. That takes
    /// a search, so keep the result for as long as it [contains](Code::contains) the PC and L1 is not loaded again.
    pub fn code(&self, tile: TileView, site: Site) -> Option<Code> {
        self.numbered_code(tile, site, None)
    }

    /// The same, given the kernel's [number](crate::OrderedKernel::number) if the tile may have begun another launch.
    pub fn numbered_code(&self, tile: TileView, site: Site, number: Option<u16>) -> Option<Code> {
        tile.logical().filter(|_| tile.has(site.core))?;
        let Some(loaded) = self.loaded.get(&tile.id()) else { return self.host()?.code(tile, site, number) };
        Some(Code { image: loaded.images[site.core.index()].clone()?, offset: 0, is_system: false })
    }

    /// TT-Metalium's firmware, if the tile has it.
    pub(crate) fn firmware(&self, tile: TileView) -> Option<Arc<Firmware>> {
        tile.logical()?;
        self.host()?.firmware(tile.l1())
    }

    /// Whether a site is in a user's kernel. Under a host, only TT-Metalium's are known to be.
    pub(crate) fn is_kernel(&self, tile: TileView, site: Site) -> bool {
        self.loaded.contains_key(&tile.id())
            || self.firmware(tile).is_some_and(|firmware| !firmware.text.contains(&site.pc))
                && self.code(tile, site).is_none_or(|code| !code.is_system)
    }

    /// The tile's present launch; an empty one if nothing is known of it.
    pub fn launch(&self, tile: TileView) -> Arc<Launch> {
        let by_firmware = || Some(Arc::new(self.firmware(tile)?.launch(self, tile)?));
        self.loaded.get(&tile.id()).map(|loaded| loaded.launch.clone()).or_else(by_firmware).unwrap_or_default()
    }

    /// The formats that were declared for the circular buffers of a TT-Metalium kernel, by index.
    pub(crate) fn declared_formats(&self, code: &Code) -> Arc<[u8]> {
        self.host().map(|mut host| host.declared_formats(&code.image)).unwrap_or_default()
    }
}
