//! A machine as PCIe devices: their BARs, and how far they run while a host polls them.
//!
//! The host's own accesses take no simulated time and do not cross the NoC.

use crate::discovery;
use crate::machine::{Machine, Stop};
use crate::remote::{self, Served, Service};
use std::collections::BTreeMap;
use ttsim_base::{Breach, ChipId, Fault, TileId};
use ttsim_chip::{BarRegister, BarTarget, Chip, DEBUG_CONTROL, DmaTransfer, HostMemory, Speed, TileKind};
use ttsim_traces::{Cycle, TranslatedCoord};

/// How often a long wait looks whether the polled word has changed.
const SLICE_CYCLES: u32 = 1024;
/// The same in instant mode, whose windows are longer.
const INSTANT_SLICE_CYCLES: u32 = 16_384;
/// A host that keeps polling one word waits up to this many times as long as for a single read.
const MOST_BACKOFF: u32 = 64;
/// The most words whose last values are remembered.
const MOST_SEEN_WORDS: usize = 4096;

/// How often a host that polls its own memory looks at it, and how long it does so in one wait.
const MEMORY_SLICE_CYCLES: u32 = 256;
const MEMORY_WAIT_CYCLES: u32 = 32_768;
/// More writes than this in one wait are a stream of data. The wait then goes on until they pause for so long.
const FEW_WRITES: u64 = 4;
const STREAM_PAUSE_CYCLES: u32 = 2048;

/// A DMA transfer is made in parts of this size.
const DMA_PART_BYTES: usize = 64 << 10;

/// What a host that lets time pass is looking at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostPoll {
    /// It has made no access, so it can only be waiting for a chip to write to it.
    OwnMemory,
    /// Its last access was a read of this tile and address.
    Tile(TileId, u32),
    /// Its last access was a read of the ARC or the PCIe tile. tt-umd makes one whenever another access has been slow.
    Health,
    /// It is moving data.
    Nothing,
}

/// A host program's way into a machine. It remembers what the host has done lately.
#[derive(Default)]
pub struct HostPort {
    /// The last read of a tile with cores, unless a write has followed it.
    polled: Option<(TileId, u32)>,
    /// Waits in a row in which the host has seen nothing new.
    fruitless_waits: u32,
    /// See [`Self::owes_time`].
    owes_time: bool,
    /// The host has made an access through a TLB window since its last wait.
    accessed: bool,
    /// See [`HostPoll::Health`].
    checks_health: bool,
    /// The words that it has read since its last write, and how many reads in a row have shown it nothing new.
    seen: BTreeMap<(TileId, u32), [u8; 4]>,
    repeated_reads: u32,
    /// The cycles for which it has polled its own memory in vain.
    memory_wait: u64,
    /// The tile whose queues for remote chips it has just added to.
    doorbell: Option<TileId>,
}

impl HostPort {
    /// A word of the configuration space of a PCI function. Chip n is device n of bus 0, and others read as all ones.
    pub fn config_word(machine: &Machine, bus_device_function: u32, offset: u32) -> u32 {
        pci_function(machine, bus_device_function).map_or(u32::MAX, |chip| chip.config_word(offset))
    }

    /// Writes such a word. As on a PCI bus, a write to a function that does not exist is lost.
    pub fn set_config_word(machine: &mut Machine, bus_device_function: u32, offset: u32, value: u32) {
        if let Some(chip) = pci_function(machine, bus_device_function).map(Chip::id) {
            machine.pcie_mut(chip).config.write(offset, value);
        }
    }

    /// The chip whose BARs have a physical address, and the address of the same byte in the first chip's unmoved BARs.
    pub fn locate(machine: &Machine, address: u64) -> Result<(ChipId, u64), Breach> {
        let mut devices = machine.chips().iter().filter(|chip| chip.pcie.is_connected());
        let found = devices.find_map(|chip| Some((chip.id(), chip.pcie.config.decode(address)?)));
        found.ok_or_else(|| Breach::rule(format!("the PCIe address {address:#x} is outside every BAR")))
    }

    /// Starts what stands in for the firmware of Blackhole's linked Ethernet tiles. A host that has no descriptor takes
    /// a link to be down unless ERISC0 runs.
    pub fn start_link_firmware(machine: &mut Machine) -> Result<(), Breach> {
        let ends = machine.cluster().links().iter().flat_map(|link| link.ends);
        for tile in Vec::from_iter(ends.map(|end| machine.cluster().tile(end))) {
            for &(address, word) in machine.spec().arch.pick(discovery::BLACKHOLE_START, &[]) {
                machine.write(tile, address, &word.to_le_bytes())?;
            }
        }
        Ok(())
    }

