//! Where the unpackers' configuration is. The names are those of `UNPACR_Regular.md`.

use crate::config::{Field, ThreadField};

/// One unpacker's fields. An array has an entry for each context, or for each of the first four.
pub(super) struct Fields {
    pub(super) in_data_format: Field,
    pub(super) is_uncompressed: Field,
    pub(super) no_bfp_exp_section: Field,
    pub(super) blobs_per_xy_plane: Field,
    /// `XDim`, `YDim`, `ZDim` and `WDim`.
    pub(super) dims: [Field; 4],
    /// The low half, then the high half.
    pub(super) blobs_y_start: [Field; 2],
    pub(super) digest_size: Field,
    pub(super) lf8_4b_exp: Field,
    pub(super) out_data_format: Field,
    pub(super) throttle_mode: Field,
    pub(super) context_count: Field,
    pub(super) context_count_non_log2: Field,
    pub(super) context_count_non_log2_en: Field,
    pub(super) haloize_mode: Field,
    pub(super) tileize_mode: Field,
    /// In tileize mode, the first three shift amounts as one number.
    pub(super) row_stride: Field,
    pub(super) src_reg_set_upd: Field,
    pub(super) unpack_if_sel: Field,
    pub(super) upsample_rate: Field,
    pub(super) upsample_and_interleave: Field,
    pub(super) ovrd_data_format: Field,
    pub(super) force_shared_exp: Field,
    /// `Unpack_limit_address` and `Unpack_fifo_size`.
    pub(super) fifo: [Field; 2],
    /// The same for context 1, if enabled.
    pub(super) second_fifo: [Field; 2],
    pub(super) second_fifo_enabled: Field,
    pub(super) shift_amount: [Field; 4],
    pub(super) disable_zero_compress: [Field; 8],
    pub(super) context_unpack_if_sel: [Field; 8],
    pub(super) base_address: [Field; 8],
    pub(super) offset_address: [Field; 4],
    pub(super) context_in_data_format: [Field; 8],
    pub(super) context_out_data_format: [Field; 8],
    pub(super) dest_address: [Field; 4],
    pub(super) tile_x_dim: [Field; 4],
    pub(super) out_base: Field,
    /// Channel 1's strides for Y, Z and W.
    pub(super) out_strides: [Field; 3],
    pub(super) forced_shared_exp: Field,
    pub(super) add_dest_addr_cntr: Field,
    pub(super) src_unsigned: Field,
    /// As much of `NOP_REG_CLR_VAL` as a datum of Src holds.
    pub(super) clear_value: Field,
    pub(super) src_set_base: ThreadField,
    pub(super) context_offset: ThreadField,
    pub(super) context_counter_reset: ThreadField,
    pub(super) context_counter_increment: ThreadField,
    pub(super) clear_stream_id: ThreadField,
}

/// An array of fields, each given by an expression in its index.
macro_rules! for_each {
    ($index:ident in $count:literal: $field:expr) => {{
        let mut fields = [Field::new(0, 0, 1); $count];
        let mut $index = 0;
        while $index < $count {
            fields[$index as usize] = $field;
            $index += 1;
        }
        fields
    }};
}

