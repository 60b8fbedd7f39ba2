//! Gives TT-Metalium's print server the time to print what kernels have given to `DPRINT`.
//!
//! The server is a thread of the host. It polls a buffer in each tile's L1, or under fast dispatch a ring in DRAM to
//! which the dispatcher moves those buffers (`impl/debug/dprint_server.cpp`). Nothing waits for it, neither the end of
//! a launch nor `close_device`. It cannot run during a call of the library either, since tt-umd holds a lock. So the
//! only way to wait for it is to return to the host, and to shape what the host reads.

use crate::metalium::Firmware;
use crate::sources::Sources;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};
use ttsim_base::{CoreKind, TileId};
use ttsim_chip::{Activity, TileView};
use ttsim_machine::{HostPoll, Machine};

/// The server runs only if a variable with this prefix is set.
const VARIABLES: &str = "TT_METAL_DPRINT_";
/// A buffer starts with its write position and its read position.
const POSITIONS_BYTES: usize = 8;
/// Write positions that say that a buffer is not in use.
const UNUSED: [u32; 2] = [0x9898_9898, 0xF8F8_F8F8];
/// The bit of the write position with which a kernel waits for room, and the read position that answers it.
const STALLED: u32 = 1 << 31;
const RESET: u32 = 0xF0E1_D2C3;
/// The server reads the ring's five control words at once. The last says that the dispatcher has finished.
const RING_CONTROL_BYTES: usize = 20;
const RING_FINISHED: usize = 16;
/// The last byte of a go message, while a launch runs and after it.
const GO: u8 = 0x80;
const DONE: u8 = 0;
/// A server that has not caught up after this long is taken to be dead.
const MAX_WAIT: Duration = Duration::from_secs(10);

/// What is known of the host's print server.
#[derive(Default)]
pub struct PrintServer {
    /// The address of the buffer in each tile that has TT-Metalium's firmware.
    buffers: HashMap<TileId, u32>,
    /// The position at which the server last found a tile's buffer empty. It flushes its output between two rounds
    /// of polls, so all before that position has been printed.
    printed: HashMap<TileId, u32>,
    waiting_since: Option<Instant>,
    is_stopped: bool,
    /// The physical addresses of the host's latest reads of DRAM, as far as they were adjacent.
    dram_read: Range<u64>,
}

/// The write position and the read position.
fn positions(bytes: &[u8]) -> Option<[u32; 2]> {
    let ([write, read], _) = bytes.get(..POSITIONS_BYTES)?.as_chunks() else { return None };
    Some([write, read].map(|word| u32::from_le_bytes(*word)))
}

/// The server polls while the host is still loading the firmware, and [`Sources`] would remember the half that it saw.
fn running_firmware(sources: &Sources, tile: TileView) -> Option<Arc<Firmware>> {
    tile.logical().filter(|_| tile.activity(CoreKind::Brisc) != Activity::Stopped).and_then(|_| sources.firmware(tile))
}

impl PrintServer {
    /// `None` unless this process has turned `DPRINT` on.
    pub fn of_this_process() -> Option<Self> {
        let is_on = std::env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(VARIABLES.as_bytes()));
        is_on.then(Self::default)
    }

    /// Says that the chip will not run again. The dispatcher will then move no more prints, and no kernel will
    /// answer the server.
    pub fn stop(&mut self, sources: &Sources, machine: &Machine) {
        (self.is_stopped, self.waiting_since) = (true, None);
        machine.tiles().for_each(|tile| _ = self.buffer(sources, tile));
    }

    /// Whether a kernel has printed something that the server has yet to pass on, and that is worth waiting for.
    pub fn is_behind(&mut self, machine: &Machine) -> bool {
        let is_unprinted = |(&place, &address): (&TileId, &u32)| {
            let [write, _] = positions(machine.tile(place)?.l1().get(address as usize..)?)?;
            let printed = self.printed.get(&place).copied().unwrap_or(0);
            Some(!UNUSED.contains(&write) && write & !STALLED != printed)
        };
        if !self.buffers.iter().any(|buffer| is_unprinted(buffer) == Some(true)) {
            self.waiting_since = None;
            return false;
        }
        self.waiting_since.get_or_insert_with(Instant::now).elapsed() < MAX_WAIT
    }

    /// To be called with what the host is about to receive from a read at a physical address, which this may change.
    /// Under `--driver`, one read of the server's comes in several parts.
    pub fn filter_read(
        &mut self,
        sources: &Sources,
        machine: &Machine,
        (poll, physical): (HostPoll, u64),
        data: &mut [u8],
    ) {
        if poll == HostPoll::Nothing {
            return self.filter_dram_read(physical, data);
        }
        let HostPoll::Tile(place, address) = poll else { return };
        let Some(tile) = machine.tile(place).filter(|_| data.len() <= POSITIONS_BYTES) else { return };
        let buffer = self.buffer(sources, tile);
        let offset = buffer.and_then(|buffer| address.checked_sub(buffer)).map(|offset| offset as usize);
        if let Some((buffer, offset)) = buffer.zip(offset.filter(|offset| offset + data.len() <= POSITIONS_BYTES)) {
            return self.filter_poll(place, tile.l1().get(buffer as usize..).unwrap_or_default(), offset, data);
        }
        if let [_, _, _, signal @ DONE] = data {
            // With no kernel, the host waits for the firmware to start, and would not accept the value of a launch.
            let ends_launch = |it: Arc<Firmware>| it.go_messages.contains(&address) && it.has_kernels(tile.l1());
            // To the host, a launch lasts until its lines have been printed.
            if running_firmware(sources, tile).is_some_and(ends_launch) && self.is_behind(machine) {
                *signal = GO;
            }
        }
    }

    fn filter_dram_read(&mut self, physical: u64, data: &mut [u8]) {
        let start = if physical == self.dram_read.end { self.dram_read.start } else { physical };
        self.dram_read = start..physical.saturating_add(data.len() as u64);
        if self.is_stopped
            && self.dram_read.end - start == RING_CONTROL_BYTES as u64
            && let Some(index) = RING_FINISHED.checked_sub((physical - start) as usize)
        {
            // The server then empties the ring, and goes back to polling the tiles.
            data[index] = 1;
        }
    }

    fn buffer(&mut self, sources: &Sources, tile: TileView) -> Option<u32> {
        let known = self.buffers.get(&tile.id()).copied();
        let address = known.or_else(|| running_firmware(sources, tile)?.mailbox("dprint_buf"))?;
        self.buffers.insert(tile.id(), address);
        Some(address)
    }

    /// `data` is from this `offset` in the tile's `buffer`.
    fn filter_poll(&mut self, tile: TileId, buffer: &[u8], offset: usize, data: &mut [u8]) {
        let Some([mut write, mut read]) = positions(buffer) else { return };
        if UNUSED.contains(&write) {
            self.printed.remove(&tile);
            return;
        }
        if self.is_stopped {
            // The server would not flush until a stalled kernel had gone on.
            write &= !STALLED;
            read = if read == RESET { write } else { read };
            data.copy_from_slice(&[write, read].map(u32::to_le_bytes).as_flattened()[offset..][..data.len()]);
        }
        if write == read && offset + data.len() == POSITIONS_BYTES {
            self.printed.insert(tile, write);
        }
    }
}
