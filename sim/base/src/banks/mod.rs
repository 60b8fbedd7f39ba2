//! L1's ports and banks: who gets which cycle.
//!
//! An access books its cycles when it starts. A burst thus costs one mask operation for
//! each beat, and a later access to a booked bank waits.

#[cfg(test)]
mod tests;

use crate::{Client, CoreKind, Distance};
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Range;
use ttsim_traces::{Cycle, parameters};

parameters! {
    /// The geometry and timing of L1.
    pub struct L1Timing in "l1" {
        /// Number of L1 banks, interleaved every 16 bytes. A power of two up to 32.
        banks in 1..=32 by doubling = 32, Documented, "BabyRISCV/MemoryOrdering.md",
            wormhole = 16, Documented, "TensixTile/L1.md";
        /// Cycles for which an atomic, or a write of under 16 bytes, occupies its port and bank.
        read_modify_write_cycles in 1..=100 = 5, Documented, "TensixTile/L1.md";
        /// Cycles for which a packer's non-atomic accumulation occupies its port and bank.
        accumulate_cycles in 1..=100 = 1, Measured, "tenstorrent/tt-metal#51901: at best as fast as a plain write",
            wormhole = 2, Documented, "TensixTile/L1.md";
        /// Percentage of bank conflicts that a waiting core's poll wins against a burst from the NoC, an unpacker or a
        /// packer.
        poll_win_percent in 0..=100 = 50, Approximate, "TensixTile/L1.md: conflicts are settled round-robin";
        /// Banks that an unpacker reads in a cycle.
        unpacker_width in 1..=32 = 8, Assumed, "twice the 4 banks that WormholeB0/TensixTile/L1.md gives",
            wormhole = 4, Documented, "TensixTile/L1.md";
        /// Banks that the packers write in a cycle.
        packer_width in 1..=32 = 8, Measured, "tenstorrent/tt-metal#51901: 16 cycles for a BF16 tile",
            wormhole = 4, Documented, "TensixTile/L1.md";
        /// Banks that an NIU reads in a cycle. An NIU can write the same number.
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
/// One, as a fixed-point number.
pub(crate) const WHOLE: u32 = 1 << 16;

/// What can be booked for a cycle: a bit for each of 32 banks, then one for each of the two ports that cores use.
type Resources = u64;
const PORT_2: Resources = 1 << 32;
const PORT_3: Resources = 1 << 33;
const PORTS: Resources = PORT_2 | PORT_3;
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
    /// The share of a cycle that each row of a burst loses to the polls of parked cores, in units of [`WHOLE`].
    poll_loss: u32,
    /// For each of the cores' two ports, the share of its cycles that those polls take.
    port_polls: [u32; 2],
    /// What accesses have lost so, and that has not delayed one yet.
    lost: u32,
    /// For each of the cores' two ports: the queues of the last two clients that made a narrow write, the last first.
    writers: [[u8; 2]; 2],
    /// For each of them, whether its last narrow write that met other bookings waited for its bank.
    lost_bank: [bool; 2],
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
            poll_loss: 0,
            port_polls: [0; 2],
            lost: 0,
            writers: [[0, 1], [2, 3]],
            lost_bank: [false; 2],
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

    #[inline(always)]
    fn is_free(&self, from: Cycle, wanted: Resources, hold: u32) -> bool {
        (0..hold).all(|held| self.booked(from + held) & wanted == 0)
    }

    /// The first cycle for a narrow write through a shared port. Ports take turns at a bank, however far ahead it is
    /// booked: the write waits for one other access, and for none if the port's last write had to wait. What it
    /// displaces keeps its cycles.
    fn turn_at_bank(&mut self, asked: Cycle, wanted: Resources, hold: u32) -> Cycle {
        let port = usize::from(wanted & PORT_3 != 0);
        let mut turns = (0..).map(|wait| asked + wait).filter(|&cycle| self.is_free(cycle, wanted & PORTS, hold));
        let first = turns.clone().next().unwrap_or(asked);
        let latest = if self.lost_bank[port] { first } else { first + hold };
        let cycle = turns.find(|&cycle| cycle >= latest || self.is_free(cycle, wanted, hold)).unwrap_or(first);
        self.lost_bank[port] = cycle > first;
        cycle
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
        if hold > 1 && wanted & PORTS != 0 {
            cycle = self.turn_at_bank(asked, wanted, hold);
        } else {
            while !self.is_free(cycle, wanted, hold) {
                cycle += 1;
            }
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
            1 => {
                let start = if hold > 1 && port != 0 { self.take_turn(queue, port, at, start, hold) } else { start };
                self.grant(start, port | 1 << (row & (self.timing.banks - 1)), hold, start - at < HORIZON as u64)
            }
            rows => {
                self.book_burst(at, start, row..row + rows, (port, width), hold)
                    + self.lose_to_polls(rows, self.poll_loss)
            }
        };
        (self.queue_free[queue], self.booked_until) = (end, self.booked_until.max(end));
        end
    }

    /// The first cycle for a narrow write. Clients of one port take turns, but a store queue books ahead, so a client
    /// that writes twice running leaves room between for another that is writing too.
    #[inline]
    fn take_turn(&mut self, queue: usize, port: Resources, at: Cycle, start: Cycle, hold: u32) -> Cycle {
        let start = start + self.lose_to_polls(hold, self.port_polls[usize::from(port == PORT_3)]);
        let [last, other] = &mut self.writers[usize::from(port == PORT_3)];
        if usize::from(*last) != queue {
            (*last, *other) = (queue as u8, *last);
            return start;
        }
        if start > at && self.queue_free[usize::from(*other)] > at + 1 { start + hold } else { start }
    }

    /// Sets how many loads from L1 each parked core makes in a cycle, in units of [`WHOLE`].
    ///
    /// Those loads are not booked. Each meets a given row of a burst once in `banks` times, and each takes a cycle of
    /// its core's port.
    pub(crate) fn set_poll_rates(&mut self, rates: impl Iterator<Item = (CoreKind, u32)>) {
        let mut all = 0;
        self.port_polls = [0; 2];
        for (core, rate) in rates {
            all += rate;
            // An Ethernet tile's wiring is another, and is not published.
            if !CoreKind::ETHERNET.contains(&core) {
                self.port_polls[usize::from(shared_port(Client::Core(core), Access::Read) == PORT_3)] += rate;
            }
        }
        self.poll_loss = all * self.timing.poll_win_percent / (100 * self.timing.banks);
    }

    /// The whole cycles that are lost to those loads, when so many rows or cycles lose `share` each.
    #[inline]
    fn lose_to_polls(&mut self, count: u32, share: u32) -> u32 {
        let lost = u64::from(self.lost) + u64::from(count) * u64::from(share);
        self.lost = lost as u32 % WHOLE;
        (lost / u64::from(WHOLE)) as u32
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
