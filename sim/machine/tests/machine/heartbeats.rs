//! Loops that count while they wait are skipped, and end in the cycle and with the bytes that reference mode gives.

use crate::rig::{FIRST, Rig, assemble, chip, launch, run, word, xy};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use ttsim_base::CoreKind;
use ttsim_chip::{ChipSpec, Options, Speed};
use ttsim_machine::{HostPort, Machine, Stop};
use ttsim_traces::{Cycle, TranslatedCoord};

const SECOND: TranslatedCoord = TranslatedCoord { x: 5, y: 4 };
const BEAT: u32 = 0x1C;
const FLAG: u32 = 0x400;

/// Each polls `FLAG`, counts in `s2`, and stores something at `BEAT`. The first three can be skipped.
const LOOPS: [&str; 9] = [
    "1: addi s2, s2, 1; slli a5, s2, 16; srli a5, a5, 16; or a5, a5, a4; sw a5, 0x1C(zero); lw a0, 0x400(zero); beqz a0, 1b",
    "1: lbu a0, 0x400(zero); addi a5, s2, -3; xor a3, a5, a4; beqz a0, 2f; j 3f; 2: sb a3, 0x1C(zero); mv s2, a5; j 1b; 3:",
    "1: fence; add s2, s2, s3; mul a5, s2, s2; sw a5, 0x20(zero); sw s2, 0x1C(zero); sw s2, 0x84(zero)
     lw a0, 0x400(zero); beqz a0, 1b",
    // The count ends the loop, chooses an address, sets a division's time, or passes through memory.
    "li a3, 700; 1: addi s2, s2, 1; sw s2, 0x1C(zero); lw a0, 0x400(zero); bgeu s2, a3, 2f; beqz a0, 1b; 2:",
    "1: addi s2, s2, 1; andi a5, s2, 0xFC; sw s2, 0x600(a5); sw s2, 0x1C(zero); lw a0, 0x400(zero); beqz a0, 1b",
    "1: addi s2, s2, 1; divu a5, s2, s3; sw s2, 0x1C(zero); lw a0, 0x400(zero); beqz a0, 1b",
    "1: lw a5, 0x1C(zero); addi s2, s2, 1; add a5, a5, s2; sw a5, 0x1C(zero); lw a0, 0x400(zero); beqz a0, 1b",
    // A sum of the count is carried from round to round, and a store seldom changes anything.
    "1: addi s2, s2, 1; add s4, s4, s2; sw s2, 0x1C(zero); lw a0, 0x400(zero); beqz a0, 1b",
    "1: addi s2, s2, 1; srli a5, s2, 7; sw a5, 0x1C(zero); lw a0, 0x400(zero); beqz a0, 1b",
];

fn waits(setup: &str, body: &str) -> Vec<u8> {
    assemble(&format!(
        "{setup}; li a4, 0xAABB0000; li s3, 5; {body}
         li a1, 0xFFB121F0; lw a1, 0(a1); report 0, a1; report 1, s2; report 2, s4; report 3, a5; exit"
    ))
}

fn memory(chip: &mut Rig, tile: TranslatedCoord) -> Vec<u8> {
    let mut bytes = vec![0; 0x1000];
    chip.read(tile, 0, &mut bytes).map(|()| bytes).unwrap()
}

#[test]
fn a_tile_that_reads_the_heartbeat_and_then_ends_it_sees_what_it_would_in_the_plain_twin() {
    let (beating, own, random) = (xy(FIRST.x, FIRST.y), xy(SECOND.x, SECOND.y), &mut SmallRng::seed_from_u64(1));
    for (setup, body) in ["no_l0", "nop"].into_iter().flat_map(|setup| LOOPS.map(|body| (setup, body))) {
        let mut delay = || format!("li a0, {}; 1: addi a0, a0, -1; bnez a0, 1b", random.random_range(1500..2500));
        let watches = assemble(&format!(
            "{}; request READ, {beating}, 0, {own}, 0x800, 256; await READS, 1
             {}; put 0x400, 1; request WRITE, {own}, 0x400, {beating}, 0x400, 4; exit",
            delay(),
            delay()
        ));
        let waits = waits(setup, body);
        let [fast, plain] = [false, true].map(|plain| {
            let mut chip = chip(Options { plain, ..Options::default() });
            launch(&mut chip, FIRST, CoreKind::Brisc, &waits);
            launch(&mut chip, SECOND, CoreKind::Brisc, &watches);
            assert_eq!(run(&mut chip), Stop::Exited(0));
            (chip.stats(), memory(&mut chip, FIRST), memory(&mut chip, SECOND))
        });
        assert!(fast == plain, "{setup}; {body}");
    }
}

