//! What the host finds in the PCIe BARs. `PCIExpressTile/README.md`, and `HostToDeviceTLBs.md` or `TLBs.md`

use super::IATU_BYTES;
use ttsim_isa::Arch;
use ttsim_traces::TranslatedCoord;

/// Where the first chip's BARs 0, 2 and 4 are among the host's physical addresses, until a host moves them.
pub(super) const BARS: [u64; 3] = [0x1_0000_0000, 0x1_2000_0000, 0x8_0000_0000];
const TLB_CONFIGURATION: u64 = BARS[0] + 0x1FC0_0000;

/// The BARs of each chip are this far from those of the one before.
pub(super) const BARS_STRIDE: u64 = 1 << 36;

/// Where a TLB window points.
pub struct TlbWindow {
    pub(crate) noc: usize,
    /// The address in the tile.
    pub address: u64,
    pub(crate) end: TranslatedCoord,
    /// The other corner, for a multicast.
    pub(crate) start: Option<TranslatedCoord>,
    /// Whether the multicast skips tiles.
    pub(crate) strided: bool,
}

/// What a physical address reaches.
pub enum BarTarget {
    /// A window, with its address moved to the access, and the bytes left in it.
    Window(TlbWindow, u64),
    /// A register, which takes whole words.
    Register(BarRegister),
}

/// A register that the host reaches without a window.
#[derive(Clone, Copy)]
pub enum BarRegister {
    /// A word of the windows' configuration.
    Tlb(usize),
    /// A word of the iATU's.
    Iatu(usize),
    /// One of the DMA engines', by its offset in BAR 2.
    Dma(u32),
    /// A NoC, and an offset in the PCIe tile's NIU on it.
    Niu(usize, u32),
    /// An address of the ARC tile, as the NoC has it.
    Arc(u64),
}

/// Adjacent TLB windows of one size.
struct Windows {
    base: u64,
    count: u64,
    size_bits: u32,
}

/// A part of the BARs that leads elsewhere: its address, its bytes, and where it leads.
struct Mapped(u64, u64, u64);

pub(super) struct BarMap {
    /// In the order of their configuration.
    windows: &'static [Windows],
    /// The words that configure a window.
    window_words: usize,
    /// The first windows have one more word each, after all the others.
    strided_windows: usize,
    /// The width of an address in a tile.
    address_bits: u32,
    /// Counted from the coordinates in a window's configuration.
    multicast_bit: u32,
    nius: [u64; 2],
    niu_bytes: u64,
    iatu: u64,
    arc: &'static [Mapped],
    /// Second addresses of a part of BAR 0.
    aliases: &'static [Mapped],
}

static BLACKHOLE: BarMap = BarMap {
    windows: &[
        Windows { base: BARS[0], count: 202, size_bits: 21 },
        Windows { base: BARS[2], count: 8, size_bits: 32 },
    ],
    window_words: 3,
    strided_windows: 32,
    address_bits: 64,
    multicast_bit: 26,
    nius: [BARS[0] + 0x1FD0_4000, BARS[0] + 0x1FD1_4000],
    niu_bytes: 0x2000,
    iatu: BARS[1] + 0x1000,
    arc: &[Mapped(BARS[0] + 0x1FF0_0000, 1 << 20, 0x8000_0000)],
    aliases: &[],
};

static WORMHOLE: BarMap = BarMap {
    windows: &[
        Windows { base: BARS[0], count: 156, size_bits: 20 },
        Windows { base: BARS[0] + 0x09C0_0000, count: 10, size_bits: 21 },
        Windows { base: BARS[0] + 0x0B00_0000, count: 20, size_bits: 24 },
    ],
    window_words: 2,
    strided_windows: 0,
    address_bits: 36,
    multicast_bit: 25,
    nius: [BARS[0] + 0x1FD2_0000, BARS[0] + 0x1FDA_0000],
    niu_bytes: 0x1000,
    iatu: BARS[1] + 0x1200,
    arc: &[
        Mapped(BARS[0] + 0x1FE8_0000, 512 << 10, 0x8_1000_0000),
        Mapped(BARS[0] + 0x1FF0_0000, 1 << 20, 0x8_8000_0000),
    ],
    aliases: &[Mapped(BARS[2], 32 << 20, BARS[0] + 0x1E00_0000)],
};

fn within(address: u64, base: u64, bytes: u64) -> Option<u64> {
    address.checked_sub(base).filter(|&offset| offset < bytes)
}

fn follow(parts: &[Mapped], address: u64) -> Option<u64> {
    parts.iter().find_map(|&Mapped(base, bytes, to)| Some(to + within(address, base, bytes)?))
}

impl BarMap {
    pub(super) fn of(arch: Arch) -> &'static Self {
        arch.pick(&BLACKHOLE, &WORMHOLE)
    }

    /// How many words configure all the windows.
    pub(super) fn tlb_words(&self) -> usize {
        self.window_words * self.windows.iter().map(|windows| windows.count as usize).sum::<usize>()
            + self.strided_windows
    }

    /// `tlbs` holds those words.
    pub(super) fn target(&self, tlbs: &[u32], address: u64) -> Option<BarTarget> {
        let address = follow(self.aliases, address).unwrap_or(address);
        let mut first = 0;
        for &Windows { base, count, size_bits } in self.windows {
            if let Some(offset) = within(address, base, count << size_bits) {
                let (index, offset) = (first + (offset >> size_bits), offset % (1 << size_bits));
                return Some(BarTarget::Window(
                    self.window(tlbs, index as usize, size_bits, offset),
                    (1 << size_bits) - offset,
                ));
            }
            first += count;
        }
        let word = |base: u64, bytes: u64| within(address, base, bytes).map(|offset| offset as usize / 4);
        let niu = |noc: usize| {
            within(address, self.nius[noc], self.niu_bytes).map(|offset| BarRegister::Niu(noc, offset as u32))
        };
        word(TLB_CONFIGURATION, 4 * tlbs.len() as u64)
            .map(BarRegister::Tlb)
            .or_else(|| word(self.iatu, IATU_BYTES).map(BarRegister::Iatu))
            .or_else(|| word(BARS[1], self.iatu - BARS[1]).map(|index| BarRegister::Dma(4 * index as u32)))
            .or_else(|| niu(0).or_else(|| niu(1)))
            .or_else(|| follow(self.arc, address).map(BarRegister::Arc))
            .map(BarTarget::Register)
    }

    fn window(&self, tlbs: &[u32], index: usize, size_bits: u32, offset: u64) -> TlbWindow {
        let words = &tlbs[self.window_words * index..][..self.window_words];
        let bits = words.iter().rev().fold(0, |bits, &word| bits << 32 | u128::from(word));
        let fields = (bits >> (self.address_bits - size_bits)) as u32;
        let strides = &tlbs[tlbs.len() - self.strided_windows..];
        TlbWindow {
            noc: (fields >> 24 & 1) as usize,
            address: (bits as u64) << size_bits & u64::MAX >> (64 - self.address_bits) | offset,
            end: TranslatedCoord::from_bits(fields),
            start: (fields >> self.multicast_bit & 1 != 0).then(|| TranslatedCoord::from_bits(fields >> 12)),
            strided: strides.get(index).is_some_and(|stride| stride & 0x8_00FF != 0),
        }
    }
}
