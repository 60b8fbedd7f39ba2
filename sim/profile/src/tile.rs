//! What one tile does in a launch.

use crate::ethernet::Ethernet;
use crate::kernels::Kernel;
use crate::shares::rounded;
use crate::stalls::{Reason, Stall};
use crate::tracker::Entry;
use crate::tracks::Tracks;
use std::ops::Range;
use std::sync::Arc;
use ttsim_base::{CoreKind, Request, TileCounters, TileId, Verb};
use ttsim_chip::TileView;
use ttsim_debug::{Buffer, Order, OrderedKernel};
use ttsim_reports::npe::{Action, Command};
use ttsim_reports::page::Timeline;
use ttsim_reports::{BufferStats, Cause, Causes, CoreStats, TileStats};
use ttsim_traces::{Cycle, LogicalCoord, Noc0Coord};

/// What is kept besides totals.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    pub(crate) timeline: bool,
    pub(crate) commands: bool,
}

pub(crate) struct CoreRecord {
    pub(crate) kernel: Arc<Kernel>,
    pub(crate) start: Cycle,
    pub(crate) end: Option<Cycle>,
    stalls: Causes,
    /// The end of its last stall.
    stalled_until: Cycle,
    ethernet_wait_cycles: u64,
    noc_commands: u64,
    noc_bytes: u64,
    pub(crate) commands: Vec<Command>,
}

/// A circular buffer's counters, which both runtimes begin a launch with at zero.
struct Level {
    index: u8,
    pages: u32,
    pushed: u16,
    popped: u16,
    since: Cycle,
    peak: u32,
    page_cycles: u64,
}

impl Level {
    fn pages_held(&self) -> u32 {
        u32::from(self.pushed.wrapping_sub(self.popped)).min(self.pages)
    }
}

pub(crate) struct TileRecord {
    pub(crate) id: TileId,
    logical: LogicalCoord,
    slot: Option<u32>,
    ordered: [Option<OrderedKernel>; 5],
    /// The launch's start, from which the timeline counts.
    origin: Cycle,
    pub(crate) cores: [Option<CoreRecord>; 5],
    levels: Vec<Level>,
    first_counters: TileCounters,
    pub(crate) last_counters: TileCounters,
    /// The last sample of the units that went to the trace, and to the timeline.
    samples: [(Cycle, TileCounters); 2],
    pub(crate) timeline: Option<Timeline>,
    keeps_commands: bool,
}

/// How busy each unit was between two samples, in per cent.
fn percentages((from, before): (Cycle, TileCounters), (until, after): (Cycle, TileCounters)) -> [u16; 4] {
    let cycles = until.since(from).max(1);
    std::array::from_fn(|unit| (after.busy[unit].saturating_sub(before.busy[unit]) * 100 / cycles).min(100) as u16)
}

impl TileRecord {
    pub(crate) fn new(view: TileView, order: Order, entry: &Entry, origin: Cycle, detail: Detail) -> Self {
        let level = |buffer: &Buffer| {
            let (index, pages) = (buffer.index, buffer.pages);
            Level { index, pages, pushed: 0, popped: 0, since: entry.at, peak: 0, page_cycles: 0 }
        };
        Self {
            id: view.id(),
            logical: view.logical().unwrap_or_default(),
            slot: entry.slot,
            ordered: order.kernels,
            origin,
            cores: Default::default(),
            levels: order.buffers.iter().map(level).collect(),
            first_counters: entry.counters,
            last_counters: entry.counters,
            samples: [(entry.at, entry.counters); 2],
            timeline: detail.timeline.then(Timeline::default),
            keeps_commands: detail.commands,
        }
    }

    /// If a kernel that begins is still part of this launch: what the launch message says of it, if anything.
    pub(crate) fn expects(&self, core: CoreKind, entry: &Entry) -> Option<Option<OrderedKernel>> {
        let ordered = self.ordered[core.index()];
        let is_ordered = ordered.is_some() || self.ordered == [None; 5];
        (is_ordered && entry.slot == self.slot && self.cores[core.index()].is_none()).then_some(ordered)
    }

