//! What the packer tells the Scalar Unit and the cores about finished tiles. `TDMA-RISC.md`, `SETDMAREG_Special.md`

use super::Packers;
use super::fields::ConfigContext;
use crate::config::View;
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::VecDeque;
use std::task::Poll;

/// Offsets from the base of TDMA-RISC. The first two repeat for each thread.
const PACKED_SIZE: u32 = 0x18;
const ACC_PACKED_SIZE: u32 = 0x1C;
const ALL_ZERO_FLAGS: u32 = 0x20;
const FIFO_TILE_SIZE: u32 = 0x30;
const FIFO_ZERO_MASK: u32 = 0x34;
const FIFO_STATUS: u32 = 0x38;
const THREAD_STRIDE: u32 = 0x40;

#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct FinishedTile {
    pub(super) thread: usize,
    /// In units of 16 bytes, without the header.
    pub(super) size: u16,
    pub(super) all_zero_flags: u32,
    pub(super) counts_header: bool,
    pub(super) enters_fifo: bool,
}

#[derive(Debug, Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Status {
    last: FinishedTile,
    accumulated: [u16; 3],
    fifo: VecDeque<FinishedTile>,
    pub(super) l1_dest_addr_offset: u16,
    /// The packed form of `SetRegBase`.
    set_reg_bases: u32,
}

impl Status {
    pub(super) fn record(&mut self, tile: FinishedTile, fifo_depth: u32) {
        let accumulated = &mut self.accumulated[tile.thread];
        *accumulated = accumulated.wrapping_add(tile.size).wrapping_add(tile.counts_header.into());
        if tile.enters_fifo && self.fifo.len() < fifo_depth as usize {
            self.fifo.push_back(tile);
        }
        self.last = tile;
    }

    fn last_size(&self, thread: usize) -> u32 {
        if self.last.thread == thread { self.last.size.into() } else { 0 }
    }

    /// `SetRegBase[select]`, for the two bases that the manual places.
    pub(super) fn set_reg_base(&self, select: usize) -> Option<u32> {
        let (middle, high) = (self.set_reg_bases >> (10 * select) & 0x3FF, self.set_reg_bases >> (20 + 2 * select) & 3);
        (select < 2).then_some(high << 18 | middle << 2)
    }
}

/// Blackhole has packer 0 only: whatever belongs to Wormhole's other three reads as zero.
impl Packers {
    /// The 128 bits that the special form of `SETDMAREG` selects with `InputSource` and `WhichPackers`.
    pub(crate) fn special_values(&mut self, source: u32, which: u32, thread: usize, config: View) -> [u32; 4] {
        let (status, histogram) = (&mut self.status, &self.pipeline.histogram);
        let flags = status.last.all_zero_flags;
        match source {
            0 => [u32::from(status.accumulated[thread]) << 16 | status.last_size(thread), 0, 0, 0],
            1 => [flags, 0, 0, 0],
            2 => {
                let context = ConfigContext::new(0);
                let format = config.get(context.out_data_format()) | config.get(context.disable_zero_compress()) << 4;
                [(status.last_size(thread) + 1) & 0xFFFF, format << 16, flags, 0]
            }
            6 | 7 if which & 3 == 0 => {
                let words = histogram.bins.as_chunks().0;
                std::array::from_fn(|word| u32::from_le_bytes(words[(source as usize - 6) * 4 + word]))
            }
            8 => {
                if which & 1 != 0 {
                    status.accumulated = [0; 3];
                }
                [flags & 1, 0, 0, 0]
            }
            9 => [histogram.max_exponent.into(), 0, 0, 0],
            _ => [0; 4],
        }
    }

    /// Reads the TDMA-RISC register at `offset`, if it is the packer's. A look into an empty FIFO is `Pending`.
    /// The high half of `ACC_PACKED_SIZE` is an unpacker's, and is zero here.
    pub(crate) fn read_register(&mut self, offset: u32) -> Option<Poll<u32>> {
        let status = &mut self.status;
        let thread = (offset / THREAD_STRIDE) as usize;
        Some(Poll::Ready(match (thread, offset % THREAD_STRIDE) {
            (..3, PACKED_SIZE) => status.last_size(thread),
            (..3, ACC_PACKED_SIZE) => status.accumulated[thread].into(),
            (0, ALL_ZERO_FLAGS) => status.last.all_zero_flags,
            (0, FIFO_TILE_SIZE) => {
                return Some(status.fifo.front().map_or(Poll::Pending, |tile| Poll::Ready(tile.size.into())));
            }
            (0, FIFO_ZERO_MASK) => status.fifo.pop_front().map_or(0, |tile| tile.all_zero_flags),
            (0, FIFO_STATUS) => {
                let full = status.fifo.len() >= self.timing.metadata_fifo_depth as usize;
                status.set_reg_bases << 8 | u32::from(full) << 1 | u32::from(status.fifo.is_empty())
            }
            _ => return None,
        }))
    }

    /// Writes the TDMA-RISC register at `offset`, and says whether it is the packer's.
    pub(crate) fn write_register(&mut self, offset: u32, value: u32) -> bool {
        let status = &mut self.status;
        match (offset / THREAD_STRIDE, offset % THREAD_STRIDE) {
            (..3, ACC_PACKED_SIZE) if value >> 16 & 1 != 0 => {
                (status.accumulated, status.l1_dest_addr_offset) = ([0; 3], value as u16);
            }
            (0, FIFO_ZERO_MASK) => drop(status.fifo.pop_front()),
            (0, FIFO_STATUS) => status.set_reg_bases = value,
            (..3, PACKED_SIZE | ACC_PACKED_SIZE) | (0, ALL_ZERO_FLAGS | FIFO_TILE_SIZE) => {}
            _ => return false,
        }
        true
    }
}
