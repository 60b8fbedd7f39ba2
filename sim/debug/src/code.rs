//! A program at its address in a core's memory.

use crate::image::{Frame, Image};
use std::ops::Range;
use std::sync::Arc;

/// A program where it has been loaded.
#[derive(Clone)]
pub struct Code {
    /// Its ELF.
    pub image: Arc<Image>,
    /// What has been added to the link addresses of its instructions, modulo 2^32.
    pub offset: u32,
    /// Whether it is a runtime's own, and no user's kernel: firmware, or a kernel that runs from the opening of the
    /// device to its closing.
    pub is_system: bool,
    /// Whether it only passes on other kernels' packets for other chips.
    pub is_router: bool,
}

impl Code {
    /// The addresses of its instructions.
    pub fn text(&self) -> impl Iterator<Item = Range<u32>> {
        self.image.text().iter().map(|text| text.start.wrapping_add(self.offset)..text.end.wrapping_add(self.offset))
    }

    /// Whether `pc` is one of them.
    pub fn contains(&self, pc: u32) -> bool {
        self.text().any(|text| text.contains(&pc))
    }

    /// The instruction at `pc`, as it was linked.
    pub(crate) fn word(&self, pc: u32) -> Option<u32> {
        self.image.word(pc.wrapping_sub(self.offset))
    }

    /// The function at `pc`, then each one that it is inlined into.
    pub fn frames(&self, pc: u32) -> Vec<Frame> {
        if self.contains(pc) { self.image.frames(pc.wrapping_sub(self.offset)) } else { Vec::new() }
    }
}
