//! The differential test, with the library's reference mode as the other simulator.

use std::path::{Path, PathBuf};
use std::process::Command;
use ttsim_isa::Arch;
use ttsim_suite::differential::GENERATORS;

const HARNESS: &str = env!("CARGO_BIN_EXE_differential");

/// Builds the library beside the harness, since `cargo test` builds no `cdylib`.
fn library() -> PathBuf {
    let folder = Path::new(HARNESS).parent().unwrap();
    let profile = folder.file_name().filter(|&name| name != "debug").unwrap_or("dev".as_ref());
    let mut cargo = Command::new(env!("CARGO"));
    // With the tests selected too, dependencies keep their features and are not built again.
    cargo.args(["build", "--quiet", "--workspace", "--lib", "--tests", "--profile"]).arg(profile);
    assert!(cargo.arg("--target-dir").arg(folder.parent().unwrap()).status().unwrap().success());
    folder.join("libttsim.so")
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn every_case_of_every_unit_runs_and_gives_the_plain_twins_bytes() {
    let library = library();
    for arch in Arch::ALL {
        let options = ["--plain", "--cases", "40", "--arch", arch.name()];
        let output = Command::new(HARNESS).args([&library, &library]).args(options).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "{report}{}", String::from_utf8_lossy(&output.stderr));
        let units = GENERATORS.iter().filter(|generator| generator.chips.contains(&arch)).count();
        assert_eq!(report.matches(" 0 different, 0 refused").count(), units, "{report}");
    }
}

#[test]
#[ignore = "slow; tests/run --all runs it"]
fn a_file_that_is_no_library_is_named_in_the_error() {
    let output = Command::new(HARNESS).args(["absent.so", "absent.so"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot start absent.so"));
}
