//! A write that fails gives an error, and leaves an earlier file whole. A limit on file sizes stands for the disk's.

use crate::support::{EXIT, Sandbox};
use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

const FULL: &str = "ulimit -f 0";

fn entries(sandbox: &Sandbox, folder: &str) -> BTreeSet<std::ffi::OsString> {
    sandbox.path(folder).read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect()
}

#[test]
fn every_output_is_replaced_whole_or_left_as_it_was() {
    let sandbox = Sandbox::new();
    sandbox.build("a", EXIT, "");
    let tensor = "[[tensor]]\nname = 't'\nformat = 'fp32'\nshape = [4]\noutput = 'out'";
    sandbox.write("job.toml", format!("version = 2\n[[kernel]]\nelf = 'a.elf'\n{tensor}"));
    let noc = "noc --load 0.01 --cycles 100";
    let commands = [
        "run a.elf --stats out",
        "run a.elf --stats-csv out",
        "run a.elf --ops-csv out",
        "run a.elf --profile out",
        "run a.elf --perfetto out",
        "run a.elf --trace-file out",
        "run a.elf --checkpoint out --checkpoint-at 2",
        "run job.toml",
        "sweep a.elf --vary noc.hop_cycles=5 --points . --out out",
        &format!("{noc} --csv out"),
        &format!("{noc} --json out"),
    ];
    for command in commands {
        sandbox.write("out", "earlier");
        let before = entries(&sandbox, "");
        let outcome = sandbox.after(FULL, command);
        assert_eq!(outcome.status, Some(2), "{command}: {}", outcome.stderr);
        assert!(
            outcome.stderr.contains("ttsim: error: cannot write") && outcome.stderr.contains("out: File too large")
        );
        assert_eq!(sandbox.read("out"), b"earlier", "{command}");
        let is_log = |name: &&std::ffi::OsString| name.to_string_lossy().ends_with(".log");
        assert_eq!(entries(&sandbox, "").difference(&before).find(|name| !is_log(name)), None, "{command}");
    }
}

#[test]
fn a_launchs_noc_trace_is_left_as_it_was() {
    let sandbox = Sandbox::new();
    sandbox.build("a", EXIT, "");
    sandbox.ttsim("run a.elf --noc-trace traces").assert_exits(0, "");
    let files = entries(&sandbox, "traces");
    let name = "traces/noc_trace_dev0_a_ID1024.json";
    sandbox.write(name, "earlier");
    sandbox.after(FULL, "run -q a.elf --noc-trace traces").assert_fails(2, &["cannot write traces"]);
    assert_eq!((sandbox.read(name), entries(&sandbox, "traces")), (b"earlier".to_vec(), files));
}

#[test]
fn a_project_can_be_written_again_once_there_is_room() {
    let sandbox = Sandbox::new();
    sandbox.after("ulimit -f 8", "new mine").assert_fails(2, &["cannot write mine/", "File too large"]);
    sandbox.ttsim("new mine").assert_exits(0, "");
}

#[test]
fn a_replaced_file_stays_private_and_leaves_nothing_beside_it() {
    let sandbox = Sandbox::new();
    sandbox.build("a", EXIT, "");
    for option in ["--stats", "--trace-file"] {
        sandbox.write("out", "earlier");
        std::fs::set_permissions(sandbox.path("out"), PermissionsExt::from_mode(0o600)).unwrap();
        let before = entries(&sandbox, "");
        sandbox.ttsim(&format!("run a.elf {option} out")).assert_exits(0, "");
        assert_ne!(sandbox.read("out"), b"earlier");
        assert_eq!(sandbox.path("out").metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(entries(&sandbox, ""), before);
    }
}
