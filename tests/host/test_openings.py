"""A run that opens the device several times, in one process or in many, keeps all of it."""

import csv
import json
import os
import re
import shlex

from conftest import RELEASE, SLOW, python
from page_data import read_blocks
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

ONCE = shlex.join(python("library.py", "once"))
STREAMS = ["--record", "job.ttrec", "--trace-file", "trace.txt", "--trace-cycles", "0-2100", "--trace-tiles", "0,0"]


def shell(execute, options, script, **variables):
    done = execute([RELEASE / "ttsim", "exec", *options, "--", "sh", "-ec", script], **variables)
    assert done.returncode == 0, done.stderr
    return done.stderr


def visible(folder):
    return sorted(name for name in os.listdir(folder) if not name.startswith("."))


def cycles(path):
    return json.loads(path.read_text())["cycles"]


def test_the_launches_of_processes_in_turn_and_at_once_are_in_one_file_of_each_format(execute, tmp_path):
    options = ["--stats", "s.json", "--stats-csv", "s.csv", "--profile", "p.html", "--perfetto", "t.pftrace"]
    options += ["--noc-trace", "noc", "--top", "1", "--ops-csv", "ops.csv"]
    ops = shlex.join(python("ops.py"))
    stderr = shell(execute, options, f"{ops}; {ops} & {ops}; wait $!", **SLOW)

    launches = json.loads((tmp_path / "s.json").read_text())["launches"]
    indices = [launch["index"] for launch in launches]
    assert sorted(indices) == list(range(9)) and indices[:3] == [0, 1, 2]
    openings = [launch.get("opening", 0) for launch in launches]
    assert [openings.count(opening) for opening in set(openings)] == [3, 3, 3]
    with (tmp_path / "s.csv").open() as table:
        rows = [(int(row["index"]), int(row["opening"])) for row in csv.DictReader(table)]
    assert sorted(rows) == sorted(zip(indices, openings, strict=True))
    with (tmp_path / "ops.csv").open() as table:
        assert sorted(int(row["TTSIM LAUNCH"]) for row in csv.DictReader(table)) == list(range(9))
    blocks = read_blocks(tmp_path / "p.html")
    assert blocks["run"]["all"]["launches"] == len(blocks["launches"]) == 9
    # The openings follow each other on the page's timeline.
    spans = sorted((it["timing"]["offset"], it["timing"]["cycles"]) for it in blocks["launches"])
    assert [offset + cycles for offset, cycles in spans] == [*(it[0] for it in spans[1:]), blocks["run"]["cycles"]]
    assert all(f"detail-{index}" in blocks and f"timelines-{index}" in blocks for index in indices)
    packets = Trace.FromString((tmp_path / "t.pftrace").read_bytes()).packet
    tracks = [packet.track_descriptor for packet in packets if packet.HasField("track_descriptor")]
    assert len({track.uuid for track in tracks}) == len(tracks)
    assert sum(not track.parent_uuid for track in tracks) == 3
    remarks = [remark for packet in packets for remark in packet.track_event.debug_annotations]
    assert sorted(int(remark.string_value) for remark in remarks if remark.name == "launch") == list(range(9))
    assert len(visible(tmp_path / "noc")) == 9 + len(["topology.json"])
    assert stderr.count("launches of") == 1 and "ttsim: 9 launches of" in stderr
    assert re.search(r"ttsim: wrote s.json \(3 device sessions\), .*, 9 NoC traces in noc\n", stderr), stderr
    assert execute([RELEASE / "ttsim", "diff", "s.json", "s.json"]).returncode == 0

    theirs = tmp_path / "noc/noc_trace_dev0_theirs_ID7.json"
    theirs.write_text("[]")
    shell(execute, options, ops, **SLOW)
    assert len(json.loads((tmp_path / "s.json").read_text())["launches"]) == 3
    assert len(visible(tmp_path / "noc")) == 5 and theirs.exists()


