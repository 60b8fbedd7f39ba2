//! A whole chip: cores, tiles, NIUs, DRAM, PCIe and the scheduler.

mod arc;
mod bars;
mod checkpoint;
mod chip;
mod console;
mod core;
mod dram;
mod fabric;
mod guest_files;
mod host;
mod meter;
mod niu;
mod observe;
mod parcel;
mod pcie;
mod pool;
mod scheduler;
mod spec;
mod stats;
mod strided;
mod tile;
mod view;
mod words;

pub use chip::{Chip, Fault, Options, Start, Stop};
pub use dram::DramLoad;
pub use fabric::LinkLoad;
pub use guest_files::{Errno, GuestFiles};
pub use host::HostPoll;
pub use meter::{Delay, Entry, Exit, Gate, Listener, Mark, Work};
pub use niu::{Progress, Transfer};
pub use observe::{CoreId, Executed, HostAccess, MemoryAccess, Observed, RegisterChange, Registers};
pub use pcie::{HostMemory, NoHost};
pub use spec::{
    Board, ChipSpec, Choice, ChoiceError, Constant, Coord, DramView, Floorplan, Harvesting, Layout, TileKind, Timings,
};
pub use ttsim_isa::Arch;
pub use ttsim_noc::Port;
pub use view::{Activity, Observer, Register, TileView};
