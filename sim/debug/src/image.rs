//! An ELF's symbols and debugging information. What is missing or damaged is simply not reported.

use addr2line::FunctionName;
use gimli::{Dwarf, EndianArcSlice, LittleEndian, SectionId};
use goblin::elf::section_header::SHF_COMPRESSED;
use goblin::elf::{Elf, SectionHeader};
use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};
use ttsim_reports::table::printable;

pub(crate) type Reader = EndianArcSlice<LittleEndian>;

/// One level of a call stack. Either part may be unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    /// The function's name, without its template arguments and parameters.
    pub function: Option<String>,
    /// The file and line.
    pub source: Option<(String, u32)>,
    /// Whether the frame before this one is inlined into it.
    pub holds_inline: bool,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(self.function.as_deref().unwrap_or("an unnamed function")))?;
        self.source.iter().try_for_each(|(file, line)| write!(f, " at {}:{line}", printable(file)))
    }
}

/// A program, at its link addresses.
pub struct Image {
    name: String,
    sections: HashMap<String, Reader>,
    text: Vec<Range<u32>>,
    /// The bytes of each of those ranges, by its start.
    instructions: Vec<(u32, Reader)>,
    symbols: HashMap<String, u32>,
    labels: Vec<(Range<u32>, String)>,
    /// Parsed at first need.
    lines: OnceLock<Option<Mutex<Lines>>>,
}

/// The tables of source lines and inlined functions.
struct Lines {
    context: addr2line::Context<Reader>,
    /// Short names by mangled name. Demangling a template costs far more than finding a line.
    names: HashMap<Reader, Option<String>>,
}

fn addresses(section: &SectionHeader) -> Range<u32> {
    section.sh_addr as u32..section.sh_addr.saturating_add(section.sh_size) as u32
}

/// The most that the compressed sections of one file may come to.
const MOST_INFLATED_BYTES: usize = 256 << 20;
const NAME_BYTES_PER_FILE_BYTE: usize = 4;

/// Unpacks a section that `-gz` has compressed, after its header of three words. A failure uses up the allowance.
fn inflate(stored: &[u8], allowance: &mut usize) -> Option<Reader> {
    let limit = std::mem::take(allowance);
    let bytes = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(stored.get(12..)?, limit).ok()?;
    *allowance = limit - bytes.len();
    Some(Reader::new(bytes.into(), LittleEndian))
}

impl Image {
    /// Takes an ELF file's bytes. Messages call it `name`.
    pub fn new(name: String, file: &[u8]) -> Self {
        Self::inflating_at_most(name, file, MOST_INFLATED_BYTES)
    }

    /// [`Self::new`], leaving out the compressed sections that would unpack to more than `allowance` bytes in all.
    pub fn inflating_at_most(name: String, file: &[u8], mut allowance: usize) -> Self {
        let mut image = Self {
            name,
            sections: HashMap::new(),
            text: Vec::new(),
            instructions: Vec::new(),
            symbols: HashMap::new(),
            labels: Vec::new(),
            lines: OnceLock::new(),
        };
        let Ok(elf) = Elf::parse(file) else { return image };
        let whole = Reader::new(Arc::from(file), LittleEndian);
        // Names may overlap in the file, so copies of them could be far larger than it.
        let mut name_bytes = NAME_BYTES_PER_FILE_BYTE * file.len();
        let mut fits = |name: &str| name_bytes.checked_sub(name.len()).map(|left| name_bytes = left).is_some();
        for section in &elf.section_headers {
            let name = elf.shdr_strtab.get_at(section.sh_name).filter(|name| fits(name));
            let stored = section.file_range().filter(|range| file.get(range.clone()).is_some());
            let contents = stored.map(|range| whole.range(range)).and_then(|stored| {
                if section.sh_flags & u64::from(SHF_COMPRESSED) == 0 {
                    Some(stored)
                } else {
                    inflate(&stored, &mut allowance)
                }
            });
            let code = contents.clone().filter(|_| section.is_executable());
            image.instructions.extend(code.map(|code| (addresses(section).start, code)));
            image.sections.extend(name.map(String::from).zip(contents));
            image.text.extend(section.is_executable().then(|| addresses(section)));
        }
        for symbol in elf.syms.iter().filter(|symbol| symbol.st_shndx != 0) {
            let name = elf
                .strtab
                .get_at(symbol.st_name)
                .filter(|name| !name.is_empty() && !name.starts_with(['$', '.']) && fits(name));
            let (Some(name), start) = (name, symbol.st_value as u32) else { continue };
            image.symbols.insert(name.into(), start);
            if let Some(section) = elf.section_headers.get(symbol.st_shndx).filter(|section| section.is_executable()) {
                // A label from assembly has no size, and so reaches to the end of its section.
                let end = match symbol.st_size {
                    0 => addresses(section).end,
                    size => start.saturating_add(size as u32),
                };
                image.labels.push((start..end, name.into()));
            }
        }
        image
    }

