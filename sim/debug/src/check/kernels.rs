//! Where kernels and launches begin and end. Only kernels are checked: firmware has its own ways to keep order.

use super::calls::{Position, Trace};
use super::clock::CoreIndex;
use super::{Kind, State};
use std::ops::Range;
use ttsim_base::{CoreKind, Site};
use ttsim_chip::{Activity, TileView};
use ttsim_traces::Cycle;

/// What a core is running.
#[derive(Clone, Default)]
pub(super) enum Role {
    /// Nothing that is known.
    #[default]
    Unknown,
    /// Firmware, at these addresses, after a kernel whose Tensix instructions may still be at work.
    Firmware(Range<u32>),
    /// A kernel of the runtime's own.
    System,
    /// One of the fabric's routers. Order is followed through it, but it manages its own memory.
    Router,
    Kernel,
}

impl Role {
    fn is_traced(&self) -> bool {
        matches!(self, Self::Kernel | Self::Router)
    }

    pub(super) fn is_router(&self) -> bool {
        matches!(self, Self::Router)
    }

    fn has_calls(&self) -> bool {
        matches!(self, Self::Kernel | Self::Router | Self::System)
    }

    /// Whether the instruction at `pc`, or the Tensix instruction that it `pushed`, is a kernel's.
    pub(super) fn answers_for(&self, pc: u32, pushed: bool) -> bool {
        match self {
            Self::Kernel | Self::Router => true,
            Self::Firmware(text) => pushed && !text.contains(&pc),
            Self::Unknown | Self::System => false,
        }
    }
}

impl State {
    /// Takes the cores that a loader has started for kernels.
    pub(super) fn adopt_started_cores(&mut self, view: TileView) {
        let Some(tile) = self.tile_at(view.id()) else { return };
        if self.tile(tile).is_ethernet && !self.sources.is_loaded(view.id()) {
            return;
        }
        for kind in view.cores().map(|core| core.kind).filter(|&kind| view.activity(kind) != Activity::Stopped) {
            self.begin_kernel(view, CoreIndex { tile, kind }, view.site(kind).pc, Cycle::ZERO);
        }
    }

    pub(super) fn restart(&mut self, view: TileView, core: CoreIndex, pc: u32, at: Cycle) {
        self.core_mut(core).role = Role::Unknown;
        if core.kind == CoreKind::Brisc || self.tile(core.tile).is_ethernet {
            let tile = self.tile_mut(core.tile);
            (tile.firmware, tile.launch) = (None, None);
        } else if u64::from(pc) >= self.l1_bytes {
            // Firmware enters a kernel in an instruction RAM by a reset, and the kernel returns as if from a call.
            self.call(view, core, pc, pc, at);
        }
    }

    fn firmware_text(&self, tile: u16) -> Option<Range<u32>> {
        Some(self.tile(tile).firmware.as_ref()?.as_ref()?.text.clone())
    }

    pub(super) fn call(&mut self, view: TileView, core: CoreIndex, pc: u32, target: u32, at: Cycle) {
        let tile = &mut self.tiles[usize::from(core.tile)];
        let state = &mut tile.cores[core.kind.index()];
        if state.role.has_calls() {
            return self.reports.calls.call(&mut state.position, pc);
        }
        if tile.is_ethernet {
            return self.call_in_ethernet_firmware(view, core, target, at);
        }
        let firmware = tile.firmware.get_or_insert_with(|| self.sources.firmware(view));
        if firmware.as_ref().is_some_and(|firmware| !firmware.text.contains(&target)) {
            self.begin_kernel(view, core, target, at);
        }
    }

    fn call_in_ethernet_firmware(&mut self, view: TileView, core: CoreIndex, target: u32, at: Cycle) {
        if self.tile(core.tile).firmware_functions.contains(&target) {
            return;
        }
        let code = self.sources.code(view, Site { core: core.kind, pc: target });
        if code.is_some_and(|code| code.is_router || !code.is_system) {
            self.begin_kernel(view, core, target, at);
        } else {
            self.tile_mut(core.tile).firmware_functions.insert(target);
        }
    }

    pub(super) fn is_router(&self, core: CoreIndex) -> bool {
        self.core(core).role.is_router()
    }

