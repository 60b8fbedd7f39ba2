"""The tables and files that tell of a TT-NN run in ops, lines and regions, and Tenstorrent's tools on those files."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import pipelines
import pytest
from conftest import PROGRAMS, RELEASE, host_environment, python
from pipelines import MARKUP, Pipeline, ttsim

# Fixtures.
elfs, run = pipelines.elfs, pipelines.run

TOOLS = Path(sys.prefix) / "tools/bin"
CYCLES_PER_MICROSECOND = 1350
TRACED = "=Matmul, traced"
SOURCE = (PROGRAMS / "regions.py").read_text().splitlines()
MATMUL_LINE = next(number for number, text in enumerate(SOURCE, 1) if "ttnn.matmul" in text)


def succeed(folder, *command):
    done = subprocess.run(
        command, cwd=folder, env=host_environment(), capture_output=True, text=True, timeout=900, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The folder of one run of regions.py, its statistics, and its stderr."""
    folder = tmp_path_factory.mktemp("model")
    options = "--top 3 --stats s.json --stats-csv s.csv --ops-csv ops.csv --visualizer report --noc-trace noc"
    done = succeed(folder, RELEASE / "ttsim", "exec", *options.split(), "--", *python("regions.py"))
    return folder, json.loads((folder / "s.json").read_text()), done.stderr


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def perf_report(folder, *options):
    succeed(folder, TOOLS / "tt-perf-report", "ops.csv", "--no-summary", "--csv", "out.csv", *options)
    return rows_of(folder / "out.csv")


def visualizer(folder):
    return json.loads(succeed(folder, TOOLS / "python", "-B", PROGRAMS / "visualizer.py", "report").stdout)


def test_a_regions_cycles_are_its_launches_and_the_dispatch_between_them(model):
    folder, stats, _ = model
    launches = stats["launches"]
    assert [launch["gap"] and launch["gap"]["cause"] for launch in launches[3:]] == ["host", "dispatch", "dispatch"]
    assert [region["name"] for region in stats["regions"]] == ["token 1", TRACED]
    assert stats["regions"][1]["cycles"] == launches[5]["start"] + launches[5]["cycles"] - launches[3]["start"]
    assert (folder / "s.json").stat().st_size < 5000 * len(launches) and "tiles" not in launches[0]
    row = rows_of(folder / "s.csv")[4]
    assert (row["op"], row["shapes"], row["region"]) == (
        "MatmulDeviceOperation",
        "64x64 bf16, 64x64 bf16",
        "'" + TRACED,
    )
    assert row["line"].endswith(f"regions.py:{MATMUL_LINE}") and int(row["gap"]) == launches[4]["gap"]["cycles"]


def test_top_gives_each_regions_rate_and_the_dearest_ops_with_their_lines(model):
    _, stats, stderr = model
    table = stderr[stderr.index("ttsim: 6 launches") : stderr.index("ttsim: wrote")]
    for region in stats["regions"]:
        rate = round(CYCLES_PER_MICROSECOND * 1e6 / region["cycles"])
        assert re.search(rf"\n  {region['name']} +3 +[\d.]+ µs +{rate:,} +\d+% +[\d.]+ .?s +(host|device)\n", table), (
            table
        )
    assert re.search(rf" 4 .* Matmul\n +64x64 bf16, 64x64 bf16 at regions.py:{MATMUL_LINE}\b", table), table
    assert re.search(rf" 4 +regions.py:{MATMUL_LINE} in step: Matmul\n", table), table
    assert "gaps between ops" in table and "|token 1" in table
    assert all(len(line) <= 80 for line in table.splitlines() if not line.startswith("ttsim: note")), table


