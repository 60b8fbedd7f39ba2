//! Accesses between the coprocessor and the rest of its tile.

use ttsim_base::{Breach, EventLog, L1, Site};

/// The rest of the tile, as the coprocessor sees it.
pub trait TileBus {
    /// L1, and the tile's log of events.
    fn memory(&mut self) -> (&mut L1, &mut EventLog);
    /// Reads a register of the tile, other than TDMA-RISC's.
    fn load_register(&mut self, site: Site, address: u32) -> Result<u32, Breach>;
    /// Writes one. The coprocessor needs no [`crate::Coprocessor::streams_changed`] for its own stores.
    fn store_register(&mut self, site: Site, address: u32, value: u32) -> Result<(), Breach>;
    /// Takes the Mover's write to NCRISC's instruction RAM, on a chip that has one. `offset` is below 64 KiB.
    fn write_ncrisc_iram(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Breach>;
}

/// Why a core's access did not happen. It has changed nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocked {
    /// The core stalls. The access can first succeed just after a later [`crate::Coprocessor::step`].
    Retry,
    /// The run stops.
    Breach(Breach),
}

impl From<Breach> for Blocked {
    fn from(breach: Breach) -> Self {
        Self::Breach(breach)
    }
}
