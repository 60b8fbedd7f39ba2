//! Source files in reports: whose they are, their short names, and the text of a line.

use std::env;
use std::fs;
use std::path::{Component, Path, PathBuf};
use ttsim_reports::table::printable;

/// The folders of TT-Metalium's libraries and of its compiler's headers. Its ops' kernels lie elsewhere.
const LIBRARY_FOLDERS: [&str; 9] = [
    "/tt_metal/hw/",
    "/tt_metal/tt-llk/",
    "/tt_metal/third_party/",
    "/tt_metal/fabric/hw/",
    "/tt_metal/api/",
    "/tt_metal/hostdevcommon/",
    "/tt_metal/tools/profiler/",
    "/ttnn/kernel_lib/",
    "/sfpi/",
];
/// Where an installed Python package begins.
const PACKAGES: [&str; 2] = ["/site-packages/", "/dist-packages/"];
/// An ELF may name any file, and only these are quoted.
const SOURCE_EXTENSIONS: [&str; 13] = ["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "inc", "tpp", "S", "s", "rs", "py"];
const MOST_FILE_BYTES: u64 = 4 << 20;
const MOST_CHARACTERS: usize = 120;
/// An ELF lies at most this many folders below the root of its project.
const MOST_BUILD_FOLDERS: usize = 3;

/// Whether a file is part of a library that kernels call: TT-Metalium's, the compiler's or this project's C runtime.
pub(crate) fn is_library(file: &str) -> bool {
    LIBRARY_FOLDERS.iter().any(|folder| file.contains(folder))
        || ["./runtime/", "firmware/runtime/", "gcc/"].iter().any(|folder| file.starts_with(folder))
}

/// The file that an ELF's debugging information means. A relative path starts at some folder above the ELF.
pub(crate) fn resolve(file: &str, elf: &str) -> PathBuf {
    let mut places = Path::new(elf).ancestors().skip(1).take(1 + MOST_BUILD_FOLDERS).map(|folder| folder.join(file));
    places.find(|path| path.is_file()).unwrap_or_else(|| file.into())
}

/// A path from its Python package, the working folder or the home folder on, whichever holds it.
pub(crate) fn shorten(path: &Path) -> String {
    let path = PathBuf::from_iter(path.components().filter(|&part| part != Component::CurDir));
    let text = path.to_string_lossy();
    let in_package = || Some(PACKAGES.iter().find_map(|folder| text.rsplit_once(folder))?.1.into());
    let below = |folder: Option<PathBuf>| path.strip_prefix(folder.filter(|it| it.parent().is_some())?).ok();
    let short = in_package()
        .or_else(|| below(env::current_dir().ok()).map(PathBuf::from))
        .or_else(|| below(env::home_dir()).map(|rest| Path::new("~").join(rest)));
    printable(&short.as_ref().unwrap_or(&path).to_string_lossy())
}

/// A line of a source file, counted from 1, without its indentation.
pub(crate) fn source_text(path: &Path, line: u32) -> Option<String> {
    path.extension().filter(|extension| SOURCE_EXTENSIONS.iter().any(|known| extension == known))?;
    fs::metadata(path).ok().filter(|status| status.is_file() && status.len() <= MOST_FILE_BYTES)?;
    let bytes = fs::read(path).ok()?;
    let text = String::from_utf8_lossy(bytes.split(|&byte| byte == b'\n').nth(line.checked_sub(1)? as usize)?);
    let text = printable(&text.trim_start_matches('\u{feff}').trim().replace('\t', " "));
    let end = text.char_indices().nth(MOST_CHARACTERS).map(|(end, _)| end);
    Some(end.map_or(text.clone(), |end| format!("{} ...", &text[..end]))).filter(|text| !text.is_empty())
}

/// Whether a source file has been saved since an ELF was built.
pub(crate) fn is_newer(source: &Path, elf: &str) -> bool {
    let modified = |path: &Path| fs::metadata(path).and_then(|status| status.modified()).ok();
    modified(source).zip(modified(elf.as_ref())).is_some_and(|(source, elf)| source > elf)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_starts_at_its_package_or_at_the_working_folder() {
        let here = env::current_dir().unwrap();
        assert_eq!(shorten("/env/lib/site-packages/ttnn/tt_metal/a.h".as_ref()), "ttnn/tt_metal/a.h");
        assert_eq!(shorten(&here.join("./kernels/a.c")), "kernels/a.c");
        assert_eq!(shorten("/nowhere/\x1b.c".as_ref()), "/nowhere/?.c");
    }

    #[test]
    fn a_line_is_quoted_as_editors_save_it_and_only_from_a_source_file() {
        let folder = tempfile::TempDir::new().unwrap();
        let text = [b"\xEF\xBB\xBFint a;\r\n\tb =\t1; // \xB5\x1b\r\n\r\n".as_slice(), &[b'x'; 500]].concat();
        let [source, other] = ["a.c", "secret"].map(|name| folder.path().join(name));
        [&source, &other].into_iter().for_each(|path| fs::write(path, &text).unwrap());
        assert_eq!(source_text(&source, 1).unwrap(), "int a;");
        assert_eq!(source_text(&source, 2).unwrap(), "b = 1; // \u{fffd}?");
        assert_eq!(source_text(&source, 4).unwrap(), "x".repeat(120) + " ...");
        assert_eq!([0, 3, 5].map(|line| source_text(&source, line)), [None, None, None]);
        assert_eq!(source_text(&other, 1), None);
    }
}
