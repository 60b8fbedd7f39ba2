//! Links between chips. Expected values come from `EthernetTile/`, and from the links' rates.

use crate::rig::{assemble, xy};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use ttsim_base::{ChipId, CoreKind, Event, EventMask, TileId};
use ttsim_chip::{Choice, Cluster, Options, Speed, Start};
use ttsim_machine::{EventQueue, Machine, Stop};
use ttsim_traces::Cycle;

pub const ENTRY: u32 = 0x2_0000;
pub const BOARDS: [&str; 2] = ["p300", "n300"];
const SOURCE: u32 = 0x2_8000;
const DESTINATION: u32 = 0x3_0000;

/// These work on both chips. `CREDITS` is a plain register of stream 0.
const MACROS: &str = r"
    .equ TXQ, 0xFFB90000
    .equ CREDITS, 0xFFB40020
    .macro ready
        li t5, TXQ
        98: lw t4, 4(t5); lw t6, 8(t5); or t4, t4, t6; bnez t4, 98b
    .endm
    .macro send from, to, bytes, command=2
        ready; put TXQ + 0x14, \from; put TXQ + 0x18, \bytes; put TXQ + 0x1C, \to; put TXQ + 4, \command
    .endm
    .macro signal value
        ready; put TXQ + 0x1C, CREDITS; put TXQ + 0x44, \value; put TXQ + 4, 4
    .endm
    .macro clock index
        li a1, 0xFFB121F0; lw a1, 0(a1); report \index, a1
    .endm
";

pub fn cluster(board: &str, changes: &[&str]) -> Cluster {
    let mut cluster = Choice { board: Some(board.into()), ..Choice::default() }.cluster().unwrap();
    changes.iter().for_each(|change| cluster.change_links(&change.parse().unwrap()).unwrap());
    cluster
}

pub fn program(source: &str) -> Vec<u8> {
    assemble(&format!("{MACROS}\n{source}"))
}

/// Runs a program at each end of the first link.
pub fn linked(cluster: Cluster, options: Options, programs: [&[u8]; 2]) -> (Machine, [TileId; 2]) {
    let ends = cluster.links()[0].ends.map(|end| cluster.tile(end));
    let mut machine = Machine::new(cluster, options).unwrap();
    for (tile, code) in ends.into_iter().zip(programs) {
        machine.write(tile, ENTRY.into(), code).unwrap();
        machine.start(tile.core(CoreKind::Erisc0), &Start { entry: ENTRY, ..Start::default() }).unwrap();
    }
    (machine, ends)
}

pub fn bytes(machine: &mut Machine, tile: TileId, address: u32, count: usize) -> Vec<u8> {
    let mut bytes = vec![0; count];
    machine.read(tile, address.into(), &mut bytes).map(|()| bytes).unwrap()
}

fn reported(machine: &Machine, tile: TileId, index: u32) -> u32 {
    machine.tile(tile).unwrap().peek(0x100 + 4 * index).unwrap()
}

fn noise(count: usize) -> Vec<u8> {
    SmallRng::seed_from_u64(1).random_iter().take(count).collect()
}

/// The cycle in which the receiver sees a signal that follows so many bytes.
fn arrival(board: &str, changes: &[&str], count: u32) -> u32 {
    let sends = program(&format!("send {SOURCE}, {DESTINATION}, {count}; signal 1; exit"));
    let (mut machine, [_, far]) =
        linked(cluster(board, changes), Options::default(), [&sends, &program("await CREDITS, 1; clock 0; exit")]);
    assert_eq!(machine.run(Cycle::NEVER), Stop::Exited(0));
    reported(&machine, far, 0)
}

