"""TT-NN programs under fast dispatch, on this build and on a released one: whole models, and one small operation."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import builds

from .process import Failed, Word, measure
from .results import Results, Setting

HERE = Path(__file__).resolve().parent
MODEL_HOST = builds.TESTS / "acceptance/models/host.py"
# The title and the phase of each model that is timed. Neither phase compiles a kernel.
MODELS = {
    "smollm2": ("A token of SmolLM2-135M", "token 3, traced"),
    "resnet18": ("A pass of ResNet-18", "forward again"),
}
RELEASED_COMMIT = "84f52d1"
SPEED_UP = "speed-up over the first release"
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
    arch: str
    modes: Sequence[str]
    rounds: int
    long_rounds: int
    """For what takes minutes."""
    folder: Path

    @cached_property
    def python(self) -> Path:
        return builds.install("acceptance/models/install") / "bin/python"

    @cached_property
    def released(self) -> Path:
        return builds.release(builds.source_tree(RELEASED_COMMIT))

    def in_turn(self, settings: Sequence[Setting], rounds: int, *program: Word) -> list[tuple[str, ...]]:
        """What the program prints in each round: on the released build, and then on this one with each setting."""

        def run(build: Path, setting: Setting) -> str:
            command: list[Word] = [build / "ttsim", "exec", "--arch", self.arch, "--", self.python, "-B", *program]
            return measure(command, {**QUIET, **setting.variables()}, folder=self.folder).stdout

        contenders = [(self.released, RELEASED), *((self.build, setting) for setting in settings)]
        return list(zip(*([run(*contender) for contender in contenders] for _ in range(rounds)), strict=True))

    def compare_model(self, name: str, layers: int | None) -> Results:
        title, phase = MODELS[name]
        settings = [Setting(mode, threads) for mode in self.modes for threads in (1, 2)]
        options = ["--tokens", "3", *(["--layers", str(layers)] if layers else [])]
        outputs = self.in_turn(settings, self.long_rounds, MODEL_HOST, name, *options)
        released, *runs = (ModelRun.of(output, phase) for output in outputs)
        ours = dict(zip(settings, runs, strict=True))

        # A release may differ by a change of the model that CHANGELOG.md lists, so only this build's runs must agree.
        results = Results(passed=len(frozenset().union(*(run.checksums for run in runs))) == 1)
        for who, run in [(f"released, {RELEASED}", released), *ours.items()]:
            checksums = " or ".join(sorted(run.checksums))
            results.details.append(f"{who}: {run.seconds:.2f} s, {run.peak_megabytes} MB, CRC-32 {checksums}")
        for mode in self.modes:
            one, two = ours[Setting(mode, 1)], ours[Setting(mode, 2)]
            results.add(f"{title}, one thread", mode, f"{one.seconds:.1f} s")
            results.add(f"{title}, two threads", mode, f"{two.seconds:.1f} s")
            results.add_ratio(f"{title}: {SPEED_UP}", mode, released.seconds / one.seconds)
            peak = max(one.peak_megabytes, two.peak_megabytes)
            results.add(f"{title}: peak memory, with the host's", mode, f"{peak / 1024:.1f} GB")
        return results

    def compare_dispatch(self) -> Results:
        outputs = self.in_turn([Setting(mode, 1) for mode in self.modes], self.rounds, HERE / "small_matmul.py")
        released, *ours = (statistics.median(float(find(r"^seconds: (.+)", it)[0]) for it in own) for own in outputs)
        results = Results()
        for mode, seconds in zip(self.modes, ours, strict=True):
            results.add("A 32x32 matmul and the wait for it, one thread", mode, f"{1000 * seconds:.1f} ms")
            results.add_ratio(f"A 32x32 matmul: {SPEED_UP}", mode, released / seconds)
        return results
