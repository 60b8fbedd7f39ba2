"""Boards under TT-NN, and the descriptors from which the library takes its chip."""

import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PROGRAMS, RELEASE, clean_environment

WORMHOLE = "arch_name: WORMHOLE_B0\n"
# A card whose first row of Tensix tiles is fused off, in the style in which tt-umd writes it.
CARD = """\
arch:
  0: wormhole_b0
harvesting:
  0:
    noc_translation: true
    harvest_mask: 1
boards:
  -
    - board_id: 1
    - board_type: n150
"""


@pytest.mark.parametrize(("board", "seen"), [("p100", "11x10 7"), ("p150", "11x10 8"), ("n150", "8x8 12")])
def test_ttnn_sees_the_boards_grid_and_banks_and_multiplies_on_all_of_it(host, board: str, seen: str) -> None:
    done = host("board.py", options=["--board", board])
    assert (done.returncode, done.stdout) == (0, f"{seen}\nright\n"), done.stderr


def beside(folder: Path, soc: str, cluster: str = "", **variables: str) -> subprocess.CompletedProcess[str]:
    """Loads the library from beside these descriptors, and reads the tile at (1,1)."""
    (folder / "libttsim.so").symlink_to(RELEASE / "libttsim.so")
    for name, text in [("soc", soc), ("cluster", cluster)]:
        if text:
            (folder / f"{name}_descriptor.yaml").write_text(text)
    environment = {**clean_environment(), "TT_METAL_SIMULATOR": str(folder / "libttsim.so"), **variables}
    command = [sys.executable, "-B", PROGRAMS / "library.py", "corner"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60, check=False)


def test_the_soc_descriptor_alone_names_the_chip(tmp_path: Path) -> None:
    done = beside(tmp_path, "\ufeff" + WORMHOLE)
    assert (done.returncode, done.stdout) == (0, "0x401e\n0\n"), done.stderr


def test_a_users_cluster_descriptor_fuses_tiles_off(tmp_path: Path) -> None:
    done = beside(tmp_path, WORMHOLE, CARD)
    assert done.returncode == 125
    assert "the tile at (1,1) is fused off" in done.stderr


@pytest.mark.parametrize(
    ("soc", "cluster", "variables", "words"),
    [
        (WORMHOLE, "", {"TTSIM_ARCH": "blackhole"}, ["TTSIM_ARCH=blackhole", "describes wormhole", "the choices"]),
        (WORMHOLE, "", {"TTSIM_BOARD": "p100"}, ["TTSIM_BOARD=p100", "soc_descriptor.yaml", "the choices"]),
        ("arch_name: BLACKHOLE", CARD, {}, ["soc_descriptor.yaml", "cluster_descriptor.yaml", "the choices"]),
        (WORMHOLE, CARD, {"TTSIM_BOARD": "n150"}, ["rows=8", "rows=1 "]),
        ("arch_name: QUASAR", "", {}, ["soc_descriptor.yaml", "QUASAR", "wormhole (n150, n300"]),
        ("", "", {"TTSIM_BOARD": "e75"}, ["e75", "p100"]),
        (WORMHOLE, "arch: {0: wormhole_b0, 1: wormhole_b0}", {}, ["`harvesting` has no entry for chip 0"]),
        (WORMHOLE, CARD, {"TTSIM_BOARD": "n300"}, ["2 wormhole chips with 2 links", "rows=1 "]),
        (WORMHOLE, CARD.replace("mask: 1", "mask: 1024"), {}, ["10 bits"]),
        (WORMHOLE, "a: &a [1]\nb: [*a, *a]", {}, ["aliases"]),
        (WORMHOLE, "arch: [", {}, ["cluster_descriptor.yaml", "line"]),
    ],
)
def test_a_bad_or_disputed_choice_is_refused(
    tmp_path: Path, soc: str, cluster: str, variables: dict[str, str], words: list[str]
) -> None:
    done = beside(tmp_path, soc, cluster, **variables)
    assert done.returncode == 2
    assert all(word in done.stderr for word in words), done.stderr
