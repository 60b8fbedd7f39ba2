//! A chip behind the C interface of a `libttsim.so`, reached as a host reaches a card.

use super::program::{ENTRIES, STAGES_DONE, jump};
use borsh::{BorshDeserialize, BorshSerialize};
use libloading::Library;
use std::path::Path;
use ttsim_isa::Arch;

/// The offset in BAR 0 of the first TLB window's configuration. Spec: `HostToDeviceTLBs.md`.
const TLB_CONFIG: u64 = 0x1FC0_0000;

const SOFT_RESET: u32 = 0xFFB1_21B0;
const ALL_CORES: u32 = 0x4_7800;
const TRISCS: u32 = 0x7000;
/// Where the TRISCs start on both chips, unless that is overridden.
const RESET_PCS: [u32; 3] = [0x6000, 0xA000, 0xE000];

/// A job that has not finished after this many polls has hung.
const POLLS: u32 = 2000;
const CLOCKS_PER_POLL: u32 = 250;

/// The worker tiles that are used. They are left of Blackhole's middle columns, whose coordinates no board translates.
pub(super) const TILES: u32 = 7 * 10;

/// A case, as the host sees it.
#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Job {
    /// Addresses in L1, and what goes there.
    pub writes: Vec<(u32, Vec<u8>)>,
    pub stages: u32,
    /// Addresses and lengths.
    pub reads: Vec<(u32, u32)>,
}

/// An initialised library. It lives as long as the process.
pub(super) struct Device {
    read: unsafe extern "C" fn(u64, *mut u8, u32),
    write: unsafe extern "C" fn(u64, *const u8, u32),
    clock: unsafe extern "C" fn(u32),
    arch: Arch,
    bar0: u64,
    tiles_used: u32,
}

impl Device {
    pub fn open(arch: Arch, path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the user names a library with the `libttsim_*` interface, whose signatures these are. It is never
        // unloaded, and is initialised once, before any other call.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            library.get::<unsafe extern "C" fn()>(b"libttsim_init")?();
            let config = library.get::<unsafe extern "C" fn(u32, u32) -> u32>(b"libttsim_pci_config_rd32")?;
            Ok(Self {
                read: *library.get(b"libttsim_pci_mem_rd_bytes")?,
                write: *library.get(b"libttsim_pci_mem_wr_bytes")?,
                clock: *library.get(b"libttsim_clock")?,
                bar0: u64::from(config(0, 0x14)) << 32 | u64::from(config(0, 0x10) & !0xF),
                arch,
                tiles_used: 0,
            })
        }
    }

    /// Runs a job on a tile that no job has used, and gives what it reads, or `None` if it hangs.
    pub fn run(&mut self, job: &Job) -> Option<Vec<Vec<u8>>> {
        self.tiles_used += 1;
        job.writes.iter().for_each(|(address, bytes)| self.write_tile(*address, bytes));
        for (start, entry) in RESET_PCS.into_iter().zip(ENTRIES) {
            self.write_tile(start, &jump(entry));
        }
        self.write_tile(SOFT_RESET, &(ALL_CORES & !TRISCS).to_le_bytes());
        let finished = (0..POLLS).any(|_| {
            // SAFETY: the library is initialised.
            unsafe { (self.clock)(CLOCKS_PER_POLL) };
            self.read_tile(STAGES_DONE, 4) == job.stages.to_le_bytes()
        });
        self.write_tile(SOFT_RESET, &ALL_CORES.to_le_bytes());
        finished.then(|| job.reads.iter().map(|&(address, length)| self.read_tile(address, length)).collect())
    }

    /// Points the first window at an address of the current tile, and gives its place in BAR 0.
    fn aim(&self, address: u32) -> u64 {
        let (column, row) = ((self.tiles_used - 1) % 7, (self.tiles_used - 1) / 7);
        // The window has strict ordering. Wormhole's workers skip column 5 and row 6.
        let (window_bits, words) = match self.arch {
            Arch::Blackhole => (21, vec![address >> 21, (1 + column) << 11 | (2 + row) << 17, 1 << 6]),
            Arch::Wormhole => {
                (20, vec![address >> 20 | (1 + column + column / 4) << 16 | (1 + row + row / 5) << 22, 1 << 10])
            }
        };
        for (offset, word) in (TLB_CONFIG..).step_by(4).zip(words) {
            self.write_bar(offset, &word.to_le_bytes());
        }
        u64::from(address % (1 << window_bits))
    }

    fn write_bar(&self, offset: u64, bytes: &[u8]) {
        // SAFETY: the library is initialised, and reads only the bytes of the slice.
        unsafe { (self.write)(self.bar0 + offset, bytes.as_ptr(), bytes.len() as u32) }
    }

    fn write_tile(&self, address: u32, bytes: &[u8]) {
        self.write_bar(self.aim(address), bytes);
    }

    fn read_tile(&self, address: u32, length: u32) -> Vec<u8> {
        let mut bytes = vec![0; length as usize];
        // SAFETY: the library is initialised, and writes only the `length` bytes of the vector.
        unsafe { (self.read)(self.bar0 + self.aim(address), bytes.as_mut_ptr(), length) };
        bytes
    }
}
