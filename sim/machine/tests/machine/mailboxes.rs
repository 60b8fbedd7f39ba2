//! `BabyRISCV/MemoryOrdering.md#mailbox-read-from-the-future` of both chips

use crate::rig::{Rig, assemble, launch, loaded, results, run, word};
use ttsim_base::CoreKind;
use ttsim_chip::{ChipSpec, Options};
use ttsim_isa::Arch::{self, Blackhole, Wormhole};
use ttsim_machine::Stop;
use ttsim_traces::LogicalCoord;

/// What BRISC reads from its own empty mailbox, if it runs `later` after the load, and whether more is left there.
fn read_before(arch: Arch, plain: bool, later: &str) -> Option<[u32; 2]> {
    let spec = ChipSpec::of(arch);
    let tile = spec.layout.translated(spec.worker(LogicalCoord { column: 0, row: 0 }).unwrap());
    let mut chip = Rig::new(spec, Options { plain, ..Options::default() });
    let source =
        format!("li t0, 0xFFEC0000; li t1, 123; lw t2, 0(t0); {later}; report 0, t2; lw t2, 4(t0); report 1, t2; exit");
    launch(&mut chip, tile, CoreKind::Brisc, &assemble(&source));
    (run(&mut chip) == Stop::Exited(0)).then(|| [0x100, 0x104].map(|address| word(&mut chip, tile, address)))
}

#[test]
fn a_read_of_an_empty_mailbox_is_answered_by_a_later_store_that_can_start() {
    let add = |count| format!(".rept {count}; addi t3, t3, 0; .endr");
    let cases = [
        ("sw t1, 0(t0)".to_owned(), [true, true]),
        (format!("mv t3, t0; {}; sw t1, 0(t3)", add(5)), [true, true]),
        // The retire queue is full.
        (format!("mv t3, t0; {}; sw t1, 0(t3)", add(6)), [false, false]),
        // Neither chip forwards from one of several writers, and Wormhole only from the instruction just before.
        (format!("mv t3, t0; ori t3, t3, 0; nop; {}; sw t1, 0(t3)", add(3)), [false, false]),
        ("mv t3, t0; .rept 5; nop; .endr; sw t1, 0(t3)".to_owned(), [true, false]),
        ("sw t2, 0(t0)".to_owned(), [false, false]),
    ];
    for (later, ends) in cases {
        for (arch, ends) in [Blackhole, Wormhole].into_iter().zip(ends) {
            for plain in [false, true] {
                assert_eq!(read_before(arch, plain, &later), ends.then_some([123, 0]), "{arch:?}: {later}");
            }
        }
    }
}

#[test]
fn a_core_may_read_an_answer_before_it_sends_the_question() {
    let mut chip = loaded("li t0, 0xFFEC1000; li t1, 41; lw t2, 0(t0); sw t1, 0(t0); report 0, t2; exit");
    let answer = "li t0, 0xFFEC0000; lw t1, 0(t0); addi t1, t1, 1; sw t1, 0(t0)
                  .rept 50; nop; .endr; lw t1, 4(t0); report 1, t1; exit";
    launch(&mut chip, crate::rig::FIRST, CoreKind::Trisc0, &assemble(answer));
    assert_eq!(results(&mut chip), [42, 0]);
}
