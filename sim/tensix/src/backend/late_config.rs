//! Tells an observer of configuration that changes under a busy unit.
//!
//! The units here read their configuration as an instruction issues. A card reads some fields at any point in the
//! instruction's life (`PACR.md`), so kernels must wait for the unit before they change those.

use super::Backend;
use crate::config::Field;
use crate::unit::BackendUnit;
use crate::{pack, unpack};
use std::sync::LazyLock;
use ttsim_base::{Event, EventLog, EventMask, LateConfig, Site};
use ttsim_traces::Cycle;

const UNITS: [&str; 3] = ["the packer", "unpacker 0", "unpacker 1"];

/// For each unit, the fields and their names.
static FIELDS: LazyLock<[Vec<(&str, Field)>; 3]> =
    LazyLock::new(|| [pack::late_fields(), unpack::fields::late_fields(0), unpack::fields::late_fields(1)]);

/// For each busy unit: its index, the thread that it works for, and the values of its fields before a write.
pub(crate) struct Before(Vec<(usize, usize, Vec<u32>)>);

impl Backend {
    /// To be called before anything that may write the configuration.
    #[inline]
    pub(crate) fn before_config_write(&self, now: Cycle, events: &EventLog) -> Option<Before> {
        if events.wants(EventMask::COPROCESSOR) && !self.options.instant { self.busy_units(now) } else { None }
    }

    fn late_values(&self, unit: usize, thread: usize) -> impl Iterator<Item = u32> {
        let view = self.shared.config.view(thread);
        FIELDS[unit].iter().map(move |&(_, field)| view.get(field))
    }

    #[inline(never)]
    fn busy_units(&self, now: Cycle) -> Option<Before> {
        let busy = |unit: usize| {
            let thread = (0..3).find(|&thread| match unit.checked_sub(1) {
                None => now < self.packers.drained_at(thread),
                Some(unpacker) => now < self.unpackers.unpacker_drained_at(unpacker, thread),
            })?;
            Some((unit, thread, self.late_values(unit, thread).collect()))
        };
        Some(Before((0..UNITS.len()).filter_map(busy).collect())).filter(|before| !before.0.is_empty())
    }

    #[inline(never)]
    pub(crate) fn after_config_write(&self, before: &Before, site: Site, is_pushed: bool, events: &mut EventLog) {
        for &(unit, thread, ref old) in &before.0 {
            if let Some(index) = self.late_values(unit, thread).zip(old).position(|(new, old)| new != *old) {
                let (field, unit) = (FIELDS[unit][index].0, UNITS[unit]);
                events.push(Event::LateConfig(Box::new(LateConfig { site, is_pushed, field, unit })));
            }
        }
    }
}
