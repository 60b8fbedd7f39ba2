//! What an Ethernet tile's firmware tells a host of its link, from which a host with no descriptor finds the wiring.
//!
//! The fields are those that tt-umd reads (`topology_discovery_wormhole.cpp`, `blackhole_eth.hpp`), and luwen's
//! `get_neighbouring_chips`. On a card the two ends exchange them while the link trains.

use ttsim_chip::{Arch, Cluster, LinkEnd, Socket, TileView};

/// On Wormhole, the firmware counts in the low half of this word, under a signature.
const HEARTBEAT: u32 = 0x1C;
const SIGNATURE: u32 = 0xABCD << 16;

/// The writes that start ERISC0 on Blackhole: a jump to itself in the firmware's part of L1, the reset PC, and the soft
/// reset with all other cores held.
pub(crate) const BLACKHOLE_START: &[(u64, u32)] = &[(0x7_0000, 0x6F), (0xFFB1_4000, 0x7_0000), (0xFFB1_21B0, 0x4_7000)];

/// Addresses in L1, each with its word.
type Words = Vec<(u32, u32)>;

fn socket(cluster: &Cluster, end: LinkEnd) -> &Socket {
    &cluster.sockets()[end.chip.index()]
}

/// A `chip_info_t`
fn blackhole_end(cluster: &Cluster, end: LinkEnd, address: u32) -> Words {
    let Socket { card_id, unique_id, location, .. } = *socket(cluster, end);
    let on_die = cluster.first().layout.floorplan.ethernet.iter().position(|&place| place == cluster.tile(end).place);
    let numbers = u32::from_le_bytes([0, location, on_die.unwrap_or(0) as u8, end.channel]);
    let words = [numbers, (card_id >> 32) as u32, card_id as u32, 0, 0, (unique_id >> 32) as u32, unique_id as u32];
    (address..).step_by(4).zip(words).collect()
}

/// A part of the results buffer. The low half of a chip's ID is its card's, folded to 32 bits.
fn wormhole_end(cluster: &Cluster, end: LinkEnd, address: u32) -> Words {
    let Socket { card_id, location, .. } = *socket(cluster, end);
    let (folded, product) =
        ((card_id >> 4) as u32 & 0xF000_0000 | card_id as u32 & 0x0FFF_FFFF, (card_id >> 36) as u32);
    let bus = socket(cluster, end).bus.unwrap_or(0);
    let rest = u32::from(bus) << 16 | product << 8 | u32::from(location);
    vec![(address, folded), (address + 4, rest), (address + 16, end.channel.into()), (address + 20, product)]
}

fn wormhole(cluster: &Cluster, own: LinkEnd, peer: Option<LinkEnd>) -> Words {
    const UNCONNECTED: u32 = 1;
    const CONNECTED: u32 = 3;
    let position = socket(cluster, own).position;
    let [x, y, rack, shelf] = position.unwrap_or_default();
    let mut words = vec![
        (HEARTBEAT, SIGNATURE),
        // Where the queues for remote chips are. luwen uses those of a tile that has no link.
        (0x170, 0x1_1000),
        // Chips with no position, as in a Galaxy, do not route requests.
        (0x104C, u32::from(position.is_none() && peer.is_some())),
        (0x1108, u32::from_le_bytes([rack, shelf, x, y])),
        (0x1200 + 4 * u32::from(own.channel), if peer.is_some() { CONNECTED } else { UNCONNECTED }),
    ];
    words.extend(wormhole_end(cluster, own, 0x1FC0));
    if let Some(peer) = peer {
        let [x, y, rack, shelf] = socket(cluster, peer).position.unwrap_or_default().map(u32::from);
        let place = cluster.tile(peer).place;
        words.push((0x1124, y << 22 | x << 16 | u32::from(place.y) << 10 | u32::from(place.x) << 4));
        words.push((0x1128, shelf << 8 | rack));
        words.extend(wormhole_end(cluster, peer, 0x1FE0));
    }
    words
}

/// What one tile holds after booting.
pub(crate) fn words(cluster: &Cluster, own: LinkEnd) -> Words {
    let link = cluster.links().iter().find(|link| link.ends.contains(&own));
    let peer = link.map(|link| link.ends[usize::from(link.ends[0] == own)]);
    match cluster.first().arch {
        Arch::Wormhole => wormhole(cluster, own, peer),
        Arch::Blackhole => {
            let peer = peer.into_iter().flat_map(|peer| blackhole_end(cluster, peer, 0x7_CFE0));
            blackhole_end(cluster, own, 0x7_CFC0).into_iter().chain(peer).collect()
        }
    }
}

/// If a host is about to read a heartbeat, the next count. Were a core to count it, no Wormhole would ever be at rest.
pub(crate) fn next_beat(tile: TileView, address: u64, bytes: usize) -> Option<u32> {
    let is_heartbeat =
        (address, bytes) == (HEARTBEAT.into(), 4) && tile.spec.arch == Arch::Wormhole && tile.logical().is_none();
    let word = is_heartbeat.then(|| tile.peek(HEARTBEAT))??;
    (word & !0xFFFF == SIGNATURE).then_some(SIGNATURE | word.wrapping_add(1) & 0xFFFF)
}
