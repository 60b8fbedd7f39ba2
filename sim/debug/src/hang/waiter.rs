//! What each core and Tensix thread waits for, in its software's terms.

use super::fixes;
use super::livelock::{Loop, Loops};
use super::poll::{Poll, polls, stale_poll};
use crate::launch::Launch;
use crate::report::{count, tile_name};
use crate::sources::Sources;
use ttsim_base::{CoreId, CoreKind, Site, TileId, Verb};
use ttsim_chip::{Activity, Progress, Register, TileKind, TileView};
use ttsim_machine::Machine;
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
    /// How such a wait is usually mended, if it is the cause.
    pub(super) fix: Option<&'static str>,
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

/// A waiter's `need`, `what` and `fix`.
type Wait = (Need, String, Option<&'static str>);

/// The cores of a tile that are in a kernel, and the threads that are stuck on a kernel's instruction.
pub(super) fn waiters(sources: &Sources, machine: &Machine, tile: TileView, loops: &Loops) -> Vec<Waiter> {
    let mut waiters = Vec::new();
    let at = |site, registers, (need, what, fix): Wait| Waiter {
        tile: tile.id(),
        site,
        need,
        what,
        fix,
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
        let at_poll = |poll: Poll, wait| at(Site { core, pc: poll.pc }, Some(poll.registers), wait);
        let at_own_poll = |poll| Waiter {
            clue: clue(sources, tile, core, poll),
            ..at_poll(poll, polling(tile, &sources.launch(tile), core, poll))
        };
        let (endless, is_spinning) = (loops.get(&tile.id().core(core)), matches!(activity, Activity::Spinning(_)));
        let stale = (is_spinning || endless.is_some()).then(|| stale_poll(tile, core)).flatten();
        waiters.push(match (activity, endless, stale) {
            (.., Some(poll)) => at_poll(poll, staleness(&sources.launch(tile), poll)),
            (_, Some(&endless @ Loop { pc, polled, fetched_from, .. }), _) => {
                let watched = polled.and_then(|address| Some((address, tile.word(core, address)?)));
                let poll = watched.filter(|_| fetched_from.is_none()).and_then(|word| polls(tile, core, &[word]).pop());
                poll.map_or_else(|| at(Site { core, pc }, None, looping(sources, machine, tile, endless)), at_own_poll)
            }
            (Activity::Spinning(watched), ..) => {
                let launch = sources.launch(tile);
                let is_signal = |poll: &Poll| {
                    tile.register(poll.address) != Register::Other || launch.semaphore(poll.address).is_some()
                };
                match polls(tile, core, watched).into_iter().max_by_key(is_signal) {
                    Some(poll) => at_own_poll(poll),
                    None if watched.is_empty() => {
                        at(site, registers, (Need::Nobody, "loops for ever".into(), fixes::LOOP))
                    }
                    None => {
                        let what = format!("polls the word at {:#x}", watched[0].0);
                        at(site, registers, (Need::Nobody, what, fixes::WORD))
                    }
                }
            }
            (Activity::Blocked(address), ..) => at(site, registers, blocked(tile, core, address)),
            _ => at(site, registers, (Need::Nothing, "is running".into(), None)),
        });
    }
    waiters
}

fn word_name(launch: &Launch, address: u32) -> String {
    match launch.semaphore(address) {
        Some(index) => format!("semaphore {index} (at {address:#x})"),
        None => format!("the word at {address:#x}"),
    }
}

fn staleness(launch: &Launch, Poll { address, value, awaited, .. }: Poll) -> Wait {
    let name = word_name(launch, address);
    let what =
        format!("polls {name} through a stale line of its data cache: the cache holds {value}, but L1 holds {awaited}");
    (Need::Nobody, what, fixes::STALE)
}

/// A livelock whose awaited value is not known.
fn looping(sources: &Sources, machine: &Machine, tile: TileView, endless: Loop) -> Wait {
    let Some(address) = endless.polled else { return (Need::Nobody, "loops for ever".into(), fixes::LOOP) };
    // A launch has its semaphores at the same addresses on all of its tiles, and the other tile may have finished.
    let launch = sources.launch(tile);
    let word = match endless.fetched_from.map(|(far, address)| (far, address, tile.spec.layout.kind(far.place))) {
        None => word_name(&launch, address),
        Some((_, address, Some(TileKind::Dram(channel)))) => {
            format!("the word at {address:#x} of DRAM channel {channel} over the NoC")
        }
        Some((far, address, _)) => {
            format!("{} of {} over the NoC", word_name(&launch, address as u32), tile_name(machine.cluster(), far))
        }
    };
    let value = tile.peek(address).unwrap_or(0);
    let value = if value < 1 << 16 { value.to_string() } else { format!("{value:#x}") };
    (
        Need::Nobody,
        format!("polls {word} in a loop that cannot end: the word holds {value}, and nothing changes it"),
        fixes::WORD,
    )
}

fn stalled(stall: Stall) -> Wait {
    let (need, purpose) = match stall {
        Stall::SemaphoreZero(DST_SEMAPHORE) => (Need::Core(CoreKind::Trisc1), "for the math thread to commit Dst"),
        Stall::SemaphoreAtMax(DST_SEMAPHORE) => (Need::Core(CoreKind::Trisc2), "for the pack thread to release Dst"),
        Stall::SemaphoreZero(index) | Stall::SemaphoreAtMax(index) => (Need::Semaphore(index), "for another thread"),
        Stall::SrcNotValid(_) => (Need::Core(CoreKind::Trisc0), "for an operand"),
        Stall::SrcNotFree(_) => (Need::Core(CoreKind::Trisc1), "for the math thread to use an operand"),
        Stall::Mutex { holder, .. } => (Need::Core(CoreKind::ALL[usize::from(holder) % 3 + 1]), "for another thread"),
        _ => (Need::Nobody, "in the coprocessor"),
    };
    let fix = match stall {
        Stall::SemaphoreZero(DST_SEMAPHORE) | Stall::SemaphoreAtMax(DST_SEMAPHORE) => fixes::DST,
        Stall::SrcNotValid(_) | Stall::SrcNotFree(_) => fixes::OPERANDS,
        _ => None,
    };
    (need, format!("waits {purpose}: {stall}"), fix)
}

fn blocked(tile: TileView, core: CoreKind, address: u32) -> Wait {
    let (need, what) = match tile.register(address) {
        Register::Mailbox(other) => (Need::Core(other), format!("waits on its mailbox with {other}")),
        Register::Niu(noc) => (Need::Nobody, format!("waits for the NIU of NoC {noc} to accept a command")),
        Register::Push if core == CoreKind::Ncrisc => (Need::Nobody, "has run into zeroed memory".into()),
        Register::Push => (Need::Core(core), "waits for room in its Tensix instruction FIFO".into()),
        Register::PcBuf => (Need::Core(core), "waits for its Tensix thread, or on a PCBuf".into()),
        _ => (Need::Core(core), format!("waits for the coprocessor to allow an access to {address:#x}")),
    };
    (need, what, None)
}

fn polling(tile: TileView, launch: &Launch, core: CoreKind, poll: Poll) -> Wait {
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
        let excess = if wanted > pages { ", more than the buffer can hold" } else { "" };
        let wanted = format!("{} in circular buffer {index}{excess}", count(wanted, what));
        let what = format!("waits for {wanted} (capacity {pages}, {pushed} pushed, {popped} popped)");
        return (Need::Word(poll), what, fixes::BUFFER);
    }
    let word = |name: String| {
        (Need::Word(poll), format!("waits for {name} to become {awaited}; it holds {value}"), fixes::WORD)
    };
    match register {
        Register::Counter(noc, progress) => (Need::Nobody, barrier(noc, progress, poll), fixes::BARRIER),
        Register::Niu(noc) => (Need::Nobody, format!("polls register {address:#x} of the NIU of NoC {noc}"), None),
        Register::Transmitter => (Need::Nobody, "waits for its TX queue to accept a command".into(), None),
        Register::Semaphore(index) => (Need::Semaphore(index), word(format!("Tensix semaphore {index}")).1, None),
        Register::Mailbox(_) => blocked(tile, core, address),
        Register::Stream | Register::StreamSize(_) | Register::StreamStart(_) if tile.logical().is_none() => {
            word(format!("the stream register at {address:#x}"))
        }
        Register::StreamSize(index) | Register::StreamStart(index) => {
            word(format!("a counter of circular buffer {index}, which this tile does not have,"))
        }
        _ => word(word_name(launch, address)),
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
            (site, format!("the last multicast, which {} can acknowledge,", count(receivers as u64, "tile")))
        }
        _ => return None,
    };
    sources.is_kernel(tile, site).then(|| (site.core, what, sources.source_lines(tile, site, None)))
}
