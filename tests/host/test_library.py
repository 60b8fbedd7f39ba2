"""The library as a guest in another's process."""

import json
import os
import shlex
import signal
import subprocess

import pytest
from conftest import RELEASE, host_environment, python


def test_parent_and_child_both_go_on_from_a_fork(host):
    done = host("library.py", "fork", options=["--threads", "3"])
    assert done.returncode == 0, done.stderr
    before, child, parent = (line.split() for line in done.stdout.splitlines())
    assert child == parent
    assert 0 < int(before[0]) < int(child[0])
    assert child[1] == "7"


def test_a_fork_while_another_thread_is_inside_is_safe_and_statistics_need_no_exit_call(host, tmp_path):
    done = host("library.py", "fork_beside_a_thread", options=["--stats", "stats.json"])
    assert (done.returncode, done.stdout) == (0, "0\n" * 5), done.stderr
    assert json.loads((tmp_path / "stats.json").read_text())["cycles"] >= 100_000


def test_a_failing_exit_call_ends_the_host(host):
    done = host("library.py", "exits")
    assert done.returncode == 125
    assert "exit call with status 3" in done.stderr


@pytest.mark.parametrize("program", ["twice", "with_no_handler"])
def test_it_starts_afresh_after_exit_and_leaves_no_thread(host, program):
    done = host("library.py", program, options=["--threads", "3"])
    first, second, threads = done.stdout.splitlines()
    assert first == second
    assert first.startswith("0 ") and first != "0 0"
    assert threads == "1"


def test_a_fault_ends_the_process_with_125_and_nothing_on_stdout(host):
    done = host("library.py", "illegal")
    assert (done.returncode, done.stdout) == (125, "")
    assert done.stderr.startswith("ttsim: error: illegal instruction 0xffffffff")


def test_a_call_before_initialisation_is_a_usage_error(host):
    done = host("library.py", "uninitialised")
    assert done.returncode == 2
    assert "before libttsim_init" in done.stderr


@pytest.mark.parametrize(("handler", "status"), [("default_int_handler", -signal.SIGINT), ("SIG_DFL", 130)])
def test_ctrl_c_that_ends_the_host_tells_where_cores_are_and_finishes_every_report(host, tmp_path, handler, status):
    files = ["job.ttrec", "stats.json", "trace"]
    for name in files:
        (tmp_path / name).write_text("earlier")
    options = ["--record", files[0], "--stats", files[1], "--trace-file", files[2], "--trace-cycles", "0-2100"]
    done = host("library.py", "interrupted_outside", handler, options=options)
    assert done.returncode == status and "interrupted in cycle" in done.stderr and "BRISC" in done.stderr, done.stderr
    assert json.loads((tmp_path / "stats.json").read_text())["cycles"] >= 10_000
    assert "addi" in (tmp_path / "trace").read_text()
    assert sorted(os.listdir(tmp_path)) == files
    replay = subprocess.run([RELEASE / "ttsim", "replay", tmp_path / files[0]], capture_output=True, check=True)
    assert b"recording is truncated" not in replay.stderr


@pytest.mark.parametrize("program", [["signalled", "SIGTERM"], ["terminated_while_idle"]], ids=["busy", "idle"])
def test_sigterm_tells_where_cores_are_and_finishes_the_reports(host, tmp_path, program):
    done = host("library.py", *program, options=["--stats", "stats.json"])
    assert (done.returncode, done.stdout) == (143, ""), done.stderr
    assert "by SIGTERM" in done.stderr and "BRISC" in done.stderr
    assert json.loads((tmp_path / "stats.json").read_text())["cycles"] >= 10_000


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("state", ["busy", "idle"])
def test_sigterm_that_ends_a_shell_reaches_its_host_before_exec_ends(tmp_path, state, send):
    script = shlex.join(python("library.py", "endless", state)) + "; echo second"
    command = [RELEASE / "ttsim", "exec", "--stats", "stats.json", "--", "sh", "-c", script]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=host_environment(), start_new_session=True, **pipes) as running:
        assert running.stdout.readline() == "ready\n"
        send(running.pid, signal.SIGTERM)
        assert running.wait() == -signal.SIGTERM
        assert json.loads((tmp_path / "stats.json").read_text())["cycles"] >= 10_000
        stdout, stderr = running.communicate()
    assert stdout == "" and stderr.count("by SIGTERM") == 1 and "wrote stats.json" in stderr, stderr


@pytest.mark.parametrize(
    ("arguments", "stdout", "shows_cores"),
    [
        (["SIGUSR1"], "went on\n", True),
        (["SIGUSR1", "handled"], "handled\nwent on\n", False),
        (["SIGTERM", "handled"], "handled\nwent on\n", True),
    ],
)
def test_the_host_goes_on_after_sigusr1_and_after_a_signal_that_it_handles(host, arguments, stdout, shows_cores):
    done = host("library.py", "signalled", *arguments)
    assert (done.returncode, done.stdout) == (0, stdout), done.stderr
    assert ("BRISC is at PC" in done.stderr) == shows_cores


@pytest.mark.parametrize(
    ("option", "room"),
    [
        ("--record", 0),
        ("--record", 100),
        ("--trace-file", 100),
        ("--stats", 100),
        ("--profile", 100),
        ("--perfetto", 9),
    ],
)
def test_a_full_disk_is_an_error_and_leaves_the_earlier_file(host, tmp_path, option, room):
    (tmp_path / "out").write_text("earlier")
    done = host("library.py", "full_disk", str(room), options=[option, "out"])
    assert done.returncode == 2 and done.stderr.count("out: File too large") == 1, done.stderr
    assert os.listdir(tmp_path) == ["out"] and (tmp_path / "out").read_text() == "earlier"


@pytest.mark.parametrize("option", ["--record", "--trace-file", "--stats", "--profile", "--perfetto"])
def test_a_device_that_never_runs_leaves_the_earlier_file(host, tmp_path, option):
    (tmp_path / "out").write_text("earlier")
    done = host("library.py", "looked_at", options=[option, "out"])
    assert done.returncode == 0, done.stderr
    assert os.listdir(tmp_path) == ["out"] and (tmp_path / "out").read_text() == "earlier"


def test_without_exec_an_output_that_is_an_input_or_another_output_is_refused(execute, tmp_path, without_exec):
    (tmp_path / "input").write_text("noc.hop_cycles = 5")
    descriptor = os.path.join(os.path.dirname(without_exec["TT_METAL_SIMULATOR"]), "soc_descriptor.yaml")
    (tmp_path / "chip.yaml").symlink_to(descriptor)
    cases = [
        ({"TTSIM_STATS": "input", "TTSIM_SETTINGS": "./input"}, [], "--settings"),
        ({"TTSIM_RECORD": "input"}, ["input"], "the command names"),
        ({"TTSIM_RECORD": "out", "TTSIM_PROFILE": "./out"}, [], "two outputs"),
        ({"TTSIM_STATS": "chip.yaml"}, [], "the simulator's library"),
    ]
    for variables, arguments, cause in cases:
        done = execute(python("library.py", "once", *arguments), **without_exec, **variables)
        assert done.returncode == 2 and cause in done.stderr, done.stderr
    assert (tmp_path / "input").read_text() == "noc.hop_cycles = 5"


def test_variables_take_numbers_and_names_however_they_are_typed(host):
    done = host("library.py", "typed_variables")
    assert done.returncode == 124 and "the limit of 4096 cycles" in done.stderr, done.stderr
