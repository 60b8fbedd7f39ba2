//! Checkpoints. A file is too large to mutate, so an input chooses one and edits its fields.
//! It is then compressed again, and the checksum is mended.
//!
//! Reading must not panic. The run from a forged state may, since the command makes an error of that, but it must
//! neither hang nor exhaust the memory.

use crate::guest::pick;
use crate::recording;
use crate::rig::{self, Folder, Setup, Watchers};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::collections::HashMap;
use std::io;
use std::ops::ControlFlow;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};
use ttsim_chip::Arch;
use ttsim_job::{Cycle, Manifest, Run};
use ttsim_machine::{Machine, Stop};

/// The magic number, the version, the cycle and the hash of the sources. The rest is compressed.
const HEADER_BYTES: usize = 36;
const CHECKSUM_BYTES: usize = 4;
/// Of a row of fields of one size, which is most likely an array of data, only so many are edited.
const ARRAY_FIELDS: usize = 24;
/// Only so many like fields are edited, or nearly all would be those of the NoC's idle channels.
const MOST_ALIKE: usize = 24;
const RUN_CYCLES: u32 = 300;

/// What a checkpoint is resumed by. It serves many inputs, since resuming replaces its state.
enum Owner {
    /// With the chip's state, which takes back what the last input has left.
    Job(Box<Run>, Vec<u8>),
    /// A replay resumes only before it has begun, so this is its file.
    Replay(Vec<u8>),
}

struct Original {
    owner: Owner,
    /// Unpacked, and without its checksum.
    file: Vec<u8>,
    fields: Vec<Range<usize>>,
}

static ORIGINALS: LazyLock<Vec<Mutex<Original>>> = LazyLock::new(|| {
    let jobs = Arch::ALL.map(job);
    jobs.into_iter().chain(recording::files().take(1).map(replay)).map(Mutex::new).collect()
});

/// Notes where each value starts and ends, since each is written alone.
#[derive(Default)]
struct Fields {
    ranges: Vec<Range<usize>>,
    end: usize,
    /// The size of the last one, and how many in a row have had it.
    row: (usize, usize),
    /// The sizes of the last sixteen, which tell the field's type well enough.
    sizes: u64,
    /// How often each type has come, as zero and otherwise.
    seen: HashMap<(u64, bool), usize>,
}

