//! What the packers tell the Scalar Unit and the cores about finished tiles. `TDMA-RISC.md`, `SETDMAREG_Special.md`

use super::fields::ConfigContext;
use super::{Effect, Packers};
use crate::config::View;
use borsh::{BorshDeserialize, BorshSerialize};
use std::array::from_fn;
use std::collections::VecDeque;
use std::task::Poll;

/// Offsets from the base of TDMA-RISC. The first two repeat for each thread, and the first five for each packer.
const PACKED_SIZE: u32 = 0x18;
const ACC_PACKED_SIZE: u32 = 0x1C;
const ALL_ZERO_FLAGS: u32 = 0x20;
const FIFO_TILE_SIZE: u32 = 0x30;
const FIFO_ZERO_MASK: u32 = 0x34;
const FIFO_STATUS: u32 = 0x38;
/// Repeats for each unpacker.
const SCALERS: u32 = 0x3C;
const THREAD_STRIDE: u32 = 0x40;
const PACKER_STRIDE: u32 = 0x100;
const SCALER_BITS: usize = 9;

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
}

/// The packer, thread and register at an offset from the base of TDMA-RISC.
fn locate(offset: u32) -> (usize, usize, u32) {
    ((offset / PACKER_STRIDE) as usize, (offset % PACKER_STRIDE / THREAD_STRIDE) as usize, offset % THREAD_STRIDE)
}

/// Whatever belongs to a packer that the chip lacks reads as zero.
impl Packers {
    /// The 128 bits that the special form of `SETDMAREG` selects with `InputSource` and `WhichPackers`.
    pub(crate) fn special_values(&mut self, source: u32, which: u32, thread: usize, config: View) -> [u32; 4] {
        let status = |index: usize| &self.packers[index].status;
        match source as usize {
            0 => from_fn(|index| u32::from(status(index).accumulated[thread]) << 16 | status(index).last_size(thread)),
            1 => from_fn(|index| status(index).last.all_zero_flags),
            source @ 2..6 if source - 2 < self.count() => {
                let (status, context) = (status(source - 2), ConfigContext::new(source - 2));
                let format = config.get(context.out_data_format()) | u32::from(!context.compresses(config)) << 4;
                [(status.last_size(thread) + 1) & 0xFFFF, format << 16, status.last.all_zero_flags, 0]
            }
            source @ (6 | 7) => {
                let words = self.packers[which as usize & 3].pipeline.histogram.bins.as_chunks().0;
                from_fn(|word| u32::from_le_bytes(words[(source - 6) * 4 + word]))
            }
            8 => {
                let mut flags = 0;
                for (index, packer) in self.packers.iter_mut().enumerate() {
                    flags |= (packer.status.last.all_zero_flags & 1) << index;
                    if which >> index & 1 != 0 {
                        packer.status.accumulated = [0; 3];
                    }
                }
                [flags, 0, 0, 0]
            }
            9 => [self.packers[0].pipeline.histogram.max_exponent.into(), 0, 0, 0],
            _ => [0; 4],
        }
    }

    /// Reads the TDMA-RISC register at `offset`, if it is the packers'. A look into an empty FIFO is `Pending`.
    /// Some registers also show the unpackers' `SetRegAcc`, which `sums` gives.
    pub(crate) fn read_register(&mut self, offset: u32, sums: [u32; 2]) -> Option<Poll<u32>> {
        let ((index, thread, register), count) = (locate(offset), self.count());
        if register == SCALERS && thread == 0 && index < sums.len() {
            return Some(Poll::Ready(sums[index] >> 16 << 31 | self.scalers_and_status()));
        }
        let status = &mut self.packers[..count].get_mut(index)?.status;
        Some(Poll::Ready(match (thread, register) {
            (..3, PACKED_SIZE) => status.last_size(thread),
            (..3, ACC_PACKED_SIZE) => sums[index % 2] << 16 | u32::from(status.accumulated[thread]),
            (0, ALL_ZERO_FLAGS) => status.last.all_zero_flags,
            (0, FIFO_TILE_SIZE) => {
                return Some(status.fifo.front().map_or(Poll::Pending, |tile| Poll::Ready(tile.size.into())));
            }
            (0, FIFO_ZERO_MASK) => status.fifo.pop_front().map_or(0, |tile| tile.all_zero_flags),
            (0, FIFO_STATUS) if index == 0 => {
                let depth = self.timing.metadata_fifo_depth as usize;
                let lengths = self.packers[..count].iter().map(|packer| packer.status.fifo.len());
                let states =
                    lengths.rfold(0, |bits, len| bits << 2 | u32::from(len >= depth) << 1 | u32::from(len == 0));
                self.set_register.bases.0 << 8 | states
            }
            _ => return None,
        }))
    }

    /// The first three scalers, then a bit for each packer that has yet to write for thread 2.
    fn scalers_and_status(&self) -> u32 {
        let busy = self.effects.iter().fold(0, |busy, (_, effect)| match effect {
            Effect::Write(write) if write.issued.thread == 2 => busy | 1 << write.packer,
            _ => busy,
        });
        self.set_register.scalers[..3].iter().rfold(busy, |bits, &scaler| bits << SCALER_BITS | u32::from(scaler))
    }

    /// Writes the TDMA-RISC register at `offset`, and says whether it is the packers'.
    pub(crate) fn write_register(&mut self, offset: u32, value: u32) -> bool {
        match locate(offset) {
            (..2, 0, SCALERS) => (0..3).for_each(|index| self.set_scaler(index, value >> (SCALER_BITS * index))),
            (..4, ..3, ACC_PACKED_SIZE) => {
                for index in (0..self.count()).filter(|index| value >> (16 + index) & 1 != 0) {
                    let status = &mut self.packers[index].status;
                    (status.accumulated, status.l1_dest_addr_offset) = ([0; 3], value as u16);
                }
            }
            (index @ ..4, 0, FIFO_ZERO_MASK) => drop(self.packers[index].status.fifo.pop_front()),
            (0, 0, FIFO_STATUS) => self.set_register.bases.0 = value,
            _ => return false,
        }
        true
    }

    /// Sets `SetRegHiScaler[index]` from the low bits of `value`.
    pub(crate) fn set_scaler(&mut self, index: usize, value: u32) {
        self.set_register.scalers[index] = value as u16 % (1 << SCALER_BITS);
    }
}
