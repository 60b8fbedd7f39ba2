//! A program with its arguments, and the tiles that it is given.

use crate::error::{Error, Result, bail, ensure};
use crate::range::{Chips, Rectangle};
use crate::ring::Ring;
use crate::{ChipRange, Program, TileRange};
use ttsim_base::{ChipId, CoreKind, TileId};
use ttsim_chip::{Cluster, LinkEnd};

/// The length of the launch block's table.
pub(crate) const MAX_ARGS: usize = 128;

/// A program on a range of tiles.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The program.
    pub program: Program,
    /// `None` starts each core for which the program has a `_start_<core>` symbol, or the tile's first if it has none.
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

/// Where a kernel runs among several chips. The default is the workers of the first.
#[derive(Clone, Debug, Default)]
pub struct OnChips {
    /// The chips that run it.
    pub chips: ChipRange,
    /// The Ethernet tile that runs it on each of them, in the place of [`Kernel::tiles`].
    pub ethernet: Option<EthernetTile>,
    /// Empty, or further arguments for each chip. They come between [`Kernel::args`] and [`Kernel::tile_args`].
    pub chip_args: Vec<Vec<u32>>,
}

/// One of a chip's Ethernet tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EthernetTile {
    /// The one whose link leads to the next chip of the job's ring.
    Next,
    /// The one whose link comes from the previous chip. It is the other end of that chip's [`Self::Next`].
    Previous,
    /// The one with this number among the chip's working Ethernet tiles.
    Channel(u8),
}

impl EthernetTile {
    fn on(self, chip: ChipId, cluster: &Cluster, ring: Option<&Ring>) -> Result<LinkEnd> {
        let end = match (self, ring) {
            (Self::Channel(channel), _) => {
                let count = cluster.chips()[chip.index()].layout.ethernet.len();
                ensure!(usize::from(channel) < count, "there is no channel {channel}: chip {} has {count}", chip.0);
                Some(LinkEnd { chip, channel })
            }
            (Self::Next, Some(ring)) => ring.next(chip),
            (Self::Previous, Some(ring)) => ring.previous(chip),
            (_, None) if cluster.chips().len() == 1 => {
                bail!("a single chip has no neighbour; choose a board with several chips, such as n300 or p300")
            }
            (_, None) => bail!("no ring was found through all the chips; list one as `ring`, or name a channel"),
        };
        end.ok_or_else(|| Error::new(format_args!("chip {} is not in the ring", chip.0)))
    }
}

/// The tiles that a kernel has on its chips.
pub(crate) enum Tiles {
    Workers(Rectangle),
    /// A channel for each chip.
    Ethernet(Vec<u8>),
}

/// A kernel that has been checked against the chips.
pub(crate) struct PlacedKernel {
    pub kernel: Kernel,
    /// Its place among the job's programs.
    pub program: usize,
    pub cores: Vec<CoreKind>,
    pub chips: Chips,
    pub tiles: Tiles,
    pub chip_args: Vec<Vec<u32>>,
}

impl PlacedKernel {
    pub fn new(kernel: Kernel, on: OnChips, program: usize, cluster: &Cluster, ring: Option<&Ring>) -> Result<Self> {
        let chips = on.chips.on(cluster)?;
        let tiles = match on.ethernet {
            None => Tiles::Workers(kernel.tiles.in_grid(chips.grid(cluster))?),
            Some(_) if kernel.tiles != TileRange::default() => bail!("give only one of `tiles` and `ethernet`"),
            Some(tile) => {
                let channels = chips.iter().map(|chip| Ok(tile.on(chip, cluster, ring)?.channel));
                Tiles::Ethernet(channels.collect::<Result<_>>()?)
            }
        };
        let cores = choose_cores(&kernel, on.ethernet.is_some(), cluster)?;
        let placed = Self { kernel, program, cores, chips, tiles, chip_args: on.chip_args };
        placed.check_args().map(|()| placed)
    }

    fn check_args(&self) -> Result<()> {
        let (lists, tiles) = (self.kernel.tile_args.len(), self.workers().map_or(1, Rectangle::count));
        ensure!(lists == 0 || lists == tiles, "`tile_args` has {lists} lists for {tiles} tiles");
        let (lists, chips) = (self.chip_args.len(), self.chips.count());
        ensure!(lists == 0 || lists == chips, "`chip_args` has {lists} lists for {chips} chips");
        let longest = |lists: &[Vec<u32>]| lists.iter().map(Vec::len).max().unwrap_or(0);
        let args = self.kernel.args.len() + longest(&self.chip_args) + longest(&self.kernel.tile_args);
        ensure!(args <= MAX_ARGS, "the kernel has {args} arguments; the limit is {MAX_ARGS}");
        Ok(())
    }

    pub fn workers(&self) -> Option<Rectangle> {
        if let Tiles::Workers(tiles) = self.tiles { Some(tiles) } else { None }
    }

    /// Its tiles, chip by chip and row by row.
    pub fn tile_ids(&self, cluster: &Cluster) -> Vec<TileId> {
        match &self.tiles {
            Tiles::Workers(tiles) => self.chips.iter().flat_map(|chip| tiles.workers(cluster, chip)).collect(),
            Tiles::Ethernet(channels) => self
                .chips
                .iter()
                .zip(channels)
                .map(|(chip, &channel)| cluster.tile(LinkEnd { chip, channel }))
                .collect(),
        }
    }

    /// The arguments of its `index`-th tile on a chip.
    pub fn args(&self, chip: ChipId, index: usize) -> Vec<u32> {
        let of_chip = self.chips.index_of(chip).and_then(|index| self.chip_args.get(index));
        [Some(&self.kernel.args), of_chip, self.kernel.tile_args.get(index)]
            .into_iter()
            .flatten()
            .flatten()
            .copied()
            .collect()
    }

    pub fn has_args(&self) -> bool {
        !(self.kernel.args.is_empty() && self.chip_args.is_empty() && self.kernel.tile_args.is_empty())
    }
}

fn choose_cores(kernel: &Kernel, is_on_ethernet: bool, cluster: &Cluster) -> Result<Vec<CoreKind>> {
    let (spec, program) = (cluster.first(), &kernel.program);
    let kinds: &[_] = if is_on_ethernet { &CoreKind::ETHERNET } else { &CoreKind::ALL };
    let named = kernel.core.map_or_else(|| program.own_cores(), |core| vec![core]);
    let cores = Vec::from_iter(named.iter().copied().filter(|core| kinds.contains(core)));
    match (named.first(), cores.is_empty()) {
        (Some(core), true) if is_on_ethernet => {
            bail!("{} is for {core}, but an Ethernet tile has no such core", program.name())
        }
        (Some(core), true) => bail!(
            "{} is for {core}, which is a core of an Ethernet tile; choose the tile with the `ethernet` \
             key of a manifest",
            program.name()
        ),
        _ => {}
    }
    let cores = if cores.is_empty() { vec![kinds[0]] } else { cores };
    for &core in &cores {
        ensure!(!spec.local_ram(core).is_empty(), "an Ethernet tile of {} has no {core}", spec.name);
        program.check_fits(spec, core)?;
    }
    Ok(cores)
}
