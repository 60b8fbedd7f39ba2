//! A chip's speed, and the way of its messages at the instant one.

use crate::chip::Chip;
use crate::network::{Message, Messages};
use crate::pcie::HostMemory;
use crate::setup::Speed;
use crate::spec::TileKind;
use crate::tile::Tile;
use ttsim_base::Fault;
use ttsim_noc::Destination;
use ttsim_traces::Cycle;

impl Chip {
    /// The speed at which it runs now.
    #[inline]
    pub fn speed(&self) -> Speed {
        self.speed
    }

    /// How often that has changed.
    pub fn speed_changes(&self) -> u64 {
        self.speed_changes
    }

    /// Whether no packet is in a router or an NIU, so that the chip can do without them.
    pub fn has_empty_networks(&self) -> bool {
        self.nocs.iter().all(|noc| noc.packets.is_empty() && noc.due() == Cycle::NEVER)
            && self.nius().all(|(niu, _)| niu.is_empty())
    }

    /// The first cycle from which a chip in instant mode can go on at the timed one.
    pub fn earliest_timed_cycle(&self) -> Cycle {
        self.tiles.iter().map(Tile::earliest_timed_cycle).fold(Cycle::ZERO, Cycle::max)
    }

    /// Goes over to the other speed from cycle `now` on. No packet or message may be in flight.
    pub fn change_speed(&mut self, now: Cycle) {
        let instant = self.speed == Speed::Timed;
        (self.speed, self.speed_changes) =
            (if instant { Speed::Instant } else { Speed::Timed }, self.speed_changes + 1);
        self.tiles.iter_mut().for_each(|tile| tile.set_instant(instant, now));
    }

    /// Passes a message on between two windows. DRAM and the PCIe tile take it at once, and add to `responses`.
    /// `to_tile` is called with the index of each tile that is to take it in the next window.
    #[inline]
    pub fn route(
        &mut self,
        now: Cycle,
        message: Message,
        (responses, host): (&mut Messages, &mut dyn HostMemory),
        mut to_tile: impl FnMut(usize),
    ) -> Result<(), Fault> {
        let (layout, noc) = (&self.setup.spec.layout, message.noc());
        self.nocs[noc].packets.inserted += 1;
        match message.route() {
            (_, &Destination::One(node)) => {
                let place = layout.place(noc, node);
                match layout.kind(place) {
                    Some(TileKind::Dram(channel)) => {
                        let endpoint = layout.dram[channel].iter().position(|&end| end == place).unwrap_or(0);
                        return self.dram[channel].receive(2 * endpoint + noc, now, message, responses);
                    }
                    Some(TileKind::Pcie) => return self.pcie.receive(now, message, responses, host),
                    _ => to_tile(layout.tile_index(place).expect("commands are checked")),
                }
            }
            (from, Destination::Rectangle(area)) => {
                for place in layout.places() {
                    let node = layout.node(noc, place);
                    if let Some(TileKind::Tensix(index)) = layout.kind(place)
                        && area.covers(node)
                        && (area.include_source || node != from)
                    {
                        to_tile(index);
                    }
                }
            }
        }
        Ok(())
    }
}
