//! Named latencies, widths and depths, each with its source.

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

/// One row of a parameter table.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// `unit.field`, such as `noc.hop_cycles`.
    pub name: &'static str,
    /// What it means.
    pub meaning: &'static str,
    /// How the chip's own value is known.
    pub basis: Basis,
    /// Where the chip's own value was found.
    pub source: &'static str,
}

/// A table whose rows can be listed and overridden by name.
pub trait Parameters {
    /// Calls `visit` with each row and its current value.
    fn visit(&mut self, visit: &mut dyn FnMut(&Parameter, &mut u32));
}

/// Declares a unit's parameters: a struct of `u32` fields, its `BLACKHOLE` values and [`Parameters`].
///
/// ```
/// ttsim_traces::parameters! {
///     /// Timing of a router.
///     pub struct RouterTiming in "noc" {
///         /// Cycles from a router to its neighbour.
///         hop_cycles = 9, Documented, "NoC/README.md";
///     }
/// }
/// assert_eq!(RouterTiming::BLACKHOLE.hop_cycles, 9);
/// ```
#[macro_export]
macro_rules! parameters {
    ($(#[$meta:meta])* $vis:vis struct $table:ident in $unit:literal {
        $($(#[doc = $doc:literal])+ $field:ident = $value:expr, $basis:ident, $source:literal;)+
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, ::borsh::BorshSerialize, ::borsh::BorshDeserialize)]
        $vis struct $table {
            $($(#[doc = $doc])+ pub $field: u32,)+
        }

        impl $table {
            /// Blackhole's values.
            pub const BLACKHOLE: Self = Self { $($field: $value,)+ };
        }

        impl $crate::Parameters for $table {
            fn visit(&mut self, visit: &mut dyn FnMut(&$crate::Parameter, &mut u32)) {
                $(visit(
                    &$crate::Parameter {
                        name: concat!($unit, ".", stringify!($field)),
                        meaning: concat!($($doc),+).trim_ascii(),
                        basis: $crate::Basis::$basis,
                        source: $source,
                    },
                    &mut self.$field,
                );)+
            }
        }
    };
}
