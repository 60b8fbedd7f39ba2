//! A DRAM channel: one memory and its controllers behind three endpoints, each on both NoCs. `DRAMTile/README.md`

use crate::network::{Issuer, Links, Message, Messages};
use crate::niu::{Endpoint, Niu, NiuRegisters, RemoteNotes, Step};
use crate::pipe::Pipe;
use crate::spec::{ChipSpec, DramTiming};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Access, Breach, Fault, Hang, Noise, NoteKind, Origin, TileId};
use ttsim_noc::Event;
use ttsim_traces::Cycle;

/// What a GDDR6 controller has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DramLoad {
    /// Bytes that the NoCs have read.
    pub read_bytes: u64,
    /// Bytes that the NoCs have written.
    pub written_bytes: u64,
    /// The cycles that those take.
    pub busy_cycles: u64,
    /// When it has served the last of them, which may be yet to come.
    pub busy_until: Cycle,
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
struct Controller {
    pipe: Pipe,
    /// Whether its last access was a write.
    writing: bool,
    /// What the last batch of reads, and of writes, can still take. An access that overfills one shortens the next.
    room_in_batch: [i64; 2],
    read_bytes: u64,
    written_bytes: u64,
}

impl Controller {
    /// Returns when the access has been served.
    ///
    /// A real controller reorders what waits into batches of one direction. Here accesses keep their order, and one
    /// that could have joined the last batch of its direction pays for no turnaround.
    fn book(&mut self, timing: &DramTiming, access: Access, at: Cycle, bytes: u32) -> Cycle {
        let writes = access != Access::Read;
        let room = &mut self.room_in_batch[usize::from(writes)];
        if std::mem::replace(&mut self.writing, writes) != writes && (*room <= 0 || self.pipe.busy_until() <= at) {
            self.pipe.pause(at, timing.turnaround_cycles);
            *room = (*room).min(0) + i64::from(timing.batch_bytes);
        }
        if *room > 0 {
            *room -= i64::from(bytes);
        }
        *if writes { &mut self.written_bytes } else { &mut self.read_bytes } += u64::from(bytes);
        self.pipe.book(at, bytes.next_multiple_of(timing.burst_bytes), timing.bytes_per_kilocycle)
    }
}

/// Each of three endpoints has an NIU on both NoCs.
const NIUS: usize = 6;
const PAGE_BYTES: usize = 64 << 10;

/// Memory that takes room on the host only where it has been written.
#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Memory {
    size: u64,
    /// An empty page reads as zeros or as the noise, and so does one past the last.
    pages: Vec<Vec<u8>>,
    pub(crate) noise: Option<Noise>,
}

impl Memory {
    /// Cuts an access into pieces: a page, an offset in it, and the part of the access that lies there.
    fn pieces(
        &self,
        address: u64,
        bytes: usize,
    ) -> Result<impl Iterator<Item = (usize, usize, std::ops::Range<usize>)> + use<>, Breach> {
        if address.saturating_add(bytes as u64) > self.size {
            let what =
                format!("an access of {bytes} bytes at {address:#x} runs past the end of DRAM at {:#x}", self.size);
            return Err(Breach::rule(what));
        }
        let (address, mut done) = (address as usize, 0);
        Ok(std::iter::from_fn(move || {
            let (page, offset) = ((address + done) / PAGE_BYTES, (address + done) % PAGE_BYTES);
            let part = done..bytes.min(done + PAGE_BYTES - offset);
            done = part.end;
            (!part.is_empty()).then_some((page, offset, part))
        }))
    }

    pub(crate) fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        for (page, offset, part) in self.pieces(address, into.len())? {
            match self.pages.get(page).and_then(|page| page.get(offset..offset + part.len())) {
                Some(bytes) => into[part].copy_from_slice(bytes),
                None => match self.noise {
                    Some(noise) => noise.fill(page * PAGE_BYTES + offset, &mut into[part]),
                    None => into[part].fill(0),
                },
            }
        }
        Ok(())
    }

    pub(crate) fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Breach> {
        for (page, offset, part) in self.pieces(address, data.len())? {
            if self.pages.len() <= page {
                self.pages.resize(page + 1, Vec::new());
            }
            if self.pages[page].is_empty() {
                // The allocator leaves fresh zeroed memory untouched.
                self.pages[page] = vec![0; PAGE_BYTES];
                self.noise.iter().for_each(|noise| noise.fill(page * PAGE_BYTES, &mut self.pages[page]));
            }
            self.pages[page][offset..offset + part.len()].copy_from_slice(&data[part]);
        }
        Ok(())
    }
}

