//! Where a function takes a value, read from its instructions. To follow every register as the core runs would cost far
//! more. A fact holds for an instruction only if it holds on every path to it, so what is found is certain.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use ttsim_isa::rv32::{Format, Instruction, Op, SINK, decode};

const RA: u8 = 1;
const SP: u8 = 2;
const A0: u8 = 10;
const A7: u8 = 17;
/// The registers that pass arguments, and those that a call preserves.
const ARGUMENTS: u32 = 0xFF << A0;
const SAVED: u32 = 0x0FFC_0300;
/// A larger function is given up.
const MOST_INSTRUCTIONS: usize = 1 << 13;
/// Within so many instructions a function has saved its variable arguments, and a NoC command has been put together.
const NEAR_INSTRUCTIONS: u32 = 40;

/// What a value decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Use {
    Branch,
    Address,
    Command,
    /// It is passed to a function like `printf`, which reads it through a pointer.
    Format,
}

/// Where the value is, with a bit for each register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Holders {
    /// Those that depend on it.
    derived: u32,
    /// Those that have it unchanged.
    copies: u32,
    /// Those that nothing has read since they got it.
    unread: u32,
    /// The first words of the stack frame that depend on it.
    slots: u128,
}

impl Holders {
    pub(super) fn of(register: u8) -> Self {
        let bit = bit(register);
        Self { derived: bit, copies: bit, unread: bit, slots: 0 }
    }

    pub(super) fn is_empty(self) -> bool {
        self.derived == 0 && self.slots == 0
    }

    fn only(self, registers: u32, slots: u128) -> Self {
        let Self { derived, copies, unread, .. } = self;
        Self {
            derived: derived & registers,
            copies: copies & registers,
            unread: unread & registers,
            slots: self.slots & slots,
        }
    }

    /// What a function that is called starts with.
    pub(super) fn passed(self) -> Self {
        self.only(ARGUMENTS, 0)
    }

    /// What its caller goes on with.
    pub(super) fn returned(self) -> Self {
        self.only(bit(A0), 0)
    }

    /// Whether it has been put in place as an argument after the first.
    pub(super) fn is_later_argument(self) -> bool {
        self.unread & ARGUMENTS & !bit(A0) != 0
    }

    fn meet(self, other: Self) -> Self {
        let both = self.only(other.derived, other.slots);
        Self { copies: both.copies & other.copies, unread: both.unread & other.unread, ..both }
    }

    fn has(self, register: u8) -> bool {
        self.derived & bit(register) != 0
    }

    fn after(self, Instruction { op, rd, rs1, rs2, imm }: Instruction) -> Self {
        let slot = if rs1 == SP { 1_u128.unbounded_shl(imm / 4) } else { 0 };
        let (rd, is_derived) = match op.format() {
            Format::Jump | Format::Indirect if rd == RA => return self.only(SAVED, u128::MAX),
            Format::Store if op == Op::Sw && self.has(rs2) => {
                return Self { slots: self.slots | slot, unread: self.unread & !bit(rs2), ..self };
            }
            Format::Store => return Self { slots: self.slots & !slot, unread: self.unread & !bit(rs2), ..self },
            Format::Load => (rd, self.slots & slot != 0),
            Format::Register | Format::Unary | Format::Immediate | Format::Shift => {
                (rd, self.has(rs1) || self.has(rs2))
            }
            Format::Exact => (A0, false),
            // An instruction of F or V may write an integer register.
            Format::Word => ((imm >> 7) as u8 & 31, false),
            _ => (rd, false),
        };
        let is_copy = (op, imm) == (Op::Addi, 0) && self.copies & bit(rs1) != 0;
        let (rest, new) =
            (self.only(!bit(rd), if rd == SP { 0 } else { u128::MAX }), if is_derived { bit(rd) } else { 0 });
        Self {
            derived: rest.derived | new,
            copies: rest.copies | if is_copy { new } else { 0 },
            unread: rest.unread & !bit(rs1) & !bit(rs2) | new,
            ..rest
        }
    }
}

fn bit(register: u8) -> u32 {
    1_u32.unbounded_shl(register.into()) & !1
}

