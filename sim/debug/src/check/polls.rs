//! Tells flags from data by the code that loads them. A load polls if its core can come straight back to it, for the
//! same address, depending on what it has read. So a wait is known for one even when its first try succeeds.

use super::calls::{Calls, Stack, Trace};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use ttsim_isa::rv32::{Format, Instruction, Op, SINK, decode};

const RA: u8 = 1;
/// The registers that hold return addresses.
const LINKS: [u8; 2] = [RA, 5];
const SP: u8 = 2;
/// The search ends after this many instructions, and follows this many further calls.
const MOST_STEPS: usize = 1 << 13;
const MOST_CALLS: usize = 4;

/// What an instruction means by its access to L1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Data,
    Poll,
    /// An atomic, or an instruction of unknown code, which may be one.
    Atomic,
}

/// The instructions that have been looked at.
#[derive(Default)]
pub(super) struct Purposes(RefCell<HashMap<(Stack, u32), Purpose>>);

impl Purposes {
    pub(super) fn of(&self, calls: &Calls, trace: Trace) -> Purpose {
        *self.0.borrow_mut().entry(trace.line()).or_insert_with(|| {
            let (code, mut callers) = calls.callers(trace.stack);
            callers.reverse();
            purpose(trace.pc, callers, |pc| code?.word(pc).map(decode))
        })
    }
}

/// `callers` are the calls in progress, from the outermost in.
fn purpose(pc: u32, callers: Vec<u32>, fetch: impl Fn(u32) -> Option<Instruction>) -> Purpose {
    match fetch(pc).map(|instruction| (instruction.op.format(), instruction)) {
        None | Some((Format::Atomic, _)) => Purpose::Atomic,
        Some((Format::Load, load)) if is_retried(pc, load, callers, fetch) => Purpose::Poll,
        _ => Purpose::Data,
    }
}

/// One way through the code after the load. Sets of registers have a bit for each.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Path {
    pc: u32,
    callers: Vec<u32>,
    /// The registers that depend on the loaded value, and the base and offset at which it was last stored.
    tainted: u32,
    spill: Option<(u8, u32)>,
    /// For each register, those at the load that it has been computed from; and those written since.
    sources: [u32; 32],
    written: u32,
    /// It has passed a branch that depends on the value, one that does not, and a store or a Tensix instruction.
    tests_value: bool,
    tests_other: bool,
    has_effect: bool,
}

fn is_retried(pc: u32, load: Instruction, callers: Vec<u32>, fetch: impl Fn(u32) -> Option<Instruction>) -> bool {
    let mut first = Path {
        pc,
        callers: callers.clone(),
        tainted: 0,
        spill: None,
        sources: std::array::from_fn(|register| u32::from(register != 0 && register != usize::from(SP)) << register),
        written: 0,
        tests_value: false,
        tests_other: false,
        has_effect: false,
    };
    first.compute(load, true);
    let (mut paths, mut seen) = (VecDeque::from([first]), HashSet::new());
    while let Some(path) = paths.pop_front().filter(|_| seen.len() < MOST_STEPS) {
        let is_same_address = path.sources[usize::from(load.rs1)] & path.written == 0;
        if path.pc == pc && path.callers == callers && path.tests_value && is_same_address && path.may_wait() {
            return true;
        }
        if path.may_wait() && path.callers.len() <= callers.len() + MOST_CALLS && seen.insert(path.clone()) {
            paths.extend(fetch(path.pc).map(|instruction| path.step(instruction)).into_iter().flatten().flatten());
        }
    }
    false
}

impl Path {
    /// A wait may count its tries or keep a heartbeat. A loop that has both effects and other conditions is at work.
    fn may_wait(&self) -> bool {
        !(self.has_effect && self.tests_other) && (self.tests_value || self.tainted != 0 || self.spill.is_some())
    }

    fn compute(&mut self, Instruction { rd, rs1, rs2, .. }: Instruction, is_tainted: bool) {
        if rd != SINK && rd != SP {
            self.sources[usize::from(rd)] = self.sources[usize::from(rs1)] | self.sources[usize::from(rs2)];
            self.tainted = self.tainted & !(1 << rd) | u32::from(is_tainted) << rd;
            self.written |= 1 << rd;
        }
        self.pc = self.pc.wrapping_add(4);
    }

