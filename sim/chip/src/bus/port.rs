//! A tile as the coprocessor, the NIUs and the host see it.

use super::control::{FEATURE_DISABLE, SOFT_RESET, reset_bit};
use super::debug_interface::DebugInterface;
use super::{Io, Region, Signals, debug_bus, timestamper};
use crate::niu::{Endpoint, NiuRegisters};
use crate::spec::ChipSpec;
use crate::words;
use ttsim_base::{Access, Breach, Client, Event, EventLog, EventMask, Hang, L1, NoteKind, Origin, Site};
use ttsim_tensix::{Blocked, Coprocessor, TileBus};
use ttsim_traces::{Cycle, Noc0Coord};

/// The tile as a unit other than a core sees it.
pub(crate) struct Port<'a> {
    pub(crate) io: &'a mut Io,
    /// The coprocessor, unless there is none or the access is its own.
    pub(crate) tensix: Option<&'a mut Coprocessor>,
    pub(crate) spec: &'a ChipSpec,
    pub(crate) now: Cycle,
    /// The NIU or the host that makes the present access; `None` for the tile's own cores and coprocessor.
    outsider: Option<Client>,
}

impl<'a> Port<'a> {
    #[inline(always)]
    pub(crate) fn new(io: &'a mut Io, tensix: Option<&'a mut Coprocessor>, spec: &'a ChipSpec, now: Cycle) -> Self {
        Self { io, tensix, spec, now, outsider: None }
    }

    /// Notes an access by the slow path to a local RAM that is not ready for it.
    #[cold]
    fn check_slow_path(&mut self, site: Site, address: u32) {
        let Some(core) = self.io.slow_path_owner(address) else { return };
        if self.io.control.get(SOFT_RESET) & reset_bit(core) != 0 {
            let kind = NoteKind::Hang(Hang::LocalRamInReset);
            let what = "an access to the local RAM of a core that is held in reset";
            match self.outsider {
                None => self.io.events.note(site, kind, what),
                Some(Client::Noc(_, issuer)) => self.io.remote_notes.add(issuer, site, kind, what),
                Some(_) => self.io.events.note(Site::HOST, kind, what),
            }
        } else if let Some(Client::Noc(_, issuer)) = self.outsider
            && self.now < self.io.local_rams_cleared[core.index()]
        {
            let what = "a NoC access to a local RAM that is still being cleared after its core's reset";
            self.io.remote_notes.add(issuer, site, NoteKind::Undefined { page: "BabyRISCV/README.md".into() }, what);
        }
    }

