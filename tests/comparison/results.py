"""What a part of the comparison gives: its figures for docs/performance.md."""

from dataclasses import dataclass, field

MODES = ["timed", "instant"]


@dataclass(frozen=True)
class Setting:
    """How a simulator is run."""

    mode: str
    threads: int

    def variables(self) -> dict[str, str]:
        return {"TTSIM_THREADS": str(self.threads), "TTSIM_INSTANT": str(int(self.mode == "instant"))}

    def __str__(self) -> str:
        return f"{self.mode}, {self.threads} thread{'s' * (self.threads > 1)}"


@dataclass
class Results:
    figures: dict[str, dict[str, str]] = field(default_factory=dict)
    """By measure, and then by mode."""
    details: list[str] = field(default_factory=list)
    """The times behind the ratios, which are printed and not published."""
    passed: bool = True

    def add(self, measure: str, mode: str, figure: str) -> None:
        self.figures.setdefault(measure, {})[mode] = figure

    def add_ratio(self, measure: str, mode: str, ratio: float) -> None:
        self.add(measure, mode, f"{ratio:.{int(ratio < 9.95)}f}")
