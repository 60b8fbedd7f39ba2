//! `ttsim exec`, with a shell as the host program.

use crate::support::{Outcome, Sandbox, TTSIM};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

/// A sandbox with the command in `bin`, and something that stands for the library at `library`.
fn installed(library: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(library, "the library\n");
    std::fs::create_dir_all(sandbox.path("bin")).unwrap();
    std::fs::hard_link(TTSIM, sandbox.path("bin/ttsim")).unwrap();
    sandbox
}

fn shell(sandbox: &Sandbox, options: &str, script: &str) -> Command {
    // A shell cannot trap a signal that it inherits as ignored, as it would if the tests ran under nohup.
    let mut command = sandbox.command("env", "--default-signal");
    command.arg(sandbox.path("bin/ttsim")).args(format!("exec {options} -- sh -c").split_whitespace()).arg(script);
    command
}

#[test]
fn the_host_finds_the_library_with_the_chips_descriptor_beside_it() {
    for library in ["bin/libttsim.so", "lib/libttsim.so"] {
        let script = r#"cat "$TT_METAL_SIMULATOR" "${TT_METAL_SIMULATOR%/*}/soc_descriptor.yaml""#;
        let text = Outcome::of(&mut shell(&installed(library), "", script)).stdout;
        let facts =
            ["the library\n", "arch_name: BLACKHOLE", "x_size: 17", "[0-0, 0-1, 0-11]", "[1-2, 2-2, ", "16-11]"];
        assert!(facts.iter().all(|fact| text.contains(fact)), "{text}");
    }
}

#[test]
fn options_reach_the_library_as_variables() {
    let sandbox = installed("bin/libttsim.so");
    let options = "--arch BLACKHOLE --threads 3 --plain --max-cycles 0x10 --stats s.json";
    let script =
        r#"echo $TTSIM_ARCH $TTSIM_THREADS $TTSIM_PLAIN ${TTSIM_INSTANT-unset} $TTSIM_MAX_CYCLES "$TTSIM_STATS""#;
    let stats = sandbox.path("").canonicalize().unwrap().join("s.json");
    Outcome::of(shell(&sandbox, options, script).env("TTSIM_INSTANT", "off"))
        .assert_exits(0, &format!("blackhole 3 1 unset 0x10 {}\n", stats.display()));
}

#[test]
fn the_hosts_status_and_signal_are_the_commands() {
    let sandbox = installed("bin/libttsim.so");
    Outcome::of(&mut shell(&sandbox, "", "exit 42")).assert_exits(42, "");
    assert_eq!(shell(&sandbox, "", "kill -TERM $$").status().unwrap().signal(), Some(15));
}

#[test]
fn a_signal_reaches_the_host_once_whether_it_is_sent_to_the_command_or_to_its_group() {
    let sandbox = installed("bin/libttsim.so");
    let script = "for s in INT TERM USR1 HUP; do trap \"echo $s\" $s; done; trap 'exit 7' ALRM; echo ready
                  while :; do read line; done";
    let mut command = shell(&sandbox, "", script);
    let mut child = command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (pid, mut lines) = (Pid::from_child(&child), BufReader::new(child.stdout.take().unwrap()).lines());
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    // A signal that came twice would show in the place of the next.
    for (of_group, direct, names) in
        [(Signal::INT, Signal::TERM, ["INT", "TERM"]), (Signal::HUP, Signal::USR1, ["HUP", "USR1"])]
    {
        kill_process_group(pid, of_group).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), names[0]);
        kill_process(pid, direct).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), names[1]);
    }
    kill_process(pid, Signal::ALARM).unwrap();
    assert!(lines.next().is_none());
    assert_eq!(child.wait().unwrap().code(), Some(7));
}

#[test]
fn the_host_has_the_commands_stdin_and_dies_with_it() {
    let sandbox = installed("bin/libttsim.so");
    let script = "trap '' TERM HUP; trap 'echo signal; read line; echo survived; exit' USR1; read line; echo $line
                  while :; do sleep 0.01; done";
    let mut command = shell(&sandbox, "", script);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let mut text = String::new();
    stdin.write_all(b"hello\n").unwrap();
    stdout.read_line(&mut text).unwrap();
    // Signals are passed on only once the watchdog knows the host.
    kill_process(Pid::from_child(&child), Signal::USR1).unwrap();
    stdout.read_line(&mut text).unwrap();
    child.kill().unwrap();
    // This ends only when the host has gone too.
    stdout.read_to_string(&mut text).unwrap();
    assert_eq!((text.as_str(), child.wait().unwrap().signal()), ("hello\nsignal\n", Some(9)));
}

#[test]
fn a_signal_that_the_caller_ignores_is_ignored_by_the_host() {
    let sandbox = installed("bin/libttsim.so");
    sandbox.write("host.sh", "kill -HUP $$; echo alive");
    sandbox.after("trap '' HUP", "exec --library bin/libttsim.so -- sh host.sh").assert_exits(0, "alive\n");
}

#[test]
fn an_output_that_the_command_names_is_refused() {
    let sandbox = installed("libttsim.so");
    sandbox.write("model.py", "echo ran");
    for command in ["sh model.py", "sh -e ./model.py", "true --script=model.py"] {
        for option in ["--stats", "--record", "--check-log"] {
            let outcome = sandbox.ttsim(&format!("exec --library libttsim.so {option} model.py -- {command}"));
            outcome.assert_fails(2, &["cannot write model.py", option, "which the command names"]);
        }
    }
    let from_stdin = sandbox.after("exec < model.py", "exec --library libttsim.so --stats model.py -- sh");
    from_stdin.assert_fails(2, &["cannot write model.py", "/dev/stdin"]);
    assert_eq!(sandbox.read("model.py"), b"echo ran");
}

#[test]
fn a_run_leaves_no_temporary_folder() {
    let sandbox = installed("bin/libttsim.so");
    let outcome = Outcome::of(
        shell(&sandbox, "", r#"test -d "$TTSIM_RUN" && printf %s "$TTSIM_RUN""#).env("TMPDIR", sandbox.path("")),
    );
    assert!(outcome.status == Some(0) && !std::path::Path::new(&outcome.stdout).exists(), "{outcome:?}");
}

#[test]
fn an_unusable_cache_is_no_obstacle() {
    let sandbox = installed("bin/libttsim.so");
    sandbox.write("cache", "a file, not a folder");
    let mut command = shell(&sandbox, "", r#"cat "$TT_METAL_SIMULATOR""#);
    Outcome::of(command.env("TMPDIR", sandbox.path(""))).assert_exits(0, "the library\n");
}

#[test]
fn a_missing_library_or_program_is_explained() {
    let sandbox = installed("elsewhere.so");
    Outcome::of(&mut shell(&sandbox, "", "true"))
        .assert_fails(2, &["libttsim.so", "cargo build --release && cp", "/bin'", "pip install", "--library"]);
    sandbox.ttsim("exec --library absent.so -- true").assert_fails(2, &["absent.so"]);
    sandbox.ttsim("exec --library elsewhere.so -- ./absent").assert_fails(127, &["./absent"]);
    sandbox.ttsim("exec --library elsewhere.so -- ./elsewhere.so").assert_fails(126, &["elsewhere.so"]);
}
