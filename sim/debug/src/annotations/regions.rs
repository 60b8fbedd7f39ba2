//! The passes through the host's regions, and which of them are open.

use super::message::HostTimes;
use std::sync::Arc;
use ttsim_reports::{HostRegion, RegionId};

/// Regions beyond these limits are left out, so that their launches count for the regions around them.
pub(super) const MOST_PASSES: usize = 1 << 20;
pub(super) const MOST_DEPTH: usize = 64;
const MOST_CHARACTERS: usize = 200;

/// The regions that a launch belongs to, outermost first.
pub(super) type Path = Arc<[RegionId]>;

#[derive(Default)]
pub(super) struct Regions {
    pub(super) passes: Vec<HostRegion>,
    /// The key of each region of `open`.
    keys: Vec<u64>,
    pub(super) open: Path,
    /// Whether a limit has been reached.
    pub(super) has_lost_any: bool,
}

impl Regions {
    /// Makes a pass inside the regions of `around`.
    pub(super) fn add(&mut self, name: &str, around: &[RegionId]) -> Option<RegionId> {
        if self.passes.len() >= MOST_PASSES || around.len() >= MOST_DEPTH {
            self.has_lost_any = true;
            return None;
        }
        let id = RegionId {
            index: self.passes.len() as u32,
            name: String::from_iter(name.chars().take(MOST_CHARACTERS)).as_str().into(),
        };
        let parent = around.last().map(|parent| parent.index);
        self.passes.push(HostRegion { id: id.clone(), parent, host_seconds: None, compile_seconds: None });
        Some(id)
    }

    pub(super) fn begin(&mut self, key: u64, name: &str) {
        if let Some(id) = self.add(name, &self.open.clone()) {
            self.keys.push(key);
            self.open = self.open.iter().cloned().chain([id]).collect();
        }
    }

    /// Threads and generators may end regions in any order.
    pub(super) fn end(&mut self, key: u64, times: Option<HostTimes>) {
        let Some(depth) = self.keys.iter().position(|&open| open == key) else { return };
        let mut open = self.open.to_vec();
        let pass = &mut self.passes[open.remove(depth).index as usize];
        pass.host_seconds = times.map(|times| times.own_seconds);
        pass.compile_seconds = times.and_then(|times| times.compile_seconds);
        self.keys.remove(depth);
        self.open = open.into();
    }

    /// Forgets the passes that have ended, and numbers the others anew.
    pub(super) fn restart(&mut self) {
        let Self { keys, open, .. } = std::mem::take(self);
        keys.into_iter().zip(open.iter()).for_each(|(key, region)| self.begin(key, &region.name));
    }
}
