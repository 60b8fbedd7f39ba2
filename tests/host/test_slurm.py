"""`ttsim sweep --slurm` on a Slurm of one node, which the test starts on loopback with its own ports, state and key."""

import csv
import getpass
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from conftest import RELEASE

HELLO = RELEASE.parents[1] / "firmware/examples/blackhole/hello.elf"
CONFIGURATION = """
ClusterName=ttsim
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0{scheduler}
{limits}
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition: Callable[[], bool], log: Path) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.2)


@pytest.fixture
def cluster(request: pytest.FixtureRequest) -> Iterator[dict[str, str]]:
    """The variables that lead to the cluster. A test may give it further settings, as its parameter."""
    settings = {"scheduler": "", "limits": "", **getattr(request, "param", {})}
    with ExitStack() as stack:
        # A socket's path has to be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log = stack.enter_context((folder / "log").open("w"))
        variables = {"PATH": os.environ["PATH"] + ":/usr/sbin", "SLURM_CONF": str(folder / "slurm.conf")}

        def start(*command: str) -> None:
            daemon = subprocess.Popen(command, env=variables, cwd=folder, stdout=log, stderr=log)
            stack.callback(daemon.wait, 60)
            stack.callback(daemon.terminate)

        def is_idle() -> bool:
            state = subprocess.run(["sinfo", "-h", "-o", "%T"], env=variables, capture_output=True, check=False)
            return state.stdout == b"idle\n"

        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "--foreground", "--force", *(f"--{flag}={folder}/munge.{end}" for flag, end in files.items()))
        wait_until((folder / "munge.socket").exists, folder / "log")
        host, ports = socket.gethostname().split(".")[0], [free_port(), free_port()]
        text = CONFIGURATION.format(host=host, ports=ports, user=getpass.getuser(), folder=folder, **settings)
        (folder / "slurm.conf").write_text(text)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(is_idle, folder / "log")
        yield variables


def test_a_sweep_gives_the_same_table_under_slurm_and_resumes_there(cluster: dict[str, str], tmp_path: Path) -> None:
    folder = tmp_path / "a b'\"$(touch pwned);%j"
    folder.mkdir()
    shutil.copy(HELLO, folder / "=1+1 `x`.elf")

    def sweep(name: str, *options: str) -> tuple[str, list[dict[str, str]]]:
        grid = ["--vary", "core.l1_load_latency=8,40", "--vary", "noc.ejection_flits=128,1"]
        command = [RELEASE / "ttsim", "sweep", "=1+1 `x`.elf", *grid, "--out", name, *options]
        done = subprocess.run(
            command, cwd=folder, env=cluster, capture_output=True, text=True, timeout=200, check=False
        )
        assert done.returncode == 1, done.stderr
        with (folder / name).open(newline="") as table:
            return done.stderr, [{**row, "stats": ""} for row in csv.DictReader(table)]

    _, local = sweep("local.csv")
    assert [row["status"] for row in local] == ["ok", "failed", "ok", "failed"]
    assert int(local[0]["cycles"]) < int(local[2]["cycles"])
    said, rows = sweep("slurm.csv", "--slurm", "--sbatch=--time=5")
    assert "has 4 points" in said and rows == local, said
    said, rows = sweep("slurm.csv", "--slurm", "--jobs", "2")
    assert "has 2 points" in said and rows == local, said
    assert not list(tmp_path.rglob("pwned"))


def command(points: int, *options: str) -> list[str | Path]:
    latencies = ",".join(str(8 + point) for point in range(points))
    return [RELEASE / "ttsim", "sweep", HELLO, "--vary", f"core.l1_load_latency={latencies}", "--slurm", *options]


def run(cluster: dict[str, str], folder: Path, words: list[str | Path]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, cwd=folder, env=cluster, capture_output=True, text=True, timeout=300, check=False)


def queue(cluster: dict[str, str]) -> str:
    return subprocess.run(["squeue", "--noheader"], env=cluster, capture_output=True, text=True, check=True).stdout


def statuses(folder: Path) -> list[str]:
    with (folder / "sweep.csv").open(newline="") as table:
        return [row["status"] for row in csv.DictReader(table)]


def array_sizes(said: str) -> list[int]:
    return [int(size) for size in re.findall(r"job \d+ has (\d+) points", said)]


def before(cluster: dict[str, str], folder: Path, tool: str, script: str) -> dict[str, str]:
    """Variables under which these lines of shell run before each call of one of Slurm's commands."""
    wrapper = folder / "bin" / tool
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\n{script}\nexec {shutil.which(tool)} "$@"\n')
    wrapper.chmod(0o755)
    return {**cluster, "PATH": f"{wrapper.parent}:{cluster['PATH']}"}


