//! The chip under a host program, and what it reports.

use crate::settings::Settings;
use std::ffi::c_void;
use std::io::Write;
use ttsim_base::Breach;
use ttsim_chip::{Chip, Fault, HostMemory};

/// Why the process has to end.
pub(crate) enum Failure {
    /// A bad setting, or a misuse of the interface.
    Usage(String),
    /// An access of the host's broke a rule.
    Access(Breach),
    Fault(Fault),
    /// `TTSIM_MAX_CYCLES` has been reached.
    CycleLimit(u64),
    /// A bug in the simulator.
    Panic,
}

impl From<Breach> for Failure {
    fn from(breach: Breach) -> Self {
        Self::Access(breach)
    }
}

/// Writes a line to stderr. If that is closed, there is nobody left to tell.
fn say(line: std::fmt::Arguments) {
    let _ = writeln!(std::io::stderr(), "ttsim: {line}");
}

impl Failure {
    fn report(&self) {
        match self {
            Self::Usage(what) => say(format_args!("error: {what}")),
            Self::Access(breach) => say(format_args!("error: in an access by the host: {breach}")),
            Self::Fault(fault) => say(format_args!("error: {fault}")),
            Self::CycleLimit(limit) => say(format_args!("error: stopped at the limit of {limit} cycles")),
            Self::Panic => say(format_args!("error: the simulator has a bug; please report the lines above")),
        }
    }

    /// Reports the failure, finishes the device's reports, and ends the process.
    pub(crate) fn end_process(self, device: Option<&mut Device>) -> ! {
        self.report();
        if let Some(Err(failure)) = device.filter(|_| !matches!(self, Self::Panic)).map(Device::finish) {
            failure.report();
        }
        let status = match self {
            Self::Usage(_) => 2,
            Self::CycleLimit(_) => 124,
            _ => 125,
        };
        // SAFETY: neither call has preconditions. The host's exit handlers must not run: they would call the library.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(status)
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
    settings: Settings,
}

impl Device {
    pub(crate) fn from_environment() -> Result<Self, Failure> {
        let settings = Settings::from_environment().map_err(Failure::Usage)?;
        let chip = Chip::new(settings.spec.clone(), settings.options.clone());
        Ok(Self { chip: chip.map_err(|error| Failure::Usage(format!("cannot allocate the chip: {error}")))?, settings })
    }

    pub(crate) fn clock(&mut self, cycles: u32, mut dma: DmaCallbacks) -> Result<(), Failure> {
        let waited = self.chip.wait(cycles, &mut dma);
        for (tile, note) in self.chip.take_notes() {
            say(format_args!("note: {note}; first at tile {tile}, {}, pc {:#x}", note.site.core, note.site.pc));
        }
        // Stdout is the host's.
        let _ = std::io::stderr().write_all(&self.chip.take_output());
        waited.map_err(Failure::Fault)?;
        match self.settings.max_cycles {
            Some(limit) if self.chip.now().0 >= limit => {
                for waiting in self.chip.waiting_cores() {
                    say(format_args!(
                        "note: tile {}, {}, pc {:#x} {waiting}",
                        waiting.tile, waiting.site.core, waiting.site.pc
                    ));
                }
                Err(Failure::CycleLimit(limit))
            }
            _ => Ok(()),
        }
    }

    /// Writes the reports that the settings ask for.
    pub(crate) fn finish(&mut self) -> Result<(), Failure> {
        let Some(path) = &self.settings.stats else { return Ok(()) };
        let json = serde_json::to_string_pretty(&self.chip.stats()).map_err(std::io::Error::from);
        json.and_then(|json| std::fs::write(path, json + "\n"))
            .map_err(|error| Failure::Usage(format!("cannot write {}: {error}", path.display())))
    }
}
