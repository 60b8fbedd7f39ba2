//! Instructions of the packers.

instructions! {
    /// An instruction of the packers.
    pub enum PackInstruction;

    /// Moves datums from Dst to L1. `PACR.md`
    PACR Pacr = 0x41, Pack {}
}
