/* Runs ZEROACC of all rows, with the bit that is Revert on Wormhole and UseDst32b on Blackhole. */
#include "tensix.h"

static int run(const struct tt_kernel *kernel) {
    (void)kernel;
    tensix(TENSIX_OP(0x10, 3 << 19 | 1 << 18));
    tensix_drain();
    return 0;
}
TT_KERNEL(trisc1, run);
