"""Gives each process its part: xdist's controller, one of its workers, or a pytest on its own."""

from __future__ import annotations

import os

import pytest

from .folder import Folder
from .restart import Restarter, Startup
from .runner import Runner
from .workers import WORKER_FOLDER, Workers


class Roles:
    """The hooks that come before the tests are collected."""

    def __init__(self, config: pytest.Config) -> None:
        self._startup = Startup(config)
        config.add_cleanup(self._startup.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        folder, option = self._startup.folder, config.option
        if folder is None:
            return
        # pytest would begin both anew, and lose what the earlier tests have left there.
        option.log_file_mode = "a"
        if option.basetemp:
            os.makedirs(option.basetemp, exist_ok=True)
            option.basetemp = os.path.join(option.basetemp, f"restart-{folder.tests_begun()}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        config, plugins = session.config, session.config.pluginmanager
        workers_folder = getattr(config, "workerinput", {}).get(WORKER_FOLDER)
        folder = Folder(workers_folder) if workers_folder else self._startup.folder or Folder.temporary()
        config.add_cleanup(folder.remove)
        if plugins.has_plugin("dsession"):
            plugins.register(Workers(config, folder))
            return
        plugins.register(Runner(config, folder))
        if workers_folder:
            folder.claim([])
        else:
            plugins.register(Restarter(config, folder, self._startup))
