"""What the host knows, in statistics and reports: ops, Python lines and regions, and `--only`."""

import json
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest
from conftest import PROGRAMS, RELEASE, SLOW, host_environment, python

MATMUL, ADD = "MatmulDeviceOperation", "BinaryNgDeviceOperation"
DISPATCHES = {"fast": {}, "slow": SLOW}
either_dispatch = pytest.mark.parametrize("dispatch", DISPATCHES)


def line_of(comment, program="annotated.py"):
    lines = (PROGRAMS / program).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


def statistics(folder, *command, **variables):
    """The statistics that a command of ttsim writes, with its stdout, its stderr and its folder among them."""
    done = subprocess.run(
        [RELEASE / "ttsim", command[0], "--stats", "s.json", *command[1:]],
        cwd=folder,
        env=host_environment(**variables),
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "s.json").read_text()) | {"out": done.stdout, "err": done.stderr, "folder": folder}


def run_regions(folder, *options, **variables):
    return statistics(folder, "exec", *options, "--", *python("annotated.py"), **variables)


@pytest.fixture(scope="module")
def all_timed(tmp_path_factory):
    @cache
    def run(dispatch):
        return run_regions(tmp_path_factory.mktemp(dispatch), "--record", "run.ttrec", **DISPATCHES[dispatch])

    return run


def paths(run):
    return ["/".join(region["name"] for region in launch.get("regions", [])) for launch in run["launches"]]


def expected_paths(dispatch):
    def blocks(name):
        return [f"all/{name.format(index)}/block{inner}" for index in range(3) for inner in ("", "/residual")]

    return [*blocks("step {}, eager"), "all/fails", *(blocks("replay {}") if dispatch == "fast" else []), ""]


def timed_paths(run):
    return [path for path, launch in zip(paths(run), run["launches"]) if launch["cycles"] is not None]


def region(run, name):
    (found,) = (region for region in run["regions"] if region["name"] == name)
    return found


@either_dispatch
def test_each_launch_has_its_op_its_tensors_and_the_users_lines(all_timed, dispatch):
    run = all_timed(dispatch)
    tensor = {"shape": [64, 64], "dtype": "BFLOAT16", "layout": "TILE", "buffer_type": "DRAM"}
    for path, launch in zip(expected_paths(dispatch), run["launches"], strict=True):
        op = launch["op"]
        lines = [(Path(line["file"]).name, line["line"]) for line in [op["source"], *op["callers"]]]
        assert {name for name, _ in lines} == {"annotated.py"}
        if path.endswith("residual"):
            assert (op["name"], op["call"], lines[0][1]) == (ADD, "ttnn.add", line_of("operator"))
        else:
            assert (op["name"], op["call"], lines[0][1]) == (MATMUL, "ttnn.matmul", line_of("helper"))
            assert op["math_fidelity"] == "HiFi2"
        if path.endswith("block"):
            assert lines[1][1] == line_of("caller")
        if path.endswith("fails"):
            assert [line for _, line in lines] == [line_of("helper"), line_of("generator")]
        assert [tensor.items() <= found.items() for found in op["inputs"] + op["outputs"]] == [True] * 3
        assert op["traced"] == ("replay" in path)
    assert "ttsim: note: launches" not in run["err"]
    assert (run["folder"] / "generated/inspector/mesh_workloads_log.yaml").stat().st_size == 0


@either_dispatch
def test_a_launch_belongs_to_the_regions_that_it_was_enqueued_in(all_timed, dispatch):
    run = all_timed(dispatch)
    assert paths(run) == expected_paths(dispatch)
    for found in run["regions"]:
        inside = [it for it in run["launches"] if found["index"] in (own["index"] for own in it.get("regions", []))]
        assert found["cycles"] == sum(launch["cycles"] for launch in inside) + found["dispatch_cycles"]
    assert region(run, "open")["parent"] == region(run, "all")["index"]
    assert region(run, "all")["host_seconds"] >= region(run, "fails")["host_seconds"] >= 0.3
    assert region(run, "step 0, eager")["compile_seconds"] > 0 == region(run, "step 1, eager")["compile_seconds"]


@pytest.mark.parametrize(
    ("dispatch", "patterns", "timed"),
    [
        ("fast", ["step 1, e*", "replay 1"], "step 1|replay 1"),
        ("fast", ["resid?al"], "residual"),
        ("slow", ["step 1*", "fails"], "step 1|fails"),
    ],
)
def test_only_the_regions_that_match_are_timed(tmp_path, all_timed, dispatch, patterns, timed):
    options = [word for pattern in patterns for word in ("--only", pattern)]
    run = run_regions(tmp_path, *options, "--record", "run.ttrec", **DISPATCHES[dispatch])
    reference = all_timed(dispatch)
    assert (run["out"], paths(run)) == (reference["out"], paths(reference))
    assert "ttsim: warning" not in run["err"]
    wanted = [path for path in expected_paths(dispatch) if re.search(timed, path)]
    assert timed_paths(run) == wanted
    for launch, other in zip(run["launches"], reference["launches"]):
        assert launch["cycles"] in (None, pytest.approx(other["cycles"], rel=0.05))
    assert region(run, "all")["cycles"] is None
    assert timed_paths(statistics(tmp_path, "replay", "run.ttrec", "--set", "dram.read_latency=500")) == wanted


