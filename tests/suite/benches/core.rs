//! The speed of one busy core on an idle chip. An element is one RISC-V instruction.

use criterion::{BatchSize, Criterion, Throughput};
use ttsim_base::{ChipId, CoreKind};
use ttsim_chip::{ChipSpec, Options, Start};
use ttsim_machine::{Machine, Stop};
use ttsim_traces::{Cycle, LogicalCoord};

const ENTRY: u32 = 0x1_0000;
const ITERATIONS: u32 = 1 << 18;
/// `lui t0, ITERATIONS`
const COUNT: u32 = ITERATIONS | 0x2B7;
/// `addi t0, t0, -1` and `bnez t0, -24`, around a body of five instructions.
const REPEAT: [u32; 2] = [0xFFF2_8293, 0xFE02_94E3];
/// `li a0, 0`, `li a7, 93` and `ecall`
const EXIT: [u32; 3] = [0x0000_0513, 0x05D0_0893, 0x0000_0073];

/// `add a1, a1, t0`, `slli a2, a1, 5`, `xor a1, a1, a2`, `mul a3, a1, t0` and `add a4, a4, a3`
const ARITHMETIC: [u32; 5] = [0x0055_85B3, 0x0055_9613, 0x00C5_C5B3, 0x0255_86B3, 0x00D7_0733];
/// `andi a1, t0, 252`, `add a1, a1, sp`, `lw a2, 0(a1)`, `add a2, a2, t0` and `sw a2, 0(a1)`
const MEMORY: [u32; 5] = [0x0FC2_F593, 0x0025_85B3, 0x0005_A603, 0x0056_0633, 0x00C5_A023];

/// A chip whose first BRISC is about to loop over `body`.
fn started(body: [u32; 5], stack: u32) -> Machine {
    let spec = ChipSpec::named("blackhole").expect("the chip is known");
    let tile = ChipId::FIRST.tile(spec.worker(LogicalCoord { column: 0, row: 0 }).expect("the chip has a worker"));
    let mut machine = Machine::new(spec, Options::default()).expect("the host has the memory");
    let program = Vec::from_iter([COUNT].into_iter().chain(body).chain(REPEAT).chain(EXIT).flat_map(u32::to_le_bytes));
    machine.write(tile, ENTRY.into(), &program).expect("the program fits L1");
    machine
        .start(tile.core(CoreKind::Brisc), &Start { entry: ENTRY, stack, ..Start::default() })
        .expect("the core exists");
    machine
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("core");
    group.sample_size(10);
    for (name, body, data) in
        [("arithmetic", ARITHMETIC, 0), ("local RAM", MEMORY, 0xFFB0_0000), ("L1", MEMORY, 0x2_0000)]
    {
        group.throughput(Throughput::Elements(u64::from(ITERATIONS) * (body.len() + REPEAT.len()) as u64));
        group.bench_function(name, |bencher| {
            let run = |machine: &mut Machine| assert_eq!(machine.run(Cycle::NEVER), Stop::Exited(0));
            bencher.iter_batched_ref(|| started(body, data), run, BatchSize::PerIteration);
        });
    }
    group.finish();
}
