//! How one core comes after another: it reads a word, a counter, a mailbox or a semaphore that the other has changed.

use super::State;
use super::clock::{Clock, CoreIndex, Stamp};
use super::transfers::{Channel, TransferId};
use crate::streams;
use std::collections::{BTreeMap, VecDeque};
use ttsim_base::CoreKind;
use ttsim_chip::TileView;

/// Sightings kept for each channel. Transfers before the oldest count as seen.
const MOST_SIGHTINGS: usize = 64;
/// At this many, a tile forgets those that nobody has read, which are data.
const MOST_SIGNALS: usize = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SignalKey {
    /// From one core to another.
    Mailbox(CoreKind, CoreKind),
    PcBuf,
    Semaphore(u8),
    /// A word of L1 or a stream register.
    Word(u32),
}

impl SignalKey {
    pub(super) fn word(address: u64) -> Self {
        Self::Word(address as u32 & !3)
    }

    /// The same for an address that may be a register's. All that count a stream's credits are one signal.
    pub(super) fn at(tile: TileView, address: u32) -> Self {
        Self::word(streams::of_register(tile, address).unwrap_or(address).into())
    }
}

/// All that is behind the value of a word.
pub(super) struct Signal {
    clock: Clock,
    /// Counts changes, and what that count was when each core last looked.
    version: u32,
    acquired: [u32; 5],
    /// The last transfer on each channel that changed the word: its serial number, and the version that it made.
    arrivals: BTreeMap<Channel, (u32, u32)>,
}

/// How far each channel into a tile is known to have delivered. A channel keeps its packets in order.
#[derive(Default)]
pub(super) struct Channels(BTreeMap<Channel, Sightings>);

#[derive(Default)]
struct Sightings {
    /// A serial number, and the core that saw it arrive.
    recent: VecDeque<(u32, Stamp)>,
    forgotten: Option<u32>,
}

fn is_no_earlier(serial: u32, than: u32) -> bool {
    serial.wrapping_sub(than) as i32 >= 0
}

impl Channels {
    pub(super) fn see(&mut self, channel: Channel, serial: u32, stamp: Stamp) {
        let sightings = self.0.entry(channel).or_default();
        let known = |&(seen, by): &(u32, Stamp)| by.core == stamp.core && is_no_earlier(seen, serial);
        if sightings.recent.back().is_some_and(known) {
            return;
        }
        if sightings.recent.len() == MOST_SIGHTINGS {
            sightings.forgotten = sightings.recent.pop_front().map(|(serial, _)| serial);
        }
        sightings.recent.push_back((serial, stamp));
    }

    /// Whether `clock` comes after the arrival of this transfer, or of a later one on its channel.
    pub(super) fn has_seen(&self, channel: Channel, serial: u32, clock: &Clock) -> bool {
        self.0.get(&channel).is_some_and(|Sightings { recent, forgotten }| {
            recent.iter().rev().any(|&(seen, by)| is_no_earlier(seen, serial) && clock.knows(by))
                || forgotten.is_some_and(|seen| is_no_earlier(seen, serial))
        })
    }
}

impl State {
    /// What a core has done so far. What it does from now on is in a new epoch.
    pub(super) fn snapshot(&mut self, core: CoreIndex) -> Clock {
        let clock = &mut self.core_mut(core).clock;
        let snapshot = clock.clone();
        clock.tick(core.kind);
        snapshot
    }

    fn change(&mut self, tile: u16, key: SignalKey, clock: &Clock) -> &mut Signal {
        let signals = &mut self.tile_mut(tile).signals;
        if signals.len() >= MOST_SIGNALS && !signals.contains_key(&key) {
            signals.retain(|_, signal| signal.acquired != [0; 5]);
            while signals.len() > MOST_SIGNALS / 2 {
                signals.pop_last();
            }
        }
        let new = || Signal { clock: Clock::on(tile), version: 0, acquired: [0; 5], arrivals: BTreeMap::new() };
        let signal = signals.entry(key).or_insert_with(new);
        signal.clock.join(clock);
        signal.version = signal.version.wrapping_add(1);
        signal
    }

    /// A core changes a signal of its own tile.
    pub(super) fn release(&mut self, core: CoreIndex, key: SignalKey) {
        let clock = self.snapshot(core);
        self.change(core.tile, key, &clock);
    }

    /// A transfer has changed a word of a tile.
    pub(super) fn arrive(&mut self, tile: u16, key: SignalKey, id: TransferId) {
        let Some((clock, channel)) = self.transfer(id).map(|it| (it.clock.clone(), it.channel)) else { return };
        let signal = self.change(tile, key, &clock);
        signal.arrivals.insert(channel, (id.serial, signal.version));
    }

    /// A core reads a signal.
    pub(super) fn acquire(&mut self, core: CoreIndex, key: SignalKey) {
        let (stamp, tile) = (self.stamp(core), self.tile_mut(core.tile));
        let Some(signal) = tile.signals.get_mut(&key) else { return };
        let known = std::mem::replace(&mut signal.acquired[core.kind.index()], signal.version);
        if known != signal.version {
            tile.cores[core.kind.index()].clock.join(&signal.clock);
            for (&channel, &(serial, _)) in signal.arrivals.iter().filter(|(_, arrival)| arrival.1 > known) {
                tile.channels.see(channel, serial, stamp);
            }
        }
    }
}
