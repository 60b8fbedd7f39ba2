//! The part of a tile's address space that cores, the coprocessor and the NoC all reach.

use super::control::ControlRegisters;
use super::debug_interface::DebugInterface;
use super::ethernet::{Ethernet, Memories};
use super::instruction_ram::InstructionRam;
use super::local_ram::LocalRams;
use super::pic::Pic;
use super::queued_stores::QueuedStores;
use super::streams::Streams;
use super::timestamper::{self, Timestamper};
use super::variant::Variant;
use super::{Region, Signals};
use crate::niu::{NiuRegisters, RemoteNotes};
use crate::spec::{ChipSpec, INSTRUCTION_RAM, LOCAL_RAM_BASE};
use borsh::{BorshDeserialize, BorshSerialize};
use std::io;
use ttsim_base::{Breach, CoreKind, EventLog, L1, TileCounters};
use ttsim_isa::Arch;
use ttsim_tensix::Coprocessor;
use ttsim_traces::Cycle;

/// The cores in the order of their slow-path windows, and of their `pc` snapshots.
const DEBUG_ORDER: [CoreKind; 5] =
    [CoreKind::Brisc, CoreKind::Ncrisc, CoreKind::Trisc0, CoreKind::Trisc1, CoreKind::Trisc2];
const PC_SNAPSHOTS: u32 = 0xFFB1_3138;

/// What every turn looks at comes first.
#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub(crate) struct Io {
    arch: Arch,
    /// The bits of [`Signals`] that the tile has yet to act on.
    signals: u16,
    /// Those that can end the spin of a parked core. The commonest stores raise no other.
    pub(crate) polled_signals: u16,
    #[borsh(skip)]
    pub(crate) events: EventLog,
    /// Where each core was when it last gave way.
    pub(crate) pcs: [u32; 5],
    pub(crate) l1: L1,
    /// When each local RAM has been cleared, after its core left reset.
    pub(crate) local_rams_cleared: [Cycle; 5],
    #[borsh(skip)]
    pub(crate) remote_notes: RemoteNotes,
    pub(crate) debug: DebugInterface,
    /// When the next `Event::Counters` is due.
    #[borsh(skip)]
    pub(crate) next_sample: Cycle,
    pub(crate) instruction_ram: InstructionRam,
    pub(crate) nius: [NiuRegisters; 2],
    pub(crate) streams: Streams,
    pub(crate) control: ControlRegisters,
    pub(super) timestamper: Timestamper,
    /// The row of L1 to which the debug bus writes next.
    pub(crate) debug_row: u32,
    pub(crate) pic: Pic,
    pub(crate) ethernet: Option<Ethernet>,
    pub(crate) local_rams: LocalRams,
    pub(crate) queued_stores: QueuedStores,
}

impl Io {
    /// Of a Tensix tile.
    pub(crate) fn tensix(spec: &ChipSpec, nius: [NiuRegisters; 2]) -> io::Result<Self> {
        Self::new(spec, nius, spec.l1_bytes, &spec.local_ram_bytes)
    }

    /// Of an Ethernet tile, as the board's firmware leaves it.
    pub(crate) fn ethernet(spec: &ChipSpec, nius: [NiuRegisters; 2]) -> io::Result<Self> {
        let mut io = Self::new(spec, nius, spec.ethernet_l1_bytes, spec.ethernet_local_ram_bytes)?;
        io.ethernet = Some(Ethernet::new(spec, &mut io.l1).map_err(io::Error::other)?);
        Ok(io)
    }

