"""The start-up hook of `ttsim exec`, which puts this file's folder first in PYTHONPATH.

It runs in every Python process of the command, so it imports next to nothing.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGES = os.path.join(os.path.dirname(_FOLDER), "packages")


def _supply_package() -> None:
    """Makes `import ttsim` work. The package comes last in the path, so one that is installed is preferred."""
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _FOLDER]
    sys.path.append(_PACKAGES)


def _import_package() -> None:
    """Imports the package, which then wraps TT-NN's ops."""
    # The program may have changed the path since it began.
    if _PACKAGES not in sys.path:
        sys.path.append(_PACKAGES)
    from ttsim_exec import load

    load("_ttnn").attach()


class _AfterTtnn:
    """A finder that has the package imported as soon as the program has imported TT-NN."""

    def find_spec(self, name: str, path: "Sequence[str] | None", target: object = None) -> "ModuleSpec | None":
        if name != "ttnn":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path) for finder in later if hasattr(finder, "find_spec"))
        spec = next((spec for spec in specs if spec is not None), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def exec_module(module: "ModuleType") -> None:
                execute(module)
                # A loader may serve other modules too.
                if module.__name__ == name:
                    _import_package()

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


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
sys.meta_path.insert(0, _AfterTtnn())
_run_next_hook()
