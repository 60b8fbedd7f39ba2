//! Where Wormhole's frontend and small units differ.

use crate::*;
use ttsim_base::Origin;
use ttsim_isa::tensix::control::*;
use ttsim_isa::tensix::{disassemble, fpu::MvMul, sfpu::SfpGt};
use ttsim_tensix::Stall;

fn rig() -> Rig {
    Rig::new(Arch::Wormhole, Options { simd: Simd::Auto, instant: false }).unwrap()
}

fn stall(rig: &Rig, thread: usize) -> Option<Stall> {
    rig.coprocessor.thread_status(thread).map(|status| status.stall)
}

fn wait_for_semaphore(block_mask: u16) -> u32 {
    SemWait { while_zero: true, while_max: false, semaphores: 1, block_mask }.encode()
}

#[test]
fn fields_have_each_chips_own_positions() {
    let instruction = MvMul { addr_mod: 1, ..MvMul::default() };
    assert_eq!(Arch::ALL.map(|arch| instruction.encode_on(arch)), [0x2600_4000, 0x2600_8000]);
    assert_eq!(Arch::ALL.map(|arch| disassemble(arch, 0x2600_8000)), ["MVMUL addr_mod=2", "MVMUL addr_mod=1"]);
}

#[test]
fn what_only_blackhole_has_is_refused_by_name() {
    for (word, name) in [(SfpGt::default().encode(), "SFPGT"), (ResourceDecl::default().encode(), "RESOURCEDECL")] {
        let error = rig().run(1, [word]).unwrap_err().to_string();
        assert!(error.contains(&format!("{name} is an instruction of Blackhole, which Wormhole does not")), "{error}");
    }
    assert!(rig().load(1, 0xFFBD_8000).is_err());
}

#[test]
fn the_fifos_hold_32_or_16_instructions_and_then_10() {
    let room = [0, 1, 2].map(|thread| {
        let mut rig = rig();
        rig.run(thread, [wait_for_semaphore(BLOCK_ALL)]).unwrap();
        (0..100).take_while(|_| rig.push(thread, [NOP]).is_ok()).count()
    });
    assert_eq!(room, [42, 26, 26]);
}

#[test]
fn banks_have_188_words_and_each_of_a_threads_own_takes_16_bytes() {
    let mut rig = rig();
    for (word, value) in [(151, 1), (152, 2), (188 + 3, 3)] {
        rig.store(0, CONFIG + 4 * word, value).unwrap();
    }
    assert_eq!([151, 152, 3].map(|word| rig.coprocessor.config_word(1, word)), [0, 2, 3]);
    rig.run(1, [SetC16 { new_value: 7, cfg_index: 56 }.encode()]).unwrap();
    assert_eq!(rig.load(0, CONFIG + 2 * 188 * 4 + (57 + 56) * 16).unwrap(), 7);
    assert!(rig.store(0, CONFIG + 2 * 188 * 4, 0).is_err());
    rig.store(0, CONFIG + 4 * 157, 0b10).unwrap();
    assert_eq!(rig.coprocessor.take_icache_invalidations(), 0b10);
}

#[test]
fn reg2flop_counts_from_word_52() {
    let mut rig = rig();
    rig.run(0, [set(1, 9), Reg2Flop { input_reg: 1, flop_index: 3, size_sel: 1, ..Reg2Flop::default() }.encode()])
        .unwrap();
    assert_eq!(rig.coprocessor.config_word(0, 55), 9);
}

/// `tx_issue.wh.rdcfg` and `tx_issue.wh.rdcfg_stall`: 16339 and 32727 cycles for 8192.
#[test]
fn rdcfg_holds_its_thread_for_two_cycles() {
    let read = RdCfg { cfg_index: 0, result_reg: 60 }.encode();
    let wait = StallWait { condition_mask: 1 << 13, block_mask: BLOCK_ALL }.encode_on(Arch::Wormhole);
    for (body, cycles) in [(&[read][..], 2), (&[read, wait], 4)] {
        assert_eq!(rig().time(body.repeat(200)) - rig().time(body.repeat(100)), 100 * cycles);
    }
}