    fn new(spec: &ChipSpec, nius: [NiuRegisters; 2], l1_bytes: u32, local_ram_bytes: &[u32]) -> io::Result<Self> {
        let l1 = L1::new(l1_bytes, spec.timings.l1)?;
        Ok(Self {
            arch: spec.arch,
            ethernet: None,
            l1,
            events: EventLog::default(),
            remote_notes: RemoteNotes::default(),
            local_rams_cleared: [Cycle::ZERO; 5],
            signals: 0,
            polled_signals: 0,
            next_sample: Cycle::ZERO,
            debug: DebugInterface::default(),
            local_rams: LocalRams::new(local_ram_bytes),
            instruction_ram: InstructionRam::default(),
            pcs: [0; 5],
            nius,
            streams: Streams::new(spec.arch),
            control: ControlRegisters::new(spec.arch),
            timestamper: Timestamper::new(),
            debug_row: 0,
            pic: Pic::new(),
            queued_stores: QueuedStores::default(),
        })
    }

    #[inline]
    pub(crate) fn variant(&self) -> &'static Variant {
        Variant::of(self.arch)
    }

    #[inline]
    pub(crate) fn local_ram(&self, core: CoreKind) -> &[u8] {
        self.local_rams.of(core)
    }

    #[inline]
    pub(crate) fn local_ram_mut(&mut self, core: CoreKind) -> &mut [u8] {
        self.local_rams.of_mut(core)
    }

    #[inline]
    pub(crate) fn signal(&mut self, signals: Signals) {
        self.signals |= signals.bits();
    }

    /// Whether something has happened that the tile has to act on before time moves.
    #[inline]
    pub(crate) fn is_disturbed(&self) -> bool {
        self.signals != 0 || self.l1.polled_written()
    }

    /// Whether any of these signals has yet to be acted on.
    #[inline]
    pub(crate) fn has_signals(&self, signals: Signals) -> bool {
        self.signals & signals.bits() != 0
    }

    pub(crate) fn take_signals(&mut self) -> Signals {
        let mut signals = Signals::from_bits_retain(std::mem::take(&mut self.signals));
        signals.set(Signals::L1, self.l1.take_polled_written());
        signals
    }

    /// The word at `address`, if reading it has no effect and a change to it raises a signal.
    #[inline(always)]
    pub(crate) fn peek(&self, address: u32) -> Option<u32> {
        match Region::of(address) {
            Region::L1 => self.l1.peek().get(address as usize..)?.first_chunk().copied().map(u32::from_le_bytes),
            Region::Niu(noc) => self.nius[noc].peek(address & 0xFFFF),
            Region::Streams => self.streams.peek(address - Region::STREAMS),
            Region::Control => self.control.peek(address & 0xFFF),
            Region::Interrupts => self.peek_pic(address),
            Region::Ethernet => self.ethernet.as_ref()?.peek(address),
            _ => None,
        }
    }

    /// The core whose local RAM has `address` on the slow path.
    pub(super) fn slow_path_owner(&self, address: u32) -> Option<CoreKind> {
        let exists = self.ethernet.is_none() && self.variant().slow_path;
        let offset = address.checked_sub(Region::OTHER_LOCAL_RAM).filter(|_| exists)?;
        DEBUG_ORDER.get(offset as usize >> 13).copied()
    }

    /// The bytes of a word of local RAM, by its address on the slow path.
    pub(crate) fn slow_path(&mut self, address: u32) -> Option<&mut [u8; 4]> {
        let ram = self.local_ram_mut(self.slow_path_owner(address)?);
        let offset = (address - Region::OTHER_LOCAL_RAM) as usize;
        let within = (offset % ram.len()) & !3;
        ram[within..].first_chunk_mut()
    }

    /// Reads the register whose word holds `address`.
    pub(super) fn load(&mut self, now: Cycle, address: u32) -> Result<u32, Breach> {
        let address = address & !3;
        if let Some(value) = self.ethernet.as_ref().and_then(|ethernet| ethernet.load(now, address)) {
            return Ok(value);
        }
        match Region::of(address) {
            Region::Niu(noc) => {
                self.signal(Signals::NIU);
                self.nius[noc].load(address & 0xFFFF)
            }
            Region::Control if DebugInterface::ADDRESSES.contains(&address) => Ok(self.debug.load(address)),
            Region::Streams => self.streams.load(address - Region::STREAMS),
            Region::Control if timestamper::REGISTERS.contains(&(address & 0xFFF)) => {
                Ok(self.timestamper.load(address & 0xFFF))
            }
            Region::Control => self.control.load(now, address & 0xFFF),
            Region::Interrupts => match DEBUG_ORDER.get(address.wrapping_sub(PC_SNAPSHOTS) as usize / 4) {
                Some(&core) if self.variant().slow_path => Ok(self.pcs[core.index()]),
                _ => self.load_pic(address),
            },
            _ => self
                .slow_path(address)
                .map(|word| u32::from_le_bytes(*word))
                .ok_or_else(|| self.unmapped("load from", address)),
        }
    }

    /// When an Ethernet tile's queues next have work.
    #[inline(never)]
    pub(crate) fn link_due(&self) -> Cycle {
        self.ethernet.as_ref().map_or(Cycle::NEVER, |ethernet| ethernet.due())
    }

    /// What only an Ethernet tile has, and the memories that it works on.
    pub(super) fn split_ethernet(&mut self) -> Option<(&mut Ethernet, Memories<'_>)> {
        let Self { ethernet, l1, instruction_ram, events, .. } = self;
        Some((ethernet.as_mut()?, Memories { l1, instruction_ram, events }))
    }

    /// Where a core starts after a reset, if it can.
    pub(crate) fn reset_pc(&self, core: CoreKind, tensix: Option<&Coprocessor>) -> Option<u32> {
        match &self.ethernet {
            Some(ethernet) => ethernet.reset_pc(core, &self.l1),
            None => Some(self.control.reset_pc(core, tensix?)),
        }
    }

    pub(crate) fn unmapped(&self, access: &str, address: u32) -> Breach {
        if self.ethernet.is_some() && Region::of(address) == Region::Ethernet {
            return Breach::not_modelled(format!("the Ethernet link's register at {address:#x}"));
        }
        let just_below_ram = (LOCAL_RAM_BASE - 0x1_0000..LOCAL_RAM_BASE).contains(&address);
        let hint =
            if just_below_ram { "; the address is just below local RAM, so the stack may have overflowed" } else { "" };
        Breach::rule(format!("a {access} {address:#x}, where nothing is mapped{hint}"))
            .with_fix("check where the pointer comes from; a core reaches DRAM and other tiles only over the NoC")
    }

    /// The running totals of the tile's units.
    pub(crate) fn counters(&self, tensix: Option<&Coprocessor>) -> TileCounters {
        let (units, banks) = (tensix.map(Coprocessor::counters).unwrap_or_default(), self.l1.counters());
        TileCounters {
            busy: [units.unpack_busy, units.fpu_busy, units.sfpu_busy, units.pack_busy],
            bank_conflicts: banks.bank_conflicts,
            conflict_cycles: banks.conflict_cycles,
        }
    }

    /// The memory in which a core finds `address`, if that is L1 or one of its own RAMs, with its first address.
    pub(crate) fn memory_at(&self, core: CoreKind, address: u32) -> (u32, &[u8]) {
        if core.may_have_instruction_ram() && INSTRUCTION_RAM.contains(&address) {
            (INSTRUCTION_RAM.start, self.instruction_ram.bytes())
        } else if address >= LOCAL_RAM_BASE {
            (LOCAL_RAM_BASE, self.local_ram(core))
        } else {
            (0, self.l1.peek())
        }
    }

    /// The word around `address` in that memory.
    pub(crate) fn ram_word(&self, core: CoreKind, address: u32) -> Option<u32> {
        let (base, memory) = self.memory_at(core, address);
        let offset = address - base;
        memory.get(offset as usize & !3..)?.first_chunk().copied().map(u32::from_le_bytes)
    }
}
