//! Where each opcode goes from the Wait Gate, and which waits hold it there. `STALLWAIT.md`

use super::Variant;
use crate::unit::opcode;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::Arch;
use ttsim_isa::tensix::control::{Nop, SemWait, StallWait, StreamWait};
use ttsim_isa::tensix::{Unit, row};

/// The unit that takes an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Fpu,
    Sfpu,
    Unpack,
    Pack,
    Sync,
    Config,
    Scalar,
    Mover,
    Misc,
    /// None: the opcode does not exist, is not modelled, or belongs to an earlier stage.
    Nowhere,
}

/// A set of block bits.
#[derive(Clone, Copy, Debug, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct Blocks(u16);

const TDMA: u16 = 1 << 0;
const SYNC: u16 = 1 << 1;
const PACK: u16 = 1 << 2;
const UNPACK: u16 = 1 << 3;
const MOVER: u16 = 1 << 4;
const SCALAR: u16 = 1 << 5;
const FPU: u16 = 1 << 6;
const CONFIG: u16 = 1 << 7;
const SFPU: u16 = 1 << 8;
const ALL: u16 = (1 << 9) - 1;
/// No bit of the instruction: it stands for all nine together, which alone hold a `NOP`.
const WHOLE_THREAD: u16 = 1 << 9;
/// Nor is this: every wait has it, on a chip where every wait holds a `SEMWAIT`.
const ANY_WAIT: u16 = 1 << 10;

impl Blocks {
    /// From the block mask of a wait instruction.
    #[inline]
    pub(crate) fn from_mask(arch: Arch, mask: u16) -> Self {
        let blocks = match mask {
            0 => FPU,
            ALL => ALL | WHOLE_THREAD,
            mask => mask,
        };
        Self(blocks | if Variant::of(arch).any_wait_holds_semwait { ANY_WAIT } else { 0 })
    }

    #[inline]
    pub(crate) fn hold(self, word: u32) -> bool {
        self.0 & Route::of(word).blocked_by != 0
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Route {
    /// On Blackhole, and on Wormhole.
    targets: [Target; 2],
    blocked_by: u16,
}

/// The packers execute it, but it is held as if the FPU did.
const CLREXPHIST: u8 = 0x21;

static ROUTES: [Route; 256] = {
    let mut routes = [Route { targets: [Target::Nowhere; 2], blocked_by: 0 }; 256];
    let mut index = 0;
    while index < 2 * routes.len() {
        let (route, arch) = (&mut routes[index / 2], Arch::ALL[index % 2]);
        if let Some(row) = row(arch, (index as u32 / 2) << 24) {
            let (target, blocked_by) = match row.unit {
                Unit::Frontend => (Target::Nowhere, 0),
                Unit::Sync => (Target::Sync, SYNC),
                Unit::Config => (Target::Config, CONFIG),
                Unit::Scalar => (Target::Scalar, TDMA | SCALAR),
                Unit::Mover => (Target::Mover, TDMA | MOVER),
                Unit::Misc => (Target::Misc, TDMA),
                Unit::Fpu => (Target::Fpu, FPU),
                Unit::Sfpu => (Target::Sfpu, SFPU),
                Unit::Unpack => (Target::Unpack, TDMA | UNPACK),
                Unit::Pack => (Target::Pack, TDMA | PACK),
            };
            route.blocked_by = match row.opcode {
                Nop::OPCODE => WHOLE_THREAD,
                StallWait::OPCODE | StreamWait::OPCODE => ALL,
                SemWait::OPCODE => SYNC | ANY_WAIT,
                CLREXPHIST => FPU,
                _ => blocked_by,
            };
            route.targets[arch as usize] = if row.missing.is_some() { Target::Nowhere } else { target };
        }
        index += 1;
    }
    routes
};

impl Route {
    #[inline]
    pub(crate) fn of(word: u32) -> &'static Self {
        &ROUTES[usize::from(opcode(word))]
    }

    /// The unit that takes it on any chip that has it; Blackhole has every opcode.
    #[inline]
    pub(crate) fn target(&self) -> Target {
        self.target_on(Arch::Blackhole)
    }

    #[inline]
    pub(crate) fn target_on(&self, arch: Arch) -> Target {
        self.targets[arch as usize]
    }
}
