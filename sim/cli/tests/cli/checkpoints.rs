//! `--checkpoint` and `--resume`.

use crate::support::Sandbox;

const PRINTS: &str = r#"
void _start(void) {
    put("before\n");
    for (volatile int i = 0; i < 1000; i++) {}
    put("after\n");
    leave(7);
}"#;

/// The magic number, the version, the cycle and the hash of the sources.
const HEADER_BYTES: usize = 36;

fn with_checksum(mut file: Vec<u8>) -> Vec<u8> {
    file.extend(crc32fast::hash(&file).to_le_bytes());
    file
}

/// The same checkpoint, as a build of other sources would mark it.
pub fn of_another_build(checkpoint: &[u8]) -> Vec<u8> {
    let mut file = checkpoint[..checkpoint.len() - 4].to_vec();
    file[HEADER_BYTES - 1] ^= 1;
    with_checksum(file)
}

/// The same, with another cycle.
pub fn with_cycle_of_another_build(checkpoint: &[u8], cycle: u64) -> Vec<u8> {
    let mut file = checkpoint.to_vec();
    file[HEADER_BYTES - 16..][..8].copy_from_slice(&cycle.to_le_bytes());
    of_another_build(&file)
}

#[test]
fn a_warning_on_the_way_to_another_builds_checkpoint_is_shown_once() {
    let sandbox = Sandbox::new();
    // This is NCRISC's local RAM, and NCRISC is in reset.
    let (access, wait) = ("*(volatile int *)0xffb16000;", "for (volatile int i = 0; i < 1000; i++) {}");
    for rounds in [1, 2] {
        let source =
            format!("void _start(void) {{ for (int n = 0; n < {rounds}; n++) {{\n{access}\n{wait} }} leave(0); }}");
        sandbox.build("a", &source, "");
        sandbox.ttsim("run a.elf --checkpoint own --checkpoint-at 500");
        sandbox.write("other", of_another_build(&sandbox.read("own")));
        let text = sandbox.ttsim("run -q a.elf --resume other").stderr;
        assert!(text.matches("[local-ram-in-reset]").count() == 1 && text.contains("a.c:2"), "{text}");
    }
}

#[test]
fn a_checkpoint_of_another_build_is_reached_by_running_again_with_the_results_of_a_resume() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    sandbox.build("a", PRINTS, "");
    for (job, cycle) in [("a.elf", 0), ("a.elf", 900), ("add_one.toml", 2777), ("matmul.toml --jitter 3", 6010)] {
        sandbox.ttsim(&format!("run {job} --checkpoint own --checkpoint-at {cycle}"));
        assert!(sandbox.read("own").len() < 500_000, "it is compressed");
        sandbox.write("other", of_another_build(&sandbox.read("own")));
        let resume = |name: &str| {
            let trace = format!("--trace-file trace --trace-cycles 0-{}", cycle + 500);
            let outcome = sandbox.ttsim(&format!("run -q {job} --resume {name} --stats stats.json {trace}"));
            (outcome.stderr, (outcome.status, outcome.stdout, sandbox.stats(), sandbox.read("trace")))
        };
        let ((silence, restored), (note, repeated)) = (resume("own"), resume("other"));
        assert_eq!(silence, "");
        assert!(note.starts_with("ttsim: note: another build") && note.ends_with(&format!(" {cycle}\n")), "{note}");
        assert!(restored == repeated, "{job} from {cycle}");
    }
}

#[test]
fn a_run_that_now_ends_before_the_checkpoints_cycle_ends_as_it_would_without_it() {
    let sandbox = Sandbox::new();
    sandbox.build("exits", PRINTS, "");
    sandbox.build("faults", &PRINTS.replace("leave(7)", "check(0)"), "");
    for (program, status) in [("exits.elf", 7), ("faults.elf", 125)] {
        sandbox.ttsim(&format!("run {program} --checkpoint own --checkpoint-at 500"));
        let mut later = sandbox.read("own");
        later[20..28].copy_from_slice(&9_000_000_u64.to_le_bytes());
        sandbox.write("other", of_another_build(&later));
        let (whole, resumed) = ["", "--resume other"].map(|it| sandbox.ttsim(&format!("run -q {program} {it}"))).into();
        assert_eq!((resumed.status, resumed.stdout.as_str()), (Some(status), "before\nafter\n"));
        assert!(resumed.stderr.contains("the run ends before") && resumed.stderr.ends_with(&whole.stderr));
    }
}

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
    sandbox.ttsim("run a.elf --checkpoint no/folder --checkpoint-at 5").assert_fails(2, &["directory does not exist"]);
}

