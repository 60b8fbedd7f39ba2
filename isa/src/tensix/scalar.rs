//! Instructions of the Scalar Unit (ThCon).

instructions! {
    /// An instruction of the Scalar Unit (ThCon).
    pub enum ScalarInstruction;

    /// Sets half of a GPR, or reads packer state into GPRs. `SETDMAREG.md`
    SETDMAREG SetDmaReg = 0x45, Scalar { result_half_reg: usize = 0..7, special: bool = 7..8, new_value: u16 = 8..24 }
    /// Occupies the Scalar Unit until conditions are met. `FLUSHDMA.md`
    FLUSHDMA FlushDma = 0x46, Scalar { condition_mask: u16 = 0..4 }
    /// Moves GPRs to THCON configuration or to an ADC. `REG2FLOP.md`
    REG2FLOP Reg2Flop = 0x48, Scalar {
        input_reg: usize = 0..6, flop_index: usize = 6..16, thread_sel: usize = 16..18, shift8: u32 = 18..20,
        target_sel: u8 = 20..22, size_sel: u8 = 22..24,
    }
    /// Reads L1 into GPRs. `LOADIND.md`
    LOADIND LoadInd = 0x49, Scalar {
        addr_reg: usize = 0..6, result_reg: usize = 6..12, offset_increment: usize = 12..14,
        offset_half_reg: usize = 14..21, size: usize = 22..24,
    }
    /// Adds GPRs. `ADDDMAREG.md`
    ADDDMAREG AddDmaReg = 0x58, Scalar {
        left_reg: usize = 0..6, right: usize = 6..12, result_reg: usize = 12..18, immediate: bool = 23..24,
    }
    /// Subtracts GPRs. `SUBDMAREG.md`
    SUBDMAREG SubDmaReg = 0x59, Scalar {
        left_reg: usize = 0..6, right: usize = 6..12, result_reg: usize = 12..18, immediate: bool = 23..24,
    }
    /// Multiplies the low halves of GPRs. `MULDMAREG.md`
    MULDMAREG MulDmaReg = 0x5A, Scalar {
        left_reg: usize = 0..6, right: usize = 6..12, result_reg: usize = 12..18, immediate: bool = 23..24,
    }
    /// Computes the bitwise AND, OR or XOR of GPRs. `BITWOPDMAREG.md`
    BITWOPDMAREG BitwOpDmaReg = 0x5B, Scalar {
        left_reg: usize = 0..6, right: usize = 6..12, result_reg: usize = 12..18, mode: u8 = 18..21,
        immediate: bool = 23..24,
    }
    /// Shifts a GPR. `SHIFTDMAREG.md`
    SHIFTDMAREG ShiftDmaReg = 0x5C, Scalar {
        left_reg: usize = 0..6, right: usize = 6..12, result_reg: usize = 12..18, mode: u8 = 18..21,
        immediate: bool = 23..24,
    }
    /// Compares GPRs. `CMPDMAREG.md`
    CMPDMAREG CmpDmaReg = 0x5D, Scalar {
        left_reg: usize = 0..6, right: usize = 6..12, result_reg: usize = 12..18, mode: u8 = 18..21,
        immediate: bool = 23..24,
    }
    /// Occupies the Scalar Unit for a cycle. `DMANOP.md`
    DMANOP DmaNop = 0x60, Scalar {}
    /// Adds to an integer in L1 atomically, and returns its old value. `ATINCGET.md`
    ATINCGET AtIncGet = 0x61, Scalar {
        addr_reg: usize = 0..6, in_out_reg: usize = 6..12, ofs: u32 = 12..14, int_width: u32 = 14..19,
    }
    /// Waits for room or data in a FIFO in L1, and advances its pointer. `ATINCGETPTR.md`
    ATINCGETPTR AtIncGetPtr = 0x62, Scalar {
        addr_reg: usize = 0..6, result_reg: usize = 6..12, ofs: usize = 12..14, int_width: u32 = 14..18,
        incr_log2: u32 = 18..22, no_incr: bool = 22..23,
    }
    /// Writes chosen 16-bit parts of a row of L1. `ATSWAP.md`
    ATSWAP AtSwap = 0x63, Scalar {
        addr_reg: usize = 0..6, data_reg: usize = 6..12, mask: u8 = 14..22, single_data_reg: bool = 22..23,
    }
    /// Waits until a word of L1 holds one value, and sets it to another. `ATCAS.md`
    ATCAS AtCas = 0x64, Scalar { addr_reg: usize = 0..6, ofs: u32 = 12..14, cmp_val: u32 = 14..18, set_val: u32 = 18..22 }
    /// Writes GPRs to L1, to a register of the tile, or to SrcA or SrcB. `STOREIND.md`
    STOREIND StoreInd = 0x66, Scalar {
        addr_reg: usize = 0..6, data_reg: usize = 6..12, offset_increment: usize = 12..14,
        offset_half_reg: usize = 14..21, size: usize = 21..23, to_l1: bool = 23..24,
    }
    /// Writes a GPR to a register of the tile. `STOREREG.md`
    STOREREG StoreReg = 0x67, Scalar { addr_lo: u32 = 0..18, data_reg: usize = 18..24 }
    /// Reads a register of the tile into a GPR. `LOADREG.md`
    LOADREG LoadReg = 0x68, Scalar { addr_lo: u32 = 0..18, result_reg: usize = 18..24 }
}
