//! One chip as the driver sees it: its BARs, and the registers of its TLB windows and its outbound iATU.
//! `PCIExpressTile/README.md`, and `HostToDeviceTLBs.md` or `TLBs.md`

use super::abi::WindowTarget;
use crate::simulator::Simulator;
use rustix::io::Errno;
use std::ops::Range;

const WORMHOLE_ID: u32 = 0x401E;
const TLB_CONFIGURATION: u64 = 0x1FC0_0000;
pub(super) const IATU_REGIONS: usize = 16;

/// Adjacent TLB windows of one size. `bar` is 0 for BAR 0, and 2 for BAR 4.
struct Windows {
    bar: usize,
    offset: u64,
    count: u32,
    size_bits: u32,
}

pub(super) struct Variant {
    pub(super) bar_bytes: [u64; 3],
    windows: &'static [Windows],
    /// The window that the driver keeps for itself.
    own_window: u32,
    window_words: usize,
    /// The first windows have one more word each, after all the others.
    strided_windows: u32,
    address_bits: u32,
    /// The width of a window's field for the NoC.
    noc_bits: u32,
    has_static_vc: bool,
    iatu: u64,
    /// Whether a region's limit has a high word of its own.
    has_wide_limit: bool,
    /// The addresses of the PCIe tile that the iATU translates.
    pub(super) outbound: Range<u64>,
}

static BLACKHOLE: Variant = Variant {
    bar_bytes: [512 << 20, 1 << 20, 32 << 30],
    windows: &[
        Windows { bar: 0, offset: 0, count: 202, size_bits: 21 },
        Windows { bar: 2, offset: 0, count: 8, size_bits: 32 },
    ],
    own_window: 201,
    window_words: 3,
    strided_windows: 32,
    address_bits: 64,
    noc_bits: 2,
    has_static_vc: true,
    iatu: 0x1000,
    has_wide_limit: true,
    outbound: 4 << 58..5 << 58,
};

static WORMHOLE: Variant = Variant {
    bar_bytes: [512 << 20, 1 << 20, 32 << 20],
    windows: &[
        Windows { bar: 0, offset: 0, count: 156, size_bits: 20 },
        Windows { bar: 0, offset: 0x09C0_0000, count: 10, size_bits: 21 },
        Windows { bar: 0, offset: 0x0B00_0000, count: 20, size_bits: 24 },
    ],
    own_window: 185,
    window_words: 2,
    strided_windows: 0,
    address_bits: 36,
    noc_bits: 1,
    has_static_vc: false,
    iatu: 0x1200,
    has_wide_limit: false,
    outbound: 0x8_0000_0000..0x8_FFFE_0000,
};

/// One TLB window.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) id: u32,
    /// Its physical address.
    pub(super) address: u64,
    pub(super) bytes: u64,
}

pub(super) struct Chip {
    simulator: Simulator,
    /// Its number in the simulator.
    number: u8,
    pub(super) variant: &'static Variant,
    /// The physical addresses of BARs 0, 2 and 4.
    pub(super) bars: [u64; 3],
}

impl Chip {
    /// The chips that are on PCIe.
    pub(super) fn all(simulator: Simulator) -> Vec<Self> {
        let probe = |number| {
            let word = |offset| simulator.config_word(number, offset);
            let variant = if word(0) >> 16 == WORMHOLE_ID { &WORMHOLE } else { &BLACKHOLE };
            let bars = [0x10, 0x18, 0x20].map(|low| u64::from(word(low) & !0xF) | u64::from(word(low + 4)) << 32);
            Self { simulator, number, variant, bars }
        };
        (0..=u8::MAX).filter(|&number| simulator.config_word(number, 0) != u32::MAX).map(probe).collect()
    }

    pub(super) fn config_word(&self, offset: u32) -> u32 {
        self.simulator.config_word(self.number, offset)
    }

    fn all_windows(&self) -> impl Iterator<Item = Window> {
        let places = self.variant.windows.iter().flat_map(move |&Windows { bar, offset, count, size_bits }| {
            (0..u64::from(count)).map(move |index| (self.bars[bar] + offset + (index << size_bits), 1 << size_bits))
        });
        places.zip(0..).map(|((address, bytes), id)| Window { id, address, bytes })
    }

    /// The windows that a host may have.
    pub(super) fn windows(&self) -> impl Iterator<Item = Window> {
        self.all_windows().filter(|window| window.id != self.variant.own_window)
    }

    pub(super) fn point_window(&self, window: Window, target: &WindowTarget) -> Result<(), Errno> {
        let Variant { window_words, strided_windows, address_bits, noc_bits, has_static_vc, .. } = *self.variant;
        if !target.address.is_multiple_of(window.bytes) || u128::from(target.address) >> address_bits != 0 {
            return Err(Errno::INVAL);
        }
        let corners = target.end.into_iter().chain(target.start).map(|coordinate| (u64::from(coordinate), 6));
        let flags = [(target.noc, noc_bits), (target.multicast, 1), (target.ordering, 2), (target.linked, 1)];
        let flags = flags.into_iter().chain([(target.static_vc, has_static_vc.into())]);
        let address = (target.address / window.bytes, address_bits - window.bytes.ilog2());
        let fields = [address].into_iter().chain(corners).chain(flags.map(|(value, width)| (value.into(), width)));
        let bits = fields.rev().fold(0_u128, |bits, (value, width)| bits << width | u128::from(value % (1 << width)));

        let registers = |word: usize| self.bars[0] + TLB_CONFIGURATION + 4 * word as u64;
        self.simulator.write(registers(window_words * window.id as usize), &bits.to_le_bytes()[..4 * window_words]);
        if window.id < strided_windows {
            self.simulator.write(registers(window_words * self.all_windows().count() + window.id as usize), &[0; 4]);
        }
        Ok(())
    }

    /// Writes a word to a tile, through the driver's own window.
    pub(super) fn write_tile(&self, noc: u8, tile: [u8; 2], address: u64, word: u32) -> Result<(), Errno> {
        let window = self.all_windows().nth(self.variant.own_window as usize).ok_or(Errno::INVAL)?;
        let offset = address % window.bytes;
        let target = WindowTarget { address: address - offset, end: tile.map(u16::from), noc, ..Default::default() };
        self.point_window(window, &target).map(|()| self.simulator.write(window.address + offset, &word.to_le_bytes()))
    }

    /// Has a region of the iATU lead some of the `outbound` addresses to a bus address, or turns it off.
    pub(super) fn set_region(&self, region: usize, translation: Option<(Range<u64>, u64)>) {
        const WIDE_LIMIT: u32 = 1 << 13;
        const ENABLE: u32 = 1 << 31;
        let registers = self.bars[1] + self.variant.iatu + 0x200 * region as u64;
        let set = |offset: u64, word: u32| self.simulator.write(registers + offset, &word.to_le_bytes());
        let Some((range, target)) = translation else { return set(0x04, 0) };
        let [base, limit] = [range.start, range.end - 1].map(|address| address - self.variant.outbound.start);
        for (offset, word) in [(0x08, base), (0x0C, base >> 32), (0x10, limit), (0x14, target), (0x18, target >> 32)] {
            set(offset, word as u32);
        }
        if self.variant.has_wide_limit {
            set(0x20, (limit >> 32) as u32);
            set(0x00, WIDE_LIMIT);
        }
        set(0x04, ENABLE);
    }
}
