"""The manylinux wheel, and an install from a git URL. Each is a full build, so they run only if pytest is given this file."""

import subprocess
import sys

import pytest
from test_install import ROOT, call, install, run_an_elf_an_op_and_a_region


def manylinux_wheel(folder):
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT]
    call("env", "TTSIM_MANYLINUX=1", *command)
    (wheel,) = folder.glob("ttsim-*-py3-none-manylinux_2_28_*.whl")
    auditwheel = install("auditwheel", folder / "audit") / "auditwheel"
    verdict = " ".join(call(auditwheel, "show", wheel).split())
    oldest = verdict.split('consistent with the following platform tag: "manylinux_2_')[1].split("_")[0]
    assert int(oldest) <= 28, verdict
    return wheel


def git_url(_):
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    return f"git+{ROOT.as_uri()}@{commit}"


@pytest.mark.parametrize("source", [manylinux_wheel, git_url])
def test_an_install_runs_an_elf_an_op_and_a_region(source, tmp_path):
    run_an_elf_an_op_and_a_region(install(source(tmp_path), tmp_path / "env") / "ttsim", tmp_path)
