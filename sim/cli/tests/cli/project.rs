//! What a newcomer runs first: `new`, `doctor` and `completions`.

use crate::support::{Outcome, Sandbox, TTSIM};

#[test]
fn a_new_project_never_replaces_a_file() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/kernel.c", "precious");
    sandbox.ttsim("new mine").assert_fails(2, &["mine/kernel.c already exists", "nothing was written"]);
    assert_eq!(sandbox.read("mine/kernel.c"), b"precious");
    assert!(!sandbox.path("mine/Makefile").exists());
}

#[test]
fn a_project_that_cannot_be_finished_leaves_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/examples", "a file, where a folder has to go");
    sandbox.ttsim("new mine").assert_fails(2, &["cannot write mine/examples/"]);
    assert!(!sandbox.path("mine/Makefile").exists());
}

#[test]
fn doctor_says_what_to_install_on_a_bare_machine() {
    let sandbox = Sandbox::new();
    let found = Outcome::of(sandbox.command(TTSIM, "doctor --library absent.so").env("PATH", sandbox.path("")));
    assert_eq!(found.status, Some(1));
    for cure in ["apt install gcc-riscv64-unknown-elf", "apt install make", "pip install ttnn", "no such library"] {
        assert!(found.stdout.contains(cure), "no `{cure}` in: {}", found.stdout);
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let sandbox = Sandbox::new();
    let complete = "\nCOMP_WORDS=(ttsim \"$@\"); COMP_CWORD=$#; _ttsim ttsim \"${!#}\" ''; echo ${COMPREPLY[@]}";
    sandbox.write("complete.sh", sandbox.ttsim("completions bash").stdout + complete);
    assert_eq!(sandbox.tool("bash", "complete.sh doc"), b"doctor\n");
    assert_eq!(sandbox.tool("bash", "complete.sh run --max"), b"--max-cycles\n");
}

#[test]
fn no_color_outranks_a_terminal() {
    let sandbox = Sandbox::new();
    let is_styled = |no_color: &str| {
        let mut terminal = sandbox.command("script", "--quiet /dev/null --command");
        terminal.arg("\"$PROGRAM\" --help").envs([("PROGRAM", TTSIM), ("NO_COLOR", no_color), ("TERM", "xterm")]);
        let help = Outcome::of(&mut terminal).stdout;
        assert!(help.contains("Usage:"), "{help}");
        help.contains('\x1b')
    };
    assert_eq!((is_styled(""), is_styled("1")), (true, false));
}
