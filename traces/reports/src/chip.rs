//! What the files need to know of the chip.

/// The chip that a run's launches ran on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChipFacts {
    /// Which of those that other tools know is nearest to it.
    pub model: ChipModel,
    /// Its clock.
    pub clock_mhz: u32,
    /// Its Tensix tiles.
    pub tiles: u32,
    /// The number of such chips in the machine.
    pub count: u32,
}

/// The chips that Tenstorrent's tools tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChipModel {
    /// A Wormhole.
    N150,
    /// A Blackhole with a DRAM channel fused off.
    P100,
    /// A Blackhole with all its DRAM.
    P150,
}

impl ChipFacts {
    /// TT-Metalium's name for the architecture.
    pub(crate) fn arch(&self) -> &'static str {
        if self.model == ChipModel::N150 { "wormhole_b0" } else { "blackhole" }
    }

    pub(crate) fn nanoseconds(&self, cycles: u64) -> u64 {
        (cycles as f64 * 1000.0 / f64::from(self.clock_mhz)).round() as u64
    }
}
