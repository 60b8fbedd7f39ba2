"""What makes the manual's tables of figures: the pages' marks, the blind rows, the outliers, and the suites' judges."""

import json
import re
import shutil
import subprocess
import sys
from fnmatch import filter as matching
from pathlib import Path

import pytest
from conftest import RELEASE

TESTS = Path(__file__).resolve().parents[1]
sys.path.append(str(TESTS))

import pages
from acceptance.run_faults import judge_fault, judge_twin
from calibration import blind, publish
from calibration.report import Result
from calibration.rows import read_folder

ROWS = read_folder(TESTS / "calibration/tables")
KERNEL = TESTS / "acceptance/faults/kernels/cb_no_producer.cpp"
SITE = next(n for n, line in enumerate(KERNEL.read_text().splitlines(), 1) if line.endswith("// fault site"))


def test_updating_a_table_keeps_its_other_cells_and_the_text_around_it(tmp_path):
    page, heading = tmp_path / "page.md", ["Measure", "A", "B"]
    page.write_text("before\n<!-- t -->\n<!-- end of t -->\nafter\n")
    pages.update_table(page, "t", heading, {"x": {"A": "1"}, "y": {"A": "2", "B": "3"}})
    pages.update_table(page, "t", heading, {"z": {"B": "4"}, "y": {"A": "5"}})
    table = "| Measure | A | B |\n|---|--:|--:|\n| x | 1 |  |\n| y | 5 | 3 |\n| z |  | 4 |\n"
    assert page.read_text() == f"before\n<!-- t -->\n\n{table}\n<!-- end of t -->\nafter\n"


def test_a_page_without_the_end_mark_is_refused_and_left_alone(tmp_path):
    (page := tmp_path / "page.md").write_text("<!-- t -->\ntext\n")
    with pytest.raises(pages.BadPage, match="end of t"):
        pages.replace_block(page, "t", ["new"])
    assert page.read_text() == "<!-- t -->\ntext\n"


def test_the_blind_table_covers_the_130_rows_and_names_its_commit():
    results = [Result(row, row.measured * 1.1) for row in ROWS if blind.kind_of(row)]
    assert blind.table(results)[-1] == (
        f"Over all 130 rows, on commit {blind.COMMIT}, the mean error is 10.0% and the median 10.0%."
    )


def test_every_pattern_in_the_tables_of_outliers_names_a_row():
    lines = (TESTS.parent / "docs/accuracy.md").read_text().splitlines()
    entries = [found["rows"] for line in lines if (found := publish.OUTLIER.match(line))]
    globs = [glob for entry in entries for glob in re.findall(r"`([^`]+)`", entry)]
    assert globs and [glob for glob in globs if not matching((row.id for row in ROWS), glob)] == []


def test_an_outliers_error_is_refreshed_only_if_its_rows_were_run(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("| `noc_place.*` | +1% | Why |\n| `op_layer.*` | +2% | Why |\n")
    first, second = (row for row in ROWS if row.group == "noc_place")
    publish.refresh_outliers(page, [Result(first, first.measured * 1.25), Result(second, second.measured / 2)])
    assert page.read_text() == "| `noc_place.*` | -50 to +25% | Why |\n| `op_layer.*` | +2% | Why |\n"


@pytest.mark.parametrize(
    ("lines", "passes"),
    [
        (["ttsim: error: hang", f"  at cb_no_producer.cpp:{SITE}"], True),
        (["ttsim: error: hang", f"  at cb_no_producer.cpp:{SITE}0"], False),
        (["ttsim: error: race", f"  at cb_no_producer.cpp:{SITE}"], False),
        (["ttsim: error: hang", f"cb_no_producer.cpp:{SITE}:1: warning: unused"], False),
    ],
)
def test_a_faulty_kernel_passes_only_if_the_report_names_its_line_and_cause(lines, passes):
    assert judge_fault(KERNEL, "hang", 125, lines)[0] == passes


def test_a_twin_fails_on_any_complaint():
    assert judge_twin(0, ["host: right numbers"])[0]
    assert not judge_twin(0, ["ttsim: warning: odd", "host: right numbers"])[0]


def test_a_workload_fails_if_its_golden_differs_or_is_missing(tmp_path, execute):
    shutil.copytree(TESTS / "acceptance", tmp_path / "acceptance")
    for name in ("accept", "arguments.py", "builds.py", "pages.py"):
        shutil.copy(TESTS / name, tmp_path)
    (tmp_path / "host").symlink_to(TESTS / "host")
    goldens = tmp_path / "acceptance/workloads/golden/blackhole.txt"
    changed = re.sub(r"\w+(?=  round_trip_l1\n)", "0" * 64, goldens.read_text())
    goldens.write_text(re.sub(r"\w+  round_trip_dram\n", "", changed))
    options = [
        "--sim",
        RELEASE / "libttsim.so",
        "--json",
        "run.json",
        "open_device",
        "round_trip_dram",
        "round_trip_l1",
    ]
    assert execute([sys.executable, "-B", "accept", "ttnn", *options]).returncode == 1
    passed = {case["name"]: case["passed"] for case in json.loads((tmp_path / "run.json").read_text())["cases"]}
    assert passed == {"open_device": True, "round_trip_dram": False, "round_trip_l1": False}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["accept", "ttnn", "--record"], "--record needs --sim"),
        (
            ["accept", "faults", "--sim", RELEASE / "libttsim.so", "--arch", "wormhole", "late_reset"],
            "no case late_reset",
        ),
        (["accept", "all", "--sim", RELEASE / "libttsim.so", "nothing"], "no row matches nothing"),
        (["speed", "--parts", "bench"], "need a library for each of blackhole, wormhole"),
        (["silicon", "--blind", "--set", "noc.hop_cycles=1"], "runs its own commit unchanged"),
    ],
)
def test_bad_usage_is_refused_by_its_cause(command, cause):
    script, *arguments = command
    done = subprocess.run(
        [sys.executable, "-B", TESTS / script, *arguments], capture_output=True, text=True, check=False
    )
    assert done.returncode == 2 and cause in done.stderr, done.stderr
