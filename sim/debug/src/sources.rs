//! From a core's PC to the program that it is in.

use crate::annotations::Annotations;
use crate::code::Code;
use crate::image::Image;
use crate::launch::Launch;
use crate::metalium::{Firmware, HostProgram, Installation, KernelNumber};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use ttsim_base::{Site, TileId};
use ttsim_chip::{Activity, TileView};

/// The simulator's own firmware for a link ends below this address, and TT-Metalium's code begins above it.
const BASE_FIRMWARE_END: u32 = 0x1000;

/// Whether a site is in that firmware, unless a loader has put something else there.
pub(crate) fn is_base_firmware(tile: TileView, site: Site) -> bool {
    site.pc < BASE_FIRMWARE_END && tile.link().is_some()
}

/// The programs on a machine. Clones are cheap.
#[derive(Clone, Default)]
pub struct Sources {
    loaded: Arc<HashMap<TileId, Loaded>>,
    host: Option<Arc<Mutex<Installation>>>,
    annotations: Arc<Mutex<Annotations>>,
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

    /// For a host that is no longer there. It looks at no file, and knows what [`Self::add_program`] tells it.
    pub fn of_recording() -> Self {
        Self::of_installation(Installation::of_recording())
    }

    fn of_installation(host: Installation) -> Self {
        Self { host: Some(Arc::new(Mutex::new(host))), ..Self::default() }
    }

    /// Tells what a loader has put on a tile: each core's program, and the use of memory.
    pub fn add(&mut self, tile: TileId, images: [Option<Arc<Image>>; 5], launch: Launch) {
        Arc::make_mut(&mut self.loaded).insert(tile, Loaded { images, launch: Arc::new(launch) });
    }

    /// The host's programs that have been found in L1 since the last call.
    pub fn take_programs(&self) -> Vec<HostProgram> {
        self.host().map(|mut host| host.take_programs()).unwrap_or_default()
    }

    /// Counts every kernel that the host has listed as found, and its number as needed.
    pub fn find_listed_programs(&self) {
        if let Some(mut host) = self.host() {
            host.find_listed_programs();
        }
    }

    /// A count that grows whenever the host has listed a kernel, or another program has become known.
    pub fn count_host_programs(&self) -> usize {
        self.host().map_or(0, |mut host| host.count_programs())
    }

    /// The names and the instructions of the kernels that the host has listed, but for the [system's](Code::is_system).
    pub fn host_kernels(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<(String, Vec<u8>)> {
        self.host().map(|host| host.kernels(is_wanted)).unwrap_or_default()
    }

    /// Makes a program known.
    pub fn add_program(&self, program: HostProgram) {
        if let Some(mut host) = self.host() {
            host.add_program(program);
        }
    }

    /// The numbers that have first been needed since the last call.
    pub fn take_numbers(&self) -> Vec<KernelNumber> {
        self.host().map(|mut host| host.take_numbers()).unwrap_or_default()
    }

    /// Makes a number known, if [its program](Self::add_program) is.
    pub fn add_number(&self, number: KernelNumber) {
        if let Some(mut host) = self.host() {
            host.add_number(number);
        }
    }

    /// What the host has told of its own work.
    pub fn annotations(&self) -> MutexGuard<'_, Annotations> {
        self.annotations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn host(&self) -> Option<MutexGuard<'_, Installation>> {
        self.host.as_ref().map(|host| host.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The program that a core was given or, under a host, whose instructions now lie around the site. That takes
    /// a search, so keep the result for as long as it [contains](Code::contains) the PC and L1 is not loaded again.
    pub fn code(&self, tile: TileView, site: Site) -> Option<Code> {
        self.numbered_code(tile, site, None)
    }

    /// The same, given the kernel's [number](crate::OrderedKernel::number) if the tile may have begun another launch.
    pub fn numbered_code(&self, tile: TileView, site: Site, number: Option<u16>) -> Option<Code> {
        match self.loaded.get(&tile.id()) {
            _ if !tile.has(site.core) => None,
            Some(loaded) => {
                let image = loaded.images[site.core.index()].clone()?;
                Some(Code { image, offset: 0, is_system: false, is_router: false })
            }
            None if is_base_firmware(tile, site) => None,
            None => self.host()?.code(tile, site, number),
        }
    }

    /// TT-Metalium's firmware, if the tile has it.
    pub(crate) fn firmware(&self, tile: TileView) -> Option<Arc<Firmware>> {
        tile.logical()?;
        self.host()?.firmware(tile.l1())
    }

    /// Whether the programs are a host's.
    pub(crate) fn has_host(&self) -> bool {
        self.host.is_some()
    }

    /// Whether a loader has put programs on the tile.
    pub fn is_loaded(&self, tile: TileId) -> bool {
        self.loaded.contains_key(&tile)
    }

    /// Whether a site is in a user's kernel. Under a host, only TT-Metalium's are known to be.
    pub(crate) fn is_kernel(&self, tile: TileView, site: Site) -> bool {
        let is_users = |code: Code| !code.is_system && !code.is_router;
        match tile.logical() {
            _ if self.is_loaded(tile.id()) => true,
            Some(_) => {
                self.firmware(tile).is_some_and(|firmware| !firmware.text.contains(&site.pc))
                    && self.code(tile, site).is_none_or(is_users)
            }
            None => self.code(tile, site).is_some_and(is_users),
        }
    }

    /// Whether a core of the tile is in a [router](Code::is_router).
    pub(crate) fn has_router(&self, tile: TileView) -> bool {
        let mut cores = tile.cores().map(|core| core.kind).filter(|&core| tile.activity(core) != Activity::Stopped);
        cores.any(|core| self.code(tile, tile.site(core)).is_some_and(|code| code.is_router))
    }

    /// The tile's present launch; an empty one if nothing is known of it.
    pub fn launch(&self, tile: TileView) -> Arc<Launch> {
        let by_firmware = || {
            let firmware = self.firmware(tile)?;
            Some(Arc::new(firmware.launch(&mut *self.host()?, tile)?))
        };
        self.loaded.get(&tile.id()).map(|loaded| loaded.launch.clone()).or_else(by_firmware).unwrap_or_default()
    }
}
