//! A row of a timeline, in bounded memory however long the launch.

use serde::{Serialize, Serializer};
use std::ops::Range;

/// About the pixels that a page has for it.
const MAX_CELLS: u64 = 1024;

/// A value at evenly spaced cycles, 0 where none has been given. The spacing doubles as time grows.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    shift: u32,
    cells: Vec<u16>,
}

impl Samples {
    /// The cycles between two values.
    pub fn step(&self) -> u64 {
        1 << self.shift
    }

    /// Gives a value to some cycles, counted from the launch's start.
    #[inline]
    pub fn fill(&mut self, cycles: Range<u64>, value: u16) {
        while cycles.end >> self.shift >= MAX_CELLS {
            let kept = self.cells.len().div_ceil(2);
            (0..kept).for_each(|cell| self.cells[cell] = self.cells[2 * cell]);
            self.cells.truncate(kept);
            self.shift += 1;
        }
        let [first, end] = [cycles.start, cycles.end].map(|cycle| ((cycle + self.step() - 1) >> self.shift) as usize);
        if first < end {
            self.cells.resize(end.max(self.cells.len()), 0);
            self.cells[first..end].fill(value);
        }
    }
}

/// As the step, then each run's value and its number of cells.
impl Serialize for Samples {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let runs = self.cells.chunk_by(u16::eq).flat_map(|run| [run[0].into(), run.len() as u64]);
        serializer.collect_seq([self.step()].into_iter().chain(runs))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_keep_their_shape_and_size_as_time_grows() {
        let mut samples = Samples::default();
        samples.fill(2..5, 7);
        assert_eq!(serde_json::to_string(&samples).unwrap(), "[1,0,2,7,3]");
        samples.fill(1 << 39..1 << 40, 9);
        assert_eq!(serde_json::to_string(&samples).unwrap(), "[2147483648,0,256,9,256]");
    }
}
