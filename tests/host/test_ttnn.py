"""Unmodified TT-NN, through `ttsim exec`."""

import json

from conftest import SLOW


def test_exec_runs_ttnn_with_no_set_up_and_writes_the_statistics(host, tmp_path):
    done = host("matmul.py", options=["--stats", "stats.json"], **SLOW)
    assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert stats["arch"] == "blackhole"
    assert stats["utilisation"]["fpu"] > 0


def test_a_captured_trace_replays_on_new_inputs_under_fast_dispatch(host):
    done = host("matmul.py", "trace")
    assert (done.returncode, done.stdout) == (0, "right\n" * 3), done.stderr


def test_a_matmul_runs_under_the_watcher(host, tmp_path):
    done = host("matmul.py", TT_METAL_WATCHER="50ms", **SLOW)
    assert (done.returncode, done.stdout) == (0, "right\n"), done.stderr
    assert "Dump #1 completed" in (tmp_path / "generated/watcher/watcher.log").read_text()
