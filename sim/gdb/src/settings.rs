//! What the debuggers are asked to do.

use std::ops::Range;
use ttsim_base::{ChipId, CoreId, CoreKind, TileId};
use ttsim_traces::Cycle;

/// Which tools to use, and on what.
pub struct Settings {
    /// The GDB server.
    pub gdb: Option<GdbSettings>,
    /// The instruction trace.
    pub trace: Option<TraceSettings>,
}

/// The settings of the GDB server.
pub struct GdbSettings {
    /// The port of 127.0.0.1; 0 for any.
    pub port: u16,
    /// The cores that GDB sees.
    pub cores: CoreFilter,
}

/// The settings of the instruction trace.
pub struct TraceSettings {
    /// The cores to trace.
    pub cores: CoreFilter,
    /// The cycles to trace.
    pub cycles: Range<Cycle>,
}

/// A set of cores. Where a part is `None`, any will do.
pub struct CoreFilter {
    /// Their chips.
    pub chips: Option<Vec<ChipId>>,
    /// Their tiles.
    pub tiles: Option<Vec<TileId>>,
    /// Their kinds.
    pub kinds: Option<Vec<CoreKind>>,
}

impl CoreFilter {
    pub(crate) fn has(&self, core: CoreId) -> bool {
        self.chips.as_ref().is_none_or(|chips| chips.contains(&core.tile.chip))
            && self.tiles.as_ref().is_none_or(|tiles| tiles.contains(&core.tile))
            && self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&core.kind))
    }
}
