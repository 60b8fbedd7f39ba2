//! A whole chip: cores, tiles, NIUs, DRAM, PCIe and the scheduler.

mod arc;

mod chip;

mod core;

mod dram;

mod fabric;

mod host;

mod niu;

mod outbox;

mod pcie;

mod pool;

mod report;

mod scheduler;

mod spec;

mod tile;

mod words;

pub use chip::{Chip, Fault, Options, Start, Stop};
pub use pcie::HostMemory;
pub use report::{Wait, Waiting};
pub use spec::{ChipSpec, Coord, Layout, TileKind, Timings, UnknownArch};
