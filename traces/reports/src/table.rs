//! Launches on a terminal: the longest of a run, and two runs side by side.

use crate::json::SavedRun;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, VecDeque};
use std::fmt::Write;
use ttsim_traces::{Causes, Summary};

/// Longer lists of kernels are cut.
const MAX_NAME_CHARACTERS: usize = 56;

/// A number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A share, from 0 to 1, in whole per cent.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// Text from a user's files, with nothing in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.chars().map(|character| if character.is_control() { '?' } else { character }).collect()
}

fn names(launch: &Summary) -> String {
    let names = printable(&launch.kernels.join(" "));
    match names.char_indices().nth(MAX_NAME_CHARACTERS) {
        Some((end, _)) => format!("{}...", &names[..end]),
        None => names,
    }
}

/// Lines whose first `numbers` columns are set to the right, and the others to the left.
fn aligned<const N: usize>(rows: &[[String; N]], numbers: usize) -> Vec<String> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let cell = |(column, text): (usize, &String)| match widths[column] {
        width if column < numbers => format!("{text:>width$}"),
        width => format!("{text:width$}"),
    };
    rows.iter().map(|row| row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end().into()).collect()
}

/// The longest launches of a run, kept as they come.
#[derive(Serialize, Deserialize)]
pub struct Longest {
    most: usize,
    kept: Vec<Summary>,
    launches: u64,
    cycles: u64,
}

impl Longest {
    /// Keeps this many.
    pub fn new(most: usize) -> Self {
        Self { most, kept: Vec::new(), launches: 0, cycles: 0 }
    }

    /// Takes a launch into account.
    pub fn add(&mut self, launch: &Summary) {
        (self.launches, self.cycles) = (self.launches + 1, self.cycles + launch.cycles);
        self.keep(launch);
    }

    /// Takes the launches of a later opening of the device into account.
    pub fn add_all(&mut self, later: &Self) {
        (self.launches, self.cycles) = (self.launches + later.launches, self.cycles + later.cycles);
        later.kept.iter().for_each(|launch| self.keep(launch));
    }

    fn keep(&mut self, launch: &Summary) {
        let rank = self.kept.partition_point(|kept| kept.cycles >= launch.cycles);
        if rank < self.most {
            self.kept.insert(rank, launch.clone());
            self.kept.truncate(self.most);
        }
    }

    /// A heading and a table, with each launch's verdict under its row; `None` if there was no launch.
    pub fn table(&self) -> Option<String> {
        let head = ["launch", "cycles", "share", "tiles", "FPU", "SFPU", "DRAM", "link", "kernels"].map(String::from);
        let rows = self.kept.iter().map(|launch| {
            [
                launch.index.to_string(),
                grouped(launch.cycles),
                percent(launch.cycles as f64 / self.cycles.max(1) as f64),
                launch.tile_count.to_string(),
                percent(launch.utilisation.fpu),
                percent(launch.utilisation.sfpu),
                percent(launch.utilisation.dram),
                percent(launch.hottest_link),
                names(launch),
            ]
        });
        let lines = aligned(&[head].into_iter().chain(rows).collect::<Vec<_>>(), 8);
        let plural = if self.launches == 1 { "" } else { "es" };
        let mut text = format!("{} launch{plural} of {} cycles in all", grouped(self.launches), grouped(self.cycles));
        if !self.kept.is_empty() {
            let _ = write!(text, "; the longest:\n  {}", lines[0]);
        }
        for (line, launch) in lines[1..].iter().zip(&self.kept) {
            let _ = write!(text, "\n  {line}\n          {}", printable(&launch.verdict.text));
        }
        (self.launches > 0).then_some(text)
    }
}

fn change(before: u64, after: u64) -> String {
    match (before, after) {
        _ if before == after => "same".into(),
        (0, _) => String::new(),
        _ => format!("{:+.1}%", 100.0 * (after as f64 / before as f64 - 1.0)),
    }
}

/// The cause whose cycles, summed over the cores, have changed most.
fn moved_most(before: &Causes, after: &Causes) -> String {
    let cycles = |causes: &Causes, cause| i128::from(causes.get(cause).copied().unwrap_or(0));
    let changes = before.keys().chain(after.keys()).map(|cause| (cause, cycles(after, cause) - cycles(before, cause)));
    match changes.max_by_key(|(_, change)| change.abs()) {
        None | Some((_, 0)) => String::new(),
        Some((cause, change)) => {
            format!("{cause} {}{}", if change < 0 { '-' } else { '+' }, grouped(change.unsigned_abs() as u64))
        }
    }
}

fn compared(before: Option<&Summary>, after: Option<&Summary>) -> [String; 8] {
    let show = |launch: Option<&Summary>, what: fn(&Summary) -> String| launch.map_or("-".into(), what);
    let cycles = |launch: &Summary| grouped(launch.cycles) + if launch.finished { "" } else { " (cut short)" };
    let kind = |launch: &Summary| launch.verdict.kind.to_string();
    let (change, verdict, moved) = match before.zip(after) {
        Some((a, b)) => {
            let verdict =
                if a.verdict.kind == b.verdict.kind { kind(a) } else { format!("{} -> {}", kind(a), kind(b)) };
            (change(a.cycles, b.cycles), verdict, moved_most(&a.causes, &b.causes))
        }
        None => (if before.is_some() { "gone" } else { "new" }.into(), show(before.or(after), kind), String::new()),
    };
    let [a, b] = [before, after].map(|launch| show(launch, |launch| launch.index.to_string()));
    [a, b, show(before, cycles), show(after, cycles), change, verdict, moved, show(before.or(after), names)]
}

/// Two runs launch by launch. The nth launch of some kernels in one is set against their nth in the other.
pub fn diff(before: &SavedRun, after: &SavedRun) -> String {
    fn key(launch: &Summary) -> Vec<&String> {
        let mut names: Vec<_> = launch.kernels.iter().collect();
        names.sort();
        names
    }
    let mut unmatched: HashMap<_, VecDeque<_>> = HashMap::new();
    after.launches.iter().for_each(|launch| unmatched.entry(key(launch)).or_default().push_back(launch));
    let mut rows =
        vec![["A", "B", "cycles A", "cycles B", "change", "verdict", "moved most", "kernels"].map(String::from)];
    if let ([a], [b]) = (&before.launches[..], &after.launches[..]) {
        // Two jobs are worth comparing under any names.
        rows.push(compared(Some(a), Some(b)));
    } else {
        let mut partner = |launch| unmatched.get_mut(&key(launch))?.pop_front();
        rows.extend(before.launches.iter().map(|launch| compared(Some(launch), partner(launch))));
        let mut new: Vec<_> = unmatched.into_values().flatten().collect();
        new.sort_by_key(|launch| launch.index);
        rows.extend(new.into_iter().map(|launch| compared(None, Some(launch))));
    }
    let [a, b] = [before, after].map(|run| run.launches.iter().fold(0, |sum, it| it.cycles.saturating_add(sum)));
    let mut total: [String; 8] = Default::default();
    total[2..6].clone_from_slice(&[grouped(a), grouped(b), change(a, b), "in all".into()]);
    rows.push(total);
    let chips = format!("A is on {} and B on {}\n", printable(&before.arch), printable(&after.arch));
    (if before.arch == after.arch { String::new() } else { chips }) + &aligned(&rows, 5).join("\n") + "\n"
}
