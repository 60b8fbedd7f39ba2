//! The file of the instruction trace. A later opening of the device appends to that of an earlier one.

use crate::output_files::OutputFile;
use crate::shared_run::SharedRun;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use ttsim_gdb::Debuggers;
use ttsim_job::Error;
use ttsim_traces::whole_file::Stream;

#[derive(Default)]
pub(crate) struct TraceFile {
    /// What `--trace-file` names, until the trace is over.
    requested: Option<PathBuf>,
    /// The file that has been taken for it, and its inode. After a failed write, the path leads to the earlier file.
    taken: Option<(OutputFile, Option<u64>)>,
}

fn inode(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|status| status.ino())
}

fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::new(error).within(format_args!("cannot write the trace to {}", path.display()))
}

fn create(file: &OutputFile, opening: u32) -> io::Result<Box<dyn Write + Send>> {
    if file.openings == 0 {
        return Ok(Box::new(Stream::create(file.path())?));
    }
    let mut earlier = File::options().append(true).open(file.path())?;
    writeln!(earlier, "# opening {opening}")?;
    Ok(Box::new(earlier))
}

impl TraceFile {
    pub(crate) fn new(requested: Option<PathBuf>) -> Self {
        Self { requested, taken: None }
    }

    /// Sends the trace to its file, unless that has been done or there is none.
    #[inline]
    pub(crate) fn open(&mut self, run: &SharedRun, opening: u32, debuggers: &mut Debuggers) -> Result<(), Error> {
        let Some(requested) = self.requested.take_if(|_| self.taken.is_none()) else { return Ok(()) };
        let failed = |error| cannot_write(&requested, error);
        let file = run.begin_stream(&requested, Some("instructions")).map_err(failed)?;
        let writer = create(&file, opening).inspect_err(|_| _ = run.end_stream(file.clone(), false)).map_err(failed)?;
        debuggers.trace_to(writer, file.path().display().to_string());
        let inode = inode(file.path());
        *self = Self { requested: Some(requested), taken: Some((file, inode)) };
        Ok(())
    }

    /// In the child of a fork, leaves the file to the parent, so that [`Self::open`] takes another.
    pub(crate) fn leave_to_parent(&mut self) {
        self.taken = None;
    }

    /// Ends the trace. Even an empty one replaces an earlier run's.
    pub(crate) fn close(mut self, run: &SharedRun, opening: u32, debuggers: &mut Debuggers) -> Result<(), Error> {
        let opened = self.open(run, opening, debuggers);
        debuggers.end_trace();
        let Some((file, own)) = self.taken else { return opened };
        let path = file.path().to_owned();
        run.end_stream(file, inode(&path) == own).map_err(|error| cannot_write(&path, error))
    }
}
