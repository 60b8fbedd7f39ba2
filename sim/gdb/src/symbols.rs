//! The programs that GDB is told of, as shared libraries, and the addresses at which it sees them.
//!
//! GDB has one address space, but tiles run different programs at the same addresses, and a host loads one kernel at
//! many. So such a program is *moved*: it gets addresses of its own, where no memory is. A thread's PC and return
//! addresses are translated to those, and a breakpoint there belongs to that program alone, wherever it runs.

use goblin::elf::{Elf, program_header::PT_LOAD};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use ttsim_base::{Breakpoint, CoreId, CoreKind, Site};
use ttsim_chip::TileView;
use ttsim_debug::Sources;
use ttsim_machine::Machine;

/// Where programs are moved to. Each begins a new slot, and keeps its address within a slot.
const MOVED: Range<u32> = 0x1000_0000..0xF000_0000;
const SLOT_BYTES: u32 = 0x1_0000;
/// Code of no known program is looked up once for so many bytes.
const UNKNOWN_BYTES: u32 = 64;
const RA: u32 = 1;

struct Library {
    /// The name that [`Sources`] has for it, and its file.
    name: String,
    path: String,
    /// The link addresses of its segments, and those that the one with the instructions covers.
    segments: Vec<u32>,
    text: Range<u32>,
    /// What GDB sees added to that segment's addresses, modulo 2^32.
    shift: u32,
    /// The instructions of a kernel that a host may load anywhere.
    code: Option<Arc<[u8]>>,
    /// Whether GDB is not to know of it yet, so that a breakpoint in a header does not stop the dispatcher too.
    is_hidden: bool,
}

impl Library {
    fn read(name: &str, code: Option<Arc<[u8]>>) -> Option<Self> {
        let path = std::path::absolute(name).ok().filter(|path| path.is_file())?;
        let file = std::fs::read(&path).ok()?;
        let segments =
            Vec::from_iter(Elf::parse(&file).ok()?.program_headers.into_iter().filter(|it| it.p_type == PT_LOAD));
        let text = segments.iter().find(|segment| segment.is_executable())?;
        Some(Self {
            name: name.into(),
            // XML cannot hold a control character.
            path: path.to_str().filter(|path| !path.contains(char::is_control))?.into(),
            text: text.p_vaddr as u32..(text.p_vaddr as u32).checked_add(text.p_memsz as u32)?,
            segments: segments.iter().map(|segment| segment.p_vaddr as u32).collect(),
            shift: 0,
            code,
            is_hidden: false,
        })
    }

    /// How far into its instructions an address of GDB's is, if it has been moved there.
    fn offset_of(&self, shown: u32) -> Option<u32> {
        let offset = shown.wrapping_sub(self.shift).wrapping_sub(self.text.start);
        (self.shift != 0 && (offset as usize) < self.text.len()).then_some(offset)
    }
}

/// Addresses around a core's PC, and what GDB sees added to them.
#[derive(Clone, Default)]
pub(crate) struct Placement {
    pub(crate) range: Range<u32>,
    pub(crate) shift: u32,
    library: Option<usize>,
}

pub(crate) struct Symbols {
    pub(crate) sources: Sources,
    libraries: Vec<Library>,
    /// Each program's place among them; `None` if its file cannot be read.
    by_name: HashMap<String, Option<usize>>,
    next_slot: u32,
    /// How many programs the host had when its kernels were last added.
    host_programs: usize,
    /// Whether there are libraries that GDB has not been told of.
    pub(crate) has_news: bool,
    /// Whether GDB takes the first library for the executable, and so not for a library.
    pub(crate) has_executable: bool,
}

impl Symbols {
    pub(crate) fn new(sources: Sources) -> Self {
        let (libraries, by_name) = Default::default();
        Self {
            sources,
            libraries,
            by_name,
            next_slot: MOVED.start,
            host_programs: 0,
            has_news: false,
            has_executable: false,
        }
    }

    /// The path of the first program, if GDB can take that for the executable.
    pub(crate) fn executable(&self) -> Option<&str> {
        self.libraries.first().filter(|library| library.shift == 0).map(|library| library.path.as_str())
    }

