//! Signals to `ttsim run`, `ttsim replay` and `ttsim sweep`.

use crate::checkpoints::with_cycle_of_another_build;
use crate::support::{Sandbox, TTSIM};
use rustix::process::{Pid, Signal, kill_process};
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Stdio};

/// The loop has an exit, or it would be reported as a livelock if the signal came late.
const ENDLESS: &str = "void _start(void) {\nput(\"ready\\n\");\nfor (volatile unsigned n = 1; n; n++) {} }";

/// A command that runs until it gets a signal.
pub struct Running {
    child: Child,
    stderr: BufReader<ChildStderr>,
    text: String,
}

impl Running {
    pub fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        let mut command = sandbox.command(TTSIM, arguments);
        command.env("TTSIM_MAX_CYCLES", "100_000_000_000").stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { stderr: BufReader::new(child.stderr.take().unwrap()), child, text: String::new() }
    }

    /// Waits for the guest's first output.
    fn until_ready(&mut self) -> &mut Self {
        self.child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        self
    }

    /// Reads stderr until it has had this text.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> &mut Self {
        while !self.text.contains(text) {
            assert_ne!(self.stderr.read_line(&mut self.text).unwrap(), 0, "no `{text}` in: {}", self.text);
        }
        self
    }

    pub fn send(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// The status, and all of stderr.
    pub fn end(&mut self) -> (Option<i32>, String) {
        self.stderr.read_to_string(&mut self.text).unwrap();
        (self.child.wait().unwrap().code(), self.text.clone())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn sigusr1_shows_the_cores_and_goes_on_and_a_signal_to_stop_finishes_the_outputs() {
    let sandbox = Sandbox::new();
    sandbox.build("a", ENDLESS, "");
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        sandbox.write("stats.json", "earlier");
        let mut run = Running::start(&sandbox, "run a.elf --stats stats.json");
        let (code, text) = run.until_ready().send(Signal::USR1).until("the run is in").send(signal).end();
        assert_eq!(code, Some(status), "{text}");
        let (progress, end) = text.split_once("ttsim: error: interrupted in cycle").expect(&text);
        assert!(progress.starts_with("ttsim: note: the run is in cycle"), "{text}");
        assert!(progress.contains("a.c:3") && end.contains("a.c:3"), "{text}");
        assert_eq!(sandbox.stats()["launches"][0]["finished"], false);
    }
}

#[test]
fn signals_are_answered_on_the_way_to_another_builds_checkpoint() {
    let sandbox = Sandbox::new();
    sandbox.build("a", ENDLESS, "");
    sandbox.ttsim("run a.elf --checkpoint own --checkpoint-at 500 --max-cycles 500");
    sandbox.write("far", with_cycle_of_another_build(&sandbox.read("own"), 1 << 40));
    let mut run = Running::start(&sandbox, "run a.elf --resume far --stats stats.json");
    let (code, text) = run.until("another build").send(Signal::USR1).until("the run is in").send(Signal::TERM).end();
    assert!(code == Some(143) && text.contains("by SIGTERM") && text.matches("BRISC").count() == 2, "{text}");
    assert_eq!(sandbox.stats()["version"], 3);
}

#[test]
fn a_run_that_waits_for_gdb_outlasts_sigusr1_and_writes_its_files_after_sigterm() {
    let sandbox = Sandbox::new();
    sandbox.build("a", ENDLESS, "");
    let mut run = Running::start(&sandbox, "run a.elf --gdb 0 --stats stats.json");
    let (code, text) = run.until("waiting for GDB").send(Signal::USR1).send(Signal::TERM).end();
    assert!(code == Some(143) && text.contains("by SIGTERM"), "{text}");
    assert_eq!(sandbox.stats()["version"], 3);
}

#[test]
fn a_sweep_answers_sigusr1_with_its_count_of_points_and_sigterm_with_its_table() {
    let sandbox = Sandbox::new();
    sandbox.build("a", ENDLESS, "");
    let mut sweep = Running::start(&sandbox, "sweep a.elf --vary l1.banks=8,16 --jobs 1");
    sweep.until("done already").send(Signal::USR1).until("note: 0 of 2 points are done");
    let (code, text) = sweep.send(Signal::TERM).end();
    assert!(code == Some(143) && text.contains("wrote sweep.csv"), "{text}");
}

#[test]
fn sigterm_that_ends_a_shell_reaches_its_simulation_before_exec_ends() {
    let sandbox = Sandbox::new();
    sandbox.build("a", ENDLESS, "");
    sandbox.write("libttsim.so", "");
    sandbox.write("both.sh", format!("'{TTSIM}' run a.elf; echo second"));
    let mut exec = Running::start(&sandbox, "exec --library libttsim.so --stats stats.json -- sh both.sh");
    exec.until_ready().send(Signal::TERM).child.wait().unwrap();
    assert_eq!(sandbox.stats()["launches"][0]["finished"], false);
    let (_, text) = exec.end();
    assert!(text.contains("by SIGTERM") && text.contains("wrote stats.json"), "{text}");
}
