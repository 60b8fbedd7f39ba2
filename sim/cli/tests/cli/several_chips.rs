//! Jobs on several chips: their manifests, launch blocks, checkpoints and sweeps.

use crate::checkpoints::of_another_build;
use crate::support::{EXIT, Sandbox};
use crate::tensors::{floats, values};

const JOB: &str = r#"version = 3
board = "t3k"
ring = [0, 2, 3, 1]

[[kernel]]
elf = "worker.elf"
chips = "2-3"
tiles = "0-1,0"
args = [7]
chip_args = [[20], [30]]
tile_args = [[0], [1]]

[[kernel]]
elf = "link.elf"
chips = "0-3"
ethernet = "next"
chip_args = [[2], [0], [3], [1]]

[[kernel]]
elf = "link.elf"
chips = "7"
ethernet = 1
args = [3]

[[semaphore]]
name = "go"
value = 5

[[tensor]]
name = "split"
chips = "2-3"
split = 1
format = "int32"
layout = "row_major"
shape = [1, "2 per chip"]
values = [10, 11, 12, 13]
shard = { tiles = "0,0", shape = [1, 2] }

[[tensor]]
name = "first"
format = "bf16"
shape = [32, 32]

[[cb]]
index = 1
chips = "3"
format = "bf16"
pages = 2
"#;

const WORKER: &str = r#"void _start(void) {
    struct tt_launch *l = TT_LAUNCH;
    struct tt_chips *c = TT_CHIPS;
    struct tt_kernel *k = &l->kernels[TT_BRISC];
    check((long)(c + 1) <= TT_RUNTIME_ADDRESS && c->version == 1 && c->count == 8 && (c->chip == 2 || c->chip == 3));
    check(c->ring_size == 4 && c->ring_place == c->chip - 1 && c->ring[3] == 1 && !c->own.exists);
    check(c->next.peer == (c->chip == 2 ? 3 : 1) && c->previous.peer == (c->chip == 2 ? 0 : 2));
    check(k->arg_count == 3 && k->args[0] == 7 && k->args[1] == 10 * c->chip && k->args[2] == l->column);
    check(l->tensors[0].columns == 2 && l->tensors[1].page_rows == 0 && l->cbs[1].pages == 2 * (c->chip == 3));
    check(l->column || *(int *)l->tensors[0].address == 6 + 2 * c->chip);
    put("worker\n");
    leave(0);
}"#;

const LINK: &str = r#"void _start_erisc0(void) {
    struct tt_launch *l = TT_LAUNCH;
    struct tt_chips *c = TT_CHIPS;
    check(c->own.exists && c->own.peer == l->kernels[0].args[0] && l->semaphores[0].value == 5 && l->column == 255);
    check(c->chip == 7 ? !c->next.exists && !c->ring_size : c->next.tile.x == c->own.tile.x);
    /* NOC_ID_LOGICAL */
    check((*(volatile int *)0xFFB20138 & 0xFFF) == (c->own.tile.x | c->own.tile.y << 6));
    check(l->free_address > TT_CODE_ADDRESS && l->free_end == 0x38000 && l->cbs[1].pages == 0);
    put("link\n");
    leave(0);
}"#;

fn with_programs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build("worker", WORKER, "");
    sandbox.build("link", LINK, "-Wl,-e_start_erisc0");
    sandbox
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}

#[test]
fn each_tile_finds_its_chip_links_arguments_and_part_in_the_launch_block() {
    let sandbox = with_programs();
    sandbox.write("job.toml", JOB);
    sandbox.write("t3k.yaml", sandbox.ttsim("info --board t3k --descriptor").stdout);
    for (options, board) in [("", "t3k: 8 wormhole chips"), ("--cluster t3k.yaml", "ttsim: 8 wormhole chips")] {
        let outcome = sandbox.ttsim(&format!("run job.toml {options}"));
        assert!(outcome.status == Some(0) && outcome.stderr.contains(board), "{}", outcome.stderr);
        assert_eq!(sorted_lines(&outcome.stdout), [&["link"; 5][..], &["worker"; 4]].concat());
    }
}

