//! Which kernel a core runs, and the source lines that its cycles belong to.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::sync::Arc;
use ttsim_base::{CoreKind, Site};
use ttsim_chip::TileView;
use ttsim_debug::{Code, OrderedKernel, Sources};
use ttsim_reports::page::Line;

/// The lines of a kernel that a page lists.
const MOST_LINES: usize = 100;
/// Limits on what is shown of a source file.
const MOST_SOURCE_BYTES: u64 = 1 << 20;
const MOST_LINE_CHARACTERS: usize = 160;

/// A program where a core runs it.
pub(crate) struct Kernel {
    pub(crate) name: String,
    code: Option<Code>,
}

impl Kernel {
    pub(crate) fn is_system(&self) -> bool {
        self.code.as_ref().is_some_and(|code| code.is_system)
    }
}

/// The cycles that each kernel of a launch has spent at each address, on cores of one kind.
#[derive(Default)]
pub(crate) struct Spent(Vec<(CoreKind, Arc<Kernel>, HashMap<u32, u64>)>);

impl Spent {
    pub(crate) fn add(&mut self, core: CoreKind, kernel: &Arc<Kernel>, cycles_by_pc: &[(u32, u64)]) {
        let image = |kernel: &Kernel| kernel.code.as_ref().map(|code| Arc::as_ptr(&code.image));
        let index = self.0.iter().position(|it| it.0 == core && image(&it.1) == image(kernel)).unwrap_or_else(|| {
            self.0.push((core, kernel.clone(), HashMap::new()));
            self.0.len() - 1
        });
        let offset = kernel.code.as_ref().map_or(0, |code| code.offset);
        for &(pc, cycles) in cycles_by_pc {
            *self.0[index].2.entry(pc.wrapping_sub(offset)).or_default() += cycles;
        }
    }
}

/// A kernel that a tile of the present launch has in L1.
struct Loaded {
    core: CoreKind,
    ordered: OrderedKernel,
    text: Vec<u8>,
    kernel: Arc<Kernel>,
}

/// Where an instruction is in the user's source, and that line's text.
type Origin = Arc<(String, String)>;

#[derive(Default)]
pub(crate) struct Kernels {
    /// Spares the launch's other tiles a search of the host's files.
    loaded: Vec<Loaded>,
    /// By the ELF's name and the link address.
    origins: HashMap<String, HashMap<u32, Origin>>,
    /// By the ELF's name.
    fidelities: HashMap<String, Option<&'static str>>,
}

impl Kernels {
    /// The host uses its numbers and L1 again, so what is known holds for one launch.
    pub(crate) fn forget_places(&mut self) {
        self.loaded.clear();
    }

    /// The kernel at `pc`, with what a launch message says of it.
    pub(crate) fn find(
        &mut self,
        sources: &Sources,
        tile: TileView,
        core: CoreKind,
        ordered: Option<OrderedKernel>,
        pc: u32,
    ) -> Arc<Kernel> {
        let held = ordered.and_then(|it| tile.l1().get(it.address as usize..)).unwrap_or_default();
        let is_it = |it: &&Loaded| (it.core, Some(it.ordered)) == (core, ordered) && held.starts_with(&it.text);
        if let Some(loaded) = self.loaded.iter().find(is_it) {
            return loaded.kernel.clone();
        }
        let code = sources.numbered_code(tile, Site { core, pc }, ordered.and_then(|it| it.number));
        let bytes = code.as_ref().and_then(|code| code.text().next()).map(|text| text.len());
        let kernel = Arc::new(Kernel { name: code.as_ref().map_or("unknown".into(), Code::kernel_name), code });
        if let Some((ordered, text)) = ordered.zip(bytes.and_then(|bytes| held.get(..bytes))) {
            self.loaded.push(Loaded { core, ordered, text: text.to_vec(), kernel: kernel.clone() });
        }
        kernel
    }

    /// The fidelity that a compute kernel was built for.
    pub(crate) fn math_fidelity(&mut self, kernel: &Kernel) -> Option<&'static str> {
        let code = kernel.code.as_ref()?;
        *self.fidelities.entry(code.image.name().into()).or_insert_with(|| code.math_fidelity())
    }

    /// The dearest lines of each kernel.
    pub(crate) fn lines(&mut self, spent: &Spent) -> Vec<Line> {
        let (mut all, mut files) = (Vec::new(), HashMap::new());
        for (core, kernel, cycles_by_pc) in &spent.0 {
            let elf = kernel.code.as_ref().map_or("", |code| code.image.name());
            let known = self.origins.entry(elf.into()).or_default();
            let mut lines: BTreeMap<Origin, u64> = BTreeMap::new();
            for (&pc, cycles) in cycles_by_pc {
                let origin = known.entry(pc).or_insert_with(|| Arc::new(origin(kernel, pc, &mut files)));
                *lines.entry(origin.clone()).or_default() += cycles;
            }
            let kernel_cycles = lines.values().sum();
            let mut lines: Vec<_> = lines.into_iter().collect();
            lines.sort_by_key(|&(_, cycles)| std::cmp::Reverse(cycles));
            all.extend(lines.into_iter().take(MOST_LINES).map(|(origin, cycles)| {
                let (kernel, (place, text)) = (kernel.name.clone(), (*origin).clone());
                Line { kernel, core: core.name(), place, text, cycles, kernel_cycles }
            }));
        }
        all
    }
}

fn origin(kernel: &Kernel, link_address: u32, files: &mut HashMap<String, Vec<String>>) -> (String, String) {
    let line = kernel.code.as_ref().map(|code| code.users_line(link_address.wrapping_add(code.offset)));
    let (frame, inlined) = line.unwrap_or_default();
    let Some((file, number)) = frame.source else {
        return (frame.function.unwrap_or_else(|| format!("{link_address:#x}")), String::new());
    };
    let lines = files.entry(file.clone()).or_insert_with(|| read_lines(&file).unwrap_or_default());
    let text = lines.get((number as usize).wrapping_sub(1)).cloned();
    (format!("{file}:{number}"), text.or(inlined).or(frame.function).unwrap_or_default())
}

/// An ELF can name any path, and a page is passed around, so only what is plainly source code is read.
fn read_lines(path: &str) -> Option<Vec<String>> {
    let extension = path.rsplit_once('.')?.1;
    let is_source = ["c", "cc", "cpp", "cxx", "h", "hpp", "s", "S"].contains(&extension);
    std::fs::metadata(path).ok().filter(|status| is_source && status.is_file())?;
    let mut bytes = Vec::new();
    std::fs::File::open(path).ok()?.take(MOST_SOURCE_BYTES).read_to_end(&mut bytes).ok()?;
    let shown = |line: &str| line.trim().chars().take(MOST_LINE_CHARACTERS).collect();
    Some(String::from_utf8_lossy(&bytes).lines().map(shown).collect())
}
