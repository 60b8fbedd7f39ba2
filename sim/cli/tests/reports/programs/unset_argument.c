/* Of two arguments, 1: the third counts a loop. 2: the fourth is an address, but only on one of two paths. The correct
 * program loads the fourth too, and takes the other path. */
#include "tensors.h"

static int kernel(const struct tt_kernel *kernel) {
    const volatile uint32_t *args = kernel->args;
    for (uint32_t round = args[FAULT == 1 ? 2 : 0]; round > 0; round--)
        poke(SCRATCH, round);
    uint32_t offset = args[3];
    if (args[FAULT == 2 ? 0 : 1])
        poke(SCRATCH + offset, 1);
    return 0;
}
TT_KERNEL(brisc, kernel);
