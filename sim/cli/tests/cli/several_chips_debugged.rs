//! Faults, hangs and races of kernels that talk over a link, and the debuggers there.

use crate::gdb::debug;
use crate::support::{Outcome, Sandbox};
use std::sync::LazyLock;

/// Chip 0 sends a buffer to chip 1, which tells a worker. The argument chooses a mistake.
const EXCHANGE: &str = r#"#include "ethernet.h"
enum { RIGHT, EARLY_READ, EARLY_SIGNAL, REUSE, NO_SIGNAL, STUCK, CYCLE, FAULT };
static volatile uint32_t buffer[256] __attribute__((aligned(64)));
static void send(uint32_t mistake) {
    if (mistake == STUCK) semaphore_wait(0, 1);
    if (mistake == CYCLE) eth_wait(1, 1);
    if (mistake == EARLY_SIGNAL) eth_signal(0, 1);
    eth_send((void *)buffer, (void *)buffer, sizeof buffer);
    if (mistake == NO_SIGNAL) return;
    if (mistake != EARLY_SIGNAL) eth_signal(0, 1);
    if (mistake == REUSE) buffer[0] = 1;
    eth_wait(1, 1);
    if (mistake == RIGHT) buffer[0] = 2;
}
static void receive(uint32_t mistake) {
    struct noc noc;
    noc_open(&noc, 0);
    assert(mistake != FAULT);
    if (mistake == EARLY_READ) (void)buffer[100];
    eth_wait(0, 1);
    (void)buffer[0];
    eth_signal(1, 1);
    semaphore_add(&noc, 0, 0, 0, 1);
    noc_atomic_barrier(&noc);
}
static int link(const struct tt_kernel *kernel) {
    (chip_number() ? receive : send)(kernel->args[0]);
    return 0;
}
TT_KERNEL(erisc0, link);
static int work(const struct tt_kernel *kernel) {
    (void)kernel;
    semaphore_wait(0, 1);
    return 0;
}
TT_KERNEL(brisc, work);
"#;
const MISTAKES: [&str; 8] = ["right", "early_read", "early_signal", "reuse", "no_signal", "stuck", "cycle", "fault"];
const BOARDS: [&str; 2] = ["p300", "n300"];

/// A folder with a manifest for each mistake.
fn exchange() -> Sandbox {
    static ELFS: LazyLock<[(String, Vec<u8>); 2]> = LazyLock::new(|| {
        let sandbox = Sandbox::new();
        assert_eq!(sandbox.ttsim("new mine").status, Some(0));
        sandbox.write("mine/a.c", EXCHANGE);
        ["blackhole", "wormhole"].map(|arch| {
            sandbox.tool("make", &format!("-C mine ARCH={arch} OUT={arch} {arch}/a.elf"));
            (format!("{arch}/a.elf"), sandbox.read(&format!("mine/{arch}/a.elf")))
        })
    });
    let sandbox = Sandbox::new();
    ELFS.iter().for_each(|(name, bytes)| sandbox.write(name, bytes));
    for (number, name) in MISTAKES.iter().enumerate() {
        let places = ["chips = '0'\nethernet = 'next'", "chips = '1'\nethernet = 'previous'", "chips = '1'"];
        let kernels = places.map(|place| format!("[[kernel]]\nelf = '{{arch}}/a.elf'\n{place}\nargs = [{number}]\n"));
        sandbox
            .write(&format!("{name}.toml"), format!("version = 3\n{}[[semaphore]]\nname = 'go'\n", kernels.concat()));
    }
    sandbox
}

/// The run has failed, and has said these things in this order.
#[track_caller]
fn assert_reports(outcome: &Outcome, expected: &[&str]) {
    assert_eq!(outcome.status, Some(125), "{}", outcome.stderr);
    expected.iter().fold(outcome.stderr.as_str(), |rest, words| {
        rest.split_once(words).unwrap_or_else(|| panic!("no `{words}` in its place in:\n{}", outcome.stderr)).1
    });
}

