//! No guest can make the simulator panic.

use crate::rig::{FIRST, chip, launch};
use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use ttsim_base::CoreKind;
use ttsim_chip::Options;
use ttsim_machine::Stop;

/// Bases of the memory map's regions, and how far their registers reach.
const REGIONS: [(u32, u32); 14] = [
    (0x0017_FF00, 0x200),
    (0xFFB0_0F00, 0x200),
    (0xFFB1_1000, 0x80),
    (0xFFB1_2000, 0x260),
    (0xFFB1_3000, 0x160),
    (0xFFB1_4000, 0xA000),
    (0xFFB2_0000, 0x400),
    (0xFFB4_0000, 0x500),
    (0xFFB8_0000, 0x30),
    (0xFFBD_8000, 0x8000),
    (0xFFE0_0000, 0x400),
    (0xFFE8_0000, 0x50),
    (0xFFEC_0000, 0x4000),
    (0xFFEF_0000, 0x1000),
];

/// `li` into a register.
fn constant(register: u32, value: u32) -> [u32; 2] {
    [value.wrapping_add(0x800) & !0xFFF | register << 7 | 0x37, value << 20 | register << 15 | register << 7 | 0x13]
}

/// A load into `x2` or a store from it, of `1 << size` bytes.
fn access(address: u32, size: u32, store: Option<u32>) -> Vec<u32> {
    let operation = if store.is_some() { 2 << 20 | 0x23 } else { 2 << 7 | 0x03 };
    [&constant(1, address)[..], &constant(2, store.unwrap_or(0)), &[operation | 1 << 15 | size << 12]].concat()
}

fn step(random: &mut SmallRng) -> Vec<u32> {
    let value = random.random::<u32>() >> random.random_range(0..32);
    match random.random_range(0..4) {
        0 => vec![random.random()],
        // A NoC command whose coordinates and addresses are mostly possible.
        1 => {
            let mut place =
                || (0..2).fold(0, |bits, _| bits << 12 | random.random_range(0..12) << 6 | random.random_range(0..19));
            let (target, back, control) = (place(), place(), random.random::<u32>() >> 1);
            let fields = [
                (0, 0x1000),
                (8, target),
                (0xC, 0x2000),
                (0x14, back),
                (0x1C, control),
                (0x20, value & 0xFFFF),
                (0x40, 1),
            ];
            fields.into_iter().flat_map(|(offset, value)| access(0xFFB2_0000 + offset, 2, Some(value))).collect()
        }
        _ => {
            let (base, reach) = REGIONS.choose(random).unwrap();
            access(
                base + random.random_range(0..*reach),
                random.random_range(0..3),
                random.random_bool(0.6).then_some(value),
            )
        }
    }
}

#[test]
fn random_instructions_and_register_accesses_end_in_an_orderly_way() {
    let (mut random, mut faults, mut survivors) = (SmallRng::seed_from_u64(0), 0, 0);
    for _ in 0..40 {
        // A fault does not harm the chip, so one serves for many programs.
        let mut chip = chip(Options { threads: 1, ..Options::default() });
        for _ in 0..100 {
            let words = [step(&mut random), step(&mut random), vec![0x0000_006F]].concat();
            let code: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
            let core = *CoreKind::ALL.choose(&mut random).unwrap();
            launch(&mut chip, FIRST, core, &code);
            let until = chip.now() + 2000;
            if let Stop::Fault(_) = chip.run(until) {
                launch(&mut chip, FIRST, core, &0x0000_006F_u32.to_le_bytes());
                faults += 1;
            } else {
                survivors += 1;
            }
        }
    }
    assert!(faults > 100 && survivors > 100, "{faults} faults, {survivors} survivors");
}
