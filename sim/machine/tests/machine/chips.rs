//! Machines of several chips, and the cores of each kind of tile.

use crate::rig::{FIRST, assemble, xy};
use ttsim_base::{ChipId, CoreKind, Event, EventMask};
use ttsim_chip::{Arch, ChipSpec, Cluster, Options, Socket, Start};
use ttsim_machine::{EventQueue, Machine, Stop};
use ttsim_traces::Cycle;

const ENTRY: u32 = 0x2_0000;

/// Runs a program on each chip's first BRISC, and gives the cycle of each exit.
fn exits(programs: &[&[u8]], threads: usize) -> Vec<Cycle> {
    let spec = ChipSpec::of(Arch::Blackhole);
    let chips = (0..programs.len() as u8).map(|card| (spec.clone(), Socket::alone(&spec, card)));
    let mut machine =
        Machine::new(Cluster::new(chips.collect(), Vec::new()).unwrap(), Options { threads, ..Options::default() })
            .unwrap();
    let queue = machine.subscribe(EventQueue::default(), |_| EventMask::PROGRAM);
    for (program, chip) in programs.iter().zip(0..) {
        let tile = machine.chip(ChipId(chip)).resolve(FIRST).unwrap();
        machine.write(tile, ENTRY.into(), program).unwrap();
        machine.start(tile.core(CoreKind::Brisc), &Start { entry: ENTRY, ..Start::default() }).unwrap();
    }
    assert_eq!(machine.run(Cycle::NEVER), Stop::Exited(0));
    let mut events = machine.unsubscribe(queue).0;
    events.sort_by_key(|(tile, ..)| *tile);
    events.into_iter().filter_map(|(_, at, event)| matches!(event, Event::Exited(..)).then_some(at)).collect()
}

#[test]
fn chips_with_no_link_take_the_cycles_that_each_takes_alone() {
    let programs = [(3, 64), (12, 8192), (7, 1024)].map(|(x, bytes)| {
        let (here, there) = (xy(FIRST.x, FIRST.y), xy(x, 5));
        assemble(&format!("request READ, {there}, 0x80000, {here}, 0x90000, {bytes}; await READS, 1; exit"))
    });
    let programs = programs.each_ref().map(Vec::as_slice);
    let alone = programs.map(|program| exits(&[program], 1)[0]);
    assert!(alone[0] < alone[1]);
    for threads in [1, 2, 3] {
        assert_eq!(exits(&programs, threads), alone, "{threads} threads");
    }
}

#[test]
fn a_chip_that_is_not_there_is_an_error() {
    let error = Cluster::new(Vec::new(), Vec::new()).unwrap_err();
    assert_eq!(error.to_string(), "a machine has 1 to 256 chips, not 0");
    let mut machine = Machine::new(ChipSpec::of(Arch::Wormhole), Options::default()).unwrap();
    let absent = ChipId(1).tile(machine.spec().layout.ethernet[0]);
    assert!(machine.write(absent, 0, &[0; 4]).unwrap_err().to_string().contains("no chip 1"));
}

#[test]
fn an_ethernet_tile_has_cores_of_its_own() {
    for (arch, cores) in [(Arch::Blackhole, &CoreKind::ETHERNET[..]), (Arch::Wormhole, &[CoreKind::Erisc0])] {
        let mut machine = Machine::new(ChipSpec::of(arch), Options::default()).unwrap();
        let tile = ChipId::FIRST.tile(machine.spec().layout.ethernet[0]);
        assert_eq!(Vec::from_iter(machine.tile(tile).unwrap().cores().map(|core| core.kind)), cores);
        let start = Start { entry: ENTRY, ..Start::default() };
        let refusal = machine.start(tile.core(CoreKind::Brisc), &start).unwrap_err();
        assert!(refusal.to_string().contains("has no BRISC"), "{refusal}");

        let last = cores[cores.len() - 1];
        machine.write(tile, ENTRY.into(), &assemble("li a0, 0xFFE40000; sw zero, 0(a0); exit")).unwrap();
        machine.start(tile.core(last), &start).unwrap();
        let Stop::Fault(fault) = machine.run(Cycle::NEVER) else { panic!("it has no coprocessor to push to") };
        assert!(fault.tile == tile && fault.to_string().contains(&last.to_string()), "{fault}");
    }
}

#[test]
fn the_state_of_other_tiles_is_refused_and_changes_nothing() {
    let [mut whole, harvested] = [None, Some("p150".into())].map(|board| {
        let cluster = ttsim_chip::Choice { board, ..Default::default() }.cluster().unwrap();
        Machine::new(cluster, Options::default()).unwrap()
    });
    let mut state = Vec::new();
    harvested.save(&mut state).unwrap();
    let tiles = whole.tiles().count();
    assert!(whole.restore(&mut state.as_slice()).unwrap_err().to_string().contains("not those of this chip"));
    assert_eq!(whole.tiles().count(), tiles);
}