@either_dispatch
def test_a_replay_has_the_ops_and_regions_and_can_time_some(tmp_path, all_timed, dispatch):
    run = all_timed(dispatch)
    recording = run["folder"] / "run.ttrec"
    replay = statistics(tmp_path, "replay", recording)
    assert [launch["op"] for launch in replay["launches"]] == [launch["op"] for launch in run["launches"]]
    assert paths(replay) == paths(run)
    assert region(replay, "fails")["host_seconds"] == pytest.approx(region(run, "fails")["host_seconds"])

    some = statistics(tmp_path, "replay", recording, "--only", "step 2*", "--only", "step")
    assert timed_paths(some) == [path for path in paths(run) if "step 2" in path]
    assert "warning: no region matches --only 'step'. A pattern must match the whole name" in some["err"]
    assert "The regions are 'all', 'open', 'step 0, eager', 'block', 'residual', 'step 1, eager'" in some["err"]


def test_without_the_inspectors_log_launches_are_named_by_their_calls(tmp_path):
    run = run_regions(tmp_path, "--instant", TT_METAL_INSPECTOR_LOG_RUNTIME_ENTRIES="0")
    assert paths(run) == expected_paths("fast")
    ops = {(op["name"], op["source"]["line"], len(op["inputs"])) for op in (launch["op"] for launch in run["launches"])}
    assert ops == {("ttnn.matmul", line_of("helper"), 2), ("ttnn.add", line_of("operator"), 2)}
    assert run["err"].count("set TT_METAL_INSPECTOR_LOG_RUNTIME_ENTRIES=1") == 1


def test_without_the_hook_launches_have_ops_but_no_lines_and_a_users_own_log_is_kept(tmp_path):
    interpreter, *arguments = python("matmul.py")
    command = ["exec", "--only", "x", "--", interpreter, "-E", *arguments]
    run = statistics(tmp_path, *command, TT_METAL_INSPECTOR_LOG_RUNTIME_ENTRIES="1")
    op = next(launch["op"] for launch in run["launches"] if launch["op"]["name"] == MATMUL)
    assert len(op["inputs"]) == 2 and op.get("source") is None
    assert run["err"].count("launches have no Python lines") == 1
    assert "no region matches --only 'x', so nothing was timed. The program marks no regions" in run["err"]
    assert MATMUL in (tmp_path / "generated/inspector/mesh_workloads_log.yaml").read_text()


@pytest.mark.parametrize(
    ("kernel", "options", "dispatch"),
    [
        ("fault", [], "slow"),
        ("hang", ["--hang-grace", "0.1"], "fast"),
        ("race", ["--check"], "fast"),
        ("misaligned", ["--instant"], "fast"),
    ],
)
def test_a_report_names_the_op_and_the_python_lines(host, kernel, options, dispatch):
    done = host("kernels.py", kernel, options=options, **DISPATCHES[dispatch])
    report = (
        r"own.cpp:\d+\n(.*\n)*?  op: GenericOpDeviceOperation of ttnn.generic_op\n"
        r"(    input \d: \[32, 32\] BFLOAT16, TILE, DRAM INTERLEAVED\n)+"
        r"    in launch at \S*kernels.py:\d+\n      \| .+\n    called from <module> at \S*kernels.py:\d+\n"
    )
    assert re.search(report, done.stderr), done.stderr


def test_a_fault_in_a_trace_names_the_line_that_was_captured(host):
    done = host("late_fault.py")
    assert done.returncode == 125, done.stderr
    assert "op: GenericOpDeviceOperation of ttnn.generic_op, replayed from a trace\n" in done.stderr
    assert f"late_fault.py:{line_of('captured', 'late_fault.py')}\n" in done.stderr


def test_annotations_change_no_cycle_count(tmp_path):
    interpreter, *arguments = python("matmul.py", "trace")
    annotated = statistics(tmp_path, "exec", "--", interpreter, *arguments)
    plain = statistics(
        tmp_path, "exec", "--", interpreter, "-E", *arguments, TT_METAL_INSPECTOR_LOG_RUNTIME_ENTRIES="0"
    )
    assert annotated["launches"][0]["op"]["source"] and not plain["launches"][0].get("op")
    assert [launch["cycles"] for launch in annotated["launches"]] == [launch["cycles"] for launch in plain["launches"]]
