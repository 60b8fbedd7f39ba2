//! The Matrix Unit (FPU). `MatrixUnit.md`
//!
//! An instruction reads its configuration and operands, and writes its results, in the cycle that it issues. The
//! hardware's interlocks keep every documented reader away until the results would have landed, so the unit only
//! notes when each interlock opens and needs no events.

mod arithmetic;
mod fields;
mod moves;
mod non_finite;
mod registers;
mod settings;
#[cfg(test)]
mod tests;
mod variant;

pub(crate) use fields::{Formats, Style, configured_format};

use crate::config::View;
use crate::dst::DstMap;
use crate::rwc::Rwc;
use crate::unit::{BackendUnit, Context, Issued, Refusal, Shared, Stall, opcode};
use borsh::{BorshDeserialize, BorshSerialize};
use settings::Settings;
use ttsim_base::Breach;
use ttsim_isa::Arch;
use ttsim_isa::matrix::{Elementwise, SrcRow};
use ttsim_isa::tensix::fpu::{ElwAdd, FpuInstruction, GmPool, MovA2D, MovB2D, MovD2A, MvMul};
use ttsim_traces::{Cycle, parameters};
use variant::Variant;

parameters! {
    /// The timing of the Matrix Unit. It takes one instruction in each cycle.
    pub struct FpuTiming in "fpu" {
        /// Cycles from the issue of an arithmetic instruction to its result.
        arithmetic_latency in 1..=100 = 5, Documented, "TensixCoprocessor/MatrixUnit.md";
        /// Cycles from an arithmetic instruction to the next instruction that reads the same 8x16 block of Dst.
        dst_block_cycles in 1..=100 = 6, Measured,
            "tests/calibration/tables/tensix.csv, tx_issue.bh.mvmul.1thread and tx_issue.bh.elwadd.1thread: 8,192 \
             instructions on one block in 49,088 cycles",
            wormhole = 5, Documented, "WormholeB0/TensixTile/TensixCoprocessor/Dst.md#instruction-scheduling";
        /// Cycles from a move into Dst to the next multiplication, pool or move out of Dst.
        move_to_dst_cycles in 1..=100 = 4, Documented, "TensixCoprocessor/MOVA2D.md";
        /// Cycles from a move into SrcA to the next instruction of another kind.
        move_to_src_a_cycles in 1..=100 = 2, Documented, "TensixCoprocessor/MOVD2A.md";
        /// Cycles from a move into SrcB to the next instruction of another kind.
        move_to_src_b_cycles in 1..=100 = 4, Documented, "TensixCoprocessor/MOVD2B.md";
        /// Cycles for which `SHIFTXB` occupies the unit.
        shift_src_b_cycles in 1..=100 = 2, Documented, "TensixCoprocessor/SHIFTXB.md";
    }
}

const SRC_A: usize = 0;
const SRC_B: usize = 1;

/// The groups of instructions that the interlocks tell apart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// The multiplications and pools.
    Accumulate,
    /// `ELWADD` and `ELWSUB`.
    Add,
    MoveToDst,
    DstToSrcA,
    SrcBToSrcA,
    DstToSrcB,
    ShiftSrcB,
    /// Those that finish in one cycle.
    Simple,
}

/// The shapes of `Dst += SrcB @ SrcA`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Product {
    EightRows,
    FourRows,
    /// One row of SrcB, onto every other row of a block.
    Broadcast,
    /// What is left of the legacy instructions: eight rows, with a product of zero.
    Zero,
}

/// The Matrix Unit.
#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Fpu {
    timing: FpuTiming,
    /// When the unit next takes any instruction.
    free_at: Cycle,
    /// When the latest move into Dst, into SrcA and into SrcB stops holding other instructions up.
    moved_to_dst_at: Cycle,
    moved_to_src_at: [Cycle; 2],
    drained_at: [Cycle; 3],
    busy_cycles: u64,
    /// The row of SrcA that the latest instruction addressed, which is all that `SHIFTXA` has to go by.
    last_src_a_row: u8,
    /// `ALU_ACC_CTRL_Zero_Flag_disabled_dst` as the latest instruction saw it; it acts one instruction late.
    reads_invalid_rows: bool,
    #[borsh(skip)]
    settings: Settings,
}

/// One instruction's view of the unit and of its thread.
struct Execution<'a, 'b> {
    fpu: &'a mut Fpu,
    context: &'a mut Context<'b>,
    instruction: Issued,
    map: DstMap,
}