#[test]
fn a_mistake_about_chips_is_refused_with_its_line_and_cause() {
    let sandbox = with_programs();
    sandbox.build("large", "char all[300000]; void _start(void) { leave(all[0]); }", "");
    let cases: [(&str, &str, &[&str]); 22] = [
        ("version = 3", "version = 2", &["need `version = 3`"]),
        ("\"t3k\"", "\"n300\"", &["line 3", "no chip 2", "0 to 1"]),
        ("\"t3k\"\nring = [0, 2, 3, 1]", "\"n150\"", &["tensor `split`", "no chip 3", "a board with several"]),
        ("chips = \"7\"", "chips = \"7-8\"", &["line 19", "no chip 8"]),
        ("chips = \"7\"", "chips = \"7,0\"", &["line 21", "not a range of chips"]),
        ("[0, 2, 3, 1]", "[0, 3, 2, 1]", &["line 3", "no link joins chips 0 and 3"]),
        ("[0, 2, 3, 1]", "[0, 2, 0, 1]", &["chip 0 twice"]),
        ("[0, 2, 3, 1]", "[0]", &["at least two chips"]),
        ("[0, 2, 3, 1]", "[0, 1]", &["line 13", "chip 2 is not in the ring"]),
        ("\"next\"", "\"left\"", &["line 16", "\"next\", \"previous\", or the number of a channel"]),
        ("ethernet = 1", "ethernet = 16", &["no channel 16"]),
        ("ethernet = 1", "ethernet = 1\ntiles = '0,0'", &["only one of `tiles` and `ethernet`"]),
        ("ethernet = 1", "ethernet = 1\ncore = 'brisc'", &["BRISC", "an Ethernet tile has no such core"]),
        ("ethernet = 1", "ethernet = 1\ncore = 'erisc1'", &["wormhole has no ERISC1"]),
        ("ethernet = 1", "", &["link.elf is for ERISC0", "`ethernet`"]),
        ("\"7\"\nethernet = 1", "\"0\"\nethernet = 6", &["ERISC0 of Ethernet tile 6 of chip 0 is given both"]),
        ("link.elf", "large.elf", &["an Ethernet tile has L1 at 0x0..0x40000"]),
        ("[[20], [30]]", "[[20]]", &["`chip_args` has 1 lists for 2 chips"]),
        ("split = 1", "split = 2", &["no axis 2"]),
        ("split = 1", "split = 0", &["axis 0 of [1, 4] cannot be split evenly over 2 chips"]),
        ("\"bf16\"\nshape", "\"bfp8\"\nchips = 'all'\nsplit = 1\nshape", &["share an exponent", "16 columns, not 4"]),
        ("[32, 32]", "[16384, 16384]\nchips = 'all'", &["at most 4 GiB"]),
    ];
    for (from, to, words) in cases {
        sandbox.write("job.toml", JOB.replace(from, to));
        sandbox.ttsim("run job.toml").assert_fails(2, words);
    }
    sandbox.write("job.toml", JOB);
    sandbox.ttsim("run job.toml --chips all").assert_fails(2, &["leave out --chips"]);
    sandbox.ttsim("run job.toml --link 0-7,gbit=1").assert_fails(2, &["matches no link"]);
    sandbox.write("job.toml", "version = 3\nkernel = [{ elf = 'link.elf', ethernet = 'next' }]");
    sandbox.ttsim("run job.toml").assert_fails(2, &["a single chip has no neighbour"]);
}

#[test]
fn an_elf_runs_on_the_first_chip_or_on_those_that_are_named() {
    let sandbox = Sandbox::new();
    sandbox.build("a", "void _start(void) { char c[] = { '0' + TT_CHIPS->chip, 10, 0 }; put(c); leave(0); }", "");
    for (options, chips) in [("", "0"), ("--board quietbox", "0"), ("--board quietbox --chips 1-", "123")] {
        assert_eq!(sorted_lines(&sandbox.result(&format!("a.elf {options}")).0).concat(), chips);
    }
    sandbox.ttsim("run a.elf --chips 1").assert_fails(2, &["no chip 1"]);
}

