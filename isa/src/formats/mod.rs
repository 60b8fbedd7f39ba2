//! The data formats of L1, Src and Dst, and the conversions between them.

pub mod packing;
mod unpack;

pub use crate::data_format::DataFormat;
pub use unpack::{FACE_DATUMS, FACE_ROWS, FormatVariants, UnpackConversion, Unpacked};