impl Fpu {
    pub(crate) fn new(timing: FpuTiming) -> Self {
        Self {
            timing,
            free_at: Cycle::ZERO,
            moved_to_dst_at: Cycle::ZERO,
            moved_to_src_at: [Cycle::ZERO; 2],
            drained_at: [Cycle::ZERO; 3],
            busy_cycles: 0,
            last_src_a_row: 0,
            reads_invalid_rows: false,
            settings: Settings::default(),
        }
    }

    /// A copy of [`Self::issue_decoded`] for the commonest instruction, which the compiler can simplify.
    #[inline(never)]
    fn issue_product(&mut self, instruction: Issued, context: &mut Context) -> Result<(), Refusal> {
        let decoded = FpuInstruction::MvMul(MvMul::decode_on(context.arch(), instruction.word));
        self.issue_decoded(decoded, instruction, context)
    }

    #[inline(never)]
    fn issue_any(&mut self, instruction: Issued, context: &mut Context) -> Result<(), Refusal> {
        let arch = context.arch();
        let decoded =
            FpuInstruction::decode_on(arch, instruction.word).ok_or_else(|| not_modelled(arch, instruction))?;
        self.issue_decoded(decoded, instruction, context)
    }

    #[inline(always)]
    fn issue_decoded(
        &mut self,
        decoded: FpuInstruction,
        instruction: Issued,
        context: &mut Context,
    ) -> Result<(), Refusal> {
        let (kind, needs) = classify(decoded);
        let shared = &*context.shared;
        if let Some(src) = [SRC_A, SRC_B].into_iter().find(|&src| needs[src] && !shared.src[src].fpu_may_read()) {
            return Err(Refusal::Waits(Stall::SrcNotValid(src as u8)));
        }
        let open_at = self.open_at(kind);
        if open_at > context.now {
            return Err(Refusal::Until(open_at));
        }
        let key = Settings::key(shared, instruction.thread);
        if self.settings.key != key {
            self.settings = Settings::decode(shared, instruction.thread);
        }
        let Settings { map, reads_invalid_rows, .. } = self.settings;
        Execution { fpu: self, context, instruction, map }.execute(decoded)?;
        if !matches!(kind, Kind::Simple | Kind::ShiftSrcB) {
            self.reads_invalid_rows = reads_invalid_rows;
        }
        if !context.instant {
            self.occupy(kind, instruction.thread, context.now);
        }
        self.busy_cycles += u64::from(if kind == Kind::ShiftSrcB { self.timing.shift_src_b_cycles } else { 1 });
        Ok(())
    }

    /// The first cycle in which the interlocks let an instruction of this kind in.
    #[inline(always)]
    fn open_at(&self, kind: Kind) -> Cycle {
        let unless = |exempt: bool, cycle: Cycle| if exempt { Cycle::ZERO } else { cycle };
        let reads_dst = matches!(kind, Kind::Accumulate | Kind::DstToSrcA | Kind::DstToSrcB);
        (self.free_at)
            .max(unless(!reads_dst, self.moved_to_dst_at))
            .max(unless(matches!(kind, Kind::DstToSrcA | Kind::SrcBToSrcA), self.moved_to_src_at[SRC_A]))
            .max(unless(kind == Kind::DstToSrcB, self.moved_to_src_at[SRC_B]))
    }

    /// Closes the interlocks behind an instruction.
    #[inline(always)]
    fn occupy(&mut self, kind: Kind, thread: usize, now: Cycle) {
        let timing = &self.timing;
        self.free_at = now + 1;
        let (interlock, cycles) = match kind {
            Kind::Accumulate | Kind::Add => (None, timing.arithmetic_latency),
            Kind::MoveToDst => (Some(&mut self.moved_to_dst_at), timing.move_to_dst_cycles),
            Kind::DstToSrcA | Kind::SrcBToSrcA => (Some(&mut self.moved_to_src_at[SRC_A]), timing.move_to_src_a_cycles),
            Kind::DstToSrcB => (Some(&mut self.moved_to_src_at[SRC_B]), timing.move_to_src_b_cycles),
            Kind::ShiftSrcB => (Some(&mut self.free_at), timing.shift_src_b_cycles),
            Kind::Simple => (None, 1),
        };
        if let Some(interlock) = interlock {
            *interlock = now + cycles;
        }
        self.drained_at[thread] = self.drained_at[thread].max(now + cycles);
    }
}

