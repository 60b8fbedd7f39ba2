"""Simulates workloads that were timed on cards, and prints the error of each. It builds the simulator first.

The exit status is 1 if the error has grown beyond a baseline's, and 2 for bad usage, a bad table or a failed build.
"""

import argparse
import contextlib
import json
import math
import os
import sys
import tempfile
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import builds
import pages

from . import baseline, blind, host, plot, publish, report
from .registry import Direct, Hosted, Session, all_groups
from .report import Result
from .rows import BadTable, NotBuilt, Row, read_folder
from .tools import Bench

TABLES = builds.TESTS / "calibration/tables"
FILTERS = ("table", "arch", "group", "grade", "id")
Outcomes = Iterable[tuple[Row, float | NotBuilt]]


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tests/silicon", description=__doc__)
    add = parser.add_argument
    add("folder", nargs="?", type=Path, metavar="DIR", help="the tables (default: tests/calibration/tables)")
    add("--blind", action="store_true", help=f"run the rows that commit {blind.COMMIT} had never seen, on that commit")
    add("--json", type=Path, metavar="OUT", help="write the rows as JSON")
    add("--markdown", type=Path, metavar="PAGE", help="put the error tables into this page")
    add("--svg", type=Path, metavar="OUT", help="plot simulated against measured values of one chip")
    add("--load", type=Path, action="append", metavar="JSON", help="run nothing, and take these runs' values instead")
    for name in FILTERS:
        add(f"--{name}", action="append", metavar="GLOB", help=f"only rows with such a {name}; may be repeated")
    add("--fitting", action="store_true", help="leave out the held-out quarter of the rows")
    add("--quick", action="store_true", help="only a cheap slice of the rows")
    add("--max-gflop", type=float, default=math.inf, metavar="N", help="do not build larger matrix products")
    add("--baseline", type=Path, metavar="FILE", help="run this saved run's rows; fail if the error has grown")
    add("--save-baseline", type=Path, metavar="FILE", help="save this run")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="passed on to the simulator")
    add("--ttsim", type=Path, metavar="FILE", help="the simulator (default: build this clone's)")
    add("--jobs", type=int, default=os.cpu_count() or 1, metavar="N", help="simulators at once; default: one a CPU")
    add("--threads", type=int, default=1, metavar="N", help="host threads of each simulator; default: 1")
    add("--timeout", type=float, default=3600, metavar="SECONDS", help="for one row; default: 3600")
    add("--keep", type=Path, metavar="DIR", help="keep the programs and logs in this folder")
    add("--verbose", action="store_true", help="show what the tools print")
    return parser


def is_quick(row: Row) -> bool:
    group = all_groups().get(row.group)
    try:
        return group is not None and not row.held_out and group.quick(row)
    except NotBuilt:
        return False


def is_wanted(row: Row, options: argparse.Namespace) -> bool:
    for name in FILTERS:
        globs = getattr(options, name)
        if globs and not any(fnmatchcase(getattr(row, name), glob) for glob in globs):
            return False
    return not (options.fitting and row.held_out) and (not options.quick or is_quick(row))


def run_direct(bench: Bench, group: Direct, row: Row) -> Outcomes:
    return [(row, group.build(row, replace(bench, folder=bench.scratch(row.id))))]


def collect(rows: Sequence[Row], job: Callable[[], Outcomes]) -> list[Result]:
    """Gives each of a job's rows a result, whatever becomes of the job."""
    outcomes: dict[Row, float | NotBuilt] = {}
    failure = NotBuilt("it gave no value")
    try:
        for row, outcome in job():
            outcomes[row] = outcome
    except NotBuilt as reason:
        failure = reason
    except Exception as error:  # noqa: BLE001 - A builder that trips over odd params must not lose the other rows.
        traceback.print_exc()
        failure = NotBuilt(f"{type(error).__name__}: {error}")
    found = ((row, outcomes.get(row, failure)) for row in rows)
    return [Result(row, None, str(it)) if isinstance(it, NotBuilt) else Result(row, it) for row, it in found]