    /// The file's path, or what else it was called.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value of a symbol.
    pub fn symbol(&self, name: &str) -> Option<u32> {
        self.symbols.get(name).copied()
    }

    /// The addresses of its instructions.
    pub fn text(&self) -> &[Range<u32>] {
        &self.text
    }

    /// The word among its instructions at `address`.
    pub(crate) fn word(&self, address: u32) -> Option<u32> {
        let word =
            |(start, bytes): &(u32, Reader)| bytes.get(address.checked_sub(*start)? as usize..)?.first_chunk().copied();
        self.instructions.iter().find_map(word).map(u32::from_le_bytes)
    }

    /// A section's bytes; none if there is no such section.
    pub(crate) fn section(&self, id: SectionId) -> Reader {
        self.sections.get(id.name()).cloned().unwrap_or_else(|| Reader::new(Arc::default(), LittleEndian))
    }

    pub(crate) fn dwarf(&self) -> Option<Dwarf<Reader>> {
        Dwarf::load(|id| Ok::<_, ()>(self.section(id))).ok()
    }

    /// The function at `pc`, then each one that it is inlined into.
    pub(crate) fn frames(&self, pc: u32) -> Vec<Frame> {
        self.chosen_frames(pc, |files| 0..files.len())
    }

    /// Some of those frames, which `choose` picks by their files.
    pub(crate) fn chosen_frames(&self, pc: u32, choose: impl FnOnce(&[Option<&str>]) -> Range<usize>) -> Vec<Frame> {
        let by_symbol = || self.label(pc).map(|name| Frame { function: Some(name), ..Frame::default() });
        self.dwarf_frames(pc, choose).unwrap_or_else(|| by_symbol().into_iter().collect())
    }

    fn dwarf_frames(&self, pc: u32, choose: impl FnOnce(&[Option<&str>]) -> Range<usize>) -> Option<Vec<Frame>> {
        let parse = || {
            let context = addr2line::Context::from_dwarf(self.dwarf()?).ok()?;
            Some(Mutex::new(Lines { context, names: HashMap::new() }))
        };
        let mut lines = self.lines.get_or_init(parse).as_ref()?.lock().ok()?;
        let Lines { context, names } = &mut *lines;
        let mut found = context.find_frames(pc.into()).skip_all_loads().ok()?;
        let found: Vec<_> = std::iter::from_fn(|| found.next().ok().flatten()).collect();
        let outermost = found.len().checked_sub(1)?;
        let files: Vec<_> = found.iter().map(|frame| frame.location.as_ref()?.file).collect();
        let mut name = |function: &FunctionName<Reader>| {
            let demangle = || Some(short_name(&function.demangle().ok()?));
            names.entry(function.name.clone()).or_insert_with(demangle).clone()
        };
        let frames = choose(&files).map(|depth| {
            let (function, line) =
                (found[depth].function.as_ref(), found[depth].location.as_ref().and_then(|at| at.line));
            Frame {
                function: function.and_then(&mut name).or_else(|| (depth == outermost).then(|| self.label(pc))?),
                source: files[depth].map(String::from).zip(line),
                holds_inline: depth > 0,
            }
        });
        Some(frames.collect())
    }

