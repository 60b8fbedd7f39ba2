"""TT-NN programs under fast dispatch, on this build and on a released one: whole models, and one small operation."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .process import Failed, Word, measure
from .results import Results, Setting, table

HERE = Path(__file__).resolve().parent
# The phase of each model that is compared. Neither compiles a kernel.
MODEL_PHASES = {"smollm2": "token 3, traced", "resnet18": "forward again"}
QUIET = {"TT_LOGGER_LEVEL": "error", "LOGURU_LEVEL": "ERROR"}
RELEASED = Setting("timed", 1)


def find(pattern: str, output: str) -> list[str]:
    if found := re.findall(pattern, output, re.MULTILINE):
        return found
    raise Failed(f"no line is like {pattern!r} in:\n{output[-2000:]}")


@dataclass(frozen=True)
class ModelRun:
    """A model on one contender, over all rounds."""

    seconds: float
    peak_megabytes: int
    checksums: frozenset[str]

    @staticmethod
    def of(outputs: Sequence[str], phase: str) -> "ModelRun":
        return ModelRun(
            statistics.median(float(find(rf"^{phase} +([\d.]+) s wall", output)[0]) for output in outputs),
            max(int(find(r"^peak memory (\d+) MB", output)[0]) for output in outputs),
            frozenset(" ".join(find(r"CRC-32 (\w+)", output)) for output in outputs),
        )


@dataclass(frozen=True)
class Hosts:
    build: Path
    released: Path
    shared: Path
    arch: str
    speeds: Sequence[str]
    rounds: int
    folder: Path

    @cached_property
    def python(self) -> str:
        return measure([self.shared / "models/setup"]).stdout.strip()

    def in_turn(self, settings: Sequence[Setting], *program: Word) -> list[tuple[str, ...]]:
        """What the program prints in each round: on the released build, and then on this one with each setting."""

        def run(build: Path, setting: Setting) -> str:
            command: list[Word] = [build / "ttsim", "exec", "--arch", self.arch, "--", self.python, "-B", *program]
            return measure(command, {**QUIET, **setting.variables()}, folder=self.folder).stdout

        contenders = [(self.released, RELEASED), *((self.build, setting) for setting in settings)]
        return list(zip(*([run(*contender) for contender in contenders] for _ in range(self.rounds)), strict=True))

    def compare_model(self, name: str, layers: int | None) -> Results:
        settings = [Setting(speed, threads) for speed in self.speeds for threads in (1, 2)]
        options = ["--tokens", "3", *(["--layers", str(layers)] if layers else [])]
        outputs = self.in_turn(settings, self.shared / "models/run", name, *options)
        released, *runs = (ModelRun.of(output, MODEL_PHASES[name]) for output in outputs)
        ours = dict(zip(settings, runs, strict=True))

        named = [(f"released, {RELEASED.describe_threads()}", released), *((str(it), ours[it]) for it in settings)]
        rows = [
            [title.capitalize(), f"{run.seconds:.2f} s", f"{run.peak_megabytes} MB", " or ".join(sorted(run.checksums))]
            for title, run in named
        ]
        # A release may differ by a change of the model that CHANGELOG.md lists, so only this build's own runs must agree.
        agree = len(frozenset().union(*(run.checksums for run in runs))) == 1
        results = Results(table(["Run", f"`{MODEL_PHASES[name]}`", "Peak memory", "CRC-32s"], rows), agree)
        for speed in self.speeds:
            one, two = ours[Setting(speed, 1)], ours[Setting(speed, 2)]
            title = f"`{name}`, {MODEL_PHASES[name]}; 1 thread, times the released build's speed"
            results.add_ratio(title, speed, released.seconds / one.seconds)
            results.add_ratio(f"`{name}`, 2 threads against 1", speed, one.seconds / two.seconds)
            as_released = len(released.checksums | one.checksums | two.checksums) == 1
            verdict = "agree" if agree and as_released else "DIFFER from the released" if agree else "DIFFER"
            results.figures[f"`{name}`, the CRCs of all runs"][speed] = verdict
            title = f"`{name}`, peak memory with the host's (released: {released.peak_megabytes} MB)"
            results.figures[title][speed] = f"{max(one.peak_megabytes, two.peak_megabytes)} MB"
        return results

    def compare_dispatch(self) -> Results:
        outputs = self.in_turn([Setting(speed, 1) for speed in self.speeds], HERE / "small_matmul.py")
        times = [statistics.median(float(find(r"^seconds: (.+)", output)[0]) for output in it) for it in outputs]
        row = ["A 32x32 matmul and the wait for it", *(f"{1000 * seconds:.2f} ms" for seconds in times)]
        results = Results(table(["1 thread", "Released", *map(str.capitalize, self.speeds)], [row]))
        for speed, seconds in zip(self.speeds, times[1:], strict=True):
            title = "A 32x32 matmul under fast dispatch, times the released build's speed"
            results.add_ratio(title, speed, times[0] / seconds)
        return results
