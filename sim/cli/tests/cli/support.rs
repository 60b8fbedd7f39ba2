//! A folder in which to build guest programs and run the command.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;
use tempfile::TempDir;

pub const TTSIM: &str = env!("CARGO_BIN_EXE_ttsim");
/// A program that does nothing.
pub const EXIT: &str = "void _start(void) { leave(0); }";

pub struct Sandbox(TempDir);

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// Its name has a space and another script, as users' folders do.
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("work 作業 ").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Runs a tool that must succeed, and returns its output.
    pub fn tool(&self, tool: &str, arguments: &str) -> Vec<u8> {
        let output = self.command(tool, arguments).output().unwrap_or_else(|error| panic!("{tool}: {error}"));
        assert!(output.status.success(), "{tool} {arguments}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    /// Runs the compiler for RV32IM. Later flags override that.
    pub fn gcc(&self, arguments: &str) {
        self.tool("riscv64-unknown-elf-gcc", &format!("-march=rv32im -mabi=ilp32 {arguments}"));
    }

    /// Builds `<name>.elf` from `<name>.c` with no C library, but with guest.h and launch.h.
    pub fn build(&self, name: &str, source: &str, flags: &str) {
        self.write("guest.h", include_str!("guest.h"));
        self.write("launch.h", include_str!("../../../../firmware/runtime/launch.h"));
        self.write(&format!("{name}.c"), source);
        self.gcc(&format!(
            "-O1 -g -ffreestanding -nostdlib -include guest.h -include launch.h {flags} {name}.c -o {name}.elf"
        ));
    }

    /// Puts the examples `add_one.toml` and `matmul.toml` here, with their programs.
    pub fn add_examples(&self) {
        static FILES: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(|| {
            let (firmware, out) =
                (PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../firmware"), TempDir::new().unwrap());
            let elfs = ["add_one_reader.elf", "add_one_compute.elf", "add_one_writer.elf", "matmul.elf"];
            let mut make = Command::new("make");
            make.arg("-C").arg(&firmware).arg(format!("OUT={}", out.path().display()));
            let made = Outcome::of(make.args(elfs.map(|name| out.path().join(name))));
            assert_eq!(made.status, Some(0), "{}", made.stderr);
            let manifest =
                |name| fs::read_to_string(firmware.join("examples").join(name)).unwrap().replace("{arch}/", "");
            let manifests = ["add_one.toml", "matmul.toml"].map(|name| (name, manifest(name).into_bytes()));
            elfs.map(|name| (name, fs::read(out.path().join(name)).unwrap())).into_iter().chain(manifests).collect()
        });
        FILES.iter().for_each(|(name, bytes)| self.write(name, bytes));
    }

    /// Runs a job that succeeds, and returns its output and its statistics.
    #[track_caller]
    pub fn result(&self, arguments: &str) -> (String, serde_json::Value) {
        let outcome = self.ttsim(&format!("run -q --stats stats.json {arguments}"));
        assert_eq!(outcome.status, Some(0), "{arguments}: {}", outcome.stderr);
        (outcome.stdout, self.stats())
    }

    /// What is in `stats.json`.
    pub fn stats(&self) -> serde_json::Value {
        serde_json::from_slice(&self.read("stats.json")).unwrap()
    }

    /// A command in this folder, with none of the caller's options.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TTSIM_")) {
            command.env_remove(name);
        }
        command.args(arguments.split_whitespace()).current_dir(self.path("")).env("XDG_CACHE_HOME", self.path("cache"));
        // A simulator bug then fails a test instead of hanging it.
        command.env("TTSIM_MAX_CYCLES", "20000000");
        command
    }

    pub fn ttsim(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(TTSIM, arguments))
    }

    /// Runs the command after a line of shell, which may set its limits.
    pub fn after(&self, shell: &str, arguments: &str) -> Outcome {
        let mut command = self.command("sh", "-c");
        Outcome::of(command.arg(format!("{shell}\nexec \"$0\" \"$@\"")).arg(TTSIM).args(arguments.split_whitespace()))
    }

    /// Runs a manifest made of the version, these tables and a kernel that does nothing.
    pub fn run_tables(&self, tables: &str) -> Outcome {
        if !self.path("exit.elf").exists() {
            self.build("exit", EXIT, "");
        }
        self.write("job.toml", format!("version = 2\n{tables}\n[[kernel]]\nelf = 'exit.elf'\n"));
        self.ttsim("run job.toml")
    }
}

/// A recording of a plain Blackhole, with right checksums, whose one block of events claims to unpack to `plain_bytes`.
pub fn recording(events: &[u8], plain_bytes: usize) -> Vec<u8> {
    let (mut file, mut running) = (b"ttsim recording\n\x01\0\0\0".to_vec(), crc32fast::Hasher::new());
    for (block, plain) in [(&[0; 9][..], 9), (events, plain_bytes)] {
        running.update(block);
        let head = [block.len() as u32, plain as u32, running.clone().finalize()].map(u32::to_le_bytes);
        file.extend([head.as_flattened(), &crc32fast::hash(head.as_flattened()).to_le_bytes(), block].concat());
    }
    file
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self { status: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }

    /// The guest exited with `status` after printing exactly `stdout`.
    #[track_caller]
    pub fn assert_exits(&self, status: i32, stdout: &str) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(status), stdout), "{}", self.stderr);
        assert!(!self.stderr.contains("ttsim: error"), "{}", self.stderr);
    }

    /// The command failed with `status` and an error that has all these words.
    #[track_caller]
    pub fn assert_fails(&self, status: i32, words: &[&str]) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(status), ""), "{words:?}: {}", self.stderr);
        assert!(self.stderr.starts_with("ttsim: error: "), "{}", self.stderr);
        for word in words {
            assert!(self.stderr.contains(word), "no `{word}` in: {}", self.stderr);
        }
    }
}
