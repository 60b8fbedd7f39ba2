"""The workloads of the NoC and DRAM tables."""

import random
import re
import statistics

import ttnn

from ...cards import Card, Place, card
from ...rows import NotBuilt, Row
from .launch import Job, Loop, launch

MIB = 1 << 20
# The cores of a stream use this many regions of a bank in turn.
REGIONS = 16
DEFAULT_CHANNEL = 1
FLOW = re.compile(r"\((\d+),(\d+)\)>\((\d+),(\d+)\)(?:vc([0-3]))?")


def pair(row: Row, key: str) -> Place:
    """Two numbers, as in `(1,2)` or `5x5`."""
    found = re.fullmatch(r"\(?(\d+) *[,x] *(\d+)\)?", row.text(key))
    if not found:
        raise NotBuilt(f"`{key}={row.text(key)}` is not a pair of numbers")
    return int(found[1]), int(found[2])


def writes(row: Row) -> bool:
    return row.choice("op", "read", "write") == "write"


def is_set(row: Row, key: str) -> bool:
    return row.choice(key, "yes", "no") == "yes"


def rectangle(columns: int, rows: int) -> list[Place]:
    return [(x, y) for y in range(rows) for x in range(columns)]


def first_cores(row: Row) -> list[Place]:
    cores = rectangle(len(card(row).columns), len(card(row).rows))
    if not 0 < row.number("cores") <= len(cores):
        raise NotBuilt(f"the card has {len(cores)} cores")
    return cores[: row.number("cores")]


def in_zone(row: Row, device: ttnn.MeshDevice, jobs: list[Job], write: bool, noc: int) -> float:
    """The vendor's method: writes on BRISC, reads on NCRISC, no common start, and the median over the cores."""
    cycles = launch(device, card(row), jobs, row.number("bytes"), row.number("count"), ncrisc=not write, noc=noc)
    return statistics.median(cycles)


def noc_flow(row: Row, device: ttnn.MeshDevice) -> float:
    jobs = []
    for text in row.text("flows").split():
        if not (flow := FLOW.fullmatch(text)):
            raise NotBuilt(f"`{text}` is not a flow")
        issuer, target = (card(row).logical((int(flow[x]), int(flow[x + 1]))) for x in (1, 3))
        jobs.append(Job(issuer, Loop.FLOW, writes(row), [target], variant=int(flow[5] or DEFAULT_CHANNEL)))
    cycles = launch(device, card(row), jobs, row.number("bytes"), row.number("count"), meet=True)
    timed = row.choice("timed", "slowest flow", *(f"flow {n}" for n in range(len(jobs))), default="slowest flow")
    return max(cycles) if timed == "slowest flow" else cycles[int(timed.split()[1])]


def noc_pair(row: Row, device: ttnn.MeshDevice) -> float:
    write = writes(row)
    return in_zone(row, device, [Job((0, 0), Loop.PAIR, write, [pair(row, "peer")])], write, noc=int(not write))


def noc_mcast(row: Row, device: ttnn.MeshDevice) -> float:
    sender, cores = pair(row, "sender"), rectangle(*pair(row, "rectangle"))
    loopback = is_set(row, "loopback") and sender in cores
    receivers = len(cores) - (sender in cores and not loopback)
    loop = Loop.LOOPBACK if loopback else Loop.MULTICAST
    job = Job(sender, loop, True, [cores[0], cores[-1]], variant=is_set(row, "linked"), extent=receivers)
    return in_zone(row, device, [job], write=True, noc=0)


def noc_all(row: Row, device: ttnn.MeshDevice) -> float:
    write, cores = writes(row), rectangle(*pair(row, "grid"))
    # Metalium lists a range's cores column by column.
    jobs = [Job(core, Loop.ALL, write, sorted(cores)) for core in cores]
    return in_zone(row, device, jobs, write, noc=int(not write))


