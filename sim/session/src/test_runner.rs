//! The library's side of the pytest plugin, which fails one test with an error's report and goes on with the next.
//!
//! The two speak through a folder that a variable names, so that a test's subprocesses take part too. The plugin's
//! `folder.py` lists its files.

use crate::console;
use crate::shared_run::SharedRun;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

const VARIABLE: &str = "TTSIM_PYTEST_FOLDER";

/// The test that the plugin is running.
pub struct RunningTest {
    folder: PathBuf,
    /// The plugin removes it when the test is over.
    reports: File,
}

impl RunningTest {
    pub(crate) fn find() -> Option<Self> {
        let folder = PathBuf::from(std::env::var_os(VARIABLE).filter(|path| !path.is_empty())?);
        Some(Self { reports: File::options().append(true).open(folder.join("reports")).ok()?, folder })
    }

    pub(crate) fn is_over(&self) -> bool {
        self.reports.metadata().is_ok_and(|status| status.nlink() == 0)
    }

    /// Has the test fail with a message. Processes share the file, so that is one write.
    pub(crate) fn fail(mut self, message: &str) -> Option<Self> {
        self.reports.write_all(message.as_bytes()).ok().map(|()| self)
    }

    /// Tells the plugin that a fault ends the process that runs the tests, if that is this one. What pytest has
    /// captured would be lost with the process, so it is saved.
    pub fn abandon() -> Option<Restart> {
        let Self { folder, .. } = Self::find()?;
        let command = fs::read(folder.join(format!("runner-{}", std::process::id()))).ok()?;
        // The plugin takes the second file for the sign of a fault.
        fs::write(folder.join("stderr"), console::captured_text(io::stderr()).unwrap_or_default()).ok()?;
        fs::write(folder.join("stdout"), console::captured_text(io::stdout()).unwrap_or_default()).ok()?;
        Some(Restart(command))
    }
}

/// The command that goes on with the other tests, each of its words ended by a zero.
pub struct Restart(Vec<u8>);

impl Restart {
    /// Runs the command in this process's place. It returns if that fails, or if there is none since xdist replaces
    /// its own workers.
    pub fn exec(self, run: Option<&SharedRun>) {
        let Some(words) = self.0.strip_suffix(&[0]) else { return };
        let mut words = words.split(|&byte| byte == 0).map(OsStr::from_bytes);
        let mut command = Command::new(words.next().unwrap_or_default());
        // Without `ttsim exec` the run would end with this program, and the next one would replace its outputs.
        let hold = run.and_then(SharedRun::hold_across_exec);
        let error = command.args(words).args(hold.as_ref().map(|hold| hold.as_raw_fd().to_string())).exec();
        console::error(format_args!("cannot start pytest again for the remaining tests: {error}"));
    }
}
