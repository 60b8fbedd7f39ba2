//! The Matrix Unit's arithmetic.
