//! Numbers, users' text and tables on a terminal.

use std::fmt::Write;

/// Stands for the cycles of a launch that was not wholly timed.
pub(crate) const NOT_TIMED: &str = "instant";
/// The columns that text is broken to fit.
pub(crate) const WIDTH: usize = 80;

/// A number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A share, from 0 to 1, in whole per cent.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// Text from a user's files, with nothing in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.chars().map(|character| if character.is_control() { '?' } else { character }).collect()
}

/// A number with at least three significant digits, unless it is below 1.
pub(crate) fn figure(number: f64) -> String {
    match number {
        ..9.995 => format!("{number:.2}"),
        ..99.95 => format!("{number:.1}"),
        _ => grouped(number.round() as u64),
    }
}

/// A time in the unit that suits it, as in `5.80 ms`.
pub(crate) fn time(seconds: f64) -> String {
    let units = [("ns", 1e9), ("µs", 1e6), ("ms", 1e3)];
    let (unit, scale) = units.into_iter().find(|(_, scale)| seconds * scale < 999.5).unwrap_or(("s", 1.0));
    if seconds == 0.0 { "0".into() } else { format!("{} {unit}", figure(seconds * scale)) }
}

/// Bytes in the unit that suits them, as in `262 kB`.
pub fn size(bytes: u64) -> String {
    let units = [("kB", 1e3), ("MB", 1e6)];
    let (unit, scale) = units.into_iter().find(|(_, scale)| bytes as f64 / scale < 999.5).unwrap_or(("GB", 1e9));
    if bytes < 1000 { format!("{bytes} B") } else { format!("{} {unit}", figure(bytes as f64 / scale)) }
}

/// A count with its noun.
pub(crate) fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count), if count == 1 { one } else { many })
}

/// A user's text, [`printable`] and in at most this many characters. The end tells names apart as often as the start
/// does, so the middle gives way.
pub(crate) fn shortened(text: &str, most: usize) -> String {
    let characters = Vec::from_iter(printable(text).chars());
    if characters.len() <= most {
        return String::from_iter(characters);
    }
    let (tail, head) = (most / 3, most - most / 3 - 3);
    String::from_iter([&characters[..head], &['.'; 3], &characters[characters.len() - tail..]].concat())
}

/// Adds a user's text as further lines with this indent, broken between words to fit the [`WIDTH`].
pub(crate) fn add_wrapped(to: &mut String, indent: usize, text: &str) {
    let mut column = WIDTH;
    for word in printable(text).split(' ').filter(|word| !word.is_empty()) {
        let length = word.chars().count();
        let _ = if column + 1 + length > WIDTH {
            column = indent + length;
            write!(to, "\n{:indent$}{word}", "")
        } else {
            column += 1 + length;
            write!(to, " {word}")
        };
    }
}

/// The lines of a table. Each of `sides` is `<` for a column that is set to the left, or `>` for one set to the right.
pub(crate) fn aligned<const N: usize>(head: [&str; N], sides: &[u8; N], rows: &[[String; N]]) -> Vec<String> {
    let head = head.map(String::from);
    let rows = || [&head].into_iter().chain(rows);
    let widths: [usize; N] = std::array::from_fn(|at| rows().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let cell = |(column, text): (usize, &String)| match widths[column] {
        width if sides[column] == b'>' => format!("{text:>width$}"),
        width => format!("{text:width$}"),
    };
    rows().map(|row| Vec::from_iter(row.iter().enumerate().map(cell)).join("  ").trim_end().into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_three_digits_and_the_unit_that_suits_it() {
        let times = [0.0, 7.4e-10, 9.996e-7, 2.3e-6, 0.099_96, 5.8e-3, 12.34, 4000.0].map(time);
        assert_eq!(times, ["0", "0.74 ns", "1.00 µs", "2.30 µs", "100 ms", "5.80 ms", "12.3 s", "4,000 s"]);
    }

    #[test]
    fn a_long_name_keeps_its_start_and_its_end() {
        assert_eq!(shortened("décodeur.couche.attention.12", 15), "décodeu...on.12");
        assert_eq!(shortened("a\x1b[0m", 15), "a?[0m");
    }
}
