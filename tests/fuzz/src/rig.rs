//! Small chips, and all that the command and the library do around a run.

use std::hint::black_box;
use std::path::PathBuf;
use tempfile::TempDir;
use ttsim_chip::{Arch, ChipSpec, Choice, Options};
use ttsim_debug::{Checker, NoteReporter, Sources};
use ttsim_machine::{Machine, Stop, Subscription};
use ttsim_profile::{Numbering, Outputs, Profiler};

/// The choices that one byte of an input makes. With none, the chip is Blackhole and nothing watches it.
#[derive(Clone, Copy)]
pub(crate) struct Setup(pub u8);

impl Setup {
    pub const WORMHOLE: u8 = 1;
    const WIDE: u8 = 2;
    const PLAIN: u8 = 4;
    const INSTANT: u8 = 8;
    const JITTER: u8 = 16;
    pub const CHECK: u8 = 32;
    /// Profiles are slow to write, so they take two bits.
    pub const PROFILE: u8 = 64 | 128;

    fn has(self, bits: u8) -> bool {
        self.0 & bits == bits
    }

    pub fn of(arch: Arch) -> Self {
        Self(arch.pick(0, Self::WORMHOLE))
    }

    pub fn arch(self) -> Arch {
        if self.has(Self::WORMHOLE) { Arch::Wormhole } else { Arch::Blackhole }
    }

    /// One line of workers, or two lines and Ethernet tiles.
    pub fn choice(self) -> Choice {
        let (narrow, wide) = self.arch().pick(("0x3ffe,ethernet=all", "0x3ffc"), ("0x3fe", "0x3fc"));
        let harvest = if self.has(Self::WIDE) { wide } else { narrow };
        Choice { arch: Some(self.arch().name().into()), board: None, harvest: Some(harvest.into()) }
    }

    pub fn spec(self) -> ChipSpec {
        self.choice().spec().unwrap()
    }

    pub fn options(self) -> Options {
        let jitter = self.has(Self::JITTER).then_some(1);
        Options {
            plain: self.has(Self::PLAIN),
            instant: self.has(Self::INSTANT),
            jitter,
            threads: 1,
            ..Options::default()
        }
    }

    pub fn chip(self) -> Machine {
        Machine::new(self.spec(), self.options()).unwrap()
    }
}

/// A folder for one input's files.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &[u8]) -> PathBuf {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }
}

/// The sanitizer, the profiler and the reports of a run.
pub(crate) struct Watchers {
    sources: Sources,
    notes: Subscription<NoteReporter>,
    checker: Option<Checker>,
    profiler: Option<(Profiler, Folder)>,
}

impl Watchers {
    pub fn attach(setup: Setup, machine: &mut Machine, sources: &Sources) -> Self {
        let checker = setup.has(Setup::CHECK).then(|| Checker::attach(machine, sources, &[]));
        let profiler = setup.has(Setup::PROFILE).then(|| {
            let folder = Folder::new();
            let [stats, stats_csv, ops_csv, profile, perfetto, noc_trace] =
                ["json", "csv", "ops", "html", "perfetto", ""].map(|name| Some(folder.path(name)));
            let others = Outputs { top: Some(2), ..Outputs::default() };
            let outputs = Outputs { stats, stats_csv, ops_csv, profile, perfetto, noc_trace, ..others };
            let mut indices = 0..;
            let (next_launch, launches) = (Box::new(move || indices.next().unwrap()), Box::new(|| 0));
            let numbering = Numbering { opening: 0, next_launch, launches };
            (Profiler::attach(machine, sources, &outputs, numbering), folder)
        });
        Self { sources: sources.clone(), notes: NoteReporter::attach(machine, sources, &[], true), checker, profiler }
    }

    /// Writes every report of a run that has stopped so. `None` after a fault.
    pub fn report(mut self, machine: &mut Machine, stop: &Stop) -> Option<()> {
        let sources = &self.sources;
        black_box((machine.take_last_output(), machine.stats()));
        black_box(machine.subscriber(&self.notes).take_findings());
        for finding in self.checker.iter().flat_map(|checker| checker.take_findings(machine)) {
            black_box(finding.to_string());
        }
        if let Some((profiler, _)) = &mut self.profiler {
            let profile = profiler.finish(machine).unwrap();
            for (_, report) in profile.reports {
                report.unwrap().write(&profile.totals, None, &mut std::io::sink()).unwrap();
            }
        }
        black_box(match stop {
            Stop::Fault(fault) => sources.fault(machine, fault),
            Stop::Stuck => ttsim_debug::explain_hang(sources, machine),
            _ => ttsim_debug::core_positions(sources, machine),
        });
        (!matches!(stop, Stop::Fault(_))).then_some(())
    }
}

/// A program of the firmware's examples that runs on any grid.
pub(crate) fn grid_matmul(arch: Arch) -> &'static [u8] {
    arch.pick(
        include_bytes!("../../../firmware/examples/blackhole/grid_matmul.elf").as_slice(),
        include_bytes!("../../../firmware/examples/wormhole/grid_matmul.elf").as_slice(),
    )
}
