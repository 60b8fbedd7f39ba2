//! Reports of hangs and findings, held against snapshots. Needs `make` and `riscv64-unknown-elf-gcc`.
//!
//! Each file of `programs/` is correct as it stands, and has a fault for each `FAULT == n` in it. Its `.txt` holds the
//! reports of those. `UPDATE_SNAPSHOTS=1` rewrites them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use tempfile::TempDir;
use ttsim_debug::{Kind, Severity};

const HANGS: [&str; 5] = ["hang_buffer", "hang_semaphore", "hang_barrier", "hang_tensix", "hang_livelock"];
/// Its variants are all correct.
const LONG_WAIT: &str = "long_wait";
const ORDERED: &str = "ordered";

fn programs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reports/programs")
}

fn source(name: &str) -> String {
    fs::read_to_string(programs().join(format!("{name}.c"))).unwrap()
}

fn faults(name: &str) -> u32 {
    let source = source(name);
    (1..).take_while(|fault| source.contains(&format!("FAULT == {fault}"))).count() as u32
}

/// Only a host frees tensors, so `tests/host/test_values.py` has those reports.
fn kinds() -> impl Iterator<Item = Kind> {
    Kind::ALL.iter().copied().filter(|&kind| kind != Kind::TensorFreed)
}

fn program_of(kind: Kind) -> String {
    kind.name().replace('-', "_")
}

/// Every program with each of its faults, and with none, as `<name>_<fault>`.
fn elfs() -> &'static HashMap<String, Vec<u8>> {
    static ELFS: OnceLock<HashMap<String, Vec<u8>>> = OnceLock::new();
    ELFS.get_or_init(|| {
        let (folder, mut variants) = (TempDir::new().unwrap(), Vec::new());
        let path = |variant: &str, extension: &str| folder.path().join(variant).with_extension(extension);
        for header in ["common", "tensors"] {
            fs::copy(programs().join(header).with_extension("h"), path(header, "h")).unwrap();
        }
        for name in kinds().map(program_of).chain(HANGS.into_iter().chain([LONG_WAIT, ORDERED]).map(String::from)) {
            for fault in 0..=faults(&name) {
                let text = format!("#define FAULT {fault}\n#line 1 \"{name}.c\"\n{}", source(&name));
                variants.push(format!("{name}_{fault}"));
                fs::write(path(&format!("{name}_{fault}"), "c"), text).unwrap();
            }
        }
        let mut make = Command::new("make");
        make.arg("-C").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../firmware"));
        make.args(["OUT", "VPATH"].map(|variable| format!("{variable}={}", folder.path().display())));
        let output = make.args(variants.iter().map(|variant| path(variant, "elf"))).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        variants.into_iter().map(|variant| (variant.clone(), fs::read(path(&variant, "elf")).unwrap())).collect()
    })
}

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

fn run(name: &str, fault: u32, options: &[&str]) -> Outcome {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("program.elf"), &elfs()[&format!("{name}_{fault}")]).unwrap();
    let manifest = if source(name).contains("tensors.h") { "tensors.toml" } else { "job.toml" };
    fs::copy(programs().join(manifest), folder.path().join("job.toml")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_ttsim"));
    command.env_clear().env("TTSIM_MAX_CYCLES", "20000000").current_dir(&folder).args(["run", "job.toml", "--quiet"]);
    let output = command.args(options).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { status: output.status.code(), stdout, stderr }
}

/// A report without what timings, the compiler and the runtime's own lines decide.
fn steady(report: &str) -> String {
    let mut text = String::new();
    for line in report.lines() {
        let body = line.trim_start();
        let links = ["in ", "inside ", "inlined into ", "called from ", "perhaps called from "];
        if links.iter().any(|link| body.starts_with(link)) {
            let own = body.split_once(" at ").map(|(_, place)| place).filter(|place| !place.contains("runtime/"));
            let indent = &line[..line.len() - body.len()];
            text.extend(own.map(|place| format!("{indent}at {}\n", place.rsplit('/').next().unwrap())));
            continue;
        }
        let mut before = "";
        let words = line.split(' ').map(|word| match std::mem::replace(&mut before, word) {
            "PC" | "cycle" if word.starts_with(|first: char| first.is_ascii_digit()) => {
                format!("#{}", word.trim_start_matches(|next: char| next.is_ascii_alphanumeric()))
            }
            _ => word.into(),
        });
        text += &(words.collect::<Vec<_>>().join(" ") + "\n");
    }
    text
}

