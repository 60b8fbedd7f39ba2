//! Sessions under a host, one after another in one process.

use clap::{Args, Command, FromArgMatches};
use std::sync::Arc;
use ttsim_chip::NoHost;
use ttsim_session::{End, HostConfig, HostSession, SharedRun, Status};
use ttsim_traces::TranslatedCoord;

const TILE: TranslatedCoord = TranslatedCoord { x: 1, y: 2 };
/// `addi a0, a0, 1` and `j 0`.
const COUNT_FOR_EVER: [u32; 2] = [0x0015_0513, 0xFFDF_F06F];
const ILLEGAL: [u32; 2] = [u32::MAX; 2];

/// Runs a program on BRISC for 10,000 cycles, or until it ends the session.
fn run(config: &HostConfig, shared: &Arc<SharedRun>, program: [u32; 2]) -> Status {
    let mut session = HostSession::open(config, config.session.cluster().unwrap(), shared.clone()).unwrap();
    session.write(TILE, 0, program.map(u32::to_le_bytes).as_flattened(), &mut NoHost).unwrap();
    session.write(TILE, 0xFFB1_21B0, &0x47000_u32.to_le_bytes(), &mut NoHost).unwrap();
    let end = session.clock(10_000, &mut NoHost).err();
    session.finish(end.unwrap_or(End::Exited(Status::SUCCESS)))
}

#[test]
fn a_fault_ends_its_session_and_not_the_process_or_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let [stats, log] = ["stats.json", "log"].map(|name| folder.path().join(name));
    let command = HostConfig::augment_args(Command::new("ttsim")).mut_args(|arg| arg.env(None));
    let words = ["ttsim".as_ref(), "--stats".as_ref(), stats.as_os_str(), "--check-log".as_ref(), log.as_os_str()];
    let config = HostConfig::from_arg_matches(&command.get_matches_from(words)).unwrap();
    let shared = Arc::new(SharedRun::of_command());

    let statuses = [COUNT_FOR_EVER, ILLEGAL, COUNT_FOR_EVER].map(|program| run(&config, &shared, program));
    assert_eq!(statuses, [Status::SUCCESS, Status::FAULT, Status::SUCCESS]);
    assert!(std::fs::read_to_string(log).unwrap().starts_with("ttsim: error: illegal instruction"));
    let totals: serde_json::Value = serde_json::from_slice(&std::fs::read(stats).unwrap()).unwrap();
    assert!((20_001..30_000).contains(&totals["cycles"].as_u64().unwrap()), "{totals}");
}
