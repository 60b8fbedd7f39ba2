//! The checks of values and not of their order: what was never written, the bounds and lives of tensors, and NaNs.

mod arguments;
mod compute;
mod copies;
mod flow;
mod layout;
mod loads;
mod non_finite;
mod tensors;
mod traces;
mod uploads;
mod written;

use super::clock::CoreIndex;
use super::memory::Memory;
use super::{State, widen};
use crate::code::Code;
use crate::metalium::Package;
use crate::sources::Sources;
use crate::spans::Spans;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use ttsim_base::{Client, CoreKind, Event, EventMask, L1, Origin, Site, TileId};
use ttsim_chip::{TileKind, TileView};
use ttsim_machine::{Batch, Machine};
use ttsim_traces::Cycle;
use written::WrittenBytes;

/// What is wanted of a tile whose kernels are not checked: who writes to DRAM and to the other tiles.
pub(super) fn classes_of(kind: TileKind) -> EventMask {
    match kind {
        TileKind::Dram(_) => EventMask::HOST,
        _ => EventMask::NOC_COMMANDS,
    }
}

pub(super) struct Values {
    tiles: Vec<TileValues>,
    /// By chip and channel.
    dram: Vec<Vec<Contents>>,
    /// The size of a bank, of which a DRAM channel has one or two.
    bank_bytes: u64,
    channel_banks: u64,
    flows: loads::Flows,
    layouts: layout::Layouts,
    uploads: uploads::Uploads,
    /// Whether any [`Contents::overwritten`] has ever had an entry.
    has_overwritten: bool,
    /// Whether each program is the user's, by the address of its image, which the tree of calls keeps alive.
    is_users: HashMap<usize, bool>,
    /// Whether a NaN has been reported, and an infinity.
    has_non_finite: [bool; 2],
}

/// What is known of one memory's bytes.
struct Contents {
    written: WrittenBytes,
    /// For the bytes that count as unwritten though something has been put there, where that came from.
    causes: Spans<copies::Cause>,
    overwritten: Spans<traces::Overwrite>,
}

struct TileValues {
    l1: Contents,
    /// For the bytes that the host or its dispatcher has written, where that write ended.
    outside_writes: Spans<u64>,
    cores: [CoreValues; 5],
    launch: LaunchValues,
}

#[derive(Default)]
struct CoreValues {
    arguments: arguments::Lists,
    loaded: Vec<loads::Loaded>,
}

/// What lasts for one launch.
#[derive(Default)]
struct LaunchValues {
    /// The kernels so far, each `None` if it is not known.
    kernels: Vec<Option<Code>>,
    tensors: tensors::Tensors,
    compute: compute::Compute,
}

impl Contents {
    fn new(bytes: u64) -> Self {
        Self { written: WrittenBytes::new(bytes), causes: Spans::default(), overwritten: Spans::default() }
    }
}

impl Values {
    pub(super) fn new(machine: &Machine, sources: &Sources, tiles: &[TileId]) -> Self {
        let (spec, loaded) = (machine.spec(), sources.annotations().present_layout().live);
        let contents = |bytes, in_l1| {
            let mut contents = Contents::new(bytes);
            let tensors = loaded.iter().filter(|tensor| tensor.in_l1 == in_l1);
            tensors.filter_map(|tensor| tensor.range()).for_each(|range| contents.written.set(&range));
            contents
        };
        let tile = |view: TileView| {
            // An Ethernet tile's base firmware has written what it will, so all of its L1 counts as written.
            let mut l1 = contents(view.logical().map_or(0, |_| view.l1().len() as u64), true);
            l1.written.set(&(0..L1::BOOT_BYTES.into()));
            if sources.is_loaded(view.id()) {
                sources.launch(view).loaded.iter().for_each(|range| l1.written.set(&widen(range)));
            }
            let (outside_writes, cores, launch) = Default::default();
            TileValues { l1, outside_writes, cores, launch }
        };
        let channels = |count| (0..count).map(|_| contents(spec.dram_channel_bytes, false)).collect();
        // TT-Metalium makes two banks of each of Wormhole's channels.
        let channel_banks = if sources.has_host() { spec.arch.pick(1, 2) } else { 1 };
        let (flows, layouts, uploads, is_users) = Default::default();
        Self {
            tiles: tiles.iter().filter_map(|&id| machine.tile(id)).map(tile).collect(),
            dram: machine.chips().iter().map(|chip| channels(chip.spec().dram_channels())).collect(),
            bank_bytes: spec.dram_channel_bytes / channel_banks,
            channel_banks,
            flows,
            layouts,
            uploads,
            has_overwritten: false,
            is_users,
            has_non_finite: [false; 2],
        }
    }

    pub(super) fn forget_findings(&mut self) {
        self.has_non_finite = [false; 2];
    }

    #[inline]
    fn tile(&mut self, index: u16) -> &mut TileValues {
        &mut self.tiles[usize::from(index)]
    }

    #[inline]
    fn core(&mut self, core: CoreIndex) -> &mut CoreValues {
        &mut self.tile(core.tile).cores[core.kind.index()]
    }

    #[inline]
    fn contents(&mut self, memory: Memory) -> &mut Contents {
        match memory {
            Memory::L1(tile) => &mut self.tile(tile).l1,
            Memory::Dram(chip, channel) => &mut self.dram[chip.index()][channel],
        }
    }

    #[inline]
    fn write(&mut self, memory: Memory, range: &Range<u64>) {
        self.contents(memory).written.set(range);
        if self.has_overwritten {
            self.contents(memory).overwritten.remove(range);
        }
    }

