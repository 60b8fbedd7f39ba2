"""Instant mode under a host, and switches between the speeds: by `--timed`, and by the host itself."""

import csv
import json
import re
import subprocess
from functools import cache
from tempfile import TemporaryDirectory

import pytest
from browser import Browser
from conftest import RELEASE, SLOW, host_environment, python
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from pipelines import FIRMWARE, ttsim
from test_profiling import assert_adds_up, slices

LAUNCHES = 12
DISPATCHES = {"fast": {}, "slow": SLOW}
TIMES = ["start", "cycles", "verdict", "utilisation", "hottest_link", "dram_read_bytes", "l1_bank_conflicts", "causes"]
each_setup = pytest.mark.parametrize(("arch", "dispatch"), [("blackhole", "fast"), ("wormhole", "slow")])


def run_in(folder, arch, dispatch, options="", *arguments):
    """The statistics of speeds.py, with its checksums, the speeds that it chose and stderr among them."""
    options = ["--arch", arch, "--stats", "s.json", "--stats-detail", *options.split()]
    command = [RELEASE / "ttsim", "exec", *options, "--", *python("speeds.py", *arguments)]
    environment = host_environment(**DISPATCHES[dispatch])
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900, check=False
    )
    assert done.returncode == 0, done.stderr
    checksums, speeds = done.stdout.splitlines()
    with open(f"{folder}/s.json") as file:
        return {**json.load(file), "checksums": checksums, "speeds": speeds.split(), "stderr": done.stderr}


@cache
def all_timed(arch, dispatch):
    with TemporaryDirectory() as folder:
        return run_in(folder, arch, dispatch)


def timed_launches(run):
    return [launch["index"] for launch in run["launches"] if launch["cycles"] is not None]


def assert_agrees(run, reference):
    """The launches are the same, and each has either no times or about those of the run in which all is timed."""
    assert (run["version"], run["cycles"], run["utilisation"]) == (3, None, None)
    assert len(run["launches"]) == len(reference["launches"]) == LAUNCHES
    for launch, other in zip(run["launches"], reference["launches"], strict=True):
        assert all(launch[key] == other[key] for key in ("index", "kernels", "tile_count", "finished"))
        if launch["cycles"] is None:
            assert all(launch[key] is None for key in TIMES) and launch["tiles"] == launch["links"] == []
        else:
            assert_adds_up(launch)
            # On Wormhole, the same transpose takes 1,770 to 2,000 cycles in runs in which all is timed.
            assert launch["cycles"] == pytest.approx(other["cycles"], rel=0.1, abs=250)
            commands = [[core["noc_bytes"] for tile in it["tiles"] for core in tile["cores"]] for it in (launch, other)]
            assert commands[0] == commands[1]


@each_setup
@pytest.mark.parametrize(
    ("options", "timed"), [("--instant", []), ("--timed 0,3,5-7,11-", [0, 3, 5, 6, 7, 11])], ids=["none", "some"]
)
def test_only_the_launches_that_are_named_are_timed(tmp_path, arch, dispatch, options, timed):
    run, reference = run_in(tmp_path, arch, dispatch, options), all_timed(arch, dispatch)
    assert (reference["version"], timed_launches(reference)) == (3, list(range(LAUNCHES)))
    assert (run["checksums"], timed_launches(run)) == (reference["checksums"], timed)
    assert "warning" not in run["stderr"]
    assert_agrees(run, reference)


@each_setup
@pytest.mark.parametrize("seed", ["1", "2"])
def test_a_host_that_switches_at_random_launches_gets_the_same_bits(tmp_path, arch, dispatch, seed):
    run, reference = run_in(tmp_path, arch, dispatch, "", seed), all_timed(arch, dispatch)
    assert run["checksums"] == reference["checksums"] and set(run["speeds"]) == {"0", "1"}
    # A switch to instant waits until the NoCs are empty, so a further launch may be timed.
    assert {index for index, speed in enumerate(run["speeds"]) if speed == "0"} <= set(timed_launches(run))
    assert len(timed_launches(run)) < LAUNCHES
    assert_agrees(run, reference)


def test_switches_in_the_middle_of_launches_change_no_bit_and_give_no_wrong_number(tmp_path):
    run = run_in(tmp_path, "blackhole", "fast", "--perfetto p.pftrace", "3", "unsynchronized")
    assert run["checksums"] == all_timed("blackhole", "fast")["checksums"]
    assert_agrees(run, all_timed("blackhole", "fast"))
    assert slices(Trace.FromString((tmp_path / "p.pftrace").read_bytes()))["launches"]


