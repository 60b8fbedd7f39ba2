//! Latencies, bandwidth and routes, held against the manual and against cards.

use ttsim_noc::traffic::{Driver, Offer};
use ttsim_noc::{Axis, Destination, Event, Exclusion, Header, Network, NocTiming, Node, Port, Rectangle};
use ttsim_traces::Cycle;

type Place = (u8, u8);

fn node((x, y): Place) -> Node {
    Node { x, y }
}

fn blackhole(first_axis: Axis) -> Network {
    Network::new(17, 12, first_axis, NocTiming::BLACKHOLE)
}

fn unicast(from: Place, to: Place, flits: u16) -> Header {
    let destination = Destination::One(node(to));
    Header { source: node(from), destination, class: 0, buddy: Some(true), linked: false, priority: 0, flits, tag: 0 }
}

fn rectangle(start: Place, end: Place) -> Rectangle {
    let (start, end) = (node(start), node(end));
    Rectangle { start, end, major: Axis::X, include_source: false, reserve_path: false, exclude: None }
}

fn multicast(from: Place, to: Rectangle, flits: u16) -> Header {
    Header { destination: Destination::Rectangle(to), class: 2, ..unicast(from, from, flits) }
}

/// What became of packets that were all ready at cycle 0.
struct Outcome {
    /// For each packet, its receivers and the cycles at which they got its last flit.
    arrivals: Vec<Vec<(Place, u64)>>,
    /// The links that carried anything.
    links: Vec<(Place, Axis)>,
    stalled_cycles: u64,
}

impl Outcome {
    fn end(&self, packet: usize) -> u64 {
        self.arrivals[packet].iter().map(|&(_, at)| at).max().expect("the packet arrives")
    }

