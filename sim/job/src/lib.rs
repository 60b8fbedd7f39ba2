//! Loads programs and tensors onto a chip and runs them.
