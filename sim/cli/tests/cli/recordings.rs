//! `ttsim replay`, on recordings of a small host that lives in the test.

use crate::checkpoints::of_another_build;
use crate::signals::Running;
use crate::support::{Sandbox, recording};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use rustix::process::Signal;
use ttsim_base::{ChipId, TileId};
use ttsim_chip::{ChipSpec, NoHost, Options, Speed};
use ttsim_debug::Sources;
use ttsim_job::{Ending, HostAccesses, Recorder};
use ttsim_machine::{HostPort, Machine};
use ttsim_traces::Noc0Coord;

const DONE: u64 = 0x100;
const POWER: u64 = 0x200;
const CLOCK: u64 = 0x204;
const ROUNDS: u32 = 5000;
const TILES: [TileId; 2] = [ChipId::FIRST.tile(Noc0Coord { x: 1, y: 2 }), ChipId::FIRST.tile(Noc0Coord { x: 2, y: 2 })];

struct Host {
    machine: Machine,
    port: HostPort,
    recorder: Recorder,
}

impl Host {
    /// Starts tiles that raise 3 to a power, and store that, the time and a flag.
    fn start(sandbox: &Sandbox) -> Self {
        let source = format!(
            "li t0, {ROUNDS}; li t1, 1; li t2, 3\n1: mul t1, t1, t2; addi t0, t0, -1; bnez t0, 1b
             sw t1, {POWER}(zero); lui t3, 0xFFB12; lw t3, 0x1F0(t3); sw t3, {CLOCK}(zero)
             li t0, 1; sw t0, {DONE}(zero)\n2: j 2b\n"
        );
        sandbox.write("power.s", source);
        sandbox.gcc("-nostdlib -Wl,-Ttext=0,-e0 power.s -o power.elf");
        sandbox.tool("riscv64-unknown-elf-objcopy", "-O binary power.elf power.bin");
        let mut machine = Machine::new(ChipSpec::on_board("p100").unwrap(), Options::default()).unwrap();
        let accesses = HostAccesses::listen(&mut machine);
        let recorder = Recorder::begin(&sandbox.path("job.ttrec"), &machine, accesses).unwrap();
        let mut host = Self { machine, port: HostPort::default(), recorder };
        for tile in TILES {
            host.machine.write(tile, 0, &sandbox.read("power.bin")).unwrap();
            host.machine.write(tile, 0xFFB1_21B0, &0x47000_u32.to_le_bytes()).unwrap();
            host.read(tile, 0);
        }
        host
    }

    /// Reads and lets time pass, as tt-umd does.
    fn read(&mut self, tile: TileId, address: u64) -> u32 {
        let mut word = [0; 4];
        self.machine.read(tile, address, &mut word).unwrap();
        self.recorder.before_wait(&mut self.machine, &Sources::default(), 1).unwrap();
        self.port.wait(&mut self.machine, 1, |machine, until| machine.run_with_host(until, &mut NoHost)).unwrap();
        u32::from_le_bytes(word)
    }

    /// Waits for the tiles, reads the words at these addresses, and closes the recording.
    fn finish(mut self, addresses: &[u64]) -> Machine {
        while TILES.map(|tile| self.read(tile, DONE)) != [1, 1] {}
        assert_eq!(self.read(TILES[0], POWER), 3_u32.wrapping_pow(ROUNDS));
        addresses.iter().for_each(|&address| _ = self.read(TILES[1], address));
        self.recorder.finish(&mut self.machine, Ending::Closed).unwrap();
        self.machine
    }
}

#[track_caller]
fn replay(sandbox: &Sandbox, options: &str) -> serde_json::Value {
    sandbox.ttsim(&format!("replay job.ttrec --stats stats.json {options}")).assert_exits(0, "");
    sandbox.stats()
}

