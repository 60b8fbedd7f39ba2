//! Vector instructions that work on registers.

use super::element::{Element, Value};
use super::state::{Footprint, Group, Illegal, REGISTER_BITS, State, WIDEST};
use super::table::{Iteration, Masking, Operand, ROWS, Row, UNSIGNED_IMMEDIATE};
use super::word::Word;
use crate::rv32::float::Exceptions;
use crate::rv32::registers::{File, register_name};
use std::fmt;

/// A vector instruction that works on registers.
#[derive(Clone, Copy)]
pub struct Compute {
    row: &'static Row,
    pub(super) word: Word,
}

impl Compute {
    pub(super) fn decode(word: Word) -> Option<Self> {
        let funct6 = word.0 >> 26;
        let rows = ROWS[ROWS.partition_point(|row| row.funct6 < funct6)..].iter();
        let row = rows.take_while(|row| row.funct6 == funct6).find(|Row { forms, shape, selector, .. }| {
            forms >> word.funct3() & 1 != 0
                && (shape.masking == Masking::Optional || word.is_masked() == (shape.masking == Masking::Operand))
                && (shape.vs1 != Operand::Absent || word.vs1() == *selector)
                && (shape.vs2 != Operand::Absent || word.vs2() == 0)
        })?;
        Some(Self { row, word })
    }

