"""Sends annotations to the simulator. `sim/debug/src/annotations/message.rs` declares them."""

from __future__ import annotations

import ctypes
import functools
import itertools
import json
import time
from typing import Any, Callable

from ._library import library

#: Numbers that pair the beginning of a call or a region with its end.
keys = itertools.count()
#: Gives the number that TT-NN's next device operation will get, once TT-NN has been imported.
next_op: Callable[[], int] | None = None

_own_seconds = 0.0
_notes: set[str] = set()


@functools.lru_cache(maxsize=None)
def _annotate(loaded: ctypes.CDLL | None) -> Callable[[bytes, int], None] | None:
    if loaded is None or not hasattr(loaded, "libttsim_annotate"):
        return None
    # This kind of function keeps the GIL, so that no other thread slips an op between a call and its annotation.
    return ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_uint32)(("libttsim_annotate", loaded))


def is_listening() -> bool:
    """Whether this process runs on a simulator that takes annotations."""
    return _annotate(library()) is not None


def send(kind: str, describe: Callable[[], dict[str, Any]]) -> None:
    """Sends what `describe` gives. The clock stands still meanwhile, since on a card this takes no time."""
    global _own_seconds
    began = time.perf_counter()
    annotate = _annotate(library())
    if annotate is not None:
        number = next_op() & 0xFFFF_FFFF if next_op else None
        message = {"next_op": number, "clock": began - _own_seconds, "event": {kind: describe()}}
        # A file's name may hold bytes that are no text.
        data = json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        annotate(data, len(data))
    _own_seconds += time.perf_counter() - began


def note(text: str) -> None:
    """Has the simulator tell the user something, once in a run."""
    if text not in _notes:
        _notes.add(text)
        send("note", lambda: {"text": text})
