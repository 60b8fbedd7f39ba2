//! Registers that hold noise, and not zeros, until they are first written.

use super::Coprocessor;
use std::array::from_fn;
use ttsim_base::Noise;
use ttsim_isa::matrix::SrcRow;

const SRC_DATUM: u32 = (1 << 19) - 1;

impl Coprocessor {
    /// Fills Dst, SrcA, SrcB, the general LRegs and the GPRs.
    pub fn poison(&mut self, noise: Noise) {
        let mut indices = 0..;
        let mut next = || noise.word(indices.next().unwrap_or(0)) as u32;
        let backend = &mut self.backend;
        backend.shared.dst.storage().as_flattened_mut().fill_with(|| next() as u16);
        for src in &mut backend.shared.src {
            src.all_rows().fill_with(|| SrcRow::from_bits(&from_fn(|_| next() & SRC_DATUM)));
        }
        backend.sfpu.fill_lregs(|| from_fn(|_| next()));
        backend.scalar.gprs.as_flattened_mut().fill_with(next);
    }
}
