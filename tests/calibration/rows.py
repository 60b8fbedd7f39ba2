"""The tables of timings."""

import csv
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

COLUMNS = ("id", "group", "arch", "board", "params", "value", "unit", "grade")
HELD_OUT_SEED = 0


class NotBuilt(Exception):
    """A row has no simulated value. The message says why."""


class BadTable(Exception):
    """A file is not a table of timings."""


@dataclass(frozen=True)
class Row:
    """One timing. A workload is built from `group`, `arch`, `board`, `params` and `unit`, and from nothing else."""

    table: str
    id: str
    group: str
    arch: str
    board: str
    params: str
    measured: float
    unit: str
    grade: str
    source: str = ""
    held_out: bool = False

    @property
    def statement(self) -> bool:
        """Whether it only quotes the manual, and has no workload."""
        return self.group == "doc"

    @property
    def parameters(self) -> dict[str, str]:
        pairs = (pair.partition("=") for pair in self.params.split(";"))
        return {key.strip(): value.strip() for key, equals, value in pairs if equals}

    def text(self, key: str, default: str | None = None) -> str:
        value = self.parameters.get(key, default)
        if value is None:
            raise NotBuilt(f"params has no `{key}`")
        return value

    def number(self, key: str, default: int | None = None) -> int:
        text = self.text(key, None if default is None else str(default))
        try:
            return int(text, 0)
        except ValueError:
            raise NotBuilt(f"`{key}={text}` is not a whole number") from None

    def choice(self, key: str, *choices: str, default: str | None = None) -> str:
        text = self.text(key, default)
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise NotBuilt(f"`{key}={text}` is none of {', '.join(choices)}")

    @property
    def grid(self) -> tuple[int, int] | None:
        """The board's usable columns and rows, if the table gives them."""
        found = re.search(r"(\d+)x(\d+)", self.board)
        return (int(found[1]), int(found[2])) if found else None


def read_records(path: Path, extra: Iterable[str] = ()) -> list[dict[str, str]]:
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            reader = csv.DictReader(file, restval="")
            if missing := [column for column in (*COLUMNS, *extra) if column not in (reader.fieldnames or ())]:
                raise BadTable(f"{path} has no column {', '.join(missing)}")
            return list(reader)
    except (OSError, UnicodeError, csv.Error) as error:
        raise BadTable(f"{path}: {error}") from None


def make_row(table: str, record: dict[str, str]) -> Row:
    try:
        measured = float(record["value"])
    except ValueError:
        raise BadTable(f"{table}, row {record['id']}: the value {record['value']!r} is not a number") from None
    name, group, arch, board, params, _, unit, grade = (record[column].strip() for column in COLUMNS)
    return Row(table, name, group, arch.lower(), board, params, measured, unit, grade, record.get("source", ""))


def read_folder(folder: Path) -> list[Row]:
    paths = sorted(folder.glob("*.csv"))
    if not paths:
        raise BadTable(f"{folder} holds no table (*.csv)")
    return hold_out([make_row(path.stem, record) for path in paths for record in read_records(path)])


def hold_out(rows: list[Row]) -> list[Row]:
    """Marks a seeded quarter of the workloads of each table and chip."""
    strata: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        if not row.statement:
            strata[row.table, row.arch].append(row)
    held: set[Row] = set()
    for stratum in strata.values():
        stratum.sort(key=lambda row: hashlib.sha256(f"{HELD_OUT_SEED} {row.id}".encode()).digest())
        held.update(stratum[: (len(stratum) + 2) // 4])
    return [replace(row, held_out=row in held) for row in rows]
