//! Tells an RV32 ELF from other files, and says what another file is.

use crate::error::{Result, bail, ensure};
use crate::files;
use goblin::elf::header::{self, EI_CLASS, EI_DATA, ELFCLASS32, ELFCLASS64, ELFDATA2LSB, ELFDATA2MSB, EM_RISCV};
use goblin::elf::{Elf, SectionHeader, Sym};
use std::path::Path;

pub(crate) const LIMIT_MIB: u64 = 256;
pub(crate) const MAGIC: &[u8] = header::ELFMAG;
pub(crate) const ARCHIVE_MAGIC: &[u8] = b"!<arch>";
pub(crate) const NOT_AN_ELF: &str = "not an ELF file; build one with riscv64-unknown-elf-gcc -march=rv32im -mabi=ilp32";

const RV32_FLAGS: &str = "-march=rv32im -mabi=ilp32";
const EF_RISCV_RVC: u32 = 1;
/// Set for the double and quad floating-point calling conventions.
const EF_RISCV_WIDE_FLOAT_ABI: u32 = 4;

/// Reads what should be an ELF, and hands it to `parse`.
pub(crate) fn read<T>(path: &Path, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
    files::read(path, LIMIT_MIB, MAGIC, parse)
}

/// Parses a file whose instructions the cores could run.
pub(crate) fn parse(bytes: &[u8]) -> Result<Elf<'_>> {
    check_identity(bytes)?;
    let elf = match Elf::parse(bytes) {
        Ok(elf) => elf,
        Err(cause) => bail!("the ELF is truncated or damaged ({cause})"),
    };
    let flags = elf.header.e_flags;
    ensure!(
        flags & EF_RISCV_RVC == 0,
        "the ELF uses compressed instructions (the C extension), which these cores lack; build with {RV32_FLAGS}"
    );
    ensure!(
        flags & EF_RISCV_WIDE_FLOAT_ABI == 0,
        "the ELF uses double-precision registers (the D extension), which these cores lack; build with {RV32_FLAGS}"
    );
    Ok(elf)
}

fn check_identity(bytes: &[u8]) -> Result<()> {
    ensure!(!bytes.is_empty(), "not an ELF: the file is empty");
    ensure!(!bytes.starts_with(ARCHIVE_MAGIC), "not an ELF but a library archive; link it into a program");
    ensure!(bytes.starts_with(MAGIC), "{NOT_AN_ELF}");
    ensure!(bytes.len() >= header::header32::SIZEOF_EHDR, "the ELF is truncated: it ends within its header");
    let machine = match bytes[EI_DATA] {
        ELFDATA2LSB => u16::from_le_bytes([bytes[18], bytes[19]]),
        ELFDATA2MSB => u16::from_be_bytes([bytes[18], bytes[19]]),
        other => bail!("the ELF is damaged: its byte order is {other}"),
    };
    ensure!(
        machine == EM_RISCV,
        "the ELF is for the machine {}, not RISC-V; build with riscv64-unknown-elf-gcc {RV32_FLAGS}",
        header::machine_to_str(machine)
    );
    match bytes[EI_CLASS] {
        ELFCLASS32 => {}
        ELFCLASS64 => bail!("the ELF is 64-bit, and the cores are 32-bit; build with {RV32_FLAGS}"),
        other => bail!("the ELF is damaged: its class is {other}"),
    }
    ensure!(bytes[EI_DATA] == ELFDATA2LSB, "the ELF is big-endian, and the cores are not; build with -mlittle-endian");
    Ok(())
}

/// The symbols that the file defines, with their names.
pub(crate) fn symbols<'a>(elf: &'a Elf<'a>) -> impl Iterator<Item = (&'a str, Sym)> {
    let defined = elf.syms.iter().filter(|symbol| symbol.st_shndx != 0);
    defined.filter_map(|symbol| Some((elf.strtab.get_at(symbol.st_name)?, symbol)))
}

/// The symbols that name code: functions and labels, without the assembler's own.
pub(crate) fn code_labels<'a>(elf: &'a Elf<'a>) -> impl Iterator<Item = (&'a str, Sym)> {
    symbols(elf).filter(|(name, symbol)| {
        let in_code = elf.section_headers.get(symbol.st_shndx).is_some_and(SectionHeader::is_executable);
        in_code && !name.is_empty() && !name.starts_with(['$', '.'])
    })
}

/// A section's name.
pub(crate) fn name<'a>(elf: &Elf<'a>, section: &SectionHeader) -> &'a str {
    elf.shdr_strtab.get_at(section.sh_name).unwrap_or_default()
}

/// A section's bytes, if the file holds them.
pub(crate) fn contents<'a>(bytes: &'a [u8], section: &SectionHeader) -> Option<&'a [u8]> {
    bytes.get(section.file_range()?)
}
