//! Instructions of the unpackers.

instructions! {
    /// An instruction of the unpackers.
    pub enum UnpackInstruction;

    /// Moves datums from L1 to SrcA, SrcB or Dst, or steps the context counter, or flushes a cache. `UNPACR.md`
    UNPACR Unpacr = 0x42, Unpack {
        which_unpacker: usize = 23..24, ch1_y_inc: u32 = 21..23, ch1_z_inc: u32 = 19..21, ch0_y_inc: u32 = 17..19,
        ch0_z_inc: u32 = 15..17, increment_context_counter: bool = 13..14, context_number: u8 = 10..13,
        context_adc: usize = 8..10, multi_context_mode: bool = 7..8, flip_src: bool = 6..7,
        src_b_broadcast: bool = 5..6, all_datums_are_zero: bool = 4..5, use_context_counter: bool = 3..4,
        row_search: bool = 2..3, flush_cache: bool = 1..2, last: bool = 0..1,
    }

    /// Clears a Src bank, hands it over, frees a stream's buffer or idles, in order with `UNPACR`. `UNPACR_NOP.md`
    UNPACR_NOP UnpacrNop = 0x43, Unpack on Blackhole {
        which_unpacker: usize = 23..24, stream_id: u32 = 16..22, msg_clr_cnt: u32 = 12..15, set_dvalid: bool = 8..9,
        clr_to1_fmt_ctrl: u8 = 6..8, wait_like_unpacr: bool = 5..6, both_banks: bool = 4..5, clear_value: u8 = 2..4,
        mode: u8 = 0..2,
    }

    /// Clears a Src bank, hands it over, writes a register or idles, in order with `UNPACR`. `UNPACR_NOP.md`
    UNPACR_NOP UnpacrNopWormhole = 0x43, Unpack on Wormhole {
        which_unpacker: usize = 23..24, addr_sel: bool = 22..23, stream_id: u32 = 16..22, value: u32 = 4..15,
        accumulate: bool = 3..4, mode: u8 = 0..3,
    }
}

impl UnpacrNopWormhole {
    /// The modes that clear a bank have their options in place of other fields: `BothBanks`, `WaitLikeUnpacr`, and
    /// whether the bank is then handed over.
    pub fn clear_options(self) -> [bool; 3] {
        [self.accumulate, self.value & 1 != 0, self.value & 4 != 0]
    }
}
