//! The parameters of an Ethernet link.

use ttsim_traces::parameters;

parameters! {
    /// The timing of an Ethernet tile's queues, and of its link.
    pub(crate) struct EthernetTiming in "ethernet" {
        /// Bytes that a link carries per 1,000 cycles, in each direction.
        bytes_per_kilocycle in 1..=10_000_000 = 37_037, Documented, "EthernetTile/README.md: 400 Gbit/s",
            wormhole = 12_500, Documented, "EthernetTile/README.md: 100 Gbit/s";
        /// Cycles from sending a packet's last byte until that byte arrives at the other end of the link.
        latency in 24..=1_000_000 = 365, Fitted(ethernet, eth_ping), "round trips",
            wormhole = 365, Fitted(ethernet, eth_stream), "short messages, whose rate is set by the round trip";
        /// Bytes of headers and checksum that each packet adds.
        overhead_bytes in 0..=1000 = 50, Approximate,
            "tests/calibration/tables/ethernet.csv, doc.wh.eth_packet_overhead";
        /// Maximum bytes of data in a packet, until software sets another limit.
        packet_bytes in 16..=16_384 = 1500, Documented, "tt-metal, tt_eth_ss_regs.h";
        /// Packets that a TX queue accepts before it has sent them, until software sets another limit.
        packets_ahead in 0..=255 = 4, Assumed,
            "the reset value is not published; the fabric routers raise the limit to 32";
        /// A TX queue reads the next packet from L1 once at most this many bytes are still waiting to enter the link.
        read_ahead_bytes in 0..=65_536 = 1538, Fitted(ethernet, eth_stream),
            "one full packet, so that a short packet leaves no gap on the link";
        /// Minimum cycles for which a command keeps a TX queue busy.
        command_cycles in 1..=1000 = 8, Assumed, "about the latency of a load from a register";
        /// Bytes that an RX queue writes to L1 per cycle, once a whole packet has arrived and been checked.
        word_bytes in 1..=1024 = 96, Approximate, "EthernetTile/EthernetTxRx.md: the unit of ETH_RXQ_WORD_CNT",
            wormhole = 16, Approximate, "EthernetTile/EthernetTxRx.md: the unit of ETH_RXQ_WORD_CNT";
    }
}
