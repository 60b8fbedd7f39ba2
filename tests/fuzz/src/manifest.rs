//! Manifests with a .npy file, and settings.

use crate::elf;
use crate::rig::{Folder, Setup};
use std::hint::black_box;
use std::ops::Range;
use std::sync::LazyLock;
use toml::{Table, Value};
use ttsim_job::{Axis, Choice, Manifest, Npy, Overrides};

/// The text ends at the first of these, which UTF-8 does not have. The rest is `a.npy`.
const SEPARATOR: u8 = 0xFF;
/// Tensors of so many elements are allowed, but take too long.
const SLOW_ELEMENTS: Range<u64> = 1 << 15..1 << 33;

static PROGRAM: LazyLock<Vec<u8>> = LazyLock::new(|| elf::build("-s"));

/// Whether a path in the text could lead out of the folder.
fn has_slash(text: &str) -> bool {
    text.contains('/') || text.contains('\\') && text.to_lowercase().contains("2f")
}

fn is_slow(text: &str) -> Option<bool> {
    // A size for each row, column or chip counts for the largest grid.
    let per_line = |size: &Value| size.as_str()?.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(14);
    let size = |size: &Value| size.as_integer().map(i64::unsigned_abs).or_else(|| per_line(size)).unwrap_or(1);
    let document: Table = text.trim_start_matches('\u{feff}').parse().ok()?;
    let mut shapes = document.get("tensor")?.as_array()?.iter().filter_map(|tensor| tensor.get("shape")?.as_array());
    Some(shapes.any(|shape| SLOW_ELEMENTS.contains(&shape.iter().map(size).fold(1, u64::saturating_mul))))
}

pub(crate) fn run(input: &[u8]) -> Option<()> {
    let mut parts = input.splitn(2, |&byte| byte == SEPARATOR);
    let (bytes, array) = (parts.next()?, parts.next().unwrap_or_default());
    let (text, folder) = (String::from_utf8_lossy(bytes), Folder::new());
    if has_slash(&text) || is_slow(&text) == Some(true) {
        return None;
    }
    if let Ok(array) = Npy::read(&folder.write("a.npy", array)) {
        black_box((0..array.shape().iter().product()).map(|index| array.get(index)).sum::<f64>());
    }
    let path = folder.write("job.toml", bytes);
    if !text.contains("version") {
        black_box((Axis::read_all(&path).ok(), text.parse::<Axis>().ok()));
        let overrides = Overrides::read(&path).or_else(|_| text.parse()).ok()?;
        return overrides.apply(Setup(0).spec()).ok().map(drop);
    }
    folder.write("a.elf", &PROGRAM);
    let Manifest { job, results, .. } = Manifest::read(&path, &Choice::default()).ok()?;
    let mut run = job.start(Setup(0).options()).ok()?;
    black_box((run.checksum(), results.mismatches(&mut run).ok()));
    results.write_outputs(&mut run).ok()
}

const CHIPS: [&str; 2] =
    ["board = 'p100'\nharvest = '0x3ffc,dram=3'", "arch = 'Wormhole'\nharvest = 'rows=1,2,3,4,5,7,8,9'"];
const TABLES: [&str; 7] = [
    "tiles = '0-1,0'\ncore = 'brisc'\nargs = [1, -2.5, 0x1_0, 's']\ntile_args = [[1], [2, 3]]\n\
     [[semaphore]]\nname = 's'\nvalue = 1",
    "tiles = 'all'\n[[cb]]\nindex = 1\nformat = 'bfp4'\npages = 2\npage_bytes = 64\ntiles = '1-,0'\n\
     [[kernel]]\nelf = 'a.elf'\ncore = 'trisc0'",
    "[[tensor]]\nname = 'a'\nformat = 'bf16'\nshape = [64, 32]\nshard = { tiles = '0,0-1', shape = [32, 32] }\n\
     fill = 1.5\n[[cb]]\nindex = 0\ntensor = 'a'",
    "[[tensor]]\nname = 'a'\nformat = 'bfp8'\nshape = ['2 per row', '3 per column']\n\
     random = { seed = 1, low = -1, high = 2, integers = true, zero_blocks = 0.5, block = [2, 2] }\n\
     [[tensor]]\nname = 'm'\nformat = 'uint8'\ntile_mask_of = 'a'",
    "[[tensor]]\nname = 'a'\nformat = 'int32'\nlayout = 'row_major'\nshape = [1, 2, 2]\nvalues = [1, 2, 3, 4]\n\
     output = 'b.npy'",
    "[[tensor]]\nname = 'a'\nformat = 'fp16'\ninput = 'a.npy'\nexpect = { file = 'a.npy', atol = 0.1, rtol = 1e-3 }",
    "[[tensor]]\nname = 'a'\nformat = 'uint16'\nshape = [2, 2]\nrandom = { high = 9 }\nexpect = { file = 'a.npy' }",
];
const TWO_CHIPS: &str = "version = 3\nboard = 'n300'\nharvest = 'rows=1,2,3,4,5,7,8,9'\nring = [1, 0]\n\
    [[kernel]]\nelf = 'a.elf'\nchips = 'all'\nchip_args = [[1], ['a']]\n\
    [[kernel]]\nelf = 'a.elf'\nchips = '0-1'\nethernet = 'next'\n\
    [[kernel]]\nelf = 'a.elf'\nchips = '1'\nethernet = 3\ncore = 'erisc0'\n\
    [[tensor]]\nname = 'a'\nformat = 'bfp8'\nchips = '0-'\nsplit = 1\nshape = [2, '16 per chip']\nfill = 1\noutput = 'b{chip}.npy'\n\
    [[cb]]\nindex = 1\nchips = '1'\nformat = 'bf16'\npages = 1\n";
const ARRAYS: [(&str, &str, usize); 3] = [("<f4", "False", 4), (">i2", "True", 2), ("|b1", "False", 1)];
const SETTINGS: [&str; 3] = [
    "noc.hop_cycles=12, pcie.read_latency=0x1_0",
    "[noc]\r\nhop_cycles = 12\r\n",
    "\u{feff}'pcie.read_latency' = [1, 2]",
];

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let arrays = ARRAYS.iter().cycle().map(|(kind, fortran, bytes)| {
        let header = format!("{{'descr': '{kind}', 'fortran_order': {fortran}, 'shape': (2, 2), }}\n");
        [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), &vec![1; 4 * bytes]].concat()
    });
    let texts = CHIPS
        .iter()
        .flat_map(|chip| TABLES.map(|it| format!("version = 2\n{chip}\n[[kernel]]\nelf = 'a.elf'\n{it}\n")));
    let manifests = texts.zip(arrays).map(|(text, array)| {
        if text.contains("a.npy") { [text.as_bytes(), &[SEPARATOR], &array].concat() } else { text.into() }
    });
    manifests.chain(SETTINGS.map(Vec::from)).chain([TWO_CHIPS.into()]).collect()
}
