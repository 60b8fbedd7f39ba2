//! Instructions of the Vector Unit (SFPU).

instructions! {
    /// An instruction of the Vector Unit (SFPU).
    pub enum SfpuInstruction;

    /// Occupies the unit for a cycle. `SFPNOP.md`
    SFPNOP SfpNop = 0x8F, Sfpu {}
}
