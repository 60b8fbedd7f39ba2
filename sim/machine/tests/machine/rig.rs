//! Assembles programs and runs them.

use std::ops::{Deref, DerefMut};
use std::process::Command;
use ttsim_base::{Breach, ChipId, CoreKind, Event, EventMask, Fault, Interest, Note, TileId};
use ttsim_chip::{ChipSpec, HostMemory, Options, Start};
use ttsim_machine::{EventQueue, HostPort, Machine, Stop, Subscription};
use ttsim_traces::{Cycle, LogicalCoord, TranslatedCoord};

pub const FIRST: TranslatedCoord = TranslatedCoord { x: 1, y: 2 };
/// Where `report` puts its values.
const RESULTS: u32 = 0x100;

const PRELUDE: &str = r"
    .option norelax
    .macro exit
        li a0, 0; li a7, 93; ecall
    .endm
    .macro put address, value
        li t5, \address; li t6, \value; sw t6, 0(t5)
    .endm
    .macro await address, value
        li t5, \address; li t6, \value
        99: fence; lw t4, 0(t5); bne t4, t6, 99b
    .endm
    .macro report index, register
        sw \register, 0x100 + 4 * (\index)(zero)
    .endm
    .macro no_l0
        csrsi 0x7c0, 8
    .endm
    .equ NIU, 0xFFB20000
    .equ ACKS, NIU + 0x204
    .equ READS, NIU + 0x208
    .equ READ, 0x10
    .equ ATOMIC, 0x11
    .equ POSTED_WRITE, 0x02
    .equ WRITE, 0x12
    .equ MULTICAST, 0x8120 | 0x80
    .macro prepare control, target_xy, target, return_xy, return, length
        await NIU + 0x40, 0
        put NIU, \target; put NIU + 8, \target_xy; put NIU + 0xC, \return; put NIU + 0x14, \return_xy
        put NIU + 0x1C, \control; put NIU + 0x20, \length
    .endm
    .macro request control, target_xy, target, return_xy, return, length
        prepare \control, \target_xy, \target, \return_xy, \return, \length
        put NIU + 0x40, 1
    .endm
";

/// Coordinates as the NIU's registers take them.
pub fn xy(x: u8, y: u8) -> u32 {
    u32::from(x) | u32::from(y) << 6
}

/// Position-independent code.
pub fn assemble(source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.s"), format!("{PRELUDE}\n{source}\n")).unwrap();
    let steps: [(&str, &[&str]); 3] = [
        ("as", &["-march=rv32imaf_zicsr_zba_zbb_zfh_zve32f", "-mabi=ilp32", "a.s", "-o", "a.o"]),
        ("ld", &["-melf32lriscv", "-Ttext=0", "-e0", "a.o", "-o", "a.elf"]),
        ("objcopy", &["-Obinary", "a.elf", "a.bin"]),
    ];
    for (tool, arguments) in steps {
        let done = Command::new(format!("riscv64-unknown-elf-{tool}")).args(arguments).current_dir(&folder).output();
        let done = done.expect("the RISC-V binutils are installed");
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    }
    std::fs::read(folder.path().join("a.bin")).unwrap()
}

/// A machine of one chip, as software addresses it, with a host's port and the notes that it has made.
pub struct Rig {
    pub machine: Machine,
    port: HostPort,
    notes: Subscription<EventQueue>,
}

impl Deref for Rig {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Machine {
        &mut self.machine
    }
}

impl Rig {
    pub fn new(spec: ChipSpec, options: Options) -> Self {
        let mut machine = Machine::new(spec, options).unwrap();
        let notes = machine.subscribe(EventQueue::default(), |_| EventMask::NOTES);
        Self { machine, port: HostPort::default(), notes }
    }

    pub fn id(&self, tile: TranslatedCoord) -> TileId {
        self.chip(ChipId::FIRST).resolve(tile).unwrap()
    }

