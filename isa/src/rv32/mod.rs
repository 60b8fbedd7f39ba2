//! The instruction set of the RISC-V cores. `BabyRISCV/InstructionSet.md`

pub mod float;
pub mod rvv;

mod decode;
mod disassemble;
mod integer;
mod registers;
mod table;

pub use decode::{Instruction, decode, decode_rv32im, inline_tensix};
pub use disassemble::disassemble;
pub use integer::{AtomicOp, grev};
pub use registers::SINK;
pub use table::{Format, Op};
