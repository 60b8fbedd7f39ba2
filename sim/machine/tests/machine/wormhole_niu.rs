//! Wormhole's NIU and DRAM, driven through their registers. `WormholeB0/NoC/`, `WormholeB0/DRAMTile/README.md`

use crate::rig::{Rig, run, word, xy};
use ttsim_base::ChipId;
use ttsim_chip::{ChipSpec, DramLoad, Options, Port};
use ttsim_machine::Stop;
use ttsim_traces::TranslatedCoord;

const NIU: u32 = 0xFFB2_0000;
const HERE: TranslatedCoord = TranslatedCoord { x: 1, y: 1 };
const NEXT: TranslatedCoord = TranslatedCoord { x: 2, y: 1 };
const DRAM: TranslatedCoord = TranslatedCoord { x: 0, y: 1 };
const READ: u32 = 0x10;
const ATOMIC: u32 = 0x11;
const WRITE: u32 = 0x12;
const BYTE_ENABLES: u32 = 4;
const INLINE: u32 = 8;
const MULTICAST: u32 = 0x81A0;
const GIB: u64 = 1 << 30;

fn wormhole() -> Rig {
    Rig::new(ChipSpec::named("wormhole").unwrap(), Options::default())
}

/// 36 bits of address, with the coordinates above them.
fn at(tile: TranslatedCoord, address: u64) -> u64 {
    u64::from(xy(tile.x, tile.y)) << 36 | address
}

#[derive(Clone, Copy, Default)]
struct Request {
    control: u32,
    target: u64,
    back: u64,
    length: u32,
    data: u32,
}

fn read(from: TranslatedCoord, address: u64, length: u32) -> Request {
    Request { control: READ, target: at(from, address), back: at(HERE, 0x1_0000), length, data: 0 }
}

fn write(to: TranslatedCoord, address: u64, length: u32) -> Request {
    Request { control: WRITE, target: at(HERE, 0x1_0000), back: at(to, address), length, data: 0 }
}

impl Request {
    fn issue(self, chip: &mut Rig, tile: TranslatedCoord, initiator: u32) -> Result<(), String> {
        let Self { control, target, back, length, data } = self;
        let addresses =
            [(0, target), (4, target >> 32), (0xC, back), (0x10, back >> 32)].map(|(at, it)| (at, it as u32));
        for (offset, value) in addresses.into_iter().chain([(0x1C, control), (0x20, length), (0x24, data), (0x28, 1)]) {
            let address = NIU + 0x400 * initiator + offset;
            chip.write(tile, address.into(), &value.to_le_bytes()).map_err(|breach| breach.to_string())?;
        }
        Ok(())
    }

    /// Carries it out, and tells the cycle in which the last packet arrived.
    fn finish(self, chip: &mut Rig) -> u64 {
        self.issue(chip, HERE, 0).unwrap();
        assert_eq!(run(chip), Stop::Stuck);
        chip.now().0
    }
}

fn counter(chip: &mut Rig, index: u32) -> u32 {
    word(chip, HERE, NIU + 0x200 + 4 * index)
}

#[test]
fn the_registers_lie_where_the_manual_puts_them() {
    let mut chip = wormhole();
    for initiator in 0..4 {
        assert_eq!(word(&mut chip, NEXT, NIU + 0x400 * initiator + 0x2C), xy(2, 1) | 10 << 12 | 12 << 19 | 1 << 28);
    }
    assert_eq!(word(&mut chip, NEXT, NIU + 0x1_002C), xy(7, 10) | 10 << 12 | 12 << 19);
    assert_eq!(word(&mut chip, NEXT, NIU + 0x1_0030) >> 8, 0x01_01_00);
    read(NEXT, 0, 64).issue(&mut chip, HERE, 2).unwrap();
    assert_eq!([0x28, 0x828, 0x54, 0x240].map(|offset| word(&mut chip, HERE, NIU + offset)), [0, 1, 0b100, 1]);
    chip.write(HERE, (NIU + 0x50).into(), &1_u32.to_le_bytes()).unwrap();
    assert_eq!(counter(&mut chip, 16), 0);
    for absent in [0x13C, 0x178, 0x378, 0x1000] {
        assert!(chip.read(HERE, (NIU + absent).into(), &mut [0; 4]).is_err(), "{absent:#x}");
    }
}

#[test]
fn a_long_transfer_is_split_at_8192_bytes_and_counted_in_words_of_32() {
    let (mut chip, data) = (wormhole(), Vec::from_iter((0..20_000_u32).map(|index| (index % 251) as u8)));
    chip.write(NEXT, 0x4000, &data).unwrap();
    read(NEXT, 0x4000, 20_000).finish(&mut chip);
    let mut copy = vec![0; data.len()];
    chip.read(HERE, 0x1_0000, &mut copy).unwrap();
    assert!(copy == data);
    assert_eq!([2, 3, 5].map(|index| counter(&mut chip, index)), [3, 625, 3]);
    assert_eq!([0, 0x20].map(|offset| word(&mut chip, HERE, NIU + offset)), [0x4000 + 16_384, 20_000 - 16_384]);
}

#[test]
fn a_command_leaves_the_translated_coordinates_in_its_registers() {
    let mut chip = wormhole();
    chip.write(NEXT, 0x40, &[7, 0, 0, 0]).unwrap();
    read(TranslatedCoord { x: 19, y: 18 }, 0x40, 4).finish(&mut chip);
    assert_eq!([0x1_0000, NIU + 4].map(|address| word(&mut chip, HERE, address)), [7, xy(2, 1) << 4]);
}

