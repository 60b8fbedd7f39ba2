//! A tile as its Ethernet link sees it.

use super::ethernet::Landing;
use super::{Port, Signals};
use ttsim_base::{Breach, Client, Event, EventMask, Origin};

impl Port<'_> {
    /// Does the work of the TX and RX queues that is due, or all of it if the speed `is_instant`.
    pub(crate) fn step_link(&mut self, is_instant: bool) -> Result<(), Breach> {
        let Some((ethernet, memories)) = self.io.split_ethernet() else { return Ok(()) };
        let mut has_moved = ethernet.transmit(self.now, is_instant, memories)?;
        while let Some((ethernet, memories)) = self.io.split_ethernet()
            && let Some(landing) = ethernet.next_landing(self.now, is_instant, memories.l1)?
        {
            let Landing { address, data, ticket, site } = landing;
            let sender = format_args!(
                "chip {}, tile {}, {}, pc {:#x}",
                ticket.tile.chip.0, ticket.tile.place, site.core, site.pc
            );
            let written = self.write(Origin { client: Client::Link, site }, address.into(), &data);
            written.map_err(|breach| Breach::rule(format!("in a packet over the link from {sender}: {breach}")))?;
            self.io.events.emit(EventMask::LINK, || Event::LinkLanded(ticket, site, address, data.len() as u16));
            has_moved = true;
        }
        if has_moved {
            self.io.signal(Signals::CONTROL);
        }
        Ok(())
    }
}
