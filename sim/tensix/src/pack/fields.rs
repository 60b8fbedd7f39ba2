//! The configuration that the packers read. Positions are those of `cfg_defines.h`.

use crate::config::{Field, ThreadField, View};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::Arch::{Blackhole, Wormhole};

pub(super) const DSTACC_VAL: Field = Field::new(0, 10, 4);
pub(super) const DSTACC_OVERRIDE: Field = Field::new(0, 14, 1);
/// `ALU_FORMAT_SPEC_REG2_Dstacc`, which Blackhole's packer ignores.
pub(super) const DSTACC: Field = Field::new(1, 25, 4).only(Wormhole);
pub(super) const GASKET_SRND_EN: Field = Field::new(1, 1, 1);
pub(super) const PACKER_SRND_EN: Field = Field::new(1, 2, 1);
pub(super) const APPLY_RELU: Field = Field::new(2, 2, 4);
pub(super) const RELU_THRESHOLD: Field = Field::new(2, 6, 16);
pub(super) const INT_DESCALE_ENABLE: Field = Field::new(8, 0, 1).wormhole_word(7);
pub(super) const INT_DESCALE_MODE: Field = Field::new(8, 1, 1).wormhole_word(7);
pub(super) const READ_32B_DATA: Field = common(18, 0, 1);
pub(super) const READ_UNSIGNED: Field = common(18, 1, 1);
pub(super) const READ_RAW: Field = common(18, 2, 1);
pub(super) const ROUND_10B_MANT: Field = common(18, 3, 1);
pub(super) const FACE_SET_SELECT_ENABLE: Field = common(19, 8, 1);
pub(super) const EDGE_MODE: Field = common(24, 16, 1);
const ALL_PACK_DISABLE_ZERO_COMPRESS_OVRD: Field = thcon(0, 2, 21, 1).only(Wormhole);

/// Only the low four bits of the field count.
pub(super) const INPUT_X_STRIDE: Field = common(12, 0, 4);

/// A field among the words from `PCK0_ADDR_CTRL` to `TILE_FACE_SET_MAPPING`, which come four earlier on Wormhole.
#[inline(always)]
const fn common(word: u8, shift: u8, width: u8) -> Field {
    Field::new(word, shift, width).wormhole_word(word - 4)
}

/// `PCK0_ADDR_BASE` and `PCK0_ADDR_CTRL` for one channel of the address counters.
pub(super) struct Strides {
    pub(super) base: Field,
    pub(super) y: Field,
    pub(super) z: Field,
    pub(super) w: Field,
}

const fn strides(channel: u8) -> Strides {
    let (xy, zw) = (12 + 2 * channel, 13 + 2 * channel);
    Strides {
        base: Field::new(16 + channel, 0, 18).on_wormhole(12 + channel, 0, 16),
        y: Field::new(xy, 16, 16).on_wormhole(xy - 4, 12, 12),
        z: Field::new(zw, 0, 16).on_wormhole(zw - 4, 0, 12),
        w: Field::new(zw, 16, 16).on_wormhole(zw - 4, 12, 16),
    }
}

pub(super) const INPUT: Strides = strides(0);
pub(super) const OUTPUT: Strides = strides(1);

#[inline]
pub(super) const fn whole_row_set(set: u32) -> Field {
    common(20 + set as u8, 0, 32)
}

#[inline]
pub(super) const fn row_set_mapping(set: u32, row: u32) -> Field {
    common(20 + set as u8, 2 * (row & 15) as u8, 2)
}

#[inline]
pub(super) const fn face_set_mapping(set: u32, face: u32) -> Field {
    common(36 + set as u8, 2 * (face & 15) as u8, 2)
}

#[inline]
pub(super) const fn edge_mask(index: u32) -> Field {
    common(24 + index as u8, 0, 16)
}

#[inline]
pub(super) const fn int_descale_value(plane: u32) -> Field {
    let word = (plane >> 2 & 15) as u8;
    Field::new(187 + word, 8 * (plane & 3) as u8, 5).wormhole_word(165 + word)
}

/// One of four sets of fields: a configuration context on Blackhole, and a packer's own on Wormhole. `PACR.md`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) struct ConfigContext(u8);

/// Declares a context's fields, each by an expression in the context's number.
macro_rules! context_fields {
    (|$number:ident| $($name:ident = $field:expr;)+) => {
        impl ConfigContext {$(
            #[inline]
            pub(super) fn $name(self) -> Field {
                const fn of($number: u8) -> Field {
                    $field
                }
                static FIELDS: [Field; 4] = [of(0), of(1), of(2), of(3)];
                FIELDS[usize::from(self.0 & 3)]
            }
        )+}
    };
}

/// A field of `THCON_SEC0_REG1`, `THCON_SEC0_REG8`, `THCON_SEC1_REG1` or `THCON_SEC1_REG8`.
const fn thcon(context: u8, word: u8, shift: u8, width: u8) -> Field {
    let word = 28 * (context % 2) + word;
    Field::new(68 + 48 * (context / 2) + word, shift, width).wormhole_word(56 + 40 * (context / 2) + word)
}

/// A bit of those registers that the chips keep in different places, each given as a word and a shift.
const fn moved(context: u8, blackhole: (u8, u8), wormhole: (u8, u8)) -> Field {
    let word = thcon(context, wormhole.0, 0, 1).place(Wormhole).word;
    thcon(context, blackhole.0, blackhole.1, 1).on_wormhole(word, wormhole.1, 1)
}

