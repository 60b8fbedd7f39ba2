//! What the stages that both chips share must know about the chip.

use ttsim_isa::Arch;

#[derive(Clone, Copy, Debug)]
pub(super) struct Variant {
    /// Blackhole has one packer with four read interfaces, and Wormhole four packers.
    pub(super) packers: usize,
    /// The intermediate format is `ALU_FORMAT_SPEC_REG2_Dstacc`, and not `In_data_format`.
    pub(super) follows_dstacc: bool,
    /// Every 16 datums share an exponent, whichever rows they come from.
    pub(super) blocks_span_rows: bool,
    /// With bit 31 of the first packer's `L1_Dest_addr`, the others' count from it.
    pub(super) relative_addresses: bool,
    /// The shift from the output counters' address to units of L1.
    pub(super) output_shift: u32,
    /// Edge masks are defined for a tile position with `pack_yz_transposed`.
    pub(super) masks_transposed_tiles: bool,
    /// Accumulating into a BFP format is undefined, and not merely useless.
    pub(super) forbids_bfp_accumulation: bool,
    /// The columns whose exponents the histogram counts. Blackhole cards count one datum in eight, taken to be the first.
    pub(super) histogram_columns: u16,
}

impl Variant {
    #[inline]
    pub(super) const fn of(arch: Arch) -> Self {
        match arch {
            Arch::Blackhole => Self {
                packers: 1,
                follows_dstacc: false,
                blocks_span_rows: false,
                relative_addresses: false,
                output_shift: 4,
                masks_transposed_tiles: false,
                forbids_bfp_accumulation: true,
                histogram_columns: 0x0101,
            },
            Arch::Wormhole => Self {
                packers: 4,
                follows_dstacc: true,
                blocks_span_rows: true,
                relative_addresses: true,
                output_shift: 0,
                masks_transposed_tiles: true,
                forbids_bfp_accumulation: false,
                histogram_columns: u16::MAX,
            },
        }
    }
}
