//! The macro that turns one row into an instruction's type, decoder, encoder and description.

use crate::Arch;

/// The part of the coprocessor that executes an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// The MOP expander, the replay expander or the wait gate.
    Frontend,
    /// The Sync Unit.
    Sync,
    /// The Configuration Unit.
    Config,
    /// The Scalar Unit (ThCon).
    Scalar,
    /// The Mover.
    Mover,
    /// The Miscellaneous Unit.
    Misc,
    /// The Matrix Unit (FPU).
    Fpu,
    /// The Vector Unit (SFPU).
    Sfpu,
    /// The unpackers.
    Unpack,
    /// The packers.
    Pack,
}

/// A named run of bits in an instruction word.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The manual's name, in snake case.
    pub name: &'static str,
    /// The lowest bit.
    pub shift: u32,
    /// The number of bits, which is zero on a chip that lacks the field.
    pub width: u32,
}

impl Field {
    /// This field's value in `word`.
    #[inline(always)]
    pub const fn of(&self, word: u32) -> u32 {
        (word >> self.shift) & ((1 << self.width) - 1)
    }

    /// `value`, truncated and moved to this field's place.
    #[inline(always)]
    pub const fn place(&self, value: u32) -> u32 {
        (value & ((1 << self.width) - 1)) << self.shift
    }
}

/// The description of one opcode.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The manual's name.
    pub mnemonic: &'static str,
    /// The top byte of the word.
    pub opcode: u8,
    /// Where it executes.
    pub unit: Unit,
    /// What it does, and the manual's page.
    pub summary: &'static str,
    /// Why it is not modelled, if it is not.
    pub missing: Option<&'static str>,
    /// The chip that has it, unless both do.
    pub only: Option<Arch>,
    /// Its operands, on Blackhole and on Wormhole.
    pub(super) fields: &'static [[Field; 2]],
}

impl Row {
    /// Its operands on a chip.
    pub fn fields(&self, arch: Arch) -> impl Iterator<Item = Field> {
        self.fields.iter().map(move |both| both[arch as usize]).filter(|field| field.width != 0)
    }

    pub(super) const fn checked(self) -> Self {
        let (mut used, mut index) = ([0xFF00_0000_u32; 2], 0);
        while index < 2 * self.fields.len() {
            let mask = self.fields[index / 2][index % 2].place(u32::MAX);
            assert!(used[index % 2] & mask == 0, "an instruction's fields overlap");
            used[index % 2] |= mask;
            index += 1;
        }
        self
    }
}

/// Whether `arch` has what is declared for `only` one chip, or for both.
#[inline(always)]
pub(super) const fn exists(only: Option<Arch>, arch: Arch) -> bool {
    match only {
        Some(only) => only as u8 == arch as u8,
        None => true,
    }
}

/// A type that an instruction field decodes to.
pub(super) trait Operand: Copy {
    /// From the field's bits, shifted down.
    fn from_bits(bits: u32) -> Self;
    /// To the field's bits.
    fn to_bits(self) -> u32;
}

impl Operand for bool {
    #[inline]
    fn from_bits(bits: u32) -> Self {
        bits != 0
    }
    fn to_bits(self) -> u32 {
        self.into()
    }
}

macro_rules! integer_operands {
    ($($integer:ty),+) => {$(
        impl Operand for $integer {
            #[inline]
            fn from_bits(bits: u32) -> Self {
                bits as Self
            }
            fn to_bits(self) -> u32 {
                self as u32
            }
        }
    )+};
}
integer_operands!(u8, u16, u32, usize);

