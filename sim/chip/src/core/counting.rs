//! Loops that count while they wait, such as firmware's heartbeat. They cannot be parked, since each round changes
//! something. But the count decides nothing, so the state after any number of rounds is known.
//!
//! A round is rehearsed on a copy of the registers, to find out which values depend on a counter.

use super::decode_cache::{DecodeCache, LINE_BYTES};
use super::execute::{Pipeline, Step, execute};
use super::load_store::{extended, shift};
use super::{Core, Pause};
use crate::bus::Bus;
use crate::spec::LOCAL_RAM_BASE;
use arrayvec::ArrayVec;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::CoreKind;
use ttsim_isa::rv32::{Instruction, Op, SINK};
use ttsim_traces::Cycle;

/// The instructions in the longest round that is recognised.
const LONGEST_ROUND: usize = 32;
const REGISTERS: usize = SINK as usize + 1;

/// How a value differs from one round to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Variation {
    None,
    /// It is what this register held as the round began, plus a constant.
    Count(u8),
    /// It follows from a count in another way, and at least these bits flip.
    Derived(u32),
}

impl Variation {
    /// Only counts with an odd step are accepted.
    fn flipping_bits(self) -> u32 {
        match self {
            Self::None => 0,
            Self::Count(_) => 1,
            Self::Derived(bits) => bits,
        }
    }

    /// Of a result with one operand that varies, given the value of the other.
    fn through(self, op: Op, other: u32, is_first: bool) -> Self {
        let bits = self.flipping_bits();
        Self::Derived(match op {
            Op::Add | Op::Addi if matches!(self, Self::Count(_)) => return self,
            Op::And | Op::Andi => bits & other,
            Op::Or | Op::Ori => bits & !other,
            Op::Xor | Op::Xori => bits,
            Op::Sll | Op::Slli if is_first => bits.wrapping_shl(other),
            Op::Srl | Op::Srli if is_first => bits.wrapping_shr(other),
            _ => 0,
        })
    }
}

#[derive(Clone, Copy)]
struct Place {
    pc: u32,
    x: [u32; REGISTERS],
}

/// Instructions that are executed on a copy of the registers. Their stores are not made.
struct Rehearsal<'a, 'b> {
    core: &'a Core,
    bus: &'a Bus<'b>,
    place: Place,
    variations: [Variation; REGISTERS],
    /// Those of the present instruction's operands.
    operands: [Variation; 2],
    /// The numbers of the words that have been loaded, and stored.
    words: [ArrayVec<u32, { 2 * LONGEST_ROUND }>; 2],
    /// Whether a store is sure to change memory in every round.
    has_heartbeat: bool,
    has_failed: bool,
}

impl<'a, 'b> Rehearsal<'a, 'b> {
    fn new(core: &'a Core, bus: &'a Bus<'b>, place: Place) -> Self {
        let (variations, operands) = ([Variation::None; _], [Variation::None; 2]);
        Self {
            core,
            bus,
            place,
            variations,
            operands,
            words: Default::default(),
            has_heartbeat: false,
            has_failed: false,
        }
    }

    /// Executes an instruction, unless it is at another `pc` or is not allowed in such a loop.
    fn run(&mut self, &(pc, it): &(u32, Instruction)) -> Option<()> {
        let [a, b] = [it.rs1, it.rs2].map(|register| self.variations[usize::from(register)]);
        let variation = match (a, b) {
            (Variation::None, Variation::None) => a,
            (_, Variation::None) => a.through(it.op, self.register(it.rs2) | it.imm, true),
            (Variation::None, _) => b.through(it.op, self.register(it.rs1), false),
            _ => Variation::Derived(0),
        };
        (self.operands, self.variations[usize::from(it.rd)]) = ([a, b], variation);
        self.require(self.place.pc == pc);
        execute(self, &it);
        (!self.has_failed).then_some(())
    }

    fn require(&mut self, condition: bool) {
        self.has_failed |= !condition;
    }

