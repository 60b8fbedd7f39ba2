//! What it costs to get an instruction from a push to its unit. An element is one instruction.

use criterion::{Criterion, Throughput};
use ttsim_isa::Simd;
use ttsim_isa::tensix::control::{Mop, Nop, Replay, SemPost, SetDmaReg};
use ttsim_tensix::{Options, Rig};

const MOP_CONFIG: u32 = 0xFFB8_0000;
const INSTRUCTIONS: u32 = 1000;
const REPLAYED: u8 = 20;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("frontend");
    group.throughput(Throughput::Elements(INSTRUCTIONS.into()));
    let (nop, mop) = (Nop {}.encode(), Mop { template: 1, ..Mop::default() }.encode());
    let replay = Replay { count: REPLAYED, ..Replay::default() };
    for (name, word, count, looped, loops) in [
        ("NOP, pushed", nop, INSTRUCTIONS, nop, 0),
        ("SETDMAREG, pushed", SetDmaReg::default().encode(), INSTRUCTIONS, nop, 0),
        ("SEMPOST, from a MOP", mop, 1, SemPost { semaphores: 1 }.encode(), INSTRUCTIONS),
        ("NOP, from a MOP", mop, 1, nop, INSTRUCTIONS),
        ("NOP, from a MOP of REPLAYs", mop, 1, replay.encode(), INSTRUCTIONS / u32::from(REPLAYED)),
    ] {
        let mut rig = Rig::new(ttsim_isa::Arch::Blackhole, Options { simd: Simd::Auto, instant: false }).unwrap();
        rig.run(0, [Replay { load: true, ..replay }.encode()].into_iter().chain([nop; REPLAYED as usize])).unwrap();
        for (index, value) in (0..).zip([1, loops, nop, nop, nop, looped, nop, looped, looped]) {
            rig.store(0, MOP_CONFIG + 4 * index, value).unwrap();
        }
        group.bench_function(name, |bencher| bencher.iter(|| rig.run(0, (0..count).map(|_| word)).unwrap()));
    }
    group.finish();
}
