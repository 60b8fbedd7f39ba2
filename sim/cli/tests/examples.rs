//! Builds the programs in `firmware/` from source and runs them. Needs `make` and `riscv64-unknown-elf-gcc`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use tempfile::TempDir;

/// Far more than any example takes. It ends one that has gone astray.
const MAX_CYCLES: &str = "20000000";

/// What the tests must know of a chip.
#[derive(Clone, Copy)]
struct Chip {
    name: &'static str,
    /// The translated coordinate of the first worker.
    first_worker: &'static str,
    /// Columns and rows.
    grid: (u32, u32),
    flit_bytes: u64,
}

const CHIPS: [Chip; 2] = [
    Chip { name: "blackhole", first_worker: "(1,2)", grid: (14, 10), flit_bytes: 64 },
    Chip { name: "wormhole", first_worker: "(18,18)", grid: (8, 10), flit_bytes: 32 },
];

/// The ELFs that are in the repository.
const COMMITTED: [&str; 2] = ["hello.elf", "grid_matmul.elf"];

fn hello_output(chip: Chip) -> String {
    format!("Hello from tile 0,0 at NoC {}\n", chip.first_worker)
}

fn grid_matmul_output((columns, rows): (u32, u32), depth: u32) -> String {
    let (height, width, tiles) = (128 * rows, 64 * columns, columns * rows);
    format!(
        "grid_matmul: {height}x{depth} by {depth}x{width} on {tiles} tiles in # cycles, FPUs #% busy\n\
         grid_matmul: all {} results verified\n",
        height * width
    )
}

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

/// A folder that holds a chip's ELFs, freshly built, and every manifest, changed to write out all of its tensors.
struct Workspace {
    folder: TempDir,
    chip: Chip,
}

/// One for each chip.
fn workspaces() -> [Workspace; 2] {
    static ELFS: LazyLock<[Files; 2]> = LazyLock::new(|| {
        CHIPS.map(|chip| {
            let out = TempDir::new().unwrap();
            let variables = [format!("OUT={}", out.path().display()), format!("ARCH={}", chip.name)];
            tool(Command::new("make").arg("-C").arg(firmware()).args(variables).args(["all", "test-programs"]));
            files_in(out.path(), "elf")
        })
    });
    [0, 1].map(|index| Workspace::new(CHIPS[index], &ELFS[index]))
}

