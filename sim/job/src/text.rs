//! Text files as editors save them, and the errors in them by line.

use crate::error::{Error, Result};
use crate::{files, names};
use std::path::Path;

/// Reads a text file, with or without a byte-order mark, and parses it. Errors of either step name the file.
pub(crate) fn read<T>(path: &Path, limit_mib: u64, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    files::read(path, limit_mib, b"", |bytes| parse(decode(&bytes)?))
}

pub(crate) fn decode(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).map_err(|_| Error::new("the file must be text in UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

/// The number of the line that holds this byte, from 0.
fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Prefixes an error with the line that holds this byte.
pub(crate) fn at_line(error: Error, text: &str, offset: usize) -> Error {
    error.within(format_args!("line {}", 1 + line_of(text, offset)))
}

/// An error of the TOML parser's, with its line and in the manual's words.
pub(crate) fn toml_error(error: &toml::de::Error, text: &str) -> Error {
    let message = reword(error.message());
    let Some(span) = error.span() else { return Error::new(message) };
    // Text that is copied from a page brings spaces and quotes that only look right.
    let is_lookalike = |&letter: &char| !letter.is_ascii() && letter.is_whitespace() || "‘’“”".contains(letter);
    let lookalike = text.lines().nth(line_of(text, span.start)).and_then(|line| line.chars().find(is_lookalike));
    let hint = lookalike.map(|it| format!("; the line has U+{:04X}, which is no plain space or quote", u32::from(it)));
    at_line(Error::new(message + &hint.unwrap_or_default()), text, span.start)
}

/// Replaces serde's terms, and adds the nearest key to "unknown field `a`, expected `b`, `c`".
fn reword(message: &str) -> String {
    if let Some((key, choices)) = message.strip_prefix("unknown field `").and_then(|it| it.rsplit_once("`, expected")) {
        return names::unknown("key", key, &choices.split('`').skip(1).step_by(2).collect::<Vec<_>>());
    }
    match message.trim_end().rsplit_once("expected ") {
        Some((found, "usize" | "u32" | "u64" | "i64")) => format!("{found}expected a whole number"),
        Some((found, "f64")) => format!("{found}expected a number"),
        _ => message.trim_end().replace("missing field", "missing key"),
    }
}
