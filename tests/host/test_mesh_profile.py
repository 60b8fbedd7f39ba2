"""The profiler's outputs on several chips."""

import csv
import json
import subprocess
import sys
from itertools import groupby, pairwise
from pathlib import Path

import pipelines
import pytest
from conftest import PROGRAMS, RELEASE, host_environment, python
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

# Fixtures.
elfs, ring = pipelines.elfs, pipelines.ring

TOOLS = Path(sys.prefix) / "tools/bin"
PART_BYTES = 4096


def succeed(folder, *command):
    done = subprocess.run(
        command, cwd=folder, env=host_environment(), capture_output=True, text=True, timeout=900, check=False
    )
    assert done.returncode == 0, done.stderr
    return done


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def launches_of(stats):
    """The parts of each launch."""
    return [list(parts) for _, parts in groupby(stats["launches"], lambda part: part["index"])]


def longest(parts):
    return max(part["cycles"] for part in parts)


def end(parts):
    return max(part["start"] + part["cycles"] for part in parts)


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """The folder, statistics and `--top` of mesh_steps.py on an n300, where a cycle is a nanosecond."""
    folder = tmp_path_factory.mktemp("steps")
    options = "--board n300 --record job.ttrec --top 5 --stats s.json --stats-csv s.csv --ops-csv ops.csv"
    options += " --visualizer report --noc-trace noc"
    done = succeed(folder, RELEASE / "ttsim", "exec", *options.split(), "--", *python("mesh_steps.py"))
    return folder, json.loads((folder / "s.json").read_text()), " ".join(done.stderr.split())


def test_an_op_is_one_launch_with_a_part_on_each_chip_that_runs_it(steps):
    _, stats, _ = steps
    launches = launches_of(stats)
    assert [[part["chip"] for part in parts] for parts in launches] == 6 * [[0, 1]] + [[1]]
    assert [parts[0]["index"] for parts in launches] == list(range(7))
    found = [{(part["op"]["name"][:3], part["regions"][0]["name"]) for part in parts} for parts in launches]
    expected = [(op, region) for region in ["first", "replay 0", "replay 1"] for op in ["Bin", "All"]]
    assert found == [{pair} for pair in [*expected, ("Bin", "alone")]]
    assert (stats["chips"], stats["link_changes"]) == (2, [])
    assert all(len(json.dumps(part, separators=",:")) < 5000 for part in stats["launches"])


def test_totals_count_a_launch_once_with_its_slowest_chip(steps):
    _, stats, top = steps
    launches = launches_of(stats)
    assert f"7 launches of {sum(map(longest, launches)):,} cycles in all" in top
    assert "is the slowest of 2" in top and "busiest Ethernet link" in top
    addition, gather = launches[4:6]
    [region] = [region for region in stats["regions"] if region["name"] == "replay 1"]
    assert (region["launches"], region["cycles"]) == (2, longest(addition) + end(gather) - end(addition))
    # Wormhole's dispatchers are on Ethernet tiles here. The last op follows a read.
    assert [part["gap"]["cause"] for part in gather + launches[6]] == ["dispatch", "dispatch", "host"]


def test_each_chip_sends_its_half_of_a_gather_and_nothing_in_an_addition(steps):
    folder, stats, _ = steps
    addition, gather = launches_of(stats)[4:6]
    assert all(2048 <= part["ethernet"][key] < 2560 for part in gather for key in ["sent_bytes", "received_bytes"])
    assert all(part["ethernet"]["wait"] > 0.1 for part in gather)
    assert all(set(part["ethernet"].values()) == {0} for part in addition)
    assert stats["ethernet_bytes"] >= sum(part["ethernet"]["sent_bytes"] for part in stats["launches"])
    found = [(int(row["chip"]), int(row["ethernet_sent_bytes"])) for row in rows_of(folder / "s.csv")]
    assert found == [(part["chip"], part["ethernet"]["sent_bytes"]) for part in stats["launches"]]


