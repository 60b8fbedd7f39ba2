//! Hints to the host's cache.
//!
//! A chip's tiles do not fit in that cache, and a miss costs as much as many instructions. But tiles mostly run the
//! same code at about the same time, so what one touches is what the next will. Each access that often misses therefore
//! asks for the same place in the next tile.

const LINE_BYTES: usize = 64;

/// Asks the host for the cache line at `address`, which may be any number.
#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: every x86-64 has SSE, and a prefetch has no effect but on the cache.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(std::ptr::without_provenance(address));
    }
    let _ = address;
}

/// How far a part of the next tile lies from that of this one, in the host's memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Distance(usize);

impl Distance {
    /// From one address to another.
    #[inline]
    pub fn between(from: usize, to: usize) -> Self {
        Self(to.wrapping_sub(from))
    }

    /// Asks for the next tile's counterpart of the first cache line of `place`.
    #[inline(always)]
    pub fn prefetch<T: ?Sized>(self, place: &T) {
        prefetch(std::ptr::from_ref(place).addr().wrapping_add(self.0));
    }

    /// The same for its first `bytes` bytes.
    #[inline(always)]
    pub fn prefetch_bytes<T: ?Sized>(self, place: &T, bytes: usize) {
        let start = std::ptr::from_ref(place).addr().wrapping_add(self.0);
        (0..bytes.div_ceil(LINE_BYTES)).for_each(|line| prefetch(start.wrapping_add(line * LINE_BYTES)));
    }
}

/// Where the tile is that the same host thread runs next.
#[derive(Clone, Copy, Debug, Default)]
pub struct NextTile {
    /// Its units and registers.
    pub state: Distance,
    /// The bytes of its L1.
    pub l1: Distance,
}
