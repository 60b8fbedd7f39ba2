//! `SFPCONFIG.md`

use super::lane_config::{LANE_CONFIG, MISC, SEQUENCES, TEMPLATES};
use super::lanes::{COLUMNS, has, lanes_where, lanewise, whole_columns};
use super::lreg::{PROGRAMMABLE, PROGRAMMABLE_DEFAULTS};
use super::operation::{Operation, mode_bits};
use super::{Context, Datapath};
use ttsim_isa::tensix::sfpu::SfpConfig;

impl Datapath {
    /// `SFPCONFIG`.
    #[inline(never)]
    pub(super) fn configure(
        &mut self,
        operation: &Operation,
        SfpConfig { imm16, mod1, .. }: SfpConfig,
        context: &mut Context,
    ) {
        let [immediate_value, or, and, immediate_mask] = mode_bits(mod1);
        let chosen = lanes_where!(|lane| !immediate_mask || has(imm16, lane % COLUMNS * 2));
        let lanes = chosen & whole_columns(self.flags.enabled()) & operation.lanes;
        let (number, first_row) = (operation.vd, self.lregs[0]);
        let value = |column: usize| if immediate_value { imm16 } else { first_row[column] };
        let combined = |column, old: u32| match (or, and) {
            (false, false) => value(column),
            (true, false) => old | value(column),
            (false, true) => old & value(column),
            (true, true) => old ^ value(column),
        };
        match number {
            TEMPLATES..SEQUENCES => self.config.change(number, lanes, |column, _| first_row[column]),
            SEQUENCES..MISC => self.config.change(number, lanes, |column, _| value(column)),
            MISC => self.config.change(number, lanes, |column, old| combined(column, old) & 0xFFF),
            PROGRAMMABLE..LANE_CONFIG => {
                let default = PROGRAMMABLE_DEFAULTS[usize::from(number - PROGRAMMABLE)];
                let values = lanewise!(|lane| if immediate_value { default } else { first_row[lane % COLUMNS] });
                self.lregs.write_any(number, lanes, values);
            }
            LANE_CONFIG => {
                let out_of_reach = if immediate_value { !0xFFFF } else { 0 };
                self.config
                    .change(number, lanes, |column, old| (combined(column, old) | old & out_of_reach) & 0x3_FFFF);
                context.shared.dst.unmoved_columns = self.config.decode();
            }
            _ => operation.undefined(context, "SFPCONFIG.md", "SFPCONFIG wrote to word 9 or 10, which does not exist"),
        }
    }
}
