//! The ARC tile, as far as a host stack sees it: boot status, telemetry and messages.
//!
//! The processor and its firmware are not simulated. The layouts are those of `WormholeB0/ARCTile/` and those that
//! tt-umd reads (`blackhole_implementation.hpp`, `blackhole_arc_message_queue.cpp`, `wormhole_arc_messenger.cpp`).

mod telemetry;

pub use telemetry::FIRMWARE_BUNDLE;

use crate::niu::NiuRegisters;
use crate::spec::{ChipSpec, Socket};
use borsh::{BorshDeserialize, BorshSerialize};
use std::collections::BTreeMap;
use std::ops::Range;
use ttsim_base::{Breach, ChipId};
use ttsim_isa::Arch;

/// The processor's memory.
const CSM: Range<u64> = 0x1000_0000..0x1008_0000;
/// Where tt-umd takes the older telemetry to be, without asking.
const LEGACY_TELEMETRY: u64 = CSM.start + 0x7_8D60;
const RESET_UNIT: u64 = 0x8003_0000;
const SCRATCH: Range<u64> = RESET_UNIT + 0x60..RESET_UNIT + 0x80;
/// A write here interrupts the firmware, which then answers messages.
const MISC_CONTROL: u64 = RESET_UNIT + 0x100;
const INTERRUPT: u32 = 1 << 16;
/// On Blackhole, so does a write here. tt-kmd and newer tools use it.
const MSI_FIFO: u64 = 0x800B_0000;
const SCRATCH_RAM: Range<u64> = RESET_UNIT + 0x400..RESET_UNIT + 0x500;
const NIUS: [u64; 2] = [0x8005_0000, 0x8005_8000];
/// On Wormhole, the NoC also finds the NIU at `0xF_FFB2_0000`, where tt-umd checks that the NoC has not hung.
const OWN_NIU: u64 = 0x7_FFB2_0000;

// Where this model keeps its tables; a host finds them through pointers and messages.
const TELEMETRY_TAGS: u64 = CSM.start + 0x1000;
const QUEUE_DIRECTORY: u64 = CSM.start + 0x1800;
const FIRST_QUEUE: u64 = CSM.start + 0x2000;
const QUEUES: u32 = 4;
const QUEUE_ENTRIES: u32 = 4;
/// The size of a queue's header too.
const ENTRY_BYTES: u64 = 32;

/// How a host sends messages.
#[derive(PartialEq, Eq)]
enum Messages {
    Queues,
    /// One at a time, in the scratch registers.
    Scratch,
}

struct Variant {
    /// Where the NoC finds the processor's 32 bits of addresses.
    base: u64,
    /// The registers, besides `SCRATCH`, that only hold a value.
    registers: Range<u64>,
    /// What the firmware has written in them.
    booted: &'static [(u64, u32)],
    /// The ones that point to the telemetry's tags and to its values.
    telemetry_pointers: [u64; 2],
    messages: Messages,
    /// The clock rate that an idle chip reports. tt-umd waits to see it, and no cycle count depends on it.
    idle_mhz: u32,
}

const BLACKHOLE: Variant = Variant {
    base: 0,
    registers: SCRATCH_RAM,
    booted: &[
        // Started, and ready for messages.
        (SCRATCH_RAM.start + 4 * 2, 0b101),
        (SCRATCH_RAM.start + 4 * 11, QUEUE_DIRECTORY as u32),
        (QUEUE_DIRECTORY, FIRST_QUEUE as u32),
        (QUEUE_DIRECTORY + 4, QUEUES << 8 | QUEUE_ENTRIES),
    ],
    telemetry_pointers: [SCRATCH_RAM.start + 4 * 13, SCRATCH_RAM.start + 4 * 12],
    messages: Messages::Queues,
    idle_mhz: 800,
};

const WORMHOLE: Variant = Variant {
    base: 0x8_0000_0000,
    // The last would point to message queues, which this firmware does not have.
    registers: RESET_UNIT + 0x1D0..RESET_UNIT + 0x1DC,
    // The post code for a finished start.
    booted: &[(SCRATCH.start, 0xC0DE_0001)],
    telemetry_pointers: [RESET_UNIT + 0x1D0, RESET_UNIT + 0x1D4],
    messages: Messages::Scratch,
    idle_mhz: 500,
};

