//! A library in a process of its own, since it ends that process on a fault or on anything that it does not support.

use super::device::{Device, Job, TILES};
use borsh::BorshDeserialize;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;
use ttsim_isa::Arch;

/// The first argument of a worker; the second is its library. `TTSIM_ARCH` names its chip.
const WORKER_FLAG: &str = "--worker";
/// A worker that is silent for this long is stuck.
const TIMEOUT: Duration = Duration::from_secs(60);

/// What a job read from L1, or why it did not finish.
type Outcome = Result<Vec<Vec<u8>>, String>;

/// Runs cases on a library. The program that uses it must call [`serve_if_worker`] first.
pub struct Simulator {
    arch: Arch,
    library: PathBuf,
    plain: bool,
    worker: Option<Worker>,
}

impl Simulator {
    /// A simulator that starts with its first case. If `plain`, it runs with `TTSIM_PLAIN=1`.
    pub fn new(arch: Arch, library: &Path, plain: bool) -> Self {
        Self { arch, library: library.to_owned(), plain, worker: None }
    }

    pub(super) fn run(&mut self, job: &Job) -> io::Result<Outcome> {
        let mut worker = match self.worker.take() {
            Some(worker) if worker.jobs < TILES => worker,
            _ => Worker::start(self.arch, &self.library, self.plain)?,
        };
        match worker.run(job) {
            Ok(Some(outputs)) => {
                self.worker = Some(worker);
                Ok(Ok(outputs))
            }
            Ok(None) => Ok(Err("the program hangs".to_owned())),
            Err(_) => worker.last_words().map(Err),
        }
    }
}

struct Worker {
    process: Child,
    /// The other end is the worker's standard input: a library may print to both output streams.
    socket: BufReader<UnixStream>,
    messages: File,
    /// How much of the messages belongs to earlier jobs.
    old_messages: u64,
    jobs: u32,
}

impl Worker {
    fn start(arch: Arch, library: &Path, plain: bool) -> io::Result<Self> {
        let (socket, far_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        let messages = tempfile::tempfile()?;
        let process = Command::new(std::env::current_exe()?)
            .arg(WORKER_FLAG)
            .arg(std::path::absolute(library)?)
            .env("TTSIM_ARCH", arch.name())
            .envs(plain.then_some(("TTSIM_PLAIN", "1")))
            .stdin(OwnedFd::from(far_end))
            .stdout(messages.try_clone()?)
            .stderr(messages.try_clone()?)
            .spawn()?;
        let mut worker = Self { process, socket: BufReader::new(socket), messages, old_messages: 0, jobs: 0 };
        if worker.socket.read_exact(&mut [0]).is_err() {
            return Err(io::Error::other(format!("cannot start {}: {}", library.display(), worker.last_words()?)));
        }
        Ok(worker)
    }

    fn run(&mut self, job: &Job) -> io::Result<Option<Vec<Vec<u8>>>> {
        self.jobs += 1;
        self.old_messages = self.messages.metadata()?.len();
        self.socket.get_mut().write_all(&borsh::to_vec(job)?)?;
        Option::deserialize_reader(&mut self.socket)
    }

    /// What the worker printed during the job that ended it, or else its exit status.
    fn last_words(&mut self) -> io::Result<String> {
        self.process.kill()?;
        let status = self.process.wait()?;
        let mut bytes = Vec::new();
        self.messages.seek(io::SeekFrom::Start(self.old_messages))?;
        self.messages.read_to_end(&mut bytes)?;
        // The vendor's messages start with a cycle count in brackets, which would make each a reason of its own.
        let text = String::from_utf8_lossy(&bytes);
        let text = text.strip_prefix('[').and_then(|rest| rest.split_once(']')).map_or(&*text, |(_, rest)| rest).trim();
        Ok(if text.is_empty() { status.to_string() } else { text.to_owned() })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// If a [`Simulator`] started this process, runs its jobs until it has no more, and gives `Some`.
pub fn serve_if_worker() -> Option<io::Result<bool>> {
    let mut arguments = std::env::args_os().skip(1);
    let library = arguments.next().filter(|flag| flag == WORKER_FLAG).and(arguments.next())?;
    Some(serve(Path::new(&library)).map(|()| true))
}

fn serve(library: &Path) -> io::Result<()> {
    let named = Arch::ALL.into_iter().find(|arch| std::env::var("TTSIM_ARCH").is_ok_and(|name| name == arch.name()));
    let arch = named.ok_or_else(|| io::Error::other("TTSIM_ARCH names no chip"))?;
    let mut device = Device::open(arch, library).map_err(io::Error::other)?;
    let mut socket = BufReader::new(UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?));
    // Tells that the library has started.
    socket.get_mut().write_all(&[0])?;
    while let Ok(job) = Job::deserialize_reader(&mut socket) {
        socket.get_mut().write_all(&borsh::to_vec(&device.run(&job))?)?;
    }
    Ok(())
}
