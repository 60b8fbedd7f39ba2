//! The size of the page. What it shows is tested in a browser, by tests/host/test_page.py.

use ttsim_reports::page::{Floorplan, Page, Part};
use ttsim_reports::{
    Bottleneck, LaunchStats, LinkPort, LinkStats, Measurements, Op, Report, Summary, Tensor, Totals, Verdict,
};
use ttsim_traces::{Noc0Coord, Stats, Utilisation};

/// A launch of one of 50 ops. Its figures are scattered, so that they compress no better than real ones.
fn launch(index: u64, links: u64) -> LaunchStats {
    let scattered =
        |salt: u64, below: u64| ((index * 4099 + salt).pow(2).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) % below;
    let share = |salt| scattered(salt, 10_000) as f64 / 1e4;
    let input = Tensor { shape: vec![32, 64 * (index % 50)], dtype: "BFLOAT16".into(), ..Tensor::default() };
    let text =
        format!("DRAM-bound: the 8 channels move {} GB/s, and are busy for most of the launch", scattered(0, 500));
    let [unpack, fpu, sfpu, pack, noc, dram] = [1, 2, 3, 4, 5, 6].map(share);
    let measured = Measurements {
        start: index * 40_000,
        cycles: 20_000 + scattered(7, 10_000),
        verdict: Verdict { kind: Bottleneck::Dram, text },
        utilisation: Utilisation { unpack, fpu, sfpu, pack, noc, dram },
        hottest_link: share(8),
        dram_read_bytes: scattered(9, 1 << 20),
        dram_written_bytes: 0,
        l1_bank_conflicts: 0,
        causes: [].into(),
        ethernet: None,
    };
    let link = |nth: u64| LinkStats {
        noc: 0,
        place: Noc0Coord { x: (nth % 17) as u8, y: (nth / 17 % 12) as u8 },
        port: LinkPort::X,
        flits: scattered(10 + nth, 20_000),
        stalled_cycles: scattered(2000 + nth, 20_000),
    };
    let summary = Summary {
        index,
        op: Some(Op { name: "MatmulDeviceOperation".into(), inputs: vec![input; 2], ..Op::default() }),
        kernels: ["compute", "reader", "writer"].map(|role| format!("{role}_bmm_tile_layout_sender_padding")).into(),
        measured: Some(measured),
        ..Summary::default()
    };
    LaunchStats { summary, links: (0..links).map(link).collect(), ..LaunchStats::default() }
}

fn page(launches: u64, links: u64) -> String {
    let (name, places, changes) = Default::default();
    let mut page = Page::new(Floorplan {
        name,
        width: 17,
        places,
        clock_mhz: 1000,
        dram_channels: 8,
        dram_bytes_per_cycle: 376.8,
        changes,
        jitter: None,
        mesh: None,
    });
    for stats in (0..launches).map(|index| launch(index, links)) {
        page.add(&stats.summary, &[Part { stats: &stats, timelines: Vec::new(), focus: 0 }], |_| Vec::new()).unwrap();
    }
    let idle = r#"{"version": 1, "arch": "", "cycles": 0, "instructions": 0, "tensix_instructions": 0, "tiles": 0,
        "l1_bank_conflicts": 0, "l1_conflict_cycles": 0, "noc_flit_hops": 0,
        "utilisation": {"unpack": 0, "fpu": 0, "sfpu": 0, "pack": 0, "noc": 0, "dram": 0}}"#;
    let mut text = Vec::new();
    page.write(&Totals::new(serde_json::from_str::<Stats>(idle).unwrap(), false), None, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn a_long_run_makes_a_small_page_with_the_detail_of_each_ops_first_launch() {
    let page = page(20_000, 200);
    assert!(page.len() < 6 << 20, "{}", page.len());
    assert!((0..50).all(|index| page.contains(&format!(r#"id="detail-{index}""#))));
    assert!(page.matches(r#"id="detail-"#).count() < 10_000);
}
