//! The tiles that one chip has, and their numbers.

use super::at;
use super::floorplan::{Floorplan, Lines};
use super::harvesting::{Harvesting, select};
use super::numbering;
use ttsim_noc::Node;
use ttsim_traces::{Noc0Coord, TranslatedCoord};

/// What sits at a place in the grid. The numbers count the working tiles or channels of that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileKind {
    /// A worker, counted row by row.
    Tensix(usize),
    /// An Ethernet tile.
    Ethernet(usize),
    /// One of the endpoints of a DRAM channel.
    Dram(usize),
    /// The PCIe tile that is connected to the host.
    Pcie,
    /// The management processor.
    Arc,
    /// A tile that has been harvested. Only its routers work.
    FusedOff,
    /// A router with nothing behind it that is modelled.
    Other,
}

/// Where the working tiles are, in physical NoC 0 coordinates, and how the board's firmware numbers them.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The die, with all its tiles.
    pub floorplan: &'static Floorplan,
    /// Those of them that are fused off.
    pub harvesting: Harvesting,
    /// Routers in a row.
    pub width: u8,
    /// Routers in a column.
    pub height: u8,
    /// The columns that hold workers.
    pub worker_columns: Vec<u8>,
    /// The rows that hold workers.
    pub worker_rows: Vec<u8>,
    /// The endpoints of each DRAM channel.
    pub dram: Vec<[Noc0Coord; 3]>,
    /// For each DRAM channel, the endpoints that software should use on NoC 0 and on NoC 1.
    pub dram_endpoint_by_noc: Vec<[usize; 2]>,
    /// The Ethernet tiles.
    pub ethernet: Vec<Noc0Coord>,
    /// The PCIe tile that is connected to the host.
    pub pcie: Noc0Coord,
    /// The ARC tile.
    pub arc: Noc0Coord,
    /// What is at each place, row by row, and its translated coordinates.
    places: Vec<(TileKind, TranslatedCoord)>,
    /// By translated number, the physical columns and then the rows.
    pub(crate) numbered: [[Option<u8>; 32]; 2],
}

impl Layout {
    /// `harvesting` has been checked.
    pub(super) fn new(plan: &'static Floorplan, harvesting: Harvesting) -> Self {
        let working = |lines: Lines, all: &[u8]| {
            select(all, if plan.harvests == lines { harvesting.tensix } else { 0 }, false).collect()
        };
        let views_each = plan.dram_views.len() / plan.dram.len();
        let endpoints: Vec<_> = plan.dram_views.iter().step_by(views_each).map(|view| view.for_workers).collect();
        let mut layout = Self {
            floorplan: plan,
            harvesting,
            width: plan.width,
            height: plan.height,
            worker_columns: working(Lines::Columns, plan.worker_columns),
            worker_rows: working(Lines::Rows, plan.worker_rows),
            dram: select(plan.dram, harvesting.dram, false).collect(),
            dram_endpoint_by_noc: select(&endpoints, harvesting.dram, false).collect(),
            ethernet: select(plan.ethernet, harvesting.ethernet, false).collect(),
            pcie: plan.pcie[harvesting.pcie.trailing_ones() as usize],
            arc: plan.arc,
            places: Vec::new(),
            numbered: [[None; 32]; 2],
        };
        layout.places = layout.places().map(|place| (layout.find(place), untranslated(place))).collect();
        for (place, translated) in numbering::number(&layout) {
            let index = layout.index(place);
            layout.places[index].1 = translated;
            layout.numbered[0][usize::from(translated.x)] = Some(place.x);
            layout.numbered[1][usize::from(translated.y)] = Some(place.y);
        }
        layout
    }

    fn find(&self, place: Noc0Coord) -> TileKind {
        let column = self.worker_columns.iter().position(|&x| x == place.x);
        let row = self.worker_rows.iter().position(|&y| y == place.y);
        let plan = self.floorplan;
        if let (Some(column), Some(row)) = (column, row) {
            TileKind::Tensix(row * self.worker_columns.len() + column)
        } else if let Some(channel) = self.dram.iter().position(|endpoints| endpoints.contains(&place)) {
            TileKind::Dram(channel)
        } else if let Some(index) = self.ethernet.iter().position(|&tile| tile == place) {
            TileKind::Ethernet(index)
        } else if place == self.pcie {
            TileKind::Pcie
        } else if place == self.arc {
            TileKind::Arc
        } else if plan.worker_columns.contains(&place.x) && plan.worker_rows.contains(&place.y)
            || plan.dram.as_flattened().contains(&place)
            || plan.ethernet.contains(&place)
        {
            TileKind::FusedOff
        } else {
            TileKind::Other
        }
    }

    /// The number of a place within the grid, in the order of [`Self::places`].
    #[inline]
    pub fn index(&self, place: Noc0Coord) -> usize {
        usize::from(place.y) * usize::from(self.width) + usize::from(place.x)
    }

    #[inline]
    fn entry(&self, place: Noc0Coord) -> Option<&(TileKind, TranslatedCoord)> {
        self.places.get(self.index(place)).filter(|_| place.x < self.width)
    }

    /// What is at the physical NoC 0 coordinates `place`; `None` outside the grid.
    #[inline]
    pub fn kind(&self, place: Noc0Coord) -> Option<TileKind> {
        self.entry(place).map(|&(kind, _)| kind)
    }

    /// The number of the tile with cores that is at `place`: the Tensix tiles come first, then the Ethernet tiles.
    #[inline]
    pub fn tile_index(&self, place: Noc0Coord) -> Option<usize> {
        match self.kind(place)? {
            TileKind::Tensix(index) => Some(index),
            TileKind::Ethernet(index) => Some(self.worker_columns.len() * self.worker_rows.len() + index),
            _ => None,
        }
    }

    /// The coordinates that software uses for the tile at `place`.
    #[inline]
    pub fn translated(&self, place: Noc0Coord) -> TranslatedCoord {
        self.entry(place).map_or(untranslated(place), |&(_, translated)| translated)
    }

    /// Every place in the grid, row by row.
    pub fn places(&self) -> impl Iterator<Item = Noc0Coord> + use<> {
        let width = self.width;
        (0..self.height).flat_map(move |y| (0..width).map(move |x| at(x, y)))
    }

    /// The places of a NoC's routers, row by row as that NoC counts them.
    pub fn routers(&self, noc: usize) -> impl Iterator<Item = Noc0Coord> {
        self.places().map(move |Noc0Coord { x, y }| self.place(noc, Node { x, y }))
    }

    /// A place in the coordinates of a NoC. NoC 1 counts from the opposite corner.
    #[inline]
    pub(crate) fn node(&self, noc: usize, place: Noc0Coord) -> Node {
        let Noc0Coord { x, y } = if noc == 0 { place } else { at(self.width - 1 - place.x, self.height - 1 - place.y) };
        Node { x, y }
    }

    /// The inverse of [`Self::node`].
    #[inline]
    pub(crate) fn place(&self, noc: usize, node: Node) -> Noc0Coord {
        let Node { x, y } = self.node(noc, at(node.x, node.y));
        at(x, y)
    }
}

/// What software calls a tile to which firmware gives no number.
fn untranslated(Noc0Coord { x, y }: Noc0Coord) -> TranslatedCoord {
    TranslatedCoord { x, y }
}
