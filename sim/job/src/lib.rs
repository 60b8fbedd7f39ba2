//! Loads programs and tensors onto chips and runs them.
//!
//! A [`Job`] is built in code or read from a [`Manifest`]. Starting it gives a [`Run`].
//!
//! ```no_run
//! use ttsim_job::{ChipSpec, Cycle, Format, Job, Kernel, Layout, Memory, Options, Program, Stop, Tensor};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut job = Job::new(ChipSpec::named("blackhole")?);
//! let ramp = Tensor::from_fn(Format::Bf16, Layout::Tiled, &[64, 64], |index| index as f64)?;
//! let input = job.add_tensor(ramp, Memory::Dram)?;
//! let output = job.add_tensor(Tensor::zeros(Format::Bf16, Layout::Tiled, &[64, 64])?, Memory::Dram)?;
//! let program = Program::read("copy.elf".as_ref())?;
//! job.add_kernel(Kernel { tiles: "0-1,0".parse()?, args: vec![input, output], ..Kernel::new(program) })?;
//!
//! let mut run = job.start(Options::default())?;
//! match run.chip.run(Cycle::NEVER) {
//!     Stop::Exited(0) => assert_eq!(run.tensor(output)?.get(5), 5.0),
//!     Stop::Fault(fault) => eprintln!("{}", run.sources.fault(&run.chip, &fault)),
//!     _ => eprintln!("the job failed"),
//! }
//! # Ok(())
//! # }
//! ```
//!
//! On several chips, the methods that end in `_on` say where each part goes:
//!
//! ```no_run
//! use ttsim_job::{ChipRange, Choice, EthernetTile, Format, Job, Kernel, Layout, Memory, OnChips, Program, Tensor};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut job = Job::new(Choice { board: Some("t3k".into()), ..Choice::default() }.cluster()?);
//! let rows = Tensor::zeros(Format::Bf16, Layout::Tiled, &[256, 64])?;
//! let split_by_rows = job.add_tensor_on(ChipRange::ALL, Some(0), rows, Memory::Dram)?;
//! let sender = Kernel { args: vec![split_by_rows], ..Kernel::new(Program::read("send.elf".as_ref())?) };
//! let links = OnChips { chips: ChipRange::ALL, ethernet: Some(EthernetTile::Next), ..OnChips::default() };
//! job.add_kernel_on(links, sender)?;
//! # Ok(())
//! # }
//! ```

mod checkpoint;
mod descriptor;
mod elf;
mod error;
mod files;
mod folder;
mod input;
mod job;
mod kernel;
mod launch;
mod listing;
mod manifest;
mod names;
mod overrides;
mod placement;
mod program;
mod range;
mod recording;
mod retired;
mod ring;
mod run;
mod sources;
mod tensor;
mod text;
mod toml_serde;

pub use checkpoint::Resumed;
pub use error::Error;
pub use folder::Folder;
pub use job::{CircularBuffer, Job, Memory};
pub use kernel::{EthernetTile, Kernel, OnChips};
pub use manifest::{Manifest, Results};
pub use overrides::Overrides;
pub use program::Program;
pub use range::{ChipRange, TileRange};
pub use retired::RetiredKey;
pub use run::Run;
pub use tensor::{Format, Layout, Npy, Tensor};
pub use ttsim_base::{ChipId, CoreKind, TileId};
pub use ttsim_chip::{ChipSpec, Choice, Cluster, LinkChange, Options};
pub use ttsim_machine::{Machine, Stop};
pub use ttsim_traces::{Cycle, LogicalCoord};

// These serve the command and the C library, and are no part of the API.
#[doc(hidden)]
pub use {
    checkpoint::{OutputTail, migrate_checkpoint_chip},
    descriptor::Descriptor,
    files::{cannot_write, check_writable, open_regular, write_atomically},
    input::Input,
    listing::Listing,
    overrides::Axis,
    recording::{Ending, HostAccesses, HostState, RecordedMemory, Recorder, Replay, ReplayChips},
};
