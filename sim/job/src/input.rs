//! The file that a user names to be run.

use crate::error::{Error, Result};
use crate::files::Source;
use crate::{Manifest, Program, elf, manifest, text};
use std::path::Path;
use ttsim_chip::{Choice, Cluster};

/// An ELF or a manifest.
pub enum Input {
    /// An ELF.
    Program(Program),
    /// A manifest.
    Manifest(Box<Manifest>),
}

impl Input {
    /// Tells which it is by its contents. The file is read once, so it may be a pipe. A manifest runs on the
    /// `described` chips if there are any, whatever it or `chip` names.
    pub fn read(path: &Path, chip: &Choice, described: Option<&Cluster>) -> Result<Self> {
        let read = || {
            let source = Source::open(path)?;
            // The name decides only which error a file gets that is neither.
            let is_named_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
            let head = source.head();
            let is_text = !head.is_empty() && !head.contains(&0) && !head.starts_with(elf::ARCHIVE_MAGIC);
            if head.starts_with(elf::MAGIC) || !(is_text || is_named_toml) {
                let bytes = source.read_to_end(elf::LIMIT_MIB, elf::MAGIC)?;
                return Program::parse(path.display().to_string(), bytes).map(Self::Program);
            }
            let bytes = source.read_to_end(manifest::LIMIT_MIB, b"")?;
            let has_kernel = || text::decode(&bytes).is_ok_and(|text| text.contains("[[kernel]]"));
            let explain = |error: Error| match is_named_toml || has_kernel() {
                true => error,
                false => error.within(format_args!("{}. The file is not a valid manifest either", elf::NOT_AN_ELF)),
            };
            let manifest = text::decode(&bytes).and_then(|text| Manifest::parse(text, path, chip, described));
            Ok(Self::Manifest(manifest.map_err(explain)?.into()))
        };
        read().map_err(|error| error.within(path.display()))
    }
}
