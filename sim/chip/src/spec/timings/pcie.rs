//! The parameters of the link to the host.

use ttsim_traces::parameters;

parameters! {
    /// The timing of the link to the host.
    pub(crate) struct PcieTiming in "pcie" {
        /// Bytes that the PCIe link carries per 1,000 cycles, in each direction.
        bytes_per_kilocycle in 100..=10_000_000 = 40_000, Approximate, "PCIe 5.0 x16, less the protocol's overhead",
            wormhole = 24_500, Documented, "WormholeB0/PCIExpressTile/README.md#device-initiated-reads-and-writes";
        /// Cycles for a read to cross the link and return, in either direction.
        read_latency in 1..=100_000 = 1350, Assumed, "one microsecond",
            wormhole = 580, Documented, "WormholeB0/PCIExpressTile/README.md#device-initiated-reads-and-writes";
    }
}
