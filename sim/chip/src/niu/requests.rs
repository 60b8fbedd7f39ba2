//! Describes NoC commands as events, and says what the NIU's counters mean to software.

use super::NiuRegisters;
use super::command::Command;
use crate::network::Kind;
use crate::spec::Layout;
use ttsim_base::{Request, Site, Verb};
use ttsim_noc::Destination;
use ttsim_traces::Noc0Coord;

/// What a counter of an NIU tells of the tile's own commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Commands of this kind have had their responses.
    Answered(Verb),
    /// Writes have left the tile.
    Sent {
        /// It counts those that get no response, and not the others.
        posted: bool,
    },
    /// Commands with this transaction ID still await a response.
    Outstanding(u8),
    /// Writes with this transaction ID have yet to leave.
    Outgoing(u8),
}

impl NiuRegisters {
    fn ends(&self, layout: &Layout, destination: Destination) -> Vec<Noc0Coord> {
        match destination {
            Destination::One(node) => vec![layout.place(self.noc, node)],
            Destination::Rectangle(rectangle) => {
                let reached = |&place: &Noc0Coord| {
                    let node = layout.node(self.noc, place);
                    rectangle.covers(node)
                        && self.configuration.accepts_multicast(node)
                        && (rectangle.include_source || node != self.node)
                };
                layout.places().filter(reached).collect()
            }
        }
    }

    pub(crate) fn last_multicast(&self, layout: &Layout) -> Option<(Site, usize)> {
        self.last_multicast.map(|(site, rectangle)| (site, self.ends(layout, Destination::Rectangle(rectangle)).len()))
    }

    /// The command that was taken last, unless it has begun or its serial number is below `first`.
    #[cold]
    pub(crate) fn newest_request(&self, layout: &Layout, first: u32) -> Option<Box<Request>> {
        let command = self.commands.back().filter(|_| self.serial != first)?;
        let Command { header, packet, source, remaining, .. } = *command;
        let (verb, near, bytes) = match packet.kind {
            Kind::Read { .. } => {
                (Verb::Read, packet.reply.filter(|reply| reply.0 == self.node).map(|reply| reply.1), remaining)
            }
            Kind::Write { .. } => (Verb::Write, Some(source), remaining),
            Kind::InlineWrite { .. } => (Verb::Write, None, packet.extent()),
            _ => (Verb::Atomic, None, 4),
        };
        let from = |start: u64| start..start.saturating_add(bytes.into());
        Some(Box::new(Request {
            ticket: packet.issuer.ticket(self.noc),
            site: packet.issuer.site,
            verb,
            ends: self.ends(layout, header.destination).into_iter().map(|place| self.tile.chip.tile(place)).collect(),
            far: from(packet.address),
            near: near.map(from).unwrap_or_default(),
            packets: command.packets(),
            answered: packet.reply.is_some(),
            channel: header.buddy.map(|buddy| 2 * header.class + u8::from(buddy)),
            transaction: packet.transaction,
            initiator: command.initiator as u8,
            answer: packet.reply.filter(|reply| verb == Verb::Atomic && reply.0 == self.node).map(|it| it.1 as u32),
        }))
    }
}
