"""Runs the cases that are named, each of which misuses a tensor or an argument. With `twin` first, all are correct."""

import sys

import numpy as np
import ttnn

# The arguments are a tensor's address, a page to write, how many words to fill, and whether to use a sixth.
COPY = """\
#include "api/dataflow/dataflow_api.h"
#line 1 "own.cpp"
void kernel_main() {
    auto* page = reinterpret_cast<volatile uint32_t*>(get_write_ptr(0));
    const uint32_t words = get_arg_val<uint32_t>(2), unset = get_arg_val<uint32_t>(5);
    for (uint32_t word = 0; word < words; word++) page[word] = 0;
    if (get_arg_val<uint32_t>(3)) page[unset % 4] = 0;
    const InterleavedAddrGen<true> tensor{get_arg_val<uint32_t>(0), 2048};
    noc_async_write(get_write_ptr(0), tensor.get_noc_addr(get_arg_val<uint32_t>(1)), 2048);
    noc_async_write_barrier();
}
"""


def filled(rows=32, columns=32):
    data = ttnn.Tensor(tensor=np.ones((rows, columns), np.float32), data_type=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)
    return ttnn.to_device(data, device)


def write(given, address=None, page=0, words=512, uses_unset=False):
    core = ttnn.CoreCoord(0, 0)
    cores, args = ttnn.CoreRangeSet([ttnn.CoreRange(core, core)]), ttnn.RuntimeArgs()
    args[0][0] = [address or given.buffer_address(), page, words, int(uses_unset)]
    kernel = ttnn.KernelDescriptor(
        kernel_source=COPY,
        source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        core_ranges=cores,
        runtime_args=args,
        config=ttnn.WriterConfigDescriptor(),
    )
    buffer = ttnn.CBDescriptor(2048, cores, [ttnn.CBFormatDescriptor(0, ttnn.bfloat16, 2048)])
    ttnn.generic_op([given, given], ttnn.ProgramDescriptor([kernel], [], [buffer]))
    ttnn.synchronize_device(device)


def unwritten():
    """Fills half a page. It must come first, while the rest of the page has never been written."""
    write(filled(17 if FAULT else 16), words=256)


def past():
    write(filled(32 * BANKS), page=BANKS if FAULT else BANKS - 1)


def neighbour():
    first, _second = filled(32 * BANKS), filled(64)
    write(first, page=BANKS if FAULT else 0)


def freed():
    kept, gone = filled(), filled()
    address = gone.buffer_address()
    if FAULT:
        gone.deallocate()
    write(kept, address)


def argument():
    write(filled(), uses_unset=FAULT)


def trace():
    """The twin's tensor is overwritten too, but is filled anew before it is read."""
    x = filled()
    ttnn.neg(x).deallocate()
    captured = ttnn.begin_trace_capture(device, cq_id=0)
    intermediate = ttnn.neg(x)
    _result = ttnn.neg(intermediate)
    ttnn.end_trace_capture(device, captured, cq_id=0)
    intermediate.deallocate()
    bystander = filled()
    ttnn.execute_trace(device, captured, cq_id=0, blocking=False)
    if not FAULT:
        ttnn.copy_host_to_device_tensor(x.cpu(), bystander)
    bystander.cpu()


def infinity():
    ttnn.reciprocal(ttnn.subtract(filled(), filled()) if FAULT else filled()).cpu()


FAULT = sys.argv[1] != "twin"
device = ttnn.open_device(device_id=0, trace_region_size=1 << 20)
BANKS = device.dram_grid_size().x
for name in sys.argv[1 if FAULT else 2 :]:
    globals()[name]()
ttnn.close_device(device)
