//! Instructions of the unpackers.

instructions! {
    /// An instruction of the unpackers.
    pub enum UnpackInstruction;

    /// Moves datums from L1 to SrcA, SrcB or Dst. `UNPACR.md`
    UNPACR Unpacr = 0x42, Unpack {}
}
