"""Launches one of the kernels below, by name, on the first two cores."""

import sys
import time

import ttnn

HEADER = '#include "api/dataflow/dataflow_api.h"\n#include "api/debug/dprint.h"\n#line 1 "own.cpp"\n'

KERNELS = {
    "hang": """\
[[gnu::noinline]] static void await_pages() {
    cb_wait_front(0, 2);
    cb_pop_front(0, 2);
}
void kernel_main() {
    cb_reserve_back(0, 1);
    cb_push_back(0, 1);
    await_pages();
    cb_reserve_back(0, 1);
}""",
    # One core counts while the other sleeps on a semaphore.
    "long": """\
void kernel_main() {
    if (get_absolute_logical_x() == 1) {
        noc_semaphore_wait(reinterpret_cast<volatile uint32_t*>(get_semaphore(0)), 1);
        return;
    }
    for (volatile uint32_t count = 0; count < 20000000; count = count + 1) {}
    noc_semaphore_inc(get_noc_addr(my_x[0] + 1, my_y[0], get_semaphore(0)), 1);
    noc_async_atomic_barrier();
}""",
    # The second core polls the first one's semaphore, which nobody sets, and counts its tries.
    "livelock": """\
void kernel_main() {
    auto* copy = reinterpret_cast<volatile uint32_t*>(get_write_ptr(0));
    while (get_absolute_logical_x() == 1) {
        noc_async_read(get_noc_addr(my_x[0] - 1, my_y[0], get_semaphore(0)), get_write_ptr(0), 4);
        noc_async_read_barrier();
        if (copy[0] != 0) break;
        copy[4] = copy[4] + 1;
    }
}""",
    # Far more than the buffer for prints holds, so that it waits for the host time and again.
    "prints": """\
void kernel_main() {
    for (uint32_t line = 0; line < 3000; line++) {
        DPRINT("line {}\\n", line);
    }
}""",
    "misaligned": """\
void kernel_main() {
    auto* word = reinterpret_cast<volatile uint32_t*>(get_write_ptr(0) + get_absolute_logical_y() + 1);
    noc_semaphore_set(word, 1);
    noc_semaphore_set(word + 1, 2);
}""",
    "read_dram": """\
void kernel_main() {
    for (uint32_t line = 0; line < 600; line++) {
        DPRINT("line {}\\n", line);
        for (int read = 0; read < 4; read++) {
            noc_async_read(get_noc_addr_from_bank_id<true>(0, 0x100000), get_write_ptr(0), 2048);
            noc_async_read_barrier();
        }
    }
}""",
    "hello": 'void kernel_main() { DPRINT("last words\\n"); }',
    "print_and_fault": """\
void kernel_main() { if (get_absolute_logical_x() == 0) { DPRINT("last words\\n"); *(volatile int*)0x40000000 = 1; } }""",
    "print_and_hang": 'void kernel_main() { DPRINT("last words\\n"); cb_wait_front(0, 1); }',
    "print_and_count": 'void kernel_main() { DPRINT("last words\\n"); for (volatile int n = 0; ~n; n = n + 1) {} }',
    "race": """\
void kernel_main() {
    const uint32_t page = get_write_ptr(0);
    noc_async_read(get_noc_addr(page + 2048), page, 2048);
    *reinterpret_cast<volatile uint32_t*>(page) = 1;
    noc_async_read_barrier();
}""",
    # The answer takes one hop on NoC 1, and the signal's response goes round the chip on NoC 0.
    "handshake": """\
void kernel_main() {
    const bool first = get_absolute_logical_x() == 0;
    const uint32_t flag = get_semaphore(0), peer = first ? my_x[0] + 1 : my_x[0] - 1;
    riscv_wait(30000);  // Until the dispatcher has sent the next launch.
    if (first) noc_semaphore_inc(get_noc_addr(peer, my_y[0], flag), 1);
    noc_semaphore_wait(reinterpret_cast<volatile uint32_t*>(flag), 1);
    if (!first) noc_semaphore_inc<true>(get_noc_addr(peer, my_y[0], flag, 1), 1, 1);
}""",
    "fault": """\
[[gnu::noinline]] static void store(uint32_t address) {
    *reinterpret_cast<volatile uint32_t*>(address) = 1;
}
void kernel_main() {
    store(0x40000000 + get_absolute_logical_x());
    cb_reserve_back(0, 1);
}""",
}


def launch(device, name, unused=None):
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(1, 0))])
    kernel = ttnn.KernelDescriptor(
        kernel_source=HEADER + KERNELS[name] + "\n",
        source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        core_ranges=cores,
        config=ttnn.ReaderConfigDescriptor(),
    )
    buffer = ttnn.CBDescriptor(4096, cores, [ttnn.CBFormatDescriptor(0, ttnn.bfloat16, 2048)])
    semaphore = ttnn.SemaphoreDescriptor(id=0, core_ranges=cores, initial_value=0)
    if unused is None:
        unused = ttnn.Tensor([0.0] * 1024, [32, 32], ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
    ttnn.generic_op([unused, unused], ttnn.ProgramDescriptor([kernel], [semaphore], [buffer]))


if __name__ == "__main__":
    device = ttnn.open_device(device_id=0)
    launch(device, sys.argv[1])
    time.sleep(1)
    ttnn.synchronize_device(device)
    print("done", flush=True)
    ttnn.close_device(device)
    sys.exit(int(sys.argv[2]) if sys.argv[2:] else 0)
