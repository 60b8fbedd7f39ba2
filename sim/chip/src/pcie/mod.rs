//! The PCIe tile: its registers, and the chip's way to the host. `PCIExpressTile/README.md`

mod bars;
mod config;
mod dma;

pub use bars::{BarRegister, BarTarget, TlbWindow};
pub use config::ConfigSpace;
pub use dma::DmaTransfer;

use crate::network::{Links, Message, Messages};
use crate::niu::{Endpoint, Niu, NiuRegisters, Step};
use crate::pipe::Pipe;
use crate::spec::{ChipSpec, PcieTiming};
use bars::BarMap;
use borsh::{BorshDeserialize, BorshSerialize};
use dma::DmaEngines;
use ttsim_base::{Access, Breach, ChipId, Fault, Origin};
use ttsim_isa::Arch;
use ttsim_noc::Event;
use ttsim_traces::Cycle;

/// The host's memory, which the chip reaches through the PCIe tile.
pub trait HostMemory {
    /// Reads at a physical address.
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Breach>;
    /// Writes at a physical address.
    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Breach>;
}

/// The memory of a chip that runs with no host program.
pub struct NoHost;

impl HostMemory for NoHost {
    fn read(&mut self, address: u64, _: &mut [u8]) -> Result<(), Breach> {
        Err(Breach::rule(format!("an access to host memory at {address:#x}, but there is no host program")))
    }

    fn write(&mut self, address: u64, _: &[u8]) -> Result<(), Breach> {
        self.read(address, &mut [])
    }
}

/// Sixteen outbound regions, each followed by an inbound one, of 64 registers.
const IATU_WORDS: usize = 32 * 64;
const IATU_BYTES: u64 = 4 * IATU_WORDS as u64;

/// The tile, which runs on the thread that may call the host.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct PcieTile {
    arch: Arch,
    is_connected: bool,
    pub(crate) tlbs: Vec<u32>,
    pub(crate) iatu: Vec<u32>,
    /// From the host, then to it.
    pipes: [Pipe; 2],
    timing: PcieTiming,
    pub(crate) nius: [(Niu, NiuRegisters); 2],
    host_writes: u64,
    /// Only a host uses this and the DMA engines, so a checkpoint leaves them out.
    #[borsh(skip)]
    pub config: ConfigSpace,
    #[borsh(skip)]
    pub(crate) dma: DmaEngines,
}

/// What an address of this tile is to the NoC.
enum Outbound {
    /// An address of the host's.
    Direct(u64),
    /// The same after the iATU.
    Translated(u64),
    /// A register of the NIU.
    Niu(u32),
}

impl Outbound {
    fn of(arch: Arch, address: u64) -> Option<Self> {
        // Blackhole's top six bits choose the way to the host.
        let offset = address & ((1 << 58) - 1);
        Some(match (arch, address) {
            (Arch::Blackhole, ..0x1000_0000_0000_0000) => Self::Direct(offset),
            (Arch::Blackhole, ..0x2000_0000_0000_0000) => Self::Translated(offset),
            (Arch::Wormhole, 0x8_0000_0000..0x8_FFFE_0000) => Self::Translated(address & 0xFFFF_FFFF),
            (Arch::Blackhole, 0xFFFF_FFFF_FF00_0000..) | (Arch::Wormhole, 0xF_0000_0000..=0xF_FFFF_FFFF) => {
                Self::Niu(address as u32 & 0xFFFF)
            }
            _ => return None,
        })
    }
}

/// The host address of a NoC address in this tile.
fn host_address(arch: Arch, iatu: Option<&[u32]>, address: u64) -> Result<u64, Breach> {
    const ENABLE: u32 = 1 << 31;
    const WIDE_LIMIT: u32 = 1 << 13;
    let iatu = iatu.ok_or_else(|| Breach::rule("an access to host memory from a chip that is not on PCIe"))?;
    let translate = |region: &[u32], offset: u64| {
        let pair = |low: usize, high: usize| u64::from(region[low]) | u64::from(region[high]) << 32;
        let (base, limit) = (pair(2, 3), pair(4, if region[0] & WIDE_LIMIT != 0 { 8 } else { 3 }));
        (region[1] & ENABLE != 0 && (base..=limit).contains(&offset)).then(|| pair(5, 6).wrapping_add(offset - base))
    };
    match Outbound::of(arch, address) {
        Some(Outbound::Direct(offset)) => Ok(offset),
        Some(Outbound::Translated(offset)) => {
            Ok(iatu.chunks(128).find_map(|region| translate(region, offset)).unwrap_or(offset))
        }
        _ => Err(Breach::not_modelled(format!("address {address:#x} of the PCIe tile"))),
    }
}

