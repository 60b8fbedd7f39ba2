/* The smallest program. It needs no manifest:  ttsim run blackhole/hello.elf
 *
 * A tile has two addresses. Programs count workers by column and row from 0,0, and the NoC counts every tile on the
 * chip, DRAM and all. The launch block maps one to the other, and the tile's own NoC interface can confirm it. */
#include "noc.h"

static int hello(const struct tt_kernel *kernel) {
    (void)kernel;
    int column = TT_LAUNCH->column, row = TT_LAUNCH->row;
    printf("Hello from tile %d,%d at NoC (%d,%d)\n", column, row, TT_LAUNCH->noc_x[column], TT_LAUNCH->noc_y[row]);

    struct noc noc;
    noc_open(&noc, 0);
    /* What a kernel returns is its exit status. */
    return noc.self != worker_address(column, row, 0).xy;
}
TT_KERNEL(brisc, hello);
