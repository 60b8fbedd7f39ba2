"""The pytest plugin: a fault, a hang or an error of `--check` fails the test that met it, and later tests still run.

The library hands each such report over through a folder (`folder.py`), and the plugin adds it to the test (`runner.py`).
A fault or a hang also ends the process, since TT-Metalium would wait for the chip for ever, perhaps holding the GIL.
The run then goes on in a new process: a new worker under xdist (`workers.py`), and else a new pytest that takes this
one's place (`restart.py`). Until then, tests run in pytest's own process as they do without the plugin.
"""

from __future__ import annotations

from collections.abc import Generator

import pytest

from .._library import library


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, object, None]:
    # This comes before pytest captures the streams, and before any conftest.py changes the process.
    if library() and getattr(pytest, "version_tuple", (0,)) >= (7,):
        from .roles import Roles

        early_config.pluginmanager.register(Roles(early_config))
    yield
