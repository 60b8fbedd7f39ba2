"""JAX's plugin under `--driver`. It installs 1 GB and compiles for a minute, so it runs only if pytest is given this file."""

import json
import subprocess
import sys
from pathlib import Path

from conftest import PROGRAMS, RELEASE

ENVIRONMENT = Path(sys.prefix) / "jax"


def test_a_jitted_mlp_is_right_and_is_profiled(execute, tmp_path):
    python = ENVIRONMENT / "bin/python"
    subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    subprocess.run([python, "-m", "pip", "--quiet", "install", "jax-tt-plugin==0.1.3", "jax==0.12.2"], check=True)
    options = ["--driver", "--board", "p150", "--stats", "s.json", "--profile", "mlp.html"]
    # The plugin unpacks a compiler into the temporary folder, and leaves it there.
    done = execute([RELEASE / "ttsim", "exec", *options, "--", python, "-B", PROGRAMS / "jax_mlp.py"], TMPDIR=tmp_path)
    assert (done.returncode, done.stdout) == (0, "tt\n"), done.stderr
    launches = json.loads((tmp_path / "s.json").read_text())["launches"]
    assert len([launch for launch in launches if "bmm" in json.dumps(launch) and launch["cycles"] > 0]) == 2
    assert (tmp_path / "mlp.html").stat().st_size > 0