#[test]
fn a_replay_repeats_the_run_to_the_cycle_however_it_is_simulated() {
    let sandbox = Sandbox::new();
    let recorded = Host::start(&sandbox).finish(&[CLOCK]).stats();
    let stats = replay(&sandbox, "");
    assert_eq!([&stats["cycles"], &stats["instructions"]], [recorded.cycles, recorded.instructions].each_ref());
    for options in ["--plain", "--threads 2", "--check", "--checkpoint at.state --checkpoint-at 7000"] {
        assert_eq!(replay(&sandbox, options), stats, "{options}");
    }
    let resumed = replay(&sandbox, "--resume at.state");
    assert_eq!(resumed["instructions"], stats["instructions"]);
    sandbox.write("other.state", of_another_build(&sandbox.read("at.state")));
    assert_eq!(replay(&sandbox, "--resume other.state"), resumed);
    assert!(sandbox.ttsim("replay job.ttrec --trace-cycles 100-120").stderr.contains("mul"));
    sandbox.ttsim("replay job.ttrec --max-cycles 5000").assert_fails(124, &["5000 cycles"]);
}

#[test]
fn polls_wait_for_their_value_under_other_timings_and_data_is_checked() {
    let sandbox = Sandbox::new();
    let recorded = Host::start(&sandbox).finish(&[POWER]).now().0;
    let cycles = |options| replay(&sandbox, options)["cycles"].as_u64().unwrap();
    assert!(cycles("--set core.multiply_latency=40") > 40 * u64::from(ROUNDS));
    assert!(cycles("--set core.multiply_latency=1") < recorded + 2000);

    Host::start(&sandbox).finish(&[CLOCK]);
    sandbox.ttsim("replay job.ttrec --set core.multiply_latency=40").assert_fails(1, &["0x204", "the recording has"]);
}

#[test]
fn a_recording_that_was_partly_instant_is_not_held_to_its_cycles() {
    const WALL_CLOCK: u64 = 0xFFB1_21F0;
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox);
    host.machine.set_speed(Speed::Instant);
    host.finish(&[WALL_CLOCK]);
    // No write follows the switch, so the replay stays timed, and reads another time.
    assert!(replay(&sandbox, "--checkpoint at.state --checkpoint-at 7000")["cycles"].is_u64());
    replay(&sandbox, "--resume at.state");

    let mut host = Host::start(&sandbox);
    host.machine.set_speed(Speed::Instant);
    host.machine.write(TILES[0], 0x300, &[1]).unwrap();
    host.finish(&[WALL_CLOCK]);
    assert!(replay(&sandbox, "")["cycles"].is_null());
    assert!(replay(&sandbox, "--timed 0")["cycles"].is_u64());
}

#[test]
fn a_wrong_read_is_reported_though_an_ethernet_core_never_rests() {
    /// `addi a0, a0, 1` and `j 0`.
    const HEARTBEAT: [u32; 2] = [0x0015_0513, 0xFFDF_F06F];
    let sandbox = Sandbox::new();
    let mut machine = Machine::new(ChipSpec::named("wormhole").unwrap(), Options::default()).unwrap();
    let ethernet = ChipId::FIRST.tile(machine.spec().layout.ethernet[0]);
    // The recording lacks this write.
    machine.write(TILES[0], POWER, &[7]).unwrap();
    let accesses = HostAccesses::listen(&mut machine);
    let recorder = Recorder::begin(&sandbox.path("job.ttrec"), &machine, accesses).unwrap();
    let mut host = Host { machine, port: HostPort::default(), recorder };
    host.machine.write(ethernet, 0, HEARTBEAT.map(u32::to_le_bytes).as_flattened()).unwrap();
    host.machine.write(ethernet, 0xFFB1_21B0, &0x47000_u32.to_le_bytes()).unwrap();
    assert_eq!(host.read(TILES[0], POWER), 7);
    assert_eq!(host.machine.tile(ethernet).unwrap().resting_point(), None);
    host.recorder.finish(&mut host.machine, Ending::Closed).unwrap();
    for (options, cycle) in [("", "in cycle"), ("--instant", "in nominal cycle")] {
        sandbox.ttsim(&format!("replay job.ttrec {options}")).assert_fails(1, &[cycle, "the recording has 0x7"]);
    }
}

