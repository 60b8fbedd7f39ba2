//! The ARC tile, as far as a host stack sees it: boot status, telemetry and message queues.
//!
//! The processor and its firmware are not simulated. The layouts are those that tt-umd reads
//! (`blackhole_implementation.hpp`, `telemetry.hpp`, `blackhole_arc_message_queue.cpp`).

use crate::niu::NiuRegisters;
use crate::spec::ChipSpec;
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeMap;
use std::ops::Range;
use ttsim_base::Breach;

/// The processor's memory.
const CSM: Range<u64> = 0x1000_0000..0x1008_0000;
const SCRATCH: Range<u64> = 0x8003_0060..0x8003_0080;
const SCRATCH_RAM: Range<u64> = 0x8003_0400..0x8003_0500;
const BOOT_STATUS: u64 = SCRATCH_RAM.start + 4 * 2;
const QUEUE_DIRECTORY_POINTER: u64 = SCRATCH_RAM.start + 4 * 11;
const TELEMETRY_VALUES_POINTER: u64 = SCRATCH_RAM.start + 4 * 12;
const TELEMETRY_TAGS_POINTER: u64 = SCRATCH_RAM.start + 4 * 13;
/// A write here interrupts the firmware, which then serves its queues.
const MISC_CONTROL: u64 = 0x8003_0100;
const NIUS: [u64; 2] = [0x8005_0000, 0x8005_8000];

// Where this model keeps its tables; a host finds them through the pointers above.
const TELEMETRY_TAGS: u64 = CSM.start + 0x1000;
const TELEMETRY_VALUES: u64 = CSM.start + 0x1400;
const QUEUE_DIRECTORY: u64 = CSM.start + 0x1800;
const FIRST_QUEUE: u64 = CSM.start + 0x2000;
const QUEUES: u32 = 4;
const QUEUE_ENTRIES: u32 = 4;
/// The size of a queue's header too.
const ENTRY_BYTES: u64 = 32;

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct ArcTile {
    /// The words of memory and of the scratch registers that have been written.
    words: BTreeMap<u64, u32>,
    nius: [NiuRegisters; 2],
}

/// Tags and values.
fn telemetry(spec: &ChipSpec) -> [(u32, u32); 19] {
    let layout = &spec.layout;
    let all = |count: usize| (1_u32 << count) - 1;
    [
        // BOARD_ID_HIGH and _LOW: the product number of a p150a, and serial number 1
        (1, 0x40 << 4),
        (2, 1),
        // ASIC_ID, HARVESTING_STATE
        (3, 1),
        (4, 0),
        // ASIC_TEMPERATURE, in 16.16 fixed point
        (11, 45 << 16),
        // AICLK, AICLK_LIMIT_MAX
        (14, spec.clock_mhz),
        (63, spec.clock_mhz),
        // ETH_LIVE_STATUS: no link is up
        (21, 0),
        // GDDR_STATUS: two bits a channel, 1 for trained
        (22, 0x5555_5555 & all(2 * layout.dram.len())),
        // FLASH_BUNDLE_VERSION: 18.5
        (28, 18 << 24 | 5 << 16),
        // TIMER_HEARTBEAT
        (32, 1),
        // ENABLED_TENSIX_COL, ENABLED_ETH, ENABLED_GDDR
        (34, all(layout.worker_columns.len())),
        (35, all(layout.floorplan.ethernet.len()) & !layout.harvesting.ethernet),
        (36, all(layout.dram.len())),
        // PCIE_USAGE: the first tile is an endpoint
        (38, 1),
        // NOC_TRANSLATION, ASIC_LOCATION, ASIC_ID_HIGH and _LOW
        (40, 1),
        (52, 0),
        (61, 0),
        (62, 1),
    ]
}

