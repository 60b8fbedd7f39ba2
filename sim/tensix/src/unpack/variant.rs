//! Where the chips' unpackers differ, beyond the places of their fields. `UNPACR_Regular.md`

use ttsim_isa::Arch;

#[derive(Clone, Copy, Debug)]
pub(super) struct Variant {
    /// `Throttle_mode` counts only if told to, there is x8, and formats of 16 bits or more get twice what x4 names.
    pub(super) reads_wide: bool,
    /// The datums of 16 bits or more that are read before the address steps by the row stride.
    pub(super) wide_row_datums: u8,
    /// The largest values of formats with five bits of exponent become FP16's largest.
    pub(super) saturates: bool,
    /// Rows past the end of SrcA wrap round, and are not undefined.
    pub(super) wraps_src_a: bool,
    /// A burst from a misaligned address can lose datums at the end of a set of SrcA's rows.
    pub(super) drops_misaligned_bursts: bool,
    /// The two unpackers share ports of L1, so that each halves the other's speed if both want x2 or more.
    pub(super) shares_ports: bool,
    /// The index of a stream's `STREAM_MSG_DATA_CLEAR` register.
    stream_data_clear: u32,
}

impl Variant {
    #[inline]
    pub(super) const fn of(arch: Arch) -> Self {
        match arch {
            Arch::Blackhole => Self {
                reads_wide: true,
                wide_row_datums: 32,
                saturates: true,
                wraps_src_a: true,
                drops_misaligned_bursts: true,
                shares_ports: false,
                stream_data_clear: 266,
            },
            Arch::Wormhole => Self {
                reads_wide: false,
                wide_row_datums: 16,
                saturates: false,
                wraps_src_a: false,
                drops_misaligned_bursts: false,
                shares_ports: true,
                stream_data_clear: 22,
            },
        }
    }

    /// The register that tells a stream of the NoC overlay that a message has been consumed.
    pub(super) fn data_clear_register(self, stream: u32) -> u32 {
        0xFFB4_0000 + 0x1000 * stream + 4 * self.stream_data_clear
    }
}
