//! What the cores, the coprocessor and the NIUs of a tile reach through addresses: memories, registers and queues.

mod control;
mod debug_bus;
mod debug_interface;
mod ethernet;
mod fifos;
mod instruction_ram;
mod io;
mod link_port;
mod local_ram;
mod pic;
mod port;
mod queued_stores;
mod region;
mod signals;
mod streams;
mod timestamper;
mod variant;

pub(crate) use control::{CREG_DATA, CREG_READ, FEATURE_DISABLE, SOFT_RESET, WALL_CLOCK, reset_bit};
pub use debug_interface::DEBUG_CONTROL;
pub(crate) use debug_interface::{Actions, DebugCommand};
pub(crate) use ethernet::BASE_FIRMWARE;
pub use ethernet::{LinkPacket, LinkStatus};
pub(crate) use fifos::Fifos;
pub(crate) use io::Io;
pub(crate) use local_ram::LocalRam;
pub(crate) use port::{NiuPort, Port};
pub(crate) use queued_stores::QueuedStore;
pub(crate) use region::Region;
pub use region::{FIRST_REGISTER, Register};
pub(crate) use signals::Signals;

use crate::setup::Options;
use crate::spec::ChipSpec;
use ttsim_base::{Breach, CoreKind, EventMask, Site, TileCounters};
use ttsim_tensix::{Blocked, Coprocessor};
use ttsim_traces::Cycle;

/// All that a core can reach.
pub(crate) struct Bus<'a> {
    pub(crate) io: &'a mut Io,
    /// An Ethernet tile has neither of these.
    pub(crate) tensix: Option<&'a mut Coprocessor>,
    pub(crate) fifos: Option<&'a mut Fifos>,
    pub(crate) spec: &'a ChipSpec,
    pub(crate) options: &'a Options,
}

/// Whether a TRISC's access to its PCBuf region is for the coprocessor.
fn is_tensix_sync(core: CoreKind, address: u32) -> bool {
    core.thread().is_some() && (Region::PC_BUF + 4..Region::PC_BUF + 0x1_0000).contains(&address)
}

/// The core at the other end of a mailbox.
fn mailbox_peer(address: u32) -> usize {
    (address >> 12 & 3) as usize
}