/// Checks that the correct program is clean, and returns the reports of its faults.
fn assert_snapshot(name: &str, options: &[&str]) -> Vec<Outcome> {
    let correct = run(name, 0, &["--check-nan"]);
    assert_eq!((correct.status, correct.stderr.as_str()), (Some(0), ""), "{name}");
    let outcomes: Vec<_> = (1..=faults(name)).map(|fault| run(name, fault, options)).collect();
    let section = |(fault, outcome): (u32, &Outcome)| format!("FAULT == {fault}\n{}", steady(&outcome.stderr));
    let text = (1..).zip(&outcomes).map(section).collect::<Vec<_>>().join("\n");
    let path = programs().join(format!("{name}.txt"));
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&path, &text).unwrap();
    }
    assert!(!outcomes.is_empty() && text == fs::read_to_string(path).unwrap(), "{name} now gives:\n{text}");
    outcomes
}

#[test]
fn each_kind_of_finding_is_reported_in_its_faulty_programs_and_not_in_the_correct_one() {
    for kind in kinds() {
        let (level, status) = if kind.severity() == Severity::Warning { ("warning", 0) } else { ("error", 125) };
        let option = if kind == Kind::NonFinite { "--check-nan" } else { "--check" };
        for Outcome { status: found, stderr, .. } in assert_snapshot(&program_of(kind), &[option]) {
            assert!(stderr.contains(&format!("ttsim: {level}: [{}]", kind.name())), "{stderr}");
            assert_eq!(found, Some(status), "{stderr}");
        }
    }
}

#[test]
fn one_cause_is_one_finding() {
    for name in ["read_before_barrier", "data_race", "cb_protocol", "shared_niu"] {
        for fault in 1..=faults(name) {
            let stderr = run(name, fault, &["--check"]).stderr;
            assert_eq!(stderr.matches("ttsim: error: [").count(), 1, "{stderr}");
        }
    }
}

#[test]
fn locks_flags_and_counts_order_accesses_with_no_annotation() {
    for (variant, speed) in (1..=faults(ORDERED)).flat_map(|it| [(it, "--threads=1"), (it, "--instant")]) {
        // Its flags count on memory that starts as zeros.
        let Outcome { status, stderr, .. } = run(ORDERED, variant, &["--check", "--suppress=never-written", speed]);
        assert_eq!((status, stderr.as_str()), (Some(0), ""), "{variant} {speed}");
    }
}

#[test]
fn a_hang_is_explained_with_no_option() {
    for Outcome { status, stderr, .. } in HANGS.iter().flat_map(|name| assert_snapshot(name, &[])) {
        assert!(status == Some(125) && stderr.starts_with("ttsim: error: hang"), "{stderr}");
    }
}

/// The number in "hang at cycle 12".
fn cycle_of(Outcome { stderr, .. }: &Outcome) -> u64 {
    stderr.split_once("cycle ").unwrap().1.split_once(':').unwrap().0.parse().unwrap()
}

#[test]
fn a_livelock_has_the_cycle_in_which_progress_stopped() {
    // The first tile exits after its 3,000 cycles of dawdling, and the hang is noticed after a million.
    for fault in 1..=faults("hang_livelock") {
        let cycle = cycle_of(&run("hang_livelock", fault, &[]));
        assert!((3000..5000).contains(&cycle), "{fault}: {cycle}");
    }
}

#[test]
fn a_livelock_is_found_at_the_instant_speed_and_on_several_threads() {
    // The last fault needs a data cache, which instant mode lacks.
    for (fault, options) in (1..faults("hang_livelock")).flat_map(|it| [(it, "--instant"), (it, "--threads=3")]) {
        let Outcome { status, stderr, .. } = run("hang_livelock", fault, &[options, "--max-cycles=1000000000"]);
        assert!(status == Some(125) && stderr.starts_with("ttsim: error: hang"), "{fault} {options}: {stderr}");
    }
}