    /// Reads the register whose word holds `address`.
    pub(crate) fn load(&mut self, site: Site, address: u32) -> Result<u32, Breach> {
        match (Region::of(address), address & 0xFFC) {
            (Region::Control, offset) if debug_bus::has(offset) => self.load_debug(site, offset),
            (Region::Tensix, _) if self.reaches_tdma(address) => match &mut self.tensix {
                Some(tensix) => tensix.load(self.now, site, address & !3, 4, &mut self.io.events).map_err(|blocked| {
                    cannot_wait(blocked, || Breach::not_modelled("a NoC read that has to wait for TDMA-RISC"))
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
    pub(crate) fn store(&mut self, site: Site, address: u32, value: u32) -> Result<(), Blocked> {
        let (is_tdma, io, address) = (self.reaches_tdma(address), &mut *self.io, address & !3);
        let signals = match Region::of(address) {
            Region::Niu(noc) => {
                let (registers, offset) = (&mut io.nius[noc], address & 0xFFFF);
                if registers.store_field(site, offset, value, &mut io.events) {
                    return Ok(());
                }
                let serial = registers.serial;
                registers.store(self.spec, (self.now, site), (offset, value), &mut io.events)?;
                if io.events.wants(EventMask::NOC_COMMANDS)
                    && let Some(request) = registers.newest_request(&self.spec.layout, serial)
                {
                    io.events.push_at(self.now, Event::Command(request));
                }
                Ok(Signals::NIU | Signals::COMMAND)
            }
            Region::Control if DebugInterface::ADDRESSES.contains(&address) => Ok(io.debug.store(address, value)),
            Region::Streams => {
                if io.events.wants(EventMask::STREAMS) {
                    io.events.push_at(self.now, Event::StreamWrite(address, value));
                }
                io.streams
                    .store(site, address - Region::STREAMS, value, io.l1.next_tile.state)
                    .map(|()| Signals::STREAMS)
            }
            Region::Control => match address & 0xFFF {
                offset if debug_bus::has(offset) => self.store_debug(site, offset, value),
                offset if timestamper::REGISTERS.contains(&offset) => io
                    .timestamper
                    .store((self.now, site), (offset, value), &mut io.l1, &mut io.events)
                    .map(|()| Signals::empty()),
                offset => {
                    if offset == FEATURE_DISABLE && value & !Coprocessor::MODELLED_FEATURES != 0 {
                        io.events.unmodelled(
                            site,
                            "a bit of DBG_FEATURE_DISABLE other than bit 11 is set; ttsim ignores it",
                        );
                    }
                    io.control.store(self.now, offset, value)
                }
            },
            Region::Interrupts => io.store_pic(address, value),
            Region::Tensix if is_tdma => {
                let tensix = self.tensix.as_mut().ok_or_else(|| io.unmapped("store to", address))?;
                tensix.store(self.now, site, address, 4, value, &mut io.events)?;
                Ok(Signals::TENSIX)
            }
            _ => {
                let ethernet = io.split_ethernet();
                if let Some(stored) = ethernet.and_then(|(it, rest)| it.store((self.now, site), (address, value), rest))
                {
                    stored
                } else if let Some(word) = io.slow_path(address) {
                    *word = value.to_le_bytes();
                    self.check_slow_path(site, address);
                    Ok(Signals::LOCAL_RAM)
                } else {
                    Err(io.unmapped("store to", address))
                }
            }
        };
        self.io.signal(signals.map_err(Blocked::Breach)?);
        Ok(())
    }

    /// Reads L1 or registers for the NoC or the host.
    pub(crate) fn read(&mut self, origin: Origin, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        let address = narrow(address, into.len())?;
        if Region::of(address) == Region::L1 {
            into.copy_from_slice(self.io.l1.read(&mut self.io.events, origin, address, into.len())?);
            if !self.io.queued_stores.is_empty() && origin.client != Client::Host {
                self.io.queued_stores.hide(self.now, None, address, into);
            }
            return Ok(());
        }
        self.outsider = Some(origin.client);
        words::read(address.into(), into, |address| self.load(origin.site, address as u32))
    }

    /// Writes L1 or registers for the NoC or the host.
    pub(crate) fn write(&mut self, origin: Origin, address: u64, data: &[u8]) -> Result<(), Breach> {
        let address = narrow(address, data.len())?;
        if Region::of(address) == Region::L1 {
            return self.io.l1.write(&mut self.io.events, origin, address, data);
        }
        self.outsider = Some(origin.client);
        words::write(address.into(), data, |address, value| self.store_now(origin.site, address as u32, value))
    }

    /// Writes a register for a unit that cannot wait.
    fn store_now(&mut self, site: Site, address: u32, value: u32) -> Result<(), Breach> {
        let busy = || match Region::of(address) {
            Region::Tensix => Breach::not_modelled("a NoC write that has to wait for TDMA-RISC"),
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
        .ok_or_else(|| Breach::rule(format!("address {address:#x} is outside a tile's 32-bit address space")))
}

impl TileBus for Port<'_> {
    #[inline]
    fn memory(&mut self) -> (&mut L1, &mut EventLog) {
        (&mut self.io.l1, &mut self.io.events)
    }

    fn write_ncrisc_iram(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Breach> {
        self.io.instruction_ram.write(self.spec, offset, bytes)
    }

    fn load_register(&mut self, site: Site, address: u32) -> Result<u32, Breach> {
        self.io.peek(address & !3).map_or_else(|| self.load(site, address), Ok)
    }

    fn store_register(&mut self, site: Site, address: u32, value: u32) -> Result<(), Breach> {
        self.io.events.emit(EventMask::REGISTERS, || Event::PushedStore(site, address, value));
        self.store_now(site, address, value)
    }
}

/// The tile as one of its NIUs sees it.
pub(crate) struct NiuPort<'a> {
    pub(crate) port: Port<'a>,
    pub(crate) noc: usize,
}

impl Endpoint for NiuPort<'_> {
    fn registers(&mut self) -> &mut NiuRegisters {
        &mut self.port.io.nius[self.noc]
    }

    fn events(&mut self) -> Option<&mut EventLog> {
        Some(&mut self.port.io.events)
    }

    fn book(&mut self, access: Access, at: Cycle, address: u64, bytes: u32) -> Cycle {
        let l1 = &mut self.port.io.l1;
        if address < l1.size().into() {
            // The banks do not care whose command it is.
            l1.book(Client::Noc(self.noc as u8, Noc0Coord::default()), access, at, address as u32, bytes)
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
