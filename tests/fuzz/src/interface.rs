//! The accesses of the C interface, made on the chip as the library makes them. The library itself ends the process
//! at the first that fails.

use crate::guest::{self, Assembler, Step, bits, pick};
use crate::rig::{Folder, Setup, Watchers};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::hint::black_box;
use std::path::Path;
use std::time::Duration;
use ttsim_base::{Breach, ChipId, Fault};
use ttsim_chip::{Arch, HostMemory};
use ttsim_debug::{HangWatch, Sources};
use ttsim_job::{Ending, HostAccesses, Recorder};
use ttsim_machine::{HostPort, Machine, Stop};
use ttsim_traces::TranslatedCoord;

/// What the host does in a step.
#[derive(Clone, Copy)]
enum Action {
    /// Chooses the tile of later accesses, and the length of their data.
    Choose,
    /// Sets the address to one in a region of a tile with cores.
    InTile,
    /// Sets it to one near an edge of the BARs or of another tile's memory.
    NearEdge,
    /// Sets it to anything.
    Anywhere,
    /// Points the first TLB window at the tile and address, and sets the address to its place in the BAR.
    Aim,
    ConfigRead,
    BarRead,
    BarWrite,
    TileRead,
    TileWrite,
    /// Loads the program so far, and takes cores out of reset.
    Release,
    Clock,
}

const ACTIONS: [Action; 12] = {
    use Action::*;
    [Choose, InTile, NearEdge, Anywhere, Aim, ConfigRead, BarRead, BarWrite, TileRead, TileWrite, Release, Clock]
};

const BAR0: u64 = 1 << 32;
const TLB_CONFIGURATION: u64 = BAR0 + 0x1FC0_0000;
const SOFT_RESET: u64 = 0xFFB1_21B0;
const EDGES: [u64; 32] = [
    0,
    0x1000_0000,
    0x1000_2000,
    0x1008_0000,
    0x8000_0000,
    0x8003_0000,
    0x8003_0400,
    0x8005_0000,
    0xFFB2_0000,
    BAR0,
    BAR0 + 0x20_0000,
    BAR0 + 0x09C0_0000,
    BAR0 + 0x0B00_0000,
    BAR0 + 0x1940_0000,
    BAR0 + 0x1F00_0000,
    TLB_CONFIGURATION,
    BAR0 + 0x1FD0_4000,
    BAR0 + 0x1FD2_0000,
    BAR0 + 0x1FE8_0000,
    BAR0 + 0x1FF3_0000,
    BAR0 + 0x2000_0000,
    BAR0 + 0x2000_1200,
    0x8_0000_0000,
    0x8_0200_0000,
    0x8_1000_0000,
    0x8_8003_0000,
    0x9_0000_0000,
    0xF_FFB2_0000,
    0x10_0000_0000,
    1 << 60,
    0xFFFF_FFFF_FF00_0000,
    1 << 63,
];
const MOST_WAITS: u32 = 8;

/// A host's memory that reads as ones.
struct Ones;

impl HostMemory for Ones {
    fn read(&mut self, _: u64, into: &mut [u8]) -> Result<(), Breach> {
        into.fill(0xFF);
        Ok(())
    }

    fn write(&mut self, _: u64, _: &[u8]) -> Result<(), Breach> {
        Ok(())
    }
}

struct Host {
    machine: Machine,
    port: HostPort,
    sources: Sources,
    recorder: Recorder,
    hang_watch: HangWatch,
    program: Assembler,
    tile: TranslatedCoord,
    address: u64,
    bytes: usize,
    waits: u32,
}

pub(crate) fn run(input: &[u8]) -> Option<()> {
    record(input, &Folder::new().path("recording"))
}

/// Runs an input, and leaves its recording at `path`.
pub(crate) fn record(input: &[u8], path: &Path) -> Option<()> {
    let (&setup, steps) = input.split_first()?;
    let (mut machine, sources) = (Setup(setup).chip(), Sources::of_recording());
    let watchers = Watchers::attach(Setup(setup), &mut machine, &sources);
    let accesses = HostAccesses::listen(&mut machine);
    let mut host = Host {
        recorder: Recorder::begin(path, &machine, accesses).unwrap(),
        tile: guest::tile(machine.spec(), 0),
        machine,
        port: HostPort::default(),
        sources,
        hang_watch: HangWatch::new(Duration::ZERO),
        program: Assembler::default(),
        address: 0,
        bytes: 4,
        waits: 0,
    };
    let mut refused = false;
    let end = Step::all(steps).try_for_each(|step| {
        refused |= host.access(step).is_err();
        host.wait(step)
    });
    host.recorder.finish(&mut host.machine, Ending::Closed).unwrap();
    watchers.report(&mut host.machine, &end.map_or_else(Stop::Fault, |()| Stop::Reached)).filter(|()| !refused)
}

/// A quarter of the steps are the guest's.
fn action(step: Step) -> Option<Action> {
    (step.kind < Step::HOST).then(|| pick(&ACTIONS, step.kind))
}