def test_timed_outranks_the_host_and_every_output_tells_the_launches_apart(tmp_path):
    outputs = "--stats-csv s.csv --profile p.html --perfetto p.pftrace --noc-trace noc --top 3"
    run = run_in(tmp_path, "blackhole", "fast", f"--timed 3,4,99 {outputs}", "1")
    assert timed_launches(run) == [3, 4]
    cycles = [launch["cycles"] for launch in run["launches"]]
    total = f"{cycles[3] + cycles[4]:,}"
    assert f"2 launches of {total} cycles in all, and 10 in instant mode" in run["stderr"]
    assert re.search(r"\n +\d+ +instant +- +\d+( +-){4} +\w", run["stderr"])
    assert "warning: --timed names launch 99, but the run ended with launch 11" in run["stderr"]
    with (tmp_path / "s.csv").open(newline="") as file:
        assert [row["cycles"] for row in csv.DictReader(file)] == [str(it or "") for it in cycles]
    assert sorted(path.stem[-6:] for path in tmp_path.glob("noc/noc_trace*")) == [f"ID{4 << 10}", f"ID{5 << 10}"]

    trace = Trace.FromString((tmp_path / "p.pftrace").read_bytes())
    marks = [it.track_event.name for it in trace.packet if it.track_event.type == TrackEvent.TYPE_INSTANT]
    assert len(marks) == 10 and all(name.endswith(" (instant)") for name in marks)
    kernels = [name for depth, name, _ in slices(trace)["tile 0,0 TRISC1"] if depth == 0]
    assert kernels == [run["launches"][index]["kernels"][0] for index in (3, 4)]

    (tmp_path / "timed.json").write_text(json.dumps(all_timed("blackhole", "fast")))
    table = ttsim(tmp_path, "diff timed.json s.json").stdout.split("\n\n")[-1]
    rows = [re.split(r"\s{2,}", row.strip()) for row in table.splitlines()]
    assert rows[1][3:6] == ["instant", "-", "-"] and rows[4][3] == f"{cycles[3]:,}"
    assert (rows[-1][1], rows[-1][3]) == (total, "in all timed launches")

    browser = Browser(tmp_path / "chromium")
    try:
        browser.open(tmp_path / "p.html")
        assert f"{total} cycles in the 2 timed" in browser.texts("#listed")[0]
        assert "10 not timed" in browser.texts("#run-figures")[0]
        assert browser.texts(".row .chip")[2:] == 10 * ["instant"]
        browser.point(".row", 2, click=True)
        assert browser.texts("#title")[0].startswith("#0 Matmul") and browser.texts("#figures") == ["Tiles4"]
        assert sum(browser.each("section", "it.checkVisibility()")) == 1
        assert browser.problems() == []
    finally:
        browser.close()


def test_a_replay_has_the_recorded_speeds_unless_it_is_given_others(tmp_path):
    run, reference = run_in(tmp_path, "wormhole", "slow", "--record job.ttrec", "1"), all_timed("wormhole", "slow")
    for options, timed in [("", timed_launches(run)), ("--instant", []), ("--timed 2,9-", [2, 9, 10, 11])]:
        done = ttsim(tmp_path, f"replay job.ttrec --stats again.json --stats-detail {options}")
        assert done.returncode == 0 and "reads agree" in done.stderr, done.stderr
        again = json.loads((tmp_path / "again.json").read_text())
        assert timed_launches(again) == timed, options
        assert_agrees(again, reference)
    done = ttsim(tmp_path, "sweep job.ttrec --vary dram.read_latency=100,1000 -- --timed 3")
    assert done.returncode == 0, done.stderr
    with (tmp_path / "sweep.csv").open(newline="") as file:
        quick, slow = csv.DictReader(file)
    assert (quick["cycles"], quick["launches"]) == ("", "1")
    assert int(slow["launch_cycles"]) > int(quick["launch_cycles"]) + 900


@pytest.mark.parametrize("variables", DISPATCHES.values(), ids=DISPATCHES)
def test_the_shortest_launches_keep_their_names_and_can_be_timed(host, tmp_path, variables):
    done = host("twins.py", options=["--stats", "s.json", "--timed", "2"], **variables)
    assert done.returncode == 0, done.stderr
    run = json.loads((tmp_path / "s.json").read_text())
    names = [launch["kernels"] for launch in run["launches"]]
    assert (names, timed_launches(run)) == ([["castor"], ["pollux"], ["castor"], ["pollux", "castor"]], [2])


def test_a_named_launch_that_begins_too_early_has_a_warning_and_no_cycles(host, tmp_path):
    # The job takes index 0 while the host's chip stands in instant mode.
    job = [RELEASE / "ttsim", "run", "-q", FIRMWARE / "examples/blackhole/hello.elf"]
    done = host("around_a_job.py", *job, options=["--stats", "s.json", "--timed", "1"], **SLOW)
    warning = "warning: launch 1 began before --timed or --only could switch"
    assert done.returncode == 0 and warning in done.stderr, done.stderr
    assert [launch["cycles"] for launch in json.loads((tmp_path / "s.json").read_text())["launches"]] == [None, None]


def test_a_speed_that_is_set_before_the_device_opens_holds_and_an_unknown_one_is_refused(host, tmp_path):
    done = host("library.py", "at_speed", "1", options=["--stats", "s.json"])
    assert done.returncode == 0 and json.loads((tmp_path / "s.json").read_text())["cycles"] is None, done.stderr
    done = host("library.py", "at_speed", "0", options=["--stats", "s.json", "--instant"])
    assert done.returncode == 0 and json.loads((tmp_path / "s.json").read_text())["cycles"] >= 20_000, done.stderr
    done = host("library.py", "at_speed", "2")
    assert done.returncode == 2 and "0 for timed mode or 1 for instant mode" in done.stderr
