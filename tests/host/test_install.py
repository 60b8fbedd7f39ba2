"""The wheel, in an environment of its own outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAMS

ROOT = Path(__file__).resolve().parents[2]


def call(*command, status=0, cwd=None):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("TTSIM_", "TT_METAL_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def install(package, environment):
    """Installs into a new environment, and returns its folder of commands."""
    call(sys.executable, "-m", "venv", "--without-pip", environment)
    call(sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", package)
    return environment / "bin"


def run_an_elf_an_op_and_a_region(ttsim, folder):
    call(ttsim, "new", folder / "project")
    assert "Hello" in call(ttsim, "run", "project/examples/blackhole/hello.elf", cwd=folder)
    library = call(ttsim, "exec", "--", "sh", "-c", 'readlink "$TT_METAL_SIMULATOR"')
    assert Path(library.strip()) == (ttsim.parent.parent / "lib/libttsim.so").resolve()
    for options in ([], ["--driver"]):
        program = [sys.executable, "-B", PROGRAMS / "one_region.py"]
        assert "largest: 64.0" in call(ttsim, "exec", *options, "--stats", "s.json", "--", *program, cwd=folder)
        (launch,) = json.loads((folder / "s.json").read_text())["launches"]
        assert "square" in json.dumps(launch)


@pytest.fixture(scope="module")
def ttsim(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    (wheel,) = folder.glob("ttsim-*-py3-none-linux_*.whl")
    return install(wheel, folder / "env") / "ttsim"


def test_a_new_project_builds_and_runs_on_both_chips(ttsim, tmp_path):
    project = tmp_path / "my kernel's 作業"
    call(ttsim, "new", project)
    assert "Hello" in call(ttsim, "run", "examples/blackhole/hello.elf", cwd=project)
    call("make", cwd=project)
    for arch in ("blackhole", "wormhole"):
        printed = call(ttsim, "run", "--arch", arch, "--check", "kernel.toml", cwd=project)
        assert sorted(printed.splitlines()) == [f"row {row} now starts with 42" for row in range(4)]
        assert np.array_equal(np.load(project / "output.npy"), np.full((4, 16), 42))
        (project / "output.npy").unlink()
    call("make", "FOLDER=examples", "ARCHS=blackhole", cwd=project)
    assert "verified" in call(ttsim, "run", "examples/add_one.toml", cwd=project)


def test_the_installed_command_runs_ttnn_on_the_installed_libraries(ttsim, tmp_path):
    run_an_elf_an_op_and_a_region(ttsim, tmp_path)


def test_the_wheel_has_the_typed_package_which_is_preferred_to_the_supplied_one(ttsim):
    code = [ttsim.parent / "python", "-c", "import ttsim\nwith ttsim.region('a'): print(ttsim.__file__)"]
    package = Path(call(*code).strip()).parent
    assert package.is_relative_to(ttsim.parent.parent) and (package / "py.typed").exists()
    assert call(ttsim, "exec", "--", *code) == call(*code)


def test_doctor_names_what_an_environment_lacks_and_passes_a_complete_one(ttsim):
    findings = call(ttsim, "doctor", status=1).splitlines()
    assert [line.split()[0] for line in findings[:4]] == ["ok", "ok", "ok", "missing"]
    assert f"{ttsim.parent}/python3 -m pip install ttnn" in findings[3]
    assert "missing" not in call(ttsim, "doctor", "--python", sys.executable)
