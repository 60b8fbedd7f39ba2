//! The frontends and the small units, through the coprocessor's public interface.

mod configuration;
mod coverage;
mod frontend;
mod mover;
mod scalar;
mod sync;
mod twin;
mod wormhole;

use ttsim_base::{CoreKind, Site};
use ttsim_isa::tensix::control::{AddDmaReg, SetDmaReg};
use ttsim_isa::{Arch, Simd};
use ttsim_tensix::{Options, Rig};

const MOP_CONFIG: u32 = 0xFFB8_0000;
const GPRS: u32 = 0xFFE0_0000;
const COPROCESSOR_DONE: u32 = 0xFFE8_0004;
const MOP_EXPANDER_DONE: u32 = 0xFFE8_0008;
const SEMAPHORES: u32 = 0xFFE8_0020;
const CONFIG: u32 = 0xFFEF_0000;
const TDMA: u32 = 0xFFB1_1000;
const NOP: u32 = 0x0200_0000;
const BLOCK_ALL: u16 = 0x1FF;
const BRISC: Site = Site { core: CoreKind::Brisc, pc: 0x100 };

fn rig() -> Rig {
    Rig::new(Arch::Blackhole, Options { simd: Simd::Auto, instant: false }).unwrap()
}

fn trisc(thread: usize, pc: u32) -> Site {
    Site { core: CoreKind::ALL[1 + thread], pc }
}

/// Adds `amount` to GPR `gpr`.
fn add(gpr: usize, amount: usize) -> u32 {
    AddDmaReg { left_reg: gpr, right: amount, result_reg: gpr, immediate: true }.encode()
}

/// Sets the low half of a GPR, in one cycle.
fn set(gpr: usize, new_value: u16) -> u32 {
    SetDmaReg { result_half_reg: 2 * gpr, special: false, new_value }.encode()
}

/// Shorthands on thread 0.
trait Thread0 {
    fn gpr(&mut self, index: u32) -> u32;
    fn set_gprs(&mut self, first: u32, values: &[u32]);
    /// The cycles that the instructions take, beyond the frontend's latency.
    fn time(&mut self, words: impl IntoIterator<Item = u32>) -> u64;
}

impl Thread0 for Rig {
    fn gpr(&mut self, index: u32) -> u32 {
        self.load(0, GPRS + 4 * index).unwrap()
    }

    fn set_gprs(&mut self, first: u32, values: &[u32]) {
        (first..).zip(values).for_each(|(index, &value)| self.store(0, GPRS + 4 * index, value).unwrap());
    }

    fn time(&mut self, words: impl IntoIterator<Item = u32>) -> u64 {
        let first_at_gate = self.now + 1 + ttsim_tensix::FrontendTiming::BLACKHOLE.latency_cycles;
        self.push(0, words).unwrap();
        self.load(0, COPROCESSOR_DONE).unwrap();
        self.now - first_at_gate
    }
}
