/* Reads NoC 0's endpoint of a DRAM bank through both NoCs. */
#include "noc.h"

static uint8_t buffers[2][8192] __attribute__((aligned(64)));

static inline __attribute__((always_inline)) int read_through(uint32_t index) {
    struct noc noc;
    noc_open(&noc, index);
    struct tt_coord endpoint = TT_LAUNCH->dram[0][0];
    struct noc_address source = {NOC_XY(endpoint.x, endpoint.y), 0x100000};
    for (int i = 0; i < 8; i++) {
        noc_read(&noc, source, buffers[index], sizeof buffers[index]);
        noc_read_barrier(&noc);
    }
    return 0;
}

static int first(const struct tt_kernel *kernel) { return (void)kernel, read_through(0); }
static int second(const struct tt_kernel *kernel) { return (void)kernel, read_through(1); }
TT_KERNEL(brisc, first);
TT_KERNEL(ncrisc, second);
