//! The Matrix Unit's data layouts and bit-exact arithmetic.

mod layout;

pub use layout::{
    COLUMNS, SrcRow, dst_decode_bf16, dst_decode_fp16, dst_decode_fp32, dst_encode_bf16, dst_encode_fp16,
    dst_encode_fp32,
};
