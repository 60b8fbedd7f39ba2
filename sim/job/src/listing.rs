//! The disassembly of an ELF.

use crate::elf;
use crate::error::{Error, Result, ensure};
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use ttsim_isa::{Arch, rv32};

/// An ELF's code, which displays as RISC-V and Tensix instructions. Object files and TT-Metalium kernels are welcome.
#[derive(Debug)]
pub struct Listing {
    arch: Arch,
    sections: Vec<Section>,
}

#[derive(Debug)]
struct Section {
    name: String,
    address: u32,
    bytes: Vec<u8>,
    labels: BTreeMap<u32, String>,
}

impl Listing {
    /// Reads an ELF file for the chip `arch`.
    pub fn read(path: &Path, arch: Arch) -> Result<Self> {
        elf::read(path, |file| Self::parse(&file, arch))
    }

    fn parse(file: &[u8], arch: Arch) -> Result<Self> {
        let elf = elf::parse(file)?;
        let mut sections = BTreeMap::new();
        let mut unclaimed = file.len();
        let mut add = |index: usize, name: &str, address: u64, bytes: Option<&[u8]>| {
            // Sections that overlap in the file would multiply its size in memory.
            let bytes = bytes.filter(|bytes| bytes.len() <= unclaimed);
            let bytes =
                bytes.ok_or(Error::new("the ELF is truncated or damaged: its code is not in the file"))?.to_vec();
            unclaimed -= bytes.len();
            sections.insert(index, Section { name: name.into(), address: address as u32, bytes, labels: [].into() });
            Ok(())
        };
        for (index, header) in elf.section_headers.iter().enumerate() {
            if header.is_executable() && header.sh_size > 0 && header.file_range().is_some() {
                add(index, elf::name(&elf, header), header.sh_addr, elf::contents(file, header))?;
            }
        }
        if elf.section_headers.is_empty() {
            for (index, header) in elf.program_headers.iter().enumerate().filter(|it| it.1.is_executable()) {
                add(index, "segment", header.p_vaddr, file.get(header.file_range()))?;
            }
        }
        for (name, symbol) in elf::code_labels(&elf) {
            if let Some(section) = sections.get_mut(&symbol.st_shndx) {
                section.labels.insert(symbol.st_value as u32, addr2line::demangle_auto(name.into(), None).into());
            }
        }
        ensure!(!sections.is_empty(), "the ELF holds no code");
        Ok(Self { arch, sections: sections.into_values().collect() })
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for section in &self.sections {
            writeln!(f, "{}:", section.name)?;
            for (index, &word) in section.bytes.as_chunks().0.iter().enumerate() {
                let (pc, word) = (section.address.wrapping_add(4 * index as u32), u32::from_le_bytes(word));
                if let Some(label) = section.labels.get(&pc) {
                    writeln!(f, "\n{pc:08x} <{label}>:")?;
                }
                writeln!(f, "{pc:8x}:  {word:08x}  {}", rv32::disassemble(self.arch, word, pc))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
