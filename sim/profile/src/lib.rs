//! Finds a run's launches, where their cycles go, and what limits them.
//!
//! A [`Profiler`] subscribes to a machine's events. Each launch goes to the [`Outputs`] when it is over and is then dropped,
//! so memory does not grow with the run. Since it knows the launches, it also switches the speed for those that are to be timed.

mod ethernet;
mod files;
mod floorplan;
mod gaps;
mod histogram;
mod kernels;
mod launch;
mod mesh;
mod outputs;
mod recorder;
mod shares;
mod speeds;
mod stalls;
mod tile;
mod tracker;
mod tracks;
mod traffic;
mod verdict;

pub use outputs::{Numbering, Outputs, Profile};

use files::Files;
use recorder::{Baseline, Recorder};
use ttsim_debug::Sources;
use ttsim_machine::{Machine, Subscription};

/// Gathers the statistics, the profile and the traces of a run. If none is wanted, it leaves the machine alone.
pub struct Profiler(Option<Subscription<Recorder>>);

impl Profiler {
    /// Starts to listen, after any loader has started its cores.
    pub fn attach(machine: &mut Machine, sources: &Sources, outputs: &Outputs, numbering: Numbering) -> Self {
        if *outputs == (Outputs { stats_detail: outputs.stats_detail, ..Outputs::default() }) {
            return Self(None);
        }
        Self(Some(Recorder::new(machine.cluster(), sources, outputs, numbering).subscribe(machine)))
    }

    /// Forgets all that has been gathered, as the child of a fork must, since its parent writes that.
    pub fn restart(&mut self, machine: &mut Machine, outputs: &Outputs, numbering: Numbering) {
        if let Some(recorder) = &self.0 {
            let (files, baseline) = (Files::new(machine.cluster(), outputs, numbering), Baseline::of(machine));
            machine.subscriber(recorder).restart(files, baseline);
        }
        self.plan_speed(machine);
    }

    /// Sets the speed anew, if only some launches are to be timed. To be called when the host has annotated its work.
    pub fn plan_speed(&self, machine: &mut Machine) {
        let now = machine.horizon();
        if let Some(speed) = self.0.as_ref().and_then(|recorder| machine.subscriber(recorder).planned_speed(now)) {
            machine.set_speed(speed);
        }
    }

    /// Stops listening, however the run has ended. Call it before a hang is explained, which runs the machine on.
    /// Later calls return nothing.
    pub fn finish(&mut self, machine: &mut Machine) -> Option<Profile> {
        Some(machine.unsubscribe(self.0.take()?).finish(machine))
    }
}
