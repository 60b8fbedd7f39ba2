"""The command line."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from . import libraries
from .libraries import Contender
from .process import Failed
from .programs import Programs

ROOT = Path(__file__).resolve().parents[2]
PARTS = ["bench", "ops", "programs"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/speed", description="Runs two simulators in turn, and prints median times and their ratios."
    )
    add = parser.add_argument
    add("other", type=Path, nargs="?", help="the libttsim.so to compare with")
    add("--arch", choices=["blackhole", "wormhole"], default="blackhole")
    add("--parts", choices=PARTS, nargs="+", default=["bench"], help="tiers of the suite, and bare programs")
    add("--cases", nargs="+", default=[], metavar="GLOB", help="only these cases of a tier")
    add("--rounds", type=positive, default=3, help="runs of each (default: 3)")
    add("--threads", type=positive, nargs="+", default=[1, 2], help="counts of threads to try (default: 1 2)")
    add("--build", type=Path, default=ROOT / "target/release", help="the folder of ttsim and libttsim.so")
    add("--shared", type=Path, default=os.environ.get("TTSIM_SHARED", ROOT.parent / "shared"), help="the suites")
    options = parser.parse_args()
    needed = [options.build / "ttsim", options.build / "libttsim.so"]
    if options.parts != ["programs"]:
        if not options.other:
            parser.error("a tier needs the other library's path")
        needed += [options.other, options.shared / "ttnn/check"]
    if missing := [path for path in needed if not path.is_file()]:
        parser.error(f"no such file: {missing[0]}")
    return options


def compare_tier(options: argparse.Namespace, tier: str) -> bool:
    """Tells whether this simulator has passed every case."""
    other = Contender("Other library", options.other, 1)
    library = options.build / "libttsim.so"
    ours = [Contender(f"{count} thread{'s' * (count > 1)}", library, count) for count in options.threads]
    for _ in range(options.rounds):
        # Ours runs first, so that in a tier with no warm-up the other library never pays for compiling kernels.
        for contender in [*ours, other]:
            contender.run(options.shared / "ttnn/check", options.arch, tier, options.cases)
    print(libraries.table(other, ours, each_case=tier == "bench"))
    return not any(one.failures for one in ours)


def main() -> int:
    options, passed = parse(), True
    try:
        for part in options.parts:
            print(f"\n{options.arch}, {part}, rounds: {options.rounds}\n", flush=True)
            if part == "programs":
                with tempfile.TemporaryDirectory() as folder:
                    print(Programs(options.build / "ttsim", options.arch, options.rounds, Path(folder)).table())
            else:
                passed &= compare_tier(options, part)
    except Failed as failure:
        print(f"tests/speed: error: {failure}", file=sys.stderr)
        return 2
    return 0 if passed else 1
