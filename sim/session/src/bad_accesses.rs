//! A host's accesses that the chip cannot serve. They end the run, unless a debugger may have made them.
//!
//! tt-exalens and tt-triage come in by the same calls as the host program, and look at far more than is modelled.

use crate::console;
use std::collections::BTreeSet;
use ttsim_base::Breach;

/// With this set, tt-umd lets other processes use the device.
const SERVES: &str = "TT_METAL_SIMULATOR_SERVE_OVER_SOCKETS";
/// A library that a process has loaded if it is tt-exalens itself.
const EXALENS: &str = "/_native_ttexalens";
const MOST_WARNINGS: usize = 8;

#[derive(Default)]
pub(crate) struct BadAccesses {
    /// Those that have had a warning.
    excused: BTreeSet<String>,
}

fn may_have_debugger() -> bool {
    std::env::var_os(SERVES).is_some_and(|value| !value.is_empty() && value != "0")
        || std::fs::read_to_string("/proc/self/maps").is_ok_and(|maps| maps.contains(EXALENS))
}

impl BadAccesses {
    /// Warns of an access if the run is to go on, and else returns it.
    #[cold]
    pub(crate) fn excuse(&mut self, breach: Breach) -> Result<(), Breach> {
        if self.excused.is_empty() && !may_have_debugger() {
            return Err(breach);
        }
        if self.excused.len() < MOST_WARNINGS && self.excused.insert(breach.to_string()) {
            let last = if self.excused.len() == MOST_WARNINGS { "; no more of these are shown" } else { "" };
            console::say(format_args!(
                "warning: in an access by a debugger or the host: {breach}. Such a read returns all ones, and such a \
                 write is ignored{last}"
            ));
        }
        Ok(())
    }
}