    /// Adds the kernels that the host has built since the last call, so that GDB can put breakpoints in them before they
    /// run. The dispatcher's and the routers' are listed only once GDB looks at a thread in them.
    pub(crate) fn add_new_kernels(&mut self) {
        let count = self.sources.count_host_programs();
        if std::mem::replace(&mut self.host_programs, count) != count {
            for (name, code) in self.sources.host_kernels(|name| !self.by_name.contains_key(name)) {
                self.add(&name, false, || Some(code.into()));
            }
        }
    }

    fn add(&mut self, name: &str, is_hidden: bool, code: impl FnOnce() -> Option<Arc<[u8]>>) -> Option<usize> {
        if let Some(&known) = self.by_name.get(name) {
            return known;
        }
        let library = Library::read(name, code()).and_then(|library| self.place(Library { is_hidden, ..library }));
        self.has_news |= library.is_some() && !is_hidden;
        let index = library.is_some().then_some(self.libraries.len());
        self.libraries.extend(library);
        self.by_name.insert(name.into(), index);
        index
    }

    /// Moves a program, unless it is always at its link address and is the first there.
    fn place(&mut self, mut library: Library) -> Option<Library> {
        let Range { start, end } = library.text;
        let is_in_the_way = |other: &Library| other.shift == 0 && other.text.start < end && start < other.text.end;
        // GDB fails on a library that stays where it is and whose segments are out of order.
        if library.code.is_some() || !library.segments.is_sorted() || self.libraries.iter().any(is_in_the_way) {
            let first = self.next_slot + start % SLOT_BYTES;
            let last = first.checked_add(end - start).filter(|&last| last < MOVED.end)?;
            (library.shift, self.next_slot) = (first.wrapping_sub(start), (last + 1).next_multiple_of(SLOT_BYTES));
        }
        Some(library)
    }

    /// The library of the program around a site, and what its loader has added to its addresses.
    fn find(&mut self, tile: TileView, site: Site) -> Option<(usize, u32)> {
        let code = self.sources.code(tile, site)?;
        let is_fixed = self.sources.is_loaded(tile.id())
            || code.is_system && code.offset == 0 && (site.pc as usize) < tile.l1().len();
        let bytes = || {
            let (text, (base, memory)) = (code.text().next().filter(|_| !is_fixed)?, tile.code_memory(site));
            Some(memory.get(text.start.checked_sub(base)? as usize..)?.get(..text.len())?.into())
        };
        Some((self.add(code.image.name(), code.is_system && !is_fixed, bytes)?, code.offset))
    }

    /// How GDB sees the code around `pc`. Under a host that takes a search, so keep the result while the PC is in it.
    pub(crate) fn placement(&mut self, machine: &Machine, core: CoreId, pc: u32) -> Placement {
        let found = machine.tile(core.tile).and_then(|tile| self.find(tile, Site { core: core.kind, pc }));
        let placement = found.map(|(index, offset)| {
            let Library { text, shift, .. } = &self.libraries[index];
            let range = text.start.wrapping_add(offset)..text.end.wrapping_add(offset);
            Placement { range, shift: shift.wrapping_sub(offset), library: Some(index) }
        });
        let first = pc - pc % UNKNOWN_BYTES;
        let unknown = Placement { range: first..first.saturating_add(UNKNOWN_BYTES), ..Placement::default() };
        placement.filter(|placement| placement.range.contains(&pc)).unwrap_or(unknown)
    }

    /// The address at which GDB sees one of a core's instructions. GDB will be told of its program.
    pub(crate) fn shown(&mut self, machine: &Machine, core: CoreId, pc: u32) -> u32 {
        let Placement { shift, library, .. } = self.placement(machine, core, pc);
        self.has_news |= library.is_some_and(|index| std::mem::take(&mut self.libraries[index].is_hidden));
        pc.wrapping_add(shift)
    }

