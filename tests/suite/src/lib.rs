//! End-to-end tests, comparisons and benchmarks.

pub mod differential;
