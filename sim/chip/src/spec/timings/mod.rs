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

#[cfg(test)]
mod tests {
    use crate::ChipSpec;
    use ttsim_isa::Arch;
    use ttsim_traces::{Evidence, Rows};

    /// The file and the row id or group of each citation. A fitted value cites its group. A source cites a table as
    /// `PATH.csv, NAME` or `PATH.csv, NAME and NAME`, and a colon or semicolon ends the names.
    fn citations(evidence: Evidence) -> Vec<(String, &'static str)> {
        let Evidence { basis, source, .. } = evidence;
        let mut citations = Vec::from_iter(basis.fitted_to().map(|rows| (rows.path(), rows.group)));
        for (at, suffix) in source.match_indices(".csv") {
            let (before, after) = source.split_at(at + suffix.len());
            let path = before.rsplit(' ').next().unwrap();
            let names = after.strip_prefix(", ").unwrap_or_else(|| panic!("{source:?} names no row or group"));
            citations.extend(names.split([':', ';']).next().unwrap().split(" and ").map(|name| (path.into(), name)));
        }
        citations
    }

    #[test]
    fn every_cited_table_is_in_the_repository_and_has_the_cited_row_or_group() {
        let mut count = 0;
        for constant in Arch::ALL.into_iter().flat_map(|arch| ChipSpec::of(arch).constants()) {
            let key = constant.parameter.name;
            for (path, name) in citations(constant.evidence) {
                assert!(path.starts_with(Rows::DIRECTORY), "{key} cites {path}, which is outside {}", Rows::DIRECTORY);
                let table = std::fs::read_to_string(format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR")))
                    .unwrap_or_else(|error| panic!("{key} cites {path}: {error}"));
                assert!(table.starts_with("id,group,"), "{path} has other columns");
                let is_cited = |row: &str| row.split(',').take(2).any(|cell| cell == name);
                assert!(table.lines().skip(1).any(is_cited), "{key} cites {name}, which {path} does not have");
                count += 1;
            }
        }
        assert!(count > 0);
    }
}
