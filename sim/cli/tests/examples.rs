//! Builds the programs in `firmware/` from source and runs them. Needs `make` and `riscv64-unknown-elf-gcc`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use tempfile::TempDir;

/// Far more than any example takes. It ends one that has gone astray.
const MAX_CYCLES: &str = "20000000";

const HELLO: &str = "Hello from tile 0,0 at NoC (1,2)\n";
const GRID_MATMUL: &str = "grid_matmul: 1280x448 by 448x896 on 140 tiles in # cycles, FPUs #% busy\n\
                           grid_matmul: all 1146880 results verified\n";

/// File contents by name.
type Files = BTreeMap<String, Vec<u8>>;

fn firmware() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../firmware")
}

fn files_in(folder: &Path, extension: &str) -> Files {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == extension))
        .map(|path| (path.file_name().unwrap().to_str().unwrap().to_owned(), fs::read(path).unwrap()))
        .collect()
}

/// Runs a tool that has to succeed, and returns its stdout.
fn tool(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// A folder that holds every ELF, freshly built, and every manifest, changed to write out all of its tensors.
struct Workspace(TempDir);

impl Workspace {
    fn new() -> Self {
        static ELFS: OnceLock<Files> = OnceLock::new();
        let elfs = ELFS.get_or_init(|| {
            let out = TempDir::new().unwrap();
            let folder = format!("OUT={}", out.path().display());
            tool(Command::new("make").arg("-C").arg(firmware()).args([&folder, "all", "test-programs"]));
            files_in(out.path(), "elf")
        });
        let workspace = Self(TempDir::new().unwrap());
        for (name, bytes) in elfs {
            fs::write(workspace.path(name), bytes).unwrap();
        }
        for (name, bytes) in ["examples", "tests"].iter().flat_map(|it| files_in(&firmware().join(it), "toml")) {
            let mut manifest = String::new();
            for (number, line) in String::from_utf8(bytes).unwrap().lines().enumerate() {
                manifest += &format!("{line}\n");
                if line == "[[tensor]]" {
                    manifest += &format!("output = \"{number}.npy\"\n");
                }
            }
            fs::write(workspace.path(&name), manifest).unwrap();
        }
        workspace
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn edit(&self, name: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(from), "{name} has no `{from}`");
        fs::write(self.path(name), text.replace(from, to)).unwrap();
    }

    /// Runs a file of this folder, or one given by its absolute path.
    fn run(&self, file: impl AsRef<Path>, options: &[&str]) -> Outcome {
        let output = Command::new(env!("CARGO_BIN_EXE_ttsim"))
            .env_clear()
            .current_dir(self.0.path())
            .args(["run", "--arch", "blackhole", "--quiet", "--stats", "stats.json", "--max-cycles", MAX_CYCLES])
            .args(options)
            .arg(file.as_ref())
            .output()
            .unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        let stats = fs::read(self.path("stats.json")).unwrap_or_else(|_| panic!("no statistics: {stderr}"));
        let stats: serde_json::Value = serde_json::from_slice(&stats).unwrap();
        let tensors = files_in(self.0.path(), "npy");
        // So that the next run cannot pass on this one's files.
        for name in tensors.keys().map(String::as_str).chain(["stats.json"]) {
            fs::remove_file(self.path(name)).unwrap();
        }
        Outcome {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr,
            cycles: stats["cycles"].as_u64().unwrap(),
            instructions: stats["instructions"].as_u64().unwrap(),
            tensors,
        }
    }
}

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
    cycles: u64,
    instructions: u64,
    tensors: Files,
}

impl Outcome {
    /// Requires success with no remark from the simulator, and this output. Returns the number at each `#` in it.
    fn expect(&self, pattern: &str) -> Vec<u64> {
        assert_eq!((self.status, &*self.stderr), (Some(0), ""), "{}", self.stdout);
        numbers_in(&self.stdout, pattern).unwrap_or_else(|| panic!("expected:\n{pattern}got:\n{}", self.stdout))
    }
}

