//! Kernels with the same instructions. L1 cannot tell them apart, but the host numbers each kernel, both in its list
//! of ELFs and in the launch message.

use super::{Candidate, Installation, target};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use ttsim_base::CoreKind;

/// The ELF that a number stands for on one kind of core, so that a recording can carry it.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct KernelNumber {
    core: CoreKind,
    number: u16,
    path: String,
}

#[derive(Default)]
pub(super) struct Numbers {
    /// Each one's ELF, and whether it has told twins apart yet.
    elfs: HashMap<(CoreKind, u16), (Arc<Path>, bool)>,
    /// Those that have, and that no recording has taken.
    needed: Vec<KernelNumber>,
}

impl Numbers {
    pub(super) fn insert(&mut self, core: CoreKind, number: u16, elf: Arc<Path>) {
        self.elfs.insert((core, number), (elf, false));
    }
}

impl Installation {
    /// If the candidate at `index` has twins, the place of the one with this number, or else with the number in the
    /// tile's present launch message.
    pub(super) fn meant_twin(&mut self, l1: &[u8], core: CoreKind, index: usize, number: Option<u16>) -> Option<usize> {
        let candidates = &self.candidates[target(core)];
        let is_twin = |candidate: &Candidate| !candidate.is_firmware && candidate.text == candidates[index].text;
        let twins: Vec<_> = (0..candidates.len()).filter(|&other| is_twin(&candidates[other])).collect();
        if twins.len() < 2 {
            return None;
        }
        let number = number.or_else(|| self.firmware(l1)?.present_number(l1, core))?;
        let (elf, was_needed) = self.numbers.elfs.get_mut(&(core, number))?;
        let twin = twins.into_iter().find(|&twin| self.candidates[target(core)][twin].path == *elf)?;
        if !std::mem::replace(was_needed, true) && self.files.is_some() {
            self.numbers.needed.push(KernelNumber { core, number, path: elf.display().to_string() });
        }
        Some(twin)
    }

    pub(crate) fn find_listed_programs(&mut self) {
        self.add_listed_kernels();
        let unneeded = self.numbers.elfs.iter_mut().filter(|(_, (_, was_needed))| !was_needed);
        let mut unneeded = Vec::from_iter(unneeded);
        unneeded.sort_by_key(|&(&(core, number), _)| (number, core.index()));
        for (&(core, number), (elf, was_needed)) in unneeded {
            *was_needed = true;
            self.numbers.needed.push(KernelNumber { core, number, path: elf.display().to_string() });
            self.candidates[target(core)].iter_mut().filter(|it| it.path == *elf).for_each(|it| it.wanted = true);
        }
    }

    pub(crate) fn take_numbers(&mut self) -> Vec<KernelNumber> {
        std::mem::take(&mut self.numbers.needed)
    }

    pub(crate) fn add_number(&mut self, KernelNumber { core, number, path }: KernelNumber) {
        let candidate = self.candidates[target(core)].iter().rfind(|candidate| candidate.path.as_os_str() == &*path);
        if let Some(elf) = candidate.map(|candidate| candidate.path.clone()) {
            self.numbers.insert(core, number, elf);
        }
    }
}
