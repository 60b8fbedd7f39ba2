//! The chip under a host program, and what it reports.

use crate::dma::{DmaCallbacks, Forbidden};
use crate::failure::{Failure, say};
use crate::settings::Settings;
use crate::{interrupt, positions};
use std::io::Write;
use ttsim_chip::{Chip, HostMemory, HostPoll};
use ttsim_debug::{Checker, HangWatch, Sources};
use ttsim_gdb::{Abort, Debuggers};
use ttsim_job::{Ending, Recorder};
use ttsim_profile::Profiler;

pub(crate) struct Device {
    pub(crate) chip: Chip,
    pub(crate) debuggers: Debuggers,
    pub(crate) sources: Sources,
    /// The process that made it.
    pub(crate) process: u32,
    settings: Settings,
    hang_watch: Option<HangWatch>,
    checker: Option<Checker>,
    profiler: Profiler,
    recorder: Option<Recorder>,
    /// The host has been sent Ctrl-C, and has done nothing since but wait.
    interrupted: bool,
    noted: std::collections::BTreeSet<String>,
}

impl Device {
    /// The device that the `TTSIM_*` variables ask for.
    pub(crate) fn from_environment() -> Result<Self, Failure> {
        let settings = Settings::from_environment().map_err(Failure::Usage)?;
        let chip = Chip::new(settings.spec.clone(), settings.options.clone());
        let mut chip = chip.map_err(|error| Failure::Usage(format!("cannot allocate the chip: {error}")))?;
        let hang_watch = settings.hang_grace.map(HangWatch::new);
        let sources = Sources::of_host();
        let attach = || Checker::attach(&mut chip, &sources, &settings.suppress, settings.check_log.as_deref());
        let checker = settings.check.then(attach).transpose().map_err(Failure::usage)?;
        let debuggers = ttsim_gdb::Settings::parse(&settings.spec, std::env::var_os)
            .and_then(|settings| Debuggers::new(settings, &chip, &sources))
            .map_err(Abort::Failed)?;
        let profiler = Profiler::attach(&mut chip, &sources, &settings.outputs);
        let profiler = profiler.map_err(Failure::usage)?;
        let recorder = settings.record.as_deref().map(|path| Recorder::begin(path, &mut chip)).transpose()?;
        // A run that waits for GDB would not notice.
        if std::env::var_os(ttsim_gdb::Settings::GDB).is_none_or(|port| port.is_empty()) {
            interrupt::listen();
        }
        let process = std::process::id();
        Ok(Self {
            chip,
            debuggers,
            sources,
            process,
            settings,
            hang_watch,
            checker,
            profiler,
            recorder,
            interrupted: false,
            noted: Default::default(),
        })
    }

    /// Lets time pass, and passes on what the chip has to tell.
    pub(crate) fn clock(&mut self, cycles: u32, mut dma: DmaCallbacks) -> Result<(), Failure> {
        if self.hang_watch.as_mut().is_some_and(|watch| watch.is_hung(&self.sources, &self.chip))
            && !self.debuggers.stop_at_hang(&self.chip)
        {
            return Err(Failure::Hang);
        }
        let mut forbidden = Forbidden::default();
        self.record(|recorder, chip, sources| recorder.before_wait(chip, sources, cycles))?;
        let memory: &mut dyn HostMemory = if self.recorder.is_some() { &mut forbidden } else { &mut dma };
        let waited = self.debuggers.wait(&mut self.chip, cycles, memory)?;
        if let Some(recorder) = self.recorder.take_if(|_| forbidden.touched) {
            return Err(recorder.refuse().into());
        }
        for (tile, note) in self.chip.take_notes() {
            if self.noted.insert(note.what.to_string()) {
                say(format_args!("note: {}", self.sources.note(&self.chip, tile, &note)));
            }
        }
        // Stdout is the host's.
        let _ = std::io::stderr().write_all(&self.chip.take_output());
        while let Some(finding) = self.checker.as_mut().and_then(Checker::next_finding) {
            say(format_args!("{}", finding.map_err(Failure::usage)?));
        }
        waited.map_err(|fault| Failure::Fault(self.sources.fault(&self.chip, &fault)))?;
        match self.settings.max_cycles {
            Some(limit) if self.chip.now().0 >= limit => {
                let cores = self.core_positions();
                Err(Failure::CycleLimit(format!("the limit of {limit} cycles (TTSIM_MAX_CYCLES) is reached{cores}")))
            }
            _ => Ok(()),
        }
    }

