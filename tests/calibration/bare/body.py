"""Turns the description of a loop's body, such as `16 x (4 inline Tensix NOP, 16 addi on one register)`, into assembly.

A body may use a0 to a7, f0 to f8, and s2 to s11. `gp` points to the core's own area of L1.
"""

import re
from collections import Counter
from collections.abc import Callable

from ..rows import NotBuilt
from . import tensix

LOCAL_RAM = 0xFFB0_0000
AREA_BYTES = 2048
NUMBER = r"-?(?:0x[0-9a-fA-F]+|\d+)"

_IMMEDIATE = {"addi", "xori", "ori", "andi", "slti", "sltiu", "slli", "srli", "srai", "rori"}
_UNARY = {"mv", "not", "neg", "clz", "ctz", "cpop", "sext.b", "sext.h", "zext.h", "orc.b", "rev8", "brev8"}
_LOADS, _STORES = {"lw", "lh", "lhu", "lb", "lbu"}, {"sw", "sh", "sb"}
# Whether each branch is taken when its operands are equal.
_BRANCHES = {"beq": True, "bge": True, "bgeu": True, "bne": False, "blt": False, "bltu": False}
_PREFIXES = r"(?:inline |Tensix |independent |dependent |never-taken |not-taken |always-taken |taken )*"


def _split(text: str) -> list[str]:
    """At the commas that are outside brackets and start a new instruction."""
    items, depth = [""], 0
    for index, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0 and not re.match(r" *(rotating|mod\d)", text[index + 1 :]):
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items]


def _offsets(text: str) -> list[int]:
    """From `0/16/48`, or from `0/16/../112`."""
    listed, dots, last = text.partition("/../")
    offsets = [int(offset, 0) for offset in listed.strip("/").split("/")]
    return [*range(offsets[0], int(last, 0) + 1, offsets[1] - offsets[0])] if dots else offsets


