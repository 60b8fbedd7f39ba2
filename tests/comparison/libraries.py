"""Two libraries on the same tier of the TT-NN suite, in turn."""

import json
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .process import Failed, Word, measure


@dataclass
class Contender:
    """A library at one count of threads, and what it has taken so far."""

    title: str
    library: Path
    threads: int
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: set[str] = field(default_factory=set)
    peak_megabytes: float = 0

    def run(self, check: Path, arch: str, tier: str, cases: Sequence[str]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            results = Path(folder, "results.json")
            command: list[Word] = [check, "--sim", self.library, "--arch", arch, "--json", results]
            usage = measure([*command, *cases, "--tier", tier], {"TTSIM_THREADS": str(self.threads)}, statuses=(0, 1))
            if not results.exists():
                raise Failed(f"{check} gave no results: {usage.stdout}")
            for case in json.loads(results.read_text())["cases"]:
                if case["passed"]:
                    self.seconds[case["name"]].append(case.get("device_seconds", case["seconds"]))
                else:
                    self.failures.add(case["name"])
        self.peak_megabytes = max(self.peak_megabytes, usage.peak_megabytes)

    def median(self, case: str) -> float:
        return statistics.median(self.seconds[case])


def table(other: Contender, ours: Sequence[Contender], each_case: bool) -> str:
    """Only the cases that all have passed are compared."""
    everyone = [other, *ours]
    cases = [case for case in other.seconds if not any(case in one.failures for one in everyone)]
    if not cases:
        raise Failed("no case has passed on both libraries")

    def row(title: str, group: Sequence[str]) -> list[str]:
        theirs, *times = (sum(map(one.median, group)) for one in everyone)
        return [title, f"{theirs:.2f} s", *(f"{time:.2f} s, {theirs / time:.1f} times" for time in times)]

    means = [statistics.geometric_mean(other.median(case) / one.median(case) for case in cases) for one in ours]
    rows = [["Case", *(one.title for one in everyone)], ["---"] * (1 + len(everyone))]
    rows += [row(f"`{case}`", [case]) for case in cases] if each_case else [row(f"All {len(cases)}", cases)]
    rows.append(["Geometric mean", "", *(f"{mean:.1f} times" for mean in means)])
    rows.append(["Peak memory, with the host's", *(f"{one.peak_megabytes:.0f} MB" for one in everyone)])
    lines = ["| " + " | ".join(cells) + " |" for cells in rows]
    failures = [f"\nFailed on {one.title}: {', '.join(sorted(one.failures))}" for one in everyone if one.failures]
    return "\n".join(lines + failures)
