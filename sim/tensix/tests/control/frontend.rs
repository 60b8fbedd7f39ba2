//! FIFOs, expanders and TTSync.

use crate::*;
use ttsim_base::Blame;
use ttsim_isa::tensix::control::*;
use ttsim_tensix::Blocked;
use ttsim_traces::Cycle;

const RUN_MOP: u32 = 0x0180_0000;

fn block_for_ever() -> u32 {
    SemWait { while_zero: true, while_max: false, semaphores: 1, block_mask: BLOCK_ALL }.encode()
}

/// Programs template 1 to emit `word` `count` times.
fn program_mop(rig: &mut Rig, count: u32, word: u32) {
    for (index, value) in (0..).zip([1, count, NOP, NOP, NOP, word, NOP, word, word]) {
        rig.store(0, MOP_CONFIG + 4 * index, value).unwrap();
    }
}

/// How many pushes a stalled thread takes, at `per_cycle` in each cycle.
fn capacity(site: Site, per_cycle: usize) -> usize {
    let mut rig = rig();
    rig.run(0, [block_for_ever()]).unwrap();
    let mut push = |count: usize| rig.coprocessor.push(rig.now + 1 + (count / per_cycle) as u32, site, 0, NOP);
    (0..100).position(|count| push(count) == Err(Blocked::Retry)).unwrap()
}

#[test]
fn a_stalled_thread_takes_29_pushes_or_32_with_fusion_or_10_from_brisc() {
    assert_eq!([capacity(trisc(0, 0), 1), capacity(trisc(0, 0), 4), capacity(BRISC, 1)], [29, 32, 10]);
}

/// `rv_queue`: on a p150, 64, 128 and 1024 pushes take 107, 299 and 2987 cycles, and 100 more with a drain. About
/// ten of each are the core's own.
#[test]
fn pushes_of_adddmareg_run_29_ahead_of_the_scalar_unit() {
    for (pushes, silicon) in [(64, 107), (128, 299), (1024, 2987)] {
        let mut rig = rig();
        rig.push(0, vec![add(60, 1); pushes]).unwrap();
        let pushed = rig.now;
        rig.load(0, COPROCESSOR_DONE).unwrap();
        assert_eq!((silicon - pushed.0, rig.now - pushed), (1, 90), "{pushes} pushes");
    }
}

#[test]
fn a_mop_is_followed_by_an_idle_cycle_unless_another_mop_comes() {
    let mut rig = rig();
    program_mop(&mut rig, 8, set(0, 0));
    assert_eq!(rig.time([RUN_MOP, RUN_MOP]), 16);
    assert_eq!(rig.time([RUN_MOP, NOP]), 10);
}

#[test]
fn a_replay_inside_a_mop_hides_the_idle_cycle() {
    let mut rig = rig();
    let replay = Replay { load: false, exec: false, count: 2, index: 0 };
    rig.run(0, [Replay { load: true, ..replay }.encode(), NOP, NOP]).unwrap();
    program_mop(&mut rig, 4, replay.encode());
    assert_eq!(rig.time([RUN_MOP, NOP]), 9);
}

#[test]
fn a_recording_executes_only_on_request_and_wraps_round_the_buffer() {
    for (exec, recorded) in [(false, 0), (true, 7)] {
        let mut rig = rig();
        rig.run(0, [Replay { load: true, exec, count: 3, index: 30 }.encode(), add(0, 1), add(0, 2), add(0, 4)])
            .unwrap();
        assert_eq!(rig.gpr(0), recorded);
        rig.run(0, [Replay { load: false, exec, count: 2, index: 31 }.encode()]).unwrap();
        assert_eq!(rig.gpr(0), recorded + 6);
    }
}

#[test]
fn the_mop_expander_is_done_when_its_last_instruction_is_in_the_fifos() {
    let mut rig = rig();
    program_mop(&mut rig, 30, add(0, 1));
    rig.push(0, [RUN_MOP]).unwrap();
    rig.load(0, MOP_EXPANDER_DONE).unwrap();
    assert_eq!(rig.gpr(0), 20);
    program_mop(&mut rig, 1, add(0, 63));
    rig.settle().unwrap();
    assert_eq!((rig.gpr(0), rig.tile.events.take_notes().len()), (30, 0));
}

