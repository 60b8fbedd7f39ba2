"""The plot of simulated against measured values, as SVG."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import cycle

from .report import TRUSTED, Result

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9")
SIDE, ERROR_HEIGHT, MARGIN, GAP = 330, 180, 70, 40
ERROR_LIMIT = 50

Ticks = dict[float, str]


@dataclass(frozen=True)
class Axis:
    """Places values between two pixels."""

    ticks: Ticks
    first: float
    last: float

    def pixel(self, value: float) -> float:
        low, high = min(self.ticks), max(self.ticks)
        return round(self.first + (self.last - self.first) * (min(max(value, low), high) - low) / (high - low), 1)


def text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}"{more}>{escape(words)}</text>'


def upright_text(x: float, y: float, words: str) -> str:
    return text(x, y, words, more=f' transform="rotate(-90 {x:g} {y:g})"')


def dot(x: float, y: float, colour: str, ring: bool) -> str:
    return f'<circle cx="{x:g}" cy="{y:g}" r="2.5" {"stroke" if ring else "fill"}="{colour}"/>'


def frame(x: Axis, y: Axis, ideal: tuple[float, float]) -> Iterator[str]:
    """The grid with its labels, and the line of no error, which runs between the two heights of `ideal`."""
    lines = [f"M{x.pixel(tick):g} {y.first:g}V{y.last:g}" for tick in x.ticks]
    lines += [f"M{x.first:g} {y.pixel(tick):g}H{x.last:g}" for tick in y.ticks]
    yield f'<path d="{"".join(lines)}" stroke="#ddd"/>'
    yield f'<path d="M{x.first:g} {ideal[0]:g}L{x.last:g} {ideal[1]:g}" stroke="#777"/>'
    yield from (text(x.pixel(tick), y.first + 16, label) for tick, label in x.ticks.items())
    yield from (text(x.first - 6, y.pixel(tick) + 4, label, "end") for tick, label in y.ticks.items())


def power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def svg(results: Sequence[Result]) -> str:
    """A column for each chip: the values on logarithmic axes, and below them the errors, which those axes hide."""
    points = [
        (result, math.log10(result.row.measured), math.log10(result.simulated))
        for result in results
        if result.row.grade in TRUSTED
        and result.simulated is not None
        and min(result.simulated, result.row.measured) > 0
    ]
    exponents = [exponent for _, *pair in points for exponent in pair] or [0]
    decades: Ticks = {n: power_of_ten(n) for n in range(math.floor(min(exponents)), math.floor(max(exponents)) + 2)}
    percents: Ticks = {n: f"{n:+}%" if n else "0" for n in range(-ERROR_LIMIT, ERROR_LIMIT + 1, ERROR_LIMIT // 2)}
    colours = dict(zip(sorted({result.row.table for result, *_ in points}), cycle(COLOURS)))
    chips = sorted({result.row.arch for result, *_ in points})
    values = Axis(decades, GAP + SIDE, GAP)
    errors = Axis(percents, values.first + GAP + ERROR_HEIGHT, values.first + GAP)

    parts = [upright_text(18, GAP + SIDE / 2, "simulated"), upright_text(18, errors.pixel(0), "error")]
    for column, chip in enumerate(chips):
        left = MARGIN + column * (SIDE + MARGIN)
        x = Axis(decades, left, left + SIDE)
        parts += [*frame(x, values, (values.first, values.last)), *frame(x, errors, (errors.pixel(0),) * 2)]
        parts.append(text(left + SIDE / 2, GAP - 14, chip.capitalize(), more=' font-weight="bold"'))
        parts.append(text(left + SIDE / 2, errors.first + 36, "measured on a card, in the row's unit"))
        for result, measured, simulated in points:
            if result.row.arch == chip:
                heights = values.pixel(simulated), errors.pixel(result.error or 0)
                parts += [dot(x.pixel(measured), y, colours[result.row.table], result.row.held_out) for y in heights]
    legend = [(table, colour, False) for table, colour in colours.items()] + [("held out", "#555", True)]
    for line, (label, colour, ring) in enumerate(legend, 1):
        y = GAP + 17 * line
        parts += [dot(MARGIN + 14, y - 4, colour, ring), text(MARGIN + 24, y, label, "start")]

    size = f'width="{max(len(chips), 1) * (SIDE + MARGIN) + 30}" height="{errors.first + 50:g}"'
    style = "<style>text{font:12px sans-serif;fill:#222}text[font-weight]{font-weight:bold}circle{opacity:.8}</style>"
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} fill="none">{style}<rect {size} fill="#fff"/>'
    return "\n".join([head, *parts, "</svg>\n"])
