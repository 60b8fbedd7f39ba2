//! Manifests: what reaches the guest, and what is refused.

use crate::support::{EXIT, Sandbox};
use crate::support::{Outcome, TTSIM};

const JOB: &str = r#"version = 2
arch = "blackhole"

[[kernel]]
elf = "kernels/a.elf"
core = "ncrisc"
tiles = "6-7,1"
args = [4294967295, -2, 1.5, "shards", "go"]
tile_args = [[10], [11, 12]]

[[tensor]]
name = "dram"
format = "bfp8"
shape = [3, 33, 70]

[[tensor]]
name = "shards"
format = "bf16"
shape = [64, 128]
shard = { tiles = "6-7,1", shape = [64, 64] }

[[semaphore]]
name = "ready"

[[semaphore]]
name = "go"
value = 1000

[[cb]]
index = 0
tensor = "shards"

[[cb]]
index = 63
format = "fp32"
pages = 3

[[cb]]
index = 5
format = "uint8"
page_bytes = 48
pages = 2
tiles = "7,1"
"#;

const READS_LAUNCH_BLOCK: &str = r#"void _start(void) {
    struct tt_launch *l = TT_LAUNCH;
    check(l->magic == TT_LAUNCH_MAGIC && l->version == TT_LAUNCH_VERSION);
    check(sizeof *l <= TT_RUNTIME_ADDRESS - TT_LAUNCH_ADDRESS);
    check(l->grid_columns == 14 && l->grid_rows == 10 && l->row == 1 && l->clock_mhz == 1350);
    check(l->noc_x[6] == 7 && l->noc_x[7] == 10 && l->noc_y[9] == 11 && l->dram_banks == 8);
    check(l->dram[0][0].x == 17 && l->dram[1][7].x == 18 && l->dram[1][7].y == 22);
    check(l->semaphores[0].value == 0 && l->semaphores[1].value == 1000);

    struct tt_kernel *k = &l->kernels[TT_NCRISC];
    check(k->tiles.column == 6 && k->tiles.row == 1 && k->tiles.columns == 2 && k->tiles.rows == 1);
    check(k->index == l->column - 6 && k->arg_count == 6 + k->index && l->kernels[TT_BRISC].tiles.rows == 0);
    check(k->args[0] == -1 && k->args[1] == -2 && k->args[2] == 0x3fc00000 && k->args[3] == 1 && k->args[4] == 1);
    check(k->args[5] == 10 + k->index);

    struct tt_tensor *d = &l->tensors[0], *s = &l->tensors[1];
    check(l->tensor_count == 2 && d->format == TT_BFP8 && d->memory == TT_DRAM_INTERLEAVED && d->layout == TT_TILED);
    check(d->page_bytes == 1088 && d->page_stride == 1088 && d->page_rows == 6 && d->page_columns == 3);
    check(d->batches == 3 && d->rows == 33 && d->columns == 70);
    check(s->memory == TT_L1_SHARDED && s->shard_page_rows == 2 && s->shard_page_columns == 2 && s->tiles.columns == 2);

    struct tt_cb *cb = l->cbs;
    check(cb[0].address == s->address && cb[0].pages == 4 && cb[0].page_bytes == 2048 && cb[0].format == TT_BF16);
    check(s->address == TT_CODE_ADDRESS + TT_CORES * TT_CODE_BYTES && cb[63].address == s->address + 4 * 2048);
    check(cb[63].pages == 3 && cb[63].page_bytes == 4096 && cb[63].format == TT_FP32 && cb[1].pages == 0);
    check(cb[5].pages == 2 * k->index && l->free_address == cb[63].address + 3 * 4096 + 128);
    put("ok\n");
    leave(0);
}"#;

#[test]
fn the_launch_block_reads_in_c_as_the_manifest_says_however_that_is_typed() {
    let sandbox = Sandbox::new();
    sandbox.build("a", READS_LAUNCH_BLOCK, "");
    sandbox.write("jobs/kernels/a.elf", sandbox.read("a.elf"));
    let edits = [
        ("\n", "\r\n"),
        ("version", "\u{feff}version"),
        ("4294967295", "0xffff_FFFF"),
        ("1000", "1_000"),
        ("blackhole", "Blackhole"),
        ("ncrisc", "NCRISC"),
        ("bfp8", "BFLOAT8_B"),
        ("6-7,1", "6-7, 1"),
    ];
    for text in [JOB.to_owned(), edits.iter().fold(JOB.to_owned(), |text, (from, to)| text.replace(from, to))] {
        sandbox.write("jobs/job.toml", text);
        sandbox.ttsim("run jobs/job.toml").assert_exits(0, "ok\nok\n");
    }
}

