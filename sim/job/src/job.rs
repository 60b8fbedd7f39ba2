//! What is to run, and with which data.

use crate::error::{Error, Result, bail, ensure};
use crate::kernel::{PlacedKernel, Tiles};
use crate::range::{Chips, Rectangle};
use crate::ring::Ring;
use crate::{ChipRange, Format, Kernel, OnChips, Overrides, Program, Tensor, TileRange};
use borsh::BorshSerialize;
use std::borrow::Cow;
use std::collections::BTreeMap;
use ttsim_base::{ChipId, CoreKind, TileId};
use ttsim_chip::{ChipSpec, Cluster, LinkChange};
use ttsim_traces::LogicalCoord;

// These are the lengths of the launch block's tables.
pub(crate) const MAX_SEMAPHORES: usize = 32;
pub(crate) const MAX_CBS: usize = 64;
pub(crate) const MAX_TENSORS: usize = 32;

/// The host memory that a job's tensors may take. It also keeps every DRAM address within 32 bits.
const MAX_TENSOR_GIB: usize = 4;
/// The same for its ELFs.
const MAX_PROGRAM_GIB: usize = 1;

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

/// Kernels, tensors, semaphores and circular buffers for one chip or several. Each is checked as it is added.
pub struct Job {
    pub(crate) cluster: Cluster,
    pub(crate) ring: Option<Ring>,
    pub(crate) kernels: Vec<PlacedKernel>,
    /// The kernels of each tile that has any, by their places in `kernels`.
    kernels_by_tile: BTreeMap<TileId, Vec<usize>>,
    /// Each program once, however many kernels have it.
    pub(crate) programs: Vec<Program>,
    pub(crate) tensors: Vec<PlacedTensor>,
    pub(crate) semaphores: Vec<u32>,
    pub(crate) buffers: Vec<PlacedBuffer>,
}

pub(crate) struct PlacedTensor {
    /// What reports call it: its name in a manifest, or its index.
    pub name: String,
    /// One for each chip if the tensor is split, and else the one that each has a copy of.
    pub parts: Vec<Tensor>,
    pub chips: Chips,
    /// The axis along which it is split.
    pub split: Option<usize>,
    pub shards: Option<Shards>,
}

impl PlacedTensor {
    /// The first chip's part. The others have the same sizes.
    pub fn first(&self) -> &Tensor {
        &self.parts[0]
    }

    /// Each of its chips, with what that holds.
    pub fn by_chip(&self) -> impl Iterator<Item = (ChipId, &Tensor)> {
        self.chips.iter().zip(self.parts.iter().cycle())
    }

    pub fn whole(&self) -> Result<Cow<'_, Tensor>> {
        self.split.map_or(Ok(Cow::Borrowed(self.first())), |axis| Tensor::join(&self.parts, axis).map(Cow::Owned))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Shards {
    pub tiles: Rectangle,
    /// A shard's rows and columns of pages.
    pub pages: [usize; 2],
}

pub(crate) struct PlacedBuffer {
    pub index: usize,
    pub chips: Chips,
    pub tiles: Rectangle,
    pub format: Format,
    pub page_bytes: u32,
    pub pages: u32,
    pub tensor: Option<usize>,
}

impl PlacedBuffer {
    pub fn is_on(&self, chip: ChipId, tile: Option<LogicalCoord>) -> bool {
        self.chips.contains(chip) && tile.is_some_and(|tile| self.tiles.contains(tile))
    }
}

/// Refuses tensors that are too large together. Each comes with the number of chips that hold one of its size.
pub(crate) fn check_tensor_bytes<'a>(tensors: impl IntoIterator<Item = (&'a Tensor, usize)>) -> Result<()> {
    let bytes: usize = tensors.into_iter().map(|(it, chips)| it.page_count() * it.page_stride() * chips).sum();
    ensure!(bytes <= MAX_TENSOR_GIB << 30, "a job's tensors may take at most {MAX_TENSOR_GIB} GiB");
    Ok(())
}

