"""Plain ELFs from Tenstorrent's own compiler."""

import importlib.util
import subprocess
from pathlib import Path

import pytest
from conftest import RELEASE

TTNN = Path(importlib.util.find_spec("ttnn").origin).parent
GUEST_CALLS = Path(__file__).resolve().parents[2] / "sim/cli/tests/cli/guest.h"


def build_and_run(folder, arch, flags, source):
    (folder / "a.c").write_text(source)
    cpu = {"blackhole": "tt-bh-tensix", "wormhole": "tt-wh-tensix"}[arch]
    compiler = TTNN / "runtime/sfpi/compiler/bin/riscv-tt-elf-gcc"
    subprocess.run([compiler, f"-mcpu={cpu}", "-include", GUEST_CALLS, *flags.split(), "a.c"], cwd=folder, check=True)
    command = [RELEASE / "ttsim", "run", "--arch", arch, "a.out"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize(
    ("arch", "flags", "place"),
    [("blackhole", "-O0 -gdwarf-4", "a.c:2"), ("wormhole", "-O3 -gdwarf-5", "a.c:2"), ("blackhole", "-Os -s", "-g")],
)
def test_a_program_runs_and_is_reported_at_its_line(tmp_path, arch, flags, place):
    source = 'volatile int five = 5; void _start(void) { put("so far");\ncheck(five != 5);\nleave(0); }'
    done = build_and_run(tmp_path, arch, f"-nostdlib {flags}", source)
    assert (done.returncode, done.stdout) == (125, "so far")
    assert "ebreak" in done.stderr and place in done.stderr, done.stderr


def test_newlib_starts_and_exits_and_its_stdio_is_explained(tmp_path):
    assert build_and_run(tmp_path, "blackhole", "", "int main(void) { return 5; }").returncode == 5
    done = build_and_run(tmp_path, "blackhole", "", '#include <stdio.h>\nint main(void) { puts("a"); }')
    assert done.returncode == 125 and "picolibc" in done.stderr, done.stderr
