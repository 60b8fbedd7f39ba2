//! The configuration fields that the Vector Unit reads.

use crate::config::{Field, ThreadField};
use ttsim_isa::Arch;

pub(super) const SFPU_FP32_ENABLED: Field = Field::new(1, 30, 1);
pub(super) const DEST_SP_BASE: Field = Field::new(7, 0, 16).only(Arch::Blackhole);

pub(super) const SFPU_DEST_FMT_ENABLE: ThreadField = ThreadField::new(4, 0, 1).only(Arch::Blackhole);
pub(super) const SFPU_DEST_FMT_BASE: ThreadField = ThreadField::new(4, 1, 4).only(Arch::Blackhole);
pub(super) const SFPU_STACK_INCR: ThreadField = ThreadField::new(36, 0, 10).only(Arch::Blackhole);
