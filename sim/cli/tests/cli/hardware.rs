//! Kernels on which a card does something that a plain reading of the code would not suggest.

use crate::support::{Outcome, Sandbox};
use std::path::Path;

/// A program of `hardware/`, built for a chip.
struct Kernel {
    sandbox: Sandbox,
    name: &'static str,
    arch: &'static str,
}

impl Kernel {
    fn new(name: &'static str, arch: &'static str) -> Self {
        let (sandbox, crate_root) = (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
        assert_eq!(sandbox.ttsim("new .").status, Some(0));
        let source = std::fs::read(crate_root.join(format!("tests/cli/hardware/{name}.c"))).unwrap();
        sandbox.write(&format!("{name}.c"), source);
        sandbox.tool("make", &format!("ARCH={arch} OUT={arch} {arch}/{name}.elf"));
        Self { sandbox, name, arch }
    }

    fn run(&self, options: &str) -> Outcome {
        let Self { sandbox, name, arch } = self;
        sandbox.ttsim(&format!("run -q --arch {arch} {arch}/{name}.elf {options}"))
    }

    /// The kernel prints `stdout`, and even `--check` has nothing to say.
    #[track_caller]
    fn assert_clean(&self, stdout: &str) {
        let outcome = self.run("--check");
        assert_eq!((outcome.status, &*outcome.stdout, &*outcome.stderr), (Some(0), stdout, ""));
    }

    /// The kernel ends well, with a report that has all these words.
    #[track_caller]
    fn assert_reports(&self, words: &[&str]) {
        let outcome = self.run("");
        outcome.assert_exits(0, "");
        words.iter().for_each(|word| assert!(outcome.stderr.contains(word), "no `{word}` in: {}", outcome.stderr));
    }
}

#[test]
fn the_same_mistake_on_two_lines_is_named_twice() {
    Kernel::new("misaligned", "blackhole").assert_reports(&["a misaligned load", "misaligned.c:7", "misaligned.c:8"]);
}

#[test]
fn a_missing_sfpnop_is_reported_by_line_where_the_chip_does_not_wait() {
    Kernel::new("no_sfpnop", "wormhole").assert_reports(&["warning: [missing-sfpnop]", "no_sfpnop.c:8"]);
    Kernel::new("no_sfpnop", "blackhole").assert_clean("");
}

#[test]
fn a_seed_restarts_blackholes_generator_only_if_a_core_stores_it() {
    Kernel::new("seed", "blackhole").assert_clean("f173cc27 c5cf309e\nf8b9e613 e2e7984f\n");
}

#[test]
fn movd2a_writes_four_rows_from_any_row_of_src_a() {
    Kernel::new("movd2a", "blackhole").assert_clean("7 8 9 10 ");
}

#[test]
fn both_nocs_on_one_dram_endpoint_hang_only_blackhole() {
    let kernel = Kernel::new("both_nocs", "blackhole");
    kernel.assert_reports(&["warning: [dram-on-both-nocs]", "SYS-1419", "both_nocs.c:12"]);
    kernel.run("--check").assert_fails(125, &["[dram-on-both-nocs]"]);
    Kernel::new("both_nocs", "wormhole").assert_clean("");
}

#[test]
fn reserved_dram_and_the_local_ram_of_a_core_in_reset_are_reported() {
    let kernel = Kernel::new("unanswered", "blackhole");
    kernel.assert_reports(&[
        "reserved area at the top of a DRAM",
        "unanswered.c:10",
        "[local-ram-in-reset]",
        "unanswered.c:12",
    ]);
    assert_eq!(kernel.run("--check").status, Some(125));
}

#[test]
fn fence_i_gets_a_note() {
    for arch in ["blackhole", "wormhole"] {
        Kernel::new("fence_i", arch).assert_reports(&["ttsim: note: fence.i", "fence_i.c:6"]);
    }
}

#[test]
fn zeroacc_with_revert_gets_a_note_on_wormhole() {
    Kernel::new("revert", "wormhole").assert_reports(&["ttsim: note: ZEROACC with Revert", "revert.c:6"]);
}

#[test]
fn a_later_store_answers_a_read_of_an_empty_mailbox() {
    ["blackhole", "wormhole"].into_iter().for_each(|arch| Kernel::new("future", arch).assert_clean("123\n"));
}

#[test]
fn sys_heapinfo_is_answered_with_four_unknown_limits() {
    Kernel::new("heap", "blackhole").assert_clean("00001");
}