class Body:
    def __init__(self, text: str, arch: str) -> None:
        self.arch = arch
        self.setup: list[str] = []
        self.operations = 0
        """The count in front of the description."""
        self.mnemonics: set[str] = set()
        self._values: dict[str, str] = {}
        self._copies: Counter[str] = Counter()
        self.lines = [] if re.match(r"nothing|no loop|empty", text) else self._expand(text, outermost=True)

    def _expand(self, text: str, outermost: bool = False) -> list[str]:
        counted = re.match(r"(\d+) (?:x )?", text)
        count, rest = (int(counted[1]), text[counted.end() :]) if counted else (1, text)
        if outermost:
            self.operations = count
        items = _split(rest[1:-1]) if rest.startswith("(") and rest.endswith(")") else None
        lines: list[str] = []
        for _ in range(count):
            lines += [line for item in items for line in self._expand(item)] if items else self._instruction(rest)
        return lines

    def _once(self, *lines: str) -> None:
        if (text := "\n".join(lines)) not in self.setup:
            self.setup.append(text)

    def _register(self, purpose: str, *setup: str) -> str:
        """A register that is set up once; `{}` in the lines stands for it."""
        if purpose not in self._values:
            self._values[purpose] = f"s{2 + len(self._values)}"
            self._once(*(line.replace("{}", self._values[purpose]) for line in setup))
        return self._values[purpose]

    def _constant(self, value: str) -> str:
        return self._register(value, f"li {{}}, {value}")

    def _instruction(self, text: str) -> list[str]:
        found = re.fullmatch(rf"({_PREFIXES})([A-Za-z][\w.]*) ?(.*)", text)
        if not found:
            raise NotBuilt(f"`{text}` names no instruction")
        prefixes, mnemonic, operands = found.groups()
        mnemonic = mnemonic.replace("_", "")  # The vendor writes SFP_STOCH_RND.
        self.mnemonics.add(mnemonic)
        index = self._copies[text]
        self._copies[text] += 1
        if mnemonic in tensix.OPCODES:
            return [tensix.encode(mnemonic, operands, self.arch, index)]
        rotation = re.search(r"rotating over (\d+)|into (\d+) registers", operands)
        registers = int(rotation[1] or rotation[2]) if rotation else 4 if "independent" in prefixes else 1
        if not 1 <= registers <= 8:
            raise NotBuilt(f"`{text}`: at most 8 registers can take turns")
        return self._form(mnemonic)(mnemonic, prefixes + operands, index, registers)

    def _form(self, mnemonic: str) -> Callable[[str, str, int, int], list[str]]:
        if mnemonic in _LOADS or mnemonic in _STORES or mnemonic.startswith("amo"):
            return self._access
        if mnemonic in _BRANCHES or mnemonic in ("beqz", "bnez", "j", "jal"):
            return self._branch
        if mnemonic in ("nop", "fence", "fence.i"):
            return lambda *_: [mnemonic]
        return self._csr if mnemonic.startswith("csr") else self._float if mnemonic[0] == "f" else self._integer

    def _integer(self, mnemonic: str, text: str, index: int, registers: int) -> list[str]:
        target = source = f"a{index % registers}"
        if fixed := re.match(rf"({NUMBER}) *[/%*] *({NUMBER})", text):
            source, operand = self._constant(fixed[1]), fixed[2]
        else:
            found = re.search(rf"(?:by |\^= |= *[a-z] *[-+*/%^] *)({NUMBER})", text)
            operand = found[1] if found else "1"
        if start := re.search(rf"with [a-z] = ({NUMBER})", text):
            self._once(f"li {target}, {start[1]}")
        if mnemonic in _UNARY:
            return [f"{mnemonic} {target}, {source}"]
        if mnemonic in ("lui", "auipc", "li"):
            return [f"{mnemonic} {target}, 1"]
        return [f"{mnemonic} {target}, {source}, {operand if mnemonic in _IMMEDIATE else self._constant(operand)}"]

    def _float(self, mnemonic: str, _text: str, index: int, registers: int) -> list[str]:
        self._once("li t2, 0x3F800000", *(f"fmv.w.x f{number}, t2" for number in range(9)))
        target = f"f{index % registers}"
        return [f"{mnemonic} {target}, {target}, f8" + (", f8" if re.match("fn?m(add|sub)", mnemonic) else "")]

    def _csr(self, _mnemonic: str, text: str, index: int, registers: int) -> list[str]:
        if not (number := re.search(r"0x[0-9a-fA-F]+|\bm?(cycle|instret)h?\b", text)):
            raise NotBuilt(f"`{text}` names no CSR")
        return [f"csrr a{index % registers}, {number[0]}"]

    def _branch(self, mnemonic: str, text: str, _index: int, _registers: int) -> list[str]:
        if "next instruction" not in text:
            raise NotBuilt(f"`{mnemonic} {text}`: the branch's target is not understood")
        if mnemonic in ("j", "jal"):
            return ["j .+4"]
        if mnemonic in ("beqz", "bnez"):
            return [f"{mnemonic} a0, .+4"]
        taken = not re.search("never-taken|not-taken", text) if "taken" in text else _BRANCHES[mnemonic]
        return [f"{mnemonic} zero, {'zero' if taken == _BRANCHES[mnemonic] else self._constant('1')}, .+4"]

    def _access(self, mnemonic: str, text: str, index: int, registers: int) -> list[str]:
        if "local" not in text and "L1" not in text:
            raise NotBuilt(f"`{mnemonic} {text}`: the memory is neither L1 nor local RAM")
        base = self._constant(hex(LOCAL_RAM)) if "local" in text else "gp"
        if mnemonic == "lw" and re.search("ring|itself", text):
            pointer = self._ring(base, text)
            return [f"lw {pointer}, 0({pointer})"]
        if mnemonic.startswith("amo"):
            return [f"{mnemonic} a{index % registers}, {self._constant('1')}, ({base})"]
        listed = re.search(rf"offsets? ((?:{NUMBER}/?|\.\./)+)", text)
        offsets = _offsets(listed[1]) if listed else [0]
        if "cycling" in text:
            return [f"{mnemonic} a{index % registers}, {offsets[index % len(offsets)]}({base})"]
        if not listed and not re.search(r"\b(one|same|an?) ", text):
            raise NotBuilt(f"`{mnemonic} {text}`: the addresses are not understood")
        return [
            f"{mnemonic} a{(index * len(offsets) + place) % registers}, {offset}({base})"
            for place, offset in enumerate(offsets)
        ]

    def _ring(self, base: str, text: str) -> str:
        """A pointer into a ring of words, each of which holds the next one's address."""
        size = re.search(r"(\d+)(?:-word| nodes| words)", text)
        apart = re.search(r"(\d+) ?B apart", text)
        nodes, stride = int(size[1]) if size else 1, int(apart[1]) if apart else 4
        if not size and "itself" not in text:
            raise NotBuilt(f"`{text}`: the ring's size is not understood")
        link = [f"li t2, {stride}", "add t2, t2, {}", "sw t2, 0({})", "mv {}, t2"]
        close = [f"sw {base}, 0({{}})", f"mv {{}}, {base}"]
        return self._register(text, f"mv {{}}, {base}", f".rept {nodes - 1}", *link, ".endr", *close)
