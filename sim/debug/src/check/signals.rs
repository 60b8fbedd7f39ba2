//! How one core comes after another: it reads a word, a counter, a mailbox or a semaphore that the other has changed.

use super::clock::{Clock, CoreIndex, Stamp};
use super::transfers::{Channel, TransferId};
use super::{State, Tile};
use crate::kernels::counted_buffer;
use crate::streams;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use ttsim_base::{CoreKind, Verb};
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
    /// The pushes (`true`) or pops of a circular buffer.
    Count(u8, bool),
    /// A word of L1 or any other stream register.
    Word(u32),
}

impl SignalKey {
    pub(super) fn word(address: u64) -> Self {
        Self::Word(address as u32 & !3)
    }

    /// The same for an address that may be a register's. All that count a stream's credits are one signal.
    pub(super) fn at(tile: TileView, address: u32) -> Self {
        match counted_buffer(tile.register(address)) {
            Some((index, pushes)) => Self::Count(index, pushes),
            None => Self::word(streams::of_register(tile, address).unwrap_or(address).into()),
        }
    }

    /// Its place in [`Signals::registers`], or else the address of its word.
    fn place(self) -> Result<usize, u32> {
        Ok(match self {
            Self::PcBuf => 0,
            Self::Semaphore(index) => 1 + usize::from(index % 8),
            Self::Mailbox(from, to) => 9 + 5 * from.index() + to.index(),
            Self::Count(index, pushes) => 34 + 2 * usize::from(index) + usize::from(pushes),
            Self::Word(address) => return Err(address),
        })
    }
}

/// All that is behind the value of a word.
pub(super) struct Signal {
    pub(super) clock: Clock,
    /// Counts changes, and what that count was when each core last looked.
    version: u32,
    acquired: [u32; 5],
    /// The last transfer on each channel that changed the word: its serial number, and the version that it made.
    arrivals: BTreeMap<Channel, (u32, u32)>,
    /// The last of them that was no atomic.
    last_write: Option<TransferId>,
}

impl Signal {
    fn change(&mut self, clock: &Clock) {
        self.clock.join(clock);
        self.version = self.version.wrapping_add(1);
    }

    /// Whether it has changed since the core last read it.
    pub(super) fn has_news(&self, core: CoreKind) -> bool {
        self.acquired[core.index()] != self.version
    }

    /// The transfers that have changed it since then.
    pub(super) fn news(&self, core: CoreKind) -> impl Iterator<Item = TransferId> {
        self.arrivals_after(self.acquired[core.index()])
    }

    fn arrivals_after(&self, version: u32) -> impl Iterator<Item = TransferId> {
        let newer = self.arrivals.iter().filter(move |(_, arrival)| arrival.1 > version);
        newer.map(|(channel, &(serial, _))| channel.transfer(serial))
    }

    /// The transfers that a further one has to come after. Atomics need no order among themselves.
    pub(super) fn rivals(&self, is_atomic: bool) -> impl Iterator<Item = TransferId> {
        let all = (!is_atomic).then(|| self.arrivals_after(0));
        self.last_write.filter(|_| is_atomic).into_iter().chain(all.into_iter().flatten())
    }
}

/// A tile's signals.
#[derive(Default)]
pub(super) struct Signals {
    registers: Vec<Option<Signal>>,
    words: BTreeMap<u32, Signal>,
}

impl Signals {
    /// That of the word which holds `address`.
    pub(super) fn at(&self, address: u64) -> Option<&Signal> {
        self.words.get(&(address as u32 & !3))
    }

    /// Those of the words which hold any of these bytes.
    pub(super) fn within(&self, range: &Range<u64>) -> impl Iterator<Item = &Signal> {
        self.words.range(range.start as u32 & !3..).take_while(|it| u64::from(*it.0) < range.end).map(|it| it.1)
    }

    fn get_mut(&mut self, key: SignalKey) -> Option<&mut Signal> {
        match key.place() {
            Ok(index) => self.registers.get_mut(index)?.as_mut(),
            Err(address) => self.words.get_mut(&address),
        }
    }

    fn get_or_insert(&mut self, key: SignalKey, tile: u16) -> &mut Signal {
        let (acquired, arrivals) = Default::default();
        let new = || Signal { clock: Clock::on(tile), version: 0, acquired, arrivals, last_write: None };
        match key.place() {
            Ok(index) => {
                self.registers.resize_with(self.registers.len().max(index + 1), || None);
                self.registers[index].get_or_insert_with(new)
            }
            Err(address) => {
                if self.words.len() >= MOST_SIGNALS && !self.words.contains_key(&address) {
                    self.words.retain(|_, signal| signal.acquired != [0; 5]);
                    while self.words.len() > MOST_SIGNALS / 2 {
                        self.words.pop_last();
                    }
                }
                self.words.entry(address).or_insert_with(new)
            }
        }
    }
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
        let state = self.core_mut(core);
        let snapshot = state.clock.clone();
        state.end_epoch(core.kind);
        snapshot
    }

    pub(super) fn change(&mut self, tile: u16, key: SignalKey, clock: &Clock) -> &mut Signal {
        let signal = self.tile_mut(tile).signals.get_or_insert(key, tile);
        signal.change(clock);
        signal
    }

    /// A core changes a signal of its own tile.
    pub(super) fn release(&mut self, core: CoreIndex, key: SignalKey) {
        let Tile { signals, cores, .. } = self.tile_mut(core.tile);
        let state = &mut cores[core.kind.index()];
        signals.get_or_insert(key, core.tile).change(&state.clock);
        state.end_epoch(core.kind);
    }

    /// A transfer has changed a word of a tile.
    pub(super) fn arrive(&mut self, tile: u16, key: SignalKey, id: TransferId) {
        let Some((clock, channel, verb)) = self.transfer(id).map(|it| (it.clock.clone(), it.channel, it.verb)) else {
            return;
        };
        let signal = self.change(tile, key, &clock);
        signal.arrivals.insert(channel, (id.serial, signal.version));
        signal.last_write = if verb == Verb::Write { Some(id) } else { signal.last_write };
    }

    /// A core has read the signals among some bytes of a tile over the NoC.
    pub(super) fn acquire_from_afar(&mut self, core: CoreIndex, tile: u16, range: &Range<u64>) {
        let (stamp, mut clocks) = (self.stamp(core), Vec::new());
        let Tile { signals, channels, .. } = self.tile_mut(tile);
        for signal in signals.within(range) {
            signal.arrivals.iter().for_each(|(&channel, &(serial, _))| channels.see(channel, serial, stamp));
            clocks.push(signal.clock.clone());
        }
        clocks.iter().for_each(|clock| self.core_mut(core).clock.join(clock));
    }

    /// A core reads a signal.
    pub(super) fn acquire(&mut self, core: CoreIndex, key: SignalKey) {
        let (stamp, tile) = (self.stamp(core), self.tile_mut(core.tile));
        let Some(signal) = tile.signals.get_mut(key) else { return };
        let known = std::mem::replace(&mut signal.acquired[core.kind.index()], signal.version);
        if known != signal.version {
            tile.cores[core.kind.index()].clock.join(&signal.clock);
            for (&channel, &(serial, _)) in signal.arrivals.iter().filter(|(_, arrival)| arrival.1 > known) {
                tile.channels.see(channel, serial, stamp);
            }
        }
    }
}
