//! The conversation with GDB, and whose turn it is.

use crate::control::{Cause, Control, Event};
use crate::history::History;
use crate::link::{Link, ShouldStop};
use crate::log::Log;
use crate::settings::{GdbSettings, Notice};
use crate::target::Inferior;
use crate::threads::Threads;
use crate::{Abort, say};
use gdbstub::common::Signal;
use gdbstub::conn::Connection;
use gdbstub::stub::state_machine::GdbStubStateMachine as Stub;
use gdbstub::stub::{DisconnectReason, GdbStub, MultiThreadStopReason as Reason};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use ttsim_base::CoreId;
use ttsim_chip::{Activity, Options, Speed, TileView};
use ttsim_debug::Sources;
use ttsim_job::Error;
use ttsim_machine::{Machine, Stop};
use ttsim_traces::Cycle;

/// How often a running chip looks for a Ctrl-C, and the most cycles that it runs without looking at the time.
const POLL_PERIOD: Duration = Duration::from_millis(10);
const FREE_CYCLES: u32 = 16_384;

const UNDER_A_HOST: &str = "a host program cannot run backwards. Record it with `ttsim exec --record FILE -- COMMAND`, \
                            and debug the recording with `ttsim debug FILE`";
const NOT_TIMED: &str =
    "only a run in timed mode can go backwards; run or record without --instant, --timed and --only";
const WITH_FILES: &str =
    "a run with --files cannot go backwards, because it would repeat its reads and writes of those files";

type Failure = Box<dyn std::error::Error>;

/// What the driver does next.
pub(crate) enum Next {
    /// Runs the chip, no further than this cycle.
    Run(Cycle),
    /// Returns to its caller.
    Return(Stop),
}

pub(crate) struct Server {
    /// Where to wait for GDB, until that has been done.
    port: Option<u16>,
    notices: Option<PathBuf>,
    pub(crate) should_stop: ShouldStop,
    /// While GDB is attached. Between calls it is in its running state, unless the threads have yet to be aligned.
    stub: Option<Stub<'static, Inferior, Link>>,
    pub(crate) inferior: Inferior,
    /// What GDB will be told next.
    pub(crate) event: Option<Event>,
    /// Why the chip has stopped, to be returned once GDB has seen all that came before.
    pub(crate) ended: Option<Stop>,
    pub(crate) knows_of_fault: bool,
    /// Whether the log has the events of GDB's writes.
    pub(crate) has_own_events: bool,
    polled_at: Instant,
    pub(crate) history: History,
    /// Why the run can never go backwards, if it cannot.
    refusal: Option<&'static str>,
}

impl Server {
    pub(crate) fn new(settings: GdbSettings, machine: &Machine, sources: Sources) -> Result<Self, Error> {
        let stand_in = Machine::new(machine.spec().clone(), Options::default()).map_err(Error::new)?;
        let control = Control::new(Threads::new(machine, &settings.cores, sources));
        Ok(Self {
            port: Some(settings.port),
            inferior: Inferior::new(stand_in, control, settings.notices.is_some()),
            notices: settings.notices,
            should_stop: Arc::new(|| false),
            stub: None,
            event: None,
            ended: None,
            knows_of_fault: false,
            has_own_events: false,
            polled_at: Instant::now(),
            history: History::default(),
            refusal: Some(UNDER_A_HOST),
        })
    }

    pub(crate) fn control(&mut self) -> &mut Control {
        &mut self.inferior.control
    }

    pub(crate) fn is_attached(&self) -> bool {
        self.stub.is_some()
    }

    /// See [`Debuggers::keep_history`](crate::Debuggers::keep_history).
    pub(crate) fn keep_history(&mut self, machine: &Machine, plans_speed: bool) {
        self.refusal = plans_speed.then_some(NOT_TIMED).or(machine.options().files.is_some().then_some(WITH_FILES));
    }