impl Job {
    /// A job with nothing in it, for a [`ChipSpec`] or a [`Cluster`].
    pub fn new(chips: impl Into<Cluster>) -> Self {
        let cluster = chips.into();
        Self {
            ring: Ring::find(&cluster),
            cluster,
            kernels: Vec::new(),
            kernels_by_tile: BTreeMap::new(),
            programs: Vec::new(),
            tensors: Vec::new(),
            semaphores: Vec::new(),
            buffers: Vec::new(),
        }
    }

    /// Simulates the chips with other constants.
    pub fn set(&mut self, overrides: &Overrides) -> Result<()> {
        self.cluster = overrides.apply_to_all(self.cluster.clone())?;
        Ok(())
    }

    /// Makes some links slow, or takes them down.
    pub fn change_links(&mut self, change: &LinkChange) -> Result<()> {
        self.cluster.change_links(change).map_err(Error::new)
    }

    /// Says which chip is next after which, before any kernel is added. By default a ring through all is found.
    pub fn set_ring(&mut self, order: &[ChipId]) -> Result<()> {
        ensure!(self.kernels.is_empty(), "the ring must be set before any kernel is added");
        self.ring = Some(Ring::through(&self.cluster, order)?);
        Ok(())
    }

    /// Adds a kernel to the first chip.
    pub fn add_kernel(&mut self, kernel: Kernel) -> Result<()> {
        self.add_kernel_on(OnChips::default(), kernel)
    }

    /// Adds a kernel to several chips, or to Ethernet tiles.
    pub fn add_kernel_on(&mut self, on: OnChips, kernel: Kernel) -> Result<()> {
        let known = self.programs.iter().position(|known| known.is_clone_of(&kernel.program));
        let (new, program) = (known.is_none().then(|| kernel.program.clone()), known.unwrap_or(self.programs.len()));
        let placed = PlacedKernel::new(kernel, on, program, &self.cluster, self.ring.as_ref())?;
        let bytes: usize = self.programs.iter().chain(&new).map(|program| program.file().len()).sum();
        ensure!(bytes <= MAX_PROGRAM_GIB << 30, "a job's ELFs may take at most {MAX_PROGRAM_GIB} GiB");
        let tiles = placed.tile_ids(&self.cluster);
        for &tile in &tiles {
            self.kernels_on(tile).try_for_each(|earlier| self.check_coexist(tile, earlier, &placed))?;
        }
        tiles.into_iter().for_each(|tile| self.kernels_by_tile.entry(tile).or_default().push(self.kernels.len()));
        self.programs.extend(new);
        self.kernels.push(placed);
        Ok(())
    }

    fn check_coexist(&self, tile: TileId, earlier: &PlacedKernel, later: &PlacedKernel) -> Result<()> {
        let (a, b, spec) = (&earlier.kernel.program, &later.kernel.program, self.spec(tile.chip));
        if let Some(core) = later.cores.iter().find(|core| earlier.cores.contains(core)) {
            bail!("{core} of {} is given both {} and {}", self.tile_name(tile), a.name(), b.name());
        }
        let shared = a.l1_ranges(spec).find_map(|a| {
            b.l1_ranges(spec).map(|b| a.start.max(b.start)..a.end.min(b.end)).find(|both| !both.is_empty())
        });
        if let Some(both) = shared.filter(|_| !a.is_same_as(b)) {
            bail!(
                "{} and {} both occupy L1 at {both:#x?} on {}; link each at its own address, \
                 as with -Wl,-Ttext=0x20000",
                a.name(),
                b.name(),
                self.tile_name(tile)
            );
        }
        Ok(())
    }

    fn tile_name(&self, tile: TileId) -> String {
        let name =
            match (self.logical(tile), self.spec(tile.chip).layout.ethernet.iter().position(|&it| it == tile.place)) {
                (Some(logical), _) => format!("tile {logical}"),
                (None, channel) => format!("Ethernet tile {}", channel.unwrap_or_default()),
            };
        name + &self.of_chip(tile.chip)
    }

    /// Words that name a chip in a message, if there are several.
    fn of_chip(&self, chip: ChipId) -> String {
        if self.cluster.chips().len() > 1 { format!(" of chip {}", chip.0) } else { String::new() }
    }

    /// Adds a tensor to the first chip, and returns its index in the launch block.
    pub fn add_tensor(&mut self, tensor: Tensor, memory: Memory) -> Result<u32> {
        self.add_tensor_on(ChipRange::default(), None, tensor, memory)
    }

