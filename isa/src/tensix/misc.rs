//! Instructions of the Miscellaneous Unit.

instructions! {
    /// An instruction of the Miscellaneous Unit.
    pub enum MiscInstruction;

    /// Delays the thread by a cycle. `NOP.md`
    NOP Nop = 0x02, Misc {}
    /// Resets the TDMA engine.
    RSTDMA RstDma = 0x44, Misc {} missing "no public document says what it resets"
    /// Reserved by the vendor.
    TBUFCMD TBufCmd = 0x4B, Misc {} missing "no public document describes it"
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
}
