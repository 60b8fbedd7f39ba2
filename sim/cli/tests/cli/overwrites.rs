//! No output replaces an input, another output or a read-only file.

use crate::support::{EXIT, Sandbox, recording};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// Each takes a file's name.
const RUN_OUTPUTS: [&str; 8] = [
    "--stats",
    "--stats-csv",
    "--ops-csv",
    "--profile",
    "--perfetto",
    "--trace-file",
    "--check --check-log",
    "--checkpoint-at 1 --checkpoint",
];
const NOC: &str = "noc --load 0.01 --cycles 100";

fn manifest(output: &str) -> String {
    format!(
        "version = 2\n[[kernel]]\nelf = 'a.elf'\n[[tensor]]\nname = 'a'\nformat = 'fp32'\ninput = 'in.npy'\noutput = 'a.npy'\n\
         [[tensor]]\nname = 'b'\nformat = 'fp32'\nshape = [2]\nexpect = {{ file = 'want.npy' }}\noutput = '{output}'"
    )
}

/// A folder with one input of each kind.
fn inputs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build("a", EXIT, "");
    let zeros = |name| format!("[[tensor]]\nname = '{name}'\nformat = 'fp32'\nshape = [2]\noutput = '{name}.npy'\n");
    sandbox.run_tables(&["in", "want"].map(zeros).concat()).assert_exits(0, "");
    sandbox.write("job.toml", manifest("b.npy"));
    sandbox.write("settings.toml", "");
    sandbox.write("grid.toml", "l1.banks = [8]");
    sandbox.write("job.ttrec", recording(&[6, 0], 2));
    sandbox.write("library.so", "");
    sandbox.ttsim("run job.toml --checkpoint saved --checkpoint-at 0").assert_exits(0, "");
    fs::create_dir(sandbox.path("folder")).unwrap();
    sandbox
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap_or_default())).collect()
}

/// The command is refused with these words, and changes no file.
#[track_caller]
fn refused(sandbox: &Sandbox, command: &str, words: &[&str]) {
    let before = contents(&sandbox.path(""));
    let outcome = sandbox.ttsim(command);
    assert!(contents(&sandbox.path("")) == before, "{command} has changed a file");
    assert_eq!(outcome.status, Some(2), "{command}: {}", outcome.stderr);
    outcome.assert_fails(2, words);
}

#[test]
fn no_option_writes_over_an_input() {
    let sandbox = inputs();
    for option in RUN_OUTPUTS {
        let name = option.rsplit(' ').next().unwrap();
        let run = "run job.toml --settings settings.toml";
        for (command, input, role) in [
            (run, "job.toml", "the manifest"),
            (run, "a.elf", "`elf`"),
            (run, "in.npy", "the `input` of tensor `a`"),
            (run, "want.npy", "the `expect` of tensor `b`"),
            (run, "b.npy", "two outputs"),
            (run, "settings.toml", "--settings"),
            ("run a.elf", "a.elf", "the program"),
            ("run --trisc1 a.elf", "a.elf", "the program"),
            ("replay job.ttrec", "job.ttrec", "the recording"),
        ] {
            refused(&sandbox, &format!("{command} {option} {input}"), &[input, name, role]);
        }
    }
    for option in ["--stats", "--checkpoint-at 1 --checkpoint"] {
        refused(&sandbox, &format!("run job.toml --resume saved {option} saved"), &["the checkpoint to resume"]);
    }
    for input in ["job.toml", "a.elf", "want.npy", "a.npy", "grid.toml", "settings.toml"] {
        let sweep = "sweep job.toml --grid grid.toml --settings settings.toml";
        refused(&sandbox, &format!("{sweep} -o {input}"), &[input, "--out"]);
        refused(&sandbox, &format!("{sweep} --points {input}"), &[input, "--points"]);
    }
    refused(&sandbox, "sweep job.ttrec --grid grid.toml -o job.ttrec", &["the recording"]);
    for option in ["--csv", "--json"] {
        refused(&sandbox, &format!("{NOC} --settings settings.toml {option} settings.toml"), &[option, "--settings"]);
    }
    refused(&sandbox, "exec --library library.so --record library.so true", &["--record", "library"]);
}

#[test]
fn a_manifests_output_is_none_of_its_other_files() {
    let sandbox = inputs();
    for output in ["want.npy", "in.npy", "a.elf", "job.toml", "./a.npy"] {
        sandbox.write("job.toml", manifest(output));
        refused(&sandbox, "run job.toml", &["job.toml: cannot write", "the `output` of tensor `b`"]);
    }
}

