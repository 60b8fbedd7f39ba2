//! The MOP Expander. `MOPExpander.md`

use super::Variant;
use super::queued::Queued;
use crate::unit::opcode;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::tensix::control::{Mop, MopCfg, Nop};
use ttsim_traces::Cycle;

/// A short run of instructions.
#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
struct Run {
    words: [u32; 5],
    len: u32,
}

impl Run {
    /// The words whose flag is set.
    fn of(candidates: impl IntoIterator<Item = (u32, bool)>) -> Self {
        let mut run = Self::default();
        for (word, _) in candidates.into_iter().filter(|&(_, present)| present) {
            run.words[run.len as usize] = word;
            run.len += 1;
        }
        run
    }
}

/// One iteration of the outer loop.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
enum Template {
    /// Template 0: each bit of the mask chooses a run.
    Masked { mask: u32, runs: [Run; 2] },
    /// Template 1: a start, an inner loop that alternates two instructions and ends with one of two others, an end.
    Nested { start: Run, inner: u32, alternates: [u32; 2], last: u32, very_last: u32, end: Run },
}

impl Default for Template {
    fn default() -> Self {
        Self::Masked { mask: 0, runs: [Run::default(); 2] }
    }
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct MopExpander {
    /// Outer iterations that are not finished.
    iterations: u32,
    /// Instructions emitted in the current one.
    position: u32,
    /// The next cycle in which a `MOP` can emit, and in which another instruction can pass.
    free_for_mop: Cycle,
    free: Cycle,
    /// The cycle after the last `MOP`'s last instruction.
    done: Cycle,
    mop: Queued,
    template: Template,
    mask_hi: u32,
    pub(super) config: [u32; 9],
}

fn is_used(word: u32) -> bool {
    opcode(word) != Nop::OPCODE
}

impl MopExpander {
    /// Lets an instruction through, and returns its new stamp.
    #[inline]
    pub(super) fn pass(&mut self, ready: Cycle) -> Cycle {
        let at = ready.max(self.free);
        (self.free, self.free_for_mop) = (at + 1, at + 1);
        at
    }

    pub(super) fn set_mask_hi(&mut self, queued: Queued) {
        self.pass(queued.ready);
        self.mask_hi = MopCfg::decode(queued.word).mask_hi;
    }

    pub(super) fn start(&mut self, queued: Queued, variant: Variant) {
        let mop = Mop::decode(queued.word);
        (self.template, self.iterations) =
            if mop.template == 0 { self.masked(mop) } else { self.nested(queued.word, variant) };
        (self.mop, self.position) = (queued, 0);
    }

    fn masked(&self, mop: Mop) -> (Template, u32) {
        let [_, flags, b, a0, a1, a2, a3, skip_a0, skip_b] = self.config;
        let (has_b, has_a123) = (flags & 1 != 0, flags & 2 != 0);
        let runs = [
            Run::of([(a0, true), (a1, has_a123), (a2, has_a123), (a3, has_a123), (b, has_b)]),
            Run::of([(skip_a0, true), (skip_b, has_b)]),
        ];
        (Template::Masked { mask: self.mask_hi << 16 | mop.mask_lo, runs }, mop.count1 + 1)
    }

    fn nested(&self, word: u32, variant: Variant) -> (Template, u32) {
        let (word, count_bits) = (if variant.mop_has_counts { word } else { 0 }, variant.count_bits);
        let [outer, inner, start, end0, end1, loop0, loop1, very_last, last] = self.config;
        let count = |overriding: u32, configured: u32| match overriding % (1 << count_bits) {
            0 => configured % (1 << count_bits),
            count => count,
        };
        let (mut outer, inner) = (count(word >> count_bits, outer), count(word, inner));
        let (inner, alternates) = if is_used(loop1) { (2 * inner, [loop0, loop1]) } else { (inner, [loop0; 2]) };
        let start = Run::of([(start, is_used(start))]);
        let end = Run::of([(end0, is_used(end0)), (end1, is_used(end0) && is_used(end1))]);
        // With nothing before the end, the hardware miscounts.
        match (start.len + inner, end.len) {
            (0, 0) => outer = 0,
            (0, 1) if variant.repeats_lone_end => outer += 1,
            (0, _) if outer == 1 => outer += 1 << count_bits,
            _ => {}
        }
        (Template::Nested { start, inner, alternates, last, very_last, end }, outer)
    }

