//! The L1 Cache Tag Search Accelerator, which answers some of BRISC's loads. `BabyRISCV/L1CacheTagSearchAccel.md`

use super::field::Field;
use super::layout::BANK_WORDS;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, EventLog, L1, Origin, ROW_BYTES};
use ttsim_isa::Arch;

/// The first and last of its configuration words, which are past the end of Wormhole's bank.
pub(crate) const FIRST_WORD: usize = 212;
pub(crate) const LAST_WORD: usize = 219;

const SEARCH_ENABLE: Field = Field::new(212, 0, 1);
const TAGS: [Field; 2] = [Field::new(212, 1, 17), Field::new(213, 0, 17)];
const TAG_VALUE: [Field; 2] = [Field::new(214, 0, 32), Field::new(215, 0, 32)];
const TAG_WIDTH: Field = Field::new(216, 0, 2);
const VALID_BITS: [Field; 2] = [Field::new(216, 2, 17), Field::new(217, 0, 17)];
const DATA_VALID_START: Field = Field::new(218, 0, 17);
const DATA_VALID_CHECK: Field = Field::new(218, 17, 1);
const DATA_VALID_OFFSET: Field = Field::new(219, 0, 24);
const TAG_INVALIDATE: Field = Field::new(219, 24, 1);
const INVALIDATE_ALL: Field = Field::new(219, 25, 1);
const TAG_ALLOCATE: Field = Field::new(219, 26, 1);
/// A change to any of these latches all the fields.
const TRIGGERS: [Field; 5] = [SEARCH_ENABLE, TAG_ALLOCATE, TAG_INVALIDATE, INVALIDATE_ALL, DATA_VALID_CHECK];

/// Marks the answer as a free entry rather than a match.
const ALLOCATED: u32 = 1 << 31;

#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct TagSearch {
    /// The row of L1 whose loads it answers.
    pub(crate) row: Option<u32>,
    latched: [u32; LAST_WORD + 1 - FIRST_WORD],
    random: u32,
}

impl TagSearch {
    fn get(&self, field: Field) -> u32 {
        let place = field.place(Arch::Blackhole);
        place.of(self.latched[usize::from(place.word) - FIRST_WORD])
    }

    /// Looks at the configuration after a write to one of its words.
    #[cold]
    pub(crate) fn configure(&mut self, bank: &[u32; BANK_WORDS]) {
        let new = Self { latched: std::array::from_fn(|index| bank[FIRST_WORD + index]), ..*self };
        if TRIGGERS.into_iter().any(|field| new.get(field) != self.get(field)) {
            let modes =
                [(INVALIDATE_ALL, VALID_BITS[0]), (DATA_VALID_CHECK, DATA_VALID_START), (SEARCH_ENABLE, TAGS[0])];
            let row = modes.into_iter().find(|&(mode, _)| new.get(mode) != 0).map(|(_, row)| new.get(row));
            *self = Self { row, ..new };
        }
    }

    /// The address and size of an array, from its first and last rows.
    fn array(&self, rows: [Field; 2]) -> Result<(u32, usize), Breach> {
        let [first, last] = rows.map(|row| self.get(row));
        let backwards = || Breach::rule("an array of the L1 tag search ends before it starts");
        let rows = last.checked_sub(first).ok_or_else(backwards)? + 1;
        Ok((first * ROW_BYTES, (rows * ROW_BYTES) as usize))
    }

    #[cold]
    pub(crate) fn answer(&mut self, l1: &mut L1, events: &mut EventLog, origin: Origin) -> Result<u32, Breach> {
        let locate = |row: Field, bit: u32| (self.get(row) * ROW_BYTES + bit / 8, 1_u8 << (bit % 8));
        if self.get(INVALIDATE_ALL) != 0 {
            let (address, bytes) = self.array(VALID_BITS)?;
            l1.modify(events, origin, address, bytes)?.fill(0);
            return Ok(0);
        }
        if self.get(DATA_VALID_CHECK) != 0 {
            let (address, mask) = locate(DATA_VALID_START, self.get(DATA_VALID_OFFSET));
            return Ok((l1.read(events, origin, address, 1)?[0] & mask != 0).into());
        }
        let ((address, bytes), width) = (self.array(TAGS)?, 1 << self.get(TAG_WIDTH));
        let wanted = TAG_VALUE.map(|half| self.get(half).to_le_bytes());
        let found = l1
            .read(events, origin, address, bytes)?
            .chunks(width)
            .position(|tag| *tag == wanted.as_flattened()[..width]);
        if let Some(index) = found {
            let (address, mask) = locate(VALID_BITS[0], index as u32);
            if l1.read(events, origin, address, 1)?[0] & mask != 0 {
                if self.get(TAG_INVALIDATE) != 0 {
                    l1.modify(events, origin, address, 1)?[0] &= !mask;
                }
                return Ok(1 + index as u32);
            }
        }
        if self.get(TAG_ALLOCATE) == 0 {
            return Ok(0);
        }
        let (address, bytes) = self.array(VALID_BITS)?;
        let free = (0_u32..).zip(l1.read(events, origin, address, bytes)?).find(|&(_, &byte)| byte != u8::MAX);
        let index = free.map(|(index, byte)| 8 * index + byte.trailing_ones()).unwrap_or_else(|| {
            self.random = ttsim_isa::vector::next_random(self.random);
            self.random % (8 * bytes as u32)
        });
        Ok(ALLOCATED + 1 + index)
    }
}
