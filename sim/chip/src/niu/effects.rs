//! What a packet does at its two ends, at either speed.

use super::Endpoint;
use crate::network::{Kind, Packet};
use ttsim_base::{Breach, Event, EventLog, EventMask};

/// Counts a packet that has left whole.
#[inline]
pub(super) fn count_departure(endpoint: &mut impl Endpoint, noc: usize, packet: &Packet) {
    endpoint.registers().counters.sent(packet);
    let is_response = matches!(packet.kind, Kind::ReadResponse | Kind::WriteAcknowledgement | Kind::AtomicResponse(_));
    if let Some(log) = endpoint.events().filter(|_| !is_response) {
        log.emit(EventMask::NOC_PACKETS, || Event::Sent(packet.issuer.ticket(noc)));
    }
}

/// Counts one that has arrived whole.
#[inline]
pub(super) fn count_arrival(endpoint: &mut impl Endpoint, noc: usize, packet: &Packet) {
    endpoint.registers().counters.received(packet);
    if let Some(log) = endpoint.events().filter(|log| log.wants(EventMask::NOC_PACKETS)) {
        emit_arrival(log, noc, packet);
    }
}

#[cold]
fn emit_arrival(log: &mut EventLog, noc: usize, packet: &Packet) {
    let (ticket, site) = (packet.issuer.ticket(noc), packet.issuer.site);
    match packet.kind {
        Kind::Read { .. } => {}
        Kind::Write { .. } | Kind::InlineWrite { .. } | Kind::Atomic(_) => {
            log.push(Event::Landed(ticket, site, packet.address as u32, packet.extent() as u16))
        }
        _ => log.push(Event::Answered(ticket)),
    }
}

/// Makes the effect on memory of a packet's `data` from byte `offset` on. Returns what an atomic found there.
#[inline]
pub(super) fn land(
    endpoint: &mut impl Endpoint,
    noc: usize,
    packet: &Packet,
    offset: u32,
    data: &[u8],
) -> Result<u32, Breach> {
    let (origin, address) = (packet.issuer.origin(noc), packet.address.wrapping_add(offset.into()));
    match packet.kind {
        Kind::InlineWrite { word, enables: 0xF } | Kind::AtomicResponse(word) => {
            endpoint.write(origin, address, &word.to_le_bytes())?
        }
        Kind::InlineWrite { word, enables } => {
            for index in (0..16).filter(|index| enables >> index & 1 != 0) {
                endpoint.write(origin, address + index, &[word.to_le_bytes()[index as usize % 4]])?;
            }
        }
        Kind::Atomic(atomic) => {
            let mut row = [0; 16];
            endpoint.read(origin, address & !15, &mut row)?;
            let old: [u32; 4] = std::array::from_fn(|index| u32::from_le_bytes(row.as_chunks().0[index]));
            let mut new = old;
            atomic.apply(&mut new)?;
            for index in (0..4).filter(|&index| new[index] != old[index]) {
                endpoint.write(origin, address & !15 | (index as u64) << 2, &new[index].to_le_bytes())?;
            }
            return Ok(old[(address >> 2) as usize % 4]);
        }
        _ if data.is_empty() => {}
        Kind::Write { enables: Some(enables), .. } => {
            for index in (0..data.len()).filter(|index| enables >> index & 1 != 0) {
                endpoint.write(origin, address.wrapping_add(index as u64), &data[index..=index])?;
            }
        }
        Kind::Write { header_copy: Some(copy), .. } if offset == 0 => {
            endpoint.write(origin, address, data)?;
            endpoint.write(origin, copy.into(), &data[..data.len().min(16)])?;
        }
        _ => endpoint.write(origin, address, data)?,
    }
    Ok(0)
}
