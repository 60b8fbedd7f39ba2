//! The sanitizer's findings: their kinds, their text, and how they are suppressed.

use super::calls::{Calls, Stack, Trace};
use super::clock::CoreIndex;
use crate::finding::{self, Finding, Severity};
use crate::image::Frame;
use crate::known_faults::{known_fault, known_fault_line};
use crate::report::{cycle_name_on, frame_lines, site_name};
use crate::sources::Sources;
use std::collections::{HashSet, VecDeque};
use std::fmt::{self, Write};
use std::path::Path;
use std::str::FromStr;
use ttsim_base::{Hang, NoteKind, Site, TileId};
use ttsim_chip::Cluster;
use ttsim_traces::Cycle;

/// The kernels of each core whose ops a finding can name.
const RECENT_KERNELS: usize = 16;

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $name:literal,)*) => {
        /// A kind of finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($(#[$doc])* $kind,)*
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// The name that reports show and suppressions take.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }
    };
}

kinds! {
    /// The destination of a NoC read is used before the read's barrier.
    ReadBeforeBarrier = "read-before-barrier",
    /// The source of a NoC write is overwritten before a flush.
    SourceReused = "source-reused",
    /// The destination of a NoC write is read before the data is sure to be there.
    SignalBeforeData = "signal-before-data",
    /// A kernel ends with NoC transfers in flight.
    InFlightAtExit = "in-flight-at-exit",
    /// An access, a push or a pop runs past the end of a circular buffer.
    BufferOverrun = "cb-overrun",
    /// A producer or consumer of a circular buffer does not wait for the other.
    BufferProtocol = "cb-protocol",
    /// The math or pack thread uses a part of Dst that it does not hold.
    DstHandover = "dst-handover",
    /// A stack grows past its end.
    StackOverflow = "stack-overflow",
    /// An access through a null pointer.
    NullPointer = "null-pointer",
    /// A write to the firmware's memory, the launch's description or a kernel's code.
    FirmwareWrite = "firmware-write",
    /// Data is unpacked in another format than it was written in. This is only a warning.
    FormatMismatch = "format-mismatch",
}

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
        format!("{name:?} is no file, function() or kind of finding; the kinds are: {}", names.join(", "))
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

/// One side of a finding: what it did, as a noun phrase, and where.
pub(super) type Side<'a> = (&'a str, Trace);

/// Keeps each finding once.
pub(super) struct Reports {
    pub(super) calls: Calls,
    /// Whether the chip has run at the instant speed.
    pub(super) is_nominal: bool,
    cluster: Cluster,
    sources: Sources,
    tiles: Vec<TileId>,
    /// For each tile and core, when its last kernels began, and the numbers of their launches.
    kernels: Vec<[VecDeque<(Cycle, u32)>; 5]>,
    suppressions: Vec<Suppression>,
    /// Those that have not been taken.
    pub(super) findings: Vec<Finding>,
    /// What has been found, by instruction, which is quick to look up.
    instructions: HashSet<(Kind, [(Stack, u32); 2])>,
    /// And by source line, since compilers copy lines and hosts compile a kernel many times.
    lines: HashSet<u64>,
}

impl Reports {
    pub(super) fn new(
        cluster: &Cluster,
        sources: &Sources,
        tiles: Vec<TileId>,
        suppressions: Vec<Suppression>,
    ) -> Self {
        let (findings, instructions, lines) = Default::default();
        Self {
            calls: Calls::default(),
            is_nominal: false,
            cluster: cluster.clone(),
            sources: sources.clone(),
            kernels: vec![Default::default(); tiles.len()],
            tiles,
            suppressions,
            findings,
            instructions,
            lines,
        }
    }

    pub(super) fn begin_kernel(&mut self, core: CoreIndex, at: Cycle, launch_number: u32) {
        let kernels = &mut self.kernels[usize::from(core.tile)][core.kind.index()];
        kernels.truncate(RECENT_KERNELS - 1);
        kernels.push_front((at, launch_number));
    }

    fn launch_number(&self, Trace { core, at, .. }: Trace) -> Option<u32> {
        let mut kernels = self.kernels[usize::from(core.tile)][core.kind.index()].iter();
        kernels.find(|(began, _)| *began <= at).map(|&(_, number)| number)
    }

    /// Whether both are known to be of one op.
    pub(super) fn share_op(&self, a: Trace, b: Trace) -> bool {
        let [a, b] = [a, b].map(|trace| self.sources.annotations().op_number(self.launch_number(trace).unwrap_or(0)));
        a != 0 && a == b
    }

    pub(super) fn forget(&mut self) {
        self.instructions.clear();
        self.lines.clear();
    }

    #[cold]
    pub(super) fn report(&mut self, kind: Kind, side: Side, other: Option<Side>, what: impl FnOnce() -> String) {
        if !self.instructions.insert((kind, [side.1.line(), other.map(|other| other.1.line()).unwrap_or_default()])) {
            return;
        }
        let (mut text, mut all_frames, mut has_lines) = (what(), Vec::new(), true);
        for (deed, trace) in [side].into_iter().chain(other) {
            let (code, frames) = self.calls.frames(&trace);
            let site = Site { core: trace.core.kind, pc: trace.pc };
            let place = site_name(&self.cluster, self.tiles[usize::from(trace.core.tile)], site);
            let at = cycle_name_on(self.is_nominal, trace.at);
            let _ = write!(text, "\n  {deed}: {place}, {at}{}", frame_lines(code, trace.pc, &frames));
            has_lines &= frames.iter().any(|frame| frame.source.is_some());
            all_frames.push(frames);
        }
        let frames = all_frames.concat();
        let suppressed = self.suppressions.iter().any(|suppression| suppression.covers(Some(kind.name()), &frames));
        // Either side of a race may come first. The other side of a hand-over only shows what came before.
        all_frames.truncate(if kind == Kind::DstHandover { 1 } else { 2 });
        all_frames.sort();
        let key = finding::key(&(kind, &all_frames, (!has_lines).then_some(&text)));
        if suppressed || !self.lines.insert(key) {
            return;
        }
        let known = known_fault(kind.name(), &frames);
        let severity = match (known, kind) {
            (Some(_), _) => Severity::Note,
            (None, Kind::FormatMismatch) => Severity::Warning,
            (None, _) => Severity::Error,
        };
        text += &self.sources.op_lines([side].into_iter().chain(other).filter_map(|side| self.launch_number(side.1)));
        text.extend(known.map(known_fault_line));
        self.findings.push(Finding { severity, name: Some(kind.name()), text, is_vendors: known.is_some(), key });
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
