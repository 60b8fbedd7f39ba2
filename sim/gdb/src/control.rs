//! Breakpoints, watchpoints and steps: what GDB has asked for, and where that makes a thread stop.
//!
//! Cores pause at breakpoints by themselves, so the chip runs at full speed until one does. For a step or a watchpoint
//! it runs a cycle at a time, with every instruction logged.

use crate::listener::Wanted;
use crate::log::{Arrival, Log};
use crate::threads::{Action, Threads, retired, thread_name};
use gdbstub::target::ext::breakpoints::WatchKind;
use std::ops::Range;
use ttsim_base::CoreId;
use ttsim_chip::Speed;
use ttsim_machine::{Machine, Stop};
use ttsim_reports::table::printable;
use ttsim_traces::Cycle;

/// The most that waits for threads that GDB has not resumed. Beyond it they move on unseen.
const MOST_HELD: usize = 1 << 18;
/// A thread that has stopped is followed for this long, since its core may be about to be parked in a loop around the
/// breakpoint.
const FOLLOWED_CYCLES: u32 = 64;

/// Why a thread has stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Breakpoint,
    /// The kind and the first address of the watchpoint.
    Watchpoint(WatchKind, u32),
    /// A step has ended, or a kernel has begun.
    Trap,
    Fault,
    Hang,
    /// There are new programs. GDB reads them, and goes on by itself.
    Libraries,
    /// The run cannot go further back.
    Beginning,
}

pub(crate) struct Event {
    pub(crate) thread: CoreId,
    pub(crate) cause: Cause,
    /// What to print in GDB's console.
    pub(crate) message: Option<String>,
}

/// What GDB has asked of the threads.
#[derive(Default)]
pub(crate) struct Resumption {
    pub(crate) stepped: Vec<CoreId>,
    pub(crate) continued: Vec<CoreId>,
    /// The others stay where they are.
    pub(crate) locked: bool,
    pub(crate) backwards: bool,
}

impl Resumption {
    pub(crate) fn includes(&self, thread: CoreId) -> bool {
        !self.locked || self.stepped.contains(&thread) || self.continued.contains(&thread)
    }
}

#[derive(PartialEq)]
pub(crate) struct Watchpoint {
    /// The first address, as GDB sees it.
    pub(crate) shown: u32,
    pub(crate) range: Range<u32>,
    pub(crate) kind: WatchKind,
}

/// A core whose instructions are logged for a while, since it might pass a breakpoint without a pause.
struct Followed {
    core: CoreId,
    /// It is followed up to this cycle, and for as long as it has retired exactly so many instructions.
    until: Cycle,
    stalled_after: Option<u64>,
}

pub(crate) struct Control {
    pub(crate) threads: Threads,
    /// As GDB sees them. An address is here as often as GDB has set it.
    pub(crate) breakpoints: Vec<u32>,
    pub(crate) watchpoints: Vec<Watchpoint>,
    /// Stop as a core enters a kernel whose path has this text.
    pub(crate) caught_kernel: Option<String>,
    pub(crate) resumption: Resumption,
    /// Whether GDB has been told of a hang, and has changed nothing since.
    pub(crate) knows_of_hang: bool,
    /// The events that this calls for.
    pub(crate) wanted: Wanted,
    followed: Vec<Followed>,
    /// The pauses that are still in the future, latest first. A core runs ahead of the rest of its chip.
    arrivals: Vec<Arrival>,
}

fn spin_period(machine: &Machine, core: CoreId) -> Option<u64> {
    machine.tile(core.tile)?.spin_period(core.kind)
}

impl Control {
    pub(crate) fn new(threads: Threads) -> Self {
        let (breakpoints, watchpoints, caught_kernel, resumption, wanted, followed, arrivals) = Default::default();
        Self {
            threads,
            breakpoints,
            watchpoints,
            caught_kernel,
            resumption,
            knows_of_hang: false,
            wanted,
            followed,
            arrivals,
        }
    }