impl ArcTile {
    /// As the firmware leaves it after booting.
    pub(crate) fn new(spec: &ChipSpec) -> Self {
        const STARTED_AND_READY: u32 = 0b101;
        let telemetry = telemetry(spec);
        let mut words = BTreeMap::from([
            (BOOT_STATUS, STARTED_AND_READY),
            (QUEUE_DIRECTORY_POINTER, QUEUE_DIRECTORY as u32),
            (TELEMETRY_VALUES_POINTER, TELEMETRY_VALUES as u32),
            (TELEMETRY_TAGS_POINTER, TELEMETRY_TAGS as u32),
            (QUEUE_DIRECTORY, FIRST_QUEUE as u32),
            (QUEUE_DIRECTORY + 4, QUEUES << 8 | QUEUE_ENTRIES),
            // The table's version and length.
            (TELEMETRY_TAGS, 1),
            (TELEMETRY_TAGS + 4, telemetry.len() as u32),
        ]);
        for (index, (tag, value)) in (0_u32..).zip(telemetry) {
            let offset = u64::from(4 * index);
            words.extend([(TELEMETRY_TAGS + 8 + offset, index << 16 | tag), (TELEMETRY_VALUES + offset, value)]);
        }
        Self { words, nius: [0, 1].map(|noc| NiuRegisters::new(spec, noc, spec.layout.arc)) }
    }

    fn word(&self, address: u64) -> u32 {
        self.words.get(&address).copied().unwrap_or(0)
    }

    fn holds(address: u64) -> bool {
        [CSM, SCRATCH, SCRATCH_RAM].iter().any(|range| range.contains(&address))
    }

    /// Reads an aligned word.
    pub(crate) fn load(&mut self, address: u64) -> Result<u32, Breach> {
        match NIUS.iter().position(|&base| address & !0xFFF == base) {
            Some(noc) => self.nius[noc].load(address as u32 & 0xFFF),
            None if Self::holds(address) || address == MISC_CONTROL => Ok(self.word(address)),
            None => Err(unknown(address)),
        }
    }

    /// Writes an aligned word.
    pub(crate) fn store(&mut self, address: u64, value: u32) -> Result<(), Breach> {
        let queue_bytes = ENTRY_BYTES * u64::from(1 + 2 * QUEUE_ENTRIES);
        match address {
            MISC_CONTROL => (0..QUEUES.into()).try_for_each(|queue: u64| self.serve(FIRST_QUEUE + queue * queue_bytes)),
            _ if Self::holds(address) => {
                self.words.insert(address, value);
                Ok(())
            }
            _ => Err(unknown(address)),
        }
    }

    /// Answers the requests in a queue. Its pointers count to twice its length.
    fn serve(&mut self, queue: u64) -> Result<(), Breach> {
        let (requests_written, requests_read, responses_written) = (queue, queue + 0x10, queue + 0x14);
        let pointer = |tile: &Self, address: u64| tile.word(address) % (2 * QUEUE_ENTRIES);
        while pointer(self, requests_read) != pointer(self, requests_written) {
            let [request, response] =
                [(requests_read, 1), (responses_written, 1 + QUEUE_ENTRIES)].map(|(address, first)| {
                    let position = pointer(self, address);
                    self.words.insert(address, (position + 1) % (2 * QUEUE_ENTRIES));
                    queue + ENTRY_BYTES * u64::from(first + position % QUEUE_ENTRIES)
                });
            let answer = match self.word(request) & 0xFF {
                // TEST answers with its argument plus one.
                0x90 => self.word(request + 4).wrapping_add(1),
                // NOP, and the messages about power and clock rates, which change no cycle count.
                0x11 | 0x21 | 0x22 | 0x33 | 0x52..=0x54 | 0xA0 | 0xA1 | 0xA3 => 0,
                code => return Err(Breach::not_modelled(format!("ARC message {code:#x}"))),
            };
            self.words.extend(
                (0..ENTRY_BYTES).step_by(4).map(|offset| (response + offset, if offset == 4 { answer } else { 0 })),
            );
        }
        Ok(())
    }
}

fn unknown(address: u64) -> Breach {
    Breach::not_modelled(format!("address {address:#x} of the ARC tile"))
}
