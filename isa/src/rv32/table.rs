//! The table of RISC-V encodings.

/// How an instruction's operands are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `rd, rs1, rs2`
    Register,
    /// `rd, rs1`
    Unary,
    /// `rd, rs1, imm`
    Immediate,
    /// `rd, rs1, shift`
    Shift,
    /// `rd, imm(rs1)`
    Load,
    /// `rs2, imm(rs1)`
    Store,
    /// `rs1, rs2, pc + imm`
    Branch,
    /// `rd, imm`, with the immediate in its place in the upper 20 bits
    Upper,
    /// `rd, pc + imm`
    Jump,
    /// `rd, imm(rs1)`, which is a target and no access to memory
    Indirect,
    /// `rd, rs2, (rs1)`
    Atomic,
    /// `rd, csr, rs1`, with the CSR's number in `imm`
    Csr,
    /// `rd, csr, value`, with the CSR's number in the low 12 bits of `imm` and the value above it
    CsrImmediate,
    /// Operands that the hardware ignores
    Fence,
    /// No operands
    Exact,
    /// `imm` is a Tensix instruction
    Tensix,
    /// `imm` is the whole word
    Word,
}

impl Format {
    /// The bits that select the operation.
    const fn mask(self) -> u32 {
        match self {
            Self::Register | Self::Shift => 0xFE00_707F,
            Self::Unary => 0xFFF0_707F,
            Self::Atomic => 0xF800_707F,
            Self::Upper | Self::Jump => 0x0000_007F,
            Self::Exact | Self::Tensix | Self::Word => 0xFFFF_FFFF,
            _ => 0x0000_707F,
        }
    }
}

struct Row {
    op: Op,
    mnemonic: &'static str,
    format: Format,
    mask: u32,
    bits: u32,
}