impl io::Write for Fields {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let start = self.end;
        self.end += bytes.len();
        self.row = (bytes.len(), if self.row.0 == bytes.len() { self.row.1 + 1 } else { 1 });
        if self.row.1 <= ARRAY_FIELDS {
            self.sizes = self.sizes << 4 | bytes.len().min(15) as u64;
            let seen = self.seen.entry((self.sizes, bytes.iter().any(|&byte| byte != 0))).or_default();
            *seen += 1;
            self.ranges.extend((*seen <= MOST_ALIKE).then_some(start..start + bytes.len().min(8)));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The file, unpacked and without its checksum, and its fields. Each byte before the chip's state counts as one.
fn dissect(path: &Path, machine: &Machine) -> (Vec<u8>, Vec<Range<usize>>) {
    let (packed, mut state) = (std::fs::read(path).unwrap(), Fields::default());
    let (header, frame) = packed[..packed.len() - CHECKSUM_BYTES].split_at(HEADER_BYTES);
    let file = [header, &zstd::decode_all(frame).unwrap()].concat();
    machine.save(&mut state).unwrap();
    let start = file.len() - state.end;
    let state = state.ranges.iter().map(|field| start + field.start..start + field.end);
    (file, (0..start).map(|byte| byte..byte + 1).chain(state).collect())
}

/// A matmul, when Blackhole has begun to multiply or Wormhole to pack.
fn job(arch: Arch) -> Original {
    let (folder, setup) = (Folder::new(), Setup::of(arch));
    let manifest = include_str!("../../../firmware/examples/grid_matmul.toml");
    folder.write("grid_matmul.elf", rig::grid_matmul(arch));
    let path = folder.write("job.toml", manifest.replace("{arch}/", "").replace("448", "64").as_bytes());
    let mut run = Manifest::read(&path, &setup.choice()).unwrap().job.start(setup.options()).unwrap();
    while run.chip.tiles().filter(|tile| tile.counters().busy[arch.pick(1, 3)] > 0).count() < 4 {
        assert_eq!(run.chip.run(run.chip.now() + RUN_CYCLES), Stop::Reached);
    }
    run.save(&path, b"output").unwrap();
    let (file, fields) = dissect(&path, &run.chip);
    let mut state = Vec::new();
    run.chip.save(&mut state).unwrap();
    Original { owner: Owner::Job(run.into(), state), file, fields }
}

fn replay(recording: Vec<u8>) -> Original {
    let folder = Folder::new();
    let (mut replay, path) = (recording::open(&folder, &recording).unwrap(), folder.path("checkpoint"));
    replay.advance(Cycle(80), |machine, until, _| Ok::<_, ttsim_job::Error>(machine.run(until))).unwrap();
    replay.save(&path, b"output").unwrap();
    let (file, fields) = dissect(&path, &replay.chip);
    Original { owner: Owner::Replay(recording), file, fields }
}

fn edit(file: &mut Vec<u8>, fields: &[Range<usize>], [a, b, c, how, value @ ..]: [u8; 8]) {
    // Some edits are kept for the header, which is a tiny part of the file.
    let index = u32::from_le_bytes([a, b, if how < 0xF0 { c } else { 0 }, 0]) as usize;
    let (field, value) =
        (fields[index % if how < 0xF0 { fields.len() } else { 400 }].clone(), i32::from_le_bytes(value));
    let Some(bytes) = file.get_mut(field.clone()) else { return };
    let old = bytes.iter().rfold(0, |old, &byte| old << 8 | i64::from(byte));
    let new = match how % 16 {
        0 => return file.truncate(field.start),
        1..4 => value.into(),
        4..7 => (value % 256).into(),
        7..10 => old.wrapping_add((value % 4).into()),
        10..13 => old ^ 1 << (value.cast_unsigned() as usize % (8 * bytes.len().max(1))),
        _ => pick(&[0, 1, -1, i64::MAX], value.cast_unsigned() as usize),
    };
    bytes.copy_from_slice(&new.to_le_bytes()[..field.len()]);
}

pub(crate) fn run(input: &[u8]) -> Option<()> {
    let (&choice, edits) = input.split_first()?;
    let mut original = ORIGINALS[usize::from(choice) % ORIGINALS.len()].lock().unwrap_or_else(PoisonError::into_inner);
    let mut file = original.file.clone();
    edits.as_chunks().0.iter().for_each(|&bytes| edit(&mut file, &original.fields, bytes));
    // A file that has become one of version 1 is not compressed.
    if file.len() > HEADER_BYTES && file[16] != 1 {
        file = [&file[..HEADER_BYTES], &zstd::encode_all(&file[HEADER_BYTES..], 1).unwrap()].concat();
    }
    file.extend(crc32fast::hash(&file).to_le_bytes());
    let folder = Folder::new();
    let path = folder.write("checkpoint", &file);
    match &mut original.owner {
        Owner::Job(run, state) => {
            run.chip.restore(&mut &state[..]).unwrap();
            run.resume(&path, |_, _| ControlFlow::Continue(())).ok()?;
            let go_on = || {
                let watchers = Watchers::attach(Setup(0), &mut run.chip, &run.sources);
                let stop = run.chip.run(run.chip.now() + RUN_CYCLES);
                watchers.report(&mut run.chip, &stop)
            };
            catch_unwind(AssertUnwindSafe(go_on)).ok()?
        }
        Owner::Replay(file) => {
            let mut replay = recording::open(&folder, file)?;
            replay.resume(&path, |_, _| ControlFlow::Continue(())).ok()?;
            catch_unwind(AssertUnwindSafe(|| recording::play(Setup(0), &mut replay))).ok()?
        }
    }
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let mut random = SmallRng::seed_from_u64(0);
    let mut seed = |choice: u8, edits| [vec![choice], (0..8 * edits).map(|_| random.random()).collect()].concat();
    [0, 1, 4, 16].into_iter().flat_map(|edits| [0, 1, 2].map(|choice| seed(choice, edits))).collect()
}
