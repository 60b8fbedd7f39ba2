/* Makes two accesses that a card may never answer. */
#include "noc.h"

static uint32_t buffer[16] __attribute__((aligned(64)));

static int run(const struct tt_kernel *kernel) {
    (void)kernel;
    struct noc noc;
    noc_open(&noc, 0);
    noc_write(&noc, buffer, dram_address(&noc, 3, 0xFF800000u), sizeof buffer);
    noc_write_barrier(&noc);
    noc_read(&noc, worker_address(1, 0, 0xFFB14000u), buffer, 4);
    noc_read_barrier(&noc);
    return 0;
}
TT_KERNEL(brisc, run);
