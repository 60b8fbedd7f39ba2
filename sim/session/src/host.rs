//! A session whose machine a host program drives, by accesses and waits.

use crate::bad_accesses::BadAccesses;
use crate::config::HostConfig;
use crate::console;
use crate::host_threads::{HostThreads, Wait};
use crate::recording::Recording;
use crate::session::{End, Session, interruption};
use crate::shared_run::SharedRun;
use crate::signals::Signal;
use crate::status::Status;
use std::sync::Arc;
use std::time::Duration;
use ttsim_base::{Breach, ChipId, Fault};
use ttsim_chip::{Cluster, HostMemory, Speed};
use ttsim_debug::{Annotation, HangWatch, HostEvent, OpLog, PrintServer, Sources};
use ttsim_gdb::Abort;
use ttsim_job::{Ending, Error};
use ttsim_machine::{HostPoll, HostPort, Machine, Stop};
use ttsim_traces::{Cycle, TranslatedCoord};

const HANG_GRACE: Duration = Duration::from_secs(2);

/// One opening of the device by a host program.
///
/// A method that returns an [`End`] wants [`Self::finish`] called with it. While `DPRINT`'s lines are on their way, the
/// end is held back: the machine stands still and calls succeed, so that the host's print server can run.
pub struct HostSession {
    machine: Machine,
    port: HostPort,
    /// For threads that poll the host's memory, so that their writes do not disturb another thread's polling of the chip.
    pollers_port: HostPort,
    threads: HostThreads,
    /// The cycle in which time was last held back.
    held_at: Cycle,
    session: Session,
    hang_watch: Option<HangWatch>,
    print_server: Option<PrintServer>,
    held_end: Option<End>,
    recording: Recording,
    /// The host has been sent a signal that it handles, and has done nothing since but wait.
    is_interrupted: bool,
    /// `--timed` or `--only` chooses the speed, and outranks the host.
    is_speed_planned: bool,
    op_log: Option<OpLog>,
    /// The host has written to the chip since `op_log` was read, as it does to enqueue an op.
    has_written: bool,
    bad_accesses: BadAccesses,
}

impl HostSession {
    /// Makes the machine, and attaches the tools.
    pub fn open(config: &HostConfig, cluster: Cluster, run: Arc<SharedRun>) -> Result<Self, Error> {
        config.check(&cluster)?;
        let machine = Machine::new(cluster, config.session.chip_options()?);
        let mut machine = machine.map_err(|error| Error::new(error).within("cannot allocate the chip"))?;
        let mut session = Session::start(&config.session, &mut machine, &Sources::of_host(), run)?;
        session.has_host = true;
        if !session.debuggers.traces() {
            machine.leave_idle_tiles_behind();
        }
        let mut recording = Recording::new(config.record.as_deref(), &mut machine, session.run.clone());
        // The indices of `--timed` count the launches of earlier openings, which a replay knows nothing of.
        if config.session.plans_speed() && (config.session.timed.is_empty() || session.run.advance().launches == 0) {
            let event =
                HostEvent::Only { patterns: config.session.only.clone(), launches: config.session.timed.clone() };
            recording.annotate(&mut machine, &Annotation::from(event).to_bytes())?;
        }
        let grace = Some(config.hang_grace.unwrap_or(HANG_GRACE)).filter(|grace| !grace.is_zero());
        Ok(Self {
            machine,
            port: HostPort::default(),
            pollers_port: HostPort::default(),
            threads: HostThreads::default(),
            held_at: Cycle::ZERO,
            session,
            hang_watch: grace.map(HangWatch::new),
            print_server: PrintServer::of_this_process(),
            held_end: None,
            recording,
            is_interrupted: false,
            is_speed_planned: config.session.plans_speed(),
            op_log: OpLog::of_this_process(),
            has_written: false,
            bad_accesses: BadAccesses::default(),
        })
    }

    /// The errors that `--check` has found. The host runs on after them.
    pub fn errors(&self) -> u64 {
        self.session.errors()
    }

    /// See [`Debuggers::stop_waiting_when`](ttsim_gdb::Debuggers::stop_waiting_when).
    pub fn stop_waiting_when(&mut self, should_stop: fn() -> bool) {
        self.session.debuggers.stop_waiting_when(should_stop);
    }

    /// Sets the speed of what the host does next, unless `--timed` or `--only` chooses that.
    pub fn set_speed(&mut self, speed: Speed) {
        if !self.is_speed_planned {
            self.machine.set_speed(speed);
        }
    }

    /// Whether any time has passed.
    pub(crate) fn has_run(&self) -> bool {
        self.machine.horizon().0 > 0
    }

