//! What a part of a tile tells the tile, which then wakes those that it concerns.

bitflags::bitflags! {
    /// What has changed in a tile.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Signals: u16 {
        /// The part of L1 that spinning cores read.
        const L1 = 1 << 0;
        /// An NIU's registers.
        const NIU = 1 << 1;
        /// An NIU, or an Ethernet tile's link, may have a new command.
        const COMMAND = 1 << 2;
        const STREAMS = 1 << 3;
        /// What cores can read of the coprocessor.
        const TENSIX = 1 << 4;
        /// A mailbox or PCBuf.
        const FIFOS = 1 << 5;
        const CONTROL = 1 << 6;
        const RESET = 1 << 7;
        /// A debug register that reaches into the coprocessor.
        const TENSIX_DEBUG = 1 << 8;
        /// A core's debug interface.
        const DEBUG = 1 << 14;
        /// A local RAM, through the slow path.
        const LOCAL_RAM = 1 << 9;
        /// A core has paused at a subscriber's breakpoint.
        const BREAKPOINT = 1 << 13;
        /// The interrupt controller, or whether a core is in a handler.
        const INTERRUPTS = 1 << 15;
    }
}
