//! Notes that are made where a request arrives, about an instruction of the tile that sent it.

use crate::spec::Coord;
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeSet;
use ttsim_base::{Note, NoteKind, Site};

/// Each is kept once, until it is taken.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct RemoteNotes(BTreeSet<(Coord, Note)>);

impl RemoteNotes {
    #[cold]
    pub(crate) fn add(&mut self, issuer: Coord, site: Site, kind: NoteKind, what: &'static str) {
        self.0.insert((issuer, Note { site, kind, what: what.into() }));
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The notes, each with the tile of its instruction.
    pub(crate) fn take(&mut self) -> BTreeSet<(Coord, Note)> {
        std::mem::take(&mut self.0)
    }
}