    /// The same for several chips. Each gets a copy or, with the axis to `split` along, an equal part. A shard's shape
    /// is that within a chip's part.
    pub fn add_tensor_on(
        &mut self,
        chips: ChipRange,
        split: Option<usize>,
        tensor: Tensor,
        memory: Memory,
    ) -> Result<u32> {
        ensure!(self.tensors.len() < MAX_TENSORS, "a job may have at most {MAX_TENSORS} tensors");
        let chips = chips.on(&self.cluster)?;
        let part = split.map(|axis| tensor.part_without_data(axis, chips.count())).transpose()?;
        let part = part.as_ref().unwrap_or(&tensor);
        let shards = match memory {
            Memory::Dram => None,
            Memory::Sharded { tiles, shape } => {
                Some(self.shards(part, tiles.in_grid(chips.grid(&self.cluster))?, shape)?)
            }
        };
        let earlier = self.tensors.iter().map(|placed| (placed.first(), placed.chips.count()));
        check_tensor_bytes(earlier.chain([(part, chips.count())]))?;
        let parts = if let Some(axis) = split { tensor.split(axis, chips.count())? } else { vec![tensor] };
        self.tensors.push(PlacedTensor { name: self.tensors.len().to_string(), parts, chips, split, shards });
        Ok(self.tensors.len() as u32 - 1)
    }

    fn shards(&self, tensor: &Tensor, tiles: Rectangle, shape: [usize; 2]) -> Result<Shards> {
        let (page, grid) = (tensor.page_shape(), tensor.page_grid());
        ensure!(
            !shape.contains(&0) && shape[0].is_multiple_of(page[0]) && shape[1].is_multiple_of(page[1]),
            "the shard shape {shape:?} is not a multiple of the page shape {page:?}"
        );
        let pages = [shape[0] / page[0], shape[1] / page[1]];
        let bytes = pages[0].saturating_mul(pages[1]).saturating_mul(tensor.page_bytes);
        ensure!(bytes <= self.cluster.first().l1_bytes as usize, "a shard of {shape:?} is larger than L1");
        let count = grid[0].div_ceil(pages[0]) * grid[1].div_ceil(pages[1]);
        ensure!(
            count <= tiles.count(),
            "the tensor splits into {count} shards, but has only {} tiles to hold them",
            tiles.count()
        );
        Ok(Shards { tiles, pages })
    }

    /// Adds a semaphore with this initial value to each tile that has a kernel, and returns its index in the launch block.
    pub fn add_semaphore(&mut self, value: u32) -> Result<u32> {
        ensure!(self.semaphores.len() < MAX_SEMAPHORES, "a job may have at most {MAX_SEMAPHORES} semaphores");
        self.semaphores.push(value);
        Ok(self.semaphores.len() as u32 - 1)
    }

    /// Adds a circular buffer, which kernels know by `index`, to every chip.
    pub fn add_circular_buffer(&mut self, index: usize, buffer: CircularBuffer) -> Result<()> {
        self.add_circular_buffer_on(ChipRange::ALL, index, buffer)
    }