def simulate(rows: Sequence[Row], bench: Bench, jobs: int, max_gflop: float) -> Iterator[Result]:
    groups = all_groups()
    work: list[tuple[Sequence[Row], Callable[[], Outcomes]]] = []
    sessions: dict[tuple[str, Session], list[host.Task]] = defaultdict(list)
    for row in rows:
        match groups.get(row.group):
            case Direct() as group:
                work.append(([row], partial(run_direct, bench, group, row)))
            case Hosted() as group:
                try:
                    if (gflop := group.gflop(row)) > max_gflop:
                        raise NotBuilt(f"its {gflop:.0f} GFLOP are over --max-gflop")
                    sessions[row.arch, group.session(row)].append((row, group))
                except (NotBuilt, ValueError, LookupError) as reason:
                    yield Result(row, None, str(reason))
            case None:
                yield Result(row, None, f"nothing builds the group `{row.group}`")
    for (_, session), tasks in sessions.items():
        work.append(([row for row, _ in tasks], partial(host.run_session, bench, session, tasks)))
    pool = ThreadPoolExecutor(jobs)
    try:
        for results in pool.map(lambda job: collect(*job), work):
            yield from results
    finally:
        pool.shutdown(cancel_futures=True)


def run(rows: Sequence[Row], options: argparse.Namespace) -> list[Result]:
    found: dict[Row, Result] = {}
    ttsim = options.ttsim or builds.release() / "ttsim"
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    with contextlib.nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory("-silicon") as folder:
        scratch = Path(folder).resolve()
        settings = tuple(options.set)
        bench = Bench(ttsim.resolve(), settings, options.timeout, options.threads, scratch, options.verbose)
        print(report.HEADING)
        for result in simulate([row for row in rows if not row.statement], bench, options.jobs, options.max_gflop):
            print(result.line(), flush=True)
            found[result.row] = result
    return [found.get(row, Result(row, None)) for row in rows]


def select(rows: Iterable[Row], options: argparse.Namespace) -> list[Row]:
    if selected := [row for row in rows if is_wanted(row, options)]:
        return selected
    raise BadTable("no row is selected")


def save(results: Sequence[Result], path: Path | None) -> None:
    if path:
        path.write_text(json.dumps({"rows": [result.json() for result in results]}, indent=1) + "\n")


def compare_blind(options: argparse.Namespace) -> int:
    folder = options.folder or TABLES
    rows = select(filter(blind.kind_of, read_folder(folder)), options)
    passed_on = [f"--{name}={getattr(options, name)}" for name in ("jobs", "threads", "timeout")]
    results = publish.load_runs(options.load, rows) if options.load else blind.run(folder, rows, passed_on)
    print("", *blind.table(results), sep="\n")
    save(results, options.json)
    if options.markdown:
        pages.replace_block(options.markdown, "blind errors", blind.table(results))
    return 0


def compare(options: argparse.Namespace) -> int:
    saved = baseline.load(options.baseline) if options.baseline else []
    rows = [result.row for result in saved] if saved and not options.folder else read_folder(options.folder or TABLES)
    rows = select(rows, options)
    results = publish.load_runs(options.load, rows) if options.load else run(rows, options)
    print("", *report.summary(results), sep="\n")
    save(results, options.json)
    if options.markdown:
        publish.write_markdown(options.markdown, results)
    if options.svg:
        options.svg.write_text(plot.svg(report.split(results)[0]), encoding="utf-8")
    if options.save_baseline:
        baseline.save(options.save_baseline, results)
    regressions = list(baseline.regressions(saved, results)) if options.baseline else []
    for regression in regressions:
        print(f"tests/silicon: error: {regression}", file=sys.stderr)
    return 1 if regressions else 0


def main() -> int:
    arguments = parser()
    options = arguments.parse_args()
    if options.blind and (options.ttsim or options.set or options.baseline or options.save_baseline or options.svg):
        arguments.error("--blind runs its own commit unchanged, and takes no --ttsim, --set, --svg or baseline")
    if min(options.jobs, options.threads, options.timeout) <= 0:
        arguments.error("--jobs, --threads and --timeout must be above 0")
    if options.ttsim and not options.ttsim.is_file():
        arguments.error(f"no such file: {options.ttsim}")
    try:
        return compare_blind(options) if options.blind else compare(options)
    except (BadTable, builds.SetupFailed, pages.BadPage, OSError) as error:
        print(f"tests/silicon: error: {error}", file=sys.stderr)
        return 2
