//! The cores' own RAMs. `BabyRISCV/README.md#local-data-ram`

use crate::spec::LOCAL_RAM_BASE;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_base::{CoreKind, Distance};

/// Room for all of a tile's. They are part of the tile, so as to lie in the tiles' huge pages.
const BYTES: usize = 32 << 10;

/// Where one core's RAM is among its tile's.
#[derive(Clone, Copy, Default, BorshSerialize, BorshDeserialize)]
pub(crate) struct LocalRam {
    start: u32,
    size: u32,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct LocalRams {
    places: [LocalRam; 5],
    bytes: [u8; BYTES],
}

impl LocalRams {
    /// From the size of each core's.
    pub(super) fn new(sizes: &[u32]) -> Self {
        assert!(sizes.iter().sum::<u32>() as usize <= BYTES, "the chip's description has larger local RAMs");
        let place = |core| sizes.get(core).map(|&size| LocalRam { start: sizes[..core].iter().sum(), size });
        Self { places: std::array::from_fn(|core| place(core).unwrap_or_default()), bytes: [0; BYTES] }
    }

    #[inline]
    pub(crate) fn place(&self, core: CoreKind) -> LocalRam {
        self.places[core.index()]
    }

    pub(super) fn of(&self, core: CoreKind) -> &[u8] {
        let LocalRam { start, size } = self.place(core);
        &self.bytes[start as usize..][..size as usize]
    }

    pub(super) fn of_mut(&mut self, core: CoreKind) -> &mut [u8] {
        let LocalRam { start, size } = self.place(core);
        &mut self.bytes[start as usize..][..size as usize]
    }

    /// The `N` aligned bytes that hold `address`, if that is in `ram`.
    #[inline(always)]
    pub(crate) fn at<const N: usize>(&mut self, ram: LocalRam, address: u32, next: Distance) -> Option<&mut [u8; N]> {
        let offset = address.wrapping_sub(LOCAL_RAM_BASE);
        let place =
            (offset < ram.size).then(|| &mut self.bytes.as_chunks_mut().0[(ram.start + offset) as usize % BYTES / N]);
        place.inspect(|place| next.prefetch(&**place))
    }
}