#[test]
fn parts_are_joined_for_output_and_expect_and_every_copy_is_compared() {
    let sandbox = Sandbox::new();
    let spoils = "void _start(void) { *(float *)TT_LAUNCH->tensors[0].address = 9; leave(0); }";
    sandbox.build("a", spoils, "");
    sandbox.write("in.npy", floats("2, 4", [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]));
    let run = |keys: &str| {
        let tensor = "name = 't'\nformat = 'fp32'\ninput = 'in.npy'\nexpect = { file = 'in.npy' }\nchips = 'all'";
        let head = "version = 3\nboard = 'p300'\nkernel = [{ elf = 'a.elf', chips = '1' }]";
        sandbox.write(
            "job.toml",
            format!("{head}\n[[tensor]]\n{tensor}\nshard = {{ tiles = '0,0', shape = [32, 32] }}\n{keys}"),
        );
        sandbox.ttsim("run -q job.toml")
    };
    run("split = 1\noutput = 'out.npy'").assert_fails(1, &["tensor `t` differs", "in 1 of 8", "element [0, 2] is 9"]);
    assert_eq!(values(&sandbox, "out.npy"), [0.0, 1.0, 9.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    run("split = 0\noutput = 'part{chip}.npy'").assert_fails(1, &["element [1, 0] is 9"]);
    assert_eq!(["part0.npy", "part1.npy"].map(|it| values(&sandbox, it)), [[0.0, 1.0, 2.0, 3.0], [9.0, 5.0, 6.0, 7.0]]);

    let copies = run("output = 'copy{chip}.npy'");
    copies.assert_fails(1, &["tensor `t` on chip 1 differs", "element [0, 0] is 9"]);
    assert!(!copies.stderr.contains("chip 0"), "{}", copies.stderr);
    assert_eq!(["copy0.npy", "copy1.npy"].map(|it| values(&sandbox, it)[0]), [0.0, 9.0]);
}

/// The example `all_gather`, as it was stored when manifests first named chips.
fn with_all_gather() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("job.toml", include_bytes!("../stored/version_3/all_gather.toml"));
    sandbox.write("all_gather.elf", include_bytes!("../stored/version_3/all_gather.elf"));
    sandbox
}

#[test]
fn a_checkpoint_resumes_with_packets_on_the_links_and_only_on_its_own_machine() {
    let sandbox = with_all_gather();
    let (output, stats) = sandbox.result("job.toml --link 0:8,delay=9000 --checkpoint saved --checkpoint-at 6000");
    sandbox.write("other", of_another_build(&sandbox.read("saved")));
    for file in ["saved", "other"] {
        let (resumed, after) = sandbox.result(&format!("job.toml --link 0:8,delay=9000 --resume {file}"));
        assert_eq!((&resumed, &after["cycles"]), (&output, &stats["cycles"]), "{file}");
    }

    let described = sandbox.ttsim("info --board n300 --descriptor").stdout;
    sandbox.write("rewired.yaml", described.replace("chan: 9", "chan: 10"));
    let manifest = String::from_utf8(sandbox.read("job.toml")).unwrap();
    sandbox.write("reversed.toml", manifest.replace("board =", "ring = [1, 0]\nboard ="));
    sandbox.build("a", EXIT, "");
    sandbox.result("a.elf --arch wormhole --checkpoint alone --checkpoint-at 0");
    for (arguments, cause) in [
        ("job.toml --resume saved", "saved with --link 0:8,delay=9000, but this run has no --link"),
        ("job.toml --resume saved --board t3k", "saved on 2 wormhole chips with 2 links, but this run is on 8"),
        ("job.toml --resume saved --cluster rewired.yaml", "links between the chips differ"),
        ("job.toml --resume saved --harvest rows=1,7", "chip"),
        ("reversed.toml --resume saved --link 0:8,delay=9000", "another job"),
        ("a.elf --resume saved --arch wormhole", "saved on 2 wormhole chips"),
        ("a.elf --resume alone --board n300", "this run is on 2 wormhole chips"),
    ] {
        sandbox.ttsim(&format!("run {arguments}")).assert_fails(2, &["cannot resume", cause]);
    }
}

#[test]
fn a_stored_checkpoint_of_two_chips_resumes() {
    let sandbox = with_all_gather();
    sandbox.write("saved", include_bytes!("../stored/version_3/all_gather.ckpt"));
    assert_eq!(sandbox.result("job.toml --link 0:8,gbit=10 --resume saved").0.matches("verified").count(), 2);
    sandbox.ttsim("run job.toml --resume saved").assert_fails(2, &["saved with --link 0:8,gbit=10"]);
}

#[test]
fn a_sweep_keeps_its_links_and_starts_anew_when_its_descriptor_changes() {
    let sandbox = with_all_gather();
    let described = sandbox.ttsim("info --board n300 --descriptor").stdout;
    let sweep = |descriptor: &str, options: &str| {
        sandbox.write("own.yaml", descriptor);
        let outcome =
            sandbox.ttsim(&format!("sweep job.toml --cluster own.yaml --vary ethernet.latency=500,5500 {options}"));
        assert!(outcome.status == Some(0) && outcome.stderr.contains("0 are done already"), "{}", outcome.stderr);
        let table = String::from_utf8(sandbox.read("sweep.csv")).unwrap();
        Vec::from_iter(table.lines().skip(1).map(|row| row.split(',').nth(2).unwrap().parse::<u32>().unwrap()))
    };
    let (sound, slow) = (sweep(&described, ""), sweep(&described, "--link 0-1,delay=20000"));
    assert!(sound[1].abs_diff(sound[0] + 5000) < 500 && slow[0] > sound[0] + 19_000, "{sound:?}, {slow:?}");
    sweep(&described.replace("harvest_mask: 5,", "harvest_mask: 6,"), "");
}