    /// Reads in a chip's BARs, at an address that [`Self::locate`] gave.
    pub fn read(
        &mut self,
        machine: &mut Machine,
        chip: ChipId,
        mut address: u64,
        mut into: &mut [u8],
    ) -> Result<(), Breach> {
        while !into.is_empty() {
            let bytes = match machine.chip(chip).bar_target(address)? {
                BarTarget::Window(window, room) => {
                    let (tile, bytes) = (machine.chip(chip).end_of(&window)?, into.len().min(room as usize));
                    machine.read_for_host(tile, window.address, &mut into[..bytes])?;
                    let kind = machine.chip(chip).spec().layout.kind(tile.place);
                    self.accessed = true;
                    self.checks_health =
                        !matches!(kind, Some(TileKind::Tensix(_) | TileKind::Ethernet(_) | TileKind::Dram(_)));
                    if !remote::is_queue(machine, tile, window.address) {
                        self.note_read(machine, tile, window.address, &into[..bytes]);
                    }
                    bytes
                }
                BarTarget::Register(register) => {
                    let value = machine.load_bar_register(chip, register)?;
                    let word = into.first_chunk_mut().filter(|_| address.is_multiple_of(4));
                    *word.ok_or_else(|| partial_word(address))? = value.to_le_bytes();
                    4
                }
            };
            (address, into) = (address + bytes as u64, &mut into[bytes..]);
        }
        Ok(())
    }

    fn note_read(&mut self, machine: &Machine, tile: TileId, address: u64, data: &[u8]) {
        let place = machine.tile(tile).map(|_| (tile, address as u32));
        if std::mem::replace(&mut self.polled, place) != place || place.is_none() {
            self.fruitless_waits = 0;
        }
        if self.seen.len() >= MOST_SEEN_WORDS {
            self.seen.clear();
        }
        let word = place.zip(<[u8; 4]>::try_from(data).ok());
        let repeats = word.is_some_and(|(place, word)| self.seen.insert(place, word) == Some(word));
        self.repeated_reads = if repeats { self.repeated_reads.saturating_add(1) } else { 0 };
    }

    /// Writes in a chip's BARs, at such an address.
    pub fn write(
        &mut self,
        machine: &mut Machine,
        chip: ChipId,
        mut address: u64,
        mut data: &[u8],
    ) -> Result<(), Breach> {
        while !data.is_empty() {
            let bytes = match machine.chip(chip).bar_target(address)? {
                BarTarget::Window(window, room) => {
                    let part = &data[..data.len().min(room as usize)];
                    let tiles = machine.chip(chip).reached_by(&window)?;
                    self.accessed = true;
                    if !matches!(tiles[..], [tile] if remote::is_queue(machine, tile, window.address)) {
                        self.note_write();
                    }
                    for tile in tiles {
                        self.write_to(machine, tile, window.address, part)?;
                    }
                    part.len()
                }
                BarTarget::Register(register) => {
                    let word = data.first_chunk().filter(|_| address.is_multiple_of(4));
                    let value = u32::from_le_bytes(*word.ok_or_else(|| partial_word(address))?);
                    if let BarRegister::Iatu(_) = register {
                        machine.iatu_writes.insert((chip, address), value);
                    }
                    machine.store_bar_register(chip, register, value).map(|()| 4)?
                }
            };
            (address, data) = (address + bytes as u64, &data[bytes..]);
        }
        Ok(())
    }

    /// Writes to a tile with no TLB window.
    pub fn write_tile(
        &mut self,
        machine: &mut Machine,
        (chip, coord): (ChipId, TranslatedCoord),
        address: u64,
        data: &[u8],
    ) -> Result<(), Breach> {
        self.write_to(machine, machine.chip(chip).resolve(coord)?, address, data)
    }

    fn write_to(&mut self, machine: &mut Machine, tile: TileId, address: u64, data: &[u8]) -> Result<(), Breach> {
        if !remote::is_queue(machine, tile, address) {
            self.owes_time |=
                address == DEBUG_CONTROL.into() && machine.tile(tile).is_some() || is_linked(machine, tile);
        } else if remote::is_doorbell(address..address + data.len() as u64) {
            self.doorbell = Some(tile);
        }
        machine.write(tile, address, data)
    }

