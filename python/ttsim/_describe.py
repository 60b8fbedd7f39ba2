"""Describes a call of TT-NN: the user's lines, the tensors and the other arguments."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
from types import FrameType, ModuleType
from typing import Any, Iterable, Iterator

_MOST_FRAMES = 16
_MOST_TENSORS = 64
_MOST_ITEMS = 16
_MOST_CHARACTERS = 1000
#: Packages that stand between the user's lines and an op, or around them.
_PLUMBING = {__name__.partition(".")[0], "ttsim", "ttnn", "torch", "pytest", "_pytest", "pluggy", "xdist", "execnet"}
#: What matters of a compute kernel's configuration, which does not print itself.
_COMPUTE_SETTINGS = ("math_fidelity", "math_approx_mode", "fp32_dest_acc_en", "packer_l1_acc", "dst_full_sync_en")
_STANDARD_LIBRARY = (sysconfig.get_path("stdlib") + os.sep, "<frozen ")


@functools.lru_cache(maxsize=None)
def _users_file(file: str, package: str) -> str | None:
    """The full path of a source file, unless it is not the user's."""
    is_standard = file.startswith(_STANDARD_LIBRARY) and "-packages" + os.sep not in file
    if is_standard or package in _PLUMBING:
        return None
    return file if file.startswith("<") else os.path.abspath(file)


def stack() -> list[dict[str, Any]]:
    """The user's lines that led here, innermost first."""
    lines: list[dict[str, Any]] = []
    frame: FrameType | None = sys._getframe()
    while frame is not None and len(lines) < _MOST_FRAMES:
        # Under `python -m pytest`, the module `__main__` has the package `pytest`.
        module = frame.f_globals.get("__package__") or frame.f_globals.get("__name__")
        package = str(module).partition(".")[0]
        if lines and package == "pluggy":
            # What has called a test is no part of it, and xdist runs its workers' code under no package's name.
            break
        file = _users_file(frame.f_code.co_filename, package)
        if file is not None:
            # A comprehension has a frame of its own, on the line of the function that it is in.
            if lines and (lines[-1]["file"], lines[-1]["line"]) == (file, frame.f_lineno):
                lines.pop()
            lines.append({"file": file, "line": frame.f_lineno or 0, "function": frame.f_code.co_name})
        frame = frame.f_back
    return lines


def _device_tensors(ttnn: ModuleType, values: Iterable[object], depth: int = 2) -> Iterator[Any]:
    for value in values:
        if isinstance(value, ttnn.Tensor):
            if value.storage_type() == ttnn.StorageType.DEVICE and value.is_allocated():
                yield value
        elif depth and isinstance(value, (list, tuple)):
            yield from _device_tensors(ttnn, value[:_MOST_TENSORS], depth - 1)


def _tensor(tensor: Any) -> dict[str, Any]:
    memory = tensor.memory_config()
    return {
        "shape": list(tensor.shape),
        "padded_shape": list(tensor.padded_shape),
        "dtype": tensor.dtype.name,
        "layout": tensor.layout.name,
        "buffer_type": memory.buffer_type.name,
        "memory_layout": memory.memory_layout.name,
    }


def tensors(ttnn: ModuleType, values: Iterable[object]) -> list[dict[str, Any]]:
    """The tensors on the device among `values`, and in their lists."""
    return [_tensor(tensor) for tensor in list(_device_tensors(ttnn, values))[:_MOST_TENSORS]]


def _place(tensor: Any) -> dict[str, int]:
    memory, pages = tensor.memory_config(), tensor.buffer_num_pages()
    kind, is_interleaved = memory.buffer_type.name, memory.memory_layout.name == "INTERLEAVED"
    banks = bank_pages = 0
    if is_interleaved and kind == "DRAM":
        banks = tensor.device().dram_grid_size().x
        bank_pages = -(-pages // banks)
    elif is_interleaved and kind == "L1":
        grid = tensor.device().compute_with_storage_grid_size()
        bank_pages = -(-pages // (grid.x * grid.y))
    elif memory.shard_spec is not None:
        rows, columns = memory.shard_spec.shape
        height, width = tensor.tile.tile_shape if tensor.layout.name == "TILE" else (1, columns)
        bank_pages = -(-rows // height) * -(-columns // width)
        # Shards of more than two dimensions may be several to a bank.
        if bank_pages * memory.shard_spec.num_cores() < pages:
            bank_pages = 0
    return {
        "address": tensor.buffer_address(),
        "pages": pages,
        "page_bytes": tensor.buffer_page_size(),
        "page_stride": tensor.buffer_aligned_page_size(),
        "bank_pages": bank_pages,
        "banks": banks,
    }


def places(ttnn: ModuleType, values: Iterable[object]) -> list[dict[str, int]]:
    """Where the pages are of each tensor that `tensors` gives."""
    return [_place(tensor) for tensor in list(_device_tensors(ttnn, values))[:_MOST_TENSORS]]


def _text(ttnn: ModuleType, value: object, depth: int = 2) -> str | None:
    """A setting as text. Data, such as a tensor or an array, has none: statistics are passed around."""
    if isinstance(value, (bool, int, float, str)):
        return repr(value)
    if isinstance(value, (list, tuple)):
        items = [_text(ttnn, item, depth - 1) for item in value] if depth and len(value) <= _MOST_ITEMS else [None]
        return None if None in items else f"[{', '.join(map(str, items))}]"
    kind = type(value)
    if kind.__module__.startswith("ttnn.") and kind.__name__.endswith("ComputeKernelConfig"):
        fields = (f"{name}={getattr(value, name)}" for name in _COMPUTE_SETTINGS if hasattr(value, name))
        return f"ComputeKernelConfig({', '.join(fields)})"
    is_setting = kind.__module__.startswith("ttnn.") and not isinstance(value, (ttnn.Tensor, ttnn.MeshDevice))
    return repr(value) if is_setting and kind.__repr__ is not object.__repr__ else None


def attributes(ttnn: ModuleType, arguments: tuple[object, ...], keywords: dict[str, object]) -> dict[str, str]:
    """The settings among a call's arguments, by their keywords or their positions."""
    texts = ((str(name), _text(ttnn, value)) for name, value in (*enumerate(arguments), *keywords.items()))
    return {name: text[:_MOST_CHARACTERS] for name, text in texts if text is not None}
