//! The chip's description, in the YAML files that tt-umd and TT-Metalium look for beside the library.

mod read;
mod write;

use crate::error::Result;
use crate::{open_regular, text};
use std::path::Path;
use ttsim_chip::ChipSpec;

const LIMIT_MIB: u64 = 1;

/// One of the two files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descriptor {
    /// The die.
    Soc,
    /// The card, and what is fused off in it.
    Cluster,
}

impl Descriptor {
    /// Both of them.
    pub const ALL: [Self; 2] = [Self::Soc, Self::Cluster];

    /// The name by which the host finds it.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Soc => "soc_descriptor.yaml",
            Self::Cluster => "cluster_descriptor.yaml",
        }
    }

    /// The file's text for this chip, if the host needs the file.
    pub fn text(self, spec: &ChipSpec) -> Option<String> {
        match self {
            Self::Soc => Some(write::soc_descriptor(spec)),
            // With no cluster descriptor, tt-umd assumes the chip that `--arch` alone gives.
            Self::Cluster if spec.board.is_none() && spec.choice().harvest.is_none() => None,
            Self::Cluster => Some(write::cluster_descriptor(spec)),
        }
    }

    /// The chip that a file describes.
    pub fn read(self, path: &Path) -> Result<ChipSpec> {
        // The host reads it too.
        open_regular(path).map_err(|error| error.within(path.display()))?;
        text::read(path, LIMIT_MIB, |text| match self {
            Self::Soc => read::die(&read::document(text)?),
            Self::Cluster => read::card(&read::document(text)?),
        })
    }
}
