//! The load of the chip over the device time of a whole run, in bounded memory.

use serde::{Deserialize, Serialize};

/// When the slices are this many, each two become one.
const MAX_SLICES: usize = 1024;

/// The shares of some time, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    /// That in which kernels ran. The rest is the gaps of dispatch.
    pub kernels: f32,
    /// That in which the FPUs and SFPUs of the launches' tiles worked.
    pub math: f32,
    /// That in which the DRAM channels worked.
    pub dram: f32,
}

/// A stretch of device time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    /// Its length.
    pub cycles: u64,
    /// Its average load.
    pub load: Load,
    /// The index of the launch that has the most of it.
    pub launch: u64,
    /// The cycles that this launch has of it.
    pub launch_cycles: u64,
}

impl Slice {
    fn append(&mut self, next: &Self) {
        let weight = next.cycles as f32 / (self.cycles + next.cycles).max(1) as f32;
        let mean = |mine: f32, others: f32| mine + (others - mine) * weight;
        let (a, b) = (self.load, next.load);
        self.load =
            Load { kernels: mean(a.kernels, b.kernels), math: mean(a.math, b.math), dram: mean(a.dram, b.dram) };
        self.cycles += next.cycles;
        if next.launch == self.launch {
            self.launch_cycles += next.launch_cycles;
        } else if next.launch_cycles > self.launch_cycles {
            (self.launch, self.launch_cycles) = (next.launch, next.launch_cycles);
        }
    }
}

/// Slices of equal length, but for the last. Waits for the host, and launches that were not timed, take no time on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunTimeline {
    slice_cycles: u64,
    slices: Vec<Slice>,
}

impl Default for RunTimeline {
    fn default() -> Self {
        Self { slice_cycles: 1, slices: Vec::new() }
    }
}

impl RunTimeline {
    /// The slices, in order. There are at most 1,024.
    pub fn slices(&self) -> &[Slice] {
        &self.slices
    }

    /// Its length.
    pub fn cycles(&self) -> u64 {
        self.slices.last().map_or(0, |last| (self.slices.len() as u64 - 1) * self.slice_cycles + last.cycles)
    }

    /// Adds some cycles of a launch, or of the gap before it, at the end.
    pub(crate) fn push(&mut self, launch: u64, mut cycles: u64, load: Load) {
        while self.cycles().saturating_add(cycles).div_ceil(self.slice_cycles) > MAX_SLICES as u64 {
            self.halve();
        }
        while cycles > 0 {
            let open = self.slices.last_mut().filter(|last| last.cycles < self.slice_cycles);
            let taken = cycles.min(self.slice_cycles - open.as_ref().map_or(0, |open| open.cycles));
            let part = Slice { cycles: taken, load, launch, launch_cycles: taken };
            match open {
                Some(open) => open.append(&part),
                None => self.slices.push(part),
            }
            cycles -= taken;
        }
    }

    /// Adds another timeline at the end.
    pub(crate) fn append(&mut self, later: &Self) {
        later.slices.iter().for_each(|slice| self.push(slice.launch, slice.cycles, slice.load));
    }

    fn halve(&mut self) {
        let join = |pair: &[Slice]| {
            let mut joined = pair[0];
            pair[1..].iter().for_each(|second| joined.append(second));
            joined
        };
        self.slices = self.slices.chunks(2).map(join).collect();
        self.slice_cycles *= 2;
    }

    /// The average load in each of this many equal parts.
    pub fn resampled(&self, parts: usize) -> Vec<Load> {
        let part = |index: usize| {
            let [from, to] = [index, index + 1].map(|edge| self.cycles() as f64 * edge as f64 / parts as f64);
            let mut load = Load::default();
            for (index, slice) in self.slices.iter().enumerate() {
                let start = (index as u64 * self.slice_cycles) as f64;
                let overlap = (to.min(start + slice.cycles as f64) - from.max(start)).max(0.0);
                let weight = (overlap / (to - from)) as f32;
                load.kernels += weight * slice.load.kernels;
                load.math += weight * slice.load.math;
                load.dram += weight * slice.load.dram;
            }
            load
        };
        (0..parts).map(part).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeline_stays_small_and_keeps_its_length_and_its_averages() {
        let mut timeline = RunTimeline::default();
        for launch in 0..20_000 {
            let dram = if launch < 10_000 { 1.0 } else { 0.0 };
            timeline.push(launch, 250, Load::default());
            timeline.push(launch, 750, Load { kernels: 1.0, math: 0.0, dram });
        }
        assert!((MAX_SLICES / 2..=MAX_SLICES).contains(&timeline.slices().len()));
        assert_eq!(timeline.cycles(), 20_000_000);
        let [first, second] = timeline.resampled(2)[..] else { unreachable!() };
        for (share, expected) in [(first.dram, 0.75), (second.dram, 0.0), (second.kernels, 0.75)] {
            assert!((share - expected).abs() < 0.01, "{share} for {expected}");
        }
    }
}