    /// The next instruction of the expansion, if one is under way. `now` is when room for it appeared.
    #[inline]
    pub(super) fn next(&mut self, now: Cycle, gap_cycles: u32) -> Option<Queued> {
        if self.iterations == 0 {
            return None;
        }
        let position = self.position;
        let (word, finished) = match &mut self.template {
            Template::Masked { mask, runs } => {
                let run = &runs[(*mask & 1) as usize];
                let finished = position + 1 == run.len;
                *mask >>= u32::from(finished);
                (run.words[position as usize], finished)
            }
            Template::Nested { start, inner, alternates, last, very_last, end } => {
                let word = match position.checked_sub(start.len) {
                    None => start.words[0],
                    Some(turn) if turn + 1 < *inner => alternates[turn as usize % 2],
                    Some(turn) if turn >= *inner => end.words[(turn - *inner) as usize],
                    Some(_) if self.iterations == 1 => *very_last,
                    Some(_) => *last,
                };
                (word, position + 1 == start.len + *inner + end.len)
            }
        };
        self.position = if finished { 0 } else { position + 1 };
        self.iterations -= u32::from(finished);
        let ready = self.mop.ready.max(self.free_for_mop).max(now);
        self.done = ready + 1;
        (self.free_for_mop, self.free) = (self.done, self.done + gap_cycles);
        Some(Queued { word, ready, ..self.mop })
    }

    #[inline]
    pub(super) fn done_at(&self) -> Cycle {
        if self.iterations > 0 { Cycle::NEVER } else { self.done }
    }

    #[inline]
    pub(super) fn free_at(&self) -> Cycle {
        self.free_for_mop
    }

    pub(super) fn abort(&mut self) {
        self.iterations = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ttsim_isa::Arch;

    const NOP: u32 = (Nop::OPCODE as u32) << 24;

    fn expand(config: [u32; 9], mask_hi: u32, mop: Mop) -> Vec<u32> {
        expand_on(Arch::Blackhole, config, mask_hi, mop)
    }

    fn expand_on(arch: Arch, config: [u32; 9], mask_hi: u32, mop: Mop) -> Vec<u32> {
        let mut expander = MopExpander { config, mask_hi, ..MopExpander::default() };
        expander.start(Queued { word: mop.encode(), ..Queued::default() }, Variant::of(arch));
        std::iter::from_fn(|| expander.next(Cycle::ZERO, 1)).map(|queued| queued.word).collect()
    }

    #[test]
    fn template_0_emits_the_skip_instructions_for_each_set_bit_of_the_mask() {
        let mop = Mop { mask_lo: 0b010, count1: 2, template: 0 };
        assert_eq!(expand([0, 0, 2, 3, 4, 5, 6, 7, 8], 0, mop), [3, 7, 3]);
        assert_eq!(expand([0, 3, 2, 3, 4, 5, 6, 7, 8], 0, mop), [3, 4, 5, 6, 2, 7, 8, 3, 4, 5, 6, 2]);
        let long = expand([0, 0, 2, 3, 4, 5, 6, 7, 8], 1, Mop { count1: 39, ..Mop::default() });
        assert_eq!((long.len(), long.iter().position(|&word| word == 7)), (40, Some(16)));
    }

    #[test]
    fn template_1_replaces_the_last_instruction_of_each_inner_loop() {
        let mop = Mop { template: 1, ..Mop::default() };
        assert_eq!(expand([2, 2, 2, 3, 4, 5, 6, 7, 8], 0, mop), [2, 5, 6, 5, 8, 3, 4, 2, 5, 6, 5, 7, 3, 4]);
        assert_eq!(expand([2, 2, NOP, NOP, 4, 5, NOP, 7, 8], 0, mop), [5, 8, 5, 7]);
    }

    #[test]
    fn a_template_1_mop_can_override_its_counts() {
        let mop = Mop { mask_lo: 1 << 10 | 3, count1: 0, template: 1 };
        assert_eq!(expand([9, 9, NOP, NOP, NOP, 5, NOP, 7, 8], 0, mop), [5, 5, 7]);
    }

    #[test]
    fn wormholes_counts_have_seven_bits_and_come_only_from_the_configuration() {
        let expand = |config| expand_on(Arch::Wormhole, config, 0, Mop { mask_lo: 3, count1: 0, template: 1 });
        assert_eq!(expand([129, 130, NOP, NOP, NOP, 5, NOP, 7, 8]), [5, 7]);
        assert_eq!([1, 2].map(|outer| expand([outer, 0, NOP, 3, NOP, 5, NOP, 7, 8]).len()), [129, 2]);
    }

    #[test]
    fn a_loop_of_nothing_but_its_end_runs_too_often() {
        let mop = Mop { template: 1, ..Mop::default() };
        assert_eq!(expand([2, 0, NOP, 3, NOP, 5, NOP, 7, 8], 0, mop), [3; 3]);
        assert_eq!(expand([1, 0, NOP, 3, 4, 5, NOP, 7, 8], 0, mop).len(), 2 * 1025);
        assert_eq!(expand([9, 0, NOP, NOP, 4, 5, NOP, 7, 8], 0, mop), []);
    }
}
