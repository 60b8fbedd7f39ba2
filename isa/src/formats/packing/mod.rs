//! What a packer does to a datum between Dst and L1. `Packers/FormatConversion.md`
//!
//! Between its early and its late conversion a datum is a `u32` with the fields of FP32. A 5-bit exponent sits
//! unchanged in the low bits of the exponent field, and a narrow integer sits at the top of the word, so that masking,
//! ReLU, thresholding and the sharing of exponents need not know the format.

mod accumulate;
#[cfg(target_arch = "x86_64")]
mod accumulate_avx2;
mod conversion;
mod datum;
mod early;
mod late;
mod relu;
mod rows;
#[cfg(target_arch = "x86_64")]
mod rows_avx2;
mod settings;
#[cfg(test)]
mod tests;

pub use accumulate::Adder;
pub use conversion::Conversion;
pub use rows::{BATCH_ROWS, DstRows, Packed};
pub use settings::Settings;
