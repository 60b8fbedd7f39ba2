//! What is to run, and with which data.

use crate::error::{Error, Result, bail, ensure};
use crate::range::Rectangle;
use crate::{Format, Overrides, Program, Tensor, TileRange};
use borsh::BorshSerialize;
use ttsim_base::CoreKind;
use ttsim_chip::ChipSpec;
use ttsim_traces::LogicalCoord;

// These are the lengths of the launch block's tables.
pub(crate) const MAX_ARGS: usize = 128;
pub(crate) const MAX_SEMAPHORES: usize = 32;
pub(crate) const MAX_CBS: usize = 64;
pub(crate) const MAX_TENSORS: usize = 32;

/// The host memory that a job's tensors may take. It also keeps every DRAM address within 32 bits.
const MAX_TENSOR_GIB: usize = 4;
/// The same for its ELFs.
const MAX_PROGRAM_GIB: usize = 1;

/// A program on a range of tiles.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The program.
    pub program: Program,
    /// `None` starts each core for which the program has a `_start_<core>` symbol, or BRISC if it has none.
    pub core: Option<CoreKind>,
    /// Where it runs.
    pub tiles: TileRange,
    /// Run-time arguments for every tile.
    pub args: Vec<u32>,
    /// Empty, or further arguments for each tile, row by row.
    pub tile_args: Vec<Vec<u32>>,
}

impl Kernel {
    /// The program on the first tile, with no arguments.
    pub fn new(program: Program) -> Self {
        Self { program, core: None, tiles: TileRange::default(), args: Vec::new(), tile_args: Vec::new() }
    }
}

/// Where a tensor lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Its pages are dealt to the DRAM banks in turn.
    Dram,
    /// It is cut into blocks, each in the L1 of one tile.
    Sharded {
        /// The tiles, which take the blocks row by row.
        tiles: TileRange,
        /// A block's rows and columns of elements.
        shape: [usize; 2],
    },
}

/// The storage of a circular buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CircularBuffer {
    /// L1 of its own, at the same address on each tile.
    Allocated {
        /// The tiles that have it.
        tiles: TileRange,
        /// The format of its data.
        format: Format,
        /// A multiple of 16, usually [`Format::tile_bytes`].
        page_bytes: u32,
        /// Its capacity.
        pages: u32,
    },
    /// Each tile's shard of the tensor with this index.
    OverTensor(u32),
}

/// Kernels, tensors, semaphores and circular buffers for one chip. Each is checked as it is added.
pub struct Job {
    pub(crate) spec: ChipSpec,
    pub(crate) kernels: Vec<PlacedKernel>,
    /// Each program once, however many kernels have it.
    pub(crate) programs: Vec<Program>,
    pub(crate) tensors: Vec<PlacedTensor>,
    pub(crate) semaphores: Vec<u32>,
    pub(crate) buffers: Vec<PlacedBuffer>,
}

pub(crate) struct PlacedKernel {
    pub kernel: Kernel,
    /// Its place in [`Job::programs`].
    pub program: usize,
    pub cores: Vec<CoreKind>,
    pub tiles: Rectangle,
}

pub(crate) struct PlacedTensor {
    pub tensor: Tensor,
    pub shards: Option<Shards>,
}

#[derive(Clone, Copy)]
pub(crate) struct Shards {
    pub tiles: Rectangle,
    /// A shard's rows and columns of pages.
    pub pages: [usize; 2],
}

pub(crate) struct PlacedBuffer {
    pub index: usize,
    pub tiles: Rectangle,
    pub format: Format,
    pub page_bytes: u32,
    pub pages: u32,
    pub tensor: Option<usize>,
}

/// Refuses tensors that are too large together.
pub(crate) fn check_tensor_bytes<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) -> Result<()> {
    let bytes: usize = tensors.into_iter().map(|tensor| tensor.page_count() * tensor.page_stride()).sum();
    ensure!(bytes <= MAX_TENSOR_GIB << 30, "a job's tensors take at most {MAX_TENSOR_GIB} GiB");
    Ok(())
}

impl Job {
    /// A job with nothing in it.
    pub fn new(spec: ChipSpec) -> Self {
        Self {
            spec,
            kernels: Vec::new(),
            programs: Vec::new(),
            tensors: Vec::new(),
            semaphores: Vec::new(),
            buffers: Vec::new(),
        }
    }

    /// Simulates the chip with other constants.
    pub fn set(&mut self, overrides: &Overrides) -> Result<()> {
        self.spec = overrides.apply(self.spec.clone())?;
        Ok(())
    }

