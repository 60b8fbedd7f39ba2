//! The shape of a vector register.

/// Lanes in an LReg.
pub const LANES: usize = 32;

/// The contents of an LReg.
pub type Vector = [u32; LANES];
