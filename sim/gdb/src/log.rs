//! What the GDB server and the trace learn from the stream of events.

use std::ops::Range;
use ttsim_base::{CoreId, Event, Executed, Origin, TileId};
use ttsim_machine::{Batch, Subscriber};
use ttsim_traces::Cycle;

/// An instruction that a core has run.
#[derive(Clone, Copy)]
pub(crate) struct Retired {
    /// The cycle in which it entered EX1.
    pub(crate) at: Cycle,
    pub(crate) core: CoreId,
    pub(crate) executed: Executed,
}

/// An access by any unit to watched bytes of L1.
#[derive(Clone, PartialEq)]
pub(crate) struct WatchHit {
    pub(crate) at: Cycle,
    pub(crate) tile: TileId,
    pub(crate) origin: Origin,
    pub(crate) range: Range<u32>,
    pub(crate) write: bool,
}

/// A core's pause before a breakpoint.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub(crate) at: Cycle,
    pub(crate) core: CoreId,
    pub(crate) pc: u32,
    /// The instructions that it has retired by then.
    pub(crate) retired: u64,
}

/// Keeps events until they are taken, in order of time for each core and each tile.
#[derive(Default)]
pub(crate) struct Log {
    pub(crate) watched: Vec<Range<u32>>,
    /// Whether an arrival makes the machine's run return.
    pub(crate) stops: bool,
    pub(crate) instructions: Vec<Retired>,
    pub(crate) hits: Vec<WatchHit>,
    pub(crate) arrivals: Vec<Arrival>,
}

impl Log {
    pub(crate) fn clear(&mut self) {
        self.instructions.clear();
        self.hits.clear();
        self.arrivals.clear();
    }
}

impl Subscriber for Log {
    fn receive(&mut self, batch: &mut Batch) {
        let tile = batch.tile;
        for (at, event) in batch.events() {
            match *event {
                Event::Retired(ref executed) => {
                    self.instructions.push(Retired { at, core: tile.core(executed.site.core), executed: **executed });
                }
                Event::Read(origin, ref range) | Event::Write(origin, ref range)
                    if self.watched.iter().any(|watched| watched.start < range.end && range.start < watched.end) =>
                {
                    let write = matches!(event, Event::Write(..));
                    self.hits.push(WatchHit { at, tile, origin, range: range.clone(), write });
                }
                Event::Breakpoint(site, retired) => {
                    self.arrivals.push(Arrival { at, core: tile.core(site.core), pc: site.pc, retired });
                    if self.stops {
                        batch.stop_run();
                    }
                }
                _ => {}
            }
        }
    }
}
