//! The table of vector operations on registers, with what each does to an element.

use super::element::Element;
use crate::rv32::float::Precision;
use Operand::{Absent, Index16, Mask, Scalar, Single, Vector};
use std::cmp::Ordering;

/// What a register field stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    Absent,
    /// A group with elements of this many quarters of SEW. `vs1` may instead be a scalar or an immediate.
    Vector(u32),
    /// Element 0 of a register, as wide.
    Single(u32),
    /// A group with elements of 16 bits.
    Index16,
    Mask,
    Scalar,
}

/// What `v0` is to an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Masking {
    Optional,
    Operand,
    Never,
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) vd: Operand,
    pub(super) vs2: Operand,
    pub(super) vs1: Operand,
    pub(super) masking: Masking,
    /// The assembler takes `vs1` before `vs2`.
    pub(super) swapped: bool,
}

const fn shape(vd: Operand, vs2: Operand, vs1: Operand) -> Shape {
    Shape { vd, vs2, vs1, masking: Masking::Optional, swapped: false }
}

const fn unmasked(shape: Shape) -> Shape {
    Shape { masking: Masking::Never, ..shape }
}

const SEW: Operand = Vector(4);
const DOUBLE: Operand = Vector(8);
const SAME: Shape = shape(SEW, SEW, SEW);
const WIDEN: Shape = shape(DOUBLE, SEW, SEW);
const WIDE: Shape = shape(DOUBLE, DOUBLE, SEW);
const NARROW: Shape = shape(SEW, DOUBLE, SEW);
const MAC: Shape = Shape { swapped: true, ..SAME };
const WIDEN_MAC: Shape = Shape { swapped: true, ..WIDEN };
const COMPARE: Shape = shape(Mask, SEW, SEW);
const CARRY: Shape = Shape { masking: Masking::Operand, ..SAME };
const CARRY_ON: Shape = Shape { masking: Masking::Operand, ..COMPARE };
const CARRY_OUT: Shape = unmasked(COMPARE);
const SPLAT: Shape = unmasked(shape(SEW, Absent, SEW));
const INSERT: Shape = unmasked(shape(Single(4), Absent, SEW));
const EXTRACT: Shape = unmasked(shape(Scalar, Single(4), Absent));
const REDUCE: Shape = shape(Single(4), SEW, Single(4));
const WIDEN_SUM: Shape = shape(Single(8), SEW, Single(8));
const LOGIC: Shape = unmasked(shape(Mask, Mask, Mask));
const COUNT: Shape = shape(Scalar, Mask, Absent);
const SCAN: Shape = shape(Mask, Mask, Absent);
const IOTA: Shape = shape(SEW, Mask, Absent);
const INDEX: Shape = shape(SEW, Absent, Absent);
const UNARY: Shape = shape(SEW, SEW, Absent);
const TWICE: Shape = shape(SEW, Vector(2), Absent);
const FOURFOLD: Shape = shape(SEW, Vector(1), Absent);
const UP: Shape = shape(DOUBLE, SEW, Absent);
const DOWN: Shape = shape(SEW, DOUBLE, Absent);
const GATHER: Shape = shape(SEW, SEW, Index16);
const COMPRESS: Shape = unmasked(shape(SEW, SEW, Mask));
const WHOLE: Shape = unmasked(UNARY);

/// How the elements are walked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Iteration {
    /// Each gives the same element of the destination, a register at a time.
    Map,
    /// The same, but an element at a time.
    Serial,
    /// Each gives the next one's `b`, and the last gives the result.
    Fold,
    /// Those that `vs1` selects give the first elements of the destination.
    Pack,
    /// Only element 0, whatever `vl` is.
    First,
    /// All of some whole registers, whatever `vl` and `vtype` are.
    Whole,
}

