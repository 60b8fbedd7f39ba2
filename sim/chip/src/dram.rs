//! A DRAM channel: one memory and its controllers behind three endpoints, each on both NoCs. `DRAMTile/README.md`

use crate::chip::{Chip, Fault};
use crate::niu::{Endpoint, Issuer, Links, Niu, NiuRegisters, RemoteNotes};
use crate::spec::{ChipSpec, Coord};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Access, Breach, Hang, NoteKind, Origin};
use ttsim_noc::Event;
use ttsim_traces::{Cycle, parameters};

parameters! {
    /// The timing of a DRAM channel.
    pub(crate) struct DramTiming in "dram" {
        /// GDDR6 controllers in a channel, each with its own bandwidth and an equal, contiguous share of the addresses.
        controllers in 1..=16 by doubling = 1, Approximate, "silicon/dram.csv: a channel acts as one",
            wormhole = 2, Documented, "DRAMTile/README.md";
        /// Bytes that a controller moves in a thousand cycles, after refresh and other overheads.
        bytes_per_kilocycle in 100..=10_000_000 = 47_100, Measured, "silicon/dram.csv, dram_stream",
            wormhole = 22_200, Measured, "DRAMTile/README.md#performance";
        /// The least that an access occupies a controller for, in bytes.
        burst_bytes in 16..=4096 = 64, Approximate, "the alignment of reads in TT-Metalium's noc_parameters.h",
            wormhole = 32, Approximate, "the alignment of reads in NoC/Alignment.md";
        /// What a controller loses before an access that follows one in the other direction, in percent of its time.
        turnaround_percent in 0..=1000 = 37, Fitted, "silicon/ops.csv: operations that read and write at once",
            wormhole = 28, Fitted, "silicon/ops.csv, op_pipe on 64 cores";
        /// Cycles from a read request to its first data.
        read_latency in 1..=100_000 = 110, Fitted, "silicon/dram.csv, dram_core";
        /// Cycles from a write's last data to its acknowledgement.
        write_latency in 1..=100_000 = 1, Fitted, "silicon/dram.csv, dram_core",
            wormhole = 130, Fitted, "silicon/dram.csv, dram_core";
    }
}

/// A data path that serves accesses one after another.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Pipe {
    /// When it is free, in 1/65536 of a cycle.
    free: u128,
    /// The time that it has been busy, in the same unit.
    busy: u128,
}

impl Pipe {
    /// Returns when `bytes` that are ready at `at` have passed.
    pub(crate) fn book(&mut self, at: Cycle, bytes: u32, bytes_per_kilocycle: u32) -> Cycle {
        let duration = u128::from((u64::from(bytes) << 16) * 1000 / u64::from(bytes_per_kilocycle));
        // An access that follows the last one within a cycle takes up the fraction that it left.
        let at = u128::from(at.0) << 16;
        self.free = if at < self.free + (1 << 16) { self.free } else { at } + duration;
        self.busy += duration;
        Cycle(self.free.div_ceil(1 << 16) as u64)
    }

    /// Stays closed for `cycles` after its last access. That counts as busy in so far as it delays one ready at `at`.
    fn pause(&mut self, at: Cycle, cycles: u32) {
        let could_start = self.free.max(u128::from(at.0) << 16);
        self.free += u128::from(cycles) << 16;
        self.busy += self.free.saturating_sub(could_start);
    }
}

/// What a GDDR6 controller has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DramLoad {
    /// Bytes that the NoCs have read.
    pub read_bytes: u64,
    /// Bytes that the NoCs have written.
    pub written_bytes: u64,
    /// The cycles that those took.
    pub busy_cycles: u64,
}

