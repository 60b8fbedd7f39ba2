//! Instant mode gives a correct program the bytes of the timed one, and a run can switch between them at any time.

use crate::rig::{FIRST, Rig, assemble, chip, launch, results, run, word, xy};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use ttsim_base::{CoreKind, EventMask};
use ttsim_chip::{Options, Speed};
use ttsim_isa::tensix::control::{AddDmaReg, AtCas, SemGet, SemInit, SemPost, SemWait, SetC16, StreamWait};
use ttsim_machine::{EventQueue, Stop};
use ttsim_traces::{Cycle, TranslatedCoord};

const TILES: [TranslatedCoord; 4] = [
    TranslatedCoord { x: 1, y: 2 },
    TranslatedCoord { x: 2, y: 2 },
    TranslatedCoord { x: 3, y: 2 },
    TranslatedCoord { x: 12, y: 7 },
];
const ROUNDS: u32 = 5;
/// Words that count the rounds finished: one for each core, and one for the tile before.
const FLAGS: u32 = 0x400;
const PASSED: u32 = FLAGS + 0x100;
/// What the cores work on, and where its copies arrive.
const DATA: u32 = 0x8000;
const DATA_BYTES: u32 = 0x4000;
const BLOCK_ALL: u16 = 0x1FF;
const NOP: u32 = 0x0200_0000;

fn instant() -> Options {
    Options { instant: true, ..Options::default() }
}

fn both_speeds() -> [Rig; 2] {
    [Options::default(), instant()].map(chip)
}

fn push(words: impl IntoIterator<Item = u32>) -> String {
    words.into_iter().map(|word| format!("put 0xFFE40000, {word}\n")).collect()
}

/// Waits until the core's thread has executed all that it was given.
const DRAIN: &str = "li a1, 0xFFE80004; lw a1, 0(a1); mv a1, a1";

/// Mixes `s1` with the tile's data. Only the core that holds the token does this, so there is no race.
fn work(random: &mut SmallRng, core: CoreKind, here: TranslatedCoord) -> String {
    let (address, own) = (DATA + 4 * random.random_range(0..200), xy(here.x, here.y));
    let (dram, bytes) = (xy(17, 13), 64 * random.random_range(1..=DATA_BYTES / 128));
    let transfer = |counter: &str, request: String| {
        format!("li a1, {counter}; lw a6, 0(a1); request {request}; 1: lw a2, 0(a1); beq a2, a6, 1b; fence")
    };
    match random.random_range(0..7) {
        0 => format!("li a0, {}; 1: addi a0, a0, -1; add s1, s1, a0; bnez a0, 1b", random.random_range(1..3000)),
        1 => format!("li a1, {address}; amoadd.w a2, s1, (a1); add s1, s1, a2"),
        // More instructions than the FIFO holds.
        2..=4 if core.thread().is_some() => {
            let add = AddDmaReg { left_reg: 1, right: random.random_range(1..60), result_reg: 1, immediate: true };
            format!(
                ".rept 50; {} .endr; {DRAIN}; li a1, 0xFFE00004; lw a2, 0(a1); add s1, s1, a2",
                push([add.encode()])
            )
        }
        2 if core == CoreKind::Brisc => transfer("ACKS", format!("WRITE, {own}, {DATA}, {dram}, 0x1000, {bytes}")),
        3 if core == CoreKind::Brisc => transfer("READS", format!("READ, {dram}, 0x1040, {own}, {DATA}, {bytes}")),
        4 if core == CoreKind::Brisc => {
            transfer("ACKS", format!("WRITE, {own}, {DATA}, {own}, {}, {bytes}", DATA + DATA_BYTES / 2))
        }
        _ => format!("li a1, {address}; .rept 9; lw a2, 0(a1); add s1, s1, a2; sw s1, 20(a1); addi a1, a1, 4; .endr"),
    }
}

