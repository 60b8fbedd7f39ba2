//! Tells a hang from a wait under a host, which may yet write what a kernel waits for.
//!
//! A launch hangs if its kernels are asleep, nothing is in flight, and that lasts while the host waits for the launch
//! to end. Time in which the host does anything else, or nothing, does not count. The fabric's routers never sleep, but
//! with no packet to pass on they change nothing. A launch also hangs if two looks, that far apart, find a livelock.

use super::busy::has_kernel;
use super::links::has_lost_packets;
use super::livelock::{LivelockWatch, Loop};
use super::poll::polls;
use crate::metalium::Firmware;
use crate::print_server::PrintServer;
use crate::sources::Sources;
use std::time::{Duration, Instant};
use ttsim_base::{CoreId, CoreKind};
use ttsim_chip::{Activity, TileView};
use ttsim_machine::{HostPoll, HostPort, Machine};
use ttsim_traces::Cycle;

/// A host that waits looks again sooner than this. A longer gap is work of its own, and counts only as this much.
const LONGEST_GAP: Duration = Duration::from_millis(50);
/// The waiting time between two looks at the chip.
const LOOK_PERIOD: Duration = Duration::from_millis(100);
/// With `DPRINT` on, fast dispatch polls the tiles over the NoC, so packets are always in flight. No kernel's transfer
/// is taken to last longer than this many cycles instead.
const LONGEST_TRANSFER: u64 = 1 << 21;

/// The waiting time between two looks for a livelock.
const LIVELOCK_PERIOD: Duration = Duration::from_millis(500);

/// The packets delivered and each tile's resting point: what changes whenever a sleeping chip stirs.
type Snapshot = (Option<u64>, Vec<Option<u64>>);

/// Watches a machine under a host for a launch that cannot end.
pub struct HangWatch {
    grace: Duration,
    last_call: Instant,
    since_look: Duration,
    snapshot: Snapshot,
    /// The time for which the host has waited on a launch since the snapshot was taken.
    waited: Duration,
    /// What the host has polled since the last look.
    polls: Vec<HostPoll>,
    /// Only with `DPRINT` on.
    standstill: Option<Standstill>,
    livelock: Livelock,
}

#[derive(Default)]
struct Livelock {
    watch: LivelockWatch,
    /// The time for which the host has waited on a launch: since the last look, and since looks began to find a livelock.
    since_look: Duration,
    since_found: Option<Duration>,
    /// The chip's writes to the host's memory, which show that the host is getting results.
    memory_writes: u64,
}

impl Livelock {
    fn wait(&mut self, time: Duration) {
        self.since_look += time;
        self.since_found = self.since_found.map(|since| since + time);
    }

    /// Whether every look has found one for longer than `grace`, in which the host has done nothing but wait.
    fn has_lasted(&mut self, sources: &Sources, machine: &mut Machine, poll: HostPoll, grace: Duration) -> bool {
        if self.since_found.is_some()
            && (poll == HostPoll::Nothing || HostPort::memory_writes(machine) != self.memory_writes)
        {
            self.since_found = None;
        }
        let Some(loops) = self.watch.go_on(sources, machine, self.since_look >= LIVELOCK_PERIOD) else { return false };
        let reads_hosts = |(core, it): (&CoreId, &Loop)| {
            let firmware = machine.tile(core.tile).and_then(|tile| sources.firmware(tile));
            firmware.zip(it.polled).is_some_and(|(firmware, address)| is_host_mailbox(&firmware, address))
        };
        let is_drained = |tile| has_kernel(sources, tile) && polls_host_mailbox(sources, tile);
        let is_found = !loops.is_empty() && !loops.iter().any(reads_hosts) && !machine.tiles().any(is_drained);
        (self.since_look, self.since_found) = (Duration::ZERO, is_found.then(|| self.since_found.unwrap_or_default()));
        self.memory_writes = HostPort::memory_writes(machine);
        self.since_found.is_some_and(|since| since > grace)
    }
}

/// Since when no worker but each chip's dispatcher has got any further.
#[derive(Default)]
struct Standstill {
    instructions: Vec<u64>,
    since: Cycle,
}

impl Standstill {
    /// Looks at the chip again. `None` if it has moved, and else whether that was longer ago than any transfer takes.
    fn look(&mut self, sources: &Sources, machine: &Machine) -> Option<bool> {
        let workers = Vec::from_iter(machine.tiles().filter(|tile| tile.logical().is_some() || tile.link().is_some()));
        let instructions = Vec::from_iter(workers.iter().map(|tile| tile.instructions(Cycle::ZERO)));
        let earlier = std::mem::replace(&mut self.instructions, instructions);
        let moved = Vec::from_iter((0..workers.len()).filter(|&it| earlier.get(it) != Some(&self.instructions[it])));
        let moved = moved.into_iter().map(|index| workers[index]);
        let others = moved.clone().filter(|&tile| tile.logical().is_some() && !sources.has_router(tile));
        let chips = Vec::from_iter(others.map(|tile| tile.id().chip));
        if chips.windows(2).any(|pair| pair[0] == pair[1]) || moved.into_iter().any(|tile| has_kernel(sources, tile)) {
            self.since = machine.now();
            return None;
        }
        Some(machine.now().since(self.since) >= LONGEST_TRANSFER)
    }
}

