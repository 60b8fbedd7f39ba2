"""A host for `ttsim exec` that drives the library itself, since TT-NN cannot put a kernel on an Ethernet tile.

It makes the writes of a request, lets the chips run until a word is set, and prints the word after that one.
"""

import ctypes
import json
import os
import struct
import sys
from pathlib import Path

# The first window of BAR 0, whose configuration has the address's high bits and then the tile. `TLBs.md`
WINDOW_CONFIGURATION = 0x1FC0_0000
WINDOW_BITS = {"blackhole": 21, "wormhole": 20}
ADDRESS_BITS = {"blackhole": 64, "wormhole": 36}
CONFIGURATION_WORDS = {"blackhole": 3, "wormhole": 2}
SLICE_CYCLES = 5000
MOST_CYCLES = 50_000_000


class Chips:
    def __init__(self, arch: str) -> None:
        self.arch, self.library = arch, ctypes.CDLL(os.environ["TT_METAL_SIMULATOR"])
        for access in self.library.libttsim_pci_mem_rd_bytes, self.library.libttsim_pci_mem_wr_bytes:
            access.argtypes = [ctypes.c_uint64, ctypes.c_char_p, ctypes.c_uint32]
        self.library.libttsim_pci_config_rd32.restype = ctypes.c_uint32
        self.library.libttsim_init()

    def reach(self, chip: int, tile: int, address: int) -> int:
        """Points the chip's window at an address of a tile, and returns where the host then finds it."""
        low, high = (int(self.library.libttsim_pci_config_rd32(chip << 3, offset)) for offset in (0x10, 0x14))
        bar, bits = high << 32 | low & ~0xF, WINDOW_BITS[self.arch]
        fields = tile << (ADDRESS_BITS[self.arch] - bits) | address >> bits
        words = fields.to_bytes(4 * CONFIGURATION_WORDS[self.arch], "little")
        self.library.libttsim_pci_mem_wr_bytes(bar + WINDOW_CONFIGURATION, words, len(words))
        return bar + address % (1 << bits)

    def write(self, chip: int, tile: int, address: int, data: bytes) -> None:
        self.library.libttsim_pci_mem_wr_bytes(self.reach(chip, tile, address), data, len(data))

    def read_pair(self, chip: int, tile: int, address: int) -> tuple[int, ...]:
        data = ctypes.create_string_buffer(8)
        self.library.libttsim_pci_mem_rd_bytes(self.reach(chip, tile, address), data, len(data))
        return struct.unpack("<2I", data.raw)


def main(path: str) -> None:
    request = json.loads(Path(path).read_text())
    chips = Chips(request["arch"])
    for chip, tile, address, data in request["writes"]:
        chips.write(chip, tile, address, bytes.fromhex(data))
    for _ in range(MOST_CYCLES // SLICE_CYCLES):
        chips.library.libttsim_clock(SLICE_CYCLES)
        done, value = chips.read_pair(*request["result"])
        if done:
            print(value)
            chips.library.libttsim_exit()
            return
    sys.exit(f"error: the kernels have not ended after {MOST_CYCLES} cycles")


if __name__ == "__main__":
    main(*sys.argv[1:])
