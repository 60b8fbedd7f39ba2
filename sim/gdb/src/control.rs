//! Breakpoints, watchpoints and stepping, over a chip whose cores cannot be held back one by one.
//!
//! GDB expects one event at a time, and threads that stand still unless it resumes them. Holding a core would change
//! the timing, so the chip runs a cycle at a time with all of its cores, and what they do waits in a queue. GDB's
//! threads advance by taking from that queue, and a thread is shown as its core with what is still queued undone.

use crate::log::{Log, Retired, WatchHit};
use crate::settings::CoreFilter;
use gdbstub::target::ext::breakpoints::WatchKind;
use std::collections::VecDeque;
use std::ops::Range;
use ttsim_base::{Client, CoreId, Executed, Site};
use ttsim_chip::{Registers, TileView};
use ttsim_debug::{Sources, tile_name};
use ttsim_isa::rv32::Op;
use ttsim_machine::{Machine, Stop};
use ttsim_reports::table::printable;
use ttsim_traces::Cycle;

/// The most that waits for threads that GDB has not resumed. Beyond it they move on unseen.
const MOST_HELD: usize = 1 << 18;

enum Pending {
    Instruction(Retired),
    /// An access to watched L1 in the tile of this thread, and its cycle.
    Access(CoreId, WatchHit, Cycle),
}

impl Pending {
    fn thread(&self) -> CoreId {
        match self {
            Self::Instruction(retired) => retired.core,
            Self::Access(thread, ..) => *thread,
        }
    }
}

/// Why a thread has stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Breakpoint,
    /// The kind and the first address of the watchpoint.
    Watchpoint(WatchKind, u32),
    /// A step has ended, or a kernel has begun.
    Trap,
    Fault,
    Hang,
}

pub(crate) struct Event {
    pub(crate) thread: CoreId,
    pub(crate) cause: Cause,
    /// What to print in GDB's console.
    pub(crate) message: Option<String>,
}

/// What GDB has asked of the threads.
#[derive(Default)]
pub(crate) struct Resumption {
    pub(crate) stepped: Vec<CoreId>,
    pub(crate) continued: Vec<CoreId>,
    /// The others stay where they are.
    pub(crate) locked: bool,
}

impl Resumption {
    pub(crate) fn includes(&self, thread: CoreId) -> bool {
        !self.locked || self.stepped.contains(&thread) || self.continued.contains(&thread)
    }
}

pub(crate) struct Control {
    /// Sorted. A thread's number is its place here, counted from 1.
    pub(crate) threads: Vec<CoreId>,
    pub(crate) sources: Sources,
    /// An address is here as often as GDB has set it.
    pub(crate) breakpoints: Vec<u32>,
    pub(crate) watchpoints: Vec<(Range<u32>, WatchKind)>,
    /// Stop as a core enters a kernel whose path has this text.
    pub(crate) caught_kernel: Option<String>,
    pub(crate) resumption: Resumption,
    /// Whether GDB has been told of a hang, and has changed nothing since.
    pub(crate) knows_of_hang: bool,
    /// Whether GDB has changed the machine since the log was last told.
    pub(crate) has_written: bool,
    /// What has been passed over in `queue`, since its thread was not resumed.
    held: VecDeque<Pending>,
    queue: VecDeque<Pending>,
    /// Parked cores that may yet meet a breakpoint in their loop, and since when each has been followed.
    spins: Vec<(CoreId, Cycle)>,
}

impl Control {
    pub(crate) fn new(machine: &Machine, cores: &CoreFilter, sources: Sources) -> Self {
        let tiles = machine.tiles().filter(|tile| tile.logical().is_some() || tile.link().is_some());
        let mut threads: Vec<_> = tiles.flat_map(TileView::cores).filter(|&core| cores.has(core)).collect();
        threads.sort_by_key(|&core| order(core));
        Self {
            threads,
            sources,
            breakpoints: Vec::new(),
            watchpoints: Vec::new(),
            caught_kernel: None,
            resumption: Resumption::default(),
            knows_of_hang: false,
            has_written: false,
            held: VecDeque::new(),
            queue: VecDeque::new(),
            spins: Vec::new(),
        }
    }

    /// A core's place among the threads.
    pub(crate) fn index(&self, core: CoreId) -> Option<usize> {
        self.threads.binary_search_by_key(&order(core), |&thread| order(thread)).ok()
    }

    pub(crate) fn has(&self, core: CoreId) -> bool {
        self.index(core).is_some()
    }

    /// The threads whose cores have ever left reset.
    pub(crate) fn started<'a>(&'a self, machine: &'a Machine) -> impl Iterator<Item = CoreId> + 'a {
        self.threads.iter().copied().filter(|&thread| core_registers(machine, thread).is_some())
    }

    /// The first of them that runs a program. The base firmware of a link, which runs from the first cycle, is none.
    pub(crate) fn first_started(&self, machine: &Machine) -> Option<CoreId> {
        let has_program =
            |tile: TileView, kind| tile.logical().is_some() || self.sources.code(tile, tile.site(kind)).is_some();
        self.started(machine).find(|core| machine.tile(core.tile).is_some_and(|tile| has_program(tile, core.kind)))
    }