    /// A register or a word of the stack as GDB sees it. Only an address that follows a call is translated.
    pub(crate) fn shown_if_return(&mut self, machine: &Machine, core: CoreId, word: u32) -> u32 {
        let before = || machine.tile(core.tile)?.word(core.kind, word.checked_sub(4)?);
        // `jal` and `jalr` differ in bit 3.
        let follows_call = word.is_multiple_of(4) && before().is_some_and(|it| it & 0xFF7 == RA << 7 | 0x67);
        if follows_call && self.next_slot != MOVED.start { self.shown(machine, core, word) } else { word }
    }

    fn moved_to(&self, shown: u32) -> Option<(&Library, u32)> {
        let libraries = if MOVED.contains(&shown) { &self.libraries[..] } else { &[] };
        libraries.iter().find_map(|library| Some((library, library.offset_of(shown)?)))
    }

    /// The address in a tile for one of GDB's, unless that depends on where a host has loaded a kernel.
    pub(crate) fn fixed_address(&self, shown: u32) -> Option<u32> {
        let Some((library, offset)) = self.moved_to(shown) else { return Some(shown) };
        library.code.is_none().then_some(library.text.start + offset)
    }

    /// The same for a core that is at `pc`, and so also for the kernel there.
    pub(crate) fn address(&mut self, machine: &Machine, (core, pc): (CoreId, u32), shown: u32) -> Option<u32> {
        self.fixed_address(shown).or_else(|| {
            let Placement { range, shift, .. } = self.placement(machine, core, pc);
            Some(shown.wrapping_sub(shift)).filter(|address| range.contains(address))
        })
    }

    /// The instructions of a host's kernel from one of GDB's addresses on, whether or not the kernel is loaded.
    pub(crate) fn kernel_code(&self, shown: u32) -> Option<&[u8]> {
        self.moved_to(shown).and_then(|(library, offset)| library.code.as_ref()?.get(offset as usize..))
    }

    /// The first instruction of each kernel whose path has this text, as GDB sees it, with that path.
    pub(crate) fn entries<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (u32, &'a str)> {
        let kernels =
            self.libraries.iter().filter(move |library| library.code.is_some() && library.name.contains(text));
        kernels.map(|library| (library.text.start.wrapping_add(library.shift), library.name.as_str()))
    }

    /// GDB's breakpoints as a tile's cores are to look for them.
    pub(crate) fn breakpoints_of(&self, tile: TileView, shown: &[u32]) -> Vec<(CoreKind, Breakpoint)> {
        let mut breakpoints = Vec::new();
        for core in tile.cores().map(|core| core.kind) {
            let loaded = self.sources.is_loaded(tile.id()).then(|| self.sources.code(tile, tile.site(core))).flatten();
            let loaded = loaded.and_then(|code| Some(&self.libraries[(*self.by_name.get(code.image.name())?)?]));
            let breakpoint = |&shown: &u32| match (self.moved_to(shown), loaded) {
                (Some((Library { code: Some(code), .. }, offset)), _) => Some(Breakpoint::In(code.clone(), offset)),
                (Some((library, _)), Some(loaded)) if library.name != loaded.name => None,
                (Some((library, offset)), _) => Some(Breakpoint::At(library.text.start + offset)),
                (None, Some(loaded)) if loaded.shift != 0 && loaded.text.contains(&shown) => None,
                (None, _) => Some(Breakpoint::At(shown)),
            };
            breakpoints.extend(shown.iter().filter_map(breakpoint).map(|breakpoint| (core, breakpoint)));
        }
        breakpoints
    }

    /// The list that GDB asks for.
    pub(crate) fn xml(&self) -> String {
        let entry = |Library { path, segments, text, shift, .. }: &Library| {
            let path = path.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
            let shown = segments.iter().map(|&start| start.wrapping_add(if start == text.start { *shift } else { 0 }));
            let segments: String = shown.map(|start| format!(r#"<segment address="{start:#x}"/>"#)).collect();
            format!(r#"<library name="{path}">{segments}</library>"#)
        };
        let listed = self.libraries.iter().skip(self.has_executable.into()).filter(|library| !library.is_hidden);
        format!(r#"<library-list version="1.0">{}</library-list>"#, listed.map(entry).collect::<String>())
    }
}
