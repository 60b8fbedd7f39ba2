"""Finds the package ttsim for what `ttsim exec` loads by itself. Another module may have that name."""

import importlib.util
import os
import sys
from types import ModuleType

_SUPPLIED = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "ttsim", "__init__.py")


def load(module: str) -> ModuleType:
    """Imports one of the package's modules."""
    found = importlib.util.find_spec("ttsim")
    folders = found and found.submodule_search_locations or []
    if any(os.path.exists(os.path.join(folder, "_ttnn.py")) for folder in folders):
        return importlib.import_module(f"ttsim.{module}")
    # The name is taken, as by Tenstorrent's Polaris or by the user's own script.
    spec = importlib.util.spec_from_file_location("_ttsim", _SUPPLIED)
    if spec and spec.loader and spec.name not in sys.modules:
        sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(package)
    return importlib.import_module(f"_ttsim.{module}")
