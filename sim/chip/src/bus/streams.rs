//! The NoC overlay's 64 streams, used as registers. `NoC/Overlay/AsGeneralUse.md`
//!
//! Streams that move data are not modelled; software for one chip does not use them.

use super::{Region, Register};
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{Breach, Distance, Site};
use ttsim_isa::Arch;

const STREAM_BYTES: u32 = 0x1000;
/// The registers that only hold a value are among the first so many.
const PLAIN: usize = 45;
/// Addresses and sizes count 16-byte words in 17 bits.
const WORD_COUNT: u32 = (1 << 17) - 1;

/// Register numbers, from the vendor's `noc_overlay_parameters.h`.
struct Numbers {
    remote_dest_buf_start: usize,
    remote_dest_buf_size: usize,
    remote_dest_wr_ptr: usize,
    buf_start: usize,
    rd_ptr: usize,
    wr_ptr: usize,
    space_available_update: usize,
    space_available: usize,
    /// The width of each plain register; 0 for the others.
    bits: [u8; PLAIN],
}

/// From runs of registers: the first, the last and their width.
const fn widths(mut runs: &[(usize, usize, u8)]) -> [u8; PLAIN] {
    let mut all = [0; PLAIN];
    while let [(first, last, bits), rest @ ..] = runs {
        let mut register = *first;
        while register <= *last {
            all[register] = *bits;
            register += 1;
        }
        runs = rest;
    }
    all
}

static BLACKHOLE: Numbers = Numbers {
    remote_dest_buf_start: 8,
    remote_dest_buf_size: 10,
    remote_dest_wr_ptr: 11,
    buf_start: 17,
    rd_ptr: 19,
    wr_ptr: 20,
    space_available_update: 270,
    space_available: 297,
    bits: widths(&[(3, 41, 24), (8, 8, 17), (10, 13, 17), (17, 23, 17)]),
};

static WORMHOLE: Numbers = Numbers {
    remote_dest_buf_start: 3,
    remote_dest_buf_size: 4,
    remote_dest_wr_ptr: 5,
    buf_start: 6,
    rd_ptr: 24,
    wr_ptr: 25,
    space_available_update: 34,
    space_available: 64,
    #[rustfmt::skip]
    bits: widths(&[
        (0, 0, 24), (1, 1, 20), (2, 2, 18), (3, 9, 17), (10, 10, 24), (11, 11, 20), (12, 12, 17), (24, 26, 17),
        (37, 37, 16), (40, 40, 4), (44, 44, 4),
    ]),
};

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Streams {
    arch: Arch,
    /// By register and then by stream, which keeps the few registers in use together.
    registers: [[u32; 64]; PLAIN],
    space_available: [u32; 64],
    /// The last store to `REMOTE_DEST_BUF_SIZE` and to `REMOTE_DEST_BUF_START`, for hang reports.
    stores: [[Option<Site>; 2]; 64],
}

fn locate(offset: u32) -> (usize, usize) {
    ((offset / STREAM_BYTES) as usize % 64, (offset % STREAM_BYTES) as usize / 4)
}

impl Streams {
    pub(crate) fn new(arch: Arch) -> Self {
        Self { arch, registers: [[0; 64]; PLAIN], space_available: [0; 64], stores: [[None; 2]; 64] }
    }

    #[inline]
    fn numbers(&self) -> &'static Numbers {
        self.arch.pick(&BLACKHOLE, &WORMHOLE)
    }

    pub(crate) fn describe(&self, address: u32) -> Register {
        match locate(address - Region::STREAMS) {
            (stream, register) if register == self.numbers().remote_dest_buf_size => Register::StreamSize(stream as u8),
            (stream, register) if register == self.numbers().remote_dest_buf_start => {
                Register::StreamStart(stream as u8)
            }
            _ => Register::Stream,
        }
    }

    pub(crate) fn value(&self, register: Register) -> Option<u32> {
        let (stream, register) = match register {
            Register::StreamSize(stream) => (stream, self.numbers().remote_dest_buf_size),
            Register::StreamStart(stream) => (stream, self.numbers().remote_dest_buf_start),
            _ => return None,
        };
        self.registers[register].get(usize::from(stream)).copied()
    }

    pub(crate) fn last_store(&self, register: Register) -> Option<Site> {
        match register {
            Register::StreamSize(stream) => self.stores.get(usize::from(stream))?[0],
            Register::StreamStart(stream) => self.stores.get(usize::from(stream))?[1],
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn peek(&self, offset: u32) -> Option<u32> {
        let ((stream, register), numbers) = (locate(offset), self.numbers());
        match numbers.bits.get(register) {
            Some(1..) => Some(self.registers[register][stream]),
            _ => (register == numbers.space_available).then(|| self.space_available[stream]),
        }
    }

    pub(crate) fn load(&self, offset: u32) -> Result<u32, Breach> {
        self.peek(offset).ok_or_else(|| unknown(offset))
    }

    #[inline(always)]
    pub(crate) fn store(&mut self, site: Site, offset: u32, value: u32, next: Distance) -> Result<(), Breach> {
        let ((stream, register), numbers) = (locate(offset), self.numbers());
        if register == numbers.space_available_update && value.is_multiple_of(64) {
            self.space_available[stream] = (self.space_available[stream] + (value >> 6)) & WORD_COUNT;
            return Ok(());
        }
        let Some(&bits @ 1..) = numbers.bits.get(register) else { return Err(unknown(offset)) };
        next.prefetch(&self.registers[register][stream]);
        next.prefetch(&self.stores[stream]);
        self.registers[register][stream] = value & ((1 << bits) - 1);
        if register == numbers.remote_dest_buf_size {
            self.stores[stream][0] = Some(site);
            self.space_available[stream] = value & WORD_COUNT;
        } else if register == numbers.remote_dest_buf_start {
            self.stores[stream][1] = Some(site);
            self.registers[numbers.remote_dest_wr_ptr][stream] = 0;
        } else if register == numbers.buf_start {
            (self.registers[numbers.rd_ptr][stream], self.registers[numbers.wr_ptr][stream]) = (0, 0);
        }
        Ok(())
    }
}

#[cold]
fn unknown(offset: u32) -> Breach {
    let (stream, register) = locate(offset);
    Breach::not_modelled(format!("register {register} of NoC overlay stream {stream}"))
}
