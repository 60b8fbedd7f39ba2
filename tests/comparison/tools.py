"""What the sanitizer and the profiler cost: CPU times with each, against those without."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .hosts import MODEL_HOST, QUIET, Hosts
from .process import Word, measure
from .programs import GRID_MATMUL, Programs
from .results import Results

# Each tool's options, and the modes in which it is measured. Instant mode has no cycles to profile.
TOOLS = {
    "`--check`": (["--check"], ("timed", "instant")),
    "`--stats`": (["--stats", "stats.json"], ("timed",)),
    "`--profile` and `--perfetto`": (["--profile", "page.html", "--perfetto", "trace.pftrace"], ("timed",)),
}


@dataclass(frozen=True)
class Tools:
    programs: Programs
    hosts: Hosts

    def record_model(self, mode: str) -> Word:
        """A replay leaves out the host's time, which would hide the tools'."""
        recording = self.programs.folder / f"resnet18-{mode}.ttrec"
        options: list[Word] = [
            "--arch",
            self.programs.arch,
            "--record",
            recording,
            *["--instant"] * (mode == "instant"),
        ]
        host: list[Word] = [self.hosts.python, "-B", MODEL_HOST, "resnet18"]
        measure([self.programs.ttsim, "exec", *options, "--", *host], QUIET, folder=self.programs.folder)
        return recording

    def ratios(self, command: Sequence[Word], tools: Sequence[Sequence[str]], rounds: int) -> list[float]:
        def seconds(options: Sequence[str]) -> float:
            return measure([*command, *options], folder=self.programs.folder).cpu_seconds

        runs = [[seconds(options) for options in [[], *tools]] for _ in range(rounds)]
        alone, *with_tools = map(statistics.median, zip(*runs, strict=True))
        return [it / alone for it in with_tools]

    def compare(self) -> Results:
        results, busy = Results(), self.programs.build(2000)
        for mode in self.programs.modes:
            jobs: list[tuple[str, list[Word], int]] = [
                ("a replay of ResNet-18", ["replay", self.record_model(mode)], self.hosts.long_rounds),
                ("`grid_matmul.toml`", ["run", GRID_MATMUL], self.programs.rounds),
                ("one busy core", ["run", busy], self.programs.rounds),
            ]
            tools = {title: options for title, (options, modes) in TOOLS.items() if mode in modes}
            common = ["--quiet", "--threads", "1", "--arch", self.programs.arch, *["--instant"] * (mode == "instant")]
            for job, arguments, rounds in jobs:
                ratios = self.ratios([self.programs.ttsim, *arguments, *common], list(tools.values()), rounds)
                for title, ratio in zip(tools, ratios, strict=True):
                    results.add_ratio(f"{title}, {job}", mode, ratio)
        results.figures = dict(sorted(results.figures.items()))
        return results
