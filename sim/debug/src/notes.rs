//! Turns the tiles' notes into findings, one for each source line.

use crate::check::Suppression;
use crate::code::Code;
use crate::finding::{self, Finding, Severity};
use crate::frames::Callers;
use crate::image::{Frame, Image};
use crate::known_faults::{known_fault, known_fault_line};
use crate::metalium::Package;
use crate::report::{fix_line, site_name};
use crate::sources::Sources;
use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use ttsim_base::{Event, EventMask, Hang, Note, NoteKind, Site, TileId};
use ttsim_chip::{Cluster, TileView};
use ttsim_machine::{Batch, Machine, Subscriber, Subscription};

/// With this variable set, TT-Metalium compiles other code for the operations below, which lacks an `SFPNOP`.
const NO_LOAD_MACROS: &str = "TT_METAL_DISABLE_SFPLOADMACRO";
/// Those operations, and their headers: the first on Wormhole, the second on Blackhole.
const LACKS_SFPNOP: [(&str, &str); 2] = [("exp", "/ckernel_sfpu_exp.h"), ("reciprocal", "/ckernel_sfpu_recip.h")];

/// The address of an [`Image`], or 0 for unknown code.
type ImageId = usize;
/// A program, and an address in its ELF.
type LinkAddress = (ImageId, u32);

/// Takes every note of every tile, and keeps those that the user has yet to see.
pub struct NoteReporter {
    cluster: Cluster,
    sources: Sources,
    suppressions: Vec<Suppression>,
    hangs_are_errors: bool,
    /// The programs met so far, kept so that no other takes their address.
    programs: HashMap<ImageId, (Arc<Image>, Option<Package>)>,
    /// The notes met so far, at their link addresses, which is quick to look up.
    instructions: HashSet<(Cow<'static, str>, Vec<LinkAddress>)>,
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
        let (cluster, sources, suppressions) = (machine.cluster().clone(), sources.clone(), suppressions.to_vec());
        let reporter =
            Self { cluster, sources, suppressions, hangs_are_errors, programs, instructions, lines, findings };
        machine.subscribe(reporter, |_| EventMask::NOTES)
    }

    /// The findings since the last call.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.findings)
    }

    /// Has what was found so far reported again when it is next met.
    pub fn forget_findings(&mut self) {
        self.instructions.clear();
        self.lines.clear();
    }

    /// The finding for a note, unless its lines have had one or are suppressed.
    fn report(&mut self, batch: &Batch, note: &Note) -> Option<Finding> {
        let locate = |(tile, site): (TileId, Site)| {
            let view = batch.chip.tile(tile.place).filter(|_| site != Site::HOST);
            Instruction { tile, site, view, code: view.and_then(|view| self.sources.code(view, site)) }
        };
        let sides = Vec::from_iter([(batch.tile, note.site)].into_iter().chain(note.other).map(locate));
        if !self.instructions.insert((note.what.clone(), sides.iter().map(Instruction::linked).collect())) {
            return None;
        }
        for (side, code) in sides.iter().filter_map(|side| Some((side, side.code.as_ref()?))) {
            self.programs.entry(side.linked().0).or_insert_with(|| (code.image.clone(), Package::of(code)));
        }
        let package = |side: &Instruction| self.programs.get(&side.linked().0)?.1.as_ref();
        let (callers, name) = (Vec::from_iter(sides.iter().map(Instruction::callers)), note.kind.warning());
        let frames = Vec::from_iter(callers.iter().flat_map(|callers| callers.frames.iter().cloned()));
        let known = name.and_then(|name| known_fault(name, &frames));
        let line_key = |(side, callers): (&Instruction, &Callers)| match own_lines(&callers.frames, package(side)) {
            lines if lines.is_empty() => finding::key(&(side.linked().1, side.code.as_ref().map(|it| it.image.name()))),
            lines => finding::key(&lines),
        };
        let lines = BTreeSet::from_iter(sides.iter().zip(&callers).map(line_key));
        // A known fault is one, whichever kernels it meets.
        let key = finding::key(&(&note.what, known.ok_or(lines)));
        if self.suppressions.iter().any(|suppression| suppression.covers(name, &frames)) || !self.lines.insert(key) {
            return None;
        }

        let mut text = note.to_string();
        for (side, callers) in sides.iter().zip(&callers) {
            text += &format!("\n  {}", site_name(&self.cluster, side.tile, side.site));
            text.extend(side.code.as_ref().map(|code| callers.lines(code, side.site.pc)));
        }
        let number =
            |side: &Instruction| Some(self.sources.launch_number(side.view?, side.site.core, side.code.as_ref()));
        text += &self.sources.op_lines(sides.iter().filter_map(number));
        let usual = || usual_fix(&note.kind).map(fix_line);
        text.extend(known.map(known_fault_line).or_else(|| remedy(note, &frames, package(&sides[0]))).or_else(usual));
        let severity = match note.kind {
            _ if known.is_some() || name.is_none() => Severity::Note,
            NoteKind::Hang(_) if self.hangs_are_errors => Severity::Error,
            _ => Severity::Warning,
        };
        let is_system = sides[0].code.as_ref().is_some_and(|code| code.is_system);
        let is_vendors = known.is_some() || is_system || package(&sides[0]).is_some_and(Package::has_kernel);
        Some(Finding { severity, name, text, is_vendors: is_vendors && severity == Severity::Note, key })
    }
}

/// An instruction that a note names, and its program.
struct Instruction<'a> {
    tile: TileId,
    site: Site,
    view: Option<TileView<'a>>,
    code: Option<Code>,
}

impl Instruction<'_> {
    /// Its program and its link address, which are the same on every tile and in every launch.
    fn linked(&self) -> LinkAddress {
        let (image, offset) = self.code.as_ref().map_or((0, 0), |code| (Arc::as_ptr(&code.image).addr(), code.offset));
        (image, self.site.pc.wrapping_sub(offset))
    }

    fn callers(&self) -> Callers {
        let word = |address| self.view?.word(self.site.core, address);
        self.code.as_ref().map(|code| Callers::find(code, self.site.pc, word)).unwrap_or_default()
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

fn usual_fix(kind: &NoteKind) -> Option<&'static str> {
    Some(match kind {
        NoteKind::Undefined { .. } | NoteKind::NotModelled | NoteKind::Refused { .. } => return None,
        NoteKind::StaleSfpuRead => {
            "put an SFPNOP, or an instruction that does not use the result, between the two instructions"
        }
        NoteKind::Hang(Hang::DramOnBothNocs) => "give each NoC its own endpoint of the DRAM channel",
        NoteKind::Hang(Hang::LocalRamInReset) => "take the core out of reset first, or pass the data through L1",
        NoteKind::Hang(Hang::InlineWriteToL1) => "store the word in this tile's L1, and send it with an ordinary write",
        NoteKind::Hang(Hang::BrokenLink) => {
            "send all linked packets to the same tiles, and do not set the linked flag on the last packet"
        }
        NoteKind::Hang(Hang::LoadBehindTtsync) => "use the result of the load from TTSync before the next load",
        NoteKind::Hang(Hang::PackerFlush) => "end the output with Last instead of Flush",
        NoteKind::Hang(Hang::WaitForHeldPacker) => "set Last in the PACR that comes before the wait",
    })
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
