"""The groups that time the fabric, under fast dispatch. `hosted.fabric` launches them."""

from ..registry import Session, hosted_group
from ..rows import NotBuilt, Row

FABRICS = {"line": "FABRIC_1D", "ring": "FABRIC_1D_RING", "mesh": "FABRIC_2D"}
# Four p150s are cabled as a square, and so are a QuietBox's chips.
BOARDS = {"T3K": "t3k", "n300": "n300", "p300": "p300", "4 x p150": "quietbox", "QuietBox": "quietbox"}
PAIRS = {"wormhole": "n300", "blackhole": "p300"}


def session(row: Row) -> Session:
    board = PAIRS.get(row.arch) if row.board == "not stated" else BOARDS.get(row.board)
    if board is None:
        raise NotBuilt(f"no board stands for `{row.board}`")
    return Session(("--board", board), slow_dispatch=False, fabric=FABRICS[row.choice("fabric", *FABRICS)])


def is_quick(row: Row) -> bool:
    """Each board and fabric has routers of its own to compile, and other tests have compiled these."""
    return (row.board, row.text("fabric")) in (("p300", "line"), ("T3K", "ring")) and row.number("bytes") == 2048


hosted_group("fabric_ping", "calibration.hosted.fabric:ping", session)
hosted_group("fabric_stream", "calibration.hosted.fabric:stream", session, is_quick)
