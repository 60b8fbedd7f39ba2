//! Deserialises parsed TOML, with errors in the manual's words.
//!
//! The `toml` crate's own deserialiser turns each error into text at once. This one has its own error type, to which
//! serde hands the parts: the unknown key and the right ones, or what was found and what was expected.

use crate::names;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Expected, IntoDeserializer, Unexpected, Visitor};
use serde_spanned::de::{SpannedDeserializer, is_spanned};
use std::fmt;
use toml::Spanned;
use toml::de::DeValue;

/// Why a value does not fit its type.
#[derive(Debug)]
pub(crate) struct Error {
    problem: String,
    /// What should have stood there, if the problem is the value's type or range.
    expected: Option<String>,
    /// The first byte of the innermost key or value that is at fault.
    pub offset: Option<usize>,
}

pub(crate) fn from_value<T: DeserializeOwned>(value: Spanned<DeValue>) -> Result<T, Error> {
    T::deserialize(Deserializer(value))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problem)?;
        self.expected.iter().try_for_each(|expected| write!(f, ", expected {expected}"))
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self { problem: problem.to_string(), expected: None, offset: None }
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        Self { expected: Some(expected.to_string()), ..Self::custom(format_args!("invalid type: {found}")) }
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self { expected: Some(expected.to_string()), ..Self::custom(format_args!("invalid value: {found}")) }
    }

    fn unknown_field(key: &str, keys: &'static [&'static str]) -> Self {
        Self::custom(names::unknown("key", key, keys))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format_args!("missing key `{key}`"))
    }
}

struct Deserializer<'de>(Spanned<DeValue<'de>>);

impl<'de> IntoDeserializer<'de, Error> for Deserializer<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Declares the methods for numbers, whose errors say `$expected` in the place of a Rust type.
macro_rules! numbers {
    ($($method:ident: $expected:literal,)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let reword = |error: Error| Error { expected: error.expected.map(|_| $expected.into()), ..error };
            self.deserialize_any(visitor).map_err(reword)
        }
    )+};
}

impl<'de> de::Deserializer<'de> for Deserializer<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let offset = self.0.span().start;
        let too_large = || de::Error::custom("the number is too large");
        let value = match self.0.into_inner() {
            DeValue::String(text) => visitor.visit_str(&text),
            DeValue::Boolean(value) => visitor.visit_bool(value),
            DeValue::Integer(digits) => match i64::from_str_radix(digits.as_str(), digits.radix()) {
                Ok(value) => visitor.visit_i64(value),
                Err(_) => u64::from_str_radix(digits.as_str(), digits.radix())
                    .map_or_else(|_| Err(too_large()), |value| visitor.visit_u64(value)),
            },
            DeValue::Float(digits) => match digits.as_str().parse::<f64>() {
                Ok(value) if !value.is_infinite() || digits.as_str().ends_with("inf") => visitor.visit_f64(value),
                _ => Err(too_large()),
            },
            DeValue::Datetime(_) => Err(de::Error::invalid_type(Unexpected::Other("date or time"), &visitor)),
            DeValue::Array(items) => SeqDeserializer::new(items.into_iter().map(Self)).deserialize_any(visitor),
            DeValue::Table(table) => {
                let key = |key: Spanned<_>| Self(Spanned::new(key.span(), DeValue::String(key.into_inner())));
                MapDeserializer::new(table.into_iter().map(|(name, value)| (key(name), Self(value))))
                    .deserialize_any(visitor)
            }
        };
        value.map_err(|error: Error| Error { offset: error.offset.or(Some(offset)), ..error })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        _keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let span = self.0.span();
        if is_spanned(name) {
            visitor.visit_map(SpannedDeserializer::new(self, span))
        } else {
            self.deserialize_any(visitor)
        }
    }

    numbers! {
        deserialize_i64: "a whole number",
        deserialize_u32: "a whole number from 0 to 4294967295",
        deserialize_u64: "a whole number of 0 or more",
        deserialize_f64: "a number",
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 u8 u16 f32 char str string bytes byte_buf unit unit_struct newtype_struct seq tuple
        tuple_struct map enum identifier ignored_any
    }
}
