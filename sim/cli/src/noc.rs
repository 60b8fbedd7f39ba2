//! `ttsim noc`.

use crate::terminal::{self, Status};
use clap::ValueEnum;
use serde::Serialize;
use serde_json::json;
use std::io::{self, Write};
use std::path::PathBuf;
use ttsim_job::{Error, check_writable, write_atomically};
use ttsim_noc::experiment::{Experiment, Point};
use ttsim_noc::{Network, traffic};
use ttsim_session::{ChipChoice, WhatIf};
use ttsim_traces::parse;

/// Bounds the memory of a run to about half a gigabyte.
const MAX_PACKETS: f64 = 3e6;
/// The loads at which saturation is looked for, in ten-thousandths.
const TRIAL_LOADS: [u32; 13] = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000];

#[derive(Clone, Copy, ValueEnum)]
enum Pattern {
    /// Each packet goes to a random router
    Uniform,
    /// Each router sends to one fixed router, at the transposed position in the grid
    Transpose,
    /// All packets go to the middle router
    Hotspot,
    /// Each packet goes to a random rectangle, with a path reservation
    Multicast,
}

impl Pattern {
    fn parts(self) -> (&'static str, traffic::Pattern) {
        match self {
            Self::Uniform => ("uniform", traffic::Pattern::Uniform),
            Self::Transpose => ("transpose", traffic::Pattern::Transpose),
            Self::Hotspot => ("hotspot", traffic::Pattern::Hotspot),
            Self::Multicast => ("multicast", traffic::Pattern::Multicast),
        }
    }
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    chip: ChipChoice,
    /// Traffic patterns to simulate, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true, default_value = "uniform")]
    pattern: Vec<Pattern>,
    /// Offered loads, in flits per router per cycle, such as 0.02,0.1 [default: ten steps up to saturation]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = load)]
    load: Vec<f64>,
    /// Bytes of data per packet, not counting the header flit
    #[arg(long, value_name = "N", value_parser = parse::number::<u64>, default_value_t = 2048)]
    bytes: u64,
    /// NoC to simulate: 0 routes along rows first, 1 along columns first
    #[arg(long, value_name = "N", value_parser = |text: &str| parse::number_in(text, 0..=1_u8), default_value_t = 0)]
    noc: u8,
    /// Send all packets on one virtual channel, as TT-Metalium does with requests
    #[arg(long)]
    static_vc: bool,
    /// Cycles during which packets are injected; the first quarter is warm-up and is not measured
    #[arg(long, value_name = "N", value_parser = cycles, default_value_t = 40_000)]
    cycles: u32,
    /// Seed of the random traffic; the same seed gives the same results
    #[arg(long, value_name = "N", value_parser = parse::number::<u64>, default_value_t = 0)]
    seed: u64,
    /// Write the results to this file, as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write the settings and the results to this file, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    what_if: WhatIf,
}

fn load(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|&load| 0.0 < load && load <= 1.0).ok_or("a load must be above 0 and at most 1")
}

