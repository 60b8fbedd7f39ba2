//! A linked program: its segments and entry points.

use crate::elf;
use crate::error::{Error, Result, bail, ensure};
use goblin::elf::Elf;
use goblin::elf::header::{ET_DYN, ET_EXEC, ET_REL};
use goblin::elf::program_header::{PT_LOAD, ProgramHeader};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use ttsim_base::CoreKind;
use ttsim_chip::{Arch, ChipSpec};

/// Far more than a linker script yields. It bounds the work of loading a damaged file on every tile.
const MAX_SEGMENTS: usize = 64;
/// Where picolibc puts code unless it is told otherwise, which tells it in a stripped file.
const PICOLIBC_FLASH: u64 = 0x1000_0000;

/// A linked RV32 ELF. Clones share the file.
#[derive(Clone, Debug)]
pub struct Program(Arc<Image>);

#[derive(Debug)]
struct Image {
    name: String,
    file: Vec<u8>,
    segments: Vec<Segment>,
    entry: u32,
    /// The `_start_<core>` symbols.
    core_entries: Vec<(CoreKind, u32)>,
    global_pointer: u32,
    uses_picolibc: bool,
    /// The chip that a symbol `__built_for_<chip>` names.
    built_for: Option<Arch>,
}

/// Memory that a program occupies. Past the file's bytes it is zero.
#[derive(Debug)]
struct Segment {
    memory: Range<u64>,
    file: Range<usize>,
    is_writable: bool,
}

impl Program {
    /// Reads an ELF file.
    pub fn read(path: &Path) -> Result<Self> {
        elf::read(path, |bytes| Self::parse(path.display().to_string(), bytes))
    }

    /// Takes an ELF from memory. Messages call it `name`.
    pub fn parse(name: String, file: Vec<u8>) -> Result<Self> {
        let elf = elf::parse(&file)?;
        check_stands_alone(&elf)?;
        let address = |wanted: &str| elf::symbols(&elf).find(|(name, _)| *name == wanted).map(|s| s.1.st_value as u32);
        let entry = |core: CoreKind| Some((core, address(&format!("_start_{}", core.name()))?));
        Ok(Self(Arc::new(Image {
            name,
            segments: segments(&elf, file.len())?,
            entry: elf.entry as u32,
            core_entries: CoreKind::ALL.into_iter().chain(CoreKind::ETHERNET).filter_map(entry).collect(),
            global_pointer: address("__global_pointer$").unwrap_or(0),
            uses_picolibc: address("__tls_base").is_some(),
            built_for: Arch::ALL.into_iter().find(|arch| address(&format!("__built_for_{}", arch.name())).is_some()),
            file,
        })))
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn file(&self) -> &[u8] {
        &self.0.file
    }

    pub(crate) fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.is_clone_of(other) || self.file() == other.file()
    }

    /// The cores for which the program has an entry point of their own.
    pub(crate) fn own_cores(&self) -> Vec<CoreKind> {
        self.0.core_entries.iter().map(|&(core, _)| core).collect()
    }

    pub(crate) fn entry(&self, core: CoreKind) -> u32 {
        self.0.core_entries.iter().find(|it| it.0 == core).map_or(self.0.entry, |&(_, entry)| entry)
    }

    pub(crate) fn global_pointer(&self) -> u32 {
        self.0.global_pointer
    }

    /// The L1 that the program occupies.
    pub(crate) fn l1_ranges(&self, spec: &ChipSpec) -> impl Iterator<Item = Range<u32>> {
        self.ranges(0..spec.l1_bytes)
    }

    /// The parts of `memory` that the program occupies.
    pub(crate) fn ranges(&self, memory: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        let inside = self.0.segments.iter().filter(move |segment| segment.lies_in(memory.clone()));
        inside.map(|segment| segment.memory.start as u32..segment.memory.end as u32)
    }

    /// The bytes to load into `memory`, with their addresses.
    pub(crate) fn contents(&self, memory: Range<u32>) -> impl Iterator<Item = (u32, &[u8])> {
        let inside = self.0.segments.iter().filter(move |it| it.lies_in(memory.clone()) && !it.file.is_empty());
        inside.map(|segment| (segment.memory.start as u32, &self.0.file[segment.file.clone()]))
    }

    /// Checks that the program is for this chip, fits the memories of `core`, and starts at an instruction.
    pub(crate) fn check_fits(&self, spec: &ChipSpec, core: CoreKind) -> Result<()> {
        if let Some(own) = self.0.built_for.filter(|&own| own != spec.arch) {
            let (name, own, chip) = (self.name(), own.name(), spec.arch.name());
            bail!(
                "{name}: the ELF was built for {own}, but the chip is {chip}; use --arch {own}, or build it for {chip}"
            );
        }
        self.check_segments(spec, core).and_then(|()| self.check_entry(spec, core)).map_err(|it| it.within(self.name()))
    }