def dram_core(row: Row, device: ttnn.MeshDevice) -> float:
    in_turn = re.fullmatch(r"bank (\d+)|all in turn", row.text("banks"))
    if not in_turn or int(in_turn[1] or 0) >= len(card(row).banks):
        raise NotBuilt(f"`banks={row.text('banks')}` is neither one of the banks nor all in turn")
    loop = Loop.PAGE if in_turn[1] else Loop.PAGES
    job = Job((0, 0), loop, writes(row), bank=int(in_turn[1] or 0), extent=row.number("bytes"))
    return in_zone(row, device, [job], writes(row), noc=row.number("noc", 0))


def dram_stream(row: Row, device: ttnn.MeshDevice) -> float:
    found = re.fullmatch(r"bank (\d+)|core i uses bank i mod ([1-9]\d*)", row.text("banks"))
    if not found or int(found[1] or int(found[2]) - 1) >= len(card(row).banks):
        raise NotBuilt(f"`banks={row.text('banks')}` does not say which of the banks each core uses")
    size, count = row.number("bytes"), row.number("count")
    region = max(MIB, size * count)
    jobs = []
    for index, core in enumerate(first_cores(row)):
        bank = int(found[1]) if found[1] else index % int(found[2])
        jobs.append(Job(core, Loop.STREAM, writes(row), bank=bank, offset=index % REGIONS * region, extent=region))
    return max(launch(device, card(row), jobs, size, count, meet=True))


def dram_request(row: Row, device: ttnn.MeshDevice) -> float:
    """Enough cores to keep one endpoint busy make the shortest transfers that both chips have."""
    if (row.number("endpoints"), row.number("nocs")) != (1, 1):
        raise NotBuilt("only one endpoint on one NoC is understood")
    size, count = 64, 1024
    jobs = [Job(core, Loop.STREAM, writes(row), extent=size * count) for core in rectangle(4, 4)]
    return max(launch(device, card(row), jobs, size, count, meet=True)) / (len(jobs) * count)


def choose_cores(chip: Card, banks: list[int], downstream: bool) -> list[Place]:
    """A core for each bank, with the fewest vertical hops and then the fewest horizontal ones for its data."""

    def hops(core: Place, bank: int) -> Place:
        ends = zip(chip.physical(core), chip.banks[bank], chip.size, strict=True)
        across, down = ((here - there if downstream else there - here) % size for here, there, size in ends)
        return down, across

    free, chosen = rectangle(len(chip.columns), len(chip.rows)), {}
    for _ in banks:
        waiting = (index for index in range(len(banks)) if index not in chosen)
        _, index, core = min((hops(core, banks[index]), index, core) for index in waiting for core in free)
        chosen[index] = core
        free.remove(core)
    return [chosen[index] for index in range(len(banks))]


def dram_vendor(row: Row, device: ttnn.MeshDevice) -> float:
    chip, write, noc = card(row), writes(row), int(row.choice("noc", "0", "1"))
    if not 0 < row.number("channels") <= len(chip.banks):
        raise NotBuilt(f"the card has {len(chip.banks)} channels")
    banks = [index % row.number("channels") for index in range(len(first_cores(row)))]
    if row.choice("pairing", "chosen", "random") == "chosen":
        cores = choose_cores(chip, banks, downstream=write == bool(noc))
    else:
        cores = random.Random(0).sample(rectangle(len(chip.columns), len(chip.rows)), len(banks))
    dynamic = row.choice("vc", "static", "dynamic") == "dynamic"
    jobs = [
        Job(core, Loop.RAW_STREAM, write, variant=dynamic, bank=bank, offset=index % REGIONS * MIB, extent=MIB)
        for index, (core, bank) in enumerate(zip(cores, banks, strict=True))
    ]
    # The size of a transfer is not published: this is the largest packet that both chips have.
    size = 8192
    cycles = max(launch(device, chip, jobs, size, MIB // size, noc=noc, meet=True))
    return len(jobs) * MIB / cycles * chip.mhz / 1000
