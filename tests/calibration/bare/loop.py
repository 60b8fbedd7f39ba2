"""A counted loop between two readings of a clock, on one or more cores of a tile."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..rows import NotBuilt
from ..tools import Bench
from . import tensix
from .body import AREA_BYTES, Body

CORES = ("BRISC", "TRISC0", "TRISC1", "TRISC2", "NCRISC")
MARCH = {"blackhole": "rv32imaf_zicsr_zifencei_zba_zbb_zbkb_zfh", "wormhole": "rv32im_zifencei"}
METALIUM_CFG0 = 0x6_0008
WALL_CLOCK, TENSIX_SYNC = 0xFFB1_21F0, 0xFFE8_0004
DONE, BARRIER, AREAS = 0x0F00, 0x1000, 0x10_0000
DRAIN = ["sw zero, 0(sp)", "lw t2, 0(sp)", "and zero, zero, t2"]

# Prints t1 in hexadecimal, and a space.
PRINT = """
print:  la t2, text
        addi t3, t2, 8
1:      srli t4, t1, 28
        la t5, digits
        add t5, t5, t4
        lbu t4, 0(t5)
        sb t4, 0(t2)
        slli t1, t1, 4
        addi t2, t2, 1
        bne t2, t3, 1b
        mv t3, a0; mv t4, a1; mv t5, a2; mv t6, a7
        li a0, 1; la a1, text; li a2, 9; li a7, 64; ecall
        mv a0, t3; mv a1, t4; mv a2, t5; mv a7, t6
        ret
digits: .ascii "0123456789abcdef"
text:   .ascii "00000000    "
"""


def cores_named(text: str) -> list[str]:
    """From `TRISC0+1+2` or `BRISC+TRISC1`."""
    cores = [f"TRISC{name}" if name.isdigit() else name for name in re.split(r" *[+,/] *", text.upper())]
    if unknown := [core for core in cores if core not in CORES]:
        raise NotBuilt(f"there is no core {unknown[0]}")
    return cores


@dataclass(frozen=True)
class Loop:
    arch: str
    body: Body
    passes: Sequence[int]
    """The loop runs once for each of these counts of iterations."""
    running: Sequence[str]
    timed: str
    cfg0: int = METALIUM_CFG0
    drain_before: bool = False
    drain_after: bool = False
    counters: bool = False
    """Time with `mcycle` around two readings of `minstret`, and not with the wall clock."""
    others_poll: bool = True
    """Whether the cores that do not run wait as in TT-Metalium's firmware, by polling L1."""
    padding: tuple[int, int] = (0, 0)
    """Instructions that a compiler added to each iteration, and in front of the loop."""

    def measure(self, bench: Bench) -> list[int]:
        """The cycles of each pass."""
        if self.timed not in self.running:
            raise NotBuilt(f"{self.timed} is timed, but does not run")
        if self.arch not in MARCH:
            raise NotBuilt(f"there is no chip {self.arch}")
        lines = [line for core in self.running for line in self._program(core)]
        idle = [core for core in CORES if self.others_poll and core not in self.running]
        lines += [line for core in idle for line in self._poll(core)]
        source = "\n".join([*lines, PRINT, "counts:", *(f".word {count}" for count in self.passes), ""])
        output = bench.run(self.arch, bench.assemble(source, MARCH[self.arch], f"_start_{self.timed.lower()}"))
        return [int(word, 16) for word in output.split()]

    def _program(self, core: str) -> list[str]:
        """s0 counts iterations up to s1, ra holds the pass, and t0 the first reading."""
        start = f"_start_{core.lower()}"
        results = BARRIER + 0x100 * (1 + CORES.index(core))
        lines = [f".global {start}", f"{start}:", *self._setup(core), "li ra, 0", "2:"]
        lines += ["la t2, counts", "add t2, t2, ra", "lw s1, 0(t2)", "addi ra, ra, 4", *self._barrier(core)]
        lines += [*(DRAIN if self.drain_before else []), *self._window()]
        lines += ["sub t1, t1, t0", f"li t2, {results}", "add t2, t2, ra", "sw t1, 0(t2)"]
        lines += [f"li t2, {4 * len(self.passes)}", "beq ra, t2, 3f", "j 2b", "3:"]
        lines += [f"li t2, {DONE}", "sw t2, 0(t2)"] if core == self.timed else []
        for index in range(len(self.passes) if core == self.timed else 0):
            lines += [f"li t2, {results + 4 + 4 * index}", "lw t1, 0(t2)", "call print"]
        return [*lines, *(DRAIN if core.startswith("TRISC") else []), "li a0, 0", "li a7, 93", "ecall"]

    def _poll(self, core: str) -> list[str]:
        start = f"_start_{core.lower()}"
        setup = [f"li t2, {self.cfg0}", "csrw 0x7c0, t2"] if self.arch == "blackhole" else []
        # Wormhole's firmware spaces its polls out with five NOPs.
        pause = ["fence"] if self.arch == "blackhole" else ["nop"] * 5
        poll = [f"li t2, {DONE}", "1:", *pause, "lw t3, 0(t2)", "beqz t3, 1b"]
        return [f".global {start}", f"{start}:", *setup, *poll, "li a0, 0", "li a7, 93", "ecall"]

    def _setup(self, core: str) -> list[str]:
        area = AREAS + AREA_BYTES * CORES.index(core)
        lines = [f"li gp, {area}", f"li tp, {WALL_CLOCK}", f"li sp, {TENSIX_SYNC}"]
        if self.arch == "blackhole":
            lines += [f"li t2, {self.cfg0}", "csrw 0x7c0, t2"]
        if core.startswith("TRISC"):
            lines.append(tensix.push("SETC16"))
        if core == self.timed and self.body.mnemonics & tensix.READ_SRC:
            lines.append(tensix.push("SETDVALID", 3))
        if core == self.timed and any(mnemonic.startswith("SFP") for mnemonic in self.body.mnemonics):
            lines += [tensix.encode("SFPLOADI", f"L{register}", self.arch, 0) for register in range(8)]
        return lines + self.body.setup

    def _barrier(self, core: str) -> list[str]:
        lines = [f"li t2, {BARRIER}", f"sw ra, {4 * CORES.index(core)}(t2)"]
        for other in self.running:
            lines += ["1: fence", f"lw t3, {4 * CORES.index(other)}(t2)", "bltu t3, ra, 1b"]
        return lines

    def _window(self) -> list[str]:
        each, ahead = (["nop"] * count for count in self.padding)
        body = [*self.body.lines, *each, "addi s0, s0, 1"]
        # A conditional branch reaches 4 KiB.
        back = ["bne s0, s1, 4b"] if len(body) <= 1024 else ["beq s0, s1, 5f", "j 4b", "5:"]
        # It stands for the compiler's test for no iterations.
        guard = ["beqz s1, 4f"]
        loop = [*ahead, "li s0, 0", *guard, "4:", *body, *back] if any(self.passes) else []
        loop += DRAIN if self.drain_after else []
        if self.counters:
            return ["csrr t0, mcycle", "csrr t3, minstret", *loop, "csrr t3, minstret", "csrr t1, mcycle"]
        return ["lw t0, 0(tp)", *loop, "lw t1, 0(tp)"]
