//! The part of a tile's address space that cores, the coprocessor and the NoC all reach.

use super::control::{ControlRegisters, FEATURE_DISABLE, SOFT_RESET, reset_bit};
use super::debug_interface::DebugInterface;
use super::ethernet::{self, EthernetRegisters};
use super::pic::Pic;
use super::streams::Streams;
use super::timestamper::{self, Timestamper};
use super::variant::Variant;
use super::{Region, Signals, debug_bus};
use crate::core::InstructionRam;
use crate::meter::Meter;
use crate::niu::{Endpoint, NiuRegisters, RemoteNotes};
use crate::observe::Executed;
use crate::spec::LOCAL_RAM_BASE;
use crate::spec::{ChipSpec, Coord};
use crate::words;
use borsh::{BorshDeserialize, BorshSerialize};
use std::io;
use ttsim_base::{Access, Breach, Client, CoreKind, Event, Hang, Journal, L1, NoteKind, Notes, Origin, Site};
use ttsim_isa::Arch;
use ttsim_tensix::{Blocked, Coprocessor, TileBus};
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
    /// A bit for each core whose instructions go to `log`.
    #[borsh(skip)]
    pub(crate) logged: u8,
    #[borsh(skip)]
    pub(crate) meter: Option<Box<Meter>>,
    /// Where each core was when it last gave way.
    pub(super) pcs: [u32; 5],
    pub(crate) l1: L1,
    local_rams: [Vec<u8>; 5],
    /// When each has been cleared, after its core left reset.
    pub(super) local_rams_cleared: [Cycle; 5],
    pub(crate) notes: Notes,
    pub(crate) remote_notes: RemoteNotes,
    pub(crate) debug: DebugInterface,
    #[borsh(skip)]
    pub(crate) log: Vec<Executed>,
    pub(crate) instruction_ram: InstructionRam,
    pub(crate) nius: [NiuRegisters; 2],
    pub(crate) streams: Streams,
    pub(super) control: ControlRegisters,
    timestamper: Timestamper,
    /// The row of L1 to which the debug bus writes next.
    pub(super) debug_row: u32,
    pub(super) pic: Pic,
    pub(super) ethernet: Option<EthernetRegisters>,
}

impl Io {
    pub(super) fn new(spec: &ChipSpec, nius: [NiuRegisters; 2], is_ethernet: bool) -> io::Result<Self> {
        let (l1_bytes, local_ram_bytes) = if is_ethernet {
            (spec.ethernet_l1_bytes, ethernet::Variant::of(spec.arch).local_ram_bytes)
        } else {
            (spec.l1_bytes, spec.local_ram_bytes)
        };
        let mut l1 = L1::new(l1_bytes, spec.timings.l1)?;
        Ok(Self {
            arch: spec.arch,
            ethernet: is_ethernet
                .then(|| EthernetRegisters::boot(spec.arch, &mut l1))
                .transpose()
                .map_err(io::Error::other)?,
            l1,
            notes: Notes::default(),
            remote_notes: RemoteNotes::default(),
            local_rams_cleared: [Cycle::ZERO; 5],
            signals: 0,
            logged: 0,
            log: Vec::new(),
            meter: None,
            debug: DebugInterface::default(),
            local_rams: local_ram_bytes.map(|bytes| vec![0; bytes as usize]),
            instruction_ram: InstructionRam::default(),
            pcs: [0; 5],
            nius,
            streams: Streams::new(spec.arch),
            control: ControlRegisters::new(spec.arch),
            timestamper: Timestamper::new(),
            debug_row: 0,
            pic: Pic::new(),
        })
    }

