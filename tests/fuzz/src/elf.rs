//! ELFs: the loader, the listing, and the symbols, lines and backtraces of reports.

use crate::rig::{Folder, Setup, Watchers};
use std::hint::black_box;
use std::process::Command;
use ttsim_debug::{Code, Image};
use ttsim_job::{Job, Kernel, Listing, Program};

const RUN_CYCLES: u32 = 500;
/// Instructions of each section whose lines are looked up.
const MOST_LOOKUPS: usize = 32;

pub(crate) fn run(input: &[u8]) -> Option<()> {
    let (&setup, file) = input.split_last()?;
    let (setup, folder) = (Setup(setup), Folder::new());
    let path = folder.write("a.elf", file);
    black_box(Listing::read(&path, setup.arch()).map(|listing| listing.to_string()).ok());
    let code = Code { image: Image::new("a.elf".into(), file).into(), offset: 0, is_system: false, is_router: false };
    for pc in code.text().flat_map(|text| text.step_by(8).take(MOST_LOOKUPS)).take(4 * MOST_LOOKUPS) {
        black_box(code.frames(pc));
    }

    let mut job = Job::new(setup.spec());
    job.add_kernel(Kernel::new(Program::read(&path).ok()?)).ok()?;
    let mut run = job.start(setup.options()).ok()?;
    let watchers = Watchers::attach(setup, &mut run.chip, &run.sources);
    let stop = run.chip.run(run.chip.now() + RUN_CYCLES);
    black_box(ttsim_debug::core_positions(&run.sources, &run.chip));
    // The seeds end with a fault, for its backtrace.
    watchers.report(&mut run.chip, &stop).or(Some(()))
}

/// Compiles `program.c`.
pub(crate) fn build(flags: &str) -> Vec<u8> {
    let folder = Folder::new();
    folder.write("program.c", include_bytes!("program.c"));
    let usual = "-march=rv32im -mabi=ilp32 -O1 -g -nostdlib -Wl,-n,-Ttext=0x10000 program.c -o a.elf";
    let mut gcc = Command::new("riscv64-unknown-elf-gcc");
    gcc.current_dir(folder.path("")).arg(format!("-ffile-prefix-map={}=/", folder.path("").display()));
    let built = gcc.args(usual.split(' ').chain(flags.split_whitespace())).output().expect("GCC is installed");
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    std::fs::read(folder.path("a.elf")).unwrap()
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let builds = [
        ("", 0),
        ("-gdwarf-4 -O0", Setup::WORMHOLE),
        ("-gz", Setup::CHECK),
        ("-s", Setup::CHECK | Setup::WORMHOLE),
        ("-O2 -Wl,-Tdata=0xffb00000", Setup::PROFILE),
    ];
    builds.map(|(flags, setup)| [build(flags), vec![setup]].concat()).into()
}
