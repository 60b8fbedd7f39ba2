"""Tensix instructions, from the words that the tables use for them."""

import re

from ..rows import NotBuilt

ONE, ZERO = 10, 9  # The LRegs that hold these constants.

_VECTOR_FROM_0X70 = """LOAD LOADI STORE LUT MULI ADDI DIVP2 EXEXP EXMAN IADD SHFT SETCC MOV ABS AND OR NOT LZ SETEXP
    SETMAN MAD ADD MUL PUSHC POPC SETSGN ENCC COMPC TRANSP XOR STOCHRND NOP CAST CONFIG SWAP LOADMACRO SHFT2 LUTFP32 LE
    GT MUL24 ARECIP"""
_ARITHMETIC_FROM_0X58 = ("ADD", "SUB", "MUL", "BITWOP", "SHIFT", "CMP")
OPCODES = {
    "NOP": 0x02,
    "MVMUL": 0x26,
    "ELWMUL": 0x27,
    "ELWADD": 0x28,
    "DOTPV": 0x29,
    "ELWSUB": 0x30,
    "SETRWC": 0x37,
    "INCRWC": 0x38,
    "SETDMAREG": 0x45,
    "SETDVALID": 0x57,
    "DMANOP": 0x60,
    "STALLWAIT": 0xA2,
    "WRCFG": 0xB0,
    "RDCFG": 0xB1,
    "SETC16": 0xB2,
    **{f"RMWCIB{byte}": 0xB3 + byte for byte in range(4)},
    **{f"{name}DMAREG": 0x58 + index for index, name in enumerate(_ARITHMETIC_FROM_0X58)},
    **{f"SFP{name}": 0x70 + index for index, name in enumerate(_VECTOR_FROM_0X70.split())},
}
READ_SRC = {"MVMUL", "ELWMUL", "ELWADD", "DOTPV", "ELWSUB"}

_BLOCKS = ("TDMA", "SYNC", "PACK", "UNPACK", "XMOV", "THCON", "MATH", "CFG", "SFPU")
BLOCK_MASKS = {"STALL_THREAD": 0x1FF, **{f"STALL_{name}": 1 << bit for bit, name in enumerate(_BLOCKS)}}
CONDITIONS = {
    "blackhole": {"THCON": 1, "MATH": 0x10, "XMOV": 0x200, "TRISC_CFG": 0x400, "WAIT_SFPU": 0x800, "CFGEXU": 0x1000},
    "wormhole": {"THCON": 1, "MATH": 0x80, "XMOV": 0x1000, "TRISC_CFG": 0x2000, "WAIT_SFPU": 0x4000},
}


def push(mnemonic: str, operands: int = 0) -> str:
    """`.ttinsn`, which stock assemblers lack."""
    word = OPCODES[mnemonic] << 24 | operands
    return f".word {(word << 2 | word >> 30) & 0xFFFF_FFFF:#010x}  # {mnemonic}"


def encode(mnemonic: str, text: str, arch: str, index: int) -> str:
    """Copy number `index` of an instruction. `text` describes its operands."""
    operands = _vector_operands if mnemonic.startswith("SFP") else _scalar_operands
    return push(mnemonic, _stall_operands(text, arch) if mnemonic == "STALLWAIT" else operands(mnemonic, text, index))


def _after(label: str, text: str) -> list[int]:
    return [int(number, 0) for number in re.findall(rf"\b{label} ?(0x[0-9a-fA-F]+|\d+)", text)]


def _stall_operands(text: str, arch: str) -> int:
    try:
        block, condition = re.findall(r"[\w|]+", text.replace(" ", ""))
        blocks = sum(BLOCK_MASKS[name] for name in block.split("|"))
        return blocks << 15 | sum(CONDITIONS[arch][name] for name in condition.split("|"))
    except (KeyError, ValueError):
        raise NotBuilt(f"`STALLWAIT{text}` is not understood on {arch}") from None


def _scalar_operands(mnemonic: str, text: str, _index: int) -> int:
    registers, immediates = _after("GPR", text) or [60], _after("immediate", text)
    if mnemonic == "SETDMAREG":
        return [*immediates, 0][0] << 8 | [*_after("half-register", text), 120][0]
    if mnemonic in ("RDCFG", "WRCFG"):
        return registers[0] << 16 | [*_after("word", text), 0][0]
    if mnemonic.endswith("DMAREG"):
        result, left, *right = registers if len(registers) > 1 else registers * 2
        return (not right) << 23 | result << 12 | [*right, *immediates, 1][0] << 6 | left
    if re.search("[1-9]", text):
        raise NotBuilt(f"`{mnemonic} {text}`: only fields of 0 are understood")
    return 0


def _vector_operands(mnemonic: str, text: str, index: int) -> int:
    registers, mode = _after("L", text) or [0], [*_after("mod1", text), 0][0]
    if rotation := re.search(r"rotating over (?:L(\d)-L(\d)|(\d) )", text):
        first, last = (0, int(rotation[3]) - 1) if rotation[3] else (int(rotation[1]), int(rotation[2]))
        registers, text = [first + index % (last - first + 1)], ""
    # Both `L1 = L0` and `L0 to L1` occur.
    destination, source = (registers[0], registers[-1]) if "=" in text else (registers[-1], registers[0])
    if mnemonic in ("SFPNOP", "SFPTRANSP"):
        return 0
    if mnemonic in ("SFPLOADI", "SFPLOAD", "SFPSTORE", "SFPLUT"):
        return destination << 20 | (0x3F80 if mnemonic == "SFPLOADI" else 0)
    if mnemonic in ("SFPMULI", "SFPADDI"):
        return 0x3F80 << 8 | destination << 4 | mode
    if mnemonic in ("SFPMAD", "SFPADD", "SFPMUL", "SFPMUL24"):
        a, b, c = source, ONE, ZERO
        if formula := re.search(r"= *(L\d+|[01]) *\* *(L\d+|[01]) *\+ *(L\d+|[01])", text):
            a, b, c = ({"0": ZERO, "1": ONE}.get(term) or int(term[1:]) for term in formula.groups())
        return a << 16 | b << 12 | c << 8 | destination << 4 | mode
    # By default `SFPIADD` would also set the lane flags.
    return source << 8 | destination << 4 | (mode or 4 * (mnemonic == "SFPIADD"))
