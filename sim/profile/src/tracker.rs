//! Finds the kernels in one tile's events: when each begins and ends, and what happens in between.

use crate::histogram::Histogram;
use crate::stalls::{Stall, StallFinder};
use ttsim_base::{CoreKind, Event, EventMask, Interest, Request, Site, Snapshot, TileCounters, Tracepoint};
use ttsim_chip::{Activity, TileView};
use ttsim_debug::LaunchProtocol;
use ttsim_traces::Cycle;

/// The beginning of a kernel.
pub(crate) struct Entry {
    pub(crate) at: Cycle,
    /// An address among the kernel's instructions.
    pub(crate) pc: u32,
    /// The word at [`LaunchProtocol::slot`]; `None` for a kernel that a loader started.
    pub(crate) slot: Option<u32>,
    pub(crate) counters: TileCounters,
}

/// The end of a kernel.
pub(crate) struct Exit {
    /// The cycle after its last.
    pub(crate) at: Cycle,
    /// Whether it returned or made the exit call, and was not cut short.
    pub(crate) finished: bool,
    /// Its instructions' addresses, each with its cycles. Only in detail.
    pub(crate) cycles_by_pc: Vec<(u32, u64)>,
}

/// What a tile's events come to. Those of one core are in order of time.
pub(crate) enum KernelEvent<'a> {
    /// BRISC has left reset, so the tile may have new firmware.
    Booted,
    Entered(CoreKind, Entry),
    Left(CoreKind, Exit),
    Stalled(CoreKind, Stall),
    /// A write to a stream's register while a kernel runs: the address, and the value.
    StreamWrite(Cycle, u32, u32),
    /// A kernel's NoC command.
    Command(Cycle, &'a Request),
    /// The tile's totals, now and then while a kernel runs. Only in detail.
    Counters(Cycle, TileCounters),
}

/// A core that is in a kernel.
struct InKernel {
    stalls: StallFinder,
    histogram: Option<Histogram>,
}

pub(crate) struct KernelTracker {
    /// Whether to time each instruction, and sample the units.
    detailed: bool,
    /// How the tile's firmware lets kernels in, if it has any.
    protocol: Option<LaunchProtocol>,
    cores: [Option<InKernel>; 5],
}

impl KernelTracker {
    pub(crate) fn new(detailed: bool) -> Self {
        Self { detailed, protocol: None, cores: Default::default() }
    }

    fn runs_a_kernel(&self) -> bool {
        self.cores.iter().any(Option::is_some)
    }

    /// The events that it needs. A tile with no kernel and no firmware that could start one runs at full speed, and
    /// in instant mode it is enough to find the kernels.
    pub(crate) fn interest(&self) -> Interest {
        let (mut mask, mut while_timed) = (EventMask::PROGRAM | EventMask::HOST, EventMask::empty());
        mask.set(EventMask::CALLS | EventMask::TRACEPOINTS, self.protocol.is_some());
        if self.protocol.is_some() || self.runs_a_kernel() {
            while_timed = EventMask::STALLS | EventMask::STREAMS | EventMask::NOC_COMMANDS;
            while_timed.set(EventMask::INSTRUCTIONS | EventMask::COUNTERS, self.detailed);
        }
        let tracepoint = |protocol: &LaunchProtocol| Tracepoint { loads: protocol.go.clone(), collects: protocol.slot };
        let tracepoints = self.protocol.iter().map(tracepoint).collect();
        Interest { mask, while_timed, tracepoints, ..Interest::default() }
    }

    /// Learns how kernels begin on the tile. Those that it now runs are forgotten.
    pub(crate) fn set_protocol(&mut self, protocol: Option<LaunchProtocol>) {
        (self.protocol, self.cores) = (protocol, Default::default());
    }

    /// Takes the cores that are out of reset to begin a loader's kernel.
    pub(crate) fn adopt_started_cores(&mut self, tile: TileView, now: Cycle, found: &mut Vec<KernelEvent>) {
        for core in CoreKind::ALL.into_iter().filter(|&core| tile.activity(core) != Activity::Stopped) {
            self.enter(
                core,
                Entry { at: now, pc: tile.site(core).pc, slot: None, counters: tile.counters() },
                0,
                found,
            );
        }
    }

