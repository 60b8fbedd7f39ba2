//! Named latencies, widths and depths, each with its source.

use std::ops::RangeInclusive;

/// How a parameter's value is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The manual states it.
    Documented,
    /// A source gives it roughly, indirectly, or only for another chip.
    Approximate,
    /// Read from published timings of a card.
    Measured,
    /// Chosen so that simulations of these rows agree with cards.
    Fitted(Rows),
    /// Nothing published gives it, and it was fitted to nothing.
    Assumed,
    /// It sets how the simulator works, and no card has it.
    Simulator,
}

impl Basis {
    /// The word that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Documented => "documented",
            Self::Approximate => "approximate",
            Self::Measured => "measured",
            Self::Fitted(_) => "fitted",
            Self::Assumed => "assumed",
            Self::Simulator => "simulator",
        }
    }

    /// The rows that a value was fitted to, if it was.
    pub fn fitted_to(self) -> Option<Rows> {
        if let Self::Fitted(rows) = self { Some(rows) } else { None }
    }
}

/// A group of the cards' published timings, which `tests/calibration` can simulate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    /// The table, such as `dram`.
    pub table: &'static str,
    /// The group in it, such as `dram_core`.
    pub group: &'static str,
}

impl Rows {
    /// The directory of the tables, relative to the repository's root.
    pub const DIRECTORY: &str = "tests/calibration/tables";

    /// The table's file, relative to the repository's root.
    pub fn path(self) -> String {
        format!("{}/{}.csv", Self::DIRECTORY, self.table)
    }
}

/// A chip's own value of a parameter.
#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    /// The value.
    pub value: u32,
    /// How it is known.
    pub basis: Basis,
    /// Where it was found, or why it was chosen. For a fitted value, which rows of the group decide it.
    pub source: &'static str,
}

/// One row of a parameter table.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// `unit.field`, such as `noc.hop_cycles`.
    pub name: &'static str,
    /// What it means.
    pub meaning: &'static str,
    /// The values that the model can work with.
    pub range: RangeInclusive<u32>,
    /// Whether only powers of two are possible.
    pub power_of_two: bool,
    /// Blackhole's value.
    pub blackhole: Evidence,
    /// Wormhole's value.
    pub wormhole: Evidence,
}

/// A table whose rows can be listed and overridden by name.
pub trait Parameters {
    /// Calls `visit` with each row and its current value.
    fn visit(&mut self, visit: &mut dyn FnMut(&Parameter, &mut u32));
}

/// Declares a unit's parameters: a struct of `u32` fields, its `BLACKHOLE` and `WORMHOLE` values, and [`Parameters`].
/// A row that gives no value for Wormhole holds for both chips. A fitted value names its table and group of timings.
///
/// ```
/// ttsim_traces::parameters! {
///     /// Timing of L1.
///     pub struct L1Timing in "l1" {
///         /// Cycles of an atomic.
///         atomic_cycles in 1..=100 = 5, Documented, "L1.md";
///         /// Banks.
///         banks in 1..=32 by doubling = 32, Documented, "MemoryOrdering.md", wormhole = 16, Documented, "L1.md";
///         /// Cycles of a read.
///         read_cycles in 1..=100 = 8, Fitted(riscv, rv_bare), "dependent loads";
///     }
/// }
/// assert_eq!((L1Timing::BLACKHOLE.banks, L1Timing::WORMHOLE.banks, L1Timing::WORMHOLE.atomic_cycles), (32, 16, 5));
/// ```
///
/// A fitted value that names no rows does not compile.
///
/// ```compile_fail,E0308
/// ttsim_traces::parameters! {
///     pub struct L1Timing in "l1" {
///         /// Cycles of a read.
///         read_cycles in 1..=100 = 8, Fitted, "dependent loads";
///     }
/// }
/// ```
#[macro_export]
macro_rules! parameters {
    (@basis $basis:ident $($table:ident $group:ident)?) => {
        $crate::Basis::$basis $(($crate::Rows { table: stringify!($table), group: stringify!($group) }))?
    };
    ($(#[$meta:meta])* $vis:vis struct $table:ident in $unit:literal {
        $($(#[doc = $doc:literal])+ $field:ident in $least:literal..=$most:literal $(by $step:ident)? =
            $value:expr, $basis:ident $(($rows_table:ident, $group:ident))?, $source:literal
            $(, wormhole = $other:expr, $other_basis:ident $(($other_table:ident, $other_group:ident))?,
                $other_source:literal)?;)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, ::borsh::BorshSerialize, ::borsh::BorshDeserialize)]
        $vis struct $table {
            $($(#[doc = $doc])+ pub $field: u32,)+
        }

        impl $table {
            /// Blackhole's values.
            pub const BLACKHOLE: Self = Self { $($field: $value,)+ };
            /// Wormhole's values.
            pub const WORMHOLE: Self = Self { $($field: [$($other,)? $value][0],)+ };
        }

        impl $crate::Parameters for $table {
            fn visit(&mut self, visit: &mut dyn FnMut(&$crate::Parameter, &mut u32)) {
                use $crate::{Evidence, Parameter};
                $(visit(
                    &const {
                        let basis = $crate::parameters!(@basis $basis $($rows_table $group)?);
                        let blackhole = Evidence { value: $value, basis, source: $source };
                        Parameter {
                            name: concat!($unit, ".", stringify!($field)),
                            meaning: concat!($($doc),+).trim_ascii(),
                            range: $least..=$most,
                            power_of_two: !stringify!($($step)?).is_empty(),
                            blackhole,
                            wormhole: [
                                $(Evidence {
                                    value: $other,
                                    basis: $crate::parameters!(@basis $other_basis $($other_table $other_group)?),
                                    source: $other_source,
                                },)?
                                blackhole,
                            ][0],
                        }
                    },
                    &mut self.$field,
                );)+
            }
        }
    };
}
