//! The command's streams and exit statuses.

use signal_hook::consts::{SIGINT, SIGXFSZ};
use signal_hook::flag;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use ttsim_job::Error;

/// An exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u8);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const MISMATCH: Self = Self(1);
    pub const BAD_INPUT: Self = Self(2);
    pub const OUT_OF_CYCLES: Self = Self(124);
    pub const FAULT: Self = Self(125);
    pub const CANNOT_EXECUTE: Self = Self(126);
    pub const NOT_FOUND: Self = Self(127);
    /// What a shell shows for a process that SIGINT ended.
    pub const INTERRUPTED: Self = Self(130);
    /// What a shell shows for a process that SIGPIPE ended.
    pub const CLOSED_PIPE: Self = Self(141);

    /// A guest's exit code. Only its low byte fits, but a failure must not become a success.
    pub fn of_guest(code: i32) -> Self {
        Self(if code as u8 == 0 && code != 0 { 1 } else { code as u8 })
    }
}

/// Ctrl-C, as a request to stop. A second one ends the process at once.
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn catch() -> Result<Self, Error> {
        let has_come = Arc::new(AtomicBool::new(false));
        flag::register_conditional_default(SIGINT, has_come.clone()).map_err(Error::new)?;
        flag::register(SIGINT, has_come.clone()).map_err(Error::new)?;
        Ok(Self(has_come))
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Makes a write past `ulimit -f` fail as on a full disk, instead of ending the process with a draft left behind.
pub fn survive_file_size_limit() {
    let _ = flag::register(SIGXFSZ, Arc::default());
}

/// Writes to stdout. A reader that has left is no error, but a reason to stop.
pub fn output(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Status, Error> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(Status::SUCCESS),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Status::CLOSED_PIPE),
        Err(error) => Err(Error::new(error).within("cannot write to stdout")),
    }
}

/// Writes to stderr. If that fails there is nobody left to tell.
pub fn say(text: impl Display) {
    let _ = io::stderr().write_all(format!("ttsim: {text}\n").as_bytes());
}

/// Reports a problem on stderr.
pub fn error(text: impl Display) {
    say(format_args!("error: {text}"));
}