    pub(super) fn leave(&mut self, view: TileView, core: CoreIndex, site: Site, at: Cycle) {
        let state = &mut self.tiles[usize::from(core.tile)].cores[core.kind.index()];
        if !state.role.has_calls() || self.reports.calls.leave(&mut state.position) {
            return;
        }
        let (firmware, is_ethernet) = (self.firmware_text(core.tile), self.tile(core.tile).is_ethernet);
        if firmware.is_none() && (!is_ethernet || self.sources.is_loaded(view.id())) {
            return;
        }
        let kernel = self.trace(core.tile, site, at, false);
        kernel.into_iter().for_each(|trace| self.end_kernel(trace));
        self.core_mut(core).role = kernel.and(firmware).map_or(Role::Unknown, Role::Firmware);
        if is_ethernet {
            self.end_launch(core.tile);
        }
    }

    fn begin_kernel(&mut self, view: TileView, core: CoreIndex, entry: u32, at: Cycle) {
        let code = self.sources.code(view, Site { core: core.kind, pc: entry });
        let role = match &code {
            Some(code) if code.is_router => Role::Router,
            Some(code) if code.is_system => Role::System,
            _ => Role::Kernel,
        };
        let number = self.sources.launch_number(view, core.kind, code.as_ref());
        self.reports.begin_kernel(core, at, number);
        self.begin_values(view, core, code.as_ref(), number);
        let position = Position::new(self.reports.calls.entry(code));
        if self.tile(core.tile).launch.is_none() && role.is_traced() {
            self.begin_launch(view, core.tile, at);
        }
        let tile = &mut self.tiles[usize::from(core.tile)];
        self.routers.extend((tile.is_ethernet && matches!(role, Role::Router)).then_some(core.tile));
        let state = &mut tile.cores[core.kind.index()];
        (state.role, state.position) = (role, position);
        state.recent_writes = Default::default();
        state.clock.join(&self.finished);
    }

    fn begin_launch(&mut self, view: TileView, index: u16, at: Cycle) {
        self.check_responses(index);
        self.forget_finished(index);
        let (launch, tile) = (self.sources.launch(view), self.tile_mut(index));
        // Other tiles may still be in the last launch, but not in the one before.
        tile.shadow.words.remove_before(tile.launched_at);
        tile.protected_end = launch.protected.iter().map(|(range, _)| range.end).fold(launch.null_bytes, u32::max);
        (tile.launch, tile.launched_at) = (Some(launch), at);
        tile.private.clear();
        (tile.buffers, tile.padding, tile.dst, tile.flags, tile.niu_users) = Default::default();
    }

    /// A kernel that was loaded early waits for the go message, and the firmware answers there when all are done.
    #[inline]
    pub(super) fn touch_go_message(&mut self, core: CoreIndex, address: u32, write: bool) {
        let tile = &mut self.tiles[usize::from(core.tile)];
        if !matches!(&tile.firmware, Some(Some(firmware)) if firmware.go_messages.contains(&address)) {
            return;
        }
        let state = &mut tile.cores[core.kind.index()];
        if state.role.is_traced() {
            state.clock.join(&self.finished);
        } else if write {
            self.end_launch(core.tile);
        }
    }

    fn end_launch(&mut self, index: u16) {
        let tile = &mut self.tiles[usize::from(index)];
        if tile.launch.take().is_none() {
            return;
        }
        let mut all = super::Clock::on(index);
        for (kind, state) in CoreKind::ALL.into_iter().zip(&mut tile.cores) {
            all.join_own(&state.clock);
            // Routers are in no launch, so what they have done for this one ends with it.
            self.routers.iter().for_each(|&router| self.finished.join_tile(&state.clock, router));
            state.end_epoch(kind);
        }
        self.finished.join(&all);
    }

    pub(super) fn move_stack(&mut self, trace: Trace, from: u32, to: u32) {
        let Some(launch) = &self.tiles[usize::from(trace.core.tile)].launch else { return };
        let floors = &launch.stack_floors[trace.core.kind.index()];
        if let Some(floor) = floors.iter().filter(|&&floor| to < floor && floor <= from).max() {
            self.reports.report(Kind::StackOverflow, ("the new frame", trace), None, || {
                let (core, frame, excess) = (trace.core.kind, from - to, floor - to);
                format!(
                    "{core}'s stack grows by {frame} bytes to {to:#x}, which is {excess} bytes below the stack's limit \
                     at {floor:#x}"
                )
            });
        }
    }
}
