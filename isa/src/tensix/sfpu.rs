//! Instructions of the Vector Unit (SFPU).

instructions! {
    /// An instruction of the Vector Unit (SFPU).
    pub enum SfpuInstruction;

    /// Moves the even or odd columns of four rows of Dst to an LReg. `SFPLOAD.md`
    SFPLOAD SfpLoad = 0x70, Sfpu { vd: u8 = 20..24, mod0: u8 = 16..20, addr_mod: u8 = 13..16 | 14..16, imm10: u32 = 0..10 }
    /// Writes an immediate to every lane of an LReg. `SFPLOADI.md`
    SFPLOADI SfpLoadI = 0x71, Sfpu { vd: u8 = 20..24, mod0: u8 = 16..20, imm16: u32 = 0..16 }
    /// Moves an LReg to the even or odd columns of four rows of Dst. `SFPSTORE.md`
    SFPSTORE SfpStore = 0x72, Sfpu { vd: u8 = 20..24, mod0: u8 = 16..20, addr_mod: u8 = 13..16 | 14..16, imm10: u32 = 0..10 }
    /// Evaluates a three-piece linear function with 8-bit coefficients. `SFPLUT.md`
    SFPLUT SfpLut = 0x73, Sfpu { vd: u8 = 20..24, mod0: u8 = 16..20 }
    /// Multiplies by a BF16 immediate. `SFPMULI.md`
    SFPMULI SfpMulI = 0x74, Sfpu { imm16: u32 = 8..24, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Adds a BF16 immediate. `SFPADDI.md`
    SFPADDI SfpAddI = 0x75, Sfpu { imm16: u32 = 8..24, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Replaces the exponent with an immediate, or adds the immediate to it. `SFPDIVP2.md`
    SFPDIVP2 SfpDivP2 = 0x76, Sfpu { imm8: u32 = 12..20, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Extracts the exponent. `SFPEXEXP.md`
    SFPEXEXP SfpExExp = 0x77, Sfpu { vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Extracts the mantissa. `SFPEXMAN.md`
    SFPEXMAN SfpExMan = 0x78, Sfpu { vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Adds or subtracts integers. `SFPIADD.md`
    SFPIADD SfpIAdd = 0x79, Sfpu { imm12: u32 = 12..24, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Shifts bits left or right. `SFPSHFT.md`
    SFPSHFT SfpShft = 0x7A, Sfpu { imm12: u32 = 12..24, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Sets the lane flags by comparing with zero. `SFPSETCC.md`
    SFPSETCC SfpSetCc = 0x7B, Sfpu { imm1: bool = 12..13, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Copies or negates an LReg, or reads the configuration or the PRNG. `SFPMOV.md`
    SFPMOV SfpMov = 0x7C, Sfpu { vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Takes the absolute value of integers or floats. `SFPABS.md`
    SFPABS SfpAbs = 0x7D, Sfpu { vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Bitwise and. `SFPAND.md`
    SFPAND SfpAnd = 0x7E, Sfpu { vb: u8 = 12..16, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Bitwise or. `SFPOR.md`
    SFPOR SfpOr = 0x7F, Sfpu { vb: u8 = 12..16, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Bitwise not. `SFPNOT.md`
    SFPNOT SfpNot = 0x80, Sfpu { vc: u8 = 8..12, vd: u8 = 4..8 }
    /// Counts leading zeros. `SFPLZ.md`
    SFPLZ SfpLz = 0x81, Sfpu { vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Replaces the exponent. `SFPSETEXP.md`
    SFPSETEXP SfpSetExp = 0x82, Sfpu { imm8: u32 = 12..20, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Replaces the mantissa. `SFPSETMAN.md`
    SFPSETMAN SfpSetMan = 0x83, Sfpu { imm12: u32 = 12..24, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Lanewise `vd = va * vb + vc`. `SFPMAD.md`
    SFPMAD SfpMad = 0x84, Sfpu { va: u8 = 16..20, vb: u8 = 12..16, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// `SFPMAD` under another name, for use with a factor of one. `SFPADD.md`
    SFPADD SfpAdd = 0x85, Sfpu { va: u8 = 16..20, vb: u8 = 12..16, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// `SFPMAD` under another name, for use with an addend of zero. `SFPMUL.md`
    SFPMUL SfpMul = 0x86, Sfpu { va: u8 = 16..20, vb: u8 = 12..16, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Pushes the lane flags, or changes the top of their stack. `SFPPUSHC.md`
    SFPPUSHC SfpPushC = 0x87, Sfpu { vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Pops the lane flags, or combines them with the top of their stack. `SFPPOPC.md`
    SFPPOPC SfpPopC = 0x88, Sfpu { vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Replaces the sign. `SFPSETSGN.md`
    SFPSETSGN SfpSetSgn = 0x89, Sfpu { imm1: bool = 12..13, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Turns conditional execution on or off. `SFPENCC.md`
    SFPENCC SfpEnCc = 0x8A, Sfpu { imm2: u32 = 12..14, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Inverts the lane flags, as `else` does. `SFPCOMPC.md`
    SFPCOMPC SfpCompC = 0x8B, Sfpu { vd: u8 = 4..8 }
    /// Transposes rows of lanes within LRegs 0 to 3, and within 4 to 7. `SFPTRANSP.md`
    SFPTRANSP SfpTransp = 0x8C, Sfpu { vd: u8 = 4..8 }
    /// Bitwise exclusive or. `SFPXOR.md`
    SFPXOR SfpXor = 0x8D, Sfpu { vc: u8 = 8..12, vd: u8 = 4..8 }
    /// Rounds to a narrower float or integer. `SFPSTOCHRND.md`
    SFPSTOCHRND SfpStochRnd = 0x8E, Sfpu {
        rounding_mode: u8 = 21..23, imm5: u32 = 16..21, vb: u8 = 12..16, vc: u8 = 8..12, vd: u8 = 4..8,
        use_imm5: bool = 3..4, mod1: u8 = 0..3,
    }
    /// Occupies the unit for a cycle. `SFPNOP.md`
    SFPNOP SfpNop = 0x8F, Sfpu {}
    /// Converts sign-magnitude integers to floats, or to and from two's complement. `SFPCAST.md`
    SFPCAST SfpCast = 0x90, Sfpu { vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Writes LRegs 11 to 14, the lane configuration or the macros. `SFPCONFIG.md`
    SFPCONFIG SfpConfig = 0x91, Sfpu { imm16: u32 = 8..24, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Swaps two LRegs, or sorts them lane by lane. `SFPSWAP.md`
    SFPSWAP SfpSwap = 0x92, Sfpu { vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Loads as `SFPLOAD` does, and schedules up to four more instructions. `SFPLOADMACRO.md`
    SFPLOADMACRO SfpLoadMacro = 0x93, Sfpu {
        macro_index: u8 = 22..24, vd_lo: u8 = 20..22, mod0: u8 = 16..20, addr_mod: u8 = 13..16 | 14..16, imm10: u32 = 0..10,
    }
    /// Shuffles lanes or LRegs, or shifts bits. The low four bits of `imm12` are VB. `SFPSHFT2.md`
    SFPSHFT2 SfpShft2 = 0x94, Sfpu { imm12: u32 = 12..24, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Evaluates a linear function of three or six pieces. `SFPLUTFP32.md`
    SFPLUTFP32 SfpLutFp32 = 0x95, Sfpu { mod1_mirror: u8 = 16..20, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Compares `vd <= vc` in sign-magnitude order. `SFPLE.md`
    SFPLE SfpLe = 0x96, Sfpu on Blackhole { vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Compares `vd > vc` in sign-magnitude order. `SFPGT.md`
    SFPGT SfpGt = 0x97, Sfpu on Blackhole { vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Multiplies 23-bit integers. `SFPMUL24.md`
    SFPMUL24 SfpMul24 = 0x98, Sfpu on Blackhole { va: u8 = 16..20, vb: u8 = 12..16, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
    /// Approximates a reciprocal or an exponential. `SFPARECIP.md`
    SFPARECIP SfpARecip = 0x99, Sfpu on Blackhole { vb: u8 = 12..16, vc: u8 = 8..12, vd: u8 = 4..8, mod1: u8 = 0..4 }
}
