//! Recordings of a chip that takes its commands from the host's memory and answers there, as under fast dispatch.

use crate::checkpoints::of_another_build;
use crate::support::Sandbox;
use ttsim_base::{Breach, ChipId, TileId};
use ttsim_chip::{ChipSpec, HostMemory, Options, Speed};
use ttsim_debug::Sources;
use ttsim_job::{Ending, HostAccesses, Recorder};
use ttsim_machine::{HostPort, Machine};
use ttsim_traces::Noc0Coord;

const TILE: TileId = ChipId::FIRST.tile(Noc0Coord { x: 1, y: 2 });
/// In L1: a ring of slots, and the count of those that have been taken.
const RING: u64 = 0x600;
const SLOTS: u32 = 8;
const TAKEN: u64 = 0x640;
/// In the host's memory: a ring of commands twice as long, the results, and their count.
const COMMANDS: usize = 0x1_0000;
const COMMAND_BYTES: usize = 4096;
const RESULTS: usize = 0x2000;
const DONE: usize = 0x1000;
const JOBS: u32 = 40;
const ROUNDS: u32 = 300;

/// For each slot, fetches a command, multiplies its last word by 3 so many times, runs `extra`, and sends the result.
fn server(extra: &str) -> String {
    format!(
        r"
        .macro put offset, register
            sw \register, \offset(s1)
        .endm
        .macro request control, from_xy, from, to_xy, to, length, counter, count
            li t0, \control; put 0x1C, t0; li t0, \from_xy; put 8, t0; li t0, \to_xy; put 0x14, t0
            put 0, \from; put 0xC, \to; li t0, \length; put 0x20, t0; li t0, 1; put 0x40, t0
            addi \count, \count, 1
            9: lw t0, \counter(s1); bne t0, \count, 9b
        .endm
        .equ HERE, 1 | 2 << 6
        .equ PCIE, 19 | 24 << 6
            li s1, 0xFFB20000; li s2, 0x8000; li s3, 0x9000
        1:  andi t1, s0, {SLOTS} - 1; slli t1, t1, 2
        2:  fence; lw a0, {RING}(t1); beqz a0, 2b
            sw zero, {RING}(t1); addi t1, s0, 1; sw t1, {TAKEN}(zero)
            andi t1, s0, 2 * {SLOTS} - 1; slli t1, t1, 12; li t2, {COMMANDS}; add t1, t1, t2
            request 0x10, PCIE, t1, HERE, s2, {COMMAND_BYTES}, 0x208, s4
            fence; lw a1, -4(s3); li t2, 3
        3:  mul a1, a1, t2; addi a0, a0, -1; bnez a0, 3b
            {extra}
            sw a1, 0(s3); addi t1, s0, 1; sw t1, 64(s3); fence; lw t1, 64(s3)
            slli t1, s0, 6; li t2, {RESULTS}; add t1, t1, t2
            request 0x12, HERE, s3, PCIE, t1, 64, 0x204, s5
            addi t1, s3, 64; li t2, {DONE}
            request 0x12, HERE, t1, PCIE, t2, 4, 0x204, s5
            addi s0, s0, 1; j 1b
        "
    )
}

struct Memory(Vec<u8>);

impl HostMemory for Memory {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        into.copy_from_slice(&self.0[address as usize..][..into.len()]);
        Ok(())
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), Breach> {
        self.0[address as usize..][..data.len()].copy_from_slice(data);
        Ok(())
    }
}

struct Host {
    machine: Machine,
    port: HostPort,
    recorder: Recorder,
    memory: Memory,
}

impl Host {
    fn start(sandbox: &Sandbox, extra: &str, speed: Speed) -> Self {
        sandbox.write("server.s", server(extra));
        sandbox.gcc("-nostdlib -Wl,-Ttext=0,-e0 server.s -o server.elf");
        sandbox.tool("riscv64-unknown-elf-objcopy", "-O binary server.elf server.bin");
        let options = Options { instant: speed == Speed::Instant, ..Options::default() };
        let mut machine = Machine::new(ChipSpec::named("blackhole").unwrap(), options).unwrap();
        let accesses = HostAccesses::listen(&mut machine);
        let recorder = Recorder::begin(&sandbox.path("job.ttrec"), &machine, accesses).unwrap();
        machine.write(TILE, 0, &sandbox.read("server.bin")).unwrap();
        machine.write(TILE, 0xFFB1_21B0, &0x47000_u32.to_le_bytes()).unwrap();
        Self { machine, port: HostPort::default(), recorder, memory: Memory(vec![0; 2 * COMMANDS]) }
    }

    fn wait(&mut self, polls_memory: bool) {
        let (Self { machine, port, recorder, memory }, sources) = (self, Sources::default());
        recorder.before_wait(machine, &sources, 1).unwrap();
        let run = |machine: &mut Machine, until| machine.run_with_host(until, &mut recorder.memory(memory));
        if polls_memory { port.wait_for_memory(machine, run) } else { port.wait(machine, 1, run) }.unwrap();
        recorder.after_wait(machine, &sources, 1, polls_memory).unwrap();
    }

