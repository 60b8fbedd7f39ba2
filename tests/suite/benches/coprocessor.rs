//! The speed of the FPU and the SFPU behind the frontend, with timing on. An element is one Tensix instruction.

use criterion::{Criterion, Throughput};
use rand::{SeedableRng, rngs::SmallRng};
use std::error::Error;
use ttsim_base::Origin;
use ttsim_isa::Simd;
use ttsim_isa::formats::DataFormat::Bf16;
use ttsim_isa::tensix::fpu::{ElwAdd, MvMul, ZeroAcc};
use ttsim_isa::tensix::sfpu::{SfpLoad, SfpMad, SfpStore};
use ttsim_suite::differential::operands::{self, Mix};
use ttsim_suite::differential::pipeline::{self, ROWS, Register};
use ttsim_suite::differential::{Case, Thread};
use ttsim_tensix::{Options, Rig};

const MATH: usize = Thread::Math as usize;
/// The mode of `ZEROACC` that clears all of Dst.
const CLEAR_ALL: u8 = 3;
/// The mode of `SFPLOAD` and `SFPSTORE` for BF16.
const BF16: u8 = 2;

/// A coprocessor whose FPU holds two tiles of ordinary numbers.
fn loaded_rig(simd: Simd) -> Result<Rig, Box<dyn Error>> {
    let (mut case, mut rng) = (Case::new(ttsim_isa::Arch::Blackhole), SmallRng::seed_from_u64(0));
    for register in [Register::SrcA, Register::SrcB] {
        pipeline::unpack(&mut case, register, operands::tile(&mut rng, Bf16, Mix::Ordinary), Bf16, Bf16);
    }
    let mut rig = Rig::new(ttsim_isa::Arch::Blackhole, Options { simd, instant: false })?;
    for (address, bytes) in case.operands() {
        rig.tile.l1.write(&mut rig.tile.events, Origin::HOST, *address, bytes)?;
    }
    for (thread, instructions) in case.instructions() {
        rig.run(thread, instructions)?;
    }
    Ok(rig)
}

/// Clears Dst and then accumulates into each of its blocks in turn, so that no sum overflows.
fn accumulate(instruction: impl Fn(usize) -> u32) -> Vec<u32> {
    let clear = ZeroAcc { mode: CLEAR_ALL, ..Default::default() }.encode();
    std::iter::once(clear).chain((0..ROWS).step_by(8).cycle().take(255).map(instruction)).collect()
}

/// A cubic of each datum of a tile, stored beside it.
fn cubic() -> Vec<u32> {
    let evaluate = |imm10| {
        let step = |va| SfpMad { va, vb: 0, vc: 10, vd: 1, mod1: 0 }.encode();
        let load = SfpLoad { vd: 0, mod0: BF16, addr_mod: 0, imm10 }.encode();
        let store = SfpStore { vd: 1, mod0: BF16, addr_mod: 0, imm10: imm10 + ROWS as u32 }.encode();
        [load, step(0), step(1), store]
    };
    (0..ROWS as u32).step_by(2).flat_map(evaluate).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("coprocessor");
    let products = accumulate(|dst_row| MvMul { dst_row, ..Default::default() }.encode());
    let sums = accumulate(|dst_row| ElwAdd { dst_row, add_dst: true, ..Default::default() }.encode());
    for (name, program) in [("MVMUL", &products), ("ELWADD", &sums), ("SFPU cubic", &cubic())] {
        for (variant, simd) in [("", Simd::Auto), (", scalar", Simd::Off)] {
            let mut rig = loaded_rig(simd)?;
            // Gives the SFPU something to load.
            rig.run(MATH, sums.iter().copied())?;
            group.throughput(Throughput::Elements(program.len() as u64));
            group.bench_function(format!("{name}{variant}"), |bencher| {
                bencher.iter(|| rig.run(MATH, program.iter().copied()).expect("the program is legal"));
            });
        }
    }
    group.finish();
    Ok(())
}
