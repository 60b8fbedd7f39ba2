"""What a part of the comparison gives, and the table that sums up all parts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

SPEEDS = ["timed", "instant"]


@dataclass(frozen=True)
class Setting:
    """How a simulator is run."""

    speed: str
    threads: int

    def variables(self) -> dict[str, str]:
        return {"TTSIM_THREADS": str(self.threads), "TTSIM_INSTANT": str(int(self.speed == "instant"))}

    def describe_threads(self) -> str:
        return f"{self.threads} thread{'s' * (self.threads > 1)}"

    def __str__(self) -> str:
        return f"{self.speed}, {self.describe_threads()}"


@dataclass
class Results:
    detail: str = ""
    passed: bool = True
    # The cells of the last table, by measure and then by speed.
    figures: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))

    def add_ratio(self, measure: str, speed: str, ratio: float) -> None:
        self.figures[measure][speed] = f"{ratio:.2f}"


def table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [heading, ["---"] * len(heading), *rows])


def summary(parts: Sequence[Results], speeds: Sequence[str]) -> str:
    rows = [[measure, *(cells[speed] for speed in speeds)] for part in parts for measure, cells in part.figures.items()]
    return table(["Measure", *map(str.capitalize, speeds)], rows)
