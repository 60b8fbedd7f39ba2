//! Instructions that are executed on a copy of a core's registers, and of the few words of memory that they change.

use crate::bus::Bus;
use crate::core::decode_cache::{DecodeCache, LINE_BYTES};
use crate::core::execute::{Pipeline, Step, execute};
use crate::core::load_store::{extended, shift};
use crate::core::{Core, Pause};
use crate::spec::LOCAL_RAM_BASE;
use arrayvec::ArrayVec;
use ttsim_isa::rv32::{Instruction, SINK};
use ttsim_traces::Cycle;

pub(super) const REGISTERS: usize = SINK as usize + 1;
const MOST_WORDS: usize = 32;

/// The registers, and the words of RAM that vary, by their addresses.
#[derive(Clone)]
pub(crate) struct Values {
    pub(super) x: [u32; REGISTERS],
    pub(super) words: ArrayVec<(u32, u32), MOST_WORDS>,
}

/// What the last instruction did, besides giving a result.
#[derive(Clone, Copy, Default)]
pub(super) struct Effects {
    /// The address of the word that it loaded or stored.
    pub(super) word: Option<u32>,
    pub(super) stores: bool,
    pub(super) changes_memory: bool,
    /// Its time depends on its operands.
    pub(super) divides: bool,
    pub(super) jumps_back: bool,
}

pub(super) struct Rehearsal<'a, 'b> {
    core: &'a Core,
    bus: &'a Bus<'b>,
    pub(super) pc: u32,
    pub(super) values: Values,
    effects: Effects,
    has_failed: bool,
}

impl<'a, 'b> Rehearsal<'a, 'b> {
    pub(super) fn new(core: &'a Core, bus: &'a Bus<'b>, pc: u32, values: Values) -> Self {
        Self { core, bus, pc, values, effects: Effects::default(), has_failed: false }
    }

    /// The instruction at `pc`, if the core would find the same in its cache as in memory.
    pub(super) fn fetch(&self, code: &mut DecodeCache) -> Option<Instruction> {
        let line = self.core.code_from(self.bus, self.pc - self.pc % LINE_BYTES).first_chunk()?;
        let is_stale = !self.core.instant && self.core.line(self.bus, self.pc).is_some_and(|cached| cached != line);
        let line = code.line(self.pc, line).filter(|_| !is_stale && !self.varies(self.pc))?;
        Some(line[(self.pc % LINE_BYTES / 4) as usize])
    }

    /// Executes an instruction, unless it does what only the core itself can.
    #[inline]
    pub(super) fn run(&mut self, instruction: &Instruction) -> Option<Effects> {
        execute(self, instruction);
        (!self.has_failed).then_some(std::mem::take(&mut self.effects))
    }

    pub(super) fn varies(&self, word: u32) -> bool {
        self.values.words.iter().any(|&(address, _)| address == word)
    }

    fn ram_word(&self, address: u32) -> Option<u32> {
        let is_ram = address < self.bus.io.l1.size() || address >= LOCAL_RAM_BASE;
        self.bus.io.ram_word(self.core.kind, address).filter(|_| is_ram && !self.core.is_in_instruction_ram(address))
    }

    /// The copy of a word of RAM, which is made if there is none yet.
    pub(super) fn own_word(&mut self, word: u32) -> Option<&mut u32> {
        if !self.varies(word) {
            self.values.words.try_push((word, self.ram_word(word)?)).ok()?;
        }
        self.values.words.iter_mut().find(|(address, _)| *address == word).map(|(_, value)| value)
    }

    fn read(&mut self, address: u32, bytes: u32) -> Result<u32, Pause> {
        let word = address & !3;
        self.effects.word = Some(word);
        let copy = self.values.words.iter().find(|&&(address, _)| address == word).map(|&(_, value)| value);
        let value = copy.or_else(|| self.ram_word(word)).or_else(|| self.bus.peek(self.core.kind, word));
        value.filter(|_| address.is_multiple_of(bytes)).ok_or(Pause::Disturbed)
    }
}

impl Pipeline for Rehearsal<'_, '_> {
    fn register(&self, number: u8) -> u32 {
        self.values.x[usize::from(number)]
    }

    fn pc(&self) -> u32 {
        self.pc
    }

    fn result(&mut self, rd: u8, value: u32) -> Step {
        (self.values.x[usize::from(rd)], self.pc) = (value, self.pc.wrapping_add(4));
        Ok(())
    }

    fn product(&mut self, rd: u8, value: u32) -> Step {
        self.result(rd, value)
    }

    fn quotient(&mut self, rd: u8, value: u32, _: u32, _: bool) -> Step {
        self.effects.divides = true;
        self.result(rd, value)
    }

    fn jump<const LINKS: bool>(&mut self, rd: u8, target: u32) -> Step {
        self.has_failed |= !self.core.may_jump::<LINKS>(self.bus, target);
        self.effects.jumps_back = target <= self.pc;
        (self.values.x[usize::from(rd)], self.pc) = (self.pc.wrapping_add(4), target);
        Ok(())
    }

    fn fall_through(&mut self) -> Step {
        self.result(SINK, 0)
    }

    fn load<const BYTES: u32, const SIGNED: bool>(&mut self, rd: u8, address: u32) -> Step {
        let word = self.read(address, BYTES)?;
        self.result(rd, extended::<BYTES, SIGNED>(word >> shift(address, BYTES)))
    }

    fn store<const BYTES: u32>(&mut self, address: u32, value: u32) -> Step {
        let (old, shift) = (self.read(address, BYTES)?, shift(address, BYTES));
        let mask = u32::MAX >> (32 - 8 * BYTES) << shift;
        let new = old & !mask | value << shift & mask;
        self.ram_word(address).ok_or(Pause::Disturbed)?;
        (self.effects.stores, self.effects.changes_memory) = (true, new != old);
        if new != old {
            *self.own_word(address & !3).ok_or(Pause::Disturbed)? = new;
        }
        self.result(SINK, 0)
    }

    fn push(&mut self, _: u32) -> Step {
        Err(Pause::Disturbed)
    }

    fn fence(&mut self) -> Step {
        self.result(SINK, 0)
    }

    fn call(&mut self, _: impl FnOnce(&mut Core, &mut Bus, Cycle) -> Step) -> Step {
        Err(Pause::Disturbed)
    }

    fn finish(&mut self, step: Step) {
        self.has_failed |= step.is_err();
    }
}
