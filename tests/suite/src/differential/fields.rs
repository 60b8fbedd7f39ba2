//! The configuration fields of the plain pipeline, as `cfg_defines.h` places them on Blackhole.
//!
//! They are stated apart from the simulator's own, so that a mistake there shows.

use ttsim_isa::Arch;

/// A field of the shared configuration: word, lowest bit, width.
#[derive(Clone, Copy, Debug)]
pub struct Field(pub u8, pub u8, pub u8);

/// A field of a thread's own configuration: word, lowest bit, width.
#[derive(Clone, Copy, Debug)]
pub struct ThreadField(pub u8, pub u8, pub u8);

impl Field {
    /// This `THCON_SEC0` field's place for either unpacker.
    pub fn of_unpacker(self, unpacker: usize) -> Self {
        Self(self.0 + 48 * unpacker as u8, self.1, self.2)
    }

    /// Its place on a chip. Of Wormhole, this knows the words that the FPU's and the SFPU's cases set.
    pub(super) fn on(self, arch: Arch) -> Self {
        let Self(word, shift, width) = self;
        match (arch, word) {
            (Arch::Blackhole, _) | (_, ..=6) => self,
            (_, 12) => Self(8, shift / 16 * 12, 12),
            (_, 16..40) => Self(word - 4, shift, width),
            (_, 64..112) => Self(word - 12, shift, width),
            (_, 112..152) => Self(word - 20, shift, width),
            (_, 186) => Self(164, shift, width),
            _ => panic!("no place on Wormhole is given for {self:?}"),
        }
    }
}

impl ThreadField {
    /// Its place on a chip, likewise.
    pub(super) fn on(self, arch: Arch) -> Self {
        let word = match (arch, self.0) {
            (Arch::Blackhole, word) => word,
            (_, 5) => 3,
            (_, 13) => 9,
            (_, 29) => 24,
            (_, 37) => 31,
            _ => panic!("no place on Wormhole is given for {self:?}"),
        };
        Self(word, self.1, self.2)
    }
}

pub(super) const SRC_FORMATS: [Field; 2] = [Field(1, 17, 4), Field(1, 21, 4)];
pub(super) const DST_FORMAT: Field = Field(1, 25, 4);
pub(super) const FPU_FP32: Field = Field(1, 29, 1);
pub(super) const SFPU_FP32: Field = Field(1, 30, 1);

pub(super) const TILE_FORMAT: Field = Field(64, 0, 4);
pub(super) const TILE_UNCOMPRESSED: Field = Field(64, 4, 1);
pub(super) const TILE_X_DIM: Field = Field(64, 16, 16);
pub(super) const TILE_Y_DIM: Field = Field(65, 0, 8);
pub(super) const TILE_Z_DIM: Field = Field(65, 16, 8);
pub(super) const UNPACK_OUT_FORMAT: Field = Field(72, 0, 4);
pub(super) const UNPACK_THROTTLE: Field = Field(72, 4, 2);
pub(super) const CONTEXT_0_UNCOMPRESSED: Field = Field(73, 0, 1);
pub(super) const CONTEXT_0_TO_DST: Field = Field(73, 4, 1);
pub(super) const CONTEXT_0_BASE: Field = Field(76, 0, 32);
pub(super) const CONTEXT_0_DEST: Field = Field(84, 0, 16);
pub(super) const CONTEXT_0_X_DIM: Field = Field(86, 0, 16);
pub(super) const SRC_A_ROW_FROM_ADDRESS: ThreadField = ThreadField(5, 2, 1);

pub(super) const PACK_Y_STRIDE: Field = Field(12, 16, 16);
pub(super) const PACK_READ_32_BITS: Field = Field(18, 0, 1);
pub(super) const PACK_EDGE_MASK_0: Field = Field(24, 0, 16);
pub(super) const PACK_READS_PER_PLANE: Field = Field(28, 8, 8);
pub(super) const PACK_EXPONENT_SECTION: Field = Field(68, 16, 16);
pub(super) const PACK_ADDRESS: Field = Field(69, 0, 32);
pub(super) const PACK_UNCOMPRESSED: Field = Field(70, 0, 1);
pub(super) const PACK_OUT_FORMAT: Field = Field(70, 4, 4);
pub(super) const PACK_IN_FORMAT: Field = Field(70, 8, 4);
pub(super) const PACK_MOD_0_Y_INCREMENT: ThreadField = ThreadField(37, 0, 4);
