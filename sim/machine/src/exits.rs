//! The exit calls that end a run.

use crate::scheduler::TileNumber;
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeSet;
use ttsim_base::CoreKind;
use ttsim_traces::Cycle;

/// An exit call with a status other than 0. Of several, the least counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
pub(crate) struct Failure {
    /// The cycle after the call.
    pub(crate) at: Cycle,
    pub(crate) tile: TileNumber,
    pub(crate) status: i32,
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Exits {
    /// The cores that a loader started and that have not exited.
    awaited: BTreeSet<(TileNumber, CoreKind)>,
    /// The cycle after the last awaited exit call so far.
    pub(crate) last: Option<Cycle>,
    pub(crate) failure: Option<Failure>,
}

impl Exits {
    /// Makes the run wait for this core's exit call.
    pub(crate) fn expect(&mut self, tile: TileNumber, core: CoreKind) {
        self.awaited.insert((tile, core));
    }

    /// Takes an exit call that was made in cycle `at`.
    pub(crate) fn add(&mut self, at: Cycle, tile: TileNumber, core: CoreKind, status: i32) {
        if self.awaited.remove(&(tile, core)) {
            self.last = self.last.max(Some(at + 1));
        }
        let failure = Failure { at: at + 1, tile, status };
        if status != 0 && self.failure.is_none_or(|first| failure < first) {
            self.failure = Some(failure);
        }
    }

    /// The cycle after the last exit call, once every awaited one has been made.
    pub(crate) fn all_made_at(&self) -> Option<Cycle> {
        self.last.filter(|_| self.awaited.is_empty())
    }

    /// Whether the calls that end the run have been made.
    pub(crate) fn end_the_run(&self) -> bool {
        self.failure.is_some() || self.all_made_at().is_some()
    }
}
