//! What a packer knows of the tile that it is packing, and the zeros with which Blackhole's ends one. `PACR.md`

use super::fields::ConfigContext;
use super::plan::Plan;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::formats::DataFormat;
use ttsim_isa::formats::packing::Adder;

/// Input reaches a late conversion in groups of this size.
const GROUP_BYTES: u64 = 128;
/// Input is fetched in units of this size.
const INPUT_UNIT_BYTES: u64 = 32;
/// Rows of a BFP tile that are gathered before the first is written.
const BFP_GROUP_ROWS: u64 = 4;

/// The instructions since the last one with `Last` set.
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct OpenTile {
    /// Datums packed, with any padding. Only Blackhole counts them, and the rows.
    pub(super) datums: u64,
    pub(super) rows: u64,
    /// The address of its first section.
    pub(super) start: u32,
    /// Output has begun, so the address is final.
    pub(super) placed: bool,
    /// How the latest instruction's data meet those in L1.
    pub(super) adder: Option<Adder>,
    /// The latest instruction's configuration context.
    pub(super) context: ConfigContext,
}

/// The size of a datum inside the packer.
#[inline]
fn input_bytes(plan: &Plan) -> u64 {
    if plan.has_wide_input() { 4 } else { 2 }
}

impl OpenTile {
    /// Whether enough has been read for output to begin. Until then each instruction computes the address anew.
    #[inline]
    pub(super) fn has_output(&self, plan: &Plan) -> bool {
        match plan.conversion.output() {
            output if output.is_bfp() => self.rows >= BFP_GROUP_ROWS,
            // Rows that keep no datum must not pile up row starts for ever.
            _ if self.rows >= GROUP_BYTES => true,
            output => output == plan.input || self.datums * input_bytes(plan) >= GROUP_BYTES,
        }
    }

    /// The zeros that follow when a tile is told to go on after a whole number of groups, but gets no datum.
    pub(super) fn empty_group(&self, plan: &Plan) -> u32 {
        let per_group = GROUP_BYTES / input_bytes(plan);
        if self.datums.is_multiple_of(per_group) { per_group as u32 } else { 0 }
    }

    /// The zero datums that the packer adds to the end of the tile.
    #[inline]
    pub(super) fn trailing_zeros(&self, plan: &Plan) -> u32 {
        use DataFormat::*;
        let (input, output, bytes) = (plan.input, plan.conversion.output(), input_bytes(plan));
        let tail = self.datums * bytes % GROUP_BYTES;
        if tail == 0 || input.bits() <= 8 {
            return 0;
        }
        let half_unit = INPUT_UNIT_BYTES / 2;
        let mut padded = if tail % INPUT_UNIT_BYTES == half_unit { tail + half_unit } else { tail };
        if input.bits() == 16 && output.bits() == 32 {
            let just_past_half = (33..40).contains(&(tail / bytes));
            padded = padded.next_multiple_of(half_unit) + u64::from(just_past_half) * half_unit;
        } else if matches!((input, output), (Fp32, Fp16) | (Fp16, Fp8)) || input == Bf16 && output.is_bfp() {
            padded = GROUP_BYTES.min(2 * padded);
        }
        ((padded - tail) / bytes) as u32
    }
}