    /// Puts what GDB has asked for into effect, to go forwards. `current` is the thread that it has last looked at.
    pub(crate) fn resume(&mut self, machine: &Machine, current: CoreId) {
        let Threads { held, queue, symbols, .. } = &mut self.threads;
        held.append(queue);
        std::mem::swap(held, queue);
        let Resumption { stepped, locked, .. } = &self.resumption;
        let logs_all = !(self.watchpoints.is_empty() && stepped.is_empty()) || *locked;
        self.wanted.watched = self.watchpoints.iter().map(|watchpoint| watchpoint.range.clone()).collect();
        (self.wanted.logs_all, self.wanted.stops) = (logs_all, true);
        // GDB takes a breakpoint out for each step past it, and a core that is logged does not pause anyway.
        let mut has_new_breakpoint = false;
        if !logs_all {
            let entries = self.caught_kernel.iter().flat_map(|text| symbols.entries(text)).map(|entry| entry.0);
            let mut breakpoints = Vec::from_iter(self.breakpoints.iter().copied().chain(entries));
            breakpoints.sort_unstable();
            has_new_breakpoint = breakpoints.iter().any(|it| self.wanted.breakpoints.binary_search(it).is_err());
            self.wanted.breakpoints = breakpoints;
        }
        if logs_all || has_new_breakpoint {
            let resumed = self.threads.all.iter().filter(|&&thread| self.resumption.includes(thread));
            Vec::from_iter(resumed.copied()).into_iter().for_each(|thread| self.follow(machine, thread, 0));
        }
        if !self.breakpoints.is_empty() && self.resumption.includes(current) {
            self.follow(machine, current, FOLLOWED_CYCLES);
        }
        self.update_logged();
    }

    /// Follows a core for some cycles, and for two rounds if it spins. The first may have begun before it was followed.
    fn follow(&mut self, machine: &Machine, core: CoreId, cycles: u32) {
        let cycles = spin_period(machine, core).map_or(0, |period| 2 * period).max(cycles.into());
        self.followed.retain(|it| it.core != core || it.stalled_after.is_some());
        if cycles > 0 {
            self.followed.push(Followed { core, until: Cycle(machine.horizon().0 + cycles), stalled_after: None });
        }
    }

    fn update_logged(&mut self) {
        self.wanted.logged.clear();
        self.wanted.logged.extend(self.followed.iter().filter(|_| !self.wanted.logs_all).map(|it| it.core));
    }

    /// Forgets all that GDB has asked for.
    pub(crate) fn release(&mut self) {
        (self.breakpoints, self.watchpoints, self.caught_kernel, self.resumption, self.wanted) = Default::default();
        self.show_present();
    }

    /// Moves every thread to where its core is, which may be at another time than before.
    pub(crate) fn show_present(&mut self) {
        (self.followed, self.arrivals) = Default::default();
        self.threads.show_present();
    }

    fn follows_a_spin(&self, machine: &Machine) -> bool {
        self.followed.iter().any(|it| spin_period(machine, it.core).is_some())
    }

    /// How far the chip may run before the next look at it.
    pub(crate) fn limit(&self, machine: &Machine) -> Cycle {
        let stepwise = match self.follows_a_spin(machine) {
            true => machine.horizon() + 1,
            false if self.wanted.logs_all || !self.followed.is_empty() => machine.next_activity() + 1,
            false => Cycle::NEVER,
        };
        self.arrivals.last().map_or(stepwise, |arrival| arrival.at.min(stepwise))
    }

    /// Keeps parked cores going until each has been round its loop. Takes and returns why the chip, which was to run to
    /// `end`, has stopped.
    pub(crate) fn follow_spins(&mut self, machine: &mut Machine, mut stop: Stop, end: Cycle) -> Stop {
        if stop == Stop::Stuck && self.follows_a_spin(machine) {
            machine.skip_to(end.min(machine.horizon() + 1));
            stop = Stop::Reached;
        }
        for core in Vec::from_iter(self.followed.iter().map(|it| it.core)) {
            if spin_period(machine, core).is_some() {
                machine.follow_spin(core);
            }
        }
        stop
    }

