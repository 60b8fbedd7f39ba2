//! A coprocessor on its own, for tests and benchmarks.

use crate::{Blocked, Coprocessor, Options, TensixTiming, TileBus};
use std::collections::BTreeMap;
use ttsim_base::{Breach, CoreKind, EventLog, L1, L1Timing, Site};
use ttsim_isa::Arch;
use ttsim_traces::Cycle;

/// The rest of a [`Rig`]'s tile: L1, and registers that hold whatever is written to them.
pub struct RigTile {
    /// L1.
    pub l1: L1,
    /// Uses of undefined behaviour.
    pub events: EventLog,
    /// The registers that have been written, by address.
    pub registers: BTreeMap<u32, u32>,
    /// The bytes that have been written to NCRISC's instruction RAM, by offset.
    pub iram: BTreeMap<u32, u8>,
}

impl TileBus for RigTile {
    fn memory(&mut self) -> (&mut L1, &mut EventLog) {
        (&mut self.l1, &mut self.events)
    }

    fn load_register(&mut self, _: Site, address: u32) -> Result<u32, Breach> {
        Ok(self.registers.get(&address).copied().unwrap_or(0))
    }

    fn store_register(&mut self, _: Site, address: u32, value: u32) -> Result<(), Breach> {
        self.registers.insert(address, value);
        Ok(())
    }

    fn write_ncrisc_iram(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Breach> {
        self.iram.extend((offset..).zip(bytes.iter().copied()));
        Ok(())
    }
}

/// A coprocessor with an L1, driven as if by TRISCs that make one access in each cycle.
///
/// ```
/// use ttsim_isa::{Arch, Simd, tensix::control::SemPost};
/// use ttsim_tensix::{Options, Rig};
///
/// let mut rig = Rig::new(Arch::Blackhole, Options { simd: Simd::Auto, instant: false })?;
/// rig.run(1, [SemPost { semaphores: 0b1 }.encode(); 3])?;
/// assert_eq!(rig.load(0, 0xFFE8_0020)?, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Rig {
    /// The coprocessor.
    pub coprocessor: Coprocessor,
    /// What surrounds it.
    pub tile: RigTile,
    /// The present cycle, which has had its step.
    pub now: Cycle,
}

impl Rig {
    /// A rig as it is after power-on.
    pub fn new(arch: Arch, options: Options) -> std::io::Result<Self> {
        let l1 = L1::new(arch.pick(1536, 1464) * 1024, arch.pick(L1Timing::BLACKHOLE, L1Timing::WORMHOLE))?;
        let timing = arch.pick(TensixTiming::BLACKHOLE, TensixTiming::WORMHOLE);
        let tile = RigTile { l1, events: EventLog::default(), registers: BTreeMap::new(), iram: BTreeMap::new() };
        Ok(Self { coprocessor: Coprocessor::new(arch, timing, options), tile, now: Cycle::ZERO })
    }

    /// Simulates up to and including `cycle`.
    pub fn run_to(&mut self, cycle: Cycle) -> Result<(), Breach> {
        while self.coprocessor.next_event() <= cycle {
            let now = self.coprocessor.next_event().max(self.now);
            if self.coprocessor.is_instant() {
                self.coprocessor.run_instantly(now, &mut self.tile)?;
            } else {
                self.coprocessor.step(self.coprocessor.next_event(), &mut self.tile)?;
            }
        }
        self.now = self.now.max(cycle);
        Ok(())
    }

    /// Simulates until nothing more happens by itself.
    pub fn settle(&mut self) -> Result<(), Breach> {
        self.end_bursts()?;
        while self.coprocessor.next_event() != Cycle::NEVER {
            self.run_to(self.coprocessor.next_event())?;
            self.end_bursts()?;
        }
        Ok(())
    }

    /// Tells a coprocessor in instant mode that no TRISC is about to push.
    fn end_bursts(&mut self) -> Result<(), Breach> {
        let bursts = if self.coprocessor.is_instant() { self.coprocessor.bursts() } else { 0 };
        (0..3)
            .filter(|thread| bursts >> thread & 1 != 0)
            .try_for_each(|thread| self.coprocessor.end_burst(thread, &mut self.tile))
    }

    /// Makes an access in the first later cycle in which it is not refused.
    fn access<T>(
        &mut self,
        thread: usize,
        mut access: impl FnMut(&mut Coprocessor, Cycle, Site, &mut EventLog) -> Result<T, Blocked>,
    ) -> Result<T, Breach> {
        let site = Site { core: CoreKind::ALL[1 + thread], pc: 0 };
        self.run_to(self.now + 1)?;
        loop {
            match access(&mut self.coprocessor, self.now, site, &mut self.tile.events) {
                Ok(value) => return Ok(value),
                Err(Blocked::Breach(breach)) => return Err(breach),
                Err(Blocked::Retry) if self.coprocessor.next_event() == Cycle::NEVER => {
                    return Err(Breach::rule(format!("{} would wait for ever", site.core)));
                }
                Err(Blocked::Retry) => self.run_to(self.coprocessor.next_event())?,
            }
        }
    }

    /// Pushes instructions to a thread.
    pub fn push(&mut self, thread: usize, words: impl IntoIterator<Item = u32>) -> Result<(), Breach> {
        words
            .into_iter()
            .try_for_each(|word| self.access(thread, |cop, now, site, _| cop.push(now, site, thread, word)))
    }

    /// Pushes instructions, and simulates until nothing more happens by itself.
    pub fn run(&mut self, thread: usize, words: impl IntoIterator<Item = u32>) -> Result<(), Breach> {
        self.push(thread, words)?;
        self.settle()
    }

    /// Loads a word, as the thread's TRISC.
    pub fn load(&mut self, thread: usize, address: u32) -> Result<u32, Breach> {
        self.access(thread, |cop, now, site, events| cop.load(now, site, address, 4, events))
    }

    /// Stores a word, as the thread's TRISC.
    pub fn store(&mut self, thread: usize, address: u32, value: u32) -> Result<(), Breach> {
        self.access(thread, |cop, now, site, events| cop.store(now, site, address, 4, value, events))
    }
}
