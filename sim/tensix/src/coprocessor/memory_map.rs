//! The coprocessor in the cores' address space. `BabyRISCV/README.md`

use super::Coprocessor;
use crate::Blocked;
use crate::backend::TDMA_REGISTERS;
use crate::config::BANK_WORDS;
use crate::frontend::{CoreAccess, Resource};
use crate::sfpu::SeedWriter;
use crate::sync::SEMAPHORES;
use ttsim_base::{Breach, CoreKind, EventLog, Site};
use ttsim_isa::Arch;
use ttsim_traces::Cycle;

const MOP_CONFIG: u32 = 0xFFB8_0000;
const DST: u32 = 0xFFBD_8000;
const GPRS: u32 = 0xFFE0_0000;
const COPROCESSOR_DONE: u32 = 0xFFE8_0004;
const MOP_EXPANDER_DONE: u32 = 0xFFE8_0008;
const SEMAPHORE_0: u32 = 0xFFE8_0020;
const CONFIG: u32 = 0xFFEF_0000;
const GPRS_OF_A_THREAD: usize = 64;

/// What a word of the address space is to a core. Only TRISCs reach the places that name just a thread.
#[derive(Clone, Copy)]
enum Place {
    Tdma,
    MopConfig { thread: usize, index: usize },
    Dst { thread: usize },
    Gpr { thread: usize, index: usize },
    CoprocessorDone { thread: usize },
    MopExpanderDone { thread: usize },
    Semaphore(usize),
    Config(usize),
}

impl Place {
    #[inline]
    fn of(core: CoreKind, address: u32) -> Option<Self> {
        let index = |base: u32| (address - base) as usize / 4;
        Some(match (address & !3, core.thread()) {
            _ if TDMA_REGISTERS.contains(&address) => Self::Tdma,
            _ if core == CoreKind::Ncrisc => return None,
            (CONFIG..0xFFF0_0000, _) => Self::Config(index(CONFIG)),
            (SEMAPHORE_0.., Some(_)) if index(SEMAPHORE_0) < SEMAPHORES => Self::Semaphore(index(SEMAPHORE_0)),
            (COPROCESSOR_DONE, Some(thread)) => Self::CoprocessorDone { thread },
            (MOP_EXPANDER_DONE, Some(thread)) => Self::MopExpanderDone { thread },
            (GPRS.., Some(thread)) if index(GPRS) < GPRS_OF_A_THREAD => Self::Gpr { thread, index: index(GPRS) },
            (GPRS.., None) if index(GPRS) < 3 * GPRS_OF_A_THREAD => {
                Self::Gpr { thread: index(GPRS) / GPRS_OF_A_THREAD, index: index(GPRS) % GPRS_OF_A_THREAD }
            }
            (DST..0xFFBE_0000, Some(thread)) => Self::Dst { thread },
            (MOP_CONFIG..0xFFB8_1000, Some(thread)) => Self::MopConfig { thread, index: index(MOP_CONFIG) },
            _ => return None,
        })
    }

    /// Only Blackhole maps Dst.
    #[inline]
    fn exists_on(self, arch: Arch) -> bool {
        arch.pick(true, !matches!(self, Self::Dst { .. }))
    }

    /// What Auto TTSync takes an access to be to.
    #[inline]
    fn resource(self) -> Option<Resource> {
        match self {
            Self::Tdma => Some(Resource::Tdma),
            Self::Gpr { .. } => Some(Resource::Gprs),
            Self::Config(index) => Some(Resource::Config(index)),
            _ => None,
        }
    }
}

/// The semaphore that TRISCs find at `address`.
pub fn semaphore_at(address: u32) -> Option<u8> {
    match Place::of(CoreKind::Trisc0, address)? {
        Place::Semaphore(index) => Some(index as u8),
        _ => None,
    }
}

#[cold]
fn unmapped(site: Site, verb: &str, address: u32) -> Blocked {
    Breach::rule(format!("the coprocessor has nothing at {address:#x} that {} can {verb}", site.core)).at(site).into()
}

/// The position and the mask of an access within its word.
#[inline]
fn lanes(address: u32, bytes: u32) -> (u32, u32) {
    (address % 4 * 8, u32::MAX >> (32 - 8 * bytes.clamp(1, 4)))
}

impl Coprocessor {
    #[inline]
    fn reach(&self, site: Site, address: u32, access: CoreAccess) -> Result<Place, Blocked> {
        let verb = if access == CoreAccess::Load { "read" } else { "write" };
        let place = Place::of(site.core, address)
            .filter(|place| place.exists_on(self.arch()))
            .ok_or_else(|| unmapped(site, verb, address))?;
        if let (Some(thread), Some(resource)) = (site.core.thread(), place.resource())
            && self.threads[thread].frontend.holds_back(self.backend.shared.config.view(thread), access, resource)
        {
            return Err(Blocked::Retry);
        }
        Ok(place)
    }