#[test]
fn a_write_to_a_register_never_overtakes_data_at_either_speed() {
    let sends = program(&format!("send {SOURCE}, {DESTINATION}, 16384; signal 1; exit"));
    let takes = program(&format!("await CREDITS, 1; li a0, {DESTINATION} + 16380; lw a0, 0(a0); report 0, a0; exit"));
    for (board, instant) in BOARDS.into_iter().flat_map(|board| [(board, false), (board, true)]) {
        let options = Options { instant, ..Options::default() };
        let ((mut machine, [near, far]), data) = (linked(cluster(board, &[]), options, [&sends, &takes]), noise(16384));
        machine.write(near, SOURCE.into(), &data).unwrap();
        assert_eq!(machine.run(Cycle::NEVER), Stop::Exited(0));
        assert_eq!(reported(&machine, far, 0).to_le_bytes(), data[16380..], "{board}");
        assert!(bytes(&mut machine, far, DESTINATION, 16384) == data, "{board}");
        let status = machine.tile(near).unwrap().link().unwrap();
        assert_eq!((status.peer, status.bytes, status.packets, status.lost), (far, 16384, 13, 0));
    }
}

#[test]
fn a_long_transfer_has_the_rate_of_its_link_less_the_headers() {
    // Gbit/s, and the clock in GHz.
    for (board, changes, rate, clock) in
        [("p300", &[][..], 400.0, 1.35), ("n300", &[], 100.0, 1.0), ("n300", &["0:8,gbit=10"], 10.0, 1.0)]
    {
        let cycles = arrival(board, changes, 21 * 1488) - arrival(board, changes, 1488);
        let expected = 20.0 * (1488.0 + 50.0) * 8.0 / rate * clock;
        assert!((f64::from(cycles) / expected - 1.0).abs() < 0.03, "{board}: {cycles}, not {expected}");
    }
}

#[test]
fn a_delay_adds_to_the_latency() {
    let added = arrival("n300", &["1-0,delay=5000"], 16) - arrival("n300", &[], 16);
    assert!(added.abs_diff(5000) < 16, "{added}");
}

#[test]
fn a_buffer_that_is_reused_before_it_has_been_read_sends_the_new_bytes() {
    let sends = program(&format!("send {SOURCE}, {DESTINATION}, 5952; ready; put {SOURCE} + 5948, 7; signal 1; exit"));
    let (mut machine, [_, far]) =
        linked(cluster("n300", &[]), Options::default(), [&sends, &program("await CREDITS, 1; exit")]);
    assert_eq!(machine.run(Cycle::NEVER), Stop::Exited(0));
    assert_eq!(bytes(&mut machine, far, DESTINATION + 5948, 1), [7]);
}

#[test]
fn a_link_that_is_down_carries_nothing_and_its_queue_fills() {
    let sends = program(&format!(
        "1: send {SOURCE}, {DESTINATION}, 1024; addi s2, s2, 1; report 0, s2; li a0, 200; 2: addi a0, a0, -1; bnez a0, 2b; j 1b"
    ));
    for (board, instant) in BOARDS.into_iter().flat_map(|board| [(board, false), (board, true)]) {
        let (cluster, options) = (cluster(board, &["0-1,down=5000"]), Options { instant, ..Options::default() });
        let (mut machine, [near, _]) = linked(cluster, options, [&sends, &program("await CREDITS, 1; exit")]);
        let queue = machine.subscribe(EventQueue::default(), |_| EventMask::LINK);
        assert_eq!(machine.run(Cycle::NEVER), Stop::Stuck, "{board}");
        let events = machine.unsubscribe(queue).0;
        let landed = events.iter().filter(|(.., event)| matches!(event, Event::LinkLanded(..))).count() as u64;
        let status = machine.tile(near).unwrap().link().unwrap();
        assert!(landed > 3 && status.lost > 0 && status.down_at == Some(Cycle(5000)), "{board}: {status:?}");
        assert_eq!(landed + status.lost, reported(&machine, near, 0).into(), "{board}");
        assert!(machine.chips().iter().all(|chip| chip.packets_delivered().is_some()));
    }
}

