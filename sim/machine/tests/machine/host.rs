//! The chip as a PCIe device. `PCIExpressTile/README.md`

use crate::rig::{FIRST, Rig, chip, loaded, word, xy};
use ttsim_base::{Breach, ChipId, EventMask};
use ttsim_chip::{HostMemory, Options, Speed};
use ttsim_machine::{EventQueue, HostPort};
use ttsim_traces::{Noc0Coord, TranslatedCoord};

fn bar(chip: &Rig, number: u32) -> u64 {
    u64::from(chip.chip(ttsim_base::ChipId::FIRST).config_word(0x10 + 4 * number) & !15)
        | u64::from(chip.chip(ttsim_base::ChipId::FIRST).config_word(0x14 + 4 * number)) << 32
}

fn aim(chip: &mut Rig, window: u64, bits: u128) {
    chip.bar_write(bar(chip, 0) + 0x1FC0_0000 + 12 * window, &bits.to_le_bytes()[..12]).unwrap();
}

#[test]
fn tlb_windows_reach_dram_and_multicast_to_tensix_tiles() {
    let mut chip = chip(Options::default());
    assert_eq!(chip.chip(ttsim_base::ChipId::FIRST).config_word(0), 0xB140_1E52);
    aim(&mut chip, 3, 5 | u128::from(xy(18, 12)) << 43);
    aim(&mut chip, 203, u128::from(xy(18, 14)) << 32);
    chip.bar_write(bar(&chip, 0) + (3 << 21) + 7, &[1, 2, 3]).unwrap();
    let mut bytes = [0; 4];
    chip.bar_read(bar(&chip, 4) + (1 << 32) + (5 << 21) + 6, &mut bytes).unwrap();
    assert_eq!(bytes, [0, 1, 2, 3]);

    aim(&mut chip, 0, u128::from(xy(7, 1) << 12 | xy(10, 2)) << 43 | 1 << 69);
    chip.bar_write(bar(&chip, 0) + 0x40, &[6]).unwrap();
    let found = [(7, 2), (10, 2), (6, 2), (7, 3), (7, 1)].map(|(x, y)| word(&mut chip, TranslatedCoord { x, y }, 0x40));
    assert_eq!(found, [6, 6, 0, 0, 0]);
}

#[derive(Default)]
struct Host(Vec<(u64, Vec<u8>)>);

impl HostMemory for Host {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        into.copy_from_slice(&(address as u32).to_le_bytes());
        Ok(())
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Breach> {
        self.0.push((address, data.to_vec()));
        Ok(())
    }
}

#[test]
fn the_outbound_iatu_moves_only_the_addresses_that_go_through_it() {
    let (pcie, here) = (xy(19, 24), xy(1, 2));
    let mut chip = loaded(&format!(
        "put NIU + 4, 0x10000000; request READ, {pcie}, 0x1040, {here}, 0x100, 4; await READS, 1
         put NIU + 4, 0; request WRITE, {here}, 0x100, {pcie}, 0x1040, 4; await ACKS, 1; exit"
    ));
    for (offset, value) in [(0x08, 0x1000), (0x10, 0x1FFF), (0x14, 0x7_0000), (0x04, 1_u32 << 31)] {
        chip.bar_write(bar(&chip, 2) + 0x1200 + offset, &value.to_le_bytes()).unwrap();
    }
    let mut host = Host::default();
    chip.wait(10_000, &mut host).unwrap();
    assert_eq!(host.0, [(0x1040, 0x7_0040_u32.to_le_bytes().to_vec())]);
}

#[test]
fn a_host_that_polls_one_word_needs_few_polls_and_is_not_kept_long_after_it_changes() {
    let mut chip = loaded("li a0, 250000; 1: addi a0, a0, -1; bnez a0, 1b; put 0x100, 1; 2: addi a0, a0, 1; j 2b");
    aim(&mut chip, 0, u128::from(xy(FIRST.x, FIRST.y)) << 43);
    let polls = (0..1000).position(|_| {
        let mut bytes = [0; 4];
        chip.bar_read(bar(&chip, 0) + 0x100, &mut bytes).unwrap();
        chip.wait(1, &mut Host::default()).unwrap();
        bytes[0] == 1
    });
    assert!(polls.is_some_and(|polls| polls < 20), "{polls:?}");
    assert!((500_000..505_000).contains(&chip.now().0), "{}", chip.now());
}

#[test]
fn a_host_that_polls_its_memory_is_woken_soon_after_a_write_whatever_listens_to_the_chip() {
    let (pcie, here) = (xy(19, 24), xy(1, 2));
    let ends = [EventMask::empty(), EventMask::all()].map(|events| {
        let mut chip = loaded(&format!(
            "li a0, 25000; 1: addi a0, a0, -1; bnez a0, 1b
             request WRITE, {here}, 0x100, {pcie}, 0x1040, 4; 2: j 2b"
        ));
        chip.subscribe(EventQueue::default(), |_| events);
        let (mut port, mut host) = (HostPort::default(), Host::default());
        while host.0.is_empty() {
            port.wait_for_memory(&mut chip, |machine, until| machine.run_with_host(until, &mut host)).unwrap();
        }
        chip.now().0
    });
    assert!(ends[0] == ends[1] && (50_000..50_800).contains(&ends[0]), "{ends:?}");
}

#[test]
fn at_the_instant_speed_only_reads_that_show_nothing_new_wait_long() {
    let mut chip = loaded("1: addi a0, a0, 1; j 1b");
    chip.set_speed(Speed::Instant);
    aim(&mut chip, 0, u128::from(xy(FIRST.x, FIRST.y)) << 43);
    let mut round = || {
        let before = chip.now();
        for word in 0..20 {
            chip.bar_read(bar(&chip, 0) + 0x100 + 4 * word, &mut [0; 4]).unwrap();
            chip.wait(1, &mut Host::default()).unwrap();
        }
        chip.now().since(before) / 20
    };
    assert_eq!([round(), round(), round()].map(|cycles| cycles > 10_000), [false, true, true]);
}

#[test]
fn arc_reports_that_it_has_booted_and_answers_a_test_message() {
    let (mut chip, arc) = (chip(Options::default()), TranslatedCoord { x: 8, y: 0 });
    assert_eq!(word(&mut chip, arc, 0x8003_0408), 5);
    let directory = word(&mut chip, arc, 0x8003_042C);
    let (queue, entries) = (word(&mut chip, arc, directory), word(&mut chip, arc, directory + 4) & 0xFF);
    for (address, value) in [(queue + 32, 0x90_u32), (queue + 36, 41), (queue, 1), (0x8003_0100, 1 << 16)] {
        chip.write(arc, address.into(), &value.to_le_bytes()).unwrap();
    }
    assert_eq!([queue + 0x14, queue + 32 * (1 + entries) + 4].map(|address| word(&mut chip, arc, address)), [1, 42]);
}

#[test]
fn a_place_outside_the_grid_is_an_error() {
    let mut chip = chip(Options::default());
    // Counted row by row, the first would be the first worker.
    for place in [Noc0Coord { x: 18, y: 1 }, Noc0Coord { x: 1, y: 200 }] {
        assert!(chip.machine.read(ChipId::FIRST.tile(place), 0, &mut [0; 4]).is_err(), "{place}");
        assert!(chip.machine.write(ChipId::FIRST.tile(place), 0, &[0; 4]).is_err(), "{place}");
    }
}