context_fields! {
    |n|
    row_start_section_size = thcon(n, 0, 0, 16);
    exp_section_size = thcon(n, 0, 16, 16);
    l1_dest_addr = thcon(n, 1, 0, 32);
    disable_zero_compress = thcon(n, 2, 0, 1);
    all_pack_disable_zero_compress = thcon(0, 2, 17 + n, 1).only(Wormhole);
    add_l1_dest_addr_offset = thcon(n, 2, 1, 1);
    addr_cnt_context = thcon(n, 2, 2, 2).only(Wormhole);
    disable_pack_zero_flags = moved(n, (2, 2), (3, 22));
    out_data_format = thcon(n, 2, 4, 4);
    in_data_format = thcon(n, 2, 8, 4);
    dis_shared_exp_assembler = thcon(n, 2, 12, 1);
    auto_set_last_pacr_intf_sel = thcon(n, 2, 13, 1).only(Blackhole);
    force_pack_per_max_xy_plane = thcon(n, 2, 13, 1).only(Wormhole);
    enable_out_fifo = thcon(n, 2, 14, 1);
    sub_l1_tile_header_size = thcon(n, 2, 15, 1);
    // Of Wormhole's packers only the first can read L1.
    source_interface_selection = if n == 0 { thcon(n, 2, 16, 1) } else { thcon(n, 2, 16, 1).only(Blackhole) };
    start_intf_pos = thcon(n & 2, 2, 17 + 2 * (n % 2), 2).only(Blackhole);
    add_tile_header_size = thcon(n, 2, 22 - 5 * (n % 2), 1);
    dis_y_pos_start_offset = thcon(n, 2, 23 - 5 * (n % 2), 1).only(Blackhole);
    l1_source_addr = thcon(n, 2, 24, 8);
    downsample_mask = thcon(n, 3, 0, 16);
    downsample_rate = thcon(n, 3, 16, 3).only(Blackhole);
    downsample_shift_count = thcon(n, 3, 16, 3).only(Wormhole);
    read_mode = thcon(n, 3, 19, 1).only(Wormhole);
    l1_acc = moved(n, (3, 19), (3, 21));
    exp_threshold_en = thcon(n, 3, 20, 1);
    lf8_4b_exp = thcon(n & 2, 3, 23, 1).only(Blackhole);
    exp_threshold = thcon(n, 3, 24, 8);
    limit_address = thcon(n | 1, 4 + 2 * (n % 2), 0, 17);
    fifo_size = thcon(n | 1, 5 + 2 * (n % 2), 0, 17);
    face_set_select = common(19, 2 * n, 2);
    row_set_select = common(24, 17 + 2 * n, 2);
    reads_per_xy_plane = common(28 + n, 8, 8);
    xys_per_tile = common(28 + n, 16, 7).only(Wormhole);
    yz_transposed = common(28 + n, 23, 1);
    auto_ctxt_inc_xys_cnt = common(28 + n, 24, 8).only(Blackhole);
    concat_mask = common(32 + n, 0, 16);
    dst_offset = Field::new(180 + n, 0, 12).wormhole_word(152 + n);
    z_offset = Field::new(180 + n, 12, 6).wormhole_word(152 + n);
}

impl ConfigContext {
    pub(super) fn new(number: usize) -> Self {
        Self(number as u8 & 3)
    }

    /// The manual's `PerformingCompression`.
    #[inline]
    pub(super) fn compresses(self, config: View) -> bool {
        let overridden = config.is(ALL_PACK_DISABLE_ZERO_COMPRESS_OVRD);
        !config.is(if overridden { self.all_pack_disable_zero_compress() } else { self.disable_zero_compress() })
    }
}

/// The fields of the stages that follow the address generators, which a `PACR` in flight may still read.
pub(crate) fn late_fields() -> Vec<(&'static str, Field)> {
    let of_context = |context: ConfigContext| {
        [
            ("Pack_L1_Acc", context.l1_acc()),
            ("In_data_format", context.in_data_format()),
            ("Out_data_format", context.out_data_format()),
            ("Exp_threshold_en", context.exp_threshold_en()),
            ("Exp_threshold", context.exp_threshold()),
            ("Downsample_mask", context.downsample_mask()),
        ]
    };
    let shared = [
        ("STACC_RELU_ApplyRelu", APPLY_RELU),
        ("STACC_RELU_ReluThreshold", RELU_THRESHOLD),
        ("PCK_DEST_RD_CTRL_Read_32b_data", READ_32B_DATA),
        ("PCK_DEST_RD_CTRL_Round_10b_mant", ROUND_10B_MANT),
        ("PCK_EDGE_MODE_mode", EDGE_MODE),
    ];
    let masks = (0..4).map(|index| ("PCK_EDGE_OFFSET_mask", edge_mask(index)));
    (0..4).map(ConfigContext::new).flat_map(of_context).chain(shared).chain(masks).collect()
}

pub(super) const ENABLE_ACC_STATS: ThreadField = ThreadField::new(45, 0, 1).wormhole_word(46);

/// The part of `ADDR_MOD_PACK_SEC` for one channel of the address counters.
pub(super) struct AddrMod {
    pub(super) y_increment: ThreadField,
    pub(super) y_carriage_return: ThreadField,
    pub(super) y_clear: ThreadField,
    pub(super) z_increment: ThreadField,
    pub(super) z_clear: ThreadField,
}

impl AddrMod {
    #[inline]
    pub(super) fn new(section: usize, channel: usize) -> Self {
        let (section, y, z) = ((section & 3) as u8, 6 * channel as u8, 12 + 2 * channel as u8);
        let field = |shift, width| ThreadField::new(37 + section, shift, width).wormhole_word(31 + section);
        Self {
            y_increment: field(y, 4),
            y_carriage_return: field(y + 4, 1),
            y_clear: field(y + 5, 1),
            z_increment: field(z, 1),
            z_clear: field(z + 1, 1),
        }
    }
}
