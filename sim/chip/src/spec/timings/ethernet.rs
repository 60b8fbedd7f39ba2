//! The parameters of an Ethernet link.

use ttsim_traces::parameters;

parameters! {
    /// The timing of an Ethernet tile's queues, and of its link.
    pub(crate) struct EthernetTiming in "ethernet" {
        /// Bytes that pass over a link in a thousand cycles, each way.
        bytes_per_kilocycle in 1..=10_000_000 = 37_037, Documented, "EthernetTile/README.md: 400 Gbit/s",
            wormhole = 12_500, Documented, "EthernetTile/README.md: 100 Gbit/s";
        /// Cycles from the end of a packet at one end of a link to its end at the other.
        latency in 24..=1_000_000 = 365, Fitted(ethernet, eth_ping), "round trips",
            wormhole = 365, Fitted(ethernet, eth_stream), "short messages, whose rate is set by the round trip";
        /// Bytes of headers and checksum that each packet adds.
        overhead_bytes in 0..=1000 = 50, Approximate, "silicon/ethernet.csv, doc.wh.eth_packet_overhead";
        /// The most data in a packet, until software sets another limit.
        packet_bytes in 16..=16_384 = 1500, Documented, "tt-metal, tt_eth_ss_regs.h";
        /// Packets that a TX queue accepts before it has sent them, until software sets another limit.
        packets_ahead in 0..=255 = 4, Assumed, "the routers raise it to 32";
        /// The next packet is read from L1 when no more than so many bytes have yet to pass onto the link.
        read_ahead_bytes in 0..=65_536 = 1538, Fitted(ethernet, eth_stream), "one packet; a short one leaves no gap";
        /// Cycles for which a TX queue is busy with a command at the least.
        command_cycles in 1..=1000 = 8, Assumed, "about a load from a register";
        /// Bytes of a whole, checked packet that an RX queue passes to L1 in a cycle.
        word_bytes in 1..=1024 = 96, Approximate, "EthernetTile/EthernetTxRx.md: the unit of ETH_RXQ_WORD_CNT",
            wormhole = 16, Approximate, "EthernetTile/EthernetTxRx.md: the unit of ETH_RXQ_WORD_CNT";
    }
}
