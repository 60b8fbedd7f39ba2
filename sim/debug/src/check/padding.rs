//! An unpacker reads whole tiles, even from a circular buffer whose pages are rows. The rows beyond those that the
//! buffer holds are padding: any bytes will do for them, so they race with nothing and overrun nothing.

use super::clock::CoreIndex;
use super::{State, Tile};
use std::ops::Range;
use ttsim_base::CoreKind;

const TILE_ROWS: u32 = 32;
/// The most that an unpacker reads of one row before it goes to another.
const MOST_ROW_BYTES: u32 = 256;

/// A read from the first page of a buffer that holds fewer pages than a tile has rows.
struct FirstRow {
    buffer: u8,
    read: Range<u32>,
    page_bytes: u32,
    /// The addresses that 32 pages would have, and the end of those that the buffer holds.
    tile: Range<u32>,
    held_end: u32,
}

#[derive(Default)]
pub(super) struct Padding {
    /// The last such read, and the last whose buffer has turned out to hold rows.
    candidate: Option<FirstRow>,
    known: Option<FirstRow>,
}

impl Padding {
    pub(super) fn pop(&mut self, buffer: u8) {
        self.candidate.take_if(|first| first.buffer == buffer);
        self.known.take_if(|first| first.buffer == buffer);
    }
}

impl FirstRow {
    fn new(tile: &Tile, core: CoreKind, read: &Range<u32>) -> Option<Self> {
        let bytes = read.end - read.start;
        let buffer = tile.launch.as_ref()?.buffers_at(read.start.into()).next();
        let buffer = buffer.filter(|buffer| bytes <= MOST_ROW_BYTES || bytes > buffer.page_bytes)?;
        let ((page, held), page_bytes) = (tile.buffers.get(buffer.index)?.front(core), buffer.page_bytes);
        let held = u32::try_from(held).ok().filter(|held| (1..TILE_ROWS).contains(held))?;
        let address = |later: u32| buffer.memory.start.saturating_add((page + later).saturating_mul(page_bytes));
        (address(0)..address(1)).contains(&read.start).then(|| Self {
            buffer: buffer.index,
            read: read.clone(),
            page_bytes,
            tile: address(0)..address(TILE_ROWS),
            held_end: address(held).min(buffer.memory.end),
        })
    }

    fn holds(&self, read: &Range<u32>) -> bool {
        self.tile.start <= read.start && read.end <= self.tile.end
    }

    /// Whether pages are rows, since a read covers several, or takes the same bytes of a later one as the first did.
    fn shows_rows(&self, read: &Range<u32>) -> bool {
        let is_below =
            || read.start > self.read.start && (read.start - self.read.start).is_multiple_of(self.page_bytes);
        self.holds(read) && read.len() == self.read.len() && (read.len() > self.page_bytes as usize || is_below())
    }
}

impl State {
    /// The part of an unpacker's read that is no padding.
    #[inline]
    pub(super) fn without_padding(&mut self, core: CoreIndex, read: Range<u32>) -> Range<u32> {
        let tile = self.tile_mut(core.tile);
        if !tile.padding.known.as_ref().is_some_and(|first| first.holds(&read)) {
            let (first, padding) = (FirstRow::new(tile, core.kind, &read), &mut tile.padding);
            let candidate = first.or(padding.candidate.take());
            match candidate {
                Some(first) if first.shows_rows(&read) => padding.known = Some(first),
                _ => padding.candidate = candidate.filter(|first| first.read == read || !first.holds(&read)),
            }
        }
        match &tile.padding.known {
            Some(first) if first.holds(&read) => read.start..first.held_end.clamp(read.start, read.end),
            _ => read,
        }
    }
}
