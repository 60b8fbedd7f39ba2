//! A packer's output buffers, which gather bits into whole units of L1. `Packers/OutputAddressGenerator.md`

use borsh::{BorshDeserialize, BorshSerialize};

/// A packer writes L1 in aligned units of this size.
pub(super) const UNIT_BYTES: u32 = 16;

/// A part of a tile in L1, in order of address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(super) enum Section {
    RowStarts,
    Exponents,
    Data,
}

/// One section's bytes that are not yet in L1: those on their way, then those still in the buffer.
#[derive(Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Stream {
    storage: Vec<u8>,
    /// Positions in `storage`, in order. The first two are multiples of a unit.
    landed: usize,
    sent: usize,
    end: usize,
    /// Bits of the last byte that are not yet used.
    spare_bits: u32,
    /// Where the buffer's first byte will go.
    pub(super) address: u32,
}

impl Stream {
    #[inline]
    pub(super) fn ends_on_a_byte(&self) -> bool {
        self.spare_bits == 0
    }

    /// Lends the bytes past the end, for [`Self::extend`] to take in.
    #[inline]
    pub(super) fn room<const BYTES: usize>(&mut self) -> &mut [u8; BYTES] {
        if self.end + BYTES > self.storage.len() {
            self.make_room(BYTES);
        }
        self.storage[self.end..].first_chunk_mut().expect("room has been made")
    }

    #[cold]
    fn make_room(&mut self, bytes: usize) {
        self.storage.copy_within(self.landed..self.end, 0);
        (self.sent, self.end, self.landed) = (self.sent - self.landed, self.end - self.landed, 0);
        self.storage.resize(self.storage.len().max(4 * (self.end + bytes)), 0);
    }

    #[inline]
    pub(super) fn extend(&mut self, bytes: usize) {
        self.end += bytes;
    }

    /// Appends a value of 2, 4, 8, 16 or 32 bits.
    pub(super) fn push(&mut self, value: u32, bits: u32) {
        if bits <= self.spare_bits {
            self.storage[self.end - 1] |= (value << (8 - self.spare_bits)) as u8;
            self.spare_bits -= bits;
        } else {
            *self.room() = value.to_le_bytes();
            self.extend(bits.div_ceil(8) as usize);
            self.spare_bits = bits.wrapping_neg() % 8;
        }
    }

    /// Fills the last unit with zeros.
    #[inline]
    pub(super) fn pad(&mut self) {
        *self.room() = [0; UNIT_BYTES as usize];
        (self.end, self.spare_bits) = (self.end.next_multiple_of(UNIT_BYTES as usize), 0);
    }

    /// Sends every whole unit on its way, and returns their address and size.
    #[inline]
    pub(super) fn send(&mut self) -> Option<(u32, u32)> {
        let whole = (self.end - self.sent) as u32 - u32::from(!self.ends_on_a_byte());
        let (address, bytes) = (self.address, whole - whole % UNIT_BYTES);
        (bytes != 0).then(|| {
            self.sent += bytes as usize;
            self.address = address.saturating_add(bytes);
            (address, bytes)
        })
    }

    /// Gives up the oldest `bytes` bytes on their way.
    #[inline]
    pub(super) fn land(&mut self, bytes: usize) -> &[u8] {
        let start = self.landed;
        self.landed += bytes;
        if self.landed == self.end {
            (self.landed, self.sent, self.end) = (0, 0, 0);
        }
        &self.storage[start..][..bytes]
    }
}
