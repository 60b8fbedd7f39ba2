/* Makes the same mistake on two lines. */
#include "core.h"

static int run(const struct tt_kernel *kernel) {
    (void)kernel;
    uint32_t value, address = 0x100001;
    __asm__ volatile("lw %0, 0(%1)" : "=r"(value) : "r"(address));
    __asm__ volatile("sw %0, 18(%1)" ::"r"(value), "r"(address));
    return 0;
}
TT_KERNEL(brisc, run);
