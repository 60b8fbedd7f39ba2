//! The vector registers, and the results on their way to them. `LReg.md`

use super::lanes::{Mask, lanewise, overwrite};
use borsh::{BorshDeserialize, BorshSerialize};
use std::ops::Index;
use ttsim_isa::vector::{LANES, ONE, Vector};
use ttsim_traces::Cycle;

/// LRegs below this are the general ones.
pub(super) const GENERAL: u8 = 8;
/// The LReg whose low bits name another in the indirect modes.
pub(super) const INDIRECTION: u8 = 7;
/// The LReg that holds zero.
pub(super) const ZERO: u8 = 9;
/// The first of the four LRegs that only `SFPCONFIG` writes.
pub(super) const PROGRAMMABLE: u8 = 11;
/// Their values after a reset: -1, 1/65536, -0.67487759 and -0.34484843. `SoftReset.md`
pub(super) const PROGRAMMABLE_DEFAULTS: [u32; 4] = [0xBF80_0000, 0x3780_0000, 0xBF2C_C4C7, 0xBEB0_8FF9];
/// The LReg that only macros reach.
pub(super) const STAGING: u8 = 16;
const COUNT: usize = STAGING as usize + 1;

/// A set of LRegs, LReg 0 in bit 0.
pub(super) type RegisterSet = u32;

#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C, align(32))]
struct Write {
    value: Vector,
    lanes: Mask,
    register: u8,
    /// It does not land at the end of the shared cycle that is open.
    late: bool,
}

/// An instruction that has a cycle to itself writes in place. In a shared cycle, every instruction reads the values
/// from before the cycle, so writes queue until it closes.
#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C, align(64))]
pub(super) struct LRegs {
    values: [Vector; COUNT],
    queue: Vec<Write>,
    /// The targets of the results that take a second cycle, and the first cycle that reads them.
    late_targets: RegisterSet,
    late_visible_at: Cycle,
    shared_cycle: bool,
}

impl Default for LRegs {
    fn default() -> Self {
        let mut values = [[0; LANES]; COUNT];
        values[8] = [0x3F56_594B; LANES];
        values[10] = [ONE; LANES];
        values[PROGRAMMABLE.into()..15].copy_from_slice(&PROGRAMMABLE_DEFAULTS.map(|value| [value; LANES]));
        values[15] = lanewise!(|lane| 2 * lane as u32);
        Self { values, queue: Vec::new(), late_targets: 0, late_visible_at: Cycle::ZERO, shared_cycle: false }
    }
}

impl Index<u8> for LRegs {
    type Output = Vector;

    #[inline(always)]
    fn index(&self, register: u8) -> &Vector {
        &self.values[usize::from(register)]
    }
}

#[inline(always)]
fn writable(register: u8) -> bool {
    register < GENERAL || register == STAGING
}

impl LRegs {
    /// Writes a result, unless the register is a constant.
    #[inline(always)]
    pub(super) fn write(&mut self, register: u8, lanes: Mask, value: Vector) {
        if writable(register) {
            self.write_any(register, lanes, value);
        }
    }

    #[inline(always)]
    pub(super) fn write_any(&mut self, register: u8, lanes: Mask, value: Vector) {
        if self.shared_cycle {
            self.queue.push(Write { value, lanes, register, late: false });
        } else {
            overwrite(&mut self.values[usize::from(register)], lanes, &value);
        }
    }

    /// Writes a result that the cycle after `now` does not see yet.
    #[inline(always)]
    pub(super) fn write_late(&mut self, register: u8, lanes: Mask, value: Vector, now: Cycle) {
        if writable(register) && lanes != 0 {
            self.queue.push(Write { value, lanes, register, late: self.shared_cycle });
            self.late_targets |= 1 << register;
            self.late_visible_at = now + 2;
        }
    }

    /// The registers that still hold an old value in cycle `now`.
    #[inline(always)]
    pub(super) fn stale(&self, now: Cycle) -> RegisterSet {
        if now < self.late_visible_at { self.late_targets } else { 0 }
    }

    /// Lands every result now. That is early for one from the cycle before, which matters only to its readers.
    #[inline(always)]
    pub(super) fn land(&mut self) {
        for write in &self.queue {
            overwrite(&mut self.values[usize::from(write.register)], write.lanes, &write.value);
        }
        self.queue.clear();
        self.late_targets = 0;
    }

    #[inline(always)]
    pub(super) fn open_shared_cycle(&mut self) {
        (self.shared_cycle, self.late_targets) = (true, 0);
    }

    #[inline(always)]
    pub(super) fn in_shared_cycle(&self) -> bool {
        self.shared_cycle
    }

    /// How many results have not landed.
    #[inline(always)]
    pub(super) fn queued(&self) -> usize {
        self.queue.len()
    }

    #[inline(always)]
    pub(super) fn close_shared_cycle(&mut self) {
        let mut kept = 0;
        for index in 0..self.queue.len() {
            let write = &mut self.queue[index];
            if std::mem::take(&mut write.late) {
                self.queue.swap(kept, index);
                kept += 1;
            } else {
                overwrite(&mut self.values[usize::from(write.register)], write.lanes, &write.value);
            }
        }
        self.queue.truncate(kept);
        self.shared_cycle = false;
    }

    /// The registers as they will be once every result has landed.
    pub(super) fn settled(&self) -> [Vector; COUNT] {
        let mut values = self.values;
        for write in &self.queue {
            overwrite(&mut values[usize::from(write.register)], write.lanes, &write.value);
        }
        values
    }
}
