//! The tools that listen to the stream of events, and what each wants of each tile.
//!
//! Events are delivered on the caller's thread, between windows, a tile at a time and in a fixed order of tiles. An
//! event therefore comes after any event of another tile that can have caused it, at any count of threads.

use std::any::Any;
use std::marker::PhantomData;
use ttsim_base::{Event, EventMask, Interest, TileId};
use ttsim_chip::{Chip, Speed, TileKind, TileView};
use ttsim_traces::Cycle;

/// A tool that listens to events. It can look at the hardware, but cannot change it.
pub trait Subscriber: Any + Send {
    /// Takes the events of one tile.
    fn receive(&mut self, batch: &mut Batch);
}

/// The events of one tile since its last batch, with the hardware as it is after them.
pub struct Batch<'a> {
    /// The tile.
    pub tile: TileId,
    /// Its chip.
    pub chip: &'a Chip,
    /// The first cycle of the window in which the events happened.
    pub horizon: Cycle,
    events: &'a [(Cycle, Event)],
    mask: EventMask,
    new_interest: Option<Interest>,
    new_speed: Option<Speed>,
    stops: bool,
}

impl<'a> Batch<'a> {
    /// The events of the classes that the subscriber has asked for, in the order of their effects.
    pub fn events(&self) -> impl Iterator<Item = (Cycle, &'a Event)> + use<'a> {
        let mask = self.mask;
        self.events.iter().filter(move |(_, event)| mask.intersects(event.class())).map(|(at, event)| (*at, event))
    }

    /// The tile, if it has cores.
    pub fn view(&self) -> Option<TileView<'a>> {
        self.chip.tile(self.tile.place)
    }

    /// Changes what the subscriber wants of this tile from now on.
    pub fn set_interest(&mut self, interest: impl Into<Interest>) {
        self.new_interest = Some(interest.into());
    }

    /// Asks for a speed from the end of the present window on; see [`Machine::set_speed`](crate::Machine::set_speed).
    pub fn set_speed(&mut self, speed: Speed) {
        self.new_speed = Some(speed);
    }

    /// Makes the run return after the present window, as if it had reached its cycle. Other tiles may then be some
    /// cycles beyond the [horizon](crate::Machine::horizon): at most [`Machine::MOST_LEAD`](crate::Machine::MOST_LEAD).
    pub fn stop_run(&mut self) {
        self.stops = true;
    }
}

/// A subscriber that keeps its events until they are taken.
#[derive(Default)]
pub struct EventQueue(pub Vec<(TileId, Cycle, Event)>);

impl Subscriber for EventQueue {
    fn receive(&mut self, batch: &mut Batch) {
        self.0.extend(batch.events().map(|(at, event)| (batch.tile, at, event.clone())));
    }
}

/// Names a subscriber in the machine that holds it.
pub struct Subscription<S> {
    number: u64,
    subscriber: PhantomData<fn() -> S>,
}

struct Entry {
    number: u64,
    subscriber: Box<dyn Subscriber>,
    /// By chip, and then by place as the chip's layout numbers them.
    interests: Vec<Vec<Interest>>,
}

impl Entry {
    fn interest(&mut self, chip: &Chip, tile: TileId) -> &mut Interest {
        &mut self.interests[tile.chip.index()][chip.spec().layout.index(tile.place)]
    }
}

#[derive(Default)]
pub(crate) struct Subscribers {
    entries: Vec<Entry>,
    added: u64,
    /// The speed that a subscriber has last asked for, until the machine takes it.
    pub(crate) wanted_speed: Option<Speed>,
    /// Whether one has asked the run to return, likewise.
    pub(crate) wants_stop: bool,
    /// Whether a tile's breakpoints have changed, likewise.
    pub(crate) has_new_breakpoints: bool,
}

impl Subscribers {
    pub(crate) fn add<S: Subscriber>(
        &mut self,
        chips: &mut [Chip],
        subscriber: S,
        interest: impl Fn(TileKind) -> EventMask,
    ) -> Subscription<S> {
        let of_chip = |chip: &Chip| {
            let layout = &chip.spec().layout;
            layout.places().map(|place| layout.kind(place).map(&interest).unwrap_or_default().into()).collect()
        };
        self.added += 1;
        let (number, interests) = (self.added, chips.iter().map(of_chip).collect());
        self.entries.push(Entry { number, subscriber: Box::new(subscriber), interests });
        self.apply_all(chips);
        Subscription { number, subscriber: PhantomData }
    }

