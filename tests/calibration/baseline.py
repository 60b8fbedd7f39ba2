"""A saved run, which holds its own rows, and the check that the error has not grown since."""

import csv
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from .report import Result, absolute_errors, by_table_and_chip
from .rows import COLUMNS, BadTable, make_row, read_records

# In percentage points. Under a host, the phase of the firmware's polling moves a launch by a few cycles.
MEAN_SLACK = 0.25
ROW_SLACK = 2.0


def save(path: Path, results: Sequence[Result]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["table", *COLUMNS, "source", "simulated"])
        for result in results:
            row = result.row
            if result.simulated is not None:
                cells = [f"{row.measured:.10g}" if column == "value" else getattr(row, column) for column in COLUMNS]
                writer.writerow([row.table, *cells, row.source, f"{result.simulated:.10g}"])


def load(path: Path) -> list[Result]:
    records = read_records(path, ["table", "simulated"])
    try:
        return [Result(make_row(record["table"], record), float(record["simulated"])) for record in records]
    except ValueError as error:
        raise BadTable(f"{path}: {error}") from None


def regressions(baseline: Sequence[Result], results: Sequence[Result]) -> Iterator[str]:
    before = {(result.row.table, result.row.id): abs(result.error or 0) for result in baseline}
    shared = [result for result in results if (result.row.table, result.row.id) in before]
    if not shared:
        yield "no row of the baseline was run"
    for result in shared:
        was = before[result.row.table, result.row.id]
        if result.error is None:
            yield f"{result.row.id} is no longer built"
        elif abs(result.error) > was + ROW_SLACK:
            yield f"the error of {result.row.id} grew from {was:.1f}% to {abs(result.error):.1f}%"
    for (table, arch), part in by_table_and_chip(result for result in shared if result.error is not None).items():
        was = statistics.fmean(before[table, result.row.id] for result in part)
        if (now := statistics.fmean(absolute_errors(part))) > was + MEAN_SLACK:
            yield f"the mean error of {table} on {arch} grew from {was:.2f}% to {now:.2f}%"
