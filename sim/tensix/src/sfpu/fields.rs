//! The configuration fields that the Vector Unit reads.

use crate::config::{Field, ThreadField};

pub(super) const ALU_FORMAT_SRCB_VAL: Field = Field::new(0, 5, 4);
pub(super) const ALU_FORMAT_SRCB_OVERRIDE: Field = Field::new(0, 9, 1);
pub(super) const ALU_FORMAT_SRCB: Field = Field::new(1, 21, 4);
pub(super) const SFPU_FP32_ENABLED: Field = Field::new(1, 30, 1);
pub(super) const DEST_SP_BASE: Field = Field::new(7, 0, 16);

pub(super) const SFPU_DEST_FMT_ENABLE: ThreadField = ThreadField::new(4, 0, 1);
pub(super) const SFPU_DEST_FMT_BASE: ThreadField = ThreadField::new(4, 1, 4);
pub(super) const SFPU_STACK_INCR: ThreadField = ThreadField::new(36, 0, 10);