macro_rules! operations {
    ($($op:ident $mnemonic:literal $format:ident $bits:literal)+) => {
        /// An operation of the RISC-V cores.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, borsh::BorshSerialize, borsh::BorshDeserialize)]
        pub enum Op {
            $(#[doc = concat!("`", $mnemonic, "`")] $op,)+
        }

        const ROWS: &[Row] = &[$(
            Row { op: Op::$op, mnemonic: $mnemonic, format: Format::$format, mask: Format::$format.mask(), bits: $bits },
        )+];
    };
}

// `Extension` stands for the major opcodes of F, Zfh and V, which have tables of their own.
// The rows from `Lui` to `Remu` are those of RV32IM.
// An operation with an immediate is next to that with a register, so that one test finds both.
// `rev8` and `brev8` are forms of `grevi`, and `zext.h` is a form of `pack`.
operations! {
    Illegal  ".word"      Word         0x0000_0000
    Ttinsn   ".ttinsn"    Tensix       0x0000_0000
    Extension ".word"     Word         0x0000_0000
    Lui      "lui"        Upper        0x0000_0037
    Addi     "addi"       Immediate    0x0000_0013
    Add      "add"        Register     0x0000_0033
    Andi     "andi"       Immediate    0x0000_7013
    And      "and"        Register     0x0000_7033
    Ori      "ori"        Immediate    0x0000_6013
    Or       "or"         Register     0x0000_6033
    Slli     "slli"       Shift        0x0000_1013
    Sll      "sll"        Register     0x0000_1033
    Srli     "srli"       Shift        0x0000_5013
    Srl      "srl"        Register     0x0000_5033
    Xori     "xori"       Immediate    0x0000_4013
    Xor      "xor"        Register     0x0000_4033
    Srai     "srai"       Shift        0x4000_5013
    Sra      "sra"        Register     0x4000_5033
    Slti     "slti"       Immediate    0x0000_2013
    Slt      "slt"        Register     0x0000_2033
    Sltiu    "sltiu"      Immediate    0x0000_3013
    Sltu     "sltu"       Register     0x0000_3033
    Sub      "sub"        Register     0x4000_0033
    Auipc    "auipc"      Upper        0x0000_0017
    Jal      "jal"        Jump         0x0000_006F
    Jalr     "jalr"       Indirect     0x0000_0067
    Beq      "beq"        Branch       0x0000_0063
    Bne      "bne"        Branch       0x0000_1063
    Blt      "blt"        Branch       0x0000_4063
    Bge      "bge"        Branch       0x0000_5063
    Bltu     "bltu"       Branch       0x0000_6063
    Bgeu     "bgeu"       Branch       0x0000_7063
    Lb       "lb"         Load         0x0000_0003
    Lh       "lh"         Load         0x0000_1003
    Lw       "lw"         Load         0x0000_2003
    Lbu      "lbu"        Load         0x0000_4003
    Lhu      "lhu"        Load         0x0000_5003
    Sb       "sb"         Store        0x0000_0023
    Sh       "sh"         Store        0x0000_1023
    Sw       "sw"         Store        0x0000_2023
    Fence    "fence"      Fence        0x0000_000F
    FenceI   "fence.i"    Fence        0x0000_100F
    Ecall    "ecall"      Exact        0x0000_0073
    Ebreak   "ebreak"     Exact        0x0010_0073
    Mul      "mul"        Register     0x0200_0033
    Mulh     "mulh"       Register     0x0200_1033
    Mulhsu   "mulhsu"     Register     0x0200_2033
    Mulhu    "mulhu"      Register     0x0200_3033
    Div      "div"        Register     0x0200_4033
    Divu     "divu"       Register     0x0200_5033
    Rem      "rem"        Register     0x0200_6033
    Remu     "remu"       Register     0x0200_7033
    Mret     "mret"       Exact        0x3020_0073
    Csrrw    "csrrw"      Csr          0x0000_1073
    Csrrs    "csrrs"      Csr          0x0000_2073
    Csrrc    "csrrc"      Csr          0x0000_3073
    Csrrwi   "csrrwi"     CsrImmediate 0x0000_5073
    Csrrsi   "csrrsi"     CsrImmediate 0x0000_6073
    Csrrci   "csrrci"     CsrImmediate 0x0000_7073
    Amoadd   "amoadd.w"   Atomic       0x0000_202F
    Amoswap  "amoswap.w"  Atomic       0x0800_202F
    Amoxor   "amoxor.w"   Atomic       0x2000_202F
    Amoor    "amoor.w"    Atomic       0x4000_202F
    Amoand   "amoand.w"   Atomic       0x6000_202F
    Amomin   "amomin.w"   Atomic       0x8000_202F
    Amomax   "amomax.w"   Atomic       0xA000_202F
    Amominu  "amominu.w"  Atomic       0xC000_202F
    Amomaxu  "amomaxu.w"  Atomic       0xE000_202F
    Sh1add   "sh1add"     Register     0x2000_2033
    Sh2add   "sh2add"     Register     0x2000_4033
    Sh3add   "sh3add"     Register     0x2000_6033
    Xnor     "xnor"       Register     0x4000_4033
    Orn      "orn"        Register     0x4000_6033
    Andn     "andn"       Register     0x4000_7033
    Min      "min"        Register     0x0A00_4033
    Minu     "minu"       Register     0x0A00_5033
    Max      "max"        Register     0x0A00_6033
    Maxu     "maxu"       Register     0x0A00_7033
    Rol      "rol"        Register     0x6000_1033
    Ror      "ror"        Register     0x6000_5033
    Pack     "pack"       Register     0x0800_4033
    Clz      "clz"        Unary        0x6000_1013
    Ctz      "ctz"        Unary        0x6010_1013
    Cpop     "cpop"       Unary        0x6020_1013
    SextB    "sext.b"     Unary        0x6040_1013
    SextH    "sext.h"     Unary        0x6050_1013
    OrcB     "orc.b"      Unary        0x2870_5013
    Rori     "rori"       Shift        0x6000_5013
    Grevi    "grevi"      Shift        0x6800_5013
}

/// The bits that choose a bucket: the major opcode and `funct3`.
const BUCKET_BITS: u32 = 0x707F;

/// For each major opcode and `funct3`, the rows that can match, then zeros.
static BUCKETS: [[u8; 16]; 256] = {
    let mut buckets = [[0; 16]; 256];
    let mut bucket = 0;
    while bucket < 256 {
        let word = (bucket as u32 & 31) << 2 | 3 | (bucket as u32 >> 5) << 12;
        let (mut row, mut used) = (0, 0);
        while row < ROWS.len() {
            if (word ^ ROWS[row].bits) & ROWS[row].mask & BUCKET_BITS == 0 {
                buckets[bucket][used] = row as u8;
                used += 1;
            }
            row += 1;
        }
        bucket += 1;
    }
    buckets
};

impl Op {
    #[inline]
    pub(super) fn of(word: u32) -> Self {
        let bucket = &BUCKETS[((word >> 2) & 31 | (word >> 7) & 0xE0) as usize];
        let mut rows = bucket.iter().take_while(|&&row| row != 0).map(|&row| &ROWS[usize::from(row)]);
        rows.find(|row| word & row.mask == row.bits).map_or_else(
            || match word & 0x7F {
                0x07 | 0x27 | 0x43 | 0x47 | 0x4B | 0x4F | 0x53 | 0x57 => Self::Extension,
                _ => Self::Illegal,
            },
            |row| row.op,
        )
    }

    /// Whether every core has it. That includes `.ttinsn`.
    #[inline]
    pub(super) fn is_in_rv32im(self) -> bool {
        self == Self::Ttinsn || (Self::Lui as u8..=Self::Remu as u8).contains(&(self as u8))
    }

    /// The assembler's name.
    pub fn mnemonic(self) -> &'static str {
        ROWS[self as usize].mnemonic
    }

    /// How the operands are encoded.
    #[inline]
    pub fn format(self) -> Format {
        ROWS[self as usize].format
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_word_matches_two_rows() {
        let rows = ROWS.iter().filter(|row| row.bits != 0);
        for (a, b) in rows.clone().flat_map(|a| rows.clone().map(move |b| (a, b))) {
            assert!(a.op == b.op || (a.bits ^ b.bits) & a.mask & b.mask != 0, "{} and {}", a.mnemonic, b.mnemonic);
        }
    }
}