    /// Takes what the host tells of its own work. No time passes.
    pub(crate) fn annotate(&mut self, annotation: Annotation) -> Result<(), End> {
        if self.recording.is_on() {
            self.recording.annotate(&mut self.machine, &annotation.to_bytes())?;
        }
        self.session.sources.annotations().add(annotation);
        Ok(self.session.follow_annotations(&mut self.machine)?)
    }

    /// Takes the ops that TT-Metalium has logged. It logs each before the writes that enqueue it.
    pub(crate) fn read_op_log(&mut self) -> Result<(), End> {
        self.has_written = false;
        self.op_log.as_mut().map(OpLog::take).into_iter().flatten().try_for_each(|op| self.annotate(op))
    }

    /// See [`OpLog::programs`].
    pub(crate) fn programs(&self) -> Option<u64> {
        self.op_log.as_ref()?.programs()
    }

    /// A word of a PCI function's configuration space.
    pub fn config_read(&self, bus_device_function: u32, offset: u32) -> u32 {
        HostPort::config_word(&self.machine, bus_device_function, offset)
    }

    /// Writes such a word.
    pub fn config_write(&mut self, bus_device_function: u32, offset: u32, value: u32) {
        HostPort::set_config_word(&mut self.machine, bus_device_function, offset, value);
    }

    /// Reads from one of the BARs.
    pub fn bar_read(&mut self, address: u64, into: &mut [u8]) -> Result<(), End> {
        self.threads.read();
        let located = HostPort::locate(&self.machine, address);
        let read = located.and_then(|(chip, address)| self.port.read(&mut self.machine, chip, address, into));
        let read = read.or_else(|breach| self.bad_accesses.excuse(breach).map(|()| into.fill(0xFF)));
        if let (Ok(()), Some(server)) = (&read, &mut self.print_server) {
            server.filter_read(&self.session.sources, &self.machine, (self.port.poll(), address), into);
        }
        self.after_call(read.map_err(End::from))
    }

    /// Writes to one of the BARs.
    pub fn bar_write(&mut self, address: u64, data: &[u8], memory: &mut dyn HostMemory) -> Result<(), End> {
        let port = if self.threads.write() { &mut self.pollers_port } else { &mut self.port };
        let written = HostPort::locate(&self.machine, address).and_then(|(chip, address)| {
            port.write(&mut self.machine, chip, address, data)?;
            port.serve_dma(&mut self.machine, chip, memory)?;
            port.serve_remote(&mut self.machine, memory)
        });
        self.after_write(written, memory)
    }

    /// Reads from the first chip's tile at translated coordinates.
    pub fn read(&mut self, tile: TranslatedCoord, address: u64, into: &mut [u8]) -> Result<(), End> {
        self.threads.read();
        let read =
            self.machine.chip(ChipId::FIRST).resolve(tile).and_then(|tile| self.machine.read(tile, address, into));
        let read = read.or_else(|breach| self.bad_accesses.excuse(breach).map(|()| into.fill(0xFF)));
        self.after_call(read.map_err(End::from))
    }

    /// Writes to the first chip's tile at translated coordinates.
    pub fn write(
        &mut self,
        tile: TranslatedCoord,
        address: u64,
        data: &[u8],
        memory: &mut dyn HostMemory,
    ) -> Result<(), End> {
        self.threads.write();
        let written = self.port.write_tile(&mut self.machine, (ChipId::FIRST, tile), address, data);
        let written = written.and_then(|()| self.port.serve_remote(&mut self.machine, memory));
        self.after_write(written, memory)
    }

    /// Lets at least `cycles` pass, and passes on what the machine has to tell.
    ///
    /// In a host with several threads, a request for one cycle that follows no read is a poll of the host's own memory.
    /// Time then passes only once the other threads wait too.
    pub fn clock(&mut self, cycles: u32, memory: &mut dyn HostMemory) -> Result<(), End> {
        let kind = self.threads.wait(cycles);
        self.clock_as(kind, cycles, memory)
    }

    /// Lets time pass with no request of the host's, until a chip writes to the host's memory or for some thousand
    /// cycles. Tells whether anything is left to do; a machine at rest is given no time.
    pub fn run_unasked(&mut self, memory: &mut dyn HostMemory) -> Result<bool, End> {
        let has_work = |session: &Self| session.held_end.is_none() && session.machine.next_activity() != Cycle::NEVER;
        let ran = if has_work(self) { self.pass_time(Wait::ForMemory, 1, memory) } else { Ok(()) };
        self.after_call(ran).map(|()| has_work(self))
    }

