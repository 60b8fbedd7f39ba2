//! Where TT-Metalium keeps its ELFs.

use super::TARGETS;
use std::env;
use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use ttsim_base::CoreKind;

const CACHE: &str = "tt-metal-cache";
/// The host appends each kernel that it compiles or finds in its cache, as `number: path:path`.
const KERNEL_LIST: &str = "generated/watcher/kernel_elf_paths.txt";
/// The first is for Wormhole's linked tiles, whose programs are never relocated.
const ETHERNET_STEMS: [&str; 5] =
    ["erisc", "active_erisc", "subordinate_active_erisc", "idle_erisc", "subordinate_idle_erisc"];
/// File systems stamp times coarsely.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub(super) struct Files {
    began: SystemTime,
    list: PathBuf,
    /// The bytes of the list that have been taken.
    listed: u64,
    /// When this process began, and whether the list is older. The host replaces it only once it has started its cores.
    process_began: Option<SystemTime>,
    pub(super) is_list_stale: bool,
}

/// Whether a kernel runs from an instruction RAM, at its link address. That is above all of L1.
fn runs_as_linked(elf: &Path) -> bool {
    const ENTRY_END: usize = 28;
    let mut header = [0; ENTRY_END];
    fs::File::open(elf).and_then(|mut file| file.read_exact(&mut header)).is_ok() && header[ENTRY_END - 1] == 0xFF
}

/// The file with the instructions that a kernel runs. The host writes a copy of any ELF that it relocates.
pub(super) fn as_loaded(elf: &Path) -> PathBuf {
    let is_fixed = elf.file_stem().is_some_and(|stem| stem == ETHERNET_STEMS[0]) || runs_as_linked(elf);
    if is_fixed { elf.into() } else { elf.with_extension("elf.xip.elf") }
}

/// The name of a kernel's source file, if the ELF is at `kernels/<name>/<hash>/<core>/<core>.elf`.
pub(crate) fn kernel_name(elf: &Path) -> Option<&OsStr> {
    let folder = elf.ancestors().nth(3)?;
    let is_cached = folder.parent()?.ends_with("kernels") && elf.parent()?.file_name() == elf.file_stem();
    folder.file_name().filter(|_| is_cached)
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// What the ELFs for a core are called.
fn stems(core: CoreKind) -> Vec<&'static str> {
    if CoreKind::ETHERNET.contains(&core) { ETHERNET_STEMS.into() } else { vec![core.name()] }
}

fn elfs_in(folder: PathBuf, core: CoreKind) -> impl Iterator<Item = PathBuf> {
    stems(core).into_iter().map(move |stem| folder.join(format!("{stem}/{stem}.elf")))
}

/// The ELFs in a line of [`KERNEL_LIST`].
fn listed_kernels(line: &str) -> impl Iterator<Item = (CoreKind, u16, PathBuf)> {
    let mut fields = line.split(':').map(str::trim);
    // A launch message has room for the low 16 bits.
    let number = fields.next().and_then(|number| number.parse::<u32>().ok()).unwrap_or(0) as u16;
    fields.map(Path::new).filter_map(move |path| {
        let core =
            TARGETS.into_iter().find(|&core| stems(core).iter().any(|stem| path.file_stem() == Some(stem.as_ref())))?;
        Some((core, number, path.components().collect()))
    })
}

/// The folders of the cache: one for each chip and set of options, named by a key.
fn builds() -> impl Iterator<Item = PathBuf> {
    let parent = variable("TT_METAL_CACHE").or_else(|| Some(env::home_dir()?.join(".cache")));
    let caches = parent.into_iter().flat_map(entries).filter(|path| {
        // The key is appended to the cache's name, or is a folder within it.
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(CACHE))
    });
    caches.flat_map(|cache| entries(cache.clone()).chain([cache]))
}

/// The folders that may hold `tt_metal`: those that a variable names, and those above the host's library.
fn roots() -> Vec<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let library =
        maps.lines().find(|line| line.contains("/libtt_metal")).and_then(|line| Some(&line[line.find('/')?..]));
    let above = library.into_iter().flat_map(|library| Path::new(library).ancestors().map(PathBuf::from));
    ["TT_METAL_RUNTIME_ROOT", "TT_METAL_HOME"].into_iter().filter_map(variable).chain(above).collect()
}

impl Files {
    pub(super) fn of_this_process() -> Self {
        let logs = variable("TT_METAL_LOGS_PATH").or_else(|| env::current_dir().ok()).unwrap_or_default();
        let process_began = fs::metadata("/proc/self").and_then(|status| status.modified()).ok();
        let (began, list) = (SystemTime::now() - CLOCK_SLACK, logs.join(KERNEL_LIST));
        Self { began, list, listed: 0, process_began, is_list_stale: false }
    }

    /// The kernels that the host has listed since the last call, with their numbers.
    pub(super) fn newly_listed_kernels(&mut self) -> Vec<(CoreKind, u16, PathBuf)> {
        let mut text = String::new();
        let status = fs::metadata(&self.list);
        let is_stale = status.as_ref().is_ok_and(|status| status.modified().ok() < self.process_began);
        if std::mem::replace(&mut self.is_list_stale, is_stale) && !is_stale {
            self.listed = 0;
        }
        if let Ok(status) = status
            && status.len() != self.listed
            && let Ok(mut file) = fs::File::open(&self.list)
        {
            // A shorter list is a new one.
            self.listed = if status.len() < self.listed { 0 } else { self.listed };
            // An unreadable list is an empty one.
            let _ = file.seek(SeekFrom::Start(self.listed)).and_then(|_| file.read_to_string(&mut text));
        }
        let whole_lines = &text[..text.rfind('\n').map_or(0, |end| end + 1)];
        self.listed += whole_lines.len() as u64;
        whole_lines.lines().flat_map(listed_kernels).collect()
    }

    /// A core's kernels that any process has loaded since this one began, oldest first. The list may be another's.
    /// Those that run as they were linked leave no trace of being loaded, so all of them count.
    pub(super) fn kernels_loaded_lately(&self, core: CoreKind) -> Vec<PathBuf> {
        let kernels = builds().flat_map(|build| entries(build.join("kernels"))).flat_map(entries);
        let loaded = |elf: PathBuf| Some((fs::metadata(as_loaded(&elf)).ok()?.modified().ok()?, elf));
        let mut kernels: Vec<_> = kernels.flat_map(|folder| elfs_in(folder, core)).filter_map(loaded).collect();
        kernels.sort();
        kernels
            .into_iter()
            .filter(|(loaded, elf)| *loaded >= self.began || runs_as_linked(elf))
            .map(|(_, elf)| elf)
            .collect()
    }

    /// A core's firmware in every build: those in the cache, and those that come with the package.
    pub(super) fn firmware(&self, core: CoreKind) -> Vec<PathBuf> {
        let packaged = roots().into_iter().flat_map(|root| entries(root.join("tt_metal/pre-compiled")));
        builds().map(|build| build.join("firmware")).chain(packaged).flat_map(|folder| elfs_in(folder, core)).collect()
    }
}

/// The code of each circular buffer's format, from the header that the host generates for a kernel.
pub(super) fn declared_formats(elf: &Path) -> Option<Vec<u8>> {
    let header = fs::read_to_string(elf.parent()?.with_file_name("chlkc_descriptors.h")).ok()?;
    let (codes, _) = header.split_once("unpack_src_format[")?.1.split_once('{')?.1.split_once('}')?;
    codes.split(',').map(|code| code.trim().parse().ok()).collect()
}
