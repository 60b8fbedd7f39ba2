//! A job on its chips.

use crate::checkpoint::{self, Resumable, Resumed};
use crate::error::{Error, Result, ensure};
use crate::job::Job;
use crate::launch::{self, LAUNCH_ADDRESS};
use crate::placement::{self, Placement};
use crate::{Tensor, sources};
use std::ops::ControlFlow;
use std::path::Path;
use ttsim_base::{ChipId, TileId};
use ttsim_chip::{Options, Start};
use ttsim_debug::Sources;
use ttsim_machine::{Machine, Stop};
use ttsim_traces::Cycle;

/// The cycles between reports of progress while a job is run again for a checkpoint.
const SLICE_CYCLES: u32 = 16_384;

/// Chips with a job loaded and its cores started.
pub struct Run {
    /// The machine, with all its chips. [`Machine::run`] advances it. It also holds the guest's output and the statistics.
    pub chip: Machine,
    /// Explains faults, notes and hangs by the job's source lines.
    pub sources: Sources,
    job: Job,
    placement: Placement,
}

impl Job {
    /// Makes the chips, loads the job onto them and starts its cores at cycle 0.
    pub fn start(self, options: Options) -> Result<Run> {
        ensure!(!self.kernels.is_empty(), "the job has no kernel");
        Run::load(self, options)
    }
}

impl Run {
    fn load(job: Job, options: Options) -> Result<Self> {
        let placement = Placement::of(&job)?;
        let machine = Machine::new(job.cluster.clone(), options)
            .map_err(|it| Error::new(it).within("cannot allocate the chip"))?;
        let mut run = Self { chip: machine, sources: sources::sources(&job, &placement), job, placement };
        run.load_tensors()?;
        for tile in run.job.tiles_in_use() {
            if run.chip.options().poison.is_some() {
                run.load_zeros(tile)?;
            }
            run.load_launch_block(tile)?;
            run.start_kernels(tile)?;
        }
        Ok(run)
    }

