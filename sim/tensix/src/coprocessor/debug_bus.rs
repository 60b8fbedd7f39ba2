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
/// For SrcA, SrcB and Dst: the first bit of thread 0's counter, and the steps to its carriage-return value and to the
/// next thread. They fill two groups.
const RWC_FIELDS: [(u32, u32, u32); 3] = [(0, 8, 16), (60, 8, 16), (120, 10, 20)];
const FIDELITY_PHASES: u32 = 60;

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
        let shared = &self.backend.shared;
        Some(match (daisy, selector) {
            (1, 4 | 8 | 12) => {
                let frontend = &self.threads[3 - selector as usize / 4].frontend;
                let empty = frontend.is_empty();
                let fifo = [(75, !frontend.has_room_after_mop()), (76, frontend.is_empty_after_mop()), (73, empty)];
                let word = if empty { 0 } else { frontend.head.word };
                group(0, fifo.map(|(bit, flag)| (bit, u32::from(flag)))) | group(0, [(40, word)])
            }
            (3, 2 | 3) => {
                let fields = (0..).zip(&shared.rwcs).flat_map(|(thread, rwc)| {
                    let [a, b] = rwc.src.map(|counter| (counter.get(), counter.carriage()));
                    let counters = RWC_FIELDS.into_iter().zip([a, b, (rwc.dst.get(), rwc.dst.carriage())]);
                    counters.flat_map(move |((first, to_carriage, to_thread), (value, carriage))| {
                        let bit = first + thread * to_thread;
                        [(bit, value as u32), (bit + to_carriage, carriage as u32)]
                    })
                });
                group(128 * (selector - 2), fields)
            }
            (3, 4) => {
                let phases = shared.rwcs.iter().map(|rwc| u32::from(rwc.fidelity_phase & 3));
                group(0, (FIDELITY_PHASES..).step_by(2).zip(phases))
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
                let [a, b] = &shared.src;
                let [([a0, a1], a_fpu, a_unpacker), ([b0, b1], b_fpu, b_unpacker)] = [a.bank_state(), b.bank_state()];
                let src_a = [(84, a.unpacker_may_write()), (85, a.fpu_may_read()), (90, a1), (91, a0), (92, a_fpu)];
                let rest = [(94, a_unpacker), (100, b_fpu), (101, b_fpu), (102, b_unpacker), (105, b0), (106, b1)];
                group(0, src_a.into_iter().chain(rest).map(|(bit, flag)| (bit, u32::from(flag))))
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
        (0..).zip(&mut self.threads).for_each(|(bit, thread)| thread.debugged = threads >> bit & 1 != 0);
    }

    /// Pushes for the debug bus, and tells whether there was room.
    pub fn debug_push(&mut self, now: Cycle, site: Site, thread: usize, word: u32) -> bool {
        let debugged = std::mem::take(&mut self.threads[thread].debugged);
        // It enters where BRISC's pushes do.
        let site = if site.core.thread().is_some() { Site { core: CoreKind::Brisc, pc: 0 } } else { site };
        let pushed = self.push(now, site, thread, word).is_ok();
        self.threads[thread].debugged = debugged;
        pushed
    }
}
