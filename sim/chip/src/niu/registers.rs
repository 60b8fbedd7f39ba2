//! The registers of an NIU. `NoC/MemoryMap.md`

use super::command::Command;
use super::counters::Counters;
use super::initiator::Initiator;
use super::translation::Configuration;
use super::variant::{Addressing, Variant};
use crate::network::Packet;
use crate::spec::{ChipSpec, Layout, TileKind};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::VecDeque;
use ttsim_base::{Breach, Distance, EventLog, Hang, Site, TileId};
use ttsim_isa::Arch;
use ttsim_noc::{Destination, Header, Node, Rectangle};
use ttsim_tensix::Blocked;
use ttsim_traces::{Cycle, Noc0Coord, TranslatedCoord};

/// These two count from [`Variant::errors`].
const CLEAR_OUTSTANDING: u32 = 0x10;
const STATUS: u32 = 0x14;
const CONFIGURATION: u32 = 0x100;
const RTZ_CFG: u32 = 0x178;
const RTZ_CLR: u32 = 0x17C;
const COUNTERS: u32 = 0x200;
const RTZ_NUM: u32 = 0x378;
const RTZ_SOURCE: u32 = 0x37C;
const RTZ_KEEP_ON_READ: u32 = 1 << 28;

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct NiuRegisters {
    arch: Arch,
    pub(super) noc: usize,
    pub(super) tile: TileId,
    pub(crate) node: Node,
    pub(super) initiators: [Initiator; 4],
    /// The initiators whose `NOC_CMD_CTRL` reads 1, oldest first.
    pub(super) commands: VecDeque<Command>,
    /// The commands taken so far.
    pub(crate) serial: u32,
    /// For hang reports.
    pub(super) last_multicast: Option<(Site, Rectangle)>,
    pub(super) counters: Counters,
    pub(super) configuration: Configuration,
    identity: [u32; 2],
    /// Where the last command went, if it was linked to the next.
    linked_to: Option<(Site, Header)>,
}

impl NiuRegisters {
    pub(crate) fn new(spec: &ChipSpec, noc: usize, tile: TileId) -> Self {
        let (layout, place) = (&spec.layout, tile.place);
        let node = layout.node(noc, place);
        let node_id = TranslatedCoord { x: node.x, y: node.y }.bits()
            | u32::from(layout.width) << 12
            | u32::from(layout.height) << 19
            | u32::from(noc == 0) << 28;
        let (kind, index) = match layout.kind(place) {
            Some(TileKind::Tensix(index)) => (0x100, index),
            Some(TileKind::Ethernet(index)) => (0x200, index),
            Some(TileKind::Dram(index)) => (0x800, index),
            Some(TileKind::Pcie) => (0x300, 2),
            _ => (0x500, 0),
        };
        Self {
            arch: spec.arch,
            noc,
            tile,
            node,
            initiators: Default::default(),
            commands: VecDeque::new(),
            serial: 0,
            last_multicast: None,
            counters: Counters::new(Variant::of(spec.arch).word_bytes),
            configuration: Configuration::booted(layout, noc, place),
            linked_to: None,
            identity: [node_id, (noc as u32) << 24 | kind << 8 | index as u32],
        }
    }

    /// Asks the host for what a packet needs of the same NIU in the next tile.
    #[inline(always)]
    pub(crate) fn prefetch(&self, next: Distance) {
        next.prefetch(&self.node);
        next.prefetch(&self.configuration);
        next.prefetch_bytes(&self.counters, size_of::<Counters>());
    }

    /// The physical NoC 0 coordinates of the tile that this NIU reaches at `coord`.
    pub(crate) fn resolve(&self, layout: &Layout, coord: TranslatedCoord) -> Option<Noc0Coord> {
        self.configuration.resolve(layout, coord).map(|node| layout.place(self.noc, node))
    }

    pub(crate) fn accepts_multicast(&self) -> bool {
        self.configuration.accepts_multicast(self.node)
    }

