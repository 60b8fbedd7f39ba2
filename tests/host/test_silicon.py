"""tests/silicon, and the simulator's error on the saved slice of the timings from cards."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import RELEASE

TESTS = Path(__file__).resolve().parents[1]
BASELINE = TESTS / "calibration/baseline.csv"
HEADER = "id,group,arch,board,params,value,unit,spread,kind,grade,source\n"


def silicon(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-B", TESTS / "silicon", "--ttsim", RELEASE / "ttsim", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)


def test_the_error_has_not_grown() -> None:
    done = silicon("--baseline", BASELINE)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("arch", ["blackhole", "wormhole"])
def test_each_fitted_timing_names_a_group_of_rows_that_can_be_simulated(arch: str, monkeypatch) -> None:
    monkeypatch.syspath_prepend(TESTS)
    groups = importlib.import_module("calibration.registry").all_groups()
    listed = subprocess.run([RELEASE / "ttsim", "timings", "--json", "--arch", arch], capture_output=True, check=True)
    fitted = [constant for constant in json.loads(listed.stdout)["constants"] if constant["kind"] == "fitted"]
    assert fitted
    assert [constant["key"] for constant in fitted if constant["fitted_to"]["group"] not in groups] == []


def test_a_worse_model_fails_the_baseline() -> None:
    done = silicon("--baseline", BASELINE, "--id", "rv_bare.bh.l1_self_l0off", "--set", "core.l1_load_latency=10")
    assert done.returncode == 1
    assert "grew from 0.0% to 25.0%" in done.stderr


def test_workloads_come_from_params_and_no_row_is_dropped(tmp_path: Path) -> None:
    body = '"body=8 x (mul by 5 on one register, 3 addi on one register); core=NCRISC"'
    (tmp_path / "mine.csv").write_text(
        f"{HEADER}a,rv_bare,wormhole,,{body},5,cycles/op,,measured,A,\n"
        "b,rv_bare,wormhole,,body=8 x sh1add on one register; core=BRISC,1,cycles/op,,measured,A,\n"
        "c,rv_bare,wormhole,,core=BRISC,1,cycles/op,,measured,B,\n"
        "d,novel,blackhole,,,1,cycles,,measured,C,\n"
    )
    done = silicon(tmp_path, "--json", tmp_path / "out.json")
    assert done.returncode == 0
    rows = json.loads((tmp_path / "out.json").read_text())["rows"]
    # Two cycles for the product, three for the sums, and two of loop control for the eight.
    assert rows[0] == {"id": "a", "table": "mine", "arch": "wormhole", "grade": "A", "measured": 5, "simulated": 5.25}
    assert [row["simulated"] for row in rows[1:]] == [None] * 3
    for words in ("3 workloads were not built", "sh1add", "params has no `body`", "the group `novel`"):
        assert words in done.stdout


def test_a_ping_crosses_its_link_twice_and_a_stream_that_does_not_fit_is_named(tmp_path: Path) -> None:
    (tmp_path / "mine.csv").write_text(
        f"{HEADER}a,eth_ping,wormhole,,bytes=64; to_worker=no,1,ns,,measured,B,\n"
        "b,eth_stream,wormhole,,bytes=8192; directions=2; to_worker=no; slots=16,1,GB/s,,measured,B,\n"
    )
    times = []
    for latency in 400, 900:
        done = silicon(tmp_path, "--json", tmp_path / "out.json", "--set", f"ethernet.latency={latency}")
        assert "b: the messages do not fit in L1" in done.stdout
        times.append(json.loads((tmp_path / "out.json").read_text())["rows"][0]["simulated"])
    # Each end looks at its flag every few cycles.
    assert times[1] - times[0] == pytest.approx(1000, abs=20)


def test_a_table_with_a_bad_value_is_refused_by_name(tmp_path: Path) -> None:
    (tmp_path / "mine.csv").write_text(f"{HEADER}a,rv_bare,wormhole,,,fast,cycles,,measured,A,\n")
    done = silicon(tmp_path)
    assert (done.returncode, "row a: the value 'fast'" in done.stderr) == (2, True)
