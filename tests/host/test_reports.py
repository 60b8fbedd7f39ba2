"""What the simulator has to say reaches the user: past pytest, after `DPRINT`'s lines, and in the exit status."""

import json
import os
import pty
import re
import shlex
import subprocess
import sys

import pytest
from conftest import PROGRAMS, RELEASE, SLOW, host_environment, python

PRINTS = {"TT_METAL_DPRINT_CORES": "0,0"}
PYTEST = [
    sys.executable,
    "-B",
    "-m",
    "pytest",
    "-q",
    "-p",
    "no:cacheprovider",
    # The plugin has tests of its own.
    "-p",
    "no:ttsim",
    "--noconftest",
    PROGRAMS / "users_tests.py",
]
either_dispatch = pytest.mark.parametrize("variables", [SLOW, {}], ids=["slow", "fast"])


@pytest.mark.parametrize(
    ("selection", "status", "report"),
    [
        (["-k", "fault"], 125, "ttsim: error: a store"),
        (["-k", "hang"], 125, "ttsim: error: hang"),
        (["-k", "fault", "-n", "1"], 1, "ttsim: error: a store"),
    ],
    ids=["fault", "hang", "xdist"],
)
def test_under_pytest_the_last_line_and_the_report_reach_the_terminal_and_the_log(
    execute, tmp_path, selection, status, report
):
    options = ["--check-log", "log", "--hang-grace", "0.1"]
    done = execute([RELEASE / "ttsim", "exec", *options, "--", *PYTEST, *selection], **PRINTS, **SLOW)
    log = (tmp_path / "log").read_text()
    assert done.returncode == status and log.startswith(report) and "own.cpp:1" in log, done.stderr
    assert done.stderr.count(log) == 1 and done.stderr.index("last words") < done.stderr.index(log)


def test_under_pytest_and_without_exec_the_report_reaches_the_terminal(tmp_path, without_exec):
    reader, terminal = pty.openpty()
    command, environment = (
        ["setsid", "--ctty", "--wait", *PYTEST, "-k", "fault"],
        host_environment(**without_exec, **SLOW),
    )
    done = subprocess.run(command, cwd=tmp_path, env=environment, stdin=terminal, capture_output=True, check=False)
    os.write(terminal, b"end")
    text = b""
    while not text.endswith(b"end"):
        text += os.read(reader, 1 << 16)
    assert done.returncode == 125 and b"own.cpp:1" in text


def test_workers_of_xdist_share_the_statistics_and_their_finding_fails_the_run(execute, tmp_path):
    options = ["--check", "--stats", "s.json"]
    done = execute([RELEASE / "ttsim", "exec", *options, "--", *PYTEST, "-k", "hello or race", "-n", "2"], **SLOW)
    assert done.returncode == 125 and "2 passed" in done.stdout, done.stdout + done.stderr
    assert done.stderr.count("[read-before-barrier]") == 1 and "--check found 1 error" in done.stderr
    assert len(json.loads((tmp_path / "s.json").read_text())["launches"]) == 2


def test_a_script_runs_on_after_a_finding_and_its_own_failure_comes_first(execute):
    race = shlex.join(python("kernels.py", "race"))
    for status, script in [(125, f"{race} && echo on"), (3, f"{race} && echo on && exit 3")]:
        done = execute([RELEASE / "ttsim", "exec", "--check", "--", "sh", "-c", script], **SLOW)
        assert (done.returncode, done.stdout) == (status, "done\non\n"), done.stderr


@pytest.mark.parametrize(
    ("variable", "own", "status", "severity"),
    [("TTSIM_CHECK", "0", 125, "error"), ("TTSIM_CHECK", "3", 3, "error"), ("TTSIM_CHECK_WARN", "0", 0, "warning")],
)
def test_without_exec_the_host_itself_fails_for_a_finding(execute, without_exec, variable, own, status, severity):
    done = execute(python("kernels.py", "race", own), **{variable: "1"}, **without_exec, **SLOW)
    assert (done.returncode, done.stdout) == (status, "done\n"), done.stderr
    assert f"ttsim: {severity}: [read-before-barrier]" in done.stderr


@either_dispatch
def test_a_line_printed_just_before_a_fault_is_kept(host, tmp_path, variables):
    done = host("kernels.py", "print_and_fault", TT_METAL_DPRINT_FILE="prints", **PRINTS, **variables)
    assert (done.returncode, done.stdout) == (125, ""), done.stderr
    assert (tmp_path / "prints").read_text().count("last words") == 1


def test_a_line_is_printed_before_the_report_of_the_cycle_limit(host, execute, tmp_path):
    host("kernels.py", "hello", options=["--stats", "s.json"], **PRINTS, **SLOW)
    limit = json.loads((tmp_path / "s.json").read_text())["cycles"] * 3
    script = shlex.join(python("kernels.py", "print_and_count")) + " 2>&1"
    done = execute([RELEASE / "ttsim", "exec", "--max-cycles", str(limit), "--", "sh", "-c", script], **PRINTS, **SLOW)
    assert done.returncode == 124 and re.search("last words.*the limit of", done.stdout, re.DOTALL), done.stdout
    assert "ERISC" not in done.stdout


