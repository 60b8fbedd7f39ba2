//! The NoC overlay's streams as counters of credits, which are added to in one register and read in another.

use ttsim_chip::{Register, TileView};

const STREAM_BYTES: u32 = 0x1000;

/// The first address of the stream that a register belongs to, unless that register counts a circular buffer's pages.
pub(crate) fn of_register(tile: TileView, address: u32) -> Option<u32> {
    (tile.register(address) == Register::Stream).then_some(address - address % STREAM_BYTES)
}

/// The addresses of a stream's registers.
pub(crate) fn registers(stream: u32) -> impl Iterator<Item = u32> {
    (stream..stream + STREAM_BYTES).step_by(4)
}
