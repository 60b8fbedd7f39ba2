//! Instructions of the frontend and the Sync, Configuration, Scalar, Mover and Miscellaneous units.

instructions! {
    /// An instruction of the frontend and the Sync, Configuration, Scalar, Mover and Miscellaneous units.
    pub enum ControlInstruction;

    /// Expands to a loop of configured instructions. `MOPExpander.md`
    MOP Mop = 0x01, Frontend { mask_lo: u32 = 0..16, count1: u32 = 16..23, template: u8 = 23..24 }
    /// Delays the thread by a cycle. `NOP.md`
    NOP Nop = 0x02, Misc {}
    /// Sets the high half of the mask of later `MOP`s. `MOP_CFG.md`
    MOP_CFG MopCfg = 0x03, Frontend { mask_hi: u32 = 0..16 }
    /// Records instructions, or plays them back. `REPLAY.md`
    REPLAY Replay = 0x04, Frontend { load: bool = 0..1, exec: bool = 1..2, count: u8 = 4..10, index: u8 = 14..19 }
    /// Declares the resources of a class of instructions. `AutoTTSync.md`
    RESOURCEDECL ResourceDecl = 0x05, Frontend on Blackhole { class: usize = 0..4, resources: u16 = 4..13, linger_time: u8 = 13..17 }

    /// Starts the Mover. `XMOV.md`
    XMOV Xmov = 0x40, Mover {}
    /// Resets the TDMA engine.
    RSTDMA RstDma = 0x44, Misc {} missing "no public description says what it resets"
    /// Reserved by the vendor.
    TBUFCMD TBufCmd = 0x4B, Misc {} missing "it has no public description"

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

    /// Sets one ADC counter. `SETADC.md`
    SETADC SetAdc = 0x50, Misc { new_value: u32 = 0..18, xyzw: usize = 18..20, channel: usize = 20..21, units: u8 = 21..24 }
    /// Sets X and Y counters. `SETADCXY.md`
    SETADCXY SetAdcXy = 0x51, Misc {
        mask: u8 = 0..4, x0: u32 = 6..9, y0: u32 = 9..12, x1: u32 = 12..15, y1: u32 = 15..18,
        thread_override: usize = 18..20, units: u8 = 21..24,
    }
    /// Increments X and Y counters. `INCADCXY.md`
    INCADCXY IncAdcXy = 0x52, Misc {
        x0: u32 = 6..9, y0: u32 = 9..12, x1: u32 = 12..15, y1: u32 = 15..18,
        thread_override: usize = 18..20, units: u8 = 21..24,
    }
    /// Advances X and Y counters from their carriage-return values. `ADDRCRXY.md`
    ADDRCRXY AddrCrXy = 0x53, Misc {
        mask: u8 = 0..4, x0: u32 = 6..9, y0: u32 = 9..12, x1: u32 = 12..15, y1: u32 = 15..18,
        thread_override: usize = 18..20, units: u8 = 21..24,
    }
    /// Sets Z and W counters. `SETADCZW.md`
    SETADCZW SetAdcZw = 0x54, Misc {
        mask: u8 = 0..4, z0: u32 = 6..9, w0: u32 = 9..12, z1: u32 = 12..15, w1: u32 = 15..18,
        thread_override: usize = 18..20, units: u8 = 21..24,
    }
    /// Increments Z and W counters. `INCADCZW.md`
    INCADCZW IncAdcZw = 0x55, Misc {
        z0: u32 = 6..9, w0: u32 = 9..12, z1: u32 = 12..15, w1: u32 = 15..18,
        thread_override: usize = 18..20, units: u8 = 21..24,
    }
    /// Advances Z and W counters from their carriage-return values. `ADDRCRZW.md`
    ADDRCRZW AddrCrZw = 0x56, Misc {
        mask: u8 = 0..4, z0: u32 = 6..9, w0: u32 = 9..12, z1: u32 = 12..15, w1: u32 = 15..18,
        thread_override: usize = 18..20, units: u8 = 21..24,
    }
    /// Gives the unpackers' banks of SrcA and SrcB to the FPU. `SETDVALID.md`
    SETDVALID SetDValid = 0x57, Misc { flip_src_a: bool = 0..1, flip_src_b: bool = 1..2 }
    /// Sets both X counters. `SETADCXX.md`
    SETADCXX SetAdcXx = 0x5E, Misc { x0: u32 = 0..10, x1: u32 = 10..20, units: u8 = 21..24 }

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
    /// Combines GPRs by and, or, or exclusive or. `BITWOPDMAREG.md`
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

    /// Acquires a mutex. `ATGETM.md`
    ATGETM AtGetM = 0xA0, Sync { index: u16 = 0..16 }
    /// Releases a mutex. `ATRELM.md`
    ATRELM AtRelM = 0xA1, Sync { index: u16 = 0..16 }
    /// Blocks kinds of instruction until units drain or Src banks change hands. `STALLWAIT.md`
    STALLWAIT StallWait = 0xA2, Sync { condition_mask: u16 = 0..13 | 0..15, block_mask: u16 = 15..24 }
    /// Sets the value and maximum of each selected semaphore. `SEMINIT.md`
    SEMINIT SemInit = 0xA3, Sync { semaphores: u8 = 2..10, new_value: u8 = 16..20, new_max: u8 = 20..24 }
    /// Increments each selected semaphore. `SEMPOST.md`
    SEMPOST SemPost = 0xA4, Sync { semaphores: u8 = 2..10 }
    /// Decrements each selected semaphore. `SEMGET.md`
    SEMGET SemGet = 0xA5, Sync { semaphores: u8 = 2..10 }
    /// Blocks kinds of instruction while a semaphore is zero or at its maximum. `SEMWAIT.md`
    SEMWAIT SemWait = 0xA6, Sync {
        while_zero: bool = 0..1, while_max: bool = 1..2, semaphores: u8 = 2..10, block_mask: u16 = 15..24,
    }
    /// Blocks kinds of instruction until a stream's phase or message count reaches a target. `STREAMWAIT.md`
    STREAMWAIT StreamWait = 0xA7, Sync on Blackhole {
        stream_select: u8 = 0..2, condition_index: usize = 3..4, target_value_lo: u32 = 4..14, block_mask: u16 = 15..24,
    }

    /// Writes one or four GPRs to configuration. `WRCFG.md`
    WRCFG WrCfg = 0xB0, Config { cfg_index: usize = 0..11, is_128_bit: bool = 15..16, input_reg: usize = 16..22 }
    /// Reads a word of configuration into a GPR. `RDCFG.md`
    RDCFG RdCfg = 0xB1, Config { cfg_index: usize = 0..11, result_reg: usize = 16..22 }
    /// Writes a word of the thread's own configuration. `SETC16.md`
    SETC16 SetC16 = 0xB2, Config { new_value: u16 = 0..16, cfg_index: usize = 16..24 }
    /// Writes bits of byte 0 of a word of configuration. `RMWCIB.md`
    RMWCIB0 RmwCib0 = 0xB3, Config { index4: usize = 0..8, new_value: u32 = 8..16, mask: u32 = 16..24 }
    /// Writes bits of byte 1 of a word of configuration. `RMWCIB.md`
    RMWCIB1 RmwCib1 = 0xB4, Config { index4: usize = 0..8, new_value: u32 = 8..16, mask: u32 = 16..24 }
    /// Writes bits of byte 2 of a word of configuration. `RMWCIB.md`
    RMWCIB2 RmwCib2 = 0xB5, Config { index4: usize = 0..8, new_value: u32 = 8..16, mask: u32 = 16..24 }
    /// Writes bits of byte 3 of a word of configuration. `RMWCIB.md`
    RMWCIB3 RmwCib3 = 0xB6, Config { index4: usize = 0..8, new_value: u32 = 8..16, mask: u32 = 16..24 }
    /// Copies a stream register to configuration. `STREAMWRCFG.md`
    STREAMWRCFG StreamWrCfg = 0xB7, Config on Blackhole { cfg_index: usize = 0..11, reg_index: u32 = 11..21, stream_select: u8 = 21..23 }
    /// Combines a word of configuration with a field of a scratch word. `CFGSHIFTMASK.md`
    CFGSHIFTMASK CfgShiftMask = 0xB8, Config on Blackhole {
        cfg_index: usize = 0..8, scratch_index: usize = 8..10, rotate_amt: u32 = 10..15, mask_width: u32 = 15..20,
        alu_mode: u8 = 20..23, keep_old_bits: bool = 23..24,
    }
}
