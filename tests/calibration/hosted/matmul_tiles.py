"""`matmul_tiles` on one core, fed by a kernel that moves no data."""

import ttnn

from ..rows import NotBuilt, Row

BLOCK, BUFFER_TILES, PASSES = 8, 16, 4
FORMATS = {"bf16": (ttnn.bfloat16, 2048), "bfp8": (ttnn.bfloat8_b, 1088), "bfp4": (ttnn.bfloat4_b, 576)}

FEEDER = """
#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    for (uint32_t blocks = get_arg_val<uint32_t>(0); blocks > 0; blocks--) {
        for (uint32_t buffer : {0, 1}) {
            cb_reserve_back(buffer, BLOCK);
            cb_push_back(buffer, BLOCK);
        }
    }
}
"""

COMPUTE = """
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/matmul.h"
void kernel_main() {
    auto* results = reinterpret_cast<volatile uint32_t*>(get_arg_val<uint32_t>(0));
    auto* clock = reinterpret_cast<volatile uint32_t*>(RISCV_DEBUG_REG_WALL_CLOCK_L);
    const uint32_t block = get_arg_val<uint32_t>(1);
#ifdef TRISC_MATH
    for (uint32_t strays = get_arg_val<uint32_t>(2); strays > 0; strays--) {
        TTI_SETDVALID(3);
    }
#endif
    compute_kernel_hw_startup<SrcOrder::Reverse>(0, 1, 16);
    matmul_init(0, 1);
    for (uint32_t pass = 0; pass < PASSES; pass++) {
        uint32_t blocks = get_arg_val<uint32_t>(3 + pass);
        tile_regs_acquire();
        const uint32_t start = *clock;
        for (; blocks > 0; blocks--) {
            cb_wait_front(0, block);
            cb_wait_front(1, block);
            for (uint32_t tile = 0; tile < block; tile++) {
                matmul_tiles(0, 1, tile, tile, 0);
            }
            cb_pop_front(0, block);
            cb_pop_front(1, block);
        }
        UNPACK(results[0] = *clock - start);
        MATH(results[1] = *clock - start);
        tile_regs_commit();
        tile_regs_wait();
        cb_reserve_back(16, 1);
        pack_tile(0, 16);
        cb_push_back(16, 1);
        tile_regs_release();
    }
}
"""


def cycles(row: Row, device: ttnn.MeshDevice) -> int:
    """Of the last of four passes, which grow to `calls` as in the source."""
    calls, timed = row.number("calls"), int(row.choice("timed", "TRISC0", "TRISC1")[-1])
    if calls <= 0 or calls % BLOCK:
        raise NotBuilt(f"`calls` is not a multiple of {BLOCK}")
    blocks = [calls // BLOCK * (index + 1) // PASSES for index in range(PASSES)]
    dtype, tile_bytes = FORMATS[row.choice("format", *FORMATS)]
    fidelity = getattr(ttnn.MathFidelity, row.choice("fidelity", "LoFi", "HiFi2", "HiFi3", "HiFi4"))

    core = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(0, 0))])
    shard = ttnn.ShardSpec(core, [1, 8], ttnn.ShardOrientation.ROW_MAJOR)
    in_l1 = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, shard)
    results = ttnn.Tensor([0] * 8, [1, 8], ttnn.uint32, ttnn.ROW_MAJOR_LAYOUT, device, in_l1)

    def kernel(source: str, config: object, *arguments: int) -> ttnn.KernelDescriptor:
        runtime = ttnn.RuntimeArgs()
        runtime[0][0] = list(arguments)
        return ttnn.KernelDescriptor(
            kernel_source=f"constexpr unsigned BLOCK = {BLOCK}, PASSES = {PASSES};{source}",
            source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
            core_ranges=core,
            runtime_args=runtime,
            config=config,
        )

    compute, strays = ttnn.ComputeConfigDescriptor(math_fidelity=fidelity), row.number("stray_setdvalid", 0)
    kernels = [
        kernel(FEEDER, ttnn.WriterConfigDescriptor(), sum(blocks)),
        kernel(COMPUTE, compute, results.buffer_address(), BLOCK, strays, *blocks),
    ]
    buffers = [
        ttnn.CBDescriptor(BUFFER_TILES * tile_bytes, core, [ttnn.CBFormatDescriptor(index, dtype, tile_bytes)])
        for index in (0, 1, 16)
    ]
    ttnn.generic_op([results, results], ttnn.ProgramDescriptor(kernels, [], buffers))
    return int(results.cpu().to_list()[0][timed])
