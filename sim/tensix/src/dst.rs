//! The Dst register file. `Dst.md`

use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Dst {}
