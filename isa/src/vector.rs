//! The Vector Unit's arithmetic.
