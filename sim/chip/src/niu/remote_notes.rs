//! Notes that are made where a request arrives, about an instruction of the tile that sent it.

use std::collections::BTreeSet;
use ttsim_base::{Note, NoteKind, Site, TileId};
use ttsim_traces::Noc0Coord;

/// Each is kept once, until it is returned to that tile at the end of the window.
#[derive(Default)]
pub(crate) struct RemoteNotes(BTreeSet<(Noc0Coord, Note)>);

impl RemoteNotes {
    #[cold]
    pub(crate) fn add(&mut self, issuer: Noc0Coord, site: Site, kind: NoteKind, what: &'static str) {
        self.0.insert((issuer, Note { site, kind, what: what.into(), other: None }));
    }

    /// Notes what two instructions have done together, at each of them.
    #[cold]
    pub(crate) fn add_pair(&mut self, [a, b]: [(TileId, Site); 2], kind: NoteKind, what: &'static str) {
        for ((tile, site), other) in [(a, b), (b, a)] {
            self.0.insert((tile.place, Note { site, kind: kind.clone(), what: what.into(), other: Some(other) }));
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The notes, each with the tile of its instruction.
    pub(crate) fn take(&mut self) -> BTreeSet<(Noc0Coord, Note)> {
        std::mem::take(&mut self.0)
    }
}
