//! The NoC overlay's 64 streams, used as registers. `NoC/Overlay/AsGeneralUse.md`
//!
//! Streams that move data are not modelled; Blackhole's software does not use them.

use super::Region;
use crate::Register;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, Site};

const STREAM_BYTES: u32 = 0x1000;

// Register numbers, from `noc_overlay_parameters.h` of TT-Metalium.
const FIRST_PLAIN: usize = 3;
const REMOTE_DEST_BUF_START: usize = 8;
const REMOTE_DEST_BUF_SIZE: usize = 10;
const REMOTE_DEST_WR_PTR: usize = 11;
const BUF_START: usize = 17;
const RD_PTR: usize = 19;
const WR_PTR: usize = 20;
const PLAIN: usize = 42;
const SPACE_AVAILABLE_UPDATE: usize = 270;
const SPACE_AVAILABLE: usize = 297;

/// Addresses and sizes count 16-byte words in 17 bits.
const WORD_COUNT: u32 = (1 << 17) - 1;

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Streams {
    /// By register and then by stream, which keeps the few registers in use together.
    registers: Vec<[u32; 64]>,
    space_available: [u32; 64],
    /// The last store to `REMOTE_DEST_BUF_SIZE` and to `REMOTE_DEST_BUF_START`, for hang reports.
    stores: [[Option<Site>; 2]; 64],
}

fn locate(offset: u32) -> (usize, usize) {
    ((offset / STREAM_BYTES) as usize % 64, (offset % STREAM_BYTES) as usize / 4)
}

impl Streams {
    pub(super) fn new() -> Self {
        Self { registers: vec![[0; 64]; PLAIN], space_available: [0; 64], stores: [[None; 2]; 64] }
    }

    pub(crate) fn describe(&self, address: u32) -> Register {
        match locate(address - Region::STREAMS) {
            (stream, REMOTE_DEST_BUF_SIZE) => Register::StreamSize(stream as u8),
            (stream, REMOTE_DEST_BUF_START) => Register::StreamStart(stream as u8),
            _ => Register::Stream,
        }
    }

    pub(crate) fn value(&self, register: Register) -> Option<u32> {
        match register {
            Register::StreamSize(stream) => self.registers[REMOTE_DEST_BUF_SIZE].get(usize::from(stream)).copied(),
            Register::StreamStart(stream) => self.registers[REMOTE_DEST_BUF_START].get(usize::from(stream)).copied(),
            _ => None,
        }
    }

    pub(crate) fn last_store(&self, register: Register) -> Option<Site> {
        match register {
            Register::StreamSize(stream) => self.stores.get(usize::from(stream))?[0],
            Register::StreamStart(stream) => self.stores.get(usize::from(stream))?[1],
            _ => None,
        }
    }

    #[inline]
    pub(super) fn peek(&self, offset: u32) -> Option<u32> {
        match locate(offset) {
            (stream, SPACE_AVAILABLE) => Some(self.space_available[stream]),
            (stream, register) => self.registers.get(register).map(|streams| streams[stream]),
        }
    }

    pub(super) fn load(&self, offset: u32) -> Result<u32, Breach> {
        self.peek(offset).ok_or_else(|| unknown(offset))
    }

    pub(super) fn store(&mut self, site: Site, offset: u32, value: u32) -> Result<(), Breach> {
        let (stream, register) = locate(offset);
        let mask = match register {
            SPACE_AVAILABLE_UPDATE if value.is_multiple_of(64) => {
                self.space_available[stream] = (self.space_available[stream] + (value >> 6)) & WORD_COUNT;
                return Ok(());
            }
            REMOTE_DEST_BUF_SIZE => {
                self.stores[stream][0] = Some(site);
                self.space_available[stream] = value & WORD_COUNT;
                WORD_COUNT
            }
            REMOTE_DEST_BUF_START => {
                self.stores[stream][1] = Some(site);
                self.registers[REMOTE_DEST_WR_PTR][stream] = 0;
                WORD_COUNT
            }
            BUF_START => {
                (self.registers[RD_PTR][stream], self.registers[WR_PTR][stream]) = (0, 0);
                WORD_COUNT
            }
            REMOTE_DEST_WR_PTR..=13 | 18..=23 => WORD_COUNT,
            FIRST_PLAIN..PLAIN => (1 << 24) - 1,
            _ => return Err(unknown(offset)),
        };
        self.registers[register][stream] = value & mask;
        Ok(())
    }
}

fn unknown(offset: u32) -> Breach {
    let (stream, register) = locate(offset);
    Breach::not_modelled(format!("register {register} of NoC overlay stream {stream}"))
}