#[test]
fn changing_the_configuration_of_a_running_mop_is_noted() {
    let mut rig = rig();
    program_mop(&mut rig, 30, add(0, 1));
    rig.push(0, [RUN_MOP]).unwrap();
    program_mop(&mut rig, 31, add(0, 1));
    assert_eq!(rig.tile.events.take_notes()[0].kind, ttsim_base::NoteKind::Undefined { page: "MOPExpander.md".into() });
}

#[test]
fn a_bad_instruction_stops_the_run_with_the_site_of_its_push() {
    let cases = [
        (trisc(1, 0x40), 0xFF00_0000, Blame::Program),
        (BRISC, RUN_MOP, Blame::Program),
        (BRISC, RstDma {}.encode(), Blame::NotModelled),
    ];
    for (site, word, blame) in cases {
        let mut rig = rig();
        rig.coprocessor.push(Cycle::ZERO, site, 1, word).unwrap();
        let breach = rig.settle().unwrap_err();
        assert_eq!((breach.site(), breach.blame()), (Some(site), blame), "{breach}");
    }
}

#[test]
fn auto_ttsync_holds_an_access_behind_a_push_that_uses_the_resource() {
    let declare_read_only = ResourceDecl { class: 0, resources: 1 << 5, linger_time: 1 }.encode();
    for (tracking, declaration, seen) in [(0, NOP, 0), (0x14, NOP, 2), (0x11, NOP, 0), (0x14, declare_read_only, 0)] {
        let mut rig = rig();
        rig.run(0, [SetC16 { new_value: tracking, cfg_index: 56 }.encode(), declaration]).unwrap();
        rig.push(0, [add(0, 1); 2]).unwrap();
        assert_eq!(rig.gpr(0), seen, "tracking {tracking:#x}");
    }
}

#[test]
fn auto_ttsync_tells_banks_and_unpackers_apart() {
    let unpacr_1 = 0x4280_0000;
    let (base_address_0, base_address_1, bank_1) = (76, 124, 224);
    let cases = [
        (0x11, base_address_0, true),
        (0x11, bank_1 + base_address_1, false),
        (0x13, base_address_0, false),
        (0x13, base_address_1, true),
    ];
    for (tracking, word, held) in cases {
        let mut rig = rig();
        rig.run(0, [SetC16 { new_value: tracking, cfg_index: 56 }.encode(), block_for_ever(), unpacr_1]).unwrap();
        assert_eq!(rig.store(0, CONFIG + 4 * word, 1).is_err(), held, "tracking {tracking:#x}, word {word}");
    }
}

#[test]
fn the_status_csrs_show_what_is_queued() {
    let mut rig = rig();
    rig.run(1, [block_for_ever(), add(0, 1), SemPost { semaphores: 2 }.encode()]).unwrap();
    let (queued, sfpu_cc) = (1 << 2 | 1 << 7 | 1 << 8, 1 << 11 | 1 << 24);
    assert_eq!(rig.coprocessor.queue_status(CoreKind::Trisc1), queued | queued << 13 | sfpu_cc);
    assert_eq!(rig.coprocessor.busy_status(rig.now, CoreKind::Trisc0), queued << 11);
    assert_eq!(rig.coprocessor.instruction_buffer_status(), 0b101_0111);
}

#[test]
fn a_triscs_reset_discards_what_its_mop_expander_has_not_emitted() {
    let mut rig = rig();
    rig.run(0, [block_for_ever()].into_iter().chain([add(0, 1); 20])).unwrap();
    rig.coprocessor.soft_reset(rig.now, 1 << 12);
    rig.settle().unwrap();
    rig.store(0, SEMAPHORES, 0).unwrap();
    rig.settle().unwrap();
    assert_eq!(rig.gpr(0), 10);
}
