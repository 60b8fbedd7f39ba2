//! `ttsim debug`, and going backwards, driven by a real `gdb-multiarch`.

use crate::gdb::{SUM, assert_in_order};
use crate::support::{Outcome, Sandbox, TTSIM};
use rustix::process::{Pid, Signal, kill_process_group};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

fn command(sandbox: &Sandbox, arguments: &str, commands: &str) -> Command {
    let mut debug = sandbox.command(TTSIM, "debug --batch");
    format!("set width 0; {commands}").split(';').for_each(|command| _ = debug.args(["--ex", command.trim()]));
    debug.args(arguments.split_whitespace());
    debug
}

/// Gives GDB the commands, which semicolons part, and checks that it and the run say these things in this order.
#[track_caller]
fn debug(sandbox: &Sandbox, arguments: &str, commands: &str, expected: &[&str]) -> (Option<i32>, String) {
    let transcript = std::fs::File::create(sandbox.path("transcript")).unwrap();
    let mut debug = command(sandbox, &format!("-q --stats stats.json {arguments}"), commands);
    let status = debug.stdout(transcript.try_clone().unwrap()).stderr(transcript).status().unwrap();
    let transcript = String::from_utf8(sandbox.read("transcript")).unwrap();
    assert_in_order(&transcript, expected);
    (status.code(), transcript)
}

#[test]
fn steps_breakpoints_and_watchpoints_go_backwards_and_nothing_happens_twice() {
    for arch in ["blackhole", "wormhole"] {
        let sandbox = Sandbox::new();
        sandbox.build("a", SUM, "-O0");
        let arguments = format!("a.elf --arch {arch}");
        let (_, alone) = sandbox.result(&arguments);
        let commands = "break a.c:10; continue; delete; break add; reverse-continue; print total; reverse-continue; delete; \
                        reverse-finish; reverse-next; reverse-next; print total; next; reverse-step; reverse-step; \
                        watch total; reverse-continue; delete; set var total = 9; \
                        set $before = $pc; reverse-stepi; print $before - $pc; reverse-continue; monitor cycle; \
                        break a.c:10; continue; print total; continue";
        let expected = [
            "Breakpoint 2, add (step=3) at a.c:3",
            "$1 = 3",
            "Breakpoint 2, add (step=2) at a.c:3",
            "in _start () at a.c:9",
            "8 for (int i",
            "$2 = 1",
            "9 add(i);",
            "8 for (int i",
            "add (step=1) at a.c:5",
            "Old value = 1 New value = 0",
            "read-only after going backwards",
            "$3 = 4",
            "No more reverse-execution history",
            "cycle 0",
            "$4 = 6",
            "exited normally",
        ];
        let (status, transcript) = debug(&sandbox, &arguments, commands, &expected);
        assert_eq!((status, transcript.matches("begun\n").count()), (Some(0), 1), "{transcript}");
        assert_eq!(sandbox.stats(), alone);
    }
}

#[test]
fn a_watchpoint_goes_back_from_a_fault_to_a_store_long_before() {
    let sandbox = Sandbox::new();
    let source = "int fine, *volatile place = &fine;\nvoid _start(void) {\nfor (volatile int i = 0; i < 60000; i++)\n\
                  if (i == 777) place = (int *)0xFFF00000;\n*place = 1; }";
    sandbox.build("a", source, "-O0");
    let commands = "continue; watch place; reverse-continue; print i; delete; continue; continue";
    let expected = ["SIGABRT", "Old value = (int * volatile) 0xfff00000", "<fine>", "$1 = 777", "SIGABRT"];
    let (status, transcript) = debug(&sandbox, "a.elf", commands, &expected);
    assert_eq!((status, transcript.matches("ttsim: error").count()), (Some(125), 1), "{transcript}");
}

#[test]
fn every_tile_is_met_at_a_breakpoint_in_both_directions_and_no_cycle_changes() {
    let sandbox = Sandbox::new();
    sandbox.build("a", SUM, "-O0");
    for (arguments, hits) in [("a.elf --tiles 0-3,0", 12), ("a.elf --tiles 0-1,0 --board p300 --chips all", 12)] {
        let (_, alone) = sandbox.result(arguments);
        let commands = "break add; ignore 1 100; tbreak a.c:10; continue; info breakpoints; reverse-continue; \
                        info breakpoints; delete; continue";
        let counts = [hits, 2 * hits].map(|hits| format!("already hit {hits} times"));
        debug(&sandbox, arguments, commands, &[&counts[0], "No more reverse", &counts[1], "exited normally"]);
        assert_eq!(sandbox.stats(), alone);
    }
}

