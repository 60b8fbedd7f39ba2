//! The first NaN and the first infinity that a kernel computes.

use crate::check::events::CLASSES;
use crate::check::{Checker, Kind, State};
use ttsim_base::{EventMask, NonFinite, Site};
use ttsim_machine::Machine;
use ttsim_traces::Cycle;

/// A tile's four faces lie one below the other in Dst.
const FACE_SIDE: u16 = 16;
const TILE_ROWS: u16 = 4 * FACE_SIDE;

impl Checker {
    /// Looks for them too, which makes the Matrix Unit far slower.
    pub fn find_non_finite(&self, machine: &mut Machine) {
        for tile in Vec::from_iter(machine.tiles().filter(|view| view.logical().is_some()).map(|view| view.id())) {
            machine.set_interest(&self.0, tile, CLASSES | EventMask::NON_FINITE);
        }
    }
}

impl State {
    pub(super) fn report_non_finite(&mut self, tile: u16, site: Site, at: Cycle, found: NonFinite) -> Option<()> {
        let (NonFinite { row, column, lane, .. }, value) = (found, f32::from_bits(found.bits));
        let (kind, before) = (usize::from(value.is_infinite()), self.reports.findings.len());
        let trace = self.kernel_trace(tile, site, at, true).filter(|_| !self.values.has_non_finite[kind])?;
        self.reports.report(Kind::NonFinite, ("the operation", trace), None, || {
            let maker = lane.map_or("the Matrix Unit".into(), |lane| format!("lane {lane} of the SFPU"));
            let face = row % TILE_ROWS / FACE_SIDE;
            format!(
                "the first {}: {maker} writes {value} to row {}, column {} of tile {} of Dst",
                ["NaN", "infinity"][kind],
                face / 2 * FACE_SIDE + row % FACE_SIDE,
                face % 2 * FACE_SIDE + u16::from(column),
                row / TILE_ROWS
            )
        });
        // One that is suppressed leaves the search on.
        self.values.has_non_finite[kind] = self.reports.findings.len() > before;
        Some(())
    }
}
