//! Two runs side by side: by region, by op and shape, and launch by launch.

use crate::breakdown::{RegionTotals, region_totals};
use crate::json::SavedRun;
use crate::launch::{Causes, GapCause, Summary};
use crate::table::{NOT_TIMED, aligned, counted, grouped, printable, shortened, time};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::Hash;

/// With more pairs than this, the totals by op stand for the table of launches, unless that is asked for.
const LISTED_PAIRS: usize = 20;
const NAME_CHARACTERS: usize = 56;

/// A launch of the first run and its partner in the second. Either may be missing.
type Pair<'a> = [Option<&'a Summary>; 2];

/// Something that both runs may have spent time on.
#[derive(Default)]
struct Item {
    name: String,
    /// Its launches, or its gaps, in each run.
    counts: [u64; 2],
    /// `None` in a run that lacks it, or has not timed it.
    seconds: [Option<f64>; 2],
}

impl Item {
    fn add(&mut self, side: usize, seconds: f64) {
        self.counts[side] += 1;
        *self.seconds[side].get_or_insert(0.0) += seconds;
    }

    /// The per cent by which it takes longer in the second run.
    fn growth(&self) -> Option<f64> {
        let (before, after) = self.seconds[0].zip(self.seconds[1]).filter(|&(before, _)| before > 0.0)?;
        Some(100.0 * (after / before - 1.0))
    }

    fn row(&self) -> [String; 5] {
        let cell = |side: usize| match self.seconds[side] {
            None if self.counts[side] > 0 => NOT_TIMED.into(),
            seconds => seconds.map_or("-".into(), time),
        };
        let change = match (self.counts, self.seconds) {
            (_, [Some(before), Some(after)]) => change(before, after),
            ([0, _], _) => "new".into(),
            ([_, 0], _) => "gone".into(),
            _ => "-".into(),
        };
        let [a, b] = self.counts.map(grouped);
        [cell(0), cell(1), change, if a == b { a } else { format!("{a} -> {b}") }, self.name.clone()]
    }
}

fn change(before: f64, after: f64) -> String {
    match before {
        _ if before == after => "same".into(),
        0.0 => String::new(),
        _ => format!("{:+.1}%", 100.0 * (after / before - 1.0)),
    }
}

/// What launches must have in common to be set against each other. It names them too.
fn key(launch: &Summary, by_op: bool) -> String {
    match launch.op.as_ref().filter(|_| by_op) {
        Some(op) => format!("{} {}", op.short_name(), op.shapes()),
        None => {
            let mut names = launch.kernels.clone();
            names.sort();
            names.join(" ")
        }
    }
}

/// The nth launch with some key in one run is set against the nth in the other. If both have regions, launches look for a
/// partner in regions of the same names first, so that a change elsewhere does not shift them.
fn pairs([before, after]: [&SavedRun; 2], by_op: bool) -> Vec<Pair<'_>> {
    if let ([a], [b]) = (&before.launches[..], &after.launches[..]) {
        // Two jobs are worth comparing under any names.
        return vec![[Some(a), Some(b)]];
    }
    let mut pairs = Vec::from_iter(before.launches.iter().map(|launch| [Some(launch), None]));
    let mut new = Vec::from_iter(&after.launches);
    if [before, after].iter().all(|run| run.launches.iter().any(|launch| !launch.regions.is_empty())) {
        let regions = |launch: &Summary| Vec::from_iter(launch.regions.iter().map(|region| region.name.clone()));
        new = find_partners(&mut pairs, new, |launch| (key(launch, by_op), regions(launch)));
        new = find_partners(&mut pairs, new, |launch| (key(launch, by_op), launch.measured.is_some()));
    } else {
        new = find_partners(&mut pairs, new, |launch| key(launch, by_op));
    }
    pairs.extend(new.into_iter().map(|launch| [None, Some(launch)]));
    pairs
}

/// Gives each pair that lacks its second launch the first of `launches` with the same key. Returns the rest, in order.
fn find_partners<'a, K: Hash + Eq>(
    pairs: &mut [Pair<'a>],
    launches: Vec<&'a Summary>,
    key: impl Fn(&Summary) -> K,
) -> Vec<&'a Summary> {
    let mut unmatched: HashMap<_, VecDeque<_>> = HashMap::new();
    launches.into_iter().for_each(|launch| unmatched.entry(key(launch)).or_default().push_back(launch));
    for [first, second] in pairs.iter_mut().filter(|[_, second]| second.is_none()) {
        *second = first.and_then(|launch| unmatched.get_mut(&key(launch))?.pop_front());
    }
    let mut rest = Vec::from_iter(unmatched.into_values().flatten());
    rest.sort_by_key(|launch| launch.index);
    rest
}

