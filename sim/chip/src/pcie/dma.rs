//! The PCIe controller's DMA engines, with which a host copies between its own memory and a TLB window.
//!
//! The manual refers to tt-umd for their registers (`wormhole_dma_transfer.cpp`, `blackhole_dma_transfer.cpp`). Only the
//! channels and the mode that tt-umd uses are modelled.

use super::bars::BARS;
use std::collections::BTreeMap;
use ttsim_base::Breach;
use ttsim_isa::Arch;

/// A copy that a host has started.
#[derive(Clone, Copy, Debug)]
pub struct DmaTransfer {
    /// The direction.
    pub is_to_host: bool,
    /// Where the bytes are in the host's memory.
    pub host_address: u64,
    /// Where they are in BAR 0, as [`ConfigSpace::decode`](super::ConfigSpace::decode) gives it.
    pub bar_address: u64,
    /// How many there are.
    pub bytes: u32,
    /// A word to write in the host's memory afterwards, and its address.
    pub completion: Option<(u32, u64)>,
}

/// The offsets in BAR 2 of a channel's registers. An address takes two words.
struct Channel {
    is_to_host: bool,
    enable: u32,
    doorbell: u32,
    /// The value of the doorbell that starts this channel.
    start: u32,
    /// The size, which the source and destination addresses follow.
    size: u32,
    /// A register, and the bit of it that asks for the completion's write.
    wants_completion: (u32, u32),
    completion_address: u32,
    completion_data: u32,
    /// Registers that only hold a value, since no transfer is aborted and there are no interrupts.
    unused: &'static [u32],
}

static BLACKHOLE: [Channel; 1] = [Channel {
    is_to_host: false,
    enable: 0x100,
    doorbell: 0x104,
    start: 1,
    size: 0x11C,
    wants_completion: (0x188, 1 << 3),
    completion_address: 0x190,
    completion_data: 0x1A8,
    unused: &[0x1A0, 0x1A4],
}];

static WORMHOLE: [Channel; 2] = [
    Channel {
        is_to_host: true,
        enable: 0x0C,
        doorbell: 0x10,
        start: 0,
        size: 0x208,
        wants_completion: (0x200, 1 << 4),
        completion_address: 0x60,
        completion_data: 0x70,
        unused: &[0x54, 0x68, 0x6C],
    },
    Channel {
        is_to_host: false,
        enable: 0x2C,
        doorbell: 0x30,
        start: 0,
        size: 0x308,
        wants_completion: (0x300, 1 << 4),
        completion_address: 0xCC,
        completion_data: 0xDC,
        unused: &[0xA8, 0xD4, 0xD8],
    },
];

impl Channel {
    fn with_register(arch: Arch, offset: u32) -> Result<&'static Self, Breach> {
        let has_it = |it: &&Self| {
            [it.enable, it.doorbell, it.wants_completion.0, it.completion_data].contains(&offset)
                || (it.size..it.size + 20).contains(&offset)
                || (it.completion_address..it.completion_address + 8).contains(&offset)
                || it.unused.contains(&offset)
        };
        let channel = arch.pick(&BLACKHOLE[..], &WORMHOLE[..]).iter().find(has_it);
        channel.ok_or_else(|| Breach::not_modelled(format!("register {offset:#x} of the PCIe DMA engines")))
    }
}

/// The registers that have been written, and the transfers that wait to be made.
#[derive(Default)]
pub(crate) struct DmaEngines {
    registers: BTreeMap<u32, u32>,
    pub(super) started: Vec<DmaTransfer>,
}

impl DmaEngines {
    fn word(&self, offset: u32) -> u32 {
        self.registers.get(&offset).copied().unwrap_or(0)
    }

    fn address(&self, offset: u32) -> u64 {
        u64::from(self.word(offset)) | u64::from(self.word(offset + 4)) << 32
    }

    pub(crate) fn load(&self, arch: Arch, offset: u32) -> Result<u32, Breach> {
        Channel::with_register(arch, offset).map(|_| self.word(offset))
    }

    pub(crate) fn store(&mut self, arch: Arch, offset: u32, value: u32) -> Result<(), Breach> {
        let channel = Channel::with_register(arch, offset)?;
        self.registers.insert(offset, value);
        if offset == channel.doorbell { self.ring(channel, value) } else { Ok(()) }
    }

    fn ring(&mut self, channel: &Channel, value: u32) -> Result<(), Breach> {
        if value != channel.start {
            return Err(Breach::not_modelled(format!("the value {value:#x} in a PCIe DMA engine's doorbell")));
        }
        if self.word(channel.enable) & 1 == 0 {
            return Err(Breach::rule("a transfer on a PCIe DMA engine that is not enabled"));
        }
        let [source, destination] = [4, 12].map(|offset| self.address(channel.size + offset));
        let (in_bar, host_address) = if channel.is_to_host { (source, destination) } else { (destination, source) };
        let (control, bit) = channel.wants_completion;
        let completion = (self.word(channel.completion_data) & 0xFFFF, self.address(channel.completion_address));
        self.started.push(DmaTransfer {
            is_to_host: channel.is_to_host,
            host_address,
            bar_address: BARS[0].saturating_add(in_bar),
            // The register counts down to zero.
            bytes: self.registers.remove(&channel.size).unwrap_or(0),
            completion: (self.word(control) & bit != 0).then_some(completion),
        });
        Ok(())
    }
}
