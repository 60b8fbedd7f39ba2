"""Writes measured figures into the manual, between the marks `<!-- NAME -->` and `<!-- end of NAME -->`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

# A table's cells, by the row's title and then by the column's.
Cells = Mapping[str, Mapping[str, str]]


class BadPage(Exception):
    """A page's marks do not pair up."""


def split_at_block(path: Path, name: str) -> tuple[str, str, str]:
    """The text before the block, in it and after it. A page without the block gets an empty one at its end."""
    begin, end = f"<!-- {name} -->\n", f"<!-- end of {name} -->\n"
    before, begun, rest = (path.read_text(encoding="utf-8") if path.exists() else "").partition(begin)
    inside, ended, after = rest.partition(end)
    if begun and not ended:
        raise BadPage(f"{path} lacks the line {end.strip()}")
    return before + begin, inside, end + after


def replace_block(path: Path, name: str, lines: Iterable[str]) -> None:
    before, _, after = split_at_block(path, name)
    path.write_text(before + "\n" + "\n".join(lines) + "\n\n" + after, encoding="utf-8")


def column(chip: str, mode: str) -> str:
    return f"{chip.capitalize()}, {mode}"


def table(heading: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> list[str]:
    """The columns after the first `text_columns` hold figures, and are aligned to the right."""
    rule = "|" + "---|" * text_columns + "--:|" * (len(heading) - text_columns)
    first, *rest = ("| " + " | ".join(cells) + " |" for cells in [heading, *rows])
    return [first, rule, *rest]


def table_of_cells(heading: Sequence[str], cells: Cells) -> list[str]:
    return table(heading, ([title, *(row.get(column, "") for column in heading[1:])] for title, row in cells.items()))


def update_table(path: Path, name: str, heading: Sequence[str], cells: Cells) -> None:
    """Keeps the cells that are not given, so that a run of one chip or one suite updates only its own figures."""
    lines = [line for line in split_at_block(path, name)[1].splitlines() if line.startswith("|")]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    merged = {title: dict(zip(rows[0][1:], figures)) for title, *figures in rows[2:]}
    for title, row in cells.items():
        merged.setdefault(title, {}).update(row)
    replace_block(path, name, table_of_cells(heading, merged))