fn numbers_in(text: &str, pattern: &str) -> Option<Vec<u64>> {
    let mut pieces = pattern.split('#');
    let mut rest = text.strip_prefix(pieces.next()?)?;
    let mut numbers = Vec::new();
    for piece in pieces {
        let padded = rest.trim_start_matches(' ');
        let (digits, after) = padded.split_at(padded.find(|c: char| !c.is_ascii_digit())?);
        numbers.push(digits.parse().ok()?);
        rest = after.strip_prefix(piece)?;
    }
    rest.is_empty().then_some(numbers)
}

/// Runs a program on the fast path, on the plain twin and under the sanitizer, which must agree and find nothing.
/// Returns the numbers in its output.
fn run_on_both(file: &str, pattern: &str) -> Vec<u64> {
    let workspace = Workspace::new();
    let fast = workspace.run(file, &[]);
    let numbers = fast.expect(pattern);
    let checked = workspace.run(file, &["--check"]);
    checked.expect(pattern);
    assert_eq!((checked.cycles, &checked.stdout), (fast.cycles, &fast.stdout));
    let plain = workspace.run(file, &["--plain"]);
    plain.expect(pattern);
    assert_eq!((plain.cycles, plain.instructions, plain.stdout), (fast.cycles, fast.instructions, fast.stdout));
    assert_eq!(fast.tensors.is_empty(), file.ends_with(".elf"), "a manifest's tensors are written out");
    assert!(plain.tensors == fast.tensors, "the plain twin leaves other bytes in a tensor");
    numbers
}

#[test]
fn hello_runs_without_a_manifest_on_the_first_worker() {
    run_on_both("hello.elf", HELLO);
}

#[test]
fn loopback_is_no_faster_than_a_flit_a_cycle() {
    let cycles = run_on_both("loopback.toml", "loopback: 32768 bytes in # cycles, verified\n")[0];
    assert!(cycles >= 32768 / 64, "{cycles}");
}

#[test]
fn add_integers_gives_their_sum() {
    run_on_both("add_integers.toml", "add_integers: 49 + -7 = 42, verified\n");
}

#[test]
fn add_one_runs_as_three_programs_on_one_tile() {
    run_on_both("add_one.toml", "add_one: 8 tiles in # cycles, verified\n");
}

#[test]
fn eltwise_is_exact_at_hifi2() {
    run_on_both("eltwise.toml", "eltwise: add, subtract and multiply on 4 tiles in # cycles, verified\n");
}

#[test]
fn sharded_add_verifies_every_shard() {
    let numbers = run_on_both("sharded_add.toml", &"sharded_add: shard #, 6 tiles in # cycles, verified\n".repeat(4));
    let mut shards: Vec<_> = numbers.into_iter().step_by(2).collect();
    shards.sort();
    assert_eq!(shards, [0, 1, 2, 3]);
}

#[test]
fn matmul_keeps_the_fpu_busy_most_of_the_time() {
    let cycles = run_on_both("matmul.toml", "matmul: 128x256 by 256x128 in # cycles, verified\n")[0];
    // A product of two tiles takes 64 cycles at HiFi4.
    let fpu_cycles = 4 * 8 * 4 * 64;
    assert!((fpu_cycles..2 * fpu_cycles).contains(&cycles), "{cycles}");
}

#[test]
fn grid_matmul_verifies_every_result() {
    let busy_percent = run_on_both("grid_matmul.toml", GRID_MATMUL)[1];
    assert!((1..100).contains(&busy_percent), "{busy_percent}");
}

#[test]
fn sparse_matmul_saves_most_of_the_fpu_time_of_the_tiles_it_skips() {
    let pattern = "dense:   32 tiles of A in # cycles\nsparse: # tiles of A in # cycles\n\
                   sparse_matmul: # cycles saved (#%), verified\n";
    let &[dense, kept, sparse, saved, _] = &run_on_both("sparse_matmul.toml", pattern)[..] else { unreachable!() };
    assert_eq!(saved, dense - sparse);
    assert!((1..16).contains(&kept) && saved > (32 - kept) * 4 * 64 / 2, "{kept} tiles kept, {saved} cycles saved");
}

