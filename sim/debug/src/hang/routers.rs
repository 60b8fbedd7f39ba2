//! Follows packets through the fabric's routers, so that a write that a router makes counts as its sender's.

use crate::spans::Spans;
use std::collections::HashMap;
use ttsim_base::{Client, CoreId, Event, LinkTicket, Ticket, TileId, Verb};

/// A write of no more than this is a signal to the router itself.
const SIGNAL_BYTES: u16 = 4;

#[derive(Default)]
struct Router {
    /// The sender of each packet in its L1, and whether that came over the link.
    packets: Spans<(CoreId, bool)>,
    /// The sender of the packet whose header it has read last. A header may ask for an atomic, which has no data.
    header: Option<CoreId>,
    /// The senders behind its commands, by NoC and serial number, and behind those to its link.
    commands: HashMap<(u8, u32), CoreId>,
    sends: HashMap<u32, CoreId>,
}

pub(super) struct Routers(HashMap<TileId, Router>);

impl Routers {
    pub(super) fn new(tiles: &[TileId]) -> Self {
        Self(tiles.iter().map(|&tile| (tile, Router::default())).collect())
    }

    pub(super) fn has(&self, tile: TileId) -> bool {
        self.0.contains_key(&tile)
    }

    /// For whom a router has issued a command.
    pub(super) fn sender(&self, Ticket { tile, noc, serial }: Ticket) -> Option<CoreId> {
        self.0.get(&tile)?.commands.get(&(noc, serial)).copied()
    }

    fn link_sender(&self, LinkTicket { tile, serial }: LinkTicket) -> Option<CoreId> {
        self.0.get(&tile)?.sends.get(&serial).copied()
    }

    /// Notes that bytes of a router's L1 are now a packet of `sender`, or of nobody who is known.
    pub(super) fn land(&mut self, here: TileId, address: u32, bytes: u16, sender: Option<(CoreId, bool)>) {
        let Some(router) = self.0.get_mut(&here).filter(|_| bytes > SIGNAL_BYTES) else { return };
        let range = address.into()..u64::from(address) + u64::from(bytes);
        match sender {
            Some(sender) => router.packets.insert(&range, sender),
            None => router.packets.remove(&range),
        }
    }

    /// Takes any other event of a router's tile.
    pub(super) fn see(&mut self, here: TileId, event: &Event) -> Option<()> {
        if let Event::LinkLanded(ticket, _, address, bytes) = *event {
            self.land(here, address, bytes, self.link_sender(ticket).map(|sender| (sender, true)));
        }
        let router = self.0.get_mut(&here)?;
        let packet_at = |address: u64| router.packets.within(&(address..address + 1)).next().copied();
        match event {
            Event::Read(origin, range) if matches!(origin.client, Client::Core(_)) => {
                router.header = Some(packet_at(range.start.into()).filter(|packet| packet.1)?.0);
            }
            Event::Command(request) => {
                let sender = match request.verb {
                    Verb::Atomic => router.header.take()?,
                    _ => packet_at(request.near.clone().next()?)?.0,
                };
                router.commands.insert((request.ticket.noc, request.ticket.serial), sender);
            }
            Event::LinkCommand(request) => {
                let (sender, _) = packet_at(request.near.clone().next()?.into())?;
                router.sends.insert(request.ticket.serial, sender);
            }
            _ => {}
        }
        Some(())
    }
}
