//! The speed of one Blackhole torus. An element is one flit crossing one link.

use criterion::{BatchSize, Criterion, Throughput};
use ttsim_noc::traffic::{Driver, Pattern, Traffic};
use ttsim_noc::{Axis, Network, NocTiming};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let network = Network::new(17, 12, Axis::X, NocTiming::BLACKHOLE);
    let mut group = criterion.benchmark_group("noc");
    group.sample_size(10);
    for (name, pattern, flits, transactions, load) in [
        ("long packets, light load", Pattern::Uniform, 257, 10, 0.02),
        ("long packets, saturated", Pattern::Uniform, 257, 10, 1.0),
        ("tiles, transposed, saturated", Pattern::Transpose, 33, 60, 1.0),
        ("single flits, light load", Pattern::Uniform, 1, 200, 0.02),
        ("single flits, saturated", Pattern::Uniform, 1, 200, 1.0),
        ("multicast tiles", Pattern::Multicast, 33, 4, 1.0),
    ] {
        let offers = Traffic { pattern, transactions, flits: flits..=flits, load, seed: 0 }.offers(&network);
        let driver = || Driver::new(network.clone(), &offers);
        let mut trial = driver();
        trial.finish();
        let hops = trial.network().link_counters().filter(|link| link.port.is_hop());
        group.throughput(Throughput::Elements(hops.map(|link| link.flits).sum()));
        group.bench_function(name, |bencher| bencher.iter_batched_ref(driver, Driver::finish, BatchSize::LargeInput));
    }
    group.finish();
}
