//! What never changes during a run.

use crate::guest_files::GuestFiles;
use crate::spec::ChipSpec;
use borsh::{BorshDeserialize, BorshSerialize};
use std::sync::Arc;

/// The two speeds at which a chip can be simulated. A correct program gives the same bits at both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Speed {
    /// Each effect lands in the cycle in which the hardware would finish it.
    Timed,
    /// There are no banks, routers or caches, and the clock is nominal: it counts about one cycle for each instruction.
    Instant,
}

/// How chips are simulated. None of these changes a result, except `instant`, `jitter`, `poison` and `files`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Reference mode: step every cycle, park no core, and use scalar arithmetic.
    pub plain: bool,
    /// The run starts at [`Speed::Instant`].
    pub instant: bool,
    /// Host threads to use; 0 for as many as there are cores.
    pub threads: usize,
    /// The seed of random delays in the NoC and DRAM.
    pub jitter: Option<u64>,
    /// The seed of the noise that DRAM and the Tensix tiles' memories hold, in place of zeros, until they are written.
    pub poison: Option<u64>,
    /// The files that a guest may use. The run then keeps to one thread, so that the calls come in a fixed order.
    pub files: Option<Arc<dyn GuestFiles>>,
}

/// A chip's description, and how it is simulated.
pub struct Setup {
    /// The description.
    pub spec: ChipSpec,
    /// The options.
    pub options: Options,
}
