//! The chip under a host program, and what it reports.

use crate::interrupt;
use crate::settings::Settings;
use std::ffi::c_void;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use ttsim_base::Breach;
use ttsim_chip::{Chip, HostMemory, HostPoll};
use ttsim_debug::{Checker, HangWatch, Sources};
use ttsim_gdb::{Abort, Debuggers};
use ttsim_job::{Ending, Recorder};
use ttsim_profile::Profiler;

/// Why the process has to end.
pub(crate) enum Failure {
    /// A bad setting, or a misuse of the interface.
    Usage(String),
    /// An access of the host's broke a rule.
    Access(Breach),
    /// The report of a fault.
    Fault(String),
    /// A launch cannot end.
    Hang,
    /// `TTSIM_MAX_CYCLES` has been reached; the report.
    CycleLimit(String),
    /// Ctrl-C, which has been reported.
    Interrupted,
    /// GDB has killed the run.
    Killed,
    /// A bug in the simulator.
    Panic,
}

impl From<Breach> for Failure {
    fn from(breach: Breach) -> Self {
        Self::Access(breach)
    }
}

impl From<ttsim_job::Error> for Failure {
    fn from(error: ttsim_job::Error) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<Abort> for Failure {
    fn from(abort: Abort) -> Self {
        match abort {
            Abort::Killed => Self::Killed,
            Abort::Failed(error) => error.into(),
        }
    }
}

/// Writes a line to stderr. If that is closed, there is nobody left to tell.
pub(crate) fn say(line: std::fmt::Arguments) {
    let _ = writeln!(std::io::stderr(), "ttsim: {line}");
}

impl Failure {
    pub(crate) fn report(&self) {
        match self {
            Self::Usage(what) | Self::Fault(what) | Self::CycleLimit(what) => say(format_args!("error: {what}")),
            Self::Access(breach) => say(format_args!("error: in an access by the host: {breach}")),
            Self::Hang | Self::Interrupted | Self::Killed => {}
            Self::Panic => say(format_args!("error: the simulator has a bug; please report the lines above")),
        }
    }

