//! What each core and Tensix thread waits for, in its software's terms.

use super::poll::{Poll, polls};
use crate::launch::Launch;
use crate::report::count;
use crate::sources::Sources;
use ttsim_base::{CoreId, CoreKind, Site, TileId, Verb};
use ttsim_chip::{Activity, Progress, Register, TileView};
use ttsim_tensix::Stall;

/// The Tensix semaphore with which both runtimes hand Dst from the math thread to the pack thread and back.
pub(crate) const DST_SEMAPHORE: u8 = 1;

/// What can end a wait.
#[derive(Clone, Copy, Debug)]
pub(super) enum Need {
    /// A write to a word of L1 or a stream register.
    Word(Poll),
    /// A use of a Tensix semaphore.
    Semaphore(u8),
    /// Something that only this core of the tile does.
    Core(CoreKind),
    /// Nothing that another core can do.
    Nobody,
    /// The core is not waiting.
    Nothing,
}

pub(super) struct Waiter {
    pub(super) tile: TileId,
    pub(super) site: Site,
    pub(super) need: Need,
    /// A predicate: "waits for ...".
    pub(super) what: String,
    /// The lines of its backtrace.
    pub(super) lines: String,
    /// An earlier instruction of the tile that bears on the wait: its core, what it did, and its lines.
    pub(super) clue: Option<(CoreKind, String, String)>,
}

impl Waiter {
    pub(super) fn core(&self) -> CoreId {
        self.tile.core(self.site.core)
    }
}

/// The cores of a tile that are in a kernel, and the threads that are stuck on a kernel's instruction.
pub(super) fn waiters(sources: &Sources, tile: TileView) -> Vec<Waiter> {
    let mut waiters = Vec::new();
    let at = |site, registers, (need, what)| Waiter {
        tile: tile.id(),
        site,
        need,
        what,
        lines: sources.source_lines(tile, site, registers),
        clue: None,
    };
    for status in (0..3).filter_map(|thread| tile.thread(thread)).filter(|it| sources.is_kernel(tile, it.site)) {
        waiters.push(at(status.wait_site.unwrap_or(status.site), None, stalled(status.stall)));
    }
    for core in tile.cores().map(|core| core.kind) {
        let (site, activity, registers) = (tile.site(core), tile.activity(core), tile.registers(core).map(|it| it.x));
        if activity == Activity::Stopped || !sources.is_kernel(tile, site) {
            continue;
        }
        waiters.push(match activity {
            Activity::Spinning(watched) => {
                let launch = sources.launch(tile);
                let is_signal = |poll: &Poll| {
                    tile.register(poll.address) != Register::Other || launch.semaphore(poll.address).is_some()
                };
                match polls(tile, core, watched).into_iter().max_by_key(is_signal) {
                    Some(poll) => Waiter {
                        clue: clue(sources, tile, core, poll),
                        ..at(Site { core, pc: poll.pc }, Some(poll.registers), polling(tile, &launch, core, poll))
                    },
                    None if watched.is_empty() => at(site, registers, (Need::Nobody, "loops for ever".into())),
                    None => at(site, registers, (Need::Nobody, format!("polls the word at {:#x}", watched[0].0))),
                }
            }
            Activity::Blocked(address) => at(site, registers, blocked(tile, core, address)),
            _ => at(site, registers, (Need::Nothing, "is running".into())),
        });
    }
    waiters
}

fn stalled(stall: Stall) -> (Need, String) {
    let (need, purpose) = match stall {
        Stall::SemaphoreZero(DST_SEMAPHORE) => (Need::Core(CoreKind::Trisc1), "for the math thread to commit Dst"),
        Stall::SemaphoreAtMax(DST_SEMAPHORE) => (Need::Core(CoreKind::Trisc2), "for the pack thread to release Dst"),
        Stall::SemaphoreZero(index) | Stall::SemaphoreAtMax(index) => (Need::Semaphore(index), "for another thread"),
        Stall::SrcNotValid(_) => (Need::Core(CoreKind::Trisc0), "for an operand"),
        Stall::SrcNotFree(_) => (Need::Core(CoreKind::Trisc1), "for the math thread to use an operand"),
        Stall::Mutex { holder, .. } => (Need::Core(CoreKind::ALL[usize::from(holder) % 3 + 1]), "for another thread"),
        _ => (Need::Nobody, "in the coprocessor"),
    };
    (need, format!("waits {purpose}: {stall}"))
}