    /// Takes what has happened into the queue.
    pub(crate) fn collect(&mut self, machine: &Machine, log: &Log) {
        // The log also has the instructions that other tools have asked for.
        if self.wanted.logs_all || !self.wanted.logged.is_empty() {
            let actions = self.threads.actions(machine, log);
            self.threads.queue.extend(actions.into_iter().filter(|action| self.wanted.logs(action.thread())));
        }
        let now = machine.horizon();
        self.followed.retain(|it| now <= it.until || it.stalled_after == Some(retired(machine, it.core)));
        for it in log.instructions.iter().filter(|it| it.executed.begins_spin) {
            if self.wanted.logs(it.core) && self.threads.has(it.core) {
                self.follow(machine, it.core, 0);
            }
        }
        self.arrivals.extend(&log.arrivals);
        self.arrivals.sort_by_key(|arrival| std::cmp::Reverse((arrival.at, arrival.core)));
        // In instant mode a core goes on in its next turn, whatever its own clock says.
        while let Some(arrival) = self.arrivals.pop_if(|it| it.at <= now || machine.speed() == Speed::Instant) {
            let shown =
                arrival.pc.wrapping_add(self.threads.symbols.placement(machine, arrival.core, arrival.pc).shift);
            self.threads.queue.push_back(Action::Arrival(arrival, shown));
            // A core pauses before the first of up to four fused pushes, whichever of them has the breakpoint.
            if (1..4).any(|nth| self.wanted.breakpoints.contains(&shown.wrapping_add(4 * nth))) {
                self.followed.push(Followed { core: arrival.core, until: now, stalled_after: Some(arrival.retired) });
            }
        }
        self.update_logged();
    }

    /// Lets the resumed threads take from the queue until one has to stop.
    pub(crate) fn next_event(&mut self, machine: &Machine) -> Option<Event> {
        while let Some(action) = self.threads.queue.pop_front() {
            let thread = action.thread();
            let event = |cause| Event { thread, cause, message: None };
            let event = match action {
                _ if !self.resumption.includes(thread) => {
                    let held = &mut self.threads.held;
                    held.push_back(action);
                    held.drain(..held.len().saturating_sub(MOST_HELD));
                    None
                }
                // The thread has come here by a reset or an interrupt, or stood here when the breakpoint was set.
                Action::Instruction(_, [pc, _]) if self.stops_at(pc) => {
                    self.threads.queue.push_front(action);
                    self.reach(machine, thread, pc)
                }
                Action::Instruction(_, [_, next]) => (self.watch_event(machine, &action))
                    .or_else(|| self.resumption.stepped.contains(&thread).then(|| event(Cause::Trap)))
                    .or_else(|| self.reach(machine, thread, next)),
                Action::Access(..) => self.watch_event(machine, &action),
                Action::Arrival(_, pc) => self.reach(machine, thread, pc),
            };
            if event.is_some() {
                return event;
            }
        }
        None
    }

    fn caught_at(&self, pc: u32) -> Option<&str> {
        self.threads.symbols.entries(self.caught_kernel.as_ref()?).find(|entry| entry.0 == pc).map(|entry| entry.1)
    }

    fn stops_at(&self, pc: u32) -> bool {
        self.breakpoints.contains(&pc) || self.caught_at(pc).is_some()
    }

    /// The stop of a thread that has come to `pc`, if it has to make one.
    fn reach(&mut self, machine: &Machine, thread: CoreId, pc: u32) -> Option<Event> {
        let Some(path) = self.caught_at(pc) else {
            return self.breakpoints.contains(&pc).then_some(Event { thread, cause: Cause::Breakpoint, message: None });
        };
        let message = Some(format!("{} enters {}", thread_name(machine, thread), printable(path)));
        self.caught_kernel = None;
        Some(Event { thread, cause: Cause::Trap, message })
    }

    /// The watchpoint that an action meets, if any.
    pub(crate) fn watch_cause(&self, action: &Action) -> Option<Cause> {
        let (range, reads, writes) = match action {
            Action::Instruction(retired, _) => {
                let access = retired.executed.access?;
                (access.address..access.address.saturating_add(access.bytes), access.loads, access.stored.is_some())
            }
            Action::Access(_, hit) => (hit.range.clone(), !hit.write, hit.write),
            Action::Arrival(..) => return None,
        };
        self.watchpoints.iter().find_map(|&Watchpoint { shown, range: Range { start, end }, kind }| {
            let applies = reads && kind != WatchKind::Write || writes && kind != WatchKind::Read;
            (applies && start < range.end && range.start < end).then_some(Cause::Watchpoint(kind, shown))
        })
    }

    /// The stop for that, which names any other unit than the thread's core.
    pub(crate) fn watch_event(&self, machine: &Machine, action: &Action) -> Option<Event> {
        let (thread, cause) = (action.thread(), self.watch_cause(action)?);
        let hit = if let Action::Access(_, hit) = action { Some(hit) } else { None };
        Some(Event { thread, cause, message: hit.map(|hit| self.threads.describe_hit(machine, thread, hit)) })
    }
}
