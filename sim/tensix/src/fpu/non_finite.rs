//! Finds the overflows of the Matrix Unit's arithmetic, for `Event::NonFinite`.

use super::Execution;
use super::arithmetic::group;
use ttsim_base::{Event, EventMask, NonFinite};
use ttsim_isa::matrix::{COLUMNS, Precision};

/// The exponent of a datum of Src that was a NaN or an infinity.
const LARGEST_EXPONENT: u32 = 0xFF;

impl Execution<'_, '_> {
    /// Whether [`Self::emit_non_finite`] is to follow an instruction that is about to write the block of `row`.
    #[inline(always)]
    pub(super) fn watches_block(&self, row: usize) -> bool {
        self.context.events.wants(EventMask::NON_FINITE) && self.first_non_finite(row).is_none()
    }

    #[cold]
    fn first_non_finite(&self, row: usize) -> Option<NonFinite> {
        let precision = self.fpu.settings.arithmetic.precision;
        // FP16 has no infinity in Dst.
        let mut rows = (row & !7..=row | 7).filter(|_| !matches!(precision, Precision::Fp16 | Precision::Int32));
        rows.find_map(|row| {
            let values = self.context.shared.dst.floats(self.map, precision.is_wide(), row);
            let column = values.iter().position(|value| !value.is_finite())?;
            Some(NonFinite { bits: values[column].to_bits(), row: row as u16, column: column as u8, lane: None })
        })
    }

    /// Tells of a NaN or an infinity that the block now has, unless the faces of its operands have one too.
    #[cold]
    pub(super) fn emit_non_finite(&mut self, row: usize) {
        let faces = self.context.shared.src.iter().zip(self.rwc().src_rows());
        let mut rows = faces.flat_map(|(src, row)| group::<COLUMNS>(src, row));
        if let Some(made) = self.first_non_finite(row)
            && !rows.any(|row| (0..COLUMNS).any(|column| row.get(column) & 0xFF == LARGEST_EXPONENT))
        {
            self.context.events.push(Event::NonFinite(self.instruction.site, made));
        }
    }
}