    pub fn worker(&self, column: u8, row: u8) -> TranslatedCoord {
        self.spec().layout.translated(self.spec().worker(LogicalCoord { column, row }).unwrap())
    }

    pub fn read(&mut self, tile: TranslatedCoord, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        self.machine.read(self.machine.chip(ChipId::FIRST).resolve(tile)?, address, into)
    }

    pub fn write(&mut self, tile: TranslatedCoord, address: u64, data: &[u8]) -> Result<(), Breach> {
        self.port.write_tile(&mut self.machine, (ChipId::FIRST, tile), address, data)
    }

    pub fn start(&mut self, tile: TranslatedCoord, core: CoreKind, start: &Start) -> Result<(), Breach> {
        self.machine.start(self.id(tile).core(core), start)
    }

    pub fn bar_read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        self.port.read(&mut self.machine, ChipId::FIRST, address, into)
    }

    pub fn bar_write(&mut self, address: u64, data: &[u8]) -> Result<(), Breach> {
        self.port.write(&mut self.machine, ChipId::FIRST, address, data)
    }

    pub fn wait(&mut self, cycles: u32, host: &mut dyn HostMemory) -> Result<(), Fault> {
        self.port.wait(&mut self.machine, cycles, |machine, until| machine.run_with_host(until, host))
    }

    /// Collects every instruction that a tile's cores retire from now on.
    pub fn trace(&mut self, tile: TranslatedCoord) -> Subscription<EventQueue> {
        let queue = self.machine.subscribe(EventQueue::default(), |_| EventMask::empty());
        let interest = Interest { mask: EventMask::RETIRED, retiring: u8::MAX, ..Interest::default() };
        self.machine.set_interest(&queue, self.id(tile), interest);
        queue
    }

    /// The notes since the last call, each once, with the tile of its instruction.
    pub fn take_notes(&mut self) -> Vec<(TranslatedCoord, Note)> {
        let mut notes = Vec::new();
        for (tile, _, event) in std::mem::take(&mut self.machine.subscriber(&self.notes).0) {
            let Event::Note(note) = event else { panic!("{event:?} was not asked for") };
            let note = (self.spec().layout.translated(tile.place), *note);
            notes.extend((!notes.contains(&note)).then_some(note));
        }
        notes
    }
}

pub fn chip(options: Options) -> Rig {
    Rig::new(ChipSpec::named("blackhole").unwrap(), options)
}

pub fn launch(chip: &mut Rig, tile: TranslatedCoord, core: CoreKind, code: &[u8]) {
    let entry = 0x2_0000 + 0x1_0000 * core.index() as u32;
    chip.write(tile, entry.into(), code).unwrap();
    chip.start(tile, core, &Start { entry, ..Start::default() }).unwrap();
}

/// A chip with a program on the first tile's BRISC.
pub fn loaded(source: &str) -> Rig {
    let mut chip = chip(Options::default());
    launch(&mut chip, FIRST, CoreKind::Brisc, &assemble(source));
    chip
}

pub fn run(chip: &mut Rig) -> Stop {
    chip.run(Cycle(10_000_000))
}

pub fn word(chip: &mut Rig, tile: TranslatedCoord, address: u32) -> u32 {
    let mut bytes = [0; 4];
    chip.read(tile, address.into(), &mut bytes).unwrap();
    u32::from_le_bytes(bytes)
}

/// Runs a chip to its exit, and returns what the first tile reported.
pub fn results<const N: usize>(chip: &mut Rig) -> [u32; N] {
    assert_eq!(run(chip), Stop::Exited(0));
    std::array::from_fn(|index| word(chip, FIRST, RESULTS + 4 * index as u32))
}

/// The message of the fault that a program ends with.
pub fn fault(source: &str) -> String {
    match run(&mut loaded(source)) {
        Stop::Fault(fault) => fault.to_string(),
        other => panic!("{source}: {other:?}"),
    }
}
