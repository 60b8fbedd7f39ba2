//! The hardware of a chip: cores, tiles, NIUs, networks, DRAM, Ethernet, PCIe and ARC.
//!
//! A [`Chip`] is plain data with no clock of its own. Each of its agents says when it is next due and runs when it is
//! asked to, and each tile logs the events that it is asked for. A [`TileView`] looks at a tile and changes nothing.

mod arc;
mod bus;
mod chip;
mod core;
mod dram;
mod guest_files;
mod huge_pages;
mod instant;
mod network;
mod niu;
mod pcie;
mod pipe;
mod setup;
mod spec;
mod tile;
mod view;
mod words;

pub use crate::core::{DecodeCache, Registers};
pub use arc::FIRMWARE_BUNDLE;
pub use bus::{DEBUG_CONTROL, FIRST_REGISTER, LinkPacket, LinkStatus, Register};
pub use chip::Chip;
pub use dram::{DramChannel, DramLoad};
pub use guest_files::{Errno, GuestFiles};
pub use network::{LinkLoad, Links, Message, Messages, Noc, Outbox, Transfer};
pub use niu::Progress;
pub use pcie::{BarRegister, BarTarget, ConfigSpace, DmaTransfer, HostMemory, NoHost, PcieTile, TlbWindow};
pub use setup::{Options, Setup, Speed};
pub use spec::{
    Board, ChipSpec, Choice, ChoiceError, Cluster, Constant, DramView, Floorplan, Harvesting, Layout, Link, LinkChange,
    LinkEnd, Socket, TileKind, Timings,
};
pub use tile::{InstantLinks, Location, Start, Tile, Window};
pub use ttsim_isa::Arch;
pub use ttsim_noc::Port;
pub use view::{Activity, TileView};
