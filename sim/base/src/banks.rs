//! L1's ports and banks: who gets which cycle.
//!
//! An access books its cycles when it starts, first come first served. A burst thus costs one mask operation for
//! each beat, and a later access to a booked bank waits.

use crate::{Client, CoreKind, Distance};
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use ttsim_traces::{Cycle, parameters};

parameters! {
    /// The geometry and timing of L1.
    pub struct L1Timing in "l1" {
        /// Banks, interleaved every 16 bytes. A power of two up to 32.
        banks in 1..=32 by doubling = 32, Documented, "BabyRISCV/MemoryOrdering.md",
            wormhole = 16, Documented, "TensixTile/L1.md";
        /// Cycles for which a write of under 16 bytes, or an atomic, holds its port and bank.
        read_modify_write_cycles in 1..=100 = 5, Documented, "TensixTile/L1.md";
        /// Cycles for which a packer's non-atomic accumulation holds its port and bank.
        accumulate_cycles in 1..=100 = 1, Measured, "tenstorrent/tt-metal#51901: at best as fast as a plain write",
            wormhole = 2, Documented, "TensixTile/L1.md";
        /// Banks that an unpacker reads in a cycle.
        unpacker_width in 1..=32 = 8, Assumed, "twice the 4 of WormholeB0/TensixTile/L1.md",
            wormhole = 4, Documented, "TensixTile/L1.md";
        /// Banks that the packers write in a cycle.
        packer_width in 1..=32 = 8, Measured, "tenstorrent/tt-metal#51901: 16 cycles for a BF16 tile",
            wormhole = 4, Documented, "TensixTile/L1.md";
        /// Banks that an NIU reads, and writes, in a cycle.
        noc_width in 1..=32 = 4, Documented, "BlackholeA0/NoC/README.md",
            wormhole = 2, Documented, "TensixTile/L1.md";
    }
}

/// What an access does to a bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A read of any width.
    Read,
    /// A write of whole 16-byte rows.
    Write,
    /// A narrow write, an atomic, or an atomic accumulation.
    ReadModifyWrite,
    /// A packer's non-atomic accumulation.
    Accumulate,
}

/// What contention for L1 has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct L1Counters {
    /// Beats that found a bank or their port taken.
    pub bank_conflicts: u64,
    /// Cycles that those beats waited.
    pub conflict_cycles: u64,
}

/// Bytes in a row of L1: what a bank moves in a cycle, and the unit of the coprocessor's addresses.
pub const ROW_BYTES: u32 = 16;
/// Cycles of bookings that are remembered; a burst that reaches further ahead displaces nothing that is nearer.
const HORIZON: usize = 256;
const QUEUES: usize = 15;

/// What can be booked for a cycle: a bit for each of 32 banks, then one for each of the two ports that cores use.
type Resources = u64;
const PORT_2: Resources = 1 << 32;
const PORT_3: Resources = 1 << 33;
const RESOURCE_BITS: u32 = 34;

/// The resources that are taken in a cycle, with the low bits of that cycle above them.
#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
struct Slot(u64);

impl Slot {
    #[inline]
    fn new(cycle: Cycle, taken: Resources) -> Self {
        Self(cycle.0 << RESOURCE_BITS | taken)
    }

    #[inline]
    fn taken(self, cycle: Cycle) -> Resources {
        let rest = self.0 ^ cycle.0 << RESOURCE_BITS;
        if rest >> RESOURCE_BITS == 0 { rest } else { 0 }
    }
}

