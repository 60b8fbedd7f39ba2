"""Without xdist, a new pytest takes the place of the one that a fault has ended, under the same process ID.

It collects the tests again, and passes the journal's reports to the other plugins with the terminal muted. So the line
of progress goes on where it stopped, and the summary, the JUnit file and the exit status cover the whole run.
"""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import marshal
import os
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict, deque
from typing import Any, TextIO

import pytest

from . import reset
from .folder import Folder

_MAIN = "import sys; sys.path[:], sys.argv[:] = {!r}, {!r}; import pytest; sys.exit(pytest.main({!r}))"


def _inheritable_files() -> list[int]:
    found = []
    for number in map(int, os.listdir("/proc/self/fd")):
        # The listing has its own among them, which is closed by now.
        with contextlib.suppress(OSError):
            found += [number] if os.get_inheritable(number) else []
    return found


def _plain(value: object) -> object:
    """The parts of a parameter that print alike in every process."""
    if isinstance(value, (tuple, list)):
        return [_plain(item) for item in value]
    return value if type(value) in (str, bytes, int, float, bool) else None


def _parameters(item: pytest.Item) -> str:
    """A digest of a test's parameters. Its name may hold only their place in a set, which differs between processes."""
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    return hashlib.sha256(ascii(_plain(sorted(parameters.items()))).encode()).hexdigest()


class Startup:
    """The process as it was when pytest began. `folder` is that of the run which it goes on with, if any."""

    def __init__(self, config: pytest.Config) -> None:
        path, locks = json.loads(os.environ.pop(reset.VARIABLE, "[null, []]"))
        self.folder = Folder(path) if path else None
        # The library's lock keeps the run's outputs from being begun anew. After another fault there is a new one.
        for lock in locks:
            os.set_inheritable(lock, False)
        files = _inheritable_files()
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]  # As multiprocessing does.
        main = _MAIN.format(list(map(str, sys.path)), sys.argv, list(map(str, config.invocation_params.args)))
        self._streams = {number: os.dup(number) for number in files if number < 3}
        self._state = {
            "command": [sys.executable, *flags, "-c", main],
            "environment": dict(os.environ),
            "directory": os.getcwd(),
            "files": files,
            "streams": self._streams,
            "processors": os.sched_getaffinity(0),
            "blocked": set(map(int, signal.pthread_sigmask(signal.SIG_BLOCK, []))),
        }
        self._open = contextlib.ExitStack()
        for copy in self._streams.values():
            self._open.callback(os.close, copy)

    def command(self, folder: Folder) -> list[str]:
        """The command that makes the process so again, and starts pytest in it."""
        # The environment may hold secrets, so its file has no name.
        state = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        state.write(marshal.dumps(self._state))
        state.flush()
        for number in [state.fileno(), *self._streams.values()]:
            os.set_inheritable(number, True)
        return [sys.executable, "-I", "-S", os.path.abspath(reset.__file__), str(state.fileno()), str(folder.path)]

    def close(self) -> None:
        self._open.close()


class Restarter:
    """Keeps the journal, and goes on from it after a fault."""

    def __init__(self, config: pytest.Config, folder: Folder, startup: Startup) -> None:
        self._config, self._folder = config, folder
        self._is_restart = self._is_replaying = startup.folder is not None
        self._terminal: TextIO | None = None
        self._identities: set[tuple[str, str]] = set()
        if self._is_restart and config.pluginmanager.has_plugin("terminalreporter"):
            writer = config.get_terminal_writer()
            self._terminal, writer._file = writer._file, io.StringIO()
        folder.claim(startup.command(folder))

    def _unmute(self) -> None:
        if self._terminal:
            self._config.get_terminal_writer()._file, self._terminal = self._terminal, None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        self._folder.record("begin", (item.nodeid, item.location))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self._is_replaying:
            data = self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
            self._folder.record("report", data)

    def _replay(self) -> list[str]:
        """Reports the tests that have begun, up to the fault, and returns the names of the others."""
        hook, begun = self._config.hook, None
        left: deque[str] = deque()
        for kind, value in self._folder.journal():
            if kind == "tests":
                left, self._identities = deque(nodeid for nodeid, _ in value), set(map(tuple, value))
            elif kind == "report":
                hook.pytest_runtest_logreport(
                    report=hook.pytest_report_from_serializable(config=self._config, data=value)
                )
            elif kind == "begin":
                if begun:
                    hook.pytest_runtest_logfinish(**begun)
                begun = dict(zip(["nodeid", "location"], value))
                hook.pytest_runtest_logstart(**begun)
                # A plugin may run a test more than once.
                with contextlib.suppress(ValueError):
                    left.remove(value[0])
        self._is_replaying = False
        self._unmute()
        reports = self._folder.take_fault()
        for report in reports:
            hook.pytest_runtest_logreport(report=report)
        hook.pytest_runtest_logfinish(nodeid=reports[0].nodeid, location=reports[0].location)
        return list(left)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if not self._is_restart:
            self._folder.record("tests", [(item.nodeid, _parameters(item)) for item in session.items])
            return None
        # pytest's own loop would take the failures that are replayed for errors of collection.
        collected: dict[str, list[pytest.Item]] = defaultdict(list)
        left = self._replay()
        for item in session.items:
            if (item.nodeid, _parameters(item)) in self._identities:
                collected[item.nodeid].append(item)
        items = [collected[nodeid].pop() for nodeid in left if collected[nodeid]]
        following: list[Any] = [*items[1:], None]
        for item, next_item in zip(items, following):
            if session.shouldfail or session.shouldstop:
                break
            self._config.hook.pytest_runtest_protocol(item=item, nextitem=next_item)
        if session.shouldfail:
            raise session.Failed(session.shouldfail)
        if session.shouldstop:
            raise session.Interrupted(session.shouldstop)
        if len(items) < len(left):
            missing = len(left) - len(items)
            raise session.Interrupted(
                f"after the fault, pytest did not collect {missing} of the remaining tests again "
                "with the same name and parameters"
            )
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self._is_replaying:
            # The collection has failed or was interrupted. What the run has found so far is still reported.
            self._replay()
