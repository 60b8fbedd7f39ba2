//! The Matrix Unit (FPU).
