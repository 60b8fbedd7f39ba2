//! Events in blocks. Data that is written again, as a kernel is to each tile, is stored once.

use super::blocks::{BlockReader, BlockWriter};
use super::event::{ANNOTATION_BYTES, Ending, Event, PART_BYTES, Target};
use super::header::Header;
use crate::error::{Error, Result, ensure};
use borsh::{BorshDeserialize, BorshSerialize};
use std::io;
use std::path::Path;
use ttsim_base::ChipId;
use ttsim_traces::whole_file::Stream;

/// A block is written when it has grown to this.
const FULL_BYTES: usize = 1 << 20;
/// Shorter data is not worth caching.
const MIN_CACHED_BYTES: usize = 16;

/// The data of earlier writes, each in the slot that its checksum picks.
#[derive(Clone)]
struct WriteCache([Vec<u8>; 256]);

impl WriteCache {
    fn new() -> Self {
        Self([const { Vec::new() }; 256])
    }

    /// Stores the data, and returns its slot if it was there already.
    fn insert(&mut self, data: &[u8]) -> Option<u8> {
        let slot = (data.len() >= MIN_CACHED_BYTES).then(|| crc32fast::hash(data) as u8)?;
        let held = &mut self.0[usize::from(slot)];
        if held == data {
            return Some(slot);
        }
        data.clone_into(held);
        None
    }
}

pub(super) struct EventWriter {
    blocks: BlockWriter,
    block: Vec<u8>,
    cache: WriteCache,
    chip: ChipId,
}

impl EventWriter {
    pub(super) fn new(file: Stream, header: &Header) -> io::Result<Self> {
        let mut blocks = BlockWriter::new(file)?;
        blocks.write(&header.to_block()?)?;
        Ok(Self { blocks, block: Vec::new(), cache: WriteCache::new(), chip: ChipId::FIRST })
    }

    pub(super) fn file(&mut self) -> &mut Stream {
        &mut self.blocks.file
    }

    pub(super) fn add(&mut self, event: &Event) -> io::Result<()> {
        event.serialize(&mut self.block)?;
        if self.block.len() >= FULL_BYTES { self.flush() } else { Ok(()) }
    }

    /// Adds an event whose target is on this chip.
    pub(super) fn add_on(&mut self, chip: ChipId, event: &Event) -> io::Result<()> {
        if std::mem::replace(&mut self.chip, chip) != chip {
            self.add(&Event::Chip(chip))?;
        }
        self.add(event)
    }

    pub(super) fn add_write(&mut self, chip: ChipId, target: Target, data: &[u8]) -> io::Result<()> {
        let slot = self.cache.insert(data);
        self.add_on(chip, &slot.map_or_else(|| Event::Write(target, data.into()), |slot| Event::Rewrite(target, slot)))
    }

    pub(super) fn add_annotation(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() > ANNOTATION_BYTES {
            return Err(io::Error::other(format!(
                "an annotation is larger than the limit of {} MiB",
                ANNOTATION_BYTES >> 20
            )));
        }
        self.add(&Event::Annotation(bytes.into()))
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        if !self.block.is_empty() {
            self.blocks.write(&self.block)?;
            self.block.clear();
        }
        Ok(())
    }
}

/// A clone reads on by itself.
#[derive(Clone)]
pub(super) struct EventReader {
    blocks: BlockReader,
    /// Of the whole file.
    pub(super) checksum: u32,
    block: io::Cursor<Vec<u8>>,
    cache: WriteCache,
}

impl EventReader {
    pub(super) fn open(path: &Path) -> Result<(Self, Header)> {
        let (mut blocks, checksum) = BlockReader::open(path)?;
        let first = blocks
            .next_block()?
            .ok_or_else(|| Error::new("the file is truncated before the header that names the chip"))?;
        let header = Header::from_block(&first).map_err(Error::damaged)?;
        Ok((Self { blocks, checksum, block: io::Cursor::default(), cache: WriteCache::new() }, header))
    }

    /// Roughly the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        self.cache.0.iter().chain([self.block.get_ref()]).map(Vec::len).sum()
    }

    /// The version of the file's format.
    pub(super) fn version(&self) -> u32 {
        self.blocks.version
    }

    pub(super) fn next_event(&mut self) -> Result<Event> {
        while self.block.position() == self.block.get_ref().len() as u64 {
            let Some(block) = self.blocks.next_block()? else { return Ok(Event::End(Ending::Cut)) };
            self.block = io::Cursor::new(block);
        }
        let event = Event::deserialize_reader(&mut self.block).map_err(Error::damaged)?;
        let bytes = match &event {
            Event::Write(_, data) | Event::Fetch(_, data) => data.len(),
            Event::Await(seen) | Event::AwaitProgress(seen, _) => seen.bytes as usize,
            Event::AwaitWritten(range) => range.bytes as usize,
            _ => 0,
        };
        ensure!(bytes <= PART_BYTES, "the recording has an access larger than the limit of {} KiB", PART_BYTES >> 10);
        if let Event::Write(_, data) = &event {
            self.cache.insert(data);
        }
        Ok(event)
    }

    /// The data of an [`Event::Rewrite`].
    pub(super) fn cached(&self, slot: u8) -> &[u8] {
        &self.cache.0[usize::from(slot)]
    }
}
