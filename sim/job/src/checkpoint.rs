//! A run in a file: a magic number, the format's version, a [`Header`], the chip's state, and a CRC-32 of all that.

use crate::error::{Error, Result, bail, ensure};
use crate::{Run, launch, open_regular, write_atomically};
use borsh::{BorshDeserialize, BorshSerialize};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;
use ttsim_chip::Chip;

const MAGIC: [u8; 16] = *b"ttsim checkpoint";
/// A fingerprint of the state's layout in each version of the format, from version 1 on. A test holds the last one to
/// the sources. One that has been released never changes.
const LAYOUTS: &[u32] = &[0xE175_A6AB];
const VERSION: u32 = LAYOUTS.len() as u32;
const CHECKSUM_BYTES: u64 = 4;
/// More than all of a chip's memories.
const LIMIT_GIB: u64 = 40;

/// What a checkpoint belongs to.
#[derive(BorshSerialize, BorshDeserialize)]
struct Header {
    chip: String,
    /// The options that the state depends on, as flags.
    options: String,
    /// A checksum of the programs and their inputs.
    job: u32,
}

/// Passes bytes on, and keeps their checksum.
struct Summing<W>(W, crc32fast::Hasher);

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Run {
    /// Writes the run's state, with what the guest has printed so far. The file is replaced whole or not at all.
    pub fn save(&self, path: &Path, output: &[u8]) -> Result<()> {
        save(path, &self.chip, self.checksum()?, &output)
    }

    /// Takes the state that [`Self::save`] wrote for the same job, chip and options, and returns the output in it.
    pub fn resume(&mut self, path: &Path) -> Result<Vec<u8>> {
        let job = self.checksum()?;
        resume(path, &mut self.chip, job)
    }

    /// A checksum of the programs and their inputs.
    #[doc(hidden)]
    pub fn checksum(&self) -> Result<u32> {
        let (job, mut checksum) = (&self.job, crc32fast::Hasher::new());
        for placed in &job.kernels {
            checksum.update(placed.kernel.program.file());
            checksum.update(&borsh::to_vec(&(&placed.cores, placed.tiles)).map_err(Error::new)?);
        }
        job.tensors.iter().for_each(|placed| checksum.update(&placed.tensor.bytes));
        for tile in job.tiles_in_use()? {
            checksum.update(&launch::block(job, &self.placement, tile));
        }
        Ok(checksum.finalize())
    }
}

/// Writes a chip that runs the job with this checksum, and what else its caller needs to go on.
pub(crate) fn save(path: &Path, chip: &Chip, job: u32, rest: &impl BorshSerialize) -> Result<()> {
    ensure!(chip.options().files.is_none(), "a checkpoint cannot hold the host's files that the guest may use");
    write_atomically(path, |file| {
        let mut writer = BufWriter::new(Summing(file, crc32fast::Hasher::new()));
        (MAGIC, VERSION, header(chip, job), rest).serialize(&mut writer)?;
        chip.save(&mut writer)?;
        let Summing(file, checksum) = writer.into_inner().map_err(io::IntoInnerError::into_error)?;
        file.write_all(&checksum.finalize().to_le_bytes())
    })
}

/// The inverse of [`save`].
pub(crate) fn resume<T: BorshDeserialize>(path: &Path, chip: &mut Chip, job: u32) -> Result<T> {
    read(path, chip, job).map_err(|error| error.within(format_args!("cannot resume {}", path.display())))
}

fn read<T: BorshDeserialize>(path: &Path, chip: &mut Chip, job: u32) -> Result<T> {
    let mut file = BufReader::new(open_regular(path)?);
    let bytes = file.get_ref().metadata().map_err(Error::new)?.len();
    ensure!(bytes <= LIMIT_GIB << 30, "it is larger than the limit of {LIMIT_GIB} GiB");
    let Ok((MAGIC, version)) = <([u8; 16], u32)>::deserialize_reader(&mut file) else {
        bail!("it is not a checkpoint of ttsim")
    };
    ensure!(version == VERSION, "its format has version {version}, and this ttsim reads version {VERSION}");
    ensure!(is_intact(&mut file).map_err(Error::new)?, "it is damaged or cut short: its checksum is wrong");

    let unreadable = |error| Error::new(format_args!("it is damaged: {error}"));
    let (saved, own) = (Header::deserialize_reader(&mut file).map_err(unreadable)?, header(chip, job));
    ensure!(saved.chip == own.chip, "it was saved on {}, and this run is on {}", saved.chip, own.chip);
    ensure!(saved.job == own.job, "it was saved by another job: the programs, tiles, arguments or tensors differ");
    ensure!(saved.options == own.options, "it was saved with {}, and this run has {}", saved.options, own.options);
    let rest = T::deserialize_reader(&mut file).map_err(unreadable)?;
    chip.restore(&mut file).map_err(unreadable)?;
    Ok(rest)
}

