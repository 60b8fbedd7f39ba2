//! `--board`, `--harvest` and `ttsim info`.

use crate::support::{EXIT, Sandbox};

#[test]
fn info_draws_each_tile_with_its_kind_and_coordinates() {
    let text = Sandbox::new().ttsim("info --board N150 --harvest rows=1").stdout;
    let rows = "y=1  D0    off   off   off   off   D2    off   off   off   off\n     16,27                         17,27\n\
                y=2  .     T0,0  T1,0  T2,0  T3,0  D3    T4,0  T5,0  T6,0  T7,0\n           18,18 19,18";
    assert!(text.contains(rows) && text.contains("72 Tensix tiles (8x9)"), "{text}");
}

#[test]
fn a_wrong_chip_or_board_is_named_with_the_choices() {
    let sandbox = Sandbox::new();
    let choices = "blackhole (p100, p150, p300, quietbox, galaxy-blackhole), wormhole (n150, n300, t3k, galaxy)";
    sandbox.ttsim("info --arch grayskull").assert_fails(2, &["grayskull", choices]);
    sandbox.ttsim("info --board e75").assert_fails(2, &["e75", choices]);
    sandbox.ttsim("info --arch wormhole --board p100").assert_fails(2, &["p100", "not wormhole", choices]);
    sandbox.run_tables("arch = 'wormhole'\nboard = 'p100'").assert_fails(2, &["line 3", "p100", choices]);
}

#[test]
fn a_jobs_tensors_and_kernels_keep_clear_of_what_is_fused_off() {
    let sandbox = Sandbox::new();
    sandbox.add_examples();
    let (output, _) = sandbox.result("add_one.toml --board p100 --harvest columns=1,2,dram=0");
    assert!(output.ends_with("verified\n"), "{output}");
}

#[test]
fn reports_count_only_working_tiles() {
    let sandbox = Sandbox::new();
    sandbox.build("a", "void _start(void) { __builtin_trap(); }", "");
    sandbox.ttsim("run a.elf --board p100 --tiles 6,0").assert_fails(125, &["tile 6,0 (NoC 11,2)"]);
    sandbox.ttsim("run a.elf --board n150 --tiles 0,6").assert_fails(125, &["tile 0,6 (NoC 1,9)"]);
    sandbox.ttsim("run a.elf --board p100 --tiles 12,0").assert_fails(2, &["column"]);
}

#[test]
fn a_checkpoint_belongs_to_its_board_which_a_manifest_can_name() {
    let sandbox = Sandbox::new();
    sandbox.build("a", EXIT, "");
    sandbox.write("job.toml", "version = 2\nboard = 'p100'\n[[kernel]]\nelf = 'a.elf'");
    sandbox.ttsim("run job.toml --checkpoint saved --checkpoint-at 0").assert_exits(0, "");
    sandbox.ttsim("run job.toml --arch blackhole --resume saved").assert_exits(0, "");
    sandbox
        .ttsim("run job.toml --board p150 --resume saved")
        .assert_fails(2, &["saved on blackhole with columns=7,10"]);
}

#[test]
fn a_p150_has_120_tiles_but_140_in_a_manifest_of_version_1() {
    let sandbox = Sandbox::new();
    sandbox.build("a", EXIT, "");
    let cases = [
        ("version = 2\nboard = 'p150'", "", 120, false),
        ("version = 2\nboard = 'p150'\nharvest = 'columns=none'", "", 140, false),
        ("version = 2\narch = 'blackhole'", "", 140, false),
        ("version = 1\nboard = 'p150'", "", 140, true),
        ("version = 1\nboard = 'p150'", "--harvest dram=3", 140, true),
        ("version = 1\nboard = 'p150'\nharvest = 'columns=7'", "", 130, false),
        ("version = 1\nboard = 'p150'", "--board p150", 120, false),
    ];
    for (head, options, tiles, is_noted) in cases {
        sandbox.write("job.toml", format!("{head}\n[[kernel]]\nelf = 'a.elf'\ntiles = 'all'"));
        let said = sandbox.ttsim(&format!("run job.toml {options}")).stderr;
        assert!(said.contains(&format!("on {tiles} tiles")), "{head} {options}: {said}");
        assert_eq!(
            said.contains("ttsim: note: job.toml: this file has format version 1"),
            is_noted,
            "{head} {options}"
        );
    }
}
