//! What a chip tells about a run: its statistics, and what its cores wait for.

use crate::chip::Chip;
use crate::core::State;
use crate::spec::Coord;
use crate::tile::Region;
use std::fmt;
use ttsim_base::Site;
use ttsim_traces::{Stats, Utilisation};

/// A core that cannot go on by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiting {
    /// Its tile.
    pub tile: Coord,
    /// The core, and where it is.
    pub site: Site,
    /// What it waits for.
    pub wait: Wait,
}

/// What a core waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    /// It goes round a loop that reads these addresses and finds these values.
    Polls(Vec<(u32, u32)>),
    /// Its access to this address is stalled.
    Access(u32),
    /// An instruction that it pushed is held in the coprocessor, for this reason.
    Tensix(String),
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Polls(words) if words.is_empty() => write!(f, "loops for ever"),
            Self::Polls(words) => {
                let words: Vec<_> =
                    words.iter().map(|(address, value)| format!("{address:#x} (holds {value:#x})")).collect();
                write!(f, "polls {}", words.join(", "))
            }
            Self::Access(address) => match Region::of(*address) {
                Region::Push => write!(f, "waits for room in the Tensix instruction FIFO"),
                Region::Mailbox => write!(f, "waits on the mailbox at {address:#x}"),
                Region::Niu(noc) => write!(f, "waits for the NIU of NoC {noc} to take a command"),
                Region::PcBuf => write!(f, "waits on the PCBuf or TTSync register at {address:#x}"),
                _ => write!(f, "waits for the coprocessor to allow an access to {address:#x}"),
            },
            Self::Tensix(reason) => write!(f, "pushed a Tensix instruction that waits: {reason}"),
        }
    }
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.wait.fmt(f)
    }
}

impl Chip {
    /// The cores that spin or are stalled, and the Tensix instructions that are held.
    pub fn waiting_cores(&self) -> Vec<Waiting> {
        let mut waiting = Vec::new();
        for tile in &self.tiles {
            let cores = tile.cores.iter().filter_map(|core| match core.state {
                State::Spinning => Some((core.site(), Wait::Polls(core.watches().to_vec()))),
                State::Blocked(address) => Some((core.site(), Wait::Access(address))),
                _ => None,
            });
            let threads = (0..3).filter_map(|thread| tile.tensix.as_ref()?.thread_status(thread));
            let threads = threads.map(|status| (status.site, Wait::Tensix(status.stall.to_string())));
            waiting.extend(cores.chain(threads).map(|(site, wait)| Waiting { tile: tile.place, site, wait }));
        }
        waiting
    }

    /// The statistics of the run so far.
    pub fn stats(&self) -> Stats {
        let end = self.now();
        let share = |busy: u64, units: usize| busy as f64 / (end.0.max(1) as f64 * units.max(1) as f64);
        let instructions = |tile: &crate::tile::Tile| tile.cores.iter().map(|core| core.instructions(end)).sum::<u64>();
        let used: Vec<_> = self
            .tiles
            .iter()
            .filter(|tile| instructions(tile) > 0)
            .filter_map(|tile| tile.tensix.as_ref())
            .map(|tensix| tensix.counters())
            .collect();
        let unit = |busy: fn(&ttsim_tensix::TensixCounters) -> u64| share(used.iter().map(busy).sum(), used.len());
        let links: Vec<_> =
            self.fabric.networks.iter().flat_map(|network| network.link_counters()).map(|link| link.flits).collect();
        let conflicts = self.tiles.iter().map(|tile| tile.io.l1.counters());
        Stats {
            version: Stats::VERSION,
            arch: self.setup.spec.name.into(),
            cycles: end.0,
            instructions: self.tiles.iter().map(instructions).sum(),
            tensix_instructions: used.iter().map(|counters| counters.instructions).sum(),
            tiles: used.len() as u32,
            l1_bank_conflicts: conflicts.clone().map(|counters| counters.bank_conflicts).sum(),
            l1_conflict_cycles: conflicts.map(|counters| counters.conflict_cycles).sum(),
            noc_flit_hops: links.iter().sum(),
            utilisation: Utilisation {
                unpack: unit(|counters| counters.unpack_busy),
                fpu: unit(|counters| counters.fpu_busy),
                sfpu: unit(|counters| counters.sfpu_busy),
                pack: unit(|counters| counters.pack_busy),
                noc: share(links.iter().sum(), links.len()),
                dram: share(self.dram.iter().map(|channel| channel.pipe.busy_cycles()).sum(), self.dram.len()),
            },
        }
    }
}
