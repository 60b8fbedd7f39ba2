//! Where the chips' cores differ in kind. Where they differ in time, see [`super::CoreTiming`].

use super::csr::Cfg0;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Breach;
use ttsim_isa::Arch;
use ttsim_isa::rv32::{self, Instruction, Op};

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub(crate) struct Variant {
    /// It has CSRs, and the extensions beyond RV32IM.
    extended: bool,
    /// `fence` drains the queues; otherwise it is a `nop`.
    pub(super) fences: bool,
    /// A prediction is an address, so going to the next instruction is all one whether or not a branch is taken.
    /// Otherwise it is an outcome, and each branch takes an entry of the predictor.
    pub(super) predicts_addresses: bool,
    /// Results are forwarded from behind a load that is still in flight; see `in_order.rs`.
    pub(super) forwards_freely: bool,
    /// NCRISC and an Ethernet tile's core have an instruction RAM.
    pub(super) instruction_ram: bool,
}

impl Variant {
    pub(crate) fn of(arch: Arch) -> Self {
        match arch {
            Arch::Blackhole => Self {
                extended: true,
                fences: true,
                predicts_addresses: true,
                forwards_freely: true,
                instruction_ram: false,
            },
            Arch::Wormhole => Self {
                extended: false,
                fences: false,
                predicts_addresses: false,
                forwards_freely: false,
                instruction_ram: true,
            },
        }
    }

    /// A core without `cfg0` also lacks what that register can turn off.
    pub(super) fn cfg0_at_reset(self) -> Cfg0 {
        if self.extended { Cfg0::AT_RESET } else { Cfg0::STRONG_ORDER | Cfg0::NO_FUSION }
    }

    #[inline]
    pub(super) fn decode(self, word: u32) -> Instruction {
        if self.extended { rv32::decode(word) } else { rv32::decode_rv32im(word) }
    }

    pub(super) fn decode_line(self, raw: &[u8; 16]) -> [Instruction; 4] {
        std::array::from_fn(|word| self.decode(u32::from_le_bytes(raw.as_chunks().0[word])))
    }

    #[cold]
    pub(super) fn illegal(self, word: u32) -> Breach {
        let name = match rv32::decode(word).op {
            Op::Illegal => String::new(),
            Op::Extension => " (floating point or vector)".into(),
            op => format!(" ({})", op.mnemonic()),
        };
        let rule = if self.extended {
            "the cores have RV32IM, Zicsr, Zaamo, Zba, Zbb and parts of F, Zfh and V"
        } else {
            "this chip's cores have only RV32IM, and no CSRs; compile with -march=rv32im -mabi=ilp32"
        };
        Breach::rule(format!("illegal instruction {word:#010x}{name}: {rule}"))
    }
}
