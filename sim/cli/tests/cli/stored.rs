//! What users have stored with a release still opens. The files are in `../stored`. No test depends on a cycle count.

use crate::support::{Outcome, Sandbox};
use serde_json::{Value, json};
use std::fs;
use std::path::Path;

const P150_NOTE: &str = "this file has format version 1, where p150 means 140 Tensix tiles";

/// A folder with the stored files, those of version 1 both at its top and in their own folder.
fn stored() -> Sandbox {
    let (sandbox, root) = (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored"));
    for folder in ["version_1", "version_1/sweep.points", "version_2", "version_3"] {
        for path in root.join(folder).read_dir().unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_file()) {
            let (name, bytes) = (path.strip_prefix(&root).unwrap().to_str().unwrap(), fs::read(&path).unwrap());
            let (name, bytes) = match name.strip_suffix(".zst") {
                Some(name) => (name, zstd::decode_all(&bytes[..]).unwrap()),
                None => (name, bytes),
            };
            sandbox.write(name.trim_start_matches("version_1/"), &bytes);
            if !name.ends_with(".ckpt") {
                sandbox.write(name, &bytes);
            }
        }
    }
    sandbox
}

/// Runs the job, whose manifest also compares its tensor with `want.npy`.
#[track_caller]
fn run(sandbox: &Sandbox, arguments: &str) -> Outcome {
    let outcome = sandbox.ttsim(&format!("run {arguments}"));
    assert_eq!(outcome.status, Some(0), "{arguments}: {}", outcome.stderr);
    let mut lines = Vec::from_iter(outcome.stdout.lines());
    lines.sort_unstable();
    assert_eq!(lines, [0, 1, 2, 3].map(|row| format!("row {row} now starts with {}", 2 * (112 * row - 100))));
    outcome
}

#[track_caller]
fn replay(sandbox: &Sandbox, arguments: &str) -> Outcome {
    let outcome = sandbox.ttsim(&format!("replay {arguments}"));
    outcome.assert_exits(0, "");
    assert!(outcome.stderr.contains("2 reads agree"), "{}", outcome.stderr);
    outcome
}

#[test]
fn manifests_run_their_elf_which_reads_the_launch_block_of_its_day() {
    let sandbox = stored();
    for (manifest, is_migrated) in [("job.toml", false), ("p150.toml", true), ("version_2/job.toml", false)] {
        assert_eq!(run(&sandbox, manifest).stderr.contains(P150_NOTE), is_migrated, "{manifest}");
    }
}

#[test]
fn recordings_replay_on_the_chip_that_they_were_made_on() {
    let sandbox = stored();
    for (arguments, is_migrated) in [
        ("sum.ttrec", false),
        ("sum.ttrec --settings settings.toml", false),
        ("p150.ttrec", true),
        ("p150.ttrec --board p150", true),
        ("version_2/p150.ttrec --board p150 --harvest columns=7,10", false),
    ] {
        assert_eq!(replay(&sandbox, arguments).stderr.contains(P150_NOTE), is_migrated, "{arguments}");
    }
    let retired = "the key dram.turnaround_percent is retired, and its value is ignored; it was replaced by dram.turn";
    let said = replay(&sandbox, "p150.ttrec --resume p150_replay.ckpt").stderr;
    for file in ["p150.ttrec", "p150_replay.ckpt"] {
        assert!(said.contains(&format!("warning: {file}: {retired}")), "{said}");
    }
    sandbox.ttsim("replay p150.ttrec --harvest columns=7,10").assert_fails(2, &["cannot run on"]);
}

#[test]
fn a_recording_of_a_chip_that_uses_the_hosts_memory_replays_under_any_timings() {
    let sandbox = stored();
    for options in ["", "--instant", "--set core.multiply_latency=9"] {
        let outcome = sandbox.ttsim(&format!("replay version_3/queue.ttrec {options}"));
        outcome.assert_exits(0, "");
        assert!(outcome.stderr.contains("reads agree"), "{}", outcome.stderr);
    }
}

#[test]
fn checkpoints_resume_at_their_cycle() {
    let sandbox = stored();
    type Command = fn(&Sandbox, &str) -> Outcome;
    let cases: [(Command, _, _, _); 7] = [
        (run, "job.toml --jitter 3 --settings settings.toml --resume job.ckpt", 2400, false),
        (run, "job.toml --board p150 --resume p150.ckpt", 1000, true),
        (run, "job.toml --resume p150.ckpt", 1000, false),
        (replay, "sum.ttrec --resume sum.ckpt", 80, false),
        (replay, "p150.ttrec --resume p150_replay.ckpt", 80, true),
        (run, "version_2/job.toml --jitter 3 --set dram.read_latency=300 --resume version_2/job.ckpt", 1000, false),
        (replay, "version_2/p150.ttrec --resume version_2/p150_replay.ckpt", 80, false),
    ];
    for (command, arguments, cycle, is_migrated) in cases {
        let said = command(&sandbox, &format!("{arguments} --trace-file trace")).stderr;
        assert!(said.contains(&format!("repeated from the start up to cycle {cycle}\n")), "{arguments}: {said}");
        assert_eq!(said.contains(P150_NOTE), is_migrated, "{arguments}");
        let trace = String::from_utf8(sandbox.read("trace")).unwrap();
        assert!(trace.split_whitespace().next().is_none_or(|first| first.parse::<u64>().unwrap() >= cycle));
    }
}

