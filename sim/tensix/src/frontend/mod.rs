//! One thread's frontend, from the first FIFO to the Wait Gate. `PushTensixInstruction.md`
//!
//! The stages are not clocked. Each runs as far ahead as the next FIFO has room, and stamps what it emits with the
//! cycle in which it can be at the gate, so an instruction costs no events on its way there.

mod auto_sync;
mod mop;
mod queued;
mod replay;
mod route;
mod variant;

pub(crate) use auto_sync::{CoreAccess, Resource};
pub(crate) use route::{Blocks, Route, Target};

use crate::unit::{Issued, opcode};
use auto_sync::{Declarations, Uses};
use borsh::{BorshDeserialize, BorshSerialize};
use mop::MopExpander;
use queued::Queued;
use replay::ReplayExpander;
use ttsim_base::{EventLog, Site};
use ttsim_isa::Arch;
use ttsim_isa::tensix::control::{Mop, MopCfg, ResourceDecl};
use ttsim_traces::{Cycle, parameters};
use variant::Variant;

parameters! {
    /// Depths and latencies of a thread's frontend.
    pub struct FrontendTiming in "frontend" {
        /// Maximum instructions in a thread's first FIFO at which a core can still push. On Blackhole an instruction
        /// counts until it has passed the Wait Gate, and a fused push adds up to four.
        push_limit in 1..=28 = 28, Documented, "BlackholeA0/TensixTile/BabyRISCV/PushTensixInstruction.md",
            wormhole = 15, Documented, "Diagrams/Out/TensixFrontend.svg";
        /// Extra instructions that thread 0's first FIFO holds, up to a total of 32.
        thread_0_extra_depth in 0..=16 = 0, Documented, "Diagrams/Out/TensixFrontend_BH.svg",
            wormhole = 16, Documented, "Diagrams/Out/TensixFrontend.svg";
        /// Instructions in the two FIFOs between the MOP Expander and the Wait Gate. From 2 to 17.
        expanded_depth in 2..=17 = 10, Documented, "Diagrams/Out/TensixFrontend_BH.svg";
        /// Cycles from a push to the Wait Gate.
        latency_cycles in 1..=100 = 3, Assumed, "one cycle for each FIFO in Diagrams/Out/TensixFrontend_BH.svg";
        /// Idle cycles after a MOP, unless the next instruction is another MOP.
        mop_gap_cycles in 0..=100 = 1, Documented, "TensixCoprocessor/MOPExpander.md";
    }
}

const PUSHED_SLOTS: usize = 32;
const EXPANDED_SLOTS: usize = 16;

#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub(crate) struct Frontend {
    /// The instruction at the gate; its `ready` is `Cycle::NEVER` when the whole frontend is empty.
    pub(crate) head: Queued,
    /// The same as the units take it. To copy it whole just after writing its fields would stall the host.
    pub(crate) issued: Issued,
    timing: FrontendTiming,
    variant: Variant,
    /// Counts of pushes, and of those that the MOP Expander has taken.
    pushes: u8,
    taken: u8,
    /// Counts of instructions into and out of `expanded`.
    emitted: u8,
    consumed: u8,
    queued_mops: u8,
    last_push: Cycle,
    last_pass: Cycle,
    replay: ReplayExpander,
    mop: MopExpander,
    declarations: Declarations,
    /// A push keeps its slot until all that it expands to has passed the gate, as Auto TTSync tracks it.
    pushed: [Queued; PUSHED_SLOTS],
    expanded: [Queued; EXPANDED_SLOTS],
}

