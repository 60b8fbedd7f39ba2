//! The Sync Unit: semaphores, mutexes, and the waits that it latches in the Wait Gates. `SyncUnit.md`

use crate::config::{ThreadField, View};
use crate::frontend::Blocks;
use crate::unit::{Issued, Refusal, Stall};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, Site};
use ttsim_isa::Arch;
use ttsim_isa::tensix::control::{AtGetM, AtRelM, ControlInstruction, SemInit, SemWait, StallWait, StreamWait};
use ttsim_traces::Cycle;

pub(crate) const SEMAPHORES: usize = 8;
const SEMAPHORE_LIMIT: u8 = 15;
/// Mutexes are numbered below this on each chip, and there is no mutex 1.
const fn mutex_limit(arch: Arch) -> usize {
    arch.pick(5, 8)
}

const STREAM_BASE: u32 = 0xFFB4_0000;
const STREAM_BYTES: u32 = 0x1000;
/// `STREAM_CURR_PHASE` and `STREAM_NUM_MSGS_RECEIVED`, each with the high bits of `STREAMWAIT`'s target.
pub(crate) const STREAM_CONDITIONS: [(u32, ThreadField); 2] =
    [(29, ThreadField::new(57, 0, 10)), (259, ThreadField::new(58, 0, 7))];

/// The stream that a thread's `STREAM_ID_SYNC_SEC[select]` names.
pub(crate) fn selected_stream(config: View, select: u8) -> u32 {
    config.own(ThreadField::new(59 + select, 0, 6))
}

/// The address of a stream's register.
pub(crate) fn stream_register(stream: u32, index: u32) -> u32 {
    STREAM_BASE + stream * STREAM_BYTES + 4 * index
}

bitflags::bitflags! {
    /// What `STALLWAIT` and `FLUSHDMA` wait for, in Blackhole's order. `STALLWAIT.md`
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Conditions: u16 {
        const SCALAR = 1 << 0;
        const UNPACKER_0 = 1 << 1;
        const UNPACKER_1 = 1 << 2;
        const PACKERS = 1 << 3;
        const FPU = 1 << 4;
        const SRCA_FREE = 1 << 5;
        const SRCB_FREE = 1 << 6;
        const SRCA_VALID = 1 << 7;
        const SRCB_VALID = 1 << 8;
        const MOVER = 1 << 9;
        /// Always met: a core's access takes effect before its next push.
        const CORE_ACCESSES = 1 << 10;
        const SFPU = 1 << 11;
        const CONFIG = 1 << 12;
    }
}

impl Conditions {
    /// `STALLWAIT`'s mask in Blackhole's order. Wormhole has a bit for each of its four packers.
    #[inline]
    fn reordered(arch: Arch, mask: u16) -> u16 {
        let packers = if mask >> 3 & 0xF == 0 { 0 } else { Self::PACKERS.bits() };
        arch.pick(mask, mask & 7 | packers | mask >> 7 << 4)
    }

    /// From an instruction's mask, in which zero selects the first four.
    #[inline]
    pub(crate) fn from_mask(mask: u16) -> Self {
        Self::from_bits_retain(if mask == 0 { 0xF } else { mask })
    }
}

/// What a latched wait waits for.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) enum Awaited {
    /// A mask of [`Conditions`].
    Units(u16),
    /// The semaphores that must not be zero, and those that must be below their maximum.
    Semaphores { not_zero: u8, below_max: u8 },
    /// A stream register that must reach a target.
    Stream { stream: u32, register: u32, target: u32, reached: bool },
}

/// The wait instruction that a Wait Gate has latched. `WaitGate.md`
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct LatchedWait {
    /// The cycle in which the gate finds the condition met, if nothing changes; the last in which it blocks.
    /// Once that has passed, the wait is forgotten.
    pub(crate) met_at: Cycle,
    pub(crate) blocks: Blocks,
    pub(crate) awaited: Awaited,
    pub(crate) site: Site,
}

impl Default for LatchedWait {
    fn default() -> Self {
        Self { met_at: Cycle::ZERO, blocks: Blocks::default(), awaited: Awaited::Units(0), site: Site::default() }
    }
}

