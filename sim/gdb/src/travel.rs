//! Going backwards: finding the last cycle in which a thread had to stop, and running the chip to it again.
//!
//! The past is simulated on a second machine, which only the server listens to. The first waits, with the other tools
//! and its output, until the second has caught up with it. So nothing is printed, reported or counted twice.

use crate::control::{Cause, Event};
use crate::history::Bookmark;
use crate::listener::{Listener, Wanted};
use crate::server::{Server, is_final};
use crate::threads::{Action, Order, retired};
use crate::trace::Trace;
use crate::trail::Trail;
use crate::{Abort, Debuggers};
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;
use ttsim_job::Error;
use ttsim_machine::{Machine, Stop};
use ttsim_traces::Cycle;

/// The machine runs for this many times as long as a checkpoint takes before the next: in the present, and in the past.
const PRESENT_FACTOR: u32 = 16;
const PAST_FACTOR: u32 = 3;
/// A trail is as long as all threads take for about so many instructions, within these limits.
const TRAIL_INSTRUCTIONS: u64 = 1 << 15;
const TRAIL_CYCLES: Range<u64> = 256..8192;
/// Programs are found by what L1 holds, so a log is taken up after this many cycles at most.
const LOGGED_CYCLES: u32 = 256;
/// How far a core of the same chip can be beyond one that has paused at a breakpoint.
const LEAD_CYCLES: u32 = 512;

/// A run that does the same each time that it goes over the same cycles.
pub trait Repeatable {
    /// Its machine.
    fn machine(&mut self) -> &mut Machine;
    /// Runs it for a short while through the debuggers, and at most to `until`.
    fn advance(&mut self, debuggers: &mut Debuggers, until: Cycle) -> Result<Stop, Abort>;
    /// The rest of its state.
    fn bookmark(&self) -> Bookmark;
    /// Takes that state again.
    fn return_to(&mut self, bookmark: &Bookmark);
}

/// The furthest that the run has come, while GDB is in its past.
pub(crate) struct Present {
    machine: Machine,
    listener: Listener,
    bookmark: Bookmark,
    trace: Option<Trace>,
    /// The cycle in which the past catches up, unless it does so by ending.
    cycle: Cycle,
    /// How the run has ended, if it has: as the server is yet to say, or as the run has said.
    ended: Option<Stop>,
    stop: Option<Stop>,
}

impl Debuggers {
    /// Takes a checkpoint if one is due, and goes into the past if GDB asks for that. It returns in the present, with the
    /// run's end if that has been met. To be called before each [`Repeatable::advance`].
    pub fn travel(&mut self, run: &mut dyn Repeatable) -> Result<Option<Stop>, Abort> {
        let travelled = self.serve_past(run);
        let stop = self.present.take().and_then(|present| {
            (*run.machine(), self.listener, self.trace) = (present.machine, present.listener, present.trace);
            run.return_to(&present.bookmark);
            self.server.iter_mut().for_each(|server| {
                (server.ended, server.inferior.trail, server.inferior.is_in_past) =
                    (present.ended.clone(), None, false);
            });
            present.stop
        });
        travelled.map(|()| stop)
    }

