"""Lets both data movement cores of a tile write over NoC 0, in the `NOC_MODE` that the argument names."""

import sys

import ttnn

SOURCE = """\
#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    const uint32_t page = get_write_ptr(0) + 2048 * get_compile_time_arg_val(0);
    for (int round = 0; round < 8; round++) {
        noc_async_write(page, get_noc_addr(my_x[0] + 1, my_y[0], page), 2048);
        noc_async_write_barrier();
    }
}
"""

cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(0, 0))])
mode = getattr(ttnn.NOC_MODE, sys.argv[1])
kernels = [
    ttnn.KernelDescriptor(
        kernel_source=SOURCE,
        source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        core_ranges=cores,
        compile_time_args=[index],
        config=ttnn.DataMovementConfigDescriptor(processor=processor, noc=ttnn.NOC.NOC_0, noc_mode=mode),
    )
    for index, processor in enumerate([ttnn.DataMovementProcessor.RISCV_0, ttnn.DataMovementProcessor.RISCV_1])
]
device = ttnn.open_device(device_id=0)
buffer = ttnn.CBDescriptor(4096, cores, [ttnn.CBFormatDescriptor(0, ttnn.bfloat16, 2048)])
unused = ttnn.Tensor([0.0] * 1024, [32, 32], ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
ttnn.generic_op([unused, unused], ttnn.ProgramDescriptor(kernels, [], [buffer]))
ttnn.close_device(device)