def assert_nothing_is_left(cluster: dict[str, str], folder: Path) -> None:
    assert queue(cluster) == ""
    assert {file.suffix for file in (folder / "sweep.points").iterdir()} <= {".json", ".log", ".result"}


@pytest.mark.parametrize(
    "cluster",
    [{"limits": "MaxArraySize=3"}, {"scheduler": ",max_array_tasks=3"}, {"limits": "MaxJobCount=6\nMinJobAge=2"}],
    indirect=True,
)
def test_arrays_keep_within_the_clusters_limits(cluster: dict[str, str], tmp_path: Path) -> None:
    done = run(before(cluster, tmp_path, "sbatch", "echo >>calls"), tmp_path, command(5))
    assert (done.returncode, array_sizes(done.stderr), statuses(tmp_path)) == (0, [3, 2], ["ok"] * 5), done.stderr
    assert (tmp_path / "calls").read_text() == "\n\n", "no array was refused"
    assert_nothing_is_left(cluster, tmp_path)


def test_a_limit_that_only_a_refusal_shows_makes_the_arrays_smaller(cluster: dict[str, str], tmp_path: Path) -> None:
    # A real limit on a user's submitted jobs needs Slurm's accounting database.
    limited = before(cluster, tmp_path, "sbatch", 'case "$*" in *--array=0-[2-9]*) exit 1;; esac')
    done = run(limited, tmp_path, command(5))
    assert (done.returncode, array_sizes(done.stderr), statuses(tmp_path)) == (0, [2, 2, 1], ["ok"] * 5), done.stderr


@pytest.mark.parametrize("cluster", [{"limits": "MaxArraySize=2"}], indirect=True)
def test_a_refused_array_ends_the_sweep_with_the_earlier_results(cluster: dict[str, str], tmp_path: Path) -> None:
    refusing = before(cluster, tmp_path, "sbatch", '[ -e once ] && set -- --partition=absent "$@"; touch once')
    done = run(refusing, tmp_path, command(4))
    assert done.returncode == 2 and "partition" in done.stderr, done.stderr
    assert statuses(tmp_path) == ["ok", "ok", "not run", "not run"]
    assert_nothing_is_left(cluster, tmp_path)


def test_a_failure_while_waiting_cancels_the_jobs(cluster: dict[str, str], tmp_path: Path) -> None:
    before(cluster, tmp_path, "sbatch", "touch broken")
    before(cluster, tmp_path, "scancel", "rm -f broken")
    failing = before(cluster, tmp_path, "squeue", "[ -e broken ] && exit 1")
    done = run(failing, tmp_path, command(2, "--sbatch=--hold"))
    assert done.returncode == 2 and "squeue failed" in done.stderr, done.stderr
    assert_nothing_is_left(cluster, tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_cancels_the_jobs(cluster: dict[str, str], tmp_path: Path, number: int) -> None:
    with (tmp_path / "log").open("w") as log:
        sweep = subprocess.Popen(command(2, "--sbatch=--hold"), cwd=tmp_path, env=cluster, stderr=log)
    wait_until(lambda: queue(cluster) != "", tmp_path / "log")
    sweep.send_signal(number)
    assert sweep.wait(60) == 128 + number
    assert statuses(tmp_path) == ["not run"] * 2
    assert_nothing_is_left(cluster, tmp_path)
