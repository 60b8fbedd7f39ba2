"""What GDB costs with a breakpoint that is not hit: CPU times, GDB's own included, against those without it."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .hosts import QUIET, Hosts
from .process import Word, measure
from .programs import Programs
from .results import Results

HERE = Path(__file__).resolve().parent
MOST_RATIO = 1.5
# No core executes the mailboxes at the start of L1.
NOWHERE = "*0x100"


@dataclass(frozen=True)
class Debugger:
    programs: Programs
    hosts: Hosts

    def record(self, mode: str, matmuls: int) -> Path:
        recording, ttsim = self.programs.folder / f"{mode}.ttrec", self.programs.ttsim
        options: list[Word] = [
            "--arch",
            self.programs.arch,
            "--record",
            recording,
            *["--instant"] * (mode == "instant"),
        ]
        host: list[Word] = [self.hosts.python, HERE / "small_matmul.py", str(matmuls)]
        measure([ttsim, "exec", *options, "--", *host], QUIET, folder=self.programs.folder)
        return recording

    def times(self, subcommand: str, arguments: Sequence[Word], breakpoint: str) -> list[float]:
        """The median CPU seconds with GDB, and without."""
        ttsim, options = self.programs.ttsim, ["--quiet", "--threads", "1", "--arch", self.programs.arch]
        # A breakpoint just after the main loop is passed once by each core.
        orders = ["--batch", "--ex", f"break {breakpoint}", "--ex", "ignore 1 1000", "--ex", "continue"]
        commands = [[ttsim, "debug", *orders, *options, *arguments], [ttsim, subcommand, *options, *arguments]]
        rounds = [[measure(command).cpu_seconds for command in commands] for _ in range(self.programs.rounds)]
        return [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]

    def compare(self) -> Results:
        results = Results()
        after_loop = 1 + next(
            n for n, line in enumerate((HERE / "busy.c").read_text().splitlines()) if "call(64" in line
        )
        for mode in self.programs.modes:
            # Instant mode gets more work, so that GDB's start is as small a part of it.
            scale, instant = (4, ["--instant"]) if mode == "instant" else (1, [])
            cases: list[tuple[str, str, list[Word], str]] = [
                ("one busy core", "run", [self.programs.build(4000 * scale)], f"busy.c:{after_loop}"),
                ("40 busy tiles", "run", ["--tiles", "0-4,0-7", self.programs.build(100 * scale)], NOWHERE),
                ("a replay of small matmuls", "replay", [self.record(mode, 600 * scale)], NOWHERE),
            ]
            for title, subcommand, arguments, breakpoint in cases:
                debugged, alone = self.times(subcommand, [*instant, *arguments], breakpoint)
                results.add_ratio(f"GDB with a breakpoint, {title}", mode, debugged / alone)
                results.passed &= debugged <= MOST_RATIO * alone
                results.details.append(f"{title}, {mode}: {debugged:.2f} s against {alone:.2f} s")
        return results
