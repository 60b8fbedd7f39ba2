"""The library as a guest in another's process."""

import json


def test_parent_and_child_both_go_on_from_a_fork(host):
    done = host("library.py", "fork", options=["--threads", "3"])
    assert done.returncode == 0, done.stderr
    before, child, parent = (line.split() for line in done.stdout.splitlines())
    assert child == parent
    assert 0 < int(before[0]) < int(child[0])
    assert child[1] == "7"


def test_a_fork_while_another_thread_is_inside_is_safe_and_statistics_need_no_exit_call(host, tmp_path):
    done = host("library.py", "fork_beside_a_thread", options=["--stats", "stats.json"])
    assert (done.returncode, done.stdout) == (0, "0\n" * 5), done.stderr
    assert json.loads((tmp_path / "stats.json").read_text())["cycles"] >= 100_000


def test_a_failing_exit_call_ends_the_host(host):
    done = host("library.py", "exits")
    assert done.returncode == 125
    assert "exit call with status 3" in done.stderr


def test_it_starts_afresh_after_exit_and_leaves_no_thread(host):
    done = host("library.py", "twice", options=["--threads", "3"])
    first, second, threads = done.stdout.splitlines()
    assert first == second
    assert first.startswith("0 ") and first != "0 0"
    assert threads == "1"


def test_a_fault_ends_the_process_with_125_and_nothing_on_stdout(host):
    done = host("library.py", "illegal")
    assert (done.returncode, done.stdout) == (125, "")
    assert done.stderr.startswith("ttsim: error: illegal instruction 0xffffffff")


def test_a_call_before_initialisation_is_a_usage_error(host):
    done = host("library.py", "uninitialised")
    assert done.returncode == 2
    assert "before libttsim_init" in done.stderr
