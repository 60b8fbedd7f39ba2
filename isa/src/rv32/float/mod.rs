//! The parts of the F and Zfh extensions that the cores have. `BabyRISCV/InstructionSet.md`
//!
//! There is no division or square root, and the rounding mode of an instruction or of `fcsr` is ignored.

mod arithmetic;

pub use arithmetic::{Exceptions, Precision};

use super::registers::{File, SINK, register_name};
use std::cmp::Ordering;

/// The register files of `rd`, `rs1`, `rs2` and `rs3`, and the bits that select the operation.
struct Shape([File; 4], u32);

const ROUNDING_MODE: u32 = 0x7000;
const LOAD: Shape = Shape([File::F, File::X, File::None, File::None], 0x0000_707F);
const STORE: Shape = Shape([File::None, File::X, File::F, File::None], 0x0000_707F);
const FUSED: Shape = Shape([File::F; 4], 0x0600_007F);
const ROUNDED: Shape = Shape([File::F, File::F, File::F, File::None], 0xFE00_007F);
const EXACT: Shape = Shape(ROUNDED.0, 0xFE00_707F);
const COMPARE: Shape = Shape([File::X, File::F, File::F, File::None], 0xFE00_707F);
const CONVERT: Shape = Shape([File::F, File::F, File::None, File::None], 0xFFF0_007F);
const TO_INTEGER: Shape = Shape([File::X, File::F, File::None, File::None], 0xFFF0_007F);
const TO_FLOAT: Shape = Shape(LOAD.0, 0xFFF0_007F);
const MOVE_OUT: Shape = Shape(TO_INTEGER.0, 0xFFF0_707F);
const MOVE_IN: Shape = Shape(LOAD.0, 0xFFF0_707F);

struct Row {
    op: Op,
    shape: Shape,
    /// The mnemonic and bits for single precision, then for half.
    forms: [(&'static str, u32); 2],
}

macro_rules! operations {
    ($($op:ident $shape:ident $single:literal $single_bits:literal $half:literal $half_bits:literal)+) => {
        /// A floating-point operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op {
            $(#[doc = concat!("`", $single, "`, `", $half, "`")] $op,)+
        }

        const ROWS: &[Row] =
            &[$(Row { op: Op::$op, shape: $shape, forms: [($single, $single_bits), ($half, $half_bits)] },)+];
    };
}

operations! {
    Load         LOAD       "flw"       0x0000_2007 "flh"       0x0000_1007
    Store        STORE      "fsw"       0x0000_2027 "fsh"       0x0000_1027
    Add          ROUNDED    "fadd.s"    0x0000_0053 "fadd.h"    0x0400_0053
    Sub          ROUNDED    "fsub.s"    0x0800_0053 "fsub.h"    0x0C00_0053
    Mul          ROUNDED    "fmul.s"    0x1000_0053 "fmul.h"    0x1400_0053
    Madd         FUSED      "fmadd.s"   0x0000_0043 "fmadd.h"   0x0400_0043
    Msub         FUSED      "fmsub.s"   0x0000_0047 "fmsub.h"   0x0400_0047
    Nmsub        FUSED      "fnmsub.s"  0x0000_004B "fnmsub.h"  0x0400_004B
    Nmadd        FUSED      "fnmadd.s"  0x0000_004F "fnmadd.h"  0x0400_004F
    Sgnj         EXACT      "fsgnj.s"   0x2000_0053 "fsgnj.h"   0x2400_0053
    Sgnjn        EXACT      "fsgnjn.s"  0x2000_1053 "fsgnjn.h"  0x2400_1053
    Sgnjx        EXACT      "fsgnjx.s"  0x2000_2053 "fsgnjx.h"  0x2400_2053
    Min          EXACT      "fmin.s"    0x2800_0053 "fmin.h"    0x2C00_0053
    Max          EXACT      "fmax.s"    0x2800_1053 "fmax.h"    0x2C00_1053
    Le           COMPARE    "fle.s"     0xA000_0053 "fle.h"     0xA400_0053
    Lt           COMPARE    "flt.s"     0xA000_1053 "flt.h"     0xA400_1053
    Eq           COMPARE    "feq.s"     0xA000_2053 "feq.h"     0xA400_2053
    Convert      CONVERT    "fcvt.s.h"  0x4020_0053 "fcvt.h.s"  0x4400_0053
    ToSigned     TO_INTEGER "fcvt.w.s"  0xC000_0053 "fcvt.w.h"  0xC400_0053
    ToUnsigned   TO_INTEGER "fcvt.wu.s" 0xC010_0053 "fcvt.wu.h" 0xC410_0053
    FromSigned   TO_FLOAT   "fcvt.s.w"  0xD000_0053 "fcvt.h.w"  0xD400_0053
    FromUnsigned TO_FLOAT   "fcvt.s.wu" 0xD010_0053 "fcvt.h.wu" 0xD410_0053
    MoveOut      MOVE_OUT   "fmv.x.w"   0xE000_0053 "fmv.x.h"   0xE400_0053
    Class        MOVE_OUT   "fclass.s"  0xE000_1053 "fclass.h"  0xE400_1053
    MoveIn       MOVE_IN    "fmv.w.x"   0xF000_0053 "fmv.h.x"   0xF400_0053
}

/// A decoded instruction. Registers are numbered as in [`super::Instruction`], with `f0` as 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// The operation.
    pub op: Op,
    /// The destination register.
    pub rd: u8,
    /// The source registers.
    pub sources: [u8; 3],
    half: bool,
    word: u32,
}

impl Instruction {
    /// Decodes a word, if it is one of these.
    #[inline]
    pub fn decode(word: u32) -> Option<Self> {
        let matches = |row: &Row, half: bool| word & row.shape.1 == row.forms[usize::from(half)].1;
        let row = ROWS.iter().find(|row| matches(row, false) || matches(row, true))?;
        let [rd, rs1, rs2, rs3] = row.shape.0;
        let sources = [rs1.source(word >> 15), rs2.source(word >> 20), rs3.source(word >> 27)];
        Some(Self { op: row.op, rd: rd.destination(word >> 7), sources, half: matches(row, true), word })
    }

