"""The Python package and its start-up hook, with a stand-in for TT-NN."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from conftest import RELEASE

SOURCE = Path(__file__).resolve().parents[2] / "python"
REGIONS = """
import asyncio, sys, ttsim

@ttsim.region("recursive")
def count(n):
    "Counts."
    return n and 1 + count(n - 1)

@ttsim.region("generator")
def generate():
    with ttsim.region("in generator"):
        yield 1
    with ttsim.region("after yield"):
        yield 2

@ttsim.region("coroutine")
async def wait():
    await asyncio.sleep(0)
    with ttsim.region("in coroutine"):
        return 3

again = ttsim.region("again \\udc80 <b>")
with again, again:
    pass
try:
    with ttsim.region("raises"):
        raise KeyError
except KeyError:
    print(count(1), count.__doc__, list(generate()), asyncio.run(wait()), "ttnn" in sys.modules)
"""
PRINTED = "1 Counts. [1, 2] 3 False\n"
#: Opens the device, and lets time pass.
DEVICE = """
import ctypes, os
library = ctypes.CDLL(os.environ["TT_METAL_SIMULATOR"])
library.libttsim_init()
library.libttsim_clock(1)
"""


@pytest.fixture
def under_exec(execute):
    def under_exec(code, *options, **variables):
        done = execute([RELEASE / "ttsim", "exec", *options, "--", sys.executable, "-B", "-c", code], **variables)
        assert done.returncode == 0, done.stderr
        return done

    return under_exec


def tree(folder):
    regions = json.loads((folder / "s.json").read_text())["regions"]
    names = {(region["opening"], region["index"]): region["name"] for region in regions}
    return [(region["name"], names.get((region["opening"], region["parent"]))) for region in regions]


@pytest.mark.parametrize("simulator", ["", "/no/such/libttsim.so", "libm.so.6"], ids=["card", "missing", "other"])
def test_regions_do_nothing_on_a_card_or_under_another_simulator(execute, tmp_path, simulator):
    code = f"import os; before = dict(os.environ)\n{REGIONS}\nassert os.environ == before"
    done = execute([sys.executable, "-B", "-c", code], PYTHONPATH=str(SOURCE), TT_METAL_SIMULATOR=simulator)
    assert (done.returncode, done.stdout, done.stderr) == (0, PRINTED, "")
    assert not list(tmp_path.iterdir())


def test_regions_nest_repeat_and_decorate(under_exec, tmp_path):
    assert under_exec(DEVICE + REGIONS, "--stats", "s.json").stdout == PRINTED
    assert tree(tmp_path) == [
        ("again ? <b>", None),
        ("again ? <b>", "again ? <b>"),
        ("raises", None),
        ("recursive", None),
        ("recursive", "recursive"),
        ("generator", None),
        ("in generator", "generator"),
        ("after yield", "generator"),
        ("coroutine", None),
        ("in coroutine", "coroutine"),
    ]


def test_a_region_goes_on_over_several_openings(under_exec, tmp_path):
    opening = DEVICE + "with ttsim.region('inner'): pass\nlibrary.libttsim_exit()\n"
    under_exec(f"import ttsim\nwith ttsim.region('outer'): exec({opening * 2!r})", "--stats", "s.json")
    assert tree(tmp_path) == [("outer", None), ("inner", "outer")] * 2


def test_a_decorator_without_a_name_is_refused(execute):
    done = execute([sys.executable, "-B", "-c", "import ttsim; ttsim.region(len)"], PYTHONPATH=str(SOURCE))
    assert "TypeError: a region's name must be a str" in done.stderr


def test_a_command_that_was_copied_away_supplies_the_package_even_with_no_cache(execute, tmp_path):
    copy = shutil.copy(RELEASE / "ttsim", tmp_path)
    (tmp_path / "file").touch()
    code = "import ttsim; print(ttsim.__file__)"
    command = [copy, "exec", "--library", RELEASE / "libttsim.so", "--", sys.executable, "-c", code]
    package = Path(execute(command, XDG_CACHE_HOME=str(tmp_path / "file"), TMPDIR=str(tmp_path)).stdout.strip()).parent
    assert package.is_relative_to(tmp_path) and (package / "py.typed").exists()


def test_the_users_own_sitecustomize_and_package_come_first(under_exec, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("print('customized'); MARK = 1")
    (tmp_path / "own/ttsim.py").write_text("MARK = 2")
    code = "import sys; print({'ttnn', 'ttsim'} & set(sys.modules)); import sitecustomize as a, ttsim as b\n"
    done = under_exec(code + "print(a.MARK, b.MARK)", PYTHONPATH=str(tmp_path / "own"))
    assert (done.stdout, done.stderr) == ("customized\nset()\n1 2\n", "")


def test_what_another_ttnn_lacks_is_said_once_in_a_run(execute, tmp_path):
    (tmp_path / "ttnn.py").write_text("")
    # A script of the user's that has the package's name must not be run by the hook.
    (tmp_path / "ttsim.py").write_text("raise SystemExit(9)")
    (tmp_path / "main.py").write_text(f"import ttnn\n{DEVICE}library.libttsim_clock(1)")
    script = f"{sys.executable} -B main.py && {sys.executable} -B main.py"
    done = execute([RELEASE / "ttsim", "exec", "--", "sh", "-c", script])
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("ttsim: note: ops have no Python lines, since this TT-NN lacks") == 1
    assert done.stderr.count("ttsim: note: launches of a TT-NN trace may be attributed to a later region") == 1


def test_an_annotation_that_cannot_be_read_is_left_out(under_exec):
    done = under_exec(DEVICE + "for _ in 'ab': library.libttsim_annotate(b'{]', 2)")
    assert done.stderr.count("annotations cannot be read") == 1


@pytest.mark.parametrize(
    ("command", "error"),
    [(["exec", "--only", "", "--", "true"], "expected a region name"), (["run", "--only", "a", "a.elf"], "no regions")],
)
def test_a_pattern_that_can_match_nothing_is_refused(execute, command, error):
    done = execute([RELEASE / "ttsim", *command])
    assert done.returncode == 2 and error in done.stderr, done.stderr
