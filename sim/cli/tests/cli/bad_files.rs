//! Files that are not loadable programs.

use crate::support::{EXIT, Sandbox};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use ttsim_job::{ChipSpec, Cycle, Job, Kernel, Options, Program, Stop};

#[test]
fn a_wrongly_built_elf_is_refused_with_the_flag_that_mends_it() {
    let sandbox = Sandbox::new();
    let cases: [(&str, &str, &[&str]); 10] = [
        ("", "-march=rv64im -mabi=lp64", &["64-bit", "-march=rv32im -mabi=ilp32"]),
        ("", "-march=rv32imc", &["compressed", "-march=rv32im"]),
        ("", "-march=rv32imfd -mabi=ilp32d", &["double", "-mabi=ilp32"]),
        ("", "-mbig-endian", &["big-endian", "-mlittle-endian"]),
        ("", "-c", &["unlinked", "-c"]),
        ("", "-Wl,-Ttext=0x80000000", &["0x80000000", "outside memory", "-Ttext=0x10000"]),
        ("char big[2 << 20];", "", &["outside memory", "smaller"]),
        ("", "-Wl,-Ttext=0xffb00000", &["entry point", "L1"]),
        ("", "-Wl,-e,0x500", &["entry point 0x500"]),
        ("", "-Wl,--defsym=__fw_export_text_end=0", &["TT-Metalium", "ttsim exec"]),
    ];
    for (extra, flags, words) in cases {
        sandbox.build("a", &format!("{extra}{EXIT}"), flags);
        sandbox.ttsim("run a.elf").assert_fails(2, &[words, &["a.elf: "]].concat());
    }
}

#[test]
fn local_ram_is_judged_by_the_core_that_gets_the_program() {
    let sandbox = Sandbox::new();
    sandbox.build("a", &format!("char table[6000] = {{1}};{EXIT}"), "-Wl,-Tdata=0xffb00000");
    sandbox.ttsim("run --ncrisc a.elf").assert_exits(0, "");
    sandbox.ttsim("run --trisc0 a.elf").assert_fails(2, &["TRISC0", "0xffb01000"]);
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let sandbox = Sandbox::new();
    sandbox.build("a", EXIT, "");
    let elf = sandbox.read("a.elf");
    sandbox.write("empty", "");
    sandbox.write("header", &elf[..30]);
    sandbox.write("half", &elf[..elf.len() / 2]);
    sandbox.write("shared", [&elf[..16], &[3], &elf[17..]].concat());
    let cases = [
        ("missing", "No such file"),
        (".", "directory"),
        ("a.c", "not an ELF"),
        ("empty", "empty"),
        ("header", "truncated"),
        ("half", "truncated"),
        ("shared", "-static"),
    ];
    for (file, cause) in cases {
        sandbox.ttsim(&format!("run {file}")).assert_fails(2, &[file, cause]);
    }
    sandbox.write("arm", [&elf[..18], &[40], &elf[19..]].concat());
    sandbox.ttsim("run arm").assert_fails(2, &["ARM", "not RISC-V"]);
}

#[test]
fn a_damaged_elf_is_refused_or_runs_but_never_panics() {
    let sandbox = Sandbox::new();
    sandbox.build(
        "a",
        "int data = 1; static void fail(void) { check(!data); } void _start(void) { fail(); }",
        "-Wl,-N",
    );
    let (elf, mut random) = (sandbox.read("a.elf"), SmallRng::seed_from_u64(1));
    let (mut refused, mut reported) = (0, 0);
    for round in 0..200 {
        let mut bytes = elf.clone();
        for _ in 0..4 {
            // Every other round keeps to the ELF and program headers.
            bytes[random.random_range(0..if round % 2 == 0 { 116 } else { elf.len() })] = random.random();
        }
        let mut job = Job::new(ChipSpec::named("blackhole").unwrap());
        let added = Program::parse("a.elf".into(), bytes).and_then(|program| job.add_kernel(Kernel::new(program)));
        match added.and_then(|()| job.start(Options::default())) {
            Ok(mut run) => {
                if let Stop::Fault(fault) = run.chip.run(Cycle(1000)) {
                    reported += usize::from(run.sources.fault(&run.chip, &fault).contains("BRISC"));
                }
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 20 && reported > 20, "{refused} refused, {reported} reported");
}
