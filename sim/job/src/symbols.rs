//! From a PC to functions and source lines.

use crate::elf;
use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use goblin::elf::Elf;
use std::fmt;
use std::ops::Range;

/// One level of a call stack. Either part may be unknown.
#[derive(Debug)]
pub(crate) struct Frame {
    pub function: Option<String>,
    /// `file:line`.
    pub source: Option<String>,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.function.as_deref().unwrap_or("an unnamed function"))?;
        self.source.iter().try_for_each(|source| write!(f, " at {source}"))
    }
}

/// An ELF's debugging information. What is missing or damaged is simply not reported.
#[derive(Default)]
pub(crate) struct Symbols<'a> {
    dwarf: Option<addr2line::Context<EndianSlice<'a, LittleEndian>>>,
    labels: Vec<(Range<u64>, String)>,
}

impl<'a> Symbols<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        let Ok(elf) = Elf::parse(file) else { return Self::default() };
        let section = |id: SectionId| {
            let header = elf.section_headers.iter().find(|header| elf::name(&elf, header) == id.name());
            let bytes = header.and_then(|header| elf::contents(file, header));
            Ok::<_, ()>(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
        };
        let labels = elf::code_labels(&elf).map(|(name, symbol)| {
            // A label from assembly has no size, and so reaches to the end of its section.
            let section = &elf.section_headers[symbol.st_shndx];
            let end = match symbol.st_size {
                0 => section.sh_addr + section.sh_size,
                size => symbol.st_value + size,
            };
            (symbol.st_value..end, name.to_owned())
        });
        Self {
            dwarf: Dwarf::load(section).ok().and_then(|dwarf| addr2line::Context::from_dwarf(dwarf).ok()),
            labels: labels.collect(),
        }
    }

    /// The function at `pc`, then each one that it is inlined into.
    pub fn frames(&self, pc: u32) -> Vec<Frame> {
        let mut frames = self.dwarf_frames(pc.into()).unwrap_or_default();
        match frames.last_mut() {
            Some(outermost) => outermost.function = outermost.function.take().or_else(|| self.label(pc.into())),
            None => frames.extend(self.label(pc.into()).map(|name| Frame { function: Some(name), source: None })),
        }
        frames
    }

    fn dwarf_frames(&self, pc: u64) -> Option<Vec<Frame>> {
        let mut found = self.dwarf.as_ref()?.find_frames(pc).skip_all_loads().ok()?;
        let frames = std::iter::from_fn(|| found.next().ok().flatten()).map(|frame| Frame {
            function: frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned())),
            source: frame.location.and_then(|at| Some(format!("{}:{}", at.file?, at.line?))),
        });
        Some(frames.collect())
    }

    fn label(&self, pc: u64) -> Option<String> {
        let (_, name) = self.labels.iter().filter(|(range, _)| range.contains(&pc)).max_by_key(|it| it.0.start)?;
        Some(addr2line::demangle_auto(name.into(), None).into_owned())
    }
}
