//! What a program does that a card would not do as written, where the run can go on.

use crate::Site;
use borsh::{BorshDeserialize, BorshSerialize};
use std::borrow::Cow;
use std::collections::BTreeSet;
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
    LocalRamInReset = "local-ram-in-reset", "seen on a p150; tt-exalens avoids it too";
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
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = &self.what;
        match &self.kind {
            NoteKind::Undefined { page } => write!(f, "{what} (undefined: {page})"),
            NoteKind::NotModelled => write!(f, "{what} (not modelled)"),
            NoteKind::Refused { option } => write!(f, "{what} (see {option})"),
            NoteKind::StaleSfpuRead => write!(f, "{what} (see SFPMAD.md)"),
            NoteKind::Hang(hang) => write!(f, "{what} (hangs cards: {})", hang.source()),
        }
    }
}

/// The notes that a tile has made since they were last taken, one for each text and instruction.
#[derive(Debug, Default, BorshSerialize, BorshDeserialize)]
pub struct Notes {
    new: Vec<Note>,
    /// The same notes, so that a loop which repeats one costs a look-up and no allocation.
    known: BTreeSet<Note>,
}

impl Notes {
    /// Records a note of any kind.
    #[cold]
    pub fn add(&mut self, site: Site, kind: NoteKind, what: &'static str) {
        let note = Note { site, kind, what: what.into() };
        if self.known.insert(note.clone()) {
            self.new.push(note);
        }
    }

    /// Records that the instruction at `site` did `what`, which `page` calls undefined.
    #[cold]
    pub fn undefined(&mut self, site: Site, page: &'static str, what: &'static str) {
        self.add(site, NoteKind::Undefined { page: page.into() }, what);
    }

    /// Records that the instruction at `site` met a limit of the model, which `what` states.
    #[cold]
    pub fn unmodelled(&mut self, site: Site, what: &'static str) {
        self.add(site, NoteKind::NotModelled, what);
    }

    /// Records that the instruction at `site` asked for more than `option` allows.
    #[cold]
    pub fn refused(&mut self, site: Site, option: &'static str, what: &'static str) {
        self.add(site, NoteKind::Refused { option: option.into() }, what);
    }

    /// Records that the SFPU instruction at `site` read an old value, as `what` says.
    #[cold]
    pub fn stale_sfpu_read(&mut self, site: Site, what: &'static str) {
        self.add(site, NoteKind::StaleSfpuRead, what);
    }

    /// Records that the instruction at `site` did `what`, which hangs cards.
    #[cold]
    pub fn hang(&mut self, site: Site, hang: Hang, what: &'static str) {
        self.add(site, NoteKind::Hang(hang), what);
    }

    /// Whether [`Self::take_new`] has any.
    #[inline]
    pub fn has_new(&self) -> bool {
        !self.new.is_empty()
    }

    /// The notes since the last call, oldest first. They are forgotten, since the next launch may put another kernel at
    /// the same address.
    #[inline]
    pub fn take_new(&mut self) -> Vec<Note> {
        if self.has_new() {
            self.known.clear();
        }
        std::mem::take(&mut self.new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CoreKind;

    #[test]
    fn a_note_is_kept_once_for_each_text_and_site_until_it_is_taken() {
        let site = |pc| Site { core: CoreKind::Brisc, pc };
        let mut notes = Notes::default();
        for _launch in 0..2 {
            for _round in 0..3 {
                notes.unmodelled(site(8), "a");
                notes.unmodelled(site(4), "a");
                notes.unmodelled(site(4), "b");
            }
            let taken: Vec<_> = notes.take_new().into_iter().map(|note| (note.site.pc, note.what)).collect();
            assert_eq!(taken, [(8, "a".into()), (4, "a".into()), (4, "b".into())]);
            assert!(!notes.has_new());
        }
    }
}