impl Frontend {
    pub(crate) fn new(arch: Arch, thread: usize, mut timing: FrontendTiming) -> Self {
        let variant = Variant::of(arch);
        timing.push_limit += if thread == 0 { timing.thread_0_extra_depth } else { 0 };
        timing.push_limit = timing.push_limit.min(PUSHED_SLOTS as u32 - u32::from(variant.fused_pushes));
        timing.expanded_depth = timing.expanded_depth.clamp(2, EXPANDED_SLOTS as u32 + 1);
        timing.latency_cycles = timing.latency_cycles.max(1);
        Self {
            head: Queued { ready: Cycle::NEVER, ..Queued::default() },
            issued: Issued { word: 0, thread, site: Site::default() },
            timing,
            variant,
            pushes: 0,
            taken: 0,
            emitted: 0,
            consumed: 0,
            queued_mops: 0,
            last_push: Cycle::NEVER,
            last_pass: Cycle::ZERO,
            replay: ReplayExpander::default(),
            mop: MopExpander::default(),
            declarations: Declarations::default(),
            pushed: [Queued::default(); PUSHED_SLOTS],
            expanded: [Queued::default(); EXPANDED_SLOTS],
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.head.ready == Cycle::NEVER
    }

    /// The number of the TRISC's pushes that have not wholly passed the gate.
    #[inline]
    fn tracked(&self) -> u8 {
        if self.is_empty() { 0 } else { self.pushes.wrapping_sub(self.head.push) }
    }

    /// The number of pushes that take up room in the first FIFO.
    #[inline]
    fn held(&self) -> u32 {
        (if self.variant.has_auto_sync { self.tracked() } else { self.pushes.wrapping_sub(self.taken) }).into()
    }

    /// The tracked pushes, newest first.
    pub(crate) fn tracked_pushes(&self) -> impl Iterator<Item = &Queued> {
        (1..=self.tracked()).map(|age| &self.pushed[usize::from(self.pushes.wrapping_sub(age)) % PUSHED_SLOTS])
    }

    /// Whether the FIFO before the Replay Expander has room. The head is one of the instructions that are counted.
    #[inline]
    pub(crate) fn has_room_after_mop(&self) -> bool {
        u32::from(self.emitted.wrapping_sub(self.consumed)) + 1 < self.timing.expanded_depth
    }

    #[inline]
    pub(crate) fn is_empty_after_mop(&self) -> bool {
        self.emitted == self.consumed
    }

    /// Whether the first FIFO would refuse the first push of a cycle.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.held() > self.timing.push_limit
    }

    /// Takes a TRISC's push, unless the first FIFO is full.
    #[inline]
    pub(crate) fn push(&mut self, now: Cycle, site: Site, word: u32) -> bool {
        let fused = if self.last_push == now { self.variant.fused_pushes - 1 } else { 0 };
        if self.held() > self.timing.push_limit + u32::from(fused) {
            return false;
        }
        self.last_push = now;
        let uses = self.declarations.observe(word);
        let ready = now + self.timing.latency_cycles;
        self.pushed[usize::from(self.pushes) % PUSHED_SLOTS] = Queued { word, site, push: self.pushes, uses, ready };
        self.pushes = self.pushes.wrapping_add(1);
        self.queued_mops += u8::from(opcode(word) == Mop::OPCODE);
        self.expand(now);
        if self.is_empty() {
            self.next_head(now);
        }
        true
    }

    /// Whether a TRISC's push would be the next instruction at the gate, unchanged.
    #[inline]
    pub(crate) fn passes_straight(&self, word: u32) -> bool {
        self.is_empty() && !self.replay.is_recording() && Route::of(word).target() != Target::Nowhere
    }

    /// Learns of such a push, which has been executed without passing through.
    #[inline]
    pub(crate) fn bypass(&mut self, word: u32) {
        self.declarations.observe(word);
    }

    /// The latest cycle that its stages have been stamped with.
    pub(crate) fn latest_stamp(&self) -> Cycle {
        self.mop.free_at().max(self.replay.free_at())
    }

    /// Takes a push from BRISC or the debug bus, which enters after the MOP Expander, unless that FIFO is full.
    pub(crate) fn push_after_mop(&mut self, now: Cycle, site: Site, word: u32) -> bool {
        let room = self.has_room_after_mop();
        if room {
            let ready = now + self.timing.latency_cycles;
            self.emit(Queued { word, site, push: self.taken, uses: Uses::default(), ready });
            if self.is_empty() {
                self.next_head(now);
            }
        }
        room
    }

