//! An instruction with its registers resolved: where it executes, and what the stalling logic knows of it.

use super::format::Format;
use super::lanes::{ALL_LANES, Mask, all_if};
use super::lreg::{GENERAL, INDIRECTION, RegisterSet};
use crate::dst::DstMap;
use crate::unit::{Context, Issued};
use borsh::{BorshDeserialize, BorshSerialize};
use std::hint::select_unpredictable;
use ttsim_isa::Arch;
use ttsim_isa::tensix::sfpu::{SfpuInstruction as Instruction, *};

/// The sub-units, the first four in the order of a macro's sequence. `VectorUnit.md#sub-units`
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) enum SubUnit {
    Simple,
    Mad,
    Round,
    Store,
    Load,
}

/// The bits of a mode field, lowest first.
#[inline(always)]
pub(super) fn mode_bits(mode: u8) -> [bool; 4] {
    [mode & 1 != 0, mode & 2 != 0, mode & 4 != 0, mode & 8 != 0]
}

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub(super) struct Operation {
    pub(super) issued: Issued,
    /// The lanes that execute it at all, whatever their flags.
    pub(super) lanes: Mask,
    /// For a load or a store, its place in Dst.
    pub(super) window: Window,
    pub(super) sub_unit: SubUnit,
    /// The registers behind the manual's `VB`, `VC` and `VD`, which a macro overrides.
    pub(super) vb: u8,
    pub(super) vc: u8,
    pub(super) vd: u8,
    /// Where the result goes: `vd`, unless a macro diverts it to the staging register.
    pub(super) target: u8,
}

/// What an opcode implies for the sub-unit and the registers.
#[derive(Clone, Copy)]
struct Form {
    sub_unit: SubUnit,
    /// VD is where `SFPLOAD` has it, and not where `SFPMAD` does.
    high_vd: bool,
    /// VD stands in for VB, with the lowest mode bit clear and set.
    vd_is_vb: [bool; 2],
    vd_is_vc: bool,
    /// The bits that each chip looks at. Wormhole ignores those of the modes that came with Blackhole.
    decoded_bits: [u32; 2],
}

impl Form {
    const fn of(opcode: u8) -> Self {
        let sub_unit = match opcode {
            SfpLoad::OPCODE | SfpLoadI::OPCODE | SfpLoadMacro::OPCODE | SfpNop::OPCODE => SubUnit::Load,
            SfpStore::OPCODE => SubUnit::Store,
            SfpMad::OPCODE | SfpAdd::OPCODE | SfpMul::OPCODE | SfpAddI::OPCODE | SfpMulI::OPCODE => SubUnit::Mad,
            SfpMul24::OPCODE | SfpLut::OPCODE | SfpLutFp32::OPCODE => SubUnit::Mad,
            SfpShft2::OPCODE | SfpStochRnd::OPCODE => SubUnit::Round,
            _ => SubUnit::Simple,
        };
        let vd_is_vb = match opcode {
            SfpAnd::OPCODE | SfpOr::OPCODE => [true, false],
            SfpIAdd::OPCODE | SfpShft::OPCODE | SfpXor::OPCODE | SfpSwap::OPCODE | SfpLe::OPCODE => [true; 2],
            SfpGt::OPCODE | SfpSetExp::OPCODE | SfpSetMan::OPCODE | SfpSetSgn::OPCODE => [true; 2],
            _ => [false; 2],
        };
        let high_vd = matches!(opcode, SfpLoad::OPCODE | SfpLoadI::OPCODE | SfpStore::OPCODE | SfpLut::OPCODE);
        let vd_is_vc = matches!(opcode, SfpMulI::OPCODE | SfpAddI::OPCODE);
        let newer_modes = match opcode {
            SfpMad::OPCODE | SfpAdd::OPCODE | SfpMul::OPCODE | SfpAddI::OPCODE | SfpMulI::OPCODE => 0b0011,
            SfpAnd::OPCODE | SfpOr::OPCODE | SfpPushC::OPCODE => 0b1111,
            SfpShft::OPCODE | SfpCast::OPCODE => 0b1110,
            SfpStochRnd::OPCODE => 1 << 22,
            _ => 0,
        };
        Self { sub_unit, high_vd, vd_is_vb, vd_is_vc, decoded_bits: [u32::MAX, !newer_modes] }
    }
}

