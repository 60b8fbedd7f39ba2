//! Launches on a terminal: the longest of a run, and two runs side by side.

use crate::json::SavedRun;
use crate::launch::{Causes, Measurements, Summary};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, VecDeque};
use std::fmt::Write;

/// Longer lists of kernels are cut.
const MAX_NAME_CHARACTERS: usize = 56;
/// Stands for the cycles of a launch that was not wholly timed.
const NOT_TIMED: &str = "instant";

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
    /// Those that were timed, and their cycles.
    timed: u64,
    cycles: u64,
}

impl Longest {
    /// Keeps this many.
    pub fn new(most: usize) -> Self {
        Self { most, kept: Vec::new(), launches: 0, timed: 0, cycles: 0 }
    }

    /// Takes a launch into account.
    pub fn add(&mut self, launch: &Summary) {
        self.launches += 1;
        if let Some(cycles) = launch.cycles() {
            (self.timed, self.cycles) = (self.timed + 1, self.cycles + cycles);
        }
        self.keep(launch);
    }

    /// Takes the launches of a later opening of the device into account.
    pub fn add_all(&mut self, later: &Self) {
        self.launches += later.launches;
        (self.timed, self.cycles) = (self.timed + later.timed, self.cycles + later.cycles);
        later.kept.iter().for_each(|launch| self.keep(launch));
    }

    fn keep(&mut self, launch: &Summary) {
        let rank = self.kept.partition_point(|kept| kept.cycles() >= launch.cycles());
        if rank < self.most {
            self.kept.insert(rank, launch.clone());
            self.kept.truncate(self.most);
        }
    }

    fn heading(&self) -> String {
        let launches = |count| format!("{} launch{}", grouped(count), if count == 1 { "" } else { "es" });
        let timed = format!("{} of {} cycles in all", launches(self.timed), grouped(self.cycles));
        match self.launches - self.timed {
            0 => timed,
            all if self.timed == 0 => format!("{} at the instant speed, which counts no cycles", launches(all)),
            others => format!("{timed}, and {} at the instant speed", grouped(others)),
        }
    }

    /// A heading and a table, with each launch's verdict under its row; `None` if there was no launch. Launches that
    /// were not timed come last, in their order.
    pub fn table(&self) -> Option<String> {
        let head = ["launch", "cycles", "share", "tiles", "FPU", "SFPU", "DRAM", "link", "kernels"].map(String::from);
        let rows = self.kept.iter().map(|launch| {
            let share =
                |of: &dyn Fn(&Measurements) -> f64| launch.measured.as_ref().map(of).map_or("-".into(), percent);
            [
                launch.index.to_string(),
                launch.cycles().map_or(NOT_TIMED.into(), grouped),
                share(&|it| it.cycles as f64 / self.cycles.max(1) as f64),
                launch.tile_count.to_string(),
                share(&|it| it.utilisation.fpu),
                share(&|it| it.utilisation.sfpu),
                share(&|it| it.utilisation.dram),
                share(&|it| it.hottest_link),
                names(launch),
            ]
        });
        let lines = aligned(&[head].into_iter().chain(rows).collect::<Vec<_>>(), 8);
        let mut text = self.heading();
        if !self.kept.is_empty() {
            let _ = write!(text, "; the {}:\n  {}", if self.timed == 0 { "first" } else { "longest" }, lines[0]);
        }
        for (line, launch) in lines[1..].iter().zip(&self.kept) {
            let _ = write!(text, "\n  {line}");
            text.extend(launch.measured.iter().map(|it| format!("\n          {}", printable(&it.verdict.text))));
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

/// A launch of the first run and its partner in the second. Either may be missing.
type Pair<'a> = (Option<&'a Summary>, Option<&'a Summary>);

fn compared((before, after): Pair) -> [String; 8] {
    let show = |launch: Option<&Summary>, what: fn(&Summary) -> String| launch.map_or("-".into(), what);
    let cycles = |launch: &Summary| {
        launch.cycles().map_or(NOT_TIMED.into(), grouped) + if launch.finished { "" } else { " (cut short)" }
    };
    let kind = |launch: &Summary| launch.measured.as_ref().map_or("-".into(), |it| it.verdict.kind.to_string());
    let (change, verdict, moved) = match before.zip(after) {
        Some((a, b)) => {
            let verdict = if kind(a) == kind(b) { kind(a) } else { format!("{} -> {}", kind(a), kind(b)) };
            match a.measured.as_ref().zip(b.measured.as_ref()) {
                Some((a, b)) => (change(a.cycles, b.cycles), verdict, moved_most(&a.causes, &b.causes)),
                None => ("-".into(), "-".into(), String::new()),
            }
        }
        None => (if before.is_some() { "gone" } else { "new" }.into(), show(before.or(after), kind), String::new()),
    };
    let [a, b] = [before, after].map(|launch| show(launch, |launch| launch.index.to_string()));
    [a, b, show(before, cycles), show(after, cycles), change, verdict, moved, show(before.or(after), names)]
}

/// The last row. It leaves out each pair with a launch that was not timed, so that the sums can be compared.
fn total(pairs: &[Pair]) -> [String; 8] {
    let cycles = |launch: Option<&Summary>| launch.map_or(Some(0), Summary::cycles);
    let timed: Vec<_> = pairs.iter().filter_map(|&(a, b)| cycles(a).zip(cycles(b))).collect();
    let (a, b) = timed.iter().fold((0, 0), |sums, (a, b)| (a.saturating_add(sums.0), b.saturating_add(sums.1)));
    let mut row: [String; 8] = Default::default();
    row[2..6].clone_from_slice(&match timed.len() {
        count if count == pairs.len() => [grouped(a), grouped(b), change(a, b), "in all".into()],
        0 => ["-", "-", "-", "in all"].map(String::from),
        _ => [grouped(a), grouped(b), change(a, b), "in all that is timed".into()],
    });
    row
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
    let mut pairs = Vec::new();
    if let ([a], [b]) = (&before.launches[..], &after.launches[..]) {
        // Two jobs are worth comparing under any names.
        pairs.push((Some(a), Some(b)));
    } else {
        let mut partner = |launch| unmatched.get_mut(&key(launch))?.pop_front();
        pairs.extend(before.launches.iter().map(|launch| (Some(launch), partner(launch))));
        let mut new: Vec<_> = unmatched.into_values().flatten().collect();
        new.sort_by_key(|launch| launch.index);
        pairs.extend(new.into_iter().map(|launch| (None, Some(launch))));
    }
    let head = ["A", "B", "cycles A", "cycles B", "change", "verdict", "moved most", "kernels"].map(String::from);
    let rows: Vec<_> = [head].into_iter().chain(pairs.iter().copied().map(compared)).chain([total(&pairs)]).collect();
    let chips = format!("A is on {} and B on {}\n", printable(&before.arch), printable(&after.arch));
    (if before.arch == after.arch { String::new() } else { chips }) + &aligned(&rows, 5).join("\n") + "\n"
}