    /// The word at an address of L1 or the core's own RAM. The address must not vary, and no word is both loaded and stored.
    fn access(&mut self, address: u32, bytes: u32, stores: bool) -> u32 {
        let is_ram = address < self.bus.io.l1.size() || address >= LOCAL_RAM_BASE;
        let word = self.bus.io.ram_word(self.core.kind, address).filter(|_| is_ram && address.is_multiple_of(bytes));
        let is_apart = !self.words[usize::from(!stores)].contains(&(address / 4));
        self.require(word.is_some() && is_apart && self.operands[0] == Variation::None);
        self.words[usize::from(stores)].push(address / 4);
        word.unwrap_or(0)
    }
}

impl Pipeline for Rehearsal<'_, '_> {
    fn register(&self, number: u8) -> u32 {
        self.place.x[usize::from(number)]
    }

    fn pc(&self) -> u32 {
        self.place.pc
    }

    fn result(&mut self, rd: u8, value: u32) -> Step {
        (self.place.x[usize::from(rd)], self.place.pc) = (value, self.place.pc.wrapping_add(4));
        Ok(())
    }

    fn product(&mut self, rd: u8, value: u32) -> Step {
        self.result(rd, value)
    }

    /// Its time depends on its operands.
    fn quotient(&mut self, rd: u8, value: u32, _: u32, _: bool) -> Step {
        self.require(self.operands == [Variation::None; 2]);
        self.result(rd, value)
    }

    fn jump<const LINKS: bool>(&mut self, rd: u8, target: u32) -> Step {
        self.require(self.operands == [Variation::None; 2] && self.core.may_jump::<LINKS>(self.bus, target));
        (self.place.x[usize::from(rd)], self.place.pc) = (self.place.pc.wrapping_add(4), target);
        Ok(())
    }

    fn fall_through(&mut self) -> Step {
        self.require(self.operands == [Variation::None; 2]);
        self.result(SINK, 0)
    }

    fn load<const BYTES: u32, const SIGNED: bool>(&mut self, rd: u8, address: u32) -> Step {
        let word = self.access(address, BYTES, false);
        self.require(self.core.l0.word(address).is_none_or(|cached| cached == word));
        self.result(rd, extended::<BYTES, SIGNED>(word >> shift(address, BYTES)))
    }

    fn store<const BYTES: u32>(&mut self, address: u32, _: u32) -> Step {
        self.access(address, BYTES, true);
        self.has_heartbeat |= self.operands[1].flipping_bits() << (32 - 8 * BYTES) != 0;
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
        self.require(step.is_ok());
    }
}

/// A loop that a core goes round for as long as nothing else changes its memory.
pub(crate) struct CountingLoop {
    /// A round from where the core is.
    round: ArrayVec<(u32, Instruction), LONGEST_ROUND>,
    /// After this many of its instructions, the counts are all that is carried into the next round.
    lead: usize,
    /// The registers at that point, and what each of the counts gains in a round.
    start: Place,
    steps: [u32; REGISTERS],
    pub(crate) has_heartbeat: bool,
}

impl CountingLoop {
    pub(crate) fn instructions(&self) -> u64 {
        self.round.len() as u64
    }
}

/// Spaces out the looks at a core's loop, which cost as much as a hundred instructions and mostly find nothing.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct LoopChecks {
    interval: u8,
    skipped: u8,
}

impl LoopChecks {
    const LONGEST_INTERVAL: u8 = 127;

    #[inline(always)]
    pub(crate) fn is_due(&mut self) -> bool {
        self.skipped = if self.skipped < self.interval { self.skipped + 1 } else { 0 };
        self.skipped == 0
    }

    pub(crate) fn give_up(&mut self) {
        self.interval = Self::LONGEST_INTERVAL;
    }

    pub(crate) fn record(&mut self, found: bool) {
        self.interval = if found { 0 } else { (2 * self.interval + 1).min(Self::LONGEST_INTERVAL) };
    }
}

