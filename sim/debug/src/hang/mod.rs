//! Hangs: noticing one under a host, and explaining it.

mod busy;
mod fixes;
mod links;
mod livelock;
mod other_chips;
mod poll;
mod rehearsal;
mod routers;
mod standstill;
mod waiter;
mod watch;

pub use busy::{runs_a_kernel, runs_only_system_code};
pub use livelock::LivelockWatch;
pub(crate) use waiter::DST_SEMAPHORE;
pub use watch::HangWatch;

use crate::report::{channel, cycle_name, fix_line, site_name, tile_name};
use crate::sources::Sources;
use livelock::Loops;
use other_chips::Remark;
use std::collections::BTreeSet;
use std::fmt::Write;
use ttsim_base::{ChipId, CoreId, CoreKind, TileId};
use ttsim_chip::{Activity, Cluster};
use ttsim_machine::Machine;
use waiter::{Need, Waiter};

/// Distinct waits shown before the rest are only counted.
const MOST_ENTRIES: usize = 20;
/// Cores or tiles named in a list.
const MOST_NAMES: usize = 8;

fn all_waiters(sources: &Sources, machine: &Machine, loops: &Loops) -> Vec<Waiter> {
    machine.tiles().flat_map(|tile| waiter::waiters(sources, machine, tile, loops)).collect()
}

/// Where each core that is in a kernel stands, and what it waits for: an entry for each, after a newline.
pub fn core_positions(sources: &Sources, machine: &Machine) -> String {
    let waiters = all_waiters(sources, machine, &Loops::new());
    lines(&links::failed_links(machine))
        + &entries(machine.cluster(), waiters.iter().map(|waiter| (waiter, String::new())))
        + &sources.op_lines(launch_numbers(sources, machine, &waiters))
}

fn lines(sentences: &[String]) -> String {
    sentences.iter().map(|sentence| format!("\n  {sentence}")).collect()
}

/// The number of each waiter's launch.
fn launch_numbers(sources: &Sources, machine: &Machine, waiters: &[Waiter]) -> Vec<u32> {
    let number = |waiter: &Waiter| Some(sources.launch_number_at(machine.tile(waiter.tile)?, waiter.site));
    waiters.iter().map(|waiter| number(waiter).unwrap_or(0)).collect()
}

/// The report of a hang, which leads with the likely cause.
///
/// To learn who would have ended each wait, it runs the machine on with the waits forced to end. So take statistics and
/// output first, and drop the machine afterwards.
pub fn explain_hang(sources: &Sources, machine: &mut Machine) -> String {
    machine.mute_subscribers();
    let (found_at, loops) = (machine.now(), livelock::find_loops(sources, machine));
    let since = standstill::began(sources, machine, &loops).map_or(found_at, |since| since.min(found_at));
    let (now, waiters) = (cycle_name(machine, since), all_waiters(sources, machine, &loops));
    let finished = waiters.iter().map(|waiter| finished_cores(sources, machine, waiter.tile, &waiters)).collect();
    let numbers = launch_numbers(sources, machine, &waiters);
    let (links, remarks) = (links::failed_links(machine), other_chips::remarks(sources, machine, &waiters, &numbers));
    let mut suppliers = rehearsal::suppliers(sources, machine, &waiters);
    for (waiter, suppliers) in waiters.iter().zip(&mut suppliers) {
        match (waiter.need, &waiter.clue) {
            (Need::Core(core), _) | (Need::Word(_), &Some((core, ..))) => suppliers.insert(waiter.tile.core(core)),
            _ => false,
        };
    }
    let graph = Graph { cluster: machine.cluster(), waiters: &waiters, suppliers, finished, remarks };
    let (order, cycle) = graph.causes();
    let mut text = match (links.split_first(), order.first().map(|&first| &waiters[first])) {
        (Some((link, others)), _) => format!("hang at {now}: {link}{}", lines(others)),
        (None, Some(first)) => format!("hang at {now}: {} {}", graph.name(first.core(), None), first.what),
        (None, None) => return format!("hang at {now}: nothing can make progress"),
    };
    if !cycle.is_empty() {
        let names = cycle.iter().take(MOST_NAMES).map(|&index| graph.name(waiters[index].core(), None));
        let more =
            cycle.len().checked_sub(MOST_NAMES + 1).map(|more| format!("{} more, each waiting for the next", more + 1));
        let chain: Vec<_> = names.chain(more).chain(["the first core".into()]).collect();
        let _ = write!(text, "\n  a cycle of waits: {}", chain.join("\n    waits for "));
    }
    let ops = sources.op_lines(order.iter().map(|&index| numbers[index]));
    let fix = order.first().filter(|_| links.is_empty()).and_then(|&first| waiters[first].fix).map(fix_line);
    text += &entries(machine.cluster(), order.into_iter().map(|index| (&waiters[index], graph.supply(index))));
    text + &ops + &fix.unwrap_or_default()
}