impl HangWatch {
    /// A launch is hung once the host has waited on it for `grace` with nothing moving.
    pub fn new(grace: Duration) -> Self {
        let (since_look, waited) = (Duration::ZERO, Duration::ZERO);
        let (snapshot, standstill) =
            (Snapshot::default(), PrintServer::of_this_process().map(|_| Standstill::default()));
        let (polls, livelock) = Default::default();
        Self { grace, last_call: Instant::now(), since_look, snapshot, waited, polls, standstill, livelock }
    }

    /// To be called before each of the host's waits, with what the host has done since the last.
    pub fn is_hung(&mut self, sources: &Sources, machine: &mut Machine, poll: HostPoll) -> bool {
        let now = Instant::now();
        self.since_look += (now - std::mem::replace(&mut self.last_call, now)).min(LONGEST_GAP);
        if self.polls.last() != Some(&poll) {
            self.polls.push(poll);
        }
        if self.livelock.has_lasted(sources, machine, poll, self.grace) {
            return true;
        }
        if self.since_look < LOOK_PERIOD {
            return false;
        }
        let machine = &*machine;
        let (elapsed, polls) = (std::mem::take(&mut self.since_look), std::mem::take(&mut self.polls));
        let packets = machine.chips().iter().map(|machine| machine.packets_delivered()).sum();
        let snapshot: Snapshot = (packets, machine.tiles().map(TileView::resting_point).collect());
        let is_asleep = snapshot.0.is_some() && snapshot == self.snapshot;
        let standstill = self.standstill.as_mut().and_then(|standstill| standstill.look(sources, machine));
        self.snapshot = snapshot;
        if !is_asleep && polls.iter().any(|&poll| awaits_launch(sources, machine, poll, false)) {
            self.livelock.wait(elapsed);
        }
        if !is_asleep && standstill.is_none() {
            self.waited = Duration::ZERO;
            return false;
        }
        let awaits_link = polls.iter().any(|&poll| awaits_failed_link(machine, poll));
        if awaits_link || polls.into_iter().any(|poll| awaits_launch(sources, machine, poll, true)) {
            self.waited += elapsed;
        }
        if self.waited <= self.grace || !is_asleep && standstill != Some(true) {
            return false;
        }
        self.waited = Duration::ZERO;
        let mut busy = machine.tiles().filter(|&tile| has_kernel(sources, tile)).peekable();
        // A tile's NIU may just be answering the dispatcher.
        let rests = |tile: TileView| !is_asleep || tile.resting_point().is_some();
        (awaits_link || busy.peek().is_some()) && busy.all(|tile| rests(tile) && !awaits_host(sources, tile))
    }
}

/// Routers greet each other over their links as they start and end, and the host polls them meanwhile.
fn awaits_failed_link(machine: &Machine, poll: HostPoll) -> bool {
    let HostPoll::Tile(tile, _) = poll else { return false };
    machine.tile(tile).is_some_and(|tile| tile.link().is_some()) && has_lost_packets(machine)
}

/// Under fast dispatch the host polls its own memory. Otherwise it reads go messages, and not as part of a larger
/// block, as the watcher does.
fn awaits_launch(sources: &Sources, machine: &Machine, poll: HostPoll, at_rest: bool) -> bool {
    let HostPoll::Tile(place, address) = poll else { return poll == HostPoll::OwnMemory };
    let tile = machine.tile(place).filter(|tile| (address as usize) < tile.l1().len());
    let tile = tile.filter(|tile| tile.resting_point().is_some() || !at_rest);
    if let Some(tile) = tile.filter(|tile| tile.logical().is_none()) {
        return has_kernel(sources, tile);
    }
    // A print server polls while the host is still loading the firmware, and `Sources` would remember that half of it.
    let tile = tile.filter(|tile| tile.activity(CoreKind::Brisc) != Activity::Stopped);
    tile.and_then(|tile| sources.firmware(tile)).is_some_and(|firmware| firmware.go_messages.contains(&address))
}

fn is_host_mailbox(firmware: &Firmware, address: u32) -> bool {
    firmware.host_mailboxes.iter().any(|mailbox| mailbox.contains(&address))
}

/// Whether a kernel waits for the host to drain its prints, or for the watcher to let it go on.
fn polls_host_mailbox(sources: &Sources, tile: TileView) -> bool {
    let Some(firmware) = sources.firmware(tile) else { return false };
    CoreKind::ALL.into_iter().any(|core| match tile.activity(core) {
        Activity::Spinning(watched) if sources.is_kernel(tile, tile.site(core)) => {
            polls(tile, core, watched).iter().any(|poll| is_host_mailbox(&firmware, poll.address))
        }
        _ => false,
    })
}

/// The same, for a tile at rest. A core that runs there has been paused through its debug interface.
fn awaits_host(sources: &Sources, tile: TileView) -> bool {
    let is_paused = CoreKind::ALL.into_iter().any(|core| tile.activity(core) == Activity::Running);
    is_paused && sources.firmware(tile).is_some() || polls_host_mailbox(sources, tile)
}
