//! Who would have ended each wait. A kernel's code does not say whom it will signal, so the chip is run on with each
//! polling core given what it waits for, and the events show who then writes the awaited words.

use super::poll::polls;
use super::waiter::{Need, Waiter};
use crate::sources::Sources;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use ttsim_base::{Client, CoreId, Event, EventMask, SemaphoreUse, Site, TileId};
use ttsim_chip::{Activity, TileKind};
use ttsim_machine::{Batch, Machine, Stop, Subscriber};

/// Limits that keep a report quick and the same on every run.
const MOST_ROUNDS: u32 = 256;
const ROUND_CYCLES: u32 = 2048;
const MOST_EVENTS: usize = 2_000_000;

#[derive(Default)]
struct Suppliers {
    /// By tile: each waiter's index, core and need.
    needs: HashMap<TileId, Vec<(usize, CoreId, Need)>>,
    /// The instructions of each stuck kernel. Firmware and later launches supply nothing.
    kernels: HashMap<CoreId, Vec<Range<u32>>>,
    suppliers: Vec<BTreeSet<CoreId>>,
    events: usize,
}

impl Subscriber for Suppliers {
    fn receive(&mut self, batch: &mut Batch) {
        for (_, event) in batch.events() {
            self.events += 1;
            self.see(batch.tile, event);
        }
    }
}

impl Suppliers {
    fn is_stuck_kernel(&self, tile: TileId, site: Site) -> bool {
        self.kernels.get(&tile.core(site.core)).is_some_and(|text| text.iter().any(|text| text.contains(&site.pc)))
    }

    fn see(&mut self, here: TileId, event: &Event) {
        let (tile, site, written, semaphore) = match *event {
            Event::Write(origin, ref range) if !matches!(origin.client, Client::Host | Client::Noc(..)) => {
                (here, origin.site, range.start.into()..range.end.into(), None)
            }
            Event::Store(site, address, _) | Event::PushedStore(site, address, _) => {
                (here, site, u64::from(address)..u64::from(address) + 4, None)
            }
            Event::Landed(ticket, site, address, bytes) => {
                (ticket.tile, site, address.into()..u64::from(address) + u64::from(bytes), None)
            }
            Event::Semaphore(site, index, SemaphoreUse::Post | SemaphoreUse::Get) => (here, site, 0..0, Some(index)),
            _ => return,
        };
        for &(index, core, need) in self.needs.get(&here).into_iter().flatten() {
            let meets = match need {
                Need::Word(poll) => {
                    written.start < u64::from(poll.address) + 4 && u64::from(poll.address) < written.end
                }
                Need::Semaphore(awaited) => semaphore == Some(awaited),
                _ => false,
            };
            if meets && core != tile.core(site.core) && self.is_stuck_kernel(tile, site) {
                self.suppliers[index].insert(tile.core(site.core));
            }
        }
    }
}

/// For each waiter, the stuck cores that would supply what it needs. The chip is of no use afterwards.
pub(super) fn suppliers(sources: &Sources, machine: &mut Machine, waiters: &[Waiter]) -> Vec<BTreeSet<CoreId>> {
    let mut observed = Suppliers { suppliers: vec![BTreeSet::new(); waiters.len()], ..Suppliers::default() };
    for (index, waiter) in waiters.iter().enumerate() {
        observed.needs.entry(waiter.tile).or_default().push((index, waiter.core(), waiter.need));
        let code = machine.tile(waiter.tile).and_then(|tile| sources.code(tile, waiter.site));
        observed.kernels.extend(code.map(|code| (waiter.core(), code.text().collect())));
    }
    machine.mute_subscribers();
    let classes = EventMask::L1 | EventMask::REGISTERS | EventMask::COPROCESSOR | EventMask::NOC_PACKETS;
    let observer =
        machine.subscribe(observed, |kind| if let TileKind::Tensix(_) = kind { classes } else { EventMask::empty() });

    for _ in 0..MOST_ROUNDS {
        let mut awaited = Vec::new();
        let mut running = false;
        for (tile, core) in waiters.iter().filter_map(|waiter| Some((machine.tile(waiter.tile)?, waiter.site.core))) {
            running |= tile.resting_point().is_none();
            if let Activity::Spinning(watched) = tile.activity(core) {
                awaited.extend(polls(tile, core, watched).pop().map(|poll| (tile.id(), tile.site(core), poll)));
            }
        }
        // A word may be about to get its value from a core that is still at work.
        running |= machine.chips().iter().any(|chip| chip.packets_delivered().is_none());
        awaited.retain(|&(tile, site, _)| machine.subscriber(&observer).is_stuck_kernel(tile, site));
        for (tile, _, poll) in awaited.into_iter().filter(|_| !running) {
            // Counters of the hardware take no value, and then the wait simply goes on.
            let _ = machine.write(tile, poll.address.into(), &poll.awaited.to_le_bytes());
        }
        let before = machine.subscriber(&observer).events;
        let stop = machine.run(machine.now() + ROUND_CYCLES);
        let events = machine.subscriber(&observer).events;
        if matches!(stop, Stop::Fault(_) | Stop::Exited(_)) || events > MOST_EVENTS || events == before && !running {
            break;
        }
    }
    machine.unsubscribe(observer).suppliers
}