    /// Reports the failure, finishes the device's reports, and ends the process.
    pub(crate) fn end_process(self, mut device: Option<&mut Device>) -> ! {
        self.report();
        let ending = if matches!(self, Self::Hang) { Ending::Hung } else { Ending::Stopped };
        let intact = device.as_deref_mut().filter(|_| !matches!(self, Self::Panic));
        if let Some(Err(failure)) = intact.map(|device| device.finish(ending)) {
            failure.report();
        }
        let status = match self {
            Self::Usage(_) => 2,
            Self::CycleLimit(_) => 124,
            Self::Interrupted => 130,
            Self::Killed => Abort::KILLED_STATUS,
            _ => 125,
        };
        if let Some(device) = &mut device {
            device.debuggers.finish(status);
        }
        // This runs the chip on, so it comes after the other reports.
        if let (Self::Hang, Some(Device { sources, chip, .. })) = (&self, device) {
            match catch_unwind(AssertUnwindSafe(|| ttsim_debug::explain_hang(sources, chip))) {
                Ok(report) => say(format_args!("error: {report}")),
                Err(_) => Self::Panic.report(),
            }
        }
        // SAFETY: neither call has preconditions. The host's exit handlers must not run: they would call the library.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(status.into())
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct DmaCallbacks {
    pub(crate) read: Option<unsafe extern "C" fn(u64, *mut c_void, u32)>,
    pub(crate) write: Option<unsafe extern "C" fn(u64, *const c_void, u32)>,
}

fn no_callbacks() -> Breach {
    Breach::rule("an access to host memory, but the host has not called libttsim_set_pci_dma_mem_callbacks")
}

impl HostMemory for DmaCallbacks {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        // SAFETY: the host promised that its callback writes just these bytes.
        self.read
            .map(|read| unsafe { read(address, into.as_mut_ptr().cast(), into.len() as u32) })
            .ok_or_else(no_callbacks)
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Breach> {
        // SAFETY: the host promised that its callback reads just these bytes.
        self.write
            .map(|write| unsafe { write(address, data.as_ptr().cast(), data.len() as u32) })
            .ok_or_else(no_callbacks)
    }
}

/// The host's memory while a recording is made, which could not hold it.
#[derive(Default)]
struct Forbidden {
    touched: bool,
}

impl HostMemory for Forbidden {
    fn read(&mut self, _: u64, _: &mut [u8]) -> Result<(), Breach> {
        self.touched = true;
        Err(Breach::rule("an access to host memory during a recording"))
    }

    fn write(&mut self, address: u64, _: &[u8]) -> Result<(), Breach> {
        self.read(address, &mut [])
    }
}

pub(crate) struct Device {
    pub(crate) chip: Chip,
    pub(crate) debuggers: Debuggers,
    settings: Settings,
    sources: Sources,
    hang_watch: Option<HangWatch>,
    checker: Option<Checker>,
    profiler: Profiler,
    recorder: Option<Recorder>,
    /// The host has been sent Ctrl-C, and has done nothing since but wait.
    interrupted: bool,
}

impl Device {
    pub(crate) fn from_environment() -> Result<Self, Failure> {
        let settings = Settings::from_environment().map_err(Failure::Usage)?;
        let chip = Chip::new(settings.spec.clone(), settings.options.clone());
        let mut chip = chip.map_err(|error| Failure::Usage(format!("cannot allocate the chip: {error}")))?;
        let hang_watch = settings.hang_grace.map(HangWatch::new);
        let sources = Sources::of_host();
        let attach = || Checker::attach(&mut chip, &sources, &settings.suppress, settings.check_log.as_deref());
        let checker = settings.check.then(attach).transpose().map_err(|error| Failure::Usage(error.to_string()))?;
        let debuggers = ttsim_gdb::Settings::parse(&settings.spec, std::env::var_os)
            .and_then(|settings| Debuggers::new(settings, &chip, &sources))
            .map_err(Abort::Failed)?;
        let profiler = Profiler::attach(&mut chip, &sources, &settings.outputs);
        let profiler = profiler.map_err(|error| Failure::Usage(error.to_string()))?;
        let recorder = settings.record.as_deref().map(|path| Recorder::begin(path, &mut chip)).transpose()?;
        // A run that waits for GDB would not notice.
        if std::env::var_os(ttsim_gdb::Settings::GDB).is_none_or(|port| port.is_empty()) {
            interrupt::listen();
        }
        Ok(Self { chip, debuggers, settings, sources, hang_watch, checker, profiler, recorder, interrupted: false })
    }

    pub(crate) fn clock(&mut self, cycles: u32, mut dma: DmaCallbacks) -> Result<(), Failure> {
        if self.hang_watch.as_mut().is_some_and(|watch| watch.is_hung(&self.sources, &self.chip))
            && !self.debuggers.stop_at_hang(&self.chip)
        {
            return Err(Failure::Hang);
        }
        let mut forbidden = Forbidden::default();
        let memory: &mut dyn HostMemory = match &mut self.recorder {
            Some(recorder) => recorder.before_wait(&mut self.chip, &self.sources, cycles).map(|()| &mut forbidden)?,
            None => &mut dma,
        };
        let waited = self.debuggers.wait(&mut self.chip, cycles, memory)?;
        if let Some(recorder) = self.recorder.take_if(|_| forbidden.touched) {
            return Err(recorder.refuse().into());
        }
        for (tile, note) in self.chip.take_notes() {
            say(format_args!("note: {}", self.sources.note(&self.chip, tile, &note)));
        }
        // Stdout is the host's.
        let _ = std::io::stderr().write_all(&self.chip.take_output());
        while let Some(finding) = self.checker.as_mut().and_then(Checker::next_finding) {
            say(format_args!("{}", finding.map_err(|error| Failure::Usage(error.to_string()))?));
        }
        waited.map_err(|fault| Failure::Fault(self.sources.fault(&self.chip, &fault)))?;
        match self.settings.max_cycles {
            Some(limit) if self.chip.now().0 >= limit => {
                let cores = ttsim_debug::core_positions(&self.sources, &self.chip);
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
        if let Some(recorder) = &mut self.recorder {
            recorder.follow(&mut self.chip)?;
        }
        let Some(host_handles_it) = interrupt::take() else { return Ok(()) };
        let (now, cores) = (self.chip.now(), ttsim_debug::core_positions(&self.sources, &self.chip));
        if !host_handles_it || std::mem::replace(&mut self.interrupted, !cores.is_empty()) {
            say(format_args!("error: interrupted in cycle {now}{cores}"));
            return Err(Failure::Interrupted);
        }
        if self.interrupted {
            say(format_args!("note: interrupted in cycle {now}; Ctrl-C again ends a host that goes on waiting{cores}"));
        }
        Ok(())
    }

    /// Writes the reports that the settings ask for.
    pub(crate) fn finish(&mut self, ending: Ending) -> Result<(), Failure> {
        interrupt::stop_listening();
        self.leave_parents_recording();
        let recorded = self.recorder.take().map(|recorder| recorder.finish(&mut self.chip, ending));
        let remarks = self.profiler.finish(&mut self.chip).map_err(|error| Failure::Usage(error.to_string()))?;
        remarks.iter().for_each(|remark| say(format_args!("{remark}")));
        Ok(recorded.unwrap_or(Ok(()))?)
    }
}