#[test]
fn stallwait_has_the_src_banks_in_conditions_8_to_11() {
    let stall_for = |condition: u32| {
        let mut rig = rig();
        let wait = StallWait { condition_mask: 1 << condition, block_mask: BLOCK_ALL };
        rig.run(0, [wait.encode_on(Arch::Wormhole), NOP]).unwrap();
        stall(&rig, 0)
    };
    assert_eq!(
        [7, 8, 10, 11, 14].map(stall_for),
        [None, None, Some(Stall::SrcNotValid(0)), Some(Stall::SrcNotValid(1)), None]
    );
}

#[test]
fn a_semwait_replaces_a_wait_that_does_not_block_the_sync_unit() {
    let replacement = SemWait { while_zero: true, while_max: false, semaphores: 0, block_mask: BLOCK_ALL }.encode();
    for (mut rig, expected) in [(rig(), None), (crate::rig(), Some(Stall::SemaphoreZero(0)))] {
        rig.run(0, [wait_for_semaphore(1 << 5), replacement, set(0, 1)]).unwrap();
        assert_eq!(stall(&rig, 0), expected);
    }
}

#[test]
fn there_are_mutexes_up_to_7() {
    let mut rig = rig();
    (0..2).for_each(|thread| rig.run(thread, [AtGetM { index: 7 }.encode()]).unwrap());
    assert_eq!(stall(&rig, 1), Some(Stall::Mutex { index: 7, holder: 0 }));
    assert!(rig.run(2, [AtGetM { index: 8 }.encode()]).is_err());
}

#[test]
fn the_mover_fills_ncriscs_instruction_ram() {
    let (mut rig, code) = (rig(), Vec::from_iter(0..=255));
    rig.tile.l1.write(&mut Default::default(), Origin::HOST, 0x1000, &code).unwrap();
    for (word, value) in [(76, 0x100), (77, 0x4002), (78, 1 << 30 | 16)] {
        rig.store(0, CONFIG + 4 * word, value).unwrap();
    }
    rig.run(0, [Xmov {}.encode()]).unwrap();
    assert!(rig.tile.iram.into_iter().eq((32..).zip(code)));
}

#[test]
fn the_debug_bus_shows_src_b_where_the_manual_says() {
    let mut rig = rig();
    rig.run(0, [SetDValid { flip_src_a: false, flip_src_b: true }.encode()]).unwrap();
    assert_eq!(rig.coprocessor.debug_signals(6, 9), Some(1 << 84 | 1 << 100 | 1 << 101 | 1 << 107 | 1 << 110));
}

/// The selectors are those of tt-llk's `perf_counters/wormhole.h`.
#[test]
fn the_counters_of_waits_have_wormholes_selectors() {
    const SRCB_VALID: u32 = 36;
    const NONZERO_SEM_2: u32 = 61;
    let mut rig = rig();
    rig.coprocessor.store_perf_register(rig.now, 0x08, 1);
    rig.run(1, [StallWait { condition_mask: 1 << 11, block_mask: BLOCK_ALL }.encode_on(Arch::Wormhole)]).unwrap();
    rig.run(2, [wait_for_semaphore(BLOCK_ALL)]).unwrap();
    let counts = [SRCB_VALID - 3, SRCB_VALID, NONZERO_SEM_2, NONZERO_SEM_2 + 1].map(|selector| {
        rig.coprocessor.store_perf_register(rig.now + 100, 0x04, selector << 8);
        rig.coprocessor.load_perf_register(rig.now + 100, BRISC, 0x104, &mut rig.tile.events)
    });
    assert_eq!(counts.map(|count| count >= 100), [false, true, true, false]);
}

#[test]
fn storeind_has_the_manuals_sizes() {
    for (size, expected) in [(1, [0x44, 0x33, 0x22, 0x11]), (2, [0x44, 0x33, 0, 0])] {
        let mut rig = rig();
        rig.set_gprs(0, &[0x100, 0, 0x1122_3344]);
        let store = StoreInd { data_reg: 2, offset_half_reg: 2, size, to_l1: true, ..StoreInd::default() };
        rig.run(0, [store.encode_on(Arch::Wormhole)]).unwrap();
        assert_eq!(rig.tile.l1.peek()[0x1000..0x1004], expected, "size {size}");
    }
}