/// In each round a token goes through the cores of a tile, and then with the tile's data on to the next tile.
fn program(random: &mut SmallRng, tile: usize, core: CoreKind) -> String {
    let (here, next, index) = (TILES[tile], TILES[(tile + 1) % TILES.len()], core.index() as u32);
    let mut lines = vec![format!("li s1, {}", random.random::<u32>())];
    for round in 1..=ROUNDS {
        lines.push(match index {
            0 => format!("await {PASSED}, {}", round - u32::from(tile == 0)),
            _ => format!("await {}, {round}", FLAGS + 16 * (index - 1)),
        });
        lines.extend((0..3).map(|_| work(random, core, here)));
        lines.push(format!("report {}, s1; fence; put {}, {round}", 8 * index + round, FLAGS + 16 * index));
        if core == CoreKind::Brisc {
            let (from, to) = (xy(here.x, here.y), xy(next.x, next.y));
            lines.push(format!(
                "await {}, {round}; li a1, ACKS; lw a6, 0(a1); request WRITE, {from}, {DATA}, {to}, {DATA}, 1024
                 1: lw a2, 0(a1); beq a2, a6, 1b; put NIU + 0x28, 1; request 1, {to}, {PASSED}, 0, 0, 0x107C",
                FLAGS + 16 * 4
            ));
        }
    }
    lines.join("\n") + "\nexit"
}

/// Runs a job to its exit, calling `between` after each of some slices of random length. Returns the tiles' bytes.
fn bytes_after(chip: &mut Rig, random: &mut SmallRng, mut between: impl FnMut(&mut Rig)) -> Vec<u8> {
    loop {
        let until = chip.horizon() + random.random_range(1..1500_u32);
        match chip.run(until) {
            Stop::Reached if until < Cycle(10_000_000) => between(chip),
            stop => break assert_eq!(stop, Stop::Exited(0)),
        }
    }
    let bytes = TILES.map(|tile| {
        let mut bytes = vec![0; (DATA + DATA_BYTES) as usize];
        chip.read(tile, 0, &mut bytes).map(|()| bytes).unwrap()
    });
    bytes.concat()
}

#[test]
fn random_programs_give_the_same_bytes_at_either_speed_and_across_switches() {
    for seed in 0..4 {
        let random = &mut SmallRng::seed_from_u64(seed);
        let cores = (0..TILES.len()).flat_map(|tile| CoreKind::ALL.map(|core| (tile, core)));
        let programs: Vec<_> =
            cores.map(|(tile, core)| (TILES[tile], core, assemble(&program(random, tile, core)))).collect();
        let loaded = |options| {
            let mut chip = chip(options);
            programs.iter().for_each(|(tile, core, code)| launch(&mut chip, *tile, *core, code));
            chip
        };
        let timed = bytes_after(&mut loaded(Options::default()), random, |_| {});
        assert!(timed == bytes_after(&mut loaded(instant()), random, |_| {}), "seed {seed}");
        assert!(timed == bytes_after(&mut loaded(Options { plain: true, ..instant() }), random, |_| {}), "seed {seed}");

        let mut is_restored = false;
        let restored = bytes_after(&mut loaded(instant()), random, |chip| {
            if chip.horizon() > Cycle(10_000) && !std::mem::replace(&mut is_restored, true) {
                let mut state = Vec::new();
                chip.save(&mut state).and_then(|()| chip.restore(&mut state.as_slice())).unwrap();
            }
        });
        assert!(timed == restored && is_restored, "seed {seed}, restored");

        let mut observed = loaded(instant());
        observed.subscribe(EventQueue::default(), |_| EventMask::all());
        assert!(timed == bytes_after(&mut observed, random, |_| {}), "seed {seed}, observed");

        let (mut choices, mut switches) = (random.clone(), 0);
        let switched = bytes_after(&mut loaded(instant()), random, |chip| {
            let speed = if choices.random() { Speed::Timed } else { Speed::Instant };
            switches += u32::from(speed != chip.speed());
            chip.set_speed(speed);
        });
        assert!(timed == switched && switches > 10, "seed {seed}, {switches} switches");
    }
}