fn cycles(text: &str) -> Result<u32, String> {
    parse::number_in(text, 100..=100_000_000)
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let Arguments { bytes, noc, static_vc, cycles, seed, .. } = *arguments;
    let spec = arguments.what_if.overrides()?.apply(arguments.chip.spec()?)?;
    if bytes > spec.packet_bytes().into() {
        return Err(Error::new(format!(
            "--bytes is {bytes}, but a packet on {} holds at most {}",
            spec.name,
            spec.packet_bytes()
        )));
    }
    let mut files = arguments.what_if.file_roles();
    files.output("--csv", &arguments.csv).output("--json", &arguments.json).check().map_err(Error::new)?;
    arguments.csv.iter().chain(&arguments.json).try_for_each(|path| check_writable(path))?;
    let (network, flits) = (spec.network(noc.into()), 1 + bytes.div_ceil(spec.flit_bytes().into()) as u16);
    let mut points = Vec::new();
    for (name, pattern) in arguments.pattern.iter().map(|pattern| pattern.parts()) {
        let experiment = Experiment { pattern, flits, static_channel: static_vc, cycles, seed };
        let loads = if arguments.load.is_empty() { steps(&experiment, &network)? } else { arguments.load.clone() };
        for load in loads {
            points.push((name, run(&experiment, &network, load)?));
        }
    }

    let records = Vec::from_iter(points.iter().map(|(pattern, point)| Record::new(pattern, point)));
    if let Some(path) = &arguments.csv {
        write_atomically(path, |file| write_csv(file, &records))?;
    }
    if let Some(path) = &arguments.json {
        let document = json!({
            "version": 1, "arch": spec.name, "noc": noc, "bytes": bytes, "flits": flits, "flit_bytes": spec.flit_bytes(),
            "static_vc": static_vc, "cycles": cycles, "seed": seed, "overrides": spec.overrides(), "points": records,
        });
        write_atomically(path, |file| writeln!(file, "{document:#}"))?;
    }
    terminal::output(|stdout| {
        let (width, height) = (spec.layout.width, spec.layout.height);
        writeln!(stdout, "{}, NoC {noc}: {width}x{height} routers, packets of {flits} flits", spec.name)?;
        write_table(stdout, &points)
    })
}

fn run(experiment: &Experiment, network: &Network, load: f64) -> Result<Point, Error> {
    let packets = experiment.packets(network, load);
    if packets > MAX_PACKETS {
        let limit = format!("the limit is {MAX_PACKETS}; lower --cycles");
        return Err(Error::new(format!("a load of {load} makes about {packets:.0} packets, and {limit}")));
    }
    Ok(experiment.run(network, load))
}

/// Ten equal steps up to the first trial load that saturates the network.
fn steps(experiment: &Experiment, network: &Network) -> Result<Vec<f64>, Error> {
    let mut top = 0;
    for trial in TRIAL_LOADS {
        top = trial;
        if run(experiment, network, f64::from(trial) / 1e4)?.saturated {
            break;
        }
    }
    Ok((1..=10).map(|step| f64::from(step * top) / 1e5).collect())
}

/// A row of the CSV file, and an element of the JSON file's `points`.
#[derive(Serialize)]
struct Record {
    pattern: &'static str,
    load: f64,
    accepted: f64,
    packets: usize,
    mean_latency: Option<f64>,
    median_latency: Option<u64>,
    p99_latency: Option<u64>,
    max_latency: Option<u64>,
    busiest_link: f64,
    saturated: bool,
}

impl Record {
    fn new(pattern: &'static str, point: &Point) -> Self {
        let rounded = |value: f64| (value * 1e6).round() / 1e6;
        Self {
            pattern,
            load: point.load,
            accepted: rounded(point.accepted),
            packets: point.packets,
            mean_latency: point.latency.map(|latency| rounded(latency.mean)),
            median_latency: point.latency.map(|latency| latency.median),
            p99_latency: point.latency.map(|latency| latency.p99),
            max_latency: point.latency.map(|latency| latency.most),
            busiest_link: rounded(point.busiest_link),
            saturated: point.saturated,
        }
    }
}

fn write_csv(file: &mut dyn Write, records: &[Record]) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(file);
    records.iter().try_for_each(|record| writer.serialize(record))?;
    writer.flush()
}

fn write_table(out: &mut dyn Write, points: &[(&str, Point)]) -> io::Result<()> {
    writeln!(out, "pattern       load  accepted  packets  mean latency  median     p99     max  busiest link")?;
    for (pattern, Point { load, packets, accepted, latency, busiest_link, saturated }) in points {
        let latency = match latency {
            Some(it) => format!("{:>12.1} {:>7} {:>7} {:>7}", it.mean, it.median, it.p99, it.most),
            None => format!("{:>12} {0:>7} {0:>7} {0:>7}", "-"),
        };
        let (busiest, remark) = (100.0 * busiest_link, if *saturated { "  saturated" } else { "" });
        writeln!(out, "{pattern:<9} {load:>8.5} {accepted:>9.5} {packets:>8}  {latency} {busiest:>12.0}%{remark}")?;
    }
    Ok(())
}
