//! The long idle loops of Ethernet tiles are skipped, with the cycles and bytes that reference mode gives.

use crate::ethernet::{BOARDS, bytes, cluster, linked, program};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use ttsim_chip::Options;
use ttsim_machine::{Machine, Stop};
use ttsim_traces::Cycle;

/// Eight polls of a stream's register and of L1, in each lap. A credit ends the loop.
const POLLS: &str = "li s5, 8; 2: li a0, CREDITS; lw a1, 0(a0); bnez a1, 9f; lw a1, 0x400(zero); add a2, a1, a0
                     slli a2, a2, 1; xor a2, a2, a0; fence; nop; nop; addi s5, s5, -1; bnez s5, 2b";

/// What each lap does after its polls. The first three can be skipped.
const TAILS: [&str; 5] = [
    // A count in a register, a heartbeat every 16 laps, and a call every 100.
    "addi s2, s2, 1; slli s2, s2, 16; srli s2, s2, 16; andi a3, s2, 15; bnez a3, 3f; or a3, s2, s6; sw a3, 0x1C(zero)
     3: addi s3, s3, 1; li a3, 100; bltu s3, a3, 1b; li s3, 0; jal 8f; j 1b",
    // The count lives on the stack.
    "lhu a3, 2(sp); addi a3, a3, 1; sh a3, 2(sp); andi a4, a3, 7; bnez a4, 1b; sw a3, 0x1C(zero); j 1b",
    // A timeout ends the loop.
    "addi s2, s2, 1; sw s2, 0x1C(zero); li a3, 700; bltu s2, a3, 1b; signal 5; j 9f",
    // The count chooses an address, or sets a division's time.
    "addi s2, s2, 1; andi a3, s2, 0xFC; sw s2, 0x600(a3); j 1b",
    "addi s2, s2, 1; divu a3, s2, s7; sw a3, 0x1C(zero); j 1b",
];

fn router(board: &str, tail: &str) -> Vec<u8> {
    let setup = if board == "p300" { "no_l0" } else { "nop" };
    program(&format!(
        "{setup}; li sp, 0xFFB00800; li s6, 0xDCBA0000; li s7, 5; 1: {POLLS}; {tail}
         8: sw ra, 8(sp); ret
         9: clock 0; report 1, s2; report 2, s3; report 3, a3; report 4, ra; exit"
    ))
}

fn signals_after(rounds: u32) -> Vec<u8> {
    program(&format!("li a0, {rounds}; 1: addi a0, a0, -1; bnez a0, 1b; signal 1; exit"))
}

#[test]
fn a_packet_wakes_an_idle_router_as_it_does_in_the_plain_twin() {
    let random = &mut SmallRng::seed_from_u64(1);
    for (board, tail) in BOARDS.into_iter().flat_map(|board| TAILS.map(|tail| (board, tail))) {
        let (router, sender) = (router(board, tail), signals_after(random.random_range(60_000..70_000)));
        let slices = Vec::from_iter((0..6).map(|_| random.random_range(5_000..20_000_u32)));
        let [plain, fast, unwatched] = [(true, false), (false, false), (false, true)].map(|(plain, is_unwatched)| {
            let (mut machine, [tile, _]) =
                linked(cluster(board, &[]), Options { plain, ..Options::default() }, [&router, &sender]);
            if is_unwatched {
                machine.leave_idle_tiles_behind();
            }
            let mut seen = Vec::new();
            for &slice in &slices {
                machine.run(machine.horizon() + slice);
                if slice % 2 == 0 {
                    machine.catch_up();
                    seen.push((machine.stats(), machine.tile(tile).unwrap().peek(0x1C)));
                }
            }
            assert_eq!(machine.run(Cycle(1_000_000)), Stop::Exited(0));
            (seen, machine.stats(), bytes(&mut machine, tile, 0, 0x800))
        });
        assert!(fast == plain && unwatched == plain, "{board}: {tail}");
    }
}

/// How often the router's tile is visited in a run to cycle `until`.
fn visits(machine: &mut Machine, until: Cycle) -> u32 {
    machine.leave_idle_tiles_behind();
    let mut visits = 0;
    while machine.horizon() < until {
        machine.run((machine.next_activity() + 1000).min(until));
        visits += 1;
    }
    visits
}

#[test]
fn an_idle_router_is_seldom_visited_at_either_speed_and_still_beats_and_wakes() {
    let waits = program("await CREDITS, 1; signal 1; exit");
    for (board, instant) in BOARDS.into_iter().flat_map(|board| [(board, false), (board, true)]) {
        for tail in &TAILS[..2] {
            let options = Options { instant, ..Options::default() };
            let (mut machine, [tile, peer]) = linked(cluster(board, &[]), options, [&router(board, tail), &waits]);
            let beats = [5_000_000, 10_000_000].map(|until| {
                let visits = visits(&mut machine, Cycle(until));
                assert!(visits < 250, "{board}, {instant}: {visits} of 5000 slices");
                bytes(&mut machine, tile, 0x1C, 4)
            });
            assert_ne!(beats[0], beats[1]);
            machine.write(peer, 0xFFB4_0020, &1_u32.to_le_bytes()).unwrap();
            assert_eq!(machine.run(Cycle(10_020_000)), Stop::Exited(0), "{board}, {instant}");
        }
    }
}

#[test]
fn a_timeout_in_an_idle_loop_ends_at_the_instant_speed_too() {
    let options = Options { instant: true, ..Options::default() };
    let (mut machine, _) =
        linked(cluster("n300", &[]), options, [&router("n300", TAILS[2]), &program("await CREDITS, 5; exit")]);
    assert_eq!(machine.run(Cycle(1_000_000)), Stop::Exited(0));
}

#[test]
fn a_long_loop_that_repeats_its_state_is_still_a_hang() {
    let router = router("n300", "addi s2, s2, 1; andi s2, s2, 63; j 1b");
    let (mut machine, _) = linked(cluster("n300", &[]), Options::default(), [&router, &program("exit")]);
    assert_eq!(machine.run(Cycle(10_000_000)), Stop::Stuck);
}