#[test]
fn even_a_race_ends_the_same_way_at_any_count_of_threads() {
    // Every tile draws tickets from one counter, and adds up those that it gets.
    let code = assemble(&format!(
        "li s0, 20; li a1, NIU + 0x148; lw s2, 0(a1); put NIU + 0x28, 1; prepare ATOMIC, {}, 0x800, 0, 0x900, 0x107C
         li a1, NIU; sw s2, 0x14(a1); andi s2, s2, 15
         1: lw a6, 0x200(a1); put NIU + 0x40, 1; 2: lw a2, 0x200(a1); beq a2, a6, 2b
         li a2, 0x900; lw a2, 0(a2); add s1, s1, a2; addi s0, s0, -1; bnez s0, 1b; report 0, s1; exit",
        xy(1, 2)
    ));
    let [one, two, five] = [1, 2, 5].map(|threads| {
        let mut chip = chip(Options { threads, ..instant() });
        let tiles: Vec<_> = (0..140).map(|index| chip.worker(index % 14, index / 14)).collect();
        tiles.iter().for_each(|&tile| launch(&mut chip, tile, CoreKind::Brisc, &code));
        assert_eq!(run(&mut chip), Stop::Exited(0));
        (chip.stats(), tiles.iter().map(|&tile| word(&mut chip, tile, 0x100)).collect::<Vec<_>>())
    });
    assert_eq!(one.1.iter().sum::<u32>(), (0..140 * 20).sum());
    assert!(one == two && one == five);
}

#[test]
fn a_fault_has_the_same_cause_and_place_at_both_speeds() {
    let own = xy(FIRST.x, FIRST.y);
    let sources = [
        "li a0, 100; 1: addi a0, a0, -1; bnez a0, 1b; .word 0xFFFFFFFF".to_owned(),
        "put 0x40000000, 1".to_owned(),
        "li a0, 0x40000000; lw a0, 0(a0)".to_owned(),
        "li a0, 0x40000000; jr a0".to_owned(),
        format!("{} {DRAIN}", push([0xFF00_0000])),
        format!("request READ, {}, 0x17FFF0, {own}, 0x1FF0, 64; await READS, 1", xy(2, 2)),
        format!("request WRITE, {own}, 0x1000, {}, 0x1000, 64; await ACKS, 1", xy(40, 40)),
    ];
    for source in sources {
        let [timed, instant] = both_speeds().map(|mut chip| {
            launch(&mut chip, FIRST, CoreKind::Trisc0, &assemble(&format!("{source}; exit")));
            let Stop::Fault(fault) = run(&mut chip) else { panic!("{source} has no fault") };
            (fault.tile, fault.breach)
        });
        assert_eq!(timed, instant, "{source}");
    }
}

#[test]
fn a_wait_that_nothing_can_end_is_stuck_at_both_speeds() {
    let semaphore = SemWait { while_zero: true, while_max: false, semaphores: 1, block_mask: BLOCK_ALL }.encode();
    let sources = [
        "await 0x1000, 1".to_owned(),
        "await READS, 1".to_owned(),
        "li a0, 0xFFEC0000; lw a0, 0(a0); mv a0, a0".to_owned(),
        format!("{} {DRAIN}", push([semaphore, NOP])),
        format!("{} .rept 80; {} .endr", push([semaphore]), push([NOP])),
    ];
    for source in sources {
        for mut chip in both_speeds() {
            launch(&mut chip, FIRST, CoreKind::Trisc0, &assemble(&format!("{source}; exit")));
            assert_eq!(run(&mut chip), Stop::Stuck, "{source}, {:?}", chip.speed());
        }
    }
}

