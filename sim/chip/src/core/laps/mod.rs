//! Long loops that poll, and count their laps to do something now and then, as an idle router does.
//!
//! Such a loop can be neither parked nor skipped in closed form, since its counts decide branches. But of the thousand
//! instructions in a lap only a few depend on a count. Those few are replayed for each lap, which tells its path and
//! keeps the counts right. The cycles of a path are measured as the core executes it.

mod path;
mod rehearsal;

pub(crate) use rehearsal::Values;

use super::Core;
use super::csr::Cfg0;
use super::decode_cache::DecodeCache;
use crate::bus::Bus;
use path::{Path, Recorded, RegisterSet};
use rehearsal::{REGISTERS, Rehearsal};
use std::collections::BTreeMap;

/// The instructions that are rehearsed to find a loop's head, and how often the head must come in them.
const SURVEY: u64 = 16_384;
const LEAST_VISITS: u32 = 3;
const MOST_PATHS: usize = 8;

/// A loop that a core goes round for as long as nothing else changes its tile.
pub(crate) struct Laps {
    /// The instruction at which each lap begins.
    pub(crate) head: u32,
    varying: RegisterSet,
    /// The addresses of the words that the loop changes.
    words: Vec<u32>,
    paths: Vec<Path>,
}

/// One time round the loop.
pub(crate) struct Lap {
    /// Laps with the same number execute the same instructions, at the same addresses.
    pub(crate) path: usize,
    pub(crate) instructions: u64,
    jumps: u32,
    /// The jumps backward since its last change of memory, if it makes one.
    quiet_jumps: Option<u32>,
}

/// Laps that a core has not executed, and what it is like after them.
#[derive(Clone)]
pub(crate) struct Skipped {
    pub(crate) values: Values,
    pub(crate) instructions: u64,
    /// As the search for spins counts them.
    quiet_branches: u32,
}

impl Skipped {
    pub(crate) fn add(&mut self, lap: &Lap) {
        self.instructions += lap.instructions;
        self.quiet_branches = lap.quiet_jumps.unwrap_or(self.quiet_branches.wrapping_add(lap.jumps));
    }
}

impl Laps {
    /// Finds the loop that a core is in, and looks up to `most` laps ahead. Returns how far the core is sure to get with
    /// no effect beyond its RAM. That is the end of a lap that changes memory, so the core is in no spin until then.
    #[cold]
    pub(crate) fn find(core: &Core, bus: &Bus, code: &mut DecodeCache, most: u32) -> Option<(Self, Skipped)> {
        if core.requests != 0 || core.is_probed(bus) || !(core.instant || core.csrs.cfg0().contains(Cfg0::NO_L0)) {
            return None;
        }
        let start = Values { x: std::array::from_fn(|register| core.x[register]), words: Default::default() };
        let head = find_head(Rehearsal::new(core, bus, core.pc, start.clone()), code)?;
        let (mut lead, mut instructions) = (Rehearsal::new(core, bus, core.pc, start), 0);
        while lead.pc != head {
            lead.run(&lead.fetch(code)?)?;
            instructions += 1;
        }
        let words = lead.values.words.iter().map(|&(address, _)| address).collect();
        let mut laps = Self { head, varying: 0, words, paths: Vec::new() };
        let (mut ahead, mut sure) = (Skipped { values: lead.values, instructions, quiet_branches: 0 }, None);
        for _ in 0..most {
            let Some(lap) = laps.next(core, bus, code, &mut ahead.values) else { break };
            ahead.add(&lap);
            if lap.quiet_jumps.is_some() {
                sure = Some(ahead.clone());
            }
        }
        Some((laps, sure?))
    }

    /// The state of a core that is at the loop's head, with nothing skipped yet.
    pub(crate) fn begin(&self, core: &Core, bus: &Bus) -> Option<Skipped> {
        let word = |&address: &u32| Some((address, bus.io.ram_word(core.kind, address)?));
        let words = self.words.iter().map(word).collect::<Option<_>>()?;
        let values = Values { x: std::array::from_fn(|register| core.x[register]), words };
        Some(Skipped { values, instructions: 0, quiet_branches: core.spin.quiet_branches(core.time)? })
    }

    /// Takes `values` through the next lap, if that takes a known path.
    pub(crate) fn replay(&self, core: &Core, bus: &Bus, values: &mut Values) -> Option<Lap> {
        self.paths.iter().enumerate().find_map(|(number, path)| {
            let quiet_jumps = path.replay(core, bus, values)?;
            Some(Lap { path: number, instructions: path.instructions, jumps: path.jumps, quiet_jumps })
        })
    }

    /// The same for a lap that may take a new path.
    fn next(&mut self, core: &Core, bus: &Bus, code: &mut DecodeCache, values: &mut Values) -> Option<Lap> {
        loop {
            if let Some(lap) = self.replay(core, bus, values) {
                return Some(lap);
            }
            match Path::record(Rehearsal::new(core, bus, self.head, values.clone()), code, self.varying, SURVEY)? {
                Recorded::Path(path) if path.is_short() && self.paths.len() < MOST_PATHS => self.paths.push(path),
                Recorded::Path(_) => return None,
                Recorded::More(registers, words) => {
                    for address in words {
                        values.words.try_push((address, bus.io.ram_word(core.kind, address)?)).ok()?;
                        self.words.push(address);
                    }
                    self.varying |= registers;
                    self.paths.clear();
                }
            }
        }
    }

    /// Records the path of the next lap, unless it is known or shows that more varies than [`Self::find`] saw.
    pub(crate) fn learn(&mut self, core: &Core, bus: &Bus, code: &mut DecodeCache, values: &Values) {
        if self.paths.len() < MOST_PATHS
            && self.replay(core, bus, &mut values.clone()).is_none()
            && let Some(Recorded::Path(path)) =
                Path::record(Rehearsal::new(core, bus, self.head, values.clone()), code, self.varying, SURVEY)
        {
            self.paths.push(path);
        }
    }
}

/// The target of the jump backward that is made least often, which is that of the outermost loop.
fn find_head(mut rehearsal: Rehearsal, code: &mut DecodeCache) -> Option<u32> {
    let mut visits = BTreeMap::<u32, u32>::new();
    for _ in 0..SURVEY {
        if rehearsal.run(&rehearsal.fetch(code)?)?.jumps_back {
            *visits.entry(rehearsal.pc).or_default() += 1;
        }
    }
    visits.into_iter().filter(|&(_, count)| count >= LEAST_VISITS).min_by_key(|&(_, count)| count).map(|(head, _)| head)
}

impl Core {
    /// Puts the core at the head of its loop, with the registers and memory that it has after some laps.
    pub(crate) fn take_laps(&mut self, bus: &mut Bus, laps: &Laps, skipped: &Skipped) {
        self.x[..REGISTERS].copy_from_slice(&skipped.values.x);
        for &(address, value) in &skipped.values.words {
            match bus.io.l1.modify_unobserved(address) {
                Some(word) => *word = value.to_le_bytes(),
                None => _ = self.store_local(bus, address, 4, value),
            }
        }
        (self.pc, self.retired) = (laps.head, self.retired + skipped.instructions);
        self.spin.skip_to(skipped.quiet_branches);
    }
}
