//! The lines that close a run.

use indicatif::HumanCount;
use std::time::Duration;
use ttsim_chip::ChipSpec;
use ttsim_traces::Stats;

pub fn summary(stats: &Stats, spec: &ChipSpec, host_time: Duration) -> [String; 3] {
    let simulated = Duration::from_nanos(stats.cycles.saturating_mul(1000) / u64::from(spec.clock_mhz));
    let busy = stats.utilisation;
    let shares = [
        ("unpack", busy.unpack),
        ("FPU", busy.fpu),
        ("SFPU", busy.sfpu),
        ("pack", busy.pack),
        ("NoC", busy.noc),
        ("DRAM", busy.dram),
    ];
    let per_second = |count: u64| HumanCount((count as f64 / host_time.as_secs_f64()) as u64);
    [
        format!(
            "{} cycles ({simulated:.1?} at {} MHz), {} instructions on {} {}",
            HumanCount(stats.cycles),
            spec.clock_mhz,
            HumanCount(stats.instructions),
            stats.tiles,
            if stats.tiles == 1 { "tile" } else { "tiles" }
        ),
        format!("utilisation: {}", shares.map(|(unit, share)| format!("{unit} {:.1}%", 100.0 * share)).join(", ")),
        format!(
            "simulated in {host_time:.1?}: {} cycles and {} instructions a second",
            per_second(stats.cycles),
            per_second(stats.instructions)
        ),
    ]
}