    fn note_write(&mut self) {
        *self = Self { accessed: true, owes_time: self.owes_time, doorbell: self.doorbell, ..Self::default() };
    }

    /// Makes the transfers that the host has started on a chip's DMA engines. Like its own accesses, they take no time.
    pub fn serve_dma(&mut self, machine: &mut Machine, chip: ChipId, host: &mut dyn HostMemory) -> Result<(), Breach> {
        for transfer in machine.pcie_mut(chip).take_dma_transfers() {
            let DmaTransfer { is_to_host, host_address, bar_address, bytes, completion } = transfer;
            for done in (0..u64::from(bytes)).step_by(DMA_PART_BYTES) {
                let mut part = vec![0; DMA_PART_BYTES.min((u64::from(bytes) - done) as usize)];
                let (in_host, in_bar) = (host_address.wrapping_add(done), bar_address.saturating_add(done));
                if is_to_host {
                    self.read(machine, chip, in_bar, &mut part).and_then(|()| host.write(in_host, &part))?;
                } else {
                    host.read(in_host, &mut part).and_then(|()| self.write(machine, chip, in_bar, &part))?;
                }
            }
            completion.map_or(Ok(()), |(word, address)| host.write(address, &word.to_le_bytes()))?;
        }
        Ok(())
    }

    /// Serves what the host's last write has asked of remote chips. It then counts as having made those accesses itself.
    pub fn serve_remote(&mut self, machine: &mut Machine, host: &mut dyn HostMemory) -> Result<(), Breach> {
        let Some(tile) = self.doorbell.take() else { return Ok(()) };
        for served in (Service { machine, tile, host }).serve()? {
            match served {
                Served::Read(tile, address, data) => self.note_read(machine, tile, address, &data),
                Served::Write(tile) => {
                    self.note_write();
                    self.owes_time |= is_linked(machine, tile);
                }
            }
        }
        Ok(())
    }

    /// The words of the chips' iATUs that have been written since the last call, by their addresses in the BARs. They
    /// decide where in the host's memory a chip's accesses go, and are the only such registers that change what it does.
    pub fn take_iatu_writes(machine: &mut Machine) -> BTreeMap<(ChipId, u64), u32> {
        std::mem::take(&mut machine.iatu_writes)
    }

    /// Whether an access is only to the queues through which a host reaches remote chips. What it asks for is
    /// made as accesses of its own to those chips.
    pub fn is_for_remote_chips(machine: &Machine, tile: TileId, address: u64) -> bool {
        remote::is_queue(machine, tile, address) && machine.chip(tile.chip).pcie.is_connected()
    }

    /// What the host has done since its last wait.
    pub fn poll(&self) -> HostPoll {
        match (self.accessed, self.polled) {
            (false, _) => HostPoll::OwnMemory,
            (true, Some((tile, address))) => HostPoll::Tile(tile, address),
            (true, None) if self.checks_health => HostPoll::Health,
            (true, None) => HostPoll::Nothing,
        }
    }

    /// Whether time has to pass before the host's next access. A host asks for none after a write, but on a card a
    /// core has obeyed its debug interface before that access arrives, and a linked Ethernet tile's has seen a flag.
    pub fn owes_time(&self) -> bool {
        self.owes_time
    }

