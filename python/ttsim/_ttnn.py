"""Wraps TT-NN's ops and traces, so that the simulator hears of each call before the chip does."""

from __future__ import annotations

import functools
import os
import sys
import threading
from types import ModuleType
from typing import Any, Callable

from . import _annotations, _describe

#: Marks the module, since the start-up hook may have loaded another copy of this package.
_ATTACHED = "_ttsim_is_attached"
#: The methods of a tensor that can run an op or free a buffer, and are not registered as an op.
_METHODS = ("reshape", "to", "deallocate")
_LOG_BUFFERS = "TT_METAL_INSPECTOR_LOG_MESH_BUFFERS"
#: The simulator's options that need that log.
_NEED_BUFFERS = ("TTSIM_CHECK", "TTSIM_CHECK_WARN", "TTSIM_CHECK_NAN", "TTSIM_RECORD")

_thread = threading.local()


def _optional(what: str, describe: Callable[[], Any]) -> dict[str, Any]:
    """One field of an annotation. A TT-NN that cannot give it must not fail the user's call."""
    try:
        return {what: describe()}
    except Exception as error:  # noqa: BLE001 - another TT-NN may raise anything
        _annotations.note(f"the {what} of ops are left out of reports: querying TT-NN raised {type(error).__name__}")
        return {}


def _places(ttnn: ModuleType, values: tuple[object, ...]) -> dict[str, Any]:
    return _optional("places", lambda: _describe.places(ttnn, values)) if os.environ.get(_LOG_BUFFERS) == "1" else {}


def _wrap_op(ttnn: ModuleType, function: Callable[..., Any], method: str | None = None) -> Callable[..., Any]:
    """Wraps the `__call__` of a class of ops, or else a tensor's `method`."""

    @functools.wraps(function)
    def call(self: Any, /, *arguments: object, **keywords: object) -> Any:
        __tracebackhide__ = True
        # An op that is written in Python calls others. The user knows only the outermost.
        if getattr(_thread, "is_in_op", False):
            return function(self, *arguments, **keywords)
        key, result = next(_annotations.keys), None

        def before() -> dict[str, Any]:
            values = (self, *arguments, *keywords.values())
            return {
                "key": key,
                **_optional("name", lambda: f"ttnn.Tensor.{method}" if method else self.python_fully_qualified_name),
                **_optional("stack", _describe.stack),
                **_optional("inputs", lambda: _describe.tensors(ttnn, values)),
                **_places(ttnn, values),
                **_optional("attributes", lambda: _describe.attributes(ttnn, arguments, keywords)),
            }

        def after() -> dict[str, Any]:
            outputs = _optional("outputs", lambda: _describe.tensors(ttnn, (result,)))
            return {"key": key, **outputs, **_places(ttnn, (result,))}

        try:
            _thread.is_in_op = True
            _annotations.send("call", before)
            result = function(self, *arguments, **keywords)
            return result
        finally:
            _thread.is_in_op = False
            _annotations.send("return", after)

    return call


def _attach_to_ops(ttnn: ModuleType) -> None:
    decorators = getattr(ttnn, "decorators", None)
    classes = [getattr(decorators, name) for name in ("FastOperation", "Operation") if hasattr(decorators, name)]
    if not classes:
        _annotations.note("ops have no Python lines, since this TT-NN lacks ttnn.decorators.FastOperation")
    for kind in classes:
        kind.__call__ = _wrap_op(ttnn, kind.__call__)
    for name in _METHODS:
        if hasattr(getattr(ttnn, "Tensor", None), name):
            setattr(ttnn.Tensor, name, _wrap_op(ttnn, getattr(ttnn.Tensor, name), name))


def _send_trace(kind: str, trace: Any) -> None:
    number = _optional("trace", lambda: int(trace))
    if number:
        _annotations.send(kind, lambda: number)


def _attach_to_traces(ttnn: Any) -> None:
    try:
        begin, end, execute = ttnn.begin_trace_capture, ttnn.end_trace_capture, ttnn.execute_trace
    except AttributeError as error:
        _annotations.note(f"launches of a TT-NN trace may be attributed to a later region, because {error}")
        return

    def trace_of(arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
        return arguments[1] if len(arguments) > 1 else keywords.get("trace_id")

    @functools.wraps(begin)
    def begin_trace_capture(*arguments: object, **keywords: object) -> Any:
        trace = begin(*arguments, **keywords)
        _send_trace("capture", trace)
        return trace

    @functools.wraps(end)
    def end_trace_capture(*arguments: object, **keywords: object) -> Any:
        result = end(*arguments, **keywords)
        _send_trace("captured", trace_of(arguments, keywords))
        return result

    @functools.wraps(execute)
    def execute_trace(*arguments: object, **keywords: object) -> Any:
        # The launches may run before the call returns, so the replay is announced first.
        trace = trace_of(arguments, keywords)
        _send_trace("replay", trace)
        try:
            return execute(*arguments, **keywords)
        except Exception:
            _send_trace("replay_failed", trace)
            raise

    ttnn.begin_trace_capture, ttnn.end_trace_capture = begin_trace_capture, end_trace_capture
    ttnn.execute_trace = execute_trace


def ask_for_op_log() -> None:
    """Has TT-Metalium log its ops and buffers, as `ttsim exec` does. That works until it first reads its variables."""
    if "TT_METAL_INSPECTOR_LOG_RUNTIME_ENTRIES" not in os.environ and _annotations.is_listening():
        os.environ.update(TT_METAL_INSPECTOR_LOG_RUNTIME_ENTRIES="1", TTSIM_OWNS_OP_LOG="1")
    needs_buffers = any(os.environ.get(name, "") not in ("", "0") for name in _NEED_BUFFERS)
    if needs_buffers and _LOG_BUFFERS not in os.environ and _annotations.is_listening():
        os.environ.update({_LOG_BUFFERS: "1", "TTSIM_OWNS_BUFFER_LOG": "1"})


def attach() -> None:
    """Wraps TT-NN, if it has been imported and runs on the simulator. Later calls do nothing."""
    ttnn = sys.modules.get("ttnn")
    if ttnn is None or hasattr(ttnn, _ATTACHED) or not _annotations.is_listening():
        return
    setattr(ttnn, _ATTACHED, True)
    _annotations.next_op = getattr(getattr(ttnn, "_ttnn", None), "get_device_operation_id", None)
    _attach_to_ops(ttnn)
    _attach_to_traces(ttnn)
