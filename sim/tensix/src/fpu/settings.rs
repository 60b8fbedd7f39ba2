//! The configuration that nearly every instruction reads, decoded again only when some word has changed.

use super::fields::{self, Formats, Style};
use super::variant::Variant;
use super::{SRC_A, SRC_B};
use crate::dst::DstMap;
use crate::rwc::Rwc;
use crate::unit::Shared;
use ttsim_isa::matrix::{Arithmetic, Precision};

/// The configuration's version, and in the low bits all else that settings depend on. No key is zero.
type Key = u64;

#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub(super) key: Key,
    /// With the thread's base phase, and any seed in place of the one that changes with each instruction.
    pub(super) arithmetic: Arithmetic,
    pub(super) map: DstMap,
    /// What is added to the counter of Dst's rows.
    pub(super) dst_offset: usize,
    pub(super) reads_invalid_rows: bool,
    pub(super) has_gs_lf: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let (arithmetic, map) = (Arithmetic::new(Precision::Bf16), DstMap::default());
        Self { key: 0, arithmetic, map, dst_offset: 0, reads_invalid_rows: false, has_gs_lf: false }
    }
}

impl Settings {
    #[inline(always)]
    pub(super) fn key(Shared { config, src, dst, .. }: &Shared, thread: usize) -> Key {
        let rest = u64::from(src[SRC_A].fpu_format()) << 3 | u64::from(dst.has_16b_in_high_halves()) << 2;
        config.version() << 11 | rest | thread as u64
    }

    #[inline(never)]
    pub(super) fn decode(shared: &Shared, thread: usize) -> Self {
        let config = shared.config.view(thread);
        let precision = match Formats::of(config, &shared.src[SRC_A]) {
            Formats { integer: true, .. } => Precision::Int32,
            Formats { style: Style::Fp16, wide: true, .. } => Precision::Fp32FromFp16,
            Formats { style: Style::Fp16, .. } => Precision::Fp16,
            Formats { wide: true, .. } => Precision::Fp32,
            Formats { .. } => Precision::Bf16,
        };
        Self {
            key: Self::key(shared, thread),
            arithmetic: Arithmetic {
                precision,
                fidelity_phase: config.own(fields::FIDELITY_BASE_PHASE) as u8,
                keep_src_b_denormals: config.is(fields::ZERO_FLAG_DISABLED_SRC),
                noise: config.is(fields::STOCHASTIC_ROUNDING).then_some(0),
                truncations: [fields::truncation(config, SRC_A), fields::truncation(config, SRC_B)],
                misnormalises_minus_one: Variant::of(config.arch).misnormalises_minus_one,
            },
            map: shared.dst.map(config),
            dst_offset: Rwc::default().dst_base(config),
            reads_invalid_rows: config.is(fields::ZERO_FLAG_DISABLED_DST),
            has_gs_lf: config.is(fields::GS_LF),
        }
    }
}
