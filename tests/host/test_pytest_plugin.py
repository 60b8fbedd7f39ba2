"""The pytest plugin: a fault, a hang or a finding fails its own test, and the later ones run."""

import json
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import PROGRAMS, RELEASE, SLOW

ROOT = Path(__file__).resolve().parents[2]
PYTEST = [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", "--noconftest", "--junitxml", "junit.xml"]
EXEC = [RELEASE / "ttsim", "exec"]
PRINTS = {"TT_METAL_DPRINT_CORES": "0,0"}
ILLEGAL = "ttsim: error: illegal instruction"
AROUND_A_FAULT = """
    def test_before(): work()
    def test_fault(): fault()
    def test_after(): work()
"""
with_and_without_xdist = pytest.mark.parametrize("workers", [[], ["-n", "1"]], ids=["alone", "xdist"])


@pytest.fixture
def junit(tmp_path):
    """The outcome and the text of each test in the JUnit file."""

    def junit():
        cases = list(ElementTree.parse(tmp_path / "junit.xml").iter("testcase"))
        results = {case.get("name"): next((it for it in case if it.tag != "properties"), None) for case in cases}
        assert len(results) == len(cases)
        return {name: ("passed", "") if it is None else (it.tag, it.text) for name, it in results.items()}

    return junit


@pytest.fixture
def bare(execute, tmp_path):
    """Runs a file of tests that use bare_chip.py."""

    def bare(source, *arguments, command=(*EXEC, "--", *PYTEST), **variables):
        head = f"import os, subprocess, sys\nsys.path.append({str(PROGRAMS)!r})\n"
        head += "import pytest\nfrom bare_chip import fault, work\n"
        (tmp_path / "test_user.py").write_text(head + textwrap.dedent(source))
        return execute([*command, "test_user.py", *arguments], **variables)

    return bare


def outcomes(results):
    return [outcome for outcome, _ in results.values()]


@pytest.mark.parametrize(("workers", "variables"), [([], {}), (["-n", "2"], SLOW | PRINTS)], ids=["alone", "xdist"])
def test_a_finding_a_fault_and_a_hang_each_fail_one_test_of_ttnn(execute, junit, tmp_path, workers, variables):
    options = ["--check", "--hang-grace", "0.1", "--stats", "s.json", "--check-log", "log"]
    command = [*EXEC, *options, "--", *PYTEST, PROGRAMS / "users_tests.py", *workers]
    done = execute(command, **variables)
    assert done.returncode == 1 and " 3 failed, 1 passed in " in done.stdout, done.stdout + done.stderr
    results, log = junit(), (tmp_path / "log").read_text()
    assert results["test_kernel[hello]"] == ("passed", "")
    for name, start in [("race", "[read-before-barrier]"), ("print_and_fault", "a store"), ("print_and_hang", "hang")]:
        outcome, report = results[f"test_kernel[{name}]"]
        assert outcome == "failure" and report.startswith(f"ttsim: error: {start}") and "own.cpp:" in report
        assert "users_tests.py:" in report.splitlines()[-2] and "usual fix: " in report.splitlines()[-1]
        assert report in done.stdout and report in log and done.stderr.count(report.splitlines()[0]) == 1
    assert done.stdout.count("last words") == (2 if variables else 0)
    stats = json.loads((tmp_path / "s.json").read_text())
    tests = [region["name"].partition("::")[2] for region in stats["regions"] if region["launches"] == 1]
    assert len(stats["launches"]) == 4 and sorted(tests) == sorted(results)


def test_on_a_shared_device_each_test_answers_for_its_own_launches(execute, junit):
    done = execute([*EXEC, "--check", "--", *PYTEST, PROGRAMS / "users_session.py"], **PRINTS)
    assert done.returncode == 1, done.stdout + done.stderr
    assert outcomes(junit()) == ["failure", "passed", "failure", "failure", "passed", "passed"], done.stdout
    assert "[read-before-barrier]" in junit()["test_kernel[2]"][1] and "last words" in done.stdout


def test_the_terminal_and_the_junit_file_show_one_run(bare, junit, tmp_path):
    source = """
        def test_passes(record_property): record_property("object", pytest)
        def test_skips(): pytest.skip("no reason")
        def test_fails(): assert 1 + 1 == 3
        def test_prints():
            print("on stdout"); print("on stderr", file=sys.stderr); fault()
        @pytest.mark.xfail
        def test_xfail_is_no_excuse(): fault()
        @pytest.mark.xfail
        def test_xfails(): assert False
    """
    done = bare(source)
    assert done.returncode == 1 and "test_user.py .sFFFx " in done.stdout, done.stdout + done.stderr
    assert done.stdout.count("session starts") == 1 and "3 failed, 1 passed, 1 skipped, 1 xfailed" in done.stdout
    assert all(text in done.stdout for text in ["\non stdout\n", "\non stderr\n", "assert (1 + 1) == 3"])
    assert outcomes(junit()) == ["passed", "skipped", "failure", "failure", "failure", "skipped"]
    assert "module 'pytest'" in (tmp_path / "junit.xml").read_text()


@with_and_without_xdist
def test_a_fault_in_a_fixture_or_a_subprocess_is_its_tests(bare, junit, workers):
    source = f"""
        @pytest.fixture
        def before(): fault()
        @pytest.fixture
        def after():
            yield
            fault()
        def test_setup(before): pass
        def test_teardown(after): pass
        def test_subprocess():
            subprocess.run([sys.executable, "-Bc", "import bare_chip; bare_chip.fault()"], cwd={str(PROGRAMS)!r})
        def test_last(): work()
    """
    done = bare(source, *workers)
    assert done.returncode == 1 and "1 failed, 2 passed, 2 errors" in done.stdout, done.stdout + done.stderr
    results = {name: junit()[f"test_{name}"] for name in ["setup", "teardown", "subprocess", "last"]}
    assert outcomes(results) == ["error", "error", "failure", "passed"]
    assert all(ILLEGAL in text for _, text in list(results.values())[:3])


@pytest.mark.parametrize("scheduler", ["no", "load", "loadfile", "worksteal"])
def test_any_number_of_faults_leaves_each_test_run_once(bare, junit, scheduler):
    source = """
        @pytest.mark.parametrize("nth", range(7))
        def test(nth): work() if nth in (0, 5) else fault()
    """
    done = bare(source, *([] if scheduler == "no" else ["-n", "1", "--dist", scheduler]))
    assert done.returncode == 1 and " 5 failed, 2 passed in " in done.stdout, done.stdout + done.stderr
    assert outcomes(dict(sorted(junit().items()))) == ["passed", *4 * ["failure"], "passed", "failure"]


@with_and_without_xdist
def test_a_fault_counts_for_maxfail(bare, junit, workers):
    done = bare(AROUND_A_FAULT, "-x", *workers)
    assert done.returncode != 0 and "stopping after 1 failures" in done.stdout, done.stdout + done.stderr
    assert outcomes(junit()) == ["passed", "failure"]


def test_the_new_process_begins_as_the_first_did_and_keeps_its_files(bare, junit, tmp_path):
    source = """
        import logging, signal
        def state():
            timer = signal.getitimer(signal.ITIMER_REAL)
            files = sum(os.path.realpath(f"/proc/self/fd/{n}") == "/dev/zero" for n in os.listdir("/proc/self/fd"))
            return repr([os.getcwd(), os.getenv("SPOILT"), os.sched_getaffinity(0), timer, files, sys.flags, sys.path])
        def test_fault(tmp_path):
            (tmp_path / "kept").touch(); logging.warning("kept")
            open("state", "w").write(state())
            os.chdir("/"); os.environ["SPOILT"] = "1"; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
            signal.alarm(1000); os.set_inheritable(os.open("/dev/zero", os.O_RDONLY), True)
            fault()
        def test_after(tmp_path): assert state() == open("state").read()
    """
    done = bare(source, "--basetemp", "temp", "--log-file", "log")
    assert outcomes(junit()) == ["failure", "passed"], done.stdout + done.stderr
    assert list(tmp_path.glob("temp/*/kept")) and "kept" in (tmp_path / "log").read_text()


@pytest.mark.parametrize("change", ["NAME = 'other'", "raise ImportError"])
def test_tests_that_cannot_be_collected_again_are_not_passed_over_in_silence(bare, junit, change):
    source = f"""
        NAME = "first"
        if os.path.exists("again"): {change}
        def test_fault(): open("again", "w"); fault()
        @pytest.mark.parametrize("name", [NAME])
        def test_after(name): pass
    """
    done = bare(source)
    assert done.returncode == 2 and "did not collect 1 of the remaining tests" in done.stdout, done.stdout + done.stderr
    assert junit()["test_fault"][1].startswith(ILLEGAL)


@pytest.mark.parametrize(
    ("source", "options", "status", "report"),
    [("fault()", [], 125, ILLEGAL), (AROUND_A_FAULT, ["--max-cycles", "10"], 124, "the limit of 10 cycles")],
    ids=["collection", "cycle limit"],
)
def test_an_end_that_is_no_tests_fault_ends_the_run(bare, source, options, status, report):
    done = bare(source, command=[*EXEC, *options, "--", *PYTEST])
    assert done.returncode == status and report in done.stderr, done.stdout + done.stderr


def test_the_wheels_plugin_works_with_and_without_exec_and_does_nothing_on_a_card(
    bare, execute, junit, without_exec, tmp_path
):
    # Without its hook the wheel has only the package, and needs no build.
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", ROOT]
    assert execute(install, HATCH_BUILD_NO_HOOKS="1").returncode == 0
    (tmp_path / "tmp").mkdir()
    variables = {"PYTHONPATH": str(tmp_path / "site"), "TMPDIR": str(tmp_path / "tmp"), "TTSIM_STATS": "s.json"}
    for command, more in [([*EXEC, "--", *PYTEST], {}), (PYTEST, without_exec)]:
        done = bare(AROUND_A_FAULT, command=command, **variables, **more)
        assert done.returncode == 1 and outcomes(junit()) == ["passed", "failure", "passed"], done.stdout + done.stderr
        assert "ttsim-exec" not in done.stdout and not list(tmp_path.glob("tmp/**/ttsim-pytest-*"))
        # Both processes' cycles are there.
        assert json.loads((tmp_path / "s.json").read_text())["cycles"] > 20_000

    source = """
        def test_untouched(pytestconfig):
            assert pytestconfig.pluginmanager.has_plugin("ttsim")
            assert "ttsim.pytest_plugin.roles" not in sys.modules and "TTSIM_PYTEST_FOLDER" not in os.environ
    """
    for card in [{}, {"TT_METAL_SIMULATOR": "libc.so.6"}]:
        done = bare(source, command=PYTEST, **variables, **card)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout


def test_a_test_is_not_taken_for_another_that_had_its_name_before_the_fault(bare):
    source = """
        order = [("a",), ("b",), ("c",)]
        @pytest.mark.parametrize("case", order[::-1] if os.path.exists("faulted") else order)
        def test_case(case):
            if not os.path.exists("faulted"):
                open("faulted", "w").close()
                fault()
    """
    done = bare(source)
    assert done.returncode == 2 and "did not collect 1 of the remaining tests" in done.stdout, done.stdout


def test_the_plugin_works_where_another_module_is_named_ttsim(bare, junit, tmp_path):
    (tmp_path / "ttsim").mkdir()
    (tmp_path / "ttsim/__init__.py").touch()
    done = bare(AROUND_A_FAULT)
    assert done.returncode == 1 and outcomes(junit()) == ["passed", "failure", "passed"], done.stdout + done.stderr
