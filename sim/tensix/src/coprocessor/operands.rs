//! The events that tell what the Matrix Unit and the packers work on.

use super::Coprocessor;
use crate::unit::{Issued, Shared};
use ttsim_base::{Event, EventLog};
use ttsim_isa::tensix::fpu::{ElwAdd, FpuInstruction};

/// What an instruction of the Matrix Unit does with its operands.
#[derive(Default)]
struct Uses {
    /// For SrcA and SrcB, if it reads them: whether every datum of the rows matters.
    src: [Option<bool>; 2],
    /// If it clears or writes Dst: whether it adds to what is there.
    dst: Option<bool>,
}

impl Uses {
    fn of(shared: &Shared, word: u32) -> Self {
        use FpuInstruction::*;
        let arch = shared.config.arch;
        let (a, b, dst) = match FpuInstruction::decode_on(arch, word) {
            Some(MvMul(product)) => (Some(true), Some(!product.broadcast_src_b_row), true),
            Some(DotPv(_)) => (Some(true), Some(true), true),
            Some(GaPool(_) | GmPool(_)) => (Some(true), Some(false), true),
            Some(decoded @ (ElwAdd(_) | ElwSub(_) | ElwMul(_))) => {
                let fields = self::ElwAdd::decode_on(arch, word);
                let broadcasts = fields.broadcast_src_b_row || fields.broadcast_src_b_col0;
                (Some(true), Some(!broadcasts), fields.add_dst || matches!(decoded, ElwMul(_)))
            }
            Some(MovA2D(copy)) => (Some(copy.move_8_rows), None, false),
            Some(MovB2D(copy)) => {
                (None, Some(copy.move_4_rows && !copy.broadcast_1_row_to_8 && !copy.broadcast_col0), false)
            }
            Some(ZeroAcc(_)) => (None, None, false),
            _ => return Self::default(),
        };
        Self { src: [a, b], dst: Some(dst) }
    }
}

impl Coprocessor {
    /// Called before an instruction is offered to the Matrix Unit, which may give its banks back.
    #[inline]
    pub(super) fn emit_operands(&mut self, Issued { word, site, .. }: Issued, log: &mut EventLog) {
        let shared = &mut self.backend.shared;
        if !shared.dst.is_untouched && !shared.src.iter().any(|src| src.has_source()) {
            return;
        }
        let uses = Uses::of(shared, word);
        for (src, is_whole) in shared.src.iter_mut().zip(uses.src) {
            if let Some(is_whole) = is_whole.filter(|_| src.has_source())
                && let source = src.take_source()
                && is_whole
            {
                log.push(Event::Operand(site, source));
            }
        }
        if uses.dst.is_some_and(|accumulates| std::mem::take(&mut shared.dst.is_untouched) && accumulates) {
            log.push(Event::UnwrittenDst(site));
        }
    }
}