    /// Why the run cannot go backwards from here, if it cannot. In instant mode, what a run does depends on where it
    /// is stopped and on which cores are logged, so it cannot be repeated.
    pub(crate) fn refusal(&self, machine: &Machine) -> Option<&'static str> {
        self.refusal.or((machine.speed() == Speed::Instant).then_some(NOT_TIMED))
    }

    /// Whether the caller has to [travel](crate::Debuggers::travel) before the chip runs on.
    pub(crate) fn has_to_travel(&self, machine: &Machine) -> bool {
        self.is_attached()
            && self.refusal(machine).is_none()
            && (self.inferior.control.resumption.backwards || self.history.start().is_none())
    }

    /// Takes up a run of the chip. `ended` is what the driver's caller is to be told, if its call is over.
    pub(crate) fn ran(&mut self, machine: &Machine, log: &Log, ended: Option<Stop>) {
        self.control().collect(machine, log);
        self.ended = ended;
    }

    fn notify(&self, notice: Notice) {
        if let Some(Err(error)) = self.notices.as_ref().map(|path| notice.write(path)) {
            say(format_args!("warning: {error}"));
        }
    }

    /// Serves GDB for as long as it keeps the chip stopped.
    pub(crate) fn attend(&mut self, machine: &mut Machine, has_host: bool) -> Result<Next, Abort> {
        if let Some(port) = self.port {
            let Some(first) = self.inferior.control.threads.first_started(machine) else {
                // Only a host's write starts the first core of a chip, but a core can start those of another tile.
                return Ok(self.ended.take().map_or(Next::Run(machine.next_activity() + 1), Next::Return));
            };
            (self.port, self.inferior.selected, self.ended) = (None, first, self.ended.take().filter(is_final));
            self.connect(machine, port)?;
        }
        let symbols = &self.inferior.control.threads.symbols;
        if self.event.is_some() || symbols.has_news || self.polled_at.elapsed() >= POLL_PERIOD {
            self.talk(machine)?;
        }
        if self.refusal(machine).is_some() {
            self.history.clear();
        }
        if self.has_to_travel(machine) {
            return Ok(Next::Return(Stop::Reached));
        }
        if self.is_attached() {
            self.event = self.refuse(machine).or_else(|| self.inferior.next_event(machine));
            self.event = self.event.take().or_else(|| self.fault(machine));
            if self.event.is_some() || self.ended == Some(Stop::Stuck) && !has_host && self.stop_at_hang(machine) {
                return Ok(Next::Return(Stop::Reached));
            }
        }
        let limit = self.inferior.control.limit(machine).min(machine.next_activity() + FREE_CYCLES);
        Ok(self.ended.take().map_or(Next::Run(limit), Next::Return))
    }

    fn connect(&mut self, machine: &mut Machine, port: u16) -> Result<(), Abort> {
        let link = Link::accept(port, self.should_stop.clone(), |port| self.notify(Notice::Listening(port)));
        let link =
            link.map_err(|error| Error::new(error).within(format_args!("cannot listen for GDB on port {port}")))?;
        let Some(link) = link else { return Ok(()) };
        let threads = &mut self.inferior.control.threads;
        Vec::from_iter(threads.started(machine)).into_iter().for_each(|thread| threads.find_programs(machine, thread));
        // A user who has started GDB may have named an executable.
        threads.symbols.has_executable = self.notices.is_some() && threads.symbols.executable().is_some();
        self.stub = Some(GdbStub::new(link).run_state_machine(&mut self.inferior).map_err(Error::new)?);
        self.talk(machine)
    }

    /// The answer to a request to go backwards, in a run that cannot.
    fn refuse(&self, machine: &Machine) -> Option<Event> {
        let message = self.refusal(machine).filter(|_| self.inferior.control.resumption.backwards)?;
        Some(Event { thread: self.inferior.selected, cause: Cause::Beginning, message: Some(message.into()) })
    }

    fn fault(&mut self, machine: &Machine) -> Option<Event> {
        let (Some(Stop::Fault(fault)), control) = (&self.ended, &mut self.inferior.control) else { return None };
        if std::mem::replace(&mut self.knows_of_fault, true) {
            return None;
        }
        control.show_present();
        let culprit = fault.breach.site().map(|site| CoreId { tile: fault.tile, kind: site.core });
        let thread = culprit.filter(|&core| control.threads.has(core)).unwrap_or(self.inferior.selected);
        Some(Event { thread, cause: Cause::Fault, message: Some(control.threads.sources().fault(machine, fault)) })
    }

    /// Tells whether GDB is to stop. If it only continues from a hang, the run ends.
    pub(crate) fn stop_at_hang(&mut self, machine: &Machine) -> bool {
        // GDB first sees what has come before.
        if self.event.is_some() || self.has_to_travel(machine) {
            return true;
        }
        let control = &mut self.inferior.control;
        let stepped = control.resumption.stepped.first().copied();
        if self.stub.is_none() || std::mem::replace(&mut control.knows_of_hang, true) && stepped.is_none() {
            return false;
        }
        let sources = control.threads.sources();
        let waits_in_kernel = |thread: &CoreId| {
            let tile = machine.tile(thread.tile).filter(|tile| tile.activity(thread.kind) != Activity::Stopped);
            tile.and_then(|tile| sources.code(tile, tile.site(thread.kind))).is_some_and(|code| !code.is_system)
        };
        let mut resumed = control.threads.all.iter().copied().filter(|&thread| control.resumption.includes(thread));
        let thread = stepped.or_else(|| resumed.find(waits_in_kernel)).unwrap_or(self.inferior.selected);
        let positions = ttsim_debug::core_positions(sources, machine);
        let message = format!("hang: nothing can make progress; continue for the full report{positions}");
        self.event = Some(Event { thread, cause: Cause::Hang, message: Some(message) });
        true
    }

    /// Whether GDB, or a signal, has something to say to a search that has gone on for a while.
    pub(crate) fn is_interrupted(&mut self) -> bool {
        if self.polled_at.elapsed() < POLL_PERIOD {
            return false;
        }
        self.polled_at = Instant::now();
        let Some(Stub::Running(stub)) = &mut self.stub else { return false };
        (self.should_stop)() || !matches!(stub.borrow_conn().peek(false), Ok(None))
    }

    /// Reports the event, if there is one, and answers GDB until it has let the chip run and has no more to say, or
    /// until the threads have to be aligned.
    pub(crate) fn talk(&mut self, machine: &mut Machine) -> Result<(), Abort> {
        let Some(stub) = self.stub.take() else { return Ok(()) };
        std::mem::swap(machine, &mut self.inferior.machine);
        let outcome = self.converse(stub);
        std::mem::swap(machine, &mut self.inferior.machine);
        self.polled_at = Instant::now();
        if std::mem::take(&mut self.inferior.has_written) {
            self.history.clear();
            self.has_own_events = true;
        }
        match outcome {
            Ok(Stub::Disconnected(mut stub)) => {
                // If GDB has gone, it needs no answer.
                let _ = stub.borrow_conn().flush();
                if stub.get_reason() == DisconnectReason::Kill {
                    say(format_args!("killed by GDB"));
                    return Err(Abort::Killed);
                }
                self.notify(Notice::Done);
            }
            Ok(stub) => self.stub = Some(stub),
            Err(_) if (self.should_stop)() => {}
            Err(error) => say(format_args!("warning: the run continues without GDB: {error}")),
        }
        if self.stub.is_none() {
            (self.event, self.inferior.trail, self.history) = Default::default();
            self.control().release();
        }
        Ok(())
    }

    /// What to tell a GDB that waits. It first has to know all programs, and among them the one in which a thread stops.
    fn take_event(&mut self) -> Option<Event> {
        let Inferior { machine, control, .. } = &mut self.inferior;
        if let Some(event) = &self.event {
            control.threads.find_programs(machine, event.thread);
        }
        if !std::mem::take(&mut control.threads.symbols.has_news) {
            return self.event.take();
        }
        let thread = self.inferior.live_thread(&self.inferior.machine);
        Some(Event { thread, cause: Cause::Libraries, message: None })
    }

    fn converse(&mut self, mut stub: Stub<'static, Inferior, Link>) -> Result<Stub<'static, Inferior, Link>, Failure> {
        loop {
            stub = match stub {
                Stub::Running(mut stub) => match self.take_event() {
                    Some(event) => {
                        event.message.iter().try_for_each(|message| stub.borrow_conn().print(message))?;
                        let reason = self.inferior.stop(&event);
                        stub.report_stop(&mut self.inferior, reason)?
                    }
                    None => match stub.borrow_conn().read(false)? {
                        Some(byte) => stub.incoming_data(&mut self.inferior, byte)?,
                        None => return Ok(stub.into()),
                    },
                },
                stub @ Stub::Idle(_) if self.inferior.has_to_align() => return Ok(stub),
                Stub::Idle(mut stub) => {
                    // GDB may change what the chip does next.
                    self.ended.take_if(|stop| !is_final(stop));
                    let byte = stub.borrow_conn().read(true)?.unwrap_or_default();
                    // GDB asks that before it shows a stop to its user, and not for the many steps that make up a command.
                    if let Some(trail) = &mut self.inferior.trail {
                        trail.is_shown |= stub.borrow_conn().asks_for_threads();
                    }
                    stub.incoming_data(&mut self.inferior, byte)?
                }
                Stub::CtrlCInterrupt(stub) => {
                    let tid = self.inferior.interrupt();
                    stub.interrupt_handled(
                        &mut self.inferior,
                        Some(Reason::SignalWithThread { tid, signal: Signal::SIGINT }),
                    )?
                }
                stub @ Stub::Disconnected(_) => return Ok(stub),
            };
        }
    }

    pub(crate) fn finish(mut self, machine: &Machine, status: u8) {
        // A host may open the device and start no core at all, only to see what it is.
        let mut workers = machine.tiles().filter(|tile| tile.logical().is_some());
        let has_run = |tile: TileView| tile.cores().any(|core| tile.registers(core.kind).is_some());
        if self.port.is_some() && workers.any(has_run) {
            say(format_args!("warning: no core of the tiles chosen for GDB left reset, so there was nothing to debug"));
        }
        if let Some(Stub::Running(stub)) = self.stub.take() {
            self.notify(Notice::Done);
            // If GDB has gone, it need not know.
            let _ = stub.report_stop(&mut self.inferior, Reason::Exited(status));
        }
    }
}

pub(crate) fn is_final(stop: &Stop) -> bool {
    matches!(stop, Stop::Exited(_) | Stop::Fault(_))
}
