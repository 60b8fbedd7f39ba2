//! Who would have ended each wait. A kernel's code does not say whom it will signal, so the chip is run on with each
//! polling core given what it waits for, and the journals show who then writes the awaited words.

use super::poll::polls;
use super::waiter::{Need, Party, Waiter};
use crate::sources::Sources;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use ttsim_base::{Client, Event, SemaphoreUse, Site};
use ttsim_chip::{Activity, Chip, Coord, Stop};

/// Limits that keep a report quick and the same on every run.
const MOST_ROUNDS: u32 = 256;
const ROUND_CYCLES: u32 = 2048;
const MOST_EVENTS: usize = 2_000_000;

#[derive(Default)]
struct Observed {
    /// By tile: each waiter's index, core and need.
    needs: HashMap<Coord, Vec<(usize, Party, Need)>>,
    /// The instructions of each stuck kernel. Firmware and later launches supply nothing.
    kernels: HashMap<Party, Vec<Range<u32>>>,
    suppliers: Vec<BTreeSet<Party>>,
    events: usize,
}

impl Observed {
    fn is_stuck_kernel(&self, tile: Coord, site: Site) -> bool {
        self.kernels.get(&(tile, site.core)).is_some_and(|text| text.iter().any(|text| text.contains(&site.pc)))
    }

    fn see(&mut self, here: Coord, event: &Event) {
        let (tile, site, written, semaphore) = match *event {
            Event::Write(origin, ref range) if !matches!(origin.client, Client::Host | Client::Noc(_)) => {
                (here, origin.site, range.start.into()..range.end.into(), None)
            }
            Event::Store(site, address, _) | Event::PushedStore(site, address, _) => {
                (here, site, u64::from(address)..u64::from(address) + 4, None)
            }
            Event::Landed(ticket, site, ref range) => {
                (Coord { x: ticket.tile[0], y: ticket.tile[1] }, site, range.clone(), None)
            }
            Event::Semaphore(site, index, SemaphoreUse::Post | SemaphoreUse::Get) => (here, site, 0..0, Some(index)),
            _ => return,
        };
        for &(index, party, need) in self.needs.get(&here).into_iter().flatten() {
            let meets = match need {
                Need::Word(poll) => {
                    written.start < u64::from(poll.address) + 4 && u64::from(poll.address) < written.end
                }
                Need::Semaphore(awaited) => semaphore == Some(awaited),
                _ => false,
            };
            if meets && party != (tile, site.core) && self.is_stuck_kernel(tile, site) {
                self.suppliers[index].insert((tile, site.core));
            }
        }
    }
}

/// For each waiter, the stuck cores that would supply what it needs. The chip is of no use afterwards.
pub(super) fn suppliers(sources: &Sources, chip: &mut Chip, waiters: &[Waiter]) -> Vec<BTreeSet<Party>> {
    let mut observed = Observed { suppliers: vec![BTreeSet::new(); waiters.len()], ..Observed::default() };
    for (index, waiter) in waiters.iter().enumerate() {
        observed.needs.entry(waiter.tile).or_default().push((index, waiter.party(), waiter.need));
        let code = chip.tile(waiter.tile).and_then(|tile| sources.code(tile, waiter.site));
        observed.kernels.extend(code.map(|code| (waiter.party(), code.text().collect())));
    }
    let shared = Arc::new(Mutex::new(observed));
    let (seen, observed) = (shared.clone(), || shared.lock().unwrap_or_else(PoisonError::into_inner));
    chip.observe(Box::new(move |tile, events| {
        let mut observed = seen.lock().unwrap_or_else(PoisonError::into_inner);
        observed.events += events.len();
        events.iter().for_each(|(_, event)| observed.see(tile.place(), event));
    }));

    for _ in 0..MOST_ROUNDS {
        let mut gifts = Vec::new();
        let mut running = false;
        for (tile, core) in waiters.iter().filter_map(|waiter| Some((chip.tile(waiter.tile)?, waiter.site.core))) {
            running |= tile.resting_point().is_none();
            if let Activity::Spinning(watched) = tile.activity(core)
                && observed().is_stuck_kernel(tile.place(), tile.site(core))
            {
                gifts.extend(polls(tile, core, watched).pop().map(|poll| (tile.place(), poll)));
            }
        }
        // A word may be about to get its value from a core that is still at work.
        running |= chip.packets_delivered().is_none();
        for (place, poll) in gifts.into_iter().filter(|_| !running) {
            // Counters of the hardware take no value, and then the wait simply goes on.
            let _ = chip.write(chip.spec().layout.translated(place), poll.address.into(), &poll.awaited.to_le_bytes());
        }
        let before = observed().events;
        let stop = chip.run(chip.now() + ROUND_CYCLES);
        let events = observed().events;
        if matches!(stop, Stop::Fault(_) | Stop::Exited(_)) || events > MOST_EVENTS || events == before && !running {
            break;
        }
    }
    std::mem::take(&mut observed().suppliers)
}
