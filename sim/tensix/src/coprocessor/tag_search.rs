//! BRISC's loads that the L1 Cache Tag Search Accelerator answers.

use super::Coprocessor;
use ttsim_base::{Breach, EventLog, L1, Origin, ROW_BYTES};

impl Coprocessor {
    /// The accelerator's answer to a load of BRISC's that missed its L0 cache, if it takes the load.
    #[inline]
    pub fn search_tags(
        &mut self,
        l1: &mut L1,
        events: &mut EventLog,
        origin: Origin,
        address: u32,
    ) -> Option<Result<u32, Breach>> {
        self.searches_tags(address).then(|| self.backend.shared.config.tag_search.answer(l1, events, origin))
    }

    /// Whether it would take any load.
    #[inline]
    pub fn may_search_tags(&self) -> bool {
        self.backend.shared.config.tag_search.row.is_some()
    }

    /// Whether it would take such a load.
    #[inline]
    pub fn searches_tags(&self, address: u32) -> bool {
        self.backend.shared.config.tag_search.row == Some(address / ROW_BYTES)
    }
}
