"""Runs simulators in turn, and prints their times and ratios. It builds and installs what it needs, except LIBRARY.

The exit status is 1 if outputs differ or GDB costs too much, and 2 for bad usage or a measurement that failed.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import builds
import pages
from arguments import positive

from . import libraries
from .chips import Chips
from .debugger import Debugger
from .hosts import MODELS, Hosts
from .libraries import Contender
from .process import Failed
from .programs import Programs
from .results import MODES, Results, Setting
from .tools import Tools

CHIPS = ["blackhole", "wormhole"]
# The table of docs/performance.md that each part fills.
PARTS = {
    "models": "models",
    "dispatch": "models",
    "bench": "other simulator",
    "ops": "other simulator",
    "programs": "programs",
    "chips": "chips",
    "tools": "tools",
    "debugger": "tools",
}
HEADING = ["Measure", *(pages.column(chip, mode) for chip in CHIPS for mode in MODES)]


def absolute(text: str) -> Path:
    return Path(text).absolute()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/speed", description=__doc__)
    add = parser.add_argument
    about = "for the parts bench and ops: the libttsim.so of Tenstorrent's simulator, one for each chip of --arch"
    add("others", type=absolute, nargs="*", metavar="LIBRARY", help=about)
    add("--markdown", type=Path, metavar="PAGE", help="put the figures into this page's tables")
    add("--arch", choices=CHIPS, nargs="+", default=CHIPS, help="default: blackhole wormhole")
    add("--parts", choices=PARTS, nargs="+", default=list(PARTS), help="what to measure (default: all)")
    add("--modes", choices=MODES, nargs="+", default=MODES, help="default: both")
    add("--cases", nargs="+", default=[], metavar="GLOB", help="only these cases of the parts bench and ops")
    add("--models", choices=MODELS, nargs="+", default=list(MODELS), help="only these models")
    add("--layers", type=positive, help="keep only a transformer's first layers")
    add("--rounds", type=positive, default=3, help="runs of each measurement (default: 3)")
    add("--long-rounds", type=positive, default=1, help="the same for the models and the part ops (default: 1)")
    add("--threads", type=positive, default=2, help="this simulator's threads in bench and ops (default: 2)")
    add("--build", type=absolute, metavar="DIR", help="where ttsim and libttsim.so are (default: build this clone's)")
    options = parser.parse_args()
    needed = [options.build / name for name in ("ttsim", "libttsim.so") if options.build]
    if {"bench", "ops"} & set(options.parts):
        if len(options.others) != len(options.arch):
            parser.error(f"the parts bench and ops need a library for each of {', '.join(options.arch)}, in that order")
        needed += options.others
    if missing := [path for path in needed if not path.is_file()]:
        parser.error(f"no such file: {missing[0]}")
    return options


def compare_tier(options: argparse.Namespace, chip: str, tier: str, rounds: int) -> Results:
    other = Contender("the other library", options.others[options.arch.index(chip)], Setting("timed", 1))
    settings = [Setting(mode, options.threads) for mode in options.modes]
    ours = [Contender(str(setting), options.build / "libttsim.so", setting) for setting in settings]
    for _ in range(rounds):
        # Ours runs first, so that it is the quicker library that runs again if kernels had to be compiled.
        for contender in [*ours, other]:
            contender.run(chip, tier, options.cases)
    return libraries.compare(other, ours, tier)


def measurements(options: argparse.Namespace, chip: str, folder: Path) -> dict[str, list[Callable[[], Results]]]:
    hosts = Hosts(options.build, chip, options.modes, options.rounds, options.long_rounds, folder)
    programs = Programs(options.build / "ttsim", chip, options.modes, options.rounds, folder)
    return {
        "models": [partial(hosts.compare_model, name, options.layers) for name in options.models],
        "dispatch": [hosts.compare_dispatch],
        "bench": [partial(compare_tier, options, chip, "bench", options.rounds)],
        "ops": [partial(compare_tier, options, chip, "ops", options.long_rounds)],
        "programs": [programs.compare],
        "chips": [Chips(hosts).compare],
        "tools": [Tools(programs, hosts).compare],
        "debugger": [Debugger(programs, hosts).compare],
    }


def run_part(measure: Callable[[], Results], part: str, chip: str, page: Path | None) -> int:
    print(f"\n== {part}, {chip}", flush=True)
    try:
        results = measure()
    except Failed as failure:
        # The other parts are still worth their figures.
        print(f"tests/speed: error: {failure}", file=sys.stderr)
        return 2
    cells = {title: {pages.column(chip, it): row[it] for it in row} for title, row in results.figures.items()}
    heading = [HEADING[0], *(pages.column(chip, mode) for mode in MODES)]
    print(
        *results.details, *pages.table_of_cells(heading, cells), *["FAIL"] * (not results.passed), sep="\n", flush=True
    )
    if page:
        pages.update_table(page, PARTS[part], HEADING, cells)
    return int(not results.passed)


def main() -> int:
    options, status = parse(), 0
    try:
        options.build = options.build or builds.release()
        if {"programs", "tools", "debugger"} & set(options.parts):
            builds.install_packages("gcc-riscv64-unknown-elf", "qemu-user", "gdb-multiarch")
        for chip in options.arch:
            with tempfile.TemporaryDirectory() as folder:
                parts = measurements(options, chip, Path(folder))
                for part in options.parts:
                    status = max(status, *(run_part(it, part, chip, options.markdown) for it in parts[part]))
    except (builds.SetupFailed, pages.BadPage, OSError) as error:
        print(f"tests/speed: error: {error}", file=sys.stderr)
        return 2
    return status
