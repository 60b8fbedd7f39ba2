//! Instructions of the Configuration Unit.

instructions! {
    /// An instruction of the Configuration Unit.
    pub enum ConfigInstruction;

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
