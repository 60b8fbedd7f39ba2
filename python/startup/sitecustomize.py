"""The start-up hook of `ttsim exec`, which puts this file's folder first in PYTHONPATH.

It runs in every Python process of the command, so it imports next to nothing.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _supply_package() -> None:
    """Makes `import ttsim` work. The package comes last in the path, so one that is installed is preferred."""
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _FOLDER]
    sys.path.append(os.path.join(os.path.dirname(_FOLDER), "packages"))


def _run_next_hook() -> None:
    """Imports the `sitecustomize` that this one stands in front of, which then takes its place."""
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


_supply_package()
_run_next_hook()
