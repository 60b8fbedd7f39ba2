//! A core's view of its tile. `BabyRISCV/README.md#memory-map`

use super::Signals;
use super::coprocessor::Waiters;
use super::fifos::{Mailboxes, PcBuf};
use super::io::{Io, Port, Requester};
use crate::chip::Options;
use crate::console::Calls;
use crate::spec::ChipSpec;
use std::ops::Range;
use ttsim_base::{Breach, CoreKind, Site};
use ttsim_tensix::{Blocked, Coprocessor};
use ttsim_traces::Cycle;

/// A part of the memory map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Region {
    L1,
    Control,
    Interrupts,
    /// The slow path to each core's local RAM.
    OtherLocalRam,
    Niu(usize),
    Streams,
    /// The coprocessor's instruction FIFOs.
    Push,
    /// PCBufs and, for a TRISC, TTSync and the Tensix semaphores.
    PcBuf,
    Mailbox,
    /// TDMA-RISC, MOP configuration, Dst, GPRs and backend configuration.
    Tensix,
    Unmapped,
}

impl Region {
    pub(super) const TDMA: Range<u32> = 0xFFB1_1000..0xFFB1_2000;
    pub(super) const OTHER_LOCAL_RAM: u32 = 0xFFB1_4000;
    pub(super) const STREAMS: u32 = 0xFFB4_0000;
    const DST: Range<u32> = 0xFFBD_0000..0xFFBE_0000;
    pub(crate) const PUSH: u32 = 0xFFE4_0000;
    const PC_BUF: u32 = 0xFFE8_0000;

    #[inline(always)]
    pub(crate) fn of(address: u32) -> Self {
        match address >> 16 {
            ..0xFF00 => Self::L1,
            0xFFB1 => match address >> 12 & 15 {
                1 => Self::Tensix,
                2 => Self::Control,
                3 => Self::Interrupts,
                4..=13 => Self::OtherLocalRam,
                _ => Self::Unmapped,
            },
            0xFFB2 | 0xFFB3 => Self::Niu((address >> 16 & 1) as usize),
            0xFFB4..=0xFFB7 => Self::Streams,
            0xFFB8 | 0xFFBD | 0xFFE0 | 0xFFEF => Self::Tensix,
            0xFFE4..=0xFFE6 => Self::Push,
            0xFFE8..=0xFFEA => Self::PcBuf,
            0xFFEC if address & 0xC000 == 0 => Self::Mailbox,
            _ => Self::Unmapped,
        }
    }

    /// What is signalled when a word of the region changes.
    pub(super) fn signal(self) -> Signals {
        match self {
            Self::L1 => Signals::L1,
            Self::Niu(_) => Signals::NIU,
            Self::Streams => Signals::STREAMS,
            Self::Mailbox => Signals::FIFOS,
            Self::PcBuf | Self::Tensix => Signals::TENSIX,
            _ => Signals::CONTROL,
        }
    }
}

/// All that a core can reach.
pub(crate) struct Bus<'a> {
    pub(crate) io: &'a mut Io,
    pub(crate) tensix: Option<&'a mut Coprocessor>,
    pub(super) waiters: &'a mut Waiters,
    pub(super) mailboxes: &'a mut Mailboxes,
    pub(super) pc_bufs: &'a mut [PcBuf; 3],
    pub(crate) calls: &'a mut Calls,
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
        Port { io: self.io, tensix: self.tensix.as_deref_mut(), spec: self.spec, now, requester: Requester::Local }
    }

    /// When the coprocessor next has work.
    #[inline]
    pub(crate) fn tensix_due(&self) -> Cycle {
        self.tensix.as_ref().map_or(Cycle::NEVER, |tensix| tensix.next_event())
    }

    /// The word at `address`, if reading it has no effect and a change to it raises a signal.
    #[inline]
    pub(crate) fn peek(&self, core: CoreKind, address: u32) -> Option<u32> {
        match self.region(core, address) {
            Region::Tensix => self.tensix.as_ref()?.peek(core, address),
            Region::Mailbox => {
                (address & 4 != 0).then(|| self.mailboxes.has_value(mailbox_peer(address), core as usize).into())
            }
            _ => self.io.peek(address),
        }
    }

    /// A load that [`Self::peek`] cannot serve. The value is in the low bytes.
    pub(crate) fn load(&mut self, now: Cycle, site: Site, address: u32, bytes: u32) -> Result<u32, Blocked> {
        let word = match (self.region(site.core, address), &mut self.tensix) {
            (Region::Tensix, Some(tensix)) => return tensix.load(now, site, address, bytes, &mut self.io.notes),
            (Region::Mailbox, _) => {
                let value = self.mailboxes.pop(mailbox_peer(address), site.core as usize).ok_or(Blocked::Retry)?;
                self.io.signal(Signals::FIFOS);
                value
            }
            (Region::PcBuf, Some(tensix)) => {
                let thread = site.core.thread().unwrap_or((address >> 16 & 3) as usize);
                let (buffer, setting) = (&mut self.pc_bufs[thread], self.io.control.pc_buf_override(thread));
                if site.core == CoreKind::Brisc {
                    return if buffer.is_done(setting, tensix.thread_idle(now, thread)) {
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
                let what = "NCRISC ran into zeroed memory, which is a push to an address that it lacks; it stops there";
                self.io.notes.undefined(site, "BabyRISCV/PushTensixInstruction.md", what);
                Err(Blocked::Retry)
            }
            _ => Err(Blocked::Breach(Breach::rule(format!(
                "illegal instruction: this core cannot push the Tensix instruction {word:#010x}"
            )))),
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
        let room = match (self.region(site.core, address), &mut self.tensix) {
            (Region::Push, _) => return self.push(now, site, address, value),
            (Region::Tensix, Some(tensix)) => {
                tensix.store(now, site, address, bytes, value, &mut self.io.notes)?;
                self.io.signal(Signals::TENSIX);
                return Ok(());
            }
            (Region::Mailbox, _) => self.mailboxes.push(site.core as usize, mailbox_peer(address), value),
            (Region::PcBuf, _) => {
                site.core != CoreKind::Brisc || self.pc_bufs[(address >> 16 & 3) as usize].push(value)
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
