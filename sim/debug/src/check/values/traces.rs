//! Tensors that a trace overwrites. A trace keeps the addresses of its capture, where the host may since have put other
//! tensors. That is usual for those that are filled anew before each use, so it is reported only when one is read.

use crate::annotations::Allocation;
use crate::check::finding::Side;
use crate::check::memory::Memory;
use crate::check::{Kind, State};
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct Overwrite {
    side: Side<'static>,
    victim: Arc<Allocation>,
    /// What was there during the capture.
    meant: Option<Arc<Allocation>>,
}

impl State {
    /// A write by a launch of a trace, after whose capture some buffers have been allocated.
    #[inline(never)]
    pub(super) fn note_overwrites(&mut self, memory: Memory, range: &Range<u64>, side: Side<'static>) -> Option<()> {
        let (bank, in_bank) = self.values.in_bank(memory, range);
        let tensors = &self.values.tile(side.1.core.tile).launch.tensors;
        // A shard's place is set aside on every tile, and which of them have one is not known.
        let is_hit = |it: &&Arc<Allocation>| {
            it.in_l1 == matches!(memory, Memory::L1(_))
                && it.range().is_some_and(|its| its.start < in_bank.end && in_bank.start < its.end)
                && (it.place.banks == 0 || it.has_element_at(bank, in_bank.start.max(it.place.address)))
        };
        let victim = tensors.map.as_ref()?.layout.later.iter().find(is_hit)?.clone();
        let (its, offset, meant) =
            (victim.range()?, range.start - in_bank.start, tensors.holder(memory, in_bank.start));
        let lost = range.start.max(its.start + offset)..range.end.min(its.end.saturating_add(offset));
        self.values.has_overwritten = true;
        self.values.contents(memory).overwritten.insert(&lost, Overwrite { side, victim, meant });
        Some(())
    }

    /// A read by a kernel, or else for the host.
    #[inline]
    pub(super) fn check_overwritten(&mut self, memory: Memory, range: &Range<u64>, reader: Option<Side>) {
        if self.values.has_overwritten {
            self.report_overwritten(memory, range, reader);
        }
    }

    #[inline(never)]
    fn report_overwritten(&mut self, memory: Memory, range: &Range<u64>, reader: Option<Side>) -> Option<()> {
        let Overwrite { side, victim, meant } = self.values.contents(memory).overwritten.within(range).next()?.clone();
        let is_read = match reader {
            Some((_, trace)) => {
                let address = self.values.in_bank(memory, range).1.start.max(victim.place.address);
                self.values.tile(trace.core.tile).launch.tensors.holder(memory, address)?.born == victim.born
            }
            None => self.sources.annotations().is_live(&victim),
        };
        is_read.then(|| {
            self.reports.report(Kind::TensorFreed, side, reader, || {
                let reader = if reader.is_some() { "a later op" } else { "the host" };
                let earlier = meant.map(|it| it.lines("at that address during the capture")).unwrap_or_default();
                let lines = victim.lines("the tensor");
                format!(
                    "a trace overwrites a tensor that was allocated after the trace's capture, and {reader} then reads \
                     the tensor{lines}{earlier}"
                )
            })
        })
    }
}