def test_tt_perf_report_merges_the_chips_and_tt_npe_would_group_their_traces(steps):
    folder, stats, _ = steps
    launches = launches_of(stats)
    succeed(folder, TOOLS / "tt-perf-report", "ops.csv", "--no-summary", "--csv", "out.csv")
    merged = [1000 * float(row["Device Time"]) for row in rows_of(folder / "out.csv")]
    # It takes the mean of a collective's parts.
    means = [sum(part["cycles"] for part in parts) / len(parts) for parts in launches]
    assert merged == pytest.approx([means[n] if n % 2 else longest(parts) for n, parts in enumerate(launches)], abs=1)

    for parts in launches:
        for part in parts:
            number = (part["index"] + 1) << 10 | part["chip"]
            name = f"noc/noc_trace_dev{part['chip']}_{part['op']['name']}_ID{number}.json"
            events, first = json.loads((folder / name).read_text()), min(it["start"] for it in parts)
            assert {event["src_device_id"] for event in events} == {part["chip"]}
            assert min(event["timestamp"] for event in events) == end(parts) - first + part["start"] - first
    assert json.loads((folder / "noc/topology.json").read_text())["cluster_type"] == "N300"
    found = json.loads(succeed(folder, TOOLS / "python", "-B", PROGRAMS / "visualizer.py", "report").stdout)
    assert len([row for row in found["report"] if row["op_type"] != "signpost"]) == len(launches)


@pytest.mark.parametrize(("choice", "timed"), [(["--timed", "1,4,6"], [1, 4, 6]), (["--only", "replay 0"], [2, 3])])
def test_a_chosen_launch_is_timed_on_all_its_chips(steps, choice, timed):
    folder, stats, _ = steps
    done = succeed(folder, RELEASE / "ttsim", "replay", "job.ttrec", "--stats", "some.json", *choice)
    parts = json.loads((folder / "some.json").read_text())["launches"]
    found = [(part["index"], part["chip"]) for part in parts if part["cycles"]]
    assert found == [(part["index"], part["chip"]) for part in stats["launches"] if part["index"] in timed]
    assert "warning" not in done.stderr


def test_a_slow_link_limits_the_gathers_alone_and_a_comparison_says_so(steps):
    folder, stats, _ = steps
    succeed(folder, RELEASE / "ttsim", "replay", "job.ttrec", "--stats", "slow.json", "--link", "0-1,gbit=1")
    slow = json.loads((folder / "slow.json").read_text())
    assert slow["link_changes"] == ["0:8,gbit=1", "0:9,gbit=1"]
    for part in slow["launches"]:
        assert part["verdict"]["text"].startswith("Ethernet-bound") == ("Gather" in part["op"]["name"]), part
    table = succeed(folder, RELEASE / "ttsim", "diff", "s.json", "slow.json").stdout
    assert "B on 2 wormhole chips at 1,000 MHz with --link 0:8,gbit=1 --link 0:9,gbit=1" in table
    sums = [f"{sum(map(longest, launches_of(run))):,}" for run in [stats, slow]]
    assert table.splitlines()[-1].split()[:2] == sums


@pytest.mark.parametrize(
    ("change", "verdict"), [("gbit=1", "Ethernet-bound: channel"), ("delay=100000", "Bound by waits for other chips")]
)
def test_a_verdict_tells_a_full_link_from_a_long_one(ring, change, verdict):
    assert all(part["verdict"]["kind"] != "ethernet" for part in ring("")["launches"])
    parts = ring(f"--link 0-1,{change}")["launches"]
    assert len(parts) == 2 and all(part["verdict"]["text"].startswith(verdict) for part in parts), parts
    assert {part["verdict"]["kind"] for part in parts} == {"ethernet"}


def test_perfetto_has_each_chips_launch_and_what_its_links_bring(ring, tmp_path):
    parts = ring("--board t3k --perfetto p.pftrace --stats-detail")["launches"]
    packets = Trace.FromString((tmp_path / "p.pftrace").read_bytes()).packet
    declared = [packet.track_descriptor for packet in packets if packet.HasField("track_descriptor")]
    tracks = {track.uuid: track for track in declared}
    assert len(tracks) == len(declared) and len(parts) == 8

    def events(chip, name):
        [root] = [track for track in declared if track.name == f"wormhole, chip {chip}"]
        [track] = [track for track in declared if track.parent_uuid == root.uuid and track.name == name]
        return [packet for packet in packets if packet.track_event.track_uuid == track.uuid]

    for part in parts:
        begin, finish = events(part["chip"], "launches")
        assert finish.track_event.type == TrackEvent.TYPE_SLICE_END
        assert (begin.timestamp, finish.timestamp) == (part["start"], part["start"] + part["cycles"])
        link = max(part["ethernet_links"], key=lambda link: link["received"]["bytes"])
        assert link["received"]["bytes"] == pytest.approx(7 * PART_BYTES, rel=0.02)
        samples = events(part["chip"], f"Ethernet channel {link['channel']}, from chip {link['peer']}")
        area = sum(a.track_event.counter_value * (b.timestamp - a.timestamp) for a, b in pairwise(samples))
        assert area / 1000 == pytest.approx(link["received"]["bytes"], rel=0.01)
