//! The one error of this crate.

use std::fmt::Display;

/// A file or job that cannot be used. The text names the cause and, where there is one, the cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error with this text.
    pub fn new(text: impl Display) -> Self {
        Self(text.to_string())
    }

    /// For a binary file whose contents cannot be decoded.
    pub(crate) fn damaged(cause: std::io::Error) -> Self {
        Self::new(cause).within("the file is damaged")
    }

    /// The same error, prefixed with the file or item that it is about.
    pub fn within(self, place: impl Display) -> Self {
        Self(format!("{place}: {}", self.0))
    }
}

/// Returns an [`Error`] with the formatted text unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($text:tt)+) => {
        if !$condition {
            return Err($crate::Error::new(format_args!($($text)+)));
        }
    };
}

/// Returns an [`Error`] with the formatted text.
macro_rules! bail {
    ($($text:tt)+) => {
        return Err($crate::Error::new(format_args!($($text)+)))
    };
}

pub(crate) use {bail, ensure};
