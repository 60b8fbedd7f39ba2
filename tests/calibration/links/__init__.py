"""Builds the kernels of `kernels.c`, and runs them on linked Ethernet tiles through `host`."""

import json
import struct
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from builds import ROOT

from ..bare.loop import METALIUM_CFG0
from ..rows import NotBuilt
from ..tools import Bench, Word, compiler

HERE = Path(__file__).parent
# Where Wormhole's base firmware calls a kernel, and the customer's part of L1. `EthernetTile/L1.md`
ENTRY, PLAN, L1_END = 0x9040, 0x1_8000, 0x4_0000
BUFFERS = PLAN + 0x100
FLAG_BYTES = 16
NOC_PACKET_BYTES = 8192
# Wormhole's launch flag. On Blackhole, the first core's reset address, and the reset register with only the second held.
STARTS = {"wormhole": [(0x9004, 1)], "blackhole": [(0xFFB1_4000, ENTRY), (0xFFB1_21B0, 0x4_7000)]}
WORMHOLE_COLUMNS = 25, 18, 24, 19, 23, 20, 22, 21
FIRST_WORKER = {"wormhole": 18 | 18 << 6, "blackhole": 1 | 2 << 6}


def ethernet_tile(arch: str, channel: int) -> int:
    """Its translated coordinates, as x | y << 6."""
    return WORMHOLE_COLUMNS[channel % 8] | (16 + channel // 8) << 6 if arch == "wormhole" else 20 + channel | 25 << 6


@dataclass(frozen=True)
class Kernel:
    chip: int
    channel: int
    role: str
    """A function of `kernels.c`."""
    next_channel: int | None = None
    """Its NoC writes go to this Ethernet tile of its chip, or else to the first Tensix tile."""


@dataclass(frozen=True)
class Traffic:
    arch: str
    board: str
    size: int
    messages: int
    slots: int = 1
    both_ways: bool = False
    """Whether a tile needs slots for receiving beside those for sending."""
    to_worker: bool = False
    doorbells: bool = False

    def build(self, bench: Bench, role: str, is_timed: bool) -> bytes:
        defines = {
            "ROLE": role,
            "IS_TIMED": int(is_timed),
            "SLOTS": self.slots,
            "TO_WORKER": int(self.to_worker),
            "DOORBELLS": int(self.doorbells),
            "PLAN_ADDRESS": PLAN,
            "CFG0": METALIUM_CFG0,
            f"TT_{self.arch.upper()}": 1,
        }
        flags: list[Word] = ["-march=rv32im_zicsr", "-mabi=ilp32", "-Os", "-ffreestanding", "-nostdlib"]
        flags += [f"-D{name}={value}" for name, value in defines.items()]
        flags += ["-I", ROOT / "firmware/runtime", f"-Wl,--nmagic,-Ttext={ENTRY:#x}"]
        bench.call([compiler(), *flags, HERE / "kernels.c", "-o", "kernel.elf"])
        bench.call([str(compiler()).removesuffix("gcc") + "objcopy", "-O", "binary", "kernel.elf", "kernel.bin"])
        return (bench.folder / "kernel.bin").read_bytes()

    def cycles(self, bench: Bench, kernels: Sequence[Kernel]) -> int:
        """The time that the first kernel takes, by its own clock."""
        box = self.slots * (self.size + FLAG_BYTES)
        inbox = BUFFERS + box * self.both_ways
        if self.size % FLAG_BYTES or min(self.size, self.messages) < 1:
            raise NotBuilt("a link carries whole rows of 16 bytes, and at least one")
        if inbox + box > L1_END or self.size > NOC_PACKET_BYTES:
            raise NotBuilt("the messages do not fit in L1, or in one packet of the NoC")
        timed = kernels[0]
        code = {key: self.build(bench, *key) for key in {(kernel.role, kernel is timed) for kernel in kernels}}
        writes = []
        # Time passes between the host's writes, so the first kernel starts last.
        for kernel in reversed(kernels):
            following = kernel.next_channel
            target = FIRST_WORKER[self.arch] if following is None else ethernet_tile(self.arch, following)
            plan = struct.pack("<7I", 0, 0, self.size, self.messages, BUFFERS, inbox, target)
            parts = [(ENTRY, code[kernel.role, kernel is timed]), (PLAN, plan)]
            parts += [(address, struct.pack("<I", word)) for address, word in STARTS[self.arch]]
            tile = ethernet_tile(self.arch, kernel.channel)
            writes += [(kernel.chip, tile, address, data.hex()) for address, data in parts]
        result = timed.chip, ethernet_tile(self.arch, timed.channel), PLAN
        (bench.folder / "request.json").write_text(json.dumps({"arch": self.arch, "writes": writes, "result": result}))
        host: list[Word] = [sys.executable, HERE / "host.py", "request.json"]
        return int(bench.call(bench.command("exec", self.arch, "--board", self.board, "--", *host)))
