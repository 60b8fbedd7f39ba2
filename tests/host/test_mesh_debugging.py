"""Hangs, faults and races of kernels that talk through TT-Metalium's fabric."""

import re

import pytest
from conftest import RELEASE

IMPATIENT = ["--hang-grace", "0.1"]
either_board = pytest.mark.parametrize("board", ["p300", "n300"])


def report_of(host, board, *cases, options=()):
    done = host("mesh_kernels.py", *cases, options=["--board", board, *IMPATIENT, *options])
    assert done.returncode == 125, done.stderr
    return done.stderr[done.stderr.index("ttsim: error") :]


@either_board
def test_races_across_chips_name_both_kernels_and_their_correct_twin_is_silent(host, board):
    cases = ["right", "right", "early_read", "early_signal"]
    done = host("mesh_kernels.py", *cases, options=["--board", board, "--check"])
    assert done.returncode == 125, done.stderr
    told = re.findall(r"^(?:right|early_\w+)$|(?<=^ttsim: error: )\[\S+\]", done.stderr, re.MULTILINE)
    assert told == ["right", "right", "[signal-before-data]", "early_read", "[signal-before-data]", "early_signal"]
    for finding, line in zip(done.stderr.split("[signal-before-data]")[1:], [28, 30], strict=True):
        assert re.search(r"the write into the fabric: tile 0,0 .* on chip 0, NCRISC", finding)
        assert re.search(rf"the load: tile 0,0 .* on chip 1, NCRISC.*\n +in receive at \S*own.cpp:{line}\n", finding)
        assert "own.cpp:16\n" in finding


def test_a_replay_knows_the_routers_and_finds_the_race(host, execute):
    recorded = host("mesh_kernels.py", "right", "early_read", options=["--board", "n300", "--record", "a.ttrec"])
    assert recorded.returncode == 0, recorded.stderr
    done = execute([RELEASE / "ttsim", "replay", "--check", "a.ttrec"])
    assert re.findall(r"ttsim: error: \[\S+", done.stderr) == ["ttsim: error: [signal-before-data]"], done.stderr
    assert "the write into the fabric" in done.stderr


@either_board
def test_a_hang_is_followed_through_the_routers_which_are_left_out(host, board):
    report = report_of(host, board, "stuck_sender")
    assert "on chip 0 waits for 1 page in circular buffer 1" in report.splitlines()[0]
    assert re.search(r"on chip 1, NCRISC.*\n +it depends on NCRISC of .* on chip 0, which is stuck too", report)
    assert report.count(", PC 0x") == 2


def test_a_hang_names_the_kernel_that_has_finished_on_the_other_chip(host):
    report = report_of(host, "p300", "no_signal")
    assert "on chip 1 waits for the word" in report.splitlines()[0]
    assert re.search(r"this op has finished on other chips: \w+ on NCRISC of tile 0,0 .* on chip 0\n", report)


def test_a_chip_that_is_stuck_in_an_earlier_op_is_the_cause(host):
    report = report_of(host, "p300", "stuck_before", "right")
    assert "on chip 0 waits for 1 page" in report.splitlines()[0]
    assert "it may depend on an earlier op, which is stuck on chip 0" in report


def test_a_link_that_is_down_is_named_while_the_routers_start(host):
    report = report_of(host, "p300", "right", options=["--link", "0-1,down=0"])
    assert re.search("the link between .* on chip 1 has been down since cycle 0", report.splitlines()[0])


def test_a_fault_names_the_chip_and_the_op(host):
    report = report_of(host, "n300", "fault")
    assert re.search(r"on chip 1, NCRISC, PC \w+, cycle \d+\n +in receive at \S*own.cpp:27\n", report)
    assert "op: GenericOpDeviceOperation of ttnn.generic_op" in report


@either_board
def test_a_fault_of_a_router_has_its_source_lines(host, board):
    report = report_of(host, board, "bad_address")
    assert re.search(r"Ethernet tile \d+ .* on chip 1, ERISC\d, PC", report)
    assert re.search(r"kernel_main at \S*fabric_erisc_router.cpp:\d+", report)
