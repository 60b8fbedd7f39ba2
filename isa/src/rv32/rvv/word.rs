//! The encoding of vector instructions.

/// The fields that vector instructions share.
#[derive(Clone, Copy, Debug)]
pub(super) struct Word(pub(super) u32);

impl Word {
    pub(super) fn vd(self) -> u32 {
        self.0 >> 7 & 31
    }

    pub(super) fn funct3(self) -> u32 {
        self.0 >> 12 & 7
    }

    pub(super) fn vs1(self) -> u32 {
        self.0 >> 15 & 31
    }

    pub(super) fn vs2(self) -> u32 {
        self.0 >> 20 & 31
    }

    pub(super) fn is_masked(self) -> bool {
        self.0 >> 25 & 1 == 0
    }

    pub(super) fn mask_text(self) -> &'static str {
        if self.is_masked() { ", v0.t" } else { "" }
    }
}
