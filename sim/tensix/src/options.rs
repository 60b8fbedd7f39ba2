//! The choices that are the simulator's and not the chip's.

use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::Simd;

/// How the coprocessor is simulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Options {
    /// The form of the arithmetic.
    pub simd: Simd,
    /// It starts in instant mode, at which units finish at once.
    pub instant: bool,
}
