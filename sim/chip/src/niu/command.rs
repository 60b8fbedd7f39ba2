//! From a request initiator's registers to a checked command. `NoC/MemoryMap.md`, `NoC/Alignment.md`

use super::initiator::{Address, Control, Fields};
use super::registers::NiuRegisters;
use super::variant::{Addressing, Variant};
use crate::network::{Atomic, Issuer, Kind, Packet};
use crate::spec::{ChipSpec, TileKind};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, EventLog, Hang, Site};
use ttsim_noc::{Axis, Destination, Exclusion, Header, Node, Rectangle};
use ttsim_traces::{Cycle, TranslatedCoord};

const TAG_TO_OVERLAY: u32 = 1 << 6;
const TAG_HEADER_STORE: u32 = 1 << 9;
/// In Tensix and Ethernet tiles, registers start here.
const REGISTERS: u64 = 0xFF00_0000;
/// Past this, the count of outstanding packets of one command overflows.
const MOST_PACKETS: u32 = 255;

/// A transfer that waits for the NIU, which cuts it into packets.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub(super) struct Command {
    pub(super) initiator: usize,
    pub(super) at: Cycle,
    pub(super) header: Header,
    pub(super) packet: Packet,
    /// Where a write's data comes from.
    pub(super) source: u64,
    /// Bytes not yet put in a packet.
    pub(super) remaining: u32,
    pub(super) packet_bytes: u32,
}

impl Command {
    pub(super) fn packets(&self) -> u32 {
        self.remaining.div_ceil(self.packet_bytes).max(1)
    }

    pub(super) fn is_finished(&self) -> bool {
        self.remaining == 0
    }

    /// What has yet to be sent, as if it were one packet.
    pub(super) fn rest(&self) -> (Destination, Packet) {
        let mut packet = self.packet;
        match &mut packet.kind {
            Kind::Read { bytes } => *bytes = self.remaining,
            _ => packet.bytes = self.remaining,
        }
        (self.header.destination, packet)
    }

    /// Splits off the next packet, with the address of its data.
    pub(super) fn next_packet(&mut self) -> (Header, Packet, u64) {
        let bytes = self.remaining.min(self.packet_bytes);
        let (mut packet, source) = (self.packet, self.source);
        match &mut packet.kind {
            Kind::Read { bytes: wanted } => *wanted = bytes,
            _ => packet.bytes = bytes,
        }
        self.remaining -= bytes;
        let reply = self.packet.reply.iter_mut().map(|reply| &mut reply.1);
        for address in reply.chain([&mut self.source, &mut self.packet.address]) {
            *address = address.wrapping_add(bytes.into());
        }
        (Header { flits: packet.flits(), ..self.header }, packet, source)
    }
}

/// What kind of storage an end of a transfer is in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Space {
    L1,
    Register,
    Dram,
    Host,
}

/// One end of a transfer.
#[derive(Clone, Copy)]
struct End {
    /// As software gave it.
    coord: TranslatedCoord,
    address: u64,
    kind: TileKind,
}

impl End {
    fn space(self, spec: &ChipSpec, bytes: u32) -> Result<Space, Breach> {
        let Self { coord, address, kind } = self;
        let (space, name, size) = match kind {
            TileKind::Tensix(_) | TileKind::Ethernet(_) if (REGISTERS..1 << 32).contains(&address) => {
                let fits = address % 4 + u64::from(bytes) <= 4;
                let what = || {
                    format!(
                        "a NoC transfer of {bytes} bytes at register {address:#x} of {coord}: the limit is one word"
                    )
                };
                return if fits { Ok(Space::Register) } else { Err(Breach::rule(what())) };
            }
            TileKind::Tensix(_) => (Space::L1, "L1", spec.l1_bytes.into()),
            TileKind::Ethernet(_) => (Space::L1, "L1", spec.ethernet_l1_bytes.into()),
            TileKind::Dram(_) => (Space::Dram, "DRAM", spec.dram_channel_bytes),
            TileKind::Pcie => return Ok(Space::Host),
            TileKind::FusedOff => return Err(bad_coordinate(spec.lacks(coord))),
            TileKind::Arc | TileKind::Other => {
                return Err(Breach::not_modelled(format!(
                    "a NoC request to {coord}, which is not a Tensix, Ethernet, DRAM or PCIe tile,"
                )));
            }
        };
        if address.saturating_add(bytes.into()) > size {
            let what = format!(
                "a NoC transfer of {bytes} bytes at {address:#x} of {coord} runs past the end of {name} at {size:#x}"
            );
            return Err(Breach::rule(what).with_fix("check the base address, the page index and the size"));
        }
        Ok(space)
    }
}

#[cold]
fn bad_coordinate(why: impl std::fmt::Display) -> Breach {
    Breach::rule(format!("bad NoC coordinate: {why}")).with_fix(
        "convert logical core coordinates to NoC coordinates in the host program, and pass the result as kernel \
         arguments",
    )
}

