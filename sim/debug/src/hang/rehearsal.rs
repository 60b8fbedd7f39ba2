//! Who would have ended each wait. A kernel's code does not say whom it will signal, so the machine is run on with each
//! polling core given what it waits for, and the events show who then writes the awaited words.

use super::poll::{Poll, polls};
use super::routers::Routers;
use super::waiter::{Need, Waiter};
use crate::sources::Sources;
use crate::streams;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use ttsim_base::{Client, CoreId, Event, EventMask, SemaphoreUse, Site, TileId};
use ttsim_chip::{Activity, Register, TileView};
use ttsim_machine::{Batch, Machine, Stop, Subscriber};

/// Limits that keep a report quick and the same on every run.
const MOST_ROUNDS: u32 = 256;
const ROUND_CYCLES: u32 = 2048;
const MOST_EVENTS: usize = 2_000_000;
/// Several chips run on for this many rounds once every stuck kernel has ended, for what is still on its way.
const LAST_ROUNDS: u32 = 16;

struct Suppliers {
    /// By tile: each waiter's index, core and need.
    needs: HashMap<TileId, Vec<(usize, CoreId, Need)>>,
    /// The instructions of each stuck kernel. Firmware and later launches supply nothing.
    kernels: HashMap<CoreId, Vec<Range<u32>>>,
    routers: Routers,
    suppliers: Vec<BTreeSet<CoreId>>,
    /// Of a router, which never rests, only arrivals count.
    events: usize,
}

impl Subscriber for Suppliers {
    fn receive(&mut self, batch: &mut Batch) {
        let (Some(view), is_router) = (batch.view(), self.routers.has(batch.tile)) else { return };
        let has_waiters = self.needs.contains_key(&batch.tile);
        for (_, event) in batch.events() {
            self.events += usize::from(!is_router || matches!(event, Event::Landed(..) | Event::LinkLanded(..)));
            match *event {
                _ if !is_router => {}
                Event::Landed(ticket, site, address, bytes) => {
                    let sender = self.stuck_core(ticket.tile, site).or_else(|| self.routers.sender(ticket));
                    self.routers.land(batch.tile, address, bytes, sender.map(|sender| (sender, false)));
                }
                _ => _ = self.routers.see(batch.tile, event),
            }
            if has_waiters {
                self.see(view, event);
            }
        }
    }
}

impl Suppliers {
    /// The core of a site, if that is in a stuck kernel.
    fn stuck_core(&self, tile: TileId, site: Site) -> Option<CoreId> {
        let core = tile.core(site.core);
        self.kernels.get(&core)?.iter().any(|text| text.contains(&site.pc)).then_some(core)
    }

    fn see(&mut self, view: TileView, event: &Event) -> Option<()> {
        let (here, bytes_from) = (view.id(), |address: u32, bytes: u16| address..address.saturating_add(bytes.into()));
        let (supplier, written, semaphore) = match *event {
            Event::Write(origin, ref range)
                if !matches!(origin.client, Client::Host | Client::Noc(..) | Client::Link) =>
            {
                (self.stuck_core(here, origin.site)?, range.clone(), None)
            }
            Event::Store(site, address, _) | Event::PushedStore(site, address, _) => {
                (self.stuck_core(here, site)?, bytes_from(address, 4), None)
            }
            Event::Landed(ticket, site, address, bytes) => {
                let sender = self.stuck_core(ticket.tile, site).or_else(|| self.routers.sender(ticket))?;
                (sender, bytes_from(address, bytes), None)
            }
            Event::LinkLanded(ticket, site, address, bytes) => {
                (self.stuck_core(ticket.tile, site)?, bytes_from(address, bytes), None)
            }
            Event::Semaphore(site, index, SemaphoreUse::Post | SemaphoreUse::Get) => {
                (self.stuck_core(here, site)?, 0..0, Some(index))
            }
            _ => return None,
        };
        for &(index, core, need) in self.needs.get(&here)? {
            let meets = match need {
                Need::Word(Poll { address, .. }) => {
                    written.start < address.saturating_add(4) && address < written.end
                        || streams::of_register(view, address)
                            .is_some_and(|it| streams::of_register(view, written.start) == Some(it))
                }
                Need::Semaphore(awaited) => semaphore == Some(awaited),
                _ => false,
            };
            if meets && core != supplier {
                self.suppliers[index].insert(supplier);
            }
        }
        Some(())
    }
}

