//! The instructions that `SFPLOADMACRO` has scheduled. `SFPLOADMACRO.md`

use super::Context;
use super::format::Format;
use super::lane_config::{LaneConfig, MISC, SEQUENCES, TEMPLATES};
use super::lanes::{ALL_LANES, Mask, has};
use super::lreg::STAGING;
use super::operation::{Operation, SubUnit};
use crate::unit::Issued;
use borsh::{BorshDeserialize, BorshSerialize};
use ttsim_isa::tensix::sfpu::{SfpLoadMacro, SfpNop, SfpStore};
use ttsim_isa::tensix::{self, Unit};

/// Where the fields of `LoadMacroConfig.Misc` start, after `StoreMod0`.
const USES_LOAD_MOD0_SHIFT: usize = 4;
const DELAY_KIND_SHIFT: usize = 8;

/// One sub-unit's byte of a macro's sequence.
#[derive(Clone, Copy)]
struct Step {
    choice: u8,
    delay: u8,
    /// The result, or the value to store, is in the staging register.
    staged: bool,
    /// The loaded register replaces VB and not VC. A store keeps its own register.
    alternate: bool,
}

impl Step {
    fn new(bits: u8) -> Self {
        Self { choice: bits & 7, delay: bits >> 3 & 7, staged: bits & 0x40 != 0, alternate: bits & 0x80 != 0 }
    }
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Scheduled {
    operation: Operation,
    /// At zero, it executes in the next cycle.
    delay: u8,
}

/// Lanes with equal macros share an entry, so there is seldom more than one for a sub-unit and a delay.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Schedule(Vec<Scheduled>);

impl Schedule {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn holds_work_of(&self, thread: usize) -> bool {
        self.0.iter().any(|entry| entry.operation.issued.thread == thread)
    }

    /// The lanes whose delays count instructions, and not cycles, for now.
    #[inline]
    fn counting_instructions(&self, config: &LaneConfig) -> Mask {
        self.0.iter().filter(|entry| entry.delay != 0).fold(0, |lanes, Scheduled { operation, .. }| {
            let misc = config.word(MISC)[operation.lanes.trailing_zeros() as usize];
            if has(misc, DELAY_KIND_SHIFT + operation.sub_unit as usize) { lanes | operation.lanes } else { lanes }
        })
    }

    /// Whether a cycle in which nothing is issued changes anything.
    #[inline]
    pub(super) fn runs_without_issue(&self, config: &LaneConfig) -> bool {
        self.0.iter().any(|entry| entry.delay == 0) || {
            let waiting = self.counting_instructions(config);
            self.0.iter().any(|entry| entry.operation.lanes & waiting == 0)
        }
    }

    /// Passes one cycle, and moves the operations that execute in it to `due`.
    #[inline]
    pub(super) fn tick(&mut self, issued: bool, config: &LaneConfig, due: &mut Vec<Operation>) {
        let waiting = if issued { 0 } else { self.counting_instructions(config) };
        self.0.retain_mut(|entry| {
            if entry.delay == 0 {
                due.push(entry.operation);
                return false;
            }
            entry.delay -= u8::from(entry.operation.lanes & waiting == 0);
            true
        });
    }

    /// Schedules the sequence of the macro whose load is `load`.
    #[inline(never)]
    pub(super) fn start(&mut self, load: &Operation, config: &LaneConfig, context: &mut Context) {
        let sequences = config.word(SEQUENCES + SfpLoadMacro::decode(load.issued.word).macro_index);
        let mut remaining = ALL_LANES;
        while remaining != 0 {
            let column = remaining.trailing_zeros() as usize;
            let lanes = config.lanes_with_macros_of(column);
            remaining &= !lanes;
            let sub_units = [SubUnit::Simple, SubUnit::Mad, SubUnit::Round, SubUnit::Store];
            for (sub_unit, bits) in sub_units.into_iter().zip(sequences[column].to_le_bytes()) {
                let step = Step::new(bits);
                if step.choice == 0 && step.delay == 0 {
                    continue;
                }
                self.forget(sub_unit, step.delay, lanes);
                if let Some(operation) = instantiate(load, sub_unit, step, config, column, context) {
                    self.0.push(Scheduled { operation: Operation { lanes, ..operation }, delay: step.delay });
                }
            }
        }
    }

    #[inline]
    fn forget(&mut self, sub_unit: SubUnit, delay: u8, lanes: Mask) {
        let clashes = |entry: &Scheduled| entry.delay == delay && entry.operation.sub_unit == sub_unit;
        if self.0.iter().any(clashes) {
            self.0.iter_mut().filter(|entry| clashes(entry)).for_each(|entry| entry.operation.lanes &= !lanes);
            self.0.retain(|entry| entry.operation.lanes != 0);
        }
    }
}

/// The operation that one step of a macro asks of `sub_unit` in `column`, if any.
#[inline(always)]
fn instantiate(
    load: &Operation,
    sub_unit: SubUnit,
    step: Step,
    config: &LaneConfig,
    column: usize,
    context: &mut Context,
) -> Option<Operation> {
    let word = match step.choice {
        0 => return None,
        1 => {
            load.undefined(context, "SFPLOADMACRO.md", "a macro chose instruction 1, which is reserved");
            return None;
        }
        2 => SfpNop {}.encode(),
        3 => SfpStore::default().encode(),
        template => config.word(TEMPLATES + template - 4)[column],
    };
    let mut operation = Operation::new(context.arch(), Issued { word, ..load.issued });
    let fits =
        operation.sub_unit == sub_unit && tensix::row(context.arch(), word).is_some_and(|row| row.unit == Unit::Sfpu);
    if sub_unit == SubUnit::Store {
        if !fits {
            load.undefined(context, "SFPLOADMACRO.md", "a macro gave the store sub-unit something other than SFPSTORE");
            return None;
        }
        let (misc, SfpLoadMacro { macro_index, .. }) =
            (config.word(MISC)[column], SfpLoadMacro::decode(load.issued.word));
        operation.window = load.window;
        if !has(misc, USES_LOAD_MOD0_SHIFT + usize::from(macro_index)) {
            operation.window.format = Format::new(misc as u8 % 16, context.shared.config.view(load.issued.thread));
        }
        operation.window.claim(&mut context.shared.dst);
        operation.vd = match step {
            Step { staged: true, .. } => STAGING,
            Step { alternate: true, .. } => operation.vd,
            _ => load.vd,
        };
        return Some(operation);
    }
    if !fits {
        (operation.issued.word, operation.sub_unit) = (SfpNop {}.encode(), sub_unit);
    }
    *(if step.alternate { &mut operation.vb } else { &mut operation.vc }) = load.vd;
    Some(Operation { vd: load.vd, target: if step.staged { STAGING } else { load.vd }, ..operation })
}
