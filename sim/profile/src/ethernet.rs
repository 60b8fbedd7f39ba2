//! What the Ethernet links carry, and which words of the Tensix tiles their ends write to.
//!
//! Only an Ethernet tile's transfers are followed, and not its instructions, so an idle router is still skipped.

use crate::tracks::Tracks;
use std::collections::BTreeMap;
use ttsim_base::{ChipId, Event, EventMask, Interest, TileId, Verb};
use ttsim_chip::{Chip, Cluster, FIRST_REGISTER, LinkEnd, TileView};
use ttsim_machine::Batch;
use ttsim_reports::{EthernetLink, Flow};
use ttsim_traces::Cycle;

/// A longer write carries data, and not a semaphore or a count of credits.
const MOST_SIGNAL_BYTES: u64 = 16;
/// About the longest that such a write takes to cross the chip.
const FLIGHT_CYCLES: u32 = 400;

/// The events that are needed of an Ethernet tile in a machine with several chips.
pub(crate) fn interest(tile: TileView) -> Interest {
    match tile.link() {
        Some(_) => Interest { while_timed: EventMask::LINK | EventMask::NOC_COMMANDS, ..Interest::default() },
        None => EventMask::HOST.into(),
    }
}

/// A linked Ethernet tile, with its totals as of its last events.
struct End {
    /// Its own end, and the other.
    ends: [LinkEnd; 2],
    received_bytes: u64,
    /// Those of its sending. The chip at the other end cannot look them up, since chips run in turn.
    busy_cycles: u64,
}

pub(crate) struct Ethernet {
    ends: BTreeMap<TileId, End>,
    /// When a linked Ethernet tile last sent a short write to each word.
    signals: BTreeMap<(TileId, u64), Cycle>,
}

impl Ethernet {
    pub(crate) fn new(cluster: &Cluster) -> Self {
        let ends = cluster.links().iter().flat_map(|link| [link.ends, [link.ends[1], link.ends[0]]]);
        let end = |ends: [LinkEnd; 2]| (cluster.tile(ends[0]), End { ends, received_bytes: 0, busy_cycles: 0 });
        Self { ends: ends.map(end).collect(), signals: BTreeMap::new() }
    }

    /// Takes the events of a tile, if it has a link. Tells whether it has.
    pub(crate) fn receive(&mut self, batch: &Batch, tracks: &mut Tracks) -> bool {
        let Some((end, link)) = self.ends.get_mut(&batch.tile).zip(batch.view().and_then(TileView::link)) else {
            return false;
        };
        end.busy_cycles = link.busy_cycles;
        for (at, event) in batch.events() {
            match event {
                &Event::LinkLanded(_, _, address, bytes) if address < FIRST_REGISTER => {
                    end.received_bytes += u64::from(bytes);
                    tracks.received(batch.tile, end.ends, at, bytes.into());
                }
                Event::Command(it) if it.verb != Verb::Read && it.far.end - it.far.start <= MOST_SIGNAL_BYTES => {
                    let words =
                        it.ends.iter().flat_map(|&tile| it.far.clone().step_by(4).map(move |byte| (tile, byte / 4)));
                    self.signals.extend(words.map(|word| (word, at)));
                }
                _ => {}
            }
        }
        true
    }

    pub(crate) fn is_linked(&self, tile: TileId) -> bool {
        self.ends.contains_key(&tile)
    }

    /// Whether a linked Ethernet tile has changed the word at `address` since about that cycle.
    pub(crate) fn has_signalled(&self, tile: TileId, address: u32, since: Cycle) -> bool {
        self.signals.get(&(tile, u64::from(address) / 4)).is_some_and(|&sent| sent + FLIGHT_CYCLES >= since)
    }

    /// Drops the writes that cannot end a wait of a launch which begins on a chip in cycle `at`.
    pub(crate) fn forget_signals(&mut self, chip: ChipId, at: Cycle) {
        self.signals.retain(|(tile, _), sent| tile.chip != chip || *sent + FLIGHT_CYCLES >= at);
    }

    /// The running totals of a chip's links, by channel.
    pub(crate) fn totals(&self, chip: &Chip) -> Vec<EthernetLink> {
        let link = |&place| {
            let End { ends: [own, peer], received_bytes, .. } = self.ends.get(&chip.id().tile(place))?;
            let status = chip.tile(place)?.link()?;
            Some(EthernetLink {
                channel: own.channel,
                peer: peer.chip.0,
                sent: Flow { bytes: status.bytes, busy_cycles: status.busy_cycles },
                received: Flow { bytes: *received_bytes, busy_cycles: self.ends[&status.peer].busy_cycles },
                lost_packets: status.lost,
            })
        };
        chip.spec().layout.ethernet.iter().filter_map(link).collect()
    }
}
