//! The unpackers.
