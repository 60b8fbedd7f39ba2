//! Reference mode and the fast path agree on random programs in which cores wait for each other in many ways.

use crate::rig::{assemble, chip, launch, run, word, xy};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use ttsim_base::{ChipId, CoreKind, EventMask};
use ttsim_chip::Options;
use ttsim_machine::{EventQueue, Stop};
use ttsim_traces::{Cycle, TranslatedCoord};

const TILES: [TranslatedCoord; 3] =
    [TranslatedCoord { x: 1, y: 2 }, TranslatedCoord { x: 2, y: 2 }, TranslatedCoord { x: 12, y: 7 }];
const ROUNDS: u32 = 6;
/// Words that count the rounds finished: one for each core, and one for the tile before.
const FLAGS: u32 = 0x400;
const STREAM_FLAGS: u32 = 0xFFB4_0028;

fn work(random: &mut SmallRng, core: CoreKind, here: TranslatedCoord) -> String {
    let address = 0x8000 + 4 * random.random_range(0..64);
    match random.random_range(0..8) {
        0 => format!("li a0, {}; 1: addi a0, a0, -1; bnez a0, 1b", random.random_range(1..400)),
        1 => format!("li a1, {address}; .rept 9; lw a2, 0(a1); add s1, s1, a2; sw s1, 20(a1); .endr"),
        2 => format!("li a1, {address}; csrr a2, minstret; amoadd.w a2, a2, (a1); add s1, s1, a2"),
        3 => format!("csrwi 0x7c0, {}", 8 * random.random_range(0..2)),
        4 if core != CoreKind::Ncrisc => "put 0xFFEF0000 + 4 * 185, 31".into(),
        // ADDDMAREG, more of them than the FIFO holds.
        5 if core.thread().is_some() => {
            ".rept 50; .word 0x58800000 << 2 & 0xFFFFFFFF | 1; .endr; li a1, 0xFFE80004; lw a1, 0(a1)".into()
        }
        6 | 7 if core == CoreKind::Brisc => {
            let far = [xy(17, 13), xy(2, 2), xy(12, 7)][random.random_range(0..3)];
            format!("request READ, {far}, 0x8000, {}, 0x8000, {}", xy(here.x, here.y), random.random_range(1..3000))
        }
        _ => "divu s1, s1, s2".into(),
    }
}

/// A loop that ends once the word at `address` has reached `round`.
fn wait(random: &mut SmallRng, address: u32, round: u32) -> String {
    let body = match random.random_range(0..5) {
        4 => "auipc a3, 8; sw a1, 0(a3); sb a5, 16(a3); lw a4, 0(a3); lw a2, 0(a4)",
        0 => "lw a2, 0(a1)",
        1 => "fence; lw a2, 0(a1)",
        2 => "li a3, 3; 2: addi a3, a3, -1; bnez a3, 2b; fence; lw a4, 0x600(zero); lbu a2, 0(a1)",
        _ => "li a3, 0xFFB00000; jal 3f; j 4f; 3: sw ra, 0(a3); fence; lw a2, 0(a1); ret; 4:",
    };
    format!("li a1, {address}; li a5, {round}; 1: {body}; bltu a2, a5, 1b")
}

/// In each round a token goes through the cores of a tile, and then on to the next tile.
fn program(random: &mut SmallRng, tile: usize, core: CoreKind, in_streams: bool) -> String {
    let (here, next, index) = (TILES[tile], TILES[(tile + 1) % TILES.len()], core.index() as u32);
    let flag = |index: u32| if in_streams { STREAM_FLAGS + 0x1000 * index } else { FLAGS + 16 * index };
    let mut lines = vec!["li s2, 3".to_owned()];
    for round in 1..=ROUNDS {
        lines.push(work(random, core, here));
        lines.push(match index {
            0 => wait(random, FLAGS + 0x100, round - u32::from(tile == 0)),
            _ => wait(random, flag(index - 1), round),
        });
        lines.push(format!(
            "csrr a2, mcycle; csrr a3, minstret; add s1, s1, a2; xor s1, s1, a3; report {}, s1",
            8 * index + round
        ));
        lines.push(work(random, core, here));
        lines.push(format!("put {}, {round}", flag(index)));
        if core == CoreKind::Brisc {
            lines.push(wait(random, flag(4), round));
            lines.push(format!(
                "put NIU + 0x28, 1; request 1, {}, {}, 0, 0, 0x107C",
                xy(next.x, next.y),
                FLAGS + 0x100
            ));
        }
    }
    lines.join("\n") + "\nexit"
}

