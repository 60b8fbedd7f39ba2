//! The macro that turns one row into an instruction's type, decoder, encoder and description.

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
    /// The number of bits.
    pub width: u32,
}

impl Field {
    /// This field's value in `word`.
    pub const fn of(&self, word: u32) -> u32 {
        (word >> self.shift) & ((1 << self.width) - 1)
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
    /// Its operands.
    pub fields: &'static [Field],
}

impl Row {
    pub(super) const fn checked(self) -> Self {
        let (mut used, mut index) = (0xFF00_0000_u32, 0);
        while index < self.fields.len() {
            let mask = ((1 << self.fields[index].width) - 1) << self.fields[index].shift;
            assert!(used & mask == 0, "an instruction's fields overlap");
            used |= mask;
            index += 1;
        }
        self
    }
}

/// A type that an instruction field decodes to.
pub trait Operand: Copy {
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
/// instruction is not modelled.
macro_rules! instructions {
    (@missing) => { None };
    (@missing $why:literal) => { Some($why) };
    ($(#[$meta:meta])* pub enum $group:ident;
     $($(#[doc = $doc:literal])+ $mnemonic:ident $name:ident = $opcode:literal, $unit:ident
        { $($field:ident: $type:ty = $low:literal..$end:literal),* $(,)? } $(missing $why:literal)?)*
    ) => {
        $(
            $(#[doc = $doc])+
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            pub struct $name {
                $(#[doc = concat!("Bits ", $low, "..", $end, ".")] pub $field: $type,)*
            }

            impl $name {
                /// The top byte of the word.
                pub const OPCODE: u8 = $opcode;

                /// Splits a word with this opcode into its fields.
                #[inline]
                pub fn decode(_word: u32) -> Self {
                    Self { $($field: $crate::tensix::Operand::from_bits((_word >> $low) & ((1 << ($end - $low)) - 1)),)* }
                }

                /// The instruction word. A value too wide for its field is truncated.
                pub fn encode(self) -> u32 {
                    u32::from(Self::OPCODE) << 24
                        $(| ($crate::tensix::Operand::to_bits(self.$field) & ((1 << ($end - $low)) - 1)) << $low)*
                }
            }
        )*

        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $group {
            $($(#[doc = $doc])+ $name($name),)*
        }

        impl $group {
            /// Decodes `word`, if its opcode is in this table.
            #[inline(always)]
            pub fn decode(word: u32) -> Option<Self> {
                match (word >> 24) as u8 {
                    $($opcode => Some(Self::$name($name::decode(word))),)*
                    _ => None,
                }
            }
        }

        pub(super) const ROWS: &[$crate::tensix::Row] = &[$($crate::tensix::Row {
            mnemonic: stringify!($mnemonic),
            opcode: $opcode,
            unit: $crate::tensix::Unit::$unit,
            summary: concat!($($doc),+).trim_ascii(),
            missing: instructions!(@missing $($why)?),
            fields: &[$($crate::tensix::Field { name: stringify!($field), shift: $low, width: $end - $low }),*],
        }.checked()),*];
    };
}