#[test]
fn a_race_over_a_link_is_found_with_both_sides_and_its_correct_twin_is_silent() {
    let sandbox = exchange();
    for options in BOARDS.into_iter().flat_map(|board| [board.into(), format!("{board} --instant")]) {
        let run = |name: &str| sandbox.ttsim(&format!("run -q --check --board {options} {name}.toml"));
        let right = run("right");
        assert_eq!((right.status, right.stderr.as_str()), (Some(0), ""), "{options}");
        for (name, kind, line) in [
            ("early_read", "[signal-before-data]", "a.c:19"),
            ("early_signal", "[signal-before-data]", "a.c:21"),
            ("reuse", "[source-reused]", "a.c:11"),
        ] {
            let outcome = run(name);
            assert_reports(&outcome, &[kind, "the send over the link: Ethernet tile", "on chip 0, ERISC0", "a.c:8"]);
            assert_reports(&outcome, &[kind, line]);
            assert_eq!(outcome.stderr.matches("ttsim: error: [").count(), 1, "{}", outcome.stderr);
        }
    }
}

#[test]
fn a_hang_leads_over_the_link_to_the_kernel_that_is_stuck_or_has_finished() {
    let sandbox = exchange();
    for board in BOARDS {
        let run = |name: &str| sandbox.ttsim(&format!("run -q --board {board} {name}.toml"));
        let (stuck, headline) = (run("stuck"), "on chip 0 waits for semaphore 0");
        assert!(stuck.stderr.lines().next().unwrap().contains(headline), "{}", stuck.stderr);
        let chain = ["a.c:5", "on chip 1, ERISC0", "on chip 0, which is stuck too", "a.c:20", "on chip 1, BRISC"];
        assert_reports(&stuck, &chain);
        assert_eq!(stuck.stderr.matches(", PC 0x").count(), 3, "{}", stuck.stderr);
        let finished = ["on chip 1 waits for the stream register", "on chip 0, where ERISC0 has finished", "a.c:20"];
        assert_reports(&run("no_signal"), &finished);
        assert_reports(
            &run("cycle"),
            &["a cycle of waits: ERISC0 of", "on chip 0", "on chip 1", "waits for the first"],
        );
    }
}

#[test]
fn a_link_that_is_down_leads_the_report_only_if_it_has_lost_packets() {
    let sandbox = exchange();
    for board in BOARDS {
        let run = |name: &str| sandbox.ttsim(&format!("run -q --board {board} --link 0-1,down=7 {name}.toml"));
        let cause =
            [": the link between Ethernet tile", "on chip 1 has been down since cycle 7, and has lost 2 packets"];
        assert_reports(&run("right"), &cause);
        let stuck = run("stuck");
        assert!(stuck.status == Some(125) && !stuck.stderr.contains("has been down"), "{}", stuck.stderr);
    }
}

#[test]
fn a_fault_names_the_chip_and_the_line() {
    let outcome = exchange().ttsim("run -q --board n300 fault.toml");
    assert_reports(&outcome, &["ebreak", "Ethernet tile 0 (NoC 9,0) on chip 1, ERISC0, PC", "a.c:18"]);
}

#[test]
fn the_trace_and_gdb_show_the_chips_that_are_chosen() {
    let sandbox = exchange();
    let traced = |options: &str| {
        let trace = sandbox.ttsim(&format!("run -q --board p300 {options} right.toml")).stderr;
        let tiles = trace.lines().map(|line| line.split_whitespace().nth(1).unwrap().split(',').next().unwrap());
        Vec::from_iter(std::collections::BTreeSet::from_iter(tiles.map(|tile| tile[..3].to_owned())))
    };
    assert_eq!(traced("--trace"), ["0:@", "1:0", "1:@"]);
    assert_eq!(traced("--trace-chips 0"), ["0:@"]);
    assert_eq!(traced("--trace-chips 0,1- --trace-tiles 0,0"), ["1:0"]);
    sandbox.ttsim("run --board p300 --trace-chips 1-2 right.toml").assert_fails(2, &["--trace-chips", "no chip 2"]);

    let commands = "info threads; break eth_signal; continue; backtrace; delete; continue";
    let expected = ["on chip 1, ERISC0", "(tile 0,0 (NoC 1,2) on chip 1, BRISC", "a.c:22", "exited normally"];
    debug(&sandbox, "--board p300 --gdb-chips 1 right.toml", "blackhole/a.elf", commands, &expected)
        .assert_exits(0, "");
}
