"""A C++ TT-Metalium host program, built against the installed TT-NN."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from conftest import RELEASE, host_environment

CPP = Path(__file__).resolve().parent / "cpp"
VARIABLES = {
    "TT_METAL_RUNTIME_ROOT": f"{sysconfig.get_path('purelib')}/ttnn",
    "TT_METAL_KERNEL_PATH": str(CPP / "kernels"),
}


@pytest.fixture(scope="module")
def difference(tmp_path_factory):
    program = tmp_path_factory.mktemp("cpp") / "difference"
    command = [CPP / "build", "-Wall", "-Werror", CPP / "difference.cpp", "-o", program]
    subprocess.run(command, env=host_environment(TTNN_ENV=sys.prefix), check=True)
    return program


@pytest.mark.parametrize(
    ("options", "tiles"), [(["--board", "n150"], 64), (["--driver"], 130)], ids=["library", "driver"]
)
def test_a_cpp_host_gets_right_values_and_is_checked_and_profiled(difference, execute, tmp_path, options, tiles):
    done = execute([RELEASE / "ttsim", "exec", *options, "--check", "--stats", "s.json", "--", difference], **VARIABLES)
    elements = 3 * 1024 * tiles
    assert done.returncode == 0, done.stderr
    assert done.stdout == f"difference: {elements} of {elements} elements are right, on {tiles} tiles\n"
    (launch,) = json.loads((tmp_path / "s.json").read_text())["launches"]
    assert "subtract" in json.dumps(launch) and launch["cycles"] > 0
