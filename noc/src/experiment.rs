//! Latency against load: open-loop traffic on one torus, measured once it has settled.

use crate::packet::MULTICAST_CLASS;
use crate::traffic::{Driver, Offer, Pattern};
use crate::{Axis, Destination, Event, Header, Network, Rectangle};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use ttsim_traces::Cycle;

/// Every node offers packets of one length at random times, whether or not the network takes them.
///
/// Offers are made for `cycles` cycles, of which the first quarter is not measured. The network then has as long again
/// to deliver them.
#[derive(Clone, Debug)]
pub struct Experiment {
    /// Who sends to whom. Multicasts reserve their paths, with X as the major axis, as the vendor's kernels do.
    pub pattern: Pattern,
    /// The length of a packet, with its header; at least 1.
    pub flits: u16,
    /// Whether each packet keeps to one virtual channel, or routers may choose its buddy.
    pub static_channel: bool,
    /// For how long packets are offered; at least 1.
    pub cycles: u32,
    /// The same seed gives the same packets.
    pub seed: u64,
}

/// The cycles from a packet's offer until its last flit has left its last router.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Latency {
    /// Their mean.
    pub mean: f64,
    /// Their median.
    pub median: u64,
    /// What 99 in 100 do not exceed.
    pub p99: u64,
    /// The longest.
    pub most: u64,
}

/// The outcome of an [`Experiment`] at one load. Rates are in flits for each node and cycle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// The rate that was asked for.
    pub load: f64,
    /// The packets offered in the measured cycles.
    pub packets: usize,
    /// The rate at which packets were delivered in those cycles. A multicast counts once.
    pub accepted: f64,
    /// Unless there was no packet, or one was never delivered.
    pub latency: Option<Latency>,
    /// The share of those cycles in which the busiest link carried a flit.
    pub busiest_link: f64,
    /// Whether the network fell behind.
    pub saturated: bool,
}

impl Experiment {
    /// How many packets a load means, on average.
    pub fn packets(&self, network: &Network, load: f64) -> f64 {
        network.grid.routers() as f64 * f64::from(self.cycles) * load / f64::from(self.flits)
    }

    /// A Poisson process at each node.
    fn offers(&self, network: &Network, load: f64) -> Vec<Offer> {
        let (mut rng, mut offers) = (SmallRng::seed_from_u64(self.seed), Vec::new());
        let (flits, buddy) = (self.flits, self.static_channel.then_some(false));
        for source in network.grid.nodes() {
            let mut clock = 0.0;
            loop {
                clock -= (1.0 - rng.random::<f64>()).ln() * f64::from(flits) / load;
                if !(0.0..f64::from(self.cycles)).contains(&clock) {
                    break;
                }
                let (destination, class) = match self.pattern.destination(network.grid, source, &mut rng) {
                    Destination::Rectangle(area) => {
                        let area = Rectangle { major: Axis::X, include_source: true, reserve_path: true, ..area };
                        (Destination::Rectangle(area), MULTICAST_CLASS)
                    }
                    one => (one, 0),
                };
                let tag = offers.len() as u64;
                let header = Header { source, destination, class, buddy, linked: false, priority: 0, flits, tag };
                offers.push(Offer { at: Cycle(clock as u64), header });
            }
        }
        offers
    }

    /// Runs a copy of `network`, which is empty, at a load above 0.
    pub fn run(&self, network: &Network, load: f64) -> Point {
        let offers = self.offers(network, load);
        let mut awaited = Vec::from_iter(offers.iter().map(|offer| (network.receivers(&offer.header), Cycle::ZERO)));
        let mut driver = Driver::new(network.clone(), &offers);
        let (start, end) = (Cycle((self.cycles / 4).into()), Cycle(self.cycles.into()));
        let [before, after, _] = [start, end, end + self.cycles].map(|until| {
            while driver.network().next_event() < until {
                let cycles = (until - driver.network().next_event()).min(Driver::REACTION_CYCLES.into());
                for &event in driver.step(cycles as u32).unwrap_or_default() {
                    if let Event::Delivered { at, tag, first, count, .. } = event
                        && first + count == self.flits
                    {
                        let (receivers, done) = &mut awaited[tag as usize];
                        (*receivers, *done) = (*receivers - 1, (at + u32::from(count)).max(*done));
                    }
                }
            }
            Vec::from_iter(driver.network().link_counters().map(|link| link.flits))
        });

        let done = |offer: &Offer| Some(awaited[offer.header.tag as usize]).filter(|it| it.0 == 0).map(|it| it.1);
        let measured = || offers.iter().filter(|offer| offer.at >= start);
        let latencies = Option::<Vec<u64>>::from_iter(measured().map(|offer| Some(done(offer)?.since(offer.at))));
        let (packets, cycles) = (measured().count(), (end - start) as f64);
        let delivered = offers.iter().filter_map(done).filter(|done| (start..end).contains(done)).count();
        let busiest = before.iter().zip(after).map(|(before, after)| after - before).max().unwrap_or(0);
        Point {
            load,
            packets,
            accepted: delivered as f64 * f64::from(self.flits) / cycles / network.grid.routers() as f64,
            busiest_link: (busiest as f64 / cycles).min(1.0),
            // A few packets are on their way at either end of any interval.
            saturated: latencies.is_none() || delivered + packets / 20 + 10 < packets,
            latency: latencies.and_then(Latency::of),
        }
    }
}

impl Latency {
    fn of(mut all: Vec<u64>) -> Option<Self> {
        all.sort_unstable();
        let most = *all.last()?;
        let rank = |percent: usize| all[(all.len() * percent).div_ceil(100) - 1];
        Some(Self { mean: all.iter().sum::<u64>() as f64 / all.len() as f64, median: rank(50), p99: rank(99), most })
    }
}