#[test]
fn a_write_by_the_noc_is_undone_and_a_finding_is_reported_once() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    let manifest = String::from_utf8(sandbox.read("add_one.toml")).unwrap();
    sandbox.write("job.toml", manifest.replace("low = -200, high = 200", "low = 5, high = 6"));
    let (_, alone) = sandbox.result("job.toml --check");
    let (_, listing) = debug(&sandbox, "job.toml", "monitor cb", &[]);
    let input = listing.split_once("popped); ").unwrap().1.split_once("..").unwrap().0;
    let commands = format!(
        "watch *(short *){input}; continue; delete; tbreak cb_pop; continue; watch *(short *){input}; reverse-continue; \
         delete; break cb_push; ignore 4 1000; continue"
    );
    let expected = ["New value = 16544", "cb_pop", "NoC 0 wrote", "Old value = 16544 New value = 0", "exited normally"];
    assert_eq!(debug(&sandbox, "job.toml --check", &commands, &expected).0, Some(0));
    assert_eq!(sandbox.stats(), alone);
}

#[test]
fn a_breakpoint_stops_only_where_its_program_runs_though_another_has_the_same_addresses() {
    let sandbox = Sandbox::new();
    for name in ["a", "b"] {
        sandbox.build(name, SUM, "-O0");
    }
    let kernels = "[{ elf = 'a.elf', tiles = '0,0' }, { elf = 'b.elf', tiles = '1,0' }]";
    sandbox.write("job.toml", format!("version = 2\nkernel = {kernels}"));
    for speed in ["", "--instant"] {
        let commands = "break b.c:3; continue; backtrace; finish; ignore 1 9; continue; info breakpoints";
        let expected = ["Thread 2 hit Breakpoint 1, add (step=1) at b.c:3", "_start () at b.c:9", "= 1", "hit 3 times"];
        assert_eq!(debug(&sandbox, &format!("job.toml {speed}"), commands, &expected).0, Some(0));
    }
}

#[test]
fn the_history_begins_at_a_change_and_the_instant_speed_has_none() {
    let sandbox = Sandbox::new();
    sandbox.build("a", SUM, "-O0");
    let commands =
        "tbreak add; continue; set var total = 20; tbreak a.c:10; continue; reverse-continue; print total; continue";
    let expected = ["begins after GDB's last change", "add (step=1)", "$1 = 20"];
    assert_eq!(debug(&sandbox, "a.elf", commands, &expected).0, Some(20));
    let expected = ["only a run in timed mode", "add (step=1)", "exited normally"];
    debug(&sandbox, "a.elf --instant", "tbreak add; continue; reverse-continue; continue", &expected);
}

#[test]
fn ctrl_c_stops_only_in_gdb_and_quitting_ends_the_run_with_its_files() {
    let sandbox = Sandbox::new();
    sandbox.build("a", "void _start(void) {\nput(\"ready\\n\");\nfor (volatile unsigned n = 1; n; n++) {} }", "");
    let mut debug = command(&sandbox, "a.elf --stats stats.json --max-cycles 0x100000000", "continue; print 6 * 7");
    let mut child = debug.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdout, mut text) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    while !text.contains("ready\n") {
        assert_ne!(stdout.read_line(&mut text).unwrap(), 0, "{text}");
    }
    kill_process_group(Pid::from_child(&child), Signal::INT).unwrap();
    // The pipe ends only when every process has.
    stdout.read_to_string(&mut text).unwrap();
    assert_in_order(&text, &["SIGINT", "$1 = 42"]);
    assert_eq!((child.wait().unwrap().code(), &sandbox.stats()["version"]), (Some(0), &3.into()));
}

#[test]
fn a_missing_gdb_or_a_bad_file_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.build("a", SUM, "");
    let without = Outcome::of(sandbox.command(TTSIM, "debug a.elf").env("PATH", sandbox.path("")));
    without.assert_fails(2, &["no GDB for RISC-V", "gdb-multiarch"]);
    sandbox.ttsim("debug a.elf --debugger false").assert_fails(2, &["false is not a GDB that supports RISC-V"]);
    sandbox.ttsim("debug --debugger=./none a.elf").assert_fails(2, &["cannot run ./none"]);
    sandbox.ttsim("debug missing.elf").assert_fails(2, &["missing.elf"]);
}
