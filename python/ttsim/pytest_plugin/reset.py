"""The program that the library runs in the place of a faulted pytest. It undoes what outlasts `exec`, and starts pytest.

Its arguments are the open file in which `restart.Startup` has described the process, the run's folder, and any open
files that the library wants kept.
"""

from __future__ import annotations

import contextlib
import json
import marshal
import os
import signal
import sys

VARIABLE = "TTSIM_PYTEST_RESTART"


def main() -> None:
    # That of pytest-timeout, for one.
    signal.setitimer(signal.ITIMER_REAL, 0)
    description, folder, locks = int(sys.argv[1]), sys.argv[2], list(map(int, sys.argv[3:]))
    state = marshal.loads(os.pread(description, os.fstat(description).st_size, 0))
    for number, copy in state["streams"].items():
        os.dup2(copy, number)
    for number in set(map(int, os.listdir("/proc/self/fd"))) - {*state["files"], *locks}:
        with contextlib.suppress(OSError):
            os.close(number)
    # These two are those of the thread that met the fault, which TT-Metalium may have bound to one processor.
    os.sched_setaffinity(0, state["processors"])
    signal.pthread_sigmask(signal.SIG_SETMASK, state["blocked"])
    os.chdir(state["directory"])
    os.execve(sys.executable, state["command"], {**state["environment"], VARIABLE: json.dumps([folder, locks])})


if __name__ == "__main__":
    main()
