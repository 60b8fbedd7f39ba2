//! The packers.
