//! The lines that close a run.

use indicatif::HumanCount;
use std::time::Duration;
use ttsim_job::Cluster;
use ttsim_machine::Machine;

pub fn summary(machine: &Machine, host_time: Duration) -> Vec<String> {
    chips(machine.cluster()).into_iter().chain(figures(machine, host_time)).collect()
}

/// The board and the changes to its links, if it has several chips.
fn chips(cluster: &Cluster) -> Option<String> {
    let board = cluster.first().choice().board.map(|board| format!("{board}: ")).unwrap_or_default();
    let changes = String::from_iter(cluster.link_changes().iter().map(|change| format!("; link {change}")));
    (cluster.chips().len() > 1).then(|| format!("{board}{cluster}{changes}"))
}

fn figures(machine: &Machine, host_time: Duration) -> Vec<String> {
    let (stats, spec) = (machine.stats(), machine.spec());
    let per_second = |count: u64| HumanCount((count as f64 / host_time.as_secs_f64()) as u64);
    let plural = if stats.tiles == 1 { "" } else { "s" };
    let work = format!("{} instructions on {} tile{plural}", HumanCount(stats.instructions), stats.tiles);
    if machine.has_nominal_clock() {
        return vec![
            format!("{work}; the run used instant mode, which counts no cycles"),
            format!("simulated in {host_time:.1?}: {} instructions a second", per_second(stats.instructions)),
        ];
    }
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
    vec![
        format!("{} cycles ({simulated:.1?} at {} MHz), {work}", HumanCount(stats.cycles), spec.clock_mhz),
        format!("utilisation: {}", shares.map(|(unit, share)| format!("{unit} {:.1}%", 100.0 * share)).join(", ")),
        format!(
            "simulated in {host_time:.1?}: {} cycles and {} instructions a second",
            per_second(stats.cycles),
            per_second(stats.instructions)
        ),
    ]
}
