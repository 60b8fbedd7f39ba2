//! The Mover and TDMA-RISC.

use crate::*;
use ttsim_base::Origin;
use ttsim_isa::tensix::control::{StallWait, Xmov};

const COMMAND: u32 = TDMA + 0x10;
const STATUS: u32 = TDMA + 0x14;
const IDLE: u32 = 0x428;

/// L1 holds 1 KiB of counting bytes at 0x1000.
fn rig_with_data() -> (Rig, Vec<u8>) {
    let (mut rig, data) = (rig(), (0..1024).map(|index| (index % 251) as u8).collect::<Vec<_>>());
    rig.tile.l1.write(&mut Default::default(), Origin::HOST, 0x1000, &data).unwrap();
    (rig, data)
}

fn command(rig: &mut Rig, parameters: [u32; 4], word: u32) {
    (0..).zip(parameters).for_each(|(index, value)| rig.store(0, TDMA + 4 * index, value).unwrap());
    rig.store(0, COMMAND, word).unwrap();
}

#[test]
fn xmov_copies_eight_rows_in_eleven_cycles() {
    let (mut rig, data) = rig_with_data();
    for (word, value) in [(88, 0x100), (89, 0x210), (90, 3 << 30 | 64)] {
        rig.store(0, CONFIG + 4 * word, value).unwrap();
    }
    let wait = StallWait { condition_mask: 1 << 9, block_mask: BLOCK_ALL }.encode();
    assert_eq!(rig.time([Xmov {}.encode(), wait, NOP]), 8 * 11 + 2);
    assert_eq!(rig.tile.l1.peek()[0x2100..0x2500], data);
}

#[test]
fn queued_commands_run_in_order() {
    let (mut rig, data) = rig_with_data();
    assert_eq!(rig.load(0, STATUS).unwrap(), IDLE);
    command(&mut rig, [0x100, 0x200, 64, 3], 0x40);
    command(&mut rig, [0, 0x201, 1, 0], 0x40);
    assert_eq!(rig.load(0, STATUS).unwrap(), 0x301);
    rig.store(0, COMMAND, 0x8000_0046).unwrap();
    command(&mut rig, [0x2010, 0, 0x0403_0201, 0x0807_0605], 0x766);
    rig.settle().unwrap();
    let expected = [&data[..16], &[1, 2, 3, 4, 5, 6, 7, 8], &[0; 8], &data[32..]].concat();
    assert_eq!((rig.load(0, STATUS).unwrap(), &rig.tile.l1.peek()[0x2000..0x2400]), (IDLE, &expected[..]));
}

#[test]
fn a_compact_command_loads_configuration() {
    let (mut rig, _) = rig_with_data();
    rig.store(0, TDMA + 0x2C, 0x100).unwrap();
    rig.store(0, COMMAND, 0x8000_0040 | 1 << 24 | 16 << 16 | 1 << 8).unwrap();
    rig.settle().unwrap();
    assert_eq!(rig.coprocessor.config_word(0, 65), 0x1716_1514);
}

#[test]
fn a_copy_past_the_end_of_l1_stops_the_run() {
    let mut rig = rig();
    command(&mut rig, [0, 0x1_7FFF, 2, 3], 0x40);
    assert_eq!(rig.settle().unwrap_err().site(), Some(trisc(0, 0)));
}