/// Sums leave out each pair with a launch that was not timed, so that they can be compared.
fn is_timed(pair: &Pair) -> bool {
    pair.iter().flatten().all(|launch| launch.measured.is_some())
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

fn launch_row(&[before, after]: &Pair) -> [String; 8] {
    let show = |launch: Option<&Summary>, what: fn(&Summary) -> String| launch.map_or("-".into(), what);
    let cycles = |launch: &Summary| {
        launch.cycles().map_or(NOT_TIMED.into(), grouped) + if launch.finished { "" } else { " (cut short)" }
    };
    let kind = |launch: &Summary| launch.measured.as_ref().map_or("-".into(), |it| it.verdict.kind.to_string());
    let (change, verdict, moved) = match before.zip(after) {
        Some((a, b)) => {
            let verdict = if kind(a) == kind(b) { kind(a) } else { format!("{} -> {}", kind(a), kind(b)) };
            match a.measured.as_ref().zip(b.measured.as_ref()) {
                Some((a, b)) => (change(a.cycles as f64, b.cycles as f64), verdict, moved_most(&a.causes, &b.causes)),
                None => ("-".into(), "-".into(), String::new()),
            }
        }
        None => (if before.is_some() { "gone" } else { "new" }.into(), show(before.or(after), kind), String::new()),
    };
    let [a, b] = [before, after].map(|launch| show(launch, |launch| launch.index.to_string()));
    let name = show(before.or(after), |launch| shortened(&launch.name(), NAME_CHARACTERS));
    [a, b, show(before, cycles), show(after, cycles), change, verdict, moved, name]
}

/// Two runs, A and B. Regions and ops are compared by time, since the clocks may differ.
pub struct Comparison<'a> {
    runs: [&'a SavedRun; 2],
    clocks_mhz: [u32; 2],
    /// Whether both know their launches' ops.
    by_op: bool,
    pairs: Vec<Pair<'a>>,
}

impl<'a> Comparison<'a> {
    /// Pairs the launches of two runs, each with its clock.
    pub fn new(runs: [&'a SavedRun; 2], clocks_mhz: [u32; 2]) -> Self {
        let by_op = runs.iter().all(|run| run.launches.iter().any(|launch| launch.op.is_some()));
        Self { runs, clocks_mhz, by_op, pairs: pairs(runs, by_op) }
    }

    fn seconds(&self, side: usize, cycles: u64) -> f64 {
        cycles as f64 / (f64::from(self.clocks_mhz[side].max(1)) * 1e6)
    }

    /// The average pass through each region that has launches.
    fn regions(&self) -> Vec<Item> {
        let (mut items, mut places) = (Vec::<Item>::new(), HashMap::new());
        for (side, run) in self.runs.iter().enumerate() {
            for RegionTotals { name, passes, launches, timed, cycles, .. } in region_totals(&run.regions) {
                let empty = Item { name: shortened(&name, NAME_CHARACTERS), ..Item::default() };
                let place = *places.entry(name).or_insert(items.len());
                items.extend((place == items.len()).then_some(empty));
                items[place].counts[side] = launches.div_ceil(passes);
                items[place].seconds[side] = (cycles > 0).then(|| self.seconds(side, cycles) / timed as f64);
            }
        }
        items.retain(|item| item.counts != [0, 0]);
        items
    }

    /// Each op and shape, those that have changed most first; the gaps between them; and the sum of all.
    fn ops(&self) -> (Vec<Item>, Item, Item) {
        let named = |name: &str| Item { name: name.into(), ..Item::default() };
        let is_whole = self.pairs.iter().all(is_timed);
        let (mut gaps, mut all) =
            (named("gaps between ops"), named(if is_whole { "in all" } else { "in all timed launches" }));
        let mut ops = BTreeMap::<_, Item>::new();
        let dispatch = |launch: &Summary| launch.gap.filter(|gap| gap.cause == GapCause::Dispatch);
        let have_gaps = self.runs.iter().all(|run| run.launches.iter().any(|launch| dispatch(launch).is_some()));
        for pair in self.pairs.iter().filter(|pair| is_timed(pair)) {
            let key = pair[0].or(pair[1]).map(|launch| key(launch, self.by_op)).unwrap_or_default();
            let op = ops.entry(key).or_insert_with_key(|key| named(&shortened(key.trim_end(), NAME_CHARACTERS + 16)));
            // A gap counts only against one of its own kind.
            let has_gaps = have_gaps && pair.iter().flatten().all(|launch| dispatch(launch).is_some());
            for (side, launch) in pair.iter().enumerate().filter_map(|(side, launch)| Some((side, (*launch)?))) {
                let seconds = self.seconds(side, launch.cycles().unwrap_or(0));
                let gap = dispatch(launch).filter(|_| has_gaps).map(|gap| self.seconds(side, gap.cycles));
                op.add(side, seconds);
                gap.into_iter().for_each(|gap| gaps.add(side, gap));
                all.add(side, seconds + gap.unwrap_or(0.0));
            }
        }
        let moved = |item: &Item| (item.seconds[1].unwrap_or(0.0) - item.seconds[0].unwrap_or(0.0)).abs();
        let mut ops = Vec::from_iter(ops.into_values());
        ops.sort_by(|a, b| moved(b).total_cmp(&moved(a)));
        (ops, gaps, all)
    }

    fn launch_table(&self) -> String {
        let timed = Vec::from_iter(self.pairs.iter().filter(|pair| is_timed(pair)));
        let sum = |side: usize| timed.iter().filter_map(|pair| pair[side]?.cycles()).fold(0, u64::saturating_add);
        let (a, b, mut total) = (sum(0), sum(1), <[String; 8]>::default());
        total[2..6].clone_from_slice(&match timed.len() {
            count if count == self.pairs.len() => [grouped(a), grouped(b), change(a as f64, b as f64), "in all".into()],
            0 => ["-", "-", "-", "in all"].map(String::from),
            _ => [grouped(a), grouped(b), change(a as f64, b as f64), "in all timed launches".into()],
        });
        let rows = Vec::from_iter(self.pairs.iter().map(launch_row).chain([total]));
        let has_op = |pair: &Pair| pair[0].or(pair[1]).is_some_and(|launch| launch.op.is_some());
        let name = if self.pairs.iter().any(has_op) { "op" } else { "kernels" };
        aligned(["A", "B", "cycles A", "cycles B", "change", "verdict", "changed most", name], b">>>>><<<", &rows)
            .join("\n")
    }

    /// The tables. That of launches is left out if it is long and there is one of ops, unless it is wanted `whole`.
    pub fn text(&self, whole: bool) -> String {
        let table = |name, items: &[Item]| {
            let rows = Vec::from_iter(items.iter().map(Item::row));
            aligned(["time A", "time B", "change", "launches", name], b">>>><", &rows).join("\n")
        };
        let chip = |side: usize| {
            let SavedRun { arch, chips, link_changes, .. } = self.runs[side];
            let chips = chips.map_or(arch.clone(), |count| format!("{count} {arch} chips"));
            let changes = String::from_iter(link_changes.iter().map(|change| format!(" --link {change}")));
            let with = if changes.is_empty() { "" } else { " with" };
            printable(&format!("{chips} at {} MHz{with}{changes}", grouped(self.clocks_mhz[side].into())))
        };
        let mut parts =
            Vec::from_iter((chip(0) != chip(1)).then(|| format!("A is on {} and B on {}", chip(0), chip(1))));
        let (regions, (mut ops, gaps, all)) = (self.regions(), self.ops());
        parts.extend((!regions.is_empty()).then(|| table("region", &regions)));
        let has_ops =
            !ops.is_empty() && (self.by_op && self.pairs.len() > 1 || self.clocks_mhz[0] != self.clocks_mhz[1]);
        if has_ops {
            ops.extend([gaps, all].into_iter().filter(|item| item.counts != [0, 0]));
            parts.push(table(if self.by_op { "op and shape" } else { "kernels" }, &ops));
        }
        parts.push(match self.pairs.len() {
            count if has_ops && count > LISTED_PAIRS && !whole => {
                format!("--launches lists the {} launches one by one.", grouped(count as u64))
            }
            _ => self.launch_table(),
        });
        parts.join("\n\n") + "\n"
    }

    /// What takes over `percent` longer in B: the whole run, a region, or an op and shape. A launch that B has cut
    /// short is listed too, since it would pass for a fast one. Fails if the runs have no time to compare.
    pub fn regressions(&self, percent: f64) -> Result<Vec<String>, &'static str> {
        let (regions, (ops, _, mut all)) = (self.regions(), self.ops());
        if all.growth().is_none() {
            return Err("the two runs have no timed launches to compare");
        }
        all.name = "the run".into();
        let label = |kind: &'static str| move |item| (kind, item);
        let items =
            [("", &all)].into_iter().chain(regions.iter().map(label("region "))).chain(ops.iter().map(label("")));
        // The sums are of floats, which must not make equal times differ.
        let slower = |(kind, item): (&str, &Item)| {
            let growth = item.growth().filter(|&growth| growth > percent + 1e-9)?;
            Some(format!("{kind}{} takes {growth:.2}% longer", item.name))
        };
        let cut = self.runs[1].launches.iter().filter(|launch| !launch.finished).count() as u64;
        let cut = (cut > 0).then(|| format!("{} cut short", counted(cut, "launch was", "launches were")));
        Ok(cut.into_iter().chain(items.filter_map(slower)).collect())
    }
}