    fn position<S>(&self, subscription: &Subscription<S>) -> usize {
        let position = self.entries.iter().position(|entry| entry.number == subscription.number);
        position.expect("a subscription is used with the machine that gave it")
    }

    pub(crate) fn get<S: Subscriber>(&mut self, subscription: &Subscription<S>) -> &mut S {
        let position = self.position(subscription);
        let subscriber: &mut dyn Any = self.entries[position].subscriber.as_mut();
        subscriber.downcast_mut().expect("a subscription has its subscriber's type")
    }

    pub(crate) fn remove<S: Subscriber>(&mut self, chips: &mut [Chip], subscription: Subscription<S>) -> S {
        let subscriber: Box<dyn Any> = self.entries.remove(self.position(&subscription)).subscriber;
        self.apply_all(chips);
        *subscriber.downcast().expect("a subscription has its subscriber's type")
    }

    pub(crate) fn set_interest<S>(&mut self, chip: &mut Chip, of: &Subscription<S>, tile: TileId, interest: Interest) {
        let position = self.position(of);
        *self.entries[position].interest(chip, tile) = interest;
        self.apply(chip, tile);
    }

    /// Takes away every subscriber's interests.
    pub(crate) fn mute(&mut self, chips: &mut [Chip]) {
        self.entries.iter_mut().flat_map(|entry| &mut entry.interests).for_each(|chip| chip.fill(Interest::default()));
        self.apply_all(chips);
    }

    /// Tells a tile what all subscribers want of it together.
    fn apply(&mut self, chip: &mut Chip, tile: TileId) {
        let mut all = Interest::default();
        self.entries.iter_mut().for_each(|entry| all.add(entry.interest(chip, tile), chip.speed() == Speed::Timed));
        if let Some(index) = chip.spec().layout.tile_index(tile.place) {
            self.has_new_breakpoints |= chip.tiles[index].events().interest.breakpoints != all.breakpoints;
            chip.tiles[index].events_mut().interest = all;
        }
    }

    pub(crate) fn apply_all(&mut self, chips: &mut [Chip]) {
        for chip in chips {
            (0..chip.tiles.len()).for_each(|index| self.apply(chip, chip.tiles[index].id()));
        }
    }

    /// Whether anyone wants events of this class from a tile.
    pub(crate) fn want(&mut self, chip: &Chip, tile: TileId, class: EventMask) -> bool {
        self.entries
            .iter_mut()
            .any(|entry| entry.interest(chip, tile).classes(chip.speed() == Speed::Timed).intersects(class))
    }

    /// Gives a batch to each subscriber that wants any of the events.
    pub(crate) fn deliver(&mut self, chip: &mut Chip, tile: TileId, horizon: Cycle, events: Source) {
        let mut is_changed = false;
        for entry in &mut self.entries {
            let mask = entry.interest(chip, tile).classes(chip.speed() == Speed::Timed);
            let events = match events {
                Source::Log(index) if chip.tiles[index].events().has(mask) => chip.tiles[index].events().events(),
                Source::Given(events) if events.iter().any(|(_, event)| mask.intersects(event.class())) => events,
                _ => continue,
            };
            let mut batch =
                Batch { tile, chip, horizon, events, mask, new_interest: None, new_speed: None, stops: false };
            entry.subscriber.receive(&mut batch);
            self.wanted_speed = batch.new_speed.or(self.wanted_speed);
            self.wants_stop |= batch.stops;
            if let Some(interest) = batch.new_interest {
                (*entry.interest(chip, tile), is_changed) = (interest, true);
            }
        }
        if is_changed {
            self.apply(chip, tile);
        }
    }
}

/// Where the events of a batch are.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// In the log of the chip's tile with this index.
    Log(usize),
    Given(&'a [(Cycle, Event)]),
}
