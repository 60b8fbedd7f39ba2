//! RV32 and Tensix instruction tables, data formats and bit-exact arithmetic. Nothing here knows time or memory.

pub mod formats;
pub mod matrix;
pub mod rv32;
pub mod tensix;
pub mod vector;

mod arch;
mod data_format;
mod fp32;
mod simd;

pub use arch::Arch;
pub use simd::Simd;
