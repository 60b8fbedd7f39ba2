"""A real tt-exalens, and a real GDB and tt-triage on the kernels of unmodified TT-NN."""

import importlib.util
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from conftest import RELEASE, SLOW, Host, host_environment, python

both_chips = pytest.mark.parametrize("arch", ["blackhole", "wormhole"])


@both_chips
@pytest.mark.parametrize("core", ["brisc", "trisc1"])
def test_exalens_halts_steps_and_reads_a_core(host: Host, arch: str, core: str) -> None:
    done = host("exalens.py", core, options=["--arch", arch])
    assert done.returncode == 0 and "debugged" in done.stdout, done.stdout + done.stderr
    assert "offset 0xff0 is not modelled. Such a read returns all ones" in done.stderr


@both_chips
def test_triage_gives_the_call_stacks_of_a_hung_kernel_and_the_job_lives_on(tmp_path: Path, arch: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    # tt-triage looks for the job's socket in the temporary folder, whose path has to be short.
    with tempfile.TemporaryDirectory() as sockets, (tmp_path / "job").open("w+") as log:
        environment = host_environment(TMPDIR=sockets, TT_METAL_LOGS_PATH=str(tmp_path))
        serves = {
            "TT_METAL_SIMULATOR_SERVE_OVER_SOCKETS": "1",
            "TT_METAL_INSPECTOR_RPC_SERVER_ADDRESS": f"127.0.0.1:{port}",
        }
        command = [RELEASE / "ttsim", "exec", "--arch", arch, "--hang-grace", "0", "--", *python("hung.py")]
        with subprocess.Popen(
            command, cwd=tmp_path, env=environment | serves, stdout=subprocess.PIPE, stderr=log, text=True
        ) as job:
            try:
                assert "launched\n" in job.stdout
                triage = [sys.executable, "-B", Path(importlib.util.find_spec("triage").origin).with_name("triage.py")]
                triage += ["--skip-version-check", "--llm-output", "--run=dump_callstacks"]
                # This one reads the PC of every core, in Ethernet tiles too.
                triage += ["--run=dump_lightweight_asserts"]
                triage += ["--inspector-rpc-host=127.0.0.1", f"--inspector-rpc-port={port}"]
                done = subprocess.run(
                    triage, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=900, check=False
                )
                assert job.poll() is None, (tmp_path / "job").read_text()
            finally:
                job.terminate()
    assert_in_order(done.stdout + done.stderr, "cb_wait_front", r"await_pages.*own\.cpp 2")
    assert "ttsim: warning" not in (tmp_path / "job").read_text()


def assert_in_order(text: str, *patterns: str) -> None:
    position = 0
    for pattern in patterns:
        found = re.compile(pattern).search(text, position)
        assert found, f"no {pattern!r} in its place in:\n{text}"
        position = found.end()


def debug(commands: str, *arguments: str) -> list[str]:
    """The command that gives GDB these commands, which semicolons part."""
    options = [word for command in f"set width 0; {commands}".split(";") for word in ("--ex", command.strip())]
    return [str(RELEASE / "ttsim"), "debug", "--batch", *options, *arguments]


@pytest.mark.parametrize(("arch", "dispatch"), [("blackhole", {}), ("wormhole", {}), ("wormhole", SLOW)])
def test_gdb_follows_three_launches_and_goes_back_through_their_recording(execute, arch: str, dispatch: dict) -> None:
    commands = """break right.cpp:3 if step > 1; continue; backtrace; print right_total; finish; reverse-continue;
        break kernel_main; continue; continue; continue; continue; continue; delete 2; continue; delete; continue"""
    arguments = ["--arch", arch, "--record", "job.ttrec", "--", *python("three_launches.py")]
    live = execute(debug(commands, *arguments), **dispatch)
    assert live.returncode == 0 and "right\n" in live.stdout and "nothing to debug" not in live.stderr, live.stderr
    assert "Record it with `ttsim exec --record" in live.stderr
    hit = r"hit Breakpoint 1[.\d]*, add \(.*=%s\) at \S*right.cpp:3"
    assert_in_order(
        live.stdout, hit % 10, r"#1 .* kernel_main ", r"\$1 = 200", "right.cpp:8", "No more reverse", hit % 30
    )
    in_matmul = re.findall(r"Thread (\d+) hit Breakpoint 2.*kernel_main .*bmm", live.stdout)
    assert len(set(in_matmul)) == 5, live.stdout

    commands = """break right.cpp:3 if step > 1; continue; continue; break left.cpp:9; reverse-continue; delete 2;
        reverse-continue; print right_total; finish; print right_total; delete; reverse-next; print right_total; continue"""
    replayed = execute(debug(commands, "job.ttrec"))
    assert replayed.returncode == 0 and "reads agree with the recording" in replayed.stderr, replayed.stderr
    assert_in_order(
        replayed.stdout,
        hit % 10,
        hit % 30,
        "left.cpp:9",
        hit % 10,
        r"\$1 = 200",
        r"\$2 = 210",
        r"\$3 = 200",
        "exited normally",
    )


def test_gdb_gets_no_kernel_of_an_earlier_run_in_the_same_folder(host: Host, execute) -> None:
    assert host("kernels.py", "hello").returncode == 0
    commands = "break right.cpp:3; continue; info sharedlibrary"
    done = execute(debug(commands, "--", *python("three_launches.py")))
    assert len(re.findall(r"Yes .*/Kernel_Source_Code/", done.stdout)) == 2, done.stdout + done.stderr


def test_ctrl_c_spares_the_host_program_and_quitting_gdb_ends_it(tmp_path: Path) -> None:
    command = debug("continue; print 6 * 7", "--hang-grace", "0", "--stats", "stats.json", "--", *python("hung.py"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=host_environment(), start_new_session=True, **pipes) as debugged:
        assert "launched\n" in debugged.stdout
        os.killpg(debugged.pid, signal.SIGINT)
        # The pipe ends only when every process has.
        rest = debugged.stdout.read()
    assert_in_order(rest, "received signal SIGINT", r"\$1 = 42", "killed by GDB")
    assert debugged.returncode == 0 and "KeyboardInterrupt" not in rest and (tmp_path / "stats.json").exists()


# Wormhole's NCRISC runs its kernel from an instruction RAM.
@pytest.mark.parametrize(("arch", "core"), [("blackhole", "trisc1"), ("wormhole", "ncrisc")])
def test_gdb_stops_in_a_ttnn_kernel_and_shows_its_source(host: Host, tmp_path: Path, arch: str, core: str) -> None:
    commands = [
        f"monitor catch /{core}/",
        "continue",
        "tbreak kernel_main",
        "continue",
        "backtrace",
        "monitor cb",
        "continue",
    ]
    options = ["--arch", arch, "--gdb", "0"]
    done = host("under_gdb.py", "matmul.py", *commands, options=options, **SLOW)
    transcript = (tmp_path / "transcript").read_text()
    assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr + transcript
    for pattern in [
        f"{core.upper()} enters .*{core}.elf",
        r"#0 .*kernel_main .* at .*bmm.*\.cpp:\d+",
        "pages full",
        "exited normally",
    ]:
        assert re.search(pattern, transcript), transcript


def test_a_matmul_is_right_with_jitter_and_can_be_traced(host: Host, tmp_path: Path) -> None:
    options = ["--jitter", "1", "--trace-file", "trace", "--trace-tiles", "0,0", "--trace-cores", "trisc1"]
    done = host("matmul.py", options=options)
    assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr
    lines = (tmp_path / "trace").read_text().splitlines()
    assert {tuple(line.split()[1:3]) for line in lines} == {("0,0", "TRISC1")}
    assert any("MVMUL" in line for line in lines)
