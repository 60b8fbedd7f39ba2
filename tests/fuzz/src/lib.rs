//! Fuzz targets: each takes any bytes, and must neither panic, hang nor exhaust the memory.
//!
//! `tests/fuzz/run` drives them with libFuzzer, and this crate's tests with seeded mutations.

mod checkpoint;
mod elf;
mod guest;
mod instructions;
mod interface;
mod manifest;
mod mutation;
mod recording;
mod rig;

pub use mutation::mutate;

/// One way into the simulator.
pub struct Target {
    /// The name that `tests/fuzz/run` takes.
    pub name: &'static str,
    /// Feeds it an input. `None` means that the input was refused, or that the guest ended with a fault.
    pub run: fn(&[u8]) -> Option<()>,
    /// Makes inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Whether its inputs are made of steps, which [`mutate`] serves best.
    pub has_steps: bool,
}

/// Every target.
pub const TARGETS: [Target; 6] = [
    Target { name: "checkpoint", run: checkpoint::run, seeds: checkpoint::seeds, has_steps: true },
    Target { name: "elf", run: elf::run, seeds: elf::seeds, has_steps: false },
    Target { name: "instructions", run: instructions::run, seeds: instructions::seeds, has_steps: true },
    Target { name: "interface", run: interface::run, seeds: interface::seeds, has_steps: true },
    Target { name: "manifest", run: manifest::run, seeds: manifest::seeds, has_steps: false },
    Target { name: "recording", run: recording::run, seeds: recording::seeds, has_steps: false },
];

impl Target {
    /// The target with this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        TARGETS.iter().find(|target| target.name == name)
    }
}
