//! What `--suppress` takes.

use super::kind::Kind;
use crate::image::Frame;
use std::fmt;
use std::path::Path;
use std::str::FromStr;
use ttsim_base::{Hang, NoteKind};

/// Findings not to report: `KIND`, `FILE`, `FILE:LINE`, `FUNCTION()`, or `KIND@` and one of the last three.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suppression {
    kind: Option<&'static str>,
    place: Option<Place>,
    text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    Function(String),
    /// The last components of a path, and a line.
    Source(String, Option<u32>),
}

fn kind_named(name: &str) -> Result<&'static str, String> {
    let of_notes = Hang::ALL.iter().map(|hang| hang.name()).chain([NoteKind::MISSING_SFPNOP]);
    let names: Vec<_> = Kind::ALL.iter().map(|kind| kind.name()).chain(of_notes).collect();
    let found = names.iter().copied().find(|known| known.eq_ignore_ascii_case(&name.replace('_', "-")));
    found.ok_or_else(|| {
        format!("{name:?} is not a file, a function() or a kind of finding; the kinds are: {}", names.join(", "))
    })
}

impl FromStr for Place {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.strip_suffix("()"), text.rsplit_once(':')) {
            (Some(function), _) => Ok(Self::Function(function.into())),
            (None, Some((file, line))) => {
                let line = line.parse().map_err(|_| format!("{line:?} in {text:?} is not a line number"))?;
                Ok(Self::Source(file.into(), Some(line)))
            }
            _ if text.is_empty() => Err("a file or function() must follow the @".into()),
            _ => Ok(Self::Source(text.into(), None)),
        }
    }
}

impl FromStr for Suppression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (kind, place) = match text.split_once('@') {
            Some((kind, place)) => (Some(kind), Some(place)),
            None if text.contains(['.', '/', ':', '(']) => (None, Some(text)),
            None => (Some(text), None),
        };
        Ok(Self {
            kind: kind.map(kind_named).transpose()?,
            place: place.map(str::parse).transpose()?,
            text: text.into(),
        })
    }
}

impl fmt::Display for Suppression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Suppression {
    /// Whether it matches a finding of this kind, or a plain note if there is none, that has these frames.
    pub(crate) fn covers(&self, kind: Option<&str>, frames: &[Frame]) -> bool {
        let holds = |place: &Place, frame: &Frame| match (place, &frame.function, &frame.source) {
            (Place::Function(wanted), Some(name), _) => name == wanted || name.rsplit("::").next() == Some(wanted),
            (Place::Source(wanted, wanted_line), _, Some((file, line))) => {
                Path::new(file).ends_with(wanted) && wanted_line.is_none_or(|wanted| wanted == *line)
            }
            _ => false,
        };
        self.kind.is_none_or(|wanted| Some(wanted) == kind)
            && self.place.as_ref().is_none_or(|place| frames.iter().any(|frame| holds(place, frame)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suppression_matches_by_kind_file_line_or_function() {
        let source = Some(("/src/kernels/reader.cpp".into(), 12));
        let frames = [Frame { function: Some("ops::fill".into()), source, holds_inline: false }];
        let covers = |text: &str| text.parse::<Suppression>().unwrap().covers(Some("null-pointer"), &frames);
        for text in ["null-pointer", "NULL_POINTER", "reader.cpp", "kernels/reader.cpp:12", "null-pointer@fill()"] {
            assert!(covers(text), "{text}");
        }
        for text in ["cb-overrun", "der.cpp", "reader.cpp:13", "cb-overrun@reader.cpp", "ops()"] {
            assert!(!covers(text), "{text}");
        }
    }

    #[test]
    fn a_misspelt_suppression_is_refused() {
        assert!("null-ptr".parse::<Suppression>().unwrap_err().contains("null-pointer"));
        for text in ["a.c:x", "null-pointer@", ""] {
            assert!(text.parse::<Suppression>().is_err(), "{text}");
        }
    }
}
