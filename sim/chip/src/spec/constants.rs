//! All the rows of a chip's parameter tables, the rules between them, and what its clock means for them.

use super::ChipSpec;
use std::collections::BTreeMap;
use ttsim_traces::{Evidence, Parameter, Parameters, parameters};

parameters! {
    /// The clock of the Tensix tiles and the NoC.
    pub(super) struct Clock in "chip" {
        /// Clock rate of the tiles and the NoC, in MHz. Changing it does not change the speed of DRAM, PCIe or Ethernet
        /// in seconds.
        clock_mhz in 100..=4000 = 1350, Documented, "BlackholeA0/NoC/README.md",
            wormhole = 1000, Documented, "WormholeB0/TensixTile/TensixCoprocessor/MatrixUnit.md";
    }
}

/// Pairs of rows of which the first cannot be more than the second, and why.
const RULES: &[(&str, &str, &str)] = &[
    (
        "noc.train_flits",
        "noc.ejection_flits",
        "a train (the flits that cross a link together) must fit in an NIU's receive buffer",
    ),
    (
        "noc.train_flits",
        "niu.injection_flits",
        "an NIU sends a whole train (the flits that cross a link together) at once",
    ),
    ("mover.parameter_depth", "mover.queue_depth", "commands with parameters share the queue with all other commands"),
];

/// A row of a parameter table, on one chip.
#[derive(Clone, Debug)]
pub struct Constant {
    /// The row.
    pub parameter: Parameter,
    /// What the real chip has.
    pub evidence: Evidence,
    /// What is simulated.
    pub value: u32,
}

impl Parameters for ChipSpec {
    fn visit(&mut self, visit: &mut dyn FnMut(&Parameter, &mut u32)) {
        let mut clock = Clock { clock_mhz: self.clock_mhz };
        clock.visit(visit);
        self.clock_mhz = clock.clock_mhz;
        self.timings.visit(visit);
    }
}

impl ChipSpec {
    /// Every latency, width and depth, and the clock.
    pub fn constants(&self) -> Vec<Constant> {
        let mut constants = Vec::new();
        self.clone().visit(&mut |parameter, &mut value| {
            let evidence = self.arch.pick(parameter.blackhole, parameter.wormhole);
            constants.push(Constant { parameter: parameter.clone(), evidence, value });
        });
        constants
    }

    /// The constants that differ from the real chip's.
    pub fn overrides(&self) -> BTreeMap<String, u32> {
        let changed = self.constants().into_iter().filter(|constant| constant.value != constant.evidence.value);
        changed.map(|constant| (constant.parameter.name.into(), constant.value)).collect()
    }

    /// Says which two constants cannot go together, if any.
    pub fn contradiction(&self) -> Option<String> {
        let values: BTreeMap<_, _> = self.constants().iter().map(|it| (it.parameter.name, it.value)).collect();
        RULES.iter().find_map(|(less, more, why)| {
            let (low, high) = (values[less], values[more]);
            (low > high).then(|| format!("{less} ({low}) cannot be more than {more} ({high}): {why}"))
        })
    }

    /// The most that all DRAM channels move together.
    pub fn dram_bytes_per_cycle(&self) -> f64 {
        let timing = self.reclocked(self.timings.dram);
        self.dram_channels() as f64 * f64::from(timing.controllers) * f64::from(timing.bytes_per_kilocycle) / 1e3
    }

    /// The most that an Ethernet link moves each way, with its packets' headers.
    pub fn ethernet_bytes_per_cycle(&self) -> f64 {
        f64::from(self.reclocked(self.timings.ethernet).bytes_per_kilocycle) / 1e3
    }

    /// The table of a unit with a clock of its own, in cycles of this chip.
    ///
    /// Such rows are stated at the nominal clock, so that each stands for a time or a rate in seconds. A row's name
    /// tells its dimension.
    pub(crate) fn reclocked<T: Parameters>(&self, mut table: T) -> T {
        let nominal = self.arch.pick(Clock::BLACKHOLE, Clock::WORMHOLE);
        let (nominal, actual) = (u64::from(nominal.clock_mhz), u64::from(self.clock_mhz));
        table.visit(&mut |parameter, value| {
            let (times, over) = match parameter.name.rsplit(['.', '_']).next() {
                Some("kilocycle") => (nominal, actual),
                Some("cycles" | "latency" | "interval" | "period") => (actual, nominal),
                _ => return,
            };
            *value = (((u64::from(*value) * times + over / 2) / over) as u32).max(u32::from(*value > 0));
        });
        table
    }
}