impl Core {
    /// The loop that the core is in, if it counts and only memory can end it.
    #[cold]
    pub(crate) fn counting_loop(&self, bus: &Bus, code: &mut DecodeCache) -> Option<CountingLoop> {
        let may_search = self.kind == CoreKind::Brisc && bus.tensix.as_ref().is_some_and(|it| it.may_search_tags());
        if may_search || self.requests != 0 || self.is_probed(bus) {
            return None;
        }
        let mut first = Rehearsal::new(self, bus, Place { pc: self.pc, x: std::array::from_fn(|index| self.x[index]) });
        let (mut round, mut targets) = (ArrayVec::new(), ArrayVec::<_, 4>::new());
        while round.is_empty() || first.pc() != self.pc {
            let pc = first.pc();
            round.try_push((pc, self.instruction_at(bus, code, pc)?)).ok()?;
            first.run(round.last()?)?;
            if first.pc() != pc.wrapping_add(4) {
                targets.try_push((round.len(), first.place)).ok()?;
            }
        }
        targets.into_iter().find_map(|(lead, start)| {
            let (steps, has_heartbeat) = self.find_counts(bus, &round, (lead, start), &first)?;
            Some(CountingLoop { round: round.clone(), lead, start, steps, has_heartbeat })
        })
    }

    /// What the core would execute at `pc`, if it need not fetch it first.
    fn instruction_at(&self, bus: &Bus, code: &mut DecodeCache, pc: u32) -> Option<Instruction> {
        let line =
            if self.instant { self.code_from(bus, pc - pc % LINE_BYTES).first_chunk() } else { self.line(bus, pc) };
        Some(code.line(pc, line?)?[(pc % LINE_BYTES / 4) as usize])
    }

    /// Rehearses a round from `start`. Each register that it both reads and writes must be a count; returns their steps.
    fn find_counts(
        &self,
        bus: &Bus,
        round: &[(u32, Instruction)],
        (lead, start): (usize, Place),
        first: &Rehearsal,
    ) -> Option<([u32; REGISTERS], bool)> {
        let mut rehearsal = Rehearsal { words: first.words.clone(), ..Rehearsal::new(self, bus, start) };
        round.iter().for_each(|(_, it)| rehearsal.variations[usize::from(it.rd)] = Variation::Count(it.rd));
        let (mut read_first, mut written) = (0_u128, 0_u128);
        for instruction @ (_, it) in round[lead..].iter().chain(&round[..lead]) {
            read_first |= (1 << it.rs1 | 1 << it.rs2) & !written;
            written |= 1 << it.rd;
            rehearsal.run(instruction)?;
        }
        let (counts, mut steps) = (read_first & written, [0; REGISTERS]);
        for register in (0..REGISTERS).filter(|register| counts >> register & 1 != 0) {
            steps[register] = rehearsal.place.x[register].wrapping_sub(start.x[register]);
            rehearsal.require(
                rehearsal.variations[register] == Variation::Count(register as u8) && steps[register] % 2 == 1,
            );
        }
        (counts != 0 && !rehearsal.has_failed && rehearsal.pc() == start.pc).then_some((steps, rehearsal.has_heartbeat))
    }

    /// Gives the registers the values that they have two or more `rounds` later. Memory stays as it is.
    pub(super) fn skip_counting(&mut self, bus: &Bus, counting: &CountingLoop, rounds: u64) {
        let CountingLoop { round, lead, start, steps, .. } = counting;
        let x =
            std::array::from_fn(|index| start.x[index].wrapping_add(steps[index].wrapping_mul((rounds - 2) as u32)));
        let mut rehearsal = Rehearsal::new(self, bus, Place { pc: start.pc, x });
        round[*lead..].iter().chain(round).for_each(|(_, instruction)| execute(&mut rehearsal, instruction));
        let x = rehearsal.place.x;
        self.x[..REGISTERS].copy_from_slice(&x);
        self.retired += rounds * counting.instructions();
    }
}
