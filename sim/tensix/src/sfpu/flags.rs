//! Conditional execution: each lane's flags and their stack. `VectorUnit.md#lane-predication-masks`

use super::lanes::{ALL_LANES, Mask, all_if, merge};
use borsh::{BorshDeserialize, BorshSerialize};

const STACK_DEPTH: usize = 8;

#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
struct Entry {
    /// `LaneFlags`.
    flags: Mask,
    /// `UseLaneFlagsForLaneEnable`.
    in_use: Mask,
}

impl Entry {
    #[inline(always)]
    fn assign(&mut self, lanes: Mask, new: Self) {
        *self = Self { flags: merge(lanes, new.flags, self.flags), in_use: merge(lanes, new.in_use, self.in_use) };
    }

    /// What the modes other than 0 of `SFPPUSHC` and `SFPPOPC` make of `self`, given the `other` entry.
    fn combined(self, other: Self, mode: u8) -> Self {
        let (a, b) = (self.flags, other.flags);
        let flags = match mode {
            1 => b,
            2 => !b,
            3 => a & b,
            4 => a | b,
            5 => a & !b,
            6 => a | !b,
            7 => !a & b,
            8 => !a | b,
            9 => !a & !b,
            10 => !a | !b,
            11 => a ^ b,
            12 => !(a ^ b),
            13 => return Self { flags: !a, ..self },
            _ => return Self { flags: all_if(mode == 14), in_use: ALL_LANES },
        };
        Self { flags, ..other }
    }
}

/// Lanes can differ in stack depth, so the stack is a shift register with its top at index 0 and zeros below its end.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Flags {
    current: Entry,
    stack: [Entry; STACK_DEPTH],
    occupied: [Mask; STACK_DEPTH],
}

impl Flags {
    /// The lanes that the flags do not turn off.
    #[inline(always)]
    pub(super) fn enabled(&self) -> Mask {
        self.current.flags | !self.current.in_use
    }

    /// Sets the flags of `lanes` to `new`, if given, and then inverts them on request.
    #[inline(always)]
    pub(super) fn update(&mut self, lanes: Mask, new: Option<Mask>, invert: bool) {
        self.current.flags = merge(lanes, new.unwrap_or(self.current.flags) ^ all_if(invert), self.current.flags);
    }

    /// `SFPSETCC`, which clears the flags that are not in use.
    #[inline(always)]
    pub(super) fn set_condition(&mut self, lanes: Mask, condition: Mask) {
        self.update(lanes, Some(condition & self.current.in_use), false);
    }

    /// `SFPENCC`.
    #[inline(always)]
    pub(super) fn enable(&mut self, lanes: Mask, imm2: u32, mod1: u8) {
        let [toggle_use, immediate_use, _, immediate_flags] = super::operation::mode_bits(mod1);
        let in_use = if immediate_use { all_if(imm2 & 1 != 0) } else { self.current.in_use ^ all_if(toggle_use) };
        self.current.assign(lanes, Entry { flags: all_if(!immediate_flags || imm2 & 2 != 0), in_use });
    }

    /// `SFPCOMPC`.
    #[inline(always)]
    pub(super) fn complement(&mut self, lanes: Mask) {
        let outer = self.stack[0].flags & self.stack[0].in_use | !self.occupied[0];
        self.update(lanes, Some(outer & self.current.in_use & !self.current.flags), false);
    }

    /// Folds a comparison into the top of the stack, by or or by and.
    #[inline(always)]
    pub(super) fn fold_into_top(&mut self, lanes: Mask, comparison: Mask, or: bool) {
        let top = &mut self.stack[0].flags;
        *top = merge(lanes & self.occupied[0], if or { *top | comparison } else { *top & comparison }, *top);
    }

    /// `SFPPUSHC`. Returns whether the stack allowed it; a push onto a full one drops the oldest entry.
    #[inline(always)]
    pub(super) fn push(&mut self, lanes: Mask, mode: u8) -> bool {
        if mode != 0 {
            let top = if mode == 13 {
                self.update(lanes, None, true);
                self.current
            } else {
                self.stack[0].combined(self.current, mode)
            };
            self.stack[0].assign(lanes & self.occupied[0], top);
            return lanes & !self.occupied[0] == 0;
        }
        let allowed = lanes & self.occupied[STACK_DEPTH - 1] == 0;
        for level in (1..STACK_DEPTH).rev() {
            self.set_level(level, lanes, self.stack[level - 1], self.occupied[level - 1]);
        }
        self.set_level(0, lanes, self.current, ALL_LANES);
        allowed
    }

    /// `SFPPOPC`. Returns whether the stack allowed it; an empty one yields unconditional execution.
    #[inline(always)]
    pub(super) fn pop(&mut self, lanes: Mask, mode: u8) -> bool {
        if mode != 0 {
            self.current.assign(lanes, self.current.combined(self.stack[0], mode));
            return true;
        }
        let allowed = lanes & !self.occupied[0] == 0;
        self.current.assign(lanes, self.stack[0]);
        for level in 1..STACK_DEPTH {
            self.set_level(level - 1, lanes, self.stack[level], self.occupied[level]);
        }
        self.set_level(STACK_DEPTH - 1, lanes, Entry::default(), 0);
        allowed
    }

    pub(super) fn copy_top_to_bottom_if_full(&mut self, lanes: Mask) {
        let top = self.stack[0];
        self.stack[STACK_DEPTH - 1].assign(lanes & self.occupied[STACK_DEPTH - 1], top);
    }

    #[inline(always)]
    fn set_level(&mut self, level: usize, lanes: Mask, entry: Entry, occupied: Mask) {
        self.stack[level].assign(lanes, entry);
        self.occupied[level] = merge(lanes, occupied, self.occupied[level]);
    }
}
