//! What a chip's Ethernet links carry in a launch.

use serde::{Deserialize, Serialize};

/// One direction of a link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flow {
    /// The bytes of data.
    pub bytes: u64,
    /// The cycles for which packets, with their headers, took the wire.
    pub busy_cycles: u64,
}

/// One link, as the chip at one of its ends sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct EthernetLink {
    /// Its channel on that chip.
    pub channel: u8,
    /// The chip at the other end.
    pub peer: u8,
    /// From the chip.
    pub sent: Flow,
    /// To the chip.
    pub received: Flow,
    /// The chip's packets that will never arrive, because the link is down.
    pub lost_packets: u64,
}

/// The totals of a chip's links in a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EthernetTotals {
    /// Bytes of data that left the chip.
    pub sent_bytes: u64,
    /// Those that arrived.
    pub received_bytes: u64,
    /// The share of the launch in which the busiest link was taken, in its busier direction.
    pub hottest_link: f64,
    /// The greatest share of the launch for which one core waited for a linked Ethernet tile.
    pub wait: f64,
}