/// The last request that an NIU took, and until when the NIU is at work on it.
#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
struct LastRequest {
    issuer: Option<Issuer>,
    until: Cycle,
}

/// A channel, which runs apart from the tiles.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct DramChannel {
    pub(crate) memory: Memory,
    controllers: Vec<Controller>,
    timing: DramTiming,
    /// For each endpoint, the NIUs of NoC 0 and NoC 1.
    pub(crate) nius: Vec<(Niu, NiuRegisters)>,
    /// When each of them is due.
    dues: [Cycle; NIUS],
    last_requests: [LastRequest; NIUS],
    shares_endpoints: bool,
    #[borsh(skip)]
    pub(crate) notes: RemoteNotes,
}

struct Port<'a> {
    registers: &'a mut NiuRegisters,
    memory: &'a mut Memory,
    controllers: &'a mut [Controller],
    timing: &'a DramTiming,
    last_request: &'a mut LastRequest,
    /// That of the endpoint's other NIU, if the two must not work at once.
    rival: Option<LastRequest>,
    notes: &'a mut RemoteNotes,
}

impl Endpoint for Port<'_> {
    fn registers(&mut self) -> &mut NiuRegisters {
        self.registers
    }

    fn admit(&mut self, now: Cycle, issuer: Issuer) {
        if let Some(LastRequest { issuer: Some(rival), until }) = self.rival
            && now < until
        {
            let what = "both NoCs use one DRAM endpoint at once; give each NoC an endpoint of its own";
            self.notes.add_pair(
                [rival, issuer].map(|it| (it.tile, it.site)),
                NoteKind::Hang(Hang::DramOnBothNocs),
                what,
            );
        }
        let until = self.last_request.until.max(now + self.timing.read_latency);
        *self.last_request = LastRequest { issuer: Some(issuer), until };
    }

    fn book(&mut self, access: Access, at: Cycle, address: u64, bytes: u32) -> Cycle {
        let count = self.controllers.len();
        let index = (address / (self.memory.size / count as u64)) as usize;
        let done = self.controllers[index.min(count - 1)].book(self.timing, access, at, bytes);
        self.last_request.until = self.last_request.until.max(done + 1);
        let buffered = if access == Access::Read { 0 } else { u64::from(self.timing.write_buffer_bytes) };
        at.max(Cycle(done.0.saturating_sub(buffered * 1000 / u64::from(self.timing.bytes_per_kilocycle))))
    }

    fn latency(&self, access: Access) -> u32 {
        if access == Access::Read { self.timing.read_latency } else { self.timing.write_latency }
    }

    fn read(&mut self, _: Origin, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        self.memory.read(address, into)
    }

    fn write(&mut self, _: Origin, address: u64, data: &[u8]) -> Result<(), Breach> {
        self.memory.write(address, data)
    }
}

impl DramChannel {
    pub(crate) fn new(spec: &ChipSpec, endpoints: [TileId; 3]) -> Self {
        Self {
            memory: Memory { size: spec.dram_channel_bytes, pages: Vec::new(), noise: None },
            controllers: (0..spec.timings.dram.controllers).map(|_| Controller::default()).collect(),
            timing: spec.reclocked(spec.timings.dram),
            nius: endpoints.iter().flat_map(|&tile| [0, 1].map(|noc| Niu::with_registers(spec, noc, tile))).collect(),
            dues: [Cycle::NEVER; NIUS],
            last_requests: Default::default(),
            shares_endpoints: spec.shares_dram_endpoints(),
            notes: RemoteNotes::default(),
        }
    }

    pub(crate) fn loads(&self) -> impl Iterator<Item = DramLoad> {
        self.controllers.iter().map(|&Controller { ref pipe, read_bytes, written_bytes, .. }| DramLoad {
            read_bytes,
            written_bytes,
            busy_cycles: pipe.busy_cycles(),
            busy_until: pipe.busy_until(),
        })
    }

    /// Whether it has notes for the tiles that sent it requests.
    #[inline]
    pub fn has_remote_notes(&self) -> bool {
        !self.notes.is_empty()
    }

    /// The next cycle in which [`Self::step`] has work.
    #[inline]
    pub fn due(&self) -> Cycle {
        self.dues.into_iter().fold(Cycle::NEVER, Cycle::min)
    }

