"""Statistics, verdicts and traces."""

import csv
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pipelines
import pytest
from conftest import SLOW, Host
from page_data import source_places
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from pipelines import BOUND, MARKUP, Json, Pipeline, ttsim

# Fixtures.
elfs, run = pipelines.elfs, pipelines.run

CHIPS = ["blackhole", "wormhole"]
OUTPUTS = "--stats-csv s.csv --profile p.html --perfetto p.pftrace --noc-trace noc --top 1"


def relieved(job: Pipeline, resource: str, arch: str) -> Pipeline:
    """The job with about twice as much of one resource."""
    dram, flit, banks = {"blackhole": (94_000, 128, 8), "wormhole": (44_000, 64, 4)}[arch]
    return {
        "dram": replace(job, options=f"{job.options} --set dram.bytes_per_kilocycle={dram}"),
        "link": replace(job, options=f"{job.options} --set noc.flit_bytes={flit} --set l1.noc_width={banks}"),
        "math": replace(job, fidelity=job.fidelity // 2),
        "buffer": replace(job, batches=2 * job.batches),
    }[resource]


def cores_of(launch: Json) -> list[Json]:
    return [core for tile in launch["tiles"] for core in tile["cores"]]


def assert_adds_up(launch: Json) -> None:
    cores = cores_of(launch)
    assert all(sum(core["causes"].values()) == core["cycles"] for core in cores)
    assert sum((Counter(core["causes"]) for core in cores), Counter()) == launch["causes"]
    assert min(core["start"] for core in cores) == launch["start"]
    assert max(core["start"] + core["cycles"] for core in cores) == launch["start"] + launch["cycles"]


@pytest.mark.parametrize("arch", CHIPS)
@pytest.mark.parametrize("limit", BOUND)
def test_a_verdict_names_the_one_resource_whose_relief_helps(run: Callable[..., Json], limit: str, arch: str) -> None:
    [launch] = run(BOUND[limit], arch=arch)["launches"]
    assert launch["verdict"]["kind"] == limit, launch["verdict"]
    assert_adds_up(launch)
    times = {it: run(relieved(BOUND[limit], it, arch), arch=arch)["cycles"] / launch["cycles"] for it in BOUND}
    assert times.pop(limit) < 0.85, times
    assert min(times.values()) > 0.95, times


def test_the_evidence_is_the_traffic_and_the_waits_that_the_program_makes(run: Callable[..., Json]) -> None:
    [launch] = run(BOUND["dram"])["launches"]
    assert [channel["read_bytes"] for channel in launch["dram"]] == [4 * 24 * 16384] + 7 * [0]
    assert "channel 0" in launch["verdict"]["text"]
    for reader in [core for core in cores_of(launch) if core["core"] == "ncrisc"]:
        assert (reader["noc_commands"], reader["noc_bytes"]) == (24, 24 * 16384)
        assert reader["causes"]["noc_barrier"] > 0.8 * reader["cycles"]

    # All four transfers cross the link from the fourth column, each with a header and 256 flits of data.
    [launch] = run(BOUND["link"])["launches"]
    [link] = [it for it in launch["links"] if (it["noc"], it["place"], it["port"]) == (0, [4, 2], "x")]
    assert link["flits"] == 4 * 24 * 257
    assert "NoC 0's link along the row from (4,2)" in launch["verdict"]["text"]

    [launch] = run(BOUND["buffer"])["launches"]
    causes = {core["core"]: core["causes"] for core in cores_of(launch)}
    assert causes["trisc0"]["running"] > 24 * 1500 and causes["ncrisc"]["cb0_space"] > 23 * 1500
    assert causes["trisc0"]["cb0_data"] > 24 * 1000 and causes["ncrisc"]["noc_barrier"] > 24 * 1000
    assert [(it["pages"], it["peak"]) for it in launch["tiles"][0]["buffers"]] == [(4, 4)]


@pytest.mark.parametrize("arch", CHIPS)
def test_profiling_changes_no_cycle_and_no_way_of_simulating_changes_it(
    run: Callable[..., Json], tmp_path: Path, arch: str
) -> None:
    job = Pipeline(tiles="0-3,0-3", rounds=3, bytes=2048)
    stats = run(job, "--threads 1", arch)
    for options in ["--threads 3", "--plain", OUTPUTS]:
        assert {**run(job, options, arch), "stderr": ""} == stats, options
    unprofiled = ttsim(tmp_path, f"run job.toml --arch {arch}").stderr
    assert f"ttsim: {stats['cycles']:,} cycles" in unprofiled and f"{stats['instructions']:,} instr" in unprofiled


@pytest.mark.parametrize(
    ("job", "status"),
    [
        (Pipeline(options="--max-cycles 3000"), 124),
        (Pipeline(bytes=2 << 20), 125),
    ],
)
def test_a_run_that_is_cut_short_leaves_every_output(
    run: Callable[..., Json], tmp_path: Path, job: Pipeline, status: int
) -> None:
    stats = run(job, OUTPUTS, status=status)
    [launch] = stats["launches"]
    assert not launch["finished"] and "cut short" in " ".join(stats["stderr"].split())
    assert_adds_up(launch)
    assert (tmp_path / "p.html").read_text().endswith("</script>\n")
    assert len(slices(Trace.FromString((tmp_path / "p.pftrace").read_bytes()))["launches"]) == 1
    assert (
        len(list((tmp_path / "noc").glob("noc_trace*"))) == 1
        and len((tmp_path / "s.csv").read_text().splitlines()) == 2
    )


def test_a_hang_is_put_down_to_the_wait_that_never_ends(run: Callable[..., Json], tmp_path: Path) -> None:
    run(Pipeline(rounds=4))
    manifest = tmp_path / "job.toml"
    manifest.write_text(manifest.read_text().replace("[[kernel]]", "[[kernel]]\ncore = 'ncrisc'"))
    assert ttsim(tmp_path, "run job.toml --stats s.json --stats-detail").returncode == 125
    [launch] = json.loads((tmp_path / "s.json").read_text())["launches"]
    assert not launch["finished"] and "cb0_space" in launch["causes"]
    assert_adds_up(launch)


def test_an_output_that_cannot_be_written_is_an_error_that_loses_no_other(
    run: Callable[..., Json], tmp_path: Path
) -> None:
    stats = run(Pipeline(rounds=1), "--perfetto /dev/full", status=2)
    assert len(stats["launches"]) == 1 and "cannot write /dev/full: No space left" in stats["stderr"]
    for options, cause in [
        ("--profile nowhere/p.html", "directory does not exist"),
        ("--noc-trace job.toml", "cannot write job.toml"),
        ("--stats a --perfetto ./a", "two outputs"),
    ]:
        done = ttsim(tmp_path, f"run job.toml {options}")
        assert done.returncode == 2 and cause in done.stderr and "cycles" not in done.stderr, done.stderr


def slices(trace: Trace) -> dict[str, list[tuple[int, str, int]]]:
    """The depth, name and nanoseconds of each slice, by the names of its track and that track's tile."""
    tracks, stacks, found = {}, defaultdict(list), defaultdict(list)
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id == 1
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid not in tracks
            parent = tracks[track.parent_uuid] if track.parent_uuid else ""
            tracks[track.uuid] = f"{parent} {track.name}" if parent.startswith("tile") else track.name
    for packet in sorted((it for it in trace.packet if it.HasField("track_event")), key=lambda it: it.timestamp):
        event, track = packet.track_event, tracks[packet.track_event.track_uuid]
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            stacks[track].append((event.name, packet.timestamp))
        elif event.type == TrackEvent.TYPE_SLICE_END:
            name, begin = stacks[track].pop()
            found[track].append((len(stacks[track]), name, packet.timestamp - begin))
        else:
            found[track].append((0, "counter", event.counter_value))
    assert not any(stacks.values())
    return found


def test_perfettos_schema_decodes_a_trace_that_agrees_with_the_statistics(
    run: Callable[..., Json], tmp_path: Path
) -> None:
    # At Wormhole's clock a cycle is a nanosecond.
    [launch] = run(BOUND["dram"], "--perfetto p.pftrace", "wormhole")["launches"]
    written = (tmp_path / "p.pftrace").read_bytes()
    trace = Trace.FromString(written)
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == len(written)
    found = slices(trace)
    assert found["launches"] == [(0, "pipeline", launch["cycles"])]
    assert launch["verdict"]["text"].encode() in written
    for tile in launch["tiles"]:
        name = "tile {},{}".format(*tile["tile"])
        for core in tile["cores"]:
            *waits, kernel = found[f"{name} {core['core'].upper()}"]
            assert kernel == (0, "pipeline", core["cycles"]) and {depth for depth, _, _ in waits} == {1}
            spent = sum((Counter({cause: cycles}) for _, cause, cycles in waits), Counter())
            assert {**spent, "running": core["causes"]["running"]} == core["causes"]
        assert max(pages for _, _, pages in found[f"{name} circular buffer 0"]) == tile["buffers"][0]["peak"]
        assert max(busy for _, _, busy in found[f"{name} FPU"]) > 50
    assert max(rate for _, _, rate in found["DRAM"]) >= launch["dram"][0]["gb_per_s"] - 1


def test_a_noc_trace_has_each_command_in_the_order_and_terms_of_tt_npe(
    run: Callable[..., Json], tmp_path: Path
) -> None:
    [launch] = run(BOUND["link"], "--noc-trace noc")["launches"]
    # tt-npe skips ID 0, and shifts the others right by 10.
    events = json.loads((tmp_path / "noc/noc_trace_dev0_pipeline_ID1024.json").read_text())
    assert events == sorted(events, key=lambda it: (it["sx"], it["sy"], it["proc"], it["timestamp"]))
    fields = ["type", "proc", "noc", "sx", "sy", "dx", "dy", "num_bytes"]
    commands = Counter(tuple(event[field] for field in fields) for event in events if "type" in event)
    pairs = [(5, 1), (6, 2), (7, 3), (10, 4)]
    assert commands == {("READ", "NCRISC", "NOC_0", reader, 2, source, 2, 16384): 24 for reader, source in pairs}
    assert [event["zone_phase"] for event in events if "zone" in event] == 12 * ["ZONE_START", "ZONE_END"]
    # It drops all that follows a timestamp of over twice the one before.
    times = [event["timestamp"] for event in events]
    assert max(times) - min(times) == launch["cycles"] and max(times) <= 2 * min(times)


def test_the_topology_names_the_chip_and_does_not_replace_anothers(run: Callable[..., Json], tmp_path: Path) -> None:
    topology = tmp_path / "noc/topology.json"
    for arch, board in [("blackhole", "p150"), ("blackhole", "p100"), ("wormhole", "n150")]:
        run(Pipeline(rounds=1), f"--noc-trace noc --board {board}", arch)
        found = json.loads(topology.read_text())
        assert (found["cluster_type"], found["fabric_config"]) == (board.upper(), "DISABLED")
    topology.write_text("{}")
    assert "topology.json was not written by ttsim" in run(Pipeline(rounds=1), "--noc-trace noc")["stderr"]
    assert topology.read_text() == "{}"


def test_diff_sets_launches_side_by_side_and_refuses_other_files(run: Callable[..., Json], tmp_path: Path) -> None:
    a, b = run(BOUND["buffer"]), run(replace(BOUND["buffer"], batches=2))
    [slow], [fast] = a["launches"], b["launches"]
    a["launches"] = [{**slow, "kernels": ["old"]}, {**slow, "index": 1}]
    b["launches"] = [fast, {**fast, "index": 1, "kernels": ["other"]}]
    for name, contents in [("a", a), ("b", b), ("later", {**a, "version": 4}), ("list", [])]:
        (tmp_path / name).write_text(json.dumps(contents))
    rows = [re.split(r"\s{2,}", row.strip()) for row in ttsim(tmp_path, "diff a b").stdout.splitlines()]
    before, after = f"{slow['cycles']:,}", f"{fast['cycles']:,}"
    assert rows[1] == ["0", "-", before, "-", "gone", "buffer", "old"]
    assert rows[2][:6] == ["1", "0", before, after, f"{fast['cycles'] / slow['cycles'] - 1:+.1%}", "buffer -> core"]
    assert rows[3] == ["-", "1", "-", after, "new", "core", "other"]
    for name, cause in [("later", "version 4"), ("list", "--stats"), ("job.toml", "--stats"), ("none", "No such file")]:
        done = ttsim(tmp_path, f"diff a {name}")
        assert done.returncode == 2 and f"error: {name}: " in done.stderr and cause in done.stderr, done.stderr


def test_a_kernels_name_stays_text_in_every_output(run: Callable[..., Json], tmp_path: Path) -> None:
    stats = run(Pipeline(rounds=2, name=MARKUP), OUTPUTS)
    assert stats["launches"][0]["kernels"] == [MARKUP]
    assert "=<!--<script>" in stats["stderr"] and "\x1b" not in stats["stderr"]
    with (tmp_path / "s.csv").open(newline="") as file:
        [row] = csv.DictReader(file)
    assert (row["kernels"], int(row["cycles"])) == ("'" + MARKUP, stats["launches"][0]["cycles"])
    assert int(row["cb_data"]) == stats["launches"][0]["causes"]["cb0_data"]
    assert all(re.fullmatch(r"\w+\.json", file.name) for file in (tmp_path / "noc").glob("noc_trace*"))


@pytest.mark.parametrize(("arch", "dispatch"), [("blackhole", {}), ("wormhole", SLOW)], ids=["fast", "slow"])
def test_each_op_of_ttnn_is_a_launch_with_its_kernels_names(
    host: Host, tmp_path: Path, arch: str, dispatch: dict[str, str]
) -> None:
    done = host("ops.py", options=["--arch", arch, "--stats", "s.json", "--stats-detail", *OUTPUTS.split()], **dispatch)
    assert (done.returncode, done.stdout) == (0, "128.0\n"), done.stderr
    assert "ttsim: 3 launches" in done.stderr and ("gaps between ops" in done.stderr) == (dispatch != SLOW)
    first, again, addition = launches = json.loads((tmp_path / "s.json").read_text())["launches"]
    assert first["kernels"] == again["kernels"] and first["kernels"][0].startswith("bmm")
    assert addition["kernels"][0].startswith("eltwise_binary")
    assert first["start"] + first["cycles"] < again["start"] and abs(again["cycles"] / first["cycles"] - 1) < 0.1
    cause, cycles = "host" if dispatch == SLOW else "dispatch", again["start"] - first["start"] - first["cycles"]
    assert (first["gap"], again["gap"]) == (None, {"cycles": cycles, "cause": cause})
    for launch in launches:
        assert launch["finished"] and "unknown" not in launch["kernels"]
        assert launch["dram_written_bytes"] == 64 * 64 * 2
        assert_adds_up(launch)
    assert any(re.search(r"reader_bmm.*\.cpp:\d+$", place) for place in source_places(tmp_path / "p.html"))
    assert len(list((tmp_path / "noc").glob("noc_trace*"))) == 3


@pytest.mark.parametrize("replayed", [False, True], ids=["fast dispatch", "replay"])
def test_kernels_with_the_same_instructions_keep_their_own_names(host: Host, tmp_path: Path, replayed: bool) -> None:
    if replayed:
        done = host("twins.py", options=["--record", "job.ttrec"], **SLOW)
        assert done.returncode == 0, done.stderr
        done = ttsim(tmp_path, "replay job.ttrec --stats s.json --elfs elfs")
    else:
        done = host("twins.py", options=["--stats", "s.json"])
    assert done.returncode == 0, done.stderr
    launches = json.loads((tmp_path / "s.json").read_text())["launches"]
    assert [launch["kernels"] for launch in launches] == [["castor"], ["pollux"], ["castor"], ["pollux", "castor"]]
