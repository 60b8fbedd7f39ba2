//! The SrcA and SrcB register files. `SrcASrcB.md`

use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Src {}
