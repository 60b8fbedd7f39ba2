"""The error tables in Markdown, and the saved runs from which they and the plot can be made again."""

import json
import statistics
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .report import TRUSTED, Result, absolute_errors, by_group_and_chip, by_table_and_chip, correlations, split
from .rows import BadTable, Row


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


def replace_block(path: Path, name: str, lines: Iterable[str]) -> None:
    """Replaces what a page has between the two marks of that name, and adds it to any other page."""
    begin, end = f"<!-- {name} -->\n", f"<!-- end of {name} -->\n"
    before, begun, rest = (path.read_text() if path.exists() else "").partition(begin)
    _, ended, after = rest.partition(end)
    if begun and not ended:
        raise BadTable(f"{path} lacks the line {end.strip()}")
    path.write_text(before + begin + "\n" + "\n".join(lines) + "\n\n" + end + after)


def write_markdown(path: Path, results: Sequence[Result]) -> None:
    """Leaves a table as it is if none of its rows is among the results."""
    tabled, grouped = split(results)
    if tabled:
        replace_block(path, "errors", [*table("Table", by_table_and_chip(tabled)), *ranking(tabled)])
    if grouped:
        replace_block(path, "errors by group", table("Group", by_group_and_chip(grouped)))
