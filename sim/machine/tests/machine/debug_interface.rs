//! One core debugs another. `WormholeB0/TensixTile/BabyRISCV/DebugInterface.md`

use crate::rig::{FIRST, assemble, chip, launch, loaded, results, run};
use ttsim_base::{CoreKind, Event};
use ttsim_chip::Options;
use ttsim_isa::rv32::Op;
use ttsim_machine::Stop;

/// Accesses to the debug registers of TRISC0.
const AGENT: &str = r"
    .equ CONTROL, 0xFFB12080
    .macro set number, value
        put CONTROL + 4, \value; put CONTROL, 0; put CONTROL, 0x80030000 | \number
    .endm
    .macro get number, register
        put CONTROL, 0; put CONTROL, 0x80020000 | \number; lw \register, 12(t5)
    .endm
    .macro await_pause
        98: get 0, s0; andi s1, s0, 1; beqz s1, 98b
    .endm
";

#[test]
fn an_agent_pauses_a_core_at_the_same_instruction_in_the_plain_twin() {
    let agent = assemble(&format!(
        "{AGENT}
         li a0, 300; 1: addi a0, a0, -1; bnez a0, 1b
         set 1, 0x80000001; await_pause; report 0, s0
         set 2, 10; set 1, 0x80000008; get 4, a1; report 1, a1
         lw a1, 8(t5); report 2, a1
         set 12, 0x30000; set 5, 0x800; set 1, 0x80000004; await_pause; report 3, s0
         set 2, 32; set 1, 0x80000008; get 4, a1; report 4, a1
         set 5, 0; set 2, 11; set 3, 1; set 1, 0x80000010; set 1, 0x80000004; await_pause; report 5, s0
         set 1, 0x80000004; exit"
    ));
    let debugged = assemble("1: addi a0, a0, 1; beqz a1, 1b; ebreak; exit");
    let [fast, plain] = [false, true].map(|plain| {
        let mut chip = chip(Options { plain, ..Options::default() });
        launch(&mut chip, FIRST, CoreKind::Brisc, &agent);
        launch(&mut chip, FIRST, CoreKind::Trisc0, &debugged);
        (results::<6>(&mut chip), chip.stats())
    });
    let [paused, count, echo, at_breakpoint, pc, at_ebreak] = fast.0;
    assert_eq!([paused, echo, at_breakpoint, pc, at_ebreak], [1, 0xC000_0004, 0x403, 0x3_0004, 9]);
    assert!(count > 250, "{count}");
    assert_eq!(fast, plain);
}

#[test]
fn an_indirect_jump_is_no_access_to_memory() {
    let mut chip = loaded("auipc a0, 0; lw a1, 0(a0); jalr zero, 12(a0); exit");
    let queue = chip.trace(FIRST);
    assert_eq!(run(&mut chip), Stop::Exited(0));
    let retired = |(_, _, event): (_, _, Event)| if let Event::Retired(step) = event { Some(step) } else { None };
    let log: Vec<_> = chip.unsubscribe(queue).0.into_iter().filter_map(retired).collect();
    let accesses: Vec<_> = log[1..3].iter().map(|step| (step.instruction.op, step.access.is_some())).collect();
    assert_eq!(accesses, [(Op::Lw, true), (Op::Jalr, false)]);
}
