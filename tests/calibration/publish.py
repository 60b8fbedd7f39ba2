"""The error table in Markdown, and the saved runs from which it and the plot can be made again."""

import json
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from .report import TRUSTED, Result, absolute_errors, by_table_and_chip, correlations
from .rows import BadTable, Row

BEGIN, END = "<!-- errors -->\n", "<!-- end of errors -->\n"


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


def table(results: Sequence[Result]) -> Iterator[str]:
    yield "| Table | Chip | A and B rows built | Mean error | On fitted rows | On held-out rows | Worst | Mean of grade C |"
    yield "|---|---|--:|--:|--:|--:|--:|--:|"
    for (name, arch), part in by_table_and_chip(results).items():
        trusted = [result for result in part if result.row.grade in TRUSTED]
        errors = absolute_errors(trusted)
        cells = [
            name,
            arch.capitalize(),
            f"{len(errors)} of {len(trusted)}",
            f"**{mean(trusted)}**" if errors else "",
            mean([result for result in trusted if not result.row.held_out]),
            mean([result for result in trusted if result.row.held_out]),
            f"{max(errors):.1f}%" if errors else "",
            mean([result for result in part if result.row.grade not in TRUSTED]),
        ]
        yield f"| {' | '.join(cells)} |"
    if ranked := list(correlations(results)):
        figures = (f"{rho:.3f} over {count} {name} on {arch.capitalize()}" for name, arch, rho, count in ranked)
        yield f"\nSpearman's rank correlation of the durations is {', and '.join(figures)}."


def write_markdown(path: Path, results: Sequence[Result]) -> None:
    """Replaces the table of a page that has the two marks, and adds it to any other."""
    before, begun, rest = (path.read_text() if path.exists() else "").partition(BEGIN)
    _, ended, after = rest.partition(END)
    if begun and not ended:
        raise BadTable(f"{path} lacks the line {END.strip()}")
    path.write_text(before + BEGIN + "\n" + "\n".join(table(results)) + "\n\n" + END + after)