    /// The same for some of the chips. A buffer over a tensor is on that tensor's chips, whatever `chips` is.
    pub fn add_circular_buffer_on(&mut self, chips: ChipRange, index: usize, buffer: CircularBuffer) -> Result<()> {
        let chips = chips.on(&self.cluster)?;
        ensure!(index < MAX_CBS, "there is no circular buffer {index}: they are numbered 0 to {}", MAX_CBS - 1);
        let placed = match buffer {
            CircularBuffer::Allocated { tiles, format, page_bytes, pages } => {
                ensure!(pages > 0, "the circular buffer has no pages");
                ensure!(
                    page_bytes > 0 && page_bytes % 16 == 0,
                    "the page size must be a positive multiple of 16 bytes, not {page_bytes}"
                );
                let tiles = tiles.in_grid(chips.grid(&self.cluster))?;
                PlacedBuffer { index, chips, tiles, format, page_bytes, pages, tensor: None }
            }
            CircularBuffer::OverTensor(tensor) => {
                let under = self.placed_tensor(tensor)?;
                let Some(Shards { tiles, pages: [rows, columns] }) = under.shards else {
                    bail!("a circular buffer's `tensor` must be sharded in L1")
                };
                let (page_bytes, pages) = (under.first().page_stride() as u32, (rows * columns) as u32);
                let (format, tensor) = (under.first().format, Some(tensor as usize));
                PlacedBuffer { index, chips: under.chips, tiles, format, page_bytes, pages, tensor }
            }
        };
        let mut same_name = self.buffers.iter().filter(|earlier| earlier.index == index);
        let shared = |it: &PlacedBuffer| it.chips.shared_with(placed.chips).zip(it.tiles.shared_with(placed.tiles));
        if let Some((chip, tile)) = same_name.find_map(shared) {
            bail!("tile {tile}{} already has a circular buffer {index}", self.of_chip(chip));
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
        // What only a job on several chips or on Ethernet tiles has is left out of any other's checksum.
        let has_chips = self.cluster.chips().len() > 1;
        for PlacedKernel { kernel, program, cores, chips, tiles, chip_args } in &self.kernels {
            add(&mut checksum, (programs[*program], Vec::from_iter(cores.iter().map(|core| core.name()))));
            match tiles {
                Tiles::Workers(tiles) => add(&mut checksum, tiles),
                Tiles::Ethernet(channels) => add(&mut checksum, channels),
            }
            add(&mut checksum, (&kernel.args, &kernel.tile_args));
            if has_chips || !chip_args.is_empty() {
                add(&mut checksum, (chips, chip_args));
            }
        }
        for PlacedTensor { parts, chips, split, shards, .. } in &self.tensors {
            for part in parts {
                let (contents, shards) = (crc32fast::hash(&part.bytes), shards.map(|it| (it.tiles, it.pages)));
                add(&mut checksum, (part.format as u32, part.layout as u32, part.shape(), contents, shards));
            }
            if has_chips {
                add(&mut checksum, (chips, split));
            }
        }
        for PlacedBuffer { index, chips, tiles, format, page_bytes, pages, tensor } in &self.buffers {
            add(&mut checksum, (index, tiles, *format as u32, page_bytes, pages, tensor));
            if has_chips {
                add(&mut checksum, chips);
            }
        }
        self.ring.iter().flat_map(Ring::order).for_each(|chip| add(&mut checksum, chip));
        checksum.finalize()
    }

    pub(crate) fn placed_tensor(&self, index: u32) -> Result<&PlacedTensor> {
        self.tensors.get(index as usize).ok_or_else(|| Error::new(format_args!("the job has no tensor {index}")))
    }

    pub(crate) fn spec(&self, chip: ChipId) -> &ChipSpec {
        &self.cluster.chips()[chip.index()]
    }

    /// A tile's place in its chip's grid, unless it is an Ethernet tile.
    pub(crate) fn logical(&self, tile: TileId) -> Option<LogicalCoord> {
        self.spec(tile.chip).logical(tile.place)
    }

    /// The tiles that have a kernel, chip by chip: the Ethernet tiles, and then the workers row by row.
    pub(crate) fn tiles_in_use(&self) -> Vec<TileId> {
        let mut tiles = Vec::from_iter(self.kernels_by_tile.keys().copied());
        tiles.sort_by_key(|&tile| (tile.chip, self.logical(tile).map(|it| (it.row, it.column))));
        tiles
    }

    pub(crate) fn kernels_on(&self, tile: TileId) -> impl Iterator<Item = &PlacedKernel> {
        self.kernels_by_tile.get(&tile).into_iter().flatten().map(|&index| &self.kernels[index])
    }

    /// The kernel of each core of a tile, by the core's index.
    pub(crate) fn kernels_by_core(&self, tile: TileId) -> [Option<&PlacedKernel>; CoreKind::ALL.len()] {
        std::array::from_fn(|index| self.kernels_on(tile).find(|it| it.cores.iter().any(|core| core.index() == index)))
    }

    /// Whether there is nothing but programs, which may then use all of L1 as they please.
    pub(crate) fn is_plain(&self) -> bool {
        self.tensors.is_empty()
            && self.semaphores.is_empty()
            && self.buffers.is_empty()
            && !self.kernels.iter().any(PlacedKernel::has_args)
    }
}
