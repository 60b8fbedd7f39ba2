//! `ttsim replay` on several chips, with recordings of a small host that lives in the test.

use crate::support::Sandbox;
use ttsim_base::{Breach, ChipId, TileId};
use ttsim_chip::{BarRegister, BarTarget, Choice, HostMemory, Options};
use ttsim_debug::Sources;
use ttsim_job::{Ending, HostAccesses, Recorder};
use ttsim_machine::{HostPort, Machine};
use ttsim_traces::{LogicalCoord, TranslatedCoord};

const SOFT_RESET: u64 = 0xFFB1_21B0;
const DATA: u64 = 0x2_0000;
const DATA_BYTES: usize = 16_384;
const MACROS: &str = ".macro put address, value\n li t0, \\address; li t1, \\value; sw t1, 0(t0)\n.endm\n";

/// Memory in which each byte is the number of the chip whose part it is in, plus one.
struct Memory;

impl HostMemory for Memory {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), Breach> {
        into.fill((address >> 36) as u8 + 1);
        Ok(())
    }

    fn write(&mut self, _: u64, _: &[u8]) -> Result<(), Breach> {
        Err(Breach::rule("no program of these tests writes to the host"))
    }
}

struct Host<'a> {
    sandbox: &'a Sandbox,
    machine: Machine,
    port: HostPort,
    recorder: Recorder,
}

impl<'a> Host<'a> {
    /// Opens an n300, with a link changed. `before` is done to it before the recording begins.
    fn open(sandbox: &'a Sandbox, all_on_pcie: bool, before: impl FnOnce(&mut Machine)) -> Self {
        let mut cluster = Choice { board: Some("n300".into()), ..Choice::default() }.cluster().unwrap();
        cluster.change_links(&"0:8,delay=700".parse().unwrap()).unwrap();
        if all_on_pcie {
            cluster.put_all_on_pcie();
        }
        let mut machine = Machine::new(cluster, Options::default()).unwrap();
        before(&mut machine);
        let accesses = HostAccesses::listen(&mut machine);
        let recorder = Recorder::begin(&sandbox.path("job.ttrec"), &machine, accesses).unwrap();
        Self { sandbox, machine, port: HostPort::default(), recorder }
    }

    fn load(&mut self, tile: TileId, address: u64, source: &str) {
        self.sandbox.write("a.s", format!("{MACROS}{source}\n"));
        self.sandbox.gcc(&format!("-nostdlib -Wl,-Ttext={address:#x},-e{address:#x} a.s -o a.elf"));
        self.sandbox.tool("riscv64-unknown-elf-objcopy", "-O binary a.elf a.bin");
        self.machine.write(tile, address, &self.sandbox.read("a.bin")).unwrap();
    }

    /// Has the base firmware call a program.
    fn call(&mut self, tile: TileId, source: &str) {
        self.load(tile, 0x9040, source);
        self.machine.write(tile, 0x9004, &[1]).unwrap();
    }

    fn wait(&mut self) {
        let (Self { machine, port, recorder, .. }, sources) = (self, Sources::default());
        recorder.before_wait(machine, &sources, 1).unwrap();
        port.wait(machine, 1, |machine, until| machine.run_with_host(until, &mut recorder.memory(&mut Memory)))
            .unwrap();
        recorder.after_wait(machine, &sources, 1, false).unwrap();
    }

    fn read(&mut self, tile: TileId, address: u64) -> u32 {
        let mut word = [0; 4];
        self.machine.read(tile, address, &mut word).unwrap();
        self.wait();
        u32::from_le_bytes(word)
    }

    /// Reads chip 1's Ethernet channel 0 through the queues of chip 0's channel 9.
    fn read_remotely(&mut self, tile: TileId, address: u64) -> u32 {
        let (gateway, layout) = (link(&self.machine, 1)[0], &self.machine.chip(tile.chip).spec().layout);
        let [TranslatedCoord { x, y }, through] = [tile, gateway].map(|tile| layout.translated(tile.place));
        let word = |machine: &Machine, address| machine.tile(gateway).unwrap().peek(address).unwrap();
        let index = word(&self.machine, 0x1_10A0);
        let target = 1 << 48 | u64::from(y) << 42 | u64::from(x) << 36 | address;
        let request = [target as u32, (target >> 32) as u32, 0, 4];
        let (slot, next) = (32 * (index % 4), [(index + 1) % 8]);
        for (address, words) in [(0x1_10C0 + slot, &request[..]), (0x1_10A0, &next), (0x1_1230, &next)] {
            let data = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
            self.port.write_tile(&mut self.machine, (gateway.chip, through), address.into(), &data).unwrap();
            self.port.serve_remote(&mut self.machine, &mut Memory).unwrap();
        }
        self.read(gateway, (0x1_1248 + slot).into())
    }

    fn close(mut self) -> u64 {
        self.recorder.finish(&mut self.machine, Ending::Closed).unwrap();
        self.machine.now().0
    }
}

fn link(machine: &Machine, index: usize) -> [TileId; 2] {
    machine.cluster().links()[index].ends.map(|end| machine.cluster().tile(end))
}

/// Records a transfer over a link, whose end the host awaits on the remote chip. The sender then counts for ever.
fn record_transfer(sandbox: &Sandbox, before: impl FnOnce(&mut Machine)) -> u64 {
    let mut host = Host::open(sandbox, false, before);
    let [near, far] = link(&host.machine, 0);
    let last = DATA + DATA_BYTES as u64 - 4;
    host.machine.write(near, DATA, &[0x55; DATA_BYTES]).unwrap();
    // The host sees this value while it polls, and no replay may wait for it.
    host.machine.write(far, last, &[1]).unwrap();
    let send =
        format!("put 0xFFB90014, {DATA}; put 0xFFB90018, {DATA_BYTES}; put 0xFFB9001C, {DATA}; put 0xFFB90004, 2");
    host.call(near, &format!("{send}\n1: addi a0, a0, 1; andi a1, a0, 63; bnez a1, 1b; sw a0, 0x100(zero); j 1b"));
    let polls = (1..).find(|_| host.read_remotely(far, last) == 0x5555_5555).unwrap();
    assert!(polls > 1);
    host.read_remotely(far, 0x3_0000);
    host.close()
}

