//! Instructions of the frontend and the Sync, Configuration, Scalar, Mover and Miscellaneous units.

instructions! {
    /// An instruction of the frontend and the Sync, Configuration, Scalar, Mover and Miscellaneous units.
    pub enum ControlInstruction;

    /// Increments each selected semaphore. `SEMPOST.md`
    SEMPOST SemPost = 0xA4, Sync { semaphores: u8 = 2..10 }
}
