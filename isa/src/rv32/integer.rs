//! Integer operations that take more than an expression.

/// An operation of Zaamo. The NoC's atomics offer the same ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are those of the instructions")]
pub enum AtomicOp {
    Add,
    Xor,
    Or,
    And,
    Min,
    Max,
    Minu,
    Maxu,
    Swap,
}

impl AtomicOp {
    /// The value that replaces `old` in memory.
    pub fn apply(self, old: u32, operand: u32) -> u32 {
        match self {
            Self::Add => old.wrapping_add(operand),
            Self::Xor => old ^ operand,
            Self::Or => old | operand,
            Self::And => old & operand,
            Self::Min => (old as i32).min(operand as i32) as u32,
            Self::Max => (old as i32).max(operand as i32) as u32,
            Self::Minu => old.min(operand),
            Self::Maxu => old.max(operand),
            Self::Swap => operand,
        }
    }
}

/// Generalised reverse: bit `i` moves to bit `i ^ control`.
pub fn grev(mut value: u32, control: u32) -> u32 {
    for (stage, mask) in [0x5555_5555, 0x3333_3333, 0x0F0F_0F0F, 0x00FF_00FF, 0x0000_FFFF].into_iter().enumerate() {
        let distance = 1 << stage;
        if control & distance != 0 {
            value = (value & mask) << distance | (value >> distance) & mask;
        }
    }
    value
}

#[cfg(test)]
mod tests {
    #[test]
    fn grev_covers_byte_and_bit_reversal() {
        assert_eq!(super::grev(0x1234_5678, 24), 0x7856_3412);
        assert_eq!(super::grev(0x0180_C003, 7), 0x8001_03C0);
        assert_eq!(super::grev(0x1234_5678, 31), 0x1234_5678_u32.reverse_bits());
    }
}