    /// Takes an arrival from a router, and returns when that NIU is due. Each endpoint has two NIUs, by NoC.
    #[inline]
    pub fn deliver(&mut self, index: usize, event: Event) -> Cycle {
        let (niu, registers) = &mut self.nius[index];
        niu.deliver(event);
        self.dues[index] = niu.due(registers);
        self.dues[index]
    }

    /// Takes a message for the NIU with this index, in instant mode.
    pub(crate) fn receive(
        &mut self,
        index: usize,
        now: Cycle,
        message: Message,
        responses: &mut Messages,
    ) -> Result<(), Fault> {
        let Self { memory, controllers, timing, nius, last_requests, notes, .. } = self;
        let (registers, last_request) = (&mut nius[index].1, &mut last_requests[index]);
        let endpoint = Port { registers, memory, controllers, timing, last_request, rival: None, notes };
        Step { endpoint, noc: message.noc(), now }.receive(message, responses)
    }

    /// Does the work of cycle `now`.
    pub fn step(&mut self, now: Cycle, links: &mut Links) -> Result<(), Fault> {
        let Self { memory, controllers, timing, nius, dues, last_requests, shares_endpoints, notes } = self;
        for (index, ((niu, registers), due)) in
            nius.iter_mut().zip(dues).enumerate().filter(|(_, (_, due))| **due <= now)
        {
            let rival = (!*shares_endpoints).then_some(last_requests[index ^ 1]);
            let last_request = &mut last_requests[index];
            let endpoint = Port { registers, memory, controllers, timing, last_request, rival, notes };
            niu.step(now, endpoint, links)?;
            *due = niu.due(registers);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_writes_in_turn_get_the_same_share_of_the_rate_whatever_their_size() {
        // ReLU from DRAM to DRAM loses the same share on a p100 in pages of BFP8 as in pages of BF16.
        let DramTiming { batch_bytes, bytes_per_kilocycle, turnaround_cycles, .. } = DramTiming::BLACKHOLE;
        let batch_cycles = f64::from(batch_bytes) * 1000.0 / f64::from(bytes_per_kilocycle);
        let expected = batch_cycles / (batch_cycles + f64::from(turnaround_cycles));
        for bytes in [1088, 2048] {
            let time = |accesses: [Access; 2]| {
                let mut controller = Controller::default();
                let book = |access| controller.book(&DramTiming::BLACKHOLE, access, Cycle::ZERO, bytes);
                accesses.into_iter().cycle().take(1000).map(book).max().unwrap().0 as f64
            };
            let share = time([Access::Read; 2]) / time([Access::Read, Access::Write]);
            assert!((share - expected).abs() < 0.01, "{share} in pages of {bytes} bytes");
        }
    }

    #[test]
    fn a_controller_that_has_been_idle_has_already_turned_round() {
        let (mut controller, timing) = (Controller::default(), DramTiming::BLACKHOLE);
        let read = controller.book(&timing, Access::Read, Cycle(1000), 2048) - Cycle(1000);
        assert_eq!(controller.book(&timing, Access::Write, Cycle(2000), 2048) - Cycle(2000), read);
        let after = controller.book(&timing, Access::Read, Cycle(2000), 2048) - Cycle(2000);
        assert!(after.abs_diff(2 * read + u64::from(timing.turnaround_cycles)) <= 1, "{after}");
    }

    #[test]
    fn a_write_leaves_the_noise_around_it_as_it_was() {
        let mut memory = Memory { size: 1 << 30, pages: Vec::new(), noise: Some(Noise::new(1)) };
        let (address, mut before, mut after) = (3 * PAGE_BYTES as u64 - 5, [0; 12], [0; 12]);
        memory.read(address, &mut before).unwrap();
        memory.write(address, &[before[0]]).unwrap();
        memory.read(address, &mut after).unwrap();
        assert!(before == after && before != [0; 12]);
    }

    #[test]
    fn memory_reads_back_across_pages_and_is_zero_elsewhere() {
        let mut memory = Memory { size: 4 << 30, pages: Vec::new(), noise: None };
        let address = (4 << 30) - PAGE_BYTES as u64 - 2;
        memory.write(address, &[1, 2, 3, 4]).unwrap();
        let mut bytes = [9; 6];
        memory.read(address - 1, &mut bytes).unwrap();
        assert_eq!(bytes, [0, 1, 2, 3, 4, 0]);
        assert_eq!(memory.pages.iter().filter(|page| !page.is_empty()).count(), 2);
        assert!(memory.write((4 << 30) - 1, &[0; 2]).is_err());
    }
}
