//! The recording of one opening of the device.

use crate::console;
use crate::output_files::{OutputFile, is_special};
use crate::shared_run::SharedRun;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use ttsim_chip::HostMemory;
use ttsim_debug::Sources;
use ttsim_job::{Ending, Error, HostAccesses, Recorder};
use ttsim_machine::Machine;

#[derive(Default)]
enum State {
    /// The file is made only when time first passes, so that a host which just looks at the device takes no name.
    Waiting(HostAccesses),
    Writing(Box<(Recorder, OutputFile)>),
    #[default]
    Off,
}

/// Any failure ends the recording, and puts an earlier file back.
pub(crate) struct Recording {
    /// What `--record` names.
    requested: PathBuf,
    run: Arc<SharedRun>,
    state: State,
}

fn cannot_record(path: &Path, error: std::io::Error) -> Error {
    Error::new(error).within(format_args!("cannot record to {}", path.display()))
}

impl Recording {
    /// With no path, it does nothing.
    pub(crate) fn new(requested: Option<&Path>, machine: &mut Machine, run: Arc<SharedRun>) -> Self {
        let state = requested.map_or(State::Off, |_| State::Waiting(HostAccesses::listen(machine)));
        Self { requested: requested.map(Path::to_owned).unwrap_or_default(), run, state }
    }

    pub(crate) fn is_on(&self) -> bool {
        !matches!(self.state, State::Off)
    }

    /// To be called after each of the host's calls.
    #[inline]
    pub(crate) fn follow(&mut self, machine: &mut Machine) -> Result<(), Error> {
        self.step(machine, Recorder::follow)
    }

    /// To be called before the host lets `cycles` pass.
    pub(crate) fn before_wait(&mut self, machine: &mut Machine, sources: &Sources, cycles: u32) -> Result<(), Error> {
        self.begin(machine)?;
        self.step(machine, |recorder, machine| recorder.before_wait(machine, sources, cycles))
    }

    /// Calls `run` with the memory that the chip is to use during a wait.
    pub(crate) fn with_memory<T>(
        &mut self,
        host: &mut dyn HostMemory,
        run: impl FnOnce(&mut dyn HostMemory) -> T,
    ) -> T {
        match &mut self.state {
            State::Writing(writing) => run(&mut writing.0.memory(host)),
            _ => run(host),
        }
    }

    /// See [`Recorder::after_wait`].
    pub(crate) fn after_wait(
        &mut self,
        machine: &mut Machine,
        sources: &Sources,
        cycles: u32,
        polls_memory: bool,
    ) -> Result<(), Error> {
        self.step(machine, |recorder, machine| recorder.after_wait(machine, sources, cycles, polls_memory))
    }

    /// Records what the host has told of its own work.
    pub(crate) fn annotate(&mut self, machine: &mut Machine, bytes: &[u8]) -> Result<(), Error> {
        if let State::Waiting(accesses) = &mut self.state {
            accesses.annotate(bytes);
        }
        self.step(machine, |recorder, machine| recorder.annotate(machine, bytes))
    }

    pub(crate) fn before_fork(&mut self) {
        if let State::Writing(writing) = &mut self.state {
            writing.0.before_fork();
        }
    }

    /// In the child of a fork, goes on in a file of its own.
    pub(crate) fn continue_in_child(&mut self, machine: &mut Machine) -> Result<(), Error> {
        let Some((mut recorder, _)) = self.take_writing() else { return Ok(()) };
        if is_special(&self.requested) {
            recorder.leave(machine);
            console::say("warning: this process was forked from one that records to a pipe, and is not recorded");
            return Ok(());
        }
        self.take_file(|path| recorder.continue_in(path).map(|()| recorder))
    }

    /// Ends it with no file, if no time has passed.
    pub(crate) fn discard(&mut self, machine: &mut Machine) {
        if let State::Waiting(accesses) = std::mem::take(&mut self.state) {
            accesses.leave(machine);
        }
    }

    pub(crate) fn finish(&mut self, machine: &mut Machine, ending: Ending) -> Result<(), Error> {
        self.begin(machine)?;
        self.end(machine, |recorder, machine| recorder.finish(machine, ending))
    }

    fn begin(&mut self, machine: &Machine) -> Result<(), Error> {
        match std::mem::take(&mut self.state) {
            State::Waiting(accesses) => return self.take_file(|path| Recorder::begin(path, machine, accesses)),
            other => self.state = other,
        }
        Ok(())
    }

    fn take_file(&mut self, begin: impl FnOnce(&Path) -> Result<Recorder, Error>) -> Result<(), Error> {
        let file = self.run.begin_stream(&self.requested, None).map_err(|it| cannot_record(&self.requested, it))?;
        let recorder = begin(file.path()).inspect_err(|_| _ = self.run.end_stream(file.clone(), false))?;
        self.state = State::Writing(Box::new((recorder, file)));
        Ok(())
    }

    fn take_writing(&mut self) -> Option<(Recorder, OutputFile)> {
        match std::mem::take(&mut self.state) {
            State::Writing(writing) => return Some(*writing),
            other => self.state = other,
        }
        None
    }

    #[inline]
    fn step(
        &mut self,
        machine: &mut Machine,
        step: impl FnOnce(&mut Recorder, &mut Machine) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let State::Writing(writing) = &mut self.state else { return Ok(()) };
        step(&mut writing.0, machine).or_else(|error| self.end(machine, |_, _| Err(error)))
    }

    fn end(
        &mut self,
        machine: &mut Machine,
        last_step: impl FnOnce(&mut Recorder, &mut Machine) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some((mut recorder, file)) = self.take_writing() else { return Ok(()) };
        let (written, path) = (last_step(&mut recorder, machine), file.path().to_owned());
        recorder.leave(machine);
        let listed = self.run.end_stream(file, written.is_ok());
        written.and(listed.map_err(|error| cannot_record(&path, error)))
    }
}
