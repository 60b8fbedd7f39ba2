//! Runs that end badly, and their reports.

use crate::support::Sandbox;

const ASSERTION: &str = "static inline __attribute__((always_inline)) void inner(void) {
    check(TT_LAUNCH->column != 7);
}
void _start(void) {
    inner();
    leave(0);
}";

#[test]
fn a_failed_assertion_names_tile_core_cycle_pc_and_inline_frames() {
    let sandbox = Sandbox::new();
    for dwarf in ["-gdwarf-4", "-gdwarf-5", "-gz"] {
        sandbox.build("a", ASSERTION, dwarf);
        let listing = String::from_utf8(sandbox.tool("riscv64-unknown-elf-objdump", "-d a.elf")).unwrap();
        let address = listing.lines().find(|line| line.contains("ebreak")).unwrap().split(':').next().unwrap().trim();
        let place = format!("tile 7,1 (NoC 10,3), TRISC1, PC 0x{address}, cycle ");
        let words = ["ebreak", &place, "in inner at ", "a.c:2\n", "inlined into _start at ", "a.c:5\n"];
        sandbox.ttsim("run --trisc1 a.elf --tiles 6-8,1").assert_fails(125, &words);
    }
}

#[test]
fn a_program_from_clang_and_lld_runs_and_is_reported_at_its_line() {
    let sandbox = Sandbox::new();
    sandbox.build("a", ASSERTION, "");
    let target = "--target=riscv32 -march=rv32im -mno-relax -fuse-ld=lld -ffreestanding -nostdlib";
    for flags in ["-O0 -gdwarf-4", "-O2 -gdwarf-5", "-Oz -g -gz"] {
        sandbox.tool("clang", &format!("{target} {flags} -include guest.h -include launch.h a.c -o a.elf"));
        sandbox.ttsim("run a.elf").assert_exits(0, "");
        sandbox.ttsim("run a.elf --tiles 7,0").assert_fails(125, &["in inner at ", "a.c:2\n", "a.c:5\n"]);
    }
}

#[test]
fn without_debugging_information_a_report_says_how_to_get_it() {
    let sandbox = Sandbox::new();
    sandbox.build("a", ASSERTION, "-g0");
    sandbox.ttsim("run a.elf --tiles 7,0").assert_fails(125, &["in _start", "with -g"]);
    sandbox.build("a", ASSERTION, "-s");
    sandbox.ttsim("run a.elf --tiles 7,0").assert_fails(125, &["PC 0x", "with -g"]);
}

#[test]
fn a_breach_of_the_hardwares_rules_is_reported_at_its_line() {
    let sandbox = Sandbox::new();
    let cases = [
        ("*(volatile int *)0x40000000 = 1;", "0x40000000"),
        ("leave(*(volatile int *)0x180000);", "180000"),
        ("__asm__(\".insn 0x1005252f\");", "illegal instruction 0x1005252f"),
    ];
    for (statement, cause) in cases {
        sandbox.build("a", &format!("void _start(void) {{\n{statement}\nleave(0); }}"), "");
        sandbox.ttsim("run a.elf").assert_fails(125, &[cause, "tile 0,0 (NoC 1,2), BRISC", "a.c:2"]);
    }
}

#[test]
fn returning_from_the_entry_point_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.build("a", "void _start(void) {}", "");
    sandbox.ttsim("run a.elf").assert_fails(125, &["_start returned"]);
}

#[test]
fn output_before_a_fault_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.build("a", r#"void _start(void) { put("so far"); check(0); }"#, "");
    let outcome = sandbox.ttsim("run a.elf");
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(125), "so far"));
}

#[test]
fn an_unfinished_line_is_printed_at_the_cycle_limit() {
    let sandbox = Sandbox::new();
    sandbox.build("a", r#"void _start(void) { put("so far"); for (volatile int n = 0;; n++) {} }"#, "");
    let outcome = sandbox.ttsim("run a.elf --max-cycles 1000");
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(124), "so far"));
}

#[test]
fn a_hang_shows_where_cores_wait_with_like_tiles_folded() {
    let sandbox = Sandbox::new();
    let source = "void _start(void) {\nwhile (!TT_LAUNCH->semaphores[0].value) __asm__(\"fence\");\nleave(0); }";
    sandbox.build("a", source, "");
    sandbox.ttsim("run a.elf --tiles 0-3,0").assert_fails(125, &["hang", "BRISC", "3 more in the same state", "a.c:2"]);
}

#[test]
fn the_cycle_limit_gives_status_124_and_still_writes_stats() {
    let sandbox = Sandbox::new();
    sandbox.build("a", "void _start(void) { for (volatile int n = 0;; n++) {} }", "");
    sandbox.ttsim("run a.elf --max-cycles 50_000 --stats s.json").assert_fails(124, &["50000 cycles"]);
    let stats: serde_json::Value = serde_json::from_slice(&sandbox.read("s.json")).unwrap();
    assert_eq!(stats["cycles"], 50_000);
}
