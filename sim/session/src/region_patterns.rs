//! Which patterns of `--only` have matched a region, in all openings of a run.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use ttsim_reports::table::printable;

/// The names of regions that a warning lists.
const MOST_NAMES: usize = 20;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RegionPatterns {
    has_matched: BTreeMap<String, bool>,
    /// The first different names, and one more if there are others.
    names: Vec<String>,
}

impl RegionPatterns {
    pub(crate) fn add(&mut self, patterns: &[String], names: &[&str]) {
        for pattern in patterns {
            let matches = names.iter().any(|name| ttsim_debug::matches_region(pattern, name));
            *self.has_matched.entry(pattern.clone()).or_default() |= matches;
        }
        for &name in names {
            if self.names.len() <= MOST_NAMES && self.names.iter().all(|known| known != name) {
                self.names.push(name.into());
            }
        }
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let quoted = |text: &String| format!("'{}'", printable(text));
        let unmatched = Vec::from_iter(self.has_matched.iter().filter(|it| !it.1).map(|it| quoted(it.0)));
        let names = Vec::from_iter(self.names.iter().take(MOST_NAMES).map(quoted)).join(", ");
        let help = match self.names.len() {
            0 => "The program marks no regions; put `with ttsim.region(name):` around the code to time".into(),
            count => {
                let more = if count > MOST_NAMES { " and more" } else { "" };
                format!("A pattern must match the whole name; * matches any text. The regions are {names}{more}")
            }
        };
        let effect = if unmatched.len() == self.has_matched.len() { ", so nothing was timed" } else { "" };
        let patterns = unmatched.join(" or ");
        (!unmatched.is_empty()).then(|| format!("warning: no region matches --only {patterns}{effect}. {help}"))
    }
}
