//! A chip's parts, and the ways in to them from outside.

use crate::arc::ArcTile;
use crate::dram::{DramChannel, DramLoad};
use crate::huge_pages;
use crate::network::{LinkLoad, Noc, Transfer};
use crate::niu::{Niu, NiuRegisters};
use crate::pcie::{self, BarRegister, BarTarget, PcieTile, TlbWindow};
use crate::setup::{Setup, Speed};
use crate::spec::{ChipSpec, Socket, TileKind};
use crate::tile::Tile;
use crate::view::TileView;
use crate::words;
use borsh::{BorshDeserialize, BorshSerialize};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use std::io;
use ttsim_base::{Breach, ChipId, EventLog, Noise, Origin, TileId};
use ttsim_traces::{Cycle, Noc0Coord, TranslatedCoord};

/// The state of one chip. It has no clock: a scheduler runs its tiles, DRAM channels, PCIe tile and networks.
pub struct Chip {
    id: ChipId,
    /// What never changes.
    pub setup: Setup,
    /// The Tensix tiles, then the Ethernet tiles.
    pub tiles: Vec<Tile>,
    /// The DRAM channels.
    pub dram: Vec<DramChannel>,
    /// The PCIe tile that is connected to the host.
    pub pcie: PcieTile,
    arc: ArcTile,
    /// NoC 0 and NoC 1.
    pub nocs: [Noc; 2],
    pub(crate) speed: Speed,
    pub(crate) speed_changes: u64,
}

impl Chip {
    /// A chip as a booted board presents it, with every core in reset.
    pub fn new(id: ChipId, setup: Setup, socket: &Socket) -> io::Result<Self> {
        let (spec, layout) = (&setup.spec, &setup.spec.layout);
        let workers = layout.places().filter(|&place| matches!(layout.kind(place), Some(TileKind::Tensix(_))));
        let workers = Vec::from_iter(workers);
        let mut tiles = huge_pages::with_capacity(workers.len() + layout.ethernet.len());
        for place in workers {
            tiles.push(Tile::tensix(&setup, id.tile(place))?);
        }
        for &place in &layout.ethernet {
            tiles.push(Tile::ethernet(&setup, id.tile(place))?);
        }
        let dram = layout.dram.iter().map(|ends| DramChannel::new(spec, ends.map(|end| id.tile(end)))).collect();
        let (pcie, arc) = (PcieTile::new(spec, id, socket.is_on_pcie), ArcTile::new(spec, id, socket));
        let (nocs, speed) =
            ([0, 1].map(|noc| Noc::new(spec, noc)), if setup.options.instant { Speed::Instant } else { Speed::Timed });
        let mut chip = Self { id, tiles, dram, pcie, arc, nocs, speed, speed_changes: 0, setup };
        if let Some(seed) = chip.setup.options.jitter {
            chip.seed_jitter(seed.wrapping_add(u64::from(id.0) << 56));
        }
        if let Some(seed) = chip.setup.options.poison {
            chip.poison(Noise::new(seed).part(id.index()));
        }
        Ok(chip)
    }

    /// A card's Ethernet tiles have been set up by their base firmware, so they keep their zeros.
    fn poison(&mut self, noise: Noise) {
        let mut parts = (0..).map(|index| noise.part(index));
        self.tiles.iter_mut().zip(&mut parts).for_each(|(tile, noise)| tile.poison(noise));
        self.dram.iter_mut().for_each(|channel| channel.memory.noise = parts.next());
    }

    fn seed_jitter(&mut self, seed: u64) {
        let mut random = SmallRng::seed_from_u64(seed);
        let others = self.dram.iter_mut().flat_map(|channel| &mut channel.nius).chain(&mut self.pcie.nius);
        for niu in self.tiles.iter_mut().flat_map(|tile| &mut tile.nius).chain(others.map(|(niu, _)| niu)) {
            niu.jitter = Some(random.random());
        }
    }

    /// Its number in its machine.
    pub fn id(&self) -> ChipId {
        self.id
    }

