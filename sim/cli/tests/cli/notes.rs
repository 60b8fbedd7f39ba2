//! Notes and warnings, by source line.

use crate::support::Sandbox;

#[test]
fn a_note_is_given_once_for_each_line_however_many_tiles_rounds_and_copies_meet_it() {
    let sandbox = Sandbox::new();
    let load = r#"__asm__ volatile("lw a0, 0(%0); lw a0, 4(%0)" :: "r"(0x100001) : "a0");"#;
    sandbox.build(
        "a",
        &format!("void _start(void) {{ for (int n = 0; n < 9000; n++) {{\n{load}\n{load}\n}} leave(0); }}"),
        "",
    );
    let outcome = sandbox.ttsim("run -q a.elf --tiles 0-2,0");
    outcome.assert_exits(0, "");
    let count = |text| outcome.stderr.matches(text).count();
    assert_eq!([count("ttsim: note: "), count("a.c:2"), count("a.c:3")], [2, 1, 1], "{}", outcome.stderr);
    let suppressed = sandbox.ttsim("run -q a.elf --suppress a.c:2").stderr;
    assert!(!suppressed.contains("a.c:2") && suppressed.contains("a.c:3"), "{suppressed}");
}

#[test]
fn an_access_that_hangs_cards_is_a_warning_and_under_check_an_error() {
    let sandbox = Sandbox::new();
    // This is NCRISC's local RAM, and NCRISC is in reset.
    sandbox.build("a", "void _start(void) {\n*(volatile int *)0xffb16000;\nleave(0); }", "");
    let cases = [
        ("", 0, "ttsim: warning: [local-ram-in-reset]"),
        ("--check", 125, "ttsim: error: [local-ram-in-reset]"),
        ("--check-warn", 0, "ttsim: warning: [local-ram-in-reset]"),
        ("--check --suppress local-ram-in-reset", 0, ""),
    ];
    for (options, status, start) in cases {
        sandbox.write("log", "");
        let outcome = sandbox.ttsim(&format!("run -q a.elf --check-log log {options}"));
        assert_eq!(outcome.status, Some(status), "{options}: {}", outcome.stderr);
        assert!(outcome.stderr.starts_with(start), "{options}: {}", outcome.stderr);
        assert_eq!(outcome.stderr.contains("a.c:2"), !start.is_empty(), "{options}: {}", outcome.stderr);
        assert_eq!(sandbox.read("log"), outcome.stderr.as_bytes(), "{options}");
    }
}