#[test]
fn the_runtime_multicasts_finds_shards_and_formats_as_c_does() {
    let expected = format!(
        "multicasts reached 9 tiles\nshards agree\n\
         [0] [-2147483648] [4294967295] [c0ffee] [c] [text] [%]\n\
         [  -42] [-0042] [0000beef] [12345] [  c] [  text]\n{:>200}\n201\n",
        "long"
    );
    run_on_both("runtime.toml", &expected);
}

#[test]
fn examples_exit_with_1_when_their_results_are_wrong() {
    // Each edit asks for the wrong answer, or for one that bf16 or the fidelity cannot give.
    let cases = [
        ("add_integers.toml", ", 42]", ", 43]"),
        ("add_one.toml", "high = 200", "high = 2000"),
        ("eltwise.toml", "\"b\", 2,", "\"b\", 1,"),
        ("sharded_add.toml", "high = 100", "high = 1000"),
        ("matmul.toml", "high = 3", "high = 30"),
        ("sparse_matmul.toml", "tile_mask_of = \"a\"", "shape = [4, 8]"),
        ("grid_matmul.toml", "high = 2", "high = 20"),
    ];
    let workspace = Workspace::new();
    for (manifest, from, to) in cases {
        workspace.edit(manifest, from, to);
        let Outcome { status, stdout, stderr, .. } = workspace.run(manifest, &[]);
        assert!(status == Some(1) && stdout.starts_with("wrong: "), "{manifest}: {status:?}\n{stdout}{stderr}");
    }
}

#[test]
fn a_failed_assertion_is_reported_with_its_source_line() {
    let workspace = Workspace::new();
    workspace.edit("loopback.toml", "[32, 256]", "[31, 256]");
    let source = fs::read_to_string(firmware().join("examples/loopback.c")).unwrap();
    let line = 1 + source.lines().position(|line| line.contains("assert(")).unwrap();
    let Outcome { status, stderr, .. } = workspace.run("loopback.toml", &[]);
    assert!(status == Some(125) && stderr.contains(&format!("loopback.c:{line}")), "{status:?}\n{stderr}");
}

/// The compiler that made an ELF, and the bytes that it loads.
fn compiler_and_image(elf: &Path, scratch: &Path) -> (Vec<u8>, Vec<u8>) {
    let compiler = tool(Command::new("riscv64-unknown-elf-readelf").args(["-p", ".comment"]).arg(elf));
    tool(Command::new("riscv64-unknown-elf-objcopy").args(["-O", "binary"]).args([elf, scratch]));
    (compiler, fs::read(scratch).unwrap())
}

#[test]
fn the_committed_elfs_are_what_their_source_builds() {
    let (workspace, examples) = (Workspace::new(), firmware().join("examples"));
    for (elf, job, output) in [("hello.elf", "hello.elf", HELLO), ("grid_matmul.elf", "grid_matmul.toml", GRID_MATMUL)]
    {
        let [committed, fresh] =
            [examples.join(elf), workspace.path(elf)].map(|path| compiler_and_image(&path, &workspace.path("image")));
        if committed.0 == fresh.0 {
            assert!(committed.1 == fresh.1, "firmware/examples/{elf} is stale: run `make -C firmware` and commit it");
        }
        workspace.run(examples.join(job), &[]).expect(output);
    }
}

#[test]
fn elfs_hold_no_path_of_the_machine_that_built_them() {
    let workspace = Workspace::new();
    for folder in [&firmware().join("examples"), workspace.0.path()] {
        for elf in ["hello.elf", "grid_matmul.elf"] {
            let sections = ["-p", ".debug_str", "-p", ".debug_line_str"];
            let dump = tool(Command::new("riscv64-unknown-elf-readelf").args(sections).arg(folder.join(elf)));
            let dump = String::from_utf8(dump).unwrap();
            assert!(dump.contains("firmware") && !dump.contains(" /"), "{elf}:\n{dump}");
        }
    }
}
