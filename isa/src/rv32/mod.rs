//! The instruction set of the RISC-V cores.
