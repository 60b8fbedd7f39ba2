//! Transactions through the NIUs. `NoC/README.md`, `NoC/Counters.md`

use crate::rig::{FIRST, assemble, fault, launch, loaded, results, run, word, xy};
use ttsim_base::CoreKind;
use ttsim_machine::Stop;
use ttsim_traces::{Cycle, TranslatedCoord};

/// The cycle in which a posted write of one word from the first tile shows at `to`.
fn arrival(to: TranslatedCoord) -> u64 {
    let mut chip = loaded(&format!(
        "put 0x1000, 7; request POSTED_WRITE, {}, 0x1000, {}, 0x2000, 4; exit",
        xy(1, 2),
        xy(to.x, to.y)
    ));
    assert_eq!(run(&mut chip), Stop::Exited(0));
    assert_eq!(word(&mut chip, to, 0x2000), 7);
    chip.stats().cycles
}

#[test]
fn each_hop_adds_nine_cycles_and_noc_0_only_goes_right_and_down() {
    let neighbour = arrival(TranslatedCoord { x: 2, y: 2 });
    for (x, y, hops) in [(1, 3, 1), (3, 2, 2), (16, 2, 15), (5, 7, 9), (16, 11, 24)] {
        assert_eq!(arrival(TranslatedCoord { x, y }) - neighbour, 9 * (hops - 1), "({x},{y})");
    }
}

#[test]
fn a_read_lands_only_when_its_flits_do() {
    let mut chip = loaded(&format!(
        "request READ, {}, 0x40, {}, 0x2000, 64
         li a1, 0x2000; lw a2, 0(a1); report 0, a2; await READS, 1; lw a2, 0(a1); report 1, a2; exit",
        xy(17, 12),
        xy(1, 2)
    ));
    // Another endpoint of the same channel.
    chip.write(TranslatedCoord { x: 17, y: 14 }, 0x40, &[9, 0, 0, 0]).unwrap();
    assert_eq!(results(&mut chip), [0, 9]);
}

#[test]
fn long_transfers_are_split_and_run_at_the_rate_of_the_link_or_of_dram() {
    const BYTES: u32 = 64 * 16384;
    // The published timings are 61.9 and 46.3 bytes a cycle.
    for (case, from, rate) in
        [("L1", TranslatedCoord { x: 2, y: 2 }, 60.0..64.0), ("DRAM", TranslatedCoord { x: 17, y: 12 }, 45.0..48.0)]
    {
        let (source, here) = (xy(from.x, from.y), xy(1, 2));
        let mut chip = loaded(&format!("request READ, {source}, 0, {here}, 0x80000, {BYTES}; await READS, 64; exit"));
        let data: Vec<u8> = (0..BYTES).map(|index| (index % 251) as u8).collect();
        chip.write(from, 0, &data).unwrap();
        results::<0>(&mut chip);
        let mut copy = vec![0; data.len()];
        chip.read(FIRST, 0x8_0000, &mut copy).unwrap();
        assert!(copy == data, "{case}");
        let measured = f64::from(BYTES) / chip.stats().cycles as f64;
        assert!(rate.contains(&measured), "{case}: {measured}");
    }
}

#[test]
fn a_slow_receiver_stalls_the_core_that_issues() {
    let issue_cycles = |to: u32| {
        let [cycles] = results(&mut loaded(&format!(
            "prepare POSTED_WRITE, {}, 0x1000, {to}, 0, 4096; li s0, 100; csrr s1, mcycle
             1: await NIU + 0x40, 0; put NIU + 0x40, 1; addi s0, s0, -1; bnez s0, 1b
             csrr s2, mcycle; sub s2, s2, s1; report 0, s2; exit",
            xy(1, 2)
        )));
        cycles
    };
    // A link takes 65 cycles for each, and DRAM 87; the buffers between hold a dozen.
    assert!((6300..6800).contains(&issue_cycles(xy(2, 2))));
    assert!((7400..8000).contains(&issue_cycles(xy(18, 15))));
}

