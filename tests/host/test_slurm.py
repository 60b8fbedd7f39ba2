"""`ttsim sweep --slurm` on a Slurm of one node, which the test starts on loopback with its own ports, state and key."""

import csv
import getpass
import os
import shutil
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
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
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
def cluster() -> Iterator[dict[str, str]]:
    """The variables that lead to the cluster."""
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
        text = CONFIGURATION.format(host=host, ports=ports, user=getpass.getuser(), folder=folder)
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
