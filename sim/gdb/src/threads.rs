//! GDB's threads, over a chip whose cores cannot be held back one by one.
//!
//! GDB expects one event at a time, and threads that stand still unless it resumes them. Holding a core would change
//! the timing, so the chip runs with all of its cores, and what they do waits in a queue. GDB's threads advance by
//! taking from that queue, and a thread is shown as its core with what is still queued undone.

use crate::log::{Arrival, Log, Retired, WatchHit};
use crate::settings::CoreFilter;
use crate::symbols::{Placement, Symbols};
use std::collections::VecDeque;
use ttsim_base::{Client, CoreId, CoreKind, Executed, Site};
use ttsim_chip::{Registers, TileView};
use ttsim_debug::{Sources, tile_name};
use ttsim_isa::rv32::Op;
use ttsim_machine::Machine;
use ttsim_traces::Cycle;

const RA: usize = 1;
const SP: usize = 2;
/// Return addresses are looked for so far above the stack pointer.
const STACK_BYTES: u32 = 64 << 10;
const TOP_OF_STACK_BYTES: usize = 1024;

/// Something that has happened to a thread.
pub(crate) enum Action {
    /// With its address and the next one, as GDB sees them.
    Instruction(Retired, [u32; 2]),
    /// An access to watched L1 in the tile of this thread.
    Access(CoreId, WatchHit),
    /// With the address that GDB sees.
    Arrival(Arrival, u32),
}

impl Action {
    pub(crate) fn thread(&self) -> CoreId {
        match *self {
            Self::Instruction(Retired { core, .. }, _)
            | Self::Access(core, _)
            | Self::Arrival(Arrival { core, .. }, _) => core,
        }
    }

    pub(crate) fn at(&self) -> Cycle {
        self.order().0
    }

    /// Its place in time. Within a cycle, the other units act before the cores.
    pub(crate) fn order(&self) -> Order {
        match self {
            Self::Instruction(retired, _) => (retired.at, Some((retired.core, retired.executed.serial))),
            Self::Access(_, hit) => (hit.at, None),
            Self::Arrival(arrival, _) => (arrival.at, Some((arrival.core, arrival.retired))),
        }
    }
}

/// See [`Action::order`].
pub(crate) type Order = (Cycle, Option<(CoreId, u64)>);

pub(crate) struct Threads {
    /// Sorted. A thread's number is its place here, counted from 1.
    pub(crate) all: Vec<CoreId>,
    pub(crate) symbols: Symbols,
    /// For each thread, the code around its last instruction that was logged, and the serial number that follows that.
    placements: Vec<(Placement, u64)>,
    /// What has been passed over in `queue`, since its thread was not resumed.
    pub(crate) held: VecDeque<Action>,
    pub(crate) queue: VecDeque<Action>,
}

impl Threads {
    pub(crate) fn new(machine: &Machine, cores: &CoreFilter, sources: Sources) -> Self {
        let tiles = machine.tiles().filter(|tile| tile.logical().is_some() || tile.link().is_some());
        let mut all: Vec<_> = tiles.flat_map(TileView::cores).filter(|&core| cores.has(core)).collect();
        all.sort_by_key(|&core| order(core));
        let (placements, (held, queue)) = (vec![Default::default(); all.len()], Default::default());
        Self { all, symbols: Symbols::new(sources), placements, held, queue }
    }

    pub(crate) fn sources(&self) -> &Sources {
        &self.symbols.sources
    }

    /// A core's place among the threads.
    pub(crate) fn index(&self, core: CoreId) -> Option<usize> {
        self.all.binary_search_by_key(&order(core), |&thread| order(thread)).ok()
    }

    pub(crate) fn has(&self, core: CoreId) -> bool {
        self.index(core).is_some()
    }

    /// The threads whose cores have ever left reset.
    pub(crate) fn started<'a>(&'a self, machine: &'a Machine) -> impl Iterator<Item = CoreId> + 'a {
        self.all.iter().copied().filter(|&thread| core_registers(machine, thread).is_some())
    }

    /// The first of them that runs a program. The base firmware of a link, which runs from the first cycle, is none.
    pub(crate) fn first_started(&self, machine: &Machine) -> Option<CoreId> {
        let has_program =
            |tile: TileView, kind| tile.logical().is_some() || self.sources().code(tile, tile.site(kind)).is_some();
        self.started(machine).find(|core| machine.tile(core.tile).is_some_and(|tile| has_program(tile, core.kind)))
    }

    /// Makes the programs known that a thread is in and has been called from, and its tile's firmware.
    pub(crate) fn find_programs(&mut self, machine: &Machine, thread: CoreId) {
        if let Some(protocol) = machine.tile(thread.tile).and_then(|tile| self.sources().launch_protocol(tile)) {
            self.symbols.shown(machine, thread.tile.core(CoreKind::Brisc), protocol.firmware.start);
        }
        let Registers { x, pc } = self.registers(machine, thread);
        self.symbols.shown(machine, thread, pc);
        self.symbols.shown_if_return(machine, thread, x[RA]);
        self.read(machine, thread, x[SP], &mut [0; TOP_OF_STACK_BYTES]);
    }

