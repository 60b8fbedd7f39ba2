//! The traffic of the whole chip while a launch runs.

use crate::ethernet::Ethernet;
use crate::shares::rounded;
use std::ops::Range;
use ttsim_chip::{Chip, DramLoad, LinkLoad, Port};
use ttsim_reports::{ChannelStats, EthernetLink, Flow, LinkPort, LinkStats};
use ttsim_traces::Cycle;

/// The chip's running totals at a launch's start and at its end.
#[derive(Default)]
pub(crate) struct Traffic {
    links: [Vec<LinkLoad>; 2],
    dram: [Vec<DramLoad>; 2],
    ethernet: [Vec<EthernetLink>; 2],
    /// DRAM's totals once all that the launch has sent has arrived, if that is known to be later than its end.
    landed: Option<Vec<DramLoad>>,
}

impl Traffic {
    pub(crate) fn begin(chip: &Chip, ethernet: &Ethernet) -> Self {
        let (links, dram) = (Vec::from_iter(chip.link_loads()), Vec::from_iter(chip.dram_loads()));
        let ethernet = [(); 2].map(|()| ethernet.totals(chip));
        Self { links: [links.clone(), links], dram: [dram.clone(), dram], ethernet, landed: None }
    }

    pub(crate) fn end(&mut self, chip: &Chip, ethernet: &Ethernet) {
        self.ethernet[1] = ethernet.totals(chip);
        (self.links[1], self.dram[1]) = (chip.link_loads().collect(), chip.dram_loads().collect());
    }

    /// Counts the bytes that have reached DRAM since the end as the launch's too.
    pub(crate) fn land(&mut self, chip: &Chip) {
        self.landed = Some(chip.dram_loads().collect());
    }

    /// The number of links between routers.
    pub(crate) fn hops(&self) -> usize {
        self.links[0].iter().filter(|link| link.port.is_hop()).count()
    }

    /// Those that carried a flit.
    pub(crate) fn links(&self) -> Vec<LinkStats> {
        let link = |(before, after): (&LinkLoad, &LinkLoad)| LinkStats {
            noc: after.noc,
            place: after.place,
            port: match after.port {
                Port::X => LinkPort::X,
                Port::Y => LinkPort::Y,
                Port::Ejection => LinkPort::Ejection,
                Port::Injection => LinkPort::Injection,
            },
            flits: after.flits - before.flits,
            stalled_cycles: after.stalled_cycles - before.stalled_cycles,
        };
        self.links[0].iter().zip(&self.links[1]).map(link).filter(|link| link.flits > 0).collect()
    }

    /// The Ethernet links that carried or lost anything.
    pub(crate) fn ethernet_links(&self) -> Vec<EthernetLink> {
        let flow = |before: Flow, after: Flow| Flow {
            bytes: after.bytes - before.bytes,
            busy_cycles: after.busy_cycles - before.busy_cycles,
        };
        let link = |(before, after): (&EthernetLink, &EthernetLink)| {
            let (sent, received) = (flow(before.sent, after.sent), flow(before.received, after.received));
            // A link that has lost a packet holds up all later ones, so losses count from the run's start.
            (before != after || after.lost_packets > 0).then_some(EthernetLink { sent, received, ..*after })
        };
        self.ethernet[0].iter().zip(&self.ethernet[1]).filter_map(link).collect()
    }

    /// A controller's totals grow when it takes an access, which may be long before it serves it. What it serves after
    /// the launch's end counts for the bytes, but not for the load or the bandwidth.
    pub(crate) fn controllers(&self, during: Range<Cycle>, clock_mhz: u32) -> Vec<ChannelStats> {
        let cycles = during.end.since(during.start).max(1);
        let controller = |((before, at_end), after): ((&DramLoad, &DramLoad), &DramLoad)| {
            let (read_bytes, written_bytes) =
                (after.read_bytes - before.read_bytes, after.written_bytes - before.written_bytes);
            let taken = at_end.busy_cycles - before.busy_cycles;
            let busy_cycles = taken.saturating_sub(at_end.busy_until.since(during.end));
            let served = busy_cycles as f64 / (after.busy_cycles - before.busy_cycles).max(1) as f64;
            let per_cycle = served * (read_bytes + written_bytes) as f64 / cycles as f64;
            let gb_per_s = rounded(per_cycle * f64::from(clock_mhz) / 1e3);
            ChannelStats { read_bytes, written_bytes, busy_cycles, gb_per_s }
        };
        let [before, at_end] = &self.dram;
        before.iter().zip(at_end).zip(self.landed.as_ref().unwrap_or(at_end)).map(controller).collect()
    }
}
