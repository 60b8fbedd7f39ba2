//! The totals, tables and files of made-up runs, whose figures can be worked out by hand.

use serde_json::Value;
use std::io::BufRead;
use std::path::Path;
use ttsim_reports::diff::Comparison;
use ttsim_reports::json::{SavedRun, StatsFile};
use ttsim_reports::ops_csv::OpsFile;
use ttsim_reports::top::Top;
use ttsim_reports::{
    Bottleneck, Breakdown, ChipFacts, ChipModel, Gap, GapCause, HostRegion, LaunchStats, Measurements, Merger, Op,
    RegionId, Report, SourceLine, Summary, Tensor, Totals, Verdict, region_totals,
};
use ttsim_traces::{Stats, Utilisation};

/// A cycle is a nanosecond.
const CLOCK_MHZ: u32 = 1000;
const BUSY: Utilisation = Utilisation { unpack: 0.0, fpu: 0.25, sfpu: 0.0, pack: 0.0, noc: 0.0, dram: 0.5 };

fn line(line: u32, function: &str) -> SourceLine {
    SourceLine { file: "/src/model.py".into(), line, function: function.into() }
}

fn op(name: &str, width: u64, at: u32) -> Op {
    let tensor = Tensor { shape: vec![1, 1, 32, width], dtype: "BFLOAT16".into(), ..Tensor::default() };
    let (source, callers) = (Some(line(at, "layer")), vec![line(90, "step")]);
    Op { name: format!("{name}DeviceOperation"), inputs: vec![tensor], source, callers, ..Op::default() }
}

#[derive(Default)]
struct Run {
    launches: Vec<Summary>,
    regions: Vec<HostRegion>,
    open: Vec<RegionId>,
    now: u64,
}

impl Run {
    fn region(&mut self, name: &str, host_seconds: f64, body: impl FnOnce(&mut Self)) {
        let id = RegionId { index: self.regions.len() as u32, name: name.into() };
        let (parent, host_seconds) = (self.open.last().map(|parent| parent.index), Some(host_seconds));
        self.regions.push(HostRegion { id: id.clone(), parent, host_seconds, compile_seconds: None });
        self.open.push(id);
        body(self);
        self.open.pop();
    }

    fn launch(&mut self, op: Op, cycles: u64, (cause, gap): (GapCause, u64)) {
        let measured = Measurements {
            start: self.now + gap,
            cycles,
            verdict: Verdict { kind: Bottleneck::Dram, text: "DRAM-bound: ".repeat(12) },
            utilisation: BUSY,
            hottest_link: 0.0,
            dram_read_bytes: 0,
            dram_written_bytes: 0,
            l1_bank_conflicts: 0,
            causes: [].into(),
            ethernet: None,
        };
        self.now += gap + cycles;
        self.launches.push(Summary {
            index: self.launches.len() as u64,
            op: Some(op),
            regions: self.open.clone(),
            kernels: vec!["compute".into()],
            finished: true,
            measured: Some(measured),
            gap: Some(Gap { cycles: gap, cause }).filter(|_| !self.launches.is_empty()),
            ..Summary::default()
        });
    }

    /// Each token waits for the host, and then has five layers of a matmul and an add, and one long argmax.
    fn model(tokens: u32, matmul_cycles: u64) -> Self {
        let mut run = Self::default();
        for token in 1..=tokens {
            run.region(&format!("token {token}"), if token == 1 { 2e-3 } else { 5e-6 }, |run| {
                for layer in 0..5 {
                    run.region("layer", 1e-6, |run| {
                        let gap = if layer == 0 { (GapCause::Host, 77_777) } else { (GapCause::Dispatch, 500) };
                        run.launch(op("Matmul", 576, 10), matmul_cycles, gap);
                        run.launch(op("Binary", 64, 11), 1000, (GapCause::Dispatch, 500));
                    });
                }
                run.launch(op("ArgMax", 49152, 20), 5000, (GapCause::Dispatch, 500));
            });
        }
        run
    }

    fn without_times(mut self, launches: std::ops::Range<usize>) -> Self {
        self.launches[launches.clone()].iter_mut().for_each(|launch| launch.measured = None);
        self.launches.iter_mut().take(launches.end + 1).skip(launches.start).for_each(|launch| launch.gap = None);
        self
    }

    fn breakdown(&self, opening: u32) -> Breakdown {
        let mut breakdown = Breakdown::default();
        self.launches.iter().for_each(|launch| breakdown.add(&Summary { opening, ..launch.clone() }));
        self.regions.iter().for_each(|region| breakdown.add_region(opening, region));
        breakdown
    }

