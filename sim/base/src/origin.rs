//! Who did something.

use crate::CoreKind;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_traces::Noc0Coord;

/// The RISC-V instruction that started some work: a load or store, a Tensix push, a NoC command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub struct Site {
    /// The core that ran it.
    pub core: CoreKind,
    /// Its address.
    pub pc: u32,
}

impl Site {
    /// Stands for the host in a note. No instruction has this address, which is not aligned.
    pub const HOST: Self = Self { core: CoreKind::Brisc, pc: u32::MAX };
}

/// A user of L1's access ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Client {
    /// A core's loads, stores and instruction fetches.
    Core(CoreKind),
    /// Unpacker 0 or 1.
    Unpacker(u8),
    /// The packers.
    Packer,
    /// The Scalar Unit (ThCon).
    Scalar,
    /// The Mover.
    Mover,
    /// The NIU of NoC 0 or 1, for the tile at this place, which issued the command.
    Noc(u8, Noc0Coord),
    /// An Ethernet tile's link, which reads what it sends and writes what it receives. The site of a write is in the
    /// tile at the other end.
    Link,
    /// The host or a debugger, whose accesses take no simulated time.
    Host,
}

/// Who accesses L1, and on behalf of which instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Origin {
    /// The unit at the port.
    pub client: Client,
    /// The instruction behind it.
    pub site: Site,
}

impl Origin {
    /// The host or a debugger.
    pub const HOST: Self = Self { client: Client::Host, site: Site { core: CoreKind::Brisc, pc: 0 } };
}
