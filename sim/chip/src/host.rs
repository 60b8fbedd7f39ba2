//! The chip as a PCIe device: its configuration space, its BARs, and how far it runs while a host polls it.
//!
//! The host's own accesses take no simulated time and do not cross the NoC.

use crate::bars::{BARS, BarMap, Target, Window};
use crate::chip::{Chip, Fault, Stop};
use crate::pcie::HostMemory;
use crate::spec::Coord;
use ttsim_base::Breach;
use ttsim_traces::Cycle;

const VENDOR_ID: u32 = 0x1E52;

/// How often a long wait looks whether the polled word has changed.
const SLICE_CYCLES: u32 = 1024;
/// A host that keeps polling one word waits up to this many times as long as for a single read.
const MOST_PATIENCE: u32 = 64;

/// What the host has done lately.
#[derive(Default)]
pub(crate) struct HostPort {
    /// The tile and address of the last read, unless a write has followed it.
    polled: Option<(usize, u32)>,
    /// Waits in a row in which the host has seen nothing new.
    fruitless_waits: u32,
    /// It has written to a core's debug interface since time last passed.
    pub(crate) owes_time: bool,
    /// Whether the host has made an access through a window since its last wait.
    accessed: bool,
}

/// What a host that lets time pass is looking at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostPoll {
    /// It has made no access, so it can only be waiting for the chip to write to it.
    OwnMemory,
    /// Its last access was a read of this tile and address.
    Tile(Coord, u32),
    /// It is moving data.
    Nothing,
}

impl Chip {
    /// A word of the PCI configuration space.
    pub fn config_read(&self, offset: u32) -> u32 {
        const MEMORY_64_BIT: u32 = 4;
        const PROCESSING_ACCELERATOR: u32 = 0x1200_0000;
        match offset {
            0 => u32::from(self.setup.spec.pci_device_id) << 16 | VENDOR_ID,
            8 => PROCESSING_ACCELERATOR,
            0x10..0x28 => match BARS[(offset as usize - 0x10) / 8] {
                bar if offset.is_multiple_of(8) => bar as u32 | MEMORY_64_BIT,
                bar => (bar >> 32) as u32,
            },
            _ => 0,
        }
    }

    fn target(&self, address: u64) -> Result<Target, Breach> {
        let target = BarMap::of(self.setup.spec.arch).target(&self.pcie.tlbs, address);
        target.ok_or_else(|| Breach::not_modelled(format!("the PCIe address {address:#x}")))
    }

    /// A read by the host, at a physical address in one of the BARs.
    pub fn bar_read(&mut self, mut address: u64, mut into: &mut [u8]) -> Result<(), Breach> {
        while !into.is_empty() {
            let mut bytes = 4;
            let word = match self.target(address)? {
                Target::Window(window, room) => {
                    bytes = into.len().min(room as usize);
                    let place = self.resolve(window.noc, window.end)?;
                    self.read_place(place, window.address, &mut into[..bytes])?;
                    self.host.accessed = true;
                    let polled = self.tile_index(place).map(|tile| (tile, window.address as u32));
                    if std::mem::replace(&mut self.host.polled, polled) != polled || polled.is_none() {
                        self.host.fruitless_waits = 0;
                    }
                    None
                }
                Target::Tlb(index) => Some(self.pcie.tlbs[index]),
                Target::Iatu(index) => Some(self.pcie.iatu[index]),
                Target::Niu(noc, offset) => Some(self.pcie.nius[noc].1.load(offset)?),
                Target::Arc(address) => Some(self.arc.load(&self.setup.spec, address)?),
            };
            if let Some(word) = word {
                *into.first_chunk_mut().filter(|_| address.is_multiple_of(4)).ok_or_else(|| partial_word(address))? =
                    word.to_le_bytes();
            }
            (address, into) = (address + bytes as u64, &mut into[bytes..]);
        }
        Ok(())
    }

