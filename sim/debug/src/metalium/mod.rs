//! TT-Metalium's conventions, as of TT-NN 0.81. Addresses and layouts come from its ELFs, so they hold for any chip.

mod files;
mod firmware;
mod inspector;
mod log_file;
mod package;
mod program;
mod twins;

pub(crate) use files::kernel_name;
pub(crate) use firmware::Firmware;
pub use inspector::{LOG_BUFFERS, LOG_OPS, OWNS_BUFFER_LOG, OWNS_OP_LOG, OpLog};
pub(crate) use package::Package;
pub use program::HostProgram;
pub use twins::KernelNumber;

use crate::code::Code;
use crate::image::Image;
use files::Files;
use goblin::elf::Elf;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use ttsim_base::{CoreKind, Site};
use ttsim_chip::TileView;

/// Kernels are loaded at multiples of this.
const KERNEL_ALIGNMENT: usize = 16;
/// The names of the kernels of fast dispatch start with this.
const DISPATCH_PREFIX: &str = "cq_";
/// Those of the routers that run for as long as the fabric is open, and of those that an op brings along.
const FABRIC_PREFIXES: [&str; 2] = ["fabric_erisc_router", "fabric_router_"];
const MUX_PREFIX: &str = "tt_fabric_mux";
/// The cores that programs are built for. One that is built for an Ethernet tile may run on either of its cores.
const TARGETS: [CoreKind; 6] =
    [CoreKind::Brisc, CoreKind::Trisc0, CoreKind::Trisc1, CoreKind::Trisc2, CoreKind::Ncrisc, CoreKind::Erisc0];
/// Unknown code is told from other unknown code by this many bytes.
const SAMPLE_BYTES: usize = 64;

/// A core's place in [`TARGETS`].
fn target(core: CoreKind) -> usize {
    if CoreKind::ETHERNET.contains(&core) { TARGETS.len() - 1 } else { core.index() }
}

/// An ELF that the host may have loaded.
struct Candidate {
    path: Arc<Path>,
    is_firmware: bool,
    link_address: u32,
    /// Its instructions, as they are in L1.
    text: Vec<u8>,
    /// Where it was found last.
    loaded_at: usize,
    /// Read when it is first found.
    image: Option<Arc<Image>>,
    /// Whether a recording is to have it though it has not been found, and whether one has it.
    wanted: bool,
    taken: bool,
}

impl Candidate {
    fn read(path: &Path, as_loaded: &Path, is_firmware: bool) -> Option<Self> {
        let file = std::fs::read(as_loaded).ok()?;
        let elf = Elf::parse(&file).ok()?;
        let section = elf.section_headers.iter().find(|section| section.is_executable() && section.sh_size > 0)?;
        let (text, link_address) = (file.get(section.file_range()?)?.to_vec(), section.sh_addr as u32);
        Some(Self {
            path: path.into(),
            is_firmware,
            link_address,
            text,
            loaded_at: link_address as usize,
            image: None,
            wanted: false,
            taken: false,
        })
    }

    fn lies_at(&self, l1: &[u8], address: usize) -> bool {
        l1.get(address..).is_some_and(|bytes| bytes.starts_with(&self.text))
    }

    /// Where L1 holds it, around `pc`.
    fn find(&self, l1: &[u8], pc: usize) -> Option<usize> {
        let starts = (pc + 1).saturating_sub(self.text.len())..=pc;
        let anywhere = starts.clone().rev().skip(pc % KERNEL_ALIGNMENT).step_by(KERNEL_ALIGNMENT);
        let usual = starts.contains(&self.loaded_at).then_some(self.loaded_at);
        usual.into_iter().chain(anywhere.take_while(|_| !self.is_firmware)).find(|&start| self.lies_at(l1, start))
    }

