//! What the files tell of a chip.

use std::fmt;

/// The release of tt-kmd whose interface is presented.
pub const DRIVER_VERSION: [u8; 3] = [2, 9, 0];

/// Where a chip is on PCI. Its function is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PciAddress {
    /// The bus.
    pub bus: u8,
    /// The device on that bus.
    pub slot: u8,
}

impl PciAddress {
    /// The PCI domain of all simulated chips. Machines number theirs from 0, so no real device has such an address.
    pub const DOMAIN: u16 = 0x1E52;

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split([':', '.']).skip(1).map(|number| u8::from_str_radix(number, 16).ok());
        Some(Self { bus: numbers.next()??, slot: numbers.next()?? })
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}.0", Self::DOMAIN, self.bus, self.slot)
    }
}

/// A chip that is on PCIe.
#[derive(Clone, Debug)]
pub struct Device {
    /// Its place.
    pub address: PciAddress,
    /// The header of its configuration space.
    pub config: [u32; 16],
    /// The address and size of its BARs 0, 2 and 4.
    pub bars: [(u64, u64); 3],
    /// The rate of each of its 16 lanes, in GT/s.
    pub link_rate: u32,
    /// `blackhole` or `wormhole`.
    pub arch: &'static str,
    /// The ID of its card, which tells the product too.
    pub card_id: u64,
    /// The ID of the chip itself.
    pub asic_id: u64,
    /// Its clock rate.
    pub clock_mhz: u32,
    /// The version of its firmware bundle.
    pub firmware: [u8; 4],
}

impl Device {
    /// The product, as the driver names it.
    pub(crate) fn card_type(&self) -> &'static str {
        match self.card_id >> 36 & 0xFFFF {
            0x14 => "n300",
            0x18 => "n150",
            0x35 => "galaxy-wormhole",
            0x36 => "p100",
            0x40 => "p150a",
            0x41 => "p150b",
            0x42 => "p150c",
            0x43 => "p100a",
            0x44 => "p300b",
            0x45 => "p300a",
            0x46 => "p300c",
            0x47 => "galaxy-blackhole",
            _ => "unknown",
        }
    }
}
