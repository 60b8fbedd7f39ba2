//! Cores that wait for each other: parking, mailboxes, resets and stale caches.

use crate::rig::{FIRST, assemble, fault, launch, loaded, results, run};
use ttsim_base::CoreKind;
use ttsim_chip::Activity;
use ttsim_machine::Stop;
use ttsim_traces::Cycle;

#[test]
fn a_poll_that_nothing_can_end_is_stuck_and_names_its_word() {
    let mut chip = loaded("no_l0; await 0x1234 * 4, 1");
    assert_eq!(chip.run(Cycle::NEVER), Stop::Stuck);
    assert_eq!(chip.tile(chip.id(FIRST)).unwrap().activity(CoreKind::Brisc), Activity::Spinning(&[(0x1234 * 4, 0)]));
}

#[test]
fn a_poll_through_a_function_with_its_stack_in_l1_is_stuck_too() {
    let source = "li sp, 0x9000; 1: jal 2f; beqz a0, 1b; exit; 2: sw ra, 0(sp); lw a0, 0x400(zero); lw ra, 0(sp); ret";
    assert_eq!(run(&mut loaded(source)), Stop::Stuck);
}

#[test]
fn a_loop_that_counts_is_not_stuck() {
    assert_eq!(loaded("1: addi a0, a0, 1; j 1b").run(Cycle(100_000)), Stop::Reached);
}

#[test]
fn a_parked_core_is_credited_its_instructions() {
    let mut chip =
        loaded("no_l0; await 0x1000, 1; csrr a1, minstret; csrr a2, mcycle; report 0, a1; report 1, a2; exit");
    launch(
        &mut chip,
        FIRST,
        CoreKind::Ncrisc,
        &assemble("li a0, 60000; 1: addi a0, a0, -1; bnez a0, 1b; put 0x1000, 1; exit"),
    );
    let [instructions, cycles] = results(&mut chip);
    // A round is a fence of 4 cycles, a load of 8 and a branch.
    assert!((120_000..120_100).contains(&cycles), "{cycles}");
    assert!(instructions.abs_diff(cycles * 3 / 13) < 20, "{instructions}");
}

#[test]
fn the_l0_cache_keeps_a_stale_word_until_a_fence() {
    let mut chip = loaded(
        "li t0, 1 << 24; csrs 0x7c0, t0; li a1, 0x1000; lw a2, 0(a1)
         li t1, 0xFFEC1000; sw a1, 0(t1); lw a3, 0(t1)
         lw a2, 0(a1); report 0, a2; fence; lw a2, 0(a1); report 1, a2; exit",
    );
    launch(
        &mut chip,
        FIRST,
        CoreKind::Trisc0,
        &assemble("li t1, 0xFFEC0000; lw a1, 0(t1); sw a1, 0(a1); sw a1, 0(t1); exit"),
    );
    assert_eq!(results(&mut chip), [0, 0x1000]);
}

#[test]
fn a_pc_buf_read_by_brisc_waits_until_the_trisc_has_taken_everything() {
    let mut chip = loaded(
        "put 0xFFE90000, 11; put 0xFFE90000, 22; lw a1, 0(t5); lw a1, 0x200(zero); report 0, a1; put 0xFFE90000, 0; exit",
    );
    let worker = "li t0, 0xFFE80000; 1: lw a1, 0(t0); add a2, a2, a1; sw a2, 0x200(zero); bnez a1, 1b; exit";
    launch(&mut chip, FIRST, CoreKind::Trisc1, &assemble(worker));
    assert_eq!(results(&mut chip), [33]);
}

#[test]
fn changed_code_runs_only_after_an_invalidation() {
    // The word is `li a1, 2`; bit 0 of configuration word 185 invalidates BRISC's cache.
    let mut chip = loaded(
        "jal 1f; li t0, 0x00200593; la t1, 1f; sw t0, 0(t1); fence; jal 1f; report 0, a1
         put 0xFFEF0000 + 4 * 185, 1; lw t0, 0(t5); lw t0, 0(zero); jal 1f; report 1, a1; exit
         1: li a1, 1; ret",
    );
    assert_eq!(results(&mut chip), [1, 2]);
}

#[test]
fn a_core_leaves_reset_at_its_reset_address_with_its_ram_cleared() {
    let mut chip = loaded(
        "put 0xFFB18000, 9; put 0xFFB12228, 0x7000; put 0xFFB12234, 1; put 0xFFB121B0, 0x46000; await 0x104, 1; exit",
    );
    chip.write(
        FIRST,
        0x7000,
        &assemble("li a1, 0xFFB00000; lw a1, 0(a1); addi a1, a1, 5; report 0, a1; put 0x104, 1; 1: j 1b"),
    )
    .unwrap();
    assert_eq!(results(&mut chip), [5, 1]);
}

#[test]
fn a_guests_mistakes_are_faults() {
    let cases = [
        (".word 0xFFFFFFFF", "illegal instruction 0xffffffff"),
        ("li a0, 0x200000; lw a0, 0(a0)", "load from 0x200000, where nothing is mapped"),
        ("put 0xFFB02000, 1", "store to 0xffb02000"),
        ("li a0, 0xFFB00000; jr a0", "only from L1"),
        ("li a0, 0x1002; jr a0", "aligned"),
        ("li a0, 0xFFB00000; amoadd.w a0, a0, (a0)", "only on L1"),
        ("ebreak", "ebreak"),
        ("li a7, 64; li a1, 0x17FFFF; li a2, 2; ecall", "neither L1 nor local RAM"),
    ];
    for (source, expected) in cases {
        let message = fault(source);
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(run(&mut loaded("li a0, 3; li a7, 93; ecall")), Stop::Exited(3));
}

#[test]
fn a_fault_has_the_cycle_of_its_instruction_and_a_wild_jump_the_jumps_address() {
    for mistake in [".word 0xFFFFFFFF", "jr a1", "jr 2(zero)"] {
        let Stop::Fault(fault) =
            run(&mut loaded(&format!("li a1, 1 << 24; li a0, 2000; 1: addi a0, a0, -1; bnez a0, 1b; {mistake}")))
        else {
            panic!("{mistake}");
        };
        assert!((4000..4050).contains(&fault.at.0), "{fault}");
        assert_eq!(fault.breach.site().map(|site| site.pc), Some(0x2_0010), "{fault}");
    }
}

#[test]
fn a_poll_of_local_ram_sees_a_write_by_the_slow_path_whenever_it_comes() {
    let poll = assemble("li a1, 0xFFB00100; 1: lw a0, 0(a1); beqz a0, 1b; exit");
    for delay in 0..24 {
        let mut chip = loaded(&format!(".rept {delay}; nop; .endr; put 0xFFB16100, 1; exit"));
        launch(&mut chip, FIRST, CoreKind::Ncrisc, &poll);
        assert_eq!(run(&mut chip), Stop::Exited(0), "{delay}");
    }
}

#[test]
fn lines_that_cores_print_a_byte_at_a_time_stay_whole() {
    let print = |letter: char| {
        format!(
            ".irp byte, '{letter}', '{letter}', 10, '.'; li a1, 0xFFB00000; li a0, \\byte; sb a0, 0(a1); li a2, 1; li a7, 64; ecall; .endr; exit"
        )
    };
    let mut chip = loaded(&print('a'));
    launch(&mut chip, FIRST, CoreKind::Ncrisc, &assemble(&print('b')));
    run(&mut chip);
    assert_eq!(chip.take_output(), b"aa\nbb\n..");
}