    #[inline]
    pub(super) fn variant(&self) -> &'static Variant {
        Variant::of(self.arch)
    }

    #[inline]
    pub(crate) fn local_ram(&self, core: CoreKind) -> &[u8] {
        &self.local_rams[core as usize]
    }

    #[inline]
    pub(crate) fn local_ram_mut(&mut self, core: CoreKind) -> &mut [u8] {
        &mut self.local_rams[core as usize]
    }

    #[inline]
    pub(super) fn signal(&mut self, signals: Signals) {
        self.signals |= signals.bits();
    }

    /// Whether something has happened that the tile has to act on before time moves.
    #[inline]
    pub(crate) fn is_disturbed(&self) -> bool {
        self.signals != 0 || self.l1.polled_written()
    }

    pub(super) fn take_signals(&mut self) -> Signals {
        let mut signals = Signals::from_bits_retain(std::mem::take(&mut self.signals));
        signals.set(Signals::L1, self.l1.take_polled_written());
        signals
    }

    /// The word at `address`, if reading it has no effect and a change to it raises a signal.
    #[inline]
    pub(super) fn peek(&self, address: u32) -> Option<u32> {
        match Region::of(address) {
            Region::L1 => self.l1.peek().get(address as usize..)?.first_chunk().copied().map(u32::from_le_bytes),
            Region::Niu(noc) => self.nius[noc].peek(address & 0xFFFF),
            Region::Streams => self.streams.peek(address - Region::STREAMS),
            Region::Control => self.control.peek(address & 0xFFF),
            Region::Interrupts => self.peek_pic(address),
            _ => None,
        }
    }

    /// The core whose local RAM has `address` on the slow path.
    fn slow_path_owner(&self, address: u32) -> Option<CoreKind> {
        let exists = self.ethernet.is_none() && self.variant().slow_path;
        let offset = address.checked_sub(Region::OTHER_LOCAL_RAM).filter(|_| exists)?;
        DEBUG_ORDER.get(offset as usize >> 13).copied()
    }

    /// The bytes of a word of local RAM, by its address on the slow path.
    pub(super) fn slow_path(&mut self, address: u32) -> Option<&mut [u8; 4]> {
        let ram = self.local_ram_mut(self.slow_path_owner(address)?);
        let offset = (address - Region::OTHER_LOCAL_RAM) as usize;
        let within = (offset % ram.len()) & !3;
        ram[within..].first_chunk_mut()
    }

    /// Reads the register whose word holds `address`.
    fn load(&mut self, now: Cycle, address: u32) -> Result<u32, Breach> {
        let address = address & !3;
        if let Some(register) = self.ethernet.as_mut().and_then(|registers| registers.register(address)) {
            return Ok(*register);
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
                Some(&core) if self.variant().slow_path => Ok(self.pcs[core as usize]),
                _ => self.load_pic(address),
            },
            _ => self
                .slow_path(address)
                .map(|word| u32::from_le_bytes(*word))
                .ok_or_else(|| self.unmapped("load from", address)),
        }
    }

    /// Where a core starts after a reset, if it can.
    pub(crate) fn reset_pc(&self, core: CoreKind, tensix: Option<&Coprocessor>) -> Option<u32> {
        match &self.ethernet {
            Some(registers) => registers.reset_pc(core, &self.l1),
            None => Some(self.control.reset_pc(core, tensix?)),
        }
    }

    pub(super) fn unmapped(&self, access: &str, address: u32) -> Breach {
        if self.ethernet.is_some() && (0xFFB9_0000..0xFFBC_0000).contains(&address) {
            return Breach::not_modelled(format!("the Ethernet link's register at {address:#x}"));
        }
        let just_below_ram = (LOCAL_RAM_BASE - 0x1_0000..LOCAL_RAM_BASE).contains(&address);
        let hint = if just_below_ram { "; it is just below local RAM, so the stack may have overflowed" } else { "" };
        Breach::rule(format!("a {access} {address:#x}, where nothing is mapped{hint}"))
    }
}

/// For whom a [`Port`] makes its accesses.
#[derive(Clone, Copy)]
pub(super) enum Requester {
    /// One of the tile's own cores, or its coprocessor.
    Local,
    /// A core of the tile at this place, through the NoC.
    Noc(Coord),
    Host,
}

/// The tile as a unit other than a core sees it.
pub(super) struct Port<'a> {
    pub(super) io: &'a mut Io,
    /// The coprocessor, unless there is none or the access is its own.
    pub(super) tensix: Option<&'a mut Coprocessor>,
    pub(super) spec: &'a ChipSpec,
    pub(super) now: Cycle,
    pub(super) requester: Requester,
}

