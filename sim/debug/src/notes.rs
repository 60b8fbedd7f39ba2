//! Turns the tiles' notes into findings, one for each source line.

use crate::check::Suppression;
use crate::code::Code;
use crate::finding::{self, Finding, Severity};
use crate::image::{Frame, Image};
use crate::metalium::Package;
use crate::report::{Callers, site_name};
use crate::sources::Sources;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use ttsim_base::{Event, EventMask, Note, NoteKind, Site};
use ttsim_machine::{Batch, Machine, Subscriber, Subscription};

/// With this variable set, TT-Metalium compiles other code for the operations below, which lacks an `SFPNOP`.
const NO_LOAD_MACROS: &str = "TT_METAL_DISABLE_SFPLOADMACRO";
/// Those operations, and their headers: the first on Wormhole, the second on Blackhole.
const LACKS_SFPNOP: [(&str, &str); 2] = [("exp", "/ckernel_sfpu_exp.h"), ("reciprocal", "/ckernel_sfpu_recip.h")];

/// The address of an [`Image`], or 0 for unknown code.
type ImageId = usize;

/// Takes every note of every tile, and keeps those that the user has yet to see.
pub struct NoteReporter {
    sources: Sources,
    suppressions: Vec<Suppression>,
    hangs_are_errors: bool,
    /// The programs met so far, kept so that no other takes their address.
    programs: HashMap<ImageId, (Arc<Image>, Option<Package>)>,
    /// The notes met so far, at their link addresses, which is quick to look up.
    instructions: HashSet<(ImageId, Note)>,
    /// And by source line, since compilers copy lines and hosts compile a kernel many times.
    lines: HashSet<u64>,
    findings: Vec<Finding>,
}

impl Subscriber for NoteReporter {
    fn receive(&mut self, batch: &mut Batch) {
        for (_, event) in batch.events() {
            let finding = if let Event::Note(note) = event { self.report(batch, note) } else { None };
            self.findings.extend(finding);
        }
    }
}

impl NoteReporter {
    /// Starts to listen. An access that hangs cards is an error if `hangs_are_errors`, and otherwise a warning.
    pub fn attach(
        machine: &mut Machine,
        sources: &Sources,
        suppressions: &[Suppression],
        hangs_are_errors: bool,
    ) -> Subscription<Self> {
        let (programs, instructions, lines, findings) = Default::default();
        let (sources, suppressions) = (sources.clone(), suppressions.to_vec());
        let reporter = Self { sources, suppressions, hangs_are_errors, programs, instructions, lines, findings };
        machine.subscribe(reporter, |_| EventMask::NOTES)
    }

    /// The findings since the last call.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.findings)
    }

    /// The finding for a note, unless its line has had one or is suppressed.
    fn report(&mut self, batch: &Batch, note: &Note) -> Option<Finding> {
        let tile = batch.view();
        let code = tile.filter(|_| note.site != Site::HOST).and_then(|tile| self.sources.code(tile, note.site));
        let (image, offset) = code.as_ref().map_or((0, 0), |code| (Arc::as_ptr(&code.image).addr(), code.offset));
        let linked = Site { pc: note.site.pc.wrapping_sub(offset), ..note.site };
        if !self.instructions.insert((image, Note { site: linked, ..note.clone() })) {
            return None;
        }
        let word = |address| tile?.word(note.site.core, address);
        let callers = code.as_ref().map(|code| Callers::find(code, note.site.pc, word));
        let frames = callers.as_ref().map_or(&[][..], |callers| &callers.frames);
        let name = note.kind.warning();
        if self.suppressions.iter().any(|suppression| suppression.covers(name, frames)) {
            return None;
        }
        let program = |code: &Code| (code.image.clone(), Package::of(code));
        let package =
            code.as_ref().and_then(|code| self.programs.entry(image).or_insert_with(|| program(code)).1.as_ref());
        let is_vendors = code.as_ref().is_some_and(|code| code.is_system) || package.is_some_and(Package::has_kernel);
        let key = match own_lines(frames, package) {
            lines if lines.is_empty() => {
                finding::key(&(&note.what, linked.pc, code.as_ref().map(|it| it.image.name())))
            }
            lines => finding::key(&(&note.what, lines)),
        };
        if !self.lines.insert(key) {
            return None;
        }
        let mut text = format!("{note}\n  {}", site_name(batch.chip.spec(), batch.tile, note.site));
        text.extend(code.as_ref().zip(callers.as_ref()).map(|(code, callers)| callers.lines(code, note.site.pc)));
        text.extend(remedy(note, frames, package));
        let severity = match note.kind {
            NoteKind::Hang(_) if self.hangs_are_errors => Severity::Error,
            _ if name.is_some() => Severity::Warning,
            _ => Severity::Note,
        };
        Some(Finding { severity, name, text, is_vendors: is_vendors && severity == Severity::Note, key })
    }
}

/// The lines that tell one note from another: the user's innermost and its callers, so that a call which expands to
/// many lines of the vendor's headers counts once. Where none is the user's, the innermost.
fn own_lines<'a>(frames: &'a [Frame], package: Option<&Package>) -> Vec<&'a (String, u32)> {
    let lines: Vec<_> = frames.iter().filter_map(|frame| frame.source.as_ref()).collect();
    match lines.iter().position(|(file, _)| !package.is_some_and(|package| package.has(file))) {
        Some(users) => lines[users..].to_vec(),
        None => lines.into_iter().take(1).collect(),
    }
}

/// What to do about a stale read in one of TT-NN's own operations.
fn remedy(note: &Note, frames: &[Frame], package: Option<&Package>) -> Option<String> {
    let (file, _) = frames.first()?.source.as_ref().filter(|_| note.kind == NoteKind::StaleSfpuRead)?;
    let (operation, _) = LACKS_SFPNOP.iter().find(|(_, header)| file.ends_with(header))?;
    let cure = "ttsim does not need that variable, so unset it";
    package?
        .has(file)
        .then(|| format!("\n  TT-NN's {operation} lacks this SFPNOP because {NO_LOAD_MACROS} is set; {cure}"))
}
