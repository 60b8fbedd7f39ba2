//! A debugger's watchpoints on L1.

use crate::Origin;
use std::ops::Range;

/// An access to watched bytes.
#[derive(Clone, Debug)]
pub struct WatchHit {
    /// Who made it.
    pub origin: Origin,
    /// The bytes touched.
    pub range: Range<u32>,
    /// Whether they were written.
    pub write: bool,
    /// The column and row on NoC 0 of the tile for which an NIU last acted: the issuer, if an NIU made the access.
    pub issuer: (u8, u8),
}

pub(crate) struct Watch {
    pub(crate) ranges: Vec<Range<u32>>,
    pub(crate) issuer: (u8, u8),
    pub(crate) hits: Vec<WatchHit>,
}

impl Watch {
    #[cold]
    pub(crate) fn touch(&mut self, origin: Origin, range: Range<u32>, write: bool) {
        if self.ranges.iter().any(|watched| watched.start < range.end && range.start < watched.end) {
            self.hits.push(WatchHit { origin, range, write, issuer: self.issuer });
        }
    }
}