    /// Adds a kernel.
    pub fn add_kernel(&mut self, kernel: Kernel) -> Result<()> {
        let tiles = kernel.tiles.on(&self.spec)?;
        let cores = kernel.core.map_or_else(|| kernel.program.own_cores(), |core| vec![core]);
        if let Some(core) = cores.iter().find(|core| !CoreKind::ALL.contains(core)) {
            bail!("{core} is a core of an Ethernet tile, and a job runs on Tensix tiles");
        }
        cores.iter().try_for_each(|&core| kernel.program.check_fits(&self.spec, core))?;
        let lists = kernel.tile_args.len();
        ensure!(lists == 0 || lists == tiles.count(), "`tile_args` has {lists} lists for {} tiles", tiles.count());
        let args = kernel.args.len() + kernel.tile_args.iter().map(Vec::len).max().unwrap_or(0);
        ensure!(args <= MAX_ARGS, "the kernel has {args} arguments; the limit is {MAX_ARGS}");
        let known = self.programs.iter().position(|known| known.is_clone_of(&kernel.program));
        let new = known.is_none().then(|| kernel.program.clone());
        let bytes: usize = self.programs.iter().chain(&new).map(|program| program.file().len()).sum();
        ensure!(bytes <= MAX_PROGRAM_GIB << 30, "a job's ELFs take at most {MAX_PROGRAM_GIB} GiB");
        let placed = PlacedKernel { kernel, program: known.unwrap_or(self.programs.len()), cores, tiles };
        self.kernels.iter().try_for_each(|earlier| self.check_coexist(earlier, &placed))?;
        self.programs.extend(new);
        self.kernels.push(placed);
        Ok(())
    }

    fn check_coexist(&self, earlier: &PlacedKernel, later: &PlacedKernel) -> Result<()> {
        let Some(tile) = earlier.tiles.shared_with(later.tiles) else { return Ok(()) };
        let (a, b) = (&earlier.kernel.program, &later.kernel.program);
        if let Some(core) = later.cores.iter().find(|core| earlier.cores.contains(core)) {
            bail!("{core} of tile {tile} is given both {} and {}", a.name(), b.name());
        }
        let shared = a.l1_ranges(&self.spec).find_map(|a| {
            b.l1_ranges(&self.spec).map(|b| a.start.max(b.start)..a.end.min(b.end)).find(|both| !both.is_empty())
        });
        if let Some(both) = shared.filter(|_| !a.is_same_as(b)) {
            bail!(
                "{} and {} both occupy L1 at {both:#x?} on tile {tile}; link each at its own address, \
                 as with -Wl,-Ttext=0x20000",
                a.name(),
                b.name()
            );
        }
        Ok(())
    }

    /// Adds a tensor and returns its index in the launch block.
    pub fn add_tensor(&mut self, tensor: Tensor, memory: Memory) -> Result<u32> {
        ensure!(self.tensors.len() < MAX_TENSORS, "a job has at most {MAX_TENSORS} tensors");
        let shards = match memory {
            Memory::Dram => None,
            Memory::Sharded { tiles, shape } => Some(self.shards(&tensor, tiles.on(&self.spec)?, shape)?),
        };
        check_tensor_bytes(self.tensors.iter().map(|placed| &placed.tensor).chain([&tensor]))?;
        self.tensors.push(PlacedTensor { tensor, shards });
        Ok(self.tensors.len() as u32 - 1)
    }

    fn shards(&self, tensor: &Tensor, tiles: Rectangle, shape: [usize; 2]) -> Result<Shards> {
        let (page, grid) = (tensor.page_shape(), tensor.page_grid());
        ensure!(
            !shape.contains(&0) && shape[0].is_multiple_of(page[0]) && shape[1].is_multiple_of(page[1]),
            "the shard shape {shape:?} is not a whole number of pages, which are {page:?}"
        );
        let pages = [shape[0] / page[0], shape[1] / page[1]];
        let bytes = pages[0].saturating_mul(pages[1]).saturating_mul(tensor.page_bytes);
        ensure!(bytes <= self.spec.l1_bytes as usize, "a shard of {shape:?} is larger than L1");
        let count = grid[0].div_ceil(pages[0]) * grid[1].div_ceil(pages[1]);
        ensure!(count <= tiles.count(), "the tensor makes {count} shards, and has {} tiles for them", tiles.count());
        Ok(Shards { tiles, pages })
    }

    /// Adds a semaphore with this initial value, and returns its index in the launch block.
    pub fn add_semaphore(&mut self, value: u32) -> Result<u32> {
        ensure!(self.semaphores.len() < MAX_SEMAPHORES, "a job has at most {MAX_SEMAPHORES} semaphores");
        self.semaphores.push(value);
        Ok(self.semaphores.len() as u32 - 1)
    }