#[test]
fn a_killed_run_replays_up_to_that_point() {
    let sandbox = Sandbox::new();
    drop(Host::start(&sandbox));
    assert!(replay(&sandbox, "")["instructions"].as_u64().unwrap() > u64::from(2 * 3 * ROUNDS));

    Host::start(&sandbox).finish(&[CLOCK]);
    let whole = sandbox.read("job.ttrec");
    assert!(whole.len() < 600, "polls take no room");
    for length in (100..whole.len()).step_by(37) {
        sandbox.write("cut.ttrec", &whole[..length]);
        let outcome = sandbox.ttsim("replay cut.ttrec");
        outcome.assert_exits(0, "");
        assert!(outcome.stderr.starts_with("ttsim: warning: the recording is truncated"), "{}", outcome.stderr);
    }
}

#[test]
fn a_damaged_or_foreign_file_or_another_chip_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let host = Host::start(&sandbox);
    let mut other = Machine::new(ChipSpec::named("wormhole").unwrap(), Options::default()).unwrap();
    let accesses = HostAccesses::listen(&mut other);
    let second = Recorder::begin(&sandbox.path("job.ttrec"), &other, accesses).err().unwrap();
    assert!(second.to_string().contains("another process is writing"));
    host.finish(&[]);
    let whole = sandbox.read("job.ttrec");
    for index in (0..whole.len()).step_by(9) {
        let mut damaged = whole.clone();
        damaged[index] ^= 0x10;
        sandbox.write("bad.ttrec", damaged);
        let cause = ["not a ttsim recording", "has format version", "damaged"]
            [usize::from(index >= 16) + usize::from(index >= 20)];
        sandbox.ttsim("replay bad.ttrec").assert_fails(2, &["bad.ttrec", cause]);
    }
    sandbox.ttsim("replay power.elf").assert_fails(2, &["power.elf", "not a ttsim recording"]);
    sandbox.ttsim("run job.ttrec").assert_fails(2, &["ttsim replay"]);
    sandbox.ttsim("replay job.ttrec --board p150").assert_fails(2, &["recording was made on", "cannot run on"]);
}

#[test]
fn no_events_with_right_checksums_crash_a_replay() {
    let sandbox = Sandbox::new();
    let mut statuses = std::collections::BTreeSet::new();
    for seed in 0..40 {
        let mut random = SmallRng::seed_from_u64(seed);
        // Small numbers make kinds of events, places and lengths that exist.
        let mut byte = || [0, 0, 0, random.random_range(0..7), random.random()][random.random_range(0..5)];
        let events: Vec<u8> = (0..200).map(|_| byte()).collect();
        sandbox.write("odd.ttrec", recording(&events, events.len()));
        let outcome = sandbox.ttsim("replay odd.ttrec");
        assert!(matches!(outcome.status, Some(0..=2 | 124 | 125)), "{seed}: {}", outcome.stderr);
        statuses.insert(outcome.status);
    }
    assert!(statuses.len() > 1, "some of the files get past their first event");
}

#[test]
fn a_replay_answers_signals_as_a_run_does() {
    let sandbox = Sandbox::new();
    Host::start(&sandbox).finish(&[]);
    // The trace fills the pipe, so the replay cannot end before the test has read on.
    let mut replay = Running::start(&sandbox, "replay job.ttrec --stats stats.json --trace");
    let (code, text) = replay.until("mul").send(Signal::USR1).send(Signal::TERM).end();
    let messages = Vec::from_iter(text.lines().filter(|line| line.starts_with("ttsim: ")));
    assert_eq!(code, Some(143), "{messages:?}");
    assert!(messages[0].contains("the run is in cycle") && messages[1].contains("by SIGTERM"), "{messages:?}");
    assert!(sandbox.stats()["instructions"].as_u64().unwrap() > 0);
}

#[test]
fn a_recording_can_be_swept() {
    let sandbox = Sandbox::new();
    Host::start(&sandbox).finish(&[POWER]);
    sandbox.ttsim("sweep job.ttrec --vary core.multiply_latency=10,20").assert_exits(0, "");
    let table = String::from_utf8(sandbox.read("sweep.csv")).unwrap();
    let cycles: Vec<u32> = table.lines().skip(1).map(|row| row.split(',').nth(2).unwrap().parse().unwrap()).collect();
    assert!((cycles[1] - cycles[0]).abs_diff(10 * ROUNDS) < 3000, "{table}");
}
