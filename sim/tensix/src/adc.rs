//! The address counters of the unpackers and packers. `ADCs.md`

use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Adcs {}
