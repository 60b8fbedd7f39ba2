//! Finds a run's launches, where their cycles go, and what limits them.
//!
//! A [`Profiler`] listens to a chip's meters. Each launch goes to the [`Outputs`] when it is over and is then dropped,
//! so memory does not grow with the run.

mod files;
mod kernels;
mod launch;
mod outputs;
mod recorder;
mod shares;
mod tile;
mod tracks;
mod verdict;

pub use outputs::{Error, Outputs};

use recorder::Recorder;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use ttsim_chip::Chip;
use ttsim_debug::Sources;

/// Writes the statistics, the profile and the traces of a run. If none is wanted, it leaves the chip alone.
pub struct Profiler(Option<Arc<Mutex<Recorder>>>);

fn lock(recorder: &Mutex<Recorder>) -> MutexGuard<'_, Recorder> {
    recorder.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Profiler {
    /// Starts to listen, after any loader has started its cores. Fails if an output could not be written.
    pub fn attach(chip: &mut Chip, sources: &Sources, outputs: &Outputs) -> Result<Self, Error> {
        if *outputs == Outputs::default() {
            return Ok(Self(None));
        }
        outputs.check()?;
        let recorder = Arc::new(Mutex::new(Recorder::new(chip.spec(), sources, outputs)));
        let listener = recorder.clone();
        let detailed = outputs.profile.is_some() || outputs.perfetto.is_some();
        chip.start_metering(detailed, Box::new(move |chip, place, marks| lock(&listener).hear(chip, place, marks)));
        Ok(Self(Some(recorder)))
    }

    /// Stops listening and writes the outputs, however the run has ended. Call it before a hang is explained, which
    /// runs the chip on. Returns what there is to tell the user; later calls do nothing.
    pub fn finish(&mut self, chip: &mut Chip) -> Result<Vec<String>, Error> {
        let Some(recorder) = self.0.take() else { return Ok(Vec::new()) };
        chip.stop_metering();
        lock(&recorder).finish(chip)
    }
}