impl Host {
    fn access(&mut self, step: Step) -> Result<(), Breach> {
        let (machine, port, tile, address) = (&mut self.machine, &mut self.port, &mut self.tile, &mut self.address);
        let Step { choice, offset, value, .. } = step;
        let data = |bytes| Vec::from_iter(value.to_le_bytes().into_iter().cycle().take(bytes));
        match action(step) {
            None => self.program.add(machine.spec(), Step { kind: step.kind - Step::HOST, ..step }),
            Some(Action::Choose) => {
                let any = TranslatedCoord { x: value as u8, y: (value >> 8) as u8 };
                *tile = if choice < 0xF0 { guest::tile(machine.spec(), choice) } else { any };
                self.bytes = usize::from(offset % 0x2000);
            }
            Some(Action::InTile) => *address = step.address().into(),
            Some(Action::NearEdge) => {
                *address = pick(&EDGES, choice).wrapping_add_signed(i64::from(offset as i16 >> (value % 16)));
            }
            Some(Action::Anywhere) => *address = u64::from(offset) << (choice % 64) ^ u64::from(value),
            Some(Action::Aim) => {
                let (size_bits, address_bits, words) = machine.spec().arch.pick((21, 64, 3), (20, 36, 2));
                // The value has the NoC, the multicast flag and the ordering.
                let fields = bits(*tile) | bits(guest::tile(machine.spec(), choice)) << 12 | value << 24;
                let window = u128::from(*address >> size_bits) | u128::from(fields) << (address_bits - size_bits);
                *address = BAR0 + *address % (1 << size_bits);
                port.write(machine, ChipId::FIRST, TLB_CONFIGURATION, &window.to_le_bytes()[..4 * words])?;
            }
            Some(Action::ConfigRead) => _ = black_box(machine.chip(ChipId::FIRST).config_word(value)),
            Some(Action::BarRead) => port.read(machine, ChipId::FIRST, *address, &mut data(self.bytes))?,
            Some(Action::BarWrite) => port.write(machine, ChipId::FIRST, *address, &data(self.bytes))?,
            Some(Action::TileRead) => {
                machine.read(machine.chip(ChipId::FIRST).resolve(*tile)?, *address, &mut data(self.bytes))?
            }
            Some(Action::TileWrite) => port.write_tile(machine, (ChipId::FIRST, *tile), *address, &data(self.bytes))?,
            Some(Action::Release) => {
                // BRISC starts at 0, and the TRISCs at these.
                port.write_tile(
                    machine,
                    (ChipId::FIRST, *tile),
                    pick(&[0, 0x6000, 0xA000, 0xE000], choice),
                    &self.program.take(),
                )?;
                port.write_tile(
                    machine,
                    (ChipId::FIRST, *tile),
                    SOFT_RESET,
                    &(0x4_7800 ^ 0x800 << (choice % 4) ^ value).to_le_bytes(),
                )?;
            }
            Some(Action::Clock) => {}
        }
        Ok(())
    }

    fn wait(&mut self, step: Step) -> Result<(), Fault> {
        let Self { machine, port, sources, recorder, .. } = self;
        recorder.follow(machine).unwrap();
        if (matches!(action(step), Some(Action::Clock)) || port.owes_time()) && self.waits < MOST_WAITS {
            self.waits += 1;
            black_box(self.hang_watch.is_hung(sources, machine, port.poll()));
            recorder.before_wait(machine, sources, step.choice.into()).unwrap();
            port.wait(machine, step.choice.into(), |machine, until| {
                machine.run_with_host(until, &mut recorder.memory(&mut Ones))
            })?;
            recorder.after_wait(machine, sources, step.choice.into(), false).unwrap();
        }
        Ok(())
    }
}

/// Inputs in which a host loads a program, starts it, and polls.
pub(crate) fn sessions() -> impl Iterator<Item = Vec<u8>> {
    let act = |action: Action, choice, offset, value| Step { kind: action as u8, choice, offset, value };
    Arch::ALL.into_iter().map(move |arch| {
        let program = guest::traffic().map(|step| Step { kind: step.kind + Step::HOST, ..step });
        let host = [
            act(Action::Choose, 0, 64, 0),
            act(Action::Anywhere, 0, 0, 0x1000),
            act(Action::TileWrite, 0, 0, 7),
            act(Action::TileWrite, 0, 0, 7),
            act(Action::Release, 0, 0, 0),
            act(Action::Choose, 2, 4, 0),
            act(Action::Anywhere, 0, 0, 0x2000),
            act(Action::Aim, 0, 0, 0),
            act(Action::BarRead, 0, 0, 0),
            act(Action::Clock, 1, 0, 0),
            act(Action::BarRead, 0, 0, 0),
            act(Action::BarWrite, 0, 0, 1),
            act(Action::Clock, 1, 0, 0),
        ];
        Step::input(Setup::of(arch).0, program.into_iter().chain(host))
    })
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let mut random = SmallRng::seed_from_u64(0);
    let any = (0..100).map(|_| Step::input(random.random(), [(); 12].map(|()| Step::random(&mut random))));
    sessions().chain(any).collect()
}