impl Chip {
    /// The running totals of every controller, channel by channel. The host's accesses are not counted.
    pub fn dram_loads(&self) -> impl Iterator<Item = DramLoad> {
        self.dram.iter().flat_map(|channel| &channel.controllers).map(|controller| DramLoad {
            read_bytes: controller.read_bytes,
            written_bytes: controller.written_bytes,
            busy_cycles: (controller.pipe.busy >> 16) as u64,
        })
    }
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
struct Controller {
    pipe: Pipe,
    /// Whether its last access was a write.
    writing: bool,
    read_bytes: u64,
    written_bytes: u64,
}

impl Controller {
    fn book(&mut self, timing: &DramTiming, access: Access, at: Cycle, bytes: u32) -> Cycle {
        let writes = access != Access::Read;
        if std::mem::replace(&mut self.writing, writes) != writes {
            // Cards lose the same share on small pages as on large, as if they batched a fixed number of bytes.
            self.pipe.pause(at, bytes * timing.turnaround_percent * 10 / timing.bytes_per_kilocycle);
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
    /// An empty page reads as zeros, and so does one past the last.
    pages: Vec<Vec<u8>>,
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
                None => into[part].fill(0),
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

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct DramChannel {
    pub(crate) memory: Memory,
    controllers: Vec<Controller>,
    timing: DramTiming,
    /// For each endpoint, the NIUs of NoC 0 and NoC 1.
    pub(crate) nius: Vec<(Niu, NiuRegisters)>,
    /// When each of them is due.
    dues: [Cycle; NIUS],
    last_requests: [LastRequest; NIUS],
    shares_endpoints: bool,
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
            for Issuer { tile, site, .. } in [rival, issuer] {
                let what = "both NoCs use one DRAM endpoint at once; give each NoC an endpoint of its own";
                self.notes.add(tile, site, NoteKind::Hang(Hang::DramOnBothNocs), what);
            }
        }
        let until = self.last_request.until.max(now + self.timing.read_latency);
        *self.last_request = LastRequest { issuer: Some(issuer), until };
    }

    fn book(&mut self, access: Access, at: Cycle, address: u64, bytes: u32) -> Cycle {
        let count = self.controllers.len();
        let index = (address / (self.memory.size / count as u64)) as usize;
        let done = self.controllers[index.min(count - 1)].book(self.timing, access, at, bytes);
        self.last_request.until = self.last_request.until.max(done + 1);
        done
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
    pub(crate) fn new(spec: &ChipSpec, endpoints: &[Coord]) -> Self {
        Self {
            memory: Memory { size: spec.dram_channel_bytes, pages: Vec::new() },
            controllers: (0..spec.timings.dram.controllers).map(|_| Controller::default()).collect(),
            timing: spec.reclocked(spec.timings.dram),
            nius: endpoints.iter().flat_map(|&place| [0, 1].map(|noc| Niu::with_registers(spec, noc, place))).collect(),
            dues: [Cycle::NEVER; NIUS],
            last_requests: Default::default(),
            shares_endpoints: spec.shares_dram_endpoints(),
            notes: RemoteNotes::default(),
        }
    }

    pub(crate) fn due(&self) -> Cycle {
        self.dues.into_iter().fold(Cycle::NEVER, Cycle::min)
    }

    /// Takes news from a router, and returns when that NIU is due.
    pub(crate) fn deliver(&mut self, index: usize, event: Event) -> Cycle {
        let (niu, registers) = &mut self.nius[index];
        niu.deliver(event);
        self.dues[index] = niu.due(registers);
        self.dues[index]
    }

    /// Does the work of cycle `now`.
    pub(crate) fn step(&mut self, now: Cycle, links: &mut Links) -> Result<(), Fault> {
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
        // ReLU from DRAM to DRAM moves 46.4 GB/s a channel on a p100 in pages of BFP8, and a stream of reads 63.6.
        for bytes in [1088, 2048] {
            let time = |accesses: [Access; 2]| {
                let mut controller = Controller::default();
                let book = |access| controller.book(&DramTiming::BLACKHOLE, access, Cycle::ZERO, bytes);
                accesses.into_iter().cycle().take(1000).map(book).max().unwrap().0 as f64
            };
            let share = time([Access::Read; 2]) / time([Access::Read, Access::Write]);
            assert!((share - 46.4 / 63.6).abs() < 0.03, "{share} in pages of {bytes} bytes");
        }
    }

    #[test]
    fn memory_reads_back_across_pages_and_is_zero_elsewhere() {
        let mut memory = Memory { size: 4 << 30, pages: Vec::new() };
        let address = (4 << 30) - PAGE_BYTES as u64 - 2;
        memory.write(address, &[1, 2, 3, 4]).unwrap();
        let mut bytes = [9; 6];
        memory.read(address - 1, &mut bytes).unwrap();
        assert_eq!(bytes, [0, 1, 2, 3, 4, 0]);
        assert_eq!(memory.pages.iter().filter(|page| !page.is_empty()).count(), 2);
        assert!(memory.write((4 << 30) - 1, &[0; 2]).is_err());
    }
}
