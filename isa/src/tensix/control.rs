//! The instructions that steer the coprocessor, as against those that unpack, compute and pack.
//!
//! The Configuration, Miscellaneous and Scalar units have tables of their own, whose types are found here too.

pub use super::{config::*, misc::*, scalar::*};

instructions! {
    /// An instruction of the frontend, the Mover or the Sync Unit.
    pub enum ControlInstruction;

    /// Expands to a loop of the instructions in the MOP configuration. `MOPExpander.md`
    MOP Mop = 0x01, Frontend { mask_lo: u32 = 0..16, count1: u32 = 16..23, template: u8 = 23..24 }
    /// Sets the high half of the mask of later `MOP`s. `MOP_CFG.md`
    MOP_CFG MopCfg = 0x03, Frontend { mask_hi: u32 = 0..16 }
    /// Records instructions, or plays them back. `REPLAY.md`
    REPLAY Replay = 0x04, Frontend { load: bool = 0..1, exec: bool = 1..2, count: u8 = 4..10, index: u8 = 14..19 }
    /// Declares the resources of a class of instructions. `AutoTTSync.md`
    RESOURCEDECL ResourceDecl = 0x05, Frontend on Blackhole { class: usize = 0..4, resources: u16 = 4..13, linger_time: u8 = 13..17 }

    /// Starts the Mover. `XMOV.md`
    XMOV Xmov = 0x40, Mover {}

    /// Acquires a mutex. `ATGETM.md`
    ATGETM AtGetM = 0xA0, Sync { index: u16 = 0..16 }
    /// Releases a mutex. `ATRELM.md`
    ATRELM AtRelM = 0xA1, Sync { index: u16 = 0..16 }
    /// Blocks selected kinds of instruction until units are idle or Src banks change owner. `STALLWAIT.md`
    STALLWAIT StallWait = 0xA2, Sync { condition_mask: u16 = 0..13 | 0..15, block_mask: u16 = 15..24 }
    /// Sets the value and maximum of each selected semaphore. `SEMINIT.md`
    SEMINIT SemInit = 0xA3, Sync { semaphores: u8 = 2..10, new_value: u8 = 16..20, new_max: u8 = 20..24 }
    /// Increments each selected semaphore. `SEMPOST.md`
    SEMPOST SemPost = 0xA4, Sync { semaphores: u8 = 2..10 }
    /// Decrements each selected semaphore. `SEMGET.md`
    SEMGET SemGet = 0xA5, Sync { semaphores: u8 = 2..10 }
    /// Blocks selected kinds of instruction while a semaphore is zero or at its maximum. `SEMWAIT.md`
    SEMWAIT SemWait = 0xA6, Sync {
        while_zero: bool = 0..1, while_max: bool = 1..2, semaphores: u8 = 2..10, block_mask: u16 = 15..24,
    }
    /// Blocks selected kinds of instruction until a stream's phase or message count reaches a target. `STREAMWAIT.md`
    STREAMWAIT StreamWait = 0xA7, Sync on Blackhole {
        stream_select: u8 = 0..2, condition_index: usize = 3..4, target_value_lo: u32 = 4..14, block_mask: u16 = 15..24,
    }
}
