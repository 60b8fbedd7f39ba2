//! `--set`, `--settings` and `ttsim timings`.

use crate::support::{EXIT, Outcome, Sandbox, TTSIM};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use serde_json::{Value, json};
use ttsim_chip::{Arch, ChipSpec};
use ttsim_job::Overrides;

fn with_exit_program() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build("exit", EXIT, "");
    sandbox
}

#[test]
fn timings_lists_every_constant_with_a_source_and_a_value_in_its_range() {
    let sandbox = Sandbox::new();
    for arch in Arch::ALL {
        let list = |options: &str| sandbox.ttsim(&format!("timings --arch {} {options}", arch.name())).stdout;
        let (table, json) = (list(""), serde_json::from_str::<Value>(&list("--json")).unwrap());
        let constants = json["constants"].as_array().unwrap();
        assert_eq!(constants.len(), ChipSpec::of(arch).constants().len());
        assert_eq!(table.lines().count(), 1 + constants.len());
        for (constant, line) in constants.iter().zip(table.lines().skip(1)) {
            let [least, value, most, default] = ["least", "value", "most", "default"].map(|it| constant[it].as_u64());
            assert!(least <= value && value <= most && value == default, "{constant}");
            let texts = ["key", "kind", "source"].map(|it| constant[it].as_str().unwrap());
            assert!(texts.iter().all(|text| !text.is_empty() && line.contains(text)), "{line}");
            let group = constant["fitted_to"]["group"].as_str();
            assert_eq!(group.is_some_and(|group| line.contains(group)), constant["kind"] == "fitted", "{line}");
        }
    }
    let hop = sandbox.ttsim("timings noc.hop --set noc.hop_cycles=5").stdout;
    assert!(hop.lines().count() == 2 && hop.contains("instead of 9"), "{hop}");
}

#[test]
fn the_option_wins_over_the_variable_and_that_over_the_file_and_stats_record_the_result() {
    let sandbox = with_exit_program();
    let file = "\u{feff}chip.clock_mhz = 1_000\r\n'dram.read_latency' = 0x10\r\n[noc]\r\nhop_cycles = 3 # fast\r\n";
    sandbox.write("what if.toml", file);
    let mut command = sandbox.command(TTSIM, "run -q exit.elf --stats stats.json --set NOC.hop_cycles=0x5");
    command.env("TTSIM_SETTINGS", "what if.toml").env("TTSIM_SET", "noc.hop_cycles=4, chip.clock_mhz=1_200");
    Outcome::of(&mut command).assert_exits(0, "");
    let expected = json!({ "chip.clock_mhz": 1200, "dram.read_latency": 16, "noc.hop_cycles": 5 });
    assert_eq!(sandbox.stats()["overrides"], expected);
    assert_eq!(sandbox.result("exit.elf").1["overrides"], json!({}));
}

#[test]
fn a_wrong_key_gets_the_nearest_and_an_impossible_value_is_refused() {
    let sandbox = with_exit_program();
    let cases: [(&str, &[&str]); 8] = [
        ("noc.hop_cycle=5", &["`noc.hop_cycle`", "nearest is `noc.hop_cycles`"]),
        ("clock_mhz=1000", &["nearest is `chip.clock_mhz`"]),
        ("noc.hop_cycles", &["key=value"]),
        ("noc.hop_cycles=0", &["noc.hop_cycles cannot be 0", "from 1 to"]),
        ("noc.hop_cycles=4294967301", &["cannot be 4294967301"]),
        ("noc.hop_cycles=2.5", &["`2.5`", "whole number"]),
        ("l1.banks=12", &["power of two"]),
        ("noc.ejection_flits=1", &["noc.train_flits", "noc.ejection_flits (1)"]),
    ];
    for (setting, words) in cases {
        sandbox.ttsim(&format!("run exit.elf --set {setting}")).assert_fails(2, words);
    }
    let files: [(&str, &[&str]); 5] = [
        ("[noc]\r\n\r\nhop_cylces = 5", &["line 3", "nearest is `noc.hop_cycles`"]),
        ("noc.hop_cycles = -1", &["line 1", "cannot be -1"]),
        ("noc.hop_cycles = [4, 5]", &["`[4, 5]`"]),
        ("'noc.hop_cycles' = 4\nnoc.hop_cycles = 5", &["set twice"]),
        ("\n[noc", &["s.toml", "line 2"]),
    ];
    for (text, words) in files {
        sandbox.write("s.toml", text);
        sandbox.ttsim("run exit.elf --settings s.toml").assert_fails(2, words);
    }
}

