"""Errors, by row and in sum."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .rows import Row

TRUSTED = ("A", "B")
# This table's groups have little in common, so each has its own figures.
BY_GROUP = "ethernet"


@dataclass(frozen=True)
class Result:
    row: Row
    simulated: float | None
    reason: str = ""
    """Why there is no simulated value."""

    @property
    def error(self) -> float | None:
        """In percent of the measured value."""
        if self.simulated is None:
            return None
        if self.row.measured == 0:
            return math.inf if self.simulated else 0.0
        return 100 * (self.simulated / self.row.measured - 1)

    def line(self) -> str:
        row = self.row
        start = f"{row.id:<54} {row.grade:1}{'*' if row.held_out else ' '}"
        if self.simulated is None:
            return f"{start} {'not built':>12} {row.measured:>12.8g} {row.unit}: {self.reason}"
        return f"{start} {round(self.simulated, 3):>12.8g} {row.measured:>12.8g} {self.error:>+7.1f}% {row.unit}"

    def json(self) -> dict[str, Any]:
        names = {name: getattr(self.row, name) for name in ("id", "table", "arch", "grade", "measured")}
        return {**names, "simulated": self.simulated}


HEADING = f"{'row (* is held out)':<51} grade {'simulated':>12} {'measured':>12} {'error':>8}"


def absolute_errors(results: Iterable[Result]) -> list[float]:
    return [abs(result.error) for result in results if result.error is not None]


def by_table_and_chip(results: Iterable[Result]) -> dict[tuple[str, str], list[Result]]:
    parts: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        if not result.row.statement:
            parts[result.row.table, result.row.arch].append(result)
    return dict(sorted(parts.items()))


def by_group_and_chip(results: Iterable[Result]) -> dict[tuple[str, str], list[Result]]:
    """In the order of the groups' first rows."""
    parts: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        if not result.row.statement:
            parts[result.row.group, result.row.arch].append(result)
    return parts


def split(results: Sequence[Result]) -> tuple[list[Result], list[Result]]:
    """The results that are summed by table, and those that are summed by group."""
    return [it for it in results if it.row.table != BY_GROUP], [it for it in results if it.row.table == BY_GROUP]


def ranks(values: Sequence[float]) -> list[float]:
    """Equal values share their mean rank."""
    return [sum(other < value for other in values) + (values.count(value) + 1) / 2 for value in values]


def spearman(results: Iterable[Result]) -> float | None:
    pairs = [(result.row.measured, result.simulated) for result in results if result.simulated is not None]
    try:
        return statistics.correlation(ranks([pair[0] for pair in pairs]), ranks([pair[1] for pair in pairs]))
    except statistics.StatisticsError:
        return None


def correlations(results: Sequence[Result]) -> Iterator[tuple[str, str, float, int]]:
    """Each table and chip with its rank correlation and number of durations: no other rows can be ranked together."""
    for (table, arch), part in by_table_and_chip(results).items():
        timed = [result for result in part if result.row.grade in TRUSTED and result.row.unit == "ns"]
        if (correlation := spearman(timed)) is not None:
            yield table, arch, correlation, len(absolute_errors(timed))


def summary(results: Sequence[Result]) -> Iterator[str]:
    yield f"{'rows':<13} {'chip':<10} {'grade':<14} {'built':>9} {'mean':>7} {'worst':>7}"
    tabled, grouped = split(results)
    for (table, arch), part in (by_table_and_chip(tabled) | by_group_and_chip(grouped)).items():
        trusted = [result for result in part if result.row.grade in TRUSTED]
        grades = sorted({result.row.grade for result in part})
        subsets = {grade: [result for result in part if result.row.grade == grade] for grade in grades}
        subsets["A+B"] = trusted
        if any(result.row.held_out for result in trusted):
            subsets["A+B, fitted"] = [result for result in trusted if not result.row.held_out]
            subsets["A+B, held out"] = [result for result in trusted if result.row.held_out]
        for name, subset in subsets.items():
            errors = absolute_errors(subset)
            figures = f"{statistics.fmean(errors):>6.1f}% {max(errors):>6.1f}%" if errors else ""
            if subset:
                yield f"{table:<13} {arch:<10} {name:<14} {f'{len(errors)}/{len(subset)}':>9} {figures}".rstrip()
    for table, arch, correlation, count in correlations(tabled):
        yield f"Spearman, {table}, {arch}: {correlation:.4f} over {count} durations (A+B)"
    if statements := [result.row.id for result in results if result.row.statement]:
        yield f"{len(statements)} rows are statements from the manual, with no workload: {', '.join(statements)}"
    missing = [result for result in results if result.simulated is None and not result.row.statement]
    yield f"{len(missing)} workloads were not built{':' if missing else ''}"
    for result in missing:
        yield f"  {result.row.id}: {result.reason}"
