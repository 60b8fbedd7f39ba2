"""The bounds and lives of tensors, what was never written, and NaNs, under unmodified TT-NN."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import RELEASE, SLOW, python

SNAPSHOT = Path(__file__).with_suffix(".txt")
ANY_DISPATCH = ["unwritten", "past", "freed", "argument", "infinity"]


def steady(report):
    """A report without what the addresses, the timings and the vendor's lines decide."""
    lines = []
    for line in report.splitlines():
        if re.match(r"ttsim: (error|warning): \[|  the |  at that|    (made by|freed by|in \w+ at \S*own.cpp)", line):
            lines.append(re.sub(r"0x\w+|cycle \d+", "#", re.sub(r" at \S*/", " at ", line)))
    return "".join(f"{line}\n" for line in lines)


def kinds(report):
    return re.findall(r"^ttsim: (?:error|warning): \[([\w-]+)\]", report, re.MULTILINE)


def test_each_fault_names_its_tensor_and_lines_and_so_does_a_replay(host, tmp_path):
    done = host("values.py", *ANY_DISPATCH, "trace", options=["--check-nan", "--record", "job.ttrec"])
    if "UPDATE_SNAPSHOTS" in os.environ:
        SNAPSHOT.write_text(steady(done.stderr))
    assert (done.returncode, steady(done.stderr)) == (125, SNAPSHOT.read_text()), done.stderr
    assert not (tmp_path / "generated/inspector/mesh_buffers_log.yaml").read_text()

    command = [RELEASE / "ttsim", "replay", "job.ttrec", "--check-nan"]
    again = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False)
    assert (again.returncode, steady(again.stderr)) == (125, SNAPSHOT.read_text()), again.stderr


def test_they_are_found_on_wormhole_under_slow_dispatch_at_the_instant_speed(host):
    done = host("values.py", *ANY_DISPATCH, options=["--check-nan", "--arch", "wormhole", "--instant"], **SLOW)
    expected = ["never-written", "tensor-overrun", "tensor-freed", "unset-argument", "non-finite"]
    assert kinds(done.stderr) == expected, done.stderr


def test_a_write_into_the_next_tensor_names_both(host):
    done = host("values.py", "neighbour", options=["--check"])
    pattern = r"past a tensor, inside the next allocation\n.*the tensor: \[256, 32\].*the next allocation: \[64, 32\]"
    assert re.search(pattern, done.stderr, re.DOTALL)


def test_without_the_hosts_log_a_tensor_is_known_from_its_upload(execute, without_exec):
    done = execute(python("values.py", "past"), TTSIM_CHECK="1", **without_exec, **SLOW)
    assert kinds(done.stderr) == ["tensor-overrun"] and "that the host has just written" in done.stderr, done.stderr


@pytest.mark.parametrize("arch", ["blackhole", "wormhole"])
def test_the_twins_are_silent(host, arch):
    options = ["--check-nan", "--poison", "1", "--arch", arch]
    done = host("values.py", "twin", *ANY_DISPATCH, "neighbour", "trace", options=options)
    assert (done.returncode, kinds(done.stderr)) == (0, []) and "left out" not in done.stderr, done.stderr


def test_ttnn_gives_the_same_numbers_and_cycles_with_poison(host, tmp_path):
    for name, options in [("clean", []), ("poisoned", ["--poison", "1"])]:
        done = host("matmul.py", options=["--stats-csv", name, *options])
        assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr
    assert (tmp_path / "clean").read_text() == (tmp_path / "poisoned").read_text()
