//! The cycles that each instruction of a kernel has taken, from its start to the next one's.

use ttsim_traces::Cycle;

/// Cycles are kept for the instructions in a stretch of this many.
const MOST_INSTRUCTIONS: usize = 1 << 16;

pub(crate) struct Histogram {
    /// The address of the first, divided by four.
    first: usize,
    cycles: Vec<u64>,
    /// The instruction that has started last, and when.
    last: (u32, Cycle),
}

impl Histogram {
    /// For a kernel that is at `pc` in cycle `at`.
    pub(crate) fn new(pc: u32, at: Cycle) -> Self {
        Self { first: pc as usize / 4, cycles: Vec::new(), last: (pc, at) }
    }

    /// The instruction at `pc` starts.
    #[inline(always)]
    pub(crate) fn start(&mut self, pc: u32, at: Cycle) {
        let (last, since) = std::mem::replace(&mut self.last, (pc, at));
        match self.cycles.get_mut((last as usize / 4).wrapping_sub(self.first)) {
            Some(cycles) => *cycles += at.since(since),
            None => self.grow(last as usize / 4, at.since(since)),
        }
    }

    #[cold]
    fn grow(&mut self, word: usize, cycles: u64) {
        let (first, end) = (self.first.min(word & !63), (self.first + self.cycles.len()).max((word | 63) + 1));
        if end - first <= MOST_INSTRUCTIONS {
            self.cycles.splice(..0, std::iter::repeat_n(0, self.first - first));
            self.cycles.resize(end - first, 0);
            (self.first, self.cycles[word - first]) = (first, cycles);
        }
    }

    /// Each address that has taken any cycles, with them, in a kernel that ends in cycle `at`.
    pub(crate) fn finish(mut self, at: Cycle) -> Vec<(u32, u64)> {
        self.start(0, at);
        let spent = (self.first..).zip(self.cycles).filter(|&(_, cycles)| cycles > 0);
        spent.map(|(word, cycles)| (4 * word as u32, cycles)).collect()
    }
}
