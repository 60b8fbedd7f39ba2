//! `ttsim sweep` on local processes, and Ctrl-C.

use crate::support::{EXIT, Outcome, Sandbox, TTSIM};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

fn rows(sandbox: &Sandbox) -> Vec<Vec<String>> {
    let table = String::from_utf8(sandbox.read("sweep.csv")).unwrap();
    table.lines().map(|row| row.split(',').map(String::from).collect()).collect()
}

#[test]
fn each_point_has_the_cycles_of_its_own_run_and_a_failed_one_loses_no_other() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    sandbox.write("grid.toml", "\u{feff}[noc]\r\nejection_flits = [1, 0x80]\r\n");
    let outcome = sandbox.ttsim("sweep add_one.toml --grid grid.toml --vary dram.read_latency=100,1_000 -- --jitter 3");
    assert_eq!(outcome.status, Some(1), "{}", outcome.stderr);
    let rows = rows(&sandbox);
    assert_eq!(rows[0][..4], ["noc.ejection_flits", "dram.read_latency", "status", "cycles"]);
    for (row, latency) in [(1, "100"), (2, "1000")] {
        assert_eq!(rows[row][..3], ["1", latency, "failed"]);
        assert!(rows[row].concat().contains("noc.train_flits"));
        let settings = format!("noc.ejection_flits=128,dram.read_latency={latency}");
        let cycles = sandbox.result(&format!("add_one.toml --jitter 3 --set {settings}")).1["cycles"].to_string();
        assert_eq!(rows[row + 2][..4], ["128", latency, "ok", &cycles]);
    }
}

#[test]
fn a_sweep_resumes_unless_its_program_has_changed() {
    let sandbox = Sandbox::new();
    sandbox.build("exit", EXIT, "");
    let sweep = |values: &str| sandbox.ttsim(&format!("sweep exit.elf --vary l1.banks={values}")).stderr;
    assert!(sweep("8,16").contains("2 points, of which 0 are done"));
    let second = sweep("4,8,16");
    assert!(second.contains("3 points, of which 2 are done") && second.contains("l1.banks=4:"), "{second}");
    assert!(!second.contains("l1.banks=8:") && rows(&sandbox)[1..].iter().all(|row| row[1] == "ok"));
    sandbox.build("exit", "void _start(void) { leave(3); }", "");
    assert!(sweep("8,16").contains("2 points, of which 0 are done"));
    assert!(rows(&sandbox)[1].concat().contains("exit status: 3"));
}

#[test]
fn a_variable_counts_as_its_option_does_or_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    let sweep = |name: &str, value: &str, options: &str| {
        let arguments = format!("sweep add_one.toml --vary l1.banks=16 {options}");
        Outcome::of(sandbox.command(TTSIM, &arguments).env(name, value))
    };
    let mut seen = std::collections::HashSet::new();
    for (name, value, options, same_as) in [
        ("TTSIM_JITTER", "", "", ""),
        ("TTSIM_JITTER", "3", "", "--jitter 3"),
        ("TTSIM_JITTER", "3", "-- --jitter 4", "--jitter 4"),
        ("TTSIM_SET", "dram.read_latency=900", "", "--set dram.read_latency=900"),
    ] {
        assert!(sweep(name, value, options).stderr.contains("of which 0 are done"), "{same_as}");
        let cycles = sandbox.result(&format!("add_one.toml --set l1.banks=16 {same_as}")).1["cycles"].to_string();
        assert_eq!(rows(&sandbox)[1][2], cycles, "{same_as}");
        assert!(seen.insert(cycles), "{same_as}");
    }
    assert!(sweep("TTSIM_THREADS", "2", "").stderr.contains("of which 1 are done"));
    sweep("TTSIM_JITTER", "much", "").assert_fails(2, &["much", "--jitter"]);
    for name in [
        "TTSIM_STATS",
        "TTSIM_OPS_CSV",
        "TTSIM_VISUALIZER",
        "TTSIM_PROFILE",
        "TTSIM_NOC_TRACE",
        "TTSIM_TRACE_FILE",
        "TTSIM_GDB",
    ] {
        sweep(name, "0", "").assert_fails(2, &[&format!("{name} applies to a single run")]);
    }
    sweep("TTSIM_STATS", "", "-- --perfetto out").assert_fails(2, &["--perfetto applies to a single run"]);
}

