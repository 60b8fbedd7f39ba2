//! A run in a file. `docs/outputs.md` describes the format.
//!
//! The state is a dump of the simulator's own types, so only a build of the same sources decodes it. Any other build
//! takes just the cycle. Since a run is deterministic, it reaches that cycle by running the same job again.

mod file;
mod identity;
mod version_1;

use crate::RetiredKey;
use crate::error::{Error, Result, ensure};
use borsh::{BorshDeserialize, BorshSerialize};
use file::Contents;
use identity::Identity;
use std::io::Read;
use std::ops::ControlFlow;
use std::path::Path;
use ttsim_chip::Choice;
use ttsim_machine::{Machine, Stop};
use ttsim_traces::Cycle;

/// Keeps the end of what a guest has printed, for a checkpoint to carry.
#[derive(Default)]
pub struct OutputTail(Vec<u8>);

impl OutputTail {
    const BYTES: usize = 16 << 20;

    /// Adds the next output.
    pub fn extend(&mut self, output: &[u8]) {
        self.0.extend(output);
        if self.0.len() > 2 * Self::BYTES {
            self.0.drain(..self.0.len() - Self::BYTES);
        }
    }

    /// The last 16 MiB.
    pub fn bytes(&self) -> &[u8] {
        &self.0[self.0.len().saturating_sub(Self::BYTES)..]
    }
}

/// A run that has been brought to a checkpoint's cycle.
#[derive(Debug)]
pub struct Resumed {
    /// What the guest had printed by then, up to the last 16 MiB.
    pub output: Vec<u8>,
    /// [`Stop::Reached`], unless the job was run again and, with this build's timings, ended before that cycle.
    pub stop: Stop,
    /// The keys that were set when it was saved, and that are now ignored.
    pub retired_keys: Vec<RetiredKey>,
}

/// A job or a replay, as a checkpoint sees it.
pub(crate) trait Resumable {
    /// What is saved besides the chip.
    type Position: BorshSerialize + BorshDeserialize;
    /// Whether it is a replay, whose checkpoints of version 1 have more before their cycle.
    const IS_REPLAY: bool;

    fn chip(&mut self) -> &mut Machine;
    /// The checksum of the work, as checkpoints of this version have it.
    fn work_checksum(&self, version: u32) -> Result<u32>;
    fn restore_position(&mut self, position: Self::Position) -> Result<()>;
    /// Runs for a short while, and at most to `until`.
    fn run_slice(&mut self, until: Cycle) -> Result<Stop>;
}

/// Writes a chip that runs the work with this checksum. The file is replaced whole or not at all.
pub(crate) fn save(
    path: &Path,
    machine: &Machine,
    work: u32,
    output: &[u8],
    position: &impl BorshSerialize,
) -> Result<()> {
    ensure!(
        machine.options().files.is_none(),
        "a run with --files cannot be saved, because a checkpoint cannot hold the host's files"
    );
    file::write(path, machine.now(), &Identity::of(machine, work), |mut state| {
        (output, position).serialize(&mut state).and_then(|()| machine.save(&mut state))
    })
}

/// Brings a run that has not begun to a checkpoint's cycle. See [`Run::resume`](crate::Run::resume).
pub(crate) fn resume<R: Resumable>(
    run: &mut R,
    path: &Path,
    progress: impl FnMut(&mut Machine, Cycle) -> ControlFlow<()>,
) -> Result<Resumed> {
    let resume = || {
        let (version, saved, contents) = file::read(path)?;
        let work = run.work_checksum(version)?;
        saved.check(run.chip(), work)?;
        let (output, stop) = match contents {
            Contents::State(state) => restore(run, state),
            Contents::Cycle(cycle) => run_again(run, cycle, progress),
            Contents::Version1(mut rest) => {
                run_again(run, version_1::cycle(&mut rest, R::IS_REPLAY).map_err(Error::damaged)?, progress)
            }
        }?;
        let retired_keys = saved.overrides.keys().filter_map(|key| RetiredKey::find(key)).collect();
        Ok(Resumed { output, stop, retired_keys })
    };
    resume().map_err(|error: Error| error.within(format_args!("cannot resume {}", path.display())))
}

fn restore<R: Resumable>(run: &mut R, mut state: impl Read) -> Result<(Vec<u8>, Stop)> {
    let (output, position) = BorshDeserialize::deserialize_reader(&mut state).map_err(Error::damaged)?;
    run.chip().restore(&mut state).map_err(Error::damaged)?;
    run.restore_position(position)?;
    Ok((output, Stop::Reached))
}

fn run_again(
    run: &mut impl Resumable,
    cycle: Cycle,
    mut progress: impl FnMut(&mut Machine, Cycle) -> ControlFlow<()>,
) -> Result<(Vec<u8>, Stop)> {
    let mut output = OutputTail::default();
    loop {
        if progress(run.chip(), cycle).is_break() {
            return Ok((output.bytes().to_vec(), Stop::Reached));
        }
        let stop = run.run_slice(cycle)?;
        output.extend(&run.chip().take_output());
        if stop != Stop::Reached || run.chip().now() >= cycle {
            return Ok((output.bytes().to_vec(), stop));
        }
    }
}

/// The chip that `choice` meant when the checkpoint was saved, if that is another than it means now.
///
/// A file that cannot be read gives `None`; resuming it says why.
pub fn migrate_checkpoint_chip(path: &Path, choice: &Choice) -> Option<Choice> {
    let then = choice.in_version_1()?;
    let (version, saved, _) = file::read(path).ok()?;
    (version == 1 && saved.is_on(&then.spec().ok()?)).then_some(then)
}
