//! `BabyRISCV/README.md`, and the `rv_bare` rows of the published timings.

use crate::rig::{FIRST, assemble, chip, launch, loaded, results};
use ttsim_base::CoreKind;
use ttsim_chip::Options;

/// The cycles that one more copy of `body` costs, in sixteenths, with warm caches and predictor.
fn sixteenths(setup: &str, body: &str) -> u32 {
    let timed = |copies: u32, index: u32| {
        format!(
            "li s0, 4\n 1: csrr s1, mcycle\n .rept {copies}\n {body}\n .endr\n csrr s2, mcycle\n addi s0, s0, -1\n bnez s0, 1b
             sub s2, s2, s1\n report {index}, s2\n fence\n"
        )
    };
    let [short, long] = results(&mut loaded(&format!("{setup}\n{}{}exit", timed(16, 0), timed(32, 1))));
    long - short
}

#[test]
fn a_dependent_load_takes_its_regions_latency() {
    let cases = [
        ("local RAM", "", 0xFFB0_0000_u32, 2),
        ("L1 with an L0 hit", "li t0, 1 << 24; csrs 0x7c0, t0", 0x1000, 2),
        ("L1", "no_l0", 0x1000, 8),
        ("mailbox", "", 0xFFEC_0004, 3),
        ("Tensix GPR", "", 0xFFE0_0000, 4),
        ("NIU register", "", 0xFFB2_0204, 7),
        ("stream register", "", 0xFFB4_0028, 7),
        ("local RAM by the slow path", "", 0xFFB1_4000, 8),
    ];
    for (region, setup, address, latency) in cases {
        // Each of these words holds zero; the addition takes a cycle of its own.
        let cycles = sixteenths(&format!("{setup}; li a1, {address}"), "lw a2, 0(a1); add a1, a1, a2");
        assert_eq!(cycles, 16 * (latency + 1), "{region}");
    }
}

#[test]
fn operations_take_their_documented_cycles() {
    let cases = [
        ("addi a1, a1, 1", 16),
        ("mul a1, a1, a3", 2 * 16),
        ("mul a2, a1, a3", 16),
        ("divu a2, a1, zero", 2 * 16),
        ("divu a2, a4, a3", 33 * 16),
        ("divu a2, a3, a3", 6 * 16),
        ("fence", 4 * 16),
        ("amoadd.w a3, a3, (a1)", 12 * 16),
        ("sw a3, 0(a1)", 16),
        ("sw a3, 0(a1); sw a3, 16(a1)", 2 * 5 * 16),
        ("sw a3, 0(a1); sw a3, 4(a1); sw a3, 8(a1); sw a3, 12(a1); addi a1, a1, 16", 5 * 16),
        ("lw a2, 0(a1)", 7 * 16 / 4),
    ];
    for (body, expected) in cases {
        assert_eq!(sixteenths("no_l0; li a1, 0x1000; li a3, 3; li a4, -1", body), expected, "{body}");
    }
}

#[test]
fn a_mispredicted_branch_takes_five_cycles_and_a_predicted_one_takes_one() {
    // An odd count of words gives each of up to 32 copies an entry of the predictor, but for one that the loop takes.
    for skip in ["j 2f; nop; nop; 2:", "beq zero, zero, 2f; nop; nop; 2:"] {
        assert!((16..=16 + 4).contains(&sixteenths("", skip)), "{skip}");
        assert_eq!(sixteenths("csrsi 0x7c0, 2", skip), 5 * 16);
    }
}

#[test]
fn a_warm_loop_pays_for_its_first_branch_and_its_last() {
    assert_eq!(sixteenths("", "li a1, 10; 2: addi a1, a1, -1; bnez a1, 2b"), 16 * (1 + 2 * 10 + 2 * 4));
}

#[test]
fn code_that_overflows_the_instruction_cache_runs_at_the_prefetchers_rate() {
    // 128 copies of 12 instructions are 6 KiB, and lines of four come every five cycles.
    assert_eq!(sixteenths("", ".rept 96; addi a1, a1, 1; .endr"), 16 * 96 * 5 / 4);
}

#[test]
fn of_two_cores_that_load_from_one_bank_in_one_cycle_the_second_waits() {
    let latencies = |second_address: u32| {
        let mut chip = chip(Options::default());
        for (index, (core, address)) in
            [(CoreKind::Brisc, 0x1000), (CoreKind::Trisc1, second_address)].into_iter().enumerate()
        {
            // The first round fills the instruction cache; the wait lines the cores up for the second.
            let source = format!(
                "no_l0; li a1, {address}; li s0, 2; li s3, 1000
                 1: csrr s1, mcycle; bltu s1, s3, 1b
                 sub s1, s1, s3; slli s1, s1, 2; auipc t0, 0; add t0, t0, s1; jr 12(t0); .rept 16; nop; .endr
                 csrr s1, mcycle; lw a2, 0(a1); mv a2, a2; csrr s2, mcycle
                 addi s3, s3, 1000; addi s0, s0, -1; bnez s0, 1b
                 sub s2, s2, s1; report {index}, s2; report {index}+2, s1; exit"
            );
            launch(&mut chip, FIRST, core, &assemble(&source));
        }
        let [first, second, first_start, second_start] = results(&mut chip);
        assert_eq!(first_start, second_start, "the loads are in one cycle");
        // Less the two instructions that are timed with the load.
        (first - 5, second - 5)
    };
    assert_eq!(latencies(0x1000 + 16), (8, 8));
    assert_eq!(latencies(0x1000 + 32 * 16), (8, 9));
}