#[test]
fn an_interrupted_sweep_stops_its_points() {
    let sandbox = Sandbox::new();
    sandbox.build("endless", "void _start(void) { put(\"up\\n\"); for (volatile int i = 0;; i++) {} }", "");
    let arguments = "sweep endless.elf --vary l1.banks=8,16 --jobs 1 --max-cycles 20_000_000_000";
    let mut sweep = sandbox.command(TTSIM, arguments).stderr(Stdio::null()).spawn().unwrap();
    let files = || sandbox.path("sweep.points").read_dir().into_iter().flatten().flatten();
    while !files().any(|file| std::fs::read(file.path()).is_ok_and(|log| log.starts_with(b"up"))) {
        assert_eq!(sweep.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    assert!(sandbox.command("sh", "-c").arg(format!("kill -INT {}", sweep.id())).status().unwrap().success());
    assert_eq!(sweep.wait().unwrap().code(), Some(130));
    assert!(rows(&sandbox)[1..].iter().map(|row| &row[1]).eq(["not run"; 2].iter()));
}

#[test]
fn a_mistake_in_a_sweep_is_reported_before_any_point_runs() {
    let sandbox = Sandbox::new();
    sandbox.build("exit", EXIT, "");
    let hundred = (1..=100).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    let huge = ["noc.hop_cycles", "dram.read_latency", "dram.write_latency"].map(|it| format!("--vary {it}={hundred}"));
    let cases = [
        ("exit.elf --vary l1.bank=8", "`l1.banks`"),
        ("exit.elf --vary l1.banks=8,9", "cannot be 9"),
        ("exit.elf --vary l1.banks=8 --vary l1.banks=4", "twice"),
        ("absent.elf --vary l1.banks=8", "absent.elf"),
        ("exit.elf --vary l1.banks=8 -- --jiter 1", "--jiter"),
        (&format!("exit.elf {}", huge.join(" ")), "100000 points"),
    ];
    for (arguments, cause) in cases {
        sandbox.ttsim(&format!("sweep {arguments}")).assert_fails(2, &[cause]);
    }
    assert!(!sandbox.path("sweep.points").exists());
}

#[test]
fn ctrl_c_tells_where_each_core_is_and_finishes_the_statistics() {
    let sandbox = Sandbox::new();
    sandbox.build("endless", "void _start(void) { put(\"up\\n\"); for (volatile int i = 0;; i++) {} }", "");
    let mut command = sandbox.command(TTSIM, "run endless.elf --stats stats.json --max-cycles 2_000_000_000");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    assert!(sandbox.command("sh", "-c").arg(format!("kill -INT {}", child.id())).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    let report = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(130), "{report}");
    assert!(report.contains("interrupted in cycle") && report.contains("endless.c:1"), "{report}");
    assert!(sandbox.stats()["instructions"].as_u64().unwrap() > 0);
}

#[test]
fn a_warning_of_points_that_have_a_result_is_shown_also_when_the_sweep_resumes() {
    let sandbox = Sandbox::new();
    // This is NCRISC's local RAM, and NCRISC is in reset.
    sandbox.build("a", "void _start(void) { *(volatile int *)0xffb16000; leave(0); }", "");
    for _ in 0..2 {
        let outcome = sandbox.ttsim("sweep a.elf --vary l1.banks=8,16");
        outcome.assert_exits(0, "");
        let words = ["ttsim: warning: [local-ram-in-reset]", "2 of 2 points have warnings", ".log"];
        assert!(words.iter().all(|word| outcome.stderr.contains(word)), "{}", outcome.stderr);
    }
}