def test_each_opening_has_a_recording_and_a_part_of_the_trace_and_the_totals(execute, tmp_path):
    shell(execute, ["--stats", "one.json"], ONCE)
    stderr = shell(execute, [*STREAMS, "--stats", "s.json"], f"{shlex.join(python('library.py', 'twice'))}; {ONCE}")
    assert visible(tmp_path) == ["job.2.ttrec", "job.3.ttrec", "job.ttrec", "one.json", "s.json", "trace.txt"]
    assert all(name in stderr for name in visible(tmp_path) if name != "one.json")
    assert cycles(tmp_path / "s.json") == 3 * cycles(tmp_path / "one.json")
    first, *later = re.split(r"# opening \d\n", (tmp_path / "trace.txt").read_text())
    assert "addi" in first and later == [first, first]
    for name in ("job.ttrec", "job.2.ttrec", "job.3.ttrec"):
        assert "reads agree" in execute([RELEASE / "ttsim", "replay", name]).stderr


def test_a_new_run_removes_its_forerunners_numbered_files_and_no_others(execute, tmp_path):
    (tmp_path / "job.3.ttrec").write_text("the user's")
    shell(execute, STREAMS[:2], "; ".join([ONCE] * 4))
    assert visible(tmp_path) == ["job.2.ttrec", "job.3.ttrec", "job.4.ttrec", "job.5.ttrec", "job.ttrec"]
    (tmp_path / "job.5.ttrec").write_text("now the user's")
    shell(execute, STREAMS[:2], ONCE)
    assert sorted(os.listdir(tmp_path)) == ["job.3.ttrec", "job.5.ttrec", "job.ttrec"]
    assert (tmp_path / "job.3.ttrec").read_text() == "the user's"


def test_another_chip_gets_a_file_of_its_own_and_so_does_one_that_was_moved_or_edited(execute, tmp_path):
    script = f"{ONCE}; mv s.json a.json; {ONCE}; TTSIM_SET=noc.hop_cycles=5 {ONCE}; echo >> s.json; {ONCE}"
    shell(execute, ["--stats", "s.json"], script)
    assert visible(tmp_path) == ["a.json", "s.2.json", "s.3.json", "s.json"]
    assert len({cycles(path) for path in tmp_path.glob("[as]*.json")}) == 1
    assert json.loads((tmp_path / "s.2.json").read_text())["overrides"] == {"noc.hop_cycles": 5}


def test_the_child_of_a_fork_adds_only_what_it_has_run(execute, tmp_path):
    shell(execute, ["--stats", "one.json"], ONCE)
    shell(execute, [*STREAMS[:2], "--stats", "s.json"], shlex.join(python("library.py", "fork")))
    assert cycles(tmp_path / "s.json") == 3 * cycles(tmp_path / "one.json")
    for name in ("job.ttrec", "job.2.ttrec"):
        assert "reads agree" in execute([RELEASE / "ttsim", "replay", name, "--stats", "again.json"]).stderr
        assert cycles(tmp_path / "again.json") == 2 * cycles(tmp_path / "one.json")


def test_without_exec_a_run_lasts_while_any_of_its_processes_does(execute, tmp_path, without_exec):
    variables = {**without_exec, "TTSIM_STATS": "s.json", "TTSIM_RECORD": "job.ttrec"}
    assert execute(python("library.py", "around_a_subprocess"), **variables).returncode == 0
    assert visible(tmp_path) == ["job.2.ttrec", "job.3.ttrec", "job.ttrec", "s.json"]
    three = cycles(tmp_path / "s.json")
    done = execute(python("library.py", "once"), **variables)
    assert done.stderr == "ttsim: wrote job.ttrec, s.json\n"
    assert sorted(os.listdir(tmp_path)) == ["job.ttrec", "s.json"]
    assert three == 3 * cycles(tmp_path / "s.json")
