//! What holds for any traffic, tried on seeded traffic that saturates the network.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use std::collections::HashMap;
use ttsim_noc::traffic::{Driver, Offer, Pattern, Traffic};
use ttsim_noc::{Axis, Destination, Event, Exclusion, Header, Network, NocTiming, Node};
use ttsim_traces::Cycle;

const PATTERNS: [Pattern; 4] = [Pattern::Uniform, Pattern::Transpose, Pattern::Hotspot, Pattern::Multicast];

/// A network and more traffic than it can carry.
struct Scenario {
    network: Network,
    nodes: Vec<Node>,
    opted_out: Vec<Node>,
    offers: Vec<Offer>,
}

impl Scenario {
    /// A small torus with random buffers and all patterns at once.
    fn random(seed: u64) -> Self {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let timing = NocTiming {
            hop_cycles: [1, 9, 9, 200][rng.random_range(0..4)],
            channel_flits: rng.random_range(1..30),
            pool_flits: rng.random_range(0..70),
            ejection_flits: rng.random_range(1..130),
            ejection_requests: rng.random_range(1..130),
            train_flits: [1, 2, 8, 33][rng.random_range(0..4)],
            ..NocTiming::BLACKHOLE
        };
        Self::new(rng.random_range(1..7), rng.random_range(1..6), timing, &PATTERNS, seed)
    }

    fn new(width: u8, height: u8, timing: NocTiming, patterns: &[Pattern], seed: u64) -> Self {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let mut network = Network::new(width, height, if rng.random() { Axis::X } else { Axis::Y }, timing);
        let nodes = Vec::from_iter((0..height).flat_map(|y| (0..width).map(move |x| Node { x, y })));
        let opted_out = Vec::from_iter(nodes.iter().copied().filter(|_| rng.random_ratio(1, 5)));
        opted_out.iter().for_each(|&node| network.set_accepts_multicast(node, false));
        let mut offers = Vec::new();
        for &pattern in patterns {
            let traffic = Traffic { pattern, transactions: 4, flits: 1..=40, load: 1.0, seed: rng.random() };
            offers.extend(traffic.offers(&network));
        }
        // Mixing the patterns also breaks some linked transactions off, which must not wedge the network either.
        offers.sort_by_key(|offer| offer.at);
        for (Offer { header, .. }, tag) in offers.iter_mut().zip(0..) {
            (header.tag, header.priority) = (tag, rng.random_range(0..3));
            if let Destination::Rectangle(rectangle) = &mut header.destination {
                let corner = nodes[rng.random_range(0..nodes.len())];
                let exclusion = Exclusion { corner, x_upwards: rng.random(), y_upwards: rng.random() };
                rectangle.exclude = rng.random_ratio(1, 8).then_some(exclusion);
            }
        }
        Self { network, nodes, opted_out, offers }
    }

    /// The receivers by the rules of `NoC/MemoryMap.md`.
    fn receives(&self, header: &Header, node: Node) -> bool {
        let to = match header.destination {
            Destination::One(to) => return node == to,
            Destination::Rectangle(to) => to,
        };
        let span =
            |at, start, end| if start <= end { (start..=end).contains(&at) } else { !(end + 1..start).contains(&at) };
        let side = |at: u8, corner, upwards| at == corner || (at > corner) == upwards;
        let excluded = |e: Exclusion| side(node.x, e.corner.x, e.x_upwards) && side(node.y, e.corner.y, e.y_upwards);
        span(node.x, to.start.x, to.end.x)
            && span(node.y, to.start.y, to.end.y)
            && (to.include_source || node != header.source)
            && !to.exclude.is_some_and(excluded)
            && !self.opted_out.contains(&node)
    }

    fn events(&self, mut window: impl FnMut() -> u32) -> Vec<Event> {
        let mut driver = Driver::new(self.network.clone(), &self.offers);
        let mut all = Vec::new();
        while let Some(events) = driver.step(window()) {
            all.extend(events);
        }
        assert!(driver.network().is_empty(), "deadlock");
        all
    }

