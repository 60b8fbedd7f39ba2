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
pub(crate) struct WatchHit {
    pub(crate) tile: TileId,
    pub(crate) origin: Origin,
    pub(crate) range: Range<u32>,
    pub(crate) write: bool,
}

/// Keeps instructions and hits until they are taken, in order of time for each core and each tile.
#[derive(Default)]
pub(crate) struct Log {
    pub(crate) watched: Vec<Range<u32>>,
    pub(crate) instructions: Vec<Retired>,
    pub(crate) hits: Vec<WatchHit>,
}

impl Log {
    pub(crate) fn clear(&mut self) {
        self.instructions.clear();
        self.hits.clear();
    }
}

impl Subscriber for Log {
    fn receive(&mut self, batch: &mut Batch) {
        for (at, event) in batch.events() {
            match *event {
                Event::Retired(ref executed) => {
                    self.instructions.push(Retired {
                        at,
                        core: batch.tile.core(executed.site.core),
                        executed: **executed,
                    });
                }
                Event::Read(origin, ref range) | Event::Write(origin, ref range)
                    if self.watched.iter().any(|watched| watched.start < range.end && range.start < watched.end) =>
                {
                    let write = matches!(event, Event::Write(..));
                    self.hits.push(WatchHit { tile: batch.tile, origin, range: range.clone(), write });
                }
                _ => {}
            }
        }
    }
}
