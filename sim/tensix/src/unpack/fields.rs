//! Where the unpackers' configuration is. The names are those of `UNPACR_Regular.md`.

use crate::config::{Field, ThreadField};
use ttsim_isa::Arch::Blackhole;

/// One unpacker's fields. An array has an entry for each context, or for each of the first four.
pub(crate) struct Fields {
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
    pub(crate) src_set_base: ThreadField,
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

/// A field of `THCON_SEC0` or `THCON_SEC1`.
const fn thcon(unpacker: u8, word: u8, shift: u8, width: u8) -> Field {
    Field::new(64 + 48 * unpacker + word, shift, width).wormhole_word(52 + 40 * unpacker + word)
}

/// A field of `UNPACK_MISC_CFG`.
const fn context_control(shift: u8, width: u8) -> ThreadField {
    ThreadField::new(41, shift, width).wormhole_word(39)
}

const fn fields(unpacker: u8) -> Fields {
    let (strides, bases) = (56 + 2 * unpacker, 49 + 12 * unpacker);
    let (wormhole_strides, wormhole_bases) = (44 + 2 * unpacker, 40 + 8 * unpacker);
    Fields {
        in_data_format: thcon(unpacker, 0, 0, 4),
        is_uncompressed: thcon(unpacker, 0, 4, 1),
        no_bfp_exp_section: thcon(unpacker, 0, 5, 1),
        blobs_per_xy_plane: thcon(unpacker, 0, 8, 3),
        dims: [
            thcon(unpacker, 0, 16, 16),
            thcon(unpacker, 1, 0, 8),
            thcon(unpacker, 1, 16, 8),
            thcon(unpacker, 2, 0, 8),
        ],
        blobs_y_start: [thcon(unpacker, 2, 16, 16), thcon(unpacker, 3, 0, 16)],
        digest_size: thcon(unpacker, 3, 24, 8),
        lf8_4b_exp: thcon(unpacker, 7, 22, 1).only(Blackhole),
        out_data_format: thcon(unpacker, 8, 0, 4),
        throttle_mode: thcon(unpacker, 8, 4, 2),
        context_count: thcon(unpacker, 8, 6, 2),
        context_count_non_log2: thcon(unpacker, 9, 9, 3).only(Blackhole),
        context_count_non_log2_en: thcon(unpacker, 9, 12, 1).only(Blackhole),
        haloize_mode: thcon(unpacker, 8, 8, 1),
        tileize_mode: thcon(unpacker, 8, 9, 1),
        row_stride: thcon(unpacker, 8, 16, 12),
        src_reg_set_upd: thcon(unpacker, 8, 10, 1),
        unpack_if_sel: thcon(unpacker, 8, 11, 1),
        upsample_rate: thcon(unpacker, 8, 12, 2),
        upsample_and_interleave: thcon(unpacker, 8, 15, 1),
        ovrd_data_format: thcon(unpacker, 8, 14, 1),
        force_shared_exp: thcon(unpacker, 9, 8, 1),
        fifo: [thcon(unpacker, 10, 0, 17), thcon(unpacker, 11, 0, 17)],
        second_fifo: [thcon(unpacker, 40, 0, 17), thcon(unpacker, 41, 0, 17)],
        second_fifo_enabled: thcon(unpacker, 41, 17, 1).only(Blackhole),
        shift_amount: for_each!(i in 4: thcon(unpacker, 8, 16 + 4 * i, 4)),
        disable_zero_compress: for_each!(i in 8: thcon(unpacker, 9, i / 4 * 16 + i % 4, 1)),
        context_unpack_if_sel: for_each!(i in 8: thcon(unpacker, 9, i / 4 * 16 + 4 + i % 4, 1)),
        base_address: for_each!(i in 8: thcon(unpacker, 12 + i, 0, 32)),
        offset_address: for_each!(i in 4: thcon(unpacker, 28 + i, 0, 16)),
        context_in_data_format: for_each!(i in 8: thcon(unpacker, 28 + i % 4, 16 + i / 4 * 8, 4)),
        context_out_data_format: for_each!(i in 8: thcon(unpacker, 28 + i % 4, 20 + i / 4 * 8, 4)),
        dest_address: for_each!(i in 4: thcon(unpacker, 20 + i / 2, i % 2 * 16, 16)),
        tile_x_dim: for_each!(i in 4: thcon(unpacker, 22 + i / 2, i % 2 * 16, 16)),
        out_base: Field::new(bases, 0, 18).on_wormhole(wormhole_bases, 16, 16),
        out_strides: [
            Field::new(strides, 16, 16).on_wormhole(wormhole_strides, 12, 12),
            Field::new(strides + 1, 0, 16).on_wormhole(wormhole_strides + 1, 0, 12),
            Field::new(strides + 1, 16, 16).on_wormhole(wormhole_strides + 1, 12, 16),
        ],
        forced_shared_exp: Field::new(bases + 1, 0, 8).wormhole_word(wormhole_bases + 1),
        add_dest_addr_cntr: Field::new(bases + 1, 8, 1).wormhole_word(wormhole_bases + 1),
        src_unsigned: Field::new(1, 15 + unpacker, 1),
        clear_value: Field::new(53 + 10 * unpacker, 0, 19).only(Blackhole),
        src_set_base: ThreadField::new(5 + unpacker, 0, 2).wormhole_word(3 + unpacker),
        context_offset: context_control(8 * unpacker, 4),
        context_counter_reset: context_control(8 * unpacker + 4, 1),
        context_counter_increment: context_control(8 * unpacker + 5, 1),
        clear_stream_id: ThreadField::new(42 + unpacker, 0, 6).wormhole_word(40 + unpacker),
    }
}

pub(crate) static FIELDS: [Fields; 2] = [fields(0), fields(1)];

/// The fields of an unpacker's conversion, which has no copy for each context.
pub(crate) fn late_fields(unpacker: usize) -> Vec<(&'static str, Field)> {
    let Fields { in_data_format, out_data_format, .. } = FIELDS[unpacker];
    vec![("TileDescriptor.InDataFormat", in_data_format), ("Out_data_format", out_data_format)]
}

/// The whole of `UNPACK_MISC_CFG`.
pub(super) const CONTEXT_CONTROL: ThreadField = context_control(0, 16);
/// Unpacker 0's `BlobsYStart` for contexts 0 and 1, then 2 and 3.
pub(super) const CONTEXT_BLOBS_Y_START: [Field; 2] =
    [Field::new(51, 0, 32).wormhole_word(42), Field::new(52, 0, 32).wormhole_word(43)];
/// One bit serves both unpackers.
pub(super) const OVRD_DEFAULT_THROTTLE_MODE: Field = Field::new(70, 3, 1).only(Blackhole);
pub(crate) const SRCA_SET_OVRD_WITH_ADDR: ThreadField = ThreadField::new(5, 2, 1).wormhole_word(3);
