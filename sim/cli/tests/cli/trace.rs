//! `--trace`.

use crate::support::{Outcome, Sandbox, TTSIM};

/// The lines of a trace, with single spaces.
fn lines(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn cycle(line: &str) -> u64 {
    line.split(' ').next().unwrap().parse().unwrap()
}

fn traced(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    sandbox.result(&format!("{arguments} --trace-file log"));
    lines(str::from_utf8(&sandbox.read("log")).unwrap())
}

#[test]
fn a_line_tells_the_instruction_its_access_and_its_result() {
    let sandbox = Sandbox::new();
    let source = ".globl _start; _start: li a0, 5; sw a0, 256(zero); lw a1, 256(zero); lui a2, 0xffe40; \
                  lui a3, 0x2000; sw a3, 0(a2); .word 0x08000000; li a0, 0; li a7, 93; ecall";
    sandbox.write("a.s", source);
    sandbox.gcc("-nostdlib -Wl,-Ttext=0x10000 a.s -o a.elf");
    let outcome = sandbox.ttsim("run -q --trace a.elf --tiles 3,2");
    outcome.assert_exits(0, "");
    let log = lines(&outcome.stderr);
    let texts: Vec<_> = log.iter().map(|line| line.split_once(" 3,2 BRISC ").unwrap().1).collect();
    let expected = [
        "10000: 00500513 addi a0, zero, 5 -> 0x5",
        "10004: 10a02023 sw a0, 256(zero) [0x100] <- 0x5",
        "10008: 10002583 lw a1, 256(zero) [0x100] -> 0x5",
        "1000c: ffe40637 lui a2, 0xffe40 -> 0xffe40000",
        "10010: 020006b7 lui a3, 0x2000 -> 0x2000000",
        "10014: 00d62023 sw a3, 0(a2) pushes NOP",
        "10018: 08000000 NOP",
    ];
    assert_eq!((&texts[..7], texts.len()), (&expected[..], 10));
    assert_eq!(cycle(&log[1]), cycle(&log[0]) + 1);
}

#[test]
fn a_trace_is_in_order_of_time_changes_no_cycle_and_is_the_same_in_the_plain_twin() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    let (untraced, log) = (sandbox.result("add_one.toml"), traced(&sandbox, "add_one.toml"));
    assert_eq!(sandbox.stats(), untraced.1);
    assert!(log.is_sorted_by_key(|line| cycle(line)));
    assert!(log.iter().any(|line| line.contains("the loop repeats until")));
    assert!(traced(&sandbox, "add_one.toml --plain") == log);

    let wanted = |line: &&String| {
        (1000..=3000).contains(&cycle(line)) && (line.contains(" TRISC1 ") || line.contains(" NCRISC "))
    };
    let part = traced(&sandbox, "add_one.toml --trace-cores trisc1,NCRISC --trace-cycles 1000-3000");
    assert!(part.len() > 50 && part.iter().eq(log.iter().filter(wanted)));
}

#[test]
fn only_the_chosen_tiles_are_traced_and_a_fault_ends_the_trace() {
    let sandbox = Sandbox::new();
    sandbox.build("a", "void _start(void) { for (volatile int i = 0; i < 9; i++) {} leave(0); }", "");
    let (all, some) =
        (traced(&sandbox, "a.elf --tiles all"), traced(&sandbox, "a.elf --tiles all --trace-tiles 1-2,4"));
    assert_eq!(all.len() as u64, sandbox.stats()["instructions"].as_u64().unwrap());
    assert_eq!(some.len() * 70, all.len());
    assert!(some.iter().all(|line| line.contains(" 1,4 ") || line.contains(" 2,4 ")));

    sandbox.build("b", "void _start(void) { __asm__(\"li a5, 77\"); check(0); }", "");
    let outcome = Outcome::of(sandbox.command(TTSIM, "run b.elf").env("TTSIM_TRACE", "1"));
    let log = lines(&outcome.stderr);
    assert!(log[0].ends_with("addi a5, zero, 77 -> 0x4d") && log[1].starts_with("ttsim: error: ebreak"), "{log:?}");
}

#[test]
fn a_bad_filter_or_file_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.build("a", crate::support::EXIT, "");
    for (option, words) in [
        ("--trace-cores trisc3", ["--trace-cores", "trisc2, ncrisc"]),
        ("--trace-cycles 9-3", ["TTSIM_TRACE_CYCLES", "such as 1000-2000"]),
        ("--trace-tiles 14,0", ["--trace-tiles", "no column 14"]),
        ("--trace-file no/log", ["cannot write no/log", "directory does not exist"]),
        ("--trace-file /dev/full", ["cannot write the trace", "No space"]),
        ("--gdb 70000", ["--gdb", "0 to 65535"]),
    ] {
        sandbox.ttsim(&format!("run a.elf {option}")).assert_fails(2, &words);
    }
}