// Sets of `funct3` values. Bit 8 makes the immediate unsigned.
const IV: u16 = 1 << 0;
const FV: u16 = 1 << 1;
const MV: u16 = 1 << 2;
const II: u16 = 1 << 3;
const IX: u16 = 1 << 4;
const FF: u16 = 1 << 5;
const MX: u16 = 1 << 6;
pub(super) const UNSIGNED_IMMEDIATE: u16 = 1 << 8;
const IVX: u16 = IV | IX;
const IXI: u16 = IX | II;
const IVXI: u16 = IVX | II;
const IXU: u16 = IXI | UNSIGNED_IMMEDIATE;
const IVXU: u16 = IVXI | UNSIGNED_IMMEDIATE;
const MVX: u16 = MV | MX;
const FVF: u16 = FV | FF;

pub(super) struct Row {
    pub(super) funct6: u32,
    /// The value of the `vs1` field, where that is no operand.
    pub(super) selector: u32,
    /// `_` stands for the letter of `vs1`'s kind.
    pub(super) mnemonic: &'static str,
    pub(super) forms: u16,
    pub(super) shape: Shape,
    pub(super) iteration: Iteration,
    pub(super) operation: fn(&mut Element) -> i128,
}

macro_rules! operations {
    ($e:ident: $($funct6:literal $(/ $selector:literal)? $name:literal $forms:ident $shape:ident $iteration:ident $value:expr;)+) => {
        /// In the order of `funct6`.
        pub(super) const ROWS: &[Row] = &[$(Row {
            funct6: $funct6,
            selector: 0 $(| $selector)?,
            mnemonic: $name,
            forms: $forms,
            shape: $shape,
            iteration: Iteration::$iteration,
            operation: |$e| Into::<i128>::into($value),
        },)+];
    };
}

const F: Precision = Precision::SINGLE;