    fn top(&self, most: usize, opening: u32) -> Top {
        let mut top = Top::new(most, CLOCK_MHZ, None);
        self.launches.iter().for_each(|launch| top.add(launch));
        top.set_breakdown(self.breakdown(opening));
        // Processes pass it on as JSON.
        serde_json::from_str(&serde_json::to_string(&top).unwrap()).unwrap()
    }

    fn stats(&self) -> impl Iterator<Item = LaunchStats> {
        self.launches.iter().cloned().map(|summary| LaunchStats { summary, ..LaunchStats::default() })
    }

    fn json(&self, has_detail: bool, earlier: Option<&str>) -> String {
        let mut file = StatsFile::new(Path::new("/dev/null"), CLOCK_MHZ, has_detail);
        self.stats().for_each(|launch| file.add(&launch).unwrap());
        file.set_regions(self.breakdown(earlier.is_some().into()).regions());
        written(file, earlier)
    }

    fn saved(&self) -> SavedRun {
        SavedRun::read(self.json(false, None).as_bytes()).unwrap()
    }

    fn ops_csv(&self, earlier: Option<&str>) -> String {
        let chip = ChipFacts { model: ChipModel::P150, clock_mhz: CLOCK_MHZ, tiles: 140, count: 1 };
        let mut file = OpsFile::new(Path::new("/dev/null"), chip);
        self.stats().for_each(|launch| file.add(&launch).unwrap());
        written(file, earlier)
    }
}

