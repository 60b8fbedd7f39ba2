//! Jitter breaks programs that lean on timing, and no others.

use crate::rig::{FIRST, assemble, chip, launch, results, xy};
use ttsim_base::CoreKind;
use ttsim_chip::Options;
use ttsim_traces::TranslatedCoord;

const FAR: TranslatedCoord = TranslatedCoord { x: 5, y: 7 };

/// What the first tile reports, without jitter and then for each of some seeds.
fn reports(first: &str, far: &str) -> Vec<u32> {
    let programs = [(FIRST, assemble(first)), (FAR, assemble(far))];
    let run = |jitter| {
        let mut chip = chip(Options { jitter, ..Options::default() });
        programs.iter().for_each(|(tile, code)| launch(&mut chip, *tile, CoreKind::Brisc, code));
        results::<1>(&mut chip)[0]
    };
    [None].into_iter().chain((0..24).map(Some)).map(run).collect()
}

#[test]
fn a_signal_stays_behind_its_data_on_one_virtual_channel() {
    let (here, there) = (xy(FAR.x, FAR.y), xy(FIRST.x, FIRST.y));
    let sender = format!(
        "put 0x8000 + 2044, 7; put 0x400, 1
         request POSTED_WRITE | 0x80, {here}, 0x8000, {there}, 0x8000, 2048
         request POSTED_WRITE | 0x80, {here}, 0x400, {there}, 0x400, 4; exit"
    );
    let receiver = "await 0x400, 1; li a1, 0x8000; lw a1, 2044(a1); report 0, a1; exit";
    assert_eq!(reports(receiver, &sender), [7; 25]);
}

#[test]
fn a_delay_in_place_of_a_read_barrier_fails_for_some_seeds() {
    let reader = format!(
        "request READ, {}, 0x400, {}, 0x400, 16
         li a0, 250; 1: addi a0, a0, -1; bnez a0, 1b; lw a1, 0x400(zero); report 0, a1; exit",
        xy(FAR.x, FAR.y),
        xy(FIRST.x, FIRST.y)
    );
    let seen = reports(&reader, "put 0x400, 7; exit");
    assert!(seen[0] == 7 && seen[1..].contains(&0) && seen[1..].contains(&7), "{seen:?}");
}
