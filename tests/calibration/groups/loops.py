"""The groups that time a loop of RISC-V or Tensix instructions."""

from ..bare.body import Body
from ..bare.loop import METALIUM_CFG0, Loop, cores_named
from ..registry import group
from ..rows import NotBuilt, Row
from ..tools import Bench


def is_short(row: Row) -> bool:
    return row.measured < 100_000


def cores(row: Row) -> tuple[list[str], str]:
    running = cores_named(row.text("running"))
    return running, cores_named(row.text("timed", running[0]))[0]


@group("rv_loop", quick=is_short)
@group("tx_issue", quick=is_short)
def counted_loop(row: Row, bench: Bench) -> float:
    iterations, warm = row.number("iterations"), row.choice("code", "warm", "cold", default="warm") == "warm"
    passes = [max(1, iterations * quarters // 4) for quarters in (1, 2, 3)] if warm and iterations else []
    return Loop(row.arch, Body(row.text("body"), row.arch), [*passes, iterations], *cores(row)).measure(bench)[-1]


@group("rv_queue", quick=is_short)
def queue(row: Row, bench: Bench) -> float:
    pushes, each = row.number("pushes"), row.number("per_iteration")
    if not 0 < each <= pushes or pushes % each:
        raise NotBuilt("`pushes` is not a multiple of `per_iteration`")
    body = Body(f"{each} x ADDDMAREG GPR60 = GPR60 + immediate 1", row.arch)
    # The source doubles the count from pass to pass.
    passes = [pushes // each >> shift for shift in (2, 1, 0) if pushes // each >> shift]
    drain = row.choice("drain", "yes", "no") == "yes"
    return Loop(row.arch, body, passes, *cores(row), drain_before=True, drain_after=drain).measure(bench)[-1]


@group("rv_brisc", quick=is_short)
def cold_pass(row: Row, bench: Bench) -> float:
    body, iterations = Body(row.text("body"), row.arch), row.number("iterations")
    # The first reading of `minstret` counts itself, and two instructions lead into the loop.
    own = iterations * (len(body.lines) + 2) + 3
    padding = divmod(max(0, row.number("retired", own) - own), iterations) if iterations else (0, 0)
    return Loop(row.arch, body, [iterations], ["BRISC"], "BRISC", counters=True, padding=padding).measure(bench)[0]


@group("rv_bare", quick=is_short)
@group("tx_sfpu", quick=is_short)
def slope(row: Row, bench: Bench) -> float:
    body, core = Body(row.text("body"), row.arch), cores_named(row.text("core"))[0]
    cfg0, drain = row.number("cfg0", METALIUM_CFG0), row.group == "tx_sfpu"
    _, short, long = Loop(row.arch, body, [64, 128, 256], [core], core, cfg0, drain, drain, others_poll=False).measure(
        bench
    )
    return (long - short) / (128 * max(1, body.operations))