fn written(mut report: impl Report, earlier: Option<&str>) -> String {
    let counters = Stats {
        arch: "wormhole".into(),
        overrides: [].into(),
        cycles: 0,
        instructions: 0,
        tensix_instructions: 0,
        tiles: 0,
        l1_bank_conflicts: 0,
        l1_conflict_cycles: 0,
        noc_flit_hops: 0,
        utilisation: BUSY,
    };
    let (mut earlier, mut bytes) = (earlier.map(str::as_bytes), Vec::new());
    report.write(&Totals::new(counters, false), earlier.as_mut().map(|it| it as &mut dyn BufRead), &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// The text has these lines in this order, whatever their spacing.
#[track_caller]
fn assert_shows(text: &str, expected: &[&str]) {
    let mut lines = text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    for wanted in expected {
        assert!(lines.any(|line| line == *wanted), "no {wanted:?} in its place:\n{text}");
    }
}

#[test]
fn a_region_takes_its_kernels_and_the_dispatch_between_them_but_no_wait_for_the_host() {
    let mut run = Run::default();
    run.region("weights", 1.0, |_| {});
    run.launch(op("Tilize", 32, 1), 100, (GapCause::Host, 0));
    run.region("step", 1.0, |run| {
        run.launch(op("Matmul", 32, 2), 1000, (GapCause::Dispatch, 7));
        run.launch(op("Matmul", 32, 2), 1000, (GapCause::Dispatch, 30));
        run.region("step", 1.0, |run| run.launch(op("Matmul", 32, 2), 1000, (GapCause::Host, 50_000)));
    });
    let regions = run.breakdown(0).regions();
    let figures = Vec::from_iter(regions.iter().map(|it| (&*it.name, it.cycles, it.launches, it.gaps.host_waits)));
    assert_eq!(figures, [("weights", Some(0), 0, 0), ("step", Some(3030), 3, 1), ("step", Some(1000), 1, 0)]);
    assert_eq!(run.breakdown(0).cycles(), 3137);
    // The inner pass is part of the outer one of the same name.
    assert_eq!(Vec::from_iter(region_totals(&regions).iter().map(|it| (it.passes, it.cycles))), [(1, 0), (1, 3030)]);
    assert_eq!(run.without_times(2..3).breakdown(0).regions()[1].cycles, None);
}

#[test]
fn time_in_which_launches_overlap_counts_once() {
    let mut run = Run::default();
    run.region("both", 0.0, |run| {
        run.launch(op("Matmul", 32, 1), 1000, (GapCause::Host, 0));
        run.now = 400;
        run.launch(op("Binary", 32, 2), 800, (GapCause::Host, 0));
    });
    let breakdown = run.breakdown(0);
    assert_eq!((breakdown.all.cycles, breakdown.cycles(), breakdown.regions()[0].cycles), (1800, 1200, Some(1200)));
}

#[test]
fn top_ranks_an_op_by_all_its_launches_and_gives_each_regions_rate() {
    let text = Run::model(2, 2000).top(2, 0).text().unwrap();
    assert_shows(
        &text,
        &[
            "22 launches of 40,000 cycles in all",
            "Device time is 50.0 µs at 1,000 MHz, including 10.0 µs in 20 dispatch gaps. It",
            "excludes 1 wait for the host, whose length on a card is not known.",
            "token 1 11 25.0 µs 40,000 20% 2.00 ms host",
            "layer (x10) 2 3.50 µs 285,714 14% 1.00 µs device",
            "token 2 11 25.0 µs 40,000 20% 5.00 µs device",
            "40.0% 20.0 µs 10 25% 50% dram Matmul",
            "32x576 bf16 at model.py:10 from :90",
            "20.0% 10.0 µs gaps between ops",
            "20 gaps of 500 ns on average",
            "20.0% 10.0 µs 2 25% 50% dram 1 other",
            "40.0% 20.0 µs 10 model.py:10 in layer: Matmul",
            "region |token 1--------------------------|token 2--------------------------",
            "10 5,000 10.0% 0 25% 0% 50% 0% ArgMax",
            "0 2,000 4.0% 0 25% 0% 50% 0% Matmul",
        ],
    );
}

#[test]
fn top_leaves_what_was_not_timed_out_of_its_times_and_adds_up_openings() {
    let mut top = Run::model(2, 2000).without_times(0..11).top(1, 0);
    assert_shows(&top.text().unwrap(), &["token 1 11 instant - - 2.00 ms -", "40.0% 10.0 µs 5 25% 50% dram Matmul"]);
    top.append(&Run::model(1, 2000).top(1, 1));
    let heading = "22 launches of 40,000 cycles in all, and 11 in instant mode";
    assert_shows(&top.text().unwrap(), &[heading, "token 1 (x2) 11 25.0 µs 40,000 20% 2.00 ms host"]);
}

#[test]
fn top_stays_short_and_narrow_for_20_000_launches_with_long_names() {
    let mut run = Run::model(1819, 2000);
    let name = "\x1b[31mvery long ".repeat(20);
    run.region(&name, 0.0, |run| run.launch(op(&name, 1, 1), 1 << 40, (GapCause::Host, 1)));
    let text = run.top(10, 0).text().unwrap();
    assert!(text.starts_with("20,010 launches") && text.contains("and 1,781 more, which --stats lists"), "{text}");
    assert!(text.lines().count() < 120 && !text.contains('\x1b'), "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
}

#[test]
fn a_launch_takes_under_5_kb_whatever_its_op_has_unless_the_detail_is_wanted() {
    let mut big = op("Concat", 32, 1);
    big.inputs = vec![big.inputs[0].clone(); 200];
    big.attributes = [("table".into(), "x".repeat(9000))].into();
    let mut run = Run::default();
    run.launch(big, 10, (GapCause::Host, 0));
    let [brief, whole] = [false, true].map(|has_detail| run.json(has_detail, None));
    assert!(brief.len() < 5000, "{}", brief.len());
    let [brief, whole] = [brief, whole].map(|text| serde_json::from_str::<Value>(&text).unwrap()["launches"][0].take());
    assert_eq!(brief["shortened"], serde_json::json!(["attributes", "inputs"]));
    assert!(brief.get("tiles").is_none() && brief["op"]["source"]["line"] == 1);
    assert!(whole["tiles"].is_array() && whole["op"]["inputs"].as_array().unwrap().len() == 200);
}

#[test]
fn the_statistics_keep_the_regions_and_the_launches_of_every_opening() {
    let (empty, model) = (Run::default(), Run::model(1, 2000));
    for (first, second, regions, launches) in
        [(&model, &model, 12, 22), (&empty, &model, 6, 11), (&model, &empty, 6, 11)]
    {
        let run = SavedRun::read(second.json(false, Some(&first.json(false, None))).as_bytes()).unwrap();
        assert_eq!((run.regions.len(), run.launches.len()), (regions, launches));
        assert_eq!((&*run.regions[0].name, run.regions[0].cycles), ("token 1", Some(25_000)));
    }
}

#[test]
fn diff_compares_by_region_and_by_op_and_names_what_passes_a_threshold() {
    let (a, b) = (Run::model(2, 2000).saved(), Run::model(2, 2200).saved());
    let comparison = Comparison::new([&a, &b], [CLOCK_MHZ; 2]);
    assert_shows(
        &comparison.text(false),
        &[
            "25.0 µs 26.0 µs +4.0% 11 token 1",
            "20.0 µs 22.0 µs +10.0% 10 Matmul 32x576 bf16",
            "10.0 µs 10.0 µs same 20 gaps between ops",
            "50.0 µs 52.0 µs +4.0% 22 in all",
            "--launches lists the 22 launches one by one.",
        ],
    );
    assert_shows(&comparison.text(true), &["21 21 5,000 5,000 same dram ArgMax"]);
    let expected = ["region layer takes 5.71% longer", "Matmul 32x576 bf16 takes 10.00% longer"];
    assert_eq!(comparison.regressions(4.0).unwrap(), expected);
    assert_eq!(comparison.regressions(3.9).unwrap()[0], "the run takes 4.00% longer");
    assert!(comparison.regressions(10.0).unwrap().is_empty());
    // More cycles can be less time.
    assert!(Comparison::new([&a, &b], [1000, 1100]).regressions(0.0).unwrap().is_empty());
}

#[test]
fn diff_is_not_misled_by_launches_that_are_not_timed_or_not_finished() {
    let whole = Run::model(2, 2000).saved();
    let mut part = Run::model(2, 2000).without_times(0..11).saved();
    let comparison = Comparison::new([&part, &whole], [CLOCK_MHZ; 2]);
    assert_shows(
        &comparison.text(false),
        &["instant 25.0 µs - 11 token 1", "25.0 µs 25.0 µs same 11 in all timed launches"],
    );
    assert!(comparison.regressions(0.0).unwrap().is_empty());
    part.launches[21].finished = false;
    assert_eq!(Comparison::new([&whole, &part], [CLOCK_MHZ; 2]).regressions(0.0).unwrap(), ["1 launch was cut short"]);
    for nothing in [Run::model(2, 2000).without_times(0..22), Run::default()] {
        assert!(Comparison::new([&whole, &nothing.saved()], [CLOCK_MHZ; 2]).regressions(0.0).is_err());
    }
}

#[test]
fn neither_a_change_outside_the_timed_region_nor_a_pass_with_no_launch_moves_a_regions_time() {
    let run = |warm_ups: usize, captures: usize| {
        let mut run = Run::default();
        (0..warm_ups).for_each(|_| run.launch(op("Matmul", 576, 10), 2000, (GapCause::Host, 0)));
        (0..captures).for_each(|_| run.region("step", 1e-6, |_| {}));
        run.region("step", 1e-6, |run| {
            (0..2).for_each(|_| run.launch(op("Matmul", 576, 10), 2000, (GapCause::Dispatch, 500)));
        });
        run.without_times(0..warm_ups).saved()
    };
    let (a, b) = (run(1, 1), run(2, 0));
    for runs in [[&a, &b], [&b, &a]] {
        let comparison = Comparison::new(runs, [CLOCK_MHZ; 2]);
        assert_eq!(comparison.regressions(0.0).unwrap(), [""; 0]);
        assert_shows(&comparison.text(false), &["4.50 µs 4.50 µs same 2 step"]);
    }
}

#[test]
fn the_file_of_ops_has_signposts_around_each_region_and_around_all_openings() {
    let (mut plain, mut marked) = (Run::default(), Run::default());
    plain.launch(op("Binary", 32, 1), 10, (GapCause::Host, 0));
    marked.region("=NA\n", 0.0, |run| {
        run.region("NA", 0.0, |run| run.launch(op("Matmul", 32, 1), 10, (GapCause::Host, 0)))
    });
    let codes = |text: &str| Vec::from_iter(text.lines().skip(1).map(|row| row.split(',').next().unwrap())).join(" ");
    let first = plain.ops_csv(None);
    assert_eq!(codes(&first), "BinaryDeviceOperation");
    let all = plain.ops_csv(Some(&marked.ops_csv(Some(&first))));
    let marked = "'=NA? 'NA matmuldeviceoperation 'NA '=NA?";
    assert_eq!(codes(&all), format!("(whole run) BinaryDeviceOperation {marked} BinaryDeviceOperation (whole run)"));
}

#[test]
fn launches_on_chips_that_have_drifted_apart_take_the_slowest_chips_time_and_add_up_to_the_last_chips() {
    let [mut early, mut late] = [0, 50_000].map(|now| Run { now, ..Run::default() });
    for (early_cycles, late_cycles) in [(1000, 1000), (900, 1200), (1100, 1000)] {
        early.launch(op("Binary", 64, 11), early_cycles, (GapCause::Dispatch, 500));
        late.launch(op("Binary", 64, 11), late_cycles, (GapCause::Dispatch, 500));
    }
    let (mut merger, mut breakdown, mut found) = (Merger::default(), Breakdown::default(), Vec::new());
    for (early, late) in early.launches.into_iter().zip(late.launches) {
        let whole = merger.merge(&[&Summary { chip: Some(0), ..early }, &Summary { chip: Some(1), ..late }]);
        breakdown.add(&whole);
        found.push((whole.chip.unwrap(), whole.cycles().unwrap(), whole.gap.map(|gap| gap.cycles)));
    }
    assert_eq!(found, [(0, 1000, None), (1, 1200, Some(500)), (0, 1100, Some(400))]);
    assert_eq!((breakdown.all.launches, breakdown.cycles()), (3, 1000 + 500 + 1200 + 500 + 1000));
}