    /// The addresses and the symbol of the function that holds `pc`.
    pub(crate) fn function(&self, pc: u32) -> Option<&(Range<u32>, String)> {
        self.labels.iter().filter(|(range, _)| range.contains(&pc)).max_by_key(|it| it.0.start)
    }

    fn label(&self, pc: u32) -> Option<String> {
        let (_, name) = self.function(pc)?;
        Some(short_name(&addr2line::demangle_auto(name.into(), None)))
    }
}

/// A C++ name without its return type, template arguments and parameters, which can fill a screen.
fn short_name(full: &str) -> String {
    let (full, mut depth) = (full.replace("::operator()", ""), 0);
    let outside = |&character: &char| {
        let before = depth;
        depth += i32::from(matches!(character, '<' | '(' | '[')) - i32::from(matches!(character, '>' | ')' | ']'));
        before == 0 && depth == 0
    };
    let bare = full.chars().filter(outside).collect::<String>().replace(" const::", "::");
    let name = bare.split_whitespace().rfind(|word| !["const", "volatile"].contains(word));
    name.filter(|_| !full.contains("operator")).map_or(&*full, |name| name.trim_start_matches("::")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_keeps_only_scopes_and_the_function() {
        let cases = [
            ("main", "main"),
            ("void noc::read<(unsigned char)1, A<B> >(unsigned long, bool) [clone .part.0]", "noc::read"),
            ("(anonymous namespace)::Accessor<2>::address(int) const", "Accessor::address"),
            ("auto void step<2>(int)::{lambda(int)#1}::operator()(int) const", "step::{lambda#1}"),
            ("operator<(A, A)", "operator<(A, A)"),
        ];
        for (full, short) in cases {
            assert_eq!(short_name(full), short);
        }
    }

    /// An ELF with a code section of this size and no contents, and symbols that are the tails of one name.
    fn odd_elf(text_bytes: u32, symbols: u32) -> Vec<u8> {
        let (table, names) = (52 + 4 * 40, 52 + 4 * 40 + 16 * symbols);
        let mut words = vec![0x464C_457F, 0x01_0101, 0, 0, 243 << 16 | 2, 1, 0, 0, 52, 0, 52, 40 << 16, 4];
        words.extend([0; 10]);
        words.extend([0, 8, 6, 0, 0, text_bytes, 0, 0, 4, 0]);
        words.extend([0, 2, 0, 0, table, 16 * symbols, 3, 0, 4, 16]);
        words.extend([0, 3, 0, 0, names, symbols + 1, 0, 0, 1, 0]);
        words.extend((0..symbols).flat_map(|offset| [offset, 0, 4, 1 << 16]));
        words.into_iter().flat_map(u32::to_le_bytes).chain((0..symbols).map(|_| b'f')).chain([0]).collect()
    }

    #[test]
    fn names_that_overlap_take_memory_in_step_with_the_file() {
        let file = odd_elf(4, 2000);
        let bytes: usize = Image::new("odd".into(), &file).symbols.keys().map(String::len).sum();
        assert!((2000..=4 * file.len()).contains(&bytes), "{bytes}");
    }

    #[test]
    fn a_search_for_callers_ends_whatever_size_a_section_claims() {
        let image = Arc::new(Image::new("odd".into(), &odd_elf(u32::MAX, 1)));
        let (code, words) =
            (crate::Code { image, offset: 0, is_system: false, is_router: false }, std::cell::Cell::new(0));
        code.calls_to(0, |_| {
            assert!(words.replace(words.get() + 1) < 1 << 20);
            None
        });
        assert!(words.get() > 0);
    }

    #[test]
    fn a_frame_shows_nothing_that_a_terminal_would_obey() {
        let frame = Frame { function: Some("a\x1b[2J".into()), source: Some(("b\n.c".into(), 1)), holds_inline: false };
        assert_eq!(frame.to_string(), "a?[2J at b?.c:1");
    }

    #[test]
    fn a_file_that_is_no_elf_has_no_frames() {
        assert_eq!(Image::new("junk".into(), b"\x7fELF junk").frames(0), []);
    }
}