#[test]
fn a_multicast_reaches_the_tensix_tiles_of_its_rectangle_and_each_acknowledges() {
    let rectangle = xy(6, 3) << 12 | xy(10, 4);
    let source = format!(
        "put 0x1000, 5; request WRITE | MULTICAST, {}, 0x1000, {rectangle}, 0x3000, 16; await ACKS, 6; exit",
        xy(1, 2)
    );
    let mut chip = loaded(&source);
    results::<0>(&mut chip);
    for (x, y) in [5, 6, 7, 10, 11].into_iter().flat_map(|x| (2..=5).map(move |y| (x, y))) {
        let inside = (6..=10).contains(&x) && (3..=4).contains(&y);
        assert_eq!(word(&mut chip, TranslatedCoord { x, y }, 0x3000), if inside { 5 } else { 0 }, "({x},{y})");
    }
}

#[test]
fn an_atomic_returns_the_old_value_and_its_transaction_id_counts_it() {
    let mut chip = loaded(&format!(
        "put NIU + 0x28, 3; put NIU + 0x18, 5 << 10; request ATOMIC, {}, 0x2004, {}, 0x100, 0x107D
         li a1, NIU + 0x240; lw a2, 4 * 5(a1); report 1, a2; await NIU + 0x200, 1; lw a2, 4 * 5(a1); report 2, a2
         li a1, NIU + 0x37C; lw a2, 0(a1); report 3, a2; exit",
        xy(4, 4),
        xy(1, 2)
    ));
    let far = TranslatedCoord { x: 4, y: 4 };
    chip.write(far, 0x2004, &[40, 0, 0, 0]).unwrap();
    assert_eq!(results(&mut chip), [40, 1, 0, 1 << 5]);
    assert_eq!(word(&mut chip, far, 0x2004), 43);
}

#[test]
fn byte_enables_choose_the_bytes_that_are_written() {
    let mut chip = loaded(&format!(
        "put 0x1004, 0x44332211; request WRITE | 4, {0}, 0x1000, {0}, 0x100, 0x50; await ACKS, 1; exit",
        xy(1, 2)
    ));
    chip.write(FIRST, 0x100, &[0xEE; 8]).unwrap();
    assert_eq!(results(&mut chip), [0xEEEE_EEEE, 0xEE33_EE11]);
}

#[test]
fn a_request_that_breaks_a_rule_names_it() {
    let here = xy(1, 2);
    let cases = [
        (format!("READ, {}, 0x20, {here}, 0x2000, 64", xy(17, 12)), "equal modulo 64"),
        (format!("WRITE, {here}, 0x1004, {}, 0x2000, 64", xy(2, 2)), "equal modulo 16"),
        (format!("READ, {}, 0, {here}, 0x2000, 64", xy(1, 42)), "no tile is at (1,42)"),
        (format!("READ, {}, 0x17FFF0, {here}, 0x2000, 64", xy(2, 2)), "past the end of L1"),
        (format!("ATOMIC, {}, 0, {here}, 0x2000, 0x107C", xy(17, 12)), "only on L1"),
        (format!("READ, {}, 0, {here}, 0x2000, 64", xy(8, 3)), "not modelled"),
        (format!("READ, {}, 0, {here}, 0x2000, 64", xy(19, 24)), "no host program"),
        (format!("READ, {}, 0xFFB00000, {here}, 0x2000, 4", xy(2, 2)), "nothing is mapped"),
    ];
    for (request, expected) in cases {
        let message = fault(&format!("request {request}; await READS, 9"));
        assert!(message.contains(expected) && message.contains("tile (1,2), BRISC, pc 0x20"), "{message}");
    }
}

#[test]
fn running_in_slices_changes_nothing() {
    let source = format!("request READ, {}, 0, {}, 0x8000, 20000; await READS, 2; exit", xy(18, 20), xy(1, 2));
    let (mut whole, mut sliced) = (loaded(&source), loaded(&source));
    run(&mut whole);
    let stop = (1..).map(|slice| sliced.run(Cycle(7 * slice))).find(|stop| *stop != Stop::Reached);
    assert_eq!((stop, sliced.stats()), (Some(Stop::Exited(0)), whole.stats()));
}

