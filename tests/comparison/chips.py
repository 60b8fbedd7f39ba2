"""What further chips cost: busy ones, idle ones, and idle routers."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from .hosts import HERE, QUIET, Hosts, find
from .process import Word, measure
from .results import Results, Setting

# For each kind of chip: a board with one, boards with more that give TT-NN the same grid, and the Galaxy.
BOARDS = {
    "blackhole": ("p150", {"p300": 2, "quietbox": 4}, "galaxy-blackhole"),
    "wormhole": ("n150", {"n300": 2, "t3k": 8}, "galaxy"),
}
TITLES = ("Two chips", "QuietBox or T3K")
GALAXY_CHIPS = 32
SMALL, LARGE = 32, 512


@dataclass(frozen=True)
class Chips:
    hosts: Hosts

    def in_turn(self, mode: str, runs: Sequence[tuple[str, bool]]) -> dict[tuple[str, bool], dict[int, float]]:
        """The median seconds of each matmul, by the board and whether its fabric is on."""

        def run(board: str, has_fabric: bool) -> str:
            program: list[Word] = [self.hosts.python, "-B", HERE / "mesh_matmul.py", *["fabric"] * has_fabric]
            command = [self.hosts.build / "ttsim", "exec", "--board", board, "--", *program]
            return measure(command, {**QUIET, **Setting(mode, 1).variables()}, folder=self.hosts.folder).stdout

        def median(outputs: Sequence[str], size: int) -> float:
            return statistics.median(float(find(rf"^seconds for {size}: (.+)", output)[0]) for output in outputs)

        rounds = [[run(*it) for it in runs] for _ in range(self.hosts.rounds)]
        outputs = zip(runs, zip(*rounds, strict=True), strict=True)
        return {it: {size: median(own, size) for size in (SMALL, LARGE)} for it, own in outputs}

    def compare(self) -> Results:
        one, several, galaxy = BOARDS[self.hosts.arch]
        results = Results()
        runs = [(one, False), *((board, has_fabric) for board in several for has_fabric in (False, True))]
        for mode in self.hosts.modes:
            seconds = self.in_turn(mode, runs)
            for (board, has_fabric), own in seconds.items():
                times = ", ".join(f"{1000 * it:.1f} ms for {size}x{size}" for size, it in own.items())
                results.details.append(f"{board}, fabric {'idle' if has_fabric else 'off'}, {mode}: {times}")
            for title, (board, count) in zip(TITLES, several.items(), strict=True):
                ratio = seconds[board, False][LARGE] / seconds[one, False][LARGE] / count
                results.add_ratio(
                    f"{title}: time per chip of a {LARGE}x{LARGE} matmul, relative to one chip", mode, ratio
                )
                for size in (LARGE, SMALL):
                    ratio = seconds[board, True][size] / seconds[board, False][size]
                    results.add_ratio(
                        f"{title}: a {size}x{size} matmul with idle routers, relative to none", mode, ratio
                    )
            peaks = [self.peak_megabytes(board, mode) for board in (one, galaxy)]
            results.add("Memory of an idle chip", mode, f"{(peaks[1] - peaks[0]) / (GALAXY_CHIPS - 1):.0f} MB")
        return results

    def peak_megabytes(self, board: str, mode: str) -> float:
        hello = HERE.parents[1] / "firmware/examples" / self.hosts.arch / "hello.elf"
        command: list[Word] = [self.hosts.build / "ttsim", "run", "--quiet", "--board", board, hello]
        return measure(command, Setting(mode, 1).variables()).peak_megabytes
