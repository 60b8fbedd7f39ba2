"""Programs of our own that move a tensor's pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ttnn

from .notation import DTYPES, MEMORIES, TILE, Call, Operand, Params, numbers, one_shard_a_bank

KERNELS = Path(__file__).resolve().parent / "kernels"
TILE_BYTES = 2048
# The worker that TT-Metalium named as nearest to each of Wormhole's banks, on the card of `dram_pairing`.
NEAR_BANKS = (3, 7), (0, 0), (0, 3), (0, 4), (4, 0), (7, 7), (4, 1), (4, 6), (4, 5), (6, 2), (4, 3), (4, 4)


@dataclass(frozen=True)
class Work:
    """Cores, each with its run-time arguments. The first two of those are its first item and its number of items."""

    cores: Sequence[tuple[int, int]]
    shares: Sequence[Sequence[int]]

    @classmethod
    def split(cls, cores: Sequence[tuple[int, int]], items: int) -> "Work":
        """Consecutive ranges, of which the first take the remainder."""
        each, more = divmod(items, len(cores))
        return cls(cores, [(n * each + min(n, more), each + (n < more)) for n in range(len(cores))])

    @property
    def core_set(self) -> ttnn.CoreRangeSet:
        return ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(*it), ttnn.CoreCoord(*it)) for it in self.cores])

    def kernel(self, name: str, config: object, tensor: ttnn.Tensor, *constants: int) -> ttnn.KernelDescriptor:
        arguments = ttnn.RuntimeArgs()
        for (x, y), share in zip(self.cores, self.shares, strict=True):
            arguments[x][y] = [tensor.buffer_address(), *share]
        return ttnn.KernelDescriptor(
            str(KERNELS / f"{name}.cpp"),
            core_ranges=self.core_set,
            compile_time_args=[*constants, *ttnn.TensorAccessorArgs(tensor).get_compile_time_args()],
            runtime_args=arguments,
            config=config,
        )

    def mover(
        self,
        tensor: ttnn.Tensor,
        block: int,
        *,
        writes: bool,
        noc: int,
        buffer: int = 0,
        has_partner: bool = True,
        stride: int = 1,
        passes: int = 1,
    ) -> ttnn.KernelDescriptor:
        constants = writes, buffer, has_partner, tensor.buffer_aligned_page_size(), block, stride, passes
        return self.kernel("pages", data_movement(writes, noc), tensor, *constants)

    def buffer(
        self, index: int, pages: int, page_bytes: int, dtype: ttnn.DataType = ttnn.bfloat16
    ) -> ttnn.CBDescriptor:
        return ttnn.CBDescriptor(pages * page_bytes, self.core_set, [ttnn.CBFormatDescriptor(index, dtype, page_bytes)])


def data_movement(writes: bool, noc: int) -> ttnn.DataMovementConfigDescriptor:
    """BRISC writes, and NCRISC reads."""
    processor = ttnn.DataMovementProcessor.RISCV_0 if writes else ttnn.DataMovementProcessor.RISCV_1
    return ttnn.DataMovementConfigDescriptor(processor, ttnn.NOC.NOC_1 if noc else ttnn.NOC.NOC_0)


def program(tensors: list[ttnn.Tensor], kernels: list[ttnn.KernelDescriptor], buffers: list[ttnn.CBDescriptor]) -> Call:
    return partial(ttnn.generic_op, tensors, ttnn.ProgramDescriptor(kernels, [], buffers))


def placed(device: ttnn.MeshDevice, count: int, placement: str = "grid") -> list[tuple[int, int]]:
    columns = device.compute_with_storage_grid_size().x
    row_major = [(n % columns, n // columns) for n in range(count)]
    return {
        "grid": row_major,
        "row_major": row_major,
        "column": [(0, n) for n in range(count)],
        "row": [(n, 0) for n in range(count)],
        "diagonal": [(n, n) for n in range(count)],
        "bank_near": list(NEAR_BANKS),
        "bank_shuffled": [*NEAR_BANKS[6:], *NEAR_BANKS[:6]],
    }[placement]


def rows_of(count: int, page_bytes: int) -> Operand:
    return Operand([count, page_bytes // 2], ttnn.bfloat16, ttnn.ROW_MAJOR_LAYOUT)


def pipe(device: ttnn.MeshDevice, params: Params) -> Call:
    operand = Operand(numbers(params.pop("shape")), DTYPES[params.pop("dtype")])
    count, block, depth = (int(params.pop(key)) for key in ("cores", "block", "depth"))
    source, result = operand.allocate(device), operand.allocate(device)
    work = Work.split(placed(device, count), source.buffer_num_pages())
    kernels = [
        work.mover(source, block, writes=False, noc=0),
        work.kernel("relu", ttnn.ComputeConfigDescriptor(fp32_dest_acc_en=operand.dtype == ttnn.float32), source),
        work.mover(result, block, writes=True, noc=1, buffer=16),
    ]
    buffers = [work.buffer(index, depth * block, source.buffer_aligned_page_size(), operand.dtype) for index in (0, 16)]
    return program([source, result], kernels, buffers)


def place(device: ttnn.MeshDevice, params: Params) -> Call:
    noc, count, tiles, block, passes = (int(params.pop(key)) for key in ("noc", "cores", "tiles", "block", "passes"))
    source, result = (
        Operand([TILE, TILE * tiles], ttnn.bfloat16, memory=MEMORIES[params.pop(key, "dram")]).allocate(device)
        for key in ("from", "to")
    )
    work = Work.split(placed(device, count, params.pop("placement")), tiles)
    # Whether each kernel writes, and its NoC.
    movers = {"read": [(False, noc)], "write": [(True, noc)], "copy": [(False, noc), (True, 1 - noc)]}[params.pop("op")]
    kernels = [
        work.mover(
            result if writes else source, block, writes=writes, noc=on, has_partner=len(movers) > 1, passes=passes
        )
        for writes, on in movers
    ]
    return program([source, result], kernels, [work.buffer(0, len(movers) * block, TILE_BYTES)])


def pairing(device: ttnn.MeshDevice, params: Params) -> Call:
    count, pages, page_bytes, block = (int(params.pop(key)) for key in ("cores", "pages", "bytes", "block"))
    source, result = (rows_of(pages, page_bytes).allocate(device) for _ in range(2))
    work = Work.split(placed(device, count, params.pop("placement")), pages)
    stride = {"affine": count, "spread": 1}[params.pop("pattern")]
    if stride > 1:
        work = Work(work.cores, [(bank, share) for bank, (_, share) in enumerate(work.shares)])
    kernels = [
        work.mover(source, block, writes=False, noc=0, stride=stride),
        work.mover(result, block, writes=True, noc=1, stride=stride),
    ]
    return program([source, result], kernels, [work.buffer(0, 2 * block, page_bytes)])


def load(device: ttnn.MeshDevice, params: Params) -> Call:
    count, pages, page_bytes, request = (int(params.pop(key)) for key in ("cores", "pages", "page_bytes", "bytes"))
    source, work = rows_of(pages, page_bytes).allocate(device), Work.split(placed(device, count), pages)
    kernel = work.kernel("load", data_movement(writes=False, noc=0), source, page_bytes, request)
    return program([source, source], [kernel], [work.buffer(0, work.shares[0][1], page_bytes)])


def stagger(device: ttnn.MeshDevice, params: Params) -> Call:
    shape, tiles, count = numbers(params.pop("shape")), int(params.pop("chunk")), int(params.pop("cores"))
    memories = {"interleaved": ttnn.DRAM_MEMORY_CONFIG, "width_sharded": one_shard_a_bank(device, shape)}
    source = Operand(shape, ttnn.bfloat16, ttnn.ROW_MAJOR_LAYOUT, memories[params.pop("source")]).allocate(device)
    result = Operand(shape, ttnn.bfloat16).allocate(device)
    in_row = shape[1] // (TILE * tiles)
    work = Work.split(placed(device, count), shape[0] // TILE * in_row)
    by_unit, by_row = {"none": (0, 0), "blocks": (1, 0), "rows": (0, 1)}[params.pop("stagger")]
    starts = [
        (first, units, by_unit * n % in_row % units, by_row * n % TILE) for n, (first, units) in enumerate(work.shares)
    ]
    work = Work(work.cores, starts)
    kernels = [
        work.kernel(
            "units", data_movement(writes, noc=writes), it, writes, it.buffer_aligned_page_size(), tiles, in_row
        )
        for writes, it in ((False, source), (True, result))
    ]
    kernels.append(work.kernel("tilize", ttnn.ComputeConfigDescriptor(), source, tiles))
    return program([source, result], kernels, [work.buffer(index, 2 * tiles, TILE_BYTES) for index in (0, 16)])
