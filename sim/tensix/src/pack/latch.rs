//! The configuration that every `PACR` reads, taken again only when some word has changed.

use super::fields::*;
use super::generator::Generator;
use super::plan::Plan;
use super::variant::Variant;
use crate::config::{Config, View};
use crate::unit::Issued;
use ttsim_base::{Breach, EventLog};

#[derive(Clone, Copy, Debug)]
pub(super) struct Latch {
    version: u64,
    thread: usize,
    pub(super) context: ConfigContext,
    pub(super) plan: Plan,
    pub(super) input: Generator,
    pub(super) dst_offset: usize,
    /// The edge mask, if every row has the same one.
    pub(super) uniform_mask: Option<u16>,
    /// What replaces a datum under an edge mask.
    pub(super) masked: u32,
    pub(super) rows_per_plane: u8,
    /// The last instruction of a plane reads only the rows that are left.
    pub(super) trims_to_plane: bool,
    /// The columns whose exponents the histogram's bins count.
    pub(super) counted: u16,
    /// Rows are converted whole, and neither masked, trimmed nor counted.
    pub(super) takes_fast_path: bool,
}

impl Latch {
    #[inline]
    pub(super) fn is_current(&self, config: &Config, thread: usize, context: ConfigContext) -> bool {
        (self.version, self.thread, self.context) == (config.version(), thread, context)
    }

    /// `old`, brought up to date.
    #[inline(always)]
    pub(super) fn current(
        old: Option<Box<Self>>,
        all: &Config,
        issued: Issued,
        context: ConfigContext,
        events: &mut EventLog,
    ) -> Result<Box<Self>, Breach> {
        match old {
            Some(latch) if latch.is_current(all, issued.thread, context) => Ok(latch),
            stale => Self::relatch(stale, all, issued, context, events),
        }
    }

    /// Keeps the plan of `old` if its words are unchanged, as they usually are.
    #[inline(never)]
    fn relatch(
        old: Option<Box<Self>>,
        all: &Config,
        Issued { thread, site, .. }: Issued,
        context: ConfigContext,
        events: &mut EventLog,
    ) -> Result<Box<Self>, Breach> {
        let config = all.view(thread);
        let plan = match &old {
            Some(old) if old.plan.is_current(config, context) => old.plan,
            _ => Plan::decode(config, context, site, events)?,
        };
        if plan.compresses && config.is(context.concat_mask()) {
            return Err(Breach::not_modelled("compressing with pack_concat_mask, which is undocumented,"));
        }
        if config.is(context.xys_per_tile()) {
            return Err(Breach::not_modelled("ending tiles by pack_xys_per_tile, which is undocumented,"));
        }
        let uniform_mask = uniform_mask(config, context);
        let transposes = config.is(context.yz_transposed()) && !Variant::of(all.arch).masks_transposed_tiles;
        if uniform_mask != Some(u16::MAX) && (plan.forced_mask.is_some() || transposes) {
            let what = "a packer combines edge masks with a Downsample_rate or a transposed tile position";
            events.undefined(site, "Packers/EdgeMasking.md", what);
        }
        let counting = |thread| all.view(thread).own(ENABLE_ACC_STATS) != 0;
        let mut latch = Self {
            version: all.version(),
            thread,
            context,
            plan,
            input: Generator::input(config),
            dst_offset: config.get(context.dst_offset()) as usize,
            uniform_mask: plan.forced_mask.or(uniform_mask),
            masked: plan.conversion.masked(config.is(EDGE_MODE)),
            rows_per_plane: config.get(context.reads_per_xy_plane()) as u8,
            trims_to_plane: config.is(context.auto_set_last_pacr_intf_sel()),
            counted: if (0..3).any(counting) { Variant::of(config.arch).histogram_columns } else { 0 },
            takes_fast_path: false,
        };
        let unmasked = latch.uniform_mask == Some(u16::MAX);
        latch.takes_fast_path = plan.works_on_rows && unmasked && !latch.trims_to_plane && latch.counted == 0;
        let Some(mut reused) = old else { return Ok(Box::new(latch)) };
        *reused = latch;
        Ok(reused)
    }
}

/// The edge mask, if it is plain that position does not matter.
fn uniform_mask(config: View, context: ConfigContext) -> Option<u16> {
    let varies = config.is(FACE_SET_SELECT_ENABLE) || config.is(whole_row_set(config.get(context.row_set_select())));
    (!varies).then_some(config.get(edge_mask(0)) as u16)
}
