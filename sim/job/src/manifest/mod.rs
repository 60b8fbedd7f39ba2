//! Jobs described in TOML.

mod contents;
mod results;
mod schema;

pub use results::Results;

use crate::error::{Error, Result, bail, ensure};
use crate::job::{MAX_TENSORS, check_tensor_bytes};
use crate::text::{self, at_line};
use crate::{ChipRange, CircularBuffer, Job, Kernel, Memory, OnChips, Program, Tensor, TileRange, names};
use schema::{Argument, CbTable, Document, KernelTable, SemaphoreTable, TensorTable};
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use toml::Spanned;
use ttsim_base::ChipId;
use ttsim_chip::{Choice, Cluster};
use ttsim_traces::{FileRoles, whole_file};

pub(crate) const LIMIT_MIB: u64 = 4;

/// A job read from a TOML file, with every file that it names. `docs/manifest.md` describes the format.
pub struct Manifest {
    /// What to run.
    pub job: Job,
    /// What to do afterwards.
    pub results: Results,
    /// What the user should know of how the file was read.
    pub notes: Vec<String>,
    /// The manifest and the files that it names.
    #[doc(hidden)]
    pub files: FileRoles,
}

impl Manifest {
    /// Reads a manifest. `chip` overrides the chip or board that it names.
    pub fn read(path: &Path, chip: &Choice) -> Result<Self> {
        text::read(path, LIMIT_MIB, |text| Self::parse(text, path, chip, None))
    }

    pub(crate) fn parse(text: &str, path: &Path, chip: &Choice, described: Option<&Cluster>) -> Result<Self> {
        let document = Document::parse(text)?;
        // A pipe such as /dev/stdin lies in no folder, so its paths are relative to the working one.
        let folder = path.parent().filter(|_| !whole_file::is_descriptor(path)).unwrap_or(Path::new(""));
        let choice = chip.or(&own_chip(&document, text)?).map_err(Error::new)?;
        // `--board` is in today's words, whatever the manifest's version.
        let migrated = choice
            .in_version_1()
            .filter(|_| document.version == Some(1) && chip.board.is_none() && described.is_none());
        let note = migrated.is_some().then(|| format!("{}: {}", path.display(), Choice::VERSION_1_NOTE));
        let named = || migrated.unwrap_or(choice).cluster().map_err(Error::new);
        let mut builder = Builder {
            folder,
            job: Job::new(described.cloned().map_or_else(named, Ok)?),
            results: Results::default(),
            tensors: Vec::new(),
            semaphores: Vec::new(),
            programs: HashMap::new(),
        };
        each(document.ring.as_slice(), text, |ring| {
            builder.job.set_ring(&Vec::from_iter(ring.iter().copied().map(ChipId)))
        })?;
        let files = file_roles(&document, path, folder, &builder.job.cluster);
        files.check().map_err(Error::new)?;
        // Filling tensors takes long, so their sizes are judged first.
        let mut sized = Vec::new();
        each_tensor(&document, text, |table| {
            let extent = table.extent(&builder.job.cluster)?;
            if let Some(shape) = table.shape_on(extent).filter(|_| sized.len() < MAX_TENSORS) {
                let whole = Tensor::without_data(table.format.0, table.layout.0, &shape)?;
                let part = table.split.map(|axis| whole.part_without_data(axis, extent.chips)).transpose()?;
                sized.push((part.unwrap_or(whole), extent.chips));
            }
            check_tensor_bytes(sized.iter().map(|(part, chips)| (part, *chips)))
        })?;
        results::check_expected_bytes(document.tensor.iter().map(Spanned::get_ref), folder)?;
        each_tensor(&document, text, |table| builder.add_tensor(table))?;
        each(&document.semaphore, text, |table| builder.add_semaphore(table))?;
        each(&document.cb, text, |table| builder.add_cb(table))?;
        each(&document.kernel, text, |table| builder.add_kernel(table))?;
        ensure!(!document.kernel.is_empty(), "the manifest has no [[kernel]]");
        Ok(Self { job: builder.job, results: builder.results, notes: Vec::from_iter(note), files })
    }
}

fn file_roles(document: &Document, path: &Path, folder: &Path, cluster: &Cluster) -> FileRoles {
    let (spec, mut files) = (cluster.first(), FileRoles::default());
    let elfs = BTreeSet::from_iter(document.kernel.iter().map(|table| folder.join(table.get_ref().elf_for(spec))));
    files.input("the manifest", [path]).input("a kernel's `elf`", elfs);
    // More tensors are refused later.
    for table @ TensorTable { name, input, expect, .. } in
        document.tensor.iter().take(MAX_TENSORS).map(Spanned::get_ref)
    {
        files.input(format_args!("the `input` of tensor `{name}`"), input.iter().map(|it| folder.join(it)));
        files.input(format_args!("the `expect` of tensor `{name}`"), expect.iter().map(|it| folder.join(&it.file)));
        let outputs = table.outputs(cluster).into_iter().map(|(_, path)| folder.join(path));
        files.output(format_args!("the `output` of tensor `{name}`"), outputs);
    }
    files
}

/// The chip that the manifest names.
fn own_chip(document: &Document, text: &str) -> Result<Choice> {
    let mut own = Choice::default();
    type Part = fn(&mut Choice) -> &mut Option<String>;
    let keys: [(_, Part); 3] = [
        (&document.arch, |choice| &mut choice.arch),
        (&document.board, |choice| &mut choice.board),
        (&document.harvest, |choice| &mut choice.harvest),
    ];
    for (value, field) in keys.into_iter().filter_map(|(value, field)| Some((value.as_ref()?, field))) {
        *field(&mut own) = Some(value.get_ref().clone());
        own.spec().map_err(|error| at_line(Error::new(error), text, value.span().start))?;
    }
    Ok(own)
}