    #[inline(always)]
    pub(crate) fn follow<'a>(&mut self, at: Cycle, event: &'a Event, found: &mut Vec<KernelEvent<'a>>) {
        match *event {
            Event::Instruction(Site { core, pc }) => {
                if let Some(InKernel { histogram: Some(histogram), .. }) = &mut self.cores[core.index()] {
                    histogram.start(pc, at);
                }
            }
            Event::Attempt(attempt) => {
                if let Some(kernel) = &mut self.cores[attempt.core.index()] {
                    kernel.stalls.attempt(at, attempt, &mut stalls_of(attempt.core, found));
                }
            }
            _ => self.follow_rare(at, event, found),
        }
    }

    #[inline(never)]
    fn follow_rare<'a>(&mut self, at: Cycle, event: &'a Event, found: &mut Vec<KernelEvent<'a>>) {
        match *event {
            Event::FetchStall(core, arrives, conflict_cycles) => {
                if let Some(kernel) = &mut self.cores[core.index()] {
                    kernel.stalls.fetch(at..arrives, conflict_cycles, &mut stalls_of(core, found));
                }
            }
            Event::TracepointHit(ref snapshot) => {
                let Snapshot { attempt, byte, word, counters } = **snapshot;
                let begins = |protocol: &LaunchProtocol| protocol.begins_kernel(attempt.pc, attempt.address, byte);
                if self.cores[attempt.core.index()].is_none() && self.protocol.as_ref().is_some_and(begins) {
                    let entry = Entry { at, pc: attempt.pc, slot: Some(word), counters };
                    self.enter(attempt.core, entry, attempt.conflict_cycles, found);
                }
            }
            Event::Return(site, target) if self.protocol.as_ref().is_some_and(|it| it.ends_kernel(site.pc, target)) => {
                self.leave(site.core, at + 1, true, found);
            }
            Event::Exited(site, _) => self.leave(site.core, at + 1, true, found),
            Event::Started(site) => self.restart(site.core, at, found),
            Event::StreamWrite(address, value) if self.runs_a_kernel() => {
                found.push(KernelEvent::StreamWrite(at, address, value));
            }
            Event::Command(ref request) if self.cores[request.site.core.index()].is_some() => {
                found.push(KernelEvent::Command(at, request));
            }
            Event::Counters(ref counters) if self.runs_a_kernel() => found.push(KernelEvent::Counters(at, **counters)),
            _ => {}
        }
    }

    /// Ends the kernels that still run as the run ends, each with the wait that it is in.
    pub(crate) fn cut_short(&mut self, tile: TileView, now: Cycle, found: &mut Vec<KernelEvent>) {
        for core in CoreKind::ALL {
            let Some(InKernel { stalls, .. }) = &mut self.cores[core.index()] else { continue };
            match tile.activity(core) {
                Activity::Blocked(address) => stalls.still_waits(now, Some(address), &mut stalls_of(core, found)),
                Activity::Spinning([_, ..]) => stalls.still_waits(now, None, &mut stalls_of(core, found)),
                _ => {}
            }
            self.leave(core, now, false, found);
        }
    }

    fn enter(&mut self, core: CoreKind, entry: Entry, conflict_cycles: u32, found: &mut Vec<KernelEvent>) {
        let histogram = self.detailed.then(|| Histogram::new(entry.pc, entry.at));
        self.cores[core.index()] = Some(InKernel { stalls: StallFinder::new(entry.at, conflict_cycles), histogram });
        found.push(KernelEvent::Entered(core, entry));
    }

    fn leave(&mut self, core: CoreKind, at: Cycle, finished: bool, found: &mut Vec<KernelEvent>) {
        if let Some(InKernel { stalls, histogram }) = self.cores[core.index()].take() {
            let at = stalls.finish(at, &mut stalls_of(core, found));
            let cycles_by_pc = histogram.map(|histogram| histogram.finish(at)).unwrap_or_default();
            found.push(KernelEvent::Left(core, Exit { at, finished, cycles_by_pc }));
        }
    }

    /// A core starts afresh. Firmware that does so ends the kernels of the other cores too.
    fn restart(&mut self, core: CoreKind, at: Cycle, found: &mut Vec<KernelEvent>) {
        self.leave(core, at, false, found);
        if core == CoreKind::Brisc && (self.protocol.is_some() || !self.runs_a_kernel()) {
            CoreKind::ALL.into_iter().for_each(|core| self.leave(core, at, false, found));
            found.push(KernelEvent::Booted);
        }
    }
}

fn stalls_of(core: CoreKind, found: &mut Vec<KernelEvent>) -> impl FnMut(Stall) {
    move |stall| found.push(KernelEvent::Stalled(core, stall))
}
