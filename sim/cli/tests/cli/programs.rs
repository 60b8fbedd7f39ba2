//! Programs that run: the ways to build and place them, their streams and their statuses.

use crate::support::{EXIT, Outcome, Sandbox, TTSIM};
use std::io::Read;
use std::process::Stdio;

const HELLO: &str = r#"int status = 7, zero;
void _start(void) { volatile char frame[20000]; frame[0] = status + zero; put("hello\n"); leave(frame[0]); }"#;

#[test]
fn a_program_at_the_default_link_address_runs_however_it_is_compiled() {
    let sandbox = Sandbox::new();
    for flags in ["-O0", "-O2 -gdwarf-4", "-Os -s", "-march=rv32if -mabi=ilp32f", "-Wl,-Ttext=0", "-Wl,-Ttext=0x1000"] {
        sandbox.build("hello", HELLO, flags);
        let outcome = sandbox.ttsim("run --arch Blackhole hello.elf");
        outcome.assert_exits(7, "hello\n");
        assert!(outcome.stderr.lines().all(|line| line.starts_with("ttsim: ")), "{}", outcome.stderr);
        assert!(["cycles", "FPU", "SFPU", "NoC", "DRAM"].iter().all(|word| outcome.stderr.contains(word)));
    }
}

#[test]
fn picolibc_runs_once_it_is_linked_as_the_messages_say() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "#include <stdio.h>\nint x = 41;\nint main(void) { printf(\"%d\\n\", ++x); return 3; }");
    let link = |flags: &str| sandbox.gcc(&format!("--specs=picolibc.specs --oslib=semihost {flags} a.c -o a.elf"));
    let advice =
        |outcome: &Outcome| outcome.stderr.split("link with ").nth(1).unwrap().lines().next().unwrap().to_owned();
    link("");
    let misplaced = sandbox.ttsim("run a.elf");
    misplaced.assert_fails(2, &["0x10000000", "outside memory"]);
    link(&advice(&misplaced));
    let endless = sandbox.ttsim("run a.elf");
    assert_eq!((endless.status, endless.stdout.as_str()), (Some(125), "42\n"));
    for start_up in [&advice(&endless), "--crt0=semihost"] {
        link(&format!("{} {start_up}", advice(&misplaced)));
        sandbox.ttsim("run a.elf").assert_exits(3, "42\n");
    }
}

#[test]
fn data_is_at_both_its_load_and_run_addresses_and_local_ram_is_each_cores_own() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "local.ld",
        "SECTIONS { . = 0x10000; .text : { *(.text* .rodata*) . = ALIGN(4); } stored = .;
                    .data 0xffb00000 : AT(stored) { *(.sdata .data) } }",
    );
    let source = r#"volatile int mine = 5; extern int stored;
        static void body(void) { check(stored == 5 && mine == 5); mine = 6; put("ok\n"); leave(0); }
        void _start_brisc(void) { body(); }
        void _start_trisc1(void) { for (volatile int wait = 100; wait--;) {} body(); }"#;
    sandbox.build("local", source, "-T local.ld");
    sandbox.ttsim("run local.elf").assert_exits(0, "ok\nok\n");
}

#[test]
fn code_may_lie_in_the_instruction_ram_of_wormholes_ncrisc() {
    let sandbox = Sandbox::new();
    let source = r#"char line[] = "ok\n"; void _start(void) { put(line); leave((long)_start >> 20 != -4); }"#;
    sandbox.build("a", source, "-Wl,-Ttext=0xffc00000,-Tdata=0xffb00000");
    sandbox.ttsim("run --arch wormhole --check --ncrisc a.elf").assert_exits(0, "ok\n");
    sandbox.build("data", source, "-Wl,-Ttext=0xffc00000");
    for arguments in ["--ncrisc a.elf", "--arch wormhole a.elf", "--arch wormhole --ncrisc data.elf"] {
        sandbox.ttsim(&format!("run {arguments}")).assert_fails(2, &["NCRISC of wormhole", "only code"]);
    }
}

#[test]
fn options_and_variables_take_numbers_and_names_however_they_are_typed() {
    let sandbox = Sandbox::new();
    sandbox.build("a", EXIT, "");
    let run = |values: [&str; 9], as_variables: bool| {
        let names =
            ["board", "harvest", "threads", "jitter", "top", "max-cycles", "trace-cycles", "trace-tiles", "set"];
        let mut command = sandbox.command(TTSIM, "run -q a.elf --tiles 0xa-0XB,0 --stats stats.json");
        for (name, value) in names.into_iter().zip(values) {
            match as_variables {
                true => command.env(format!("TTSIM_{}", name.to_uppercase().replace('-', "_")), value),
                false => command.arg(format!("--{name}={value}")),
            };
        }
        let outcome = Outcome::of(&mut command);
        outcome.assert_exits(0, "");
        (outcome.stderr, sandbox.stats())
    };
    let clean = run(["p150", "columns=7,10", "2", "17", "1", "1000", "1-16", "10,0", "noc.hop_cycles=10"], false);
    let typed = ["P150", "Columns=7,0xA", "0x2", "1_7", "0x1", "1_000", "0x1-0X10", "0xa,0", "NoC.Hop_Cycles=0xA"];
    assert_eq!([run(typed, false), run(typed, true)], [clean.clone(), clean]);
    assert!(sandbox.ttsim("completions Bash").stdout.contains("_ttsim"));
}