    /// Tells that the host is polling its own memory, which counts towards a hang. No time passes.
    pub fn note_memory_poll(&mut self) -> Result<(), End> {
        let watched = if self.held_end.is_some() { Ok(()) } else { self.watch_for_hang(HostPoll::OwnMemory) };
        self.after_call(watched)
    }

    /// Whether any core is in a user's kernel.
    pub fn runs_a_kernel(&self) -> bool {
        ttsim_debug::runs_a_kernel(&self.session.sources, &self.machine)
    }

    /// See [`ttsim_debug::runs_only_system_code`].
    pub fn runs_only_system_code(&self) -> bool {
        ttsim_debug::runs_only_system_code(&self.session.sources, &self.machine)
    }

    /// See [`HostPort::start_link_firmware`].
    pub fn start_link_firmware(&mut self) -> Result<(), End> {
        let started = HostPort::start_link_firmware(&mut self.machine);
        self.after_call(started.map_err(End::from))
    }

    fn clock_as(&mut self, kind: Wait, cycles: u32, memory: &mut dyn HostMemory) -> Result<(), End> {
        let waited = if self.held_end.is_some() { Ok(()) } else { self.wait(kind, cycles, memory) };
        self.after_call(waited)
    }

    fn wait(&mut self, kind: Wait, cycles: u32, memory: &mut dyn HostMemory) -> Result<(), End> {
        // A chip that is given no time has not hung.
        if kind == Wait::Held && std::mem::replace(&mut self.held_at, self.machine.horizon()) == self.held_at {
            return Ok(());
        }
        self.watch_for_hang(if kind == Wait::Plain { self.port.poll() } else { HostPoll::OwnMemory })?;
        if kind == Wait::Held { Ok(()) } else { self.pass_time(kind, cycles, memory) }
    }

    fn watch_for_hang(&mut self, poll: HostPoll) -> Result<(), End> {
        let is_hung = |watch: &mut HangWatch| watch.is_hung(&self.session.sources, &mut self.machine, poll);
        if self.hang_watch.as_mut().is_some_and(is_hung) && !self.session.debuggers.stop_at_hang(&self.machine) {
            return Err(End::Hang);
        }
        Ok(())
    }

    fn pass_time(&mut self, kind: Wait, cycles: u32, memory: &mut dyn HostMemory) -> Result<(), End> {
        if self.has_written {
            self.read_op_log()?;
        }
        self.session.before_run()?;
        self.session.findings.follow_tests(&mut self.machine);
        self.recording.before_wait(&mut self.machine, &self.session.sources, cycles)?;
        let writes = HostPort::memory_writes(&self.machine);
        let waited = self.run_for(kind, cycles, memory)?;
        if HostPort::memory_writes(&self.machine) != writes {
            self.threads.memory_changed();
        }
        self.recording.after_wait(&mut self.machine, &self.session.sources, cycles, kind == Wait::ForMemory)?;
        self.session.report(&mut self.machine, || {})?;
        // Stdout is the host's.
        console::write(&self.machine.take_output());
        waited.map_err(End::Fault)?;
        if self.machine.now() >= self.session.limit() { Err(End::CycleLimit) } else { Ok(()) }
    }

    /// [`HostPort::wait`], through the debuggers. One wait can take seconds, so progress is told after each of its slices.
    fn run_for(&mut self, kind: Wait, cycles: u32, memory: &mut dyn HostMemory) -> Result<Result<(), Fault>, Abort> {
        let (Session { debuggers, run, .. }, mut abort) = (&mut self.session, None);
        let mut told = self.machine.horizon();
        let mut tell = |machine: &Machine| {
            let passed = machine.horizon().since(std::mem::replace(&mut told, machine.horizon()));
            run.add_cycles(passed, machine.has_nominal_clock());
        };
        let run_slice = |machine: &mut Machine, until| {
            let stop = self.recording.with_memory(memory, |memory| debuggers.run_with_host(machine, until, memory));
            tell(machine);
            stop.unwrap_or_else(|cause| {
                abort = Some(cause);
                Stop::Stuck
            })
        };
        let waited = match kind {
            Wait::Plain => self.port.wait(&mut self.machine, cycles, run_slice),
            _ => self.pollers_port.wait_for_memory(&mut self.machine, run_slice),
        };
        tell(&self.machine);
        abort.map_or(Ok(waited), Err)
    }

    fn after_write(&mut self, written: Result<(), Breach>, memory: &mut dyn HostMemory) -> Result<(), End> {
        self.has_written = true;
        // A host that polls also writes, to move a TLB window.
        self.is_interrupted &= self.port.poll() != HostPoll::Nothing;
        if self.pollers_port.owes_time() {
            self.port = std::mem::take(&mut self.pollers_port);
        }
        match written.or_else(|breach| self.bad_accesses.excuse(breach)) {
            Ok(()) if self.port.owes_time() => self.clock_as(Wait::Plain, 1, memory),
            written => self.after_call(written.map_err(End::from)),
        }
    }

