"""Which code builds which group of rows.

A builder returns the simulated value in the row's unit, or raises `NotBuilt`. `quick` picks the rows that are cheap
enough for every CI run.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import groups
from .rows import Row
from .tools import Bench

Builder = Callable[[Row, Bench], float]
Predicate = Callable[[Row], bool]


@dataclass(frozen=True)
class Session:
    """How a host process is started. Rows of one chip with equal sessions share a process."""

    options: tuple[str, ...] = ()
    """For `ttsim exec`."""
    variables: tuple[tuple[str, str], ...] = ()
    slow_dispatch: bool = True
    device: tuple[tuple[str, int], ...] = ()
    """Keywords for `ttnn.open_device`."""
    all_workers: bool = False
    """Sets no worker aside for dispatch. Under a simulator, TT-NN does that even for slow dispatch."""
    fabric: str = ""
    """With the name of a `ttnn.FabricConfig`, all chips are opened as one mesh, and `device` is for that."""
    mesh: tuple[int, ...] = ()
    """That mesh's rows and columns, unless they are the board's."""
    label: str = ""
    """Keeps apart rows whose sessions are otherwise equal."""


@dataclass(frozen=True)
class Direct:
    """A group whose rows each run by themselves."""

    build: Builder
    quick: Predicate


@dataclass(frozen=True)
class Hosted:
    """A group whose rows run in a TT-NN process under `ttsim exec`."""

    function: str
    """`module:name` of a function of the row and the open device. Only the host process imports the module."""
    session: Callable[[Row], Session]
    quick: Predicate
    finish: Callable[[Row, Any, dict[str, Any]], float] | None
    """Makes the value from what the function returned (any JSON) and the `--stats` of the whole process."""
    gflop: Callable[[Row], float]
    """The matrix arithmetic that the row has the simulator do."""


_GROUPS: dict[str, Direct | Hosted] = {}


def _never(_row: Row) -> bool:
    return False


def group(name: str, quick: Predicate = _never) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        _GROUPS[name] = Direct(build, quick)
        return build

    return register


def hosted_group(
    name: str,
    function: str,
    session: Callable[[Row], Session] = lambda _row: Session(),
    quick: Predicate = _never,
    finish: Callable[[Row, Any, dict[str, Any]], float] | None = None,
    gflop: Callable[[Row], float] = lambda _row: 0,
) -> None:
    _GROUPS[name] = Hosted(function, session, quick, finish, gflop)


def all_groups() -> dict[str, Direct | Hosted]:
    for module in pkgutil.iter_modules(groups.__path__):
        importlib.import_module(f"{groups.__name__}.{module.name}")
    return _GROUPS
