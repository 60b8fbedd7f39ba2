"""A real tt-exalens, and a real GDB on the kernels of unmodified TT-NN."""

import re
from pathlib import Path

import pytest
from conftest import SLOW, Host


@pytest.mark.parametrize("core", ["brisc", "trisc1"])
def test_exalens_halts_steps_and_reads_a_core(host: Host, core: str) -> None:
    done = host("exalens.py", core)
    assert done.returncode == 0 and "debugged" in done.stdout, done.stdout + done.stderr


# Wormhole's NCRISC runs its kernel from an instruction RAM.
@pytest.mark.parametrize(("arch", "core"), [("blackhole", "trisc1"), ("wormhole", "ncrisc")])
def test_gdb_stops_in_a_ttnn_kernel_and_shows_its_source(host: Host, tmp_path: Path, arch: str, core: str) -> None:
    commands = [
        f"monitor catch /{core}/",
        "continue",
        "pipe monitor symbols | cat > symbols.gdb",
        "source symbols.gdb",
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