/// The port that a client has to share. The diagram in `TensixTile/L1.md` is Wormhole's, and Blackhole's cores are
/// timed as if they were wired alike. The unpackers and packers account for their own sharing.
#[inline]
fn shared_port(client: Client, access: Access) -> Resources {
    match client {
        Client::Core(CoreKind::Trisc1 | CoreKind::Trisc2) => PORT_3,
        Client::Mover if access != Access::Read => PORT_3,
        Client::Core(_) | Client::Scalar | Client::Mover => PORT_2,
        _ => 0,
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub(crate) struct Banks {
    timing: L1Timing,
    /// When each client's last access is done; its accesses keep their order.
    queue_free: [Cycle; QUEUES],
    /// No bank is booked from this cycle on.
    pub(crate) booked_until: Cycle,
    pub(crate) counters: L1Counters,
    slots: [Slot; HORIZON],
}

impl Banks {
    pub(crate) fn new(timing: L1Timing) -> Self {
        let slots = [Slot::default(); HORIZON];
        Self {
            timing,
            queue_free: [Cycle::ZERO; QUEUES],
            booked_until: Cycle::ZERO,
            counters: L1Counters::default(),
            slots,
        }
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, next: Distance, now: Cycle) {
        next.prefetch_bytes(self, std::mem::offset_of!(Self, slots));
        (0..4).for_each(|line| next.prefetch(&self.slots[(now.0 as usize + 8 * line) % HORIZON]));
    }

    /// The client's queue, and the banks it reaches in a cycle.
    #[inline]
    fn queue(&self, client: Client, access: Access) -> (usize, u32) {
        let writes = usize::from(access != Access::Read);
        match client {
            Client::Core(core) => (core.index(), 1),
            Client::Unpacker(unpacker) => (5 + usize::from(unpacker & 1), self.timing.unpacker_width),
            // An Ethernet tile has no unpackers, and its link is as wide as an NIU. `EthernetTile/L1.md`
            Client::Link => (5 + writes, self.timing.noc_width),
            Client::Packer => (7, self.timing.packer_width),
            Client::Scalar | Client::Host => (8, 1),
            Client::Mover => (9 + writes, 1),
            Client::Noc(noc, _) => (11 + 2 * usize::from(noc & 1) + writes, self.timing.noc_width),
        }
    }

    #[inline]
    fn booked(&self, cycle: Cycle) -> Resources {
        self.slots[cycle.0 as usize % HORIZON].taken(cycle)
    }

    #[inline]
    fn set_booked(&mut self, cycle: Cycle, taken: Resources) {
        self.slots[cycle.0 as usize % HORIZON] = Slot::new(cycle, taken);
    }

    /// Gives a beat the first `hold` cycles from `asked` in which what it wants is free, and returns the cycle after them.
    #[inline(always)]
    fn grant(&mut self, asked: Cycle, wanted: Resources, hold: u32, remembered: bool) -> Cycle {
        let mut cycle = asked;
        if asked >= self.booked_until {
            if remembered {
                (0..hold).for_each(|held| self.set_booked(cycle + held, wanted));
            }
            return cycle + hold;
        }
        while (0..hold).any(|held| self.booked(cycle + held) & wanted != 0) {
            cycle += 1;
        }
        if cycle != asked {
            self.counters.bank_conflicts += 1;
            self.counters.conflict_cycles += cycle - asked;
        }
        let end = cycle + hold;
        while remembered && cycle < end {
            let others = if cycle < self.booked_until { self.booked(cycle) } else { 0 };
            self.set_booked(cycle, others | wanted);
            cycle += 1;
        }
        end
    }

    #[inline(always)]
    pub(crate) fn book(&mut self, client: Client, access: Access, at: Cycle, address: u32, bytes: u32) -> Cycle {
        let ((queue, width), port) = (self.queue(client, access), shared_port(client, access));
        let hold = match access {
            Access::Read | Access::Write => 1,
            Access::ReadModifyWrite => self.timing.read_modify_write_cycles,
            Access::Accumulate => self.timing.accumulate_cycles,
        };
        let (row, start) = (address / ROW_BYTES, at.max(self.queue_free[queue]));
        let end = match (u64::from(address % ROW_BYTES) + u64::from(bytes)).div_ceil(ROW_BYTES.into()) as u32 {
            1 => self.grant(start, port | 1 << (row & (self.timing.banks - 1)), hold, start - at < HORIZON as u64),
            rows => self.book_burst(at, start, row..row + rows, (port, width), hold),
        };
        (self.queue_free[queue], self.booked_until) = (end, self.booked_until.max(end));
        end
    }

    pub(crate) fn delay(&mut self, client: Client, cycles: u64) {
        let (queue, _) = self.queue(client, Access::Read);
        self.queue_free[queue].0 += cycles;
        self.booked_until = self.booked_until.max(self.queue_free[queue]);
    }

    fn book_burst(
        &mut self,
        at: Cycle,
        start: Cycle,
        mut rows: Range<u32>,
        (port, width): (Resources, u32),
        hold: u32,
    ) -> Cycle {
        let (banks, mut cycle, horizon) = (self.timing.banks, start, at + HORIZON as u32);
        let (beat, all_banks) = (width.min(banks), (1 << banks) - 1);
        let banks_of = |first: u32, count: u32| {
            let spread: Resources = ((1 << count) - 1) << (first & (banks - 1));
            (spread | spread >> banks) & all_banks
        };
        // The common case has a loop of its own: whole beats of one cycle, near enough to be remembered.
        if hold == 1 && rows.len() >= beat as usize {
            // Repeated to fill a word, the banks of a beat rotate into those of the next.
            let mut wanted = banks_of(rows.start, beat) as u32 * (u32::MAX / all_banks as u32);
            while rows.len() >= beat as usize && cycle < self.booked_until.min(horizon) {
                cycle = self.grant(cycle, port | Resources::from(wanted) & all_banks, 1, true);
                (wanted, rows.start) = (wanted.rotate_left(beat), rows.start + beat);
            }
            let (beats, slots) = ((rows.len() as u32 / beat).min(horizon.since(cycle) as u32), &mut self.slots);
            for _ in 0..beats {
                slots[cycle.0 as usize % HORIZON] = Slot::new(cycle, port | Resources::from(wanted) & all_banks);
                (cycle, wanted) = (cycle + 1, wanted.rotate_left(beat));
            }
            rows.start += beats * beat;
        }
        while !rows.is_empty() {
            let count = (rows.end - rows.start).min(beat);
            cycle = self.grant(cycle, port | banks_of(rows.start, count), hold, cycle < horizon);
            rows.start += count;
        }
        cycle
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRISC: Client = Client::Core(CoreKind::Brisc);
    const TRISC1: Client = Client::Core(CoreKind::Trisc1);

    #[test]
    fn of_two_reads_of_one_bank_in_one_cycle_the_second_waits_a_cycle() {
        for (second_address, finish, conflicts) in [(0x1000 + 512, 12, 1), (0x1010, 11, 0)] {
            let mut banks = Banks::new(L1Timing::BLACKHOLE);
            assert_eq!(banks.book(BRISC, Access::Read, Cycle(10), 0x1000, 4), Cycle(11));
            assert_eq!(banks.book(TRISC1, Access::Read, Cycle(10), second_address, 4), Cycle(finish));
            assert_eq!(banks.counters.bank_conflicts, conflicts);
        }
    }

    #[test]
    fn a_narrow_write_holds_its_port_and_bank_for_five_cycles() {
        let mut banks = Banks::new(L1Timing::BLACKHOLE);
        assert_eq!(banks.book(BRISC, Access::ReadModifyWrite, Cycle(10), 0, 4), Cycle(15));
        assert_eq!(banks.book(TRISC1, Access::Read, Cycle(11), 0, 4), Cycle(16));
        assert_eq!(banks.book(BRISC, Access::Read, Cycle(11), 16, 4), Cycle(16));
    }

    #[test]
    fn clients_of_one_port_wait_for_each_other_whatever_their_banks() {
        use CoreKind::*;
        let cases = [(Brisc, Ncrisc, 16), (Brisc, Trisc0, 16), (Trisc1, Trisc2, 16), (Trisc0, Trisc1, 11)];
        for (first, second, finish) in cases {
            let mut banks = Banks::new(L1Timing::WORMHOLE);
            banks.book(Client::Core(first), Access::ReadModifyWrite, Cycle(10), 0, 4);
            assert_eq!(banks.book(Client::Core(second), Access::Read, Cycle(10), 16, 4), Cycle(finish));
        }
    }

    #[test]
    fn a_burst_books_what_its_beats_would_one_by_one() {
        for (banks, noc_width) in [(32, 4), (16, 2), (16, 3), (4, 8), (1, 1)] {
            let timing = L1Timing { banks, noc_width, ..L1Timing::WORMHOLE };
            let (mut whole, mut by_beats) = (Banks::new(timing), Banks::new(timing));
            for round in 0..200 {
                let (client, at) =
                    (Client::Noc(round as u8 % 2, Default::default()), Cycle(u64::from(round / 2) * 100));
                let (address, bytes, beat) = (round * round * 48, (1 + round * 7 % 40) * 16, noc_width.min(banks) * 16);
                let book = |done| by_beats.book(client, Access::Read, at, address + done, beat.min(bytes - done));
                let end = (0..bytes).step_by(beat as usize).map(book).max();
                assert_eq!(Some(whole.book(client, Access::Read, at, address, bytes)), end);
            }
            assert!(whole.counters == by_beats.counters && whole.counters.bank_conflicts > 0);
        }
    }

    #[test]
    fn an_niu_moves_a_flit_each_way_in_every_cycle() {
        let mut banks = Banks::new(L1Timing::BLACKHOLE);
        assert_eq!(banks.book(Client::Noc(0, Default::default()), Access::Read, Cycle(0), 0, 2048), Cycle(32));
        assert_eq!(banks.book(Client::Noc(0, Default::default()), Access::Write, Cycle(0), 0x1040, 2048), Cycle(32));
    }
}
