//! Zero compression: each datum carries a count of the zeros that follow it. `Packers/Compression.md`

use borsh::{BorshDeserialize, BorshSerialize};

/// Datums that are stored together, before their counts.
pub(super) const GROUP: usize = 32;
/// Bits in a count.
pub(super) const COUNT_BITS: u32 = 4;

#[derive(Clone, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Group {
    pub(super) datums: [u32; GROUP],
    pub(super) zeros_after: [u8; GROUP],
    pub(super) len: usize,
}

/// The state of one tile's compression.
#[derive(Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Compressor {
    /// Stays here until a datum does not fit, since its last count may still grow.
    pub(super) group: Group,
    /// Datums kept so far: the index at which the next row starts.
    pub(super) kept: u16,
    pub(super) rows: u32,
    /// A bit for each of the first 32 rows that held only zeros.
    pub(super) all_zero_flags: u32,
    in_row: bool,
    row_has_values: bool,
}

impl Compressor {
    /// Takes a datum, and returns any group that it displaces.
    pub(super) fn push(&mut self, datum: u32) -> Option<Group> {
        self.row_has_values |= datum != 0;
        let may_drop = std::mem::replace(&mut self.in_row, true) && datum == 0;
        match self.last_count() {
            Some(count) if may_drop && *count < (1 << COUNT_BITS) - 1 => {
                *count += 1;
                None
            }
            _ => self.keep(datum),
        }
    }

    /// Ends a row, whose last datum is always kept, and returns any group that this displaces.
    pub(super) fn end_row(&mut self) -> Option<Group> {
        self.all_zero_flags |= u32::from(!self.row_has_values).checked_shl(self.rows).unwrap_or(0);
        self.rows = self.rows.saturating_add(1);
        (self.in_row, self.row_has_values) = (false, false);
        *self.last_count().filter(|count| **count != 0)? -= 1;
        self.keep(0)
    }

    fn last_count(&mut self) -> Option<&mut u8> {
        self.group.zeros_after.get_mut(self.group.len.checked_sub(1)?)
    }

    fn keep(&mut self, datum: u32) -> Option<Group> {
        let full = (self.group.len == GROUP).then(|| std::mem::take(&mut self.group));
        self.group.datums[self.group.len] = datum;
        self.group.len += 1;
        self.kept = self.kept.wrapping_add(1);
        full
    }
}