#[test]
fn a_file_is_known_under_any_name_even_before_it_exists() {
    let sandbox = inputs();
    fs::hard_link(sandbox.path("a.elf"), sandbox.path("hard")).unwrap();
    for (target, link) in [("a.elf", "soft"), (".", "here"), ("new", "dangling"), ("dangling", "twice")] {
        symlink(target, sandbox.path(link)).unwrap();
    }
    for name in ["./a.elf", "folder/../a.elf", "absent/../a.elf", "hard", "soft", "here/here/a.elf"] {
        refused(&sandbox, &format!("run a.elf --stats {name}"), &[name, "it would overwrite a.elf, the program"]);
    }
    for name in ["./new", "folder/../new", "here/new", "dangling", "twice"] {
        refused(&sandbox, &format!("run a.elf --stats new --trace-file {name}"), &["two outputs"]);
        refused(&sandbox, &format!("{NOC} --csv new --json {name}"), &["two outputs"]);
    }
    refused(&sandbox, "run a.elf --stats new --noc-trace new", &["two outputs"]);
    refused(&sandbox, "sweep a.elf --grid grid.toml -o new.points", &["two outputs"]);
    sandbox.after("exec <a.elf", "run /dev/stdin --stats a.elf").assert_fails(2, &["the program"]);
    sandbox.after("exec >printed", "run a.elf --stats printed").assert_fails(2, &["stdout is redirected to that file"]);

    sandbox.ttsim("run a.elf --stats dangling").assert_exits(0, "");
    assert!(sandbox.path("dangling").is_symlink() && sandbox.path("new").is_file());
}

#[test]
fn the_files_of_an_output_folder_replace_no_other() {
    let sandbox = inputs();
    let trace = "noc_trace_dev0_a_ID1024.json";
    refused(&sandbox, &format!("run a.elf --noc-trace new --stats new/{trace}"), &["--noc-trace", "--stats"]);
    refused(&sandbox, "run a.elf --visualizer new --ops-csv new/ops_perf_results.csv", &["two outputs"]);
    symlink("../a.elf", sandbox.path("folder").join(trace)).unwrap();
    refused(&sandbox, "run a.elf --noc-trace folder", &[trace, "the program"]);
    sandbox.write("folder/kernel/brisc.elf", sandbox.read("job.ttrec"));
    refused(&sandbox, "replay folder/kernel/brisc.elf --elfs folder", &["--elfs", "the recording"]);
    sandbox.write("slurm.log", sandbox.read("grid.toml"));
    refused(&sandbox, "sweep a.elf --grid slurm.log --points .", &["--points", "the grid"]);

    for _ in 0..2 {
        sandbox.ttsim("run job.toml --noc-trace . --stats stats.json").assert_exits(0, "");
    }
}

#[test]
fn a_read_only_file_is_not_replaced() {
    let sandbox = inputs();
    sandbox.write("job.toml", manifest("kept"));
    for name in ["kept", "folder/noc_trace_dev0_a_ID1024.json"] {
        sandbox.write(name, "earlier");
        fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(0o444)).unwrap();
    }
    let others = [
        "run job.toml".into(),
        "run -q a.elf --noc-trace folder".into(),
        "sweep a.elf --grid grid.toml --points . -o kept".into(),
        "exec --library library.so --record kept true".into(),
        format!("{NOC} --csv kept"),
    ];
    for command in RUN_OUTPUTS.map(|option| format!("run a.elf {option} kept")).into_iter().chain(others) {
        refused(&sandbox, &command, &["read-only"]);
    }
}

#[test]
fn devices_and_pipes_take_any_number_of_outputs() {
    let sandbox = inputs();
    let discarded = RUN_OUTPUTS.map(|option| format!("{option} /dev/null")).join(" ");
    sandbox.ttsim(&format!("run a.elf --settings /dev/null {discarded}")).assert_exits(0, "");
    let both = "run a.elf --stats /dev/stdout --stats-csv /dev/fd/1";
    let piped = sandbox.ttsim(both).stdout;
    assert!(piped.contains("\"instructions\"") && piped.contains("index,"), "{piped}");
    sandbox.after("exec >printed", both).assert_exits(0, "");
    assert_eq!(sandbox.read("printed"), piped.as_bytes());
}

#[test]
fn a_cards_report_is_not_replaced_by_the_visualizers_but_an_earlier_runs_is() {
    let sandbox = inputs();
    for name in ["ops_perf_results.csv", "profile_log_device.csv"] {
        sandbox.write(name, "OP CODE\n");
        refused(&sandbox, "run a.elf --visualizer .", &["a report that ttsim did not write"]);
        fs::remove_file(sandbox.path(name)).unwrap();
    }
    (0..2).for_each(|_| sandbox.ttsim("run a.elf --visualizer .").assert_exits(0, ""));
}
