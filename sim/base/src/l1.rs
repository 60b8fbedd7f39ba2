//! A tile's L1: its bytes, its banks, and the words that parked cores poll.

use crate::banks::Banks;
use crate::{
    Access, Breach, Client, CoreKind, Event, EventLog, EventMask, L1Counters, L1Timing, NextTile, Noise, Origin, Site,
};
use borsh::{BorshDeserialize, BorshSerialize};
use memmap2::MmapMut;
use std::io;
use std::ops::Range;
use ttsim_traces::Cycle;

/// Zeroed bytes that take host memory only once they are written.
struct LazyBytes(MmapMut);

const PAGE_BYTES: usize = 4096;

impl BorshSerialize for LazyBytes {
    fn serialize<W: io::Write>(&self, writer: &mut W) -> io::Result<()> {
        (self.0.len() as u32).serialize(writer)?;
        let used = |page: &&[u8]| **page != [0; PAGE_BYTES][..page.len()];
        self.0.chunks(PAGE_BYTES).try_for_each(|page| Some(page).filter(used).serialize(writer))
    }
}

impl BorshDeserialize for LazyBytes {
    fn deserialize_reader<R: io::Read>(reader: &mut R) -> io::Result<Self> {
        let mut bytes = MmapMut::map_anon(u32::deserialize_reader(reader)? as usize)?;
        for page in bytes.chunks_mut(PAGE_BYTES) {
            match Option::<Vec<u8>>::deserialize_reader(reader)? {
                Some(saved) if saved.len() == page.len() => page.copy_from_slice(&saved),
                Some(_) => return Err(io::Error::new(io::ErrorKind::InvalidData, "a page of L1 has the wrong size")),
                None => {}
            }
        }
        Ok(Self(bytes))
    }
}

/// A tile's L1. Moving bytes and paying for them are separate calls, since a unit books its cycles when it starts
/// and its effect lands when it finishes.
#[derive(BorshSerialize, BorshDeserialize)]
#[repr(C)]
pub struct L1 {
    /// It is kept here because every unit can reach L1.
    #[borsh(skip)]
    pub next_tile: NextTile,
    bytes: LazyBytes,
    /// Covers every word that a parked core polls.
    polled: Range<u32>,
    polled_written: bool,
    banks: Banks,
}

impl L1 {
    /// On a booted board so many bytes have a value, since ARC keeps words there, such as one that throttles kernels.
    pub const BOOT_BYTES: u32 = 32;

    /// The time in which [`Self::set_polled`] counts polls.
    pub const POLL_CYCLES: u32 = crate::banks::WHOLE;

    /// `size` bytes of zeros.
    pub fn new(size: u32, timing: L1Timing) -> io::Result<Self> {
        let bytes = LazyBytes(MmapMut::map_anon(size as usize)?);
        Ok(Self {
            next_tile: NextTile::default(),
            bytes,
            banks: Banks::new(timing),
            polled: 0..0,
            polled_written: false,
        })
    }

    /// Replaces the bytes from [`Self::BOOT_BYTES`] on.
    pub fn poison(&mut self, noise: Noise) {
        noise.fill(Self::BOOT_BYTES as usize, &mut self.bytes.0[Self::BOOT_BYTES as usize..]);
    }

    /// The size in bytes.
    #[inline]
    pub fn size(&self) -> u32 {
        self.bytes.0.len() as u32
    }

    /// All of the bytes, for a look that makes no event.
    #[inline]
    pub fn peek(&self) -> &[u8] {
        &self.bytes.0
    }

    #[inline(always)]
    fn touch(
        &self,
        origin: Origin,
        address: u32,
        bytes: usize,
        write: bool,
        log: &mut EventLog,
    ) -> Result<Range<usize>, Breach> {
        let range = address as usize..(address as usize).saturating_add(bytes);
        if range.end > self.bytes.0.len() {
            return Err(self.outside(origin.client, origin.site, address, bytes, write));
        }
        if log.wants(EventMask::L1) {
            emit(log, origin.client, origin.site, address..range.end as u32, write);
        }
        Ok(range)
    }

    #[cold]
    fn outside(&self, client: Client, site: Site, address: u32, bytes: usize, write: bool) -> Breach {
        let (verb, size) = (if write { "write" } else { "read" }, self.size());
        let what = format!("a {verb} of {bytes} bytes at {address:#x} runs past the end of L1 at {size:#x}");
        let breach = Breach::rule(what).with_fix("check the address, the size, and the tile or page index");
        match client {
            Client::Host | Client::Noc(..) | Client::Link => breach,
            _ => breach.at(site),
        }
    }

