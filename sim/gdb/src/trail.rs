//! What the threads have done lately. They go backwards by putting that back into their queue.

use crate::control::{Cause, Control, Event};
use crate::threads::{Action, Order};
use std::ops::Range;
use ttsim_machine::Machine;
use ttsim_traces::Cycle;

pub(crate) struct Trail {
    /// All that the threads have done from the cycle `start` on, in order.
    pub(crate) actions: Vec<Action>,
    pub(crate) start: Cycle,
    /// The accesses to these bytes are among them.
    pub(crate) watched: Vec<Range<u32>>,
    /// The last action that has been undone. Until the chip is taken back to it, only the threads' own registers and
    /// stores are as they were then.
    pub(crate) undone: Option<Order>,
    /// Whether GDB's user is about to look at the chip.
    pub(crate) is_shown: bool,
}

impl Control {
    /// Why a thread that goes backwards stops once this action is undone, if it does. The rounds of a parked loop are
    /// passed over, since the simulator has not run them all.
    pub(crate) fn cause_before(&self, action: &Action) -> Option<Cause> {
        match action {
            Action::Instruction(retired, _) if retired.executed.in_spin => None,
            Action::Instruction(retired, [pc, _]) => (self.watch_cause(action))
                .or(self.resumption.stepped.contains(&retired.core).then_some(Cause::Trap))
                .or(self.breakpoints.contains(pc).then_some(Cause::Breakpoint)),
            _ => self.watch_cause(action),
        }
    }
}

impl Trail {
    /// Whether it has every access that the watchpoints could meet.
    pub(crate) fn serves(&self, control: &Control) -> bool {
        control.watchpoints.iter().all(|watchpoint| self.watched.contains(&watchpoint.range))
    }

    /// Undoes the actions of the resumed threads until one has to stop.
    pub(crate) fn previous_event(&mut self, control: &mut Control, machine: &Machine) -> Option<Event> {
        let (mut passed, mut event) = (Vec::new(), None);
        while event.is_none()
            && let Some(action) = self.actions.pop()
        {
            let thread = action.thread();
            if !control.resumption.includes(thread) || control.resumption.locked && matches!(action, Action::Access(..))
            {
                passed.push(action);
                continue;
            }
            let plain = |cause| Event { thread, cause, message: None };
            event = control.cause_before(&action).map(|it| control.watch_event(machine, &action).unwrap_or(plain(it)));
            self.undone = Some(action.order());
            control.threads.queue.push_front(action);
        }
        self.actions.extend(passed.into_iter().rev());
        self.is_shown = false;
        event
    }
}