/// An instruction's kind, and whether it waits for SrcA and for SrcB.
#[inline(always)]
fn classify(instruction: FpuInstruction) -> (Kind, [bool; 2]) {
    use FpuInstruction::*;
    match instruction {
        MvMul(_) | DotPv(_) | GaPool(_) | GmPool(_) | ElwMul(_) => (Kind::Accumulate, [true, true]),
        Conv3S1(_) | Conv3S2(_) | MfConv3S1(_) | APool3S1(_) | APool3S2(_) => (Kind::Accumulate, [true, true]),
        MPool3S1(_) | MPool3S2(_) => (Kind::Accumulate, [true, true]),
        ElwAdd(_) | ElwSub(_) => (Kind::Add, [true, true]),
        MovA2D(_) => (Kind::MoveToDst, [true, false]),
        MovB2D(_) => (Kind::MoveToDst, [false, true]),
        MovDbgA2D(_) | MovDbgB2D(_) => (Kind::MoveToDst, [false, false]),
        MovD2A(_) => (Kind::DstToSrcA, [false, false]),
        MovD2B(_) => (Kind::DstToSrcB, [false, false]),
        MovB2A(_) => (Kind::SrcBToSrcA, [false, true]),
        ShiftXB(_) => (Kind::ShiftSrcB, [false, true]),
        ShiftXA(_) => (Kind::Simple, [true, false]),
        TrnspSrcB(_) => (Kind::Simple, [false, true]),
        _ => (Kind::Simple, [false, false]),
    }
}

#[cold]
fn not_modelled(arch: Arch, instruction: Issued) -> Refusal {
    let what = format!("the instruction `{}`", ttsim_isa::tensix::disassemble(arch, instruction.word));
    Breach::not_modelled(what).at(instruction.site).into()
}

impl BackendUnit for Fpu {
    #[inline(always)]
    fn issue(&mut self, instruction: Issued, context: &mut Context) -> Result<(), Refusal> {
        if opcode(instruction.word) == MvMul::OPCODE {
            self.issue_product(instruction, context)
        } else {
            self.issue_any(instruction, context)
        }
    }

    #[inline]
    fn advance(&mut self, _: &mut Context) -> Result<(), Breach> {
        Ok(())
    }

    #[inline]
    fn next_event(&self, _: &Shared) -> Cycle {
        Cycle::NEVER
    }

    #[inline]
    fn drained_at(&self, thread: usize) -> Cycle {
        self.drained_at[thread]
    }

    fn busy_cycles(&self) -> u64 {
        self.busy_cycles
    }

    fn reset(&mut self) {
        *self = Self { busy_cycles: self.busy_cycles, ..Self::new(self.timing) };
    }
}

impl Execution<'_, '_> {
    /// Instructions that share their fields are decoded as one of them.
    #[inline(always)]
    fn execute(mut self, decoded: FpuInstruction) -> Result<(), Refusal> {
        use FpuInstruction as I;
        let (arch, word) = (self.context.arch(), self.instruction.word);
        // Multiplies, then flips banks and steps the counters by the fields of instruction `$i`.
        macro_rules! multiply {
            ($i:ident, $product:expr) => {{
                self.matrix_product($product, $i.dst_row)?;
                self.finish([$i.flip_src_a, $i.flip_src_b], $i.addr_mod);
            }};
        }
        match decoded {
            I::MvMul(i) => multiply!(i, if i.broadcast_src_b_row { Product::Broadcast } else { Product::EightRows }),
            I::DotPv(i) => multiply!(i, Product::EightRows),
            I::GaPool(i) if i.all_16_rows => multiply!(i, Product::FourRows),
            I::Conv3S1(i) => multiply!(i, Product::Zero),
            I::Conv3S2(i) => multiply!(i, Product::Zero),
            I::MfConv3S1(i) => multiply!(i, Product::Zero),
            I::APool3S1(i) => multiply!(i, Product::Zero),
            I::APool3S2(i) => multiply!(i, Product::Zero),
            I::ElwAdd(i) => self.elementwise(Elementwise::Add, i)?,
            I::ElwSub(_) => self.elementwise(Elementwise::Subtract, ElwAdd::decode_on(arch, word))?,
            I::ElwMul(_) => {
                self.elementwise(Elementwise::Multiply, ElwAdd { add_dst: true, ..ElwAdd::decode_on(arch, word) })?
            }
            I::GmPool(i) if i.all_16_rows => self.max_pool(i, None)?,
            I::MPool3S1(_) | I::MPool3S2(_) => {
                self.undefined("MatrixUnit.md", "ttsim executes MPOOL3S1 and MPOOL3S2 as a GMPOOL of zeros");
                self.max_pool(GmPool::decode_on(arch, word), Some(&[SrcRow::ZERO; _]))?;
            }
            I::MovA2D(_) | I::MovDbgA2D(_) => self.move_src_a_to_dst(MovA2D::decode_on(arch, word)),
            I::MovB2D(_) | I::MovDbgB2D(_) => self.move_src_b_to_dst(MovB2D::decode_on(arch, word)),
            I::MovD2A(i) => self.move_dst_to_src(SRC_A, i)?,
            I::MovD2B(_) => self.move_dst_to_src(SRC_B, MovD2A::decode_on(arch, word))?,
            I::MovB2A(i) => self.move_src_b_to_src_a(i),
            I::ZeroAcc(i) => self.zero_dst(i),
            I::ZeroSrc(i) => self.zero_src(i),
            I::TrnspSrcB(_) => self.transpose_src_b(),
            I::ShiftXA(i) => self.shift_src_a(i),
            I::ShiftXB(i) => self.shift_src_b(i),
            I::ClearDvalid(i) => self.clear_dvalid(i),
            I::SetRwc(i) => self.set_counters(i),
            I::IncRwc(i) => self.step_counters(i),
            // The operand cache is never stale here.
            I::GateSrcRst(_) => {}
            I::SetAShrMH0(_) | I::SetAShrMH1(_) | I::SetAShrMH(_) | I::SetAShrMV(_) | I::SetPkEdgOf(_) => {
                self.unmodelled(
                    "ttsim ignores SETASHRM* and SETPKEDGOF, because no documented instruction reads their masks",
                );
            }
            I::SetIBRwc(_) => {
                self.unmodelled("ttsim ignores SETIBRWC, because no documented instruction reads its counter")
            }
            I::GmPool(_) | I::GaPool(_) => {
                return Err(
                    Breach::not_modelled("pooling a single row, which the ISA manual does not describe,").into()
                );
            }
            I::TrnspSrcA(_) | I::RareB(_) => return Err(not_modelled(arch, self.instruction)),
        }
        Ok(())
    }

