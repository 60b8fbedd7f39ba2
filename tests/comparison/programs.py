"""Bare programs: one core against QEMU, the growth of time with work, and memory."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .process import Failed, Usage, Word, measure

HERE = Path(__file__).resolve().parent
GRID_MATMUL = HERE.parents[1] / "firmware/examples/grid_matmul.toml"


@dataclass(frozen=True)
class Programs:
    ttsim: Path
    arch: str
    rounds: int
    folder: Path

    def build(self, repeats: int) -> Path:
        elf = self.folder / f"busy{repeats}.elf"
        flags = ["-march=rv32im", "-mabi=ilp32", "-O2", "-Wall", "-Wextra", "-Werror", "-ffreestanding", "-nostdlib"]
        source: list[Word] = [f"-DREPEATS={repeats}", "-Wl,--no-relax", HERE / "busy.c"]
        measure(["riscv64-unknown-elf-gcc", *flags, *source, "-o", elf])
        return elf

    def run(self, *arguments: Word) -> list[Word]:
        return [self.ttsim, "run", "--quiet", "--arch", self.arch, *arguments]

    def in_turn(self, *commands: Sequence[Word]) -> list[Usage]:
        """The median time of each."""
        rounds = [[measure(command) for command in commands] for _ in range(self.rounds)]
        return [
            Usage(statistics.median(run.seconds for run in runs), runs[0].peak_megabytes, runs[0].stdout)
            for runs in zip(*rounds, strict=True)
        ]

    def table(self) -> str:
        short, medium, long = map(self.build, (20, 200, 2000))
        qemu, ours, tenth = self.in_turn(["qemu-riscv32", long], self.run(long), self.run(medium))
        if qemu.stdout != ours.stdout:
            raise Failed(f"QEMU printed {qemu.stdout!r}, and ttsim {ours.stdout!r}")
        few, many = self.in_turn(
            *(self.run("--threads", "1", "--tiles", tiles, short) for tiles in ("0,0-3", "0-4,0-7"))
        )
        rows = [
            ("One busy core, against `qemu-riscv32`", ours, qemu),
            ("Ten times the instructions", ours, tenth),
            ("Ten times the tiles", many, few),
        ]
        lines = ["| Measure | Result |", "| --- | --- |"]
        for title, one, base in rows:
            times = f"{one.seconds:.2f} s against {base.seconds:.2f} s"
            lines.append(f"| {title} | {one.seconds / base.seconds:.1f} times as long: {times} |")
        peak = measure(self.run(GRID_MATMUL)).peak_megabytes
        return "\n".join([*lines, f"| Peak memory of the whole-grid matmul, the guest's included | {peak:.0f} MB |"])