fn blocked(tile: TileView, core: CoreKind, address: u32) -> (Need, String) {
    match tile.register(address) {
        Register::Mailbox(other) => (Need::Core(other), format!("waits on its mailbox with {other}")),
        Register::Niu(noc) => (Need::Nobody, format!("waits for the NIU of NoC {noc} to take a command")),
        Register::Push if core == CoreKind::Ncrisc => (Need::Nobody, "has run into zeroed memory".into()),
        Register::Push => (Need::Core(core), "waits for room in its Tensix instruction FIFO".into()),
        Register::PcBuf => (Need::Core(core), "waits for its Tensix thread, or on a PCBuf".into()),
        _ => (Need::Core(core), format!("waits for the coprocessor to allow an access to {address:#x}")),
    }
}

fn polling(tile: TileView, launch: &Launch, core: CoreKind, poll: Poll) -> (Need, String) {
    let Poll { address, value, awaited, .. } = poll;
    let register = tile.register(address);
    if let Register::StreamSize(index) | Register::StreamStart(index) = register
        && let Some(buffer) = launch.buffer(index)
    {
        let [pushed, popped] = buffer.counts(tile);
        let (pages, awaited) = (buffer.pages, awaited as u16);
        let (wanted, what) = match register {
            Register::StreamSize(_) => (u32::from(awaited.wrapping_sub(popped)), "page"),
            _ => (pages.saturating_add_signed((awaited.wrapping_sub(pushed) as i16).into()), "free page"),
        };
        let excess = if wanted > pages { ", more than it can ever have" } else { "" };
        let wanted = format!("{} in circular buffer {index}{excess}", count(wanted, what));
        return (Need::Word(poll), format!("waits for {wanted} (capacity {pages}, {pushed} pushed, {popped} popped)"));
    }
    let word = |name: String| (Need::Word(poll), format!("waits for {name} to become {awaited}; it holds {value}"));
    match register {
        Register::Counter(noc, progress) => (Need::Nobody, barrier(noc, progress, poll)),
        Register::Niu(noc) => (Need::Nobody, format!("waits for the NIU of NoC {noc}, on its register {address:#x}")),
        Register::Transmitter => (Need::Nobody, "waits for its TX queue to take a command".into()),
        Register::Semaphore(index) => (Need::Semaphore(index), word(format!("Tensix semaphore {index}")).1),
        Register::Mailbox(_) => blocked(tile, core, address),
        Register::Stream | Register::StreamSize(_) | Register::StreamStart(_) if tile.logical().is_none() => {
            word(format!("the stream register at {address:#x}"))
        }
        Register::StreamSize(index) | Register::StreamStart(index) => {
            word(format!("a counter of circular buffer {index}, which this tile does not have,"))
        }
        _ => word(match launch.semaphore(address) {
            Some(index) => format!("semaphore {index} (at {address:#x})"),
            None => format!("the word at {address:#x}"),
        }),
    }
}

fn barrier(noc: u8, progress: Progress, Poll { value, awaited, .. }: Poll) -> String {
    let (what, done) = match progress {
        Progress::Answered(Verb::Read) => ("read responses".into(), "received"),
        Progress::Answered(Verb::Write) => ("write acknowledgements".into(), "received"),
        Progress::Answered(Verb::Atomic) => ("responses to atomics".into(), "received"),
        Progress::Sent { .. } => ("writes to leave".into(), "sent"),
        Progress::Outstanding(id) | Progress::Outgoing(id) => (format!("the requests of transaction {id}"), "counted"),
    };
    format!("waits for {what} on NoC {noc}: {awaited} expected, {value} {done}")
}

fn clue(sources: &Sources, tile: TileView, core: CoreKind, poll: Poll) -> Option<(CoreKind, String, String)> {
    let (site, what) = match tile.register(poll.address) {
        // The last store to such a register may have been the other chip's.
        Register::StreamSize(_) | Register::StreamStart(_) if tile.logical().is_none() => return None,
        register @ Register::StreamSize(_) => (tile.last_store(register)?, "the last push".into()),
        register @ Register::StreamStart(_) => (tile.last_store(register)?, "the last pop".into()),
        Register::Counter(noc, Progress::Answered(Verb::Write | Verb::Atomic) | Progress::Outstanding(_)) => {
            let (site, receivers) = tile.last_multicast(noc).filter(|(site, _)| site.core == core)?;
            sources.code(tile, tile.site(core)).filter(|code| code.contains(site.pc))?;
            (site, format!("the last multicast, which {} can answer,", count(receivers as u64, "tile")))
        }
        _ => return None,
    };
    sources.is_kernel(tile, site).then(|| (site.core, what, sources.source_lines(tile, site, None)))
}