    /// Records what a call has done, and decides whether the session ends now.
    fn after_call(&mut self, outcome: Result<(), End>) -> Result<(), End> {
        match outcome.and_then(|()| Ok(self.recording.follow(&mut self.machine)?)) {
            Ok(()) => self.poll(),
            // The caller's data would be wrong, so its call must not return.
            Err(end @ End::BadAccess(_)) => Err(self.held_end.take().unwrap_or(end)),
            Err(end) => self.stop(end),
        }
    }

    fn stop(&mut self, end: End) -> Result<(), End> {
        let Some(server) = &mut self.print_server else { return Err(end) };
        server.stop(&self.session.sources, &self.machine);
        // What the host does from now on is no part of the run.
        if let Err(error) = self.finish_recording(&end) {
            console::error(error);
        }
        self.held_end.get_or_insert(end);
        self.poll()
    }

    /// Returns an end that was held back, once the wait is over. To be called now and then if the host makes no calls.
    #[inline]
    pub fn poll(&mut self) -> Result<(), End> {
        let is_due = |_: &mut End| self.print_server.as_mut().is_none_or(|server| !server.is_behind(&self.machine));
        self.held_end.take_if(is_due).map_or(Ok(()), Err)
    }

    /// Answers a signal. One that asks to stop ends the session, unless the host can be left to end itself.
    pub fn signal(&mut self, signal: Signal, host_handles_it: bool) -> Result<(), End> {
        if signal == Signal::Progress {
            self.session.show_positions(&self.machine);
            return Ok(());
        }
        if self.held_end.is_some() {
            return self.held_end.take_if(|_| signal == Signal::Interrupt).map_or(Ok(()), Err);
        }
        let may_wait = self.runs_a_kernel();
        if !host_handles_it || std::mem::replace(&mut self.is_interrupted, may_wait) {
            return self.stop(End::Signal(signal));
        }
        let cores = self.session.core_positions(&self.machine);
        let remark = match (may_wait, cores.is_empty(), signal) {
            (true, _, Signal::Interrupt) => "; if the host program keeps waiting, press Ctrl-C again to end it",
            (true, ..) => "; if the host program keeps waiting, send the signal again to end it",
            (false, true, _) => ", with no kernel running",
            (false, false, _) => "",
        };
        console::say(format_args!("note: {}{remark}{cores}", interruption(&self.machine, signal)));
        Ok(())
    }

    /// To be called before the process forks.
    pub fn before_fork(&mut self) {
        self.recording.before_fork();
    }

    /// To be called in the child of a fork before it first uses the device, which then counts as a new opening.
    pub fn continue_in_child(&mut self) -> Result<(), End> {
        self.threads = HostThreads::default();
        self.session.restart(&mut self.machine);
        Ok(self.recording.continue_in_child(&mut self.machine)?)
    }

    fn finish_recording(&mut self, end: &End) -> Result<(), Error> {
        let ending = match end {
            End::Exited(_) => Ending::Closed,
            End::Hang => Ending::Hung,
            _ => Ending::Stopped,
        };
        self.recording.finish(&mut self.machine, ending)
    }

    /// Returns an end that was held back, with no more wait. To be called when the host closes the device, or ends.
    pub fn flush(&mut self) -> Result<(), End> {
        self.held_end.take().map_or(Ok(()), Err)
    }

    /// Reports the end, writes the outputs, and returns the status that the process should end with. The machine can
    /// still be used, as a host's destructors may do.
    pub fn finish(&mut self, mut end: End) -> Status {
        let is_closed = matches!(end, End::Exited(_));
        self.machine.catch_up();
        // TT-NN first opens and closes the device only to see what it is, which must not cost the user earlier files.
        if is_closed && self.machine.horizon().0 == 0 {
            self.recording.discard(&mut self.machine);
            self.session.discard();
            return Status::SUCCESS;
        }
        match self.finish_recording(&end) {
            Err(error) if is_closed => end = End::Failed(error),
            Err(error) => console::error(error),
            Ok(()) => {}
        }
        console::write(&self.machine.take_last_output());
        let notes = self.session.sources.annotations().unknowns().notes(self.op_log.is_some());
        // Only errors and warnings go to a file, which might fail.
        let _ = self.session.show_findings(notes);
        self.session.finish(&mut self.machine, end)
    }
}
