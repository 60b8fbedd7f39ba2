//! Seeded synthetic traffic, and ideal NIUs that play it through a [`Network`].

use crate::grid::Grid;
use crate::packet::{MULTICAST_CLASS, RESPONSE_CLASS};
use crate::{Axis, Destination, Event, Header, Network, Node, Rectangle};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use ttsim_traces::Cycle;

/// Who sends to whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Each packet goes to a random node.
    Uniform,
    /// Each node sends to the one whose place, counted by columns, is its own counted by rows.
    Transpose,
    /// All packets go to the middle node.
    Hotspot,
    /// Each transaction goes to a random rectangle, by either major axis, with or without a path reservation.
    Multicast,
}

impl Pattern {
    pub(crate) fn destination(self, grid: Grid, source: Node, rng: &mut SmallRng) -> Destination {
        let mut anywhere = || Node { x: rng.random_range(0..grid.width), y: rng.random_range(0..grid.height) };
        match self {
            Self::Uniform => Destination::One(anywhere()),
            Self::Transpose => {
                let (place, height) = (grid.router(source), usize::from(grid.height));
                Destination::One(Node { x: (place / height) as u8, y: (place % height) as u8 })
            }
            Self::Hotspot => Destination::One(Node { x: grid.width / 2, y: grid.height / 2 }),
            Self::Multicast => Destination::Rectangle(Rectangle {
                start: anywhere(),
                end: anywhere(),
                major: if rng.random() { Axis::X } else { Axis::Y },
                include_source: rng.random(),
                reserve_path: rng.random(),
                exclude: None,
            }),
        }
    }
}

/// A packet, and the cycle from which its source wants to send it.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    /// When the packet is ready.
    pub at: Cycle,
    /// The packet.
    pub header: Header,
}

/// A description of traffic. Classes and buddy bits are random, and some requests are linked.
#[derive(Clone, Debug)]
pub struct Traffic {
    /// Who sends to whom.
    pub pattern: Pattern,
    /// How many transactions each node starts.
    pub transactions: u32,
    /// The lengths of packets; at least 1.
    pub flits: RangeInclusive<u16>,
    /// The flits that a node offers in a cycle, on average.
    pub load: f64,
    /// The same seed gives the same packets.
    pub seed: u64,
}

impl Traffic {
    /// The packets of every node of `network`, each tagged with its index.
    pub fn offers(&self, network: &Network) -> Vec<Offer> {
        let mut rng = SmallRng::seed_from_u64(self.seed);
        let mut offers = Vec::new();
        for source in network.grid.nodes() {
            let mut clock = rng.random::<f64>() * f64::from(*self.flits.start()) / self.load;
            for _ in 0..self.transactions {
                let destination = self.pattern.destination(network.grid, source, &mut rng);
                let class = match destination {
                    Destination::One(_) => [0, 1, RESPONSE_CLASS][rng.random_range(0..3)],
                    Destination::Rectangle(_) => MULTICAST_CLASS,
                };
                let request = class != RESPONSE_CLASS;
                let buddy = (request && rng.random()).then(|| rng.random());
                let (at, mut linked) = (Cycle(clock as u64), true);
                while linked {
                    linked = request && rng.random_ratio(1, 4);
                    let (flits, tag) = (rng.random_range(self.flits.clone()), offers.len() as u64);
                    clock += rng.random_range(0.0..2.0) * f64::from(flits) / self.load;
                    let header = Header { source, destination, class, buddy, linked, priority: 0, flits, tag };
                    offers.push(Offer { at, header });
                }
            }
        }
        offers
    }
}

/// NIUs that send the packets offered to them in order, and consume all that they receive.
#[derive(Debug)]
pub struct Driver {
    network: Network,
    senders: Vec<Sender>,
    events: Vec<Event>,
}

#[derive(Clone, Debug, Default)]
struct Sender {
    offers: VecDeque<Offer>,
    /// The flits of the first offer that have been supplied.
    supplied: u16,
    /// The flits that have been supplied and have not drained.
    outstanding: u16,
}

impl Driver {
    /// The cycles that an NIU takes to act on an event, and so the longest step that leaves timing unchanged.
    pub const REACTION_CYCLES: u32 = 24;
    /// The depth of a lane's injection buffer.
    const INJECTION_FLITS: u16 = 128;

    /// Queues `offers` at their sources.
    pub fn new(network: Network, offers: &[Offer]) -> Self {
        let grid = network.grid;
        let mut driver = Self { network, senders: vec![Sender::default(); grid.routers() * 2], events: Vec::new() };
        for offer in offers {
            driver.senders[grid.lane(offer.header.source, offer.header.is_response())].offers.push_back(*offer);
        }
        for node in grid.nodes() {
            driver.fill(node, false, Cycle::ZERO);
            driver.fill(node, true, Cycle::ZERO);
        }
        driver
    }

    /// The network that is driven.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// Simulates `cycles` cycles from the next in which anything moves. Gives `None` once nothing can.
    pub fn step(&mut self, cycles: u32) -> Option<&[Event]> {
        let start = Some(self.network.next_event()).filter(|&start| start != Cycle::NEVER)?;
        self.events.clear();
        self.network.advance(start + cycles, &mut self.events);
        for index in 0..self.events.len() {
            match self.events[index] {
                Event::Delivered { node, at, class, first, count, .. } => {
                    self.network.release(node, class == RESPONSE_CLASS, at + Self::REACTION_CYCLES, first, count);
                }
                Event::Drained { node, at, response, count } => {
                    self.senders[self.network.grid.lane(node, response)].outstanding -= count;
                    self.fill(node, response, at + Self::REACTION_CYCLES);
                }
            }
        }
        Some(&self.events)
    }

    /// Runs until nothing can move, and gives the cycle after the last flit's delivery.
    pub fn finish(&mut self) -> Cycle {
        let mut end = Cycle::ZERO;
        while let Some(events) = self.step(Self::REACTION_CYCLES) {
            for event in events {
                if let Event::Delivered { at, count, .. } = *event {
                    end = end.max(at + u32::from(count));
                }
            }
        }
        end
    }

    /// Supplies as much of a lane's packets as its injection buffer takes.
    fn fill(&mut self, node: Node, response: bool, at: Cycle) {
        let sender = &mut self.senders[self.network.grid.lane(node, response)];
        let train = Self::INJECTION_FLITS.min(self.network.timing.train_flits as u16);
        while let Some(offer) = sender.offers.front() {
            let count = train.min(offer.header.flits - sender.supplied);
            if sender.outstanding + count > Self::INJECTION_FLITS {
                return;
            }
            if sender.supplied == 0 {
                self.network.open(offer.header);
            }
            self.network.supply(node, response, at.max(offer.at), count);
            sender.outstanding += count;
            sender.supplied += count;
            if sender.supplied == offer.header.flits {
                sender.supplied = 0;
                sender.offers.pop_front();
            }
        }
    }
}