/// The cores of a tile whose kernels have ended.
fn finished_cores(sources: &Sources, machine: &Machine, id: TileId, waiters: &[Waiter]) -> Vec<CoreKind> {
    let Some(tile) = machine.tile(id) else { return Vec::new() };
    let ended = |core: &CoreKind| {
        tile.activity(*core) != Activity::Running && !waiters.iter().any(|waiter| waiter.core() == id.core(*core))
    };
    sources.launch(tile).cores.iter().copied().filter(ended).collect()
}

/// Who waits for whom.
struct Graph<'a> {
    cluster: &'a Cluster,
    waiters: &'a [Waiter],
    suppliers: Vec<BTreeSet<CoreId>>,
    /// For each waiter, the cores of its tile that have finished.
    finished: Vec<Vec<CoreKind>>,
    remarks: Vec<Remark>,
}

impl Graph<'_> {
    fn name(&self, CoreId { tile, kind: core }: CoreId, seen_from: Option<TileId>) -> String {
        if Some(tile) == seen_from { core.to_string() } else { format!("{core} of {}", tile_name(self.cluster, tile)) }
    }

    /// The waiter that stands in the way of this one. A core's thread comes before the core, which is ahead of it.
    fn blocker(&self, index: usize) -> Option<usize> {
        let of = |core: &CoreId| (0..self.waiters.len()).find(|&it| it != index && self.waiters[it].core() == *core);
        self.suppliers[index].iter().find_map(of)
    }

    /// The waiters with the likeliest causes first, and the longest cycle of waits.
    fn causes(&self) -> (Vec<usize>, Vec<usize>) {
        let blockers: Vec<_> = (0..self.waiters.len()).map(|index| self.blocker(index)).collect();
        let (mut held_up, mut depths, mut cycle) = (vec![0; blockers.len()], Vec::new(), Vec::new());
        for start in 0..blockers.len() {
            let (mut chain, mut seen) = (Vec::new(), vec![false; blockers.len()]);
            let mut next = Some(start);
            while let Some(index) = next.filter(|&index| !std::mem::replace(&mut seen[index], true)) {
                chain.push(index);
                held_up[index] += 1;
                next = blockers[index];
            }
            depths.push(chain.iter().position(|&index| Some(index) == next).unwrap_or(chain.len() - 1));
            if next == Some(start) && chain.len() > cycle.len() {
                cycle = chain;
            }
        }
        let mut order: Vec<_> = (0..blockers.len()).collect();
        // A wait that nobody can end is a surer cause than one whose supplier may just not have been seen.
        order.sort_by_key(|&index| {
            let Waiter { need, site, .. } = self.waiters[index];
            let is_behind_thread = matches!(need, Need::Core(core) if core == site.core) && blockers[index].is_some();
            let is_ahead = self.remarks[index].is_ahead;
            (
                is_behind_thread,
                depths[index],
                is_ahead,
                !matches!(need, Need::Nobody),
                std::cmp::Reverse(held_up[index]),
            )
        });
        (order, cycle)
    }

    /// A line on who could have ended the wait.
    fn supply(&self, index: usize) -> String {
        let (waiter, finished) = (&self.waiters[index], &self.finished[index]);
        let state = |&core: &CoreId| {
            let state = if self.waiters.iter().any(|waiter| waiter.core() == core) {
                "is stuck too"
            } else if finished.contains(&core.kind) {
                "has finished"
            } else {
                "has no kernel"
            };
            format!("{}, which {state}", self.name(core, Some(waiter.tile)))
        };
        let others: Vec<_> = self.suppliers[index].iter().filter(|&&core| core != waiter.core()).map(state).collect();
        match waiter.need {
            _ if !others.is_empty() => format!("\n    it depends on {}", list(others, "; ")),
            Need::Word(_) | Need::Semaphore(_) if self.suppliers[index].is_empty() => {
                let finished = list(finished.iter().map(CoreKind::to_string).collect(), ", ");
                let finished =
                    if finished.is_empty() { finished } else { format!("; finished on this tile: {finished}") };
                format!(
                    "\n    no core that is still in a kernel was found that could end this wait{finished}{}",
                    self.remarks[index].lines
                )
            }
            _ => String::new(),
        }
    }
}

