"""The folder through which the library and the plugin speak. `test_runner.rs` is the library's side.

- `reports` has the errors that any process has met during the present test. It exists only during a test.
- `runner-<pid>` names the process that runs the tests, and has the command that takes its place after a fault, if any.
- `stdout` and `stderr` have what pytest had captured when a fault ended that process.
- `journal` has what the run has done so far, for the process that goes on with it.
"""

from __future__ import annotations

import marshal
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import pytest

VARIABLE = "TTSIM_PYTEST_FOLDER"


def _plain(value: object) -> Any:
    """The value in built-in types. A test may record any object as a property, which reports show as text."""
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return value if type(value) in (type(None), bool, int, float, bytes, str) else "".join(str(value))


class Folder:
    """The folder of one process that runs tests, and of those that take its place."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._reports = self.path / "reports"
        # The bytes of it that have been passed on, during a test.
        self._taken: int | None = None

    @classmethod
    def temporary(cls) -> Folder:
        # `ttsim exec` removes its own folder even if this process is killed.
        run = os.environ.get("TTSIM_RUN", "")
        return cls(os.path.abspath(tempfile.mkdtemp(prefix="ttsim-pytest-", dir=run if os.path.isdir(run) else None)))

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def claim(self, restart: list[str]) -> None:
        """Tells the library that this process runs the tests, and what is to take its place after a fault."""
        (self.path / f"runner-{os.getpid()}").write_bytes(b"".join(os.fsencode(word) + b"\0" for word in restart))

    def begin_test(self) -> None:
        self._reports.write_bytes(b"")
        self._taken = 0

    def end_test(self) -> None:
        self._reports.unlink(missing_ok=True)
        self._taken = None

    def take_reports(self) -> str:
        """The errors that have come since the last call."""
        if self._taken is None:
            return ""
        new = self._reports.read_bytes()[self._taken :]
        self._taken += len(new)
        return new.decode(errors="replace").rstrip("\n")

    def record(self, kind: str, value: object) -> None:
        with open(self.path / "journal", "ab") as journal:
            journal.write(marshal.dumps((kind, _plain(value))))

    def record_phase(self, item: pytest.Item, when: str) -> None:
        self.record("phase", (item.nodeid, item.location, when, time.time(), self._taken))

    def journal(self) -> list[tuple[str, Any]]:
        entries = []
        with open(self.path / "journal", "rb") as journal:
            try:
                while True:
                    entries.append(marshal.load(journal))
            except EOFError:
                return entries

    def tests_begun(self) -> int:
        return sum(kind == "begin" for kind, _ in self.journal())

    def has_fault(self) -> bool:
        """Whether a fault or a hang has ended the process that ran the tests."""
        return (self.path / "stdout").exists()

    def take_fault(self) -> list[pytest.TestReport]:
        """The reports that are missing from the test in which that happened. The first is its failure."""
        nodeid, location, when, start, self._taken = [value for kind, value in self.journal() if kind == "phase"][-1]
        stop, text, sections = (self.path / "stdout").stat().st_mtime, self.take_reports(), []
        for stream in ["stdout", "stderr"]:
            captured = (self.path / stream).read_text(encoding="utf-8", errors="replace")
            sections += [(f"Captured {stream} {when}", captured)] if captured else []
            (self.path / stream).unlink()
        self.end_test()
        reports = [pytest.TestReport(nodeid, location, {}, "failed", text, when, sections, max(stop - start, 0))]
        if when != "teardown":
            # Reporters close a test at this one.
            reports.append(pytest.TestReport(nodeid, location, {}, "passed", None, "teardown", sections))
        return reports