/// Reads a register of a PCIe tile that has this NIU, as the host does.
pub(crate) fn load_register(arch: Arch, niu: &mut NiuRegisters, address: u64) -> Result<u32, Breach> {
    match Outbound::of(arch, address) {
        Some(Outbound::Niu(offset)) => niu.load(offset),
        _ => Err(Breach::not_modelled(format!("the host's access to address {address:#x} of the PCIe tile"))),
    }
}

struct Port<'a> {
    arch: Arch,
    registers: &'a mut NiuRegisters,
    /// `None` if no host is connected.
    iatu: Option<&'a [u32]>,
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
        self.host.read(host_address(self.arch, self.iatu, address)?, into)
    }

    fn write(&mut self, _: Origin, address: u64, data: &[u8]) -> Result<(), Breach> {
        *self.host_writes += 1;
        self.host.write(host_address(self.arch, self.iatu, address)?, data)
    }
}

impl PcieTile {
    pub(crate) fn new(spec: &ChipSpec, chip: ChipId, is_connected: bool) -> Self {
        Self {
            arch: spec.arch,
            is_connected,
            tlbs: vec![0; BarMap::of(spec.arch).tlb_words()],
            iatu: vec![0; IATU_WORDS],
            pipes: Default::default(),
            timing: spec.reclocked(spec.timings.pcie),
            nius: [0, 1].map(|noc| Niu::with_registers(spec, noc, chip.tile(spec.layout.pcie))),
            host_writes: 0,
            config: ConfigSpace::new(spec, chip),
            dma: DmaEngines::default(),
        }
    }

    /// Reads one of the tile's own registers, as NoC 0 reaches them.
    pub(crate) fn load(&mut self, address: u64) -> Result<u32, Breach> {
        load_register(self.arch, &mut self.nius[0].1, address)
    }

    pub(crate) fn bar_target(&self, address: u64) -> Option<BarTarget> {
        BarMap::of(self.arch).target(&self.tlbs, address)
    }

    /// Takes the transfers that the host has started on the DMA engines. The caller is to make them.
    pub fn take_dma_transfers(&mut self) -> Vec<DmaTransfer> {
        std::mem::take(&mut self.dma.started)
    }

    /// Whether the chip is a PCIe device of the host's.
    pub fn is_connected(&self) -> bool {
        self.is_connected
    }

    /// The host's address for one that the NoC gives this tile.
    pub fn host_address(&self, address: u64) -> Result<u64, Breach> {
        host_address(self.arch, self.is_connected.then_some(&self.iatu), address)
    }

    /// The writes that have reached the host's memory so far.
    pub fn host_writes(&self) -> u64 {
        self.host_writes
    }

    /// Cycles for a read to cross the link and return.
    pub fn read_latency(&self) -> u32 {
        self.timing.read_latency
    }

    /// Takes an arrival from a router.
    pub fn deliver(&mut self, noc: usize, event: Event) {
        self.nius[noc].0.deliver(event);
    }

    /// The next cycle in which [`Self::step`] has work.
    pub fn due(&self) -> Cycle {
        self.nius.iter().map(|(niu, registers)| niu.due(registers)).min().unwrap_or(Cycle::NEVER)
    }

    /// Takes a message in instant mode.
    pub(crate) fn receive(
        &mut self,
        now: Cycle,
        message: Message,
        responses: &mut Messages,
        host: &mut dyn HostMemory,
    ) -> Result<(), Fault> {
        let Self { arch, is_connected, iatu, pipes, timing, nius, host_writes, .. } = self;
        let iatu = is_connected.then_some(iatu.as_slice());
        let endpoint =
            Port { arch: *arch, registers: &mut nius[message.noc()].1, iatu, pipes, timing, host, host_writes };
        Step { endpoint, noc: message.noc(), now }.receive(message, responses)
    }

    /// Does the work of cycle `now`.
    pub fn step(&mut self, now: Cycle, links: &mut Links, host: &mut dyn HostMemory) -> Result<(), Fault> {
        let Self { arch, is_connected, iatu, pipes, timing, nius, host_writes, .. } = self;
        let iatu = is_connected.then_some(iatu.as_slice());
        for (niu, registers) in nius {
            let endpoint = Port { arch: *arch, registers, iatu, pipes, timing, host, host_writes };
            niu.step(now, endpoint, links)?;
        }
        Ok(())
    }
}
