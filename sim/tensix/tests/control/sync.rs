//! Semaphores, mutexes and the Wait Gate.

use crate::*;
use ttsim_isa::tensix::control::*;
use ttsim_tensix::{Stall, ThreadStatus};
use ttsim_traces::Cycle;

const BLOCK_SCALAR: u16 = 1 << 5;

fn stall(rig: &Rig, thread: usize) -> Option<Stall> {
    rig.coprocessor.thread_status(thread).map(|status| status.stall)
}

#[test]
fn a_semaphore_saturates_at_0_and_15_whatever_its_maximum() {
    let mut rig = rig();
    rig.run(0, [SemInit { semaphores: 0b110, new_value: 1, new_max: 2 }.encode()]).unwrap();
    rig.run(1, [SemPost { semaphores: 0b010 }.encode(), SemGet { semaphores: 0b100 }.encode()].repeat(20)).unwrap();
    assert_eq!([4, 8].map(|offset| rig.load(2, SEMAPHORES + offset).unwrap()), [15, 0]);
    rig.store(0, SEMAPHORES + 4, 1).unwrap();
    rig.store(0, SEMAPHORES + 8, 0).unwrap();
    assert_eq!([4, 8].map(|offset| rig.coprocessor.peek(CoreKind::Trisc0, SEMAPHORES + offset)), [Some(14), Some(1)]);
}

/// `tx_issue.bh.setdma_stall`: 24542 cycles for 8192 pairs.
#[test]
fn a_wait_that_is_already_met_blocks_for_one_cycle() {
    let wait = StallWait { condition_mask: 1 << 10, block_mask: BLOCK_ALL }.encode();
    let read_config = RdCfg { cfg_index: 0, result_reg: 60 }.encode();
    for first in [set(60, 7), read_config] {
        assert_eq!(rig().time([first, wait].repeat(100)), 3 * 100 - 1);
    }
}

#[test]
fn a_wait_holds_only_the_kinds_of_instruction_in_its_block_mask() {
    let mut rig = rig();
    let wait = SemWait { while_zero: true, while_max: false, semaphores: 1 << 3, block_mask: BLOCK_SCALAR }.encode();
    for (pc, word) in (0..).zip([wait, NOP, SemPost { semaphores: 1 }.encode(), set(0, 5)]) {
        rig.coprocessor.push(rig.now, trisc(0, pc), 0, word).unwrap();
    }
    rig.settle().unwrap();
    let (site, wait_site) = (trisc(0, 3), Some(trisc(0, 0)));
    let expected = ThreadStatus { word: set(0, 5), site, wait_site, stall: Stall::SemaphoreZero(3) };
    assert_eq!(rig.coprocessor.thread_status(0), Some(expected));
    assert_eq!((rig.load(0, SEMAPHORES).unwrap(), rig.gpr(0), rig.coprocessor.next_event()), (1, 0, Cycle::NEVER));

    rig.store(1, SEMAPHORES + 12, 0).unwrap();
    assert_eq!([rig.gpr(0), rig.gpr(0)], [0, 5]);
}

#[test]
fn a_wait_is_forgotten_once_its_condition_has_held() {
    let mut rig = rig();
    rig.run(0, [SemWait { while_zero: true, while_max: false, semaphores: 1, block_mask: BLOCK_ALL }.encode()])
        .unwrap();
    rig.run(1, [SemPost { semaphores: 1 }.encode(), SemGet { semaphores: 1 }.encode()]).unwrap();
    rig.run(0, [set(0, 5)]).unwrap();
    assert_eq!(rig.gpr(0), 5);
}

