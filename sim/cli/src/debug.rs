//! `ttsim debug`: a run as one child, and GDB as another.
//!
//! The run has a process group of its own, so that Ctrl-C at the terminal reaches only GDB.

use crate::exec::watchdog::Watchdog;
use crate::terminal::{self, Status};
use clap::{CommandFactory, Parser};
use rustix::process::{self, Pid, Signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use ttsim_gdb::Notice;
use ttsim_job::{Error, Replay};
use ttsim_session::variables;

/// The names under which a GDB for RISC-V is installed.
const DEBUGGERS: [&str; 5] =
    ["gdb-multiarch", "riscv-tt-elf-gdb", "riscv64-unknown-elf-gdb", "riscv32-unknown-elf-gdb", "gdb"];
/// A kernel may be compiled later, its files are on this host, and a chip has hundreds of threads.
const SETTINGS: [&str; 5] = [
    "set breakpoint pending on",
    "set sysroot",
    "set print thread-events off",
    "set remotetimeout unlimited",
    "pipe handle SIGABRT SIGSTOP nopass | cat > /dev/null",
];
const POLL_PERIOD: Duration = Duration::from_millis(10);
/// Once GDB has quit, the run has this long to end by itself, and then this long after SIGTERM.
const GRACE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];

#[derive(Parser)]
struct Options {
    /// GDB executable to start [default: gdb-multiarch, or another GDB that supports RISC-V]
    #[arg(long, env = "TTSIM_DEBUGGER", value_name = "PROGRAM")]
    debugger: Option<OsString>,
    /// Run this GDB command after attaching; may be repeated
    #[arg(long, value_name = "COMMAND")]
    ex: Vec<OsString>,
    /// Quit GDB after the --ex commands
    #[arg(long)]
    batch: bool,
}

#[derive(clap::Args)]
#[command(override_usage = "ttsim debug [OPTIONS] <FILE>\n       ttsim debug [OPTIONS] -- <COMMAND>...")]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    /// An ELF, a manifest or a recording; or, after --, a host program and its arguments
    #[arg(required = true, allow_hyphen_values = true, value_name = "FILE")]
    words: Vec<OsString>,
}

/// Parts this subcommand's own options, wherever they stand, from the words for the run. clap can do that only for
/// options that come first.
fn split(mut words: impl Iterator<Item = OsString>) -> Result<(Options, Vec<OsString>), Error> {
    let (mut parser, mut own, mut others) = (Options::command(), vec![OsString::from("ttsim debug")], Vec::new());
    parser.build();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy().into_owned();
        let (flag, has_value) = text.split_once('=').map_or((&*text, false), |(flag, _)| (flag, true));
        match parser.get_arguments().find(|arg| arg.get_long().is_some_and(|it| flag.strip_prefix("--") == Some(it))) {
            Some(arg) if arg.get_action().takes_values() && !has_value => {
                own.extend([word].into_iter().chain(words.next()))
            }
            Some(_) => own.push(word),
            None if word == "--" => others.extend([word].into_iter().chain(&mut words)),
            None => others.push(word),
        }
    }
    let error = |usage: clap::Error| ttsim_session::usage_error(&parser, &usage).unwrap_or_else(|| usage.exit());
    Ok((Options::try_parse_from(own).map_err(error)?, others))
}

fn find_debugger(chosen: Option<OsString>) -> Result<OsString, Error> {
    let knows_riscv = |name: &OsString| {
        let mut probe = Command::new(name);
        probe.args(["-nx", "-batch", "-ex", "set architecture riscv:rv32"]).output().map(|it| it.status.success())
    };
    let Some(name) = chosen.filter(|name| !name.is_empty()) else {
        let found = DEBUGGERS.map(OsString::from).into_iter().find(|name| knows_riscv(name).unwrap_or(false));
        let advice = "no GDB for RISC-V is on the PATH; install one (`apt install gdb-multiarch`), or give its \
                      path with --debugger";
        return found.ok_or_else(|| Error::new(advice));
    };
    match knows_riscv(&name) {
        Ok(true) => Ok(name),
        Ok(false) => {
            Err(Error::new(format_args!("{} is not a GDB that supports RISC-V; try gdb-multiarch", name.display())))
        }
        Err(error) => Err(Error::new(error).within(format_args!("cannot run {}", name.display()))),
    }
}

/// Calls `look` until it gives something.
fn poll<T>(mut look: impl FnMut() -> Result<Option<T>, Error>) -> Result<T, Error> {
    loop {
        match look()? {
            Some(found) => return Ok(found),
            None => std::thread::sleep(POLL_PERIOD),
        }
    }
}

fn status_of(ended: ExitStatus) -> Status {
    ended.signal().map_or(Status(ended.code().unwrap_or(0) as u8), Status::of_signal)
}

/// The run, which leads its process group. Nothing of that group outlasts it.
struct Run(Child);