/// Checks that data can go from one end to the other.
fn check_transfer(spec: &ChipSpec, from: End, to: End, bytes: u32) -> Result<(), Breach> {
    let word = if to.space(spec, bytes)? == Space::Register { 16 } else { Variant::of(spec.arch).word_bytes.into() };
    let (modulus, name) = match from.space(spec, bytes)? {
        Space::Register => (4, "a register"),
        Space::L1 => (16, "L1"),
        Space::Dram => (word, "DRAM"),
        Space::Host => (word, "the host"),
    };
    if from.address % modulus != to.address % modulus {
        return Err(Breach::rule(format!(
            "misaligned NoC transfer from {:#x} of {} to {:#x} of {}: with data from {name}, the two addresses must be \
             equal modulo {modulus} (NoC/Alignment.md)",
            from.address, from.coord, to.address, to.coord
        ))
        .with_fix(
            "round the page size up to a multiple of that alignment, or transfer the enclosing aligned block and copy \
             the part that you need",
        ));
    }
    Ok(())
}

impl NiuRegisters {
    fn node_at(&self, spec: &ChipSpec, bits: u32) -> Result<Node, Breach> {
        let coord = TranslatedCoord::from_bits(bits);
        let bad = || bad_coordinate(format!("no tile is at {coord} on NoC {}", self.noc));
        self.configuration.resolve(&spec.layout, coord).ok_or_else(bad)
    }

    /// The router and the end of a transfer that an address names.
    fn end(&self, spec: &ChipSpec, address: Address) -> Result<(Node, End), Breach> {
        let node = self.node_at(spec, address.coordinates)?;
        let kind = spec.layout.kind(spec.layout.place(self.noc, node)).unwrap_or(TileKind::Other);
        Ok((node, End { coord: TranslatedCoord::from_bits(address.coordinates), address: address.local, kind }))
    }

    fn destination(&self, spec: &ChipSpec, fields: &Fields, address: Address) -> Result<(Destination, End), Breach> {
        let Fields { control, exclude, .. } = *fields;
        let (node, end) = self.end(spec, address)?;
        if !control.contains(Control::BROADCAST) {
            return Ok((Destination::One(node), end));
        }
        let exclusion = || {
            let corner = self.node_at(spec, exclude >> 8)?;
            Ok(Exclusion { corner, x_upwards: exclude >> 20 & 1 != 0, y_upwards: exclude >> 21 & 1 != 0 })
        };
        let rectangle = Rectangle {
            start: self.node_at(spec, address.coordinates >> 12)?,
            end: node,
            major: if control.contains(Control::Y_MAJOR) { Axis::Y } else { Axis::X },
            include_source: control.contains(Control::INCLUDE_SOURCE),
            reserve_path: control.contains(Control::RESERVE_PATH),
            exclude: (exclude >> 22 & 1 != 0).then(exclusion).transpose()?,
        };
        // Only Tensix tiles take multicasts, whatever is in the corners.
        Ok((Destination::Rectangle(rectangle), End { kind: TileKind::Tensix(0), ..end }))
    }

