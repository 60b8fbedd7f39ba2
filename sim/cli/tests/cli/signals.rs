//! Signals to `ttsim run`.

use crate::support::{Sandbox, TTSIM};
use rustix::process::{Pid, Signal, kill_process};
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

#[test]
fn sigusr1_shows_the_cores_and_goes_on_and_a_signal_to_stop_finishes_the_outputs() {
    let sandbox = Sandbox::new();
    sandbox.build("a", "void _start(void) {\nput(\"ready\\n\");\nfor (volatile int n = 0;; n++) {} }", "");
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        sandbox.write("stats.json", "earlier");
        let mut command = sandbox.command(TTSIM, "run a.elf --stats stats.json --max-cycles 100_000_000_000");
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdout, mut stderr) = (child.stdout.take().unwrap(), BufReader::new(child.stderr.take().unwrap()));
        let mut text = String::new();
        stdout.read_exact(&mut [0; 6]).unwrap();
        kill_process(Pid::from_child(&child), Signal::USR1).unwrap();
        stderr.read_line(&mut text).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        stderr.read_to_string(&mut text).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(status), "{text}");
        let (progress, end) = text.split_once("ttsim: error: interrupted in cycle").expect(&text);
        assert!(progress.starts_with("ttsim: note: the run is in cycle"), "{text}");
        assert!(progress.contains("a.c:3") && end.contains("a.c:3"), "{text}");
        assert_eq!(sandbox.stats()["launches"][0]["finished"], false);
    }
}