#[test]
fn a_producer_waits_while_the_semaphore_is_at_its_maximum() {
    let mut rig = rig();
    let wait = SemWait { while_zero: false, while_max: true, semaphores: 2, block_mask: 1 << 1 }.encode();
    rig.run(1, [SemInit { semaphores: 2, new_value: 0, new_max: 2 }.encode()]).unwrap();
    rig.run(1, [wait, SemPost { semaphores: 2 }.encode()].repeat(3)).unwrap();
    assert_eq!((stall(&rig, 1), rig.load(1, SEMAPHORES + 4).unwrap()), (Some(Stall::SemaphoreAtMax(1)), 2));
}

#[test]
fn a_released_mutex_goes_to_the_next_thread_in_turn() {
    let mut rig = rig();
    for thread in [1, 0, 2] {
        rig.run(thread, [AtGetM { index: 4 }.encode()]).unwrap();
    }
    rig.run(0, [AtRelM { index: 4 }.encode()]).unwrap();
    rig.run(1, [AtRelM { index: 4 }.encode()]).unwrap();
    assert_eq!([stall(&rig, 0), stall(&rig, 2)], [Some(Stall::Mutex { index: 4, holder: 2 }), None]);
    assert!(rig.run(1, [AtGetM { index: 1 }.encode()]).unwrap_err().to_string().contains("no mutex 1"));
}

#[test]
fn stallwait_follows_the_ownership_of_src_banks() {
    let mut rig = rig();
    rig.run(1, [StallWait { condition_mask: 1 << 8, block_mask: BLOCK_ALL }.encode(), NOP]).unwrap();
    assert_eq!(stall(&rig, 1), Some(Stall::SrcNotValid(1)));
    let hand_over = SetDValid { flip_src_a: false, flip_src_b: true }.encode();
    rig.run(0, [hand_over, hand_over, StallWait { condition_mask: 1 << 6, block_mask: BLOCK_ALL }.encode(), NOP])
        .unwrap();
    assert_eq!([stall(&rig, 0), stall(&rig, 1)], [Some(Stall::SrcNotFree(1)), None]);
    rig.coprocessor.soft_reset(rig.now, 1 << 16);
    rig.settle().unwrap();
    assert!(rig.coprocessor.thread_idle(0));
}

#[test]
fn streamwait_ends_when_the_streams_register_reaches_the_target() {
    let mut rig = rig();
    let wait = StreamWait { stream_select: 2, condition_index: 1, target_value_lo: 3, block_mask: BLOCK_ALL };
    let configure = [(61, 9), (58, 1)].map(|(cfg_index, new_value)| SetC16 { new_value, cfg_index }.encode());
    rig.run(0, configure.into_iter().chain([wait.encode(), NOP])).unwrap();
    for (value, expected) in [(1026, Some(Stall::Stream { stream: 9, target: 1027 })), (1027, None)] {
        rig.tile.registers.insert(0xFFB4_9000 + 4 * 259, value);
        rig.coprocessor.streams_changed(rig.now);
        rig.settle().unwrap();
        assert_eq!(stall(&rig, 0), expected);
    }
}

/// `tx_issue`: three threads take three times as long on one unit, and no longer on `NOP`.
#[test]
fn threads_share_a_unit_evenly() {
    let read_config = RdCfg { cfg_index: 0, result_reg: 60 }.encode();
    let (set_rwc, sfpu_nop) = (0x3700_0000, 0x8F00_0000);
    let cases = [(NOP, 1), (DmaNop {}.encode(), 3), (add(60, 1), 9), (read_config, 3), (set_rwc, 3), (sfpu_nop, 3)];
    for (word, cycles) in cases {
        let (mut rig, mut pushed) = (rig(), [0; 3]);
        while rig.now < Cycle(1800) {
            rig.run_to(rig.now + 1).unwrap();
            for (thread, pushed) in pushed.iter_mut().enumerate() {
                let taken = rig.coprocessor.push(rig.now, trisc(thread, 0), thread, word).is_ok();
                *pushed += u32::from(taken && rig.now > Cycle(900));
            }
        }
        assert_eq!(pushed, [900 / cycles; 3], "{word:#x}");
    }
}
