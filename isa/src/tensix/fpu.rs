//! Instructions of the Matrix Unit (FPU).

instructions! {
    /// An instruction of the Matrix Unit (FPU).
    pub enum FpuInstruction;

    /// Transposes rows 16 to 31 of SrcB. `TRNSPSRCB.md`
    TRNSPSRCB TrnspSrcB = 0x16, Fpu {}
}
