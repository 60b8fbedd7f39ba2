//! The folder in which `ttsim exec --driver` has put the driver's files and the simulator.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// `None` in a process that has this library without the variable.
pub(crate) fn root() -> Option<&'static Path> {
    static ROOT: OnceLock<Option<PathBuf>> = OnceLock::new();
    ROOT.get_or_init(|| std::env::var_os(ttsim_devfs::ROOT).map(PathBuf::from)).as_deref()
}

/// Reads the variable as the library is loaded, before the host can change its environment.
#[used]
#[unsafe(link_section = ".init_array")]
static READ_EARLY: extern "C" fn() = {
    extern "C" fn read() {
        root();
    }
    read
};
