//! The text of the sanitizer's findings, each of which is kept once.

use super::calls::{Calls, Stack, Trace};
use super::clock::{Clock, CoreIndex};
use super::kind::Kind;
use super::suppression::Suppression;
use crate::finding::{self, Finding, Severity};
use crate::frames::{frame_lines, is_library};
use crate::image::Frame;
use crate::known_faults::{known_fault, known_fault_line};
use crate::report::{cycle_name_on, fix_line, site_name};
use crate::sources::Sources;
use std::collections::{BTreeSet, HashSet, VecDeque};
use std::fmt::Write;
use ttsim_base::{Site, TileId};
use ttsim_chip::Cluster;
use ttsim_traces::Cycle;

/// The kernels of each core whose ops a finding can name.
const RECENT_KERNELS: usize = 16;

/// One side of a finding: what it did, as a noun phrase, and where.
pub(super) type Side<'a> = (&'a str, Trace);

/// What several findings can have in common, although their lines differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    /// The transfers that one barrier would cover, by the instruction of the first. It spans all kinds of findings.
    Batch((Stack, u32)),
    /// A core has had no signal from another since this epoch of the other's.
    Gap(CoreIndex, CoreIndex, u32),
    /// The same kernels misuse one circular buffer, one NoC, or the memory at one address.
    Buffer(u8),
    Niu(u8),
    Address(u32),
}

impl Cause {
    pub(super) fn gap(core: CoreIndex, clock: &Clock, other: CoreIndex) -> Self {
        Self::Gap(core, other, clock.latest(other))
    }
}

/// The kernel's own frames, so that a call which expands to many lines of a library counts once.
fn own_frames(frames: &[Frame]) -> &[Frame] {
    &frames[frames.iter().position(|frame| !is_library(frame)).unwrap_or(0)..]
}

/// Keeps each finding once.
pub(super) struct Reports {
    pub(super) calls: Calls,
    /// Whether the chip has run in instant mode.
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
    /// And by cause and source line, since compilers copy lines and hosts compile a kernel many times.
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

    /// That of the op which a trace belongs to, or 0 if it is not known.
    fn op_number(&self, trace: Trace) -> u32 {
        self.sources.annotations().op_number(self.launch_number(trace).unwrap_or(0))
    }

    /// Whether both are known to be of one op.
    pub(super) fn share_op(&self, a: Trace, b: Trace) -> bool {
        let [a, b] = [a, b].map(|trace| self.op_number(trace));
        a != 0 && a == b
    }

    /// Whether a tile's newest kernel is known to be of another op than a trace.
    pub(super) fn has_other_op(&self, tile: u16, trace: Trace) -> bool {
        let kernels = self.kernels[usize::from(tile)].iter().filter_map(|core| core.front());
        let latest = kernels.max().map_or(0, |&(_, number)| self.sources.annotations().op_number(number));
        ![0, latest].contains(&self.op_number(trace)) && latest != 0
    }

    pub(super) fn forget(&mut self) {
        self.instructions.clear();
        self.lines.clear();
    }

    /// Reports a finding, unless an earlier one of the same kind, kernels and op has had the lines of one of its sides.
    pub(super) fn report(&mut self, kind: Kind, side: Side, other: Option<Side>, what: impl FnOnce() -> String) {
        self.report_on(&[], kind, side, other, what);
    }

    /// The same, unless an earlier one has had one of these causes either.
    #[cold]
    pub(super) fn report_on(
        &mut self,
        causes: &[Cause],
        kind: Kind,
        side: Side,
        other: Option<Side>,
        what: impl FnOnce() -> String,
    ) {
        if !self.instructions.insert((kind, [side.1.line(), other.map(|other| other.1.line()).unwrap_or_default()])) {
            return;
        }
        let (mut text, mut all_frames, mut has_lines) = (what(), Vec::new(), true);
        // Any lines after the first come after the sides.
        let details = text.split_off(text.find('\n').unwrap_or(text.len()));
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
        if suppressed {
            return;
        }
        let known = known_fault(kind.name(), &frames);
        let mut sides = Vec::from_iter(all_frames.iter().map(|frames| own_frames(frames)));
        let outermost = |frames: &&[Frame]| frames.iter().rfind(|it| !is_library(it))?.source.clone().map(|it| it.0);
        let kernels = BTreeSet::from_iter(sides.iter().map(outermost));
        // Another op may give the same kernels other arguments, and so meet another fault.
        let op = [side].into_iter().chain(other).map(|side| self.op_number(side.1)).max();
        // Either side of a race may come first. The other side of a hand-over only shows what came before.
        sides.truncate(if kind == Kind::DstHandover { 1 } else { 2 });
        sides.sort();
        let key = finding::key(&(kind, &sides, (!has_lines).then_some(&text)));
        // A known fault is one finding, and never stands for a fault of the user's.
        let marks = match known {
            Some(reason) => vec![finding::key(&reason)],
            None => {
                let of_sides = sides.iter().filter(|_| has_lines).map(|side| finding::key(&(kind, side, &kernels, op)));
                let of_cause = |cause: &Cause| match cause {
                    Cause::Batch(_) => finding::key(&(cause, op)),
                    _ => finding::key(&(kind, cause, &kernels, op)),
                };
                of_sides.chain(causes.iter().map(of_cause)).chain([key]).collect()
            }
        };
        let is_repeat = marks.iter().any(|mark| self.lines.contains(mark));
        self.lines.extend(marks);
        if is_repeat {
            return;
        }
        let severity = if known.is_some() { Severity::Note } else { kind.severity() };
        text += &details;
        text += &self.sources.op_lines([side].into_iter().chain(other).filter_map(|side| self.launch_number(side.1)));
        text += &known.map_or_else(|| fix_line(kind.usual_fix()), known_fault_line);
        self.findings.push(Finding { severity, name: Some(kind.name()), text, is_vendors: known.is_some(), key });
    }
}