#[test]
fn raw_packets_are_appended_to_a_buffer_that_wraps_or_drops() {
    for (board, queue) in [("p300", 0xFFB9_4000_u32), ("n300", 0xFFB9_2000)] {
        for (control, pointer, dropped, first) in [(4, 16, 0, 64), (0, 64, 1, 0)] {
            let sends = program(&format!("send {SOURCE}, 0, 40, 1; send {SOURCE} + 40, 0, 40, 1; exit"));
            let takes = program(&format!(
                "put {queue}, {control}; put {queue} + 0xC, {DESTINATION} / 16; put {queue} + 0x10, 4; await {queue} + 0x28, 2
                 li a0, {queue}; lw a1, 8(a0); report 0, a1; lw a1, 0x4C(a0); report 1, a1; exit"
            ));
            let (mut machine, [near, far]) = linked(cluster(board, &[]), Options::default(), [&sends, &takes]);
            let data = noise(80);
            machine.write(near, SOURCE.into(), &data).unwrap();
            assert_eq!(machine.run(Cycle::NEVER), Stop::Exited(0));
            assert_eq!([0, 1].map(|index| reported(&machine, far, index)), [pointer, dropped], "{board}");
            assert_eq!(bytes(&mut machine, far, DESTINATION, 64), [&data[first..first + 16], &data[16..64]].concat());
        }
    }
}

#[test]
fn a_command_that_breaks_a_rule_is_a_fault_of_its_store() {
    let cases = [
        ("send 0x28008, 0x30000, 16", "multiples of 16"),
        ("send 0x28000, 0x7FFF0, 32", "past the end of the other tile's L1"),
        ("send 0x7FFF0, 0x28000, 32", "past the end of L1"),
        ("send 0, 0x30000, 16, 4", "not a register address"),
        ("send 0, 0, 16, 8", "is not modelled"),
        ("send 0x28000, 0x30000, 16384; put TXQ + 4, 2", "still busy"),
        ("send 0, 0xFFD00000, 0, 4", "in a packet over the link from chip 0"),
        ("send 0, 0xFFD00000, 0, 4", " on chip 1, cycle"),
        ("send 0x28000, 0, 16, 1", "a raw packet reached RX queue 0, which is in TT-link mode"),
    ];
    for (board, (source, message)) in BOARDS.into_iter().flat_map(|board| cases.map(|case| (board, case))) {
        let programs = [program(&format!("{source}; exit")), program("await CREDITS, 1; exit")];
        let (mut machine, _) = linked(cluster(board, &[]), Options::default(), [&programs[0], &programs[1]]);
        let Stop::Fault(fault) = machine.run(Cycle::NEVER) else { panic!("{board}: {source}") };
        assert!(fault.to_string().contains(message), "{board}: {fault}");
    }

    let mut machine = Machine::new(cluster("n300", &[]), Options::default()).unwrap();
    let unplugged = ChipId::FIRST.tile(machine.spec().layout.ethernet[0]);
    machine.write(unplugged, ENTRY.into(), &program("signal 1; exit")).unwrap();
    machine.start(unplugged.core(CoreKind::Erisc0), &Start { entry: ENTRY, ..Start::default() }).unwrap();
    assert!(matches!(machine.run(Cycle::NEVER), Stop::Fault(fault) if fault.to_string().contains("has no link")));
}

/// Each end sends to the other, while a worker of its chip reads the same L1 over the NoC.
fn exchange(options: Options, mut run: impl FnMut(&mut Machine) -> Stop) -> (Machine, Vec<Vec<u8>>) {
    let rounds = (1..=12).map(|round| {
        format!(
            "send {SOURCE}, {DESTINATION} + 512 * {round}, 400 * {round}; signal {round}; await ECHO, {}",
            round - 1
        ) + &format!("; await CREDITS, {round}; clock {round}; send {DESTINATION}, 0x400, 16; put ECHO, {round}\n")
    });
    let code = program(&format!(".equ ECHO, 0x200; {} exit", String::from_iter(rounds)));
    let (mut machine, ends) = linked(cluster("p300", &[]), options, [&code, &code]);
    for tile in ends {
        machine.write(tile, SOURCE.into(), &noise(8192)).unwrap();
        let (chip, there) = (machine.chip(tile.chip), machine.chip(tile.chip).spec().layout.translated(tile.place));
        let (worker, there) = (chip.resolve(crate::rig::FIRST).unwrap(), xy(there.x, there.y));
        let reads = (1..=30).map(|count| {
            format!("request READ, {there}, {SOURCE}, {}, 0x8000, 4096; await READS, {count}\n", xy(1, 2))
        });
        machine.write(worker, ENTRY.into(), &assemble(&format!("{} exit", String::from_iter(reads)))).unwrap();
        machine.start(worker.core(CoreKind::Brisc), &Start { entry: ENTRY, ..Start::default() }).unwrap();
    }
    assert_eq!(run(&mut machine), Stop::Exited(0));
    let memories =
        ends.map(|tile| [bytes(&mut machine, tile, DESTINATION, 0x4000), bytes(&mut machine, tile, 0x100, 64)]);
    (machine, memories.concat())
}

