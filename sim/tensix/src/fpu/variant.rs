//! What tells one chip's Matrix Unit from the other's.

use ttsim_isa::Arch;

#[derive(Clone, Copy)]
pub(super) struct Variant {
    /// Each bank of Src remembers its format, which can take the place of the configured one. `SrcASrcB.md`
    pub(super) implies_formats: bool,
    /// Only the bits that the configured format can fill are read from Src. `MatrixUnit.md#pseudocode-helpers`
    pub(super) truncates_src: bool,
    /// `MatrixUnitArithmetic.md#differences-on-wormhole`
    pub(super) misnormalises_minus_one: bool,
    /// The sixteen rows of SrcA in a product start at a multiple of this. `MVMUL.md`
    pub(super) src_a_alignment: usize,
    /// With `Fp32_enabled`, moves take any float for TF32, and so write 32-bit rows of Dst. Cards do this though the manual does not
    /// say so (tenstorrent/tt-llk#1680, and `llk_math_fast_tilize.h` there).
    pub(super) widens_moves: bool,
    /// `ZEROACC` counts faces from the half of Dst that the thread addresses, and wraps. `ZEROACC.md`
    pub(super) clears_relative_faces: bool,
    /// `ZEROACC` of one row takes its width from the configuration, and can clear a second row. `ZEROACC.md`
    pub(super) clears_rows_of_configured_width: bool,
    /// `ZEROACC` of one row with an odd `AddrMod` clears that row's block of eight, as measured on cards.
    pub(super) odd_addr_mod_clears_block: bool,
    /// `ZEROACC` with Revert makes rows valid again, which tt-llk relies on. Otherwise it is undefined. `ZEROACC.md`
    pub(super) reverts: bool,
    /// A move of four rows into Src starts at a multiple of four, as the manual says. Blackhole cards align only the
    /// rows that they read.
    pub(super) aligns_src_writes: bool,
    /// `SHIFTXA` reads the face that the last instruction addressed, and not the first. `SHIFTXA.md`
    pub(super) shifts_last_face: bool,
}

impl Variant {
    const BLACKHOLE: Self = Self {
        implies_formats: true,
        truncates_src: false,
        misnormalises_minus_one: false,
        src_a_alignment: 16,
        widens_moves: true,
        clears_relative_faces: true,
        clears_rows_of_configured_width: false,
        odd_addr_mod_clears_block: true,
        reverts: true,
        aligns_src_writes: false,
        shifts_last_face: false,
    };
    const WORMHOLE: Self = Self {
        implies_formats: false,
        truncates_src: true,
        misnormalises_minus_one: true,
        src_a_alignment: 8,
        widens_moves: false,
        clears_relative_faces: false,
        clears_rows_of_configured_width: true,
        odd_addr_mod_clears_block: false,
        reverts: false,
        aligns_src_writes: true,
        shifts_last_face: true,
    };

    #[inline(always)]
    pub(super) const fn of(arch: Arch) -> &'static Self {
        arch.pick(&Self::BLACKHOLE, &Self::WORMHOLE)
    }
}
