//! What `ttsim run` and its tools report of instant mode. `tests/host/test_speeds.py` has runs of many launches.

use crate::checkpoints::of_another_build;
use crate::support::Sandbox;
use serde_json::{Value, json};

fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.read(name)).unwrap()
}

/// The keys of an object whose values are not null.
fn keys_with_values(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().iter().filter(|(_, value)| !value.is_null()).map(|(key, _)| key.as_str()).collect()
}

#[test]
fn an_instant_run_lists_its_launch_and_has_no_time_in_any_output() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    let timed = sandbox.result("add_one.toml").1;
    sandbox.write("timed.json", sandbox.read("stats.json"));
    let outcome =
        sandbox.ttsim("run add_one.toml --instant --stats stats.json --stats-csv s.csv --top 1 --noc-trace n");
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);

    let (stats, said) = (sandbox.stats(), outcome.stderr);
    let (launch, timed_launch) = (&stats["launches"][0], &timed["launches"][0]);
    assert_eq!([&timed["version"], &stats["version"]], [3, 3]);
    let counts = [
        "arch",
        "clock_mhz",
        "instructions",
        "launches",
        "overrides",
        "regions",
        "tensix_instructions",
        "tiles",
        "version",
    ];
    assert_eq!(keys_with_values(&stats), counts);
    assert_eq!(keys_with_values(launch), ["dram", "finished", "index", "kernels", "regions", "tile_count"]);
    assert!(launch.as_object().unwrap().keys().eq(timed_launch.as_object().unwrap().keys()));
    assert_eq!(launch["dram"], json!([]));
    assert!(["kernels", "tile_count", "finished"].iter().all(|key| launch[key] == timed_launch[key]));

    let table = text(&sandbox, "s.csv");
    let cells = table.lines().nth(1).unwrap().split(',').filter(|cell| !cell.is_empty());
    assert_eq!(cells.count(), ["index", "kernels", "finished", "tiles", "opening"].len(), "{table}");
    assert!(said.contains("1 launch in instant mode") && said.contains("none was timed"), "{said}");
    assert!(["utilisation", "MHz", "%", "cycles and"].iter().all(|word| !said.contains(word)), "{said}");

    let diff = sandbox.ttsim("diff timed.json stats.json").stdout;
    let rows: Vec<Vec<_>> = diff.lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!((&rows[1][3..6], &rows[2][..3]), (&["instant", "-", "-"][..], &["-"; 3][..]), "{diff}");
    sandbox.ttsim("sweep add_one.toml --vary dram.read_latency=100 -- --instant").assert_exits(0, "");
    assert!(text(&sandbox, "sweep.csv").lines().nth(1).unwrap().starts_with("100,ok,,0,,,,"));
}

#[test]
fn messages_call_the_cycles_of_an_instant_run_nominal() {
    let sandbox = Sandbox::new();
    for (body, status, words) in [
        ("for (volatile int n = 0;; n++) {}", 124, "limit of 50000 nominal cycles"),
        ("__asm__ volatile(\"ebreak\");", 125, ", nominal cycle "),
        ("while (!*(volatile int *)0x8000) {}", 125, "hang at nominal cycle "),
    ] {
        sandbox.build("a", &format!("void _start(void) {{ {body} }}"), "");
        sandbox.ttsim("run a.elf --instant --max-cycles 50000").assert_fails(status, &[words]);
        assert!(!sandbox.ttsim("run a.elf --max-cycles 50000").stderr.contains("nominal"));
    }
    sandbox.build("a", "void _start(void) { *(volatile int *)0 = 1; leave(0); }", "-fno-delete-null-pointer-checks");
    sandbox.ttsim("run a.elf --instant --check --trace-file trace").assert_fails(125, &["null", ", nominal cycle "]);
    assert!(text(&sandbox, "trace").starts_with("# nominal cycles from here on\n"));
}

#[test]
fn a_job_is_launch_0_for_timed() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    assert_eq!(sandbox.result("add_one.toml --timed 0"), sandbox.result("add_one.toml"));
    let outcome = sandbox.ttsim("run add_one.toml --timed 1-3 --stats stats.json");
    assert!(outcome.stderr.contains("--timed names launch 1, but the run ended with launch 0"), "{outcome:?}");
    assert_eq!((outcome.status, &sandbox.stats()["cycles"]), (Some(0), &Value::Null));
    for launches in ["3-2", "a", "1,,2", "-4"] {
        sandbox.ttsim(&format!("run add_one.toml --timed={launches}")).assert_fails(2, &["TTSIM_TIMED", "3,10-20"]);
    }
    sandbox.ttsim("run add_one.toml --timed 0 --checkpoint c --checkpoint-at 9").assert_fails(2, &["--timed"]);
}

#[test]
fn an_instant_run_resumes_at_that_speed() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    let whole = sandbox.result("matmul.toml --instant --checkpoint own --checkpoint-at 1000");
    sandbox.write("other", of_another_build(&sandbox.read("own")));
    for name in ["own", "other"] {
        assert_eq!(sandbox.result(&format!("matmul.toml --instant --resume {name}")), whole, "{name}");
    }
    sandbox.ttsim("run matmul.toml --resume own").assert_fails(2, &["saved with --instant"]);
}
