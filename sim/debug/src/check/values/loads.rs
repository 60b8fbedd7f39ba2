//! A value that a core has loaded and that nobody has written, from the load to a use. The function's
//! [`Flow`] says where it can go, and the core's next events show which way the core has taken.

use super::copies::Cause;
use super::flow::{self, Flow, Holders, Use};
use crate::check::calls::{Stack, Trace};
use crate::check::clock::CoreIndex;
use crate::check::memory::Memory;
use crate::check::{Kind, State, widen};
use crate::report::count;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use ttsim_base::{Event, Site};
use ttsim_chip::TileView;
use ttsim_traces::Cycle;

/// The values that are followed in one core, and the core's events for which each is.
const MOST_LOADED: usize = 8;
const MOST_EVENTS: u32 = 1 << 12;
const MOST_FLOWS: usize = 1 << 12;

/// By the stack of the load, which tells the program, and by where the value starts.
pub(super) type Flows = HashMap<(Stack, u32, Holders), Arc<Flow>>;

/// Why a value is of no use.
#[derive(Clone)]
pub(super) enum Source {
    Argument { index: u32, count: u32, is_common: bool },
    Memory(Cause),
}

#[derive(Clone)]
pub(super) struct Loaded {
    source: Source,
    load: Trace,
    /// Its paths through the function that it is now in.
    flow: Arc<Flow>,
    events: u32,
}

impl State {
    #[inline]
    pub(super) fn check_load(&mut self, view: TileView, core: CoreIndex, pc: u32, at: Cycle, range: &Range<u32>) {
        let tile = self.values.tile(core.tile);
        let is_unwritten = tile.l1.written.first_gap(&widen(range)).is_some_and(|gap| gap == widen(range));
        if is_unwritten || tile.cores[core.kind.index()].arguments.reach.contains(&range.start) {
            self.check_doubtful_load(view, Site { core: core.kind, pc }, core, at, range, is_unwritten);
        }
    }

    #[inline(never)]
    fn check_doubtful_load(
        &mut self,
        view: TileView,
        site: Site,
        core: CoreIndex,
        at: Cycle,
        range: &Range<u32>,
        is_unwritten: bool,
    ) -> Option<()> {
        let load = self.kernel_trace(core.tile, site, at, false)?;
        let source = self.values.core(core).arguments.unset(view, site, range.start).or_else(|| {
            let cause =
                is_unwritten.then(|| self.cause_of(Memory::L1(core.tile), &widen(range), ("the load", load)))?;
            // Which of a result's bytes depend on the unwritten operand is not known.
            (!cause.is_computed).then_some(Source::Memory(cause))
        })?;
        let holders = Holders::of(flow::fetch(view.code_memory(site), site.pc)?.rd);
        let loaded = Loaded { source, load, flow: Arc::default(), events: 0 };
        self.follow_from(view, loaded, load, site.pc.wrapping_add(4), holders)
    }

    /// Follows a value from `start` on. `place` is the instruction that has taken it there.
    fn follow_from(
        &mut self,
        view: TileView,
        loaded: Loaded,
        place: Trace,
        start: u32,
        holders: Holders,
    ) -> Option<()> {
        let (flows, core) = (&mut self.values.flows, place.core);
        if flows.len() >= MOST_FLOWS {
            flows.clear();
        }
        let code = view.code_memory(Site { core: core.kind, pc: start });
        let analyse = || Arc::new(Flow::new(code, start, holders, loaded.load.pc));
        let flow = if holders.is_empty() {
            return None;
        } else {
            flows.entry((place.stack, start, holders)).or_insert_with(analyse).clone()
        };
        match flow.at(start)?.certain_use {
            Some(found) if start == place.pc.wrapping_add(4) => self.report_use(&loaded, place, found),
            _ => {
                let all = &mut self.values.core(core).loaded;
                all.drain(..all.len().saturating_sub(MOST_LOADED - 1));
                all.push(Loaded { flow, ..loaded });
            }
        }
        Some(())
    }

    /// Takes an event of the instruction at `pc`.
    #[inline(always)]
    pub(super) fn step_loaded(&mut self, view: TileView, core: CoreIndex, pc: u32, at: Cycle, event: &Event) {
        if !self.values.core(core).loaded.is_empty() {
            self.step_each_loaded(view, core, pc, at, event);
        }
    }

    #[inline(never)]
    fn step_each_loaded(&mut self, view: TileView, core: CoreIndex, pc: u32, at: Cycle, event: &Event) {
        let all = std::mem::take(&mut self.values.core(core).loaded);
        let Some(here) = self.kernel_trace(core.tile, Site { core: core.kind, pc }, at, false) else { return };
        for loaded in all.into_iter().filter(|loaded| loaded.load.pc != pc && loaded.events < MOST_EVENTS) {
            if self.step_one_loaded(view, &loaded, here, event) {
                self.values.core(core).loaded.push(Loaded { events: loaded.events + 1, ..loaded });
            }
        }
    }

    /// Returns whether the value is to be followed further in its function.
    fn step_one_loaded(&mut self, view: TileView, loaded: &Loaded, here: Trace, event: &Event) -> bool {
        // The core is in a function that this one has called.
        let Some(node) = loaded.flow.at(here.pc) else { return true };
        let code = |pc| view.code_memory(Site { core: here.core.kind, pc });
        let found = node.certain_use.or_else(|| match *event {
            Event::Command(_) => Some((Use::Command, loaded.flow.store_to_command(here.pc)?)),
            Event::Call(_, target) if node.holders.is_later_argument() => {
                flow::is_variadic(code(target), target).then_some((Use::Format, here.pc))
            }
            _ => None,
        });
        match (found, event, &loaded.source) {
            (Some(found), ..) => self.report_use(loaded, here, found),
            (_, &Event::Call(_, target), _) => {
                _ = self.follow_from(view, loaded.clone(), here, target, node.holders.passed())
            }
            (_, &Event::Return(_, target), _) => {
                _ = self.follow_from(view, loaded.clone(), here, target, node.holders.returned())
            }
            (_, Event::Write(_, range), Source::Memory(cause)) if node.stores_copy() => {
                self.put_unwritten(Memory::L1(here.core.tile), &widen(range), cause.clone(), ("the store", here));
            }
            _ => {}
        }
        found.is_none() && !node.holders.is_empty() && !matches!(event, Event::Return(..))
    }

    /// `here` is an instruction of the same function as the use.
    fn report_use(&mut self, loaded: &Loaded, here: Trace, (what, pc): (Use, u32)) {
        let (deed, effect) = match what {
            Use::Branch => ("the branch", "decides a branch"),
            Use::Address => ("the access", "decides an address"),
            Use::Command => ("the NoC command", "goes into a NoC command"),
            Use::Format => ("the call", "is passed to a formatting function"),
        };
        let other = Some((deed, Trace { pc, ..here }));
        match &loaded.source {
            &Source::Argument { index, count: set, is_common } => {
                self.reports.report(Kind::UnsetArgument, ("the load", loaded.load), other, || {
                    let list = if is_common { "common run-time argument" } else { "run-time argument" };
                    format!("{list} {index} {effect}, but the kernel has only {} on this tile", count(set, list))
                });
            }
            Source::Memory(cause) => self.reports.report(Kind::NeverWritten, cause.side, other, || {
                format!("{}, and a value loaded from there {effect}", cause.text())
            }),
        }
    }
}
