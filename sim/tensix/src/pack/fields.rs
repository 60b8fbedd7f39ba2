//! The configuration that Blackhole's packer reads. Positions are those of `cfg_defines.h`.

use crate::config::{Field, ThreadField};
use borsh::{BorshDeserialize, BorshSerialize};

pub(super) const DSTACC_VAL: Field = Field::new(0, 10, 4);
pub(super) const DSTACC_OVERRIDE: Field = Field::new(0, 14, 1);
pub(super) const GASKET_SRND_EN: Field = Field::new(1, 1, 1);
pub(super) const PACKER_SRND_EN: Field = Field::new(1, 2, 1);
pub(super) const APPLY_RELU: Field = Field::new(2, 2, 4);
pub(super) const RELU_THRESHOLD: Field = Field::new(2, 6, 16);
pub(super) const INT_DESCALE_ENABLE: Field = Field::new(8, 0, 1);
pub(super) const INT_DESCALE_MODE: Field = Field::new(8, 1, 1);
pub(super) const READ_32B_DATA: Field = Field::new(18, 0, 1);
pub(super) const READ_UNSIGNED: Field = Field::new(18, 1, 1);
pub(super) const READ_RAW: Field = Field::new(18, 2, 1);
pub(super) const ROUND_10B_MANT: Field = Field::new(18, 3, 1);
pub(super) const FACE_SET_SELECT_ENABLE: Field = Field::new(19, 8, 1);
pub(super) const EDGE_MODE: Field = Field::new(24, 16, 1);

/// Only the low four bits of the field count.
pub(super) const INPUT_X_STRIDE: Field = Field::new(12, 0, 4);

/// `PCK0_ADDR_BASE` and `PCK0_ADDR_CTRL` for one channel of the address counters.
pub(super) struct Strides {
    pub(super) base: Field,
    pub(super) y: Field,
    pub(super) z: Field,
    pub(super) w: Field,
}

pub(super) const INPUT: Strides = Strides {
    base: Field::new(16, 0, 18),
    y: Field::new(12, 16, 16),
    z: Field::new(13, 0, 16),
    w: Field::new(13, 16, 16),
};
pub(super) const OUTPUT: Strides = Strides {
    base: Field::new(17, 0, 18),
    y: Field::new(14, 16, 16),
    z: Field::new(15, 0, 16),
    w: Field::new(15, 16, 16),
};

pub(super) const fn whole_row_set(set: u32) -> Field {
    Field::new(20 + set as u8, 0, 32)
}

pub(super) const fn row_set_mapping(set: u32, row: u32) -> Field {
    Field::new(20 + set as u8, 2 * (row & 15) as u8, 2)
}

pub(super) const fn face_set_mapping(set: u32, face: u32) -> Field {
    Field::new(36 + set as u8, 2 * (face & 15) as u8, 2)
}

pub(super) const fn edge_mask(index: u32) -> Field {
    Field::new(24 + index as u8, 0, 16)
}

pub(super) const fn int_descale_value(plane: u32) -> Field {
    Field::new(187 + (plane >> 2 & 15) as u8, 8 * (plane & 3) as u8, 5)
}

/// The fields of which each of the four configuration contexts has its own. `PACR.md`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) struct ConfigContext(u8);

/// Declares a context's fields: the word in each context, the lowest bit in each, and the width.
macro_rules! context_fields {
    ($($name:ident = $words:expr, $shifts:expr, $width:literal;)+) => {
        impl ConfigContext {$(
            #[inline]
            pub(super) fn $name(self) -> Field {
                let index = usize::from(self.0 & 3);
                Field::new(const { $words }[index], const { $shifts }[index], $width)
            }
        )+}
    };
}

/// A word of `THCON_SEC0_REG1`, `THCON_SEC0_REG8`, `THCON_SEC1_REG1` and `THCON_SEC1_REG8`.
const fn thcon(word: u8) -> [u8; 4] {
    [68 + word, 96 + word, 116 + word, 144 + word]
}

const fn consecutive(first: u8) -> [u8; 4] {
    [first, first + 1, first + 2, first + 3]
}

context_fields! {
    row_start_section_size = thcon(0), [0; 4], 16;
    exp_section_size = thcon(0), [16; 4], 16;
    l1_dest_addr = thcon(1), [0; 4], 32;
    disable_zero_compress = thcon(2), [0; 4], 1;
    add_l1_dest_addr_offset = thcon(2), [1; 4], 1;
    disable_pack_zero_flags = thcon(2), [2; 4], 1;
    out_data_format = thcon(2), [4; 4], 4;
    in_data_format = thcon(2), [8; 4], 4;
    dis_shared_exp_assembler = thcon(2), [12; 4], 1;
    auto_set_last_pacr_intf_sel = thcon(2), [13; 4], 1;
    enable_out_fifo = thcon(2), [14; 4], 1;
    sub_l1_tile_header_size = thcon(2), [15; 4], 1;
    source_interface_selection = thcon(2), [16; 4], 1;
    start_intf_pos = [70, 70, 118, 118], [17, 19, 17, 19], 2;
    add_tile_header_size = thcon(2), [22, 17, 22, 17], 1;
    dis_y_pos_start_offset = thcon(2), [23, 18, 23, 18], 1;
    l1_source_addr = thcon(2), [24; 4], 8;
    downsample_mask = thcon(3), [0; 4], 16;
    downsample_rate = thcon(3), [16; 4], 3;
    l1_acc = thcon(3), [19; 4], 1;
    exp_threshold_en = thcon(3), [20; 4], 1;
    lf8_4b_exp = [71, 71, 119, 119], [23; 4], 1;
    exp_threshold = thcon(3), [24; 4], 8;
    limit_address = [100, 102, 148, 150], [0; 4], 17;
    fifo_size = [101, 103, 149, 151], [0; 4], 17;
    face_set_select = [19; 4], [0, 2, 4, 6], 2;
    row_set_select = [24; 4], [17, 19, 21, 23], 2;
    reads_per_xy_plane = consecutive(28), [8; 4], 8;
    yz_transposed = consecutive(28), [23; 4], 1;
    auto_ctxt_inc_xys_cnt = consecutive(28), [24; 4], 8;
    concat_mask = consecutive(32), [0; 4], 16;
    dst_offset = consecutive(180), [0; 4], 12;
    z_offset = consecutive(180), [12; 4], 6;
}

impl ConfigContext {
    pub(super) fn new(number: usize) -> Self {
        Self(number as u8 & 3)
    }
}

pub(super) const ENABLE_ACC_STATS: ThreadField = ThreadField::new(45, 0, 1);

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
        let (word, y, z) = (37 + (section & 3) as u8, 6 * channel as u8, 12 + 2 * channel as u8);
        Self {
            y_increment: ThreadField::new(word, y, 4),
            y_carriage_return: ThreadField::new(word, y + 4, 1),
            y_clear: ThreadField::new(word, y + 5, 1),
            z_increment: ThreadField::new(word, z, 1),
            z_clear: ThreadField::new(word, z + 1, 1),
        }
    }
}