    fn check_segments(&self, spec: &ChipSpec, core: CoreKind) -> Result<()> {
        let (l1, local) = (0..l1_bytes(spec, core), spec.local_ram(core));
        let fits = |segment: &&Segment| {
            let is_code = segment.lies_in(spec.instruction_ram(core)) && !segment.is_writable;
            segment.lies_in(l1.clone()) || segment.lies_in(local.clone()) || is_code
        };
        let Some(stray) = self.0.segments.iter().find(|segment| !fits(segment)) else { return Ok(()) };
        let code_ram = ChipSpec::of(Arch::Wormhole).instruction_ram(CoreKind::Ncrisc);
        ensure!(
            !code_ram.contains(&(stray.memory.start as u32)),
            "the segment at {:#x?} cannot be loaded for {core} of {}: only NCRISC of wormhole has an instruction RAM, \
             at {code_ram:#x?}, and it can hold only code",
            stray.memory,
            spec.name
        );
        let cure = if l1.contains(&(stray.memory.start as u32)) || local.contains(&(stray.memory.start as u32)) {
            "make the program's code or data smaller, or link it lower"
        } else if self.0.uses_picolibc || stray.memory.start == PICOLIBC_FLASH {
            "link with -Wl,--defsym=__flash=0x10000,--defsym=__flash_size=0x70000,--defsym=__ram=0x80000,\
             --defsym=__ram_size=0x80000"
        } else {
            "link with -Wl,-Ttext=0x10000, or fix the linker script"
        };
        bail!(
            "the segment at {:#x}..{:#x} is outside memory: {} has L1 at 0x0..{:#x} and {core} has local RAM at \
             {:#x}..{:#x}; {cure}",
            stray.memory.start,
            stray.memory.end,
            if CoreKind::ETHERNET.contains(&core) { "an Ethernet tile" } else { spec.name },
            l1.end,
            local.start,
            local.end
        )
    }

    fn check_entry(&self, spec: &ChipSpec, core: CoreKind) -> Result<()> {
        let entry = self.entry(core);
        let holds_entry = |(address, bytes): (u32, &[u8])| (address..address + bytes.len() as u32).contains(&entry);
        let mut code = self.contents(0..spec.l1_bytes).chain(self.contents(spec.instruction_ram(core)));
        ensure!(
            entry.is_multiple_of(4) && code.any(holds_entry),
            "{core}'s entry point {entry:#x} is not an instruction in L1 or in other executable memory; \
             define _start, or name the entry with -Wl,-e,<symbol>"
        );
        Ok(())
    }
}

impl Segment {
    fn lies_in(&self, memory: Range<u32>) -> bool {
        u64::from(memory.start) <= self.memory.start && self.memory.end <= u64::from(memory.end)
    }
}

/// The size of L1 in a tile that has this core.
pub(crate) fn l1_bytes(spec: &ChipSpec, core: CoreKind) -> u32 {
    if CoreKind::ETHERNET.contains(&core) { spec.ethernet_l1_bytes } else { spec.l1_bytes }
}

/// Refuses an ELF that needs a linker or other firmware before it can run.
fn check_stands_alone(elf: &Elf) -> Result<()> {
    match elf.header.e_type {
        ET_EXEC if elf.interpreter.is_none() && elf.libraries.is_empty() => {}
        ET_REL => bail!("this is an unlinked object file, not a program; link it (run the compiler without -c)"),
        ET_EXEC | ET_DYN => bail!("the ELF is dynamically linked or position-independent; link with -static -no-pie"),
        other => bail!("the ELF is not an executable (its type is {other})"),
    }
    // TT-Metalium's linker scripts define the symbol, and the section survives stripping.
    let metalium = elf::symbols(elf).any(|(name, _)| name == "__fw_export_text_end")
        || elf.section_headers.iter().any(|section| elf::name(elf, section) == ".segments");
    ensure!(
        !metalium,
        "this is a TT-Metalium kernel or firmware ELF, which needs that stack's firmware and host; \
         run its host program with `ttsim exec -- <command>`"
    );
    Ok(())
}

fn segments(elf: &Elf, file_bytes: usize) -> Result<Vec<Segment>> {
    let loads: Vec<_> = elf.program_headers.iter().filter(|it| it.p_type == PT_LOAD && it.p_memsz > 0).collect();
    ensure!(!loads.is_empty(), "the ELF has nothing to load");
    ensure!(loads.len() <= MAX_SEGMENTS, "the ELF has {} segments; the limit is {MAX_SEGMENTS}", loads.len());
    let (mut running, mut stored) = (Vec::new(), Vec::new());
    for load in loads {
        ensure!(load.p_filesz <= load.p_memsz, "the ELF is damaged: a segment is larger in the file than in memory");
        let end = load.p_offset + load.p_filesz;
        if load.p_filesz > 0 && end > file_bytes as u64 {
            let cause =
                format_args!("the ELF is truncated: a segment ends at byte {end}, but the file has {file_bytes} bytes");
            return Err(Error::new(cause));
        }
        let skipped = header_bytes(elf, load);
        let file = (load.p_offset + skipped) as usize..end as usize;
        let segment = |memory| Segment { memory, file: file.clone(), is_writable: load.is_write() };
        // Start-up code may copy data from its load address or expect it in place, so it goes to both.
        if load.p_paddr != load.p_vaddr && !file.is_empty() {
            stored.push(segment(load.p_paddr + skipped..load.p_paddr + load.p_filesz));
        }
        running.push(segment(load.p_vaddr + skipped..load.p_vaddr + load.p_memsz));
    }
    Ok(running.into_iter().chain(stored).filter(|segment| !segment.memory.is_empty()).collect())
}

/// Linkers map the ELF's own headers just below the code. Loading them could clash with another core's program.
fn header_bytes(elf: &Elf, load: &ProgramHeader) -> u64 {
    let sections = elf.section_headers.iter().filter(|section| section.is_alloc() && section.sh_size > 0);
    let first = sections.map(|section| section.sh_offset).min();
    first.filter(|_| load.p_offset == 0).map_or(0, |offset| offset.min(load.p_filesz))
}