    #[inline]
    pub(super) fn variant(&self) -> &'static Variant {
        Variant::of(self.arch)
    }

    /// The last command, if it is linked to one that has not come.
    pub(crate) fn open_link(&self) -> Option<Site> {
        self.linked_to.map(|(site, _)| site)
    }

    fn is_busy(&self, initiator: usize) -> bool {
        self.commands.iter().any(|command| command.initiator == initiator)
    }

    /// The transaction IDs that raise the NIU's interrupt.
    pub(crate) fn interrupting(&self) -> u16 {
        self.counters.returned_to_zero & self.configuration.words[(RTZ_CFG - CONFIGURATION) as usize / 4] as u16
    }

    /// The register at `offset`, if reading it has no effect.
    #[inline]
    pub(crate) fn peek(&self, offset: u32) -> Option<u32> {
        if let COUNTERS..0x300 = offset {
            return Some(self.counters.values[(offset - COUNTERS) as usize / 4]);
        }
        let variant = self.variant();
        let (initiator, within) = variant.locate(offset);
        let fields = self.initiators.get(initiator)?;
        Some(match (within.checked_sub(variant.command), within.wrapping_sub(variant.errors)) {
            (Some(0), _) => self.is_busy(initiator).into(),
            (None, _) => fields.0[within as usize / 4],
            (Some(4), _) => self.identity[0],
            (Some(8), _) => self.identity[1],
            // The counts of ECC errors, of which there are none, and a register that only takes writes.
            (_, ..=CLEAR_OUTSTANDING) => 0,
            // The room for commands at each initiator, a byte each.
            (_, STATUS) if variant.request_fifos => {
                u32::from_le_bytes(std::array::from_fn(|initiator| u8::from(!self.is_busy(initiator))))
            }
            (_, STATUS) => self.commands.iter().fold(0, |busy, command| busy | 1 << command.initiator),
            _ if (CONFIGURATION..variant.configuration_end).contains(&offset) => {
                self.configuration.words[(offset - CONFIGURATION) as usize / 4]
            }
            _ if offset == RTZ_SOURCE && variant.interrupts => self.counters.returned_to_zero.into(),
            _ => return None,
        })
    }

    /// What the register at `offset` tells of the tile's own commands.
    pub(crate) fn counts(&self, offset: u32) -> Option<super::Progress> {
        Counters::progress(offset.checked_sub(COUNTERS)? as usize / 4)
    }

    pub(crate) fn load(&mut self, offset: u32) -> Result<u32, Breach> {
        if offset != RTZ_NUM || !self.variant().interrupts {
            return self.peek(offset).ok_or_else(|| unknown(offset));
        }
        let pending = self.interrupting();
        if self.peek(RTZ_CFG).is_some_and(|configuration| configuration & RTZ_KEEP_ON_READ == 0) {
            self.counters.returned_to_zero &= !(pending & pending.wrapping_neg());
        }
        Ok(pending.trailing_zeros() % 16)
    }

    /// Writes a field of an initiator, which has no further effect. Tells whether `offset` is one.
    #[inline]
    pub(crate) fn store_field(&mut self, site: Site, offset: u32, value: u32, events: &mut EventLog) -> bool {
        let variant = self.variant();
        let (initiator, within) = variant.locate(offset);
        if within >= variant.command || initiator >= self.initiators.len() {
            return false;
        }
        if self.is_busy(initiator) {
            let what =
                "a write to a NoC request initiator that is still busy, which on a card changes the waiting request";
            events.undefined(site, "NoC/MemoryMap.md", what);
        }
        self.initiators[initiator].0[within as usize / 4] = value;
        true
    }

    /// Writes any other register. A command for an initiator that is still busy has to wait.
    pub(crate) fn store(
        &mut self,
        spec: &ChipSpec,
        (now, site): (Cycle, Site),
        (offset, value): (u32, u32),
        events: &mut EventLog,
    ) -> Result<(), Blocked> {
        let variant = self.variant();
        let (initiator, within) = variant.locate(offset);
        match offset {
            _ if within == variant.command && initiator < self.initiators.len() => {
                if value & 1 == 0 {
                    return Ok(());
                }
                if self.is_busy(initiator) {
                    return Err(Blocked::Retry);
                }
                let command = self.command(spec, now + 1, site, initiator, events).map_err(Blocked::Breach)?;
                let header = command.header;
                let previous = std::mem::replace(&mut self.linked_to, header.linked.then_some((site, header)));
                if let Some(what) = previous.and_then(|(_, previous)| broken_link(&previous, &header)) {
                    events.hang(site, Hang::BrokenLink, what);
                }
                if self.commands.iter().any(|waiting| waiting.packets() > 1) {
                    events.undefined(
                        site,
                        "NoC/Counters.md",
                        "a NoC command is issued while the NIU is still splitting an earlier command into packets",
                    );
                }
                self.counters.commanded(&command.packet, command.packets());
                if let Destination::Rectangle(rectangle) = command.header.destination {
                    self.last_multicast = Some((site, rectangle));
                }
                self.serial = self.serial.wrapping_add(1);
                self.commands.push_back(command);
                if variant.addressing == Addressing::Packed {
                    self.initiators[initiator].translate_packed(|bits| {
                        let Node { x, y } =
                            self.configuration.resolve(&spec.layout, TranslatedCoord::from_bits(bits))?;
                        Some(TranslatedCoord { x, y }.bits())
                    });
                }
            }
            _ if offset == variant.errors + CLEAR_OUTSTANDING => self.counters.clear_outstanding(value),
            RTZ_CLR if variant.interrupts => self.counters.returned_to_zero &= !(value as u16),
            CONFIGURATION.. if offset < variant.configuration_end => {
                let is_worker = matches!(spec.layout.kind(self.tile.place), Some(TileKind::Tensix(_)));
                self.configuration
                    .store(&spec.layout, (offset - CONFIGURATION) as usize / 4, value)
                    .map_err(Blocked::Breach)?;
                if self.accepts_multicast() && !is_worker {
                    return Err(Blocked::Breach(Breach::not_modelled("multicast to a tile other than a Tensix tile")));
                }
            }
            _ if offset == RTZ_NUM && variant.interrupts || self.peek(offset).is_some() => {}
            _ => return Err(Blocked::Breach(unknown(offset))),
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    /// Keeps the waiting commands from starting before cycle `now`.
    pub(crate) fn delay_commands(&mut self, now: Cycle) {
        self.commands.iter_mut().for_each(|command| command.at = command.at.max(now));
    }

    pub(super) fn command_due(&self) -> Cycle {
        self.commands.front().map_or(Cycle::NEVER, |command| command.at)
    }

    /// The next packet of the oldest command, with the address of its data.
    pub(super) fn start_packet(&mut self) -> Option<(Header, Packet, u64)> {
        let (addressing, command) = (self.variant().addressing, self.commands.front_mut()?);
        let next = command.next_packet();
        if command.is_finished() {
            self.commands.pop_front();
        } else {
            self.initiators[command.initiator].advance(addressing, command.packet_bytes);
        }
        self.counters.started(&next.1);
        Some(next)
    }
}

/// How a request fails to continue the transaction of the `linked` one before it, if it does.
fn broken_link(linked: &Header, next: &Header) -> Option<&'static str> {
    let are_static = linked.buddy.is_some() && next.buddy.is_some();
    if !reach_alike(linked.destination, next.destination) {
        Some("a linked NoC request is followed by a request to another destination")
    } else if are_static && (linked.class, linked.buddy) != (next.class, next.buddy) {
        Some("a linked NoC request is followed by a request on another virtual channel")
    } else {
        None
    }
}

/// Whether two requests take the same route.
fn reach_alike(a: Destination, b: Destination) -> bool {
    match (a, b) {
        (Destination::Rectangle(a), Destination::Rectangle(b)) => {
            (a.start, a.end, a.major) == (b.start, b.end, b.major)
        }
        _ => a == b,
    }
}

fn unknown(offset: u32) -> Breach {
    Breach::not_modelled(format!("the NIU register at offset {offset:#x}"))
}
