//! The register word counters and their address modifiers. `RWCs.md`

use borsh::{BorshDeserialize, BorshSerialize};

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Rwcs {}
