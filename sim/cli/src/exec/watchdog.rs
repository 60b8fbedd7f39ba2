//! A second child of `ttsim exec`, which does two things that its parent cannot.
//!
//! It tells which signals went to the whole process group: those that it has had too. And it kills the host program
//! if its parent is killed. The parent writes a line with the host program's process ID, or an empty line to ask for
//! the signals, and each line is answered with those that have come since the last.

use crate::terminal::Status;
use rustix::process::{self, Pid, Signal};
use signal_hook::consts::{SIGABRT, SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
use signal_hook::iterator::Signals;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use ttsim_job::Error;

/// The signals that `ttsim exec` passes on.
pub const FORWARDED: [i32; 10] =
    [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCONT, SIGWINCH];
/// The hidden subcommand that runs [`main`].
pub const SUBCOMMAND: &str = "exec-watchdog";

pub struct Watchdog {
    process: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
    signals: Vec<i32>,
}

impl Watchdog {
    /// Returns once it catches signals.
    pub fn start() -> io::Result<Self> {
        // Under this path and name, `pkill ttsim` does not reach it, which would look like a signal to the group.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("watchdog").arg(SUBCOMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn()?;
        let (questions, answers) = process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        let mut watchdog = Self { process, questions, answers: BufReader::new(answers), signals: Vec::new() };
        watchdog.ask("").map(|()| watchdog)
    }

    /// Names the process to kill if this one is killed.
    pub fn guard(&mut self, host: Pid) -> io::Result<()> {
        self.ask(&host.as_raw_nonzero().to_string())
    }

    /// The signals that it has had since the last call.
    pub fn take_signals(&mut self) -> io::Result<Vec<i32>> {
        self.ask("").map(|()| std::mem::take(&mut self.signals))
    }

    fn ask(&mut self, line: &str) -> io::Result<()> {
        let mut answer = String::new();
        self.questions.write_all(format!("{line}\n").as_bytes())?;
        self.answers.read_line(&mut answer)?;
        self.signals.extend(answer.split_whitespace().flat_map(str::parse::<i32>));
        Ok(())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // It must not see its input end.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub fn main() -> Result<Status, Error> {
    let (mut signals, mut host) = (Signals::new(FORWARDED).map_err(Error::new)?, None);
    for line in io::stdin().lines().map_while(Result::ok) {
        host = line.parse().ok().filter(|&pid| pid > 0).and_then(Pid::from_raw).or(host);
        let answer: String = signals.pending().map(|signal| format!("{signal} ")).collect();
        // If the parent has gone, the next read says so.
        let _ = writeln!(io::stdout(), "{answer}");
    }
    host.map_or(Ok(()), |host| process::kill_process(host, Signal::KILL)).map_err(Error::new)?;
    Ok(Status::SUCCESS)
}
