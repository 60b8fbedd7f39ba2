//! An access of the Scalar Unit that is on its way.

use crate::unit::Issued;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_traces::Cycle;

/// What a request does when it lands.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) enum Action {
    Load {
        bytes: u32,
        gpr: usize,
    },
    /// Writes the bytes of a row that the mask selects.
    Store {
        row: [u8; 16],
        byte_mask: u16,
    },
    Increment {
        amount: u32,
        mask: u32,
        gpr: usize,
    },
    LoadRegister {
        gpr: usize,
    },
    StoreRegister {
        value: u32,
    },
}

#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub(crate) struct Request {
    pub(super) at: Cycle,
    pub(crate) instruction: Issued,
    pub(crate) address: u32,
    pub(crate) action: Action,
}
