//! The instructions that exchange values between registers. `SFPSWAP.md`, `SFPTRANSP.md`

use super::Datapath;
use super::lane_config::Switch;
use super::lanes::{ALL_LANES, COLUMNS, Mask, ROWS, lanes_where, select};
use super::lreg::GENERAL;
use super::operation::{Exchange, Operation};
use bytemuck::cast;
use ttsim_isa::vector::order_key;

/// With `ENABLE_DEST_INDEX`, LRegs from here on hold the indices of the values in those below.
const INDICES: u8 = GENERAL / 2;

impl Datapath {
    /// The first cycle of `SFPSWAP`.
    #[inline(always)]
    pub(super) fn swap(&mut self, operation: &Operation, mod1: u8, enabled: Mask) {
        let (c, d) = (&self.lregs[operation.vc], &self.lregs[operation.vb]);
        let vd_gets_minimum = match mod1 {
            1 => ALL_LANES,
            2 => 0x0000_FFFF,
            3 => 0x00FF_00FF,
            4 => 0xFF00_00FF,
            5..=8 => 0xFF << (usize::from(mod1 - 5) * COLUMNS),
            _ => 0,
        };
        // The comparator inverts a comparison of magnitudes for negative values, so a negative tie counts as less.
        let c_is_less = lanes_where!(|lane| {
            let (c, d) = (order_key(c[lane]), order_key(d[lane]));
            (c < d) | (c == d) & (c < 0)
        });
        let out_of_order = c_is_less ^ !vd_gets_minimum ^ self.config.lanes_with(Switch::ExchangeSrcbSrcc);
        let exchange =
            Exchange { operation: *operation, enabled, swapped: if mod1 == 0 { ALL_LANES } else { out_of_order } };
        if self.lregs.in_shared_cycle() {
            self.exchange = Some(exchange);
        } else {
            self.finish_swap(&exchange);
        }
    }

    #[inline(always)]
    pub(super) fn finish_swap(&mut self, &Exchange { ref operation, enabled, swapped }: &Exchange) {
        let &Operation { vb, vc, vd, target, .. } = operation;
        let indexed = enabled & self.config.lanes_with(Switch::EnableDestIndex);
        let lanes = |register| if register < INDICES { enabled } else { enabled & !indexed };
        let (c, d) = (self.lregs[vc], self.lregs[vb]);
        // Where a macro gives both results one register, VC's prevails.
        self.lregs.write(target, lanes(vd), select(swapped, &c, &d));
        self.lregs.write(vc, lanes(vc), select(swapped, &d, &c));
        if indexed != 0 {
            let (c_index, d_index) = (INDICES + vc % INDICES, INDICES + vd % INDICES);
            let (c, d) = (self.lregs[c_index], self.lregs[d_index]);
            self.lregs.write(c_index, indexed & swapped, d);
            if vd < GENERAL {
                self.lregs.write(d_index, indexed & swapped, c);
            }
        }
    }

    /// `SFPTRANSP`.
    #[inline(always)]
    pub(super) fn transpose(&mut self, enabled: Mask) {
        for first in [0, GENERAL / 2] {
            let mut transposed = [[[0; COLUMNS]; ROWS]; ROWS];
            for register in 0..ROWS {
                let rows: [[u32; COLUMNS]; ROWS] = cast(self.lregs[first + register as u8]);
                for (new, row) in transposed.iter_mut().zip(rows) {
                    new[register] = row;
                }
            }
            for (register, rows) in (first..).zip(transposed) {
                self.lregs.write(register, enabled, cast(rows));
            }
        }
    }
}