    /// Where it can go on after an instruction.
    fn step(mut self, instruction: Instruction) -> [Option<Self>; 2] {
        let (Instruction { op, rd, rs1, rs2, imm }, pc) = (instruction, self.pc);
        let is_tainted = self.tainted & (1 << rs1 | 1 << rs2) != 0;
        let is_reloaded = op.format() == Format::Load && self.spill == Some((rs1, imm));
        self.compute(instruction, is_tainted || is_reloaded);
        match op.format() {
            Format::Branch => {
                (self.tests_value, self.tests_other) = (self.tests_value | is_tainted, self.tests_other | !is_tainted);
                return [Some(Self { pc: pc.wrapping_add(imm), ..self.clone() }), Some(self)];
            }
            Format::Jump => {
                self.callers.extend(LINKS.contains(&rd).then_some(pc));
                self.pc = pc.wrapping_add(imm);
            }
            // A call through a pointer is passed over.
            Format::Indirect if LINKS.contains(&rd) => {}
            Format::Indirect => match self.callers.pop().filter(|_| LINKS.contains(&rs1)) {
                Some(call) => self.pc = call.wrapping_add(4),
                None => return [None, None],
            },
            Format::Store => {
                self.has_effect |= rs1 != SP;
                self.spill = if self.tainted >> rs2 & 1 != 0 { Some((rs1, imm)) } else { self.spill };
            }
            Format::Tensix | Format::Atomic => self.has_effect = true,
            _ if matches!(op, Op::Ebreak | Op::Illegal) => return [None, None],
            _ => {}
        }
        [Some(self), None]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn instruction(op: Op, rd: u8, rs1: u8, rs2: u8, imm: i32) -> Instruction {
        Instruction { op, rd, rs1, rs2, imm: imm as u32 }
    }

    /// The value is in x10, its address in x11, and a count in x12.
    const LOAD: Instruction = instruction(Op::Lw, 10, 11, 0, 0);
    const STORE: Instruction = instruction(Op::Sw, SINK, 13, 12, 0);
    const COUNT: Instruction = instruction(Op::Addi, 12, 12, 0, -1);
    const ADVANCE: Instruction = instruction(Op::Addi, 11, 11, 0, 4);
    const REWIND: Instruction = instruction(Op::Addi, 11, 14, 0, 0);
    const RETURN: Instruction = instruction(Op::Jalr, SINK, RA, 0, 0);

    fn on_value(steps: i32) -> Instruction {
        instruction(Op::Beq, SINK, 10, 0, 4 * steps)
    }

    fn on_count(steps: i32) -> Instruction {
        instruction(Op::Bne, SINK, 12, 0, 4 * steps)
    }

    fn purpose_of(program: &[Instruction], callers: &[u32]) -> Purpose {
        let pc = 4 * program.iter().position(|&it| it == LOAD).unwrap() as u32;
        purpose(pc, callers.to_vec(), |pc| program.get(pc as usize / 4).copied())
    }

    #[test]
    fn a_load_polls_if_its_value_can_send_the_core_straight_back_to_it() {
        let cases: [(_, &[_], _); 9] = [
            ("a spin", &[LOAD, on_value(-1)], Purpose::Poll),
            ("with a heartbeat", &[LOAD, STORE, on_value(-2)], Purpose::Poll),
            ("with a limit", &[LOAD, on_value(3), COUNT, on_count(-3)], Purpose::Poll),
            ("over an array", &[REWIND, LOAD, ADVANCE, on_value(-3), COUNT, on_count(-4)], Purpose::Poll),
            ("one look", &[LOAD, on_value(2), STORE], Purpose::Data),
            ("a search", &[LOAD, ADVANCE, on_value(-2)], Purpose::Data),
            ("a loop's bound", &[LOAD, COUNT, on_value(-1)], Purpose::Data),
            ("a value that decides nothing", &[LOAD, COUNT, on_count(-2)], Purpose::Data),
            ("a loop at work", &[LOAD, on_value(1), STORE, COUNT, on_count(-4)], Purpose::Data),
        ];
        for (case, program, expected) in cases {
            assert_eq!(purpose_of(program, &[]), expected, "{case}");
        }
    }

    #[test]
    fn the_loop_may_be_in_a_caller() {
        let call = |steps: i32| instruction(Op::Jal, RA, 0, 0, 4 * steps);
        let program = [call(4), on_value(-1), call(2), RETURN, LOAD, RETURN];
        assert_eq!([0, 8].map(|caller| purpose_of(&program, &[caller])), [Purpose::Poll, Purpose::Data]);
    }
}