/// Declares a table: `ROWS`, a struct for each instruction, and an enum over them.
///
/// A row reads `MNEMONIC Type = opcode, Unit { field: type = low..end, }`, and ends in `missing "why"` if the
/// instruction is not modelled. `Unit on Chip` gives it to one chip, and the other may have a row of its own for that
/// opcode. `low..end | low..end` gives a field's place on Blackhole and on Wormhole, with `0..0` for none.
macro_rules! instructions {
    (@missing) => { None };
    (@missing $why:literal) => { Some($why) };
    (@only) => { None };
    (@only $chip:ident) => { Some($crate::Arch::$chip) };
    (@field $field:ident $low:literal $end:literal) => {
        $crate::tensix::Field { name: stringify!($field), shift: $low, width: u32::abs_diff($end, $low) }
    };
    (@fields $field:ident $low:literal $end:literal) => { [instructions!(@field $field $low $end); 2] };
    (@fields $field:ident $low:literal $end:literal $other_low:literal $other_end:literal) => {
        [instructions!(@field $field $low $end), instructions!(@field $field $other_low $other_end)]
    };
    ($(#[$meta:meta])* pub enum $group:ident;
     $($(#[doc = $doc:literal])+ $mnemonic:ident $name:ident = $opcode:literal, $unit:ident $(on $chip:ident)? {
         $($field:ident: $type:ty = $low:literal..$end:literal $(| $other_low:literal..$other_end:literal)?),* $(,)?
     } $(missing $why:literal)?)*
    ) => {
        $(
            $(#[doc = $doc])+
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct $name {
                $(
                    #[doc = concat!("Bits ", $low, "..", $end, $("; on Wormhole ", $other_low, "..", $other_end,)? ".")]
                    pub $field: $type,
                )*
            }

            impl $name {
                /// The top byte of the word.
                pub const OPCODE: u8 = $opcode;

                /// Splits a word with this opcode into its fields. One that the chip lacks is zero.
                #[inline(always)]
                pub fn decode_on(_arch: $crate::Arch, _word: u32) -> Self {
                    Self { $($field: {
                        let [first, second] = const { instructions!(@fields $field $low $end $($other_low $other_end)?) };
                        $crate::tensix::Operand::from_bits(_arch.pick(first.of(_word), second.of(_word)))
                    },)* }
                }

                /// The instruction word. A value too wide for its field is truncated.
                #[inline]
                pub fn encode_on(self, _arch: $crate::Arch) -> u32 {
                    u32::from(Self::OPCODE) << 24 $(| {
                        let both = const { instructions!(@fields $field $low $end $($other_low $other_end)?) };
                        both[_arch as usize].place($crate::tensix::Operand::to_bits(self.$field))
                    })*
                }

                /// [`Self::decode_on`] for Blackhole, or for fields that have one place on both chips.
                #[inline]
                pub fn decode(word: u32) -> Self {
                    Self::decode_on($crate::Arch::Blackhole, word)
                }

                /// [`Self::encode_on`] for Blackhole, or for fields that have one place on both chips.
                #[inline]
                pub fn encode(self) -> u32 {
                    self.encode_on($crate::Arch::Blackhole)
                }
            }
        )*

        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $group {
            $($(#[doc = $doc])+ $name($name),)*
        }

        impl $group {
            /// Decodes `word`, if the chip has its opcode in this table.
            #[inline(always)]
            pub fn decode_on(arch: $crate::Arch, word: u32) -> Option<Self> {
                match (word >> 24) as u8 {
                    $($opcode $(if arch == $crate::Arch::$chip)? => Some(Self::$name($name::decode_on(arch, word))),)*
                    _ => None,
                }
            }

            /// [`Self::decode_on`] for Blackhole, or for instructions that are the same on both chips.
            #[inline(always)]
            pub fn decode(word: u32) -> Option<Self> {
                Self::decode_on($crate::Arch::Blackhole, word)
            }
        }

        pub(super) const ROWS: &[$crate::tensix::Row] = &[$($crate::tensix::Row {
            mnemonic: stringify!($mnemonic),
            opcode: $opcode,
            unit: $crate::tensix::Unit::$unit,
            summary: concat!($($doc),+).trim_ascii(),
            missing: instructions!(@missing $($why)?),
            only: instructions!(@only $($chip)?),
            fields: &[$(instructions!(@fields $field $low $end $($other_low $other_end)?)),*],
        }.checked()),*];
    };
}