#[track_caller]
fn replay(sandbox: &Sandbox, options: &str) -> Option<u64> {
    sandbox.ttsim(&format!("replay job.ttrec --stats stats.json {options}")).assert_exits(0, "");
    sandbox.stats()["cycles"].as_u64()
}

#[test]
fn a_replay_has_the_chips_and_links_of_its_recording_and_takes_other_links() {
    let sandbox = Sandbox::new();
    let recorded = record_transfer(&sandbox, |_| {});
    sandbox.write("n300.yaml", sandbox.ttsim("info --board n300 --descriptor").stdout);
    let saves = "--checkpoint saved --checkpoint-at 1500";
    for options in ["", "--plain", "--threads 2", "--board n300", "--cluster n300.yaml", saves, "--resume saved"] {
        assert_eq!(replay(&sandbox, options), Some(recorded), "{options}");
    }
    assert!(
        sandbox.ttsim("replay job.ttrec").stderr.contains("n300: 2 wormhole chips with 2 links; link 0:8,delay=700")
    );
    assert_eq!(replay(&sandbox, "--instant"), None);
    assert!(replay(&sandbox, "--link 0:8,delay=0,gbit=400") <= Some(recorded));
    // 16 KiB take 131 microseconds at 1 Gbit/s.
    assert!(replay(&sandbox, "--link 0:8,gbit=1") > Some(131_072));

    sandbox.ttsim("sweep job.ttrec --vary ethernet.latency=10000,30000 --link 0-1,gbit=1").assert_exits(0, "");
    let table = String::from_utf8(sandbox.read("sweep.csv")).unwrap();
    let cycles =
        Vec::from_iter(table.lines().skip(1).map(|row| row.split(',').nth(2).unwrap().parse::<u32>().unwrap()));
    assert!(cycles[0] > 141_072 && cycles[1].abs_diff(cycles[0] + 20_000) <= 1024, "{table}");

    for other in ["--board t3k", "--board n150", "--arch blackhole", "--harvest rows=1,2"] {
        sandbox
            .ttsim(&format!("replay job.ttrec {other}"))
            .assert_fails(2, &["recording was made on 2 wormhole chips", "cannot run on"]);
    }
    sandbox.ttsim("replay job.ttrec --resume saved --link 0:9,gbit=1").assert_fails(2, &["saved with --link"]);
}

#[test]
fn a_wrong_read_is_reported_with_its_chip_though_a_linked_core_never_rests() {
    let sandbox = Sandbox::new();
    record_transfer(&sandbox, |machine| machine.write(link(machine, 0)[1], 0x3_0000, &[7]).unwrap());
    for options in ["", "--instant"] {
        sandbox.ttsim(&format!("replay job.ttrec {options}")).assert_fails(1, &["chip 1", "the recording has 0x7"]);
    }
}

#[test]
fn each_chip_fetches_from_its_own_part_of_the_hosts_memory() {
    let sandbox = Sandbox::new();
    let mut host = Host::open(&sandbox, true, |_| {});
    let first = host.machine.chip(ChipId::FIRST);
    let is_iatu = |&address: &u64| matches!(first.bar_target(address), Ok(BarTarget::Register(BarRegister::Iatu(0))));
    let bar = u64::from(first.config_word(0x18) & !0xF) | u64::from(first.config_word(0x1C)) << 32;
    let iatu = (bar..bar + (1 << 20)).step_by(4).find(is_iatu).unwrap();
    let workers = [0, 1].map(|chip| {
        let spec = host.machine.chip(ChipId(chip)).spec();
        let (worker, pcie) =
            (ChipId(chip).tile(spec.worker(LogicalCoord { column: 0, row: 0 }).unwrap()), spec.layout.pcie);
        // The first region: enabled, from 0 to its limit, and to the chip's own target.
        let region = [0, 1 << 31, 0, 0, u32::MAX, 0, u32::from(chip) << 4].map(u32::to_le_bytes);
        host.port.write(&mut host.machine, worker.chip, iatu, region.as_flattened()).unwrap();
        let (from, to) = ((u32::from(pcie.x) | u32::from(pcie.y) << 6) << 4 | 8, (18 | 18 << 6) << 4);
        let read = format!(
            "put 0xFFB20000, 0; put 0xFFB20004, {from}; put 0xFFB2000C, {DATA}; put 0xFFB20010, {to}
             put 0xFFB2001C, 0x2090; put 0xFFB20020, 32; put 0xFFB20028, 1\n1: j 1b"
        );
        host.load(worker, 0, &read);
        host.machine.write(worker, SOFT_RESET, &0x47000_u32.to_le_bytes()).unwrap();
        worker
    });
    let fetched = workers.map(|worker| (0..100).map(|_| host.read(worker, DATA)).find(|&word| word != 0));
    assert_eq!(fetched, [Some(0x0101_0101), Some(0x0202_0202)]);
    assert_eq!(Some(host.close()), replay(&sandbox, ""));
}

#[test]
fn a_stored_recording_of_two_chips_replays() {
    let sandbox = Sandbox::new();
    sandbox.write("job.ttrec", include_bytes!("../stored/version_3/n300.ttrec"));
    assert!(replay(&sandbox, "--link 0:8,gbit=1") > Some(131_072));
}
