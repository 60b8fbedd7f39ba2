"""Runs the acceptance suites, after building the simulator and installing what they need.

The exit status is 1 if a case fails, and 2 for bad usage or a failed build or install.
"""

import argparse
import os
import signal
import sys
from pathlib import Path

import builds
import pages
from arguments import positive

from . import matrix, run_faults, run_llk, run_workloads
from .run_programs import BOARDS, MODELS, Mesh, Model
from .target import DESCRIPTORS, BadSelection, Target


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"no such file: {text}")
    return Path(text).absolute()


def parser() -> argparse.ArgumentParser:
    library = argparse.ArgumentParser(add_help=False)
    library.add_argument(
        "--sim", type=existing_file, metavar="LIBRARY", help="the libttsim.so to test (default: build this clone's)"
    )
    mode = argparse.ArgumentParser(add_help=False, parents=[library])
    mode.add_argument("--instant", action="store_true", help="run in instant mode")
    mode.add_argument("--check", action="store_true", help="run the sanitizer too")
    one_chip = argparse.ArgumentParser(add_help=False, parents=[mode])
    one_chip.add_argument("--arch", choices=DESCRIPTORS, default="blackhole", help="default: blackhole")
    macros = "let kernels use SFPLOADMACRO"

    parser = argparse.ArgumentParser("tests/accept", description=__doc__)
    suite = parser.add_subparsers(dest="suite", required=True).add_parser

    add = suite("ttnn", parents=[one_chip], help="TT-NN workloads", description=run_workloads.__doc__).add_argument
    add("globs", nargs="*", metavar="GLOB", help="run only the cases with such a name")
    add("--tier", choices=run_workloads.TIERS, action="append", help="run only this tier; may be repeated")
    add("--dispatch", choices=["slow", "fast"], default="slow", help="default: slow")
    add("--loadmacro", action="store_true", help=f"{macros}; only NumPy then judges the outputs")
    add("--record", action="store_true", help="save the checksums of --sim's outputs as the goldens")
    add("--timeout", type=positive, default=300, metavar="SECONDS", help="for one case (default: 300)")
    add("--json", type=Path, metavar="OUT", help="write each case's result and time as JSON")
    add("--list", action="store_true", help="list the cases, and run none")

    add = suite("faults", parents=[one_chip], help="faulty kernels", description=run_faults.__doc__).add_argument
    add("names", nargs="*", metavar="CASE", help="default: all")
    add("--twins", action="store_true", help="run the correct twins instead")
    add("--timeout", type=positive, default=120, metavar="SECONDS", help="for one case (default: 120)")

    add = suite("llk", parents=[one_chip], help="Tenstorrent's LLK tests", description=run_llk.__doc__).add_argument
    add("globs", nargs="*", metavar="GLOB", help="run only the test files with such a name")
    add("--seed", default=matrix.LLK_SEED, help="another seed draws other cases (default: the published one)")
    add("--per-file", type=positive, default=2, metavar="N", help="cases drawn from each test file (default: 2)")
    add("--loadmacro", action="store_true", help=macros)
    add("--jobs", type=positive, default=os.cpu_count() or 1, metavar="N", help="files at once (default: one per CPU)")
    add("--timeout", type=positive, default=120, metavar="SECONDS", help="for one case (default: 120)")

    add = suite("model", parents=[one_chip], help="a pretrained model, compared with NumPy").add_argument
    add("name", choices=MODELS)
    add("arguments", nargs=argparse.REMAINDER, help="options of the model's own, after its name: try --help there")

    add = suite("mesh", parents=[mode], help="TT-NN on several chips").add_argument
    add("board", choices=BOARDS)
    add("cases", nargs="*", metavar="CASE", help="default: all")
    add("--dispatch", choices=["slow", "fast"], default="fast", help="default: fast")

    add = suite("all", parents=[library], help="every suite, on both chips and in both modes").add_argument
    add("globs", nargs="*", metavar="ROW", help="run only the table's rows with such a name, such as 'ttnn*'")
    add("--arch", choices=DESCRIPTORS, help="run only this chip")
    add("--mode", choices=matrix.MODES, help="run only this mode")
    add("--markdown", type=Path, metavar="PAGE", help="put the results into this page's table")
    return parser


def run(options: argparse.Namespace) -> bool:
    library = options.sim or builds.release() / "libttsim.so"
    if options.suite == "all":
        archs = [options.arch] if options.arch else list(DESCRIPTORS)
        modes = [options.mode] if options.mode else list(matrix.MODES)
        return matrix.Matrix(library).run(options.globs, archs, modes, options.markdown)
    arch = BOARDS[options.board][0] if options.suite == "mesh" else options.arch
    target = Target(library, arch, options.instant, options.check)
    match options.suite:
        case "ttnn":
            tiers = options.tier or run_workloads.TIERS
            settings = options.dispatch, options.loadmacro, options.record, options.timeout, options.json
            workloads = run_workloads.Workloads(target, options.globs, tiers, *settings)
            if options.list:
                workloads.list_cases()
                return True
            tally = workloads.run()
        case "faults":
            tally = run_faults.Faults(target, options.names, options.twins, options.timeout).run()
        case "llk":
            sample = options.globs, options.seed, options.per_file
            tally = run_llk.Llk(target, *sample, options.loadmacro, options.jobs, options.timeout).run()
        case "model":
            tally = Model(target, options.name, options.arguments).run()
        case _:
            tally = Mesh(target, options.board, options.cases, options.dispatch).run()
    print(tally)
    return tally.is_good


def main() -> int:
    arguments = parser()
    options = arguments.parse_args()
    if options.suite == "ttnn" and options.record:
        if not options.sim:
            arguments.error("--record needs --sim: a golden that this simulator recorded would prove nothing")
        if options.loadmacro or options.dispatch == "fast":
            arguments.error("goldens are recorded with slow dispatch and without --loadmacro")
    # So that the running worker is ended too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        return 0 if run(options) else 1
    except (BadSelection, builds.SetupFailed, pages.BadPage, OSError) as error:
        print(f"tests/accept: error: {error}", file=sys.stderr)
        return 2
