//! Tells the tiles which events the tools want.

use crate::log::Log;
use crate::symbols::Symbols;
use crate::trace::Trace;
use std::ops::Range;
use ttsim_base::{CoreId, EventMask, Interest};
use ttsim_chip::TileView;
use ttsim_machine::{Machine, Subscription};
use ttsim_traces::Cycle;

/// What the GDB server wants to learn of its threads.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Wanted {
    /// Whether it wants every instruction of all threads, and else of which.
    pub(crate) logs_all: bool,
    pub(crate) logged: Vec<CoreId>,
    /// The bytes of L1 whose accesses it wants.
    pub(crate) watched: Vec<Range<u32>>,
    /// The addresses, as GDB sees them, at which the other threads pause, and whether the run then returns.
    pub(crate) breakpoints: Vec<u32>,
    pub(crate) stops: bool,
}

impl Wanted {
    pub(crate) fn logs(&self, thread: CoreId) -> bool {
        self.logs_all || self.logged.contains(&thread)
    }
}

/// The threads that are debugged, and what is known of their programs.
pub(crate) type Debugged<'a> = (&'a dyn Fn(CoreId) -> bool, &'a Symbols);

/// The tools' subscription to one machine.
#[derive(Default)]
pub(crate) struct Listener {
    /// From the first run on.
    log: Option<Subscription<Log>>,
    /// What the tiles have been told to log for the server, and whether they log for the trace.
    applied: (Wanted, bool),
    /// No core has been simulated in this cycle or later. After a breakpoint it may be beyond the machine's horizon.
    pub(crate) reach: Cycle,
}

impl Listener {
    pub(crate) fn log<'a>(&mut self, machine: &'a mut Machine) -> &'a mut Log {
        let log = self.log.get_or_insert_with(|| machine.subscribe(Log::default(), |_| EventMask::empty()));
        machine.subscriber(log)
    }

    /// Subscribes to the cores and the accesses that the tools now need.
    pub(crate) fn choose(&mut self, machine: &mut Machine, server: Option<(&Wanted, Debugged)>, trace: Option<&Trace>) {
        let nothing = Wanted::default();
        let (wanted, debugged) = server.map_or((&nothing, None), |(wanted, debugged)| (wanted, Some(debugged)));
        if (wanted, trace.is_some()) == (&self.applied.0, self.applied.1) {
            return;
        }
        self.applied = (wanted.clone(), trace.is_some());
        let log = self.log(machine);
        (log.watched, log.stops) = (wanted.watched.clone(), wanted.stops);
        let interest = |tile: TileView| {
            let mut interest = Interest::default();
            let debugged = debugged.filter(|(has, _)| tile.cores().any(has));
            for core in tile.cores() {
                if debugged.is_some() && wanted.logs(core) || trace.is_some_and(|trace| trace.has(core)) {
                    interest.retiring |= 1 << core.kind.index();
                }
            }
            interest.breakpoints = debugged.map_or(Vec::new(), |(_, it)| it.breakpoints_of(tile, &wanted.breakpoints));
            interest.breakpoints.retain(|&(core, _)| !wanted.logs(tile.id().core(core)));
            interest.mask.set(EventMask::RETIRED, interest.retiring != 0);
            interest.mask.set(EventMask::L1, debugged.is_some() && !wanted.watched.is_empty());
            interest.mask.set(EventMask::BREAKPOINTS, !interest.breakpoints.is_empty());
            (tile.id(), interest)
        };
        for (tile, interest) in machine.tiles().map(interest).collect::<Vec<_>>() {
            self.log.iter().for_each(|log| machine.set_interest(log, tile, interest.clone()));
        }
    }
}