    /// A core's load of 1, 2 or 4 bytes, zero-extended, from the coprocessor's part of its address space: TDMA-RISC,
    /// Dst, the GPRs, TTSync, the semaphores and the configuration.
    pub fn load(
        &mut self,
        now: Cycle,
        site: Site,
        address: u32,
        bytes: u32,
        events: &mut EventLog,
    ) -> Result<u32, Blocked> {
        let place = self.reach(site, address, CoreAccess::Load)?;
        if self.is_awaited(place, now) {
            return Err(Blocked::Retry);
        }
        let backend = &mut self.backend;
        let word = match place {
            Place::Semaphore(index) => backend.sync.value(index),
            Place::CoprocessorDone { .. } | Place::MopExpanderDone { .. } => 0,
            Place::Gpr { thread, index } => backend.scalar.gprs[thread][index],
            Place::Config(index) => {
                backend.config_unit.serve_request(now);
                backend.shared.config.load_mapped(index).ok_or_else(|| unmapped(site, "read", address))?
            }
            Place::Tdma => backend.load_tdma(site, address & !3)?,
            Place::Dst { thread } => {
                let config = backend.shared.config.view(thread);
                let loaded = backend.shared.dst.riscv_load(config, thread, address - DST, bytes);
                return loaded.map_err(|breach| breach.at(site).into());
            }
            Place::MopConfig { .. } => {
                events.undefined(site, "MOPExpander.md", "a core read the MOP configuration, which is write-only");
                0
            }
        };
        let (shift, mask) = lanes(address, bytes);
        Ok(word >> shift & mask)
    }

    /// A core's store to the same places, or to the MOP configuration.
    pub fn store(
        &mut self,
        now: Cycle,
        site: Site,
        address: u32,
        bytes: u32,
        value: u32,
        events: &mut EventLog,
    ) -> Result<(), Blocked> {
        let place = self.reach(site, address, CoreAccess::Store)?;
        let backend = &mut self.backend;
        let (shift, mask) = lanes(address, bytes);
        let (bits, mask) = ((value & mask) << shift, mask << shift);
        match place {
            Place::Semaphore(index) => {
                backend.sync.store(now, index, bits);
                self.replan_after_core_access(now);
            }
            Place::CoprocessorDone { .. } | Place::MopExpanderDone { .. } => {}
            Place::Gpr { thread, index } => {
                let gpr = &mut backend.scalar.gprs[thread][index];
                *gpr = *gpr & !mask | bits;
            }
            Place::Config(index) => {
                let before = backend.before_config_write(now, events);
                let config = &mut backend.shared.config;
                let mut word = bits;
                if bytes != 4 {
                    events.undefined(site, "BackendConfiguration.md", "a core wrote only part of a configuration word");
                    word |= config.load_mapped(index).unwrap_or(0) & !mask;
                }
                if !config.store_mapped(index, word) {
                    return Err(unmapped(site, "write", address));
                }
                before.iter().for_each(|before| backend.after_config_write(before, site, false, events));
                backend.config_unit.serve_request(now);
                backend.take_seed(now, SeedWriter::Bus);
            }
            Place::MopConfig { thread, index } => {
                if !self.threads[thread].frontend.configure_mop(site, index, bits, events) {
                    return Err(unmapped(site, "write", address));
                }
            }
            Place::Tdma => {
                backend.store_tdma(now, site, address & !3, bits, events)?;
                self.replan_after_core_access(now);
            }
            Place::Dst { thread } => {
                let shared = &mut backend.shared;
                let stored = shared.dst.riscv_store(shared.config.view(thread), thread, address - DST, bytes, value);
                stored.map_err(|breach| breach.at(site))?;
            }
        }
        Ok(())
    }

    /// Whether a TRISC whose push was refused in an earlier cycle would be refused again.
    #[inline]
    pub fn still_blocks_push(&self, thread: usize) -> bool {
        self.threads[thread].frontend.is_full()
    }

    /// Whether an access that was refused is sure to be refused again. This is quicker than making it.
    #[inline]
    pub fn still_blocks(&self, now: Cycle, core: CoreKind, address: u32) -> bool {
        Place::of(core, address).is_some_and(|place| self.is_awaited(place, now))
    }

    /// Whether the place is one of TTSync's, and what a load from it waits for has not ended.
    #[inline]
    fn is_awaited(&self, place: Place, now: Cycle) -> bool {
        match place {
            Place::CoprocessorDone { thread } => !self.thread_idle(thread),
            Place::MopExpanderDone { thread } => !self.has_come(self.threads[thread].frontend.mops_done_at(), now),
            _ => false,
        }
    }

    /// The aligned word that the core's load would give at once, if that cannot block and has no side effect.
    #[inline]
    pub fn peek(&self, core: CoreKind, address: u32) -> Option<u32> {
        match Place::of(core, address)? {
            Place::Semaphore(index) => Some(self.backend.sync.value(index)),
            _ => None,
        }
    }

    /// Moves whenever anything that [`Self::peek`] or [`Self::thread_idle`] can see may have changed.
    #[inline]
    pub fn observable_version(&self) -> u64 {
        self.idle_version + self.backend.sync.version
    }

    /// A word of a bank of configuration, or zero if there is no such word.
    #[inline]
    pub fn config_word(&self, bank: usize, word: usize) -> u32 {
        if bank < 2 && word < BANK_WORDS { self.backend.shared.config.word(bank, word) } else { 0 }
    }

    /// `RISCV_DEBUG_REG_CFGREG_RDDATA` for a value of `RISCV_DEBUG_REG_CFGREG_RD_CNTL`; it reaches the threads' words.
    pub fn debug_config_word(&self, control: u32) -> u32 {
        self.backend.shared.config.load_mapped(control as usize & 0x7FF).unwrap_or(0)
    }
}