/// An instruction that the value can reach.
#[derive(Clone, Copy)]
pub(super) struct Node {
    instruction: Instruction,
    /// Before the instruction.
    pub(super) holders: Holders,
    /// A use that every path through here has, before or after, and its address.
    pub(super) certain_use: Option<(Use, u32)>,
}

impl Node {
    fn own_use(&self) -> Option<Use> {
        let Instruction { op, rs1, rs2, .. } = self.instruction;
        match op.format() {
            Format::Branch => (self.holders.has(rs1) || self.holders.has(rs2)).then_some(Use::Branch),
            Format::Load | Format::Store | Format::Atomic | Format::Indirect => {
                self.holders.has(rs1).then_some(Use::Address)
            }
            _ => None,
        }
    }

    fn successors(&self, pc: u32) -> [Option<u32>; 2] {
        let Instruction { op, rd, imm, .. } = self.instruction;
        let (next, target) = (Some(pc.wrapping_add(4)), Some(pc.wrapping_add(imm)));
        match (op, op.format()) {
            (Op::Illegal | Op::Ebreak | Op::Mret, _) => [None; 2],
            (_, Format::Branch) => [next, target],
            (Op::Jal, _) if rd == SINK => [target, None],
            (Op::Jalr, _) if rd == SINK => [None; 2],
            _ => [next, None],
        }
    }

    /// Whether it stores the value as it is.
    pub(super) fn stores_copy(&self) -> bool {
        self.instruction.op.format() == Format::Store && self.holders.copies & bit(self.instruction.rs2) != 0
    }

    /// Whether the value may leave the function's registers here.
    fn passes_on(&self) -> bool {
        let Instruction { op, rd, rs2, .. } = self.instruction;
        match op.format() {
            Format::Store => self.holders.has(rs2),
            Format::Jump | Format::Indirect => (op, rd) != (Op::Jal, SINK) && !self.holders.passed().is_empty(),
            _ => false,
        }
    }
}

/// The paths of one value through one function.
#[derive(Default)]
pub(super) struct Flow(HashMap<u32, Node>);

/// The instruction at `pc` in a memory that begins at some address.
pub(super) fn fetch((base, memory): (u32, &[u8]), pc: u32) -> Option<Instruction> {
    Some(decode(u32::from_le_bytes(*memory.get(pc.checked_sub(base)? as usize..)?.first_chunk()?)))
}

/// Whether the function at `entry` saves the registers of its arguments at the top of its frame, as one with variable
/// arguments does.
pub(super) fn is_variadic(code: (u32, &[u8]), entry: u32) -> bool {
    let mut prologue = (0..NEAR_INSTRUCTIONS).map_while(|nth| fetch(code, entry.wrapping_add(4 * nth)));
    let frame = prologue.find(|it| (it.op, it.rd) == (Op::Addi, SP)).map(|it| it.imm.wrapping_neg());
    prologue.any(|it| (it.op, it.rs1, it.rs2) == (Op::Sw, SP, A7) && Some(it.imm.wrapping_add(4)) == frame)
}

impl Flow {
    /// Follows `holders` from `start`, until a path comes round to the `load` that made the value.
    pub(super) fn new(code: (u32, &[u8]), start: u32, holders: Holders, load: u32) -> Self {
        let (mut nodes, mut work) = (HashMap::<u32, Node>::new(), vec![(start, holders, None)]);
        while let Some((pc, holders, earlier_use)) = work.pop() {
            let node = match (nodes.len() < MOST_INSTRUCTIONS, nodes.entry(pc), fetch(code, pc).filter(|_| pc != load))
            {
                (false, ..) => return Self::default(),
                (_, _, None) => continue,
                (_, Entry::Vacant(entry), Some(instruction)) => {
                    entry.insert(Node { instruction, holders, certain_use: earlier_use })
                }
                (_, Entry::Occupied(entry), _) => {
                    let node = entry.into_mut();
                    let met = (node.holders.meet(holders), earlier_use.and(node.certain_use));
                    if met == (node.holders, node.certain_use) {
                        continue;
                    }
                    (node.holders, node.certain_use) = met;
                    node
                }
            };
            let used = node.certain_use.or(node.own_use().map(|what| (what, pc)));
            work.extend(
                node.successors(pc).into_iter().flatten().map(|pc| (pc, node.holders.after(node.instruction), used)),
            );
        }
        let mut flow = Self(nodes);
        flow.add_later_uses();
        if flow.0.values().any(|node| node.certain_use.is_some() || node.passes_on()) { flow } else { Self::default() }
    }

