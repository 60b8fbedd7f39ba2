//! What the sanitizer and the notes have to tell, in one form.

use std::fmt;
use ttsim_reports::table::printable;

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A remark.
    Note,
    /// A card may give other results.
    Warning,
    /// It fails the run.
    Error,
}

/// Something about a kernel that the user should know.
#[derive(Clone, Debug)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The name of its kind, which suppressions take. Plain notes have none.
    pub name: Option<&'static str>,
    /// Several lines, with no final newline.
    pub text: String,
    /// Whether it is a note on one of the vendor's own kernels, which users cannot mend.
    pub is_vendors: bool,
    /// A hash of its kind and source lines, which is the same in every process of one build.
    pub key: u64,
}

impl Finding {
    /// A note on no kernel, which is shown once in a run.
    pub fn note(text: &str) -> Self {
        Self { severity: Severity::Note, name: None, text: printable(text), is_vendors: false, key: key(&text) }
    }
}

/// Starts with `note:`, `warning:` or `error:`.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.severity {
            Severity::Note => "note: ",
            Severity::Warning => "warning: ",
            Severity::Error => "error: ",
        })?;
        self.name.map(|name| write!(f, "[{name}] ")).transpose()?;
        f.write_str(&self.text)
    }
}

pub(crate) fn key(identity: &impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::new().hash_one(identity)
}
