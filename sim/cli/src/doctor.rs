//! `ttsim doctor`.

use crate::library::Library;
use crate::terminal::{self, Status};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use ttsim_job::Error;

const COMPILER: &str = "riscv64-unknown-elf-gcc";
/// Where TT-Metalium looks for SFPI if its own package has none.
const SYSTEM_SFPI: &str = "/opt/tenstorrent/sfpi";
/// Prints TT-NN's version and folder. Importing it would take seconds.
const FIND_TTNN: &str = "import importlib.metadata as m, importlib.util as u; \
    print(m.version('ttnn'), u.find_spec('ttnn').submodule_search_locations[0], sep='\\n')";

#[derive(clap::Args)]
pub struct Arguments {
    /// Python interpreter that runs your TT-NN programs [default: python3 next to ttsim, or on PATH]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<OsString>,
    #[command(flatten)]
    library: Library,
}

/// What was found, or what to do about it.
type Finding = Result<String, String>;

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name("python3")).filter(|path| path.exists());
    let python = arguments.python.clone().or(beside.map(PathBuf::into_os_string)).unwrap_or("python3".into());
    let package = output(&python, &["-c", FIND_TTNN]);
    let package = package.as_deref().and_then(|text| text.trim_end().split_once('\n'));
    let ttnn = package
        .map(|(version, folder)| format!("{version} in {folder}"))
        .ok_or_else(|| format!("run `{} -m pip install ttnn`", python.display()));
    let library = arguments.library.find().map(|path| path.display().to_string()).map_err(|error| error.to_string());
    let checks = [
        ("RISC-V GCC", "your own kernels", compiler()),
        ("make", "your own kernels", version("make").ok_or_else(|| install("make"))),
        ("libttsim.so", "ttsim exec", library),
        ("TT-NN", "ttsim exec", ttnn),
        ("SFPI", "ttsim exec", sfpi(package.map(|(_, folder)| Path::new(folder)))),
    ];
    let status = terminal::output(|out| {
        checks.iter().try_for_each(|(name, purpose, finding)| match finding {
            Ok(found) => writeln!(out, "ok       {name:<12} {found}"),
            Err(cure) => writeln!(out, "missing  {name:<12} needed for {purpose}: {cure}"),
        })
    })?;
    Ok(if status == Status::SUCCESS && checks.iter().any(|check| check.2.is_err()) { Status::MISMATCH } else { status })
}

/// What a program prints, if it succeeds.
fn output(program: impl AsRef<OsStr>, arguments: &[&str]) -> Option<String> {
    let done = Command::new(program).args(arguments).stdin(Stdio::null()).output().ok()?;
    done.status.success().then(|| String::from_utf8_lossy(&done.stdout).into_owned())
}

fn version(program: impl AsRef<OsStr>) -> Option<String> {
    output(program, &["--version"])?.lines().next().map(String::from)
}

fn install(packages: &str) -> String {
    format!("on Debian or Ubuntu, run `apt install {packages}`")
}

fn compiler() -> Finding {
    let cure = || install("gcc-riscv64-unknown-elf");
    let found = version(COMPILER).ok_or_else(cure)?;
    let compiles = output(COMPILER, &["-march=rv32im_zba_zbb", "-mabi=ilp32", "-S", "-xc", "-", "-o", "-"]);
    compiles
        .map(|_| found.clone())
        .ok_or_else(|| format!("{found} cannot compile for rv32im_zba_zbb; use GCC 12 or later"))
}

fn sfpi(ttnn: Option<&Path>) -> Finding {
    let mut places = ttnn.map(|folder| folder.join("runtime/sfpi")).into_iter().chain([SYSTEM_SFPI.into()]);
    let found = places.find_map(|place| {
        Some(format!("{} in {}", version(place.join("compiler/bin/riscv-tt-elf-g++"))?, place.display()))
    });
    found.ok_or_else(|| {
        let wanted = ttnn.and_then(|folder| std::fs::read_to_string(folder.join("tt_metal/sfpi-version")).ok());
        let wanted =
            wanted.as_deref().and_then(|text| text.lines().find_map(|line| line.strip_prefix("sfpi_version=")));
        let release =
            wanted.map_or("TT-NN's kernel compiler".into(), |it| format!("version {}", it.trim_matches('\'')));
        format!("install {release} from https://github.com/tenstorrent/sfpi/releases into {SYSTEM_SFPI}")
    })
}
