//! What a program does that a card would not do as written, where the run can go on.

use crate::{Site, TileId};
use borsh::{BorshDeserialize, BorshSerialize};
use std::borrow::Cow;
use std::fmt;

macro_rules! hangs {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $source:literal;)*) => {
        /// An access that hangs cards. The simulator carries it out and runs on.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
        pub enum Hang {
            $($(#[$doc])* $variant,)*
        }

        impl Hang {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that `--suppress` takes.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The manual's page, the erratum or the observation that says so.
            pub const fn source(self) -> &'static str {
                match self {
                    $(Self::$variant => $source,)*
                }
            }
        }
    };
}

hangs! {
    /// Both NoCs use one DRAM endpoint of Blackhole at the same time.
    DramOnBothNocs = "dram-on-both-nocs", "SYS-1419";
    /// An access to the local RAM of a core that is held in reset.
    LocalRamInReset = "local-ram-in-reset", "seen on a p150; tt-exalens also avoids this access";
    /// An inline NoC write to Blackhole's L1.
    InlineWriteToL1 = "inline-write-to-l1", "NoC/MemoryMap.md";
    /// A linked packet is followed by one that takes another route or virtual channel, or by none.
    BrokenLink = "broken-link", "NoC/MemoryMap.md";
    /// A TRISC starts a load from a PCBuf or a mailbox while its load from TTSync waits.
    LoadBehindTtsync = "load-behind-ttsync", "BabyRISCV/ManualTTSync.md";
    /// A `PACR` sets Flush after an earlier `PACR`.
    PackerFlush = "packer-flush", "PACR.md";
    /// A `STALLWAIT` waits for a packer that holds its output until the next `PACR`.
    WaitForHeldPacker = "wait-for-held-packer", "PACR.md";
}

/// Why a [`Note`] is given.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub enum NoteKind {
    /// The manual leaves the behaviour undefined.
    Undefined {
        /// The manual's page.
        page: Cow<'static, str>,
    },
    /// The model lacks the behaviour.
    NotModelled,
    /// The program asked for more than an option allows.
    Refused {
        /// The option, such as `--files`.
        option: Cow<'static, str>,
    },
    /// An SFPU instruction read a register's old value, for want of an `SFPNOP`.
    StaleSfpuRead,
    /// The access hangs cards.
    Hang(Hang),
}

impl NoteKind {
    /// The name of [`Self::StaleSfpuRead`].
    pub const MISSING_SFPNOP: &str = "missing-sfpnop";

    /// The name of a kind that is reported as a warning, which a card is known to get wrong. Plain notes have none.
    pub fn warning(&self) -> Option<&'static str> {
        match self {
            Self::Undefined { .. } | Self::NotModelled | Self::Refused { .. } => None,
            Self::StaleSfpuRead => Some(Self::MISSING_SFPNOP),
            Self::Hang(hang) => Some(hang.name()),
        }
    }
}

/// Something that an instruction did, which the user should know of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub struct Note {
    /// The instruction, or [`Site::HOST`].
    pub site: Site,
    /// Why it matters.
    pub kind: NoteKind,
    /// What it did.
    pub what: Cow<'static, str>,
    /// The other instruction, if it takes two. That one gets a note as well.
    pub other: Option<(TileId, Site)>,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = &self.what;
        match &self.kind {
            NoteKind::Undefined { page } => write!(f, "{what} (undefined behaviour: {page})"),
            NoteKind::NotModelled => write!(f, "{what} (not modelled)"),
            NoteKind::Refused { option } => write!(f, "{what} (see {option})"),
            NoteKind::StaleSfpuRead => write!(f, "{what} (see SFPMAD.md)"),
            NoteKind::Hang(hang) => write!(f, "{what} (hangs cards: {})", hang.source()),
        }
    }
}
