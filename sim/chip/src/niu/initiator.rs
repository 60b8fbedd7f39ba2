//! The registers of a request initiator, in either chip's layout. `NoC/MemoryMap.md`

use super::variant::Addressing;
use borsh::{BorshDeserialize, BorshSerialize};

const TARGET: usize = 0;
const RETURN: usize = 3;
const PACKET_TAG: usize = 6;
const CONTROL: usize = 7;
const LENGTH: usize = 8;
const PACKED_DATA: usize = 9;
const WIDE_DATA: usize = 10;
const EXCLUDE: usize = 11;

/// The bits of a packed address's second register that lie below the coordinates.
const PACKED_HIGH_BITS: u32 = 4;

bitflags::bitflags! {
    /// `NOC_CTRL`. With neither of the first two flags, the request is a read.
    #[derive(Clone, Copy)]
    pub(super) struct Control: u32 {
        const ATOMIC = 1 << 0;
        const WRITE = 1 << 1;
        const BYTE_ENABLES = 1 << 2;
        const INLINE = 1 << 3;
        const RESPONSE_MARKED = 1 << 4;
        const BROADCAST = 1 << 5;
        const LINKED = 1 << 6;
        const STATIC_CHANNEL = 1 << 7;
        const RESERVE_PATH = 1 << 8;
        const BUDDY = 1 << 13;
        const Y_MAJOR = 1 << 16;
        const INCLUDE_SOURCE = 1 << 17;
        const ACCUMULATE = 1 << 31;
    }
}

/// `NOC_TARG_ADDR` or `NOC_RET_ADDR`.
#[derive(Clone, Copy)]
pub(super) struct Address {
    /// Twelve bits for the tile, or a rectangle's end, and twelve above them for its start.
    pub(super) coordinates: u32,
    pub(super) local: u64,
}

/// What an initiator's registers say.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    pub(super) target: Address,
    pub(super) back: Address,
    pub(super) tag: u32,
    pub(super) control: Control,
    /// `NOC_AT_LEN_BE`: a length, byte enables or an atomic operation.
    pub(super) length: u64,
    pub(super) data: u32,
    pub(super) exclude: u32,
}

/// The registers up to `NOC_CMD_CTRL`.
#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Initiator(pub(super) [u32; 16]);

impl Initiator {
    fn pair(&self, first: usize) -> u64 {
        u64::from(self.0[first]) | u64::from(self.0[first + 1]) << 32
    }

    pub(super) fn fields(&self, addressing: Addressing) -> Fields {
        let (tag, control) = (self.0[PACKET_TAG], Control::from_bits_retain(self.0[CONTROL]));
        match addressing {
            Addressing::Wide => {
                let address = |first: usize| Address { coordinates: self.0[first + 2], local: self.pair(first) };
                let (length, data, exclude) = (self.pair(LENGTH), self.0[WIDE_DATA], self.0[EXCLUDE]);
                Fields { target: address(TARGET), back: address(RETURN), tag, control, length, data, exclude }
            }
            Addressing::Packed => {
                let address = |first: usize| Address {
                    coordinates: self.0[first + 1] >> PACKED_HIGH_BITS,
                    local: self.pair(first) & ((1 << (32 + PACKED_HIGH_BITS)) - 1),
                };
                let (control, length, data) =
                    (control - Control::ACCUMULATE, self.0[LENGTH].into(), self.0[PACKED_DATA]);
                Fields { target: address(TARGET), back: address(RETURN), tag, control, length, data, exclude: 0 }
            }
        }
    }

    /// Moves the registers past one packet of a transfer that the NIU splits.
    pub(super) fn advance(&mut self, addressing: Addressing, bytes: u32) {
        for (first, step) in [(TARGET, 1), (RETURN, 1), (LENGTH, -1)] {
            let value = self.pair(first).wrapping_add_signed(step * i64::from(bytes));
            self.0[first] = value as u32;
            if addressing == Addressing::Wide {
                self.0[first + 1] = (value >> 32) as u32;
            }
        }
    }

    /// Replaces the coordinates in both packed addresses by what `translate` makes of their twelve bits.
    pub(super) fn translate_packed(&mut self, translate: impl Fn(u32) -> Option<u32>) {
        for word in [TARGET + 1, RETURN + 1] {
            for shift in [PACKED_HIGH_BITS, PACKED_HIGH_BITS + 12] {
                if let Some(bits) = translate(self.0[word] >> shift) {
                    self.0[word] = self.0[word] & !(0xFFF << shift) | bits << shift;
                }
            }
        }
    }
}
