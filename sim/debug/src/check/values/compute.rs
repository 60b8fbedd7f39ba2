//! What the coprocessor works on that was never written: operands, Dst and its units' configuration.

use super::copies::Cause;
use crate::check::memory::Memory;
use crate::check::{Kind, State, widen};
use crate::hang::DST_SEMAPHORE;
use std::collections::VecDeque;
use std::ops::Range;
use ttsim_base::{Client, SemaphoreUse, Site};
use ttsim_traces::Cycle;

/// The most that a Tensix semaphore counts to.
const MOST_SECTIONS: usize = 15;

#[derive(Default)]
pub(super) struct Compute {
    /// An unwritten operand of the section of Dst that is being computed, and of each that waits for the packer.
    open: Option<Cause>,
    committed: VecDeque<Option<Cause>>,
    /// Of each unpacker and of the packer.
    formats: [FormatState; 3],
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum FormatState {
    #[default]
    Unused,
    /// The unit has begun to work with one that the launch has not set. Its next access tells the instruction.
    Inherited,
    /// It has been set, or reported.
    Settled,
}

impl Compute {
    #[inline]
    pub(super) fn hand_over(&mut self, semaphore: u8, what: SemaphoreUse) {
        match what {
            _ if semaphore != DST_SEMAPHORE => {}
            SemaphoreUse::Post if self.committed.len() < MOST_SECTIONS => self.committed.push_back(self.open.take()),
            SemaphoreUse::Get => _ = self.committed.pop_front(),
            SemaphoreUse::Init { .. } => self.committed.clear(),
            _ => {}
        }
    }

    #[inline]
    fn format(&mut self, unit: Client) -> &mut FormatState {
        &mut self.formats[if let Client::Unpacker(unpacker) = unit { usize::from(unpacker % 2) } else { 2 }]
    }

    pub(super) fn set_format(&mut self, unit: Client) {
        *self.format(unit) = FormatState::Settled;
    }

    #[inline]
    pub(super) fn use_format(&mut self, unit: Client) {
        if *self.format(unit) == FormatState::Unused {
            *self.format(unit) = FormatState::Inherited;
        }
    }
}

impl State {
    #[inline]
    pub(super) fn use_operand(&mut self, tile: u16, site: Site, at: Cycle, range: &Range<u64>) -> Option<()> {
        let values = self.values.tile(tile);
        let gap = values.l1.written.first_gap(range).filter(|_| values.launch.compute.open.is_none())?;
        let trace = self.kernel_trace(tile, site, at, true).filter(|_| self.values.has_users_kernel(tile))?;
        // An operand may be one face, and the report is to tell of its whole page.
        let buffer = self.tile(tile).launch.as_ref().and_then(|launch| launch.buffers_at(gap.start).next());
        let page_end = buffer.and_then(|it| {
            let offset = (gap.start + 1 - u64::from(it.memory.start)).checked_next_multiple_of(it.page_bytes.into())?;
            Some(u64::from(it.memory.start) + offset)
        });
        let gap = self.values.tile(tile).l1.written.first_gap(&(gap.start..page_end.unwrap_or(0).max(gap.end)))?;
        let mut cause = self.cause_of(Memory::L1(tile), &gap, ("the operation", trace));
        cause.is_computed = true;
        self.values.tile(tile).launch.compute.open = Some(cause);
        Some(())
    }

    /// A packer has written these bytes.
    #[inline]
    pub(super) fn pack(&mut self, tile: u16, site: Site, at: Cycle, range: &Range<u32>) {
        self.check_configured(tile, site, at, Client::Packer);
        let compute = &self.values.tile(tile).launch.compute;
        if let Some(cause) = compute.committed.front().unwrap_or(&compute.open).clone()
            && let Some(trace) = self.kernel_trace(tile, site, at, true)
        {
            self.put_unwritten(Memory::L1(tile), &widen(range), cause, ("the pack", trace));
        }
    }

    #[inline]
    pub(super) fn check_configured(&mut self, tile: u16, site: Site, at: Cycle, unit: Client) {
        if *self.values.tile(tile).launch.compute.format(unit) == FormatState::Inherited
            && let Some(trace) = self.kernel_trace(tile, site, at, true)
        {
            self.values.tile(tile).launch.compute.set_format(unit);
            let (deed, unit) = match unit {
                Client::Unpacker(unpacker) => ("the unpack", format!("unpacker {unpacker}")),
                _ => ("the pack", "the packer".into()),
            };
            self.reports.report(Kind::NeverWritten, (deed, trace), None, || {
                format!(
                    "the configuration of {unit} was never written in this launch, so its format is left over from \
                     earlier kernels"
                )
            });
        }
    }

    pub(super) fn use_unwritten_dst(&mut self, tile: u16, site: Site, at: Cycle) -> Option<()> {
        self.reports.report(
            Kind::NeverWritten,
            ("the operation", self.kernel_trace(tile, site, at, true)?),
            None,
            || "Dst is packed or accumulated onto, but was never written or cleared".into(),
        );
        Some(())
    }
}
