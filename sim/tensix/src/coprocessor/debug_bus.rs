//! What the tile's debug registers see of the coprocessor, and push to it. `DebugDaisychain.md`
//!
//! The manual gives Wormhole's bit positions. Blackhole's are those that tt-exalens lists, and for SrcA's state those
//! of the vendor's simulator.

use super::Coprocessor;
use crate::adc::{Axis, PACKERS};
use crate::dst::DST_ROWS;
use ttsim_base::{CoreKind, Site};
use ttsim_traces::Cycle;

/// The first bit of each axis's counter and of its carriage-return value, and how many bits of them are shown.
const ADC_FIELDS: [(u32, u32, u32); 4] = [(0, 18, 18), (64, 80, 13), (96, 104, 8), (112, 120, 8)];

/// Where a chip has the signals that move between chips.
struct Positions {
    /// The instruction at the gate, whether there is none, and whether the FIFO before it is full and is empty.
    frontend: [u32; 4],
    /// For SrcA, SrcB and Dst: the first bit of thread 0's counter, and the steps to its carriage-return value and to
    /// the next thread. They fill two groups.
    rwcs: [(u32, u32, u32); 3],
    fidelity_phases: u32,
    /// The bits of each of SrcB's signals, in the order of [`SRC_A_BITS`].
    src_b: [&'static [u32]; 6],
}

const BLACKHOLE: Positions = Positions {
    frontend: [40, 73, 75, 76],
    rwcs: [(0, 8, 16), (60, 8, 16), (120, 10, 20)],
    fidelity_phases: 60,
    src_b: [&[], &[], &[106], &[105], &[100, 101], &[102]],
};
const WORMHOLE: Positions = Positions {
    frontend: [55, 87, 89, 90],
    rwcs: [(0, 8, 16), (48, 8, 16), (96, 16, 32)],
    fidelity_phases: 58,
    src_b: [&[100], &[101], &[106], &[107], &[108], &[110]],
};
/// Whether the unpacker and the FPU may use their banks, whether banks 1 and 0 are valid, and each client's bank.
const SRC_A_BITS: [&[u32]; 6] = [&[84], &[85], &[90], &[91], &[92], &[94]];

/// Puts each value at its first bit, which may be below the group or above it.
fn group(first: u32, fields: impl IntoIterator<Item = (u32, u32)>) -> u128 {
    let place = |(bit, value): (u32, u32)| match bit.checked_sub(first) {
        Some(shift) => u128::from(value).unbounded_shl(shift),
        None => u128::from(value).unbounded_shr(first - bit),
    };
    fields.into_iter().map(place).fold(0, |all, field| all | field)
}

impl Coprocessor {
    /// A group of the debug bus, if the model has it. Signals that the manual does not describe read zero.
    pub fn debug_signals(&self, daisy: u32, selector: u32) -> Option<u128> {
        let (shared, positions) = (&self.backend.shared, self.arch().pick(&BLACKHOLE, &WORMHOLE));
        Some(match (daisy, selector) {
            (1, 4 | 8 | 12) => {
                let frontend = &self.threads[3 - selector as usize / 4].frontend;
                let empty = frontend.is_empty();
                let word = if empty { 0 } else { frontend.head.word };
                let [full, drained] = [!frontend.has_room_after_mop(), frontend.is_empty_after_mop()].map(u32::from);
                group(0, positions.frontend.into_iter().zip([word, empty.into(), full, drained]))
            }
            (3, 2 | 3) => {
                let fields = (0..).zip(&shared.rwcs).flat_map(|(thread, rwc)| {
                    let [a, b] = rwc.src.map(|counter| (counter.get(), counter.carriage()));
                    let counters = positions.rwcs.into_iter().zip([a, b, (rwc.dst.get(), rwc.dst.carriage())]);
                    counters.flat_map(move |((first, to_carriage, to_thread), (value, carriage))| {
                        let bit = first + thread * to_thread;
                        [(bit, value as u32), (bit + to_carriage, carriage as u32)]
                    })
                });
                group(128 * (selector - 2), fields)
            }
            (3, 4) => {
                let phases = shared.rwcs.iter().map(|rwc| u32::from(rwc.fidelity_phase & 3));
                group(0, (positions.fidelity_phases..).step_by(2).zip(phases))
            }
            (6, 0..6) => {
                let unit = selector as usize / 2;
                let channel = shared.adcs.of(if unit == PACKERS { 2 } else { 0 }, unit)[selector as usize % 2];
                let fields = Axis::ALL.into_iter().zip(ADC_FIELDS).flat_map(|(axis, (counter, carriage, bits))| {
                    let mask = (1 << bits) - 1;
                    [(counter, channel.get(axis) & mask), (carriage, channel.carriage(axis) & mask)]
                });
                group(0, fields)
            }
            (6, 9) => {
                let fields = shared.src.iter().zip([SRC_A_BITS, positions.src_b]).flat_map(|(src, bits)| {
                    let ([valid_0, valid_1], fpu, unpacker) = src.bank_state();
                    let signals = [src.unpacker_may_write(), src.fpu_may_read(), valid_1, valid_0, fpu, unpacker];
                    bits.into_iter().zip(signals).flat_map(|(bits, set)| bits.iter().map(move |&bit| (bit, set.into())))
                });
                group(0, fields)
            }
            _ => return None,
        })
    }

    /// Two neighbouring datums of a row of Dst's storage, as they are stored.
    pub fn debug_dst_word(&self, row: usize, pair: usize) -> u32 {
        let (datums, column) = (self.backend.shared.dst.stored(row % DST_ROWS), 2 * (pair % 8));
        u32::from(datums[column]) | u32::from(datums[column + 1]) << 16
    }

    /// Gives the debug bus the threads whose bits are set. The cores' pushes to them are lost.
    /// `PushTensixInstruction.md`
    pub fn set_debug_control(&mut self, threads: u32) {
        (0..).zip(&mut self.threads).for_each(|(bit, thread)| thread.held_by_debug_bus = threads >> bit & 1 != 0);
    }

    /// Pushes for the debug bus, and tells whether there was room.
    pub fn debug_push(&mut self, now: Cycle, site: Site, thread: usize, word: u32) -> bool {
        let held_by_debug_bus = std::mem::take(&mut self.threads[thread].held_by_debug_bus);
        // It enters where BRISC's pushes do.
        let site = if site.core.thread().is_some() { Site { core: CoreKind::Brisc, pc: 0 } } else { site };
        let pushed = self.push(now, site, thread, word).is_ok();
        self.threads[thread].held_by_debug_bus = held_by_debug_bus;
        pushed
    }
}
