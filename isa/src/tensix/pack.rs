//! Instructions of the packers.

instructions! {
    /// An instruction of the packers.
    pub enum PackInstruction;

    /// Resets the packer's exponent histogram. `CLREXPHIST.md`
    CLREXPHIST ClrExpHist = 0x21, Pack {}

    /// Moves up to four rows of datums from Dst to L1. `PACR.md`
    PACR Pacr = 0x41, Pack on Blackhole {
        last: bool = 0..1,
        flush: bool = 1..2,
        ctxt_ctrl: u8 = 2..4,
        concat: bool = 4..5,
        ovrd_thread_id: bool = 7..8,
        read_intf_sel: u8 = 8..12,
        zero_write: bool = 12..13,
        addr_cnt_context: usize = 13..15,
        addr_mod: usize = 15..17,
        dst_access_mode: bool = 17..18,
        row_pad_zero: u8 = 18..21,
        cfg_context: usize = 21..23,
    }

    /// Has each of up to four packers move a run of datums from Dst to L1. `PACR.md`
    PACR PacrWormhole = 0x41, Pack on Wormhole {
        last: bool = 0..1,
        flush: bool = 1..2,
        concat: bool = 4..5,
        ovrd_thread_id: bool = 7..8,
        packer_mask: u8 = 8..12,
        zero_write: bool = 12..13,
        addr_mod: usize = 15..17,
    }

    /// Writes a register once earlier packs have finished. `PACR_SETREG.md`
    PACR_SETREG PacrSetReg = 0x4A, Pack on Blackhole {
        flush: bool = 1..2,
        stream_id: u32 = 2..8,
        addr_sel: usize = 8..10,
        disable_stall: bool = 10..11,
        mode_sel: bool = 22..23,
        push: bool = 23..24,
    }

    /// Writes a register once earlier packs have finished. `PACR_SETREG.md`
    PACR_SETREG PacrSetRegWormhole = 0x4A, Pack on Wormhole {
        flush: bool = 1..2,
        addr_mid: u32 = 2..8,
        packer_mask: u8 = 8..12,
        value: u32 = 12..22,
        addr_sel: bool = 22..23,
        push: bool = 23..24,
    }
}

impl PacrSetReg {
    /// With `mode_sel` set, the word holds one half of the value for later writes in place of its other fields:
    /// whether it is the high half, and its bits.
    pub fn value_half(word: u32) -> (bool, u16) {
        (word & 4 != 0, (word >> 3) as u16)
    }
}