    /// Whether each instruction has to be looked at.
    pub(crate) fn is_watchful(&self) -> bool {
        let Resumption { stepped, locked, .. } = &self.resumption;
        !(self.breakpoints.is_empty() && self.watchpoints.is_empty() && stepped.is_empty())
            || *locked
            || self.caught_kernel.is_some()
    }

    /// Puts what GDB has asked for into effect.
    pub(crate) fn resume(&mut self, machine: &Machine) {
        self.held.append(&mut self.queue);
        std::mem::swap(&mut self.held, &mut self.queue);
        let followed = |&&thread: &&CoreId| self.is_watchful() && self.resumption.includes(thread);
        self.spins = self.threads.iter().filter(followed).map(|&thread| (thread, machine.horizon())).collect();
    }

    /// Forgets all that GDB has asked for.
    pub(crate) fn release(&mut self, machine: &Machine) {
        (self.breakpoints, self.watchpoints, self.caught_kernel, self.resumption) = Default::default();
        self.show_present();
        self.resume(machine);
    }

    /// Moves every thread to where its core is.
    pub(crate) fn show_present(&mut self) {
        (self.held, self.queue) = Default::default();
    }

    /// How far the chip may run before the next look at it, if there is a limit.
    pub(crate) fn limit(&self, machine: &Machine) -> Option<Cycle> {
        self.is_watchful().then(|| if self.spins.is_empty() { machine.next_activity() } else { machine.horizon() } + 1)
    }

    /// Keeps parked cores going until each has been round its loop. Takes and returns why the chip, which was to run to
    /// `end`, has stopped.
    pub(crate) fn follow_spins(&mut self, machine: &mut Machine, mut stop: Stop, end: Cycle) -> Stop {
        // The first round may have begun before the core was followed.
        let now = machine.horizon();
        self.spins.retain(|&(core, since)| {
            machine
                .tile(core.tile)
                .and_then(|tile| tile.spin_period(core.kind))
                .is_some_and(|period| now - since <= 2 * period)
        });
        if stop == Stop::Stuck && !self.spins.is_empty() {
            machine.skip_to(end);
            stop = Stop::Reached;
        }
        self.spins.iter().for_each(|&(core, _)| machine.follow_spin(core));
        stop
    }

    /// Empties the log into the queue.
    pub(crate) fn collect(&mut self, machine: &Machine, log: &mut Log) {
        let (now, watchful) = (machine.horizon(), self.is_watchful());
        log.instructions.retain(|retired| watchful && self.has(retired.core));
        self.spins.extend(log.instructions.iter().filter(|it| it.executed.begins_spin).map(|it| (it.core, now)));
        self.queue.extend(log.instructions.iter().copied().map(Pending::Instruction));
        for hit in log.hits.drain(..) {
            let own = hit.tile.core(hit.origin.site.core);
            let is_logged = matches!(hit.origin.client, Client::Core(_))
                && log.instructions.iter().any(|retired| retired.core == own && retired.executed.access.is_some());
            // GDB reads the new value through the thread that stops, so that has to be on the same tile.
            let on_tile = self.started(machine).filter(|thread| thread.tile == hit.tile && !is_logged);
            let thread = on_tile.min_by_key(|&thread| thread != own);
            self.queue.extend(thread.map(|thread| Pending::Access(thread, hit, Cycle(now.0.saturating_sub(1)))));
        }
    }

    /// Lets the resumed threads take from the queue until one has to stop.
    pub(crate) fn next_event(&mut self, machine: &Machine) -> Option<Event> {
        while let Some(pending) = self.queue.pop_front() {
            let thread = pending.thread();
            let (cause, message) = match &pending {
                _ if !self.resumption.includes(thread) => {
                    self.held.push_back(pending);
                    self.held.drain(..self.held.len().saturating_sub(MOST_HELD));
                    continue;
                }
                // The thread has come here by a reset or an interrupt, or stood here when the breakpoint was set.
                Pending::Instruction(retired) if self.breakpoints.contains(&retired.executed.site.pc) => {
                    self.queue.push_front(pending);
                    (Some(Cause::Breakpoint), None)
                }
                Pending::Instruction(retired) => match self.entered_kernel(machine, retired) {
                    Some(message) => (Some(Cause::Trap), Some(message)),
                    None => (self.cause_after(retired), None),
                },
                Pending::Access(_, hit, at) => {
                    let cause = self.watchpoint(&hit.range, !hit.write, hit.write);
                    (cause, cause.map(|_| self.describe_hit(machine, thread, hit, *at)))
                }
            };
            if let Some(cause) = cause {
                return Some(Event { thread, cause, message });
            }
        }
        None
    }

    fn cause_after(&self, &Retired { core, ref executed, .. }: &Retired) -> Option<Cause> {
        let watched = executed.access.and_then(|access| {
            let range = access.address..access.address.saturating_add(access.bytes);
            self.watchpoint(&range, access.loads, access.stored.is_some())
        });
        watched
            .or(self.resumption.stepped.contains(&core).then_some(Cause::Trap))
            .or(self.breakpoints.contains(&executed.next_pc).then_some(Cause::Breakpoint))
    }

