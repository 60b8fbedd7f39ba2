"""Three launches: two kernels that lie at the same address of two tiles, a matmul, and the two kernels again."""

import numpy as np
import ttnn

SOURCE = """\
#include "api/dataflow/dataflow_api.h"
#line 1 "NAME.cpp"
volatile uint32_t NAME_total;
[[gnu::noinline]] static void add(uint32_t step) {
    NAME_total = NAME_total + step;
}
void kernel_main() {
    NAME_total = START;
    add(get_arg_val<uint32_t>(0));
    add(1);
    NAME_total = NAME_total * 2;
}
"""


def kernel(name, column, step):
    core = ttnn.CoreCoord(column, 0)
    arguments = ttnn.RuntimeArgs()
    arguments[column][0] = [step]
    return ttnn.KernelDescriptor(
        kernel_source=SOURCE.replace("NAME", name).replace("START", str(100 * (column + 1))),
        source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        core_ranges=ttnn.CoreRangeSet([ttnn.CoreRange(core, core)]),
        runtime_args=arguments,
        config=ttnn.ReaderConfigDescriptor(),
    )


def launch(step):
    ttnn.generic_op([x, x], ttnn.ProgramDescriptor([kernel("left", 0, step), kernel("right", 1, step)], [], []))


device = ttnn.open_device(device_id=0)
ones = ttnn.Tensor(tensor=np.ones((32, 32), np.float32), data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)
x = ttnn.to_device(ones, device)
launch(10)
product = ttnn.matmul(x, x)
launch(30)
np.testing.assert_array_equal(ttnn.to_dtype(product.cpu(), ttnn.float32).to_numpy(), 32)
ttnn.close_device(device)
print("right")
