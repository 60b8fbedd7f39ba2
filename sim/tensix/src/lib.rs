//! The Tensix coprocessor: three instruction threads in front of units that run concurrently.

mod adc;
mod backend;
mod config;
mod config_unit;
mod coprocessor;
mod dst;
mod fpu;
mod frontend;
mod misc;
mod mover;
mod pack;
mod rig;
mod rwc;
mod scalar;
mod set_register;
mod sfpu;
mod src;
mod sync;
mod tag_search;
mod unit;
mod unpack;

pub use config_unit::ConfigTiming;
pub use coprocessor::{
    ALL_THREADS, Blocked, Coprocessor, Options, SrcContents, TensixCounters, TensixTiming, ThreadStatus, TileBus,
    semaphore_at,
};
pub use fpu::FpuTiming;
pub use frontend::FrontendTiming;
pub use mover::MoverTiming;
pub use pack::PackTiming;
pub use rig::{Rig, RigTile};
pub use scalar::ScalarTiming;
pub use sfpu::SfpuTiming;
pub use unit::Stall;
pub use unpack::UnpackTiming;
