//! An NIU in instant mode: a packet leaves whole, and arrives whole.

use super::Endpoint;
use super::effects::{count_arrival, count_departure, land};
use crate::network::{Message, Messages, Packet};
use ttsim_base::Fault;
use ttsim_noc::Destination;
use ttsim_traces::Cycle;

/// A packet that is about to leave.
#[derive(Clone, Copy)]
pub(crate) struct Outgoing {
    pub(crate) destination: Destination,
    pub(crate) packet: Packet,
    /// Where its data comes from.
    pub(crate) source: u64,
}

/// The NIU of one NoC at an endpoint, in one nominal cycle.
pub(crate) struct Step<E> {
    pub(crate) endpoint: E,
    pub(crate) noc: usize,
    pub(crate) now: Cycle,
}

impl<E: Endpoint> Step<E> {
    /// Splits the next packet off the oldest command.
    #[inline]
    pub(crate) fn start_packet(&mut self) -> Option<Outgoing> {
        let (header, packet, source) = self.endpoint.registers().start_packet()?;
        Some(Outgoing { destination: header.destination, packet, source })
    }

    /// Reads a packet's data into the free room of `messages`, and counts the packet as sent.
    #[inline]
    pub(crate) fn read<'a>(&mut self, outgoing: &Outgoing, messages: &'a mut Messages) -> Result<&'a [u8], Fault> {
        let Outgoing { packet, source, .. } = outgoing;
        let data = messages.room(packet.bytes);
        if !data.is_empty() {
            let read = self.endpoint.read(packet.issuer.origin(self.noc), *source, data);
            read.map_err(|breach| packet.issuer.fault(self.now, breach))?;
        }
        count_departure(&mut self.endpoint, self.noc, packet);
        Ok(data)
    }

    /// Sends a packet, which arrives in the next window.
    #[inline]
    pub(crate) fn send(&mut self, outgoing: &Outgoing, messages: &mut Messages) -> Result<(), Fault> {
        self.read(outgoing, messages)?;
        messages.add(self.noc, self.endpoint.registers().node, outgoing.destination, outgoing.packet);
        Ok(())
    }

    /// Takes a packet, and returns its response.
    #[inline]
    pub(crate) fn take(&mut self, packet: &Packet, data: &[u8]) -> Result<Option<Outgoing>, Fault> {
        if packet.multicast && !self.endpoint.registers().accepts_multicast() {
            return Ok(None);
        }
        let landed = land(&mut self.endpoint, self.noc, packet, 0, data);
        let answer = landed.map_err(|breach| packet.issuer.fault(self.now, breach))?;
        count_arrival(&mut self.endpoint, self.noc, packet);
        let outgoing = |(node, response)| Outgoing {
            destination: Destination::One(node),
            packet: response,
            source: packet.address,
        };
        Ok(packet.response(answer).map(outgoing))
    }

    /// Takes a message, and sends its response.
    #[inline]
    pub(crate) fn receive(&mut self, message: Message, responses: &mut Messages) -> Result<(), Fault> {
        match self.take(message.packet(), message.data())? {
            Some(response) => self.send(&response, responses),
            None => Ok(()),
        }
    }
}
