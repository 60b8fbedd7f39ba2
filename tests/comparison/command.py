"""The command line."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import libraries
from .chips import Chips
from .debugger import Debugger
from .hosts import MODEL_PHASES, Hosts
from .libraries import Contender
from .process import Failed
from .programs import Programs
from .results import SPEEDS, Results, Setting, summary

ROOT = Path(__file__).resolve().parents[2]
PARTS = ["models", "bench", "ops", "programs", "dispatch", "chips", "debugger"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def absolute(text: str) -> Path:
    return Path(text).absolute()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/speed", description="Runs simulators in turn, and prints median times and their ratios."
    )
    add = parser.add_argument
    add("other", type=absolute, nargs="?", help="the libttsim.so to compare with on the tiers bench and ops")
    add("--released", type=absolute, metavar="FOLDER", help="the build to compare with on models and dispatch")
    add("--arch", choices=["blackhole", "wormhole"], default="blackhole")
    add("--parts", choices=PARTS, nargs="+", default=PARTS, help="what to measure (default: all)")
    add("--speeds", choices=SPEEDS, nargs="+", default=SPEEDS, help="this build's speeds to try (default: both)")
    add("--cases", nargs="+", default=[], metavar="GLOB", help="only these cases of a tier")
    add("--models", choices=MODEL_PHASES, nargs="+", default=list(MODEL_PHASES), help="only these models")
    add("--layers", type=positive, help="keep only a transformer's first layers")
    add("--rounds", type=positive, default=3, help="runs of each (default: 3)")
    add("--threads", type=positive, nargs="+", default=[2], help="counts of threads to try on the tiers (default: 2)")
    add("--build", type=absolute, default=ROOT / "target/release", help="the folder of ttsim and libttsim.so")
    add("--shared", type=absolute, default=os.environ.get("TTSIM_SHARED", ROOT.parent / "shared"), help="the suites")
    options = parser.parse_args()
    builds, needed = [options.build], []
    if {"bench", "ops"} & set(options.parts):
        if not options.other:
            parser.error("the parts bench and ops need the other library's path")
        needed += [options.other, options.shared / "ttnn/check"]
    if {"models", "dispatch"} & set(options.parts):
        if not options.released:
            parser.error("the parts models and dispatch need --released")
        builds.append(options.released)
    if {"models", "dispatch", "chips", "debugger"} & set(options.parts):
        needed.append(options.shared / "models/run")
    needed += [build / name for build in builds for name in ("ttsim", "libttsim.so")]
    if missing := [path for path in needed if not path.is_file()]:
        parser.error(f"no such file: {missing[0]}")
    return options


def compare_tier(options: argparse.Namespace, tier: str) -> Results:
    other = Contender("Other library", options.other, Setting("timed", 1))
    settings = [Setting(speed, threads) for speed in options.speeds for threads in options.threads]
    ours = [Contender(str(setting).capitalize(), options.build / "libttsim.so", setting) for setting in settings]
    for _ in range(options.rounds):
        # Ours runs first, so that it is the quicker library that runs again if kernels had to be compiled.
        for contender in [*ours, other]:
            contender.run(options.shared / "ttnn/check", options.arch, tier, options.cases)
    return libraries.compare(other, ours, tier)


def measurements(options: argparse.Namespace, folder: Path) -> list[tuple[str, Callable[[], Results]]]:
    hosts = Hosts(options.build, options.released, options.shared, options.arch, options.speeds, options.rounds, folder)
    programs = Programs(options.build / "ttsim", options.arch, options.speeds, options.rounds, folder)

    def model(name: str) -> tuple[str, Callable[[], Results]]:
        return name, lambda: hosts.compare_model(name, options.layers)

    parts: dict[str, list[tuple[str, Callable[[], Results]]]] = {
        "models": [model(name) for name in options.models],
        "bench": [("bench", lambda: compare_tier(options, "bench"))],
        "ops": [("ops", lambda: compare_tier(options, "ops"))],
        "programs": [("programs", programs.compare)],
        "dispatch": [("dispatch", hosts.compare_dispatch)],
        "chips": [("chips", Chips(hosts).compare)],
        "debugger": [("debugger", Debugger(programs, hosts).compare)],
    }
    return [measurement for part in options.parts for measurement in parts[part]]


def main() -> int:
    options, status = parse(), 0
    all_results = []
    with tempfile.TemporaryDirectory() as folder:
        for title, measure in measurements(options, Path(folder)):
            print(f"\n{options.arch}, {title}, rounds: {options.rounds}\n", flush=True)
            try:
                all_results.append(results := measure())
            except Failed as failure:
                # The other parts are still worth their figures.
                print(f"tests/speed: error: {failure}", file=sys.stderr)
                status = 2
            else:
                print(results.detail, flush=True)
                status = max(status, int(not results.passed))
    if all_results:
        print(f"\n{options.arch}, all ratios\n\n{summary(all_results, options.speeds)}")
    return status
