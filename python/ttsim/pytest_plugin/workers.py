"""Under xdist a fault ends a worker. xdist replaces it, and this gives the test its report."""

from __future__ import annotations

from typing import Any

import pytest

from .folder import Folder

WORKER_FOLDER = "ttsim_folder"


class Workers:
    """The hooks of xdist's controller."""

    def __init__(self, config: pytest.Config, folder: Folder) -> None:
        self._config, self._folder = config, folder

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[WORKER_FOLDER] = str(self._folder.path / node.gateway.id)

    @pytest.hookimpl(trylast=True)
    def pytest_testnodedown(self, node: Any) -> None:
        # xdist's own handling of a crash will not do. It ignores `--maxfail`, gives up after a few crashes, and its
        # schedulers that keep a file or a group together run the same test again.
        folder = Folder(node.workerinput[WORKER_FOLDER])
        if not folder.has_fault():
            return
        controller: Any = self._config.pluginmanager.get_plugin("dsession")
        reports = folder.take_fault()
        for tests in getattr(controller.sched, "assigned_work", {}).get(node, {}).values():
            if reports[0].nodeid in tests:
                tests[reports[0].nodeid] = True
        controller.sched.remove_node(node)
        for report in reports:
            controller.worker_testreport(node, report)
        # The default limit is there to end a loop of crashes. A fault uses up a test, so it cannot make one.
        if self._config.option.maxworkerrestart is None:
            controller._failed_nodes_count -= 1
