//! The command's streams.

use signal_hook::consts::SIGXFSZ;
use signal_hook::flag;
use std::io::{self, Write};
use std::sync::Arc;
use ttsim_job::Error;
pub use ttsim_session::Status;
pub use ttsim_session::console::{error, say};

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
