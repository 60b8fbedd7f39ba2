//! `ttsim disasm`.

use crate::terminal::{self, Status};
use std::path::PathBuf;
use ttsim_chip::{ChipSpec, ChoiceError};
use ttsim_isa::{Arch, rv32, tensix};
use ttsim_job::{Error, Listing};

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("input").required(true).args(["elf", "riscv", "tensix"]))]
pub struct Arguments {
    /// Chip whose instruction encodings to use: blackhole or wormhole
    #[arg(long, env = ttsim_session::variables::ARCH, default_value = "blackhole", value_parser = arch)]
    arch: Arch,
    /// An RV32 program or object file
    elf: Option<PathBuf>,
    /// Disassemble these hexadecimal words as instructions that a RISC-V core fetches
    #[arg(long, value_name = "WORD", num_args = 1.., value_parser = word)]
    riscv: Vec<u32>,
    /// Disassemble these hexadecimal words as instructions that a core pushes to the Tensix coprocessor
    #[arg(long, value_name = "WORD", num_args = 1.., value_parser = word)]
    tensix: Vec<u32>,
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let listing = arguments.elf.as_deref().map(|path| Listing::read(path, arguments.arch)).transpose()?;
    let riscv =
        arguments.riscv.iter().zip((0..).step_by(4)).map(|(&word, pc)| rv32::disassemble(arguments.arch, word, pc));
    let tensix = arguments.tensix.iter().map(|&word| tensix::disassemble(arguments.arch, word));
    terminal::output(|stdout| match listing {
        Some(listing) => write!(stdout, "{listing}"),
        None => riscv.chain(tensix).try_for_each(|line| writeln!(stdout, "{line}")),
    })
}

fn arch(text: &str) -> Result<Arch, ChoiceError> {
    ChipSpec::named(text).map(|spec| spec.arch)
}

fn word(text: &str) -> Result<u32, std::num::ParseIntError> {
    u32::from_str_radix(text.replace('_', "").to_lowercase().trim_start_matches("0x"), 16)
}
