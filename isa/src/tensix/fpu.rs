//! Instructions of the Matrix Unit (FPU).

instructions! {
    /// An instruction of the Matrix Unit (FPU).
    pub enum FpuInstruction;

    /// Moves one or four rows from Dst to SrcA. `MOVD2A.md`
    MOVD2A MovD2A = 0x08, Fpu {
        dst_row: usize = 0..10, move_4_rows: bool = 13..14, addr_mod: usize = 14..17 | 15..17, src_row: usize = 17..23,
        use_dst32b_lo: bool = 23..24,
    }
    /// `MOVA2D` without the wait for SrcA. `MOVDBGA2D.md`
    MOVDBGA2D MovDbgA2D = 0x09, Fpu {
        dst_row: usize = 0..10, move_8_rows: bool = 13..14, addr_mod: usize = 14..17 | 15..17, src_row: usize = 17..23,
        use_dst32b_lo: bool = 23..24,
    }
    /// Moves one or four rows from Dst to SrcB. `MOVD2B.md`
    MOVD2B MovD2B = 0x0A, Fpu {
        dst_row: usize = 0..10, move_4_rows: bool = 13..14, addr_mod: usize = 14..17 | 15..17, src_row: usize = 17..23,
        use_dst32b_lo: bool = 23..24,
    }
    /// Moves one or four rows from SrcB to SrcA. `MOVB2A.md`
    MOVB2A MovB2A = 0x0B, Fpu {
        src_b_row: usize = 0..6, move_4_rows: bool = 13..14, addr_mod: usize = 14..17 | 15..17, src_a_row: usize = 17..23,
    }
    /// `MOVB2D` without the wait for SrcB. `assembly.yaml`
    MOVDBGB2D MovDbgB2D = 0x0C, Fpu on Blackhole {
        dst_row: usize = 0..10, broadcast_col0: bool = 11..12, broadcast_1_row_to_8: bool = 12..13,
        move_4_rows: bool = 13..14, addr_mod: usize = 14..17, src_row: usize = 17..23, use_dst32b_lo: bool = 23..24,
    }
    /// Marks rows of Dst as undefined. `ZEROACC.md`
    ZEROACC ZeroAcc = 0x10, Fpu {
        imm10: usize = 0..10, addr_mod: usize = 14..17 | 15..17, revert: bool = 17..18 | 18..19,
        use_dst32b: bool = 18..19 | 21..22, mode: u8 = 19..22 | 19..21,
    }
    /// Clears banks of SrcA or SrcB. `ZEROSRC.md`
    ZEROSRC ZeroSrc = 0x11, Fpu {
        clear_src_a: bool = 0..1, clear_src_b: bool = 1..2, both_banks: bool = 2..3,
        single_bank_matrix_unit: bool = 3..4, negative_inf_src_a: bool = 4..5,
    }
    /// Moves one or eight rows from SrcA to Dst. `MOVA2D.md`
    MOVA2D MovA2D = 0x12, Fpu {
        dst_row: usize = 0..10, move_8_rows: bool = 13..14, addr_mod: usize = 14..17 | 15..17, src_row: usize = 17..23,
        use_dst32b_lo: bool = 23..24,
    }
    /// Moves or broadcasts rows from SrcB to Dst. `MOVB2D.md`
    MOVB2D MovB2D = 0x13, Fpu {
        dst_row: usize = 0..10, broadcast_col0: bool = 11..12 | 12..13, broadcast_1_row_to_8: bool = 12..13 | 13..14,
        move_4_rows: bool = 13..14 | 14..15, addr_mod: usize = 14..17 | 15..17, src_row: usize = 17..23,
        use_dst32b_lo: bool = 23..24,
    }
    /// A legacy transposition of SrcA.
    TRNSPSRCA TrnspSrcA = 0x14, Fpu {} missing "no public document says which rows it transposes"
    /// A legacy rarefaction of SrcB.
    RAREB RareB = 0x15, Fpu {} missing "no public document says what rarefying does"
    /// Transposes rows 16 to 31 of SrcB. `TRNSPSRCB.md`
    TRNSPSRCB TrnspSrcB = 0x16, Fpu {}
    /// Shifts sixteen rows of SrcA by one column. `SHIFTXA.md`
    SHIFTXA ShiftXA = 0x17, Fpu { direction: u8 = 0..2 }
    /// Shifts or rotates a row of SrcB left by one column. `SHIFTXB.md`
    SHIFTXB ShiftXB = 0x18, Fpu { src_row: usize = 0..6, shift_in_zero: bool = 10..11, addr_mod: usize = 14..17 | 15..17 }
    /// Sets a legacy horizontal mask for shifts of SrcA, which no documented instruction reads. `assembly.yaml`
    SETASHRMH0 SetAShrMH0 = 0x1A, Fpu {
        halo_mask: bool = 0..1, reg_mask: u16 = 1..17,
    }
    /// Sets a legacy horizontal mask for shifts of SrcA, which no documented instruction reads. `assembly.yaml`
    SETASHRMH1 SetAShrMH1 = 0x1B, Fpu {
        halo_mask: bool = 0..1, reg_mask: u16 = 1..17,
    }
    /// Sets the legacy vertical mask for shifts of SrcA, which no documented instruction reads. `assembly.yaml`
    SETASHRMV SetAShrMV = 0x1C, Fpu { reg_mask: u32 = 0..20 }
    /// Sets the packer's legacy edge offsets, which no documented instruction reads. `assembly.yaml`
    SETPKEDGOF SetPkEdgOf = 0x1D, Fpu {
        x_start: u8 = 0..4, x_end: u8 = 4..8, y_start: u8 = 8..12, y_end: u8 = 12..16,
    }
    /// Sets a legacy horizontal mask for shifts of SrcA, which no documented instruction reads. `assembly.yaml`
    SETASHRMH SetAShrMH = 0x1E, Fpu {
        halo_mask: bool = 0..1, reg_mask: u16 = 1..17,
    }
    /// A legacy convolution, which on these chips only adds zero to Dst. `MatrixUnit.md`
    CONV3S1 Conv3S1 = 0x22, Fpu {
        dst_row: usize = 0..10, addr_mod: usize = 14..17 | 15..17, flip_src_a: bool = 22..23, flip_src_b: bool = 23..24,
    }
    /// A legacy convolution, which on these chips only adds zero to Dst. `MatrixUnit.md`
    CONV3S2 Conv3S2 = 0x23, Fpu {
        dst_row: usize = 0..10, addr_mod: usize = 14..17 | 15..17, flip_src_a: bool = 22..23, flip_src_b: bool = 23..24,
    }
    /// A legacy maximum pool, which on these chips reads SrcA as zeros. `MatrixUnit.md`
    MPOOL3S1 MPool3S1 = 0x24, Fpu {
        dst_row: usize = 0..10, arg_max: bool = 14..15, addr_mod: usize = 15..18 | 15..17, flip_src_a: bool = 22..23,
        flip_src_b: bool = 23..24,
    }
    /// A legacy average pool, which on these chips only adds zero to Dst. `MatrixUnit.md`
    APOOL3S1 APool3S1 = 0x25, Fpu {
        dst_row: usize = 0..10, addr_mod: usize = 15..18 | 15..17, flip_src_a: bool = 22..23, flip_src_b: bool = 23..24,
    }
    /// `Dst += SrcB @ SrcA` for eight rows. `MVMUL.md`
    MVMUL MvMul = 0x26, Fpu {
        dst_row: usize = 0..10, addr_mod: usize = 14..17 | 15..17, broadcast_src_b_row: bool = 19..20, flip_src_a: bool = 22..23,
        flip_src_b: bool = 23..24,
    }
    /// `Dst += SrcA * SrcB`, element by element. `ELWMUL.md`
    ELWMUL ElwMul = 0x27, Fpu {
        dst_row: usize = 0..10, addr_mod: usize = 14..17 | 15..17, broadcast_src_b_col0: bool = 19..20,
        broadcast_src_b_row: bool = 20..21, flip_src_a: bool = 22..23, flip_src_b: bool = 23..24,
    }
    /// `SrcA + SrcB`, element by element, written or added to Dst. `ELWADD.md`
    ELWADD ElwAdd = 0x28, Fpu {
        dst_row: usize = 0..10, addr_mod: usize = 14..17 | 15..17, broadcast_src_b_col0: bool = 19..20,
        broadcast_src_b_row: bool = 20..21, add_dst: bool = 21..22, flip_src_a: bool = 22..23,
        flip_src_b: bool = 23..24,
    }
    /// `MVMUL` without its broadcast. `DOTPV.md`
    DOTPV DotPv = 0x29, Fpu {
        dst_row: usize = 0..10, addr_mod: usize = 14..17 | 15..17, flip_src_a: bool = 22..23, flip_src_b: bool = 23..24,
    }
    /// `SrcA - SrcB`, element by element, written or added to Dst. `ELWSUB.md`
    ELWSUB ElwSub = 0x30, Fpu {
        dst_row: usize = 0..10, addr_mod: usize = 14..17 | 15..17, broadcast_src_b_col0: bool = 19..20,
        broadcast_src_b_row: bool = 20..21, add_dst: bool = 21..22, flip_src_a: bool = 22..23,
        flip_src_b: bool = 23..24,
    }
    /// A legacy maximum pool, which on these chips reads SrcA as zeros. `MatrixUnit.md`
    MPOOL3S2 MPool3S2 = 0x31, Fpu {
        dst_row: usize = 0..10, arg_max: bool = 14..15, addr_mod: usize = 15..18 | 15..17, flip_src_a: bool = 22..23,
        flip_src_b: bool = 23..24,
    }
    /// A legacy average pool, which on these chips only adds zero to Dst. `MatrixUnit.md`
    APOOL3S2 APool3S2 = 0x32, Fpu {
        dst_row: usize = 0..10, addr_mod: usize = 15..18 | 15..17, flip_src_a: bool = 22..23, flip_src_b: bool = 23..24,
    }
    /// The maximum of each column of SrcA and a row of Dst. `GMPOOL.md`
    GMPOOL GmPool = 0x33, Fpu {
        dst_row: usize = 0..10, arg_max: bool = 14..15, addr_mod: usize = 15..18 | 15..17, all_16_rows: bool = 19..20,
        flip_src_a: bool = 22..23, flip_src_b: bool = 23..24,
    }
    /// `Dst += SrcB @ SrcA` for four rows. `GAPOOL.md`
    GAPOOL GaPool = 0x34, Fpu {
        dst_row: usize = 0..10, addr_mod: usize = 15..18 | 15..17, all_16_rows: bool = 19..20, flip_src_a: bool = 22..23,
        flip_src_b: bool = 23..24,
    }
    /// Invalidates the operand cache behind SrcB. `GATESRCRST.md`
    GATESRCRST GateSrcRst = 0x35, Fpu { invalidate_src_b_cache: bool = 1..2 }
    /// Gives banks of Src back to the unpackers. `CLEARDVALID.md`
    CLEARDVALID ClearDvalid = 0x36, Fpu {
        reset: bool = 0..1, keep_reading_same_src: bool = 1..2, flip_src_a: bool = 22..23, flip_src_b: bool = 23..24,
    }
    /// Sets register word counters. `SETRWC.md`
    SETRWC SetRwc = 0x37, Fpu {
        src_a: bool = 0..1, src_b: bool = 1..2, dst: bool = 2..3, fidelity: bool = 3..4, sp: bool = 4..5 | 0..0,
        src_a_val: usize = 6..10, src_b_val: usize = 10..14, dst_val: usize = 14..18, src_a_cr: bool = 18..19,
        src_b_cr: bool = 19..20, dst_cr: bool = 20..21, dst_c_to_cr: bool = 21..22, flip_src_a: bool = 22..23,
        flip_src_b: bool = 23..24,
    }
    /// Adds to register word counters. `INCRWC.md`
    INCRWC IncRwc = 0x38, Fpu {
        src_a_inc: usize = 6..10, src_b_inc: usize = 10..14, dst_inc: usize = 14..18, src_a_cr: bool = 18..19,
        src_b_cr: bool = 19..20, dst_cr: bool = 20..21,
    }
    /// Sets or steps the legacy bias counter, which no documented instruction reads. `RWCs.md`
    SETIBRWC SetIBRwc = 0x39, Fpu {
        set_inc_ctrl: u8 = 0..6, rwc_bias: u16 = 6..18, rwc_cr: bool = 18..19,
    }
    /// A legacy convolution, which on these chips only adds zero to Dst. `MatrixUnit.md`
    MFCONV3S1 MfConv3S1 = 0x3A, Fpu {
        dst_row: usize = 0..10, addr_mod: usize = 14..17 | 15..17, flip_src_a: bool = 22..23, flip_src_b: bool = 23..24,
    }
}