    /// The head has passed the gate.
    #[inline]
    pub(crate) fn pass(&mut self, now: Cycle) {
        // The last FIFO holds two, so the Replay Expander could go on when the instruction before this one left.
        self.replay.hold_until(std::mem::replace(&mut self.last_pass, now));
        self.next_head(now);
    }

    #[inline]
    fn next_head(&mut self, now: Cycle) {
        if !self.replay.play(&mut self.head) {
            loop {
                if self.is_empty_after_mop() {
                    self.head.ready = Cycle::NEVER;
                    return;
                }
                self.head = self.expanded[usize::from(self.consumed) % EXPANDED_SLOTS];
                self.consumed = self.consumed.wrapping_add(1);
                self.expand(now);
                if self.replay.ingest(&mut self.head) {
                    break;
                }
            }
        }
        self.head.ready = self.head.ready.max(now + 1);
        (self.issued.word, self.issued.site) = (self.head.word, self.head.site);
    }

    #[inline]
    fn emit(&mut self, queued: Queued) -> &mut Queued {
        let slot = &mut self.expanded[usize::from(self.emitted) % EXPANDED_SLOTS];
        (*slot, self.emitted) = (queued, self.emitted.wrapping_add(1));
        slot
    }

    /// Runs the MOP Expander until it has no input, or no room for output.
    #[inline]
    fn expand(&mut self, now: Cycle) {
        while self.has_room_after_mop() {
            if let Some(queued) = self.mop.next(now, self.timing.mop_gap_cycles) {
                self.emit(queued);
            } else if self.taken == self.pushes {
                break;
            } else {
                let queued = &self.pushed[usize::from(self.taken) % PUSHED_SLOTS];
                self.taken = self.taken.wrapping_add(1);
                match opcode(queued.word) {
                    Mop::OPCODE => {
                        self.queued_mops -= 1;
                        self.mop.start(*queued, self.variant);
                    }
                    MopCfg::OPCODE => self.mop.set_mask_hi(*queued),
                    ResourceDecl::OPCODE if self.variant.has_auto_sync => {}
                    _ => {
                        let ready = self.mop.pass(queued.ready);
                        self.emit(*queued).ready = ready;
                    }
                }
            }
        }
    }

    /// The first cycle in which no `MOP` is queued or being expanded. `ManualTTSync.md`
    #[inline]
    pub(crate) fn mops_done_at(&self) -> Cycle {
        if self.queued_mops > 0 { Cycle::NEVER } else { self.mop.done_at() }
    }

    /// The first cycle in which the frontend holds nothing.
    #[inline]
    pub(crate) fn drained_at(&self) -> Cycle {
        if self.is_empty() { (self.last_pass + 1).max(self.mop.free_at()) } else { Cycle::NEVER }
    }

    /// Writes `MopCfg[index]`; false if there is no such word.
    pub(crate) fn configure_mop(&mut self, site: Site, index: usize, value: u32, events: &mut EventLog) -> bool {
        let in_use = self.mops_done_at() == Cycle::NEVER;
        let Some(word) = self.mop.config.get_mut(index) else { return false };
        if std::mem::replace(word, value) != value && in_use {
            events.undefined(
                site,
                "MOPExpander.md",
                "the MOP configuration changed while a MOP was queued or expanding",
            );
        }
        true
    }

    /// Discards what is in the MOP Expander and the FIFO before it, as the TRISC's soft reset does.
    pub(crate) fn discard_unexpanded(&mut self) {
        (self.pushes, self.queued_mops) = (self.taken, 0);
        self.mop.abort();
    }

    /// Returns Auto TTSync's declarations to their defaults.
    pub(crate) fn reset_declarations(&mut self) {
        self.declarations = Declarations::default();
    }
}