#[test]
fn a_multicast_has_its_start_above_its_end_and_passes_over_the_dram_column() {
    let mut chip = wormhole();
    chip.write(HERE, 0x1_0000, &[5, 0, 0, 0]).unwrap();
    let to_end = write(TranslatedCoord { x: 6, y: 3 }, 0x3000, 4);
    Request { control: WRITE | MULTICAST, back: u64::from(xy(4, 2)) << 48 | to_end.back, ..to_end }.finish(&mut chip);
    assert_eq!([3, 4, 6, 7].map(|x| word(&mut chip, TranslatedCoord { x, y: 3 }, 0x3000)), [0, 5, 5, 0]);
    assert_eq!(counter(&mut chip, 1), 4);
}

#[test]
fn an_inline_write_repeats_its_word_under_both_halves_of_its_mask() {
    let mut chip = wormhole();
    Request { control: WRITE | INLINE, target: at(NEXT, 0x104), length: 0x8000_0060, data: 0x4433_2211, back: 0 }
        .finish(&mut chip);
    assert_eq!([0, 4, 8, 12].map(|offset| word(&mut chip, NEXT, 0x100 + offset)), [0, 0x0033_2200, 0, 0x4400_0000]);
    assert_eq!(chip.take_notes(), []);
}

#[test]
fn byte_enables_cover_32_bytes_and_want_both_addresses_aligned_to_them() {
    let mut chip = wormhole();
    chip.write(HERE, 0x1_0000, &[0xAB; 64]).unwrap();
    let request = Request { control: WRITE | BYTE_ENABLES, data: u32::MAX, ..write(NEXT, 0x100, 1 << 31) };
    request.finish(&mut chip);
    assert_eq!([0x118, 0x11C, 0x120].map(|address| word(&mut chip, NEXT, address)), [0, 0xAB00_0000, 0]);
    assert_eq!(chip.take_notes(), []);
    Request { back: at(NEXT, 0x110), ..request }.finish(&mut chip);
    assert!(chip.take_notes()[0].1.what.contains("not aligned to 32"));
}

#[test]
fn an_atomic_takes_its_data_from_the_register_after_the_length() {
    let mut chip = wormhole();
    chip.write(NEXT, 0x204, &[40, 0, 0, 0]).unwrap();
    Request { control: ATOMIC, data: 3, ..read(NEXT, 0x204, 0x107D) }.finish(&mut chip);
    assert_eq!([word(&mut chip, HERE, 0x1_0000), word(&mut chip, NEXT, 0x204)], [40, 43]);
}

#[test]
fn a_request_that_breaks_one_of_its_rules_names_it() {
    let cases = [
        (read(DRAM, 0x10, 64), "equal modulo 32"),
        (read(DRAM, 2 * GIB - 32, 64), "past the end of DRAM"),
        (read(NEXT, 0x1_0000_0000, 64), "past the end of L1"),
        (read(NEXT, 0, 255 * 8192 + 1), "the limit is 2088960"),
        (Request { control: ATOMIC, ..read(NEXT, 0, 0x9000) }, "not an atomic operation"),
        (Request { control: WRITE | INLINE, ..read(DRAM, 0, 0xF) }, "no registers"),
    ];
    let mut chip = wormhole();
    for (request, expected) in cases {
        let message = request.issue(&mut chip, HERE, 0).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
    read(DRAM, 0x20, 64).finish(&mut chip);
}

#[test]
fn a_link_carries_32_bytes_a_cycle_and_counts_its_flits() {
    let mut chip = wormhole();
    let rate = f64::from(1 << 19) / write(NEXT, 0, 1 << 19).finish(&mut chip) as f64;
    assert!((30.0..32.0).contains(&rate), "{rate}");
    let here = chip.id(HERE).place;
    let flits = |port| {
        chip.chip(ChipId::FIRST).link_loads().find(|it| (it.noc, it.place, it.port) == (0, here, port)).unwrap().flits
    };
    assert_eq!([Port::Injection, Port::X, Port::Y, Port::Ejection].map(flits), [64 * 257, 64 * 257, 0, 64]);
}

/// The manual measures 22.2 GB/s at 1 GHz.
#[test]
fn each_gibibyte_of_a_channel_has_its_own_controller() {
    const BYTES: u32 = 1 << 19;
    // Its row has another of the channel's endpoints.
    let below = TranslatedCoord { x: 1, y: 11 };
    for (second, busy, rate) in [(0, [2, 0], 22.2), (GIB, [1, 1], 44.4)] {
        let mut chip = wormhole();
        let other = Request { back: at(below, 0x1_0000), ..read(TranslatedCoord { x: 0, y: 11 }, second, BYTES) };
        other.issue(&mut chip, below, 0).unwrap();
        let cycles = read(DRAM, 0, BYTES).finish(&mut chip);
        assert!((f64::from(2 * BYTES) / cycles as f64 / rate - 1.0).abs() < 0.02, "{cycles}");
        let loads = Vec::from_iter(chip.chip(ChipId::FIRST).dram_loads());
        assert_eq!((loads.len(), loads[2]), (12, DramLoad::default()));
        assert_eq!([loads[0].read_bytes, loads[1].read_bytes], busy.map(|share| share * u64::from(BYTES)));
        assert!(loads[0].busy_cycles.abs_diff(cycles) < cycles / 50);
    }
}