    fn is_named(&self, prefixes: &[&str]) -> bool {
        let name = kernel_name(&self.path).unwrap_or_default().to_string_lossy();
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    fn is_system(&self) -> bool {
        self.is_firmware || self.is_named(&FABRIC_PREFIXES) || self.is_named(&[DISPATCH_PREFIX])
    }

    fn code(&mut self, address: usize) -> Option<Code> {
        self.loaded_at = address;
        if self.image.is_none() {
            self.image = Some(Arc::new(Image::new(self.path.display().to_string(), &std::fs::read(&self.path).ok()?)));
        }
        Some(Code {
            image: self.image.clone()?,
            offset: (address as u32).wrapping_sub(self.link_address),
            is_system: self.is_system(),
            is_router: self.is_named(&FABRIC_PREFIXES) || self.is_named(&[MUX_PREFIX]),
        })
    }
}

/// The ELFs of the host in this process. L1 tells which of them is loaded where.
pub(crate) struct Installation {
    /// `None` in a replay.
    files: Option<Files>,
    /// By target, with the likeliest last.
    candidates: [Vec<Candidate>; TARGETS.len()],
    /// The ELFs that have been read, each with the time at which it had last been written.
    read: HashMap<PathBuf, SystemTime>,
    /// The kernels that this run has listed, and not only an earlier one in the same folder.
    own_kernels: HashSet<PathBuf>,
    numbers: twins::Numbers,
    /// Code that no file was found for.
    unknown: HashSet<(Site, Vec<u8>)>,
    /// Each firmware that has been found, with the instructions of its BRISC. Chips may have builds of their own.
    firmware: Vec<(Arc<Firmware>, Vec<u8>)>,
    formats: HashMap<String, Arc<[u8]>>,
}

impl Installation {
    pub(crate) fn of_this_process() -> Self {
        Self::new(Some(Files::of_this_process()))
    }

    pub(crate) fn of_recording() -> Self {
        Self::new(None)
    }

    fn new(files: Option<Files>) -> Self {
        Self {
            files,
            candidates: Default::default(),
            read: HashMap::new(),
            own_kernels: HashSet::new(),
            numbers: twins::Numbers::default(),
            unknown: HashSet::new(),
            firmware: Vec::new(),
            formats: HashMap::new(),
        }
    }

    /// The host rebuilds an edited kernel under the same path, from which the earlier build may already have been read.
    fn add(&mut self, core: CoreKind, paths: Vec<PathBuf>, is_firmware: bool) {
        for path in paths {
            let file = if is_firmware { path.clone() } else { files::as_loaded(&path) };
            let Ok(modified) = std::fs::metadata(&file).and_then(|status| status.modified()) else { continue };
            if self.read.get(&path) == Some(&modified) {
                continue;
            }
            let Some(mut new) = Candidate::read(&path, &file, is_firmware) else { continue };
            let candidates = &mut self.candidates[target(core)];
            if self.read.insert(path, modified).is_some() {
                if candidates.iter().any(|it| it.path == new.path && it.text == new.text) {
                    continue;
                }
                // One that has been found keeps its own debugging information, and may still be running.
                let stale = candidates.extract_if(.., |it| it.path == new.path && it.image.is_none());
                new.wanted = stale.filter(|it| it.wanted).count() > 0;
            }
            candidates.push(new);
        }
    }

    fn add_firmware(&mut self, core: CoreKind) {
        self.add(core, self.files.iter().flat_map(|files| files.firmware(core)).collect(), true);
    }

    fn add_listed_kernels(&mut self) {
        for (core, number, path) in self.files.as_mut().map(Files::newly_listed_kernels).unwrap_or_default() {
            self.numbers.insert(core, number, path.as_path().into());
            self.own_kernels.extend(self.files.iter().filter(|files| !files.is_list_stale).map(|_| path.clone()));
            self.add(core, vec![path], false);
        }
    }

    pub(crate) fn count_programs(&mut self) -> usize {
        self.add_listed_kernels();
        self.candidates.iter().map(Vec::len).sum::<usize>() + self.own_kernels.len()
    }

