//! The guest's output, in the order of simulated time and with each core's lines kept whole.

use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeMap;
use ttsim_base::CoreKind;
use ttsim_traces::Cycle;

/// A line is not held back past this length.
const LONGEST_LINE: usize = 4096;

/// A core by its tile's number in the scheduler, which is the order of cores that print in one cycle.
type Writer = (crate::scheduler::TileNumber, CoreKind);

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Console {
    /// What was printed in this window.
    fresh: Vec<(Cycle, Writer, Vec<u8>)>,
    unfinished: BTreeMap<Writer, Vec<u8>>,
    finished: Vec<u8>,
}

impl Console {
    pub(crate) fn print(&mut self, at: Cycle, writer: Writer, text: Vec<u8>) {
        self.fresh.push((at, writer, text));
    }

    /// Ends a window. If the run ended within it, other tiles have gone past that cycle, and what they said is dropped.
    pub(crate) fn end_window(&mut self, run_end: Cycle) {
        self.fresh.sort_by_key(|&(at, writer, _)| (at, writer));
        for (_, writer, text) in self.fresh.drain(..).filter(|print| print.0 <= run_end) {
            let line = self.unfinished.entry(writer).or_default();
            let whole = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| line.len() + last + 1);
            line.extend(text);
            self.finished.extend(line.drain(..if line.len() > LONGEST_LINE { line.len() } else { whole }));
        }
    }

    pub(crate) fn take(&mut self, unfinished_too: bool) -> Vec<u8> {
        if unfinished_too {
            self.finished.extend(std::mem::take(&mut self.unfinished).into_values().flatten());
        }
        std::mem::take(&mut self.finished)
    }
}