    /// The command that an initiator's registers describe.
    pub(super) fn command(
        &self,
        spec: &ChipSpec,
        at: Cycle,
        site: Site,
        initiator: usize,
        events: &mut EventLog,
    ) -> Result<Command, Breach> {
        let variant = self.variant();
        let fields = self.initiators[initiator].fields(variant.addressing);
        let (Fields { control, tag, target, back, .. }, packet_bytes) = (fields, spec.packet_bytes());
        if tag & TAG_TO_OVERLAY != 0 {
            return Err(Breach::not_modelled("delivery of a packet to the NoC overlay"));
        }
        if control.contains(Control::ACCUMULATE) {
            return Err(Breach::rule(
                "NOC_CMD_L1_ACC_AT_EN is set, which a hardware bug makes unsafe (NoC/MemoryMap.md)",
            ));
        }
        if control.contains(Control::ATOMIC | Control::WRITE) {
            return Err(Breach::rule("NOC_CTRL has request type 3, which is reserved (NoC/MemoryMap.md)"));
        }
        let marked = control.contains(Control::RESPONSE_MARKED);
        let copies = control.contains(Control::WRITE) && !control.contains(Control::INLINE);
        let (destination, mut far) = self.destination(spec, &fields, if copies { back } else { target })?;
        let longest = u64::from(MOST_PACKETS * packet_bytes);
        let mut length = || match fields.length {
            0 => {
                events.undefined(site, "NoC/MemoryMap.md", "a NoC transfer of 0 bytes");
                Ok(0)
            }
            bytes if bytes <= longest => Ok(bytes as u32),
            bytes => Err(Breach::rule(format!("a NoC transfer of {bytes} bytes: the limit is {longest}"))),
        };

        let (mut source, mut remaining) = (0, 0);
        let (kind, reply) = if copies {
            let kind = spec.layout.kind(self.tile.place).unwrap_or(TileKind::Other);
            // The bits that a packed address shares with the acknowledgement's coordinates do not reach the tile.
            let address =
                if variant.addressing == Addressing::Packed { target.local as u32 as u64 } else { target.local };
            let mut near = End { coord: spec.layout.translated(self.tile.place), address, kind };
            let mut enables = None;
            remaining = if !control.contains(Control::BYTE_ENABLES) {
                length()?
            } else if far.space(spec, 1)? == Space::Register {
                4
            } else {
                if !(near.address | far.address).is_multiple_of(variant.enables_alignment) {
                    events.undefined(
                        site,
                        "NoC/Alignment.md",
                        "a NoC write with byte enables is not aligned to 32 bytes",
                    );
                }
                (near.address, far.address) = (near.address & !15, far.address & !15);
                u64::BITS - enables.insert(fields.length).leading_zeros()
            };
            check_transfer(spec, near, far, remaining)?;
            source = near.address;
            let header_copy = (tag & TAG_HEADER_STORE != 0 && !marked).then_some(fields.data << 4);
            let reply = marked.then(|| self.responder(spec, target)).transpose()?;
            (Kind::Write { enables, header_copy }, reply.map(|(node, _)| (node, 0)))
        } else if control.contains(Control::WRITE) {
            let mut enables = 0xF;
            far.address &= !3;
            match far.space(spec, 4)? {
                Space::Register => {}
                Space::L1 if variant.inline_to_l1 => {
                    let in_row = (fields.length | fields.length >> 16) as u16;
                    let skipped = in_row.trailing_zeros() & 12;
                    (far.address, enables) = (far.address & !15 | u64::from(skipped), in_row >> skipped);
                }
                Space::L1 => events.hang(site, Hang::InlineWriteToL1, "an inline NoC write to L1"),
                _ => return Err(Breach::rule(format!("an inline NoC write to {}, which has no registers", far.coord))),
            }
            (Kind::InlineWrite { word: fields.data, enables }, marked.then_some((self.node, 0)))
        } else if control.contains(Control::ATOMIC) {
            let atomic = Atomic { operation: fields.length as u32, data: fields.data };
            atomic.check(variant.arithmetic_atomics)?;
            let reply = marked.then(|| self.end(spec, back)).transpose()?;
            for end in reply.iter().map(|reply| reply.1).chain([far]) {
                if end.space(spec, 4)? != Space::L1 {
                    let End { coord, address, .. } = end;
                    return Err(Breach::rule(format!(
                        "a NoC atomic uses address {address:#x} of {coord}: atomics work only on L1"
                    )));
                }
            }
            (Kind::Atomic(atomic), reply.map(|(node, end)| (node, end.address & !3)))
        } else if control.contains(Control::BROADCAST) {
            return Err(Breach::rule("a NoC read cannot be a multicast (NoC/MemoryMap.md)"));
        } else {
            let (node, near) = self.end(spec, back)?;
            remaining = length()?;
            check_transfer(spec, far, near, remaining)?;
            (Kind::Read { bytes: 0 }, Some((node, near.address)))
        };

        if matches!(far.kind, TileKind::Dram(_)) && far.address + u64::from(remaining) > spec.usable_dram_bytes() {
            let what =
                "a NoC transfer reaches the reserved area at the top of a DRAM channel, where a card may not respond";
            events.undefined(site, "dram_view_size in the SoC descriptor", what);
        }
        let fixed = control.contains(Control::STATIC_CHANNEL);
        let multicast = matches!(destination, Destination::Rectangle(_));
        if fixed && !matches!((control.bits() >> 14 & 3, multicast), (0 | 1, false) | (2, true)) {
            events.undefined(site, "NoC/MemoryMap.md", "a NoC request on a static virtual channel of the wrong class");
        }
        if remaining > packet_bytes && !(target.local | back.local).is_multiple_of(variant.word_bytes.into()) {
            events.undefined(
                site,
                "NoC/Counters.md",
                "a NoC transfer of several packets that is not aligned to a flit",
            );
        }
        let header = Header {
            source: self.node,
            destination,
            class: match destination {
                Destination::Rectangle(_) => 2,
                Destination::One(_) => u8::from(fixed && control.bits() >> 14 & 1 != 0),
            },
            buddy: fixed.then_some(control.contains(Control::BUDDY)),
            linked: control.contains(Control::LINKED),
            priority: (control.bits() >> 27) as u8 & 15,
            flits: 0,
            tag: 0,
        };
        let (transaction, issuer) = ((tag >> 10) as u8 & 15, Issuer { tile: self.tile, site, serial: self.serial });
        let flit_shift = spec.flit_bytes().ilog2() as u8;
        let packet = Packet { kind, address: far.address, bytes: 0, flit_shift, multicast, reply, transaction, issuer };
        Ok(Command { initiator, at, header, packet, source, remaining, packet_bytes })
    }

    /// The NIU that an acknowledgement goes to, which must be one that is modelled.
    fn responder(&self, spec: &ChipSpec, address: Address) -> Result<(Node, End), Breach> {
        let (node, end) = self.end(spec, address)?;
        End { address: 0, ..end }.space(spec, 0).map(|_| (node, end))
    }
}
