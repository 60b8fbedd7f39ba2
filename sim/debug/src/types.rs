//! The layouts of structures and the values of constants, from DWARF.

use crate::image::{Image, Reader};
use gimli::{DebuggingInformationEntry, Dwarf, Reader as _, Unit, constants};
use std::collections::HashMap;
use std::ops::Range;

struct Structure {
    bytes: u32,
    /// Names and offsets, in order.
    members: Vec<(String, u32)>,
}

/// What a program declares at file scope.
#[derive(Default)]
pub(crate) struct Types {
    structures: HashMap<String, Structure>,
    constants: HashMap<String, u32>,
}

type Entry<'a> = DebuggingInformationEntry<'a, 'a, Reader>;

fn number(entry: &Entry, attribute: constants::DwAt) -> Option<u32> {
    entry.attr_value(attribute).ok()??.udata_value()?.try_into().ok()
}

fn name(dwarf: &Dwarf<Reader>, unit: &Unit<Reader>, entry: &Entry) -> Option<String> {
    let name = dwarf.attr_string(unit, entry.attr_value(constants::DW_AT_name).ok()??).ok()?;
    Some(name.to_string().ok()?.into_owned())
}

impl Types {
    pub(crate) fn of(image: &Image) -> Option<Self> {
        let (dwarf, mut types) = (image.dwarf()?, Self::default());
        let mut units = dwarf.units();
        while let Some(header) = units.next().ok()? {
            types.add_unit(&dwarf, &dwarf.unit(header).ok()?)?;
        }
        Some(types)
    }

    fn add_unit(&mut self, dwarf: &Dwarf<Reader>, unit: &Unit<Reader>) -> Option<()> {
        let mut tree = unit.entries_tree(None).ok()?;
        let mut children = tree.root().ok()?.children();
        while let Some(child) = children.next().ok()? {
            let entry = child.entry();
            let Some(own_name) = name(dwarf, unit, entry) else { continue };
            if let Some(value) = number(entry, constants::DW_AT_const_value) {
                self.constants.insert(own_name, value);
            } else if entry.tag() == constants::DW_TAG_structure_type
                && let Some(bytes) = number(entry, constants::DW_AT_byte_size)
            {
                let (mut members, mut inner) = (Vec::new(), child.children());
                while let Some(member) = inner.next().ok()? {
                    let offset = number(member.entry(), constants::DW_AT_data_member_location);
                    members.extend(name(dwarf, unit, member.entry()).zip(offset));
                }
                self.structures.insert(own_name, Structure { bytes, members });
            }
        }
        Some(())
    }

    pub(crate) fn constant(&self, name: &str) -> Option<u32> {
        self.constants.get(name).copied()
    }

    pub(crate) fn size(&self, structure: &str) -> Option<u32> {
        self.structures.get(structure).map(|structure| structure.bytes)
    }

    /// The offsets from a member to the next one.
    pub(crate) fn member(&self, structure: &str, member: &str) -> Option<Range<u32>> {
        let Structure { bytes, members } = self.structures.get(structure)?;
        let index = members.iter().position(|(name, _)| name == member)?;
        Some(members[index].1..members.get(index + 1).map_or(*bytes, |next| next.1))
    }
}