    /// Moves every thread to where its core is.
    pub(crate) fn show_present(&mut self) {
        (self.held, self.queue) = Default::default();
    }

    /// The threads' instructions and accesses in a log, in order. The machine has only just run them.
    pub(crate) fn actions(&mut self, machine: &Machine, log: &Log) -> Vec<Action> {
        let mut actions = Vec::from_iter(log.instructions.iter().filter_map(|it| self.instruction(machine, it)));
        for hit in &log.hits {
            let own = hit.tile.core(hit.origin.site.core);
            let is_logged = matches!(hit.origin.client, Client::Core(_))
                && log.instructions.iter().any(|retired| retired.core == own && retired.executed.access.is_some());
            // GDB reads the new value through the thread that stops, so that has to be on the same tile.
            let cores = machine.tile(hit.tile).filter(|_| !is_logged).into_iter().flat_map(TileView::cores);
            let threads = cores.filter(|&core| self.has(core) && core_registers(machine, core).is_some());
            actions.extend(threads.min_by_key(|&thread| thread != own).map(|it| Action::Access(it, hit.clone())));
        }
        actions.sort_by_key(Action::order);
        actions
    }

    fn instruction(&mut self, machine: &Machine, retired: &Retired) -> Option<Action> {
        let (index, Executed { site, next_pc, serial, in_spin, .. }) = (self.index(retired.core)?, retired.executed);
        let (placement, next_serial) = &mut self.placements[index];
        // A core that has run unseen may be in another kernel at the same addresses.
        if std::mem::replace(next_serial, serial + 1) != serial && !in_spin {
            *placement = Placement::default();
        }
        let shown = [site.pc, next_pc].map(|pc| {
            if !placement.range.contains(&pc) {
                *placement = self.symbols.placement(machine, retired.core, pc);
            }
            pc.wrapping_add(placement.shift)
        });
        Some(Action::Instruction(*retired, shown))
    }

    /// A core and a PC, then a line for each frame there.
    pub(crate) fn place(&self, machine: &Machine, core: CoreId, pc: u32) -> String {
        let code = machine.tile(core.tile).and_then(|tile| self.sources().code(tile, Site { core: core.kind, pc }));
        let frames = code.map(|code| code.frames(pc)).unwrap_or_default();
        let frames: String = frames.iter().map(|frame| format!("\n    in {frame}")).collect();
        format!("{}, PC {pc:#x}{frames}", thread_name(machine, core))
    }

    /// Who made an access, and for which instruction.
    pub(crate) fn describe_hit(&self, machine: &Machine, thread: CoreId, hit: &WatchHit) -> String {
        let mut issuer = CoreId { kind: hit.origin.site.core, ..thread };
        let unit = match hit.origin.client {
            Client::Core(kind) => kind.to_string(),
            Client::Unpacker(index) => format!("unpacker {index}"),
            Client::Packer => "a packer".into(),
            Client::Scalar => "the Scalar Unit".into(),
            Client::Mover => "the Mover".into(),
            Client::Noc(noc, place) => {
                issuer.tile.place = place;
                format!("NoC {noc}")
            }
            Client::Link => {
                let link = machine.tile(thread.tile).and_then(TileView::link).filter(|_| hit.write);
                issuer.tile = link.map_or(thread.tile, |link| link.peer);
                "the Ethernet link".into()
            }
            Client::Host => "the host".into(),
        };
        let (verb, range) = (if hit.write { "wrote" } else { "read" }, &hit.range);
        let at = ttsim_debug::cycle_name(machine, hit.at);
        let mut text = format!("{unit} {verb} {range:#x?} of {} in {at}", tile_name(machine.cluster(), thread.tile));
        if hit.origin.client != Client::Host {
            text += &format!("\n  for {}", self.place(machine, issuer, hit.origin.site.pc));
        }
        text
    }

    /// The instructions that a thread's core has run and the thread has not, latest first, with the addresses that GDB sees.
    fn ahead(&self, thread: CoreId) -> impl Iterator<Item = (&Executed, u32)> {
        self.held.iter().chain(&self.queue).rev().filter_map(move |action| match action {
            Action::Instruction(retired, [shown, _]) if retired.core == thread => Some((&retired.executed, *shown)),
            _ => None,
        })
    }

    /// For each thread, the instructions that GDB has seen it execute.
    pub(crate) fn progress(&self, machine: &Machine) -> Vec<u64> {
        let mut counts = Vec::from_iter(self.all.iter().map(|&thread| retired(machine, thread)));
        for action in self.held.iter().chain(&self.queue) {
            if let (Action::Instruction(retired, _), Some(index)) = (action, self.index(action.thread())) {
                counts[index] = counts[index].min(retired.executed.serial);
            }
        }
        counts
    }

    /// A thread's registers, as its core had them.
    pub(crate) fn registers(&self, machine: &Machine, thread: CoreId) -> Registers {
        let mut registers = core_registers(machine, thread).unwrap_or_default();
        for (executed, _) in self.ahead(thread) {
            registers.pc = executed.site.pc;
            if let Some(change) = executed.change {
                registers.x[usize::from(change.register)] = change.old;
            }
        }
        registers
    }