@either_dispatch
def test_the_checker_sees_kernels_whose_firmware_was_loaded_while_the_print_server_polled(host, variables):
    options = ["--arch", "wormhole", "--check"]
    done = host("kernels.py", "race", options=options, TT_METAL_DPRINT_CORES="all", **variables)
    assert done.returncode == 125 and "[read-before-barrier]" in done.stderr, done.stderr


@either_dispatch
def test_closing_the_device_waits_for_a_print_server_that_is_held_up(host, variables):
    done = host("hello.py", TT_METAL_DPRINT_FILE="prints", **PRINTS, **variables)
    assert (done.returncode, done.stdout) == (0, "2\n"), done.stderr


def test_a_note_in_a_vendors_header_is_given_for_each_of_the_users_lines_in_a_replay_too(host, execute):
    live = host("kernels.py", "misaligned", options=["--record", "job.ttrec"], **SLOW)
    for done in (live, execute([RELEASE / "ttsim", "replay", "job.ttrec"])):
        assert done.returncode == 0 and done.stderr.count("inside noc_semaphore_set") == 2, done.stderr
        assert re.findall(r"own.cpp:\d+", done.stderr) == ["own.cpp:3", "own.cpp:4"]


def test_notes_on_the_vendors_kernels_are_counted_in_one_line_or_listed(host, execute):
    done = host("stock.py", "rms_norm", options=["--record", "job.ttrec"], **SLOW)
    (line,) = re.findall(r"ttsim: note: .*", done.stderr)
    count = int(re.fullmatch(r"ttsim: note: TT-NN's own kernels have (\d+) notes?; --vendor-notes lists them", line)[1])
    assert re.findall(r"ttsim: note: .*", execute([RELEASE / "ttsim", "replay", "job.ttrec"]).stderr) == [line]
    listed = execute([RELEASE / "ttsim", "replay", "job.ttrec", "--vendor-notes"]).stderr
    assert listed.count("ttsim: note: ") == count and "layernorm" in listed and "--vendor-notes" not in listed


def test_a_stale_read_in_ttnns_exp_is_a_warning_that_names_the_variable(host):
    done = host("stock.py", "exp", options=["--arch", "wormhole"], TT_METAL_DISABLE_SFPLOADMACRO="1", **SLOW)
    assert done.returncode == 0 and "ttsim: warning: [missing-sfpnop]" in done.stderr, done.stderr
    assert "because TT_METAL_DISABLE_SFPLOADMACRO is set" in done.stderr


def test_a_known_fault_of_ttnns_does_not_fail_the_run_and_can_be_listed(host, execute):
    done = host("stock.py", "flash_decode", options=["--check", "--record", "job.ttrec"], **SLOW)
    assert done.returncode == 0 and "1 known fault; --vendor-notes" in done.stderr, done.stderr
    assert "cb-protocol" not in done.stderr
    listed = execute([RELEASE / "ttsim", "replay", "job.ttrec", "--check", "--vendor-notes"])
    assert listed.returncode == 0, listed.stderr
    assert re.search(r"note: \[cb-protocol\].*known fault of TT-NN 0.81.1: on a core", listed.stderr, re.DOTALL)


def test_stock_ops_raise_no_false_alarm(host):
    ops = "bilinear_upsample", "conv3d", "flash_decode", "sharded_matmul"
    done = host("stock.py", *ops, options=["--check", "--vendor-notes"])
    assert done.returncode == 0 and not re.search("ttsim: (error|warning)", done.stderr), done.stderr
    assert "note: [cb-protocol] circular buffer 16 has two producers, and each keeps its own page count" in done.stderr
    assert done.stderr.count("[cb-") == 1


def test_the_dispatchers_use_of_dram_for_prints_does_not_fail_the_run(host):
    """It meets a kernel's own access only by chance, so a kernel reads that channel all the while."""
    done = host("kernels.py", "read_dram", options=["--check", "--vendor-notes"], **PRINTS)
    assert done.returncode == 0 and "note: [dram-on-both-nocs]" in done.stderr, done.stderr
    assert "device_print_dispatch.h" in done.stderr and "known fault of TT-NN" in done.stderr


def test_a_signal_that_its_peer_has_answered_needs_no_barrier_unless_the_next_kernel_starts_first(host):
    # Only Wormhole has posted atomics, with which the peer answers.
    options = ["--check", "--arch", "wormhole"]
    done = host("traced.py", "handshake", options=options)
    assert done.returncode == 0 and "in-flight-at-exit" not in done.stderr, done.stderr
    slow = host("traced.py", "handshake", options=[*options, "--set", "noc.hop_cycles=100,niu.link_cycles=30"])
    assert slow.returncode == 125 and slow.stderr.count("[in-flight-at-exit]") == 1, slow.stderr
    assert "the next kernel starts before the response" in slow.stderr and "own.cpp:5" in slow.stderr


@pytest.mark.parametrize("arch", ["blackhole", "wormhole"])
def test_a_dram_sharded_matmul_is_exact_and_has_only_known_faults(host, arch):
    done = host("stock.py", "dram_sharded_matmul", options=["--check", "--arch", arch])
    assert (done.returncode, done.stdout) == (0, "0\n0\n"), done.stderr