impl Run {
    fn status(&mut self) -> Result<Option<Status>, Error> {
        Ok(self.0.try_wait().map_err(Error::new)?.map(status_of))
    }

    fn signal(&self, signal: Signal) {
        // They may all have ended.
        let _ = process::kill_process_group(Pid::from_child(&self.0), signal);
    }

    /// Gives it some time to end.
    fn wait(&mut self, time: Duration) -> Result<(), Error> {
        let deadline = Instant::now() + time;
        poll(|| Ok((self.status()?.is_some() || Instant::now() >= deadline).then_some(())))
    }

    /// Ends it in a way that lets it write its files.
    fn terminate(&mut self) -> Result<(), Error> {
        self.signal(Signal::TERM);
        self.wait(GRACE[1])
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.0.wait();
    }
}

fn start_run(words: &[OsString], notices: &Path) -> Result<Run, Error> {
    let subcommand = match words {
        _ if words.iter().any(|word| word == "--") => "exec",
        _ if words.iter().any(|word| Replay::recognises(word.as_ref())) => "replay",
        _ => "run",
    };
    let mut run = Command::new(std::env::current_exe().map_err(Error::new)?);
    run.arg(subcommand).args(words).env(variables::GDB, "0").env(variables::GDB_NOTICES, notices);
    run.stdin(Stdio::null())
        .process_group(0)
        .spawn()
        .map(Run)
        .map_err(|it| Error::new(it).within("cannot start the run"))
}

fn start_gdb(debugger: &OsString, options: &Options, words: &[OsString], port: u16) -> Result<Child, Error> {
    let mut gdb = Command::new(debugger);
    // GDB's index misses functions that the linker has inlined, such as `kernel_main`.
    gdb.args(["-q", "-readnow"]).args(options.batch.then_some("-batch"));
    // A project's sources lie beside its manifests, and above the folders of its ELFs.
    let files = words.iter().take_while(|word| *word != "--").map(Path::new).filter(|path| path.is_file());
    for folder in files.flat_map(|file| file.ancestors().skip(1).take(2)).filter(|folder| folder.is_dir()) {
        gdb.arg("-d").arg(folder);
    }
    gdb.args(SETTINGS.into_iter().flat_map(|setting| ["-iex", setting]));
    let attach = [format!("target remote 127.0.0.1:{port}"), "sharedlibrary".into()].map(OsString::from);
    attach.iter().chain(&options.ex).for_each(|command| _ = gdb.arg("-ex").arg(command));
    gdb.spawn().map_err(|error| Error::new(error).within(format_args!("cannot run {}", debugger.display())))
}

/// Ends with the run's status if that comes to its own end, and else with GDB's.
pub fn main() -> Result<Status, Error> {
    let (options, words) = split(std::env::args_os().skip(2))?;
    let debugger = find_debugger(options.debugger.clone())?;
    let [interrupted, terminated]: [Arc<AtomicBool>; 2] = Default::default();
    for (signal, flag) in [(SIGINT, &interrupted), (SIGTERM, &terminated), (SIGHUP, &terminated)] {
        signal_hook::flag::register(signal, flag.clone()).map_err(Error::new)?;
    }
    let should_stop = || interrupted.load(Relaxed) || terminated.load(Relaxed);
    let folder = tempfile::tempdir().map_err(Error::new)?;
    let (notices, mut watchdog) = (folder.path().join("notice"), Watchdog::start().map_err(Error::new)?);
    let mut run = start_run(&words, &notices)?;
    watchdog.guard(Pid::from_child(&run.0)).map_err(Error::new)?;

    let has_news = |run: &mut Run| {
        Ok((Notice::read(&notices).is_some() || run.status()?.is_some() || should_stop()).then_some(()))
    };
    poll(|| has_news(&mut run))?;
    if let Some(Notice::Listening(port)) = Notice::read(&notices).filter(|_| !should_stop()) {
        let mut gdb = start_gdb(&debugger, &options, &words, port)?;
        let quit = poll(|| {
            if terminated.swap(false, Relaxed) {
                run.signal(Signal::TERM);
                // It may have ended.
                let _ = process::kill_process(Pid::from_child(&gdb), Signal::TERM);
            }
            gdb.try_wait().map_err(Error::new)
        })?;
        interrupted.store(false, Relaxed);
        // A host program may go on after it has closed the device, unless it then opens that again.
        let is_over = |run: &mut Run| Ok(run.status()?.is_some() || should_stop());
        poll(|| Ok((is_over(&mut run)? || Notice::read(&notices) != Some(Notice::Done)).then_some(())))?;
        if Notice::read(&notices) != Some(Notice::Done) {
            return run.wait(GRACE[0]).and_then(|()| run.terminate()).map(|()| status_of(quit));
        }
    } else if run.status()? == Some(Status::SUCCESS) {
        terminal::say("warning: the command started no core of the chip, so there was nothing to debug");
    }
    run.terminate()?;
    Ok(run.status()?.unwrap_or(Status::KILLED))
}
