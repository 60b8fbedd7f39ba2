//! Vector loads and stores, as lists of accesses for a core to make.

use super::state::{Footprint, Group, Illegal, REGISTER_BITS, State};
use super::word::Word;
use crate::rv32::registers::register_name;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Addressing {
    Unit,
    /// The cores take no traps, so this never shortens `vl`.
    FaultOnlyFirst,
    WholeRegisters,
    Mask,
    Strided,
    Indexed {
        ordered: bool,
    },
}

/// A vector load or store.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub(super) word: Word,
    addressing: Addressing,
    /// The width of the data or, where there are indices, of those.
    width: u32,
    /// The fields of a segment, or the number of whole registers.
    fields: u32,
}

/// The accesses of a load or store, field by field within each element.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    word: Word,
    data: Group,
    indices: Option<Group>,
    base: u32,
    stride: u32,
    fields: u32,
    /// How many there are, masked ones included.
    pub accesses: u32,
    /// Whether neighbours within 16 bytes go together.
    pub is_contiguous: bool,
    /// What the instruction occupies.
    pub footprint: Footprint,
}

impl Memory {
    pub(super) fn decode(word: Word) -> Option<Self> {
        let width = match word.funct3() {
            0 => 8,
            5 => 16,
            6 => 32,
            _ => return None,
        };
        let (fields, loads, plain) = ((word.0 >> 29) + 1, word.0 & 0x20 == 0, !word.is_masked());
        let addressing = match (word.0 >> 26 & 7, word.vs2()) {
            (0, 0) => Addressing::Unit,
            (0, 8) if plain && fields.is_power_of_two() && (loads || width == 8) => Addressing::WholeRegisters,
            (0, 11) if plain && fields == 1 && width == 8 => Addressing::Mask,
            (0, 16) if loads => Addressing::FaultOnlyFirst,
            (2, _) => Addressing::Strided,
            (mode @ (1 | 3), _) => Addressing::Indexed { ordered: mode == 3 },
            _ => return None,
        };
        Some(Self { word, addressing, width, fields })
    }

    /// Whether it is a store.
    pub fn stores(self) -> bool {
        self.word.0 & 0x20 != 0
    }

    pub(super) fn is_strided(self) -> bool {
        self.addressing == Addressing::Strided
    }

    /// Its accesses, given the values of its scalar sources.
    pub fn transfer(self, state: &State, [base, stride]: [u32; 2]) -> Result<Transfer, Illegal> {
        let Self { word, addressing, width, fields } = self;
        let (data, indices, elements, fields) = match addressing {
            Addressing::WholeRegisters => {
                (Group::whole(word.vd(), fields, width)?, None, fields * REGISTER_BITS / width, 1)
            }
            Addressing::Mask => (Group::single(word.vd(), width), None, state.elements()?.div_ceil(8), 1),
            Addressing::Indexed { .. } => (
                state.group(word.vd(), state.width())?,
                Some(state.group(word.vs2(), width)?),
                state.elements()?,
                fields,
            ),
            _ => (state.group(word.vd(), width)?, None, state.elements()?, fields),
        };
        let all = Group { count: data.count * fields, ..data };
        if all.count > 8 || all.first + all.count > 32 {
            return Err("the segments need more than 8 registers, or registers past v31");
        }
        let uses = all.bits() | indices.map_or(0, Group::bits) | u32::from(word.is_masked());
        Ok(Transfer {
            word,
            data,
            indices,
            base,
            stride: if self.is_strided() { stride } else { fields * data.width / 8 },
            fields,
            accesses: elements * fields,
            is_contiguous: fields == 1 && indices.is_none() && !self.is_strided(),
            footprint: Footprint { uses, writes: if self.stores() { 0 } else { all.bits() }, steps: 1 },
        })
    }
}

impl Transfer {
    /// The size of each access.
    pub fn bytes(&self) -> u32 {
        self.data.width / 8
    }

    /// The address of an access, unless it is masked.
    pub fn address(&self, state: &State, access: u32) -> Option<u32> {
        let (element, field) = (access / self.fields, access % self.fields);
        let offset =
            self.indices.map_or(element.wrapping_mul(self.stride), |group| state.registers.get(group, element));
        state.is_active(self.word, element).then(|| self.base.wrapping_add(offset).wrapping_add(field * self.bytes()))
    }

    fn place(&self, access: u32) -> (Group, u32) {
        (Group { first: self.data.first + access % self.fields * self.data.count, ..self.data }, access / self.fields)
    }

    /// The value that an access stores.
    pub fn get(&self, state: &State, access: u32) -> u32 {
        let (group, element) = self.place(access);
        state.registers.get(group, element)
    }

    /// Takes the value that an access loaded.
    pub fn set(&self, state: &mut State, access: u32, value: u32) {
        let (group, element) = self.place(access);
        state.registers.set(group, element, value);
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { word, addressing, width, fields } = *self;
        let segments = if fields == 1 { String::new() } else { format!("seg{fields}") };
        let (name, last) = match addressing {
            Addressing::Unit => (format!("{segments}e{width}"), None),
            Addressing::FaultOnlyFirst => (format!("{segments}e{width}ff"), None),
            Addressing::WholeRegisters if self.stores() => (format!("{fields}r"), None),
            Addressing::WholeRegisters => (format!("{fields}re{width}"), None),
            Addressing::Mask => ("m".into(), None),
            Addressing::Strided => (format!("s{segments}e{width}"), Some(register_name(word.vs2() as u8).into())),
            Addressing::Indexed { ordered } => {
                (format!("{}x{segments}ei{width}", if ordered { 'o' } else { 'u' }), Some(format!("v{}", word.vs2())))
            }
        };
        let (direction, base) = (if self.stores() { 's' } else { 'l' }, register_name(word.vs1() as u8));
        let last = last.map_or_else(String::new, |last: String| format!(", {last}"));
        write!(f, "v{direction}{name}.v v{}, ({base}){last}{}", word.vd(), word.mask_text())
    }
}
