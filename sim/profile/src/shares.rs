//! Fractions, as the outputs give them.

/// To four decimal places, which keeps files short.
pub(crate) fn rounded(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

/// The share of some units' cycles in which they were busy.
pub(crate) fn share(busy: u64, cycles: u64, units: usize) -> f64 {
    rounded((busy as f64 / (cycles.max(1) as f64 * units.max(1) as f64)).min(1.0))
}
