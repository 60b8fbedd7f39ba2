//! Loads of run-time arguments that the host has not set.

use super::flow::fetch;
use super::loads::Source;
use crate::check::State;
use crate::check::clock::CoreIndex;
use crate::code::Code;
use crate::launch::Arguments;
use std::ops::Range;
use ttsim_base::Site;
use ttsim_chip::TileView;

/// The furthest that a load reaches from the address in its register.
const REACH_BYTES: u32 = 2048;

/// One core's lists of arguments.
#[derive(Default)]
pub(super) struct Lists {
    lists: Vec<Arguments>,
    /// A load from any other address is of no argument.
    pub(super) reach: Range<u32>,
}

impl Lists {
    fn new(lists: Vec<Arguments>) -> Self {
        let start = lists.iter().map(|list| list.set.start).min().unwrap_or(0);
        let end = lists.iter().map(|list| list.room_end.max(list.set.start + REACH_BYTES)).max().unwrap_or(0);
        Self { lists, reach: start..end }
    }

    /// The argument that a load is of, if that has not been set.
    pub(super) fn unset(&self, view: TileView, site: Site, address: u32) -> Option<Source> {
        // A constant index tells its list wherever it leads, as to the next list or to a semaphore.
        let offset = fetch(view.code_memory(site), site.pc)?.imm;
        let indexed = self.lists.iter().find(|list| offset != 0 && list.set.start == address.wrapping_sub(offset));
        let list = match indexed {
            Some(list) => list,
            None if self.lists.iter().any(|list| list.set.contains(&address)) => return None,
            None => {
                let below = self.lists.iter().filter(|list| (list.set.start..list.room_end).contains(&address));
                below.max_by_key(|list| list.set.start)?
            }
        };
        let (index, count) = (address.checked_sub(list.set.start)? / 4, list.set.len() as u32 / 4);
        (index >= count).then_some(Source::Argument { index, count, is_common: list.is_common })
    }
}

impl State {
    /// Finds the lists of a core that begins a kernel. Returns the L1 with all of its launch's arguments, under a host.
    pub(super) fn find_arguments(
        &mut self,
        view: TileView,
        core: CoreIndex,
        code: Option<&Code>,
    ) -> Option<Range<u32>> {
        if self.sources.is_loaded(view.id()) {
            let list = self.sources.launch(view).arguments[core.kind.index()].clone();
            self.values.core(core).arguments = Lists::new(Vec::from_iter(list));
            return None;
        }
        let (area, starts) = self.sources.firmware(view)?.arguments(view.l1(), core.kind, code)?;
        // The host does not say how long a list is, but it writes no more than that, or than the longest of its kind.
        let writes = &self.values.tile(core.tile).outside_writes;
        let list = |(&start, is_common): (&u32, bool)| {
            let written = writes.within(&(start.into()..u64::from(start) + 1)).next().map_or(start, |&end| end as u32);
            let next = starts.iter().copied().filter(|&next| next > start).fold(area.end, u32::min);
            Arguments { set: start..written.min(next).max(start), room_end: area.end, is_common }
        };
        let lists = starts.iter().zip([false, true]).map(list).collect();
        self.values.core(core).arguments = Lists::new(lists);
        Some(area)
    }
}
