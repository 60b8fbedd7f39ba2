//! The backend's bits of `RISCV_DEBUG_REG_SOFT_RESET_0`. `SoftReset.md`

use super::Backend;
use crate::dst::DST_ROWS;
use crate::frontend::Target;
use crate::unit::{BackendUnit, opcode};
use ttsim_isa::tensix::control::{DmaNop, SetDmaReg};

const UNPACKERS: u32 = 1 << 0 | 1 << 1 | 1 << 7;
/// A bit for each of up to four packers.
const PACKERS: u32 = 0b1111 << 2;
const MOVER: u32 = 1 << 6;
/// Also the glue between the Scalar Unit, the packers, the unpackers, the Mover and L1.
pub(super) const TDMA: u32 = 1 << 8;
const THCON: u32 = 1 << 9;
const MATH: u32 = 1 << 10;
const SRC_OWNERS: [u32; 2] = [1 << 15, 1 << 16];
const ZEROACC: u32 = 1 << 17;
/// The bits that clear each group of four columns, of SrcA and of SrcB.
const SRC_DATA: [[u32; 4]; 2] = [[MATH | 1 << 19, MATH | 1 << 20, MATH | 1 << 21, MATH | 1 << 22], [1 << 16; 4]];

/// The bits that keep each unit from starting instructions.
const HOLDS: [(Target, u32); 6] = [
    (Target::Unpack, UNPACKERS | TDMA),
    (Target::Pack, PACKERS | TDMA),
    (Target::Mover, TDMA),
    (Target::Scalar, THCON | TDMA),
    (Target::Fpu, MATH),
    (Target::Sfpu, MATH),
];

impl Backend {
    /// Takes the register's new value, and returns the bits that it newly sets.
    pub(crate) fn soft_reset(&mut self, bits: u32) -> u32 {
        let old = std::mem::replace(&mut self.soft_reset, bits);
        // Resetting on both edges also discards whatever was written in between.
        let edge = |mask: u32| (old ^ bits) & mask != 0;
        let packers = ((1 << self.packers.count()) - 1) << PACKERS.trailing_zeros();
        let holding = bits & (packers | !PACKERS);
        self.held_units = HOLDS.iter().filter(|(_, mask)| holding & mask != 0).map(|&(unit, _)| 1 << unit as u16).sum();
        if edge(UNPACKERS) {
            self.unpackers.reset();
        }
        if edge(packers) {
            self.packers.reset_packers(((old ^ bits) & packers) >> PACKERS.trailing_zeros());
        }
        self.mover.hold_in_reset(bits & MOVER != 0);
        if edge(TDMA) {
            self.mover.reset_queue();
        }
        if edge(THCON) {
            self.scalar.reset();
            self.shared.config.hold_thcon_in_reset(bits & THCON != 0);
        }
        if edge(MATH) {
            self.fpu.reset();
            self.sfpu.reset();
            self.shared.dst.unmoved_columns = 0;
        }
        for ((src, owners), data) in self.shared.src.iter_mut().zip(SRC_OWNERS).zip(SRC_DATA) {
            if edge(owners) {
                src.reset_ownership();
            }
            for group in (0..4).filter(|&group| edge(data[group])) {
                src.clear_columns(4 * group..4 * group + 4);
            }
        }
        if edge(ZEROACC) {
            (0..DST_ROWS).for_each(|row| self.shared.dst.set_valid(row, true));
        }
        bits & !old
    }

    #[cold]
    pub(super) fn is_held(&self, target: Target, word: u32) -> bool {
        let exempt = self.soft_reset & TDMA == 0 && matches!(opcode(word), DmaNop::OPCODE | SetDmaReg::OPCODE);
        self.held_units >> target as u16 & 1 != 0 && !exempt
    }
}