    fn serve_past(&mut self, run: &mut dyn Repeatable) -> Result<(), Abort> {
        while let Some(server) = self.server.as_mut().filter(|server| server.is_attached() && !(server.should_stop)()) {
            if server.event.is_some() {
                server.talk(run.machine())?;
            } else if server.has_to_travel(run.machine()) || server.inferior.has_to_align() {
                let Some(mut server) = self.server.take() else { break };
                let travelled = Traveller { debuggers: self, server: &mut server, run }.serve();
                let server = self.server.insert(server);
                travelled.and_then(|()| server.talk(run.machine()))?;
            } else {
                let now = run.machine().horizon();
                // A checkpoint in the middle of a host's steps would hide them from a search.
                if std::mem::replace(&mut self.travelled_at, now) < now && server.refusal(run.machine()).is_none() {
                    take_checkpoint(server, &self.listener, run, PRESENT_FACTOR)?;
                }
                let Some(present) = self.present.as_ref().map(|it| it.cycle).filter(|&cycle| now < cycle) else {
                    break;
                };
                let stop = run.advance(self, present)?;
                run.machine().take_output();
                if stop != Stop::Reached {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Takes a checkpoint if the machine has run for `factor` times as long as that takes, and no core is ahead of the others.
fn take_checkpoint(
    server: &mut Server,
    listener: &Listener,
    run: &mut dyn Repeatable,
    factor: u32,
) -> Result<(), Error> {
    let is_due = server.history.is_due(factor) && listener.reach <= run.machine().horizon() && server.ended.is_none();
    if is_due || server.history.start().is_none() {
        run.machine().catch_up();
        let bookmark = run.bookmark();
        server.history.add(run.machine(), listener.reach, bookmark).map_err(Error::new)?;
    }
    Ok(())
}

/// The server, apart from the other debuggers, so that those run the chip without it.
struct Traveller<'a> {
    debuggers: &'a mut Debuggers,
    server: &'a mut Server,
    run: &'a mut dyn Repeatable,
}

/// What a search has come to.
enum Found {
    /// A thread may have to stop shortly before this cycle.
    Before(Cycle),
    /// No thread had to stop from this cycle on, and GDB has interrupted the rest.
    Interrupted(Cycle),
    Nothing,
}

impl Traveller<'_> {
    fn serve(&mut self) -> Result<(), Abort> {
        if self.server.history.start().is_none() {
            take_checkpoint(self.server, &self.debuggers.listener, self.run, 0)?;
        }
        if self.server.inferior.has_to_align() {
            self.align()?;
        } else if self.server.control().resumption.backwards {
            self.server.event = match self.server.inferior.step_past_watchpoint() {
                Some(event) => Some(event),
                None => self.go_back()?,
            };
        }
        Ok(())
    }

    fn now(&mut self) -> Cycle {
        self.run.machine().horizon()
    }

    fn trail_cycles(&mut self) -> u64 {
        let threads = self.server.inferior.control.threads.started(self.run.machine()).count().max(1) as u64;
        (TRAIL_INSTRUCTIONS / threads).clamp(TRAIL_CYCLES.start, TRAIL_CYCLES.end)
    }

    /// Takes the resumed threads back until one has to stop. `None` if GDB has interrupted that.
    fn go_back(&mut self) -> Result<Option<Event>, Abort> {
        let inferior = &self.server.inferior;
        if !inferior.trail.as_ref().is_some_and(|trail| trail.serves(&inferior.control)) {
            self.lay_trail_to_threads()?;
        }
        while let Some(trail) = &mut self.server.inferior.trail {
            let (event, start) =
                (trail.previous_event(&mut self.server.inferior.control, self.run.machine()), trail.start);
            if let Some(event) = event {
                // The queue cannot undo what another unit than a core has written.
                if matches!(trail.undone, Some((_, None))) {
                    self.align()?;
                }
                return Ok(Some(event));
            }
            match self.search(start)? {
                Found::Before(end) => self.lay_trail(end, end, |_| true)?,
                Found::Interrupted(end) => return self.lay_trail(end, end, |_| true).map(|()| None),
                Found::Nothing => break,
            }
        }
        self.lay_trail(Cycle::ZERO, Cycle::ZERO, |_| true)?;
        let (inferior, machine) = (&mut self.server.inferior, &*self.run.machine());
        let message =
            inferior.has_ever_written.then(|| "the history begins after GDB's last change to the chip".into());
        Ok(Some(Event { thread: inferior.live_thread(machine), cause: Cause::Beginning, message }))
    }

    /// Lays a trail that ends where GDB sees each thread.
    fn lay_trail_to_threads(&mut self) -> Result<(), Abort> {
        let (now, threads) = (self.now(), &self.server.inferior.control.threads);
        let progress = BTreeMap::from_iter(threads.all.iter().copied().zip(threads.progress(self.run.machine())));
        let queued = || threads.held.iter().chain(&threads.queue);
        let hits = Vec::from_iter(
            queued().filter_map(|it| if let Action::Access(_, hit) = it { Some(hit.clone()) } else { None }),
        );
        let earliest = queued().map(Action::at).fold(now, Cycle::min);
        // The past must not run into the fault again.
        let has_ended = self.server.ended.as_ref().is_some_and(is_final);
        let end = if has_ended { now } else { self.debuggers.listener.reach.clamp(now, now + LEAD_CYCLES) };
        self.leave_present()?;
        let faults_at = self.debuggers.present.as_ref().filter(|it| it.stop.is_some() || it.ended.is_some());
        let end = faults_at.map_or(end, |present| end.min(present.machine.horizon()));
        let selected = self.server.inferior.selected;
        self.lay_trail(earliest, end, |action| match action {
            Action::Instruction(it, _) => progress.get(&it.core).is_some_and(|&count| it.executed.serial < count),
            Action::Access(_, hit) => hit.at < now && !hits.contains(hit),
            Action::Arrival(..) => true,
        })?;
        // Other threads may be further on than the selected one, and a stop there would take that forwards.
        let inferior = &mut self.server.inferior;
        let (Some(trail), queue) = (&mut inferior.trail, &mut inferior.control.threads.queue) else { return Ok(()) };
        let next = queue.iter().find(|action| action.thread() == selected).map_or((now, None), Action::order);
        queue.extend(trail.actions.extract_if(.., |action| action.thread() != selected && action.order() > next));
        queue.make_contiguous().sort_by_key(Action::order);
        Ok(())
    }

    /// Takes the chip back to the last action that has been undone, and the other threads with it.
    fn align(&mut self) -> Result<(), Abort> {
        let Some(trail) = &mut self.server.inferior.trail else { return Ok(()) };
        let Some(order @ (at, _)): Option<Order> = trail.undone.take() else { return Ok(()) };
        let shares_cycle = trail.actions.iter().any(|action| action.at() == at && action.order() < order);
        self.lay_trail(at, at + u32::from(shares_cycle), |action| action.order() < order)
    }

    /// Puts the present aside, unless that has been done.
    fn leave_present(&mut self) -> Result<(), Abort> {
        if self.debuggers.present.is_some() {
            return Ok(());
        }
        // The past can hand over only in a cycle that all cores are at.
        let (ended, mut stop) = (self.server.ended.take().filter(is_final), None);
        let trace = self.debuggers.trace.as_ref();
        self.debuggers.listener.choose(self.run.machine(), None, trace);
        let even = self.debuggers.listener.reach.min(self.now() + Machine::MOST_LEAD);
        while ended.is_none() && stop.is_none() && self.now() < even {
            stop = Some(self.run.advance(self.debuggers, even)?).filter(|stop| *stop != Stop::Reached);
        }
        self.debuggers.listener.log(self.run.machine()).clear();
        // A hang is found again.
        let (stop, machine) = (stop.filter(is_final), self.run.machine());
        let past = Machine::new(machine.cluster().clone(), machine.options().clone()).map_err(Error::new)?;
        let cycle = if ended.is_none() && stop.is_none() { machine.horizon() } else { Cycle::NEVER };
        let machine = std::mem::replace(machine, past);
        let listener = std::mem::take(&mut self.debuggers.listener);
        self.debuggers.listener.reach = Cycle::NEVER;
        let (bookmark, trace) = (self.run.bookmark(), self.debuggers.trace.take());
        self.debuggers.present = Some(Present { machine, listener, bookmark, trace, cycle, ended, stop });
        self.server.inferior.is_in_past = true;
        Ok(())
    }

    /// Brings the chip to a cycle, from the last checkpoint or from where it is.
    fn seek(&mut self, cycle: Cycle) -> Result<(), Abort> {
        let (now, server) = (self.now(), &mut *self.server);
        let Some(checkpoint) = server.history.before(cycle + 1) else { return Ok(()) };
        if !(checkpoint.cycle < now && self.debuggers.listener.reach <= now && now < cycle && server.ended.is_none()) {
            checkpoint.restore(self.run.machine()).map_err(Error::new)?;
            self.run.return_to(&checkpoint.bookmark);
            (self.debuggers.listener.reach, server.history.effort) = (checkpoint.reach, Default::default());
        }
        (server.ended, server.knows_of_fault, server.inferior.control.knows_of_hang) = (None, false, false);
        server.inferior.control.show_present();
        self.run_to(cycle, &Wanted::default())?;
        self.debuggers.listener.log(self.run.machine()).clear();
        Ok(())
    }

    /// Runs the chip on to a cycle that it has been beyond. The events wait in the log.
    fn run_to(&mut self, cycle: Cycle, wanted: &Wanted) -> Result<(), Abort> {
        let threads = &self.server.inferior.control.threads;
        self.debuggers.listener.choose(
            self.run.machine(),
            Some((wanted, (&|core| threads.has(core), &threads.symbols))),
            None,
        );
        while self.now() < cycle {
            let (before, began) = (self.now(), Instant::now());
            let stop = self.run.advance(self.debuggers, cycle)?;
            self.run.machine().take_output();
            if stop != Stop::Reached {
                self.run.machine().skip_to(cycle);
                self.debuggers.listener.reach = if is_final(&stop) { Cycle::NEVER } else { cycle };
            } else if !wanted.logs_all && before < self.now() {
                self.server.history.effort += began.elapsed();
                take_checkpoint(self.server, &self.debuggers.listener, self.run, PAST_FACTOR)?;
            }
        }
        Ok(())
    }

    /// The threads' actions in the log, which is emptied.
    fn take_actions(&mut self) -> Vec<Action> {
        let mut log = std::mem::take(self.debuggers.listener.log(self.run.machine()));
        let actions = self.server.inferior.control.threads.actions(self.run.machine(), &log);
        log.clear();
        *self.debuggers.listener.log(self.run.machine()) = log;
        actions
    }

    fn watched(&self) -> Vec<Range<u32>> {
        self.server.inferior.control.watchpoints.iter().map(|watchpoint| watchpoint.range.clone()).collect()
    }

    /// Runs the chip to cycle `end`, and logs it from a while before `from`. The actions that are not `done` are queued.
    fn lay_trail(&mut self, from: Cycle, end: Cycle, done: impl Fn(&Action) -> bool) -> Result<(), Abort> {
        let start =
            Cycle(from.0.saturating_sub(self.trail_cycles())).max(self.server.history.start().unwrap_or_default());
        self.seek(start)?;
        let (wanted, mut actions) =
            (Wanted { logs_all: true, watched: self.watched(), ..Wanted::default() }, Vec::new());
        while self.now() < end {
            let cycle = end.min(self.now() + LOGGED_CYCLES);
            self.run_to(cycle, &wanted)?;
            actions.extend(self.take_actions());
        }
        let (actions, queued): (_, Vec<_>) = actions.into_iter().partition(done);
        self.server.inferior.control.threads.queue = queued.into();
        self.server.inferior.trail =
            Some(Trail { actions, start, watched: wanted.watched, undone: None, is_shown: false });
        Ok(())
    }

    /// Looks for the last stop before a cycle, from one checkpoint after another.
    fn search(&mut self, mut end: Cycle) -> Result<Found, Abort> {
        let (slice, l1_bytes, watched) = (self.trail_cycles(), self.run.machine().spec().l1_bytes, self.watched());
        let control = &self.server.inferior.control;
        let stepped = control.resumption.stepped.first().copied();
        let wanted = match stepped {
            Some(_) => Wanted::default(),
            None if control.breakpoints.is_empty() && watched.is_empty() => return Ok(Found::Nothing),
            // Only L1 tells of its accesses.
            None => Wanted {
                logs_all: watched.iter().any(|range| range.end > l1_bytes),
                breakpoints: control.breakpoints.clone(),
                watched,
                ..Wanted::default()
            },
        };
        while let Some(start) = self.server.history.before(end).map(|checkpoint| checkpoint.cycle) {
            self.seek(start)?;
            // The cores whose next instruction is a stop, with the count of those before it.
            let (mut awaited, mut found) = (Vec::new(), None);
            while self.now() < end {
                awaited.extend(
                    stepped.filter(|_| awaited.is_empty()).map(|core| (core, retired(self.run.machine(), core))),
                );
                let cycle = end.min(Cycle(self.now().0 + slice));
                self.run_to(cycle, &wanted)?;
                if stepped.is_some() {
                    self.run.machine().catch_up();
                }
                let arrivals = &self.debuggers.listener.log(self.run.machine()).arrivals;
                awaited.extend(arrivals.iter().map(|arrival| (arrival.core, arrival.retired)));
                let (count, actions) = (awaited.len(), self.take_actions());
                awaited.retain(|&(core, before)| retired(self.run.machine(), core) == before);
                let control = &self.server.inferior.control;
                if awaited.len() < count || actions.iter().any(|action| control.cause_before(action).is_some()) {
                    found = Some(cycle);
                }
                if self.server.is_interrupted() {
                    return Ok(Found::Interrupted(end));
                }
            }
            if let Some(cycle) = found {
                return Ok(Found::Before(cycle));
            }
            end = start;
        }
        Ok(Found::Nothing)
    }
}
