//! What the debuggers are asked to do.

use std::ops::Range;
use std::path::{Path, PathBuf};
use ttsim_base::{ChipId, CoreId, CoreKind, TileId};
use ttsim_job::Error;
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
    /// The file for [`Notice`]s, if a command has started both the run and GDB. Quitting GDB then kills the run.
    pub notices: Option<PathBuf>,
}

/// What the server tells such a command. The file has the latest one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notice {
    /// It has begun to listen on this port.
    Listening(u16),
    /// GDB has seen the device close, or has detached, so the run needs it no more.
    Done,
}

impl Notice {
    pub(crate) fn write(self, path: &Path) -> Result<(), Error> {
        ttsim_job::write_atomically(path, |file| match self {
            Self::Listening(port) => write!(file, "{port}"),
            Self::Done => write!(file, "done"),
        })
    }

    /// The one in a file, if there is any yet.
    pub fn read(path: &Path) -> Option<Self> {
        let text = std::fs::read_to_string(path).ok()?;
        if text == "done" { Some(Self::Done) } else { text.parse().ok().map(Self::Listening) }
    }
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
