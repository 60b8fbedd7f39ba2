//! Streams of RISC-V and Tensix instructions and of register accesses, on any core of both chips.

use crate::guest::{self, Assembler, Kind, Step, pick};
use crate::rig::{Setup, Watchers};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::hint::black_box;
use std::sync::Arc;
use ttsim_base::{ChipId, CoreKind};
use ttsim_chip::{Arch, Start};
use ttsim_debug::{Image, Launch, Sources};
use ttsim_isa::{rv32, tensix};
use ttsim_machine::{Machine, Stop};
use ttsim_suite::differential::GENERATORS;
use ttsim_traces::LogicalCoord;

/// Gives the program so far to a core.
const START: u8 = Step::HOST;
/// The same, and then runs the chip.
const RUN: u8 = Step::HOST + 1;
/// Fills a part of L1 with random bytes.
const FILL: u8 = Step::HOST + 2;

const MOST_CYCLES: u64 = 16_384;
const RUN_CYCLES: u32 = 2048;

pub(crate) fn run(input: &[u8]) -> Option<()> {
    let (&setup, steps) = input.split_first()?;
    let (spec, mut machine) = (Setup(setup).spec(), Setup(setup).chip());
    let sources = sources(&machine);
    let watchers = Watchers::attach(Setup(setup), &mut machine, &sources);
    let (mut program, mut entry, mut stop) = (Assembler::default(), 0x1_0000_u32, Stop::Reached);
    // The last step is on a core that reaches the most registers.
    for step in Step::all(steps).chain([Step { kind: RUN, choice: 1, ..Step::default() }]) {
        let tile = machine.chip(ChipId::FIRST).resolve(guest::tile(&spec, step.offset as u8 % 4)).ok()?;
        match step.kind.checked_sub(Step::HOST).map(|kind| pick(&[START, RUN, FILL], kind)) {
            None => {
                black_box((rv32::disassemble(spec.arch, step.value, 0), tensix::disassemble(spec.arch, step.value)));
                program.add(&spec, step);
            }
            Some(FILL) => {
                let mut data = vec![0; usize::from(step.offset / 4)];
                SmallRng::seed_from_u64(step.value.into()).fill(&mut data[..]);
                let _ = machine.write(tile, u64::from(step.choice) << 13, &data);
            }
            Some(kind) => {
                // Each program has its own addresses, which no instruction cache holds.
                let (code, start) = (program.take(), Start { entry, ..Start::default() });
                entry += (code.len() as u32).next_multiple_of(256);
                let core = pick(&CoreKind::ALL, step.choice);
                let _ = machine
                    .write(tile, start.entry.into(), &code)
                    .and_then(|()| machine.start(tile.core(core), &start));
                if kind == RUN {
                    stop = machine.run(machine.horizon() + RUN_CYCLES);
                    if matches!(stop, Stop::Fault(_) | Stop::Exited(_)) || machine.now().0 >= MOST_CYCLES {
                        break;
                    }
                }
            }
        }
    }
    watchers.report(&mut machine, &stop)
}

/// Makes all that runs on the first tile a kernel, which the reports then explain.
fn sources(machine: &Machine) -> Sources {
    let (mut sources, image) = (Sources::default(), Arc::new(Image::new("guest".into(), &[])));
    let launch = Launch { cores: CoreKind::ALL.into(), ..Launch::default() };
    let first = ChipId::FIRST.tile(machine.spec().worker(LogicalCoord { column: 0, row: 0 }).unwrap());
    sources.add(first, CoreKind::ALL.map(|_| Some(image.clone())), launch);
    sources
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let (mut random, mut seeds) = (SmallRng::seed_from_u64(0), Vec::new());
    for arch in Arch::ALL {
        let Setup(setup) = Setup::of(arch);
        seeds.extend([0, Setup::CHECK, Setup::PROFILE].map(|more| Step::input(setup | more, guest::traffic())));
        // The differential test's cases set the units up as kernels do.
        for generator in GENERATORS.iter().filter(|generator| generator.chips.contains(&arch)) {
            seeds.extend((0..16).map(|seed| {
                let mut steps = vec![Step { kind: FILL, choice: 0x40, offset: 0x4000, value: seed }];
                for (thread, words) in generator.case(arch, seed.into()).instructions() {
                    steps.extend(words.map(|value| Step { kind: Kind::Push as u8, value, ..Step::default() }));
                    steps.push(Step { kind: RUN, choice: 1 + thread as u8, ..Step::default() });
                }
                Step::input(setup, steps)
            }));
        }
    }
    seeds.extend((0..200).map(|_| Step::input(random.random(), [(); 3].map(|()| Step::random(&mut random)))));
    seeds
}
