//! Tensors, from .npy files and generators to the chip and back.

use crate::support::{EXIT, Sandbox};
use ttsim_base::ChipId;
use ttsim_job::{ChipSpec, Format, Job, Kernel, Layout, Memory, Npy, Options, Program, Tensor};

/// A .npy file as NumPy writes one.
fn npy(descr: &str, fortran_order: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran_order { "True" } else { "False" };
    let header = format!("{:117}\n", format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

pub fn floats(shape: &str, values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    npy("<f4", false, shape, &values.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<_>>())
}

/// A file's header without its spaces and commas, and its data.
fn parts(file: &[u8]) -> (String, &[u8]) {
    let (header, data) = file[10..].split_at(u16::from_le_bytes([file[8], file[9]]).into());
    (String::from_utf8_lossy(&[&file[..8], header].concat()).replace([' ', ','], ""), data)
}

pub fn values(sandbox: &Sandbox, name: &str) -> Vec<f64> {
    let array = Npy::read(&sandbox.path(name)).unwrap();
    (0..array.shape().iter().product()).map(|index| array.get(index)).collect()
}

fn tensor(name: &str, format: &str, keys: &str) -> String {
    format!("[[tensor]]\nname = '{name}'\nformat = '{format}'\noutput = '{name}.npy'\n{keys}\n")
}

#[test]
fn every_kind_of_npy_file_gives_the_same_tensor() {
    let sandbox = Sandbox::new();
    let wanted = [0i8, 1, 2, -3, 4, 5];
    let halves = [0u16, 0x3c00, 0x4000, 0xc200, 0x4400, 0x4500];
    let clean = floats("2, 3", wanted.map(f32::from));
    let files = [
        npy("|i1", false, "2, 3", &wanted.map(i8::cast_unsigned)),
        npy(">i2", false, "2, 3", wanted.map(|value| i16::from(value).to_be_bytes()).as_flattened()),
        npy("<i8", false, "2L, 3L", wanted.map(|value| i64::from(value).to_le_bytes()).as_flattened()),
        npy("<f2", false, "2, 3", halves.map(u16::to_le_bytes).as_flattened()),
        npy(">f8", true, "2, 3", [0.0, -3.0, 1.0, 4.0, 2.0, 5.0].map(f64::to_be_bytes).as_flattened()),
        [b"\x93NUMPY\x02\x00\x76\0\0\0", &clean[10..]].concat(),
        [b"\x93NUMPY\x03\x00\x76\0\0\0", &clean[10..]].concat(),
    ];
    for (index, file) in files.iter().enumerate() {
        sandbox.write("in.npy", file);
        sandbox.run_tables(&tensor("a", "bf16", "input = 'in.npy'")).assert_exits(0, "");
        assert_eq!(parts(&sandbox.read("a.npy")), parts(&clean), "file {index}");
    }
}

#[test]
fn any_rank_and_unsigned_extremes_survive() {
    let sandbox = Sandbox::new();
    let cases: [(Vec<u8>, &[usize], &[f64]); 3] = [
        (npy("<u4", false, "", &[255; 4]), &[], &[4294967295.0]),
        (npy("|b1", false, "2,", &[1, 0]), &[2], &[1.0, 0.0]),
        (
            npy("|u1", true, "2, 1, 2, 2", &[0, 4, 2, 6, 1, 5, 3, 200]),
            &[2, 1, 2, 2],
            &[0., 1., 2., 3., 4., 5., 6., 200.],
        ),
    ];
    for (file, shape, wanted) in cases {
        sandbox.write("in.npy", &file);
        sandbox.run_tables(&tensor("a", "uint32", "input = 'in.npy'")).assert_exits(0, "");
        assert_eq!(Npy::read(&sandbox.path("a.npy")).unwrap().shape(), shape);
        assert_eq!(values(&sandbox, "a.npy"), wanted);
    }
}

#[test]
fn bits_in_are_bits_out() {
    let sandbox = Sandbox::new();
    let halves = Vec::from_iter((0..=u16::MAX).flat_map(u16::to_le_bytes));
    // Every sign, exponent and upper mantissa: zeros, denormals, infinities, and quiet and signalling NaNs.
    let words = |low: u32| Vec::from_iter((0..=0xFFFF_u32).flat_map(|high| (high << 16 | low).to_le_bytes()));
    let cases = [
        ("fp16", "<f2", halves.clone()),
        ("uint16", "<u2", halves),
        ("bf16", "<f4", words(0)),
        ("fp32", "<f4", words(0)),
        ("fp32", "<f4", words(1)),
        ("int32", "<i4", words(0xFFFF)),
        ("uint32", "<u4", words(0xFFFF)),
    ];
    for (format, descr, data) in cases {
        let file = npy(descr, false, "256, 256", &data);
        sandbox.write("in.npy", &file);
        sandbox.run_tables(&tensor("a", format, "input = 'in.npy'")).assert_exits(0, "");
        assert!(parts(&sandbox.read("a.npy")) == parts(&file), "{format}");
    }
}

#[test]
fn a_nan_of_another_width_keeps_its_sign_its_kind_and_the_top_of_its_payload() {
    let sandbox = Sandbox::new();
    let cases: [(&str, &[u8], &str, u32); 5] = [
        ("<f2", &0xFC01_u16.to_le_bytes(), "fp32", 0xFF80_2000),
        (">f4", &0x7FA1_2345_u32.to_be_bytes(), "fp32", 0x7FA1_2345),
        ("<f4", &0x7FA1_FFFF_u32.to_le_bytes(), "bf16", 0x7FA1_0000),
        ("<f8", &0xFFF4_0000_2000_0000_u64.to_le_bytes(), "fp32", 0xFFA0_0001),
        // With no payload left it would be an infinity.
        ("<f4", &0x7F80_0001_u32.to_le_bytes(), "bf16", 0x7FC0_0000),
    ];
    for (descr, data, format, wanted) in cases {
        sandbox.write("in.npy", npy(descr, false, "1,", data));
        sandbox.run_tables(&tensor("a", format, "input = 'in.npy'")).assert_exits(0, "");
        assert_eq!(parts(&sandbox.read("a.npy")).1, wanted.to_le_bytes(), "{descr} as {format}");
    }
}

#[test]
fn a_file_that_would_be_misread_is_refused() {
    let sandbox = Sandbox::new();
    let cases = [
        (b"1, 2, 3".to_vec(), "not a .npy"),
        (b"PK\x03\x04".to_vec(), ".npz"),
        (floats("2,", [1.0, 2.0])[..50].to_vec(), "truncated"),
        (floats("3,", [1.0, 2.0]), "truncated"),
        (floats("1,", [1.0, 2.0]), "4 bytes more"),
        (floats("99999999999, 99999999999", []), "limit"),
        (floats("-1,", []), "negative"),
        ([&b"\x93NUMPY\x01\x00\x00\x20"[..], &[b'('; 0x2000]].concat(), "header"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "header"),
        (npy("<f16", false, "1,", &[0; 16]), "long doubles"),
        (npy("', 'descr': [('x', '<f4')], 'z': '", false, "1,", &[0; 4]), "records"),
        (npy("<c8", false, "1,", &[0; 8]), "complex"),
        (npy("|O", false, "1,", &[0; 8]), "`|O`"),
        (floats("2, 2", [0.0, 1.0, 2.5, 3.0]), "element [1, 0]: int32 cannot hold 2.5"),
    ];
    for (file, cause) in cases {
        sandbox.write("in.npy", file);
        sandbox.run_tables(&tensor("a", "int32", "input = 'in.npy'")).assert_fails(2, &["in.npy", cause]);
    }
}

#[test]
fn every_format_returns_small_integers_exactly_from_dram_and_from_shards() {
    let sandbox = Sandbox::new();
    let wanted = (0..2 * 40 * 70).map(|index: u16| index * 5 % 7);
    sandbox.write("in.npy", floats("2, 40, 70", wanted.clone().map(f32::from)));
    let formats = ["fp32", "fp16", "bf16", "bfp8", "bfp4", "int32", "uint32", "uint16", "uint8"];
    let places = ["", "shard = { tiles = '1-2,3-4', shape = [96, 64] }"];
    let mut cases: Vec<_> = formats.iter().flat_map(|&format| places.map(|place| (format, place))).collect();
    cases.push(("uint8", "layout = 'row_major'"));
    cases.push(("bf16", "layout = 'row_major'\nshard = { tiles = 'all', shape = [3, 70] }"));
    let table = |(index, (format, place)): (usize, &(&str, &str))| {
        tensor(&format!("t{index}"), format, &format!("input = 'in.npy'\n{place}"))
    };
    sandbox.run_tables(&cases.iter().enumerate().map(table).collect::<String>()).assert_exits(0, "");
    for (index, case) in cases.iter().enumerate() {
        assert!(values(&sandbox, &format!("t{index}.npy")).into_iter().eq(wanted.clone().map(f64::from)), "{case:?}");
    }
}

#[test]
fn shards_go_to_tiles_row_by_row_and_results_are_held_against_what_is_expected() {
    let sandbox = Sandbox::new();
    let source = "void _start(void) {
        int *shard = (int *)TT_LAUNCH->cbs[1].address;
        for (int n = 0; n < 2048; n++) shard[n] += 10 * TT_LAUNCH->kernels[0].index + n / 1024;
        leave(0);
    }";
    sandbox.build("a", source, "");
    let wanted = (0..64 * 128).map(|index| (100 + index / 4096 * 20 + index % 128 / 64 * 10 + index % 64 / 32) as f32);
    sandbox.write("want.npy", floats("64, 128", wanted));
    let run = |fill: u32, tolerance: &str| {
        let keys = format!(
            "shape = [64, 128]\nfill = {fill}\nshard = {{ tiles = '2-3,4-5', shape = [32, 64] }}\n\
             expect = {{ file = 'want.npy' {tolerance} }}"
        );
        let rest = "[[cb]]\nindex = 1\ntensor = 'a'\n[[kernel]]\nelf = 'a.elf'\ntiles = '2-3,4-5'";
        sandbox.run_tables(&(tensor("a", "int32", &keys) + rest))
    };
    run(100, "").assert_exits(0, "");
    run(101, ", atol = 1").assert_exits(0, "");
    run(101, ", rtol = 0.009").assert_fails(1, &["tensor `a`", "4096 of 8192", "element [0, 0] is 101.0, not 100.0"]);
}

#[test]
fn interleaved_pages_go_to_the_dram_channels_in_turn() {
    let sandbox = Sandbox::new();
    sandbox.build("a", EXIT, "");
    let spec = ChipSpec::named("blackhole").unwrap();
    let mut job = Job::new(spec.clone());
    let rows = Tensor::from_fn(Format::Uint8, Layout::RowMajor, &[20, 3], |index| (index / 3) as f64).unwrap();
    job.add_tensor(rows, Memory::Dram).unwrap();
    job.add_kernel(Kernel::new(Program::read(&sandbox.path("a.elf")).unwrap())).unwrap();
    let mut run = job.start(Options::default()).unwrap();
    let mut page = [0; 4];
    let bank = run.chip.chip(ChipId::FIRST).resolve(spec.dram_endpoint(19 % 8, 2)).unwrap();
    run.chip.read(bank, 0x1_0000 + 19 / 8 * 64, &mut page).unwrap();
    assert_eq!(page, [19, 19, 19, 0]);
}

#[test]
fn random_contents_are_splitmix64_with_exactly_the_share_of_zero_blocks_asked_for() {
    let sandbox = Sandbox::new();
    let tables = [
        tensor("words", "uint32", "shape = [2]\nrandom = { seed = 0, high = 4294967296 }"),
        tensor(
            "a",
            "bf16",
            "shape = [128, 160]\nrandom = { seed = 3, low = 1, high = 4, integers = true, zero_blocks = 0.75 }",
        ),
        tensor("mask", "uint32", "layout = 'row_major'\ntile_mask_of = 'a'"),
    ];
    sandbox.run_tables(&tables.concat()).assert_exits(0, "");
    assert_eq!(values(&sandbox, "words.npy"), [0xe220_a839u32, 0x6e78_9e6a].map(f64::from));
    let mask = values(&sandbox, "mask.npy");
    assert_eq!((mask.len(), mask.iter().sum()), (20, 5.0));
    for (index, value) in values(&sandbox, "a.npy").into_iter().enumerate() {
        let allowed: &[f64] =
            if mask[index / 160 / 32 * 5 + index % 160 / 32] == 0.0 { &[0.0] } else { &[1.0, 2.0, 3.0] };
        assert!(allowed.contains(&value), "element {index} is {value}");
    }
}

#[test]
fn a_run_that_faults_leaves_an_earlier_output_alone() {
    let sandbox = Sandbox::new();
    sandbox.build("exit", "void _start(void) { check(0); }", "");
    sandbox.write("a.npy", "earlier");
    sandbox.run_tables(&tensor("a", "fp32", "values = [1, 2.5]")).assert_fails(125, &["ebreak"]);
    assert_eq!(sandbox.read("a.npy"), b"earlier");
}