#[test]
fn a_forged_state_that_no_run_comes_to_is_an_error_and_no_panic() {
    let sandbox = Sandbox::new();
    sandbox.build("a", PRINTS, "");
    let run = "run -q a.elf --arch wormhole --harvest 0x3fe";
    let state_at = |cycle: u32| {
        sandbox.ttsim(&format!("{run} --checkpoint saved --checkpoint-at {cycle}"));
        let file = sandbox.read("saved");
        (file[..HEADER_BYTES].to_vec(), zstd::decode_all(&file[HEADER_BYTES..file.len() - 4]).unwrap())
    };
    // The bytes that change from one cycle to the next are those that the run goes on to use.
    let ((header, state), (_, later)) = (state_at(900), state_at(903));
    let changing = (0..state.len().min(later.len())).filter(|&index| state[index] != later[index]);
    let mut refused = 0;
    for index in changing.take(24) {
        let mut forged = state.clone();
        forged[index..][..8].fill(0xFF);
        sandbox.write("bad", with_checksum([header.clone(), zstd::encode_all(&forged[..], 1).unwrap()].concat()));
        let outcome = sandbox.ttsim(&format!("{run} --resume bad --max-cycles 20000"));
        assert!(matches!(outcome.status, Some(2 | 7 | 124 | 125)), "byte {index}: {}", outcome.stderr);
        refused += usize::from(outcome.stderr.contains("cannot resume bad: the checkpoint holds an impossible state"));
    }
    assert!(refused > 0);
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
    let forged = |edit: fn(&mut [u8])| {
        let (header, frame) = good[..good.len() - 4].split_at(HEADER_BYTES);
        let mut plain = zstd::decode_all(frame).unwrap();
        edit(&mut plain);
        with_checksum([header, &zstd::encode_all(&plain[..], 1).unwrap()].concat())
    };
    for (bytes, cause) in [
        (Vec::new(), "not a ttsim checkpoint"),
        (sandbox.read("a.elf"), "not a ttsim checkpoint"),
        (flipped(16), "has format version"),
        (good[..20].to_vec(), "damaged or truncated"),
        (good[..good.len() / 2].to_vec(), "damaged or truncated"),
        (flipped(23), "damaged"),
        (flipped(good.len() / 2), "damaged"),
        (flipped(good.len() - 1), "damaged"),
        ([&good[..], &[0]].concat(), "damaged"),
        (with_checksum([&good[..HEADER_BYTES], b"no frame"].concat()), "damaged"),
        // The chip's name comes first, after its length.
        (forged(|plain| plain[4] = b'x'), "unknown chip"),
        (forged(|plain| plain[3] = 0x7F), "damaged"),
        (forged(|plain| plain.rchunks_mut(4096).next().unwrap().fill(0xFF)), "damaged"),
    ] {
        sandbox.write("bad", bytes);
        sandbox.ttsim("run a.elf --resume bad").assert_fails(2, &["cannot resume bad", cause]);
    }
    sandbox.write("other", of_another_build(&good));
    sandbox.write("trace", "earlier");
    for (arguments, cause) in [
        ("b.elf --resume good", "another job"),
        ("a.elf --tiles 1,1 --resume good", "another job"),
        ("a.elf --jitter 4 --resume good", "this run has --jitter 4"),
        ("a.elf --set l1.banks=8 --resume good", "this run has --set l1.banks=8"),
        ("b.elf --resume other --trace-file trace", "another job"),
        ("a.elf --arch wormhole --resume other", "this run is on wormhole"),
        ("a.elf --plain --resume other", "this run has --plain"),
        ("a.elf --check --resume good", "cannot be used with"),
        ("a.elf --check-warn --resume good", "cannot be used with"),
        ("a.elf --resume .", "not a regular file"),
        ("a.elf --resume absent", "No such file"),
    ] {
        sandbox.ttsim(&format!("run {arguments}")).assert_fails(2, &[cause]);
    }
    assert_eq!(sandbox.read("trace"), b"earlier");
    sandbox.after("export TTSIM_CHECK=0", "run a.elf --resume good").assert_exits(7, "before\nafter\n");
}