impl Port<'_> {
    /// Notes an access by the slow path to a local RAM that is not ready for it.
    #[cold]
    fn check_slow_path(&mut self, site: Site, address: u32) {
        let Some(core) = self.io.slow_path_owner(address) else { return };
        if self.io.control.get(SOFT_RESET) & reset_bit(core) != 0 {
            let kind = NoteKind::Hang(Hang::LocalRamInReset);
            let what = "an access to the local RAM of a core that is held in reset";
            match self.requester {
                Requester::Local => self.io.notes.add(site, kind, what),
                Requester::Noc(tile) => self.io.remote_notes.add(tile, site, kind, what),
                Requester::Host => self.io.notes.add(Site::HOST, kind, what),
            }
        } else if let Requester::Noc(tile) = self.requester
            && self.now < self.io.local_rams_cleared[core as usize]
        {
            let what = "a NoC access to a local RAM that is still being cleared after its core's reset";
            self.io.remote_notes.add(tile, site, NoteKind::Undefined { page: "BabyRISCV/README.md".into() }, what);
        }
    }

    /// Reads the register whose word holds `address`.
    pub(super) fn load(&mut self, site: Site, address: u32) -> Result<u32, Breach> {
        match (Region::of(address), address & 0xFFC) {
            (Region::Control, offset) if debug_bus::has(offset) => self.load_debug(site, offset),
            (Region::Tensix, _) if self.reaches_tdma(address) => match &mut self.tensix {
                Some(tensix) => tensix.load(self.now, site, address & !3, 4, &mut self.io.notes).map_err(|blocked| {
                    cannot_wait(blocked, || Breach::not_modelled("a NoC read's wait for TDMA-RISC"))
                }),
                None => Err(self.io.unmapped("load from", address)),
            },
            (Region::OtherLocalRam, _) => {
                self.check_slow_path(site, address);
                self.io.load(self.now, address)
            }
            _ => self.io.load(self.now, address),
        }
    }

    /// Whether `address` is in TDMA-RISC, and more than the first four cores can reach that.
    fn reaches_tdma(&self, address: u32) -> bool {
        Region::TDMA.contains(&address) && self.io.variant().open_tdma
    }

    /// Writes a register.
    pub(super) fn store(&mut self, site: Site, address: u32, value: u32) -> Result<(), Blocked> {
        let (is_tdma, io, address) = (self.reaches_tdma(address), &mut *self.io, address & !3);
        let signals = match Region::of(address) {
            Region::Niu(noc) => {
                let (registers, offset) = (&mut io.nius[noc], address & 0xFFFF);
                if registers.store_field(site, offset, value, &mut io.notes) {
                    return Ok(());
                }
                let serial = registers.serial;
                registers.store(self.spec, (self.now, site), (offset, value), &mut io.notes)?;
                if let Some(journal) = io.l1.journal()
                    && let Some(request) = registers.newest_request(&self.spec.layout, serial)
                {
                    journal.record(Event::Command(request));
                }
                if let Some(meter) = &mut io.meter {
                    meter.commanded(self.now, registers.newest_request(&self.spec.layout, serial));
                }
                Ok(Signals::NIU | Signals::COMMAND)
            }
            Region::Control if DebugInterface::ADDRESSES.contains(&address) => Ok(io.debug.store(address, value)),
            Region::Streams => {
                if let Some(meter) = &mut io.meter {
                    meter.stored(self.now, address, value);
                }
                io.streams.store(site, address - Region::STREAMS, value).map(|()| Signals::STREAMS)
            }
            Region::Control => match address & 0xFFF {
                offset if debug_bus::has(offset) => self.store_debug(site, offset, value),
                offset if timestamper::REGISTERS.contains(&offset) => io
                    .timestamper
                    .store((self.now, site), (offset, value), &mut io.l1, &mut io.notes)
                    .map(|()| Signals::empty()),
                offset => {
                    if offset == FEATURE_DISABLE && value & !Coprocessor::MODELLED_FEATURES != 0 {
                        io.notes.unmodelled(site, "a bit of DBG_FEATURE_DISABLE other than 11 is set, to no effect");
                    }
                    io.control.store(self.now, offset, value)
                }
            },
            Region::Interrupts => io.store_pic(address, value),
            Region::Tensix if is_tdma => {
                let tensix = self.tensix.as_mut().ok_or_else(|| io.unmapped("store to", address))?;
                tensix.store(self.now, site, address, 4, value, &mut io.notes)?;
                Ok(Signals::TENSIX)
            }
            _ => {
                if let Some(register) = io.ethernet.as_mut().and_then(|registers| registers.register(address)) {
                    *register = value;
                } else if let Some(word) = io.slow_path(address) {
                    *word = value.to_le_bytes();
                    self.check_slow_path(site, address);
                } else {
                    return Err(Blocked::Breach(io.unmapped("store to", address)));
                }
                Ok(Signals::LOCAL_RAM)
            }
        };
        self.io.signal(signals.map_err(Blocked::Breach)?);
        Ok(())
    }

    /// Reads L1 or registers for the NoC or the host.
    pub(super) fn read(&mut self, origin: Origin, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        let address = narrow(address, into.len())?;
        if Region::of(address) == Region::L1 {
            return self.io.l1.read(origin, address, into.len()).map(|bytes| into.copy_from_slice(bytes));
        }
        words::read(address.into(), into, |address| self.load(origin.site, address as u32))
    }

    /// Writes L1 or registers for the NoC or the host.
    pub(super) fn write(&mut self, origin: Origin, address: u64, data: &[u8]) -> Result<(), Breach> {
        let address = narrow(address, data.len())?;
        if Region::of(address) == Region::L1 {
            return self.io.l1.write(origin, address, data);
        }
        words::write(address.into(), data, |address, value| self.store_now(origin.site, address as u32, value))
    }

    /// Writes a register for a unit that cannot wait.
    fn store_now(&mut self, site: Site, address: u32, value: u32) -> Result<(), Breach> {
        let busy = || match Region::of(address) {
            Region::Tensix => Breach::not_modelled("a NoC write's wait for TDMA-RISC"),
            _ => Breach::rule("a NoC command for an initiator that is still busy (NoC/MemoryMap.md)"),
        };
        self.store(site, address, value).map_err(|blocked| cannot_wait(blocked, busy))
    }
}