    fn load_tensors(&mut self) -> Result<()> {
        for (placed, &address) in self.job.tensors.iter().zip(&self.placement.tensors) {
            for (chip, part) in placed.by_chip() {
                let places = placement::page_addresses(&self.job.cluster, chip, placed, address);
                for (page, (tile, address)) in part.bytes.chunks_exact(part.page_bytes).zip(places) {
                    // Memory that starts as zeros takes none of the host's until it is written.
                    if self.chip.options().poison.is_some() || page.iter().any(|&byte| byte != 0) {
                        self.chip.write(tile, address, page).map_err(Error::new)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn load_zeros(&mut self, tile: TileId) -> Result<()> {
        let mut ranges = placement::loaded_l1(&self.job, tile).into_iter();
        ranges.try_for_each(|it| self.chip.write(tile, it.start.into(), &vec![0; it.len()])).map_err(Error::new)
    }

    fn load_launch_block(&mut self, tile: TileId) -> Result<()> {
        let (job, block) = (&self.job, launch::block(&self.job, &self.placement, tile));
        let end = LAUNCH_ADDRESS + block.len() as u32;
        for program in job.kernels_on(tile).map(|placed| &placed.kernel.program) {
            if program.l1_ranges(job.spec(tile.chip)).any(|range| range.start < end && LAUNCH_ADDRESS < range.end) {
                ensure!(
                    job.is_plain(),
                    "{} overlaps the launch block at {LAUNCH_ADDRESS:#x}..{end:#x}; link it with -Wl,-Ttext=0x10000",
                    program.name()
                );
                return Ok(());
            }
        }
        self.chip.write(tile, LAUNCH_ADDRESS.into(), &block).map_err(Error::new)
    }

    fn start_kernels(&mut self, tile: TileId) -> Result<()> {
        let spec = self.job.spec(tile.chip);
        for placed in self.job.kernels_on(tile) {
            let program = &placed.kernel.program;
            for (address, bytes) in program.contents(0..spec.l1_bytes) {
                self.chip.write(tile, address.into(), bytes).map_err(Error::new)?;
            }
            let contents = |memory| program.contents(memory).map(|(at, bytes)| (at, bytes.to_vec()));
            for &core in &placed.cores {
                let (stack, local) = (placement::stack_pointer(&self.job, tile, core), spec.local_ram(core));
                let arguments = local.contains(&stack).then_some(stack..local.end);
                let zeros = program.ranges(local.clone()).chain(arguments).map(|it| (it.start, vec![0; it.len()]));
                let start = Start {
                    entry: program.entry(core),
                    stack,
                    global_pointer: program.global_pointer(),
                    local_ram: zeros.chain(contents(local)).collect(),
                    instruction_ram: contents(spec.instruction_ram(core)).collect(),
                };
                self.chip.start(tile.core(core), &start).map_err(Error::new)?;
            }
        }
        Ok(())
    }

    /// What the tensor with this index now holds. One that is split is joined, and one of which each chip has a copy
    /// is read from the first of them.
    pub fn tensor(&mut self, index: u32) -> Result<Tensor> {
        let placed = self.job.placed_tensor(index)?;
        let (split, chips) = (placed.split, placed.chips.iter().take(placed.parts.len()));
        let mut parts = chips.map(|chip| self.tensor_on(chip, index)).collect::<Result<Vec<_>>>()?;
        if let Some(axis) = split { Tensor::join(&parts, axis) } else { Ok(parts.remove(0)) }
    }

    /// What one chip now holds of it: its part, or its copy.
    pub fn tensor_on(&mut self, chip: ChipId, index: u32) -> Result<Tensor> {
        let placed = self.job.placed_tensor(index)?;
        ensure!(placed.chips.contains(chip), "tensor {index} is not on chip {}", chip.0);
        let mut tensor = Tensor::zeros(placed.first().format, placed.first().layout, placed.first().shape())?;
        let banks = placement::page_addresses(&self.job.cluster, chip, placed, self.placement.tensors[index as usize]);
        for (page, (tile, address)) in tensor.bytes.chunks_exact_mut(tensor.page_bytes).zip(banks) {
            self.chip.read(tile, address, page).map_err(Error::new)?;
        }
        Ok(tensor)
    }

    /// Writes the run's state, with what the guest has printed so far. The file is replaced whole or not at all.
    pub fn save(&self, path: &Path, output: &[u8]) -> Result<()> {
        checkpoint::save(path, &self.chip, self.checksum(), output, &())
    }

    /// Brings a run that has not begun to the cycle at which [`Self::save`] saved the same job, chip and options.
    ///
    /// If another build of the simulator wrote the file, the job is run again up to that cycle. `progress` is then
    /// called before each slice, with the chip and that cycle. If it breaks, the run stays where it is.
    pub fn resume(
        &mut self,
        path: &Path,
        progress: impl FnMut(&mut Machine, Cycle) -> ControlFlow<()>,
    ) -> Result<Resumed> {
        checkpoint::resume(self, path, progress)
    }

    /// A checksum of the programs and their inputs, which is the same in every release.
    #[doc(hidden)]
    pub fn checksum(&self) -> u32 {
        self.job.checksum()
    }

    /// The checksum that a checkpoint of version 1 has.
    fn checksum_of_version_1(&self) -> Result<u32> {
        let (job, mut checksum) = (&self.job, crc32fast::Hasher::new());
        for placed in &job.kernels {
            checksum.update(placed.kernel.program.file());
            let cores = Vec::from_iter(placed.cores.iter().map(|&core| core.index() as u8));
            checksum.update(&borsh::to_vec(&(cores, placed.workers().unwrap_or_default())).map_err(Error::new)?);
        }
        job.tensors.iter().for_each(|placed| checksum.update(&placed.first().bytes));
        for tile in job.tiles_in_use() {
            checksum.update(&launch::block(job, &self.placement, tile));
        }
        Ok(checksum.finalize())
    }
}

impl Resumable for Run {
    type Position = ();
    const IS_REPLAY: bool = false;

    fn chip(&mut self) -> &mut Machine {
        &mut self.chip
    }

    fn work_checksum(&self, version: u32) -> Result<u32> {
        if version == 1 { self.checksum_of_version_1() } else { Ok(self.checksum()) }
    }

    fn restore_position(&mut self, (): ()) -> Result<()> {
        Ok(())
    }

    fn run_slice(&mut self, until: Cycle) -> Result<Stop> {
        Ok(self.chip.run(until.min(self.chip.now() + SLICE_CYCLES)))
    }
}
