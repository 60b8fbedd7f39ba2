"""Hangs, faults and findings under unmodified TT-NN."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import RELEASE, SLOW

WATCHER = {"TT_METAL_WATCHER": "50ms"}
IMPATIENT = ["--hang-grace", "0.1"]
either_dispatch = pytest.mark.parametrize("variables", [SLOW, {}], ids=["slow", "fast"])


@pytest.mark.parametrize("variables", [SLOW, {}, SLOW | WATCHER], ids=["slow", "fast", "watcher"])
def test_a_hang_names_the_buffer_and_the_lines_and_leaves_out_firmware(host, variables):
    done = host("kernels.py", "hang", **variables)
    assert (done.returncode, done.stdout) == (125, ""), done.stderr
    report = done.stderr[done.stderr.index("ttsim: error: hang") :]
    headline = "NCRISC of tile 0,0 (NoC 1,2) waits for 2 pages in circular buffer 0 (capacity 2, 1 pushed, 0 popped)"
    assert report.splitlines()[0].endswith(headline)
    assert re.search(r"await_pages at \S*own.cpp:2\n(      .*\n)+ +called from kernel_main at \S*own.cpp:8\n", report)
    assert "1 more in the same state, on 1,0" in report
    assert report.count(", PC 0x") == 1


@either_dispatch
def test_a_livelock_is_a_hang_of_the_run_and_of_its_replay_at_one_cycle(host, execute, variables):
    done = host("kernels.py", "livelock", options=[*IMPATIENT, "--record", "job.ttrec"], **variables)
    replayed = execute([RELEASE / "ttsim", "replay", "job.ttrec"])
    headlines = [re.findall(r"ttsim: error: (hang at .*)", run.stderr) for run in (done, replayed)]
    assert (done.returncode, replayed.returncode) == (125, 125) and headlines[0] == headlines[1], headlines
    assert re.search(r"NCRISC of tile 1,0 .* polls semaphore 0 .* of tile 0,0 .* over the NoC", headlines[0][0])
    assert "own.cpp:6\n" in done.stderr


def test_a_hang_has_the_cycle_in_which_progress_stopped_however_long_the_host_waits(host):
    runs = [host("kernels.py", "hang", options=["--hang-grace", grace]) for grace in ("0.1", "0.6")]
    early, late = (re.findall(r"hang at cycle (\d+)", run.stderr) for run in runs)
    assert early == late != []


def test_a_hang_is_found_though_the_dispatcher_polls_for_prints(host):
    done = host("kernels.py", "print_and_hang", options=IMPATIENT, TT_METAL_DPRINT_CORES="0,0")
    assert done.returncode == 125 and "last words" in done.stdout, done.stderr
    assert re.search(r"hang at cycle \d+: NCRISC of tile 0,0 .* waits for 1 page in circular buffer 0", done.stderr)


@either_dispatch
def test_a_long_kernel_is_no_hang(host, variables):
    done = host("kernels.py", "long", options=IMPATIENT, **variables)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr


@either_dispatch
def test_a_kernel_that_waits_for_its_prints_to_drain_is_no_hang(host, tmp_path, variables):
    prints = {"TT_METAL_DPRINT_CORES": "0,0", "TT_METAL_DPRINT_FILE": "prints.txt"}
    done = host("kernels.py", "prints", options=[*IMPATIENT, "--check"], **prints, **variables)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr
    assert "ttsim: error" not in done.stderr
    assert "line 2999" in (tmp_path / "prints.txt").read_text()


def test_a_fault_has_the_tile_core_cycle_and_callers(host):
    done = host("kernels.py", "fault", **SLOW)
    assert done.returncode == 125
    assert re.search(r"tile \d,0 \(NoC \d,2\), NCRISC, PC 0x\w+, cycle \d+\n +in store at \S*own.cpp:2\n", done.stderr)
    assert re.search(r"called from kernel_main at \S*own.cpp:5\n", done.stderr)


@either_dispatch
def test_a_finding_is_shown_once_with_both_sides_and_fails_the_run_at_its_end(host, tmp_path, variables):
    done = host("kernels.py", "race", options=["--check", "--check-log", "findings.txt"], **variables)
    assert (done.returncode, done.stdout) == (125, "done\n"), done.stderr
    log = (tmp_path / "findings.txt").read_text()
    assert log in done.stderr
    assert re.findall(r"ttsim: \w+: \S+|own.cpp:\d+", log) == [
        "ttsim: error: [read-before-barrier]",
        "own.cpp:4",
        "own.cpp:3",
    ]


def test_a_kernel_in_wormholes_instruction_ram_is_checked_and_has_its_lines(host) -> None:
    done = host("kernels.py", "race", options=["--arch", "wormhole", "--check"], **SLOW)
    assert (done.returncode, done.stdout) == (125, "done\n"), done.stderr
    assert re.search(r"read-before-barrier.*NCRISC, PC 0xffc0.*own.cpp:4.*own.cpp:3", done.stderr, re.DOTALL)


@either_dispatch
def test_a_kernel_that_is_edited_between_two_runs_is_checked_by_its_new_lines(execute, tmp_path, variables):
    shutil.copytree(Path(__file__).parents[1] / "acceptance/faults", tmp_path / "faults")
    kernel = tmp_path / "faults/kernels/late_reset.cpp"
    host = [sys.executable, "-B", "faults/host.py", "late_reset", "fault"]
    for line in 15, 16:
        done = execute([RELEASE / "ttsim", "exec", "--check", "--record", "job.ttrec", "--", *host], **variables)
        for run in done, execute([RELEASE / "ttsim", "replay", "--check", "job.ttrec"]):
            assert "[data-race]" in run.stderr and f"late_reset.cpp:{line}\n" in run.stderr, run.stderr
        kernel.write_text(kernel.read_text().replace("#if FAULT\n", '    asm volatile("nop");\n#if FAULT\n'))


def test_a_finding_is_suppressed_by_its_line(host):
    done = host("kernels.py", "race", options=["--check", "--suppress", "own.cpp:3"], **SLOW)
    assert done.returncode == 0
    assert "ttsim: error" not in done.stderr


@pytest.mark.parametrize(("mode", "status"), [("DM_DEDICATED_NOC", 125), ("DM_DYNAMIC_NOC", 0)])
def test_two_cores_may_share_a_noc_only_in_the_dynamic_mode(host, mode, status):
    done = host("one_noc.py", mode, options=[*IMPATIENT, "--check"], **SLOW)
    assert done.returncode == status, done.stderr
    assert done.stderr.count("[shared-niu] BRISC and NCRISC both issue commands to NoC 0") == bool(status)


def test_correct_kernels_and_trace_replay_are_clean(host):
    done = host("matmul.py", "trace", options=["--check"])
    assert done.returncode == 0
    assert not re.search("ttsim: (error|warning)", done.stderr)
