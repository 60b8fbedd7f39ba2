//! The parts of a tile's address space. `BabyRISCV/README.md#memory-map`

use super::Signals;
use crate::niu::Progress;
use std::ops::Range;
use ttsim_base::CoreKind;

/// The addresses from here on are registers and the cores' own RAMs. L1 lies below.
pub const FIRST_REGISTER: u32 = 0xFF00_0000;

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
    /// An Ethernet tile's queues and MAC.
    Ethernet,
    Unmapped,
}

impl Region {
    pub(crate) const TDMA: Range<u32> = 0xFFB1_1000..0xFFB1_2000;
    pub(crate) const OTHER_LOCAL_RAM: u32 = 0xFFB1_4000;
    pub(crate) const STREAMS: u32 = 0xFFB4_0000;
    pub(super) const DST: Range<u32> = 0xFFBD_0000..0xFFBE_0000;
    pub(crate) const PUSH: u32 = 0xFFE4_0000;
    pub(super) const PC_BUF: u32 = 0xFFE8_0000;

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
            0xFFB9..=0xFFBB => Self::Ethernet,
            0xFFE4..=0xFFE6 => Self::Push,
            0xFFE8..=0xFFEA => Self::PcBuf,
            0xFFEC if address & 0xC000 == 0 => Self::Mailbox,
            _ => Self::Unmapped,
        }
    }

    /// What is signalled when a word of the region changes.
    pub(crate) fn signal(self) -> Signals {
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

/// What an address outside L1 and local RAM is, as far as software synchronises through it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// `STREAM_REMOTE_DEST_BUF_SIZE` of this stream.
    StreamSize(u8),
    /// `STREAM_REMOTE_DEST_BUF_START` of this stream.
    StreamStart(u8),
    /// Any other register of a stream.
    Stream,
    /// A counter of the NIU on this NoC.
    Counter(u8, Progress),
    /// Any other register of that NIU.
    Niu(u8),
    /// The Tensix semaphore with this index.
    Semaphore(u8),
    /// The mailbox to or from this core.
    Mailbox(CoreKind),
    /// The coprocessor's instruction FIFO.
    Push,
    /// A PCBuf or TTSync.
    PcBuf,
    /// A register of an Ethernet tile's TX queues.
    Transmitter,
    /// None of those.
    Other,
}