    /// Lets at least `cycles` pass while the host waits. `run` is [`Machine::run_with_host`], or a debugger's form of it.
    ///
    /// A host asks for one cycle after each read, though a read takes a microsecond on a card. So the machine runs for
    /// that long, and for longer each time that the host has seen nothing new, until the word last read changes or a
    /// write reaches the host's memory.
    pub fn wait(
        &mut self,
        machine: &mut Machine,
        cycles: u32,
        mut run: impl FnMut(&mut Machine, Cycle) -> Stop,
    ) -> Result<(), Fault> {
        (self.owes_time, self.accessed) = (false, false);
        let polled = self.polled;
        let visible = |machine: &mut Machine| {
            polled.inspect(|&(tile, _)| machine.catch_up_tile(tile));
            (Self::memory_writes(machine), polled.and_then(|(tile, address)| machine.tile(tile)?.peek(address)))
        };
        let backoff = 1 << self.fruitless_waits.min(MOST_BACKOFF.ilog2());
        let (now, read_cycles) = (machine.horizon(), machine.chip(ChipId::FIRST).pcie.read_latency());
        let least = now + cycles.max(read_cycles);
        let is_instant = |machine: &Machine| machine.speed() == Speed::Instant;
        // A host that polls many tiles in turn would cut instant mode's windows short.
        let growth = 1 << self.repeated_reads.min(MOST_BACKOFF.ilog2());
        let instant_slice = read_cycles.saturating_mul(growth).min(INSTANT_SLICE_CYCLES);
        let mut until = if is_instant(machine) { least.max(now + instant_slice) } else { least };
        let (seen, most) = (visible(machine), until.max(now + read_cycles.saturating_mul(backoff)));
        loop {
            let stop = run_slice(machine, until, &mut run)?;
            if stop != Stop::Reached {
                machine.skip_to(least);
            }
            if visible(machine) != seen {
                self.fruitless_waits = 0;
                return Ok(());
            }
            if stop != Stop::Reached || until >= most {
                self.fruitless_waits = self.fruitless_waits.saturating_add(1);
                return Ok(());
            }
            until = most.min(until + if is_instant(machine) { instant_slice } else { SLICE_CYCLES });
        }
    }

    /// Lets time pass for a host that is known to be polling its own memory, until a chip has written there or for some
    /// thousand cycles. In timed mode, the cycle in which it ends depends on the chips alone.
    pub fn wait_for_memory(
        &mut self,
        machine: &mut Machine,
        mut run: impl FnMut(&mut Machine, Cycle) -> Stop,
    ) -> Result<(), Fault> {
        let most = machine.horizon() + MEMORY_WAIT_CYCLES;
        let (first, mut writes, mut pause_end) = (Self::memory_writes(machine), 0, Cycle::NEVER);
        while machine.horizon() < most.min(pause_end) {
            let slice = Self::memory_slice(machine, self.memory_wait);
            let until = machine.horizon() + slice;
            self.memory_wait += u64::from(slice);
            // The cycle in which a machine is found to be at rest depends on its windows.
            if run_slice(machine, until, &mut run)? != Stop::Reached {
                machine.skip_to(until);
                pause_end = until;
            }
            let before = std::mem::replace(&mut writes, Self::memory_writes(machine) - first);
            if writes != before {
                pause_end = until + if writes > FEW_WRITES { STREAM_PAUSE_CYCLES } else { 0 };
            }
        }
        if writes != 0 {
            self.memory_wait = 0;
        }
        Ok(())
    }

    /// The cycles until a host looks at its own memory again, once it has polled that for `waited`.
    ///
    /// In instant mode a core that never rests fills each window, so a message takes a whole one to arrive. Short
    /// slices make that cheap for a short wait, and long ones suit the long kernels of a long wait.
    pub fn memory_slice(machine: &Machine, waited: u64) -> u32 {
        match machine.speed() {
            Speed::Timed => MEMORY_SLICE_CYCLES,
            Speed::Instant => (waited / 8).clamp(MEMORY_SLICE_CYCLES.into(), INSTANT_SLICE_CYCLES.into()) as u32,
        }
    }

    /// The writes that have reached the host's memory so far.
    pub fn memory_writes(machine: &Machine) -> u64 {
        machine.chips().iter().map(|chip| chip.pcie.host_writes()).sum()
    }
}

fn pci_function(machine: &Machine, bus_device_function: u32) -> Option<&Chip> {
    let chip = machine.chips().get(bus_device_function as usize / 8);
    chip.filter(|chip| chip.pcie.is_connected() && bus_device_function.is_multiple_of(8))
}

fn is_linked(machine: &Machine, tile: TileId) -> bool {
    machine.tile(tile).is_some_and(|tile| tile.link().is_some())
}

fn run_slice(
    machine: &mut Machine,
    until: Cycle,
    run: impl FnOnce(&mut Machine, Cycle) -> Stop,
) -> Result<Stop, Fault> {
    match run(machine, until) {
        Stop::Fault(fault) => Err(fault),
        stop => machine.failed_exit().map_or(Ok(stop), Err),
    }
}

fn partial_word(address: u64) -> Breach {
    Breach::rule(format!(
        "an access to part of a word at the PCIe address {address:#x}: registers must be accessed as whole words"
    ))
}
