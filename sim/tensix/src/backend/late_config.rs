//! Tells an observer of configuration that changes under a busy unit.
//!
//! The units here read their configuration as an instruction issues. A card reads some fields at any point in the
//! instruction's life (`PACR.md`), so kernels must wait for the unit before they change those.

use super::Backend;
use crate::config::{BANK_WORDS, Field, View};
use crate::unit::BackendUnit;
use crate::{pack, unpack};
use ttsim_base::{Event, EventLog, EventMask, LateConfig, Site};
use ttsim_traces::Cycle;

const UNITS: [&str; 3] = ["the packer", "unpacker 0", "unpacker 1"];

/// The bank that each busy unit reads, and its words before a write.
pub(crate) struct Before(Box<[Option<(usize, [u32; BANK_WORDS])>; 3]>);

fn late_fields(unit: usize) -> Vec<(&'static str, Field)> {
    unit.checked_sub(1).map_or_else(pack::late_fields, unpack::fields::late_fields)
}

impl Backend {
    /// To be called before anything that may write the configuration.
    #[inline]
    pub(crate) fn before_config_write(&self, now: Cycle, events: &EventLog) -> Option<Before> {
        if events.wants(EventMask::COPROCESSOR) && !self.options.instant { self.busy_banks(now) } else { None }
    }

    #[inline(never)]
    fn busy_banks(&self, now: Cycle) -> Option<Before> {
        let threads = [0, 1, 2].map(|unit: usize| {
            (0..3).find(|&thread| match unit.checked_sub(1) {
                None => now < self.packers.drained_at(thread),
                Some(unpacker) => now < self.unpackers.unpacker_drained_at(unpacker, thread),
            })
        });
        let config = &self.shared.config;
        let bank = |thread| (config.bank_of(thread), *config.view(thread).bank);
        (threads != [None; 3]).then(|| Before(Box::new(threads.map(|thread| thread.map(bank)))))
    }

    #[inline(never)]
    pub(crate) fn after_config_write(&self, before: &Before, site: Site, is_pushed: bool, events: &mut EventLog) {
        let config = &self.shared.config;
        for (unit, (bank, old)) in before.0.iter().enumerate().filter_map(|(unit, it)| Some((unit, it.as_ref()?))) {
            let [old, new] = [old, config.bank(*bank)].map(|bank| View { bank, ..config.view(0) });
            let fields = if old.bank == new.bank { Vec::new() } else { late_fields(unit) };
            if let Some((field, _)) = fields.into_iter().find(|&(_, field)| old.get(field) != new.get(field)) {
                events.push(Event::LateConfig(Box::new(LateConfig { site, is_pushed, field, unit: UNITS[unit] })));
            }
        }
    }
}
