//! Tells the vendor's source files from the user's, by a kernel's debugging information alone, as a replay must.

use crate::code::Code;
use std::path::{Path, PathBuf};

/// Every kernel starts in a file under this folder of the package.
const START_UP: &str = "/tt_metal/hw/firmware/";
/// The package's folders of sources, and of the compiler's headers.
const FOLDERS: [&str; 3] = ["tt_metal", "ttnn", "runtime"];
/// The function that a kernel's own file defines.
const ENTRY: &str = "kernel_main";

/// The installation of TT-Metalium that a kernel was built with.
pub(crate) struct Package {
    root: PathBuf,
    /// The file that defines the kernel.
    kernel: Option<String>,
}

impl Package {
    /// `None` for a program that is not TT-Metalium's, or has no source lines.
    pub(crate) fn of(code: &Code) -> Option<Self> {
        super::kernel_name(code.image.name().as_ref())?;
        let frames = || code.text().flat_map(|text| text.step_by(4)).flat_map(|pc| code.frames(pc));
        let root = frames().find_map(|frame| Some(PathBuf::from(frame.source?.0.split_once(START_UP)?.0)))?;
        let kernel = frames().filter(|frame| frame.function.as_deref() == Some(ENTRY)).find_map(|frame| frame.source);
        Some(Self { root, kernel: kernel.map(|(file, _)| file) })
    }

    /// Whether a source file is the vendor's.
    pub(crate) fn has(&self, file: &str) -> bool {
        Path::new(file).strip_prefix(&self.root).is_ok_and(|path| FOLDERS.iter().any(|folder| path.starts_with(folder)))
    }

    /// Whether the kernel itself is the vendor's.
    pub(crate) fn has_kernel(&self) -> bool {
        self.kernel.as_ref().is_some_and(|file| self.has(file))
    }
}
