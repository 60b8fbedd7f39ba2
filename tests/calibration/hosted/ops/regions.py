"""Marks a workload's launches, and replays them from a trace."""

import contextlib
import itertools
from collections.abc import Iterator

import ttnn
import ttsim

from ...groups.launches import Trace
from .notation import Call

_numbers = itertools.count()


@contextlib.contextmanager
def measured(device: ttnn.MeshDevice) -> Iterator[str]:
    """A region with a name of its own, which starts on an idle chip."""
    name = f"workload {next(_numbers)}"
    ttnn.synchronize_device(device)
    try:
        with ttsim.region(name):
            yield name
    finally:
        ttnn.synchronize_device(device)
        device.clear_program_cache()


def replay(device: ttnn.MeshDevice, call: Call, trace: Trace) -> None:
    """The call's programs must have been compiled."""
    captured = ttnn.begin_trace_capture(device)
    for _ in range(trace.calls):
        call()
    ttnn.end_trace_capture(device, captured)
    for _ in range(trace.replays):
        ttnn.execute_trace(device, captured, blocking=False)
    ttnn.synchronize_device(device)
    ttnn.release_trace(device, captured)