fn cannot_wait(blocked: Blocked, busy: impl FnOnce() -> Breach) -> Breach {
    match blocked {
        Blocked::Breach(breach) => breach,
        Blocked::Retry => busy(),
    }
}

fn narrow(address: u64, bytes: usize) -> Result<u32, Breach> {
    let fits = address.saturating_add(bytes.max(1) as u64) <= 1 << 32;
    fits.then_some(address as u32)
        .ok_or_else(|| Breach::rule(format!("address {address:#x} is outside a tile's 32 bits")))
}

impl TileBus for Port<'_> {
    #[inline]
    fn memory(&mut self) -> (&mut L1, &mut Notes) {
        (&mut self.io.l1, &mut self.io.notes)
    }

    fn write_ncrisc_iram(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Breach> {
        self.io.instruction_ram.write(crate::core::Variant::of(self.spec.arch), offset, bytes)
    }

    fn load_register(&mut self, site: Site, address: u32) -> Result<u32, Breach> {
        self.io.peek(address & !3).map_or_else(|| self.load(site, address), Ok)
    }

    fn store_register(&mut self, site: Site, address: u32, value: u32) -> Result<(), Breach> {
        self.io.l1.record(|| Event::PushedStore(site, address, value));
        self.store_now(site, address, value)
    }
}

/// The tile as one of its NIUs sees it.
pub(super) struct NiuPort<'a> {
    pub(super) port: Port<'a>,
    pub(super) noc: usize,
}

impl Endpoint for NiuPort<'_> {
    fn registers(&mut self) -> &mut NiuRegisters {
        &mut self.port.io.nius[self.noc]
    }

    fn journal(&mut self) -> Option<&mut Journal> {
        self.port.io.l1.journal()
    }

    fn act_for(&mut self, issuer: Coord) {
        self.port.requester = Requester::Noc(issuer);
        self.port.io.l1.blame_watch_hits_on((issuer.x, issuer.y));
    }

    fn book(&mut self, access: Access, at: Cycle, address: u64, bytes: u32) -> Cycle {
        let l1 = &mut self.port.io.l1;
        if address < l1.size().into() {
            l1.book(Client::Noc(self.noc as u8), access, at, address as u32, bytes)
        } else {
            at
        }
    }

    fn read(&mut self, origin: Origin, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        self.port.read(origin, address, into)
    }

    fn write(&mut self, origin: Origin, address: u64, data: &[u8]) -> Result<(), Breach> {
        self.port.write(origin, address, data)
    }
}
