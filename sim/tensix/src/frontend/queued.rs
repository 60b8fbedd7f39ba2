//! What the frontend's FIFOs hold.

use super::auto_sync::Uses;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::Site;
use ttsim_traces::Cycle;

/// An instruction on its way to the gate.
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub(crate) struct Queued {
    pub(crate) word: u32,
    pub(crate) site: Site,
    /// The number of the TRISC's push that it came from, or for BRISC's, of the next one.
    pub(super) push: u8,
    /// What Auto TTSync takes it to use.
    pub(super) uses: Uses,
    /// The first cycle in which it can be at the gate.
    pub(crate) ready: Cycle,
}
