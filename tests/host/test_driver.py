"""`ttsim exec --driver`: programs that were written for the kernel driver."""

import errno
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PROGRAMS, RELEASE, SLOW

SOURCES = Path(__file__).resolve().parent / "driver"
TOOLS = Path(sys.prefix) / "smi/bin"
DRIVER = [RELEASE / "ttsim", "exec", "--driver"]


def compile_c(source: Path, program: Path, *options: str) -> None:
    subprocess.run(
        ["gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-pthread", *options, source, "-o", program], check=True
    )


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    for source in SOURCES.glob("*.c"):
        compile_c(source, folder / source.stem, "-fno-builtin")
    return folder


@pytest.fixture
def scenario(programs, execute):
    """Runs a scenario of one of the C programs, such as `ioctls reset`."""
    return lambda name: execute([*DRIVER, "--", programs / name.split()[0], name.split()[1]])


@pytest.mark.parametrize(
    "name",
    [
        "instructions compare",
        *(f"process {name}" for name in ["handlers", "threads", "children"]),
        *(f"ioctls {name}" for name in ["poll_pinned", "sleep_on_buffer", "release", "bad_requests", "reset", "paths"]),
    ],
)
def test_a_c_host_finds_what_it_would_on_a_card(scenario, name):
    done = scenario(name)
    assert (done.returncode, done.stdout, done.stderr) == (0, "done\n", "")


def test_a_forked_child_is_warned_that_it_writes_to_a_copy(scenario):
    done = scenario("process child_writes")
    assert done.stdout == "done\n" and done.stderr.startswith("ttsim: warning: this process was forked"), done.stderr


def test_a_host_with_no_handler_dies_of_its_own_faults(scenario):
    assert scenario("process null_pointer").returncode == -signal.SIGSEGV
    done = scenario("process bus_error")
    assert (done.returncode, done.stdout) == (-signal.SIGBUS, "ignored\n")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ioctls write_read_only", "which the host has not pinned for writing"),
        ("ioctls write_unmapped", "which the host has not pinned for writing"),
        ("instructions push", "the host's instruction `push` at 0x"),
    ],
)
def test_a_bad_access_ends_the_host_with_a_report(scenario, name, cause):
    done = scenario(name)
    assert (done.returncode, done.stdout) == (125, "") and cause in done.stderr, done.stderr


def test_a_static_program_and_a_missing_library_are_refused(execute, tmp_path):
    for option in ("-static", "-static-pie"):
        compile_c(SOURCES / "ioctls.c", tmp_path / "alone", option)
        done = execute([*DRIVER, "--", "./alone", "paths"])
        assert done.returncode == 2 and "ttsim: error: ./alone is statically linked" in done.stderr
    (tmp_path / "libttsim.so").touch()
    done = execute([*DRIVER, "--library", "libttsim.so", "--", "true"])
    assert done.returncode == 2 and f"--driver needs {tmp_path}/libttsim_driver.so" in done.stderr


def test_beside_a_real_card_no_process_can_make_the_drivers_ioctls(execute):
    # The outer command's card stands for the real one, and a process with no variables escapes the library.
    code = "import fcntl\ntry: fcntl.ioctl(open('/dev/null'), 0xFA00)\nexcept OSError as error: print(error.errno)"
    escaped = ["env", "-u", "LD_PRELOAD", sys.executable, "-c", code]
    assert execute([*DRIVER, "--", *escaped]).stdout == f"{errno.ENOTTY}\n"
    assert execute([*DRIVER, "--", *DRIVER, "--", *escaped]).stdout == f"{errno.EPERM}\n"
    inner = execute([*DRIVER, "--board", "p300", "--", *DRIVER, "--board", "p150", "--", "ls", "/dev/tenstorrent"])
    assert inner.stdout.split() == ["0", "by-id"]


