"""Fails a test with the errors that the library has reported while it ran."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

from .._region import region
from .folder import VARIABLE, Folder


def _wait_for_devices(item: pytest.Item) -> None:
    """Under fast dispatch a launch runs only when the host waits, which a test may leave to the next one."""
    ttnn = sys.modules.get("ttnn")
    device_type = getattr(ttnn, "MeshDevice", None)
    if ttnn is None or not isinstance(device_type, type):
        return
    owners = [getattr(item, name, None) for name in ["module", "cls", "instance"]]
    namespaces = [getattr(item, "funcargs", {}), *(getattr(owner, "__dict__", {}) for owner in owners)]
    values = [value for namespace in namespaces for value in (namespace or {}).values()]
    for device in {id(value): value for value in values if type(value) is device_type}.values():
        # TT-NN refuses if the test has closed the device, or has failed while it captured a trace.
        with contextlib.suppress(RuntimeError):
            ttnn.synchronize_device(device)


class Runner:
    """The hooks of a process that runs tests."""

    def __init__(self, config: pytest.Config, folder: Folder) -> None:
        self._folder = folder
        environment = pytest.MonkeyPatch()
        environment.setenv(VARIABLE, os.fspath(folder.path))
        config.add_cleanup(environment.undo)

    def _add_errors(self, report: pytest.TestReport) -> None:
        text = self._folder.take_reports()
        if not text:
            return
        if report.failed and hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("ttsim", text)  # type: ignore[union-attr]
        else:
            report.longrepr = f"{text}\n\n{report.longrepr}" if report.failed else text
        # Neither a skip nor `xfail` excuses it, as neither changes the status of `ttsim exec`.
        report.outcome = "failed"
        vars(report).pop("wasxfail", None)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._folder.begin_test()
        self._folder.record_phase(item, "setup")
        with region(item.nodeid):
            yield
        self._folder.end_test()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._folder.record_phase(item, "call")
        outcome = yield
        if not (outcome.excinfo and issubclass(outcome.excinfo[0], (KeyboardInterrupt, pytest.exit.Exception))):
            _wait_for_devices(item)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._folder.record_phase(item, "teardown")
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        outcome = yield
        self._add_errors(outcome.get_result())

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, Any, None]:
        # A plugin that runs the test in a child makes the report itself if that child dies.
        self._add_errors(report)
        yield
