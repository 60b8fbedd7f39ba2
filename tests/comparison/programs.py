"""Bare programs: one core against QEMU, the growth of time with work, and memory."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .process import Failed, Usage, Word, measure
from .results import Results

HERE = Path(__file__).resolve().parent
GRID_MATMUL = HERE.parents[1] / "firmware/examples/grid_matmul.toml"


@dataclass(frozen=True)
class Programs:
    ttsim: Path
    arch: str
    modes: Sequence[str]
    rounds: int
    folder: Path

    def build(self, repeats: int) -> Path:
        elf = self.folder / f"busy{repeats}.elf"
        flags = [
            "-march=rv32im",
            "-mabi=ilp32",
            "-O2",
            "-g",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-ffreestanding",
            "-nostdlib",
        ]
        source: list[Word] = [f"-DREPEATS={repeats}", "-Wl,--no-relax", HERE / "busy.c"]
        measure(["riscv64-unknown-elf-gcc", *flags, *source, "-o", elf])
        return elf

    def run(self, mode: str, *arguments: Word) -> list[Word]:
        return [self.ttsim, "run", "--quiet", "--arch", self.arch, *["--instant"] * (mode == "instant"), *arguments]

    def in_turn(self, *commands: Sequence[Word]) -> list[Usage]:
        """The median time of each."""
        rounds = [[measure(command) for command in commands] for _ in range(self.rounds)]
        return [
            Usage(statistics.median(run.seconds for run in runs), runs[0].peak_megabytes, runs[0].stdout)
            for runs in zip(*rounds, strict=True)
        ]

    def compare(self) -> Results:
        short, medium, long = map(self.build, (20, 200, 2000))
        commands: list[Sequence[Word]] = [["qemu-riscv32", long]]
        for mode in self.modes:
            commands += [self.run(mode, long), self.run(mode, medium)]
            commands += [self.run(mode, "--threads", "1", "--tiles", tiles, short) for tiles in ("0,0-3", "0-4,0-7")]
        qemu, *usages = self.in_turn(*commands)

        results = Results()
        for nth, mode in enumerate(self.modes):
            ours, tenth, few, many = usages[4 * nth : 4 * nth + 4]
            if qemu.stdout != ours.stdout:
                raise Failed(f"QEMU printed {qemu.stdout!r}, but ttsim printed {ours.stdout!r} in {mode} mode")
            results.add("One busy core", mode, f"{ours.seconds:.2f} s")
            for title, one, base in [
                ("One busy core: time relative to `qemu-riscv32`", ours, qemu),
                ("Ten times the instructions: relative time", ours, tenth),
                ("Ten times the tiles: relative time", many, few),
            ]:
                results.add_ratio(title, mode, one.seconds / base.seconds)
                results.details.append(f"{title}, {mode}: {one.seconds:.2f} s against {base.seconds:.2f} s")
            peak = measure(self.run(mode, GRID_MATMUL)).peak_megabytes
            results.add("Peak memory of `grid_matmul.toml`, with the guest's", mode, f"{peak:.0f} MB")
        return results