    pub(crate) fn enter(&mut self, core: CoreKind, kernel: Arc<Kernel>, start: Cycle, tracks: &mut Tracks) {
        tracks.begin_kernel((self.id, self.logical), core, start, &kernel.name);
        let (stalls, commands) = (Causes::new(), Vec::new());
        self.cores[core.index()] = Some(CoreRecord {
            kernel,
            start,
            end: None,
            stalls,
            stalled_until: start,
            ethernet_wait_cycles: 0,
            noc_commands: 0,
            noc_bytes: 0,
            commands,
        });
    }

    fn since_origin(&self, during: Range<Cycle>) -> Range<u64> {
        during.start.since(self.origin)..during.end.since(self.origin)
    }

    pub(crate) fn stalled(
        &mut self,
        view: TileView,
        core: CoreKind,
        Stall { during, reason }: Stall,
        ethernet: &Ethernet,
        tracks: &mut Tracks,
    ) {
        let (cause, span) = (reason.cause(view), self.since_origin(during.clone()));
        let Some(record) = self.cores[core.index()].as_mut().filter(|_| cause != Cause::Running) else { return };
        *record.stalls.entry(cause).or_default() += during.end - during.start;
        record.stalled_until = during.end;
        if let (Cause::Semaphore, Reason::Poll(address)) = (cause, reason)
            && ethernet.has_signalled(self.id, address, during.start)
        {
            record.ethernet_wait_cycles += during.end - during.start;
        }
        if let Some(timeline) = &mut self.timeline {
            timeline.cores.entry(core.name()).or_default().fill(span, Timeline::code(cause));
        }
        tracks.wait(self.id, core, during, cause);
    }

    pub(crate) fn stored(&mut self, view: TileView, at: Cycle, (address, value): (u32, u32), tracks: &mut Tracks) {
        let Some((index, pushes)) = ttsim_debug::counted_buffer(view.register(address)) else { return };
        let Some(nth) = self.levels.iter().position(|level| level.index == index) else { return };
        self.hold(nth, at);
        let level = &mut self.levels[nth];
        *if pushes { &mut level.pushed } else { &mut level.popped } = value as u16;
        level.peak = level.peak.max(level.pages_held());
        tracks.buffer(self.id, index, at, level.pages_held());
    }

    /// Accounts for what a buffer has held until `at`.
    fn hold(&mut self, nth: usize, at: Cycle) {
        let span = self.since_origin(self.levels[nth].since..at);
        let level = &mut self.levels[nth];
        level.page_cycles += u64::from(level.pages_held()) * at.since(level.since);
        level.since = level.since.max(at);
        if let Some(timeline) = self.timeline.as_mut().filter(|_| level.pages_held() > 0) {
            timeline.buffers.entry(level.index).or_default().fill(span, level.pages_held() as u16);
        }
    }

    /// Counts a command and, if there is `room`, keeps it for a NoC trace. Tells whether one wants it.
    pub(crate) fn commanded(&mut self, at: Cycle, request: &Request, room: bool) -> bool {
        let Some(record) = &mut self.cores[request.site.core.index()] else { return false };
        let bytes = request.far.end - request.far.start;
        (record.noc_commands, record.noc_bytes) = (record.noc_commands + 1, record.noc_bytes + bytes);
        let corner = |pick: fn(u8, u8) -> u8| {
            request.ends.iter().map(|end| end.place).reduce(|a, b| Noc0Coord { x: pick(a.x, b.x), y: pick(a.y, b.y) })
        };
        if self.keeps_commands
            && room
            && let Some((least, greatest)) = corner(u8::min).zip(corner(u8::max))
        {
            let action = match request.verb {
                Verb::Read => Action::Read(least),
                _ if least != greatest => Action::Multicast(least, greatest),
                Verb::Write => Action::Write(least),
                Verb::Atomic => Action::Atomic(least),
            };
            let (noc, channel) = (request.ticket.noc, request.channel);
            record.commands.push(Command { at: at.0, noc, channel, bytes: bytes as u32, action });
        }
        self.keeps_commands
    }

