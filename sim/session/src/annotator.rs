//! Takes a host program's annotations to its sessions, and measures the host's own time in each region.
//!
//! It belongs to the process, since a region may begin before the device is opened and outlast several openings.

use crate::host::HostSession;
use crate::session::End;
use std::time::{Duration, Instant};
use ttsim_debug::{Annotation, Call, HostEvent, HostTimes};

/// The annotations that wait for a session, beyond which regions are dropped as they end.
const MOST_BACKLOG: usize = 1 << 12;

/// The host's clocks, in seconds.
#[derive(Clone, Copy)]
struct Clocks {
    program: f64,
    simulator: f64,
    compiling: f64,
}

struct OpenRegion {
    key: u64,
    begin: Annotation,
    clocks: Clocks,
}

struct OpenCall {
    key: u64,
    clocks: Clocks,
    programs: Option<u64>,
}

/// The annotations of one process.
pub struct Annotator {
    /// Those that no session has taken.
    backlog: Vec<Annotation>,
    open: Vec<OpenRegion>,
    /// The latest call, while it is in progress.
    call: Option<OpenCall>,
    /// The programs that the present session's host has built, and the time of all calls that have built any.
    programs: Option<u64>,
    compile_seconds: f64,
    in_simulator: Duration,
    /// Whether the call in progress only lets time pass, and when the last call ended if that did too.
    is_waiting: bool,
    waited_until: Option<Instant>,
}

impl Annotator {
    /// One that has been told nothing.
    pub const INITIAL: Self = Self {
        backlog: Vec::new(),
        open: Vec::new(),
        call: None,
        programs: None,
        compile_seconds: 0.0,
        in_simulator: Duration::ZERO,
        is_waiting: false,
        waited_until: None,
    };

    /// Tells that the host's call in progress only lets time pass.
    #[inline]
    pub fn mark_wait(&mut self) {
        self.is_waiting = true;
    }

    /// Counts one of the host's calls, which ends now, as the simulator's time. So is the time between two waits in a
    /// row, in which the host only polls its own memory and yields.
    #[inline]
    pub fn add_call(&mut self, began: Instant) {
        let (now, is_wait) = (Instant::now(), std::mem::take(&mut self.is_waiting));
        self.in_simulator += now - self.waited_until.filter(|_| is_wait).unwrap_or(began);
        self.waited_until = is_wait.then_some(now);
    }

    fn clocks(&self, program: f64) -> Clocks {
        Clocks { program, simulator: self.in_simulator.as_secs_f64(), compiling: self.compile_seconds }
    }

    /// Takes the host's next annotation, and gives it to the session if that is ready for it.
    pub fn add(&mut self, bytes: &[u8], mut session: Option<&mut HostSession>) -> Result<(), End> {
        self.waited_until = None;
        // The ops that have been logged were enqueued before it.
        if let Some(session) = &mut session {
            session.read_op_log()?;
            self.programs = session.programs();
        }
        let annotation = Annotation::from_bytes(bytes).unwrap_or_else(|_| {
            let text = "some of the program's annotations cannot be read, and are ignored; check that the Python \
                        package ttsim has the same version as the simulator";
            HostEvent::Note { text: text.into() }.into()
        });
        let clocks = self.clocks(annotation.clock.unwrap_or_default());
        self.time_call(&annotation.event, clocks);
        self.enqueue(annotation, clocks);
        session.map_or(Ok(()), |session| self.deliver(session))
    }

    /// A call that builds a program spends nearly all its time in the kernel compiler, or in reading the compiler's cache.
    fn time_call(&mut self, event: &HostEvent, clocks: Clocks) {
        let programs = self.programs;
        match *event {
            HostEvent::Call(Call { key, .. }) => self.call = Some(OpenCall { key, clocks, programs }),
            HostEvent::Return { key, .. } => {
                let has_built = |call: &OpenCall| programs.unwrap_or(0) > call.programs.unwrap_or(0);
                if let Some(call) = self.call.take_if(|call| call.key == key).filter(has_built) {
                    self.compile_seconds += self.times_between(call.clocks, clocks).own_seconds;
                }
            }
            _ => {}
        }
    }

    fn enqueue(&mut self, mut annotation: Annotation, clocks: Clocks) {
        let is_full = self.backlog.len() >= MOST_BACKLOG;
        match annotation.event {
            HostEvent::Begin { key, .. } => self.open.push(OpenRegion { key, begin: annotation.clone(), clocks }),
            HostEvent::End { key, ref mut times } => {
                let Some(index) = self.open.iter().rposition(|region| region.key == key) else { return };
                let region = self.open.remove(index);
                *times = Some(self.times_between(region.clocks, clocks));
                if is_full && self.withdraw(|waiting| *waiting == region.begin) {
                    return;
                }
            }
            // A call that has not used the device has enqueued nothing.
            HostEvent::Return { key, .. }
                if self.withdraw(|waiting| matches!(&waiting.event, HostEvent::Call(call) if call.key == key)) =>
            {
                return;
            }
            HostEvent::Note { .. } if self.backlog.iter().any(|waiting| waiting.event == annotation.event) => return,
            _ => {}
        }
        self.backlog.push(annotation);
    }

    fn times_between(&self, first: Clocks, last: Clocks) -> HostTimes {
        let (simulator, compiling) = (last.simulator - first.simulator, last.compiling - first.compiling);
        let own_seconds = (last.program - first.program - simulator - compiling).max(0.0);
        HostTimes { own_seconds, compile_seconds: (self.programs.is_some() || compiling > 0.0).then_some(compiling) }
    }

    fn withdraw(&mut self, is_it: impl Fn(&Annotation) -> bool) -> bool {
        self.backlog.iter().rposition(is_it).map(|index| self.backlog.remove(index)).is_some()
    }

    /// To be called when a session opens. The regions that an earlier one has seen begin go on in it.
    pub fn reopen(&mut self) {
        let seen = self.open.iter().map(|region| &region.begin).filter(|begin| !self.backlog.contains(begin));
        let mut all = Vec::from_iter(seen.cloned());
        all.append(&mut self.backlog);
        // The ops since then are no part of this session.
        all.iter_mut().for_each(|annotation| annotation.next_op = None);
        self.backlog = all;
        self.open.iter_mut().for_each(|region| region.begin.next_op = None);
    }

    /// Gives the session what has waited for it. One in which no time has passed may yet be discarded, and gets nothing.
    #[inline]
    pub fn deliver(&mut self, session: &mut HostSession) -> Result<(), End> {
        if self.backlog.is_empty() || !session.has_run() {
            return Ok(());
        }
        self.backlog.drain(..).try_for_each(|annotation| session.annotate(annotation))
    }
}
