//! `ttsim exec`, with a shell as the host program.

use crate::support::{Outcome, Sandbox, TTSIM};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

/// A sandbox with the command in `bin`, and something that stands for the library at `library`.
fn installed(library: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(library, "the library\n");
    std::fs::create_dir_all(sandbox.path("bin")).unwrap();
    std::fs::hard_link(TTSIM, sandbox.path("bin/ttsim")).unwrap();
    sandbox
}

fn shell(sandbox: &Sandbox, options: &str, script: &str) -> Command {
    let mut command = sandbox.command(sandbox.path("bin/ttsim"), &format!("exec {options} -- sh -c"));
    command.arg(script);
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
        .assert_exits(0, &format!("blackhole 3 1 unset 16 {}\n", stats.display()));
}

#[test]
fn the_hosts_status_and_signal_are_the_commands() {
    let sandbox = installed("bin/libttsim.so");
    Outcome::of(&mut shell(&sandbox, "", "exit 42")).assert_exits(42, "");
    assert_eq!(shell(&sandbox, "", "kill -TERM $$").status().unwrap().signal(), Some(15));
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
