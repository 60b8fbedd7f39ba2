//! A checkpoint's container: a header, one Zstandard frame, and a CRC-32 of both.

use super::identity::Identity;
use super::version_1;
use crate::error::{Error, Result, bail, ensure};
use crate::files::{open_regular, write_atomically};
use borsh::{BorshDeserialize, BorshSerialize};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;
use ttsim_traces::Cycle;

const MAGIC: [u8; 16] = *b"ttsim checkpoint";
/// Version 3 adds the wiring of several chips, and the seed of `--poison`. A run with neither is saved as version 2,
/// which earlier releases read too.
const VERSION: u32 = 3;
const PLAIN_VERSION: u32 = 2;
/// Tells the builds that can decode the state. `build.rs` makes it.
const SOURCE_HASH: u64 = match u64::from_str_radix(env!("TTSIM_SOURCE_HASH"), 10) {
    Ok(hash) => hash,
    Err(_) => panic!("the hash of the sources is no number"),
};
const CHECKSUM_BYTES: u64 = 4;
/// More than all of a chip's memories. It holds for the file, and for what it unpacks to.
const LIMIT_GIB: u64 = 40;
const IDENTITY_BYTES: u64 = 1 << 20;
/// The decoder may keep 8 MiB, which is four times what the default level of compression needs.
const WINDOW_LOG: u32 = 23;

/// What this build can take from a checkpoint.
pub(super) enum Contents {
    /// The state, which a build of the same sources has saved.
    State(BufReader<Box<dyn Read>>),
    /// The cycle at which another build has saved its state.
    Cycle(Cycle),
    /// What follows the identity in version 1, which has the cycle somewhere in it.
    Version1(BufReader<File>),
}

/// Passes bytes on, and keeps their checksum.
struct CrcWriter<W>(W, crc32fast::Hasher);

impl<W: Write> Write for CrcWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub(super) fn write(
    path: &Path,
    cycle: Cycle,
    identity: &Identity,
    state: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    write_atomically(path, |file| {
        let mut file = CrcWriter(file, crc32fast::Hasher::new());
        let version = if identity.wiring.is_some() || identity.poison.is_some() { VERSION } else { PLAIN_VERSION };
        (MAGIC, version, cycle.0, SOURCE_HASH).serialize(&mut file)?;
        let mut frame = BufWriter::new(zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?);
        identity.serialize(&mut frame)?;
        if version > PLAIN_VERSION {
            (&identity.wiring, identity.poison).serialize(&mut frame)?;
        }
        state(&mut frame)?;
        let CrcWriter(file, checksum) = frame.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
        file.write_all(&checksum.finalize().to_le_bytes())
    })
}

/// Checks that the file is intact, and returns its version, its identity and the rest.
pub(super) fn read(path: &Path) -> Result<(u32, Identity, Contents)> {
    let mut file = BufReader::new(open_regular(path)?);
    let bytes = file.get_ref().metadata().map_err(Error::new)?.len();
    ensure!(bytes <= LIMIT_GIB << 30, "the file is larger than the limit of {LIMIT_GIB} GiB");
    let Ok((MAGIC, version)) = <([u8; 16], u32)>::deserialize_reader(&mut file) else {
        bail!("the file is not a ttsim checkpoint")
    };
    ensure!(
        (1..=VERSION).contains(&version),
        "the file has format version {version}, and this ttsim reads versions 1 to {VERSION}"
    );
    ensure!(is_intact(&mut file).map_err(Error::new)?, "the file is damaged or truncated: its checksum is wrong");
    if version == 1 {
        let identity = version_1::identity(&mut (&mut file).take(IDENTITY_BYTES))?;
        return Ok((version, identity, Contents::Version1(file)));
    }

    let (cycle, source_hash) = <(u64, u64)>::deserialize_reader(&mut file).map_err(Error::damaged)?;
    let mut frame = zstd::Decoder::with_buffer(file).map_err(Error::new)?.single_frame();
    frame.window_log_max(WINDOW_LOG).map_err(Error::new)?;
    let mut rest = BufReader::new(Box::new(frame.take(LIMIT_GIB << 30)) as Box<dyn Read>);
    let mut head = (&mut rest).take(IDENTITY_BYTES);
    let mut identity = Identity::deserialize_reader(&mut head).map_err(Error::damaged)?;
    if version > PLAIN_VERSION {
        (identity.wiring, identity.poison) = BorshDeserialize::deserialize_reader(&mut head).map_err(Error::damaged)?;
    }
    Ok((
        version,
        identity,
        if source_hash == SOURCE_HASH { Contents::State(rest) } else { Contents::Cycle(Cycle(cycle)) },
    ))
}

/// Whether the file ends with the checksum of the rest. Leaves the position as it was.
fn is_intact(file: &mut (impl Read + Seek)) -> io::Result<bool> {
    let (position, length) = (file.stream_position()?, file.seek(SeekFrom::End(0))?);
    let mut writer = CrcWriter(io::sink(), crc32fast::Hasher::new());
    file.rewind()?;
    io::copy(&mut file.take(length.saturating_sub(CHECKSUM_BYTES)), &mut writer)?;
    let intact = u32::deserialize_reader(file)? == writer.1.finalize();
    file.seek(SeekFrom::Start(position)).map(|_| intact)
}
