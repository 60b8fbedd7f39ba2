"""The groups that time bare Ethernet links, with kernels on the Ethernet tiles themselves."""

from dataclasses import replace

from ..cards import card
from ..links import Kernel, Traffic
from ..registry import group
from ..rows import NotBuilt, Row
from ..tools import Bench

# A board, and the channels of one link between its chips 0 and 1.
PAIRS = {"wormhole": ("n300", 8, 0), "blackhole": ("p300", 2, 9)}
# Round a T3K: each chip, with the channels on which a packet comes and goes.
T3K_RING = (0, 8, 6), (2, 6, 8), (6, 0, 6), (7, 6, 0), (3, 8, 0), (1, 0, 8), (5, 0, 6), (4, 6, 0)
MOST_SAMPLES = 64
# A stream's rate is steady, so the growth of its time between these counts stands for the sources' thousands.
STREAM_MESSAGES = 128, 640
LAPS = 8


def nanoseconds(row: Row, cycles: float) -> float:
    return cycles * 1000 / card(row).mhz


def pair(row: Row, messages: int, near: str, far: str) -> tuple[Traffic, list[Kernel]]:
    if row.arch not in PAIRS:
        raise NotBuilt(f"no board links two {row.arch} chips")
    board, *channels = PAIRS[row.arch]
    to_worker = row.choice("to_worker", "yes", "no") == "yes"
    traffic = Traffic(row.arch, board, row.number("bytes"), messages, to_worker=to_worker)
    return traffic, [Kernel(0, int(channels[0]), near), Kernel(1, int(channels[1]), far)]


@group("eth_ping", quick=lambda row: row.number("bytes") >= 1024)
def ping(row: Row, bench: Bench) -> float:
    traffic, kernels = pair(row, min(row.number("samples", 1), MOST_SAMPLES), "ping", "echo")
    traffic = replace(traffic, both_ways=True, doorbells=row.arch == "blackhole")
    return nanoseconds(row, traffic.cycles(bench, kernels) / traffic.messages)


@group("eth_stream", quick=lambda row: row.number("bytes") in (128, 1024))
def stream(row: Row, bench: Bench) -> float:
    both_ways = row.choice("directions", "1", "2") == "2"
    few, many = STREAM_MESSAGES
    traffic, kernels = pair(row, few, *(("duplex", "duplex") if both_ways else ("source", "sink")))
    traffic = replace(traffic, slots=row.number("slots"), both_ways=both_ways)
    if not 2 <= traffic.slots <= 16:
        raise NotBuilt("a stream has 2 to 16 slots")
    growth = replace(traffic, messages=many).cycles(bench, kernels) - traffic.cycles(bench, kernels)
    return (many - few) * traffic.size / nanoseconds(row, growth)


@group("eth_ring")
def ring(row: Row, bench: Bench) -> float:
    hops = row.number("hops", len(T3K_RING))
    if (row.arch, hops) != ("wormhole", len(T3K_RING)):
        raise NotBuilt("the only ring that is known is a T3K's")
    kernels = [Kernel(chip, goes, "echo" if chip else "ping") for chip, _, goes in T3K_RING]
    kernels += [Kernel(chip, comes, "relay", goes) for chip, comes, goes in T3K_RING]
    traffic = Traffic(row.arch, "t3k", row.number("bytes"), LAPS, both_ways=True)
    return nanoseconds(row, traffic.cycles(bench, kernels) / (LAPS * hops))
