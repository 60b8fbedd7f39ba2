//! Names as people type them.

use crate::error::{Result, bail};

/// The value whose name is `name` in any letter case. `kind` says what is being named.
pub(crate) fn choose<'a, T>(kind: &str, name: &str, choices: impl IntoIterator<Item = (&'a str, T)>) -> Result<T> {
    let mut names = Vec::new();
    for (choice, value) in choices {
        if choice.eq_ignore_ascii_case(name) {
            return Ok(value);
        }
        names.push(choice);
    }
    bail!("{}", unknown(kind, name, &names))
}

/// The one of `names` that is most like `name`.
pub(crate) fn nearest<'a>(name: &str, names: &[&'a str]) -> Option<&'a str> {
    let lower: String = name.chars().take(64).flat_map(char::to_lowercase).collect();
    let likeness = |choice: &str| strsim::jaro_winkler(&lower, &choice.to_lowercase());
    names.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// Says that `name` is none of `names`, and which of them is nearest.
pub(crate) fn unknown(kind: &str, name: &str, names: &[&str]) -> String {
    match nearest(name, names) {
        Some(nearest) => format!("unknown {kind} `{name}`; the nearest is `{nearest}` (choices: {})", names.join(", ")),
        None => format!("unknown {kind} `{name}`; none is declared"),
    }
}