#[test]
fn a_manifest_or_an_elf_is_told_by_its_contents_and_may_come_from_a_pipe() {
    let sandbox = Sandbox::new();
    sandbox.build("a", "void _start(void) { put(\"ran\\n\"); leave(0); }", "");
    sandbox.write("job", "version = 2\n[[kernel]]\nelf = 'a.elf'");
    sandbox.write("elf.toml", sandbox.read("a.elf"));
    sandbox.write("unknown_key", "version = 2\nkernal = 1\n[[kernel]]");
    sandbox.write("bad_syntax", "version = 2\n[[kernel]");
    let shell = |line: &str| Outcome::of(sandbox.command("bash", "-c").arg(line).arg(TTSIM));
    for line in [
        r#""$0" run job"#,
        r#""$0" run elf.toml"#,
        r#"cat job | "$0" run /dev/stdin"#,
        r#""$0" run /dev/stdin < job"#,
        r#""$0" run <(cat job)"#,
        r#""$0" run <(cat a.elf)"#,
    ] {
        shell(line).assert_exits(0, "ran\n");
    }
    shell(r#""$0" run <(cat unknown_key)"#).assert_fails(2, &["line 2", "`kernel`"]);
    shell(r#""$0" run <(cat bad_syntax)"#).assert_fails(2, &["not an ELF", "not a valid manifest either: line 2"]);
    shell(r#""$0" sweep <(cat job) --vary l1.banks=8"#).assert_fails(2, &["regular file"]);
}

#[test]
fn a_mistake_is_refused_with_its_line_and_cause() {
    let sandbox = Sandbox::new();
    sandbox.build("a", EXIT, "");
    sandbox.write("kernels/a.elf", sandbox.read("a.elf"));
    let many_args = format!("[{}", "0, ".repeat(122));
    let cases: [(&str, &str, &[&str]); 35] = [
        ("version = 2", "version = '1'", &["line 1", "expected a whole number"]),
        ("arch =", "arch\u{a0}=", &["line 2", "U+00A0"]),
        ("version = 2", "", &["version = 3"]),
        ("version = 2", "version = 4\nnovelty = 1", &["version 4", "versions 1 to 3"]),
        ("blackhole", "grayskull", &["line 2", "grayskull", "blackhole"]),
        ("tile_args", "tileargs", &["line 9", "unknown key `tileargs`", "nearest is `tile_args`"]),
        ("[[semaphore]]", "[[semaphores]]", &["line 22", "nearest is `semaphore`"]),
        ("shape = [64, 64]", "shap = [64, 64]", &["line 20", "nearest is `shape`"]),
        ("\"ncrisc\"", "\"ncrisc", &["line 6"]),
        ("\"ncrisc\"", "\"nrisc\"", &["line 6", "nearest is `ncrisc`"]),
        ("\"bf16\"", "\"bf17\"", &["line 18", "nearest is `bf16`"]),
        ("a.elf", "b.elf", &["line 4", "kernels/b.elf", "No such file"]),
        ("4294967295", "4294967296", &["line 8", "32-bit"]),
        ("\"go\"]", "\"shard\"]", &["nearest is `shards`"]),
        ("[4294967295", &format!("{many_args}0"), &["129 arguments", "128"]),
        ("[[10], ", "[", &["1 lists for 2 tiles"]),
        ("\"ready\"", "\"dram\"", &["line 22", "used twice"]),
        ("shape = [3, 33, 70]", "", &["line 11", "tensor `dram`", "`shape`"]),
        ("[3, 33, 70]", "[3, 0]", &["no elements"]),
        ("[3, 33, 70]", "[4294967296, 4294967296, 2]", &["limit"]),
        ("[3, 33, 70]", "[100000000, 1, 1]", &["with padding", "limit"]),
        ("[3, 33, 70]", "[3]\nlayout = 'row_major'", &["only in the tiled layout"]),
        ("[64, 64]", "[64, 48]", &["multiple of the page shape"]),
        ("[64, 64]", "[32, 64]", &["4 shards", "2 tiles"]),
        ("tensor = \"shards\"", "tensor = \"dram\"", &["line 29", "sharded"]),
        ("pages = 3", "pages = -3", &["integer `-3`, expected a whole number from 0 to 4294967295"]),
        ("pages = 3", "pages = 99999999999999999999", &["too large"]),
        ("pages = 3", "pages = 2024-01-01", &["date or time, expected a whole number"]),
        ("[3, 33, 70]", "[3]\nfill = 'one'", &["line 15", "string \"one\", expected a number"]),
        ("[3, 33, 70]", "[3]\nfill = 1e999", &["line 15", "too large"]),
        ("[3, 33, 70]", "[3]\nrandom = { 'se`ed' = 1 }", &["line 15", "unknown key `se`ed`; the nearest is `seed`"]),
        ("name = \"ready\"", "", &["line 22", "missing key `name`"]),
        ("index = 63", "index = 64", &["0 to 63"]),
        ("index = 5", "index = 0", &["line 38", "tile 7,1 already has"]),
        ("pages = 3", "pages = 4000000000", &["L1 is full", "circular buffer 63"]),
    ];
    for (from, to, words) in cases {
        sandbox.write("job.toml", JOB.replace(from, to));
        sandbox.ttsim("run job.toml").assert_fails(2, words);
    }
}

#[test]
fn buffers_lie_above_a_large_program_and_no_program_may_cover_the_launch_block() {
    let sandbox = Sandbox::new();
    let tables = "[[cb]]\nindex = 0\nformat = 'bf16'\npages = 1";
    let source = "char big[400000]; void _start(void) { leave(TT_LAUNCH->cbs[0].address < (long)(big + sizeof big)); }";
    sandbox.build("exit", source, "");
    sandbox.run_tables(tables).assert_exits(0, "");
    sandbox.build("exit", EXIT, "-Wl,-Ttext=0x1000");
    sandbox.run_tables(tables).assert_fails(2, &["launch block", "-Ttext=0x10000"]);
}
