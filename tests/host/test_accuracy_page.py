"""The table and the plot that tests/silicon makes from saved runs."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

SILICON = Path(__file__).resolve().parents[1] / "silicon"
MEASURED = {"a": 100, "b": 200, "c": 400}


def publish(folder: Path, *runs: dict[str, float | None]) -> subprocess.CompletedProcess[str]:
    rows = [f"{name},op_gemm,wormhole,,,{value},ns,B\n" for name, value in MEASURED.items()]
    (folder / "ops.csv").write_text("id,group,arch,board,params,value,unit,grade\n" + "".join(rows))
    command = [sys.executable, "-B", SILICON, ".", "--markdown", "page.md", "--svg", "plot.svg"]
    for number, run in enumerate(runs):
        saved = [{"id": name, "table": "ops", "simulated": value} for name, value in run.items()]
        (folder / f"{number}.json").write_text(json.dumps({"rows": saved}))
        command += ["--load", f"{number}.json"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60, check=False)


def test_a_new_table_replaces_the_old_and_keeps_the_text_around_it(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- errors -->\nold\n<!-- end of errors -->\nafter\n")
    assert publish(tmp_path, {"a": 110, "b": 140}).returncode == 0
    text = page.read_text()
    assert text.startswith("before\n") and text.endswith("after\n") and "old" not in text
    assert "| ops | Wormhole | 2 of 3 | **20.0%** |" in text


def test_the_ethernet_table_is_given_by_group_and_leaves_the_other_tables_alone(tmp_path: Path) -> None:
    rows = "a,eth_ping,wormhole,,,100,ns,B\nb,fabric_ping,wormhole,,,100,ns,B\n"
    (tmp_path / "ethernet.csv").write_text("id,group,arch,board,params,value,unit,grade\n" + rows)
    saved = [{"id": name, "table": "ethernet", "simulated": value} for name, value in (("a", 105), ("b", 80))]
    (tmp_path / "run.json").write_text(json.dumps({"rows": saved}))
    page = tmp_path / "page.md"
    page.write_text("<!-- errors -->\nkept\n<!-- end of errors -->\n")
    command = [sys.executable, "-B", SILICON, ".", "--load", "run.json", "--markdown", page]
    subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60, check=True)
    for words in (
        "kept",
        "| eth_ping | Wormhole | 1 of 1 | **5.0%** |",
        "| fabric_ping | Wormhole | 1 of 1 | **20.0%** |",
    ):
        assert words in page.read_text()


def test_a_later_run_outranks_an_earlier_for_the_rows_that_it_built(tmp_path: Path) -> None:
    assert publish(tmp_path, {"a": 500, "b": 200}, {"a": 130, "b": None, "c": 400}).returncode == 0
    assert "| 3 of 3 | **10.0%** |" in (tmp_path / "page.md").read_text()


def test_the_plot_draws_a_row_that_ran_too_long_above_one_that_ran_too_short(tmp_path: Path) -> None:
    assert publish(tmp_path, {"a": 120, "c": 320}).returncode == 0
    dots = [
        (float(dot.get("cx")), float(dot.get("cy")))
        for dot in ElementTree.parse(tmp_path / "plot.svg").iterfind("{*}circle")
    ]
    (a_x, a_value), (_, a_error), (c_x, c_value), (_, c_error) = dots[:4]
    assert a_x < c_x and a_value > c_value and a_error < c_error


def test_a_saved_run_with_a_value_that_is_no_number_is_refused_by_name(tmp_path: Path) -> None:
    done = publish(tmp_path, {"a": "fast"})
    assert done.returncode == 2 and "0.json is not a file of --json" in done.stderr