/// Both recordings hold a reading of the wall clock, which no replay repeats.
#[test]
fn files_of_the_instant_speed_open_and_are_not_held_to_their_cycles() {
    let sandbox = stored();
    for arguments in ["instant.ttrec", "instant.ttrec --timed 0", "version_2/switched.ttrec"] {
        replay(&sandbox, arguments);
    }
    let said = run(&sandbox, "job.toml --instant --resume instant.ckpt --stats stats.json").stderr;
    assert!(said.contains("repeated from the start up to nominal cycle 1000\n"), "{said}");
    assert!(sandbox.stats()["cycles"].is_null());
    let table = sandbox.ttsim("diff version_1/stats.json version_2/stats.json").stdout;
    assert!(table.lines().any(|line| line.contains(" instant ") && line.contains("double")), "{table}");
}

#[test]
fn a_stored_checkpoint_of_another_job_or_with_other_options_is_refused() {
    let sandbox = stored();
    let manifest = String::from_utf8(sandbox.read("version_2/job.toml")).unwrap();
    sandbox.write("version_2/other.toml", manifest.replace("value = 1", "value = 2"));
    let mut damaged = sandbox.read("sum.ckpt");
    damaged[1000] ^= 1;
    sandbox.write("damaged.ckpt", damaged);
    for (arguments, cause) in [
        ("run double.elf --resume p150.ckpt", "another job"),
        ("run job.toml --resume sum.ckpt", "another job"),
        ("run job.toml --board p100 --resume p150.ckpt", "this run is on"),
        ("run job.toml --jitter 3 --resume job.ckpt", "--set chip.clock_mhz=1600 --set dram.read_latency=300, but"),
        ("run job.toml --settings settings.toml --resume job.ckpt", "saved with --jitter 3"),
        ("run job.toml --plain --resume p150.ckpt", "saved with none of"),
        ("replay sum.ttrec --resume damaged.ckpt", "damaged"),
        ("run version_2/other.toml --jitter 3 --set dram.read_latency=300 --resume version_2/job.ckpt", "another job"),
        ("run version_2/job.toml --jitter 3 --resume version_2/job.ckpt", "--set dram.read_latency=300, but"),
    ] {
        sandbox.ttsim(arguments).assert_fails(2, &[cause]);
    }
}

#[test]
fn statistics_are_compared_with_a_new_run_and_settings_apply() {
    let sandbox = stored();
    run(&sandbox, "job.toml --settings settings.toml --stats stats.json");
    assert_eq!(sandbox.stats()["overrides"], json!({ "chip.clock_mhz": 1600, "dram.read_latency": 300 }));
    for earlier in ["version_1/stats.json", "sweep.points/1449fdde8dc78f4f.json"] {
        let table = sandbox.ttsim(&format!("diff {earlier} stats.json")).stdout;
        let pairs = |line: &str| line.split_whitespace().take(2).eq(["0", "0"]) && line.contains("double");
        assert!(table.lines().any(pairs), "{table}");
    }
}

#[test]
fn statistics_with_ops_and_regions_are_compared_with_each_other_and_with_earlier_ones() {
    let sandbox = stored();
    let table = sandbox.ttsim("diff version_3/stats.json version_3/stats.json --fail-above 0");
    assert_eq!(table.status, Some(0), "{}", table.stderr);
    for name in ["3  token 1", "4  Matmul 64x64 bf16, 64x64 bf16", "gaps between ops"] {
        assert!(table.stdout.lines().any(|line| line.contains(" same ") && line.ends_with(name)), "{}", table.stdout);
    }
    let table = sandbox.ttsim("diff version_1/stats.json version_3/stats.json").stdout;
    assert!(table.lines().any(|line| line.contains(" gone ") && line.contains("double")), "{table}");
    let untimed = sandbox.ttsim("diff version_1/stats.json version_2/stats.json --fail-above 5");
    assert!(untimed.status == Some(2) && untimed.stderr.contains("no timed launches"), "{}", untimed.stderr);
}

#[test]
fn a_sweep_runs_again_in_its_folder_with_the_same_columns() {
    let sandbox = stored();
    let earlier = ["sweep.csv", "sweep.points/2238c3406e31d2fe.json"].map(|name| sandbox.read(name));
    sandbox.ttsim("sweep job.toml --grid grid.toml -o sweep.csv").assert_exits(0, "");
    let table = String::from_utf8(sandbox.read("sweep.csv")).unwrap();
    let [heading, first, second] = Vec::from_iter(table.lines())[..] else { panic!("{table}") };
    assert!(
        earlier[0].starts_with(heading.as_bytes()) && first.starts_with("100,ok,") && second.starts_with("300,ok,")
    );
    assert_eq!(sandbox.read("sweep.points/2238c3406e31d2fe.json"), earlier[1]);
}

/// A script that reads the stored JSON can read the new one, unless the version tells it otherwise.
#[track_caller]
fn assert_keeps_keys(stored: &Value, new: &Value, path: &str) {
    assert_eq!(std::mem::discriminant(stored), std::mem::discriminant(new), "{path}");
    match stored {
        Value::Object(keys) => {
            keys.iter().for_each(|(key, it)| assert_keeps_keys(it, &new[key], &format!("{path}.{key}")))
        }
        Value::Array(items) if !items.is_empty() => assert_keeps_keys(&items[0], &new[0], &format!("{path}[0]")),
        _ => {}
    }
}

#[test]
fn the_json_of_noc_and_timings_keeps_its_keys() {
    let sandbox = stored();
    assert_eq!(sandbox.ttsim("noc --load 0.05 --cycles 400 --json noc.json").status, Some(0));
    sandbox.write("timings.json", sandbox.ttsim("timings --json chip.").stdout);
    for (name, version) in [("noc.json", 1), ("timings.json", 2)] {
        let read = |path: &str| serde_json::from_slice::<Value>(&sandbox.read(path)).unwrap();
        let (stored, new) = (read(&format!("version_1/{name}")), read(name));
        assert_eq!([&stored["version"], &new["version"]], [1, version], "{name}");
        assert_keeps_keys(&stored, &new, name);
    }
}