/// Gives a polled word the value that ends the wait. Counters of the hardware take none, and then the wait goes on.
fn grant(machine: &mut Machine, tile: TileId, Poll { address, awaited, .. }: Poll) {
    if machine.write(tile, address.into(), &awaited.to_le_bytes()).is_ok() {
        return;
    }
    // A stream's count of credits can only be read, but it is set together with the size.
    let size = machine.tile(tile).and_then(|view| {
        let mut registers = streams::registers(streams::of_register(view, address)?);
        registers.find(|&address| matches!(view.register(address), Register::StreamSize(_)))
    });
    let _ = size.map(|size| machine.write(tile, size.into(), &awaited.to_le_bytes()));
}

/// For each waiter, the stuck cores that would supply what it needs. The machine is of no use afterwards.
pub(super) fn suppliers(sources: &Sources, machine: &mut Machine, waiters: &[Waiter]) -> Vec<BTreeSet<CoreId>> {
    let has_links = !machine.cluster().links().is_empty();
    let routers = machine.tiles().filter(|&tile| has_links && sources.has_router(tile));
    let routers = Vec::from_iter(routers.map(TileView::id));
    let mut observed = Suppliers {
        needs: HashMap::new(),
        kernels: HashMap::new(),
        routers: Routers::new(&routers),
        suppliers: vec![BTreeSet::new(); waiters.len()],
        events: 0,
    };
    for (index, waiter) in waiters.iter().enumerate() {
        observed.needs.entry(waiter.tile).or_default().push((index, waiter.core(), waiter.need));
        let code = machine.tile(waiter.tile).and_then(|tile| sources.code(tile, waiter.site));
        observed.kernels.extend(code.map(|code| (waiter.core(), code.text().collect())));
    }
    let observer = machine.subscribe(observed, |_| EventMask::empty());
    let classes = EventMask::L1 | EventMask::NOC_PACKETS | EventMask::LINK;
    for &tile in &routers {
        machine.set_interest(&observer, tile, classes | EventMask::NOC_COMMANDS);
    }
    for tile in BTreeSet::from_iter(waiters.iter().map(|waiter| waiter.tile)) {
        let commands = if routers.contains(&tile) { EventMask::NOC_COMMANDS } else { EventMask::empty() };
        machine.set_interest(&observer, tile, classes | commands | EventMask::REGISTERS | EventMask::COPROCESSOR);
    }

    let mut last_rounds = 0;
    for _ in 0..MOST_ROUNDS {
        let (mut awaited, mut sites, mut running) = (Vec::new(), Vec::new(), false);
        for (tile, core) in waiters.iter().filter_map(|waiter| Some((machine.tile(waiter.tile)?, waiter.site.core))) {
            running |= tile.resting_point().is_none() && !routers.contains(&tile.id());
            sites.extend((tile.activity(core) != Activity::Stopped).then(|| (tile.id(), tile.site(core))));
            if let Activity::Spinning(watched) = tile.activity(core) {
                awaited.extend(polls(tile, core, watched).pop().map(|poll| (tile.id(), tile.site(core), poll)));
            }
        }
        // A word may be about to get its value from a core that is still at work.
        running |= machine.chips().iter().any(|chip| chip.packets_delivered().is_none());
        let seen = machine.subscriber(&observer);
        awaited.retain(|&(tile, site, _)| seen.stuck_core(tile, site).is_some());
        last_rounds += u32::from(has_links && sites.iter().all(|&(tile, site)| seen.stuck_core(tile, site).is_none()));
        for (tile, _, poll) in awaited.into_iter().filter(|_| !running) {
            grant(machine, tile, poll);
        }
        let before = machine.subscriber(&observer).events;
        let stop = machine.run(machine.now() + ROUND_CYCLES);
        let events = machine.subscriber(&observer).events;
        let has_ended = matches!(stop, Stop::Fault(_) | Stop::Exited(_)) || last_rounds == LAST_ROUNDS;
        if has_ended || events > MOST_EVENTS || events == before && !running {
            break;
        }
    }
    machine.unsubscribe(observer).suppliers
}
