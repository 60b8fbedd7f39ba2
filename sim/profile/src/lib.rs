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

pub use outputs::{Numbering, Outputs, Profile};

use recorder::Recorder;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use ttsim_chip::Chip;
use ttsim_debug::Sources;

/// Gathers the statistics, the profile and the traces of a run. If none is wanted, it leaves the chip alone.
pub struct Profiler(Option<Arc<Mutex<Recorder>>>);

fn lock(recorder: &Mutex<Recorder>) -> MutexGuard<'_, Recorder> {
    recorder.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Profiler {
    /// Starts to listen, after any loader has started its cores.
    pub fn attach(chip: &mut Chip, sources: &Sources, outputs: &Outputs, numbering: Numbering) -> Self {
        if *outputs == Outputs::default() {
            return Self(None);
        }
        let recorder = Arc::new(Mutex::new(Recorder::new(chip.spec(), sources, outputs, numbering)));
        let listener = recorder.clone();
        let detailed = outputs.profile.is_some() || outputs.perfetto.is_some();
        chip.start_metering(detailed, Box::new(move |chip, place, marks| lock(&listener).hear(chip, place, marks)));
        Self(Some(recorder))
    }

    /// Forgets all that has been gathered, as the child of a fork must, since its parent writes that.
    pub fn restart(&mut self, chip: &Chip, outputs: &Outputs, numbering: Numbering) {
        if let Some(recorder) = &self.0 {
            lock(recorder).restart(chip, outputs, numbering);
        }
    }

    /// Stops listening, however the run has ended. Call it before a hang is explained, which runs the chip on.
    /// Later calls return nothing.
    pub fn finish(&mut self, chip: &mut Chip) -> Option<Profile> {
        let recorder = self.0.take()?;
        chip.stop_metering();
        Some(lock(&recorder).finish(chip))
    }
}
