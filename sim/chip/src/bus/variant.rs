//! How the chips' tiles differ. `BabyRISCV/README.md#memory-map`, `SoftReset.md`, `PIC.md`

use ttsim_isa::Arch;

pub(crate) struct Variant {
    /// Registers among the tile's own say where cores start. Without them, the coprocessor's configuration does.
    pub(crate) reset_registers: bool,
    /// A reset zeroes a core's local RAM.
    pub(crate) clears_local_ram: bool,
    /// Others reach each core's local RAM, and a snapshot of its `pc`.
    pub(crate) slow_path: bool,
    /// The PIC interrupts cores, which otherwise can only poll it.
    pub(crate) interrupts: bool,
    /// NCRISC and the NoC reach TDMA-RISC too.
    pub(crate) open_tdma: bool,
    /// Dst is in the TRISCs' memory map.
    pub(crate) mapped_dst: bool,
}

impl Variant {
    #[inline]
    pub(crate) fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::Blackhole => &Self {
                reset_registers: true,
                clears_local_ram: true,
                slow_path: true,
                interrupts: true,
                open_tdma: false,
                mapped_dst: true,
            },
            Arch::Wormhole => &Self {
                reset_registers: false,
                clears_local_ram: false,
                slow_path: false,
                interrupts: false,
                open_tdma: true,
                mapped_dst: false,
            },
        }
    }
}
