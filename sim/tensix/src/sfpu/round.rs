//! The round sub-unit.

use super::lanes::{COLUMNS, Mask, all_if, lanewise};
use super::operation::Operation;
use super::simple::sign_extended;
use super::variant::Variant;
use super::{Context, Datapath};
use ttsim_isa::tensix::sfpu::{SfpShft2, SfpStochRnd};
use ttsim_isa::vector::{self, LANES, MANTISSA, SIGN, Vector};

/// Each lane takes the value of its left neighbour in the row; the first takes the last's.
#[inline(always)]
fn rotated(vector: &Vector) -> Vector {
    lanewise!(|lane| vector[lane / COLUMNS * COLUMNS + (lane + COLUMNS - 1) % COLUMNS])
}

impl Datapath {
    /// `SFPSTOCHRND`.
    #[inline(always)]
    pub(super) fn round(&mut self, operation: &Operation, fields: SfpStochRnd, enabled: Mask) -> Vector {
        let random = self.advance_prng(enabled);
        let thresholds = match fields.rounding_mode {
            0 => [vector::ROUND_NEAREST; LANES],
            2 => [vector::ROUND_TO_ZERO; LANES],
            _ => lanewise!(|lane| random[lane] & MANTISSA),
        };
        let signed = fields.mod1 & 1 != 0;
        let (c, kept) = (&self.lregs[operation.vc], !SIGN | all_if(signed));
        let limit = (if fields.mod1 >= 6 { 0xFFFF } else { 0xFF }) >> u32::from(signed);
        match fields.mod1 {
            0 | 1 => {
                let discarded = if fields.mod1 == 0 { 13 } else { 16 };
                lanewise!(|lane| vector::narrow_float(c[lane], discarded, thresholds[lane]))
            }
            4 | 5 => {
                let distances = if fields.use_imm5 { [fields.imm5; LANES] } else { self.lregs[operation.vb] };
                lanewise!(|lane| vector::narrow_integer(c[lane] & kept, distances[lane], limit, thresholds[lane]))
            }
            _ => lanewise!(|lane| vector::float_to_integer(c[lane] & kept, limit, thresholds[lane])),
        }
    }

    /// `SFPSHFT2`.
    #[inline(always)]
    pub(super) fn shuffle(
        &mut self,
        operation: &Operation,
        SfpShft2 { imm12, mod1, .. }: SfpShft2,
        enabled: Mask,
        context: &mut Context,
    ) {
        let (b, c) = (&self.lregs[operation.vb], &self.lregs[operation.vc]);
        let value = match mod1 {
            0 => [0; LANES],
            1 => lanewise!(|lane| self.lregs[0].get(lane + COLUMNS).copied().unwrap_or(0)),
            2 | 3 => rotated(c),
            4 => {
                let rotated = rotated(c);
                lanewise!(|lane| if lane % COLUMNS == 0 { self.shifted_in[lane / COLUMNS] } else { rotated[lane] })
            }
            6 => lanewise!(|lane| vector::shift(b[lane], sign_extended(imm12), false)),
            _ => lanewise!(|lane| vector::shift(b[lane], c[lane], false)),
        };
        if matches!(mod1, 2 | 3) && operation.lanes != 0 && Variant::of(context.arch()).shifts_in_stale_lanes {
            self.shifted_in = std::array::from_fn(|row| value[row * COLUMNS]);
        }
        let mut target = operation.target;
        if mod1 <= 2 {
            target = 3;
            for register in 0..target {
                self.lregs.write(register, enabled, self.lregs[register + 1]);
            }
        }
        self.check_index_tracking(&Operation { target, ..*operation }, enabled, context);
        if operation.is_shuffle() {
            self.lregs.write_late(target, enabled, value, context.now);
        } else {
            self.lregs.write(target, enabled, value);
        }
    }
}
