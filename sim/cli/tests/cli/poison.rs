//! `--poison`.

use crate::checkpoints::of_another_build;
use crate::support::Sandbox;

/// Prints a word of L1, of local RAM and of its `.bss`, after a pause.
const PEEKS: &str = "
    static volatile unsigned zero;
    void _start(void) {
        for (volatile int i = 0; i < 200; i++) {}
        unsigned words[] = {*(volatile unsigned *)0x80000, *(volatile unsigned *)0xffb00100, zero};
        char text[24];
        for (int i = 0; i < 24; i++) text[i] = 'a' + (words[i / 8] >> i % 8 * 4 & 15);
        guest_call(64, 1, (long)text, 24);
        leave(0);
    }";
const ZERO: &str = "aaaaaaaa";

#[test]
fn a_seed_always_gives_the_same_noise_and_only_where_nothing_is_loaded() {
    let sandbox = Sandbox::new();
    sandbox.build("a", PEEKS, "");
    let words = |options: &str| sandbox.result(&format!("a.elf {options}")).0;
    let noisy = words("--poison 1");
    assert_eq!(words(""), ZERO.repeat(3));
    assert!(&noisy[..8] != ZERO && &noisy[8..16] != ZERO && &noisy[16..] == ZERO, "{noisy}");
    assert_ne!(words("--poison 2")[..8], noisy[..8]);
    for options in ["--threads 3", "--instant"] {
        assert_eq!(words(&format!("--poison 1 {options}")), noisy, "{options}");
    }
}

#[test]
fn a_correct_job_gives_the_same_results_and_cycles() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    for job in ["add_one.toml", "matmul.toml"] {
        assert_eq!(sandbox.result(&format!("{job} --poison 7")), sandbox.result(job), "{job}");
    }
}

#[test]
fn a_checkpoint_keeps_the_noise_and_asks_for_its_seed() {
    let sandbox = Sandbox::new();
    sandbox.build("a", PEEKS, "");
    let (whole, _) = sandbox.result("a.elf --poison 5 --checkpoint own --checkpoint-at 100");
    assert!(sandbox.read("own").len() < 8 << 20, "the noise is compressed");
    sandbox.write("other", of_another_build(&sandbox.read("own")));
    for name in ["own", "other"] {
        assert_eq!(sandbox.result(&format!("a.elf --poison 5 --resume {name}")).0, whole, "{name}");
    }
    sandbox.ttsim("run a.elf --resume other").assert_fails(2, &["saved with --poison 5"]);
}