    /// The same with the addresses of instructions that GDB sees.
    pub(crate) fn shown_registers(&mut self, machine: &Machine, thread: CoreId) -> Registers {
        let (mut registers, next) = (self.registers(machine, thread), self.ahead(thread).last().map(|it| it.1));
        registers.pc = next.unwrap_or_else(|| self.symbols.shown(machine, thread, registers.pc));
        registers.x[RA] = self.symbols.shown_if_return(machine, thread, registers.x[RA]);
        registers
    }

    /// The address in a thread's tile for one of GDB's.
    pub(crate) fn address(&mut self, machine: &Machine, thread: CoreId, shown: u32) -> Option<u32> {
        let pc = self.registers(machine, thread).pc;
        self.symbols.address(machine, (thread, pc), shown)
    }

    /// The inverse of [`Self::shown_registers`]. `None` if they point into a kernel that the thread is not in.
    pub(crate) fn real_registers(&mut self, machine: &Machine, thread: CoreId, shown: &Registers) -> Option<Registers> {
        let (mut registers, before) = (shown.clone(), self.shown_registers(machine, thread));
        registers.pc = self.address(machine, thread, shown.pc)?;
        registers.x[RA] = match shown.x[RA] {
            same if same == before.x[RA] => self.registers(machine, thread).x[RA],
            other => self.address(machine, thread, other).unwrap_or(other),
        };
        Some(registers)
    }

    /// The aligned addresses and the earlier values of the words that a thread's core has stored to ahead of it,
    /// latest first.
    fn stored_ahead(&self, thread: CoreId) -> Vec<(u32, u32)> {
        let stores = self.ahead(thread).filter_map(|it| it.0.access).filter(|access| access.stored.is_some());
        stores.filter_map(|access| Some((access.address & !3, access.old_word?))).collect()
    }

    /// Fills as much of `into` as can be read without effect, and returns how much that is.
    pub(crate) fn read(&mut self, machine: &Machine, thread: CoreId, shown: u32, into: &mut [u8]) -> usize {
        if let Some(code) = self.symbols.kernel_code(shown) {
            return into.iter_mut().zip(code).map(|(place, byte)| *place = *byte).count();
        }
        let Some((address, tile)) = self.symbols.fixed_address(shown).zip(machine.tile(thread.tile)) else { return 0 };
        let (stored, stack) = (self.stored_ahead(thread), self.registers(machine, thread).x[SP]);
        let word = |address: u32| {
            let earlier = stored.iter().rfind(|word| word.0 == address).map(|word| word.1);
            let word = earlier.or_else(|| tile.word(thread.kind, address))?;
            let is_on_stack = address.wrapping_sub(stack) < STACK_BYTES;
            Some(if is_on_stack { self.symbols.shown_if_return(machine, thread, word) } else { word })
        };
        let bytes = (address & !3..=u32::MAX).step_by(4).map_while(word).flat_map(u32::to_le_bytes);
        into.iter_mut().zip(bytes.skip(address as usize % 4)).map(|(place, byte)| *place = byte).count()
    }

    /// Takes a core back to where its thread is, so that it can be changed. That fails if the rest of the chip may have
    /// seen what it has done since.
    pub(crate) fn take_back(&mut self, machine: &mut Machine, thread: CoreId) -> Option<()> {
        let l1_bytes = machine.spec().l1_bytes;
        let is_private = |(executed, _): (&Executed, u32)| {
            !matches!(executed.instruction.op, Op::Ttinsn | Op::Ecall | Op::Ebreak | Op::Mret | Op::Extension)
                && executed.access.is_none_or(|access| {
                    executed.in_spin
                        || access.old_word.is_some() && (access.stored.is_none() || access.address >= l1_bytes)
                })
        };
        if !self.ahead(thread).all(is_private) {
            return None;
        }
        if self.ahead(thread).next().is_some() {
            let registers = self.registers(machine, thread);
            for (address, word) in self.stored_ahead(thread) {
                machine.write_as(thread, address, &word.to_le_bytes()).ok()?;
            }
            machine.set_registers(thread, &registers);
            for queue in [&mut self.held, &mut self.queue] {
                queue.retain(|it| !matches!(it, Action::Instruction(retired, _) if retired.core == thread));
            }
        }
        Some(())
    }
}

/// Row by row.
fn order(core: CoreId) -> impl Ord {
    (core.tile.chip, core.tile.place.y, core.tile.place.x, core.kind)
}

/// A core's registers, if it has ever left reset.
pub(crate) fn core_registers(machine: &Machine, core: CoreId) -> Option<Registers> {
    machine.tile(core.tile)?.registers(core.kind)
}

pub(crate) fn thread_name(machine: &Machine, core: CoreId) -> String {
    format!("{}, {}", tile_name(machine.cluster(), core.tile), core.kind)
}

/// The instructions that a core has executed.
pub(crate) fn retired(machine: &Machine, core: CoreId) -> u64 {
    machine.tile(core.tile).map_or(0, |tile| tile.retired(core.kind))
}