    #[inline]
    fn config(&self) -> View<'_> {
        self.context.shared.config.view(self.instruction.thread)
    }

    #[inline]
    fn variant(&self) -> &'static Variant {
        Variant::of(self.context.arch())
    }

    #[inline]
    fn rwc(&self) -> &Rwc {
        &self.context.shared.rwcs[self.instruction.thread]
    }

    /// The row of `Dst16b` or `Dst32b` that an instruction's field names, before wrapping and alignment.
    #[inline]
    fn dst_row(&self, field: usize) -> usize {
        field + self.rwc().dst.get() + self.fpu.settings.dst_offset
    }

    /// Refuses the instruction while an earlier one's write to the block of this valid bit is in the pipeline.
    #[inline]
    fn await_block(&self, flag: usize) -> Result<(), Refusal> {
        let readable_at = self.context.shared.dst.readable_at(flag);
        if readable_at > self.context.now { Err(Refusal::Until(readable_at)) } else { Ok(()) }
    }

    #[inline]
    fn hold_block(&mut self, flag: usize, cycles: u32) {
        let until = if self.context.instant { Cycle::ZERO } else { self.context.now + cycles };
        self.context.shared.dst.hold_until(flag, until);
    }

    #[cold]
    fn undefined(&mut self, page: &'static str, what: &'static str) {
        self.context.events.undefined(self.instruction.site, page, what);
    }

    #[cold]
    fn unmodelled(&mut self, what: &'static str) {
        self.context.events.unmodelled(self.instruction.site, what);
    }

    #[inline]
    fn apply_addr_mod(&mut self, addr_mod: usize) {
        let (Shared { config, rwcs, .. }, thread) = (&mut *self.context.shared, self.instruction.thread);
        rwcs[thread].apply_addr_mod(config.view(thread), addr_mod);
    }

    /// Moves to the other bank of each chosen Src, giving the last one back unless the thread has disabled that.
    #[inline]
    fn flip_banks(&mut self, flips: [bool; 2]) {
        for src in [SRC_A, SRC_B].into_iter().filter(|&src| flips[src]) {
            if self.config().own(fields::CLR_DVALID_DISABLE[src]) == 0 {
                self.context.shared.src[src].hand_to_unpacker();
            }
            self.context.shared.src[src].flip_fpu_bank();
        }
    }

    /// How every arithmetic instruction ends.
    #[inline(always)]
    fn finish(&mut self, flips: [bool; 2], addr_mod: usize) {
        self.fpu.last_src_a_row = self.rwc().src[SRC_A].get() as u8;
        if flips != [false; 2] {
            self.flip_banks(flips);
        }
        self.apply_addr_mod(addr_mod);
    }
}
