"""The pytest plugin's entry point where the package is not installed."""

from . import load

pytest_load_initial_conftests = load("pytest_plugin").pytest_load_initial_conftests
