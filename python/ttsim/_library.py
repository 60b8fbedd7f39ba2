"""The simulator's library, if this process runs on it."""

from __future__ import annotations

import ctypes
import functools
import os


@functools.lru_cache(maxsize=None)
def _load(path: str) -> ctypes.CDLL | None:
    try:
        loaded = ctypes.CDLL(path)
    except OSError:
        # The variable may name the folder of an RTL simulator. If it is simply wrong, TT-NN says so.
        return None
    # Tenstorrent's own simulator has the same name, but not this function.
    return loaded if hasattr(loaded, "libttsim_set_speed") else None


def library() -> ctypes.CDLL | None:
    """The library that TT-NN drives, or `None` on a card and under another simulator."""
    root = os.environ.get("TTSIM_DRIVER_ROOT")
    path = os.environ.get("TT_METAL_SIMULATOR") or (root and os.path.join(root, "libttsim.so"))
    return _load(path) if path else None