fn header(chip: &Chip, job: u32) -> Header {
    let options = chip.options();
    let flags = [
        options.plain.then(|| "--plain".to_owned()),
        options.instant.then(|| "--instant".to_owned()),
        options.jitter.map(|seed| format!("--jitter {seed}")),
    ];
    let overrides = chip.spec().overrides().into_iter().map(|(key, value)| format!("--set {key}={value}"));
    let flags = flags.into_iter().flatten().chain(overrides).reduce(|earlier, flag| earlier + " " + &flag);
    let options = flags.unwrap_or_else(|| "none of --plain, --instant, --jitter and --set".into());
    Header { chip: chip.spec().to_string(), options, job }
}

/// Whether the file ends with the checksum of the rest. Leaves the position as it was.
fn is_intact(file: &mut (impl Read + Seek)) -> io::Result<bool> {
    let (position, length) = (file.stream_position()?, file.seek(SeekFrom::End(0))?);
    let mut summing = Summing(io::sink(), crc32fast::Hasher::new());
    file.rewind()?;
    io::copy(&mut file.take(length.saturating_sub(CHECKSUM_BYTES)), &mut summing)?;
    let intact = u32::deserialize_reader(file)? == summing.1.finalize();
    file.seek(SeekFrom::Start(position)).map(|_| intact)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;
    use ttsim_chip::{ChipSpec, Options};
    use ttsim_traces::Parameters;

    /// The source files under `folder`.
    fn sources(folder: &Path, found: &mut Vec<String>) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                sources(&path, found);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                found.push(std::fs::read_to_string(path).unwrap());
            }
        }
    }

    /// The types that can be read back, without comments, spaces, visibility and the fields that are not saved.
    fn saved_types(source: &str) -> Vec<String> {
        let mut lines = source.lines().map(|line| line.split("//").next().unwrap().trim_end());
        let mut types = Vec::new();
        let declares = |line: &&str| line.contains("derive(") || line.starts_with("impl");
        while let Some(first) = lines.find(|line| declares(line) && line.contains(concat!("Borsh", "Deserialize"))) {
            let (end, mut text) = (first[..first.len() - first.trim_start().len()].to_owned(), String::new());
            while let Some(line) = lines.next() {
                match line.trim() {
                    "#[borsh(skip)]" => drop(lines.next()),
                    attribute if attribute.starts_with("#[") => {}
                    code => text.extend(code.split_whitespace().filter(|word| !word.starts_with("pub"))),
                }
                if line.strip_prefix(&end).is_some_and(|rest| !rest.starts_with(' ') && rest.ends_with(['}', ';'])) {
                    break;
                }
            }
            types.push(text);
        }
        types
    }

    #[test]
    fn a_change_in_the_layout_of_the_state_needs_a_new_version() {
        let (root, mut files) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), Vec::new());
        for folder in ["isa", "noc", "traces", "sim/base", "sim/tensix", "sim/chip", "sim/job"] {
            sources(&root.join(folder).join("src"), &mut files);
        }
        let types: BTreeSet<_> = files.iter().flat_map(|file| saved_types(file)).collect();
        assert!(types.iter().any(|text| text.starts_with("structCoord{x:u8,y:u8,}")));
        let mut layout = format!("{types:?}");

        // What macros and constants add: the parameters, the numbers of the operations, and the lengths of arrays.
        let mut spec = ChipSpec::named("blackhole").unwrap();
        spec.timings.visit(&mut |parameter, _| layout += parameter.name);
        let operation = |number: u8| ttsim_isa::rv32::Op::try_from_slice(&[number]).ok();
        layout.extend((0..=u8::MAX).filter_map(operation).map(|op| op.mnemonic()));
        let mut state = Vec::new();
        Chip::new(spec, Options::default()).unwrap().save(&mut state).unwrap();
        layout += &state.len().to_string();

        let fingerprint = crc32fast::hash(layout.as_bytes());
        assert!(LAYOUTS.last() == Some(&fingerprint), "the layout has changed: add {fingerprint:#010x} to LAYOUTS");
    }
}