    /// What the `vs1` field names: `v`, `x`, `f`, or `i` for an immediate.
    fn form(self) -> &'static str {
        ["v", "v", "v", "i", "x", "f", "x", ""][self.word.funct3() as usize]
    }

    fn is_float(self) -> bool {
        matches!(self.word.funct3(), 1 | 5)
    }

    fn immediate(self) -> Option<u32> {
        let (field, unsigned) = (self.word.vs1(), self.row.forms & UNSIGNED_IMMEDIATE != 0);
        (self.word.funct3() == 3).then_some(if unsigned { field } else { ((field << 27) as i32 >> 27) as u32 })
    }

    pub(super) fn scalar_files(self) -> [File; 3] {
        let file = if self.is_float() { File::F } else { File::X };
        [self.row.shape.vd == Operand::Scalar, self.word.funct3() > 3, false]
            .map(|used| if used { file } else { File::None })
    }

    /// The vector registers of `vd`, `vs2` and `vs1`, and how many elements there are to visit.
    fn operands(self, state: &State) -> Result<([Option<Group>; 3], u32), Illegal> {
        let (shape, word) = (self.row.shape, self.word);
        if self.row.iteration == Iteration::Whole {
            let count = self.row.selector + 1;
            let [vd, vs2] = [word.vd(), word.vs2()].map(|first| Group::whole(first, count, WIDEST));
            return Ok(([Some(vd?), Some(vs2?), None], count * REGISTER_BITS / WIDEST));
        }
        let elements = state.elements()?;
        let group = |operand, first| match operand {
            Operand::Absent | Operand::Scalar => Ok(None),
            Operand::Vector(quarters) => state.group(first, state.width() * quarters / 4).map(Some),
            Operand::Single(quarters) => Group::whole(first, 1, state.width() * quarters / 4).map(Some),
            Operand::Index16 => state.group(first, 16).map(Some),
            Operand::Mask => Ok(Some(Group::single(first, 1))),
        };
        let vs1 = if word.funct3() < 3 { shape.vs1 } else { Operand::Absent };
        let groups = [group(shape.vd, word.vd())?, group(shape.vs2, word.vs2())?, group(vs1, word.vs1())?];
        if self.is_float() && groups.iter().flatten().all(|group| group.width != WIDEST) {
            return Err("floating-point vector elements must be 32 bits wide");
        }
        let visited = match (self.row.iteration, shape.vd) {
            (Iteration::First, _) => 1,
            (Iteration::Map, Operand::Single(_)) => elements.min(1),
            _ => elements,
        };
        Ok((groups, visited))
    }

    /// What it occupies.
    pub fn footprint(self, state: &State) -> Result<Footprint, Illegal> {
        let (groups, elements) = self.operands(state)?;
        let steps = match self.row.iteration {
            Iteration::Serial | Iteration::Fold | Iteration::Pack if self.row.shape.vd != Operand::Scalar => elements,
            _ => groups.iter().flatten().map(|group| group.count).max().unwrap_or(1),
        };
        let uses = groups.iter().flatten().fold(self.word.is_masked().into(), |all: u32, group| all | group.bits());
        Ok(Footprint { uses, writes: groups[0].map_or(0, Group::bits), steps: steps.max(1) })
    }

    /// Executes it on the value of its scalar source, and returns its scalar result if it has one.
    pub fn execute(self, state: &mut State, scalar: u32, raised: &mut Exceptions) -> Result<u32, Illegal> {
        let (Row { shape, iteration, operation, .. }, ([vd, vs2, vs1], elements)) = (self.row, self.operands(state)?);
        // Sources may overlap the destination.
        let before = state.registers;
        let read = |group: Group, index| Value { bits: before.get(group, index), width: group.width };
        let scalar = Value { bits: self.immediate().unwrap_or(scalar), width: state.width().min(WIDEST) };
        // A count of mask bits starts at zero, and a search for the first at -1.
        let none_found = Value { bits: 0_u32.wrapping_sub(self.row.selector & 1), width: WIDEST };
        let mut element = Element {
            a: scalar,
            b: if *iteration == Iteration::Fold { vs1.map_or(none_found, |group| read(group, 0)) } else { scalar },
            d: scalar,
            carry: 0,
            index: 0,
            seen: 0,
            length: elements.into(),
            most: state.vlmax().into(),
            source: (&before, vs2.unwrap_or(Group::MASK)),
            rounding: state.rounding,
            saturated: false,
            raised,
        };
        let mut packed = 0;
        for index in 0..elements {
            let mask_bit = before.get(Group::MASK, index);
            if shape.masking == Masking::Optional && self.word.is_masked() && mask_bit == 0 {
                continue;
            }
            (element.index, element.carry) = (index.into(), mask_bit.into());
            element.a = vs2.map_or(scalar, |group| read(group, index));
            if *iteration != Iteration::Fold {
                element.b = vs1.map_or(scalar, |group| read(group, index));
                element.d = vd.map_or(scalar, |group| read(group, index));
            }
            let result = operation(&mut element) as u32;
            element.seen += i128::from(element.a.bits != 0);
            match (iteration, vd) {
                (Iteration::Fold, _) | (_, None) => element.b.bits = result,
                (Iteration::Pack, _) if element.b.bits == 0 => {}
                (Iteration::Pack, Some(group)) => {
                    state.registers.set(group, packed, result);
                    packed += 1;
                }
                (_, Some(group)) => state.registers.set(group, index, result),
            }
        }
        if let (Iteration::Fold, Some(group), 1..) = (iteration, vd, elements) {
            state.registers.set(group, 0, element.b.bits);
        }
        state.saturated |= u32::from(element.saturated);
        Ok(element.b.bits)
    }
}

impl fmt::Display for Compute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shape, word, [rd, rs1, _]) = (self.row.shape, self.word, self.scalar_files());
        let name = |file: File, number| match file {
            File::None => format!("v{number}"),
            _ => register_name(file.source(number)).into(),
        };
        let vs1 = self.immediate().map_or_else(|| name(rs1, word.vs1()), |value| (value as i32).to_string());
        let mut operands =
            [(shape.vd, name(rd, word.vd())), (shape.vs2, name(File::None, word.vs2())), (shape.vs1, vs1)];
        if shape.swapped {
            operands.swap(1, 2);
        }
        let present: Vec<_> =
            operands.into_iter().filter(|operand| operand.0 != Operand::Absent).map(|it| it.1).collect();
        let mask = match shape.masking {
            Masking::Operand => ", v0",
            _ => word.mask_text(),
        };
        write!(f, "{} {}{mask}", self.row.mnemonic.replace('_', self.form()), present.join(", "))
    }
}
