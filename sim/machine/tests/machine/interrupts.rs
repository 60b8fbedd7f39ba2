//! The interrupt controller. `PIC.md`, `NoC/Interrupts.md`

use crate::rig::{FIRST, assemble, chip, fault, launch, loaded, results, xy};
use ttsim_base::CoreKind;
use ttsim_chip::Options;

const PIC: &str = r"
    .equ SW_INT_EN, 0xFFB13000; .equ HW_INT_EN, 0xFFB13004; .equ INT_NO, 0xFFB13008
    .equ SW_INT, 0xFFB13018; .equ HW_INT, 0xFFB13098; .equ INT_PC, 0xFFB130A8
    .macro handle irq, label
        li t5, INT_PC + 4 * \irq; lla t6, \label; sw t6, 0(t5)
    .endm
    .macro get register, address
        li \register, \address; lw \register, 0(\register)
    .endm
";

#[test]
fn a_software_irq_is_a_queue_of_one_word_that_a_read_empties() {
    let source = "put SW_INT + 8, 77; get a1, SW_INT + 8; get a2, SW_INT + 8; report 0, a1; report 1, a2; exit";
    assert_eq!(results(&mut loaded(&format!("{PIC}{source}"))), [77, 0]);
}

#[test]
fn handlers_do_not_nest_take_turns_and_cannot_write_csrs() {
    // The handler logs each IRQ in a nibble of s1. It clears none until its fourth run.
    let source = "
        handle 1, handler; handle 5, handler; put SW_INT + 4, 1; put SW_INT + 20, 1; put SW_INT + 8, 1
        put SW_INT_EN, 0x22
        li s3, 4
    wait: bne s2, s3, wait
        csrr a1, 0x7C3; csrr a2, 0xBCA; lla a3, wait; sub a2, a2, a3; report 0, s1; report 1, a1; report 2, a2; exit
    handler:
        get a4, INT_NO; slli s1, s1, 4; or s1, s1, a4; addi s2, s2, 1; csrwi 0x7C3, 9
        li a4, 4; bne s2, a4, 1f; get a4, SW_INT + 4; get a4, SW_INT + 20
    1:  mret";
    assert_eq!(results(&mut loaded(&format!("{PIC}{source}"))), [0x1515, 0, 0]);
}

#[test]
fn an_interrupt_reaches_a_parked_core_and_a_blocked_one_in_the_same_cycle_as_in_the_plain_twin() {
    // The second wait is on an empty mailbox, which the handler fills.
    for wait in ["1: beqz s1, 1b", "get a1, 0xFFEC0000"] {
        let waiter = assemble(&format!(
            "{PIC} handle 0, handler; put SW_INT_EN, 1; {wait}; report 0, s1; csrr a1, mcycle; report 1, a1; exit
            handler: get s1, SW_INT; li a4, 0xFFEC0000; sw a4, 0(a4); mret"
        ));
        let raiser = assemble(&format!("{PIC} li a1, 3000; 1: addi a1, a1, -1; bnez a1, 1b; put SW_INT, 42; exit"));
        let [fast, plain] = [false, true].map(|plain| {
            let mut chip = chip(Options { plain, ..Options::default() });
            launch(&mut chip, FIRST, CoreKind::Brisc, &waiter);
            launch(&mut chip, FIRST, CoreKind::Trisc0, &raiser);
            results::<2>(&mut chip)
        });
        assert_eq!((fast[0], fast), (42, plain), "{wait}");
    }
}

#[test]
fn an_niu_interrupts_when_its_reads_have_returned() {
    let source = format!(
        "{PIC} handle 33, handler; put NIU + 0x178, 1 << 3; put HW_INT_EN, 2; put NIU + 0x18, 3 << 10
        request READ, {}, 0x8000, {}, 0x9000, 1024
    1:  beqz s1, 1b
        get a1, HW_INT + 4; report 0, s1; report 1, s2; report 2, s3; report 3, s4; report 4, a1; exit
    handler:
        get s1, INT_NO; get s2, HW_INT + 4; get s3, NIU + 0x378; get s4, READS; mret",
        xy(2, 2),
        xy(1, 2)
    );
    assert_eq!(results(&mut loaded(&source)), [33, 1, 3, 1, 0]);
}

#[test]
fn mret_needs_a_handler() {
    assert!(fault("mret").contains("mret outside an interrupt handler"));
}