/// Runs in slices of random lengths, and calls `between` after each.
fn in_slices(machine: &mut Machine, mut between: impl FnMut(&mut Machine, &mut SmallRng)) -> Stop {
    let random = &mut SmallRng::seed_from_u64(2);
    loop {
        match machine.run(machine.horizon() + random.random_range(1..1500_u32)) {
            Stop::Reached => between(machine, random),
            stop => return stop,
        }
    }
}

#[test]
fn linked_chips_give_the_cycles_and_bytes_of_the_plain_twin_however_they_are_run() {
    let whole = |machine: &mut Machine| machine.run(Cycle::NEVER);
    let outcome = |(machine, memories): (Machine, _)| (machine.stats(), memories);
    let plain = outcome(exchange(Options { plain: true, ..Options::default() }, whole));
    for threads in [1, 2, 3] {
        assert!(outcome(exchange(Options { threads, ..Options::default() }, whole)) == plain, "{threads} threads");
    }
    assert!(outcome(exchange(Options::default(), |machine| in_slices(machine, |_, _| {}))) == plain);

    let mut slices = 0;
    let mut restore = |machine: &mut Machine, _: &mut SmallRng| {
        slices += 1;
        if slices % 5 == 0 {
            let mut state = Vec::new();
            machine.save(&mut state).and_then(|()| machine.restore(&mut state.as_slice())).unwrap();
        }
    };
    assert!(outcome(exchange(Options::default(), |machine| in_slices(machine, &mut restore))) == plain);
}

#[test]
fn linked_chips_give_the_same_bytes_when_the_speed_changes_at_random() {
    let switch = |machine: &mut Machine, random: &mut SmallRng| {
        machine.set_speed(if random.random() { Speed::Instant } else { Speed::Timed });
    };
    let (_, timed) = exchange(Options::default(), |machine| machine.run(Cycle::NEVER));
    let (machine, switched) = exchange(Options::default(), |machine| in_slices(machine, switch));
    assert!(machine.has_nominal_clock() && [0, 2].iter().all(|&data| switched[data] == timed[data]));
}

#[test]
fn wormholes_base_firmware_calls_each_new_program_which_can_yield_and_use_the_instruction_ram() {
    let mut machine = Machine::new(cluster("n300", &[]), Options::default()).unwrap();
    let tile = machine.cluster().tile(machine.cluster().links()[0].ends[1]);
    for value in [5, 6] {
        assert_eq!(machine.run(Cycle::NEVER), Stop::Stuck);
        let code = assemble(&format!(
            "addi sp, sp, -16; sw ra, 0(sp); li a0, {value}; report 0, a0
             put 0xFFB94098, 0x28000 / 16; await 0xFFB94098, 0; li t0, 0xFFC00000; jalr t0
             li t0, 0x9020; lw t0, 0(t0); jalr t0; report 1, a0
             put 0x9004, 0; lw ra, 0(sp); addi sp, sp, 16; ret"
        ));
        machine.write(tile, 0x2_8000, &assemble(&format!("li a0, 100 * {value}; ret"))).unwrap();
        machine.write(tile, 0x9040, &code).and_then(|()| machine.write(tile, 0x9004, &[1])).unwrap();
        assert_eq!(machine.run(Cycle::NEVER), Stop::Stuck);
        assert_eq!([0, 1].map(|index| reported(&machine, tile, index)), [value, 100 * value]);
    }
}

#[test]
fn the_base_firmware_is_what_its_source_builds() {
    let (source, folder) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../../firmware/base"), tempfile::tempdir().unwrap());
    let mut make = std::process::Command::new("make");
    assert!(
        make.args(["-s", "-C", source]).arg(format!("OUT={}", folder.path().display())).status().unwrap().success()
    );
    let [built, kept] = [folder.path(), source.as_ref()].map(|it| std::fs::read(it.join("wormhole.bin")).unwrap());
    assert!(built == kept, "run `make -C firmware/base`");
}