    /// Holds a run to all that the network promises.
    fn check(&self) {
        // For each packet and receiver: flits so far, and the cycles of its first flit and after its last.
        let mut received: HashMap<(u64, Node), (u16, Cycle, Cycle)> = HashMap::new();
        let mut link_free: HashMap<Node, Cycle> = HashMap::new();
        for event in self.events(|| Driver::REACTION_CYCLES) {
            let Event::Delivered { node, at, tag, class, first, count } = event else { continue };
            assert_eq!(class, self.offers[tag as usize].header.class);
            let end = at + u32::from(count);
            assert!(link_free.insert(node, end).is_none_or(|free| free <= at), "one flit a cycle");
            let so_far = received.entry((tag, node)).or_insert((0, at, at));
            assert_eq!(so_far.0, first, "flits come once and in order");
            *so_far = (first + count, so_far.1, end);
        }

        let mut last_on_channel = HashMap::new();
        let mut last_on_lane: HashMap<(Node, bool), Header> = HashMap::new();
        for Offer { header, .. } in &self.offers {
            let before = last_on_lane.insert((header.source, header.is_response()), *header);
            let linked_to = before.filter(|before| before.linked && before.destination == header.destination);
            let receivers = Vec::from_iter(self.nodes.iter().copied().filter(|&node| self.receives(header, node)));
            assert_eq!(self.network.receivers(header), receivers.len());
            for node in receivers {
                let (flits, start, end) = received[&(header.tag, node)];
                assert_eq!(flits, header.flits);
                if let Some(before) = linked_to {
                    assert!(received[&(before.tag, node)].2 <= start, "linked packets keep their order");
                } else if let Some(buddy) = header.buddy.filter(|_| before.is_none_or(|before| !before.linked)) {
                    let previous = last_on_channel.insert((header.source, node, header.class, buddy), end);
                    assert!(previous.is_none_or(|end| end <= start), "a static channel keeps its packets in order");
                }
            }
        }
        let promised = self.offers.iter().map(|offer| self.network.receivers(&offer.header));
        assert_eq!(received.len(), promised.sum::<usize>(), "nobody else receives a packet");
    }
}

#[test]
fn every_packet_reaches_exactly_its_receivers_once_and_in_order_on_any_torus() {
    (0..60).for_each(|seed| Scenario::random(seed).check());
}

#[test]
fn no_pattern_deadlocks_a_saturated_blackhole() {
    PATTERNS.into_iter().for_each(|pattern| Scenario::new(17, 12, NocTiming::BLACKHOLE, &[pattern], 1).check());
}

#[test]
fn events_do_not_depend_on_how_time_is_cut_or_how_early_inputs_come() {
    for seed in 100..130 {
        let (scenario, mut rng) = (Scenario::random(seed), SmallRng::seed_from_u64(seed));
        let expected = scenario.events(|| Driver::REACTION_CYCLES);
        assert!(scenario.events(|| 1) == expected, "seed {seed}");
        assert!(scenario.events(|| rng.random_range(1..=Driver::REACTION_CYCLES)) == expected, "seed {seed}");
    }
}

#[test]
fn trains_carry_saturating_traffic_in_nearly_the_time_that_single_flits_take() {
    // A whole train takes its channel's full share of the pool at once, so trains use the pool up sooner.
    for (pool_flits, percent) in [(16_384, 10), (NocTiming::BLACKHOLE.pool_flits, 25)] {
        for pattern in PATTERNS {
            let [single, trains] = [1, NocTiming::BLACKHOLE.train_flits].map(|train_flits| {
                let timing = NocTiming { train_flits, pool_flits, ..NocTiming::BLACKHOLE };
                let network = Network::new(8, 6, Axis::X, timing);
                let offers = Traffic { pattern, transactions: 40, flits: 1..=65, load: 1.0, seed: 0 }.offers(&network);
                Driver::new(network, &offers).finish().0
            });
            assert!(single.abs_diff(trains) < single * percent / 100, "{pattern:?}: {trains} cycles against {single}");
        }
    }
}

#[test]
fn a_saved_network_resumes_with_the_same_events() {
    let Scenario { mut network, offers, .. } = Scenario::new(5, 4, NocTiming::BLACKHOLE, &PATTERNS, 7);
    for Offer { at, header } in offers {
        network.open(header);
        network.supply(header.source, header.is_response(), at, header.flits);
    }
    network.advance(Cycle(60), &mut Vec::new());
    let restored = borsh::from_slice(&borsh::to_vec(&network).unwrap()).unwrap();
    let [original, resumed] = [network, restored].map(|mut network: Network| {
        let mut events = Vec::new();
        network.advance(Cycle(5000), &mut events);
        events
    });
    assert!(!original.is_empty());
    assert!(original == resumed);
}