    /// A write by the host, at a physical address in one of the BARs.
    pub fn bar_write(&mut self, mut address: u64, mut data: &[u8]) -> Result<(), Breach> {
        while !data.is_empty() {
            let word = data.first_chunk().filter(|_| address.is_multiple_of(4)).map(|word| u32::from_le_bytes(*word));
            let (word, mut bytes) = (word.ok_or(address), 4);
            match self.target(address)? {
                Target::Window(window, room) => {
                    bytes = data.len().min(room as usize);
                    self.host = HostPort { accessed: true, ..HostPort::default() };
                    self.write_window(&window, &data[..bytes])?;
                }
                Target::Tlb(index) => self.pcie.tlbs[index] = word.map_err(partial_word)?,
                Target::Iatu(index) => self.pcie.iatu[index] = word.map_err(partial_word)?,
                Target::Arc(address) => self.arc.store(&self.setup.spec, address, word.map_err(partial_word)?)?,
                Target::Niu(..) => return Err(Breach::not_modelled("a write to the PCIe tile's NIU")),
            }
            (address, data) = (address + bytes as u64, &data[bytes..]);
        }
        Ok(())
    }

    fn write_window(&mut self, window: &Window, data: &[u8]) -> Result<(), Breach> {
        let Some(start) = window.start else {
            return self.write_place(self.resolve(window.noc, window.end)?, window.address, data);
        };
        if window.strided {
            return Err(Breach::not_modelled("a TLB window's multicast to a part of a rectangle"));
        }
        let corners = [self.locate(window.noc, start)?, self.locate(window.noc, window.end)?];
        let [start, end] = corners.map(|place| self.setup.spec.layout.node(window.noc, place));
        let spans =
            |start: u8, end: u8, at: u8| if start <= end { start <= at && at <= end } else { at <= end || start <= at };
        for index in 0..self.tiles.len() {
            let place: Coord = self.tiles[index].place;
            let node = self.setup.spec.layout.node(window.noc, place);
            if spans(start.x, end.x, node.x)
                && spans(start.y, end.y, node.y)
                && self.tiles[index].io.nius[window.noc].accepts_multicast()
            {
                self.write_place(place, window.address, data)?;
            }
        }
        Ok(())
    }

    /// What the host has done since its last wait.
    pub fn host_poll(&self) -> HostPoll {
        match (self.host.accessed, self.host.polled) {
            (false, _) => HostPoll::OwnMemory,
            (true, Some((tile, address))) => HostPoll::Tile(self.tiles[tile].place, address),
            (true, None) => HostPoll::Nothing,
        }
    }

    /// Lets at least `cycles` pass while the host waits.
    ///
    /// A host asks for one cycle after each read, though a read takes a microsecond on a card. So the chip runs for
    /// that long, and for longer each time that the host has seen nothing new, until the word last read changes or a
    /// write reaches the host's memory.
    pub fn wait(&mut self, cycles: u32, host: &mut dyn HostMemory) -> Result<(), Fault> {
        self.wait_by(cycles, |chip, until| chip.run_with_host(until, host))
    }

    /// Whether time has to pass before the host's next access. A host asks for none after a write, but on a card a
    /// core has obeyed its debug interface before that access arrives.
    pub fn is_owed_time(&self) -> bool {
        self.host.owes_time
    }

    /// [`Self::wait`], with `run` in the place of [`Self::run_with_host`].
    pub fn wait_by(&mut self, cycles: u32, mut run: impl FnMut(&mut Self, Cycle) -> Stop) -> Result<(), Fault> {
        self.host.owes_time = false;
        self.host.accessed = false;
        let news = |chip: &Self| {
            (chip.pcie.host_writes, chip.host.polled.and_then(|(tile, address)| chip.tiles[tile].peek(address)))
        };
        let patience = 1 << self.host.fruitless_waits.min(MOST_PATIENCE.ilog2());
        let read_cycles = self.pcie.timing.read_latency;
        let least = self.now + cycles.max(read_cycles);
        let most = least.max(self.now + read_cycles.saturating_mul(patience));
        let (seen, mut until) = (news(self), least);
        loop {
            let stop = run(self, until);
            if let Stop::Fault(fault) = stop {
                return Err(fault);
            }
            if let Some((at, tile, status)) = self.schedule.failure {
                let breach = Breach::rule(format!("a core made the exit call with status {status}"));
                return Err(Fault { at, tile: self.tiles[tile].place, breach });
            }
            if stop != Stop::Reached {
                self.skip_to(least);
            }
            if news(self) != seen {
                self.host.fruitless_waits = 0;
                return Ok(());
            }
            if stop != Stop::Reached || until >= most {
                self.host.fruitless_waits = self.host.fruitless_waits.saturating_add(1);
                return Ok(());
            }
            until = most.min(until + SLICE_CYCLES);
        }
    }
}

fn partial_word(address: u64) -> Breach {
    Breach::rule(format!("a part of a word at the PCIe address {address:#x}: registers take whole words"))
}