// The conversions that name a rounding mode round to nearest, as everything does.
operations! { e:
    0x00    "vadd.v_"          IVXI SAME      Map    e.a.u() + e.b.u();
    0x00    "vredsum.vs"       MV   REDUCE    Fold   e.a.u() + e.b.u();
    0x00    "vfadd.v_"         FVF  SAME      Map    F.add(e.a.bits, e.b.bits, e.raised);
    0x01    "vredand.vs"       MV   REDUCE    Fold   e.a.u() & e.b.u();
    0x01    "vfredusum.vs"     FV   REDUCE    Fold   F.add(e.a.bits, e.b.bits, e.raised);
    0x02    "vsub.v_"          IVX  SAME      Map    e.a.u() - e.b.u();
    0x02    "vredor.vs"        MV   REDUCE    Fold   e.a.u() | e.b.u();
    0x02    "vfsub.v_"         FVF  SAME      Map    F.add(e.a.bits, e.b.negated(), e.raised);
    0x03    "vrsub.v_"         IXI  SAME      Map    e.b.u() - e.a.u();
    0x03    "vredxor.vs"       MV   REDUCE    Fold   e.a.u() ^ e.b.u();
    0x03    "vfredosum.vs"     FV   REDUCE    Fold   F.add(e.a.bits, e.b.bits, e.raised);
    0x04    "vminu.v_"         IVX  SAME      Map    e.a.u().min(e.b.u());
    0x04    "vredminu.vs"      MV   REDUCE    Fold   e.a.u().min(e.b.u());
    0x04    "vfmin.v_"         FVF  SAME      Map    F.extreme(Ordering::Less, e.a.bits, e.b.bits, e.raised);
    0x05    "vmin.v_"          IVX  SAME      Map    e.a.s().min(e.b.s());
    0x05    "vredmin.vs"       MV   REDUCE    Fold   e.a.s().min(e.b.s());
    0x05    "vfredmin.vs"      FV   REDUCE    Fold   F.extreme(Ordering::Less, e.a.bits, e.b.bits, e.raised);
    0x06    "vmaxu.v_"         IVX  SAME      Map    e.a.u().max(e.b.u());
    0x06    "vredmaxu.vs"      MV   REDUCE    Fold   e.a.u().max(e.b.u());
    0x06    "vfmax.v_"         FVF  SAME      Map    F.extreme(Ordering::Greater, e.a.bits, e.b.bits, e.raised);
    0x07    "vmax.v_"          IVX  SAME      Map    e.a.s().max(e.b.s());
    0x07    "vredmax.vs"       MV   REDUCE    Fold   e.a.s().max(e.b.s());
    0x07    "vfredmax.vs"      FV   REDUCE    Fold   F.extreme(Ordering::Greater, e.a.bits, e.b.bits, e.raised);
    0x08    "vaaddu.v_"        MVX  SAME      Map    e.rounded(e.a.u() + e.b.u(), 1);
    0x08    "vfsgnj.v_"        FVF  SAME      Map    F.with_sign(e.a.bits, e.b.bits);
    0x09    "vand.v_"          IVXI SAME      Map    e.a.u() & e.b.u();
    0x09    "vaadd.v_"         MVX  SAME      Map    e.rounded(e.a.s() + e.b.s(), 1);
    0x09    "vfsgnjn.v_"       FVF  SAME      Map    F.with_sign(e.a.bits, e.b.negated());
    0x0A    "vor.v_"           IVXI SAME      Map    e.a.u() | e.b.u();
    0x0A    "vasubu.v_"        MVX  SAME      Map    e.rounded(e.a.u() - e.b.u(), 1);
    0x0A    "vfsgnjx.v_"       FVF  SAME      Map    F.with_sign(e.a.bits, e.a.bits ^ e.b.bits);
    0x0B    "vxor.v_"          IVXI SAME      Map    e.a.u() ^ e.b.u();
    0x0B    "vasub.v_"         MVX  SAME      Map    e.rounded(e.a.s() - e.b.s(), 1);
    0x0C    "vrgather.v_"      IVXU SAME      Serial e.at(e.offset());
    0x0E    "vrgatherei16.vv"  IV   GATHER    Serial e.at(e.offset());
    0x0E    "vslideup.v_"      IXU  SAME      Map    if e.index < e.offset() { e.d.u() } else { e.at(e.index - e.offset()) };
    0x0E    "vslide1up.vx"     MX   SAME      Map    if e.index == 0 { e.b.u() } else { e.at(e.index - 1) };
    0x0E    "vfslide1up.vf"    FF   SAME      Map    if e.index == 0 { e.b.u() } else { e.at(e.index - 1) };
    0x0F    "vslidedown.v_"    IXU  SAME      Map    e.at(e.index + e.offset());
    0x0F    "vslide1down.vx"   MX   SAME      Map    if e.index + 1 == e.length { e.b.u() } else { e.at(e.index + 1) };
    0x0F    "vfslide1down.vf"  FF   SAME      Map    if e.index + 1 == e.length { e.b.u() } else { e.at(e.index + 1) };
    0x10    "vadc.v_m"         IVXI CARRY     Map    e.a.u() + e.b.u() + e.carry;
    0x10/0  "vmv.x.s"          MV   EXTRACT   First  e.a.s();
    0x10/16 "vcpop.m"          MV   COUNT     Fold   e.seen + e.a.u();
    0x10/17 "vfirst.m"         MV   COUNT     Fold   if e.seen == 0 && e.a.bits != 0 { e.index } else { e.b.s() };
    0x10    "vmv.s.x"          MX   INSERT    Map    e.b.u();
    0x10/0  "vfmv.f.s"         FV   EXTRACT   First  e.a.u();
    0x10    "vfmv.s.f"         FF   INSERT    Map    e.b.u();
    0x11    "vmadc.v_m"        IVXI CARRY_ON  Map    (e.a.u() + e.b.u() + e.carry) >> e.a.width;
    0x11    "vmadc.v_"         IVXI CARRY_OUT Map    (e.a.u() + e.b.u()) >> e.a.width;
    0x12    "vsbc.v_m"         IVX  CARRY     Map    e.a.u() - e.b.u() - e.carry;
    0x12/4  "vzext.vf4"        MV   FOURFOLD  Map    e.a.u();
    0x12/5  "vsext.vf4"        MV   FOURFOLD  Map    e.a.s();
    0x12/6  "vzext.vf2"        MV   TWICE     Map    e.a.u();
    0x12/7  "vsext.vf2"        MV   TWICE     Map    e.a.s();
    0x12/0  "vfcvt.xu.f.v"     FV   UNARY     Map    F.integer(e.a.bits, e.d.width, false, e.raised);
    0x12/1  "vfcvt.x.f.v"      FV   UNARY     Map    F.integer(e.a.bits, e.d.width, true, e.raised);
    0x12/2  "vfcvt.f.xu.v"     FV   UNARY     Map    F.round(e.a.u() as f64, e.raised);
    0x12/3  "vfcvt.f.x.v"      FV   UNARY     Map    F.round(e.a.s() as f64, e.raised);
    0x12/6  "vfcvt.rtz.xu.f.v" FV   UNARY     Map    F.integer(e.a.bits, e.d.width, false, e.raised);
    0x12/7  "vfcvt.rtz.x.f.v"  FV   UNARY     Map    F.integer(e.a.bits, e.d.width, true, e.raised);
    0x12/10 "vfwcvt.f.xu.v"    FV   UP        Map    F.round(e.a.u() as f64, e.raised);
    0x12/11 "vfwcvt.f.x.v"     FV   UP        Map    F.round(e.a.s() as f64, e.raised);
    0x12/16 "vfncvt.xu.f.w"    FV   DOWN      Map    F.integer(e.a.bits, e.d.width, false, e.raised);
    0x12/17 "vfncvt.x.f.w"     FV   DOWN      Map    F.integer(e.a.bits, e.d.width, true, e.raised);
    0x12/22 "vfncvt.rtz.xu.f.w" FV  DOWN      Map    F.integer(e.a.bits, e.d.width, false, e.raised);
    0x12/23 "vfncvt.rtz.x.f.w" FV   DOWN      Map    F.integer(e.a.bits, e.d.width, true, e.raised);
    0x13    "vmsbc.v_m"        IVX  CARRY_ON  Map    e.a.u() < e.b.u() + e.carry;
    0x13    "vmsbc.v_"         IVX  CARRY_OUT Map    e.a.u() < e.b.u();
    0x13/16 "vfclass.v"        FV   UNARY     Map    F.class(e.a.bits);
    0x14/1  "vmsbf.m"          MV   SCAN      Map    e.seen + e.a.u() == 0;
    0x14/2  "vmsof.m"          MV   SCAN      Map    e.seen == 0 && e.a.bits != 0;
    0x14/3  "vmsif.m"          MV   SCAN      Map    e.seen == 0;
    0x14/16 "viota.m"          MV   IOTA      Serial e.seen;
    0x14/17 "vid.v"            MV   INDEX     Map    e.index;
    0x17    "vmerge.v_m"       IVXI CARRY     Map    if e.carry == 0 { e.a.u() } else { e.b.u() };
    0x17    "vmv.v._"          IVXI SPLAT     Map    e.b.u();
    0x17    "vcompress.vm"     MV   COMPRESS  Pack   e.a.u();
    0x17    "vfmerge.vfm"      FF   CARRY     Map    if e.carry == 0 { e.a.u() } else { e.b.u() };
    0x17    "vfmv.v.f"         FF   SPLAT     Map    e.b.u();
    0x18    "vmseq.v_"         IVXI COMPARE   Map    e.a.u() == e.b.u();
    0x18    "vmandn.mm"        MV   LOGIC     Map    e.a.u() & !e.b.u();
    0x18    "vmfeq.v_"         FVF  COMPARE   Map    F.equal(e.a.bits, e.b.bits, e.raised);
    0x19    "vmsne.v_"         IVXI COMPARE   Map    e.a.u() != e.b.u();
    0x19    "vmand.mm"         MV   LOGIC     Map    e.a.u() & e.b.u();
    0x19    "vmfle.v_"         FVF  COMPARE   Map    F.compare(Ordering::is_le, e.a.bits, e.b.bits, e.raised);
    0x1A    "vmsltu.v_"        IVX  COMPARE   Map    e.a.u() < e.b.u();
    0x1A    "vmor.mm"          MV   LOGIC     Map    e.a.u() | e.b.u();
    0x1B    "vmslt.v_"         IVX  COMPARE   Map    e.a.s() < e.b.s();
    0x1B    "vmxor.mm"         MV   LOGIC     Map    e.a.u() ^ e.b.u();
    0x1B    "vmflt.v_"         FVF  COMPARE   Map    F.compare(Ordering::is_lt, e.a.bits, e.b.bits, e.raised);
    0x1C    "vmsleu.v_"        IVXI COMPARE   Map    e.a.u() <= e.b.u();
    0x1C    "vmorn.mm"         MV   LOGIC     Map    e.a.u() | !e.b.u();
    0x1C    "vmfne.v_"         FVF  COMPARE   Map    !F.equal(e.a.bits, e.b.bits, e.raised);
    0x1D    "vmsle.v_"         IVXI COMPARE   Map    e.a.s() <= e.b.s();
    0x1D    "vmnand.mm"        MV   LOGIC     Map    !(e.a.u() & e.b.u());
    0x1D    "vmfgt.vf"         FF   COMPARE   Map    F.compare(Ordering::is_gt, e.a.bits, e.b.bits, e.raised);
    0x1E    "vmsgtu.v_"        IXI  COMPARE   Map    e.a.u() > e.b.u();
    0x1E    "vmnor.mm"         MV   LOGIC     Map    !(e.a.u() | e.b.u());
    0x1F    "vmsgt.v_"         IXI  COMPARE   Map    e.a.s() > e.b.s();
    0x1F    "vmxnor.mm"        MV   LOGIC     Map    !(e.a.u() ^ e.b.u());
    0x1F    "vmfge.vf"         FF   COMPARE   Map    F.compare(Ordering::is_ge, e.a.bits, e.b.bits, e.raised);
    0x20    "vsaddu.v_"        IVXI SAME      Map    e.unsigned(e.a.u() + e.b.u());
    0x21    "vsadd.v_"         IVXI SAME      Map    e.signed(e.a.s() + e.b.s());
    0x22    "vssubu.v_"        IVX  SAME      Map    e.unsigned(e.a.u() - e.b.u());
    0x23    "vssub.v_"         IVX  SAME      Map    e.signed(e.a.s() - e.b.s());
    0x24    "vmulhu.v_"        MVX  SAME      Map    (e.a.u() * e.b.u()) >> e.a.width;
    0x24    "vfmul.v_"         FVF  SAME      Map    F.multiply(e.a.bits, e.b.bits, e.raised);
    0x25    "vsll.v_"          IVXU SAME      Map    e.a.u() << e.shift();
    0x25    "vmul.v_"          MVX  SAME      Map    e.a.u() * e.b.u();
    0x26    "vmulhsu.v_"       MVX  SAME      Map    (e.a.s() * e.b.u()) >> e.a.width;
    0x27    "vsmul.v_"         IVX  SAME      Map    e.signed(e.rounded(e.a.s() * e.b.s(), e.a.width - 1));
    0x27/0  "vmv1r.v"          II   WHOLE     Whole  e.a.u();
    0x27/1  "vmv2r.v"          II   WHOLE     Whole  e.a.u();
    0x27/3  "vmv4r.v"          II   WHOLE     Whole  e.a.u();
    0x27/7  "vmv8r.v"          II   WHOLE     Whole  e.a.u();
    0x27    "vmulh.v_"         MVX  SAME      Map    (e.a.s() * e.b.s()) >> e.a.width;
    0x27    "vfrsub.vf"        FF   SAME      Map    F.add(e.b.bits, e.a.negated(), e.raised);
    0x28    "vsrl.v_"          IVXU SAME      Map    e.a.u() >> e.shift();
    0x28    "vfmadd.v_"        FVF  MAC       Map    F.multiply_add(e.b.bits, e.d.bits, e.a.bits, e.raised);
    0x29    "vsra.v_"          IVXU SAME      Map    e.a.s() >> e.shift();
    0x29    "vmadd.v_"         MVX  MAC       Map    e.a.u() + e.b.u() * e.d.u();
    0x29    "vfnmadd.v_"       FVF  MAC       Map    F.multiply_add(e.b.negated(), e.d.bits, e.a.negated(), e.raised);
    0x2A    "vssrl.v_"         IVXU SAME      Map    e.rounded(e.a.u(), e.shift());
    0x2A    "vfmsub.v_"        FVF  MAC       Map    F.multiply_add(e.b.bits, e.d.bits, e.a.negated(), e.raised);
    0x2B    "vssra.v_"         IVXU SAME      Map    e.rounded(e.a.s(), e.shift());
    0x2B    "vnmsub.v_"        MVX  MAC       Map    e.a.u() - e.b.u() * e.d.u();
    0x2B    "vfnmsub.v_"       FVF  MAC       Map    F.multiply_add(e.b.negated(), e.d.bits, e.a.bits, e.raised);
    0x2C    "vnsrl.w_"         IVXU NARROW    Map    e.a.u() >> e.shift();
    0x2C    "vfmacc.v_"        FVF  MAC       Map    F.multiply_add(e.b.bits, e.a.bits, e.d.bits, e.raised);
    0x2D    "vnsra.w_"         IVXU NARROW    Map    e.a.s() >> e.shift();
    0x2D    "vmacc.v_"         MVX  MAC       Map    e.d.u() + e.b.u() * e.a.u();
    0x2D    "vfnmacc.v_"       FVF  MAC       Map    F.multiply_add(e.b.negated(), e.a.bits, e.d.negated(), e.raised);
    0x2E    "vnclipu.w_"       IVXU NARROW    Map    e.unsigned(e.rounded(e.a.u(), e.shift()));
    0x2E    "vfmsac.v_"        FVF  MAC       Map    F.multiply_add(e.b.bits, e.a.bits, e.d.negated(), e.raised);
    0x2F    "vnclip.w_"        IVXU NARROW    Map    e.signed(e.rounded(e.a.s(), e.shift()));
    0x2F    "vnmsac.v_"        MVX  MAC       Map    e.d.u() - e.b.u() * e.a.u();
    0x2F    "vfnmsac.v_"       FVF  MAC       Map    F.multiply_add(e.b.negated(), e.a.bits, e.d.bits, e.raised);
    0x30    "vwredsumu.vs"     IV   WIDEN_SUM Fold   e.a.u() + e.b.u();
    0x30    "vwaddu.v_"        MVX  WIDEN     Map    e.a.u() + e.b.u();
    0x31    "vwredsum.vs"      IV   WIDEN_SUM Fold   e.a.s() + e.b.s();
    0x31    "vwadd.v_"         MVX  WIDEN     Map    e.a.s() + e.b.s();
    0x32    "vwsubu.v_"        MVX  WIDEN     Map    e.a.u() - e.b.u();
    0x33    "vwsub.v_"         MVX  WIDEN     Map    e.a.s() - e.b.s();
    0x34    "vwaddu.w_"        MVX  WIDE      Map    e.a.u() + e.b.u();
    0x35    "vwadd.w_"         MVX  WIDE      Map    e.a.s() + e.b.s();
    0x36    "vwsubu.w_"        MVX  WIDE      Map    e.a.u() - e.b.u();
    0x37    "vwsub.w_"         MVX  WIDE      Map    e.a.s() - e.b.s();
    0x38    "vwmulu.v_"        MVX  WIDEN     Map    e.a.u() * e.b.u();
    0x3A    "vwmulsu.v_"       MVX  WIDEN     Map    e.a.s() * e.b.u();
    0x3B    "vwmul.v_"         MVX  WIDEN     Map    e.a.s() * e.b.s();
    0x3C    "vwmaccu.v_"       MVX  WIDEN_MAC Map    e.d.u() + e.b.u() * e.a.u();
    0x3D    "vwmacc.v_"        MVX  WIDEN_MAC Map    e.d.u() + e.b.s() * e.a.s();
    0x3E    "vwmaccus.vx"      MX   WIDEN_MAC Map    e.d.u() + e.b.u() * e.a.s();
    0x3F    "vwmaccsu.v_"      MVX  WIDEN_MAC Map    e.d.u() + e.b.s() * e.a.u();
}
