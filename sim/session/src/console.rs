//! The simulator's own messages. They go to stderr, and past a test runner that has captured it.
//!
//! pytest points file descriptors 1 and 2 at nameless files, and drops their contents if the test passes or the
//! process ends. If a message cannot be written, there is nobody left to tell.

use crate::run_folder;
use std::fmt::Display;
use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};

/// The most of a captured stream that is kept.
const CAPTURED_BYTES: u64 = 64 << 10;

/// Writes a message, which may have several lines.
pub fn say(text: impl Display) {
    write(format!("ttsim: {text}\n").as_bytes());
}

/// Reports a problem.
pub fn error(text: impl Display) {
    say(format_args!("error: {text}"));
}

pub(crate) fn write(bytes: &[u8]) {
    if !bytes.is_empty() {
        let _ = io::stderr().write_all(bytes);
        let _ = past_capture().map(|mut terminal| terminal.write_all(bytes));
    }
}

/// Writes a message that a test fails with. pytest shows that later, so only its first line goes past the capture.
pub(crate) fn write_failure(message: &str) {
    if captured(io::stderr()).is_none() {
        return write(message.as_bytes());
    }
    let line = format!("{}\n", message.lines().next().unwrap_or_default());
    let _ = past_capture().map(|mut terminal| terminal.write_all(line.as_bytes()));
}

/// Shows what the present test has printed, `DPRINT`'s lines among it, which would be lost with the process.
pub fn show_captured_stdout() {
    if let Some((text, mut terminal)) = captured_text(io::stdout()).filter(|_| is_pytest()).zip(past_capture()) {
        // pytest leaves its line of progress unfinished.
        let _ = terminal.write_all(&[b"\n", &text[..]].concat());
    }
}

/// The end of what has gone to a stream, if it is captured.
pub(crate) fn captured_text(stream: impl AsFd) -> Option<Vec<u8>> {
    let (file, status) = captured(stream)?;
    let mut text = vec![0; status.len().min(CAPTURED_BYTES) as usize];
    let start = status.len() - text.len() as u64;
    file.read_exact_at(&mut text, start).ok().map(|()| text)
}

pub(crate) fn file_of(stream: impl AsFd) -> io::Result<(File, Metadata)> {
    let file = File::from(stream.as_fd().try_clone_to_owned()?);
    file.metadata().map(|status| (file, status))
}

fn captured(stream: impl AsFd) -> Option<(File, Metadata)> {
    file_of(stream).ok().filter(|(_, status)| status.is_file() && status.nlink() == 0)
}

fn is_pytest() -> bool {
    ["PYTEST_VERSION", "PYTEST_CURRENT_TEST"].into_iter().any(|name| std::env::var_os(name).is_some())
}

/// Where a copy of each message goes while stderr is captured: to `ttsim exec`, or else to the terminal.
fn past_capture() -> Option<File> {
    let (_, stderr) = captured(io::stderr())?;
    let path = match run_folder::inherited() {
        Some(folder) if run_folder::stderr_marker(&folder, &stderr).exists() => return None,
        Some(folder) => run_folder::messages(&folder),
        None => is_pytest().then(|| "/dev/tty".into())?,
    };
    File::options().append(true).open(path).ok()
}