/// A look-up spares each instruction a branch that the host would mispredict.
static FORMS: [Form; 256] = {
    let (mut forms, mut opcode) = ([Form::of(0); 256], 0);
    while opcode < forms.len() {
        forms[opcode] = Form::of(opcode as u8);
        opcode += 1;
    }
    forms
};

impl Operation {
    #[inline(always)]
    pub(super) fn new(arch: Arch, mut issued: Issued) -> Self {
        let form = &FORMS[(issued.word >> 24) as usize];
        issued.word &= form.decoded_bits[arch as usize];
        let SfpMad { vb, vc, vd, mod1, .. } = SfpMad::decode(issued.word);
        let vd = select_unpredictable(form.high_vd, SfpLoad::decode(issued.word).vd, vd);
        let vb = select_unpredictable(form.vd_is_vb[usize::from(mod1 % 2)], vd, vb);
        let vc = select_unpredictable(form.vd_is_vc, vd, vc);
        Self { issued, lanes: ALL_LANES, window: Window::default(), sub_unit: form.sub_unit, vb, vc, vd, target: vd }
    }

    #[inline(always)]
    pub(super) fn opcode(&self) -> u8 {
        (self.issued.word >> 24) as u8
    }

    #[inline(always)]
    fn mod1(&self) -> u8 {
        SfpMad::decode(self.issued.word).mod1
    }

    #[cold]
    pub(super) fn undefined(&self, context: &mut Context, page: &'static str, what: &'static str) {
        context.events.undefined(self.issued.site, page, what);
    }

    /// Whether it moves lanes sideways, which takes the round sub-unit a second cycle. `SFPSHFT2.md`
    #[inline(always)]
    pub(super) fn is_shuffle(&self) -> bool {
        self.opcode() == SfpShft2::OPCODE && matches!(self.mod1(), 2..=4)
    }

    /// Whether its result would leave the unit together with that of a shuffle from the cycle before.
    pub(super) fn collides_with_shuffle(&self) -> bool {
        let on_flags = [SfpSetCc::OPCODE, SfpEnCc::OPCODE, SfpCompC::OPCODE, SfpPushC::OPCODE, SfpPopC::OPCODE];
        let exempt = on_flags.contains(&self.opcode())
            || matches!(self.opcode(), SfpSwap::OPCODE | SfpTransp::OPCODE | SfpConfig::OPCODE);
        matches!(self.sub_unit, SubUnit::Simple | SubUnit::Round) && !exempt && !self.is_shuffle()
    }

    /// The registers that it is sure to read: [`Self::reads`], without the stalling logic's caution.
    pub(super) fn certain_reads(&self) -> RegisterSet {
        use Instruction as I;
        let (b, c, (seen, overlooked)) = (1 << self.vb, 1 << self.vc, self.reads());
        match Instruction::decode(self.issued.word) {
            Some(I::SfpMad(_) | I::SfpAdd(_) | I::SfpMul(_)) if self.mod1() & 4 != 0 => b | c | 1 << INDIRECTION,
            Some(I::SfpLutFp32(SfpLutFp32 { mod1, .. })) if mod1 & 10 == 10 => 0x0F | overlooked,
            Some(I::SfpStochRnd(SfpStochRnd { mod1, use_imm5, .. })) if use_imm5 || !matches!(mod1, 4 | 5) => c,
            Some(I::SfpShft2(SfpShft2 { mod1: 5, .. })) => b | c,
            Some(I::SfpShft2(SfpShft2 { mod1: 6, .. })) => b,
            _ => seen | overlooked,
        }
    }

    /// The registers that the stalling logic takes an instruction of the MAD sub-unit to write.
    #[inline(always)]
    pub(super) fn presumed_writes(&self) -> RegisterSet {
        let mode = match self.opcode() {
            SfpLut::OPCODE => SfpLut::decode(self.issued.word).mod0,
            SfpLutFp32::OPCODE => SfpLutFp32::decode(self.issued.word).mod1_mirror,
            _ => self.mod1(),
        };
        (all_if(mode & 8 != 0) | 1 << self.vd) & GENERAL_SET
    }

