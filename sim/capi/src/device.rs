//! The chip under a host program, and what it reports.

use crate::settings::Settings;
use std::ffi::c_void;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use ttsim_base::Breach;
use ttsim_chip::{Chip, HostMemory};
use ttsim_debug::{Checker, HangWatch, Sources};
use ttsim_gdb::{Abort, Debuggers};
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

impl From<Abort> for Failure {
    fn from(abort: Abort) -> Self {
        match abort {
            Abort::Killed => Self::Killed,
            Abort::Failed(error) => Self::Usage(error.to_string()),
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
            Self::Hang | Self::Killed => {}
            Self::Panic => say(format_args!("error: the simulator has a bug; please report the lines above")),
        }
    }

    /// Reports the failure, finishes the device's reports, and ends the process.
    pub(crate) fn end_process(self, mut device: Option<&mut Device>) -> ! {
        self.report();
        if let Some(Err(failure)) = device.as_deref_mut().filter(|_| !matches!(self, Self::Panic)).map(Device::finish) {
            failure.report();
        }
        let status = match self {
            Self::Usage(_) => 2,
            Self::CycleLimit(_) => 124,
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

pub(crate) struct Device {
    pub(crate) chip: Chip,
    pub(crate) debuggers: Debuggers,
    settings: Settings,
    sources: Sources,
    hang_watch: Option<HangWatch>,
    checker: Option<Checker>,
    profiler: Profiler,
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
        Ok(Self { chip, debuggers, settings, sources, hang_watch, checker, profiler })
    }

    pub(crate) fn clock(&mut self, cycles: u32, mut dma: DmaCallbacks) -> Result<(), Failure> {
        if self.hang_watch.as_mut().is_some_and(|watch| watch.is_hung(&self.sources, &self.chip))
            && !self.debuggers.stop_at_hang(&self.chip)
        {
            return Err(Failure::Hang);
        }
        let waited = self.debuggers.wait(&mut self.chip, cycles, &mut dma)?;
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
        if self.chip.is_owed_time() { self.clock(1, dma) } else { Ok(()) }
    }

    /// Writes the reports that the settings ask for.
    pub(crate) fn finish(&mut self) -> Result<(), Failure> {
        let remarks = self.profiler.finish(&mut self.chip).map_err(|error| Failure::Usage(error.to_string()))?;
        remarks.iter().for_each(|remark| say(format_args!("{remark}")));
        Ok(())
    }
}
