//! Named latencies, widths and depths, each with its source.

use std::ops::RangeInclusive;

/// How a parameter's value is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The manual states it.
    Documented,
    /// The manual gives it roughly, or only for another chip.
    Approximate,
    /// Read from published timings of a card.
    Measured,
    /// Chosen so that the model agrees with cards, or assumed where nothing is published.
    Fitted,
}

/// A chip's own value of a parameter.
#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    /// The value.
    pub value: u32,
    /// How it is known.
    pub basis: Basis,
    /// Where it was found.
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
/// A row that gives no value for Wormhole holds for both chips.
///
/// ```
/// ttsim_traces::parameters! {
///     /// Timing of L1.
///     pub struct L1Timing in "l1" {
///         /// Cycles of an atomic.
///         atomic_cycles in 1..=100 = 5, Documented, "L1.md";
///         /// Banks.
///         banks in 1..=32 by doubling = 32, Documented, "MemoryOrdering.md", wormhole = 16, Documented, "L1.md";
///     }
/// }
/// assert_eq!((L1Timing::BLACKHOLE.banks, L1Timing::WORMHOLE.banks, L1Timing::WORMHOLE.atomic_cycles), (32, 16, 5));
/// ```
#[macro_export]
macro_rules! parameters {
    ($(#[$meta:meta])* $vis:vis struct $table:ident in $unit:literal {
        $($(#[doc = $doc:literal])+ $field:ident in $least:literal..=$most:literal $(by $step:ident)? =
            $value:expr, $basis:ident, $source:literal
            $(, wormhole = $other:expr, $other_basis:ident, $other_source:literal)?;)+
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
                use $crate::{Basis, Evidence, Parameter};
                $(visit(
                    &const {
                        let blackhole = Evidence { value: $value, basis: Basis::$basis, source: $source };
                        Parameter {
                            name: concat!($unit, ".", stringify!($field)),
                            meaning: concat!($($doc),+).trim_ascii(),
                            range: $least..=$most,
                            power_of_two: !stringify!($($step)?).is_empty(),
                            blackhole,
                            wormhole: [
                                $(Evidence { value: $other, basis: Basis::$other_basis, source: $other_source },)?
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