const fn fields(unpacker: u8) -> Fields {
    // The first word of `THCON_SEC0` or `THCON_SEC1`.
    let section = 64 + 48 * unpacker;
    let (strides, bases) = (56 + 2 * unpacker, 49 + 12 * unpacker);
    Fields {
        in_data_format: Field::new(section, 0, 4),
        is_uncompressed: Field::new(section, 4, 1),
        no_bfp_exp_section: Field::new(section, 5, 1),
        blobs_per_xy_plane: Field::new(section, 8, 3),
        dims: [
            Field::new(section, 16, 16),
            Field::new(section + 1, 0, 8),
            Field::new(section + 1, 16, 8),
            Field::new(section + 2, 0, 8),
        ],
        blobs_y_start: [Field::new(section + 2, 16, 16), Field::new(section + 3, 0, 16)],
        digest_size: Field::new(section + 3, 24, 8),
        lf8_4b_exp: Field::new(section + 7, 22, 1),
        out_data_format: Field::new(section + 8, 0, 4),
        throttle_mode: Field::new(section + 8, 4, 2),
        context_count: Field::new(section + 8, 6, 2),
        context_count_non_log2: Field::new(section + 9, 9, 3),
        context_count_non_log2_en: Field::new(section + 9, 12, 1),
        haloize_mode: Field::new(section + 8, 8, 1),
        tileize_mode: Field::new(section + 8, 9, 1),
        row_stride: Field::new(section + 8, 16, 12),
        src_reg_set_upd: Field::new(section + 8, 10, 1),
        unpack_if_sel: Field::new(section + 8, 11, 1),
        upsample_rate: Field::new(section + 8, 12, 2),
        upsample_and_interleave: Field::new(section + 8, 15, 1),
        ovrd_data_format: Field::new(section + 8, 14, 1),
        force_shared_exp: Field::new(section + 9, 8, 1),
        fifo: [Field::new(section + 10, 0, 17), Field::new(section + 11, 0, 17)],
        second_fifo: [Field::new(section + 40, 0, 17), Field::new(section + 41, 0, 17)],
        second_fifo_enabled: Field::new(section + 41, 17, 1),
        shift_amount: for_each!(i in 4: Field::new(section + 8, 16 + 4 * i, 4)),
        disable_zero_compress: for_each!(i in 8: Field::new(section + 9, i / 4 * 16 + i % 4, 1)),
        context_unpack_if_sel: for_each!(i in 8: Field::new(section + 9, i / 4 * 16 + 4 + i % 4, 1)),
        base_address: for_each!(i in 8: Field::new(section + 12 + i, 0, 32)),
        offset_address: for_each!(i in 4: Field::new(section + 28 + i, 0, 16)),
        context_in_data_format: for_each!(i in 8: Field::new(section + 28 + i % 4, 16 + i / 4 * 8, 4)),
        context_out_data_format: for_each!(i in 8: Field::new(section + 28 + i % 4, 20 + i / 4 * 8, 4)),
        dest_address: for_each!(i in 4: Field::new(section + 20 + i / 2, i % 2 * 16, 16)),
        tile_x_dim: for_each!(i in 4: Field::new(section + 22 + i / 2, i % 2 * 16, 16)),
        out_base: Field::new(bases, 0, 18),
        out_strides: [Field::new(strides, 16, 16), Field::new(strides + 1, 0, 16), Field::new(strides + 1, 16, 16)],
        forced_shared_exp: Field::new(bases + 1, 0, 8),
        add_dest_addr_cntr: Field::new(bases + 1, 8, 1),
        src_unsigned: Field::new(1, 15 + unpacker, 1),
        clear_value: Field::new(53 + 10 * unpacker, 0, 19),
        src_set_base: ThreadField::new(5 + unpacker, 0, 2),
        context_offset: ThreadField::new(CONTEXT_CONTROL_WORD, 8 * unpacker, 4),
        context_counter_reset: ThreadField::new(CONTEXT_CONTROL_WORD, 8 * unpacker + 4, 1),
        context_counter_increment: ThreadField::new(CONTEXT_CONTROL_WORD, 8 * unpacker + 5, 1),
        clear_stream_id: ThreadField::new(42 + unpacker, 0, 6),
    }
}

pub(super) static FIELDS: [Fields; 2] = [fields(0), fields(1)];

/// `UNPACK_MISC_CFG`, among a thread's own words.
pub(super) const CONTEXT_CONTROL_WORD: u8 = 41;
/// Unpacker 0's `BlobsYStart` for contexts 0 and 1, then 2 and 3.
pub(super) const CONTEXT_BLOBS_Y_START: [Field; 2] = [Field::new(51, 0, 32), Field::new(52, 0, 32)];
/// One bit serves both unpackers.
pub(super) const OVRD_DEFAULT_THROTTLE_MODE: Field = Field::new(70, 3, 1);
pub(super) const SRCA_SET_OVRD_WITH_ADDR: ThreadField = ThreadField::new(5, 2, 1);

/// The address of stream 0's `STREAM_MSG_DATA_CLEAR_REG_INDEX`.
pub(super) const STREAM_DATA_CLEAR: u32 = 0xFFB4_0000 + 266 * 4;
/// The distance between two streams' registers.
pub(super) const STREAM_STRIDE: u32 = 0x1000;