@pytest.mark.parametrize("backend", [[], ["--use_luwen"]], ids=["umd", "luwen"])
@pytest.mark.parametrize(
    ("board", "chips"),
    [("p150", ["p150a"]), ("n150", ["n150 L"]), ("p300", ["p300a"] * 2), ("n300", ["n300 L", "n300 R"])],
)
def test_tt_smi_lists_each_chip(execute, board, chips, backend):
    done = execute([*DRIVER, "--board", board, "--", TOOLS / "tt-smi", "-s", "--offline", *backend])
    assert done.returncode == 0, done.stderr
    devices = json.loads(done.stdout)["device_info"]
    assert [device["board_info"]["board_type"] for device in devices] == chips
    assert devices[0]["board_info"]["pcie_speed"] == (5 if board.startswith("p") else 4)
    assert {device["telemetry"]["aiclk"].strip() for device in devices} == {"1350" if board.startswith("p") else "1000"}


def test_tt_smi_resets_a_card(execute):
    done = execute([*DRIVER, "--board", "p150", "--", TOOLS / "tt-smi", "-r", "--offline"])
    assert done.returncode == 0 and "Re-initializing boards after reset" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize(("board", "cards"), [("p300", ["45000000001"] * 2), ("n300", ["14000000001"] * 2)])
def test_pyluwen_writes_and_reads_the_l1_of_each_chip(execute, board, cards):
    done = execute([*DRIVER, "--board", board, "--", TOOLS / "python", "-B", PROGRAMS / "luwen.py"])
    assert (done.returncode, done.stdout.split()) == (0, cards), done.stderr


@pytest.mark.parametrize(("board", "variables"), [("n150", SLOW), (None, {})], ids=["slow", "fast"])
def test_a_ttnn_op_is_right_and_is_checked_profiled_and_recorded(host, execute, tmp_path, board, variables):
    options = ["--driver", "--check", "--top", "1", "--record", "job.ttrec", *(["--board", board] if board else [])]
    done = host("matmul.py", options=options, **variables)
    assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr
    assert "64x64 bf16, 64x64 bf16 at matmul.py:24" in done.stderr
    replayed = execute([RELEASE / "ttsim", "replay", "job.ttrec"])
    assert replayed.returncode == 0 and "reads agree with the recording" in replayed.stderr, replayed.stderr


def test_a_blocked_kernel_is_a_hang_once_the_host_polls_for_its_end(host):
    done = host("late_wait.py", options=["--driver", "--hang-grace", "0.5"])
    assert (done.returncode, done.stdout) == (125, "computed\n"), done.stderr
    assert re.search(r"hang at cycle \d+: NCRISC of tile 0,0 .* waits for 2 pages in circular buffer 0", done.stderr)


def test_a_livelock_is_a_hang_though_the_host_checks_the_cards_health_between_polls(host):
    done = host("kernels.py", "livelock", options=["--driver", "--hang-grace", "0.1"], **SLOW)
    assert done.returncode == 125 and "polls semaphore 0" in done.stderr, done.stderr


def test_under_pytest_a_fault_fails_one_test_and_its_last_print_is_kept(execute, tmp_path):
    pytest = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", "--noconftest", "-rA"]
    tests = [f"{PROGRAMS}/users_tests.py::test_kernel[{name}]" for name in ("print_and_fault", "hello")]
    done = execute([*DRIVER, "--", *pytest, *tests], PYTHONPATH=PROGRAMS, TT_METAL_DPRINT_CORES="0,0")
    assert done.returncode == 1 and "1 failed, 1 passed" in done.stdout, done.stdout + done.stderr
    assert "last words" in done.stdout[: done.stdout.index("PASSES")]


def test_a_race_is_found(host):
    done = host("kernels.py", "race", options=["--driver", "--check"])
    assert (done.returncode, done.stdout) == (125, "done\n") and "own.cpp:" in done.stderr, done.stderr


def test_ttnn_finds_the_links_of_a_p300_and_gathers_over_them(host):
    done = host("gather.py", "FABRIC_1D", "1", options=["--driver", "--board", "p300"])
    assert (done.returncode, done.stdout) == (0, "2\n"), done.stderr