#[test]
fn a_long_loop_that_does_end_is_no_livelock() {
    for fault in 1..=faults(LONG_WAIT) {
        let Outcome { status, stderr, .. } = run(LONG_WAIT, fault, &[]);
        assert_eq!((status, stderr.as_str()), (Some(0), ""), "{fault}");
        assert_eq!(run(LONG_WAIT, fault, &["--max-cycles=1500000"]).status, Some(124), "{fault}");
    }
}

#[test]
fn jitter_lets_a_noc_write_overtake_only_stores_that_are_still_queued() {
    let old_data = |fault, options| run("store_overtaken", fault, options).stdout != "0\n0\n0\n";
    assert!(!old_data(1, &[]) && !old_data(0, &["--jitter=1"]));
    assert!(old_data(1, &["--jitter=1"]));
    let outputs = [&["--jitter=1"][..], &["--jitter=1", "--plain"], &["--jitter=1", "--check"]];
    let [usual, plain, checked] = outputs.map(|options| run("store_overtaken", 1, options).stdout);
    assert_eq!([&plain, &checked], [&usual; 2]);
}

#[test]
fn a_race_passes_in_silence_without_the_option() {
    let Outcome { status, stderr, .. } = run("read_before_barrier", 1, &[]);
    assert_eq!((status, stderr.as_str()), (Some(0), ""));
}

#[test]
fn an_infinity_is_reported_only_on_request() {
    assert_eq!(run("non_finite", 1, &["--check"]).stderr, "");
}

#[test]
fn values_are_followed_at_the_instant_speed_too() {
    let headlines = |outcome: Outcome| {
        Vec::from_iter(outcome.stderr.lines().filter(|it| it.starts_with("ttsim:")).map(String::from))
    };
    for name in ["never_written", "unset_argument", "tensor_overrun", "non_finite"] {
        for fault in 0..=faults(name) {
            let [timed, instant] = [&["--check-nan"][..], &["--check-nan", "--instant"]].map(|it| run(name, fault, it));
            assert_eq!(headlines(timed), headlines(instant), "{name} {fault}");
        }
    }
}

#[test]
fn findings_do_not_depend_on_how_the_chip_is_simulated() {
    let usual = run("signal_before_data", 1, &["--check", "--threads", "1"]).stderr;
    for options in [&["--check", "--plain"][..], &["--check", "--threads", "3"]] {
        assert_eq!(steady(&run("signal_before_data", 1, options).stderr), steady(&usual), "{options:?}");
    }
}

#[test]
fn a_suppressed_finding_is_not_shown_and_leaves_the_status_alone() {
    for (list, status) in [
        ("source-reused", 0),
        ("null-pointer,source_reused.c", 0),
        ("source-reused@noc_write()", 0),
        ("source_reused.c:1", 125),
        ("null-pointer@source_reused.c", 125),
        ("source-used", 2),
    ] {
        let outcome = run("source_reused", 1, &["--check", "--suppress", list]);
        assert_eq!((outcome.status, outcome.stderr.is_empty()), (Some(status), status == 0), "{list}");
    }
}

#[test]
fn findings_are_appended_to_the_log() {
    let folder = TempDir::new().unwrap();
    let log = folder.path().join("findings");
    let options = ["--check", "--check-log", log.to_str().unwrap()];
    let shown = [1, 2].map(|fault| run("null_pointer", fault, &options).stderr).concat();
    assert!(!shown.is_empty() && fs::read_to_string(&log).unwrap() == shown);
    assert_eq!(run("null_pointer", 0, &["--check", "--check-log", "no/such/folder"]).status, Some(2));
}

#[test]
fn the_cycle_limit_shows_running_cores_and_their_callers() {
    let Outcome { status, stderr, .. } = run("stack_overflow", 0, &["--max-cycles=300"]);
    assert_eq!(status, Some(124));
    for words in ["BRISC, PC 0x", "is running", "inlined into sum at ", "called from kernel at "] {
        assert!(stderr.contains(words), "{stderr}");
    }
}