    pub(crate) fn sampled(&mut self, at: Cycle, counters: TileCounters, tracks: &mut Tracks) {
        let [traced, painted] = self.samples;
        if at <= traced.0 {
            return;
        }
        tracks.units(self.id, traced.0, percentages(traced, (at, counters)));
        self.samples[0] = (at, counters);
        let span = self.since_origin(painted.0..at);
        // A cell shows the mean of its cycles, and not one short sample.
        if let Some(timeline) = self.timeline.as_mut().filter(|it| at.since(painted.0) >= 2 * it.units[0].step()) {
            let shares = timeline.units.iter_mut().zip(percentages(painted, (at, counters)));
            shares.for_each(|(samples, share)| samples.fill(span.clone(), share));
            self.samples[1] = (at, counters);
        }
    }

    /// Returns the kernel that has ended, if the core had one.
    pub(crate) fn leave(
        &mut self,
        view: TileView,
        core: CoreKind,
        at: Cycle,
        tracks: &mut Tracks,
    ) -> Option<Arc<Kernel>> {
        let record = self.cores[core.index()].as_mut().filter(|record| record.end.is_none())?;
        record.end = Some(at);
        let kernel = record.kernel.clone();
        tracks.end_kernel(self.id, core, at);
        if self.cores.iter().flatten().all(|record| record.end.is_some()) {
            let end = self.cores.iter().flatten().filter_map(|record| record.end).fold(at, Cycle::max);
            (0..self.levels.len()).for_each(|nth| self.hold(nth, end));
            self.sampled(end, view.counters(), tracks);
            tracks.units(self.id, end, [0; 4]);
        }
        Some(kernel)
    }

    /// Ends the tile's tracks at the last that is known of it, since the rest of the launch is not timed.
    pub(crate) fn end_tracks(&self, tracks: &mut Tracks) {
        for (core, record) in CoreKind::ALL.into_iter().zip(&self.cores) {
            if let Some(record) = record.as_ref().filter(|record| record.end.is_none()) {
                tracks.end_kernel(self.id, core, record.stalled_until);
                tracks.units(self.id, self.samples[0].0, [0; 4]);
            }
        }
    }

    pub(crate) fn stats(&self, launch_cycles: u64) -> TileStats {
        let core = |(kind, record): (CoreKind, &Option<CoreRecord>)| {
            let CoreRecord { kernel, start, end, stalls, noc_commands, noc_bytes, ethernet_wait_cycles, .. } =
                record.as_ref()?;
            let (cycles, mut causes) = (end.unwrap_or(*start).since(*start), stalls.clone());
            let running = cycles.saturating_sub(stalls.values().sum());
            causes.extend((running > 0).then_some((Cause::Running, running)));
            let (noc_commands, noc_bytes) = (*noc_commands, *noc_bytes);
            Some(CoreStats {
                core: kind.name(),
                kernel: kernel.name.clone(),
                start: start.0,
                cycles,
                causes,
                noc_commands,
                noc_bytes,
                ethernet_wait_cycles: Some(*ethernet_wait_cycles).filter(|&cycles| cycles > 0),
            })
        };
        let buffer = |&Level { index, pages, peak, page_cycles, .. }: &Level| BufferStats {
            index,
            pages,
            peak,
            mean: rounded(page_cycles as f64 / launch_cycles.max(1) as f64),
        };
        let (first, last) = (self.first_counters, self.last_counters);
        TileStats {
            tile: self.logical,
            place: self.id.place,
            busy: std::array::from_fn(|unit| last.busy[unit].saturating_sub(first.busy[unit])).into(),
            l1_bank_conflicts: last.bank_conflicts - first.bank_conflicts,
            l1_conflict_cycles: last.conflict_cycles - first.conflict_cycles,
            cores: CoreKind::ALL.into_iter().zip(&self.cores).filter_map(core).collect(),
            buffers: self.levels.iter().filter(|level| level.peak > 0).map(buffer).collect(),
        }
    }
}