impl Bus<'_> {
    /// The region of `address`, if `core` has it in its map.
    #[inline]
    fn region(&self, core: CoreKind, address: u32) -> Region {
        match Region::of(address) {
            Region::Tensix if Region::TDMA.contains(&address) && self.io.variant().open_tdma => Region::Tensix,
            Region::Tensix if Region::DST.contains(&address) && !self.io.variant().mapped_dst => Region::Unmapped,
            Region::Push | Region::PcBuf | Region::Mailbox | Region::Tensix
                if core == CoreKind::Ncrisc || self.tensix.is_none() =>
            {
                Region::Unmapped
            }
            Region::PcBuf if is_tensix_sync(core, address) => Region::Tensix,
            Region::Push | Region::PcBuf if core != CoreKind::Brisc && address & 0x3_0000 != 0 => Region::Unmapped,
            region => region,
        }
    }

    fn port(&mut self, now: Cycle) -> Port<'_> {
        Port::new(self.io, self.tensix.as_deref_mut(), self.spec, now)
    }

    pub(crate) fn counters(&self) -> TileCounters {
        self.io.counters(self.tensix.as_deref())
    }

    /// When the coprocessor, or the link that an Ethernet tile has in its place, next has work.
    #[inline]
    pub(crate) fn unit_due(&self) -> Cycle {
        self.tensix.as_ref().map_or_else(|| self.io.link_due(), |tensix| tensix.next_event())
    }

    /// The word at `address`, if reading it has no effect and a change to it raises a signal.
    #[inline]
    pub(crate) fn peek(&self, core: CoreKind, address: u32) -> Option<u32> {
        match self.region(core, address) {
            Region::Tensix => self.tensix.as_ref()?.peek(core, address),
            Region::Mailbox => {
                let fifos = self.fifos.as_ref().filter(|_| address & 4 != 0)?;
                Some(fifos.mailboxes.has_value(mailbox_peer(address), core.index()).into())
            }
            _ => self.io.peek(address),
        }
    }

    /// A load that [`Self::peek`] cannot serve. The value is in the low bytes.
    pub(crate) fn load(&mut self, now: Cycle, site: Site, address: u32, bytes: u32) -> Result<u32, Blocked> {
        let word = match (self.region(site.core, address), &mut self.tensix, &mut self.fifos) {
            (Region::Tensix, Some(tensix), _) => return tensix.load(now, site, address, bytes, &mut self.io.events),
            (Region::Mailbox, _, Some(fifos)) => {
                let value = fifos.mailboxes.pop(mailbox_peer(address), site.core.index()).ok_or(Blocked::Retry)?;
                self.io.signal(Signals::FIFOS);
                value
            }
            (Region::PcBuf, Some(tensix), Some(fifos)) => {
                let thread = site.core.thread().unwrap_or((address >> 16 & 3) as usize);
                let (buffer, setting) = (&mut fifos.pc_bufs[thread], self.io.control.pc_buf_override(thread));
                if site.core == CoreKind::Brisc {
                    return if buffer.is_done(setting, tensix.thread_idle(thread)) {
                        Ok(0)
                    } else {
                        Err(Blocked::Retry)
                    };
                }
                let (waited, value) = (buffer.reader_waits(), buffer.pop(setting));
                if value.is_some() || !waited {
                    self.io.signal(Signals::FIFOS);
                }
                value.ok_or(Blocked::Retry)?
            }
            _ => self.port(now).load(site, address).map_err(Blocked::Breach)?,
        };
        Ok(word >> (8 * (address % 4)))
    }

    /// Pushes a Tensix instruction through one of the push addresses.
    #[inline(always)]
    pub(crate) fn push(&mut self, now: Cycle, site: Site, address: u32, word: u32) -> Result<(), Blocked> {
        match &mut self.tensix {
            Some(tensix) if site.core != CoreKind::Ncrisc => {
                tensix.push(now, site, site.core.thread().unwrap_or((address >> 16 & 3) as usize), word)
            }
            // tt-llk's `dbg_thread_unhalt` takes NCRISC out of reset with no program, and cards carry on.
            Some(_) if word == 0 => {
                let what = "NCRISC ran into zeroed memory and stops there: a zero word is a Tensix instruction push, \
                    which NCRISC cannot make";
                self.io.events.undefined(site, "BabyRISCV/PushTensixInstruction.md", what);
                Err(Blocked::Retry)
            }
            _ => Err(Blocked::Breach(Breach::rule(format!(
                "illegal instruction: this core cannot push the Tensix instruction {word:#010x}"
            )))),
        }
    }

    /// A shortcut of [`Self::store`] for the commonest registers, the streams' and an initiator's fields, if no event is
    /// wanted of them. Tells whether `address` is one.
    #[inline(always)]
    pub(crate) fn store_word(&mut self, site: Site, address: u32, value: u32) -> Result<bool, Breach> {
        let io = &mut *self.io;
        match Region::of(address) {
            Region::Niu(noc) => Ok(io.nius[noc].store_field(site, address & 0xFFFF, value, &mut io.events)),
            Region::Streams if !io.events.wants(EventMask::STREAMS | EventMask::REGISTERS) => {
                io.streams.store(site, address - Region::STREAMS, value, io.l1.next_tile.state)?;
                let is_awaited = self.tensix.as_ref().is_some_and(|tensix| tensix.awaits_stream());
                if is_awaited || io.polled_signals & Signals::STREAMS.bits() != 0 {
                    io.signal(Signals::STREAMS);
                }
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// A store outside L1 and the core's own RAM.
    pub(crate) fn store(
        &mut self,
        now: Cycle,
        site: Site,
        address: u32,
        bytes: u32,
        value: u32,
    ) -> Result<(), Blocked> {
        let value = value & u32::MAX >> (32 - 8 * bytes);
        let room = match (self.region(site.core, address), &mut self.tensix, &mut self.fifos) {
            (Region::Push, ..) => return self.push(now, site, address, value),
            (Region::Tensix, Some(tensix), _) => {
                tensix.store(now, site, address, bytes, value, &mut self.io.events)?;
                if self.io.polled_signals & Signals::TENSIX.bits() != 0 || tensix.has_icache_invalidations() {
                    self.io.signal(Signals::TENSIX);
                }
                return Ok(());
            }
            (Region::Mailbox, _, Some(fifos)) => fifos.mailboxes.push(site.core.index(), mailbox_peer(address), value),
            (Region::PcBuf, _, Some(fifos)) => {
                site.core != CoreKind::Brisc || fifos.pc_bufs[(address >> 16 & 3) as usize].push(value)
            }
            _ => {
                let shift = 8 * (address % 4);
                // Only RAM keeps the rest of a word.
                let kept = self.io.slow_path(address).map_or(0, |word| u32::from_le_bytes(*word));
                let word = kept & !(u32::MAX >> (32 - 8 * bytes) << shift) | value << shift;
                return self.port(now).store(site, address, word);
            }
        };
        if !room {
            return Err(Blocked::Retry);
        }
        self.io.signal(Signals::FIFOS);
        Ok(())
    }
}