fn on_wormhole(body: &str, options: Options) -> (Rig, TranslatedCoord) {
    let mut chip = Rig::new(ChipSpec::named("wormhole").unwrap(), options);
    let tile = chip.worker(0, 0);
    launch(&mut chip, tile, CoreKind::Brisc, &waits("nop", body));
    (chip, tile)
}

#[test]
fn a_host_sees_the_heartbeat_of_the_plain_twin_whenever_it_looks() {
    for (body, seed) in LOOPS.into_iter().zip(0..) {
        let [fast, plain] = [false, true].map(|plain| {
            let (mut chip, tile) = on_wormhole(body, Options { plain, ..Options::default() });
            let (random, mut seen) = (&mut SmallRng::seed_from_u64(seed), Vec::new());
            for _ in 0..20 {
                let until = chip.horizon() + random.random_range(1..900_u32);
                if random.random_ratio(1, 10) {
                    let run = |machine: &mut Machine, until| machine.run(until);
                    HostPort::default().wait_for_memory(&mut chip, run).unwrap();
                } else {
                    chip.run(until);
                }
                seen.push((chip.stats(), chip.tile(chip.id(tile)).unwrap().peek(BEAT)));
            }
            chip.write(tile, FLAG.into(), &[1]).unwrap();
            assert_eq!(run(&mut chip), Stop::Exited(0));
            (seen, chip.stats(), memory(&mut chip, tile))
        });
        assert_eq!((fast.0, fast.1), (plain.0, plain.1), "{body}");
        assert!(fast.2 == plain.2, "{body}");
    }
}

/// To execute these rounds would take a day.
#[test]
fn ten_trillion_cycles_of_a_heartbeat_are_skipped() {
    for body in &LOOPS[..3] {
        let (mut chip, _) = on_wormhole(body, Options::default());
        let [short, long] = [1_000, 10_000_000_000_000].map(|until| {
            assert_eq!(chip.run(Cycle(until)), Stop::Reached);
            chip.stats().instructions as f64 / until as f64
        });
        assert!((long / short - 1.0).abs() < 0.1, "{short} and {long} instructions in a cycle");
    }
}

#[test]
fn a_heartbeat_has_caught_up_when_a_fault_ends_the_run() {
    let faults = assemble("li a0, 3000; 1: addi a0, a0, -1; bnez a0, 1b; .word 0xFFFFFFFF");
    let [fast, plain] = [false, true].map(|plain| {
        let (mut chip, tile) = on_wormhole(LOOPS[0], Options { plain, ..Options::default() });
        let other = chip.worker(1, 1);
        launch(&mut chip, other, CoreKind::Brisc, &faults);
        assert!(matches!(run(&mut chip), Stop::Fault(_)));
        word(&mut chip, tile, BEAT)
    });
    assert!(fast.abs_diff(plain) <= 2, "{fast:#x} and {plain:#x}");
}

#[test]
fn at_the_instant_speed_a_heartbeat_takes_few_instructions_and_still_beats_and_ends() {
    for body in &LOOPS[..3] {
        let (mut chip, tile) = on_wormhole(body, Options::default());
        chip.run(Cycle(1000));
        chip.set_speed(Speed::Instant);
        let [early, late] = [4_000_000, 8_000_000].map(|until| {
            chip.run(Cycle(until));
            memory(&mut chip, tile)
        });
        assert!(early != late && chip.stats().instructions < 200_000, "{body}");
        chip.write(tile, FLAG.into(), &[1]).unwrap();
        assert_eq!(run(&mut chip), Stop::Exited(0));
    }
}

#[test]
fn an_instant_run_that_is_restored_finds_the_heartbeat_in_the_same_turn() {
    let body = format!("li a0, 30000; 1: addi a0, a0, -1; bnez a0, 1b; {}", LOOPS[0]);
    let [straight, restored] = [false, true].map(|restores| {
        let (mut chip, _) = on_wormhole(&body, Options { instant: true, ..Options::default() });
        chip.run(Cycle(50_000));
        if restores {
            let mut state = Vec::new();
            chip.save(&mut state).and_then(|()| chip.restore(&mut state.as_slice())).unwrap();
        }
        chip.run(Cycle(500_000));
        chip.stats()
    });
    assert_eq!(straight, restored);
}