fn sorted_lines(outcome: &Outcome) -> Vec<&str> {
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    let mut lines: Vec<_> = outcome.stdout.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn one_elf_starts_each_core_that_it_has_an_entry_for() {
    let sandbox = Sandbox::new();
    let cores = ["brisc", "ncrisc", "trisc0", "trisc1", "trisc2"];
    let entries = cores.map(|core| format!("void _start_{core}(void) {{ put(\"{core}\\n\"); leave(0); }}\n"));
    sandbox.build("five", &entries.concat(), "-Wl,-e,_start_brisc");
    assert_eq!(sorted_lines(&sandbox.ttsim("run five.elf")), cores);
    assert_eq!(sorted_lines(&sandbox.ttsim("run --trisc2 five.elf --ncrisc five.elf")), ["ncrisc", "trisc2"]);
}

#[test]
fn an_elf_for_each_core_runs_on_each_tile_of_a_range() {
    let sandbox = Sandbox::new();
    let source = r#"void _start(void) {
        char line[5] = {NAME, 'a' + TT_LAUNCH->column, 'a' + TT_LAUNCH->row, '\n'}; put(line); leave(0); }"#;
    sandbox.build("b", source, "-DNAME='B'");
    sandbox.build("n", source, "-DNAME='N' -Wl,-Ttext=0x10400");
    let outcome = sandbox.ttsim("run --brisc b.elf --ncrisc n.elf --tiles 12-,9");
    assert_eq!(sorted_lines(&outcome), ["Bmj", "Bnj", "Nmj", "Nnj"]);
    assert_eq!(sorted_lines(&sandbox.ttsim("run b.elf --tiles all")).len(), 140);
}

#[test]
fn a_failing_exit_code_never_becomes_success() {
    let sandbox = Sandbox::new();
    for (code, status) in [(255, 255), (-1, 255), (256, 1)] {
        sandbox.build("a", &format!("void _start(void) {{ leave({code}); }}"), "");
        sandbox.ttsim("run a.elf").assert_exits(status, "");
    }
}

#[test]
fn stats_are_the_same_for_every_thread_count_and_for_the_plain_twin() {
    let sandbox = Sandbox::new();
    sandbox.build("a", "void _start(void) { for (volatile int n = 300; n--;) {} leave(0); }", "");
    sandbox.ttsim("run a.elf --tiles 0-1,0-1 --threads 1 --stats first.json").assert_exits(0, "");
    let stats: serde_json::Value = serde_json::from_slice(&sandbox.read("first.json")).unwrap();
    assert!(stats["arch"] == "blackhole" && !stats["version"].is_null(), "{stats}");
    assert!(stats["cycles"].as_u64() > Some(1200) && stats["instructions"].as_u64() > Some(4 * 1200), "{stats}");
    for (name, value) in [("TTSIM_THREADS", "2"), ("TTSIM_PLAIN", "1"), ("TTSIM_PLAIN", "0"), ("TTSIM_THREADS", "")] {
        let mut command = sandbox.command(TTSIM, "run --quiet a.elf --tiles 0-1,0-1");
        let outcome = Outcome::of(command.env(name, value).env("TTSIM_STATS", "again.json"));
        assert_eq!((outcome.status, outcome.stderr.as_str()), (Some(0), ""));
        assert_eq!(sandbox.read("again.json"), sandbox.read("first.json"), "{name}={value}");
    }
}

#[test]
fn a_closed_pipe_ends_an_endless_printer_quietly() {
    let sandbox = Sandbox::new();
    sandbox.build("yes", r#"void _start(void) { for (;;) put("yes\n"); }"#, "");
    let mut child =
        sandbox.command(TTSIM, "run yes.elf").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(141), Vec::new()));
}

#[test]
fn a_full_stdout_is_an_error_and_a_full_stderr_is_not() {
    let sandbox = Sandbox::new();
    sandbox.build("hello", HELLO, "");
    let full = || std::fs::File::options().write(true).open("/dev/full").unwrap();
    Outcome::of(sandbox.command(TTSIM, "run hello.elf").stdout(full())).assert_fails(2, &["stdout", "No space"]);
    Outcome::of(sandbox.command(TTSIM, "run hello.elf").stderr(full())).assert_exits(7, "hello\n");
}

#[test]
fn bad_usage_gets_status_2_and_names_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.build("a", EXIT, "");
    sandbox.build("b", "void _start(void) { leave(1); }", "");
    sandbox.write("job.toml", "version = 2\n[[kernel]]\nelf = 'a.elf'");
    let cases: [(&str, &[&str]); 10] = [
        ("run", &["required"]),
        ("walk a.elf", &["walk"]),
        ("run a.elf --arch grayskull", &["grayskull", "blackhole"]),
        ("run a.elf --threads 0", &["--threads"]),
        ("run a.elf --tiles 3-1,0", &["not a range"]),
        ("run a.elf --tiles 14,0", &["no column 14", "0 to 13"]),
        ("run a.elf --brisc b.elf", &["BRISC", "a.elf", "b.elf"]),
        ("run a.elf --ncrisc b.elf", &["both occupy", "-Ttext"]),
        ("run job.toml --tiles all", &["--tiles"]),
        ("run a.elf --stats nowhere/stats.json", &["nowhere/stats.json", "directory does not exist"]),
    ];
    for (arguments, words) in cases {
        sandbox.ttsim(arguments).assert_fails(2, words);
    }
}