#[test]
fn a_tile_that_has_opted_out_of_multicasts_neither_takes_nor_acknowledges_one() {
    let rectangle = xy(2, 2) << 12 | xy(3, 2);
    let mut chip = loaded(&format!(
        "put 0x1000, 5; request WRITE | MULTICAST, {}, 0x1000, {rectangle}, 0x3000, 16; exit",
        xy(1, 2)
    ));
    let [absent, present] = [2, 3].map(|x| TranslatedCoord { x, y: 2 });
    chip.write(absent, 0xFFB2_0108, &0x305_u32.to_le_bytes()).unwrap();
    results::<0>(&mut chip);
    assert_eq!([absent, present].map(|tile| word(&mut chip, tile, 0x3000)), [0, 5]);
    assert_eq!(word(&mut chip, FIRST, 0xFFB2_0204), 1);
}

#[test]
fn misuse_of_an_initiator_gets_a_note() {
    let (here, far) = (xy(1, 2), xy(2, 2));
    let long = format!("request READ, {far}, 0, {here}, 0x80000, 0x80000");
    let cases = [
        (format!("{long}; put NIU, 0"), "still busy"),
        (format!("request READ, {far}, 16, {here}, 0x80010, 20000"), "not aligned to a flit"),
        (format!("request READ | 0xC080, {far}, 0, {here}, 0x80000, 16"), "wrong class"),
        (
            format!("request READ | 0x40, {far}, 0, {here}, 0x80000, 16; request READ, {here}, 0, {here}, 0x80000, 16"),
            "linked",
        ),
    ];
    for (source, expected) in cases {
        let mut chip = loaded(&format!("{source}; exit"));
        run(&mut chip);
        let notes = chip.take_notes();
        assert!(notes.iter().any(|(_, note)| note.what.contains(expected)), "{expected}: {notes:?}");
    }
}

/// The cycles that each of a run of short reads from a tile adds.
fn read_interval(from: u32) -> u64 {
    let [short, long] = [100, 200].map(|count| {
        let mut chip = loaded(&format!(
            "prepare READ, {from}, 0, {}, 0x2000, 64; li a1, NIU; li a2, 1; li a3, {count}
             1: lw a4, 0x40(a1); bnez a4, 1b; sw a2, 0x40(a1); addi a3, a3, -1; bnez a3, 1b
             await READS, {count}; exit",
            xy(1, 2)
        ));
        results::<0>(&mut chip);
        chip.stats().cycles
    });
    (long - short + 50) / 100
}

/// Cards take 34 cycles for each read of L1 and 16.4 for each of DRAM, however short.
#[test]
fn short_reads_come_no_faster_than_their_endpoint_takes_requests() {
    assert_eq!([read_interval(xy(2, 2)), read_interval(xy(17, 12))], [34, 16]);
}

/// On a card, a write of 2 KiB is acknowledged 34 cycles later than one of 128 bytes: the time of its flits.
#[test]
fn dram_acknowledges_writes_at_the_rate_of_the_link_until_its_buffer_is_full() {
    let time = |bytes: u32| {
        let (here, dram, packets) = (xy(1, 2), xy(17, 12), bytes.div_ceil(16384));
        let mut chip =
            loaded(&format!("request WRITE, {here}, 0x80000, {dram}, 0, {bytes}; await ACKS, {packets}; exit"));
        results::<0>(&mut chip);
        chip.stats().cycles as f64
    };
    let rate = |bytes: u32| f64::from(bytes) / (time(2 * bytes) - time(bytes));
    assert!((60.0..68.0).contains(&rate(16 << 10)), "{}", rate(16 << 10));
    assert!((46.0..48.0).contains(&rate(256 << 10)), "{}", rate(256 << 10));
}

/// On cards, where four cores poll for their next kernel, long writes take 3% more than their flits.
#[test]
fn cores_that_poll_l1_slow_the_nocs_reads_of_it() {
    let time = |pollers: &[CoreKind]| {
        let (here, there) = (xy(1, 2), xy(2, 2));
        let mut chip = loaded(&format!(
            "request WRITE, {here}, 0x80000, {there}, 0, 1 << 19; await ACKS, 32; put 0x1000, 1; exit"
        ));
        pollers.iter().for_each(|&core| launch(&mut chip, FIRST, core, &assemble("no_l0; await 0x1000, 1; exit")));
        results::<0>(&mut chip);
        chip.stats().cycles as f64
    };
    let slowdown = time(&[CoreKind::Trisc0, CoreKind::Trisc1, CoreKind::Trisc2, CoreKind::Ncrisc]) / time(&[]);
    assert!((1.015..1.035).contains(&slowdown), "{slowdown}");
}
