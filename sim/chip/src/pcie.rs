//! The PCIe tile: its TLB windows towards the chip, and the chip's way to the host. `PCIExpressTile/README.md`

use crate::chip::Fault;
use crate::dram::Pipe;
use crate::niu::{Endpoint, Niu, NiuRegisters, Packets, Surroundings};
use crate::outbox::Outbox;
use crate::spec::{ChipSpec, Coord};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Access, Breach, Origin};
use ttsim_traces::{Cycle, parameters};

parameters! {
    /// The timing of the link to the host.
    pub struct PcieTiming in "pcie" {
        /// Bytes that pass in a thousand cycles, each way.
        bytes_per_kilocycle in 100..=10_000_000 = 40_000, Approximate, "PCIe 5.0 x16, less the protocol's overhead";
        /// Cycles for a read to cross the link and return, in either direction.
        read_latency in 1..=100_000 = 1350, Fitted, "assumed: one microsecond";
    }
}

/// The host's memory, which the chip reaches through the PCIe tile.
pub trait HostMemory {
    /// Reads at a physical address.
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Breach>;
    /// Writes at a physical address.
    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Breach>;
}

/// The memory of a chip that runs with no host program.
pub(crate) struct NoHost;

impl HostMemory for NoHost {
    fn read(&mut self, address: u64, _: &mut [u8]) -> Result<(), Breach> {
        Err(Breach::rule(format!("an access to host memory at {address:#x}, but there is no host program")))
    }

    fn write(&mut self, address: u64, _: &[u8]) -> Result<(), Breach> {
        self.read(address, &mut [])
    }
}

/// Where a TLB window points. `PCIExpressTile/HostToDeviceTLBs.md`
pub(crate) struct Window {
    pub(crate) noc: usize,
    pub(crate) address: u64,
    pub(crate) end: Coord,
    /// The other corner, for a multicast.
    pub(crate) start: Option<Coord>,
    /// Whether the multicast skips tiles.
    pub(crate) strided: bool,
}

const WINDOWS: usize = 210;
const STRIDED_WINDOWS: usize = 32;
/// Bytes of registers that configure the windows.
pub(crate) const TLB_CONFIGURATION_BYTES: u64 = 4 * (3 * WINDOWS + STRIDED_WINDOWS) as u64;

/// Sixteen outbound regions, each followed by an inbound one, of 64 registers.
const IATU_WORDS: usize = 32 * 64;
pub(crate) const IATU_BYTES: u64 = 4 * IATU_WORDS as u64;

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct PcieTile {
    pub(crate) tlbs: Vec<u32>,
    pub(crate) iatu: Vec<u32>,
    /// From the host, then to it.
    pipes: [Pipe; 2],
    timing: PcieTiming,
    pub(crate) nius: [(Niu, NiuRegisters); 2],
    /// Writes that have reached the host.
    pub(crate) host_writes: u64,
    #[borsh(skip)]
    pub(crate) outbox: Outbox,
}

/// The host address of a NoC address in this tile, whose top six bits choose the way there.
pub(crate) fn host_address(iatu: &[u32], address: u64) -> Result<u64, Breach> {
    const ENABLE: u32 = 1 << 31;
    const WIDE_LIMIT: u32 = 1 << 13;
    let offset = address & ((1 << 58) - 1);
    let translate = |region: &[u32]| {
        let pair = |low: usize, high: usize| u64::from(region[low]) | u64::from(region[high]) << 32;
        let (base, limit) = (pair(2, 3), pair(4, if region[0] & WIDE_LIMIT != 0 { 8 } else { 3 }));
        (region[1] & ENABLE != 0 && (base..=limit).contains(&offset)).then(|| pair(5, 6).wrapping_add(offset - base))
    };
    match address >> 58 {
        0..4 => Ok(offset),
        4..8 => Ok(iatu.chunks(128).find_map(translate).unwrap_or(offset)),
        _ => Err(Breach::not_modelled(format!("address {address:#x} of the PCIe tile"))),
    }
}

struct Port<'a> {
    registers: &'a mut NiuRegisters,
    iatu: &'a [u32],
    pipes: &'a mut [Pipe; 2],
    timing: &'a PcieTiming,
    host: &'a mut dyn HostMemory,
    host_writes: &'a mut u64,
}

impl Endpoint for Port<'_> {
    fn registers(&mut self) -> &mut NiuRegisters {
        self.registers
    }

    fn book(&mut self, access: Access, at: Cycle, _: u64, bytes: u32) -> Cycle {
        self.pipes[usize::from(access != Access::Read)].book(at, bytes, self.timing.bytes_per_kilocycle)
    }

    fn latency(&self, access: Access) -> u32 {
        if access == Access::Read { self.timing.read_latency } else { 0 }
    }

    fn read(&mut self, _: Origin, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        self.host.read(host_address(self.iatu, address)?, into)
    }

    fn write(&mut self, _: Origin, address: u64, data: &[u8]) -> Result<(), Breach> {
        *self.host_writes += 1;
        self.host.write(host_address(self.iatu, address)?, data)
    }
}

impl PcieTile {
    pub(crate) fn new(spec: &ChipSpec) -> Self {
        Self {
            tlbs: vec![0; TLB_CONFIGURATION_BYTES as usize / 4],
            iatu: vec![0; IATU_WORDS],
            pipes: Default::default(),
            timing: spec.reclocked(spec.timings.pcie),
            nius: [0, 1].map(|noc| Niu::with_registers(spec, noc, spec.layout.pcie)),
            host_writes: 0,
            outbox: Outbox::default(),
        }
    }

    /// The target of window `index`, which covers `1 << size_bits` bytes.
    pub(crate) fn window(&self, index: usize, size_bits: u32) -> Window {
        let words = &self.tlbs[3 * index..][..3];
        let bits = words.iter().rev().fold(0, |bits, &word| bits << 32 | u128::from(word));
        let fields = (bits >> (64 - size_bits)) as u32;
        Window {
            noc: (fields >> 24 & 1) as usize,
            address: (bits as u64) << size_bits,
            end: Coord::from_bits(fields),
            start: (fields >> 26 & 1 != 0).then(|| Coord::from_bits(fields >> 12)),
            strided: index < STRIDED_WINDOWS && self.tlbs[3 * WINDOWS + index] & 0x8_00FF != 0,
        }
    }

    /// Reads one of the tile's own registers, as NoC 0 reaches them.
    pub(crate) fn load(&mut self, address: u64) -> Result<u32, Breach> {
        const NIU: u64 = 0xFFFF_FFFF_FF00_0000;
        let unknown = || Breach::not_modelled(format!("the host's access to address {address:#x} of the PCIe tile"));
        self.nius[0].1.load(address.checked_sub(NIU).ok_or_else(unknown)? as u32 & 0xFFFF)
    }

    pub(crate) fn due(&self) -> Cycle {
        self.nius.iter().map(|(niu, registers)| niu.due(registers)).min().unwrap_or(Cycle::NEVER)
    }

    /// Does the work of cycle `now`.
    pub(crate) fn step(&mut self, now: Cycle, packets: &Packets, host: &mut dyn HostMemory) -> Result<(), Fault> {
        let Self { iatu, pipes, timing, nius, host_writes, outbox, .. } = self;
        for (niu, registers) in nius {
            let endpoint = Port { registers, iatu, pipes, timing, host, host_writes };
            niu.step(&mut Surroundings { now, endpoint, packets, outbox })?;
        }
        Ok(())
    }
}
