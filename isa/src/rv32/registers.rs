//! How instructions number and name the scalar registers.

/// The register that takes writes to `x0`, so that execution needs no test for it.
pub const SINK: u8 = 64;

/// The scalar register file that a field of a floating-point or vector instruction names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum File {
    None,
    X,
    F,
}

impl File {
    pub(super) const FIRST_FLOAT: u8 = 32;

    /// The register in the low bits of `field`.
    pub(super) fn source(self, field: u32) -> u8 {
        match self {
            Self::None => 0,
            Self::X => field as u8 & 31,
            Self::F => Self::FIRST_FLOAT | field as u8 & 31,
        }
    }

    pub(super) fn destination(self, field: u32) -> u8 {
        Some(self.source(field)).filter(|&register| register != 0).unwrap_or(SINK)
    }
}

const REGISTERS: [&str; 64] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7", "s2",
    "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6", "ft0", "ft1", "ft2", "ft3", "ft4",
    "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2", "fa3", "fa4", "fa5", "fa6", "fa7", "fs2", "fs3", "fs4",
    "fs5", "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
];

pub(super) fn register_name(register: u8) -> &'static str {
    REGISTERS.get(usize::from(register)).copied().unwrap_or(REGISTERS[0])
}
