//! The order of a core's own accesses: its data cache, its queue of stores, and the configuration that it writes.

use super::calls::Trace;
use super::memory::{Memory, Written};
use super::races::touch_of;
use super::{Kind, State, widen};
use crate::report::count;
use std::ops::Range;
use ttsim_base::{LateConfig, Request, Site, Verb};
use ttsim_traces::Cycle;

/// The stores to L1 that a core's last store to a register has overtaken.
#[derive(Default)]
pub(super) struct Overtaken {
    /// When that was.
    at: Cycle,
    /// The PC of each, and the address of its word.
    stores: Vec<(u32, u32)>,
}

impl State {
    /// A poll may read an old value for a while. Any load that is known to come after the write must not.
    pub(super) fn load_stale(&mut self, trace: Trace, range: &Range<u32>) -> Option<()> {
        self.end_sweeps(trace.core.tile, &widen(range));
        let (memory, clock) = (Memory::L1(trace.core.tile), &self.core(trace.core).clock);
        let (shadow, tile, bytes) = (self.shadow(memory), trace.core.tile, widen(range));
        let stores = shadow.words.within(&bytes).filter(|(_, run)| run.write).map(|(_, run)| touch_of(run, tile));
        // A signal that has landed since has replaced the store, and a core's own store evicts the line.
        let has_signal = self.tile(tile).signals.at(bytes.start).is_some_and(|it| it.has_news(trace.core.kind));
        let stores = stores.filter(|touch| !has_signal && touch.stamp.core != trace.core);
        let mut stores = stores.filter(|touch| clock.knows(touch.stamp)).map(|touch| touch.side);
        let in_bulk = |written: &Written| match written {
            &Written::Transfer(id) => {
                self.transfer(id).filter(|it| self.has_arrived(it, Some(memory), clock)).map(|it| it.side())
            }
            Written::Packed(touch, _) => clock.knows(touch.stamp).then_some(touch.side),
        };
        let writer = stores.next().or_else(|| shadow.written.within(&bytes).find_map(in_bulk))?;
        drop(stores);
        self.reports.report(Kind::StaleCache, ("the load", trace), Some(writer), || {
            let bytes = count(range.len() as u32, "byte");
            format!(
                "{bytes} at {:#x}: the load gets a stale value from the core's data cache, not the current value in L1",
                range.start
            )
        });
        Some(())
    }

    pub(super) fn overtake(&mut self, trace: Trace, store: Site, address: u32) {
        let overtaken = &mut self.core_mut(trace.core).overtaken;
        if std::mem::replace(&mut overtaken.at, trace.at) != trace.at {
            overtaken.stores.clear();
        }
        overtaken.stores.push((store.pc, address));
    }

    pub(super) fn check_queued_stores(&mut self, trace: Trace, request: &Request) -> Option<()> {
        let overtaken = &self.core(trace.core).overtaken;
        let stores = (overtaken.at == trace.at && request.verb == Verb::Write).then_some(&overtaken.stores)?;
        let &(pc, address) = stores.iter().rfind(|(_, address)| request.near.contains(&u64::from(*address)))?;
        // The store may be in a function that has returned since.
        let word = u64::from(address)..u64::from(address) + 4;
        let runs = self.shadow(Memory::L1(trace.core.tile)).words.within(&word);
        let recorded = runs.map(|(_, run)| run.trace(trace.core.tile)).find(|store| store.pc == pc);
        let store = ("the store", recorded.unwrap_or(Trace { pc, ..trace }));
        self.reports.report(Kind::StoreOvertaken, ("the NoC write", trace), Some(store), || {
            format!("a NoC write starts while the core's store to the source data, at {address:#x}, is still queued")
        });
        Some(())
    }

    pub(super) fn configure_late(&mut self, trace: Trace, &LateConfig { field, unit, .. }: &LateConfig) {
        self.reports.report(Kind::LateConfig, ("the write", trace), None, || {
            format!("the configuration field {field} changes while {unit} is still busy with an earlier instruction")
        });
    }
}