    /// The offset of a load or store from its first source.
    pub fn offset(self) -> u32 {
        let high = (self.word as i32 >> 20) as u32;
        if self.op == Op::Store { high & !31 | self.word >> 7 & 31 } else { high }
    }

    /// The size of a load or store.
    pub fn bytes(self) -> u32 {
        if self.half { 2 } else { 4 }
    }

    /// The result, from the sources' registers or, for a load, from memory. `half` is what Zfh works on.
    pub fn evaluate(self, sources: [u32; 3], half: Precision, raised: &mut Exceptions) -> u32 {
        let (this, other) = if self.half { (half, Precision::SINGLE) } else { (Precision::SINGLE, half) };
        let ([raw, ..], [a, b, c], sign) = (sources, sources.map(|source| this.unboxed(source)), this.sign());
        let result = match self.op {
            Op::Load | Op::Store | Op::MoveIn => raw,
            Op::Add => this.add(a, b, raised),
            Op::Sub => this.add(a, b ^ sign, raised),
            Op::Mul => this.multiply(a, b, raised),
            Op::Madd => this.multiply_add(a, b, c, raised),
            Op::Msub => this.multiply_add(a, b, c ^ sign, raised),
            Op::Nmsub => this.multiply_add(a ^ sign, b, c, raised),
            Op::Nmadd => this.multiply_add(a ^ sign, b, c ^ sign, raised),
            Op::Sgnj => this.with_sign(a, b),
            Op::Sgnjn => this.with_sign(a, !b),
            Op::Sgnjx => this.with_sign(a, a ^ b),
            Op::Min => this.extreme(Ordering::Less, a, b, raised),
            Op::Max => this.extreme(Ordering::Greater, a, b, raised),
            Op::Le => this.compare(Ordering::is_le, a, b, raised).into(),
            Op::Lt => this.compare(Ordering::is_lt, a, b, raised).into(),
            Op::Eq => this.equal(a, b, raised).into(),
            Op::Convert => this.convert(other, other.unboxed(raw), raised),
            Op::ToSigned => this.integer(a, 32, true, raised),
            Op::ToUnsigned => this.integer(a, 32, false, raised),
            Op::FromSigned => this.round((raw as i32).into(), raised),
            Op::FromUnsigned => this.round(raw.into(), raised),
            Op::MoveOut if self.half => raw as i16 as u32,
            Op::MoveOut => raw,
            Op::Class => this.class(a),
        };
        if (File::FIRST_FLOAT..SINK).contains(&self.rd) { result | this.nan_box() } else { result }
    }
}

impl std::fmt::Display for Instruction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Row { shape: Shape(files, mask), forms, .. } = &ROWS[self.op as usize];
        let [rs1, rs2, rs3] = self.sources;
        let (names, offset) = ([self.rd, rs1, rs2, rs3].map(register_name), self.offset() as i32);
        write!(f, "{} ", forms[usize::from(self.half)].0)?;
        if let Op::Load | Op::Store = self.op {
            return write!(f, "{}, {offset}({})", names[if self.op == Op::Load { 0 } else { 2 }], names[1]);
        }
        let used = files.iter().take_while(|&&file| file != File::None).count();
        // Widening is exact, so its assembly has no mode.
        let rounds = mask & ROUNDING_MODE == 0 && (self.op != Op::Convert || self.half);
        let modes = [", rne", ", rtz", ", rdn", ", rup", ", rmm"];
        let mode = modes.get((self.word & ROUNDING_MODE) as usize >> 12).filter(|_| rounds);
        write!(f, "{}{}", names[..used].join(", "), mode.unwrap_or(&""))
    }
}