#[test]
fn a_faster_clock_leaves_dram_as_fast_in_seconds() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    let cycles =
        |settings: &str| sandbox.result(&format!("add_one.toml --set {settings}")).1["cycles"].as_f64().unwrap();
    // What it costs to halve a rate that is so low that DRAM is always busy.
    let cost = |mhz: u32| {
        let [slow, fast] =
            [100, 200].map(|rate| cycles(&format!("dram.bytes_per_kilocycle={rate},chip.clock_mhz={mhz}")));
        slow - fast
    };
    let ratio = cost(2700) / cost(1350);
    assert!((1.9..=2.1).contains(&ratio), "{ratio}");
}

/// Each key at one end of its range, or as it is.
fn extreme_settings(arch: Arch, seed: u64) -> Overrides {
    let (mut random, mut overrides) = (SmallRng::seed_from_u64(seed), Overrides::default());
    for constant in ChipSpec::of(arch).constants() {
        let range = &constant.parameter.range;
        let choice = if seed < 2 { seed as usize } else { random.random_range(0..3) };
        overrides.set(constant.parameter.name, [*range.start(), *range.end(), constant.value][choice]).unwrap();
    }
    // The lesser side of each rule gives way.
    for key in ["noc.train_flits", "mover.parameter_depth"] {
        if overrides.apply(ChipSpec::of(arch)).is_err_and(|error| error.to_string().starts_with(key)) {
            overrides.set(key, 1).unwrap();
        }
    }
    overrides
}

#[test]
fn a_correct_job_stays_correct_at_any_settings() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    for seed in 0..12 {
        let settings = extreme_settings(Arch::Blackhole, seed);
        let (output, _) = sandbox.result(&format!("add_one.toml --max-cycles 10_000_000_000 --set {settings}"));
        assert!(output.contains("verified"), "{settings}: {output}");
    }
}

#[test]
fn a_retired_key_is_ignored_in_a_file_and_refused_as_an_option_and_its_successor_is_named() {
    let sandbox = with_exit_program();
    sandbox.write(
        "old.toml",
        "[niu]\nl1_lost_cycles = 0\nl1_read_interval = 9\n[noc]\nhop_cycles = 3\n[dram]\nturnaround_percent = 0\n",
    );
    let outcome = sandbox.ttsim("run exit.elf --settings old.toml --stats stats.json");
    assert_eq!((outcome.status, &sandbox.stats()["overrides"]), (Some(0), &json!({ "noc.hop_cycles": 3 })));
    let keys = ChipSpec::of(Arch::Blackhole).constants();
    for successor in ["l1.poll_win_percent", "niu.l1_read_latency", "dram.turnaround_cycles"] {
        assert_eq!(
            outcome.stderr.matches(&format!("it was replaced by {successor}\n")).count(),
            1,
            "{}",
            outcome.stderr
        );
        assert!(keys.iter().any(|it| it.parameter.name == successor));
    }
    let swept = sandbox.ttsim("sweep exit.elf --grid old.toml");
    assert!(swept.status == Some(0) && swept.stderr.contains("niu.l1_lost_cycles is retired"), "{}", swept.stderr);
    sandbox.ttsim("run exit.elf --set dram.turnaround_percent=0").assert_fails(2, &["dram.turnaround_cycles"]);
    sandbox.ttsim("sweep exit.elf --vary dram.turnaround_percent=0,9").assert_fails(2, &["dram.turnaround_cycles"]);
}