    /// Adds a circular buffer, which kernels know by `index`.
    pub fn add_circular_buffer(&mut self, index: usize, buffer: CircularBuffer) -> Result<()> {
        ensure!(index < MAX_CBS, "there is no circular buffer {index}: they are numbered 0 to {}", MAX_CBS - 1);
        let placed = match buffer {
            CircularBuffer::Allocated { tiles, format, page_bytes, pages } => {
                ensure!(pages > 0, "the circular buffer has no pages");
                ensure!(
                    page_bytes > 0 && page_bytes % 16 == 0,
                    "a page of {page_bytes} bytes is not whole lines of 16"
                );
                PlacedBuffer { index, tiles: tiles.on(&self.spec)?, format, page_bytes, pages, tensor: None }
            }
            CircularBuffer::OverTensor(tensor) => {
                let under = self.placed_tensor(tensor)?;
                let Some(Shards { tiles, pages: [rows, columns] }) = under.shards else {
                    bail!("a circular buffer can lie only over a tensor that is sharded in L1")
                };
                let (page_bytes, pages) = (under.tensor.page_stride() as u32, (rows * columns) as u32);
                let (format, tensor) = (under.tensor.format, Some(tensor as usize));
                PlacedBuffer { index, tiles, format, page_bytes, pages, tensor }
            }
        };
        let mut same_name = self.buffers.iter().filter(|earlier| earlier.index == index);
        if let Some(tile) = same_name.find_map(|earlier| earlier.tiles.shared_with(placed.tiles)) {
            bail!("tile {tile} already has a circular buffer {index}");
        }
        self.buffers.push(placed);
        Ok(())
    }

    /// A checksum of all that the user has given. Checkpoints hold it, so it must stay the same in every release, and
    /// depends on nothing that the loader decides, such as an address.
    pub(crate) fn checksum(&self) -> u32 {
        fn add(checksum: &mut crc32fast::Hasher, fields: impl BorshSerialize) {
            checksum.update(&borsh::to_vec(&fields).expect("a vector takes any write"));
        }
        let mut checksum = crc32fast::Hasher::new();
        let programs = Vec::from_iter(self.programs.iter().map(|program| crc32fast::hash(program.file())));
        add(&mut checksum, (self.kernels.len(), self.tensors.len(), &self.semaphores));
        for PlacedKernel { kernel, program, cores, tiles } in &self.kernels {
            let cores = Vec::from_iter(cores.iter().map(|core| core.name()));
            add(&mut checksum, (programs[*program], cores, tiles, &kernel.args, &kernel.tile_args));
        }
        for PlacedTensor { tensor, shards } in &self.tensors {
            let (contents, shards) = (crc32fast::hash(&tensor.bytes), shards.map(|it| (it.tiles, it.pages)));
            add(&mut checksum, (tensor.format as u32, tensor.layout as u32, tensor.shape(), contents, shards));
        }
        for PlacedBuffer { index, tiles, format, page_bytes, pages, tensor } in &self.buffers {
            add(&mut checksum, (index, tiles, *format as u32, page_bytes, pages, tensor));
        }
        checksum.finalize()
    }

    pub(crate) fn placed_tensor(&self, index: u32) -> Result<&PlacedTensor> {
        self.tensors.get(index as usize).ok_or_else(|| Error::new(format_args!("the job has no tensor {index}")))
    }

    /// The tiles that have a kernel, row by row.
    pub(crate) fn tiles_in_use(&self) -> Result<Vec<LogicalCoord>> {
        Ok(TileRange::ALL.on(&self.spec)?.tiles().filter(|&tile| self.kernels_on(tile).next().is_some()).collect())
    }

    pub(crate) fn kernels_on(&self, tile: LogicalCoord) -> impl Iterator<Item = &PlacedKernel> {
        self.kernels.iter().filter(move |kernel| kernel.tiles.contains(tile))
    }

    pub(crate) fn kernel_of(&self, tile: LogicalCoord, core: CoreKind) -> Option<&PlacedKernel> {
        self.kernels_on(tile).find(|kernel| kernel.cores.contains(&core))
    }

    /// Whether there is nothing but programs, which may then use all of L1 as they please.
    pub(crate) fn is_plain(&self) -> bool {
        let has_args = |placed: &PlacedKernel| !placed.kernel.args.is_empty() || !placed.kernel.tile_args.is_empty();
        self.tensors.is_empty()
            && self.semaphores.is_empty()
            && self.buffers.is_empty()
            && !self.kernels.iter().any(has_args)
    }
}
