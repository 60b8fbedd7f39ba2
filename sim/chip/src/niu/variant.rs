//! What software can tell apart in the two chips' NIUs. `NoC/MemoryMap.md` of each

use crate::spec::ChipSpec;
use ttsim_isa::Arch;

/// How a request initiator holds its two addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Addressing {
    /// 64 bits, with the coordinates in a third register. Lengths and byte enables have 64 bits too.
    Wide,
    /// 36 bits, with the coordinates above them, which a command replaces by their translations.
    Packed,
}

pub(super) struct Variant {
    pub(super) addressing: Addressing,
    /// The binary logarithm of the distance between request initiators.
    pub(super) initiator_shift: u32,
    /// The offset of `NOC_CMD_CTRL`, which follows an initiator's fields and precedes the two identifications.
    pub(super) command: u32,
    /// The offset of the four ECC registers, which the counters' clearing and the initiators' status follow.
    pub(super) errors: u32,
    /// The end of the configuration registers.
    pub(super) configuration_end: u32,
    /// Whether the status register gives the room in request FIFOs, and not a bit for each busy initiator.
    pub(super) request_fifos: bool,
    pub(super) interrupts: bool,
    /// Bytes in a flit as software knows it, whatever `noc.flit_bytes` is: the unit of alignment and of counters.
    pub(super) word_bytes: u32,
    /// What both addresses of a write with byte enables must be multiples of.
    pub(super) enables_alignment: u64,
    /// Whether an inline write to L1 is safe, and takes byte enables.
    pub(super) inline_to_l1: bool,
    /// Whether there are parallel additions and the operations of Zaamo.
    pub(super) arithmetic_atomics: bool,
    /// Whether both NoCs may use a DRAM endpoint at once. Blackhole's arbiter then drops requests (SYS-1419).
    shares_dram_endpoints: bool,
    /// `dram_view_size` in the vendor's descriptors ends this far below the top of a channel.
    reserved_dram_bytes: u64,
}

impl ChipSpec {
    /// Bytes of data in the largest packet.
    pub fn packet_bytes(&self) -> u32 {
        256 * Variant::of(self.arch).word_bytes
    }

    /// Bytes of a DRAM channel that programs may use. The rest, at its top, is reserved.
    pub fn usable_dram_bytes(&self) -> u64 {
        self.dram_channel_bytes - Variant::of(self.arch).reserved_dram_bytes
    }

    pub(crate) fn shares_dram_endpoints(&self) -> bool {
        Variant::of(self.arch).shares_dram_endpoints
    }
}

impl Variant {
    #[inline]
    pub(super) fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::Blackhole => &Self {
                addressing: Addressing::Wide,
                initiator_shift: 11,
                command: 0x40,
                errors: 0x50,
                configuration_end: 0x180,
                request_fifos: true,
                interrupts: true,
                word_bytes: 64,
                enables_alignment: 1,
                inline_to_l1: false,
                arithmetic_atomics: true,
                shares_dram_endpoints: false,
                reserved_dram_bytes: 16 << 20,
            },
            Arch::Wormhole => &Self {
                addressing: Addressing::Packed,
                initiator_shift: 10,
                command: 0x28,
                errors: 0x40,
                configuration_end: 0x13C,
                request_fifos: false,
                interrupts: false,
                word_bytes: 32,
                enables_alignment: 32,
                inline_to_l1: true,
                arithmetic_atomics: false,
                shares_dram_endpoints: true,
                reserved_dram_bytes: 0,
            },
        }
    }

    /// The initiator in whose block a register lies, and its offset there.
    #[inline]
    pub(super) fn locate(&self, offset: u32) -> (usize, u32) {
        ((offset >> self.initiator_shift) as usize, offset & ((1 << self.initiator_shift) - 1))
    }
}