    /// Gives a use to each instruction from which no path gets out of the function without one.
    fn add_later_uses(&mut self) {
        let mut pcs = Vec::from_iter(self.0.keys().copied());
        pcs.sort_unstable();
        let (mut predecessors, mut escapes, mut uses) = (HashMap::<u32, Vec<u32>>::new(), Vec::new(), Vec::new());
        for pc in pcs {
            let (node, successors) = (&self.0[&pc], self.0[&pc].successors(pc));
            if let Some(what) = node.own_use() {
                uses.push((pc, (what, pc)));
                continue;
            }
            // A failed assertion is no way out.
            let ends = successors == [None; 2] && node.instruction.op != Op::Ebreak;
            escapes.extend((ends || successors.iter().flatten().any(|next| !self.0.contains_key(next))).then_some(pc));
            successors.into_iter().flatten().for_each(|next| predecessors.entry(next).or_default().push(pc));
        }
        let mut is_settled = std::collections::HashSet::new();
        while let Some(pc) = escapes.pop() {
            escapes.extend(predecessors.get(&pc).filter(|_| is_settled.insert(pc)).into_iter().flatten());
            is_settled.insert(pc);
        }
        uses.reverse();
        while let Some((pc, found)) = uses.pop() {
            if is_settled.insert(pc) {
                self.0.entry(pc).and_modify(|node| node.certain_use = node.certain_use.or(Some(found)));
                uses.extend(predecessors.get(&pc).into_iter().flatten().map(|&earlier| (earlier, found)));
            }
        }
    }

    pub(super) fn at(&self, pc: u32) -> Option<&Node> {
        self.0.get(&pc)
    }

    /// The store that has put the value into the registers of the NoC command that the store at `pc` issues.
    pub(super) fn store_to_command(&self, pc: u32) -> Option<u32> {
        let registers = self.at(pc)?.instruction.rs1;
        let before = (1..=NEAR_INSTRUCTIONS).map_while(|nth| pc.checked_sub(4 * nth));
        before.map_while(|pc| Some((pc, self.at(pc)?))).find_map(|(pc, Node { instruction, holders, .. })| {
            ((instruction.op, instruction.rs1) == (Op::Sw, registers) && holders.has(instruction.rs2)).then_some(pc)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RET: u32 = 0x0000_8067;
    const NOP: u32 = 0x0000_0013;
    /// `beqz a0, +8` and `beqz a1, +12`.
    const TEST_A0: u32 = 0x0005_0463;
    const SKIP_BY_A1: u32 = 0x0005_8663;
    /// `li a0, 0`, `sw a0, 8(sp)`, `lw a2, 8(sp)` and `lw a2, 0(a2)`.
    const CLEAR_A0: u32 = 0x0000_0513;
    const SPILL: u32 = 0x00A1_2423;
    const RELOAD: u32 = 0x0081_2603;
    const DEREFERENCE: u32 = 0x0006_2603;

    /// The certain use of `a0` at each instruction.
    fn uses(words: &[u32]) -> Vec<Option<(Use, u32)>> {
        let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        let flow = Flow::new((0, &bytes), 0, Holders::of(A0), u32::MAX);
        (0..words.len() as u32).map(|nth| flow.at(4 * nth)?.certain_use).collect()
    }

    #[test]
    fn a_use_is_certain_only_where_every_path_has_it() {
        let branch = Some((Use::Branch, 8));
        assert_eq!(uses(&[NOP, NOP, TEST_A0, NOP, RET]), [branch; 5]);
        assert_eq!(uses(&[SKIP_BY_A1, NOP, TEST_A0, RET, RET]), [None, branch, branch, None, branch]);
    }

    #[test]
    fn a_value_ends_where_it_is_overwritten_and_lives_on_in_the_frame() {
        assert_eq!(uses(&[CLEAR_A0, TEST_A0, RET, RET]), [None; 4]);
        assert_eq!(uses(&[SPILL, CLEAR_A0, RELOAD, DEREFERENCE, RET])[0], Some((Use::Address, 12)));
    }
}