    /// Posts every job, and reads the chip only when the ring may be full.
    fn post(&mut self) {
        let mut taken = [0; 4];
        for job in 0..JOBS {
            while job >= u32::from_le_bytes(taken) + SLOTS {
                self.machine.read(TILE, TAKEN, &mut taken).unwrap();
                self.wait(false);
            }
            let end = COMMANDS + (job % (2 * SLOTS) + 1) as usize * COMMAND_BYTES;
            self.memory.write(end as u64 - 4, &(job + 1).to_le_bytes()).unwrap();
            self.machine.write(TILE, RING + u64::from(job % SLOTS) * 4, &ROUNDS.to_le_bytes()).unwrap();
        }
    }

    fn word(&self, address: usize) -> u32 {
        u32::from_le_bytes(*self.memory.0[address..].first_chunk().unwrap())
    }

    /// Runs all the jobs, and closes the recording.
    fn finish(mut self) -> Self {
        self.post();
        while self.word(DONE) != JOBS {
            self.wait(true);
        }
        self.recorder.finish(&mut self.machine, Ending::Closed).unwrap();
        self
    }
}

#[track_caller]
fn replay(sandbox: &Sandbox, options: &str) -> serde_json::Value {
    sandbox.ttsim(&format!("replay job.ttrec --stats stats.json {options}")).assert_exits(0, "");
    sandbox.stats()
}

#[test]
fn a_replay_gives_the_chip_what_it_read_of_the_host_in_the_same_cycles() {
    let sandbox = Sandbox::new();
    let host = Host::start(&sandbox, "", Speed::Timed).finish();
    for job in 0..JOBS {
        assert_eq!(host.word(RESULTS + 64 * job as usize), 3_u32.wrapping_pow(ROUNDS).wrapping_mul(job + 1));
    }
    let (recorded, stats) = (host.machine.stats(), replay(&sandbox, ""));
    assert_eq!([&stats["cycles"], &stats["instructions"]], [recorded.cycles, recorded.instructions].each_ref());
    for options in ["--plain", "--threads 2", "--checkpoint at.state --checkpoint-at 30000"] {
        assert_eq!(replay(&sandbox, options), stats, "{options}");
    }
    let resumed = replay(&sandbox, "--resume at.state");
    assert_eq!(resumed["instructions"], stats["instructions"]);
    sandbox.write("other.state", of_another_build(&sandbox.read("at.state")));
    assert_eq!(replay(&sandbox, "--resume other.state"), resumed);
}

#[test]
fn under_other_timings_the_host_keeps_to_the_pace_of_the_chip() {
    let sandbox = Sandbox::new();
    for speed in [Speed::Timed, Speed::Instant] {
        drop(Host::start(&sandbox, "", speed).finish());
        let cycles = |options| replay(&sandbox, &format!("--timed 0 {options}"))["cycles"].as_u64().unwrap();
        let usual = cycles("--set core.multiply_latency=10");
        let slow = cycles("--set core.multiply_latency=40");
        assert!((slow - usual).abs_diff(u64::from(30 * ROUNDS * JOBS)) < 2000, "{usual} {slow}");
        // The count of taken slots now moves on between two of the host's looks.
        assert!(cycles("--set core.multiply_latency=1,pcie.read_latency=1,noc.hop_cycles=2") < usual / 2);
        cycles("--jitter 1");
        assert!(replay(&sandbox, "--instant")["cycles"].is_null());
    }
}

#[test]
fn what_the_chip_writes_to_the_host_is_checked() {
    let sandbox = Sandbox::new();
    drop(Host::start(&sandbox, "lui t3, 0xFFB12; lw a1, 0x1F0(t3)", Speed::Timed).finish());
    replay(&sandbox, "");
    let outcome = sandbox.ttsim("replay job.ttrec --set core.multiply_latency=40");
    outcome.assert_fails(1, &["at 0x2000 of the host's memory have the checksum", "more reads differ"]);
}

#[test]
fn a_read_of_the_host_that_was_not_recorded_is_a_fault_unless_the_recording_is_cut_short() {
    let sandbox = Sandbox::new();
    let mut host = Host::start(&sandbox, "", Speed::Timed);
    host.post();
    drop(host);
    let outcome = sandbox.ttsim("replay job.ttrec");
    outcome.assert_exits(0, "");
    assert!(outcome.stderr.starts_with("ttsim: warning: the recording is truncated"), "{}", outcome.stderr);

    let mut host = Host::start(&sandbox, "", Speed::Timed);
    host.machine.write(TILE, RING, &[1]).unwrap();
    host.recorder.before_wait(&mut host.machine, &Sources::default(), 1).unwrap();
    host.machine.run_with_host(host.machine.now() + 5000, &mut host.memory);
    host.recorder.finish(&mut host.machine, Ending::Closed).unwrap();
    sandbox.ttsim("replay job.ttrec").assert_fails(125, &["host memory at 0x10000, which is not in the recording"]);
}
