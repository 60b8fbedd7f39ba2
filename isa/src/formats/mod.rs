//! The data formats of L1, Src and Dst, and the conversions between them.

mod data_format;
pub mod packing;
mod unpack;

pub use data_format::DataFormat;
pub use unpack::{FACE_DATUMS, FACE_ROWS, FormatVariants, UnpackConversion, Unpacked};