impl Workspace {
    fn new(chip: Chip, elfs: &Files) -> Self {
        let workspace = Self { folder: TempDir::new().unwrap(), chip };
        fs::create_dir(workspace.path(chip.name)).unwrap();
        for (name, bytes) in elfs {
            fs::write(workspace.elf(name), bytes).unwrap();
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
        self.folder.path().join(name)
    }

    fn elf(&self, name: &str) -> PathBuf {
        self.path(self.chip.name).join(name)
    }

    /// Puts `grid_matmul` on a corner of the grid, with smaller operands, and returns its output there.
    fn shrink_grid_matmul(&self) -> String {
        for (from, to) in [("\"all\"", "\"0-2,0-1\""), ("\"128 per row\"", "256"), ("\"64 per column\"", "192")] {
            self.edit("grid_matmul.toml", from, to);
        }
        self.edit("grid_matmul.toml", "448", "192");
        grid_matmul_output((3, 2), 192)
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
            .current_dir(self.folder.path())
            .args(["run", "--arch", self.chip.name, "--quiet", "--stats", "stats.json", "--max-cycles", MAX_CYCLES])
            .args(options)
            .arg(file.as_ref())
            .output()
            .unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        let stats = fs::read(self.path("stats.json")).unwrap_or_else(|_| panic!("no statistics: {stderr}"));
        let stats: serde_json::Value = serde_json::from_slice(&stats).unwrap();
        let tensors = files_in(self.folder.path(), "npy");
        // So that the next run cannot pass on this one's files.
        for name in tensors.keys().map(String::as_str).chain(["stats.json"]) {
            fs::remove_file(self.path(name)).unwrap();
        }
        Outcome {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr,
            cycles: stats["cycles"].as_u64(),
            instructions: stats["instructions"].as_u64().unwrap(),
            tensors,
        }
    }
}

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
    /// `None` in instant mode.
    cycles: Option<u64>,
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

impl Workspace {
    /// Runs a program on the fast path, on reference mode and under the sanitizer, which must agree and find nothing.
    /// Returns the numbers in its output.
    fn run_in_every_mode(&self, file: &Path, pattern: &str) -> Vec<u64> {
        let fast = self.run(file, &[]);
        let numbers = fast.expect(pattern);
        let checked = self.run(file, &["--check"]);
        checked.expect(pattern);
        assert_eq!((checked.cycles, &checked.stdout), (fast.cycles, &fast.stdout));
        let plain = self.run(file, &["--plain"]);
        plain.expect(pattern);
        assert_eq!((plain.cycles, plain.instructions, plain.stdout), (fast.cycles, fast.instructions, fast.stdout));
        let is_elf = file.extension().is_some_and(|extension| extension == "elf");
        assert_eq!(fast.tensors.is_empty(), is_elf, "a manifest's tensors are written out");
        assert!(plain.tensors == fast.tensors, "reference mode leaves other bytes in a tensor");
        numbers
    }
}

/// The numbers in a manifest's output on each chip.
fn run_on_both(manifest: &str, pattern: &str) -> [Vec<u64>; 2] {
    workspaces().map(|workspace| workspace.run_in_every_mode(manifest.as_ref(), pattern))
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn hello_runs_without_a_manifest_on_the_first_worker() {
    for workspace in workspaces() {
        workspace.run_in_every_mode(&workspace.elf("hello.elf"), &hello_output(workspace.chip));
    }
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn a_program_for_the_other_chip_is_refused() {
    let elf = firmware().join("examples/blackhole/hello.elf");
    let mut command = Command::new(env!("CARGO_BIN_EXE_ttsim"));
    let output = command.env_clear().args(["run", "--arch", "wormhole"]).arg(elf).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(2) && stderr.contains("built for blackhole, but the chip is wormhole"),
        "{stderr}"
    );
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn loopback_is_no_faster_than_a_flit_a_cycle() {
    let numbers = run_on_both("loopback.toml", "loopback: 32768 bytes in # cycles, verified\n");
    assert!(CHIPS.iter().zip(&numbers).all(|(chip, numbers)| numbers[0] >= 32768 / chip.flit_bytes), "{numbers:?}");
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn add_integers_gives_their_sum() {
    run_on_both("add_integers.toml", "add_integers: 49 + -7 = 42, verified\n");
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn add_one_runs_as_three_programs_on_one_tile() {
    run_on_both("add_one.toml", "add_one: 8 tiles in # cycles, verified\n");
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn eltwise_is_exact_at_hifi2() {
    run_on_both("eltwise.toml", "eltwise: add, subtract and multiply on 4 tiles in # cycles, verified\n");
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn sharded_add_verifies_every_shard() {
    for numbers in run_on_both("sharded_add.toml", &"sharded_add: shard #, 6 tiles in # cycles, verified\n".repeat(4)) {
        let mut shards: Vec<_> = numbers.into_iter().step_by(2).collect();
        shards.sort();
        assert_eq!(shards, [0, 1, 2, 3]);
    }
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn matmul_keeps_the_fpu_busy_most_of_the_time() {
    // A product of two tiles takes 64 cycles at HiFi4.
    let fpu_cycles = 4 * 8 * 4 * 64;
    for numbers in run_on_both("matmul.toml", "matmul: 128x256 by 256x128 in # cycles, verified\n") {
        assert!((fpu_cycles..2 * fpu_cycles).contains(&numbers[0]), "{numbers:?}");
    }
}

/// Reference mode would take minutes on the whole grid, where the committed ELF runs on the fast path.
#[test]
#[ignore = "slow; tests/run --all runs it"]
fn grid_matmul_verifies_every_result() {
    for workspace in workspaces() {
        let output = workspace.shrink_grid_matmul();
        let busy_percent = workspace.run_in_every_mode("grid_matmul.toml".as_ref(), &output)[1];
        assert!((1..100).contains(&busy_percent), "{busy_percent}");
    }
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn sparse_matmul_saves_most_of_the_fpu_time_of_the_tiles_it_skips() {
    let pattern = "dense:   32 tiles of A in # cycles\nsparse: # tiles of A in # cycles\n\
                   sparse_matmul: # cycles saved (#%), verified\n";
    for numbers in run_on_both("sparse_matmul.toml", pattern) {
        let &[dense, kept, sparse, saved, _] = &numbers[..] else { unreachable!() };
        assert_eq!(saved, dense - sparse);
        assert!((1..16).contains(&kept) && saved > (32 - kept) * 4 * 64 / 2, "{kept} tiles kept, {saved} cycles saved");
    }
}

/// Each chip's workspace, with the boards that have several of it and their numbers of chips.
fn boards() -> impl Iterator<Item = (Workspace, [(&'static str, u64); 2])> {
    workspaces().into_iter().zip([[("p300", 2), ("quietbox", 4)], [("n300", 2), ("t3k", 8)]])
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn all_gather_gives_every_chip_every_part_at_both_speeds_and_any_thread_count() {
    for (workspace, boards) in boards() {
        for (board, chips) in boards {
            let pattern =
                format!("all_gather: chip # has {chips} parts in # cycles, verified\n").repeat(chips as usize);
            let run = |options: &[&str]| workspace.run("all_gather.toml", &[&["--board", board], options].concat());
            let first = run(&["--threads", "1"]);
            let mut numbers = Vec::from_iter(first.expect(&pattern).into_iter().step_by(2));
            numbers.sort_unstable();
            assert!(numbers.into_iter().eq(0..chips), "{board}: {}", first.stdout);
            // The parts as they are joined, the first chip's result, and the reference.
            let tensors = Vec::from_iter(first.tensors.values());
            assert!(tensors.len() == 3 && tensors.iter().all(|&it| it == tensors[0]), "{board}");

            // Reference mode steps every tile of every chip in every cycle.
            let twin: &[&str] = if chips <= 4 { &["--plain"] } else { &["--threads", "2"] };
            for other in [&["--threads", "3"][..], &["--check"], twin].map(run) {
                other.expect(&pattern);
                let figures = |it: &Outcome| (it.cycles, it.instructions, it.stdout.clone());
                assert!(figures(&other) == figures(&first) && other.tensors == first.tensors, "{board}");
            }
            let instant = run(&["--instant"]);
            instant.expect(&pattern);
            assert!(instant.tensors == first.tensors, "{board}");
        }
    }
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn all_gather_follows_its_links_and_exits_with_1_when_its_result_is_wrong() {
    for (workspace, [(board, _), _]) in boards() {
        let run = |options: &[&str]| workspace.run("all_gather.toml", &[&["--board", board], options].concat());
        // 4 KiB take 32.8 microseconds at 1 Gbit/s, and neither chip's clock is under 1 GHz.
        let slow =
            run(&["--link", "0-1,gbit=1"]).expect(&"all_gather: chip # has 2 parts in # cycles, verified\n".repeat(2));
        assert!(slow[1] > 32_768 && slow[3] > 32_768, "{board}: {slow:?}");
        let down = run(&["--link", "0-1,down=0"]);
        assert!(down.status == Some(125) && down.stdout.is_empty(), "{board}: {}", down.stderr);

        workspace.edit("all_gather.toml", "name = \"want\"", "name = \"other\"");
        workspace.edit("all_gather.toml", "[[semaphore]]", "[[tensor]]\nname = 'want'\nchips = 'all'\nformat = 'uint32'\nlayout = 'row_major'\nshape = [8, 256]\n[[semaphore]]");
        let wrong = run(&[]);
        assert!(wrong.status == Some(1) && wrong.stdout.starts_with("wrong: "), "{board}: {}", wrong.stderr);
    }
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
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
#[ignore = "slow; tests/run --all runs it"]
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
    for workspace in workspaces() {
        workspace.shrink_grid_matmul();
        for (manifest, from, to) in cases {
            workspace.edit(manifest, from, to);
            let Outcome { status, stdout, stderr, .. } = workspace.run(manifest, &[]);
            assert!(status == Some(1) && stdout.starts_with("wrong: "), "{manifest}: {status:?}\n{stdout}{stderr}");
        }
    }
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn a_failed_assertion_is_reported_with_its_source_line() {
    let source = fs::read_to_string(firmware().join("examples/loopback.c")).unwrap();
    let line = 1 + source.lines().position(|line| line.contains("assert(")).unwrap();
    for workspace in workspaces() {
        workspace.edit("loopback.toml", "[32, 256]", "[31, 256]");
        let Outcome { status, stderr, .. } = workspace.run("loopback.toml", &[]);
        assert!(status == Some(125) && stderr.contains(&format!("loopback.c:{line}")), "{status:?}\n{stderr}");
    }
}

/// The compiler that made an ELF, and the bytes that it loads.
fn compiler_and_image(elf: &Path, scratch: &Path) -> (Vec<u8>, Vec<u8>) {
    let compiler = tool(Command::new("riscv64-unknown-elf-readelf").args(["-p", ".comment"]).arg(elf));
    tool(Command::new("riscv64-unknown-elf-objcopy").args(["-O", "binary"]).args([elf, scratch]));
    (compiler, fs::read(scratch).unwrap())
}

fn committed(chip: Chip, elf: &str) -> PathBuf {
    firmware().join("examples").join(chip.name).join(elf)
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn the_committed_elfs_are_what_their_source_builds_and_run_on_the_whole_grid() {
    for workspace @ &Workspace { chip, .. } in &workspaces() {
        for elf in COMMITTED {
            let [old, fresh] = [committed(chip, elf), workspace.elf(elf)]
                .map(|path| compiler_and_image(&path, &workspace.path("image")));
            if old.0 == fresh.0 {
                assert!(old.1 == fresh.1, "{}'s {elf} is stale: run `make -C firmware` and commit it", chip.name);
            }
        }
        workspace.run(committed(chip, "hello.elf"), &[]).expect(&hello_output(chip));
        workspace.run(firmware().join("examples/grid_matmul.toml"), &[]).expect(&grid_matmul_output(chip.grid, 448));
    }
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn elfs_hold_no_path_of_the_machine_that_built_them() {
    for workspace in workspaces() {
        for path in COMMITTED.into_iter().flat_map(|elf| [committed(workspace.chip, elf), workspace.elf(elf)]) {
            let sections = ["-p", ".debug_str", "-p", ".debug_line_str"];
            let dump = tool(Command::new("riscv64-unknown-elf-readelf").args(sections).arg(&path));
            let dump = String::from_utf8(dump).unwrap();
            assert!(dump.contains("firmware") && !dump.contains(" /"), "{}:\n{dump}", path.display());
        }
    }
}