    fn receivers(&self, packet: usize) -> Vec<Place> {
        sorted(self.arrivals[packet].iter().map(|&(place, _)| place))
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

fn run(network: Network, headers: &[Header]) -> Outcome {
    let offer = |(&header, tag)| Offer { at: Cycle::ZERO, header: Header { tag, ..header } };
    let mut driver = Driver::new(network, &Vec::from_iter(headers.iter().zip(0..).map(offer)));
    let mut arrivals = vec![Vec::new(); headers.len()];
    while let Some(events) = driver.step(Driver::REACTION_CYCLES) {
        for event in events {
            if let Event::Delivered { node, at, tag, first, count, .. } = *event
                && first + count == headers[tag as usize].flits
            {
                arrivals[tag as usize].push(((node.x, node.y), at.0 + u64::from(count) - 1));
            }
        }
    }
    let network = driver.network();
    assert!(network.is_empty());
    let used = network.link_counters().filter(|link| link.port.is_hop() && link.flits > 0);
    let links =
        sorted(used.map(|link| ((link.node.x, link.node.y), if link.port == Port::X { Axis::X } else { Axis::Y })));
    let stalls = network.link_counters().filter(|link| link.port.is_hop()).map(|link| link.stalled_cycles);
    Outcome { arrivals, links, stalled_cycles: stalls.sum() }
}

#[test]
fn a_hop_takes_nine_cycles_and_an_upstream_neighbour_is_reached_by_circling() {
    for (to, hops) in [((1, 1), 0), ((2, 1), 1), ((1, 2), 1), ((0, 1), 16), ((1, 0), 11), ((0, 0), 27)] {
        assert_eq!(run(blackhole(Axis::X), &[unicast((1, 1), to, 1)]).end(0), 9 * hops, "{to:?}");
    }
}

#[test]
fn packets_cut_through_at_one_flit_a_cycle_whatever_the_train_length() {
    for train_flits in [1, 3, 8, 33] {
        let network = Network::new(17, 12, Axis::X, NocTiming { train_flits, ..NocTiming::BLACKHOLE });
        let outcome = run(network, &[unicast((1, 2), (13, 5), 257); 4]);
        assert_eq!(outcome.end(3), 15 * 9 + 4 * 257 - 1);
        assert_eq!(outcome.stalled_cycles, 0);
    }
}

#[test]
fn a_unicast_finishes_the_first_axis_and_then_turns() {
    let route = |axis| run(blackhole(axis), &[unicast((16, 3), (1, 4), 1)]).links;
    assert_eq!(route(Axis::X), [((0, 3), Axis::X), ((1, 3), Axis::Y), ((16, 3), Axis::X)]);
    assert_eq!(route(Axis::Y), [((0, 4), Axis::X), ((16, 3), Axis::Y), ((16, 4), Axis::X)]);
}

#[test]
fn packets_share_a_link_by_turns_on_one_virtual_channel_and_interleaved_on_two() {
    let (far, near) = (unicast((1, 2), (4, 3), 256), unicast((2, 2), (3, 3), 256));
    let same = run(blackhole(Axis::X), &[far, near]);
    assert_eq!(same.end(1), 2 * 9 + 255);
    let gap = u64::from(NocTiming::BLACKHOLE.restart_cycles - NocTiming::BLACKHOLE.channel_flits);
    assert_eq!(same.end(0), 3 * 9 + 511 + gap);
    assert!(same.stalled_cycles >= 256 - 9);
    for other in [Header { class: 1, ..near }, Header { buddy: Some(false), ..near }, Header { buddy: None, ..near }] {
        let different = run(blackhole(Axis::X), &[far, other]);
        assert!(different.end(1) > 480, "{other:?}");
        assert_eq!(different.end(0), same.end(0) - gap);
    }
}

#[test]
fn crossing_routes_do_not_congest() {
    let outcome = run(blackhole(Axis::X), &[unicast((1, 5), (9, 5), 257), unicast((5, 1), (5, 9), 257)]);
    assert_eq!([outcome.end(0), outcome.end(1)], [8 * 9 + 256; 2]);
}

/// A p150 finishes these flows, 64 writes of 4 KiB each, in the cycles below.
#[test]
fn each_router_halves_the_share_of_the_flows_that_joined_before_it() {
    let flows = [((1, 11), 8737), ((2, 10), 12924), ((3, 9), 17111), ((4, 8), 17141)];
    let headers = Vec::from_iter(flows.iter().flat_map(|&(from, _)| [unicast(from, (11, 2), 65); 64]));
    let outcome = run(blackhole(Axis::X), &headers);
    for (flow, (_, card)) in flows.into_iter().enumerate() {
        let end = outcome.end(flow * 64 + 63);
        assert!(end.abs_diff(card) < card / 20, "flow {flow} ends at {end}");
    }
}

#[test]
fn a_priority_outranks_only_lower_ones_other_than_zero() {
    let holder = unicast((5, 5), (5, 6), 100);
    for (early, late, late_wins) in [(1, 2, true), (2, 1, false), (0, 15, false), (3, 3, false)] {
        let early = Header { priority: early, ..unicast((4, 5), (5, 6), 10) };
        let late = Header { priority: late, ..unicast((5, 2), (5, 6), 10) };
        let outcome = run(blackhole(Axis::X), &[holder, early, late]);
        assert_eq!(outcome.end(2) < outcome.end(1), late_wins, "{} against {}", early.priority, late.priority);
    }
}

#[test]
fn a_linked_packet_keeps_its_virtual_channels_for_the_next() {
    for (linked, order) in [(false, [0, 2, 1]), (true, [0, 1, 2])] {
        let first = Header { linked, ..unicast((2, 2), (6, 2), 40) };
        let outcome = run(blackhole(Axis::X), &[first, unicast((2, 2), (6, 2), 40), unicast((1, 2), (6, 2), 40)]);
        assert!(order.map(|packet| outcome.end(packet)).is_sorted(), "linked: {linked}");
    }
}

#[test]
fn a_transaction_that_changes_its_destination_gives_up_its_route() {
    let to = rectangle((3, 2), (4, 2));
    let linked = |header| Header { linked: true, ..header };
    let headers = [
        linked(multicast((2, 2), to, 2)),
        linked(unicast((2, 2), (4, 2), 2)),
        unicast((2, 2), (2, 3), 2),
        multicast((1, 2), to, 2),
        unicast((1, 2), (4, 2), 2),
    ];
    let outcome = run(blackhole(Axis::X), &headers);
    assert_eq!(Vec::from_iter(outcome.arrivals.iter().map(Vec::len)), [2, 1, 1, 2, 1]);
}

/// The example in the diagrams of `NoC/RoutingPaths.md`.
#[test]
fn a_multicast_runs_along_the_major_axis_then_the_minor_then_the_major() {
    let tree =
        |major| run(blackhole(Axis::X), &[multicast((2, 2), Rectangle { major, ..rectangle((3, 5), (10, 9)) }, 1)]);
    let branches = (5..=9).flat_map(|y| (3..10).map(move |x| ((x, y), Axis::X)));
    let trunk = (2..9).map(|y| ((3, y), Axis::Y));
    assert_eq!(tree(Axis::X).links, sorted(branches.chain(trunk).chain([((2, 2), Axis::X)])));
    let branches = (3..=10).flat_map(|x| (5..9).map(move |y| ((x, y), Axis::Y)));
    let trunk = (2..10).map(|x| ((x, 5), Axis::X));
    assert_eq!(tree(Axis::Y).links, sorted(branches.chain(trunk).chain((2..5).map(|y| ((2, y), Axis::Y)))));
    for ((x, y), at) in &tree(Axis::X).arrivals[0] {
        assert_eq!(*at, 9 * u64::from(x - 2 + y - 2));
    }
}

#[test]
fn a_rectangle_wraps_and_leaves_out_its_source_its_excluded_corner_and_those_opted_out() {
    let receivers = |to: Rectangle| {
        let mut network = blackhole(Axis::X);
        network.set_accepts_multicast(node((1, 1)), false);
        let header = multicast((0, 0), to, 3);
        let promised = network.receivers(&header);
        let receivers = run(network, &[header]).receivers(0);
        assert_eq!(receivers.len(), promised);
        receivers
    };
    assert_eq!(receivers(rectangle((16, 11), (0, 0))), [(0, 11), (16, 0), (16, 11)]);
    assert_eq!(receivers(Rectangle { include_source: true, ..rectangle((0, 0), (1, 1)) }), [(0, 0), (0, 1), (1, 0)]);
    let exclude = Some(Exclusion { corner: node((4, 3)), x_upwards: true, y_upwards: false });
    assert_eq!(receivers(Rectangle { exclude, ..rectangle((3, 3), (5, 4)) }), [(3, 3), (3, 4), (4, 4), (5, 4)]);
    assert_eq!(receivers(rectangle((15, 3), (63, 3))), [(15, 3), (16, 3)]);
    assert_eq!(receivers(rectangle((20, 3), (30, 3))), []);
}

#[test]
fn each_packet_of_a_linked_multicast_decides_whether_its_source_gets_it() {
    let to = rectangle((1, 1), (2, 1));
    let data = Header { linked: true, ..multicast((1, 1), to, 9) };
    let outcome = run(blackhole(Axis::X), &[data, multicast((1, 1), Rectangle { include_source: true, ..to }, 2)]);
    assert_eq!(outcome.receivers(0), [(2, 1)]);
    assert_eq!(outcome.receivers(1), [(1, 1), (2, 1)]);
}

#[test]
fn a_packet_for_a_node_outside_the_grid_is_dropped() {
    let outcome = run(blackhole(Axis::X), &[unicast((1, 1), (17, 3), 20), unicast((1, 1), (2, 1), 1)]);
    assert_eq!(outcome.receivers(0), []);
    assert_eq!(outcome.receivers(1), [(2, 1)]);
}

/// On a Blackhole card, each further 64-byte multicast to this rectangle takes 276 cycles unless it is linked.
#[test]
fn a_path_reservation_costs_a_round_trip_once_for_each_transaction() {
    let header = multicast((3, 2), Rectangle { reserve_path: true, ..rectangle((1, 2), (2, 3)) }, 2);
    let apart = run(blackhole(Axis::X), &[header; 3]);
    assert!((apart.end(2) - apart.end(1)).abs_diff(276) <= 5);
    let linked = run(blackhole(Axis::X), &[Header { linked: true, ..header }, header]);
    assert_eq!([linked.end(0), linked.end(1)], [apart.end(0), apart.end(0) + 2]);
}

#[test]
fn a_slow_receiver_stalls_its_sender_but_not_responses() {
    let (from, to, timing) =
        ((1, 1), (3, 1), NocTiming { train_flits: 1, ejection_requests: 4096, ..NocTiming::BLACKHOLE });
    let (mut network, mut events) = (Network::new(17, 12, Axis::X, timing), Vec::new());
    let mut moved = |network: &mut Network, until| {
        network.advance(Cycle(until), &mut events);
        events.drain(..).fold((0, 0), |(drained, delivered), event| match event {
            Event::Drained { count, .. } => (drained + u32::from(count), delivered),
            Event::Delivered { count, .. } => (drained, delivered + u32::from(count)),
        })
    };
    network.open(unicast(from, to, 256));
    network.supply(node(from), false, Cycle::ZERO, 256);
    assert_eq!(moved(&mut network, 1000), (timing.ejection_flits + 2 * timing.channel_flits, timing.ejection_flits));
    assert_eq!(network.next_event(), Cycle::NEVER);

    network.open(Header { class: 3, buddy: None, ..unicast(from, to, 5) });
    network.supply(node(from), true, Cycle(1000), 5);
    assert_eq!(moved(&mut network, 2000), (5, 5));

    network.release(node(to), false, Cycle(9000), 0, 16);
    assert_eq!(moved(&mut network, 9000), (0, 0));
    assert_eq!(moved(&mut network, 10_000), (16, 16));
    assert!(!network.is_empty());
}

#[test]
fn requests_that_their_receiver_has_no_place_for_block_those_to_others() {
    let places = NocTiming::BLACKHOLE.ejection_requests as usize;
    for (ahead, delivered) in [(places, places + 1), (places + 1, places)] {
        let (mut network, mut events) = (blackhole(Axis::X), Vec::new());
        for to in std::iter::repeat_n((3, 1), ahead).chain([(5, 1)]) {
            network.open(unicast((1, 1), to, 1));
            network.supply(node((1, 1)), false, Cycle::ZERO, 1);
        }
        network.advance(Cycle(1000), &mut events);
        assert_eq!(events.iter().filter(|event| matches!(event, Event::Delivered { .. })).count(), delivered);
    }
}

/// The time in which a packet crosses two links that have stalled packets on so many other virtual channels.
fn time_past_stalled_channels(stalled: usize) -> u64 {
    let timing = NocTiming { ejection_flits: 33, ..NocTiming::WORMHOLE };
    let (mut network, mut events) = (Network::new(10, 12, Axis::X, timing), Vec::new());
    // Nothing is ever released at (4,1), so these fill their buffers on the way there.
    for (x, (class, buddy)) in (0..).zip([(0, false), (0, true), (1, false), (1, true)]).take(stalled) {
        network.open(Header { class, buddy: Some(buddy), ..unicast((x, 1), (4, 1), 257) });
        network.supply(node((x, 1)), false, Cycle::ZERO, 257);
    }
    network.advance(Cycle(1000), &mut events);
    events.clear();
    network.open(Header { class: 3, buddy: None, ..unicast((3, 1), (5, 1), 33) });
    network.supply(node((3, 1)), true, Cycle(1000), 33);
    network.advance(Cycle(10_000), &mut events);
    let end = |event: &Event| match *event {
        Event::Delivered { at, first, count, .. } if first + count == 33 => Some(at.0 + u64::from(count) - 1000),
        _ => None,
    };
    events.iter().find_map(end).expect("a channel always has one flit of its own")
}

/// `DRAMTile/README.md#performance`: with one flit, a channel cannot hide the round trip of a hop.
#[test]
fn a_channel_slows_to_a_flit_a_round_trip_once_others_have_used_up_the_pool() {
    let round_trip = u64::from(NocTiming::WORMHOLE.hop_cycles + NocTiming::WORMHOLE.credit_cycles);
    assert_eq!(time_past_stalled_channels(1), 2 * 9 + 33);
    assert_eq!(time_past_stalled_channels(4), 2 * 9 + 32 * round_trip + 1);
}

/// On a Wormhole card, writes of 129 flits that queue for one channel take about 141 cycles each.
#[test]
fn a_packet_that_waited_for_its_channel_leaves_a_gap_only_if_it_is_longer_than_its_buffer() {
    for (flits, period) in [(129, 141), (9, 9)] {
        let headers = Vec::from_iter((0..40).map(|index| unicast((1 + index % 2, 1), (5, 1), flits)));
        let outcome = run(Network::new(10, 12, Axis::X, NocTiming::WORMHOLE), &headers);
        let ends = sorted((0..40).map(|packet| outcome.end(packet)));
        assert_eq!((ends[30] - ends[10]) / 20, period, "{flits} flits");
    }
}
