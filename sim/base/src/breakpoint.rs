//! The instructions before which a debugger wants cores to pause.

use std::sync::Arc;

/// Names an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Breakpoint {
    /// The one at this address, whatever it is.
    At(u32),
    /// The one at this offset in these bytes of code, wherever they have been loaded at a multiple of 16 bytes.
    In(Arc<[u8]>, u32),
}

impl Breakpoint {
    /// Whether it names the instruction at `pc`, which lies in `memory`. That begins at the address `base`.
    pub fn is_at(&self, pc: u32, (base, memory): (u32, &[u8])) -> bool {
        match self {
            Self::At(address) => pc == *address,
            Self::In(code, offset) => {
                let start = (pc - base).checked_sub(*offset).filter(|start| start.is_multiple_of(16));
                start.and_then(|start| memory.get(start as usize..)).is_some_and(|bytes| bytes.starts_with(code))
            }
        }
    }
}