    fn watchpoint(&self, range: &Range<u32>, reads: bool, writes: bool) -> Option<Cause> {
        self.watchpoints.iter().find_map(|&(Range { start, end }, kind)| {
            let applies = reads && kind != WatchKind::Write || writes && kind != WatchKind::Read;
            (applies && start < range.end && range.start < end).then_some(Cause::Watchpoint(kind, start))
        })
    }

    /// Firmware enters a kernel by an indirect jump, or by a reset to the start of an instruction RAM.
    fn entered_kernel(&mut self, machine: &Machine, &Retired { core, ref executed, .. }: &Retired) -> Option<String> {
        let (jumps, beyond_l1) = (executed.instruction.op == Op::Jalr, executed.site.pc >= machine.spec().l1_bytes);
        let wanted = self.caught_kernel.as_ref().filter(|_| jumps || beyond_l1)?;
        let site = Site { core: core.kind, pc: executed.next_pc };
        let tile = machine.tile(core.tile)?;
        let was_reset = beyond_l1 && tile.code_memory(site).0 == executed.site.pc;
        if !jumps && !was_reset {
            return None;
        }
        let code = self.sources.code(tile, site)?;
        let path = code.image.name();
        if code.is_system || !was_reset && code.contains(executed.site.pc) || !path.contains(wanted) {
            return None;
        }
        self.caught_kernel = None;
        Some(format!("{} enters {}", thread_name(machine, core), printable(path)))
    }

    fn describe_hit(&self, machine: &Machine, thread: CoreId, hit: &WatchHit, at: Cycle) -> String {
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
        let at = ttsim_debug::cycle_name(machine, at);
        let mut text = format!("{unit} {verb} {range:#x?} of {} in {at}", tile_name(machine.cluster(), thread.tile));
        if hit.origin.client != Client::Host {
            text += &format!("\n  for {}", self.place(machine, issuer, hit.origin.site.pc));
        }
        text
    }

    /// A core and a PC, then a line for each frame there.
    pub(crate) fn place(&self, machine: &Machine, core: CoreId, pc: u32) -> String {
        let code = machine.tile(core.tile).and_then(|tile| self.sources.code(tile, Site { core: core.kind, pc }));
        let frames = code.map(|code| code.frames(pc)).unwrap_or_default();
        let frames: String = frames.iter().map(|frame| format!("\n    in {frame}")).collect();
        format!("{}, PC {pc:#x}{frames}", thread_name(machine, core))
    }

    /// The instructions that a thread's core has run and the thread has not, latest first.
    fn ahead(&self, thread: CoreId) -> impl Iterator<Item = &Executed> {
        self.held.iter().chain(&self.queue).rev().filter_map(move |pending| match pending {
            Pending::Instruction(retired) if retired.core == thread => Some(&retired.executed),
            _ => None,
        })
    }

    pub(crate) fn registers(&self, machine: &Machine, thread: CoreId) -> Registers {
        let mut registers = core_registers(machine, thread).unwrap_or_default();
        for executed in self.ahead(thread) {
            registers.pc = executed.site.pc;
            if let Some(change) = executed.change {
                registers.x[usize::from(change.register)] = change.old;
            }
        }
        registers
    }

    /// The aligned addresses and the earlier values of the words that a thread's core has stored to ahead of it,
    /// latest first.
    fn stored_ahead(&self, thread: CoreId) -> Vec<(u32, u32)> {
        let stores = self.ahead(thread).filter_map(|executed| executed.access).filter(|access| access.stored.is_some());
        stores.filter_map(|access| Some((access.address & !3, access.old_word?))).collect()
    }

    /// Fills as much of `into` as can be read without effect, and returns how much that is.
    pub(crate) fn read(&self, machine: &Machine, thread: CoreId, address: u32, into: &mut [u8]) -> usize {
        let (tile, stored) = (machine.tile(thread.tile), self.stored_ahead(thread));
        let byte = |address: u32| {
            let earlier = stored.iter().rfind(|word| word.0 == address & !3).map(|word| word.1);
            Some(earlier.or_else(|| tile?.word(thread.kind, address))?.to_le_bytes()[address as usize % 4])
        };
        into.iter_mut().zip((address..=u32::MAX).map_while(byte)).map(|(place, byte)| *place = byte).count()
    }

    /// Changes a thread. Its core is first taken back to where the thread is, which fails if the rest of the chip may
    /// have seen what it has done since.
    pub(crate) fn change<T>(
        &mut self,
        machine: &mut Machine,
        thread: CoreId,
        write: impl FnOnce(&mut Machine) -> T,
    ) -> Option<T> {
        let l1_bytes = machine.spec().l1_bytes;
        let is_private = |executed: &Executed| {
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
                queue.retain(|it| !matches!(it, Pending::Instruction(retired) if retired.core == thread));
            }
        }
        let result = write(machine);
        (self.has_written, self.knows_of_hang) = (true, false);
        Some(result)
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
