//! `--gdb`, driven by a real `gdb-multiarch`.

use crate::support::{Outcome, Sandbox, TTSIM};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, ChildStderr, Stdio};

pub const SUM: &str = r#"volatile int total;
int add(int step) {
    total += step;
    return total;
}
void _start(void) {
    put("begun\n");
    for (int i = 1; i <= 3; i++)
        add(i);
    leave(total - 6);
}"#;

/// A run that waits for GDB.
struct Served {
    child: Child,
    stderr: BufReader<ChildStderr>,
    address: String,
}

impl Served {
    fn new(sandbox: &Sandbox, arguments: &str) -> Self {
        let mut command = sandbox.command(TTSIM, &format!("run -q --gdb 0 --stats stats.json {arguments}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut line).unwrap();
        let port = line.trim().strip_prefix("ttsim: waiting for GDB: target remote 127.0.0.1:").expect(&line);
        Self { child, stderr, address: format!("127.0.0.1:{port}") }
    }

    fn end(mut self) -> Outcome {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        self.stderr.read_to_string(&mut stderr).unwrap();
        self.child.stdout.take().unwrap().read_to_string(&mut stdout).unwrap();
        Outcome { status: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Gives GDB the commands, which semicolons part, and checks that it says these things in this order.
#[track_caller]
pub fn debug(sandbox: &Sandbox, arguments: &str, elf: &str, commands: &str, expected: &[&str]) -> Outcome {
    let served = Served::new(sandbox, arguments);
    let mut gdb = sandbox.command("timeout", &format!("120 gdb-multiarch -nx -batch {elf}"));
    for command in format!("set width 0; target remote {}; {commands}", served.address).split(';') {
        gdb.args(["-ex", command.trim()]);
    }
    let transcript = std::fs::File::create(sandbox.path("transcript")).unwrap();
    gdb.stdout(transcript.try_clone().unwrap()).stderr(transcript).status().unwrap();
    assert_in_order(&String::from_utf8(sandbox.read("transcript")).unwrap(), expected);
    served.end()
}

/// Checks that a text has these words in this order, however it is spaced.
#[track_caller]
pub fn assert_in_order(transcript: &str, expected: &[&str]) {
    let spaced = transcript.split_whitespace().collect::<Vec<_>>().join(" ");
    expected.iter().fold(spaced.as_str(), |rest, words| {
        rest.split_once(words).unwrap_or_else(|| panic!("no `{words}` in its place in:\n{transcript}")).1
    });
}

#[test]
fn breakpoints_steps_and_watchpoints_follow_the_source_and_change_no_cycle() {
    let sandbox = Sandbox::new();
    sandbox.build("a", SUM, "-O0");
    let (_, alone) = sandbox.result("a.elf");
    let commands = "monitor cycle; info threads; break add; continue; backtrace; next; print total; finish; delete; \
                    watch total; continue; delete; rwatch total; continue; delete; x/w 0x200000; continue";
    let expected = [
        "_start () at a.c:6",
        "cycle 0",
        "(tile 0,0 (NoC 1,2), BRISC)",
        "Breakpoint 1, add (step=1) at a.c:3",
        "in _start () at a.c:9",
        "4 return total;",
        "$1 = 1",
        "Value returned is $2 = 1",
        "Old value = 1 New value = 3 add (step=2) at a.c:4",
        "Value = 3",
        "Cannot access memory at address 0x200000",
        "exited normally",
    ];
    debug(&sandbox, "a.elf", "a.elf", commands, &expected).assert_exits(0, "begun\n");
    assert_eq!(sandbox.stats(), alone);
}

#[test]
fn variables_and_registers_can_be_changed_and_functions_called() {
    let sandbox = Sandbox::new();
    sandbox.build("a", SUM, "-O0");
    let commands = "tbreak add; continue; set var step = 10; set var total = 20; print add(7); set $t6 = 99; stepi; \
                    print $t6; continue";
    debug(&sandbox, "a.elf", "a.elf", commands, &["$1 = 27", "$2 = 99", "exited with code 044"])
        .assert_exits(36, "begun\n");
}

#[test]
fn every_core_is_seen_at_a_breakpoint_that_all_reach_at_once() {
    let sandbox = Sandbox::new();
    sandbox.build("a", SUM, "-O0");
    let (_, alone) = sandbox.result("a.elf --tiles 0-3,0");
    let commands = "break add; continue; continue; continue; print total; ignore 1 100; continue; info breakpoints";
    let hits = [1, 2, 3].map(|thread| format!("Thread {thread} hit Breakpoint 1, add (step=1)"));
    let expected = [&hits[0], &hits[1], &hits[2], "$1 = 0", "exited normally", "already hit 9 times"];
    debug(&sandbox, "a.elf --tiles 0-3,0 --gdb-tiles 1-3,0", "a.elf", commands, &expected);
    assert_eq!(sandbox.stats(), alone);
}

#[test]
fn fused_tensix_instructions_are_stepped_one_by_one() {
    let sandbox = Sandbox::new();
    let source = ".globl _start; _start: .word 0x08000000; second: .word 0x08000000, 0x08000000, 0x08000000; \
                  li a0, 0; li a7, 93; ecall";
    sandbox.write("a.s", source);
    sandbox.gcc("-nostdlib -Wl,-Ttext=0x10000 a.s -o a.elf");
    let commands = "break *0x10004; continue; print/x $pc; stepi; print/x $pc; stepi; print/x $pc; continue";
    debug(&sandbox, "--trisc1 a.elf", "a.elf", commands, &["= 0x10004", "= 0x10008", "= 0x1000c", "exited normally"]);
}

#[test]
fn watchpoints_name_the_noc_and_the_packer_and_monitor_shows_the_coprocessor() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    let manifest = String::from_utf8(sandbox.read("add_one.toml")).unwrap();
    sandbox.write("job.toml", manifest.replace("low = -200, high = 200", "low = 5, high = 6"));
    let alone = sandbox.result("job.toml");
    // The first address is that of NOC_CMD_CTRL.
    let commands = "watch *(int *)0xFFB20040; continue; monitor noc; delete; \
                    watch *(short *)INPUT; continue; delete; watch *(short *)OUTPUT; continue; \
                    thread 3; monitor dst 0; monitor srca 0; monitor lregs; monitor cb; monitor dst 9999; \
                    delete; continue";
    debug(&sandbox, "job.toml", "", "monitor cb", &["has 2 circular buffers", "0: 0 of 2 pages full"]);
    let listing = String::from_utf8(sandbox.read("transcript")).unwrap();
    let start = |line: &str| Some(line.split_once("popped); ")?.1.split_once("..")?.0.to_owned());
    let starts: Vec<_> = listing.lines().filter_map(start).collect();
    let expected = [
        "in flight: 1 request to read 2048 bytes",
        "NoC 0 wrote",
        "for tile 0,0 (NoC 1,2), NCRISC",
        "in noc_read at firmware/runtime/noc.c:",
        "New value = 16544",
        "a packer wrote",
        "for tile 0,0 (NoC 1,2), TRISC2",
        "New value = 16576",
        "Dst of tile 0,0 (NoC 1,2), as bf16 0: 6 6 6",
        "SrcA of tile 0,0",
        "0: 5 5 5",
        "L10: 1 in every lane",
        "1: 0 of 2 pages full (0 pushed, 0 popped)",
        "invalid monitor command `dst 9999`",
        "exited normally",
    ];
    let commands = commands.replace("INPUT", &starts[0]).replace("OUTPUT", &starts[1]);
    debug(&sandbox, "job.toml", "", &commands, &expected).assert_exits(0, &alone.0);
    assert_eq!(sandbox.stats(), alone.1);
}

#[test]
fn a_fault_stops_in_the_debugger_and_then_ends_the_run() {
    let sandbox = Sandbox::new();
    sandbox.build("a", "void fail(int *place) { *place = 1; }\nvoid _start(void) { fail((int *)0xFFF00000); }", "-O0");
    let expected = ["where nothing is mapped", "SIGABRT", "fail (place=0xfff00000) at a.c:1", "exited with code 0175"];
    debug(&sandbox, "a.elf", "a.elf", "continue; continue", &expected).assert_fails(125, &["nothing is mapped"]);
}

#[test]
fn a_hang_stops_in_the_debugger_where_its_loop_can_be_stepped_and_ended() {
    let sandbox = Sandbox::new();
    sandbox.build("a", "volatile int go;\nvoid _start(void) {\nwhile (!go)\n__asm__(\"fence\");\nleave(0); }", "-O0");
    let commands = "continue; break a.c:4; continue; continue; next; delete; set var go = 1; continue";
    let expected = ["hang", "SIGSTOP", "Breakpoint 1,", "Breakpoint 1,", "3 while (!go)", "exited normally"];
    debug(&sandbox, "a.elf", "a.elf", commands, &expected).assert_exits(0, "");
    debug(&sandbox, "a.elf", "a.elf", "continue; continue", &["SIGSTOP", "code 0175"]).assert_fails(125, &["hang"]);
}

#[test]
fn ctrl_c_interrupts_a_run_and_kill_ends_it() {
    let sandbox = Sandbox::new();
    sandbox.build("a", "void _start(void) { for (volatile unsigned i = 0;; i++) {} }", "");
    let served = Served::new(&sandbox, "a.elf --max-cycles 0x100000000");
    let mut stream = BufReader::new(TcpStream::connect(&served.address).unwrap());
    let mut exchange = |request: &[u8], end: u8| {
        let mut reply = Vec::new();
        stream.get_mut().write_all(request).and_then(|()| stream.read_until(end, &mut reply)).unwrap();
        String::from_utf8(reply).unwrap()
    };
    assert!(exchange(b"$vCont;c#a8", b'#').contains("library:"));
    assert!(exchange(b"+$vCont;c#a8", b'+').ends_with('+'));
    assert!(exchange(b"\x03", b'#').starts_with("$T02thread:01;"));
    exchange(b"+$k#6b", b'+');
    assert_eq!(served.end().status, Some(137));
}

#[test]
fn the_run_goes_on_without_a_gdb_that_leaves_and_a_port_in_use_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.build("a", SUM, "-O0");
    debug(&sandbox, "a.elf", "a.elf", "break add; continue; detach", &["detached"]).assert_exits(0, "begun\n");

    let served = Served::new(&sandbox, "a.elf");
    TcpStream::connect(&served.address).unwrap().write_all(b"$qSupp").unwrap();
    let outcome = served.end();
    outcome.assert_exits(0, "begun\n");
    assert!(outcome.stderr.starts_with("ttsim: warning: the run continues without GDB"), "{}", outcome.stderr);

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    sandbox
        .ttsim(&format!("run a.elf --gdb {port}"))
        .assert_fails(2, &[&format!("cannot listen for GDB on port {port}"), "in use"]);
}
