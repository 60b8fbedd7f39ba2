//! A recording's container: a magic number and a version, then compressed and checksummed blocks.

use crate::error::{Error, Result, bail, ensure};
use crate::open_regular;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use ttsim_traces::whole_file::Stream;

const MAGIC: &[u8; 16] = b"ttsim recording\n";
/// Version 2 has fewer kinds of event. Version 1 differs from it only in that its p150 has all 140 tiles.
const VERSION: u32 = 3;
/// The most that a block holds, once it is decompressed.
const BLOCK_BYTES: u32 = 40 << 20;
/// The stored length, the plain length, the running checksum, and a checksum of those three.
type Head = [[u8; 4]; 4];

/// Goes on from the checksum of all earlier blocks, so that a missing one is noticed.
fn running_checksum(earlier: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(earlier);
    hasher.update(bytes);
    hasher.finalize()
}

pub(super) struct BlockWriter {
    pub(super) file: Stream,
    checksum: u32,
}

impl BlockWriter {
    pub(super) fn new(mut file: Stream) -> io::Result<Self> {
        file.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        Ok(Self { file, checksum: 0 })
    }

    /// Once this returns, the block outlives the process.
    pub(super) fn write(&mut self, plain: &[u8]) -> io::Result<()> {
        let compressed = lz4_flex::block::compress(plain);
        let stored = if compressed.len() < plain.len() { &compressed } else { plain };
        self.checksum = running_checksum(self.checksum, stored);
        let mut head: Head = [stored.len() as u32, plain.len() as u32, self.checksum, 0].map(u32::to_le_bytes);
        head[3] = crc32fast::hash(head[..3].as_flattened()).to_le_bytes();
        self.file.write_all(&[head.as_flattened(), stored].concat())
    }
}

/// A clone reads on by itself.
#[derive(Clone)]
pub(super) struct BlockReader {
    file: Arc<File>,
    offset: u64,
    pub(super) version: u32,
    /// Of the blocks read so far.
    pub(super) checksum: u32,
}

/// Whether the file starts as a recording does.
pub(super) fn is_recording(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    open_regular(path).is_ok_and(|mut file| file.read_exact(&mut start).is_ok()) && &start == MAGIC
}

impl BlockReader {
    /// Opens a recording, and checks the whole of it, so that a long replay does not end at a damaged block.
    /// Also returns its checksum.
    pub(super) fn open(path: &Path) -> Result<(Self, u32)> {
        let mut reader = Self { file: Arc::new(open_regular(path)?), offset: 0, version: 0, checksum: 0 };
        let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
        let is_ours = reader.fill(&mut magic)? && &magic == MAGIC && reader.fill(&mut version)?;
        ensure!(is_ours, "the file is not a ttsim recording; `ttsim exec --record` makes one");
        let version = u32::from_le_bytes(version);
        ensure!(
            (1..=VERSION).contains(&version),
            "the file has format version {version}, and this ttsim reads versions 1 to {VERSION}"
        );
        reader.version = version;

        let mut checker = reader.clone();
        while checker.next_stored()?.is_some() {}
        Ok((reader, checker.checksum))
    }

    /// False if the file ends first.
    fn fill(&mut self, bytes: &mut [u8]) -> Result<bool> {
        let read = self.file.read_exact_at(bytes, self.offset);
        self.offset += bytes.len() as u64;
        match read {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            read => read.map(|()| true).map_err(Error::new),
        }
    }

    /// The next whole block as it is stored, and its plain length.
    fn next_stored(&mut self) -> Result<Option<(Vec<u8>, usize)>> {
        let mut head = Head::default();
        if !self.fill(head.as_flattened_mut())? {
            return Ok(None);
        }
        let [stored, plain, checksum, head_checksum] = head.map(u32::from_le_bytes);
        ensure!(head_checksum == crc32fast::hash(head[..3].as_flattened()), "the file is damaged: a checksum is wrong");
        ensure!(
            stored <= plain && plain <= BLOCK_BYTES,
            "the file has a block larger than the limit of {} MiB",
            BLOCK_BYTES >> 20
        );
        let mut bytes = vec![0; stored as usize];
        if !self.fill(&mut bytes)? {
            return Ok(None);
        }
        self.checksum = running_checksum(self.checksum, &bytes);
        ensure!(self.checksum == checksum, "the file is damaged: a checksum is wrong");
        Ok(Some((bytes, plain as usize)))
    }

    /// The next block, or `None` where the file ends or is cut short.
    pub(super) fn next_block(&mut self) -> Result<Option<Vec<u8>>> {
        let Some((stored, length)) = self.next_stored()? else { return Ok(None) };
        if stored.len() == length {
            return Ok(Some(stored));
        }
        match lz4_flex::block::decompress(&stored, length) {
            Ok(plain) if plain.len() == length => Ok(Some(plain)),
            _ => bail!("the file is damaged: a block cannot be decompressed"),
        }
    }
}
