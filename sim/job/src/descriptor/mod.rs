//! The chips' description, in the YAML files that tt-umd and TT-Metalium look for beside the library.

mod cluster;
mod read;
mod write;

use crate::error::Result;
use crate::{open_regular, text};
use std::path::Path;
use ttsim_chip::Cluster;

const LIMIT_MIB: u64 = 1;

/// One of the two files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descriptor {
    /// The die.
    Soc,
    /// The chips, what is fused off in each, and their links.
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

    /// The file's text for these chips, if the host needs the file.
    pub fn text(self, cluster: &Cluster) -> Option<String> {
        let spec = cluster.first();
        match self {
            Self::Soc => Some(write::soc_descriptor(spec)),
            // With no cluster descriptor, tt-umd assumes the chip that `--arch` alone gives.
            Self::Cluster if cluster.chips().len() == 1 && spec.board.is_none() && spec.choice().harvest.is_none() => {
                None
            }
            Self::Cluster => Some(Self::of_cluster(cluster)),
        }
    }

    /// The text of a cluster descriptor, whether or not the host needs one.
    pub fn of_cluster(cluster: &Cluster) -> String {
        write::cluster_descriptor(cluster)
    }

    /// The chips that a file beside the library describes.
    pub fn read_beside_library(self, path: &Path) -> Result<Cluster> {
        // The host reads it too.
        open_regular(path).map_err(|error| error.within(path.display()))?;
        self.read(path)
    }

    /// The chips that a file describes.
    pub fn read(self, path: &Path) -> Result<Cluster> {
        text::read(path, LIMIT_MIB, |text| self.parse(text))
    }

    /// The chips that such a file's text describes.
    pub fn parse(self, text: &str) -> Result<Cluster> {
        match self {
            Self::Soc => read::die(&read::document(text)?).map(Cluster::from),
            Self::Cluster => cluster::read(&read::document(text)?),
        }
    }
}
