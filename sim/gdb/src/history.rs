//! Checkpoints in memory, from which any earlier cycle can be reached again.
//!
//! They are taken as often as costs a fixed share of the host's time, and thinned out so that they lie closest together
//! near the present. Where they lie changes no result. Pages of L1 and DRAM that several have in common are kept once.

use std::any::Any;
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use ttsim_machine::Machine;
use ttsim_traces::Cycle;

/// The limits on all checkpoints together. The first and one other are kept whatever their size.
const MOST_CHECKPOINTS: usize = 32;
const MOST_BYTES: usize = 1 << 30;
/// A write of at least this many bytes is a page of memory. The other state is cut into pieces of the second size.
const PAGE_BYTES: usize = 4096;
const PIECE_BYTES: usize = 64 << 10;

/// The state of a run that is not in its machine, such as a replay's place in its recording.
pub struct Bookmark {
    /// Whatever the run needs.
    pub state: Box<dyn Any + Send>,
    /// Roughly the memory that it takes.
    pub bytes: usize,
}

/// Compressed bytes of a machine's state.
type Piece = [u8];

pub(crate) struct Checkpoint {
    pub(crate) cycle: Cycle,
    /// See [`Listener::reach`](crate::listener::Listener::reach).
    pub(crate) reach: Cycle,
    pub(crate) bookmark: Bookmark,
    pieces: Vec<Arc<Piece>>,
}

/// The pieces that some checkpoint has, by the checksums of their bytes.
#[derive(Default)]
struct Pieces(HashMap<u32, Weak<Piece>>);

impl Pieces {
    fn share(&mut self, bytes: &[u8], scratch: &mut Vec<u8>) -> Arc<Piece> {
        let checksum = crc32fast::hash(bytes);
        let is_same = |piece: &Arc<Piece>| unpack(piece, scratch).is_ok() && scratch == bytes;
        self.0.get(&checksum).and_then(Weak::upgrade).filter(is_same).unwrap_or_else(|| {
            let piece = lz4_flex::block::compress_prepend_size(bytes).into();
            self.0.insert(checksum, Arc::downgrade(&piece));
            piece
        })
    }
}

fn unpack(piece: &Piece, into: &mut Vec<u8>) -> io::Result<()> {
    let (bytes, packed) = lz4_flex::block::uncompressed_size(piece).map_err(io::Error::other)?;
    into.resize(bytes, 0);
    lz4_flex::block::decompress_into(packed, into).map(drop).map_err(io::Error::other)
}

struct Writer<'a> {
    known: &'a mut Pieces,
    pieces: Vec<Arc<Piece>>,
    pending: Vec<u8>,
    scratch: Vec<u8>,
}

impl Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() >= PAGE_BYTES || self.pending.len() >= PIECE_BYTES {
            self.flush()?;
        }
        match bytes.len() {
            PAGE_BYTES.. => self.pieces.push(self.known.share(bytes, &mut self.scratch)),
            _ => self.pending.extend_from_slice(bytes),
        }
        Ok(())
    }

    #[inline(never)]
    fn flush(&mut self) -> io::Result<()> {
        if !self.pending.is_empty() {
            self.pieces.push(self.known.share(&self.pending, &mut self.scratch));
            self.pending.clear();
        }
        Ok(())
    }
}

struct Reader<'a> {
    pieces: std::slice::Iter<'a, Arc<Piece>>,
    piece: Vec<u8>,
    position: usize,
}

impl Read for Reader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.position == self.piece.len()
            && let Some(piece) = self.pieces.next()
        {
            self.position = 0;
            unpack(piece, &mut self.piece)?;
        }
        (&self.piece[self.position..]).read(into).inspect(|bytes| self.position += bytes)
    }

    /// Most reads are of one number.
    #[inline]
    fn read_exact(&mut self, into: &mut [u8]) -> io::Result<()> {
        let Some(bytes) = self.piece[self.position..].get(..into.len()) else {
            return self.take(u64::MAX).read_exact(into);
        };
        into.copy_from_slice(bytes);
        self.position += into.len();
        Ok(())
    }
}

impl Checkpoint {
    pub(crate) fn restore(&self, machine: &mut Machine) -> io::Result<()> {
        machine.restore(&mut Reader { pieces: self.pieces.iter(), piece: Vec::new(), position: 0 })
    }
}

pub(crate) struct History {
    /// In order of time.
    checkpoints: Vec<Checkpoint>,
    pieces: Pieces,
    /// What the last checkpoint took, and the time that the machine has run for since it was at one.
    cost: Duration,
    pub(crate) effort: Duration,
    /// The limits.
    most: (usize, usize),
}

impl Default for History {
    fn default() -> Self {
        let (checkpoints, pieces, cost, effort) = Default::default();
        Self { checkpoints, pieces, cost, effort, most: (MOST_CHECKPOINTS, MOST_BYTES) }
    }
}

impl History {
    /// The earliest cycle that can be reached.
    pub(crate) fn start(&self) -> Option<Cycle> {
        self.checkpoints.first().map(|checkpoint| checkpoint.cycle)
    }

