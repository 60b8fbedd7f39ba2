"""The library as a guest in another's process."""


def test_parent_and_child_both_go_on_from_a_fork(host):
    done = host("library.py", "fork", options=["--threads", "3"])
    assert done.returncode == 0, done.stderr
    before, child, parent = (line.split() for line in done.stdout.splitlines())
    assert child == parent
    assert 0 < int(before[0]) < int(child[0])
    assert child[1] == "7"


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
