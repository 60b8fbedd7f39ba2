"""The error tables in Markdown, and the saved runs from which they and the plot can be made again."""

import json
import re
import statistics
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import pages

from .report import TRUSTED, Result, absolute_errors, by_group_and_chip, by_table_and_chip, correlations, split
from .rows import BadTable, Row

OUTLIER = re.compile(r"\| (?P<rows>`[^|]+) \| [-+\d to]+% \|")


def load_runs(paths: Sequence[Path], rows: Sequence[Row]) -> list[Result]:
    """The rows with the values in files of `--json`, of which a later outranks an earlier."""
    values: dict[tuple[str, str], float] = {}
    for path in paths:
        try:
            saved = json.loads(path.read_text())["rows"]
            values |= {(it["table"], it["id"]): float(it["simulated"]) for it in saved if it["simulated"] is not None}
        except (ValueError, LookupError, TypeError) as error:
            raise BadTable(f"{path} is not a file of --json: {error!r}") from None
    return [Result(row, values.get((row.table, row.id)), "no saved run has its value") for row in rows]


def mean(results: Sequence[Result]) -> str:
    errors = absolute_errors(results)
    return f"{statistics.fmean(errors):.1f}%" if errors else ""


def table(heading: str, parts: dict[tuple[str, str], list[Result]]) -> Iterator[str]:
    means = "Mean error | On fitted rows | On held-out rows | Worst | Mean of grade C"
    yield f"| {heading} | Chip | A and B rows built | {means} |"
    yield "|---|---|--:|--:|--:|--:|--:|--:|"
    for (name, arch), part in parts.items():
        trusted = [result for result in part if result.row.grade in TRUSTED]
        errors = absolute_errors(trusted)
        cells = [
            name,
            arch.capitalize(),
            f"{len(errors)} of {len(trusted)}" if trusted else "",
            f"**{mean(trusted)}**" if errors else "",
            mean([result for result in trusted if not result.row.held_out]),
            mean([result for result in trusted if result.row.held_out]),
            f"{max(errors):.1f}%" if errors else "",
            mean([result for result in part if result.row.grade not in TRUSTED]),
        ]
        yield f"| {' | '.join(cells)} |"


def ranking(results: Sequence[Result]) -> Iterator[str]:
    """Only `ops` has enough durations of different kinds to rank."""
    if ranked := list(correlations([result for result in results if result.row.table == "ops"])):
        figures = (f"{rho:.3f} over {count} {name} on {arch.capitalize()}" for name, arch, rho, count in ranked)
        yield f"\nSpearman's rank correlation of the durations is {', and '.join(figures)}."


def error_range(results: Sequence[Result]) -> str:
    errors = sorted(result.error for result in results if result.error is not None)
    low, high = (f"{round(error):+d}" for error in (errors[0], errors[-1]))
    return f"{low}%" if low == high else f"{low} to {high}%"


def refresh_outliers(path: Path, results: Sequence[Result]) -> None:
    """A table of outliers is written by hand, but for its errors. Each line begins with patterns of rows' ids."""
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    for number, line in enumerate(lines):
        if found := OUTLIER.match(line):
            globs = re.findall(r"`([^`]+)`", found["rows"])
            own = [it for it in results if any(fnmatchcase(it.row.id, glob) for glob in globs)]
            if own and all(it.error is not None for it in own):
                lines[number] = f"| {found['rows']} | {error_range(own)} |{line[found.end() :]}"
    path.write_text("".join(lines), encoding="utf-8")


def write_markdown(path: Path, results: Sequence[Result]) -> None:
    """Leaves a table as it is if none of its rows is among the results."""
    tabled, grouped = split(results)
    if tabled:
        pages.replace_block(path, "errors", [*table("Table", by_table_and_chip(tabled)), *ranking(tabled)])
    if grouped:
        pages.replace_block(path, "errors by group", table("Group", by_group_and_chip(grouped)))
    refresh_outliers(path, results)
