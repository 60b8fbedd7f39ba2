"""Drives the C interface directly. The argument names a function of this file."""

import ctypes
import os
import resource
import signal
import struct
import subprocess
import sys
import threading
import time

library = ctypes.CDLL(os.environ["TT_METAL_SIMULATOR"])
for access in (library.libttsim_tile_rd_bytes, library.libttsim_tile_wr_bytes):
    access.argtypes = [ctypes.c_uint32, ctypes.c_uint32, ctypes.c_uint64, ctypes.c_char_p, ctypes.c_uint32]

# Enough tiles for the library to start its threads.
TILES = [(x, y) for x in range(1, 8) for y in range(2, 6)]
COUNTER = 0x100
# addi a0, a0, 1; sw a0, COUNTER(zero); j 0
COUNT_FOR_EVER = [0x00150513, 0x10A02023, 0xFF9FF06F]


def write(tile, address, *words):
    library.libttsim_tile_wr_bytes(*tile, address, struct.pack(f"<{len(words)}I", *words), 4 * len(words))


def read(tile, address):
    word = ctypes.create_string_buffer(4)
    library.libttsim_tile_rd_bytes(*tile, address, word, 4)
    return int.from_bytes(word.raw, "little")


def start(program):
    library.libttsim_init()
    for tile in TILES:
        write(tile, 0, *program)
        write(tile, 0xFFB121B0, 0x47000)


def count():
    library.libttsim_clock(10_000)
    (counted,) = {read(tile, COUNTER) for tile in TILES}
    return counted


def fork():
    start(COUNT_FOR_EVER)
    write((17, 12), 0xFFFF0000, 7)
    print(count(), flush=True)
    child = os.fork()
    if child:
        assert os.waitpid(child, 0)[1] == 0
    print(count(), read((17, 12), 0xFFFF0000), flush=True)
    write((17, 12), 0xFFFF0000, 8)
    library.libttsim_exit()


def fork_beside_a_thread():
    start(COUNT_FOR_EVER)
    threading.Thread(target=lambda: [library.libttsim_clock(2000) for _ in range(50)]).start()
    for _ in range(5):
        child = os.fork()
        if not child:
            signal.alarm(60)
            read(TILES[0], COUNTER)
            os._exit(0)
        print(os.waitpid(child, 0)[1])


def exits():
    # li a0, 3; li a7, 93; ecall
    start([0x00300513, 0x05D00893, 0x00000073])
    count()


def twice():
    for _ in range(2):
        start(COUNT_FOR_EVER)
        print(read(TILES[0], COUNTER), count())
        library.libttsim_exit()
    # The kernel lists a thread for a moment after it has been joined.
    deadline = time.monotonic() + 10
    while len(os.listdir("/proc/self/task")) > 1 and time.monotonic() < deadline:
        time.sleep(0.01)
    print(len(os.listdir("/proc/self/task")))


def illegal():
    start([0xFFFFFFFF])
    count()


def corner() -> None:
    library.libttsim_init()
    print(hex(library.libttsim_pci_config_rd32(0, 0) >> 16), flush=True)
    print(read((1, 1), 0))


def killed() -> None:
    start(COUNT_FOR_EVER)
    count()
    os.kill(os.getpid(), signal.SIGKILL)


def interrupted() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    start(COUNT_FOR_EVER)
    count()
    try:
        os.kill(os.getpid(), signal.SIGINT)
        count()
    finally:
        library.libttsim_exit()


def interrupted_outside() -> None:
    """Ctrl-C comes between calls, and the device is never closed. The second argument names the host's handler."""
    signal.signal(signal.SIGINT, getattr(signal, sys.argv[2]))
    start(COUNT_FOR_EVER)
    count()
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(60)


def once() -> None:
    start(COUNT_FOR_EVER)
    count()
    library.libttsim_exit()


def at_speed() -> None:
    library.libttsim_set_speed(int(sys.argv[2]))
    once()
    once()


def around_a_subprocess() -> None:
    once()
    start(COUNT_FOR_EVER)
    count()
    subprocess.run([sys.executable, __file__, "once"], check=True)
    library.libttsim_exit()


def signalled() -> None:
    """Sends itself the signal that the second argument names, as `timeout` does: twice. A third handles it."""
    number = getattr(signal, sys.argv[2])
    if sys.argv[3:]:
        signal.signal(number, lambda *_: print("handled"))
    start(COUNT_FOR_EVER)
    count()
    os.kill(os.getpid(), number)
    if not sys.argv[3:]:
        os.kill(os.getpid(), number)
    count()
    print("went on")


def terminated_while_idle() -> None:
    start(COUNT_FOR_EVER)
    count()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(60)


def endless() -> None:
    """The second argument says whether the host is `idle` or makes calls."""
    start(COUNT_FOR_EVER)
    count()
    print("ready", flush=True)
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        if sys.argv[2] == "idle":
            time.sleep(1)
        else:
            count()


def obedient() -> None:
    """Keeps the chip running, and meanwhile executes each line that is written to the named pipe `orders`."""
    start(COUNT_FOR_EVER)
    with open(os.open("orders", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as orders:
        while True:
            library.libttsim_clock(100)
            exec(orders.read() or b"")  # noqa: S102
            sys.stdout.flush()
            time.sleep(0.01)


def with_no_handler() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    twice()


def full_disk() -> None:
    """The second argument is the size that a file may have. The device is never closed."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
    start(COUNT_FOR_EVER)
    count()


def looked_at() -> None:
    library.libttsim_init()
    library.libttsim_pci_config_rd32(0, 0)
    library.libttsim_exit()


def typed_variables() -> None:
    os.environ.update(TTSIM_ARCH="BlackHole", TTSIM_THREADS="0x2", TTSIM_JITTER="0XF_F", TTSIM_PLAIN="Off")
    os.environ.update(TTSIM_TOP="0x1", TTSIM_HANG_GRACE="1_0.5", TTSIM_MAX_CYCLES="0x1_000")
    start(COUNT_FOR_EVER)
    count()


def uninitialised():
    library.libttsim_clock(1)


globals()[sys.argv[1]]()