    pub(crate) fn clear(&mut self) {
        self.checkpoints.clear();
    }

    /// The last checkpoint before a cycle.
    pub(crate) fn before(&self, cycle: Cycle) -> Option<&Checkpoint> {
        self.checkpoints.iter().rfind(|checkpoint| checkpoint.cycle < cycle)
    }

    /// Whether the machine has run for `factor` times as long as a checkpoint takes.
    pub(crate) fn is_due(&self, factor: u32) -> bool {
        self.effort >= self.cost * factor
    }

    pub(crate) fn add(&mut self, machine: &Machine, reach: Cycle, bookmark: Bookmark) -> io::Result<()> {
        let (began, cycle) = (Instant::now(), machine.horizon());
        if let Err(index) = self.checkpoints.binary_search_by_key(&cycle, |checkpoint| checkpoint.cycle) {
            let mut writer =
                Writer { known: &mut self.pieces, pieces: Vec::new(), pending: Vec::new(), scratch: Vec::new() };
            machine.save(&mut writer).and_then(|()| writer.flush())?;
            self.checkpoints.insert(index, Checkpoint { cycle, reach, bookmark, pieces: writer.pieces });
            self.thin_out(cycle);
            self.cost = began.elapsed();
        }
        self.effort = Duration::ZERO;
        Ok(())
    }

    fn bytes(&mut self) -> usize {
        // A weak pointer keeps a piece's memory.
        self.pieces.0.retain(|_, piece| piece.strong_count() > 0);
        let pieces = self.pieces.0.values().filter_map(Weak::upgrade).map(|piece| piece.len());
        pieces.chain(self.checkpoints.iter().map(|it| it.bookmark.bytes + size_of_val(&it.pieces[..]))).sum()
    }

    /// Drops checkpoints until the rest are within the limits. Each is the one that leaves the least gap for its
    /// distance from `now`, so the gaps grow in step with that distance.
    fn thin_out(&mut self, now: Cycle) {
        while self.checkpoints.len() > self.most.0 || self.bytes() > self.most.1 {
            let cycle = |index: usize| self.checkpoints.get(index).map(|it: &Checkpoint| it.cycle.0);
            let loss = |index: usize| {
                let [before, own] = [index - 1, index].map(|index| cycle(index).unwrap_or(0));
                (cycle(index + 1).unwrap_or(own + own - before) - before) as f64 / own.abs_diff(now.0) as f64
            };
            let others = (1..self.checkpoints.len()).filter(|&index| cycle(index) != Some(now.0));
            let Some(least) = others.min_by(|&a, &b| loss(a).total_cmp(&loss(b))) else { return };
            self.checkpoints.remove(least);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ttsim_base::ChipId;
    use ttsim_chip::{ChipSpec, Options};

    fn bookmark(bytes: usize) -> Bookmark {
        Bookmark { state: Box::new(()), bytes }
    }

    #[test]
    fn a_long_run_keeps_few_checkpoints_whose_gaps_grow_with_their_age() {
        let mut history = History::default();
        for cycle in (0..10_000).map(Cycle) {
            history.checkpoints.push(Checkpoint { cycle, reach: cycle, bookmark: bookmark(0), pieces: Vec::new() });
            history.thin_out(cycle);
        }
        assert_eq!((history.checkpoints.len(), history.start()), (MOST_CHECKPOINTS, Some(Cycle::ZERO)));
        for distance in [1, 10, 100, 1000, 5000] {
            let target = Cycle(9999 - distance);
            assert!(target - history.before(target + 1).unwrap().cycle <= distance, "{distance}");
        }
    }

    #[test]
    fn memory_is_shared_between_checkpoints_and_stays_within_the_limit() {
        let mut machine = Machine::new(ChipSpec::named("wormhole").unwrap(), Options::default()).unwrap();
        let tile = machine.tiles().next().unwrap().id();
        assert_eq!(tile.chip, ChipId::FIRST);
        let noise = |seed: u32| {
            Vec::from_iter(
                (0..1 << 18).flat_map(|it: u32| crc32fast::hash(&(it + (seed << 18)).to_le_bytes()).to_le_bytes()),
            )
        };
        let mut history = History { most: (MOST_CHECKPOINTS, 4 << 20), ..History::default() };
        for (cycle, seed) in (0..).zip([0, 0, 0, 0, 0, 1, 2, 3, 4]) {
            machine.write(tile, 0, &noise(seed)).unwrap();
            machine.skip_to(Cycle(cycle));
            history.add(&machine, Cycle(cycle), bookmark(0)).unwrap();
            assert!(history.bytes() <= 4 << 20);
            assert!(seed > 0 || history.checkpoints.len() == cycle as usize + 1);
        }
        assert!(history.checkpoints.len() < 9);
        history.before(Cycle(1)).unwrap().restore(&mut machine).unwrap();
        assert!(machine.horizon() == Cycle::ZERO && machine.tile(tile).unwrap().l1().starts_with(&noise(0)));
    }
}
