"""`ttsim exec --record` under real hosts, and `ttsim replay`."""

import csv
import json
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import RELEASE, SLOW, Host
from page_data import source_places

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
    assert any(".cpp:" in place for place in source_places(tmp_path / "again.html"))
    assert list(tmp_path.glob("elfs/kernels/bmm*/*/trisc1/trisc1.elf"))


def launches(folder: Path, name: str = "stats.json") -> list[tuple[list[str], int | None, int | None]]:
    return [(it["kernels"], it["start"], it["cycles"]) for it in json.loads((folder / name).read_text())["launches"]]


def replayed_launches(folder: Path, *options: str) -> list[tuple[list[str], int | None, int | None]]:
    done = replay(folder, "--stats", "stats.json", *options)
    assert done.returncode == 0 and "reads agree" in done.stderr, done.stderr
    return launches(folder)


@pytest.mark.parametrize("arch", ["blackhole", "wormhole"])
def test_fast_dispatch_repeats_to_the_cycle_and_so_does_its_replay(host: Host, tmp_path: Path, arch: str) -> None:
    # While the compiler runs, the program sleeps with a read outstanding.
    assert host("queues.py", "1", options=["--arch", arch, "--instant"]).stdout == "right\n"
    runs = []
    for options in (RECORD, ["--threads", "1", "--perfetto", "trace"], ["--threads", "3"]):
        done = host("queues.py", "1700", options=["--arch", arch, "--stats", "stats.json", *options])
        assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr
        runs.append(launches(tmp_path))
    assert len(runs[0]) == 16 and all(any("bmm" in name for name in kernels) for kernels, _, _ in runs[0])
    assert runs[0] == runs[1] == runs[2] == replayed_launches(tmp_path)


def test_two_command_queues_repeat_and_replay_in_another_order(host: Host, tmp_path: Path) -> None:
    runs = []
    for _ in range(3):
        done = host("two_queues.py", options=[*RECORD, "--stats", "stats.json"])
        assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr
        runs.append(launches(tmp_path))
    assert len(runs[0]) == 7 and runs[0] == runs[1] == runs[2] == replayed_launches(tmp_path)
    assert len(replayed_launches(tmp_path, "--set", "pcie.read_latency=50,dram.read_latency=900", "--jitter", "1")) == 7


def test_fast_dispatch_replays_under_other_timings_and_at_the_other_speed(host: Host, tmp_path: Path) -> None:
    done = host("queues.py", "1700", options=[*RECORD, "--timed", "5,9"])
    assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr
    assert [index for index, (_, _, cycles) in enumerate(replayed_launches(tmp_path)) if cycles] == [5, 9]
    quick = "pcie.read_latency=50,pcie.bytes_per_kilocycle=400000"
    fast, slow = (
        replayed_launches(tmp_path, "--timed", "0-", "--set", it) for it in (quick, "dram.bytes_per_kilocycle=2000")
    )
    assert len(fast) == 16 and all(a[0] == b[0] and 1.5 * a[2] < b[2] for a, b in zip(fast, slow, strict=True))


@pytest.mark.parametrize(("board", "variables"), [("p300", {}), ("n300", SLOW)], ids=["p300", "remote chip"])
def test_a_collective_replays_to_the_same_cycles_and_on_other_links(
    host: Host, tmp_path: Path, board: str, variables: dict[str, str]
) -> None:
    options = [*RECORD, "--board", board, "--stats", "stats.json"]
    done = host("gather.py", "FABRIC_1D", "1", options=options, **variables)
    assert (done.returncode, done.stdout) == (0, "2\n"), done.stderr
    recorded = launches(tmp_path)
    assert recorded and replayed_launches(tmp_path) == recorded
    assert {cycles for _, _, cycles in replayed_launches(tmp_path, "--instant")} == {None}
    slow = replayed_launches(tmp_path, "--link", "0-1,delay=20000")
    assert max(cycles for _, _, cycles in slow) > max(cycles for _, _, cycles in recorded) + 15_000
    down = replay(tmp_path, "--link", "0-1,down=0")
    assert down.returncode == 125 and "hang" in down.stderr, down.stderr


def test_a_resumed_replay_has_the_later_launches(host: Host, tmp_path: Path) -> None:
    assert host("queues.py", "1", options=[*RECORD, "--poison", "1", "--stats", "live.json"]).stdout == "right\n"
    live = launches(tmp_path, "live.json")
    _, start, cycles = live[3]
    assert replay(tmp_path, "--checkpoint", "saved", "--checkpoint-at", str(start + cycles)).returncode == 0
    assert replayed_launches(tmp_path, "--resume", "saved") == live[4:]


def test_a_hang_under_fast_dispatch_is_a_hang_of_the_replay(host: Host, tmp_path: Path) -> None:
    assert host("kernels.py", "hang", options=RECORD).returncode == 125
    done = replay(tmp_path)
    assert done.returncode == 125 and "waits for 2 pages in circular buffer 0" in done.stderr, done.stderr


def test_a_sweep_gives_the_time_of_each_region_that_is_timed(host: Host, tmp_path: Path) -> None:
    assert host("annotated.py", options=[*RECORD, "--instant"]).returncode == 0
    command = [RELEASE / "ttsim", "sweep", "job.ttrec", "--vary", "dram.bytes_per_kilocycle=1000,40000"]
    for _ in ("anew", "resumed"):
        subprocess.run([*command, "--", "--only", "replay 1"], cwd=tmp_path, timeout=600, check=True)
        with (tmp_path / "sweep.csv").open(newline="") as file:
            slow, fast = csv.DictReader(file)
        assert int(slow["cycles:replay 1"]) > int(fast["cycles:replay 1"]) + 2000
        assert float(fast["microseconds:replay 1"]) == pytest.approx(int(fast["cycles:replay 1"]) / 1350, abs=0.001)
        assert fast["cycles:step 0, eager"] == fast["cycles:all"] == ""


def test_a_killed_host_leaves_a_recording_that_ends(host: Host, tmp_path: Path) -> None:
    assert host("library.py", "killed", options=RECORD).returncode == -signal.SIGKILL
    done = replay(tmp_path, "--stats", "stats.json")
    assert done.returncode == 0 and "recording is truncated" in done.stderr, done.stderr
    assert json.loads((tmp_path / "stats.json").read_text())["cycles"] >= 10_000


def test_ctrl_c_reaches_the_hosts_handler_and_the_reports_are_finished(host: Host, tmp_path: Path) -> None:
    done = host("library.py", "interrupted", options=[*RECORD, "--stats", "stats.json"])
    assert done.returncode == -signal.SIGINT and "KeyboardInterrupt" in done.stderr, done.stderr
    assert json.loads((tmp_path / "stats.json").read_text())["cycles"] >= 10_000
