//! `ttsim noc`.

use crate::support::Sandbox;
use serde_json::Value;

fn points(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    let outcome = sandbox.ttsim(&format!("noc --json a.json {arguments}"));
    assert!(outcome.stdout.contains("mean latency"), "{}", outcome.stderr);
    let document: Value = serde_json::from_slice(&sandbox.read("a.json")).unwrap();
    document["points"].as_array().unwrap().clone()
}

fn number(point: &Value, key: &str) -> f64 {
    point[key].as_f64().unwrap()
}

#[test]
fn at_a_light_load_a_packet_takes_its_hops_and_its_length() {
    let sandbox = Sandbox::new();
    // A random router is half of each ring away.
    let cases = [
        ("", 9.0 * 13.5 + 5.0),
        ("--arch wormhole --noc 1", 9.0 * 10.0 + 9.0),
        ("--set noc.hop_cycles=5 --set noc.flit_bytes=256", 5.0 * 13.5 + 2.0),
    ];
    for (options, expected) in cases {
        let latency = number(&points(&sandbox, &format!("--load 0.002 --bytes 256 {options}"))[0], "mean_latency");
        assert!((latency / expected - 1.0).abs() < 0.03, "{options}: {latency}");
    }
}

#[test]
fn a_hotspot_saturates_at_one_flit_a_cycle() {
    let points = points(&Sandbox::new(), "--arch wormhole --pattern hotspot --load 0.004,0.012 --bytes 256");
    assert_eq!([&points[0]["saturated"], &points[1]["saturated"]], [false, true]);
    assert!((120.0 * number(&points[1], "accepted") - 1.0).abs() < 0.01, "{}", points[1]);
    assert!(number(&points[1], "busiest_link") > 0.99);
}

#[test]
fn each_pattern_is_swept_from_a_light_load_to_saturation() {
    let sandbox = Sandbox::new();
    let points =
        points(&sandbox, "--arch wormhole --cycles 8000 --pattern uniform,Transpose,hotspot,multicast --csv a.csv");
    assert_eq!(points.len(), 40);
    for curve in points.chunks(10) {
        assert_eq!([&curve[0]["saturated"], &curve[9]["saturated"]], [false, true], "{}", curve[0]);
    }
    let csv = String::from_utf8(sandbox.read("a.csv")).unwrap();
    let lines = Vec::from_iter(csv.lines().map(|line| Vec::from_iter(line.split(','))));
    assert_eq!((lines.len(), lines[11][0]), (41, "transpose"));
    for (key, cell) in lines[0].iter().zip(&lines[11]).skip(1) {
        assert_eq!(points[10][key].to_string(), *cell);
    }
}

#[test]
fn a_seed_decides_the_results() {
    let sandbox = Sandbox::new();
    let [first, again, other] =
        [1, 1, 2].map(|seed| points(&sandbox, &format!("--load 0.05 --cycles 2000 --seed {seed}")));
    assert!(first == again && first != other);
}

#[test]
fn an_impossible_experiment_is_refused() {
    let cases = [
        ("--load 0", "above 0"),
        ("--load nan", "above 0"),
        ("--pattern tornado", "transpose"),
        ("--arch wormhole --bytes 8193", "holds at most 8192"),
        ("--load 1 --bytes 0", "lower --cycles"),
        ("--cycles 5", "from 100"),
        ("--csv missing/a.csv", "directory does not exist"),
    ];
    for (arguments, cause) in cases {
        Sandbox::new().ttsim(&format!("noc {arguments}")).assert_fails(2, &[cause]);
    }
}