    /// A write by the host, or by a program that is no kernel.
    fn write_from_outside(&mut self, memory: Memory, range: &Range<u64>) {
        self.write(memory, range);
        if let Memory::L1(tile) = memory {
            self.tile(tile).outside_writes.append(range, range.end, |_| true);
        }
    }

    /// The number of the bank that has some bytes, if they are in DRAM, and their addresses in it.
    #[inline]
    fn in_bank(&self, memory: Memory, range: &Range<u64>) -> (u64, Range<u64>) {
        let Memory::Dram(_, channel) = memory else { return (0, range.clone()) };
        let nth = u64::from(range.start >= self.bank_bytes);
        let offset = nth * self.bank_bytes;
        (channel as u64 * self.channel_banks + nth, range.start - offset..range.end - offset)
    }

    /// Whether one of the launch's kernels is not TT-NN's own. Those fill their padding from anywhere, so what cannot be
    /// told from padding is followed only for the others.
    fn has_users_kernel(&mut self, tile: u16) -> bool {
        self.tiles[usize::from(tile)].launch.kernels.iter().flatten().any(|code| {
            let is_users = || {
                crate::metalium::kernel_name(code.image.name().as_ref()).is_none()
                    || Package::of(code).is_some_and(|package| !package.has_kernel())
            };
            *self.is_users.entry(Arc::as_ptr(&code.image).addr()).or_insert_with(is_users)
        })
    }
}

impl State {
    /// Called as a core enters a program, before the tile's launch is known. `number` is that in the launch message.
    pub(super) fn begin_values(&mut self, view: TileView, core: CoreIndex, code: Option<&Code>, number: u32) {
        *self.values.core(core) = CoreValues::default();
        if code.is_some_and(|code| code.is_system || code.is_router) {
            return;
        }
        let area = self.find_arguments(view, core, code);
        if self.tile(core.tile).launch.is_none() {
            let tensors = self.find_tensors(view, core.tile, number, area);
            self.values.tile(core.tile).launch = LaunchValues { tensors, ..LaunchValues::default() };
        }
        let kernels = &mut self.values.tile(core.tile).launch.kernels;
        kernels.truncate(CoreKind::ALL.len());
        kernels.push(code.cloned());
    }

    /// The events of a tile whose kernels are not checked, or of DRAM.
    pub(super) fn take_outside_writes(&mut self, batch: &Batch) {
        for (_, event) in batch.events() {
            match (event, self.memory_at(batch.tile)) {
                (Event::Host(access), Some(memory)) if access.writes => {
                    let range = access.address..access.address.saturating_add(access.data.len() as u64);
                    self.values.write(memory, &range);
                    self.values.uploads.add(self.values.in_bank(memory, &range).1);
                }
                (Event::Command(request), _) => self.pass_on(None, request),
                _ => {}
            }
        }
    }

    /// Takes each event of a checked tile, before the checks of order do.
    #[inline]
    pub(super) fn follow_values(&mut self, view: TileView, tile: u16, at: Cycle, event: &Event) {
        let id = |site: Site| CoreIndex { tile, kind: site.core };
        match *event {
            Event::Read(Origin { client: Client::Core(_), site }, ref range) => {
                self.step_loaded(view, id(site), site.pc, at, event);
                self.check_load(view, id(site), site.pc, at, range);
                self.check_own_tensors(tile, site, at, Client::Core(site.core), range, false);
            }
            Event::Read(Origin { client: client @ Client::Unpacker(_), site }, ref range) => {
                self.check_configured(tile, site, at, client);
                self.check_own_tensors(tile, site, at, client, range, false);
            }
            // A transfer is followed as a whole, at its command.
            Event::Write(Origin { client: Client::Noc(..), .. }, _) => {}
            Event::Write(Origin { client: Client::Host, .. }, ref range) => {
                self.values.write_from_outside(Memory::L1(tile), &widen(range));
            }
            Event::Write(Origin { client, site }, ref range) => {
                self.values.write(Memory::L1(tile), &widen(range));
                match client {
                    Client::Core(_) => self.step_loaded(view, id(site), site.pc, at, event),
                    Client::Packer => self.pack(tile, site, at, range),
                    _ => return,
                }
                self.check_own_tensors(tile, site, at, client, range, true);
            }
            Event::Call(site, _)
            | Event::Return(site, _)
            | Event::Load(site, ..)
            | Event::Store(site, ..)
            | Event::Push(site) => {
                self.step_loaded(view, id(site), site.pc, at, event);
            }
            Event::Command(ref request) => {
                self.step_loaded(view, id(request.site), request.site.pc, at, event);
                match self.kernel_trace(tile, request.site, at, false) {
                    Some(trace) => self.transfer_values(trace, request),
                    None => self.pass_on(Some(tile), request),
                }
            }
            Event::Operand(site, ref range) => _ = self.use_operand(tile, site, at, &widen(range)),
            Event::Semaphore(_, index, what) => self.values.tile(tile).launch.compute.hand_over(index, what),
            Event::Configured(unit) => self.values.tile(tile).launch.compute.set_format(unit),
            Event::Format(unit, _) => self.values.tile(tile).launch.compute.use_format(unit),
            Event::UnwrittenDst(site) => _ = self.use_unwritten_dst(tile, site, at),
            Event::NonFinite(site, found) => _ = self.report_non_finite(tile, site, at, found),
            _ => {}
        }
    }

    /// Routers use their memory by rules of their own.
    fn kernel_trace(&self, tile: u16, site: Site, at: Cycle, pushed: bool) -> Option<super::calls::Trace> {
        self.trace(tile, site, at, pushed).filter(|trace| !self.is_router(trace.core))
    }
}