    /// Lets a core act on a write to its debug interface.
    pub(crate) fn after_write(&mut self, dma: DmaCallbacks) -> Result<(), Failure> {
        // A host that polls also writes, to move a TLB window.
        self.interrupted &= self.chip.host_poll() != HostPoll::Nothing;
        if self.chip.is_owed_time() { self.clock(1, dma) } else { Ok(()) }
    }

    /// A child's events would be mixed with its parent's.
    pub(crate) fn leave_parents_recording(&mut self) {
        if self.recorder.take_if(|recorder| recorder.is_inherited()).is_some() {
            self.chip.observed().host = None;
            say(format_args!("warning: this process was forked from the one that is recorded, and is not recorded"));
        }
    }

    /// Records what the call has done, and acts on Ctrl-C.
    pub(crate) fn after_call(&mut self) -> Result<(), Failure> {
        self.record(|recorder, chip, _| recorder.follow(chip))?;
        self.heed_interrupt()
    }

    /// Takes a step of the recording, if there is one. A failure ends the recording.
    fn record(
        &mut self,
        step: impl FnOnce(&mut Recorder, &mut Chip, &Sources) -> Result<(), ttsim_job::Error>,
    ) -> Result<(), Failure> {
        let Some(recorder) = &mut self.recorder else { return Ok(()) };
        Ok(step(recorder, &mut self.chip, &self.sources).inspect_err(|_| self.recorder = None)?)
    }

    /// After Ctrl-C, says where the cores are, and fails unless the host can be left to end itself.
    pub(crate) fn heed_interrupt(&mut self) -> Result<(), Failure> {
        let Some(host_handles_it) = interrupt::take() else { return Ok(()) };
        let (now, cores) = (self.chip.now(), self.core_positions());
        let may_wait = ttsim_debug::runs_a_kernel(&self.sources, &self.chip);
        if !host_handles_it || std::mem::replace(&mut self.interrupted, may_wait) {
            say(format_args!("error: interrupted in cycle {now}{cores}"));
            return Err(Failure::Interrupted);
        }
        let remark = match (may_wait, cores.is_empty()) {
            (true, _) => "; Ctrl-C again ends a host that goes on waiting",
            (false, true) => ", with no kernel running",
            (false, false) => "",
        };
        say(format_args!("note: interrupted in cycle {now}{remark}{cores}"));
        Ok(())
    }

    fn core_positions(&self) -> String {
        ttsim_debug::core_positions(&self.sources, &self.chip)
            + &positions::of_unknown_programs(&self.sources, &self.chip)
    }

    /// Writes the reports that the settings ask for.
    pub(crate) fn finish(&mut self, ending: Ending) -> Result<(), Failure> {
        interrupt::stop_listening();
        self.leave_parents_recording();
        // TT-NN first opens and closes the device only to see what it is, which must not cost the user earlier files.
        if ending == Ending::Closed && self.chip.horizon().0 == 0 {
            self.debuggers.abandon_trace();
            if let Some(mut recorder) = self.recorder.take() {
                recorder.abandon();
            }
            return Ok(());
        }
        let _ = std::io::stderr().write_all(&self.chip.take_last_output());
        self.debuggers.end_trace();
        let recorded = self.recorder.take().map(|recorder| recorder.finish(&mut self.chip, ending));
        let remarks = self.profiler.finish(&mut self.chip).map_err(Failure::usage)?;
        remarks.iter().for_each(|remark| say(format_args!("{remark}")));
        Ok(recorded.unwrap_or(Ok(()))?)
    }
}