fn each<T>(tables: &[Spanned<T>], text: &str, mut add: impl FnMut(&T) -> Result<()>) -> Result<()> {
    tables.iter().try_for_each(|it| add(it.get_ref()).map_err(|error| at_line(error, text, it.span().start)))
}

fn each_tensor(document: &Document, text: &str, mut add: impl FnMut(&TensorTable) -> Result<()>) -> Result<()> {
    each(&document.tensor, text, |it| add(it).map_err(|error| error.within(format_args!("tensor `{}`", it.name))))
}

struct Builder<'a> {
    folder: &'a Path,
    job: Job,
    results: Results,
    /// Names, by index.
    tensors: Vec<String>,
    semaphores: Vec<String>,
    programs: HashMap<PathBuf, Program>,
}

impl Builder<'_> {
    fn add_tensor(&mut self, table: &TensorTable) -> Result<()> {
        self.check_unused(&table.name)?;
        let memory = match &table.shard {
            Some(shard) => match shard.shape[..] {
                [rows, columns] => Memory::Sharded { tiles: shard.tiles.0, shape: [rows, columns] },
                _ => bail!("a shard's shape must be [rows, columns]"),
            },
            None => Memory::Dram,
        };
        let earlier = |name: &str| self.job.placed_tensor(index_of("tensor", name, &[&self.tensors])?)?.whole();
        let tensor = contents::build(table, self.folder, table.extent(&self.job.cluster)?, earlier)?;
        let shape = tensor.shape().to_vec();
        let index = self.job.add_tensor_on(table.chips(), table.split, tensor, memory)?;
        self.job.tensors[index as usize].name.clone_from(&table.name);
        self.tensors.push(table.name.clone());
        self.results.add(table, self.folder, &self.job.cluster, index, &shape)
    }

    fn add_semaphore(&mut self, table: &SemaphoreTable) -> Result<()> {
        self.check_unused(&table.name)?;
        self.job.add_semaphore(table.value)?;
        self.semaphores.push(table.name.clone());
        Ok(())
    }

    fn check_unused(&self, name: &String) -> Result<()> {
        ensure!(!self.tensors.contains(name) && !self.semaphores.contains(name), "the name `{name}` is used twice");
        Ok(())
    }

    fn add_cb(&mut self, table: &CbTable) -> Result<()> {
        let buffer = match *table {
            CbTable {
                tensor: Some(ref name),
                format: None,
                pages: None,
                page_bytes: None,
                chips: None,
                tiles: None,
                ..
            } => CircularBuffer::OverTensor(index_of("tensor", name, &[&self.tensors])?),
            CbTable { tensor: Some(_), .. } => {
                bail!("a circular buffer backed by a tensor takes only `index` and `tensor`")
            }
            CbTable { format: Some(format), pages: Some(pages), page_bytes, tiles, .. } => CircularBuffer::Allocated {
                tiles: tiles.map_or(TileRange::ALL, |tiles| tiles.0),
                format: format.0,
                page_bytes: page_bytes.unwrap_or(format.0.tile_bytes()),
                pages,
            },
            _ => bail!("a circular buffer needs either `format` and `pages`, or a `tensor` whose memory it uses"),
        };
        self.job.add_circular_buffer_on(table.chips.map_or(ChipRange::ALL, |chips| chips.0), table.index, buffer)
    }

    fn add_kernel(&mut self, table: &KernelTable) -> Result<()> {
        let path = self.folder.join(table.elf_for(self.job.cluster.first()));
        let program = self.programs.get(&path).cloned().map_or_else(|| Program::read(&path), Ok)?;
        self.programs.insert(path, program.clone());
        ensure!(table.tiles.is_none() || table.ethernet.is_none(), "give only one of `tiles` and `ethernet`");
        let lists = |lists: &[Vec<Argument>]| lists.iter().map(|args| self.words(args)).collect::<Result<_>>();
        let kernel = Kernel {
            program,
            core: table.core.map(|core| core.0.0),
            tiles: table.tiles.unwrap_or_default().0,
            args: self.words(&table.args)?,
            tile_args: lists(&table.tile_args)?,
        };
        let on = OnChips {
            chips: table.chips.unwrap_or_default().0,
            ethernet: table.ethernet.map(|tile| tile.0),
            chip_args: lists(&table.chip_args)?,
        };
        self.job.add_kernel_on(on, kernel)
    }

    fn words(&self, args: &[Argument]) -> Result<Vec<u32>> {
        let word = |argument: &Argument| match argument {
            Argument::Word(word) => Ok(*word),
            Argument::Name(name) => index_of("tensor or semaphore", name, &[&self.tensors, &self.semaphores]),
        };
        args.iter().map(word).collect()
    }
}

/// The name's place in whichever list has it.
fn index_of(kind: &str, name: &str, lists: &[&[String]]) -> Result<u32> {
    let found = lists.iter().find_map(|list| list.iter().position(|known| known == name));
    let known: Vec<&str> = lists.iter().copied().flatten().map(String::as_str).collect();
    found.map(|index| index as u32).ok_or_else(|| Error::new(names::unknown(kind, name, &known)))
}
