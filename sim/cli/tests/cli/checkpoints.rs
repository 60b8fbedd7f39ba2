//! `--checkpoint` and `--resume`.

use crate::support::Sandbox;

const PRINTS: &str = r#"
void _start(void) {
    put("before\n");
    for (volatile int i = 0; i < 1000; i++) {}
    put("after\n");
    leave(7);
}"#;

#[test]
fn a_resumed_run_has_the_output_and_the_statistics_of_a_whole_one() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    for job in ["add_one.toml", "matmul.toml --jitter 3"] {
        let whole = sandbox.result(job);
        // A resumed run's launch begins at the checkpoint.
        let totals = |(output, mut stats): (String, serde_json::Value)| {
            stats["launches"].take();
            (output, stats)
        };
        // Both jobs spend their later part on checking.
        for cycle in [0, 1501, 2777, 6010, whole.1["cycles"].as_u64().unwrap() - 9] {
            assert_eq!(sandbox.result(&format!("{job} --checkpoint saved --checkpoint-at {cycle}")), whole);
            assert_eq!(
                totals(sandbox.result(&format!("{job} --resume saved"))),
                totals(whole.clone()),
                "{job} from {cycle}"
            );
        }
    }
}

#[test]
fn a_resumed_run_repeats_the_earlier_output_but_not_the_earlier_instructions() {
    let sandbox = Sandbox::new();
    sandbox.build("a", PRINTS, "");
    let cut_short = sandbox.ttsim("run a.elf --checkpoint first --checkpoint-at 500 --max-cycles 500");
    assert_eq!((cut_short.status, cut_short.stdout.as_str()), (Some(124), "before\n"));
    sandbox
        .ttsim("run a.elf --resume first --checkpoint second --checkpoint-at 900")
        .assert_exits(7, "before\nafter\n");
    let resumed = sandbox.ttsim("run -q a.elf --resume second --trace");
    resumed.assert_exits(7, "before\nafter\n");
    let first_cycle: u64 = resumed.stderr.split_whitespace().next().unwrap().parse().unwrap();
    assert!((900..920).contains(&first_cycle), "{first_cycle}");

    sandbox
        .ttsim("run a.elf --resume second --checkpoint x --checkpoint-at 5")
        .assert_fails(2, &["resumes at cycle 900"]);
    let too_late = sandbox.ttsim("run a.elf --checkpoint late --checkpoint-at 9000000");
    assert!(too_late.stderr.contains("warning: the run ended before cycle 9000000") && !sandbox.path("late").exists());
    sandbox.ttsim("run a.elf --checkpoint no/folder --checkpoint-at 5").assert_fails(2, &["folder does not exist"]);
}

#[test]
fn a_damaged_or_foreign_checkpoint_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.build("a", PRINTS, "");
    sandbox.build("b", &PRINTS.replace("1000", "1001"), "");
    sandbox.ttsim("run a.elf --checkpoint good --checkpoint-at 500").assert_exits(7, "before\nafter\n");
    let good = sandbox.read("good");
    let flipped = |index: usize| {
        let mut bytes = good.clone();
        bytes[index] ^= 0x40;
        bytes
    };
    let forged = |index: usize| {
        let mut bytes = flipped(index);
        let (body, checksum) = bytes.split_last_chunk_mut().unwrap();
        *checksum = crc32fast::hash(body).to_le_bytes();
        bytes
    };
    for (bytes, cause) in [
        (Vec::new(), "not a checkpoint"),
        (sandbox.read("a.elf"), "not a checkpoint"),
        (flipped(16), "its format has version"),
        (good[..20].to_vec(), "damaged or cut short"),
        (good[..good.len() / 2].to_vec(), "damaged or cut short"),
        (flipped(23), "damaged"),
        (flipped(good.len() / 2), "damaged"),
        (flipped(good.len() - 1), "damaged"),
        ([&good[..], &[0]].concat(), "damaged"),
        // The chip's name follows the magic number, the version and its own length.
        (forged(24), "this run is on blackhole"),
    ] {
        sandbox.write("bad", bytes);
        sandbox.ttsim("run a.elf --resume bad").assert_fails(2, &["cannot resume bad", cause]);
    }
    // The count of notes that have been shown.
    sandbox.write("bad", forged(good.len() - 28));
    let outcome = sandbox.ttsim("run a.elf --resume bad");
    assert_eq!(outcome.status, Some(2));
    assert!(outcome.stderr.starts_with("ttsim: error: cannot resume bad: it holds a state that no run comes to"));
    for (arguments, cause) in [
        ("b.elf --resume good", "another job"),
        ("a.elf --tiles 1,1 --resume good", "another job"),
        ("a.elf --jitter 4 --resume good", "this run has --jitter 4"),
        ("a.elf --check --resume good", "cannot be used with"),
        ("a.elf --resume .", "not a regular file"),
        ("a.elf --resume absent", "No such file"),
    ] {
        sandbox.ttsim(&format!("run {arguments}")).assert_fails(2, &[cause]);
    }
}
