"""`ttsim exec --record` under real hosts, and `ttsim replay`."""

import json
import signal
import subprocess
from pathlib import Path

from conftest import RELEASE, SLOW, Host

RECORD = ["--record", "job.ttrec"]


def replay(folder: Path, *options: str) -> subprocess.CompletedProcess[str]:
    """Replays with no home folder, and so with no kernel cache."""
    command = [RELEASE / "ttsim", "replay", "job.ttrec", *options]
    variables = {"HOME": str(folder / "nobody")}
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=300, check=False)


def test_a_ttnn_run_replays_to_the_same_cycles_and_under_other_timings(host: Host, tmp_path: Path) -> None:
    done = host("matmul.py", options=[*RECORD, "--stats", "live.json"], **SLOW)
    assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr
    again = replay(tmp_path, "--stats", "again.json", "--profile", "again.html", "--check", "--elfs", "elfs")
    assert again.returncode == 0 and "reads agree" in again.stderr, again.stderr
    slow = replay(tmp_path, "--stats", "slow.json", "--set", "dram.bytes_per_kilocycle=500")
    assert slow.returncode == 0, slow.stderr

    live, again, slow = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("live", "again", "slow"))
    spans = [[(it["kernels"], it["start"], it["cycles"]) for it in run["launches"]] for run in (live, again)]
    assert spans[0] == spans[1]
    assert all(again[total] == live[total] for total in ("cycles", "instructions", "noc_flit_hops", "utilisation"))
    (launch,), (slow_launch,) = live["launches"], slow["launches"]
    assert any("bmm" in name for name in launch["kernels"]) and slow_launch["kernels"] == launch["kernels"]
    assert slow_launch["cycles"] > 2 * launch["cycles"]
    assert ".cpp:" in (tmp_path / "again.html").read_text()
    assert list(tmp_path.glob("elfs/kernels/bmm*/*/trisc1/trisc1.elf"))


def test_fast_dispatch_is_refused(host: Host, tmp_path: Path) -> None:
    done = host("matmul.py", options=RECORD)
    assert done.returncode == 2 and "TT_METAL_SLOW_DISPATCH_MODE=1" in done.stderr, done.stderr
    assert not (tmp_path / "job.ttrec").exists()


def test_a_killed_host_leaves_a_recording_that_ends(host: Host, tmp_path: Path) -> None:
    assert host("library.py", "killed", options=RECORD).returncode == -signal.SIGKILL
    done = replay(tmp_path, "--stats", "stats.json")
    assert done.returncode == 0 and "cut short" in done.stderr, done.stderr
    assert json.loads((tmp_path / "stats.json").read_text())["cycles"] >= 10_000


def test_ctrl_c_reaches_the_hosts_handler_and_the_reports_are_finished(host: Host, tmp_path: Path) -> None:
    done = host("library.py", "interrupted", options=[*RECORD, "--stats", "stats.json"])
    assert done.returncode == -signal.SIGINT and "KeyboardInterrupt" in done.stderr, done.stderr
    assert json.loads((tmp_path / "stats.json").read_text())["cycles"] >= 10_000
