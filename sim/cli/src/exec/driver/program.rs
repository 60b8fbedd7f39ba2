//! Whether the dynamic loader will preload a library into a program. If not, the program would see no simulated card.

use goblin::elf::header::{EM_X86_64, ET_DYN, ET_EXEC};
use goblin::elf::{Elf, dynamic::DF_1_PIE};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use ttsim_job::Error;

fn obstacle(file: &File) -> Option<&'static str> {
    // SAFETY: a program is not written to while it is about to be run.
    let bytes = unsafe { memmap2::Mmap::map(file) }.ok()?;
    let (elf, status) = (Elf::parse(&bytes).ok()?, file.metadata().ok()?);
    // The dynamic loader itself has no interpreter either, but it is a shared library.
    let is_pie = elf.dynamic.as_ref().is_some_and(|dynamic| dynamic.info.flags_1 & DF_1_PIE != 0);
    let is_program = elf.header.e_type == ET_EXEC || elf.header.e_type == ET_DYN && is_pie;
    let changes_user = status.mode() & 0o4000 != 0 && status.uid() != rustix::process::getuid().as_raw();
    match elf.interpreter {
        _ if elf.header.e_machine != EM_X86_64 || !elf.is_64 => Some("is not a program for x86-64"),
        None if is_program => Some("is statically linked"),
        Some(loader) if loader.contains("ld-musl") => Some("is linked with musl, not glibc"),
        _ => changes_user.then_some("is set-user-ID"),
    }
}

/// A script passes, and so does a program that cannot be found or read: starting it will tell.
pub fn check(program: &OsStr) -> Result<(), Error> {
    let found = which::which(program).ok().and_then(|path| obstacle(&File::open(path).ok()?));
    found.map_or(Ok(()), |obstacle| {
        Err(Error::new(format_args!(
            "{} {obstacle}, so --driver cannot preload its library into it",
            program.display()
        )))
    })
}