    /// Reads `bytes` bytes.
    #[inline(always)]
    pub fn read(&self, log: &mut EventLog, origin: Origin, address: u32, bytes: usize) -> Result<&[u8], Breach> {
        let range = self.touch(origin, address, bytes, false, log)?;
        Ok(&self.bytes.0[range])
    }

    /// Lends `bytes` bytes to be written in place.
    #[inline(always)]
    pub fn modify(
        &mut self,
        log: &mut EventLog,
        origin: Origin,
        address: u32,
        bytes: usize,
    ) -> Result<&mut [u8], Breach> {
        let range = self.touch(origin, address, bytes, true, log)?;
        self.polled_written |= address < self.polled.end && range.end as u32 > self.polled.start;
        Ok(&mut self.bytes.0[range])
    }

    /// Lends the `N` bytes at `address` to be written with no event, if L1 has them.
    #[inline(always)]
    pub fn modify_unobserved<const N: usize>(&mut self, address: u32) -> Option<&mut [u8; N]> {
        if address < self.polled.end && address + N as u32 > self.polled.start {
            self.polled_written = true;
        }
        self.bytes.0.get_mut(address as usize..)?.first_chunk_mut()
    }

    /// Writes `data`.
    #[inline(always)]
    pub fn write(&mut self, log: &mut EventLog, origin: Origin, address: u32, data: &[u8]) -> Result<(), Breach> {
        if log.wants(EventMask::L1) {
            self.emit_unchanged(log, address, data);
        }
        self.modify(log, origin, address, data.len()).map(|bytes| bytes.copy_from_slice(data))
    }

    #[inline(never)]
    fn emit_unchanged(&self, log: &mut EventLog, address: u32, data: &[u8]) {
        let is_same = |old: &[u8]| old.iter().zip(data).all(|(old, new)| old == new);
        if data.len() <= 4 && self.bytes.0.get(address as usize..address as usize + data.len()).is_some_and(is_same) {
            log.push_at(log.now, Event::Unchanged());
        }
    }

    /// Books the client's port and the banks for an access that is ready at `at`, and returns the cycle after its
    /// last beat. `at` is the present or the near future. The caller bounds `bytes`: each beat takes host time.
    #[inline(always)]
    pub fn book(&mut self, client: Client, access: Access, at: Cycle, address: u32, bytes: u32) -> Cycle {
        self.banks.book(client, access, at, address, bytes)
    }

    /// No bank is booked from this cycle on.
    pub fn booked_until(&self) -> Cycle {
        self.banks.booked_until
    }

    /// Makes the end of the last access by L1's only client that much later, as if it had gone on in the same way.
    pub fn delay_bookings(&mut self, client: Client, cycles: u64) {
        self.banks.delay(client, cycles);
    }

    /// Asks the host for what the next tile needs to book its banks from cycle `now` on.
    #[inline(always)]
    pub fn prefetch_banks(&self, now: Cycle) {
        self.banks.prefetch(self.next_tile.state, now);
    }

    /// What contention has cost so far.
    pub fn counters(&self) -> L1Counters {
        self.banks.counters
    }

    /// Sets the range whose writes [`Self::take_polled_written`] reports.
    /// `rates` has the loads that each core makes there in [`Self::POLL_CYCLES`] cycles, which slow other clients.
    pub fn set_polled(&mut self, polled: Range<u32>, rates: impl Iterator<Item = (CoreKind, u32)>) {
        self.polled = polled;
        self.banks.set_poll_rates(rates);
    }

    /// Whether [`Self::take_polled_written`] would say so.
    #[inline]
    pub fn polled_written(&self) -> bool {
        self.polled_written
    }

    /// Whether the polled range has been written since the last call.
    #[inline]
    pub fn take_polled_written(&mut self) -> bool {
        std::mem::take(&mut self.polled_written)
    }
}

/// The origin comes in parts, so that only a call has to put it together.
#[inline(never)]
fn emit(log: &mut EventLog, client: Client, site: Site, range: Range<u32>, write: bool) {
    let origin = Origin { client, site };
    log.push_at(log.now, if write { Event::Write(origin, range) } else { Event::Read(origin, range) });
}