#[test]
fn a_thread_goes_on_when_another_tile_or_thread_ends_its_wait() {
    let (here, far) = (xy(FIRST.x, FIRST.y), xy(TILES[3].x, TILES[3].y));
    let remote_write = |address: u32| format!("put 0x1000, 5; request WRITE, {far}, 0x1000, {here}, {address}, 4");
    let stream = StreamWait { stream_select: 0, condition_index: 0, target_value_lo: 5, block_mask: BLOCK_ALL };
    let semaphore = [
        SemInit { semaphores: 1, new_value: 0, new_max: 1 }.encode(),
        SemWait { while_zero: true, while_max: false, semaphores: 1, block_mask: BLOCK_ALL }.encode(),
        SemGet { semaphores: 1 }.encode(),
    ];
    let cases = [
        (push([AtCas { addr_reg: 0, ofs: 0, cmp_val: 5, set_val: 6 }.encode()]), TILES[3], remote_write(0)),
        (
            push([SetC16 { new_value: 9, cfg_index: 59 }.encode(), stream.encode()]),
            FIRST,
            "put 0xFFB49000 + 4 * 29, 5".to_owned(),
        ),
        (push(semaphore), FIRST, push([SemPost { semaphores: 1 }.encode()])),
    ];
    for (wait, tile, release) in cases {
        let waits = assemble(&format!("{wait} {} {DRAIN}; fence; lw a0, 0x400(zero); report 0, a0; exit", push([NOP])));
        let mark = format!("put 0x1000, 7; request WRITE, {}, 0x1000, {here}, 0x400, 4", xy(tile.x, tile.y));
        let releases = assemble(&format!(
            "li a0, 20000; 1: addi a0, a0, -1; bnez a0, 1b; {mark}; await ACKS, 1; {release}\n exit"
        ));
        for mut chip in both_speeds() {
            launch(&mut chip, FIRST, CoreKind::Trisc0, &waits);
            launch(&mut chip, tile, CoreKind::Trisc2, &releases);
            assert_eq!(results(&mut chip), [7], "{wait}, {:?}", chip.speed());
        }
    }
}

/// Wormhole's kernels do this when they reload a tile.
#[test]
fn a_bank_of_src_b_that_is_unpacked_right_after_src_a_can_be_given_back_with_no_wait() {
    let ([hand_over_a, hand_over_b], move_a, give_both_back) = ([0x4300_0121, 0x4380_0121], 0x1200_0000, 0x37C0_0000);
    let unpacks = format!(
        "await 0x400, 1; li a0, 0xFFE40000; li a2, {hand_over_a}; li a3, {hand_over_b}; sw a2, 0(a0); sw a3, 0(a0)
         await 0x400, 2; {} {DRAIN}; exit",
        // The second of these waits for ever if the first bank has stayed with the Matrix Unit.
        push([hand_over_b; 2])
    );
    let computes =
        format!("{} put 0x400, 1; {DRAIN}; put 0x400, 2; exit", push([move_a, move_a, move_a, move_a, give_both_back]));
    for mut chip in both_speeds() {
        launch(&mut chip, FIRST, CoreKind::Trisc0, &assemble(&unpacks));
        launch(&mut chip, FIRST, CoreKind::Trisc1, &assemble(&computes));
        assert_eq!(run(&mut chip), Stop::Exited(0), "{:?}", chip.speed());
    }
}

#[test]
fn a_tile_has_its_own_share_of_a_multicast_at_once_and_all_acknowledge_it() {
    let (own, rectangle) = (xy(FIRST.x, FIRST.y), xy(1, 2) << 12 | xy(3, 2));
    let source = format!(
        "put 0x1000, 5; request WRITE | MULTICAST | 1 << 17, {own}, 0x1000, {rectangle}, 0x3000, 16
         li a0, 0x3000; lw a0, 0(a0); report 0, a0; await ACKS, 3; exit"
    );
    let mut chip = chip(instant());
    launch(&mut chip, FIRST, CoreKind::Brisc, &assemble(&source));
    assert_eq!(results(&mut chip), [5]);
    assert_eq!(TILES.map(|tile| word(&mut chip, tile, 0x3000)), [5, 5, 5, 0]);
}

#[test]
fn a_wait_on_the_clock_lasts_its_nominal_time_but_takes_few_instructions() {
    let mut chip = chip(instant());
    let source = "li a1, 0xFFB121F0; li a2, 5000000; 1: lw a0, 0(a1); bltu a0, a2, 1b; report 0, a0; exit";
    launch(&mut chip, FIRST, CoreKind::Brisc, &assemble(source));
    let [clock] = results(&mut chip);
    assert!((5_000_000..5_020_000).contains(&clock) && chip.has_nominal_clock(), "{clock}");
    assert!(chip.stats().instructions < 1000);
}
