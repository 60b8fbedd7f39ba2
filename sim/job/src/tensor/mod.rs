//! Tensors: their shapes, their formats and pages on the chip, and their files.

mod float;
mod format;
mod npy;
mod paged;
mod random;
mod shape;
mod split;

pub use format::Format;
pub use npy::Npy;
pub(crate) use paged::PAGE_ALIGNMENT;
pub use paged::{Layout, Tensor};
pub(crate) use random::Random;
pub(crate) use shape::{Matrices, TILE, element_name};
