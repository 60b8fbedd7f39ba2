//! Recordings. An input is the blocks' contents, which get their checksums here.

use crate::rig::{Folder, Setup, Watchers};
use crate::{elf, interface};
use ttsim_base::CoreKind;
use ttsim_chip::{Choice, Options};
use ttsim_job::{Cycle, Error, Overrides, Replay};
use ttsim_machine::Stop;

const START: &[u8] = b"ttsim recording\n\x03\0\0\0";
const PROGRAM_EVENT: u8 = 5;
const HEAD_BYTES: usize = 16;
/// A chip that uses the host's memory, and the blocks of it that a short replay gets through.
const QUEUE: &[u8] = include_bytes!("../../../sim/cli/tests/stored/version_3/queue.ttrec");
const QUEUE_BLOCKS: usize = 8;

/// The input is the file as it is.
const RAW: u8 = 0xFF;
/// The events are to be decompressed.
const COMPRESSED: u8 = 0xFE;

const MOST_SLICES: usize = 16;
const SLICE_CYCLES: u32 = 512;

/// The file for a byte that is the length of the header, the header, and events.
fn wrap(input: &[u8]) -> Option<Vec<u8>> {
    let (blocks, growth) = match input.split_first()? {
        (&RAW, file) => return Some(file.into()),
        (&COMPRESSED, [growth, length, rest @ ..]) => (rest.split_at_checked((*length).into())?, (*growth).into()),
        (&length, rest) => (rest.split_at_checked(length.into())?, 0),
    };
    let (mut file, mut checksum) = (START.to_vec(), crc32fast::Hasher::new());
    for (block, growth) in [(blocks.0, 0), (blocks.1, growth)] {
        checksum.update(block);
        let head =
            borsh::to_vec(&[block.len() as u32, block.len() as u32 + growth, checksum.clone().finalize()]).ok()?;
        file.extend([&head[..], &crc32fast::hash(&head).to_le_bytes(), block].concat());
    }
    Some(file)
}

/// The contents of a file's blocks.
fn unwrap(file: &[u8]) -> Vec<Vec<u8>> {
    let (mut rest, mut blocks) = (&file[START.len()..], Vec::new());
    while let Some((head, after)) = rest.split_first_chunk::<HEAD_BYTES>() {
        let [stored, plain, ..] = borsh::from_slice::<[u32; 4]>(head).unwrap().map(|word| word as usize);
        let block;
        (block, rest) = after.split_at(stored);
        blocks.push(if stored == plain { block.into() } else { lz4_flex::decompress(block, plain).unwrap() });
    }
    blocks
}

pub(crate) fn run(input: &[u8]) -> Option<()> {
    let (&setup, rest) = input.split_first()?;
    let folder = Folder::new();
    let mut replay = open(&folder, &wrap(rest)?)?;
    replay.write_elfs_to(folder.path("elfs"), Default::default());
    play(Setup(setup), &mut replay)
}

pub(crate) fn open(folder: &Folder, file: &[u8]) -> Option<Replay> {
    let options = Options { threads: 1, ..Options::default() };
    Replay::open(&folder.write("recording", file), &Choice::default(), &Overrides::default(), options).ok()
}

/// Plays a short while.
pub(crate) fn play(setup: Setup, replay: &mut Replay) -> Option<()> {
    let watchers = Watchers::attach(setup, &mut replay.chip, &replay.sources);
    let mut slices = (0..MOST_SLICES).map(|_| slice(replay));
    let stop = slices.find(|stop| *stop != Some(Stop::Reached)).unwrap_or(Some(Stop::Reached))?;
    watchers.report(&mut replay.chip, &stop).filter(|()| replay.mismatches().is_empty())
}

pub(crate) fn slice(replay: &mut Replay) -> Option<Stop> {
    let stop = replay.advance(Cycle::NEVER, |machine, until, memory| {
        Ok::<_, Error>(machine.run_with_host(until.min(machine.now() + SLICE_CYCLES), memory))
    });
    stop.ok()
}

/// Files that the recorder has written.
pub(crate) fn files() -> impl Iterator<Item = Vec<u8>> {
    interface::sessions().map(|session| {
        let folder = Folder::new();
        interface::record(&session, &folder.path("recording")).unwrap();
        std::fs::read(folder.path("recording")).unwrap()
    })
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let (mut seeds, elf) = (Vec::new(), elf::build(""));
    for file in files() {
        let blocks = unwrap(&file);
        let (header, events) = (&blocks[0][..], blocks[1..].concat());
        let seed = |start: &[u8], header: &[u8], events: &[u8]| [start, &[header.len() as u8], header, events].concat();
        seeds.push([&[0, RAW], &file[..]].concat());
        seeds.extend([0, Setup::CHECK, Setup::PROFILE].map(|setup| seed(&[setup], header, &events)));

        let compressed = lz4_flex::compress(&events);
        seeds.push(seed(&[0, COMPRESSED, (events.len() - compressed.len()) as u8], header, &compressed));

        let chip: Choice = borsh::BorshDeserialize::deserialize(&mut &header[..]).unwrap();
        let changed = (chip, "noc.hop_cycles=12,pcie.read_latency=0x1_0", Some(1_u64), true);
        seeds.push(seed(&[0], &borsh::to_vec(&changed).unwrap(), &events));

        // Its text is the spin that the guest ends in.
        let (text, formats) = (vec![0x6F_u8, 0, 0, 0], vec![5_u8; 4]);
        for (is_firmware, elf) in [(true, &elf[..]), (false, &[])] {
            let program = ("kernels/a/1/brisc/brisc.elf", CoreKind::Brisc, is_firmware, 0_u32, &text, &formats, elf);
            let event = borsh::to_vec(&(PROGRAM_EVENT, program)).unwrap();
            seeds.push(seed(&[Setup::CHECK], header, &[&event[..], &events].concat()));
        }
    }
    let blocks = unwrap(QUEUE);
    seeds.push([&[0, blocks[0].len() as u8][..], &blocks[..QUEUE_BLOCKS].concat()].concat());
    seeds
}
