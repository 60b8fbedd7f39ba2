//! All the parameter tables of a chip.

mod core;
mod dram;
mod ethernet;
mod niu;
mod pcie;

pub(crate) use self::core::CoreTiming;
pub(crate) use dram::DramTiming;
pub(crate) use ethernet::EthernetTiming;
pub(crate) use niu::NiuTiming;
pub(crate) use pcie::PcieTiming;

use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::L1Timing;
use ttsim_noc::NocTiming;
use ttsim_tensix::TensixTiming;
use ttsim_traces::{Parameter, Parameters};

/// Every latency, width and depth of a chip.
#[derive(Clone, Copy, Debug, BorshSerialize, BorshDeserialize)]
pub struct Timings {
    pub(crate) core: CoreTiming,
    pub(crate) l1: L1Timing,
    pub(crate) tensix: TensixTiming,
    pub(crate) niu: NiuTiming,
    pub(crate) noc: NocTiming,
    pub(crate) dram: DramTiming,
    pub(crate) pcie: PcieTiming,
    pub(crate) ethernet: EthernetTiming,
}

impl Timings {
    pub(super) const BLACKHOLE: Self = Self {
        core: CoreTiming::BLACKHOLE,
        l1: L1Timing::BLACKHOLE,
        tensix: TensixTiming::BLACKHOLE,
        niu: NiuTiming::BLACKHOLE,
        noc: NocTiming::BLACKHOLE,
        dram: DramTiming::BLACKHOLE,
        pcie: PcieTiming::BLACKHOLE,
        ethernet: EthernetTiming::BLACKHOLE,
    };
    pub(super) const WORMHOLE: Self = Self {
        core: CoreTiming::WORMHOLE,
        l1: L1Timing::WORMHOLE,
        tensix: TensixTiming::WORMHOLE,
        niu: NiuTiming::WORMHOLE,
        noc: NocTiming::WORMHOLE,
        dram: DramTiming::WORMHOLE,
        pcie: PcieTiming::WORMHOLE,
        ethernet: EthernetTiming::WORMHOLE,
    };
}

impl Parameters for Timings {
    fn visit(&mut self, visit: &mut dyn FnMut(&Parameter, &mut u32)) {
        let Self { core, l1, tensix, niu, noc, dram, pcie, ethernet } = self;
        let tables: [&mut dyn Parameters; 8] = [core, l1, tensix, niu, noc, dram, pcie, ethernet];
        tables.into_iter().for_each(|table| table.visit(visit));
    }
}
