"""Reads the README and docs/: their commands, listings, links and headings.

| Block | Holds |
|---|---|
| `sh`, or indented | Commands. One that ends in `# status N` must exit with N, and any other with 0 |
| `console` | `$ commands`, each followed by its `(gdb) input` and by lines of its output. `...` stands for any text |
| Any other, if its first line is a comment with only a file's name | That file |
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

DATA = {"c", "json", "python", "rust", "text", "toml", "yaml"}
FILE_NAME = re.compile(r"(?:#|/\*) ([\w/]+\.\w+)(?: \*/)?\n")
# What moves with the compiler, the runtime and the timings: addresses, cycles, line numbers, shares and large counts.
VARYING = re.compile(r"0x[0-9a-f]+|(?<=cycle )\d+|(?<=:)\d+|[\d.]+%|\b\d[\da-f,.]{2,}")


@dataclass
class Listing:
    name: str
    text: str


@dataclass
class Command:
    line: str
    typed: str = ""
    shown: list[str] = field(default_factory=list)

    @property
    def status(self) -> int:
        stated = re.search(r"# status (\d+)$", self.line)
        return int(stated[1]) if stated else 0

    def is_shown_by(self, output: str) -> bool:
        """Whether the output has the page's lines in the page's order, with any others between them."""
        lines = map(settled, output.replace("(gdb) ", "").splitlines())
        patterns = (".*".join(map(re.escape, settled(line).split("..."))) for line in self.shown)
        return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


def settled(line: str) -> str:
    return VARYING.sub("N", " ".join(line.split()))


def transcript(text: str) -> list[Command]:
    commands: list[Command] = []
    for line in text.replace("\\\n", "").splitlines():
        if line.startswith("$ "):
            commands.append(Command(line.removeprefix("$ ")))
        elif line.startswith("(gdb) "):
            commands[-1].typed += line.removeprefix("(gdb) ") + "\n"
        elif line.strip() != "...":
            commands[-1].shown.append(line)
    return commands


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.tokens = MarkdownIt().enable("table").parse(path.read_text())

    def steps(self) -> Iterator[Listing | Command]:
        """What a reader saves and types, in order."""
        for block in (token for token in self.tokens if token.type in ("fence", "code_block")):
            if block.info == "sh" or block.type == "code_block":
                yield from map(Command, filter(None, block.content.replace("\\\n", "").splitlines()))
            elif block.info == "console":
                yield from transcript(block.content)
            elif block.info not in DATA:
                raise ValueError(f"{self.path}: label this block as sh, console or one of {DATA}:\n{block.content}")
            elif name := FILE_NAME.match(block.content):
                yield Listing(name[1], block.content)

    def inline(self, *kinds: str) -> list[Token]:
        return [child for token in self.tokens for child in token.children or [] if child.type in kinds]

    def spans(self) -> list[str]:
        """The code in running text and tables."""
        return [token.content for token in self.inline("code_inline")]

    def links(self) -> list[str]:
        return [str(token.attrGet("href") or token.attrGet("src")) for token in self.inline("link_open", "image")]

    def anchors(self) -> set[str]:
        """The headings, as GitHub names them."""
        titles = (text.content for tag, text in zip(self.tokens, self.tokens[1:]) if tag.type == "heading_open")
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