fn list(mut names: Vec<String>, separator: &str) -> String {
    if names.len() > MOST_NAMES {
        let more = names.split_off(MOST_NAMES).len();
        names.push(format!("and {more} more"));
    }
    names.join(separator)
}

/// Tiles in short, as in "1,0 2,0 of chip 0; Ethernet 8 of chip 1".
fn tile_list(cluster: &Cluster, tiles: &[TileId]) -> String {
    let name = |&tile: &TileId| match cluster.chips()[tile.chip.index()].logical(tile.place) {
        Some(logical) => Some(logical.to_string()),
        None => channel(cluster, tile).map(|channel| format!("Ethernet {channel}")),
    };
    let of_chip = |chip: ChipId| {
        let names = tiles.iter().filter(|tile| tile.chip == chip).filter_map(name);
        let chip = if cluster.chips().len() > 1 { format!(" of chip {}", chip.0) } else { String::new() };
        list(names.collect(), " ") + &chip
    };
    list(BTreeSet::from_iter(tiles.iter().map(|tile| tile.chip)).into_iter().map(of_chip).collect(), "; ")
}

/// An entry for each waiter, with a remark. Cores in the same state on several tiles share one.
fn entries<'a>(cluster: &Cluster, waiters: impl Iterator<Item = (&'a Waiter, String)>) -> String {
    let mut groups: Vec<(&Waiter, String, Vec<TileId>)> = Vec::new();
    for (waiter, remark) in waiters {
        let state = |waiter: &'a Waiter| (waiter.site.core, &waiter.what, &waiter.lines);
        match groups.iter_mut().find(|group| state(group.0) == state(waiter)) {
            Some((.., others)) => others.push(waiter.tile),
            None => groups.push((waiter, remark, Vec::new())),
        }
    }
    let mut text = String::new();
    for (waiter, remark, others) in groups.iter().take(MOST_ENTRIES) {
        let _ = write!(text, "\n  {}: {}{remark}", site_name(cluster, waiter.tile, waiter.site), waiter.what);
        if !others.is_empty() {
            let _ = write!(text, "\n    {} more in the same state, on {}", others.len(), tile_list(cluster, others));
        }
        text += &waiter.lines;
        if let Some((core, what, lines)) = &waiter.clue {
            let _ = write!(text, "\n    {what} was by {core}{}", lines.replace('\n', "\n  "));
        }
    }
    if let Some(rest) = groups.get(MOST_ENTRIES..).filter(|rest| !rest.is_empty()) {
        let _ = write!(text, "\n  and {} more cores", rest.iter().map(|group| group.2.len() + 1).sum::<usize>());
    }
    text
}