impl Variant {
    fn of(arch: Arch) -> &'static Self {
        arch.pick(&BLACKHOLE, &WORMHOLE)
    }

    /// The processor's address for one of the NoC's. tt-umd reads the memory at a second address too.
    fn own(&self, address: u64) -> u64 {
        let own = address.wrapping_sub(self.base);
        if own & !0xFFF == OWN_NIU {
            return NIUS[0] | own & 0xFFF;
        }
        Some(own.wrapping_sub(CSM.start)).filter(|first| CSM.contains(first)).unwrap_or(own)
    }

    fn holds(&self, address: u64) -> bool {
        [&CSM, &SCRATCH, &self.registers].iter().any(|range| range.contains(&address))
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct ArcTile {
    /// The words of memory and of the scratch registers that have been written.
    words: BTreeMap<u64, u32>,
    nius: [NiuRegisters; 2],
}

impl ArcTile {
    /// As the firmware leaves it after booting.
    pub(crate) fn new(spec: &ChipSpec, chip: ChipId, socket: &Socket) -> Self {
        let (variant, tagged) = (Variant::of(spec.arch), telemetry::tagged(spec, socket));
        let mut words: BTreeMap<_, _> = variant.booted.iter().copied().collect();
        // The table's version and length.
        words.extend([(TELEMETRY_TAGS, 1), (TELEMETRY_TAGS + 4, tagged.len() as u32)]);
        // luwen takes the values to follow the tags, as they do on a card.
        let values = TELEMETRY_TAGS + 8 + 4 * tagged.len() as u64;
        words.extend(variant.telemetry_pointers.into_iter().zip([TELEMETRY_TAGS as u32, values as u32]));
        for (index, (tag, value)) in (0_u32..).zip(tagged) {
            let offset = u64::from(4 * index);
            words.extend([(TELEMETRY_TAGS + 8 + offset, index << 16 | tag), (values + offset, value)]);
        }
        if variant.messages == Messages::Scratch {
            words.extend(
                telemetry::legacy(spec, socket).map(|(index, value)| (LEGACY_TELEMETRY + u64::from(4 * index), value)),
            );
        }
        Self { words, nius: [0, 1].map(|noc| NiuRegisters::new(spec, noc, chip.tile(spec.layout.arc))) }
    }

    fn word(&self, address: u64) -> u32 {
        self.words.get(&address).copied().unwrap_or(0)
    }

    /// Where the value with a tag is.
    fn telemetry_address(&self, tag: u32) -> Option<u64> {
        let values = TELEMETRY_TAGS + 8 + 4 * u64::from(self.word(TELEMETRY_TAGS + 4));
        let mut entries = self.words.range(TELEMETRY_TAGS + 8..values).map(|(_, entry)| entry);
        entries.find(|&entry| entry & 0xFFFF == tag).map(|entry| values + 4 * u64::from(entry >> 16))
    }

    /// The firmware counts its heartbeat by the wall clock, which a simulated chip does not keep. So each read counts.
    fn beat(&mut self, address: u64) {
        let legacy = LEGACY_TELEMETRY + u64::from(4 * telemetry::LEGACY_HEARTBEAT);
        if address == legacy || Some(address) == self.telemetry_address(telemetry::HEARTBEAT) {
            self.words.entry(address).and_modify(|count| *count = count.wrapping_add(1));
        }
    }

    fn report_clock(&mut self, mhz: u32) {
        self.words.extend(self.telemetry_address(telemetry::AICLK).map(|address| (address, mhz)));
        let legacy = self.words.entry(LEGACY_TELEMETRY + u64::from(4 * telemetry::LEGACY_AICLK));
        legacy.and_modify(|word| *word = *word & !0xFFFF | mhz);
    }

    /// Reads an aligned word, by its address on the NoC.
    pub(crate) fn load(&mut self, spec: &ChipSpec, address: u64) -> Result<u32, Breach> {
        let variant = Variant::of(spec.arch);
        let own = variant.own(address);
        self.beat(own);
        match NIUS.iter().position(|&base| own & !0xFFF == base) {
            Some(noc) => self.nius[noc].load(own as u32 & 0xFFF),
            None if variant.holds(own) || own == MISC_CONTROL => Ok(self.word(own)),
            None => Err(unknown(address)),
        }
    }

    /// Writes an aligned word, by its address on the NoC.
    pub(crate) fn store(&mut self, spec: &ChipSpec, address: u64, value: u32) -> Result<(), Breach> {
        let (variant, queue_bytes) = (Variant::of(spec.arch), ENTRY_BYTES * u64::from(1 + 2 * QUEUE_ENTRIES));
        match variant.own(address) {
            MISC_CONTROL | MSI_FIFO if variant.messages == Messages::Queues => {
                (0..QUEUES.into()).try_for_each(|queue: u64| self.serve_queue(spec, FIRST_QUEUE + queue * queue_bytes))
            }
            MISC_CONTROL if value & INTERRUPT != 0 => self.serve_scratch(spec),
            MISC_CONTROL => Ok(()),
            own if variant.holds(own) => {
                self.words.insert(own, value);
                Ok(())
            }
            _ => Err(unknown(address)),
        }
    }

    /// Answers the requests in a queue. Its pointers count to twice its length.
    fn serve_queue(&mut self, spec: &ChipSpec, queue: u64) -> Result<(), Breach> {
        let (requests_written, requests_read, responses_written) = (queue, queue + 0x10, queue + 0x14);
        let pointer = |tile: &Self, address: u64| tile.word(address) % (2 * QUEUE_ENTRIES);
        while pointer(self, requests_read) != pointer(self, requests_written) {
            let [request, response] =
                [(requests_read, 1), (responses_written, 1 + QUEUE_ENTRIES)].map(|(address, first)| {
                    let position = pointer(self, address);
                    self.words.insert(address, (position + 1) % (2 * QUEUE_ENTRIES));
                    queue + ENTRY_BYTES * u64::from(first + position % QUEUE_ENTRIES)
                });
            let answer = self.answer(spec, self.word(request) & 0xFF, self.word(request + 4))?;
            self.words.extend(
                (0..ENTRY_BYTES).step_by(4).map(|offset| (response + offset, if offset == 4 { answer } else { 0 })),
            );
        }
        Ok(())
    }

    /// The answer replaces the argument, and the code loses its prefix.
    fn serve_scratch(&mut self, spec: &ChipSpec) -> Result<(), Breach> {
        let (argument, status) = (SCRATCH.start + 4 * 3, SCRATCH.start + 4 * 5);
        let code = self.word(status) & 0xFF;
        let answer = match code {
            // GET_SMBUS_TELEMETRY_ADDR, GET_AICLK, GET_HARVESTING
            0x2C => LEGACY_TELEMETRY as u32,
            0x34 => self.telemetry_address(telemetry::AICLK).map_or(0, |address| self.word(address)),
            0x57 => telemetry::fuses(spec),
            // FW_VERSION: of the ARC's firmware, or else of the bundle
            0xB9 if self.word(argument) & 0xFFFF == 0 => telemetry::ARC_FIRMWARE,
            0xB9 => telemetry::FIRMWARE,
            // tt-kmd tells the firmware its PCIe index, the date, and a watchdog's period.
            0x51 | 0xB7 | 0xBC => 0,
            // DEASSERT_RISCV_RESET lifts the chip-wide reset, which a booted board has lifted already.
            0xBA => 0,
            _ => self.answer(spec, code, self.word(argument))?,
        };
        self.words.extend([(argument, answer), (status, code)]);
        Ok(())
    }

    /// For the messages that both chips know.
    fn answer(&mut self, spec: &ChipSpec, code: u32, argument: u32) -> Result<u32, Breach> {
        match code {
            // TEST
            0x90 => return Ok(argument.wrapping_add(1)),
            // AICLK_GO_BUSY, AICLK_GO_LONG_IDLE
            0x52 => self.report_clock(spec.clock_mhz),
            0x54 => self.report_clock(Variant::of(spec.arch).idle_mhz.min(spec.clock_mhz)),
            // NOP, and the other messages about power, clock rates and the watchdog, which change no cycle count.
            0x11 | 0x21 | 0x22 | 0x33 | 0x53 | 0xA0 | 0xA1 | 0xA3 | 0xC0 | 0xC1 => {}
            _ => return Err(Breach::not_modelled(format!("ARC message {code:#x}"))),
        }
        Ok(0)
    }
}

fn unknown(address: u64) -> Breach {
    Breach::not_modelled(format!("address {address:#x} of the ARC tile"))
}
