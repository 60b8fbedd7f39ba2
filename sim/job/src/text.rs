//! Text files as editors save them, and the errors in them by line.

use crate::error::{Error, Result};
use crate::{files, toml_serde};
use serde::de::DeserializeOwned;
use std::fmt::Display;
use std::path::Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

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

/// Parses a TOML document.
pub(crate) fn parse_toml(text: &str) -> Result<Spanned<DeTable<'_>>> {
    DeTable::parse(text).map_err(|error| located(error.message().trim_end(), text, error.span().map(|span| span.start)))
}

/// Deserialises a value of the TOML document `text`.
pub(crate) fn deserialize<T: DeserializeOwned>(value: Spanned<DeValue>, text: &str) -> Result<T> {
    toml_serde::from_value(value).map_err(|error| located(&error, text, error.offset))
}

/// An error with its line, and with a hint if that line has a character that only looks right.
fn located(message: impl Display, text: &str, offset: Option<usize>) -> Error {
    let Some(offset) = offset else { return Error::new(message) };
    // Text that is copied from a page brings spaces and quotes that only look right.
    let is_lookalike = |&letter: &char| !letter.is_ascii() && letter.is_whitespace() || "‘’“”".contains(letter);
    let lookalike = text.lines().nth(line_of(text, offset)).and_then(|line| line.chars().find(is_lookalike));
    let hint =
        lookalike.map(|it| format!("; the line has U+{:04X}, which is not an ASCII space or quote", u32::from(it)));
    at_line(Error::new(format_args!("{message}{}", hint.unwrap_or_default())), text, offset)
}
