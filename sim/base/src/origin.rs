//! Who did something.

use borsh::{BorshDeserialize, BorshSerialize};
use std::fmt;

/// One of a tile's five RISC-V cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, BorshSerialize, BorshDeserialize)]
pub enum CoreKind {
    /// RISCV B.
    #[default]
    Brisc,
    /// RISCV T0, by convention the unpack thread.
    Trisc0,
    /// RISCV T1, by convention the math thread.
    Trisc1,
    /// RISCV T2, by convention the pack thread.
    Trisc2,
    /// RISCV NC.
    Ncrisc,
}

impl CoreKind {
    /// All five, indexed by `kind as usize`.
    pub const ALL: [Self; 5] = [Self::Brisc, Self::Trisc0, Self::Trisc1, Self::Trisc2, Self::Ncrisc];

    /// The Tensix thread that a TRISC feeds.
    #[inline]
    pub fn thread(self) -> Option<usize> {
        matches!(self, Self::Trisc0 | Self::Trisc1 | Self::Trisc2).then(|| self as usize - 1)
    }

    /// The name in lower case, as flags and file names spell it.
    pub fn name(self) -> &'static str {
        ["brisc", "trisc0", "trisc1", "trisc2", "ncrisc"][self as usize]
    }
}

impl fmt::Display for CoreKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name().to_uppercase())
    }
}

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
    /// The NIU of NoC 0 or 1.
    Noc(u8),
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