    /// Its description.
    #[inline]
    pub fn spec(&self) -> &ChipSpec {
        &self.setup.spec
    }

    /// The tiles that have cores.
    pub fn views(&self) -> impl Iterator<Item = TileView<'_>> {
        self.tiles.iter().map(|tile| TileView::new(tile, self.spec()))
    }

    /// The tile at `place`, if it has cores.
    #[inline]
    pub fn tile(&self, place: Noc0Coord) -> Option<TileView<'_>> {
        Some(TileView::new(&self.tiles[self.spec().layout.tile_index(place)?], self.spec()))
    }

    /// The tile that the host reaches at `coord`, through NoC 0.
    pub fn resolve(&self, coord: TranslatedCoord) -> Result<TileId, Breach> {
        self.resolve_on(0, coord)
    }

    /// The same through either NoC.
    pub fn resolve_on(&self, noc: usize, coord: TranslatedCoord) -> Result<TileId, Breach> {
        let place = self.locate(noc, coord)?;
        if self.spec().layout.kind(place) == Some(TileKind::FusedOff) {
            return Err(Breach::rule(format!("bad NoC coordinate: {}", self.spec().lacks(coord))));
        }
        Ok(self.id.tile(place))
    }

    /// The same for the corner of a rectangle, which may be fused off.
    fn locate(&self, noc: usize, coord: TranslatedCoord) -> Result<Noc0Coord, Breach> {
        let place = self.pcie.nius[noc].1.resolve(&self.spec().layout, coord);
        place.ok_or_else(|| Breach::rule(format!("bad NoC coordinate: no tile is at {coord}")))
    }

    /// Reads a tile that has no cores from outside: DRAM, ARC or the PCIe tile.
    pub fn read_coreless(&mut self, place: Noc0Coord, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        match self.spec().layout.kind(place) {
            Some(TileKind::Dram(channel)) => self.dram[channel].memory.read(address, into),
            Some(TileKind::Arc) => words::read(address, into, |address| self.arc.load(&self.setup.spec, address)),
            Some(TileKind::Pcie) => words::read(address, into, |address| self.pcie.load(address)),
            // The PCIe tile that is not in use has an NIU too, which never changes.
            _ if self.spec().layout.floorplan.pcie.contains(&place) => {
                let mut niu = NiuRegisters::new(self.spec(), 0, self.id.tile(place));
                words::read(address, into, |address| pcie::load_register(self.spec().arch, &mut niu, address))
            }
            _ => Err(unreachable_by_host(place, address)),
        }
    }

    /// Writes one.
    pub fn write_coreless(&mut self, place: Noc0Coord, address: u64, data: &[u8]) -> Result<(), Breach> {
        match self.spec().layout.kind(place) {
            Some(TileKind::Dram(channel)) => self.dram[channel].memory.write(address, data),
            Some(TileKind::Arc) => {
                words::write(address, data, |address, value| self.arc.store(&self.setup.spec, address, value))
            }
            _ => Err(unreachable_by_host(place, address)),
        }
    }

    /// A word of the PCI configuration space.
    pub fn config_word(&self, offset: u32) -> u32 {
        self.pcie.config.read(offset)
    }

    /// Leaves a word in a tile's L1 before the run begins, as the board's firmware does.
    pub fn preset(&mut self, place: Noc0Coord, address: u32, word: u32) -> Result<(), Breach> {
        let index = self.spec().layout.tile_index(place).ok_or_else(|| unreachable_by_host(place, address.into()))?;
        self.tiles[index].io.l1.write(&mut EventLog::default(), Origin::HOST, address, &word.to_le_bytes())
    }

    /// What the host reaches at an address in the BARs, counted as if this were the first chip.
    pub fn bar_target(&self, address: u64) -> Result<BarTarget, Breach> {
        // Of Blackhole's two PCIe tiles, only the second is wired to the ARC.
        let layout = &self.spec().layout;
        let reaches_arc = layout.floorplan.pcie.last() == Some(&layout.pcie);
        let is_wired = |target: &BarTarget| reaches_arc || !matches!(target, BarTarget::Register(BarRegister::Arc(_)));
        self.pcie
            .bar_target(address)
            .filter(is_wired)
            .ok_or_else(|| Breach::not_modelled(format!("the PCIe address {address:#x}")))
    }

    /// Reads a register in the BARs.
    pub fn load_bar_register(&mut self, register: BarRegister) -> Result<u32, Breach> {
        match register {
            BarRegister::Tlb(index) => Ok(self.pcie.tlbs[index]),
            BarRegister::Iatu(index) => Ok(self.pcie.iatu[index]),
            BarRegister::Dma(offset) => self.pcie.dma.load(self.spec().arch, offset),
            BarRegister::Niu(noc, offset) => self.pcie.nius[noc].1.load(offset),
            BarRegister::Arc(address) => self.arc.load(&self.setup.spec, address),
        }
    }

    /// Writes one.
    pub fn store_bar_register(&mut self, register: BarRegister, value: u32) -> Result<(), Breach> {
        match register {
            BarRegister::Tlb(index) => self.pcie.tlbs[index] = value,
            BarRegister::Iatu(index) => self.pcie.iatu[index] = value,
            BarRegister::Dma(offset) => self.pcie.dma.store(self.setup.spec.arch, offset, value)?,
            BarRegister::Niu(..) => return Err(Breach::not_modelled("a write to the PCIe tile's NIU")),
            BarRegister::Arc(address) => self.arc.store(&self.setup.spec, address, value)?,
        }
        Ok(())
    }

    /// The tile that a read through a TLB window reaches.
    pub fn end_of(&self, window: &TlbWindow) -> Result<TileId, Breach> {
        self.resolve_on(window.noc, window.end)
    }

    /// The tiles that a write through it reaches: several if it is a multicast.
    pub fn reached_by(&self, window: &TlbWindow) -> Result<Vec<TileId>, Breach> {
        let Some(start) = window.start else { return Ok(vec![self.end_of(window)?]) };
        if window.strided {
            return Err(Breach::not_modelled("a strided multicast through a TLB window (to part of a rectangle)"));
        }
        let node = |place| self.spec().layout.node(window.noc, place);
        let [start, end] = [self.locate(window.noc, start)?, self.locate(window.noc, window.end)?].map(node);
        let spans =
            |start: u8, end: u8, at: u8| if start <= end { start <= at && at <= end } else { at <= end || start <= at };
        let is_reached = |tile: &&Tile| {
            let node = node(tile.id().place);
            spans(start.x, end.x, node.x)
                && spans(start.y, end.y, node.y)
                && tile.io.nius[window.noc].accepts_multicast()
        };
        Ok(self.tiles.iter().filter(is_reached).map(Tile::id).collect())
    }

    /// Logs the notes that an agent has made about others' requests in the tiles that sent those, whose indices it
    /// returns. Agents are numbered through the tiles and then the DRAM channels.
    pub fn return_remote_notes(&mut self, agent: usize) -> Vec<usize> {
        let notes = match agent.checked_sub(self.tiles.len()) {
            None => self.tiles[agent].io.remote_notes.take(),
            Some(channel) => self.dram[channel].notes.take(),
        };
        let log = |(issuer, note)| {
            let index = self.setup.spec.layout.tile_index(issuer)?;
            self.tiles[index].events_mut().add_note(note);
            Some(index)
        };
        notes.into_iter().filter_map(log).collect()
    }

    pub(crate) fn nius(&self) -> impl Iterator<Item = (&Niu, &NiuRegisters)> {
        let tiles = self.tiles.iter().flat_map(|tile| tile.nius.iter().zip(&tile.io.nius));
        let others = self.dram.iter().flat_map(|channel| &channel.nius).chain(&self.pcie.nius);
        tiles.chain(others.map(|(niu, registers)| (niu, registers)))
    }

    /// The NoC requests and responses that have been issued and have not arrived whole.
    pub fn transfers(&self) -> Vec<Transfer> {
        let layout = &self.spec().layout;
        let queued = self.nius().flat_map(|(niu, registers)| niu.queued(registers, layout));
        queued.chain((0..2).flat_map(|noc| self.nocs[noc].packets.under_way(layout, noc))).collect()
    }

    fn ethernet_tiles(&self) -> &[Tile] {
        &self.tiles[self.tiles.len() - self.spec().layout.ethernet.len()..]
    }

    fn link_arrivals(&self) -> impl Iterator<Item = (u64, Cycle)> {
        self.ethernet_tiles().iter().filter_map(|tile| Some(tile.io.ethernet.as_ref()?.arrivals()))
    }

    /// The packets that have entered a NoC or come over a link so far; `None` while any is in flight.
    pub fn packets_delivered(&self) -> Option<u64> {
        let links_rest = self.ethernet_tiles().iter().all(|tile| tile.io.link_due() == Cycle::NEVER);
        let links = links_rest.then(|| self.link_arrivals().map(|(packets, _)| packets).sum());
        self.nocs.iter().map(|noc| noc.packets.is_empty().then_some(noc.packets.inserted)).chain([links]).sum()
    }

    /// The running totals of every link of both NoCs, always in the same order.
    pub fn link_loads(&self) -> impl Iterator<Item = LinkLoad> {
        self.nocs.iter().zip(0..).flat_map(|(network, noc)| network.link_loads(&self.spec().layout, noc))
    }

    /// The running totals of every DRAM controller, channel by channel. The host's accesses are not counted.
    pub fn dram_loads(&self) -> impl Iterator<Item = DramLoad> {
        self.dram.iter().flat_map(DramChannel::loads)
    }

    /// Whether anything but the cores has work.
    pub fn has_work_in_flight(&self) -> bool {
        self.nocs.iter().any(|noc| noc.due() != Cycle::NEVER || !noc.packets.is_empty())
            || self.dram.iter().map(DramChannel::due).fold(self.pcie.due(), Cycle::min) != Cycle::NEVER
            || self.tiles.iter().any(Tile::has_work_in_flight)
    }

    /// The last cycle in which a packet arrived anywhere.
    pub fn last_arrival(&self) -> Cycle {
        let links = self.link_arrivals().map(|(_, cycle)| cycle);
        self.nius().map(|(niu, _)| niu.last_arrival).chain(links).max().unwrap_or_default()
    }

    /// The cycle since which a chip with nothing due has done nothing new.
    pub fn stuck_since(&self) -> Cycle {
        let cores = self.tiles.iter().flat_map(|tile| &tile.cores).filter_map(|core| core.waiting_since());
        cores.fold(self.last_arrival(), Cycle::max)
    }

    /// Writes all that decides what the chip does next.
    pub fn save(&self, writer: &mut impl io::Write) -> io::Result<()> {
        let Self { setup, tiles, dram, pcie, arc, nocs, speed, speed_changes, .. } = self;
        (&setup.spec.timings, tiles, dram, pcie, arc, nocs, speed, speed_changes).serialize(writer)
    }

    /// Takes the state that [`Self::save`] wrote for a chip of the same kind and options.
    pub fn restore(&mut self, reader: &mut impl io::Read) -> io::Result<()> {
        let Self { setup, tiles, dram, pcie, arc, nocs, speed, speed_changes, .. } = self;
        let config = pcie.config.clone();
        let (timings, saved_tiles): (_, Vec<Tile>) = BorshDeserialize::deserialize_reader(reader)?;
        if !saved_tiles.iter().map(Tile::id).eq(tiles.iter().map(Tile::id)) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the saved tiles are not those of this chip"));
        }
        (*dram, *pcie, *arc, *nocs, *speed, *speed_changes) = BorshDeserialize::deserialize_reader(reader)?;
        (setup.spec.timings, *tiles) = (timings, saved_tiles);
        pcie.config = config;
        Ok(())
    }
}

fn unreachable_by_host(place: Noc0Coord, address: u64) -> Breach {
    Breach::not_modelled(format!("address {address:#x} of the tile at {place}"))
}