    /// The registers that the stalling logic takes it to read, and those that it overlooks.
    /// `SFPMAD.md#instruction-scheduling`
    #[inline(always)]
    pub(super) fn reads(&self) -> (RegisterSet, RegisterSet) {
        use Instruction as I;
        let [b, c, d] = [1 << self.vb, 1 << self.vc, 1 << self.vd];
        let [bit0, _, bit2, bit3] = mode_bits(self.mod1());
        let only_if = |condition, registers: RegisterSet| all_if(condition) & registers;
        let indirection = |condition| only_if(condition, 1 << INDIRECTION);
        let Some(instruction) = Instruction::decode(self.issued.word) else { return (0, 0) };
        match instruction {
            I::SfpNop(_) | I::SfpPushC(_) | I::SfpPopC(_) | I::SfpEnCc(_) | I::SfpCompC(_) => (0, 0),
            I::SfpLoad(SfpLoad { mod0, .. }) => (only_if(Format::keeps_a_half(mod0), d), 0),
            I::SfpLoadMacro(SfpLoadMacro { mod0, vd_lo, imm10, .. }) => {
                (only_if(Format::keeps_a_half(mod0), 1 << (imm10 % 2 * 4) << vd_lo), 0)
            }
            I::SfpLoadI(SfpLoadI { mod0, .. }) => (only_if(mod0 & 8 != 0, d), 0),
            I::SfpStore(_) => (d, 0),
            I::SfpMad(_) | I::SfpAdd(_) | I::SfpMul(_) | I::SfpMul24(_) => {
                (1 << SfpMad::decode(self.issued.word).va | b | c | all_if(bit2) | indirection(bit3), 0)
            }
            I::SfpMulI(_) | I::SfpAddI(_) => (c | indirection(bit3), 0),
            I::SfpLut(SfpLut { mod0, .. }) => (0x0F | indirection(mod0 & 8 != 0), 0),
            I::SfpLutFp32(SfpLutFp32 { mod1_mirror, .. }) => {
                (0x7F | indirection(mod1_mirror & 8 != 0), indirection(bit3))
            }
            I::SfpDivP2(_) | I::SfpExExp(_) | I::SfpExMan(_) | I::SfpAbs(_) | I::SfpNot(_) | I::SfpLz(_) => (c, 0),
            I::SfpCast(_) => (c, 0),
            I::SfpSetCc(_) => (only_if(!bit0 && !bit3, c), 0),
            I::SfpMov(_) => (only_if(!bit3, c), 0),
            I::SfpARecip(SfpARecip { mod1, .. }) => (c | only_if(mod1 == 1, b), 0),
            I::SfpSetExp(_) | I::SfpSetMan(_) | I::SfpSetSgn(_) => (c | only_if(!bit0, b), 0),
            I::SfpXor(_) | I::SfpLe(_) | I::SfpGt(_) | I::SfpStochRnd(_) => (b | c, 0),
            I::SfpTransp(_) => (GENERAL_SET, 0),
            I::SfpAnd(_) | I::SfpOr(_) => (c | d, b),
            I::SfpIAdd(_) => (c, only_if(!bit0, b)),
            I::SfpShft(_) => (only_if(!bit0 || bit2, c), only_if(!(bit0 && bit2), b)),
            I::SfpConfig(_) => (0, only_if(!bit0 || self.vd < 4, 1)),
            I::SfpSwap(SfpSwap { mod1: 0, .. }) => (b | c, 0),
            I::SfpSwap(_) => (0, b | c),
            I::SfpShft2(SfpShft2 { mod1, .. }) => match mod1 {
                0 => (0x0E, 0),
                1 => (0x0F, 0),
                2 => (0, 0x0E | c),
                3 | 4 => (0, c),
                6 => (d, b),
                _ => (c | d, b),
            },
        }
    }
}

const GENERAL_SET: RegisterSet = (1 << GENERAL) - 1;

/// The even or odd columns of four rows of Dst, and their format, as latched at issue.
#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Window {
    pub(super) address: u16,
    pub(super) format: Format,
    pub(super) map: DstMap,
}

/// The second cycle of `SFPSWAP`, which reads the registers again and moves what it finds.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub(super) struct Exchange {
    pub(super) operation: Operation,
    pub(super) enabled: Mask,
    pub(super) swapped: Mask,
}