def test_tt_perf_report_reads_the_whole_run_and_each_region(model):
    folder, stats, _ = model
    rows = perf_report(folder)
    assert [row["OP Code"] for row in rows] == 2 * [
        *2 * ["MatmulDeviceOperation 64 x 64 x 64"],
        "BinaryNgDeviceOperation",
    ]
    for row, launch in zip(rows, stats["launches"], strict=True):
        assert float(row["Device Time"]) == pytest.approx(launch["cycles"] / CYCLES_PER_MICROSECOND, abs=0.001)
        assert int(row["Cores"]) == launch["tile_count"]
    assert rows[3]["Op-to-Op Gap"] == ""
    gap = stats["launches"][4]["gap"]["cycles"] / CYCLES_PER_MICROSECOND
    assert float(rows[4]["Op-to-Op Gap"]) == pytest.approx(gap, abs=0.001)
    matmul = rows[0]
    assert re.fullmatch(r"(LoFi|HiFi\d) BF16 x BF16 => BF16", matmul["Math Fidelity"])
    assert float(matmul["FLOPs"]) == pytest.approx(2 * 64**3 / float(matmul["Device Time"]) / 1e6)
    assert matmul["Input 0 Memory"] == "DEV_0_DRAM_INTERLEAVED"
    first = perf_report(folder, "--start-signpost", "token 1", "--end-signpost", "token 1")
    assert [row["ID"] for row in first] == [row["ID"] for row in rows[:3]]


def test_ttnn_visualizer_reads_the_folder_and_tt_npe_would_number_the_ops_alike(model):
    folder, _, _ = model
    found = visualizer(folder)
    assert found["chip"] == {"ARCH": "blackhole", "CHIP_FREQ[MHz]": "1350", "Max Compute Cores": "140"}
    assert [it["op_code"] for it in found["signposts"]] == ["(whole run)", "token 1", "'" + TRACED.lower()]
    ops = [row for row in found["report"] if row["op_type"] != "signpost"]
    names = {f"noc_trace_dev0_{op['raw_op_code']}_ID{int(float(op['global_call_count']))}.json" for op in ops}
    assert len(ops) == 6 and names == {path.name for path in folder.glob("noc/noc_trace*")}


def test_diff_fails_past_its_threshold_and_names_the_op_and_the_region(model):
    folder, stats, _ = model
    slower = json.loads(json.dumps(stats))
    slower["launches"][5]["cycles"] *= 2
    slower["regions"][1]["cycles"] += stats["launches"][5]["cycles"]
    (folder / "slower.json").write_text(json.dumps(slower))
    done = ttsim(folder, "diff s.json slower.json --fail-above 2%")
    assert done.returncode == 1 and re.search(r"same +3 +token 1\n", done.stdout), done.stdout
    assert f"region {TRACED} takes" in done.stderr and "BinaryNg 64x64 bf16, 64x64 bf16 takes" in done.stderr
    for arguments, status in [("slower.json s.json --fail-above 0", 0), ("s.json s.json --fail-above nan", 2)]:
        assert ttsim(folder, f"diff {arguments}").returncode == status


@pytest.mark.parametrize(
    ("name", "arch", "board"),
    [(MARKUP, "blackhole", "p100"), ("MyMatmul", "wormhole", "n150"), ("NA", "blackhole", "p150")],
)
def test_the_tools_read_a_job_with_no_op_whatever_its_name(run, tmp_path, name, arch, board):
    [launch] = run(Pipeline(rounds=2, name=name), f"--ops-csv ops.csv --visualizer report --board {board}", arch)[
        "launches"
    ]
    [row] = perf_report(tmp_path)
    assert row["OP Code"].lstrip("'").lower() == name.lower().replace("\x1b", "?")
    if arch == "wormhole":
        assert float(row["Device Time"]) == launch["cycles"] / 1000
        found = visualizer(tmp_path)
        zones = {zone["risc"].lower().replace("_", ""): zone["total_cycles"] for zone in found["zones"]}
        assert zones == {core["core"]: core["cycles"] for core in launch["tiles"][0]["cores"]}
        assert not any(found["unpaired"].values())
