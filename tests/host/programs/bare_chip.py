"""A host of a few lines, which starts far sooner than TT-NN: it runs two instructions on one core."""

import ctypes
import functools
import os
import struct

COUNT_FOR_EVER = (0x0015_0513, 0xFFDF_F06F)
ILLEGAL = (0xFFFF_FFFF, 0xFFFF_FFFF)
SOFT_RESET = 0xFFB1_21B0


@functools.cache
def library():
    # As in TT-NN's calls, the GIL stays held.
    loaded = ctypes.PyDLL(os.environ["TT_METAL_SIMULATOR"])
    loaded.libttsim_init()
    return loaded


def run(program):
    for address, words in [(SOFT_RESET, [0x47800]), (0, program), (SOFT_RESET, [0x47000])]:
        data = struct.pack(f"<{len(words)}I", *words)
        library().libttsim_tile_wr_bytes(1, 2, ctypes.c_uint64(address), data, len(data))
    library().libttsim_clock(10_000)


def work():
    run(COUNT_FOR_EVER)


def fault():
    run(ILLEGAL)
