//! Keys of constants that earlier releases had. Stored files may still name them.

use std::fmt;

/// A key that is no longer used. It displays as the warning that it is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RetiredKey {
    pub(crate) key: &'static str,
    pub(crate) successor: &'static str,
}

const RETIRED: [RetiredKey; 3] = [
    RetiredKey { key: "dram.turnaround_percent", successor: "dram.turnaround_cycles" },
    RetiredKey { key: "niu.l1_lost_cycles", successor: "l1.poll_win_percent" },
    RetiredKey { key: "niu.l1_read_interval", successor: "niu.l1_read_latency" },
];

impl RetiredKey {
    pub(crate) fn find(key: &str) -> Option<Self> {
        RETIRED.into_iter().find(|it| it.key.eq_ignore_ascii_case(key.trim()))
    }
}

impl fmt::Display for RetiredKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the key {} is retired, and its value is ignored; it was replaced by {}", self.key, self.successor)
    }
}