#[test]
fn parking_windows_logging_and_saving_change_no_cycle_and_no_byte() {
    for seed in 0..6 {
        let mut random = SmallRng::seed_from_u64(seed);
        let cores = (0..TILES.len()).flat_map(|tile| CoreKind::ALL.map(|core| (tile, core)));
        let programs: Vec<_> = cores
            .map(|(tile, core)| (TILES[tile], core, assemble(&program(&mut random, tile, core, seed % 2 == 1))))
            .collect();
        let jitter = (seed >= 4).then_some(seed);
        let [fast, plain, observed] = [(false, false), (true, false), (false, true)].map(|(plain, observed)| {
            let mut chip = chip(Options { plain, jitter, ..Options::default() });
            programs.iter().for_each(|(tile, core, code)| launch(&mut chip, *tile, *core, code));
            if observed {
                let mut state = Vec::new();
                chip.run(Cycle(random.random_range(1..4000)));
                chip.save(&mut state).and_then(|()| chip.restore(&mut state.as_slice())).unwrap();
                let cores = TILES.map(|tile| CoreKind::ALL.map(|core| chip.id(tile).core(core))).concat();
                let _queues = TILES.map(|tile| chip.trace(tile));
                chip.subscribe(EventQueue::default(), |_| EventMask::all());
                while chip.machine.run(chip.machine.now() + random.random_range(1..50_u32)) == Stop::Reached {
                    chip.follow_spin(cores[random.random_range(0..cores.len())]);
                }
            }
            assert_eq!(run(&mut chip), Stop::Exited(0), "seed {seed}");
            let memory = TILES.map(|tile| {
                let mut bytes = vec![0; 0x9000];
                chip.read(tile, 0, &mut bytes).map(|()| bytes).unwrap()
            });
            (chip.stats(), memory)
        });
        assert_eq!(fast.0, plain.0, "seed {seed}");
        assert_eq!(fast.0, observed.0, "seed {seed}");
        assert!(fast.1 == plain.1 && fast.1 == observed.1, "seed {seed}");
    }
}

#[test]
fn the_count_of_threads_changes_nothing() {
    let source = format!(
        "li s0, 20; li a1, NIU + 0x148; lw s1, 0(a1); prepare READ, {}, 0, 0, 0x8000, 4096; li a1, NIU; sw s1, 0x14(a1)
         1: await NIU + 0x40, 0; put NIU + 0x40, 1; addi s0, s0, -1; bnez s0, 1b
         await READS, 20; csrr a2, mcycle; report 0, a2; exit",
        xy(17, 13)
    );
    let code = assemble(&source);
    let runs = [(1, None), (3, None), (1, Some(9)), (3, Some(9))].map(|(threads, jitter)| {
        let mut chip = chip(Options { threads, jitter, ..Options::default() });
        let tiles: Vec<_> = (0..140).map(|index| chip.worker(index % 14, index / 14)).collect();
        tiles.iter().for_each(|&tile| launch(&mut chip, tile, CoreKind::Brisc, &code));
        assert_eq!(run(&mut chip), Stop::Exited(0));
        (chip.stats(), tiles.iter().map(|&tile| word(&mut chip, tile, 0x100)).collect::<Vec<_>>())
    });
    assert_eq!((&runs[0], &runs[2]), (&runs[1], &runs[3]));
}

#[test]
fn a_fault_on_a_busy_chip_leaves_the_same_picture_at_any_count_of_threads() {
    // Every tile reads from DRAM without end, and those of one row meet an illegal instruction in the same cycle.
    let reads = format!(
        "li a1, NIU + 0x148; lw s1, 0(a1); prepare READ, {}, 0, 0, 0x8000, 512; li a1, NIU; sw s1, 0x14(a1)
         1: await NIU + 0x40, 0; put NIU + 0x40, 1; j 1b",
        xy(17, 13)
    );
    let (reads, fails) = (assemble(&reads), assemble("li a0, 900; 1: addi a0, a0, -1; bnez a0, 1b; .word -1"));
    let pictures = [1, 2, 5].map(|threads| {
        let mut chip = chip(Options { threads, ..Options::default() });
        for index in 0..42 {
            let tile = chip.worker(index % 14, index / 14);
            launch(&mut chip, tile, CoreKind::Brisc, if (15..28).contains(&index) { &fails } else { &reads });
        }
        let Stop::Fault(fault) = run(&mut chip) else { panic!("no fault") };
        assert_eq!(fault.tile, chip.id(chip.worker(1, 1)));
        let transfers: Vec<_> =
            chip.chip(ChipId::FIRST).transfers().iter().map(|it| (it.issuer, it.to_string())).collect();
        assert!(transfers.len() > 29);
        (fault, chip.stats(), transfers)
    });
    assert!(pictures[0] == pictures[1] && pictures[0] == pictures[2]);
}

#[test]
fn an_invalidation_reaches_a_core_that_never_touches_shared_state_as_in_the_plain_twin() {
    let counts = assemble("li a0, 5000; 1: addi a0, a0, -1; bnez a0, 1b; csrr a2, mcycle; report 0, a2; exit");
    let invalidates = assemble("li a0, 300; 1: addi a0, a0, -1; bnez a0, 1b; put 0xFFEF0000 + 4 * 185, 31; exit");
    let [fast, plain] = [false, true].map(|plain| {
        let mut chip = chip(Options { plain, ..Options::default() });
        launch(&mut chip, TILES[0], CoreKind::Brisc, &counts);
        launch(&mut chip, TILES[0], CoreKind::Trisc0, &invalidates);
        assert_eq!(run(&mut chip), Stop::Exited(0));
        word(&mut chip, TILES[0], 0x100)
    });
    assert_eq!(fast, plain);
}