#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
struct Mutex {
    holder: Option<u8>,
    free: Cycle,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct SyncUnit {
    pub(crate) waits: [LatchedWait; 3],
    /// The next cycle in which a semaphore or wait instruction can execute.
    free: Cycle,
    /// The semaphores that are zero, and those that are at or above their maximum.
    zero: u8,
    at_max: u8,
    values: [u8; SEMAPHORES],
    maxima: [u8; SEMAPHORES],
    /// Counts changes to the semaphores.
    pub(crate) version: u64,
    mutexes: [Mutex; mutex_limit(Arch::Wormhole)],
}

impl Default for SyncUnit {
    fn default() -> Self {
        Self {
            waits: Default::default(),
            free: Cycle::ZERO,
            zero: u8::MAX,
            at_max: u8::MAX,
            values: [0; SEMAPHORES],
            maxima: [0; SEMAPHORES],
            version: 0,
            mutexes: Default::default(),
        }
    }
}

impl SyncUnit {
    pub(crate) fn issue(&mut self, instruction: Issued, now: Cycle, config: View) -> Result<(), Refusal> {
        let (arch, decoded) = (config.arch, ControlInstruction::decode_on(config.arch, instruction.word));
        match decoded {
            Some(ControlInstruction::AtGetM(AtGetM { index })) => return self.acquire(arch, index, instruction, now),
            Some(ControlInstruction::AtRelM(AtRelM { index })) => return self.release(arch, index, instruction, now),
            _ if now < self.free => return Err(Refusal::Until(self.free)),
            _ => self.free = now + 1,
        }
        match decoded {
            Some(ControlInstruction::SemInit(SemInit { semaphores, new_value, new_max })) => {
                self.update(semaphores, |_, _| (new_value, new_max));
            }
            Some(ControlInstruction::SemPost(post)) => self.post(post.semaphores),
            Some(ControlInstruction::SemGet(get)) => self.get(get.semaphores),
            Some(ControlInstruction::StallWait(StallWait { condition_mask, block_mask })) => {
                self.latch(arch, instruction, block_mask, Awaited::Units(Conditions::reordered(arch, condition_mask)));
            }
            Some(ControlInstruction::SemWait(SemWait { while_zero, while_max, semaphores, block_mask })) => {
                let those = |selected| if selected { semaphores } else { 0 };
                let awaited = match while_zero || while_max {
                    true => Awaited::Semaphores { not_zero: those(while_zero), below_max: those(while_max) },
                    false => Awaited::Units(0),
                };
                self.latch(arch, instruction, block_mask, awaited);
            }
            Some(ControlInstruction::StreamWait(wait)) => {
                let StreamWait { stream_select, condition_index, target_value_lo, block_mask } = wait;
                let (register, target_hi) = STREAM_CONDITIONS[condition_index];
                let target = config.own(target_hi) << 10 | target_value_lo;
                let stream = selected_stream(config, stream_select);
                self.latch(arch, instruction, block_mask, Awaited::Stream { stream, register, target, reached: false });
            }
            _ => unreachable!("only the Sync Unit's opcodes are routed to it"),
        }
        Ok(())
    }

    fn latch(&mut self, arch: Arch, instruction: Issued, block_mask: u16, awaited: Awaited) {
        self.waits[instruction.thread] = LatchedWait {
            met_at: Cycle::NEVER,
            blocks: Blocks::from_mask(arch, block_mask),
            awaited,
            site: instruction.site,
        };
    }

    fn update(&mut self, mut selected: u8, change: impl Fn(u8, u8) -> (u8, u8)) {
        while selected != 0 {
            let index = selected.trailing_zeros() as usize;
            let (value, max) = change(self.values[index], self.maxima[index]);
            (self.values[index], self.maxima[index]) = (value, max);
            self.zero = self.zero & !(1 << index) | u8::from(value == 0) << index;
            self.at_max = self.at_max & !(1 << index) | u8::from(value >= max) << index;
            selected &= selected - 1;
        }
        self.version += 1;
    }

    fn post(&mut self, selected: u8) {
        self.update(selected, |value, max| ((value + 1).min(SEMAPHORE_LIMIT), max));
    }

    fn get(&mut self, selected: u8) {
        self.update(selected, |value, max| (value.saturating_sub(1), max));
    }

    #[inline]
    pub(crate) fn value(&self, semaphore: usize) -> u32 {
        self.values[semaphore].into()
    }

    /// A TRISC's store, which takes the unit's next free cycle.
    pub(crate) fn store(&mut self, now: Cycle, semaphore: usize, value: u32) {
        self.free = self.free.max(now) + 1;
        if value & 1 == 0 { self.post(1 << semaphore) } else { self.get(1 << semaphore) }
    }

    /// The first semaphore that keeps a `SEMWAIT` waiting.
    #[inline]
    pub(crate) fn semaphore_stall(&self, not_zero: u8, below_max: u8) -> Option<Stall> {
        match (not_zero & self.zero, below_max & self.at_max) {
            (0, 0) => None,
            (0, full) => Some(Stall::SemaphoreAtMax(full.trailing_zeros() as u8)),
            (empty, _) => Some(Stall::SemaphoreZero(empty.trailing_zeros() as u8)),
        }
    }

    /// A mutex that no other instruction has used in this cycle.
    fn mutex(&mut self, arch: Arch, index: u16, now: Cycle) -> Result<&mut Mutex, Refusal> {
        let last = mutex_limit(arch) - 1;
        let mutex = self.mutexes[..=last].get_mut(usize::from(index)).filter(|_| index != 1).ok_or_else(|| {
            Breach::rule(format!(
                "there is no mutex {index}, so the thread would wait for ever; the mutexes are 0 and 2 to {last}"
            ))
        })?;
        if now < mutex.free { Err(Refusal::Until(mutex.free)) } else { Ok(mutex) }
    }

    fn acquire(&mut self, arch: Arch, index: u16, instruction: Issued, now: Cycle) -> Result<(), Refusal> {
        let (mutex, thread) = (self.mutex(arch, index, now)?, instruction.thread as u8);
        if let Some(holder) = mutex.holder.filter(|&holder| holder != thread) {
            return Err(Refusal::Waits(Stall::Mutex { index: index as u8, holder }));
        }
        *mutex = Mutex { holder: Some(thread), free: now + 1 };
        Ok(())
    }

    fn release(&mut self, arch: Arch, index: u16, instruction: Issued, now: Cycle) -> Result<(), Refusal> {
        let mutex = self.mutex(arch, index, now)?;
        *mutex =
            Mutex { holder: mutex.holder.filter(|&holder| usize::from(holder) != instruction.thread), free: now + 1 };
        Ok(())
    }
}