    pub(crate) fn kernels(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<(String, Vec<u8>)> {
        let kernel = |it: &Candidate| {
            let name = it.image.as_ref().map_or_else(|| it.path.display().to_string(), |image| image.name().into());
            let is_own = self.files.is_none() || self.own_kernels.contains(&*it.path);
            (is_own && is_wanted(&name) && !it.is_system()).then(|| (name, it.text.clone()))
        };
        self.candidates.iter().flatten().filter_map(kernel).collect()
    }

    /// The place of a candidate that lies around the site, and its address.
    fn search_known(&self, memory: &[u8], site: Site) -> Option<(usize, usize)> {
        let mut candidates = self.candidates[target(site.core)].iter().enumerate().rev();
        candidates.find_map(|(index, candidate)| Some((index, candidate.find(memory, site.pc as usize)?)))
    }

    /// The same, after reading more of the host's files if need be.
    fn search(&mut self, memory: &[u8], site: Site) -> Option<(usize, usize)> {
        // A new kernel may be the twin of a known one.
        self.add_listed_kernels();
        if let Some(found) = self.search_known(memory, site) {
            return Some(found);
        }
        let sample = (site, memory.get(site.pc as usize..)?.iter().take(SAMPLE_BYTES).copied().collect());
        if self.unknown.contains(&sample) {
            return None;
        }
        self.add_firmware(site.core);
        let found = self.search_known(memory, site).or_else(|| {
            self.add(site.core, self.files.as_ref()?.kernels_loaded_lately(site.core), false);
            self.search_known(memory, site)
        });
        self.unknown.extend(found.is_none().then_some(sample));
        found
    }

    pub(crate) fn code(&mut self, tile: TileView, site: Site, number: Option<u16>) -> Option<Code> {
        let (base, memory) = tile.code_memory(site);
        let (index, address) = self.search(memory, Site { pc: site.pc - base, ..site })?;
        let twin = tile.logical().and_then(|_| self.meant_twin(tile.l1(), site.core, index, number));
        let index = twin.unwrap_or(index);
        let candidates = &mut self.candidates[target(site.core)];
        candidates[index..].rotate_left(1);
        let code = candidates.last_mut()?.code(address)?;
        Some(Code { offset: code.offset.wrapping_add(base), ..code })
    }

    pub(crate) fn firmware(&mut self, l1: &[u8]) -> Option<Arc<Firmware>> {
        let is_loaded = |(firmware, text): &&(Arc<Firmware>, Vec<u8>)| {
            l1.get(firmware.text.start as usize..).is_some_and(|bytes| bytes.starts_with(text))
        };
        if let Some((firmware, _)) = self.firmware.iter().rfind(is_loaded) {
            return Some(firmware.clone());
        }
        let mut find = |core: CoreKind| {
            self.add_firmware(core);
            let loaded = |it: &&mut Candidate| it.is_firmware && it.lies_at(l1, it.link_address as usize);
            let candidate = self.candidates[target(core)].iter_mut().find(loaded)?;
            Some((candidate.code(candidate.link_address as usize)?, candidate.text.clone()))
        };
        let (brisc, text) = find(CoreKind::Brisc)?;
        let others: Vec<_> = CoreKind::ALL[1..].iter().filter_map(|&core| Some(find(core)?.0)).collect();
        let firmware = Arc::new(Firmware::new(&brisc, &others)?);
        self.firmware.push((firmware.clone(), text));
        Some(firmware)
    }

    pub(crate) fn declared_formats(&mut self, kernel: &Image) -> Arc<[u8]> {
        let read = || files::declared_formats(kernel.name().as_ref()).unwrap_or_default().into();
        self.formats.entry(kernel.name().into()).or_insert_with(read).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::{self, File};
    use std::time::Duration;

    #[test]
    fn a_kernel_that_is_rebuilt_under_its_path_takes_the_place_of_the_earlier_build() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut installation) = (folder.path().join("brisc.elf"), Installation::of_recording());
        let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../firmware/examples/blackhole");
        for (second, name) in (0..).zip(["hello.elf", "hello.elf", "grid_matmul.elf"]) {
            let (source, loaded) = (examples.join(name), files::as_loaded(&path));
            fs::write(&loaded, fs::read(&source).unwrap()).unwrap();
            File::open(loaded).unwrap().set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second)).unwrap();
            installation.add(CoreKind::Brisc, vec![path.clone()], false);
            let texts = Vec::from_iter(installation.candidates[target(CoreKind::Brisc)].iter().map(|it| &it.text));
            assert!(texts == [&Candidate::read(&path, &source, false).unwrap().text], "{name}");
        }
    }
}
