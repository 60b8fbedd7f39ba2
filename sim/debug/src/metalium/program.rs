//! A host's program apart from the host's files, so that a recording can carry it.

use super::{Candidate, Installation, TARGETS, files, target};
use crate::image::Image;
use borsh::{BorshDeserialize, BorshSerialize};
use goblin::elf::{Elf, section_header::SHT_RELA};
use std::path::Path;
use std::sync::Arc;
use ttsim_base::CoreKind;

/// All that [`Sources`](crate::Sources) needs to know of a kernel, or of a core's firmware.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct HostProgram {
    /// Where the host had the ELF. This also names the kernel.
    pub path: String,
    core: CoreKind,
    is_firmware: bool,
    link_address: u32,
    /// Its instructions, as they are in L1.
    text: Vec<u8>,
    formats: Vec<u8>,
    /// The ELF, with zeros for its relocations.
    pub elf: Vec<u8>,
    /// The path of a copy of it, which reports then give.
    #[borsh(skip)]
    pub copy: Option<String>,
}

impl HostProgram {
    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.path.len() + self.text.len() + self.formats.len() + self.elf.len()
    }
}

/// Relocations are nearly half of a kernel's ELF, and no debugger reads them.
fn without_relocations(mut file: Vec<u8>) -> Vec<u8> {
    let sections = Elf::parse(&file).map(|elf| elf.section_headers).unwrap_or_default();
    for range in sections.iter().filter(|section| section.sh_type == SHT_RELA).filter_map(|it| it.file_range()) {
        file.get_mut(range).unwrap_or_default().fill(0);
    }
    file
}

impl Installation {
    pub(crate) fn take_programs(&mut self) -> Vec<HostProgram> {
        let mut programs = Vec::new();
        for (core, candidates) in TARGETS.into_iter().zip(&mut self.candidates) {
            for Candidate { path, is_firmware, link_address, text, image, wanted, taken, .. } in candidates {
                if image.is_none() && !*wanted || std::mem::replace(taken, true) {
                    continue;
                }
                programs.push(HostProgram {
                    path: path.display().to_string(),
                    core,
                    is_firmware: *is_firmware,
                    link_address: *link_address,
                    text: text.clone(),
                    formats: files::declared_formats(path).unwrap_or_default(),
                    elf: without_relocations(std::fs::read(&*path).unwrap_or_default()),
                    copy: None,
                });
            }
        }
        programs
    }

    pub(crate) fn add_program(&mut self, program: HostProgram) {
        let HostProgram { path, core, is_firmware, link_address, text, formats, elf, copy } = program;
        let (name, path) = (copy.unwrap_or_else(|| path.clone()), Path::new(&path).into());
        // TT-Metalium compresses no sections, and a recording's limits could not bound them.
        let image = Some(Arc::new(Image::inflating_at_most(name.clone(), &elf, 0)));
        self.formats.insert(name, formats.into());
        let loaded_at = link_address as usize;
        let candidate =
            Candidate { path, is_firmware, link_address, text, loaded_at, image, wanted: true, taken: true };
        self.candidates[target(core)].push(candidate);
    }
}
