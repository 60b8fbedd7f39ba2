//! Values as people type them in options and variables. Each error says what would have been right.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

/// A whole number in decimal, hexadecimal (`0x`) or binary (`0b`), in any letter case and with any underscores.
pub fn number<T: TryFrom<u64>>(text: &str) -> Result<T, &'static str> {
    let digits = text.trim().replace('_', "").to_lowercase();
    let in_base = |(prefix, base)| u64::from_str_radix(digits.strip_prefix(prefix)?, base).ok();
    let value = [("0x", 16), ("0b", 2), ("", 10)].into_iter().find_map(in_base).ok_or("it must be a whole number")?;
    value.try_into().map_err(|_| "it is too large")
}

/// A [`number`] in `range`.
pub fn number_in<T: TryFrom<u64> + PartialOrd + Display>(text: &str, range: RangeInclusive<T>) -> Result<T, String> {
    let value = number(text).ok().filter(|value| range.contains(value));
    value.ok_or_else(|| format!("it must be a whole number from {} to {}", range.start(), range.end()))
}

/// A count of host threads or processes.
pub fn threads(text: &str) -> Result<usize, String> {
    number_in(text, 1..=1024)
}

/// A time in seconds, which may have a fraction.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let fraction = || Duration::try_from_secs_f64(text.trim().replace('_', "").parse().ok()?).ok();
    number(text).map(Duration::from_secs).ok().or_else(fraction).ok_or("it must be a number of seconds")
}

/// On or off.
pub fn switch(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "0" | "false" | "no" | "off" => Ok(false),
        "1" | "true" | "yes" | "on" => Ok(true),
        _ => Err("it must be 0 or 1"),
    }
}
