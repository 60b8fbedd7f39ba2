"""TT-NN's collectives, through its own routers."""

import json

import pytest
from conftest import RELEASE, SLOW


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        pytest.param(["--board", "p300"], {}, id="p300"),
        pytest.param(["--board", "p300", "--instant"], {}, id="instant"),
        pytest.param(["--board", "n300"], {}, id="all on PCIe"),
        pytest.param(["--board", "n300"], SLOW, id="through the remote chip"),
    ],
)
def test_two_chips_gather_and_do_so_again_after_reopening(host, options, variables):
    done = host("gather.py", "FABRIC_1D", "2", options=options, **variables)
    assert (done.returncode, done.stdout) == (0, "2\n2\n"), done.stderr


def test_a_gather_of_one_tile_passes_the_check_with_its_known_fault(host):
    done = host("gather.py", "FABRIC_1D", "1", options=["--board", "p300", "--check"])
    assert done.returncode == 0 and "1 known fault" in done.stderr, done.stderr


def test_eight_chips_gather_on_a_ring(host, tmp_path):
    done = host("gather.py", "FABRIC_1D_RING", "1", options=["--board", "t3k", "--stats", "s.json", "--stats-detail"])
    assert (done.returncode, done.stdout) == (0, "8\n"), done.stderr
    # On a line, the chips at the ends would send to one neighbour.
    launches = json.loads((tmp_path / "s.json").read_text())["launches"]
    peers = [{link["peer"] for link in it["ethernet_links"] if link["sent"]["bytes"] >= 2048} for it in launches]
    assert [len(it) for it in peers] == [2] * 8


def test_a_users_descriptor_with_a_slow_link_still_gathers(host, execute, tmp_path):
    (tmp_path / "own.yaml").write_text(execute([RELEASE / "ttsim", "info", "--board", "p300", "--descriptor"]).stdout)
    done = host("gather.py", "FABRIC_1D", "1", options=["--cluster", "own.yaml", "--link", "0-1,gbit=1,delay=3000"])
    assert (done.returncode, done.stdout) == (0, "2\n"), done.stderr
